// What differs, object by object, with no Secret value left in it. Objects that differ alike are put together.
import type { Change, Plan } from '../engine';
import { compareText, type FieldChange } from '../json';
import { MASK } from '../kube/secrets/mask';
import { parseName, type KubeObject } from '../kube/objects';
import { listed } from '../listing';
import type { Provenance } from '../output/provenance';
import { byCommonReading, standIn } from './alike';
import type { SourceReport } from './report';
import { append } from '../maps';

export interface Difference extends Partial<Provenance> {
  /** `missing`, `differs` and `extra` say how the cluster stands to what would be emitted. */
  readonly action: Change['action'] | 'missing' | 'differs' | 'extra';
  /** As in `Service/shop/web`, or the path of a file that holds no object. */
  readonly object: string;
  readonly path?: string;
  /** The id of the set that it is held in. */
  readonly held?: string;
  /** Set if it comes only once a health gate opens: the objects that have to be healthy first, as far as they are known. */
  readonly behindHealthGate?: readonly string[];
  readonly fields: readonly FieldChange[];
  /** An object that is new. */
  readonly content?: KubeObject;
}

/** What could not be compared for want of a key or a right. */
export interface Uncompared {
  readonly object: string;
  /** `its values`, a field, or `the whole object`. */
  readonly what: string;
  readonly why: string;
  /** Set if it is a right that is missing, and not a key. */
  readonly lacksRight?: true;
}

export interface Comparison {
  readonly plan: Plan;
  readonly differences: readonly Difference[];
  readonly uncompared: readonly Uncompared[];
  /** How many sources and parts keep their output for a reason that no health gate explains. */
  readonly standing: number;
}

/** What the project's CRD would do to the cluster's objects, or the cluster would hold against it. */
export interface SchemaBreak {
  /** A source, or the CRD itself. */
  readonly object: string;
  readonly effect: 'invalid' | 'pruned' | 'refused';
  readonly field: string;
  readonly message: string;
}

export function describeUncompared({ object, what, why }: Uncompared): string {
  return `${object}: not compared: ${what}, since ${why}`;
}

export function describeGate(objects: readonly string[], quote: (text: string) => string = String): string {
  return `once ${listed(objects.map(quote), 3) || 'its gate'} ${objects.length > 1 ? 'are' : 'is'} healthy`;
}

/** What a wave of a roll-out will do when it begins. */
export interface WavePreview {
  readonly generator: string;
  readonly wave: number;
  readonly title: string;
  readonly changes: readonly Difference[];
  /** The sources and parts that fail on `to`. */
  readonly failures: readonly SourceReport[];
}

export interface Group {
  readonly members: readonly Difference[];
  /** The first member, in which `<name>`, `<namespace>`, `<cluster>` and `<uid>` may stand for those of each member. */
  readonly shown: Difference;
  /** The members have other values than `shown`. */
  readonly isExample: boolean;
}

/** Keeps the keys of a Secret's data, and whether each had and has a value. */
export function maskedFields(changes: readonly FieldChange[]): FieldChange[] {
  return changes.map((change) => {
    if (!/^(data|stringData)\b/.test(change.field)) return change;
    const before = change.before === undefined ? undefined : MASK;
    const after = change.after === undefined ? undefined : before ? `${MASK} (changed)` : MASK;
    return { field: change.field, before, after };
  });
}

/** With more ways than this to change the same fields, one example stands for all. */
const MAX_VARIANTS = 4;
const ORDER = ['removed', 'retiring', 'extra', 'changed', 'repaired', 'differs', 'added', 'missing', 'recorded'];

export function alone(difference: Difference): Group {
  return { members: [difference], shown: difference, isExample: false };
}

/** Removals first, and then the larger groups. What lies behind a health gate comes last. */
export function grouped(differences: readonly Difference[]): Group[] {
  const byShape = new Map<string, Group[]>();
  for (const [reading, members] of byCommonReading(differences, readingsOf)) {
    const [first] = members;
    const shown = members.length === 1 ? first : { ...first, ...(JSON.parse(reading) as Body) };
    const shape = JSON.stringify([headOf(first), shown.fields.map(shapeOf)]);
    const group = { members, shown, isExample: false };
    append(byShape, shape, group);
  }
  const groups = [...byShape.values()].flatMap(abridged);
  const rank = ({ shown }: Group): number => ORDER.indexOf(shown.action) + (shown.behindHealthGate ? ORDER.length : 0);
  return groups.sort(
    (a, b) => rank(a) - rank(b) || b.members.length - a.members.length || compareText(a.shown.object, b.shown.object),
  );
}

/** Keeps the variants that many objects share, and folds the others into one example if they are too many to read. */
function abridged(variants: readonly Group[]): readonly Group[] {
  const total = variants.reduce((sum, { members }) => sum + members.length, 0);
  const isCommon = ({ members }: Group): boolean => members.length * MAX_VARIANTS >= total;
  const rare = variants.filter((group) => !isCommon(group));
  if (rare.length <= MAX_VARIANTS) return variants;
  const members = rare.flatMap((group) => group.members).sort((a, b) => compareText(a.object, b.object));
  return [...variants.filter(isCommon), { members, shown: members[0] as Difference, isExample: true }];
}

type Body = Pick<Difference, 'fields' | 'content'>;

function headOf({ action, object, generator, held, behindHealthGate }: Difference): unknown {
  return [action, parseName(object).kind, generator, held, Boolean(behindHealthGate)];
}

function shapeOf({ field, before, after }: FieldChange): unknown {
  return [field.replace(/\[(\d+|\w+=[^\]]*)\]/g, '[]'), before === undefined, after === undefined];
}

const UID = /\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b/g;

/** A difference as JSON: as it is, and with more and more of what is particular to its object taken out. */
function readingsOf(difference: Difference): string[] {
  const { object, source = object, fields, content } = difference;
  const { cluster, ref } = parseName(object);
  const [name, sourceName] = [standIn(ref.at(-1), '<name>'), standIn(source.split('/').at(-1), '<source>')];
  const namespace = standIn(ref.at(-2), '<namespace>');
  const clusterName = standIn(cluster, '<cluster>');
  const names = (text: string): string => sourceName(name(clusterName(text.replace(UID, '<uid>'))));
  const rewrites = [
    (text: string): string => text,
    namespace,
    clusterName,
    names,
    (text: string) => namespace(names(text)),
  ];
  const head = JSON.stringify(headOf(difference));
  const json = (value: unknown, rewrite: (text: string) => string): string =>
    JSON.stringify(value ?? null, (_key, each: unknown) => (typeof each === 'string' ? rewrite(each) : each));
  const reading = (rewrite: (text: string) => string): string =>
    `{"head":${head},"fields":${json(fields, rewrite)}${content ? `,"content":${json(content, rewrite)}` : ''}}`;
  return [...new Set(rewrites.map(reading))];
}

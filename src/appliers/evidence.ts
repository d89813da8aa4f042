// Tells from a live object what its applier last sent, without guessing at what the API server makes of it.
import { changedFields, compareText, own, sameJson, type FieldChange } from '../json';
import { unappliedFields } from '../kube/live/applied';
import { fieldsIn, manages, membersOf, union, type FieldSet } from '../kube/live/managed-fields';
import {
  LAST_APPLIED,
  withoutAnnotations,
  withoutKeys,
  withoutStatus,
  type KubeObject,
  type ManagedFields,
  type ObjectMeta,
} from '../kube/objects';
import { ownershipOf } from '../kube/live/ownership';
import { FLUX_MANAGER, isSameWriter, isTrackingKey, OWNERS_ANNOTATION } from './keys';

/** What the applier has left on a live object. */
export interface Trace {
  /** Its field manager. It is unknown if the object has no `managedFields`. */
  readonly manager?: string;
  readonly serverSide: boolean;
  /** When it last changed the object. */
  readonly time?: string;
  /**
   * The object as it was last sent. Client-side apply records that exactly. Server-side apply records only which fields
   * were sent, so the values are the live ones. After a plain create or replace, nothing is known.
   */
  readonly sent?: KubeObject;
  /** The fields that nobody has taken from it since. */
  readonly fields?: FieldSet;
  /** The other field managers. */
  readonly others: readonly ManagedFields[];
}

/** The first field in which a live object is not as it was emitted. */
export interface Lag {
  readonly field: string;
  /**
   * The server fills in defaults and webhooks rewrite fields, so a difference need not mean a lag. Unless it is
   * `certain`, the applier's verdict has the last word. Without a verdict, `likely` counts as a lag and `possible` does not.
   */
  readonly is: 'certain' | 'likely' | 'possible';
}

/** Every object that we emit has this annotation, so its manager is whoever applies our files. */
const OUR_ANNOTATION = 'cdk8s-derive/source';
const OUR_FIELD = ['f:metadata', 'f:annotations', `f:${OUR_ANNOTATION}`];
/** Flux sends these fields even when the file leaves them out. */
const FILLED_IN_BY_FLUX = /\.(protocol|targetPort|(updateS|s)trategy(\..*)?)$/;

/** The maps in which no key is ever a default. */
const USERS_KEYS = /(^data|\.labels|\.annotations|[sS]elector)[.[]/;
const OUTLINE = 'outline';

export function traceOf(live: KubeObject): Trace {
  const { managers, lastApplied } = ownershipOf(live);
  const byTime = managers.toSorted(
    (a, b) => compareText(a.time ?? '', b.time ?? '') || compareText(b.operation ?? '', a.operation ?? ''),
  );
  const manager = byTime.findLast((entry) => manages(entry, OUR_FIELD))?.manager;
  const ours = byTime.filter((entry) => isSameWriter(entry.manager, manager) && !entry.subresource);
  const others = byTime.filter((entry) => !ours.includes(entry));
  const latest = ours.at(-1);
  if (!latest) return { serverSide: false, sent: managers.length === 0 ? lastApplied : undefined, others };

  const serverSide = latest.operation === 'Apply';
  const fields = union(ours.map(({ fieldsV1 = {} }) => fieldsV1));
  const wroteAnnotation = manages({ fieldsV1: fields }, ['f:metadata', 'f:annotations', `f:${LAST_APPLIED}`]);
  const sent = serverSide ? ownedPart(live, latest.fieldsV1 ?? {}) : wroteAnnotation ? lastApplied : undefined;
  return { manager: latest.manager, serverSide, time: latest.time, sent, fields, others };
}

/** Undefined when the applier has applied `emitted` as it is now, and nobody has changed those fields since. */
export function lagOf(emitted: KubeObject, live: KubeObject): Lag | undefined {
  const differences = unappliedFields(emitted, live);
  const trace = traceOf(live);
  const [first] = differences;
  if (first && isDrift(differences, emitted, live, trace)) return { field: first.field, is: 'certain' };
  const sent = trace.sent && { ...withoutTracking(trace.sent, emitted), apiVersion: emitted.apiVersion };
  if (!trace.serverSide && sameJson(sent, emitted)) return undefined;
  if (first) return { field: first.field, is: 'likely' };
  return sent && leftOver(sent, emitted, live, trace);
}

/** What the applier last applied of our output, as it would be in a file, if the live object shows that. */
export function lastSent(live: KubeObject, file: KubeObject): KubeObject | undefined {
  const { sent } = traceOf(live);
  return sent?.metadata.annotations?.[OUR_ANNOTATION] === undefined ? undefined : withoutTracking(sent, file);
}

/** A field that the applier sent, and that is no longer emitted. */
function leftOver(sent: KubeObject, emitted: KubeObject, live: KubeObject, trace: Trace): Lag | undefined {
  // Argo CD does not sync a server-side object only to take an annotation off, and this one does no harm.
  const surplusOf = (object: KubeObject): FieldChange[] =>
    changedFields(withoutAnnotations(object, [OWNERS_ANNOTATION]), emitted).filter(({ after }) => after === undefined);
  const byFlux = trace.manager === FLUX_MANAGER;
  // Flux also sends every field whose zero value Go does not omit.
  const surplus = surplusOf(sent).filter(
    ({ field, before }) => !(byFlux && isEmpty(before) && !USERS_KEYS.test(field)),
  );
  const [first] = surplus;
  if (!first) return undefined;
  // Some lists and maps are owned only as a whole. What is surplus inside one of those may be a default.
  const named = trace.serverSide ? surplusOf(ownedPart(live, trace.fields ?? {}, OUTLINE)) : surplus;
  const likely = surplus.find(
    ({ field }) =>
      USERS_KEYS.test(field) ||
      (named.some((each) => each.field === field) && !(byFlux && FILLED_IN_BY_FLUX.test(field))),
  );
  return { field: (likely ?? first).field, is: likely ? 'likely' : 'possible' };
}

function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).every(isEmpty) : !value;
}

/**
 * Whether a field differs that the applier does not own. A mutating webhook's change counts as the applier's own, so
 * such a field was never applied, or somebody has edited it.
 */
function isDrift(
  differences: readonly FieldChange[],
  emitted: KubeObject,
  live: KubeObject,
  { fields, others }: Trace,
): boolean {
  if (!fields) return true;
  const unowned = unappliedFields(emitted, ownedPart(live, fields, OUTLINE)).filter(
    ({ before, after }) =>
      before === undefined || (Array.isArray(before) && before.length < (after as unknown[]).length),
  );
  // A zero value, such as `replicas: 0`, is often not owned at all. It has drifted if somebody else has set the field.
  const theirs = unappliedFields(emitted, ownedPart(live, union(others.map(({ fieldsV1 = {} }) => fieldsV1)))).filter(
    ({ before, after }) => before !== undefined && !after,
  );
  const within = (a: string, b: string): boolean => a === b || a.startsWith(`${b}.`) || a.startsWith(`${b}[`);
  return [...unowned, ...theirs].some((x) =>
    differences.some((y) => within(x.field, y.field) || within(y.field, x.field)),
  );
}

/** A live object's identity, and its values for a set of fields. */
function ownedPart(live: KubeObject, fields: FieldSet, marker?: string): KubeObject {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = live;
  const part =
    membersOf(fields).length > 0 ? (fieldsIn(withoutStatus(live), fields, marker) as Partial<KubeObject>) : {};
  return { ...part, apiVersion, kind, metadata: { ...part.metadata, name, namespace } };
}

/** Without what the applier adds to recognize the object, unless the file has that too. */
export function withoutTracking(sent: KubeObject, file: KubeObject): KubeObject {
  const strip = (map: 'labels' | 'annotations'): ObjectMeta['labels'] =>
    withoutKeys(sent.metadata[map], (key) => isTrackingKey(key) && own(file.metadata[map], key) === undefined);
  return { ...sent, metadata: { ...sent.metadata, labels: strip('labels'), annotations: strip('annotations') } };
}

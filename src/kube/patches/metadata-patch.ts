// Labels and annotations for an object that someone else manages. The patch is a partial object that holds only those,
// and its carrier takes it through git. Which keys are ours is recorded by the API server, in `managedFields`.
import { fieldPath, isRecord, own } from '../../json';
import { parseYaml } from '../../yaml/parse';
import { toYaml } from '../../yaml/stringify';
import { mergePatched } from './merge-patch';
import { displayName, groupKind, idKey, idOf, isKubeObject, type KubeObject } from '../objects';
import { carrierNamed, METADATA_CARRIER_KEY, patchOf, type Carrier } from './patches';

/** One label or annotation. */
export interface Key {
  /** The map that it is in, and then its name. */
  readonly path: readonly string[];
  /** As in `metadata.labels.team`. */
  readonly field: string;
}

export interface Entry extends Key {
  /** Null takes the key off. */
  readonly value: string | null;
}

export const LABELS = ['metadata', 'labels'];
export const ANNOTATIONS = ['metadata', 'annotations'];
const POD_TEMPLATES = [
  ['spec', 'template'],
  ['spec', 'jobTemplate', 'spec', 'template'],
];
export const PATCHED_MAPS = [LABELS, ANNOTATIONS, ...POD_TEMPLATES.map((template) => [...template, ...ANNOTATIONS])];
const MANAGER_PREFIX = 'cdk8s-derive/';

/** The end of an error about an object that seems to be meant as a patch. */
export const PATCH_HINT = '. To put labels or annotations on an object that exists, use MetadataPatch';

/** The field manager under which a generator's keys are written. */
export function managerOf(generator: string): string {
  return MANAGER_PREFIX + generator;
}

export function entryAt(map: readonly string[], key: string, value: string | null): Entry {
  const path = [...map, key];
  return { path, field: path.reduce<string>(fieldPath, ''), value };
}

export function valueAt(root: unknown, path: readonly string[]): unknown {
  return path.reduce((value, key) => (isRecord(value) ? own(value, key) : undefined), root);
}

/** The map that holds the annotations of an object's pods. A Job has none that can be changed. */
export function podAnnotationsOf(object: KubeObject): string[] | undefined {
  const template = POD_TEMPLATES.find((path) => valueAt(object, [...path, 'spec']) !== undefined);
  return template && groupKind(object) !== 'Job.batch' ? [...template, ...ANNOTATIONS] : undefined;
}

export function entriesOf(object: KubeObject): Entry[] {
  return PATCHED_MAPS.flatMap((map) =>
    Object.entries(Object(valueAt(object, map)) as Record<string, string>).map(([key, value]) =>
      entryAt(map, key, value),
    ),
  );
}

/** A JSON merge patch that names the target by its uid. */
export function metadataPatchOf(target: KubeObject, entries: readonly Entry[]): KubeObject {
  const nested = ({ path, value }: Entry): unknown =>
    path.reduceRight<unknown>((inner, key) => ({ [key]: inner }), value);
  return entries.map(nested).reduce(merged, patchOf(target, {})) as KubeObject;
}

/** Unlike a merge patch that is applied, this keeps nulls. */
function merged(a: unknown, b: unknown): unknown {
  if (!isRecord(a) || !isRecord(b)) return b;
  return { ...a, ...Object.fromEntries(Object.entries(b).map(([key, value]) => [key, merged(own(a, key), value)])) };
}

/** The patch that takes all the keys of another off. */
export function undoing(patch: KubeObject): KubeObject {
  return metadataPatchOf(
    patch,
    entriesOf(patch).map((entry) => ({ ...entry, value: null })),
  );
}

/** The entries of a patch that the target does not have as they are wanted. */
export function missingFrom(target: KubeObject, patch: KubeObject): Entry[] {
  return entriesOf(patch).filter(({ path, value }) => (valueAt(target, path) ?? null) !== value);
}

/** Whether a manifest holds labels or annotations, and nothing else that would make it an object. */
export function looksLikePatch(object: KubeObject, isBookkeeping: (key: string) => boolean): boolean {
  const entries = entriesOf(object);
  const { apiVersion, kind, metadata, ...body } = mergePatched(object, undoing(object)) as KubeObject;
  const isEmpty = (value: unknown): boolean =>
    value == null || (isRecord(value) && Object.values(value).every(isEmpty));
  return isEmpty(body) && entries.some(({ path }) => !isBookkeeping(String(path.at(-1))));
}

/** `author` tells the carriers of two sources apart. */
export function metadataCarrierOf(patch: KubeObject, author: string, namespace: string): Carrier {
  const identity = `${idKey(idOf(patch))}\n${METADATA_CARRIER_KEY}\n${author}`;
  return { ...carrierNamed(patch, identity, namespace), data: { [METADATA_CARRIER_KEY]: toYaml(patch) } };
}

const carried = new WeakMap<KubeObject, KubeObject | undefined>();

export function metadataPatchIn(object: KubeObject): KubeObject | undefined {
  return patchIn(object, METADATA_CARRIER_KEY);
}

/** The patch under a key of a carrier. One that is malformed is none. */
export function patchIn(object: KubeObject, key: string): KubeObject | undefined {
  const text: unknown = groupKind(object) === 'ConfigMap' && own((object as Carrier).data, key);
  if (typeof text !== 'string') return undefined;
  if (!carried.has(object)) carried.set(object, parsedPatch(text, displayName(object)));
  return carried.get(object);
}

function parsedPatch(text: string, name: string): KubeObject | undefined {
  try {
    const value = parseYaml(text, name)[0]?.value;
    return isKubeObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

// An Input made of objects in memory, whether they come from files or from a test.
import type { Input, WatchSpec } from '../engine';
import { DeriveError } from '../errors';
import { changedFields, sameJson } from '../json';
import { asStored } from '../kube/as-stored';
import type { Kind } from '../kube/kinds';
import { displayName, groupKind, refKey, type KubeObject } from '../kube/objects';
import { ObjectStore } from '../kube/store';
import { FROM_FILES } from '../output/records/marker';

/** An object as it was given. */
export interface Given {
  readonly object: KubeObject;
  /** Such as `egress.yaml:12`. */
  readonly place?: string;
}

/** Everything that is wanted of one kind, and what was found of it by `refKey`. */
interface Table {
  readonly kind: Kind;
  readonly watchSpecs: WatchSpec[];
  readonly found: Map<string, Given>;
}

/** Objects of other kinds than the needed ones are passed over. */
export function inputOf(objects: readonly KubeObject[], watchSpecs: readonly WatchSpec[]): Input {
  const given = objects.map((object) => ({ object }));
  return placedInputOf(given, watchSpecs);
}

/** The objects of the needed kinds as they would be stored, each once. */
export function storedAmong(all: readonly Given[], watchSpecs: readonly WatchSpec[]): Given[] {
  return [...tablesOf(all, watchSpecs).values()].flatMap(({ found }) => [...found.values()]);
}

/** As `inputOf`, with the place of each object for errors and for `locate`. */
export function placedInputOf(all: readonly Given[], watchSpecs: readonly WatchSpec[]): Input {
  const tables = tablesOf(all, watchSpecs);
  const store = new ObjectStore();
  for (const [id, { found }] of tables) {
    for (const { object } of found.values()) store.put(id, id === 'Secret' ? withoutData(object) : object);
  }
  return {
    origin: FROM_FILES,
    store,
    secret: (ref) => Promise.resolve(tables.get('Secret')?.found.get(refKey(ref))).then(clearSecret),
    locate: (object) => tables.get(groupKind(object))?.found.get(refKey(object.metadata))?.place,
  };
}

function tablesOf(all: readonly Given[], watchSpecs: readonly WatchSpec[]): Map<string, Table> {
  const tables = new Map<string, Table>();
  for (const watchSpec of watchSpecs) {
    const table = tables.get(watchSpec.kind.id);
    if (table) table.watchSpecs.push(watchSpec);
    else tables.set(watchSpec.kind.id, { kind: watchSpec.kind, watchSpecs: [watchSpec], found: new Map() });
  }
  for (const given of all) {
    const table = tables.get(groupKind(given.object));
    if (table) add(table, given);
  }
  return tables;
}

function add({ kind, watchSpecs, found }: Table, given: Given): void {
  const object = asStoredAt(given, kind, watchSpecs);
  const { namespace } = object.metadata;
  if (namespace && watchSpecs.every((watchSpec) => watchSpec.namespace && watchSpec.namespace !== namespace)) return;
  const key = refKey(object.metadata);
  const first = found.get(key);
  if (!first) return void found.set(key, { object, place: given.place });

  const [a, b] = [withoutVersion(first.object), withoutVersion(object)];
  if (sameJson(a, b)) return;
  const places = given.place ? `, at ${first.place} and ${given.place},` : '';
  throw new DeriveError(
    `${displayName(object)} is given twice${places} and the two differ in ${changedFields(a, b)[0]?.field}; ` +
      'remove or rename one',
  );
}

function asStoredAt({ object, place }: Given, kind: Kind, watchSpecs: readonly WatchSpec[]): KubeObject {
  const keepManagedFields = watchSpecs.some((watchSpec) => watchSpec.managedFields);
  try {
    return asStored(object, kind, keepManagedFields);
  } catch (cause) {
    if (!(cause instanceof DeriveError)) throw cause;
    throw new DeriveError(`${place ? `${place}: ` : ''}${object.kind}: ${cause.message}`, { cause });
  }
}

function withoutVersion(object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
}

/** As from a cluster, the data is only to be had from `secret`. */
export function withoutData({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata };
}

/** Refused only when it is asked for, since a GitOps folder holds many encrypted Secrets that no generator reads. */
export function clearSecret(found: Given | undefined): KubeObject | undefined {
  if (!found || !('sops' in found.object)) return found?.object;
  throw new DeriveError(
    `${found.place ?? displayName(found.object)}: this Secret is encrypted; pass the output of \`sops decrypt\` instead`,
  );
}

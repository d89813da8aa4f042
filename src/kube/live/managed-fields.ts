// Reads the sets of fields in `metadata.managedFields`, which say who last set each field of an object.
// The format is described at https://kubernetes.io/docs/reference/using-api/server-side-apply/#field-management
import { isRecord, own, sameJson } from '../../json';
import type { ManagedFields } from '../objects';

/** Under this name the sidecar and the commands write to the cluster. */
export const FIELD_MANAGER = 'cdk8s-derive';

/** A tree whose keys are `f:NAME` for a field, `k:{...}` for a list item by its keys, and `v:VALUE` for a set member. */
export type FieldSet = Readonly<Record<string, unknown>>;

/** The members of a set, without the `.` that stands for the parent itself. */
export function membersOf(fields: FieldSet): [key: string, children: FieldSet][] {
  return Object.entries(fields).flatMap(([key, children]) =>
    key !== '.' && isRecord(children) ? [[key, children]] : [],
  );
}

/** What a key of a set refers to in a value. A key field that a list item leaves to its default matches anything. */
export function memberIn(value: unknown, key: string): unknown {
  const name = key.slice(2);
  if (key.startsWith('f:')) return isRecord(value) ? own(value, name) : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted: unknown = JSON.parse(name);
  if (!key.startsWith('k:')) return value.find((item) => sameJson(item, wanted));
  const items = value.filter(isRecord);
  const keys = Object.entries(wanted as object);
  return (
    items.find((item) => keys.every(([field, each]) => item[field] === each)) ??
    items.find((item) => keys.every(([field, each]) => (item[field] ?? each) === each))
  );
}

/**
 * The part of a value that a set covers. With `marker` it is an outline: the marker stands for each value, and for each
 * field that is in the set although the value lacks it.
 */
export function fieldsIn(value: unknown, fields: FieldSet, marker?: string): unknown {
  const members = membersOf(fields);
  if (value === undefined) return marker;
  // Without members, the set covers the value whole, unless it only says that a map or list exists.
  if (members.length === 0 && '.' in fields && typeof value === 'object') return Array.isArray(value) ? [] : {};
  if (members.length === 0) return marker ?? value;
  if (!Array.isArray(value)) {
    const entries = members.map(([key, children]) => [key.slice(2), fieldsIn(memberIn(value, key), children, marker)]);
    return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
  }
  const items = members.map(([key, children]) => ({ item: memberIn(value, key), children }));
  return items
    .sort((a, b) => value.indexOf(a.item) - value.indexOf(b.item))
    .map(({ item, children }) => fieldsIn(item, children, marker))
    .filter((item) => item !== undefined);
}

/** The set of one field, such as `['metadata', 'labels', 'team']`. */
export function fieldSetOf(path: readonly string[]): FieldSet {
  return path.reduceRight((inner, key) => ({ [`f:${key}`]: inner }), {});
}

export function union(sets: readonly FieldSet[]): FieldSet {
  if (sets.length === 1) return sets[0] as FieldSet;
  const keys = new Set(sets.flatMap((set) => Object.keys(set)));
  return Object.fromEntries([...keys].map((key) => [key, union(sets.map((set) => set[key]).filter(isRecord))]));
}

/** Whether a manager has the field at a path such as `['f:metadata', 'f:finalizers']`. */
export function manages({ fieldsV1 }: ManagedFields, path: readonly string[]): boolean {
  return (
    path.reduce<unknown>((fields, key) => (isRecord(fields) ? own(fields, key) : undefined), fieldsV1) !== undefined
  );
}

/** The field managers that have added a finalizer. */
export function addersOf(managers: readonly ManagedFields[], finalizer: string): string[] {
  const path = ['f:metadata', 'f:finalizers', `v:${JSON.stringify(finalizer)}`];
  return managers.filter((entry) => manages(entry, path)).map(({ manager }) => String(manager));
}

export function addedBySidecar(managers: readonly ManagedFields[], finalizer: string): boolean {
  return addersOf(managers, finalizer).includes(FIELD_MANAGER);
}

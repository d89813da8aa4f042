// How the API server merges what one writer sends into a live object, and which fields that writer then holds.
import { isRecord, own, sameJson } from '../json';
import type { FieldSet } from '../kube/live/managed-fields';

/** The lists to which several writers add, with the name of an item in `managedFields`. Any other list is one value. */
const SHARED_LISTS: Readonly<Record<string, (item: unknown) => string>> = {
  finalizers: (name) => `v:${JSON.stringify(name)}`,
  ownerReferences: (owner) => `k:${JSON.stringify({ uid: (owner as { uid: string }).uid })}`,
};

function itemsOf(list: unknown): unknown[] {
  return Array.isArray(list) ? list : [];
}

function mapped(keys: Iterable<string>, valueOf: (key: string) => unknown): Record<string, unknown> {
  return Object.fromEntries(Array.from(keys, (key) => [key, valueOf(key)] as const).filter(([, v]) => v !== undefined));
}

/** `live` with what a writer has `sent`, and without what it `held` and no longer sends. Others' fields stay. */
export function merged(live: unknown, held: unknown, sent: unknown, field = ''): unknown {
  if (held === undefined && sent === undefined) return live;
  const nameOf = own(SHARED_LISTS, field);
  if (nameOf) {
    const ours = new Set([...itemsOf(held), ...itemsOf(sent)].map(nameOf));
    const items = [...itemsOf(sent), ...itemsOf(live).filter((item) => !ours.has(nameOf(item)))];
    return items.length > 0 ? items : undefined;
  }
  const next = sent ?? {};
  if (!isRecord(live) || !isRecord(next)) return sent;
  const before = isRecord(held) ? held : undefined;
  const result = mapped(new Set([...Object.keys(live), ...Object.keys(next)]), (key) =>
    merged(own(live, key), own(before, key), own(next, key), key),
  );
  return sent === undefined && Object.keys(result).length === 0 ? undefined : result;
}

/** The part of `sent` that is still in `live`. Whoever changes a field takes it from its writer. */
export function stillHeld(sent: unknown, live: unknown, field = ''): unknown {
  const nameOf = own(SHARED_LISTS, field);
  if (nameOf) {
    const items = itemsOf(sent).filter((item) => itemsOf(live).some((each) => nameOf(each) === nameOf(item)));
    return items.length > 0 ? items : undefined;
  }
  if (sameJson(sent, live)) return sent;
  if (!isRecord(sent) || !isRecord(live)) return undefined;
  const held = mapped(Object.keys(sent), (key) => stillHeld(sent[key], own(live, key), key));
  return Object.keys(held).length > 0 ? held : undefined;
}

/** The fields of a value, as `managedFields` names them. */
export function fieldsOf(value: unknown, field = ''): FieldSet {
  const nameOf = own(SHARED_LISTS, field);
  if (nameOf) return Object.fromEntries(itemsOf(value).map((item) => [nameOf(item), {}]));
  const entries = isRecord(value) ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, each]) => [`f:${key}`, fieldsOf(each, key)]));
}

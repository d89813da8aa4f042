import { isRecord, own, sameJson } from '../../json';

/** Applies a JSON merge patch (RFC 7386), leaving its arguments as they are. */
export function mergePatched(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const base = isRecord(target) ? target : {};
  const entries = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) entries.delete(key);
    else if (value !== undefined) entries.set(key, mergePatched(own(base, key), value));
  }
  return Object.fromEntries(entries);
}

/** The merge patch that turns one object into another. It leaves out what is the same in both. */
export function mergePatchBetween(before: unknown, after: unknown): unknown {
  if (!isRecord(before) || !isRecord(after)) return after ?? null;
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  const changed = keys.filter((key) => !sameJson(own(before, key), own(after, key)));
  // A map that goes is emptied of our keys, since others may have added theirs.
  const next = (key: string): unknown => own(after, key) ?? (/^(labels|annotations)$/.test(key) ? {} : undefined);
  return Object.fromEntries(changed.map((key) => [key, mergePatchBetween(own(before, key), next(key))]));
}

// Finds the integers that JavaScript may have rounded, none of which may reach the output.
import { fieldPath, isRecord } from '../../json';
import { mayBeRounded } from '../../yaml/integers';

export const LARGE_INTEGER =
  `is an integer beyond ±${Number.MAX_SAFE_INTEGER}, which JavaScript cannot hold exactly; ` +
  'use a smaller one, or a string';

function isLargeInteger(value: unknown): boolean {
  return typeof value === 'number' && mayBeRounded(value);
}

/** The bounds in a CRD's schema are floats to the API server as well. */
function isBound(parent: object, key: string | number): boolean {
  return (key === 'minimum' || key === 'maximum') && 'type' in parent && /^(integer|number)$/.test(String(parent.type));
}

/** The first field that holds such an integer. */
export function largeIntegerIn(value: unknown): string | undefined {
  return pathIn(value)?.reduce<string>(fieldPath, '');
}

function pathIn(value: unknown): (string | number)[] | undefined {
  if (typeof value !== 'object' || value === null) return isLargeInteger(value) ? [] : undefined;
  for (const key in value) {
    const path = pathIn((value as Record<string, unknown>)[key]);
    if (path && !isBound(value, key)) return [Array.isArray(value) ? Number(key) : key, ...path];
  }
  return undefined;
}

/** A frozen copy that calls `onRead` whenever such an integer is read from it. */
export function watchingLargeIntegers<T>(value: T, onRead: (field: string) => void, field = ''): T {
  if (!Array.isArray(value) && !isRecord(value)) return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const path = fieldPath(field, key);
    const get = (): unknown => (onRead(path), child);
    const isWatched = isLargeInteger(child) && !isBound(value, key);
    const content = isWatched ? { get } : { value: watchingLargeIntegers(child as unknown, onRead, path) };
    Object.defineProperty(copy, key, { enumerable: true, ...content });
  }
  return Object.freeze(copy) as T;
}

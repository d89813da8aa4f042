// The limits on an object from the cluster. The API server takes some that are deep enough to overflow our stack.
import { MAX_NESTING, MIB } from '../../yaml/limits';
import { displayName, type KubeObject } from '../objects';

/** etcd takes 1.5 MiB unless it is set up for more. */
const MAX_OBJECT_SIZE = 8 * MIB;
const PROBLEM = 'cdk8s-derive/unreadable';

/** The object itself, or else its metadata with the reason why the rest is left out. */
export function withinLimits(object: KubeObject): KubeObject {
  const size = sizeOf(object, MAX_NESTING);
  if (size <= MAX_OBJECT_SIZE) return object;
  const problem =
    size === Infinity
      ? `is nested more than ${MAX_NESTING} levels deep; flatten it or delete it`
      : `is larger than ${MAX_OBJECT_SIZE / MIB} MiB; split it or delete it`;
  const { managedFields: _deepToo, ...metadata } = object.metadata;
  const standIn = { apiVersion: object.apiVersion, kind: object.kind, metadata, [PROBLEM]: problem };
  return standIn;
}

/** Why a stored object is only a stand-in, if it is one. */
export function sizeProblem(object: KubeObject): string | undefined {
  const problem = (object as { [PROBLEM]?: unknown })[PROBLEM];
  return typeof problem === 'string' ? `${displayName(object)} ${problem}` : undefined;
}

/** Roughly the length of the value as JSON, or Infinity if it has more than `levels`. */
function sizeOf(value: unknown, levels: number): number {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? value.length + 2 : 2;
  if (levels === 0) return Infinity;
  let size = 2;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item, levels - 1);
  else for (const key in value) size += key.length + sizeOf((value as Record<string, unknown>)[key], levels - 1);
  return size;
}

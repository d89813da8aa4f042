// The limits on what one run may emit.
import { isPlainForKustomize, kustomizeProblem, topLevelProblem } from '../../appliers/limits';
import type { KubeObject } from '../../kube/objects';

export const MAX_OBJECTS_PER_TASK = 10_000;
export const MAX_PARTS = 100_000;
/** As JSON. All of an aggregate's shares often end up in one ConfigMap, which holds four of these. */
export const MAX_SHARE_BYTES = 256 * 1024;
/** etcd's default limit on a request. */
const MAX_OBJECT_BYTES = 1.5 * 1024 * 1024;
/** Deep nesting makes YAML many times as large as JSON. A file must leave room for others in one Application. */
const MAX_TEXT_BYTES = 4 * 1024 * 1024;

/** `text` is the object as YAML, where it has been written already. */
export function limitProblem(object: KubeObject, text: string | undefined): string | undefined {
  const misread = topLevelProblem(object);
  if (misread) return misread;
  // Nearly every object is short and has nothing that needs an escape, and so need not be walked.
  if (text !== undefined && isPlainForKustomize(text)) return undefined;
  const bytes = Buffer.byteLength(JSON.stringify(object));
  if (bytes > MAX_OBJECT_BYTES) return `it has ${bytes} bytes, and etcd takes ${MAX_OBJECT_BYTES}; split it`;
  const textBytes = Buffer.byteLength(text ?? '');
  if (textBytes > MAX_TEXT_BYTES)
    return `its file would have ${textBytes} bytes, and one may have ${MAX_TEXT_BYTES}; make it smaller, or nest it less deeply`;
  return kustomizeProblem(object);
}

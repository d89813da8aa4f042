// Charts restart their pods by putting the SHA-256 of a Secret in an annotation. In git, that lets anyone try guesses.
import type { KubeObject, ObjectMeta } from '../kube/objects';

interface Templated {
  readonly metadata?: Partial<ObjectMeta>;
  readonly spec?: { readonly template?: Templated; readonly jobTemplate?: Templated };
}

const MAPS = ['annotations', 'labels'] as const;
const TEMPLATES = ['template', 'jobTemplate'] as const;

/** The labels and annotations of an object and of its templates that look like such a sum, whole or cut short. */
export function plainChecksumsIn(object: Templated | undefined): string[] {
  if (!object) return [];
  const entries = MAPS.flatMap((map) => Object.entries(object.metadata?.[map] ?? {}));
  return [
    ...entries.flatMap((entry) => (isChecksum(entry) ? entry[1] : [])),
    ...TEMPLATES.flatMap((field) => plainChecksumsIn(object.spec?.[field])),
  ];
}

/** `sums` has what is to stand in the place of each. */
export function withChecksums(object: KubeObject, sums: ReadonlyMap<string, string>): KubeObject {
  const replace = (_key: string, value: unknown): unknown => sums.get(value as string) ?? value;
  return JSON.parse(JSON.stringify(object), replace) as KubeObject;
}

export function withoutChecksums(object: KubeObject): KubeObject {
  return withChecksums(object, new Map(plainChecksumsIn(object).map((sum) => [sum, ''])));
}

/** A shorter `hash` is mostly that of a commit. */
function isChecksum([key, value]: [string, string]): boolean {
  return /^[\da-f]{8,64}$/.test(value) && (value.length === 64 ? /checksum|hash|sha256/i : /checksum/i).test(key);
}

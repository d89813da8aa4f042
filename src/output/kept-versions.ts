// The `version` that each kept value of a Secret was made for. It is an annotation, so a live Secret has it too.
import { own } from '../json';
import { withAnnotations, type KubeObject } from '../kube/objects';

const ANNOTATION = 'cdk8s-derive/kept-versions';

/** Empty for a value that was made while its `version` was undefined. */
export function keptVersionOf({ metadata }: KubeObject, key: string): string | undefined {
  return new URLSearchParams(own(metadata.annotations, ANNOTATION)).get(key) ?? undefined;
}

export function withKeptVersions(secret: KubeObject, kept: readonly { key: string; version?: string }[]): KubeObject {
  const versions = new URLSearchParams();
  for (const { key, version } of kept) if (version !== undefined) versions.set(key, version);
  versions.sort();
  return versions.size > 0 ? withAnnotations(secret, { [ANNOTATION]: versions.toString() }) : secret;
}

export function isRotated(before: KubeObject, after: KubeObject): boolean {
  const keys = new URLSearchParams(own(before.metadata.annotations, ANNOTATION)).keys();
  return [...keys].some((key) => ![undefined, keptVersionOf(before, key)].includes(keptVersionOf(after, key)));
}

// Charts restart their pods by putting the SHA-256 of a Secret in an annotation. In git, that lets anyone try guesses.
import type { KubeObject } from '../kube/objects';

interface Workload extends KubeObject {
  readonly spec?: { readonly template?: Partial<KubeObject> };
}

/** The annotations of a pod template that look like such a sum. */
export function plainChecksumsIn(workload: Workload | undefined): [key: string, sum: string][] {
  return Object.entries(workload?.spec?.template?.metadata?.annotations ?? {}).filter(
    ([key, value]) => /checksum|hash|sha256/i.test(key) && /^[\da-f]{64}$/.test(value),
  );
}

export function withChecksums(workload: Workload, sums: Readonly<Record<string, string>>): KubeObject {
  const { template } = workload.spec ?? {};
  const metadata = { ...template?.metadata, annotations: { ...template?.metadata?.annotations, ...sums } };
  return { ...workload, spec: { ...workload.spec, template: { ...template, metadata } } } as KubeObject;
}

// What an applier cannot apply, although the API server would take it.
import { fieldPath, isRecord } from '../json';
import type { KubeObject } from '../kube/objects';

const MAX_KEY_LENGTH = 1000;

/** Kustomize, with which Flux builds, fails on these or changes them, however they are escaped. */
const LOST_BY_KUSTOMIZE = /[\u007f-\u009f\ufffe\uffff]/;

/** Both appliers take an object with `items` for a list, and apply those unchecked. One with `sops` they would decrypt. */
export function topLevelProblem(object: KubeObject): string | undefined {
  const [field, what] =
    'items' in object ? ['items', 'a list of objects'] : 'sops' in object ? ['sops', 'encrypted'] : [];
  return field && `it has the field ${field} at its top level, so appliers take it for ${what}; move that into spec`;
}

/** Whether an object's YAML is too short and plain to hold anything that `kustomizeProblem` looks for. */
export function isPlainForKustomize(text: string): boolean {
  return text.length < MAX_KEY_LENGTH && !/\\|<</.test(text);
}

/** The first key or string in a value that Flux would fail on or change. */
export function kustomizeProblem(value: unknown, field = ''): string | undefined {
  if (typeof value === 'string') {
    const char = LOST_BY_KUSTOMIZE.exec(value)?.[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
    return char && `${field} holds the control character U+${char}, which Flux cannot apply; remove it`;
  }
  const entries = Array.isArray(value) ? value.entries() : isRecord(value) ? Object.entries(value) : [];
  for (const [key, child] of entries) {
    if (typeof key === 'string' && (key === '<<' || key.length > MAX_KEY_LENGTH || LOST_BY_KUSTOMIZE.test(key))) {
      return `${field} has the key ${JSON.stringify(key.slice(0, 40))}, which Flux cannot apply; rename it`;
    }
    const problem = kustomizeProblem(child, fieldPath(field, key));
    if (problem) return problem;
  }
  return undefined;
}

/** The kinds in Argo CD 3's default `resource.exclusions` that a generator might emit. */
const IGNORED_BY_ARGO_CD = new Set([
  'Endpoints',
  'EndpointSlice.discovery.k8s.io',
  'Lease.coordination.k8s.io',
  'CertificateSigningRequest.certificates.k8s.io',
  'CertificateRequest.cert-manager.io',
]);

export function isIgnoredByArgoCd(kindId: string): boolean {
  return IGNORED_BY_ARGO_CD.has(kindId);
}

export function ignoredKindWarning(kindId: string): string {
  return `Argo CD does not apply ${kindId} by default, and still says Synced; take it out of resource.exclusions in argocd-cm`;
}

export interface Size {
  readonly bytes: number;
  readonly objects: number;
}

const ARGO_CD_DIRECTORY_BYTES = 10_000_000;
/** On an Application whose Argo CD has another limit than the default. */
export const MAX_BYTES_ANNOTATION = 'cdk8s-derive/max-bytes';

export function maxBytesOf({ metadata }: KubeObject): number {
  return Number(metadata.annotations?.[MAX_BYTES_ANNOTATION]) || ARGO_CD_DIRECTORY_BYTES;
}

/** An Application's status lists each object twice, and must fit in etcd: https://github.com/argoproj/argo-cd/issues/14486 */
const ARGO_CD_OBJECTS = 3000;

/** Warns from four fifths of what one Application can take. Beyond either limit, it applies nothing. */
export function sizeWarnings(unit: string, { bytes, objects }: Size): string[] {
  const split = 'spread it over more units with --split namespace';
  const warnings: string[] = [];
  if (bytes >= 0.8 * ARGO_CD_DIRECTORY_BYTES) {
    warnings.push(
      `${unit} has ${Math.floor(bytes / 1e6)} MB of manifests, and by default Argo CD applies nothing from a directory of over 10 MB; ` +
        `raise reposerver.max.combined.directory.manifests.size, or ${split}`,
    );
  }
  if (objects >= 0.8 * ARGO_CD_OBJECTS) {
    // Rounded, so that the warning is not a new one with each object.
    warnings.push(
      `${unit} has ${Math.floor(objects / 100) * 100} objects or more, and an Application of Argo CD holds about ${ARGO_CD_OBJECTS}; ${split}`,
    );
  }
  return warnings;
}

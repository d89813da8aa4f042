// Deleting a CRD or a Namespace deletes all that it holds, so those of an install must outlast the install.
import type { KubeObject } from '../kube/objects';
import { neverPruned } from './retention';

/** The install's admission policy refuses to delete a CRD or a Namespace that has this label. */
export const PROTECTED_LABEL = 'cdk8s-derive/protected';

/** An object that Argo CD, Flux and Helm leave in the cluster when its manifest goes, and that the policy covers. */
export function withProtection(object: KubeObject): KubeObject {
  const { metadata } = neverPruned(object);
  const labels = { ...metadata.labels, [PROTECTED_LABEL]: 'true' };
  const annotations = { ...metadata.annotations, 'helm.sh/resource-policy': 'keep' };
  return { ...object, metadata: { ...metadata, labels, annotations } };
}

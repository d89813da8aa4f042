// A patch that the applier itself applies to a source, and what could go wrong with that.
import type { Schema } from '../kube/kinds';
import { manages } from '../kube/live/managed-fields';
import type { KubeObject } from '../kube/objects';
import type { SourcePatch } from '../kube/patches/patches';
import { isApplierManager } from './keys';
import { FLUX_PRUNE } from './retention';
import { SYNC_OPTIONS } from './sync-options';

/** On a partial manifest, and so on its target once it is applied. */
export const PATCH_ANNOTATION = 'cdk8s-derive/patch';

/** The patch as a manifest for the applier itself. The uid keeps it from bringing a deleted target back. */
export function partialManifestOf(patch: SourcePatch): KubeObject {
  const { finalizers = [], ownerReferences = [] } = patch.metadata;
  const annotations = {
    [SYNC_OPTIONS]: 'ServerSideApply=true,Validate=false,Prune=false,Delete=false',
    [FLUX_PRUNE]: 'disabled',
    'kustomize.toolkit.fluxcd.io/ssa': 'Merge',
    // Flux ignores a change to finalizers or owners alone, so this annotation changes with them.
    [PATCH_ANNOTATION]: [...finalizers, ...ownerReferences.map((owner) => owner.uid)].join(',') || 'released',
  };
  return { ...patch, metadata: { ...patch.metadata, annotations } };
}

/** Why an applier that applies a partial manifest could damage this object, if it could. */
export function partialManifestHazard(target: KubeObject, schema: Schema | undefined): string | undefined {
  if (!target.metadata.uid) return 'it has no uid, so the manifest could bring it back after its deletion';
  if (!schema) return "the cluster's schema for it is not at hand";
  if (!Array.isArray(schema.required) || !schema.required.includes('spec')) {
    return 'its schema does not require spec, so nothing would stop an apply from erasing it';
  }
  const managers = target.metadata.managedFields ?? [];
  if (managers.length === 0) return 'it has no managedFields to tell who manages it';
  for (const { manager = '', fieldsV1 } of managers) {
    if (manager === 'kubectl-client-side-apply')
      return 'it was made by kubectl apply, whose fields the applier takes over';
    if (isApplierManager(manager) && fieldsV1 && 'f:spec' in fieldsV1) {
      return `${manager} manages its spec, and would drop it when it applies the partial manifest`;
    }
  }
  return undefined;
}

/** Why a partial manifest cannot take these finalizers off, if it cannot. An applier removes only what it alone added. */
export function releaseObstacle(target: KubeObject, finalizers: readonly string[]): string | undefined {
  for (const finalizer of finalizers) {
    const path = ['f:metadata', 'f:finalizers', `v:${JSON.stringify(finalizer)}`];
    const managers = (target.metadata.managedFields ?? []).filter((entry) => manages(entry, path));
    const other = managers.find(({ manager = '' }) => !isApplierManager(manager));
    if (!other && managers.length > 0) continue;
    return (
      `it may go, but a partial manifest cannot take ${finalizer} off, since ${other ? `"${other.manager}"` : 'somebody else'} added it; ` +
      'remove it with "kubectl edit", or use --patch-delivery carrier'
    );
  }
  return undefined;
}

import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { partialManifestOf } from '../appliers/partial-manifest';
import { sameJson } from '../json';
import type { KubeObject, OwnerReference } from '../kube/objects';
import {
  carrierOf,
  DEFAULT_CARRIER_NAMESPACE,
  patchOf,
  type PatchDelivery,
  type SourcePatch,
} from '../kube/patches/patches';
import { Manifest } from './manifest';

/** What both patch constructs take. */
export interface PatchProps {
  /** The object to patch. Inside a generator, that is its source. */
  readonly target: KubeObject;
  /**
   * For a chart of your own, where nothing checks that `manifest` is safe. Inside a generator the config decides.
   * @default 'carrier'
   */
  readonly delivery?: PatchDelivery;
  /**
   * For a chart of your own. Inside a generator the config decides.
   * @default 'cdk8s-derive'
   */
  readonly carrierNamespace?: string;
}

/** The finalizer to keep on `target` until it is deleted and released. */
export interface FinalizerPatchProps extends PatchProps {
  /** Inside a generator, one of its `finalizers`. */
  readonly finalizer: string;
}

/** The owner to add to `target`. Its other owners stay. */
export interface OwnerReferencePatchProps extends PatchProps {
  readonly owner: OwnerReference;
}

// A registered symbol, so that a patch is recognized even when it comes from another copy of this package.
const PATCH = Symbol.for('cdk8s-derive.patch');
const AS_MADE = Symbol.for('cdk8s-derive.patch.as-made');

/** What a patch construct stands for. */
export type Patch = { readonly patch: SourcePatch } | { readonly metadataPatch: KubeObject };

export function markAsPatch(construct: Manifest, patch: Patch): void {
  Object.defineProperties(construct, { [PATCH]: { value: patch }, [AS_MADE]: { value: construct.toJson() } });
}

function render(patch: SourcePatch, { delivery, carrierNamespace }: PatchProps): KubeObject {
  return delivery === 'manifest'
    ? partialManifestOf(patch)
    : carrierOf(patch, carrierNamespace ?? DEFAULT_CARRIER_NAMESPACE);
}

/** Keeps a finalizer on an object that someone else manages. Its other finalizers stay. */
export class FinalizerPatch extends Manifest {
  constructor(scope: Construct, id: string, props: FinalizerPatchProps) {
    const patch = patchOf(props.target, { finalizers: [props.finalizer] });
    super(scope, id, render(patch, props));
    markAsPatch(this, { patch });
  }
}

/** Adds an owner to an object that someone else manages, unless it has one of that group, kind and name. */
export class OwnerReferencePatch extends Manifest {
  constructor(scope: Construct, id: string, props: OwnerReferencePatchProps) {
    const patch = patchOf(props.target, { ownerReferences: [props.owner] });
    super(scope, id, render(patch, props));
    markAsPatch(this, { patch });
  }
}

/** The patch that a construct stands for, if it is one. */
export function patchIn(construct: object): Patch | undefined {
  return (construct as { [PATCH]?: Patch })[PATCH];
}

/** Whether a patch was changed after it was constructed, as by `addJsonPatch`. Only a chart of one's own shows that. */
export function isEdited(patch: ApiObject): boolean {
  try {
    return AS_MADE in patch && !sameJson(patch[AS_MADE], patch.toJson());
  } catch {
    // An edit that is written for the target need not fit the carrier.
    return true;
  }
}

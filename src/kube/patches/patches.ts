// A finalizer or an owner reference for an object that someone else manages, and the carrier that takes it through git.
import { createHash } from 'node:crypto';
import { toYaml } from '../../yaml/stringify';
import { groupKind, idKey, idOf, type KubeObject, type OwnerReference } from '../objects';

/**
 * How a patch to a source goes through git: in a ConfigMap that the sidecar acts on, or as a partial manifest that the
 * applier applies to the source.
 */
export type PatchDelivery = 'carrier' | 'manifest';

export const DEFAULT_CARRIER_NAMESPACE = 'cdk8s-derive';
export const CARRIER_KEY = 'patch.yaml';
/** The key in the carrier of a `MetadataPatch`. */
export const METADATA_CARRIER_KEY = 'metadata-patch.yaml';

/** The target's identity, and the entries to add to its metadata. */
export interface SourcePatch extends KubeObject {
  readonly metadata: Pick<KubeObject['metadata'], 'name' | 'namespace' | 'uid' | 'finalizers' | 'ownerReferences'>;
}

export interface Carrier extends KubeObject {
  readonly data?: Readonly<Record<string, string>>;
}

type Additions = Pick<SourcePatch['metadata'], 'finalizers' | 'ownerReferences'>;

export function patchOf(target: KubeObject, additions: Additions): SourcePatch {
  const { name, namespace, uid } = target.metadata;
  return { apiVersion: target.apiVersion, kind: target.kind, metadata: { name, namespace, uid, ...additions } };
}

/** A ConfigMap that holds the patch as text. Applying or pruning it cannot touch the target. */
export function carrierOf(patch: SourcePatch, namespace: string): Carrier {
  const { finalizers = [], ownerReferences = [] } = patch.metadata;
  const identity = [idKey(idOf(patch)), ...finalizers, ...ownerReferences.map(ownerKey)].join('\n');
  return { ...carrierNamed(patch, identity, namespace), data: { [CARRIER_KEY]: toYaml(patch) } };
}

/** An empty carrier that is named after its target, and is the only one for its `identity`. */
export function carrierNamed(target: KubeObject, identity: string, namespace: string): Carrier {
  const stem = `${target.kind}-${target.metadata.name}`.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  const hash = createHash('sha256').update(identity).digest('hex').slice(0, 10);
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `${stem.slice(0, 150)}-${hash}`, namespace } };
}

/** The lists that the target has once it is patched, or undefined if it has every entry already. */
export function additionsTo({ metadata: live }: KubeObject, { metadata: wanted }: SourcePatch): Additions | undefined {
  const { finalizers = [], ownerReferences = [] } = live;
  const newFinalizers = wanted.finalizers?.filter((name) => !finalizers.includes(name)) ?? [];
  const owners = new Set(ownerReferences.map(ownerKey));
  const newOwners = wanted.ownerReferences?.filter((owner) => !owners.has(ownerKey(owner))) ?? [];
  if (newFinalizers.length + newOwners.length === 0) return undefined;
  return {
    ...(newFinalizers.length > 0 && { finalizers: [...finalizers, ...newFinalizers] }),
    ...(newOwners.length > 0 && { ownerReferences: [...ownerReferences, ...newOwners] }),
  };
}

function ownerKey(owner: OwnerReference): string {
  return `${groupKind(owner)}/${owner.name}`;
}

export function isCarrier(object: KubeObject): object is Carrier {
  const keys = Object.keys((object as Carrier).data ?? {}).join();
  return groupKind(object) === 'ConfigMap' && (keys === CARRIER_KEY || keys === METADATA_CARRIER_KEY);
}

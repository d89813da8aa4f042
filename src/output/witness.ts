// `--cascade=orphan` leaves one trace: the deleted object's dependents lose their reference to it. A source that owns
// none of its output has this ConfigMap for that, so that a sidecar which was down can still tell how it was deleted.
import type { KubeObject } from '../kube/objects';
import { carrierNamed, type Carrier } from '../kube/patches/patches';
import { isRetiring } from './leaving';

const KEY = 'cdk8s-derive.witness-of';

/** An owner must be in the same namespace, if it has one. */
export function witnessOf(source: KubeObject, generator: string, otherNamespace: string): Carrier {
  const { namespace = otherNamespace, name, uid = '' } = source.metadata;
  const witness = carrierNamed(source, `witness ${generator} ${name}`, namespace);
  const metadata = {
    ...witness.metadata,
    ownerReferences: [{ apiVersion: source.apiVersion, kind: source.kind, name, uid }],
  };
  return { ...witness, metadata, data: { [KEY]: uid } };
}

/** The uid of the source, if the object is a witness. */
export function witnessed(object: Carrier): string | undefined {
  return object.kind === 'ConfigMap' ? object.data?.[KEY] : undefined;
}

export function isWitness(object: Carrier): boolean {
  return witnessed(object) !== undefined;
}

/** Undefined if we took its owner off, or it is for another object of that name, such as the one before a restore. */
export function showsOrphaning(witness: Carrier, uid: string | undefined): boolean | undefined {
  if (uid === undefined || witnessed(witness) !== uid || isRetiring(witness)) return undefined;
  return !witness.metadata.ownerReferences?.some((owner) => owner.uid === uid);
}

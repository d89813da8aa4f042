// `--cascade=orphan` leaves one trace: the deleted object's dependents lose their reference to it. A source that owns
// none of its output has this ConfigMap for that, so that a sidecar which was down can still tell how it was deleted.
import { traceOf } from '../appliers/evidence';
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

/** On the carrier of `finalize`: when the witness that was last seen live was made. The carrier outlasts its file. */
export const WITNESSED_ANNOTATION = 'cdk8s-derive/witnessed';

/**
 * How a terminating source is being deleted, if its witness can tell. `since` is when a witness for it is known to have
 * been made. One that was never there shows nothing by being absent, and an applier may have put a lost owner back.
 */
export function testimonyOf(
  witness: Carrier | 'absent',
  { metadata: { uid, deletionTimestamp } }: KubeObject,
  since: string | undefined,
): 'orphaning' | 'meant' | undefined {
  const isEarlier = (time: string | undefined): boolean =>
    Date.parse(String(time)) < Date.parse(String(deletionTimestamp));
  if (witness !== 'absent') {
    const isOrphan = showsOrphaning(witness, uid);
    if (isOrphan !== false) return isOrphan && 'orphaning';
    if (isEarlier(witness.metadata.creationTimestamp)) return isEarlier(traceOf(witness).time) ? 'meant' : undefined;
  }
  // Only a foreground deletion takes it along. The applier may have made it again.
  return isEarlier(since) ? 'meant' : undefined;
}

// What the garbage collector makes of an object whose owner, namespace or source has gone.
import { wasLetGo } from '../../appliers/sealed-secrets';
import { isTerminating, storedKindOf, type KubeObject } from '../../kube/objects';
import { metadataPatchIn, patchIn } from '../../kube/patches/metadata-patch';
import { CARRIER_KEY, isCarrier } from '../../kube/patches/patches';
import { appliedObject } from '../../output/generated-files';
import { isHandedOver, isRetiring } from '../../output/leaving';
import { provenanceOf } from '../../output/provenance';
import type { Deletions } from './deletions';
import type { Live } from './live';
import type { ObjectRecord } from './observation';

/**
 * `collected`: the cluster deletes the object anyway. `orphaned`: it keeps it. `unreadable`: either may be so.
 * `abandoned`: what the file names has gone, and nothing confirms that the object goes with it.
 */
export type Fate = 'collected' | 'orphaned' | 'unreadable' | 'abandoned';

export interface Circumstances {
  readonly live: Live;
  readonly deletions: Deletions;
  /** Whether the file's owners are gone, and none lingers. */
  readonly hasLostOwners: boolean;
  /** Whether its source was deleted without it, by other evidence than its own. */
  readonly isSpared: boolean;
  /** Whether an object's Namespace, which the cluster lacks, is itself output. */
  readonly isHomeComing: (object: KubeObject) => boolean;
}

/** Undefined for an object that has all that it belongs to. */
export function fateOf(record: ObjectRecord, circumstances: Circumstances): Fate | undefined {
  const { live, hasLostOwners, isHomeComing } = circumstances;
  const object = appliedObject(record.file);
  const home = live.homeOf(object);
  const isHomeless = home === 'terminating' || (home === 'absent' && !isHomeComing(object));
  if (!live.isCluster && !circumstances.isSpared) return isHomeless || hasLostOwners ? 'abandoned' : undefined;
  if (isHomeless || hasLostTarget(record, live)) return 'collected';
  if (isOrphan(record, circumstances)) return 'orphaned';
  if (!hasLostOwners) return undefined;

  const { live: existing, secret } = record;
  // The SealedSecret goes, but no longer takes its Secret along.
  if (record.file.sealed && typeof secret !== 'string' && wasLetGo(secret) && !isTerminating(secret))
    return 'abandoned';
  if (record.file.sealed?.lettingGo && secret === 'unknown') return 'unreadable';
  if (existing === 'unknown') return live.lacksKind(storedKindOf(object)) ? 'collected' : 'unreadable';
  // No applier prunes an object that it has never applied.
  if (existing === 'absent' || isTerminating(existing) || !provenanceOf(existing)) return 'collected';
  // The garbage collector goes by the owners of the live object, which may be others.
  return live.hasLostOwners(existing) ? 'collected' : 'abandoned';
}

/** The carrier of a patch to an object that is gone has nothing left to do. */
function hasLostTarget({ file }: ObjectRecord, live: Live): boolean {
  const patch = isCarrier(file.object)
    ? (metadataPatchIn(file.object) ?? patchIn(file.object, CARRIER_KEY))
    : undefined;
  const target = patch && live.of(patch);
  return target === 'absent' || (typeof target === 'object' && target.metadata.uid !== patch?.metadata.uid);
}

function isOrphan(
  { file, live: existing, isOnlyProposed }: ObjectRecord,
  { live, deletions, isSpared }: Circumstances,
): boolean {
  const object = appliedObject(file);
  // Not what is only our bookkeeping, was being deleted already, or has never been more than a proposal.
  if (isCarrier(object) || isRetiring(object) || isOnlyProposed) return false;
  if (deletions.orphans(file) || (isSpared && !isHandedOver(object))) return true;
  // A Secret that is no longer sealed has lost its owner to that, and to no deletion.
  if (typeof existing === 'string' || isTerminating(existing) || isRetiring(existing) || wasLetGo(existing))
    return false;
  const isOurs = provenanceOf(existing)?.source === file.provenance.source;
  return isOurs && live.hasLostOwners(object) && !live.hasLostOwners(existing);
}

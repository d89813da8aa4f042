// What the garbage collector makes of an object whose owner, namespace or source has gone.
import { wasLetGo } from '../../appliers/sealed-secrets';
import { metadataPatchIn, patchIn } from '../../kube/patches/metadata-patch';
import { groupKind, isTerminating } from '../../kube/objects';
import { CARRIER_KEY, isCarrier } from '../../kube/patches/patches';
import { appliedObject } from '../../output/generated-files';
import { isRetiring } from '../../output/leaving';
import { provenanceOf } from '../../output/provenance';
import type { Live } from './live';
import type { ObjectRecord } from './observation';
import type { OrphanDeletions } from './orphans';

/**
 * `collected`: the cluster deletes the object anyway. `orphaned`: it keeps it. `unreadable`: either may be so.
 * `abandoned`: what the file names has gone, and nothing confirms that the object goes with it.
 */
export type Fate = 'collected' | 'orphaned' | 'unreadable' | 'abandoned';

export interface Circumstances {
  readonly live: Live;
  readonly orphanDeletions: OrphanDeletions;
  /** Whether the file's owners are gone, and none lingers. */
  readonly hasLostOwners: boolean;
  /** Whether a Namespace that the cluster lacks is itself output. */
  readonly isOutput: (namespace: string) => boolean;
}

/** Undefined for an object that has all that it belongs to. */
export function fateOf(record: ObjectRecord, circumstances: Circumstances): Fate | undefined {
  const { live, hasLostOwners, isOutput } = circumstances;
  const object = appliedObject(record.file);
  const home = live.homeOf(object);
  const isHomeless = home === 'terminating' || (home === 'absent' && !isOutput(String(object.metadata.namespace)));
  if (!live.isCluster) return isHomeless || hasLostOwners ? 'abandoned' : undefined;
  if (isHomeless || hasLostTarget(record, live)) return 'collected';
  if (isOrphan(record, circumstances)) return 'orphaned';
  if (!hasLostOwners) return undefined;

  const { live: existing, secret } = record;
  // The SealedSecret goes, but no longer takes its Secret along.
  if (record.file.sealed && typeof secret !== 'string' && wasLetGo(secret) && !isTerminating(secret))
    return 'abandoned';
  if (existing === 'unknown')
    return live.input.store.stateOf(groupKind(object)).state === 'not-installed' ? 'collected' : 'unreadable';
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
  { live, orphanDeletions }: Circumstances,
): boolean {
  const object = appliedObject(file);
  // Not what is only our bookkeeping, was being deleted already, or has never been more than a proposal.
  if (isCarrier(object) || isRetiring(object) || isOnlyProposed) return false;
  if (orphanDeletions.covers(file)) return true;
  // A Secret that is no longer sealed has lost its owner to that, and to no deletion.
  if (typeof existing === 'string' || isTerminating(existing) || isRetiring(existing) || wasLetGo(existing))
    return false;
  const isOurs = provenanceOf(existing)?.source === file.provenance.source;
  return isOurs && live.hasLostOwners(object) && !live.hasLostOwners(existing);
}

// Argo CD may be about to create an object from an earlier commit when its file goes. With an owner it is never pruned.
import { traceOf, withoutTracking } from '../../appliers/evidence';
import { FLUX_MANAGER } from '../../appliers/keys';
import { SealedSecret } from '../../appliers/sealed-secrets';
import { isShieldedByOwner } from '../../appliers/steering';
import { idKey, idOf, isSecret, isTerminating, groupKind, type KubeObject } from '../../kube/objects';
import { ownershipOf } from '../../kube/live/ownership';
import type { StoreChange } from '../../kube/store';
import { pathsOf, readOutputFile } from '../../output/generated-files';
import { clusterOfPath, isManifest } from '../../output/layout';
import { isRetiring } from '../../output/leaving';
import type { FileDelta } from '../../output/previous-output';
import { provenanceOf } from '../../output/provenance';
import { isCopy } from './cluster-backend';
import type { Observer } from './observer';

/** Finds the live objects that are ours, have no file, and that no applier will prune. */
export class Strays {
  /** The objects that have changed, or lost their file, since they were last seen to be none. */
  private suspects?: Map<string, KubeObject>;

  constructor(private readonly observer: Observer) {}

  noteChange({ after, cluster }: StoreChange): void {
    if (after && !cluster && provenanceOf(after)) this.suspects?.set(idKey(idOf(after)), after);
  }

  noteFile({ path, before, text }: FileDelta): void {
    if (text !== undefined || !isManifest(path) || clusterOfPath(path)) return;
    const file = readOutputFile(path, before ?? null);
    if (file.type === 'generated') this.suspects?.set(idKey(idOf(file.object)), file.object);
  }

  find(): KubeObject[] {
    const { live, previous, inGit, followsApplier } = this.observer;
    const found = [...(this.suspects?.values() ?? (followsApplier ? live.everything() : []))].filter((object) => {
      const paths = provenanceOf(object) ? pathsOf(idOf(object)) : [];
      if (paths.length === 0 || paths.some((path) => previous.files.has(path))) return false;
      const now = live.of(object);
      return now === 'unknown' || (now !== 'absent' && isNeverPruned(now));
    });
    this.suspects = new Map(found.map((object) => [idKey(idOf(object)), object]));
    return found.flatMap((object) => {
      const now = live.of(object);
      return typeof now === 'string' || pathsOf(idOf(now)).some((path) => inGit.has(path)) ? [] : now;
    });
  }
}

export function isNeverPruned(live: KubeObject): boolean {
  return isShieldedByOwner(live) && !isTerminating(live) && !isCopy(live) && traceOf(live).manager !== FLUX_MANAGER;
}

/**
 * The file with which a stray can be removed. A Secret's values are not at hand, and an object that has been retired has
 * its owner from somebody else.
 */
export function manifestOf(live: KubeObject): KubeObject | undefined {
  const sent = traceOf(live).sent ?? ownershipOf(live).lastApplied;
  if (!sent || !provenanceOf(sent) || isRetiring(live) || isSecret(live) || groupKind(live) === SealedSecret.id)
    return undefined;
  return idKey(idOf(sent)) === idKey(idOf(live))
    ? withoutTracking(sent, { ...sent, metadata: { name: '' } })
    : undefined;
}

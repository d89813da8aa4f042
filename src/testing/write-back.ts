// The sidecar's writes to a cluster in memory: patches, status, finalizers and their release.
import { replicasOf } from '../appliers/replicas';
import { carriedAdditions, statusPatch, type Engine, type Round, type SourceState } from '../engine';
import { keyChanges } from '../kube/patches/key-holders';
import { FIELD_MANAGER } from '../kube/live/managed-fields';
import { entriesOf, metadataPatchOf } from '../kube/patches/metadata-patch';
import type { KubeObject } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import type { MemoryCluster } from './memory-cluster';
import { asWatched } from './memory-input';

/** `store` is the engine's, and may be behind the cluster. Returns how each source stood before the writes. */
export async function writeBack(
  cluster: MemoryCluster,
  store: ObjectStore,
  engine: Engine,
  round: Round,
): Promise<SourceState[]> {
  const states = await engine.states(round);
  const current = (object: KubeObject | undefined): KubeObject | undefined => {
    const live = object && cluster.find(object);
    return live?.metadata.uid === object?.metadata.uid ? live : undefined;
  };
  for (const wanted of engine.targetPatches(round)) {
    const target = current(wanted.target);
    const changes = target && keyChanges(asWatched(target), wanted);
    if (changes) cluster.patch(target, metadataPatchOf(target, entriesOf(changes)), wanted.managers[0]);
  }
  for (const { source, status, generation, toShare, releases = [] } of states) {
    const live = current(source.object);
    if (!live) continue;
    const patch = status && statusPatch(live, status, generation, round.now);
    if (patch) cluster.patch(live, { status: patch });
    for (const task of [source.task, ...source.parts.values()]) {
      const decision = round.decisions.get(task);
      const metadata = decision && carriedAdditions(store, decision, cluster.find(live) ?? live);
      if (metadata) cluster.patch(live, { metadata }, FIELD_MANAGER);
    }
    if (toShare) cluster.patch(toShare, { spec: { replicas: replicasOf(toShare) } }, FIELD_MANAGER);
    if (releases.length > 0) cluster.release(live, releases);
  }
  return states;
}

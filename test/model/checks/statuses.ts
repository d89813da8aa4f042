// A source that says that it is applied must be right about that, by what is in the clusters.
import { isRetained } from '../../../src/appliers/retention';
import { displayName, inCluster, isTerminating } from '../../../src/kube/objects';
import { isHandedOver } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { isInShard } from '../../../src/output/shards';
import { keyOf } from '../../../src/testing/memory-cluster';
import { statusOf } from '../generators';
import { keyOfWant, ROLE, type Want } from '../wants';
import type { World } from '../world';
import type { Writer } from '../writer';
import { contentOf } from './ledger';
import { checkHidden } from './plans';

/** Call it when a sidecar whose watches are up to date has just written its statuses. */
export function checkStatuses(world: World, { view, shard }: Writer): void {
  for (const source of world.all('Widget')) {
    checkHidden(world, `the status of ${displayName(source)}`, JSON.stringify(source.status));
    const isOthers = source.metadata.labels.scope || (shard && !isInShard(source.metadata.namespace, shard));
    if (isTerminating(source) || isOthers || !view.store.current(source)) continue;
    for (const [generator, wishes] of world.wishesFor(source)) {
      // Of a target cluster, the sidecar knows only what its applier said when it last finished.
      const isSeen = (cluster) =>
        !cluster ||
        (cluster === 'eu' && (world.has('read targets') || (world.has('verdicts') && !world.delivery.isHalfway)));
      if (!statusOf(source, generator)?.applied) continue;
      const says = `${displayName(source)} says that ${generator} is applied`;
      const isMissing = (want: Want) =>
        isSeen(want.cluster) && !isInTheWay(world, want) && contentOf(world.live(keyOfWant(want))) !== want.content;
      const fitting = wishes.filter(({ wants }) => !wants.some(isMissing));
      if (fitting.length === 0) {
        const want = wishes.at(-1).wants.find(isMissing);
        const content = contentOf(world.live(keyOfWant(want)));
        world.report(
          'applied, and an object is not live',
          `${says}, and ${keyOfWant(want)} has "${content}" for "${want.content}"`,
        );
        continue;
      }
      if (fitting.some(({ isStuck }) => isStuck)) continue;
      const wanted = new Set(fitting.flatMap(({ wants }) => wants.map(keyOfWant)));
      const [extra] = liveOutput(world, displayName(source), generator).filter(
        ({ key, cluster }) => isSeen(cluster) && !wanted.has(key),
      );
      if (extra) world.report('applied, and a removed object is live', `${says}, and ${extra.key} is live`);
    }
  }
}

/** The known limit: nothing tells that an orphan in a target cluster keeps a new SealedSecret from being unsealed. */
function isInTheWay(world: World, want: Want): boolean {
  const [live, entry] = [world.live(keyOfWant(want)), world.repository.head.entries.get(keyOfWant(want))];
  return want.cluster && live && isHandedOver(live) && entry?.manifest.kind === 'SealedSecret';
}

/** The live objects of a source that are meant to go when it no longer wants them. */
function liveOutput(world: World, source: string, generator: string) {
  return [...world.clusters].flatMap(([cluster, { objects }]) =>
    [...objects.values()].flatMap((object) => {
      const [from, role] = [provenanceOf(object), object.metadata.annotations?.[ROLE]];
      if (from?.source !== source || from.generator !== generator || !role || isRetained(object)) return [];
      const key = inCluster(cluster, keyOf(object));
      // Once its file has gone, a new process has no way to learn of an object that it may not read.
      const isHidden =
        (cluster ? world.euServer : world.server)?.forbiddenKinds.has(object.kind) &&
        !world.repository.head.entries.has(key);
      const stays =
        isHandedOver(world.repository.head.entries.get(key)?.object ?? object) ||
        isHandedOver(object) ||
        world.ledger.mayLinger.has(key) ||
        (cluster && world.ledger.unprunable.has(key)) ||
        isHidden;
      return object.kind === 'SealedSecret' || isTerminating(object) || stays ? [] : { key, cluster };
    }),
  );
}

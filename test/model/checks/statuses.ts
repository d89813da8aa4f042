// A source that says that it is applied must be right about that, by what is in the clusters.
import { isRetained } from '../../../src/appliers/retention';
import { isPassedOver } from '../../../src/appliers/steering';
import { conditionAt } from '../../../src/kube/live/conditions';
import { clusterOf, displayName, inCluster, isTerminating } from '../../../src/kube/objects';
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
    checkReady(world, source);
    for (const [generator, wishes] of world.wishesFor(source)) {
      // Of a target cluster, the sidecar knows only what its applier said when it last finished.
      const isSeen = (cluster) =>
        !cluster ||
        (cluster === 'eu' && (world.has('read targets') || (world.has('verdicts') && !world.delivery.isHalfway)));
      if (!statusOf(source, generator)?.applied) continue;
      const says = `${displayName(source)} says that ${generator} is applied`;
      if (/resume/.test(statusOf(source, generator).message)) {
        checkPaused(world, source, generator, isSeen);
        continue;
      }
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

/** A source that is paused or pinned goes by its files, whatever it wants. */
function checkPaused(world: World, source, generator: string, isSeen: (cluster) => boolean): void {
  for (const { key, object, manifest } of world.repository.head.entries.values()) {
    const from = provenanceOf(object);
    const isOwn = from?.source === displayName(source) && from.generator === generator && !isPassedOver(manifest);
    if (isOwn && isSeen(clusterOf(object)) && contentOf(world.live(key)) !== contentOf(object))
      world.report('applied, and an object is not live', `${from.source} is paused and applied, but ${key} differs`);
  }
}

/** The one `Ready` of a source speaks for all of its generators. */
function checkReady(world: World, source): void {
  const { status, observedGeneration } = conditionAt(source, 'Ready') ?? {};
  if (status !== 'True' || observedGeneration !== source.metadata.generation) return;
  const lagging = [...world.wishesFor(source).keys()].find((generator) => !statusOf(source, generator)?.applied);
  if (lagging)
    world.report('Ready is wrong', `${displayName(source)} is Ready, and ${lagging} says ${source.status[lagging]}`);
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

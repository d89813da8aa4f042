// The end of every history. With the faults gone, everything comes to rest, and the clusters have what the sources want.
import { isRetained } from '../../../src/appliers/retention';
import { isPassedOver } from '../../../src/appliers/steering';
import { conditionAt } from '../../../src/kube/live/conditions';
import { displayName, inCluster, isTerminating } from '../../../src/kube/objects';
import { readOutputFile } from '../../../src/output/generated-files';
import { refusalPath } from '../../../src/output/layout';
import { isHandedOver } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { readControl } from '../../../src/output/records/control';
import { recordIn } from '../../../src/output/records/refusals';
import { keyOf } from '../../../src/testing/memory-cluster';
import { AGGREGATE_KEY, FINALIZER, labelOf, statusOf } from '../generators';
import { diff } from '../git-host';
import { asksFor, keyOfWant, type Want } from '../wants';
import { THEIRS, type World } from '../world';
import { isRefused, sourceOf } from './ledger';
import { checkPinsAtRest } from './pins';

const MAX_TURNS = 40;

/** A policy stays where the sidecar hears of its refusals, so this also shows that they hold up nobody else. */
export async function checkRest(world: World): Promise<void> {
  world.heal();
  for (const ref of [...(world.unselected ?? [])]) await world.take('toggleSelected', ref);
  world.server.isStrict = false;
  world.sync = undefined;
  if (!world.has('verdicts')) for (const { policies } of world.clusters.values()) policies.clear();
  for (const source of world.all('Widget')) world.hub.release(source, [THEIRS]);
  if (readControl(world.repository.head.files).paused.some(({ pinnedTo }) => pinnedTo)) {
    if (!(await settle(world))) return;
    checkPinsAtRest(world);
  }
  await world.take('resume');
  if (!(await settle(world)) || (world.has('refused deletions') && isJammed(world))) return;
  await world.take('protect', 'none');
  const hasRefusals = [...world.repository.head.files.keys()].some((path) => path.endsWith('.refusal'));
  // Shards retry two minutes apart, so that an innocent suspect is tried alone.
  for (const retryAt of world.has('shards') ? retriesOf(world) : []) {
    world.wait(Math.max(0, (Date.parse(retryAt) - world.now.getTime()) / 60_000));
    if (!(await settle(world))) return;
  }
  if (hasRefusals && !world.has('shards')) world.wait(25 * 60);
  if (((hasRefusals || world.has('refused deletions')) && !(await settle(world))) || isJammed(world)) return;

  const known = world.violations.length;
  checkSources(world);
  checkObjects(world);
  if (world.violations.length > known) return;
  const before = wholeStateOf(world);
  world.restart();
  await world.take('turn');
  if (wholeStateOf(world) !== before) world.report('a restart changes something', lastCommit(world));
}

function retriesOf({ repository }: World): string[] {
  const records = [...repository.head.files].flatMap(([path, text]) => recordIn(readOutputFile(path, text)) ?? []);
  return records.map(({ retryAt }) => retryAt).sort();
}

function isJammed(world: World): boolean {
  const jam = world.delivery.feedback?.verdicts.find(
    ({ refusals, isUnexplained }) => refusals.length > 0 || isUnexplained,
  );
  const [{ kind, name } = { kind: 'no', name: 'object' }] = jam?.refusals ?? [];
  if (jam) world.report('an applier stays stuck', `${jam.name} fails on ${kind} ${name}`);
  return jam !== undefined;
}

function wholeStateOf({ repository, host, clusters }: World): string {
  return [
    repository.commits.size,
    host.open().length,
    ...Array.from(clusters.values(), ({ version }) => version),
  ].join();
}

function lastChanged({ repository: { head } }: World): string[] {
  return diff(head.parent ?? head, head).map(({ path }) => path);
}

function lastCommit(world: World): string {
  return `the last commit changed ${lastChanged(world).join(', ')}`;
}

/** Lets everybody work, with an operator who approves and merges all, until `stateOf` stays the same. Says whether it does. */
export async function settle(world: World, stateOf = wholeStateOf, approvals = MAX_TURNS): Promise<boolean> {
  for (let turns = 0; turns < MAX_TURNS; turns++) {
    const [before, { feedback }] = [stateOf(world), world.delivery];
    await world.take('turn');
    for (const { state, url } of world.sidecars[0].requests?.reports ?? [])
      if (state === 'declined') world.host.reopen(url);
    if (turns < approvals) await world.take('approve', true);
    if (stateOf(world) === before && world.delivery.feedback === feedback) return true;
  }
  world.report('never at rest', lastCommit(world));
  return false;
}

/** Each source is applied, or has a reason of its own not to be. `checkStatuses` has held the former to the clusters. */
function checkSources(world: World): void {
  const sources = world.all('Widget').filter((each) => !isTerminating(each));
  for (const source of sources) {
    for (const [generator, wishes] of world.wishesFor(source)) {
      const { applied, reason, message } = statusOf(source, generator) ?? {};
      const wants = wishes.flatMap((wish) => wish.wants);
      const hasReason = {
        Committed: () => wants.some(({ cluster }) => world.ledger.isSilent(cluster)),
        Refused: () =>
          wants.some(({ cluster, role, content }) => isRefused(world, cluster, role, content)) ||
          // The known limit: it has failed together with another shard's source, and here both retry at once.
          (world.has('shards') &&
            sources.filter((each) => /fails on its change/.test(JSON.stringify(each.status))).length > 1),
        // No claim is ever bound here.
        NotApplied: () =>
          /once (\w+:)?PersistentVolumeClaim.* is healthy/.test(message) ||
          (/PersistentVolumeClaim\S+ to be removed/.test(message) && wants.some(isNeverBound)) ||
          world.ledger.unprunable.has(/^Waiting for (\S+) to be removed/.exec(message)?.[1]) ||
          isRefusedToHeir(world, source, /^Waiting for (\S+) to be removed/.exec(message)?.[1]) ||
          staysWithOwner(world, /^Waiting for (\S+) to be deleted by hand/.exec(message)?.[1]),
        // An orphan that is not sealed must be marked by hand before a source can adopt it. A policy may refuse a step.
        Switching: () =>
          hasReason.Refused() ||
          wants.some((want) => want.role === 'secret' && isHandedOver(world.live(keyOfWant(want)) ?? source)),
        Conflict: () => wants.some((want) => isTaken(world, want, source, generator)),
        Clash: () => wants.some((want) => isTaken(world, want, source, generator)),
      };
      if (applied || world.ledger.isRemovalRefused(keyOf(source))) continue;
      if (wishes.some(({ isStuck }) => isStuck) || hasReason[reason]?.()) continue;
      world.report('a sound source is held up', `${generator} says of ${displayName(source)}: ${reason}: ${message}`);
    }
    const service = world.live(`Service/${source.metadata.namespace}/needed`);
    const label = asksFor(source, 'label', world.features) ? source.spec.value : undefined;
    // What a generator made for a source that has left it stays while any other fails for that source.
    const isApplied = [...world.wishesFor(source)].every(
      ([generator, wishes]) => statusOf(source, generator)?.applied && !wishes[0].isStuck,
    );
    const ready = conditionAt(source, 'Ready');
    const wishes = [...world.wishesFor(source).values()].flat();
    const isSound = isApplied && wishes.length > 0 && !wishes.some(({ wants }) => wants.some(isNeverBound));
    if (isSound && (ready?.status !== 'True' || ready.observedGeneration !== source.metadata.generation))
      world.report('Ready is wrong', `${displayName(source)} is applied, and says ${JSON.stringify(ready)}`);
    if (service && (label ?? isApplied) && service.metadata.labels[labelOf(source)] !== label)
      world.report('a patch is wrong', `the label of ${displayName(source)} is not ${label}`);
    if (
      statusOf(source, 'keeper')?.applied &&
      asksFor(source, 'finalizer', world.features) &&
      !source.metadata.finalizers?.includes(FINALIZER)
    )
      world.report('a patch is wrong', `${displayName(source)} never gets its finalizer`);
  }
  if (!world.has('aggregates')) return;
  const shares = new Map(
    JSON.parse(world.live(AGGREGATE_KEY)?.data.all ?? '[]').map(({ source, value }) => [source, value]),
  );
  const lacking = sources.find((each) => !each.spec.fault && shares.get(displayName(each)) !== each.spec.value);
  if (lacking) world.report('a sound source is held up', `the aggregate lacks the share of ${displayName(lacking)}`);
  const gone = [...shares.keys()].find((name) => !world.all('Widget').some((each) => displayName(each) === name));
  if (gone) world.report('an object is left behind', `the aggregate has the share of ${gone}`);
}

function isNeverBound({ kind, content }: Want): boolean {
  return kind.id === 'PersistentVolumeClaim' && content.startsWith('3');
}

/** It has passed to another source, whose version is refused. So it is still live as this one had it. */
function isRefusedToHeir({ repository: { head } }: World, source, key: string | undefined): boolean {
  const { object } = head.entries.get(key) ?? {};
  return object && sourceOf(object) !== keyOf(source) && head.files.has(refusalPath(provenanceOf(object)));
}

/** Argo CD prunes nothing that has an owner, be that one which somebody else has added. */
function staysWithOwner(world: World, key: string | undefined): boolean {
  const owners = (key && world.live(key)?.metadata.ownerReferences) ?? [];
  return world.ledger.mayLinger.has(key) || owners.some(({ name }) => name === 'other');
}

function isTaken(world: World, want: Want, source, generator: string): boolean {
  const key = keyOfWant(want);
  const rivals = world.all('Widget').filter((each) => each !== source);
  const theirs = rivals.flatMap((each) => [...world.wishesFor(each).values()].flat().flatMap(({ wants }) => wants));
  if (theirs.some((each) => keyOfWant(each) === key)) return true;
  return [world.live(key), world.repository.head.entries.get(key)?.object].some((object) => {
    const from = object && provenanceOf(object);
    return object && (from?.source !== displayName(source) || from.generator !== generator);
  });
}

function checkObjects(world: World): void {
  const { entries } = world.repository.head;
  for (const { key, object, manifest } of entries.values()) {
    const source = sourceOf(object);
    if (source !== '*' && !world.live(source) && !isPassedOver(manifest) && !world.ledger.isRemovalRefused(source))
      world.report('an object is left behind', `the file of ${key} outlives its source`);
    if (isPassedOver(manifest)) continue;
    const live = world.live(inCluster(key.includes(':') ? key.split(':')[0] : undefined, keyOf(manifest)));
    const hasOwner = ({ uid }) => live.metadata.ownerReferences?.some((owner) => owner.uid === uid);
    const isRefusedSource = world.repository.head.files.has(refusalPath(provenanceOf(object)));
    if (!live || !(isRefusedSource || (manifest.metadata.ownerReferences ?? []).every(hasOwner)))
      world.report('a sound source is held up', `${key} never ${live ? 'gets its owner' : 'arrives'}`);
  }
  for (const [name, cluster] of world.clusters) {
    for (const object of cluster.objects.values()) {
      const key = inCluster(name, keyOf(object)).replace('SealedSecret.bitnami.com', 'Secret');
      const { finalizers, namespace, ownerReferences = [] } = object.metadata;
      const isInUse = finalizers?.includes(FINALIZER) && world.live(`Service/${namespace}/needed`);
      const held =
        object.kind === 'Namespace'
          ? world.all('Widget').filter((each) => each.metadata.namespace === object.metadata.name)
          : [];
      if (
        isTerminating(object) &&
        !isInUse &&
        ![key, ...held.map(keyOf)].some((each) => world.ledger.isRemovalRefused(each))
      )
        world.report('a patch is wrong', `${key} is never released`);
      if (!provenanceOf(object) || entries.has(key) || isHandedOver(object) || isRetained(object)) continue;
      // It goes with an owner that somebody else added, with its SealedSecret, or with one that waits for a finalizer.
      const awaitsOwner = ownerReferences.some(
        ({ kind, name, uid }) => name === 'other' || kind === 'SealedSecret' || isTerminating(cluster.withUid(uid)),
      );
      if (
        awaitsOwner ||
        world.ledger.unprunable.has(key) ||
        (ownerReferences.length > 0 && world.has('argo-cd') && world.ledger.mayLinger.has(key))
      )
        continue;
      world.report('an object is left behind', `${key} is live, and not in git`);
    }
  }
}

// What must hold of each plan, whether or not it is ever applied.
import { isRetained } from '../../../src/appliers/retention';
import { sameJson } from '../../../src/json';
import { displayName } from '../../../src/kube/objects';
import { readOutputFile } from '../../../src/output/generated-files';
import { isManifest } from '../../../src/output/layout';
import { isHandedOver, isRetiring } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { appliedFilesIn } from '../../../src/output/records/applied';
import { readControl } from '../../../src/output/records/control';
import { BUDGET, PLANTED } from '../generators';
import type { View } from '../view';
import type { World } from '../world';
import { sourceKey } from './ledger';

const HOUR_MS = 3_600_000;
const IN_CLEAR = new RegExp(`${PLANTED}|${btoa(PLANTED).slice(0, 24)}`);

export function checkHidden(world: World, where: string, text: string | undefined): void {
  if (IN_CLEAR.test(text ?? '')) world.report('a Secret is in clear', `${where} has one`);
}

export async function checkPlan(world: World, view: View, files, plan): Promise<void> {
  const { repository, server, ledger } = world;
  const paused = readControl(files).paused.map(({ target }) => target);
  const pinned = readControl(files).paused.filter(({ pinnedTo }) => pinnedTo);
  checkHidden(world, 'a message', [...plan.problems, ...plan.warnings, ...plan.held.map(({ why }) => why)].join());
  for (const { body } of world.host.open()) checkHidden(world, 'a pull request', body);
  for (const { path, text, reverts, ownerless } of plan.changes) {
    checkHidden(world, path, text);
    if (path.includes('note') || files.get(path) === null)
      world.report("somebody else's is touched", `${path} is written`);
    const [before, after] = [await repository.open(path, files.get(path)), await repository.open(path, text)];
    const { object, key } = after ?? before ?? {};
    if (!object) continue;
    const seen = !after && view.store.current(before.manifest);
    if (!after && (!seen || isRetiring(seen) || reverts)) ledger.mayLinger.add(key);
    // A pause stops neither a revert nor what follows from the loss of an owner.
    if (reverts || ownerless || isHandedOver(object) || (before && isRetiring(before.object) && !after)) continue;
    // What a pin has retired may take further steps on its way out.
    if (before && isRetiring(before.object) && isRetiring(object) && pinned.length > 0) continue;
    const { source, generator } = provenanceOf(object);
    if ([source, `generator/${generator}`, displayName(object)].some((name) => paused.includes(name)))
      world.report('a paused object is written', `${key} is ${after ? 'written' : 'removed'}`);
    if (after && server.isStrict && !key.includes(':') && !isRetiring(object) && object.data?.value === '2')
      world.report('an invalid object is written', `${key} does not fit its schema`);
  }
}

/** Whether a roll-out holds all changes, since `from` is not the version that is out. */
export function holdsDowngrade(plan): boolean {
  return plan?.rollouts?.[0].message.includes('make "from" the version') ?? false;
}

/** `fresh` is the plan of an engine that has just started, on the same view and the same files. */
export async function checkFresh(world: World, view: View, files, plan, fresh): Promise<void> {
  const [ours, theirs] = [plan, fresh].map(
    ({ changes }) => new Map<string, string>(changes.map(({ path, text }) => [path, text])),
  );
  const different: string[] = [];
  for (const path of new Set([...ours.keys(), ...theirs.keys()])) {
    const [a, b] = [ours, theirs].map((each) => (each.has(path) ? each.get(path) : files.get(path)));
    if (a !== b && !sameJson(await gistOf(world, path, a), await gistOf(world, path, b))) different.push(path);
  }
  const heldIn = ({ held }) => held.map(({ id }) => id).sort();
  if (different.length === 0 && sameJson(heldIn(plan), heldIn(fresh))) return;
  // A new process reads a Secret's values anew, and may find it applied before the watch says so.
  if (view.isBehindOn('Secret')) return;
  // Only a process that was running can have seen the finalizer of an orphan deletion.
  const texts = [...files.values(), ...ours.values()].join();
  if ([...view.orphanDeletions].some((mark) => texts.includes(`: ${mark}\n`))) return;
  // Nor can another see what a witness showed before the applier gave it its owner back, or it was retired.
  const isRetired = (text) => text?.includes('witness-of') && text.includes('cdk8s-derive/retiring');
  const isOrphaning = world.all('Widget').some(({ metadata }) => world.orphaning.has(metadata.uid));
  if (isOrphaning && (world.has('restored owners') || [...files.values()].some(isRetired))) return;
  // Nor can another tell that a deletion was meant, and so it leaves more to the guard.
  const hasWitness = (name: string) => {
    const { uid, finalizers = [] } = world.live(sourceKey(name))?.metadata ?? {};
    // A generator that the source has left has no witness of its own.
    if (finalizers.filter((each) => each.startsWith('cdk8s-derive/')).length > 1) return false;
    const mark = new RegExp(`witness-of: "?${uid}`);
    const witnesses = [...files.values()].filter((text) => mark.test(text) && !text.includes('generator: keeper'));
    const isSeen = [...files.values()].some((text) => text?.includes('/witnessed:') && text.includes(`uid: ${uid}`));
    return isSeen && witnesses.length > 0 && !witnesses.some(isRetired) && !view.hasGaps && view.isCurrent;
  };
  if ([...view.deletions].some((name) => !hasWitness(name) && texts.includes(`: ${name}\n`))) return;
  const told = (changes) =>
    different.map((path) => `${path} ${!changes.has(path) ? 'stays' : changes.get(path) ? 'is written' : 'goes'}`);
  const message = `running: ${[...told(ours), ...heldIn(plan)].join(', ')}; fresh: ${[...told(theirs), ...heldIn(fresh)].join(', ')}`;
  world.report('a plan differs from a fresh one', message);
}

/** A file without what is never the same twice: ciphertext, and a password that is new. */
async function gistOf(world: World, path: string, text: string | undefined) {
  const entry = await world.repository.open(path, text);
  const applied = path.startsWith('_applied/') ? appliedFilesIn(readOutputFile(path, text ?? null)) : [];
  if (applied.length > 0)
    return Promise.all(applied.map(async (each) => [each.path, await gistOf(world, each.path, each.text)]));
  // A refusal's record may hold a Secret's file, and a roll-out's has digests of what was looked up.
  if (!entry)
    return isManifest(path) ? text : text?.replace(/^secrets:.*/ms, '').replace(/(?<=: "?\w{10}\/)\w{10}/g, '');
  const keys = Object.keys(entry.object.data ?? {}).filter((key) => key.startsWith('password'));
  const data = { ...entry.object.data, ...Object.fromEntries(keys.map((key) => [key, ''])) };
  return { ...entry.object, data, as: entry.manifest.kind, isEdited: text.endsWith('# edited\n') };
}

/** Counts the removals that nothing confirms and nobody has approved, as they are committed. */
export class RemovalBudget {
  private readonly spent = new Map<string, { account: string; atMs: number }>();

  constructor(private readonly world: World) {}

  spend({ changes, now }): void {
    const { world, spent } = this;
    const { head } = world.repository;
    // An approval starts the count afresh, and what a roll-out takes back does not count.
    if (!world.has('tight guard') || readControl(head.files).approved.length > 0 || world.versions.length > 1)
      return spent.clear();
    for (const { path, action, reverts } of changes) {
      const [key, account] = [...world.ledger.accounts].find(([, each]) => each.path === path) ?? [];
      if (action !== 'removed' && action !== 'retiring') spent.delete(path);
      else if (
        account &&
        !reverts &&
        !isRetained(head.entries.get(key).object) &&
        !isRetiring(head.entries.get(key).object) &&
        world.ledger.isLiving(account)
      ) {
        const { generator } = provenanceOf(head.entries.get(key).object);
        spent.set(path, { account: `${account.want.kind.kind}s of ${generator}`, atMs: now.getTime() });
      }
    }
    const recent = [...spent.values()]
      .filter(({ atMs }) => atMs + HOUR_MS > now.getTime())
      .map(({ account }) => account);
    const over = recent.find((account) => recent.filter((each) => each === account).length > BUDGET);
    if (over) world.report('removals exceed the budget', `more than ${BUDGET} ${over} are removed within an hour`);
  }
}

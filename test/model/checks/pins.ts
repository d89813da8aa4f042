// What a pin must do to git at once, and to the clusters in the end.
import { isRetained } from '../../../src/appliers/retention';
import { isBookkeeping } from '../../../src/control/pin/output';
import { displayName, isTerminating } from '../../../src/kube/objects';
import { keptKeysIn } from '../../../src/output/kept-keys';
import { refusalPath } from '../../../src/output/layout';
import { isHandedOver, isLeaving, isRetiring } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { pauseOfObject, pauseOfSource, readControl } from '../../../src/output/records/control';
import type { Commit, Entry } from '../repository';
import { ROLE } from '../wants';
import type { World } from '../world';
import { contentOf, sourceOf } from './ledger';

const roleOf = ({ object }: Entry) => object.metadata.annotations[ROLE];
const isVolume = ({ object }: Entry) => object.kind === 'PersistentVolumeClaim';

/** Call it with the commit that `target` was pinned to, once the pin is the head. */
export function checkPin(world: World, target: string, past: Commit): void {
  const { head } = world.repository;
  const before = head.parent;
  const others = readControl(before.files).paused.map((pause) => pause.target);
  const keptIn = ({ path }: Entry) => keptKeysIn(before.files.get(path)) ?? [];
  const holdsData = (entry: Entry) =>
    isVolume(entry) || entry.object.kind === 'Namespace' || isRetained(entry.object) || keptIn(entry).length > 0;
  const isOfTarget = (entry: Entry | undefined) => {
    const { source, generator } = (entry && provenanceOf(entry.object)) ?? {};
    return entry !== undefined && [source, `generator/${generator}`, displayName(entry.object)].includes(target);
  };
  const hadOutput = (source: string) =>
    [...past.entries.values()].some(
      (each) => isOfTarget(each) && !isBookkeeping(each) && sourceOf(each.object) === source && !isLeaving(each.object),
    );
  const isLiving = (source: string) => source === '*' || (world.live(source) && !isTerminating(world.live(source)));

  for (const key of new Set([past, before, head].flatMap(({ entries }) => [...entries.keys()]))) {
    const [then, was, is] = [past, before, head].map(({ entries }) => entries.get(key));
    const { object } = was ?? then ?? is;
    const wrong = (what: string) => world.report('a pin is wrong', `the pin of ${target} ${what} ${key}`);
    const isNamed = displayName(object) === target;
    if (was !== is) {
      if (!is || !isOfTarget(is) || (was && !isOfTarget(was))) wrong('touches');
      else if (!isNamed && !(isLiving(sourceOf(is.object)) && hadOutput(sourceOf(is.object))))
        wrong('has no cause to write');
      else if (was && holdsData(was) && (isRetiring(is.object) || (isVolume(was) && !isRetiring(was.object))))
        world.report('data is deleted unasked', `the pin of ${target} changes ${key}`);
      else if (was && keptIn(was).some((name) => was.object.data[name] !== is.object.data[name]))
        world.report('a kept value changes', `the pin of ${target} changes one of ${key}`);
    }

    // The rest is that it is whole.
    const source = sourceOf(object);
    const { generator } = provenanceOf(object);
    const ofSource = [...before.entries.values()].filter((each) => sourceOf(each.object) === source);
    const isPaused = [provenanceOf(object).source, displayName(object)].some(
      (name) => name !== target && others.includes(name),
    );
    const hasMoved = !ofSource.some(
      (each) => provenanceOf(each.object).generator === generator && !isLeaving(each.object),
    );
    // What `finalize` has made for an earlier source of the name may still be there.
    const isEnding =
      ofSource.some((each) => roleOf(each) === 'backup') ||
      [...before.files].some(
        ([path, text]) => path.startsWith('_ending/') && text.includes(provenanceOf(object).source),
      );
    if (!isNamed && (!isLiving(source) || !hadOutput(source) || isPaused || hasMoved || isEnding)) continue;
    if (then && !isLeaving(then.object)) {
      const isOthers = was && (!isOfTarget(was) || sourceOf(then.object) !== source || isHandedOver(was.object));
      if (!isOfTarget(then) || !roleOf(then) || isOthers || isVolume(then)) continue;
      if (!is || isLeaving(is.object) || contentOf(is.object) !== contentOf(then.object)) wrong('does not restore');
    } else if (!isNamed && isOfTarget(was) && roleOf(was) && !holdsData(was) && !isLeaving(is.object)) {
      wrong('leaves');
    }
  }
}

/** Call it when all is at rest. What a pin has retired must have gone by then, unless its source has a reason to wait. */
export function checkPinsAtRest(world: World): void {
  // Nothing takes a deletion back whose refusal nobody hears of, so it holds up all.
  if (world.has('refused deletions') && !world.has('verdicts')) return;
  const { entries, files } = world.repository.head;
  const control = readControl(files);
  for (const { key, object, path } of entries.values()) {
    const from = provenanceOf(object);
    const isPinned = pauseOfSource(control, from, [from.generator])?.pinnedTo !== undefined;
    if (!isPinned || !isRetiring(object) || pauseOfObject(control, displayName(object))) continue;
    const ofSource = [...entries.values()].filter((each) => sourceOf(each.object) === sourceOf(object));
    const isData = ['PersistentVolumeClaim', 'Namespace'].includes(object.kind) || keptKeysIn(files.get(path))?.length;
    const isRefused = ofSource.some((each) => files.has(refusalPath(provenanceOf(each.object))));
    if (isData || isRefused || isTerminating(world.live(sourceOf(object)) ?? object)) continue;
    world.report('an object is left behind', `${key} stays under the pin that has retired it`);
  }
}

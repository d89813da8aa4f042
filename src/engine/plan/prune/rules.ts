// What becomes of a file that no source wants. The first rule that has an answer decides.
import { isRetained } from '../../../appliers/retention';
import { isMentioned } from '../../../appliers/verdict';
import { isTerminating } from '../../../kube/objects';
import { isCarrier } from '../../../kube/patches/patches';
import { keptKeysIn } from '../../../output/kept-keys';
import { endingPath, isManifest, KEPT_PREFIX, PATCHES_PREFIX, sideFolderOf } from '../../../output/layout';
import { isHandedOver } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import { verdictOn } from '../../observe/feedback';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import type { Unclaimed } from './unclaimed';

export type Ruling =
  /** The file stays. `warning` says why, if nothing else does. */
  | { readonly does: 'keep'; readonly warning?: string }
  /** The file goes at once, since that deletes nothing. With `ownerless`, the cluster deletes the object anyway. */
  | { readonly does: 'drop'; readonly ownerless?: boolean }
  /** The object stays live. With `begin`, the file is prepared for that even if it has been before. */
  | { readonly does: 'hand-over'; readonly begin?: boolean }
  /** The object is deleted, once the guard agrees and what replaces it is there. */
  | { readonly does: 'remove' };

type Rule = (file: Unclaimed, builder: PlanBuilder) => Ruling | undefined | false;

const KEEP: Ruling = { does: 'keep' };
const DROP: Ruling = { does: 'drop' };
const REMOVE: Ruling = { does: 'remove' };

export const RULES = {
  /** Removing a partial manifest does nothing to its target, and a stale one can fail the sync or do harm. */
  partialManifest: ({ file, presence }) =>
    file.path.startsWith(PATCHES_PREFIX) && (presence.is === 'not-loaded' || presence.is === 'unknown' ? KEEP : DROP),

  /** A kept value waits for as long as its roll-out may go back, and then until its source has written what it needs. */
  parked: ({ file, presence }, { inputs: { stagings, sourceSetsByName }, planned }) => {
    if (!file.path.startsWith(KEPT_PREFIX)) return false;
    // The source may have come from another generator, which the file then names.
    const heirs = [...stagings.keys()].flatMap(
      (name) => sourceSetsByName.get(name)?.sources.get(file.provenance.source)?.task ?? [],
    );
    const mayNeed = (task: Task): boolean =>
      stagings.get(task.provenance.generator)?.isOpen === true || planned.get(task)?.isAtRest === false;
    return [...heirs, ...(presence.is === 'present' ? [presence.task] : [])].some(mayNeed) && KEEP;
  },

  /** It goes in the same request as the carrier of its source, which needs no review either. */
  spentEnding: ({ file, presence }) =>
    presence.is === 'gone' && file.path === endingPath(file.provenance) && { does: 'drop', ownerless: true },

  record: ({ file, isKept }) => !isManifest(file.path) && (isKept ? KEEP : DROP),

  /** Until the file goes, the applier keeps recreating what the garbage collector deletes. So no pause stops this. */
  collected: ({ fate }) => fate === 'collected' && { does: 'drop', ownerless: true },

  orphaned: ({ fate }) => fate === 'orphaned' && { does: 'hand-over', begin: true },

  mayBeOrphaned: ({ fate, file }, { inputs: { live } }) =>
    fate === 'unreadable' && {
      does: 'keep',
      warning: `${file.path} has lost its owner, but may be an orphan: ${live.whyUnknownOf(file.object)}`,
    },

  generatorNotLoaded: ({ presence }) => presence.is === 'not-loaded' && KEEP,

  /** The file would make the applier take over somebody else's object. */
  withdrawn: ({ file }, { withdrawn }) => withdrawn.has(file.path) && DROP,

  paused: ({ file, isPinnedOut }, builder) =>
    ((!isPinnedOut && builder.sourcePause(file.provenance)) || builder.objectPause(file.object)) && KEEP,

  /** Where a Secret cannot be read, a source of the same name finds its kept values only in the file. */
  retainedOutOfSight: ({ file, secret }, builder) =>
    isRetained(file.object) &&
    secret === 'unknown' &&
    Boolean(keptKeysIn(file.text)?.length) &&
    !builder.isLiving(file.provenance) &&
    KEEP,

  abandoned: ({ fate }) => fate === 'abandoned' && REMOVE,

  sourceStandsStill: ({ isKept }) => isKept && KEEP,

  /** An applier prunes only what it has applied: not what a failed sync made, or the unit that a folder has left. */
  untracked: ({ file, live }, { inputs: { feedback } }) => {
    if (sideFolderOf(file.path) || typeof live === 'string' || !provenanceOf(live)) return false;
    const { applied, appliedFiles, outage, refusals = [], tracked } = verdictOn(feedback, file.path) ?? {};
    if (tracked) return !isMentioned(live, tracked) && !appliedFiles?.has(file.path) && KEEP;
    return Boolean(feedback?.roots?.length) && applied === undefined && !outage && refusals.length === 0 && KEEP;
  },

  handedOver: ({ file }) => isHandedOver(file.object) && { does: 'hand-over' },

  /** A carrier records our finalizer, so it stays until its source has gone. */
  carrierOfLeavingSource: ({ file, presence }) => {
    const source = presence.is === 'present' ? presence.task.source.object : undefined;
    return isCarrier(file.object) && source !== undefined && isTerminating(source) && KEEP;
  },
} satisfies Record<string, Rule>;

const IN_ORDER: readonly Rule[] = Object.values(RULES);

export function rulingOn(file: Unclaimed, builder: PlanBuilder): Ruling {
  for (const rule of IN_ORDER) {
    const ruling = rule(file, builder);
    if (ruling) return ruling;
  }
  return REMOVE;
}

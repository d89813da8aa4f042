// Pairs each file that no source has claimed with all that the prune rules go by.
import { isRetained } from '../../../appliers/retention';
import { clusterOf, idKey, idOf, type KubeObject } from '../../../kube/objects';
import type { GeneratedFile } from '../../../output/generated-files';
import { isManifest, refusalPath } from '../../../output/layout';
import { isRetiring } from '../../../output/leaving';
import { sourceRefOf } from '../../../output/provenance';
import { isWitness } from '../../../output/witness';
import { fateOf, type Fate } from '../../observe/garbage';
import type { ObjectRecord } from '../../observe/observation';
import { isRemovable } from '../../observe/observer';
import { endingOf, type PlanBuilder, type Presence } from '../builder';

export interface Unclaimed extends ObjectRecord {
  readonly presence: Presence;
  readonly fate: Fate | undefined;
  /** Its source is unknown, waits, fails or lingers. */
  readonly isKept: boolean;
  /** It is retiring under a pin, which does not hold it up. */
  readonly isPinnedOut: boolean;
  /**
   * Set if its source was deleted, and was meant to take the object along. With `confirmed` the garbage collector would
   * have done so, had the object an owner, and so the guard does not count it.
   */
  readonly intent: 'confirmed' | 'meant' | undefined;
}

export function paired(files: readonly GeneratedFile[], builder: PlanBuilder): Unclaimed[] {
  const all = files.map((file) => pair(file, builder, false));
  // One object that has outlived its source shows how that was deleted, for those that never had an owner too.
  const orphaning = new Set(
    all.flatMap(({ file, fate }) => (fate === 'orphaned' && isOwned(file) ? file.provenance.source : [])),
  );
  return all.map((each) => {
    const { file, fate, presence, live } = each;
    // Its source may come back into the scope, and then it must still tell.
    if (isWitness(file.object) && presence.is === 'out-of-scope' && live !== 'absent')
      return { ...each, fate: undefined };
    if (isWitness(file.object)) return fate === 'orphaned' ? { ...each, fate: 'abandoned' } : each;
    return !fate && orphaning.has(file.provenance.source) && !builder.isLiving(file.provenance)
      ? pair(file, builder, true)
      : each;
  });
}

/** The files whose removal is only proposed, and whose source has asked meanwhile for their objects to stay. */
export function reprieved(builder: PlanBuilder): Unclaimed[] {
  return builder.inputs.observer
    .proposedRemovals()
    .filter(({ path, object }) => isRemovable(object) && !builder.claimed.has(path))
    .flatMap((file) => (isSpared(file, builder.presence(file.provenance)) ? pair(file, builder, true) : []))
    .filter(({ fate }) => fate === 'orphaned');
}

function isSpared({ object }: GeneratedFile, presence: Presence): boolean {
  const { isOrphaning = false, retained = [] } = endingOf(presence) ?? {};
  return isOrphaning || (retained.includes(idKey(idOf(object))) && !isRetained(object));
}

function isDiscarded({ object }: GeneratedFile, presence: Presence): boolean {
  return presence.is === 'present' && presence.task.source.task.run.discards?.includes(idKey(idOf(object))) === true;
}

function pair(file: GeneratedFile, builder: PlanBuilder, isOrphaned: boolean): Unclaimed {
  const { live, observer, deletions } = builder.inputs;
  const [record, presence] = [observer.recordOf(file), builder.presence(file.provenance)];
  const fate = isManifest(file.path)
    ? fateOf(record, {
        live,
        deletions,
        hasLostOwners: builder.hasLostOwners(file, presence),
        isSpared: isOrphaned || isSpared(file, presence),
        isHomeComing: (object: KubeObject) => builder.isOutput(object.metadata.namespace, clusterOf(object)),
      })
    : undefined;
  const isPinnedOut = leavesUnderPin(file, presence, builder);
  const isKept = ((presence.keeps && !isPinnedOut) || builder.lingers(file, presence)) && !isDiscarded(file, presence);
  return { ...record, presence, fate, isKept, isPinnedOut, intent: intentOf(file, presence, builder) };
}

/** `pin` retires what came after its commit. Once the pin has been refused, the source may need that again. */
function leavesUnderPin(file: GeneratedFile, presence: Presence, builder: PlanBuilder): boolean {
  if (!isRetiring(file.object) || presence.is === 'unknown' || presence.is === 'not-loaded') return false;
  const isPinned = builder.sourcePause(file.provenance)?.pinnedTo !== undefined;
  return isPinned && !builder.holdsData(file) && !builder.inputs.previous.files.has(refusalPath(file.provenance));
}

function intentOf(file: GeneratedFile, presence: Presence, builder: PlanBuilder): Unclaimed['intent'] {
  const { deletions, sourceSetsByName, settings } = builder.inputs;
  const { provenance, object } = file;
  const generator = sourceSetsByName.get(provenance.generator)?.generator;
  if (generator?.type !== 'generator' || presence.is === 'out-of-scope' || builder.isLiving(provenance))
    return undefined;
  const [ending, known] = [endingOf(presence), deletions.intentOf(provenance.source)];
  const isEnded = ending !== undefined || isDiscarded(file, presence);
  if (!isEnded && known !== 'seen') return known && 'meant';
  // A source that has gone before its `finalize` was done has given up nothing.
  if (!isEnded && generator.finalize) return undefined;
  if (ending?.disposable?.includes(idKey(idOf(object))) === false && builder.holdsData(file)) return undefined;
  const { namespace = object.metadata.namespace } = sourceRefOf(provenance.source);
  const isBeside = !clusterOf(object) && namespace === object.metadata.namespace;
  return isBeside && settings.ownerReferences && generator.ownsOutput !== false ? 'confirmed' : 'meant';
}

function isOwned({ object, provenance }: GeneratedFile): boolean {
  const source = sourceRefOf(provenance.source);
  return (
    object.metadata.ownerReferences?.some(({ kind, name }) => kind === source.kind && name === source.name) ?? false
  );
}

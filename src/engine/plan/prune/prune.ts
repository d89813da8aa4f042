// Decides what becomes of the files that no source has claimed in this round.
import { sourceKinds } from '../../../api/define';
import type { Outcome } from '../../../api/outcomes';
import { isRetained } from '../../../appliers/retention';
import { isPassedOver } from '../../../appliers/steering';
import { Namespace } from '../../../kube/core';
import { metadataPatchIn } from '../../../kube/metadata-patch';
import { clusterOf, displayName, groupKind, isSecret, isTerminating, type KubeObject } from '../../../kube/objects';
import { isCarrier } from '../../../kube/patches';
import { appliedObject, damagedError, type GeneratedFile } from '../../../output/generated-files';
import { isManifest, PATCHES_PREFIX, sideFolderOf } from '../../../output/layout';
import { hasSameHandOver, isHandedOver, isRetiring, refusedHandOver } from '../../../output/leaving';
import { ALL_SOURCES, describeSource, provenanceOf, type Provenance } from '../../../output/provenance';
import { verdictOn } from '../../observe/feedback';
import type { Task } from '../../task';
import type { PlanBuilder, Presence } from '../builder';
import { holdsData } from '../guard/data';
import { handOverOf, removalOf, retirementOf } from '../transitions/exits';
import type { Change } from '../plan';
import { mayTakeSecondStep, unconfirmedStep } from '../two-steps';

/** A removal that the cluster does not confirm. It could be a bug in the generator, so the guard judges it. */
export interface Removal {
  readonly change: Change;
  readonly generator: string;
  /** Its object holds data, which goes with the file. */
  readonly losesData: boolean;
  /** Its object is retained. */
  readonly staysLive: boolean;
  readonly outOfScope: boolean;
  /** The source is still there and is not being deleted, even if the generator no longer selects it. */
  readonly sourceLives: boolean;
  /** The source lives, and the generator no longer selects it. */
  readonly deselected: boolean;
}

export interface Pruning {
  /** The changes that need no approval. */
  readonly certain: Change[];
  readonly removals: Removal[];
}

export async function prune(builder: PlanBuilder): Promise<Pruning> {
  const { previous, sourceSetsByName } = builder.inputs;
  const files: GeneratedFile[] = [];
  for (const path of previous.files.keys()) {
    const file = builder.claimed.has(path) ? undefined : previous.at(path);
    if (file?.type === 'generated') files.push(file);
    if (file?.type === 'damaged') builder.warnings.add(damagedError(path, file.problem).message);
  }
  for (const { object } of files)
    if (groupKind(object) === Namespace.id && !clusterOf(object)) builder.namespaces.add(object.metadata.name);

  const partsInGit = new Set(files.map(({ provenance }) => describeSource(provenance)));
  const certain: Change[] = [];
  const removals: Removal[] = [];
  const notLoaded = new Map<string, number>();
  for (const file of files) {
    const generator = sourceSetsByName.get(file.provenance.generator)?.generator.name ?? file.provenance.generator;
    const presence = presenceOf(file.provenance, builder);
    if (isManifest(file.path)) builder.countFile(generator, file.path);
    const action = actionFor(file, presence, builder, partsInGit);
    if ((action === 'remove' || action === 'unwanted') && isBetweenUnits(file, builder)) continue;
    if (action === 'keep') {
      if (presence.is === 'not-loaded') notLoaded.set(generator, (notLoaded.get(generator) ?? 0) + 1);
      if (presence.is === 'unknown') builder.problems.add(`${generator}: ${presence.reason}; its output is kept`);
    } else if (action === 'ownerless' || action === 'remove') {
      certain.push({ ...removalOf(file), ownerless: action === 'ownerless' });
    } else if (action === 'orphaned') {
      const change = await handOverOf(file, builder);
      if (change) certain.push(change);
    } else {
      const change = await retirementOf(file, builder);
      const [staysLive, outOfScope] = [isRetained(file.object), presence.is === 'out-of-scope'];
      // A kept value is looked for in the file first, and in a target cluster or with files as input only there.
      const losesData = holdsData(file, builder.inputs) && (!staysLive || isSecret(file.object));
      const sourceLives = hasLivingSource(file, builder);
      const deselected = sourceLives && presence.is === 'gone';
      if (change) removals.push({ change, generator, losesData, staysLive, outOfScope, sourceLives, deselected });
    }
  }
  for (const [generator, count] of notLoaded) {
    const remedy = `load it, name it in formerNames, or run "cdk8s-derive release ${generator}"`;
    builder.warnings.add(`generator ${generator} is not loaded, so its files (${count}) are kept; ${remedy}`);
  }
  return { certain, removals };
}

function presenceOf(from: Provenance, builder: PlanBuilder): Presence {
  return builder.presence(from, (task: Task): Outcome => (builder.decisions.get(task) ?? task.run).outcome);
}

/**
 * `ownerless`: the object's owner or namespace is gone, so the cluster deletes it anyway. `remove`: the file holds no
 * object to delete, or has finished retiring or being handed over. Both go at once.
 * `orphaned`: the owner is gone, but the cluster keeps the object, so it is handed over.
 * What is `unwanted` has to pass the guard, and may have to be retired first.
 */
type PruneAction = 'keep' | 'ownerless' | 'remove' | 'orphaned' | 'unwanted';

/** The first rule that applies decides. */
function actionFor(
  file: GeneratedFile,
  presence: Presence,
  builder: PlanBuilder,
  partsInGit: ReadonlySet<string>,
): PruneAction {
  const { live } = builder.inputs;
  const { path } = file;
  const object = appliedObject(file);
  const { namespace } = object.metadata;
  const unheardOf = presence.is === 'not-loaded' || presence.is === 'unknown';
  const keeps = unheardOf || (presence.is === 'present' && presence.keeps) || builder.lingers(file, presence);

  // Removing a partial manifest does nothing to its target, and a stale one can fail the sync or do harm.
  if (path.startsWith(PATCHES_PREFIX)) return unheardOf ? 'keep' : 'remove';
  if (!isManifest(path)) return keeps ? 'keep' : 'remove';

  const home = live.homeOf(object);
  const homeless = home === 'terminating' || (home === 'absent' && !builder.namespaces.has(String(namespace)));
  const lostOwners = builder.hasLostOwners(file, presence);
  if (live.isCluster) {
    if (homeless || hasLostTarget(file, builder)) return 'ownerless';
    if (isOrphan(file, builder)) return 'orphaned';
    const action = lostOwners ? actionWithoutOwners(file, builder) : undefined;
    if (action) return action;
  }
  if (presence.is === 'not-loaded') return 'keep';
  if (builder.withdrawn.has(path)) return 'remove';
  if (builder.sourcePause(file.provenance) ?? builder.objectPause(displayName(file.object))) return 'keep';
  if (homeless || lostOwners) return 'unwanted';

  if (clusterOf(object) && live.isCluster && (isRetiring(object) || (isHandedOver(object) && !keeps))) {
    if (!mayTakeSecondStep(file, builder.inputs)) return 'keep';
    return (unconfirmedStep(path, builder.inputs) ?? refusedHandOver(object)) ? 'unwanted' : 'remove';
  }
  if (isRetiring(object) && live.isCluster) {
    const existing = live.of(object);
    if (existing === 'unknown') builder.warnings.add(`${path} cannot be retired: ${live.whyUnknownOf(object)}`);
    return existing === 'absent' || (existing !== 'unknown' && isRetiring(existing)) ? 'remove' : 'keep';
  }
  // Argo CD does not create an object that it passes over, so there is no hand-over left to wait for.
  if (isHandedOver(object) && isPassedOver(object) && live.isCluster && live.of(object) === 'absent') return 'remove';
  if (keeps) return 'keep';
  if (isHandedOver(object) && live.isCluster) {
    // The applier reads from the live object that it must not prune it.
    const existing = live.of(object);
    if (existing === 'unknown') builder.warnings.add(`${path} cannot be handed over: ${live.whyUnknownOf(object)}`);
    return typeof existing !== 'string' && hasSameHandOver(existing, object) ? 'remove' : 'keep';
  }
  if (isCarrier(object)) {
    // A carrier records our finalizer, so it stays until its source has gone.
    const source = presence.is === 'present' ? presence.task.source.object : undefined;
    if (source && isTerminating(source)) return 'keep';
  }
  if (isRetained(object) && !isRetentionApplied(file, builder)) return 'keep';
  if (presence.is === 'present' && awaitsNewPart(file, presence.task, builder, partsInGit)) return 'keep';
  return presence.is === 'gone' && awaitsSuccessor(file, builder) ? 'keep' : 'unwanted';
}

/** The applier reads from the live object that it must not prune it. */
function isRetentionApplied(file: GeneratedFile, { inputs }: PlanBuilder): boolean {
  const object = appliedObject(file);
  if (!inputs.live.isCluster || isPassedOver(object) || inputs.merged?.has(file.path) === false) return true;
  if (clusterOf(object)) return mayTakeSecondStep(file, inputs);
  const existing = inputs.live.of(object);
  return existing === 'absent' || (existing !== 'unknown' && isRetained(existing));
}

/** A part that fails or waits may be the new name of one that has gone, whose objects then stay. */
function awaitsNewPart(
  { provenance }: GeneratedFile,
  task: Task,
  { decisions, warnings }: PlanBuilder,
  partsInGit: ReadonlySet<string>,
): boolean {
  if (provenance.part === undefined || task.part !== undefined) return false;
  // In a fan-out, whoever obstructs the copy in one namespace must not keep those in the others from going.
  const fansOut = task.run.reads.some(({ type }) => type === 'list');
  const successor = [...task.source.parts.values()].find((part) => {
    const { outcome } = (fansOut ? part.run : (decisions.get(part) ?? part.run)).outcome;
    return outcome === 'waiting' || (outcome === 'failed' && !partsInGit.has(describeSource(part.provenance)));
  });
  if (!successor) return false;
  warnings.add(
    `the output of ${describeSource(provenance)} is kept until the part ${successor.provenance.part} succeeds`,
  );
  return true;
}

/**
 * For a file whose owners are gone. The garbage collector goes by the owners of the live object, which may be others.
 * Undefined means that it will not take the object.
 */
function actionWithoutOwners(file: GeneratedFile, builder: PlanBuilder): PruneAction | undefined {
  const { live } = builder.inputs;
  const { path } = file;
  const object = appliedObject(file);
  const existing = live.of(object);
  if (existing === 'unknown') {
    if (live.input.store.stateOf(groupKind(object)).state === 'not-installed') return 'ownerless';
    builder.warnings.add(`${path} has lost its owner, but may be an orphan: ${live.whyUnknownOf(object)}`);
    return 'keep';
  }
  if (existing === 'absent' || isTerminating(existing)) return 'ownerless';
  // No applier prunes an object that it has never applied.
  if (!provenanceOf(existing)) return 'ownerless';
  return live.ownersGone(existing.metadata.ownerReferences, object.metadata.namespace) ? 'ownerless' : undefined;
}

/**
 * Whether a live object's folder is passing from one Application or Kustomization to another. The new one prunes only
 * what it has applied, so the file stays until it has, or has failed at something else.
 */
function isBetweenUnits(file: GeneratedFile, { inputs: { feedback, live } }: PlanBuilder): boolean {
  if (!feedback?.roots?.length || sideFolderOf(file.path) || !isManifest(file.path)) return false;
  const existing = live.of(appliedObject(file));
  if (typeof existing === 'string' || !provenanceOf(existing)) return false;
  const verdict = verdictOn(feedback, file.path);
  return !verdict || (verdict.applied === undefined && verdict.outage === undefined && verdict.refusals.length === 0);
}

/** The carrier of a patch to an object that is gone has nothing left to do, so its removal needs no approval. */
function hasLostTarget({ object }: GeneratedFile, { inputs: { live } }: PlanBuilder): boolean {
  const patch = metadataPatchIn(object);
  const target = patch && live.of(patch);
  return target === 'absent' || (typeof target === 'object' && target.metadata.uid !== patch?.metadata.uid);
}

/** Whether the cluster keeps a file's object although its owner or source has been deleted. */
function isOrphan(file: GeneratedFile, { inputs: { live, merged, orphanDeletions } }: PlanBuilder): boolean {
  const { path, provenance } = file;
  const object = appliedObject(file);
  // Not what is only our bookkeeping, was being deleted already, or has never been more than a proposal.
  if (isCarrier(object) || isRetiring(object) || (merged && !merged.has(path))) return false;
  if (orphanDeletions.covers(file)) return true;
  const existing = live.of(object);
  if (typeof existing === 'string' || isTerminating(existing) || isRetiring(existing)) return false;
  const isOwnerless = ({ metadata }: KubeObject): boolean =>
    live.ownersGone(metadata.ownerReferences, metadata.namespace);
  return isOwnerless(object) && !isOwnerless(existing) && provenanceOf(existing)?.source === provenance.source;
}

/** A source that has left one generator may have moved to another. Its old objects stay until that one succeeds. */
function awaitsSuccessor({ provenance: { generator: former, source } }: GeneratedFile, builder: PlanBuilder): boolean {
  const successor = builder.inputs.sourceSets.find(({ generator }) => {
    const presence = presenceOf({ generator: generator.name, source }, builder);
    return generator.type === 'generator' && presence.is === 'present' && presence.keeps;
  });
  if (!successor) return false;
  const until = `until generator ${successor.generator.name} succeeds for it`;
  builder.warnings.add(`${source} has left generator ${former}, whose output for it is kept ${until}`);
  return true;
}

function hasLivingSource({ provenance }: GeneratedFile, { inputs }: PlanBuilder): boolean {
  if (provenance.source === ALL_SOURCES) return true;
  const [kindName, ...ref] = provenance.source.split('/');
  const generator = inputs.sourceSetsByName.get(provenance.generator)?.generator;
  const kind = generator && sourceKinds(generator).find(({ kind }) => kind === kindName);
  const source = kind ? inputs.live.object(kind.id, ref.join('/')) : 'unknown';
  return typeof source === 'string' ? source === 'unknown' : !isTerminating(source);
}

// Carries out the ruling on each file that no source has claimed in this round.
import { lagOf, lastSent } from '../../../appliers/evidence';
import { isRetained } from '../../../appliers/retention';
import { messageOf } from '../../../errors';
import { isPassing } from '../../../helm/hooks';
import { Namespace } from '../../../kube/core';
import {
  displayName,
  groupKind,
  idKey,
  idOf,
  isSecret,
  withAnnotations,
  withoutKeys,
  type KubeObject,
} from '../../../kube/objects';
import { damagedError, type GeneratedFile } from '../../../output/generated-files';
import { shortHash } from '../../../output/layout';
import { handedOver, isRetiring, refusedHandOver } from '../../../output/leaving';
import { annotationsFor, FINALIZING_ANNOTATION } from '../../../output/provenance';
import { isRemovable } from '../../observe/observer';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { removalOf, towardsHandOver, towardsRemoval, type Exit } from '../transitions/exits';
import { passedOnToShard } from '../validate/shard-claims';
import { rulingOn } from './rules';
import { Successions } from './successors';
import { paired, reprieved, type Unclaimed } from './unclaimed';

/** A removal that the cluster does not confirm. It could be a bug in the generator, so the guard judges it. */
export interface Removal {
  readonly change: Change;
  readonly generator: string;
  /** Its object holds data, which would go with the file although nobody is known to have meant that. */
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
  const { previous, inventory } = builder.inputs;
  const files: GeneratedFile[] = [];
  for (const path of inventory.loose) {
    const file = builder.claimed.has(path) ? undefined : previous.at(path);
    if (file?.type === 'generated') files.push(file);
    if (file?.type === 'damaged') builder.warnings.add(damagedError(path, file.problem).message);
  }
  for (const { object } of files) if (groupKind(object) === Namespace.id) builder.namespaces.add(idKey(idOf(object)));

  const pruner = new Pruner(builder, new Successions(builder, files));
  for (const unclaimed of [...paired(files, builder), ...reprieved(builder)]) await pruner.prune(unclaimed);
  for (const [generator, count] of pruner.notLoaded) {
    const remedy = `load it, name it in formerNames, or run "cdk8s-derive release ${generator}"`;
    builder.warnings.add(`generator ${generator} is not loaded, so its files (${count}) are kept; ${remedy}`);
  }
  return pruner;
}

class Pruner implements Pruning {
  readonly certain: Change[] = [];
  readonly removals: Removal[] = [];
  readonly notLoaded = new Map<string, number>();

  constructor(
    private readonly builder: PlanBuilder,
    private readonly successions: Successions,
  ) {}

  async prune(unclaimed: Unclaimed): Promise<void> {
    const { builder } = this;
    const { file, presence } = unclaimed;
    const ruling = rulingOn(unclaimed, builder);
    if (ruling.does === 'keep') {
      const { generator } = file.provenance;
      if (ruling.warning) builder.warnings.add(ruling.warning);
      if (presence.is === 'not-loaded') this.notLoaded.set(generator, (this.notLoaded.get(generator) ?? 0) + 1);
      if (presence.is === 'unknown')
        builder.problems.add(`${builder.nameOf(generator)}: ${presence.reason}; its output is kept`);
    } else if (ruling.does === 'drop') {
      this.certain.push({ ...removalOf(file), ownerless: ruling.ownerless ?? false });
    } else if (ruling.does === 'hand-over') {
      const edit = (object: KubeObject): KubeObject => this.orphaned(object, unclaimed);
      await this.take(
        ruling.begin ? { step: 'prepare', edit } : towardsHandOver(unclaimed, edit),
        unclaimed,
        'handed over',
      );
    } else {
      const passedOn = await passedOnToShard(file, builder);
      if (passedOn) this.certain.push(passedOn);
      else await this.remove(unclaimed);
    }
  }

  private async remove(unclaimed: Unclaimed): Promise<void> {
    const succession = unclaimed.fate ? undefined : await this.successions.of(unclaimed);
    if (succession?.obstacle) return void this.builder.warnings.add(succession.obstacle);
    const exit = towardsRemoval(unclaimed, { ...succession, labelsNeedingOwner: this.labelsNeedingOwner(unclaimed) });
    if (exit.step !== 'prepare') return this.take(exit, unclaimed, 'retired');
    return this.take({ ...exit, edit: (object) => exit.edit(asApplied(object, unclaimed)) }, unclaimed, 'retired');
  }

  /** The guard judges the first step towards a deletion, and any step that a person must vouch for. */
  private async take(exit: Exit, unclaimed: Unclaimed, what: 'retired' | 'handed over'): Promise<void> {
    const { builder } = this;
    const { file, live, report, presence, intent } = unclaimed;
    if (exit.step === 'wait') {
      const unread =
        live === 'unknown' &&
        !report &&
        `${file.path} cannot be ${what}: ${builder.inputs.live.whyUnknownOf(file.object)}`;
      for (const warning of [exit.why ?? (unread || [])].flat()) builder.warnings.add(warning);
      return;
    }
    const change = exit.step === 'prepare' ? await this.prepared(file, exit, what) : removalOf(file);
    if (!change) return;
    const [staysLive, sourceLives] = [isRetained(file.object), builder.isLiving(file.provenance)];
    // A retained object is in no danger where it can be seen, and must not look as if it were.
    const isSafe =
      intent === 'confirmed' || isPassing(file.object) || (staysLive && !sourceLives && typeof live !== 'string');
    const isJudged =
      what === 'retired' ? !isRetiring(file.object) && !isSafe : exit.step === 'finish' && refusedHandOver(file.object);
    if (!isJudged && exit.step !== 'ask') return void this.certain.push(change);

    // It has had no owner whose loss would show that.
    const mayBeOrphan =
      builder.inputs.observer.hazards.includes('restoresOwners') &&
      presence.is === 'gone' &&
      !sourceLives &&
      isRemovable(file.object);
    this.removals.push({
      change,
      generator: builder.nameOf(file.provenance.generator),
      // A kept value is looked for in the file first, and in a cluster that is not read or with files as input only there.
      losesData:
        (builder.holdsData(file) || isUnfinished(unclaimed) || mayBeOrphan) &&
        !intent &&
        !unclaimed.isOnlyProposed &&
        (!staysLive || (sourceLives && isSecret(file.object))),
      staysLive,
      outOfScope: presence.is === 'out-of-scope',
      sourceLives,
      deselected: sourceLives && presence.is === 'gone',
    });
  }

  /** If a Secret cannot be decrypted, that is a problem of the round. */
  private async prepared(
    file: GeneratedFile,
    exit: Exit & { step: 'prepare' },
    what: string,
  ): Promise<Change | undefined> {
    try {
      const text = await this.builder.inputs.secretFiles.rewritten(file, exit.edit, exit.unseals);
      return { ...removalOf(file), action: what === 'retired' ? 'retiring' : 'changed', text };
    } catch (error) {
      this.builder.problems.add(`${displayName(file.object)} cannot be ${what}: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** An orphan loses the deleted owners, and tells the applier to leave it alone when the file goes. */
  private orphaned(object: KubeObject, unclaimed: Unclaimed): KubeObject {
    const { live, deletions } = this.builder.inputs;
    const { file, live: existing } = unclaimed;
    const { ownerReferences = [], labels, namespace } = object.metadata;
    // An owner that the live object has lost may be of a kind that cannot be read. Given back, it would get the object deleted.
    const isLost = (uid: string): boolean =>
      typeof existing !== 'string' && !existing.metadata.ownerReferences?.some((owner) => owner.uid === uid);
    const owners = ownerReferences.filter(
      (owner) => !isLost(owner.uid) && !deletions.isOrphaning(owner.uid) && !live.ownersGone([owner], namespace),
    );
    const needOwner = owners.length > 0 ? [] : (this.labelsNeedingOwner(unclaimed) ?? []);
    const ownership = {
      ownerReferences: owners.length > 0 ? owners : undefined,
      labels: withoutKeys(labels, (key) => needOwner.includes(key)),
    };
    return handedOver({ ...object, metadata: { ...object.metadata, ...ownership } }, shortHash(file.text));
  }

  private labelsNeedingOwner({ file }: Unclaimed): readonly string[] | undefined {
    const generator = this.builder.inputs.sourceSetsByName.get(file.provenance.generator)?.generator;
    return generator && ((generator.type === 'generator' && generator.labelsNeedingOwner) || []);
  }
}

/** An object of a `finalize` that its source did not wait for, such as the last backup. */
function isUnfinished({ file, presence }: Unclaimed): boolean {
  return presence.is === 'gone' && file.object.metadata.annotations?.[FINALIZING_ANNOTATION] !== undefined;
}

/** An update that has not been applied may be one that is refused, and the retirement must not carry it along. */
function asApplied(object: KubeObject, { file, live }: Unclaimed): KubeObject {
  if (typeof live === 'string' || isSecret(object) || (lagOf(object, live)?.is ?? 'possible') === 'possible')
    return object;
  const sent = lastSent(live, object);
  return sent ? withAnnotations(sent, annotationsFor(file.provenance)) : object;
}

// Decides what becomes of each object when an object, a source or a generator is pinned.
import { sourceKinds } from '../../api/define';
import type { Generator } from '../../api/generator';
import { isAutoscaled, replicasOf } from '../../appliers/replicas';
import { isRetained } from '../../appliers/retention';
import type { Change } from '../../engine';
import { DeriveError, messageOf } from '../../errors';
import { isPassing } from '../../helm/hooks';
import { isHealthyAtOnce, runsToEnd } from '../../kube/live/health';
import {
  clusterOf,
  displayName,
  groupKind,
  isSecret,
  isTerminating,
  type KubeObject,
  type OwnerReference,
} from '../../kube/objects';
import { metadataPatchIn } from '../../kube/patches/metadata-patch';
import { append } from '../../maps';
import { readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { keptKeysIn } from '../../output/kept-keys';
import { endingPath } from '../../output/layout';
import { isHandedOver, isLeaving, isRetiring, namedSuccessors } from '../../output/leaving';
import { ALL_SOURCES, FINALIZING_ANNOTATION, sourceRefOf } from '../../output/provenance';
import { pauseOfObject, type Control } from '../../output/records/control';
import { recordedHazards } from '../../output/records/marker';
import type { PinContext } from './context';
import { keptKeysOf } from './kept-values';
import { isEditedSince } from './live';
import { Notes, type Reason } from './notes';
import { holdsData, onlyGrows } from './one-way';
import { generatorOf, isBookkeeping } from './output';
import { restoredReleases } from './records';
import { Versions, type Restoring } from './versions';

export class Rollback {
  /** By path. */
  readonly changes = new Map<string, Change>();
  readonly notes = new Notes();
  /** The sources whose output has gone back, or was as it should be. */
  readonly sources = new Set<string>();
  /** The restored objects that are sources, and are pinned along with it. */
  readonly chained = new Set<string>();
  readonly versions: Versions;
  /** By the name of an object, the files that it owns. */
  private readonly owned = new Map<string, GeneratedFile[]>();

  /** Whether the applier deletes an object whose update is refused. */
  private readonly isForced: boolean;

  /** `control` has the pauses and pins that this one leaves alone. */
  constructor(
    private readonly context: PinContext,
    private readonly control: Control,
  ) {
    this.versions = new Versions(context);
    this.isForced = recordedHazards(context.present.files).includes('forces');
    for (const file of context.present.manifests) {
      const { namespace, ownerReferences = [] } = file.object.metadata;
      for (const owner of ownerReferences)
        for (const each of [namespace, undefined]) append(this.owned, displayName({ ...owner, namespace: each }), file);
    }
  }

  /** An object that was named goes back whatever it is. */
  async ofObject(old: GeneratedFile): Promise<void> {
    const { notes } = this;
    const [name, present] = [displayName(old.object), this.context.present.versionOf(old)];
    if (!present && this.isTaken(old.path))
      throw new DeriveError(`${name} cannot be restored: ${old.path} now holds something else; move it or delete it`);
    const owners = await this.restore(old, present, { isNamed: true });
    for (const { kind, name, uid } of old.object.metadata.ownerReferences ?? []) {
      const owner = owners.find((each) => each.kind === kind && each.name === name);
      if (!owner) notes.say(`It is restored without its owner, ${kind} ${name}, and any labels that need one.`);
      else if (owner.uid !== uid) notes.say(`Its owner, ${kind} ${name}, was recreated, so it has the present uid.`);
    }
    if (this.changes.size > 0 && runsToEnd(old.object)) notes.say('It may run again.');
    if (this.changes.size > 0 && keptKeysOf(present).length > 0) notes.say('Its kept values go back too.');
  }

  async ofGenerator(generator: Generator): Promise<void> {
    const { past, present, generators } = this.context;
    const files = [...past.manifests, ...present.manifests].filter(
      (file) => generatorOf(file, generators) === generator,
    );
    for (const source of [...new Set(files.map(({ provenance }) => provenance.source))].sort()) {
      if (pauseOfObject(this.control, source)) this.notes.add('paused', source);
      else await this.ofSource(source, generator);
    }
  }

  /** What a source has from one generator, or else from all. */
  async ofSource(source: string, only?: Generator): Promise<void> {
    const { context, notes } = this;
    const { past, present, generators } = context;
    const isCovered = (file: GeneratedFile): boolean => {
      const generator = generatorOf(file, generators);
      return generator !== undefined && generator === (only ?? generator) && !isLeaving(file.object);
    };
    const [then, now] = [past.of(source).filter(isCovered), present.of(source).filter(isCovered)];
    // A source that was waiting for its finalizer had files, but no output.
    const isNew = then.every(isBookkeeping) && !now.every(isBookkeeping);
    if (then.length === 0 || isNew) return void (now.length > 0 && notes.add('new', source));
    if (only?.type === 'generator' && now.length === 0 && this.newcomersOf(source).length > 0)
      return notes.add('moved', source);
    const state = await this.stateOf(source, then);
    if (state === 'deleted' || state === 'doubtful') return notes.add(state, source);

    this.sources.add(source);
    const [before, returning] = [this.changes.size, [] as KubeObject[]];
    for (const old of then) {
      const file = present.versionOf(old);
      const reason = this.whyNotRestored(old, file, only);
      if (!reason && !isBookkeeping(old)) await this.restore(old, file);
      if (reason && old.text !== file?.text) notes.add(reason, displayName(old.object));
      if (this.changes.has((file ?? old).path) && (!file || isRetiring(file.object))) returning.push(old.object);
    }
    for (const change of restoredReleases(then, context)) this.changes.set(change.path, change);
    // A generator that is not loaded may be one of these under a name that has been dropped.
    const unsure = past.of(source).some((file) => !generatorOf(file, generators)) ? this.newcomersOf(source) : [];
    for (const file of now) {
      const old = past.versionOf(file);
      if (old && !isLeaving(old.object)) continue;
      const reason = unsure.includes(file) ? 'taken' : this.whyNotRemoved(file);
      if (reason) notes.add(reason, displayName(file.object));
      else if (!isBookkeeping(file)) await this.retire(file, returning);
    }
    if (state === 'edited' && this.changes.size > before && !this.chained.has(source)) notes.add('edited', source);
  }

  private whyNotRestored(
    old: GeneratedFile,
    present: GeneratedFile | undefined,
    only: Generator | undefined,
  ): Reason | undefined {
    const { generators, settings } = this.context;
    const cluster = clusterOf(old.object);
    const reason = this.whyUntouched(old);
    if (reason || isBookkeeping(old)) return reason;
    if (!present) {
      const workloads = this.context.past.of(old.provenance.source);
      if (workloads.some((each) => this.replicasToKeep(each, [old]) !== undefined)) return 'scaled';
      if (cluster !== undefined && !settings.targetClusters.has(cluster)) return 'noCluster';
      return this.isTaken(old.path) ? 'taken' : undefined;
    }
    const generator = generatorOf(present, generators);
    const isOurs =
      present.provenance.source === old.provenance.source && generator && generator === (only ?? generator);
    if (!isOurs || isHandedOver(present.object)) return 'taken';
    const isAtRisk = onlyGrows(old) || (this.isForced && !isSecret(old.object) && holdsData(present, this.context));
    return isAtRisk && !isRetiring(present.object) ? 'data' : undefined;
  }

  private whyNotRemoved(file: GeneratedFile): Reason | undefined {
    return this.whyUntouched(file) ?? (isRetained(file.object) ? 'data' : this.lossOf(file, new Set()));
  }

  private whyUntouched(file: GeneratedFile): Reason | undefined {
    if (isBookkeeping(file)) return metadataPatchIn(file.object) && 'patch';
    if (pauseOfObject(this.control, displayName(file.object))) return 'paused';
    if (runsToEnd(file.object) || isPassing(file.object)) return 'job';
    return isSecret(file.object) && this.context.keepSecrets ? 'secret' : undefined;
  }

  /** What the deletion of an object would take along: itself, what it owns, and its output if it is a source. */
  private lossOf(file: GeneratedFile, seen: Set<GeneratedFile>): 'data' | 'job' | undefined {
    if (seen.has(file)) return undefined;
    seen.add(file);
    if (holdsData(file, this.context)) return 'data';
    const name = displayName(file.object);
    const dependents = [...this.context.present.of(name), ...(this.owned.get(name) ?? [])];
    const losses = dependents.map((each) => this.lossOf(each, seen));
    return (
      losses.find((loss) => loss === 'data') ?? losses.find(Boolean) ?? (runsToEnd(file.object) ? 'job' : undefined)
    );
  }

  private async restore(
    old: GeneratedFile,
    present: GeneratedFile | undefined,
    given: Restoring = {},
  ): Promise<readonly OwnerReference[]> {
    const { context, versions, notes } = this;
    const name = displayName(old.object);
    const how = { ...given, replicas: this.replicasToKeep(old, context.past.of(old.provenance.source)) };
    if (how.replicas !== undefined) notes.add('scaled', name);
    let version = await versions.restored(old, present, how);
    if (version.isPartial) notes.add('rotated', name);
    if (version.text === present?.text) return version.owners;

    // Its generators would take the earlier version for an edit, and might run a Job or rotate a password for it.
    const feeds = present !== undefined && context.present.of(name).some((file) => !isLeaving(file.object));
    if (feeds) version = await versions.restored(old, present, { ...how, pauses: true });
    const path = (present ?? old).path;
    if (version.text !== present?.text) this.change(path, version.text, present ? 'changed' : 'added');
    if (!present && context.past.of(name).length > 0 && context.present.of(name).length === 0)
      notes.add('afresh', name);
    if (keptKeysIn(old.text)?.some((key) => !keptKeysOf(present).includes(key))) notes.add('oldValues', name);
    if (!present && onlyGrows(old) && !isRetained(old.object)) notes.add('empty', name);
    if (feeds && !this.chained.has(name)) {
      this.chained.add(name);
      await this.ofSource(name);
    }
    return version.owners;
  }

  /** The number that a workload has today, if it was left to one of these then. Without that it would fall to one pod. */
  private replicasToKeep(old: GeneratedFile, autoscalers: readonly GeneratedFile[]): number | undefined {
    return isAutoscaled(old.object, autoscalers) ? replicasOf(this.context.present.versionOf(old)?.object) : undefined;
  }

  private async retire(file: GeneratedFile, returning: readonly KubeObject[]): Promise<void> {
    const kindId = groupKind(file.object);
    const alike = isHealthyAtOnce(kindId) ? [] : returning.filter((object) => groupKind(object) === kindId);
    const text = await this.versions.retired(file, namedSuccessors(alike.map(displayName)));
    if (text !== undefined) this.change(file.path, text, 'retiring');
  }

  private change(path: string, text: string, action: Change['action']): void {
    const { object, provenance } = readOutputFile(path, text) as GeneratedFile;
    this.changes.set(path, { path, text, action, object: displayName(object), provenance });
  }

  private isTaken(path: string): boolean {
    const text = this.context.present.files.get(path);
    return text !== undefined && readOutputFile(path, text).type !== 'damaged';
  }

  /** A source's files from the generators that had none for it then. */
  private newcomersOf(source: string): GeneratedFile[] {
    const { past, present, generators } = this.context;
    const earlier = new Set(past.of(source).map((file) => generatorOf(file, generators)));
    return present.of(source).filter((file) => !earlier.has(generatorOf(file, generators)));
  }

  /** `then` is what it had. The cluster knows best, and without one its present files mostly show that it lives. */
  private async stateOf(
    source: string,
    then: readonly GeneratedFile[],
  ): Promise<'living' | 'edited' | 'deleted' | 'doubtful'> {
    const { context, notes } = this;
    const { present, generators, find, inBulk, isFromCluster, date } = context;
    if (source === ALL_SOURCES) return 'living';
    const files = present.of(source);
    const isEnding = ({ object, provenance }: GeneratedFile): boolean =>
      object.metadata.annotations?.[FINALIZING_ANNOTATION] !== undefined || present.files.has(endingPath(provenance));
    if (files.some(isEnding)) return 'deleted';

    const ref = sourceRefOf(source);
    const kinds = then.flatMap((file) => generatorOf(file, generators) ?? []).flatMap(sourceKinds);
    const kind = kinds.find((each) => each.kind === ref.kind);
    try {
      if (isFromCluster && kind) {
        const live = await find(kind, ref, inBulk);
        return !live || isTerminating(live) ? 'deleted' : isEditedSince(live, date) ? 'edited' : 'living';
      }
    } catch (error) {
      if (!(error instanceof DeriveError)) throw error;
      notes.unasked = messageOf(error);
    }
    const isOwned = ({ object }: GeneratedFile): boolean =>
      object.metadata.ownerReferences?.some(({ kind, name }) => kind === ref.kind && name === ref.name) ?? false;
    const missing = then.filter((old) => {
      const file = present.versionOf(old);
      return !file || isLeaving(file.object);
    });
    // Data outlasts its source, and under a pause so does whatever that does not own.
    const isSign = (file: GeneratedFile): boolean =>
      !isLeaving(file.object) && (missing.some(isOwned) ? isOwned(file) : !holdsData(file, context));
    if (missing.length === 0 || files.some(isSign)) return 'living';
    return isFromCluster ? 'doubtful' : inBulk ? 'deleted' : 'living';
  }
}

// The state that the steps of planning share.
import { namesOf } from '../../api/define';
import { Namespace } from '../../kube/core';
import { displayName, groupKind, idKey, isSecret, isTerminating, type KubeObject } from '../../kube/objects';
import type { OutputFiles } from '../../output/destination';
import type { GeneratedFile } from '../../output/generated-files';
import { keptKeysIn } from '../../output/kept-keys';
import { isManifest, plainPath } from '../../output/layout';
import { isRetiring } from '../../output/leaving';
import type { Provenance } from '../../output/provenance';
import { pauseOfObject, pauseOfSource, type Control, type Pause } from '../../output/records/control';
import type { Ending } from '../../output/records/ending';
import { keepsOutput } from '../blocks';
import { guardOf, isData } from '../data';
import type { Environment } from '../environment';
import type { Retries } from '../hooks/retries';
import type { Planned } from '../inventory/inventory';
import type { Feedback } from '../observe/feedback';
import type { Seen } from '../observe/observation';
import type { Strays } from '../observe/strays';
import type { SourceSet } from '../synth/source-set';
import type { Decision, Task } from '../task';
import type { Change } from './plan';
import type { SecretFiles } from './validate/encrypt';

/** What a roll-out asks of the guard. */
export interface Staging {
  /** The sources that are going back to `from`. Their changes undo those of `to`, and count against no limit. */
  readonly returning: ReadonlySet<string>;
  /** Whether every update and removal needs approval. */
  readonly holdsAll: boolean;
  /** It is not complete, and so may yet go back. */
  readonly isOpen: boolean;
}

export interface PlanInputs extends Environment {
  readonly now: Date;
  /** For `adopt`, which is called in every round until it accepts or the clash ends. */
  readonly retries: Retries<Task>;
  readonly secretFiles: SecretFiles;
  readonly strays: Strays;
  readonly sourceSets: readonly SourceSet[];
  /** Former names included. */
  readonly sourceSetsByName: ReadonlyMap<string, SourceSet>;
  /** The generators with sources that have yet to start their run. The guard cannot judge half of a change. */
  readonly catchingUp: ReadonlySet<string>;
  readonly control: Control;
  /** How many shards write the directory from this round on. */
  readonly shardCount: number;
  /** By generator. */
  readonly stagings: ReadonlyMap<string, Staging>;
  /** The files on the base branch, when the previous output is only proposed. */
  readonly merged?: OutputFiles;
  /** What an earlier process has proposed as the way back from a refusal. Others can write to it. */
  readonly proposedReverts?: OutputFiles;
  readonly feedback?: Feedback;
}

/** Whether the source that a file names is still there. With `keeps`, its files stay although it does not emit them. */
export type Presence = { readonly keeps: boolean } & (
  | { readonly is: 'not-loaded' | 'gone' | 'out-of-scope' }
  | { readonly is: 'unknown'; readonly reason: string }
  | { readonly is: 'present'; readonly task: Task }
);

/** Set once `finalize` is done with a source, and nothing else keeps its files. */
export function endingOf(presence: Presence): Ending | undefined {
  return presence.is === 'present' && !presence.keeps ? presence.task.run.ending : undefined;
}

/** A plan in the making. */
export class PlanBuilder {
  /** What the sources add and change. */
  readonly changes: Change[] = [];
  /** The tasks of this round. All others are at rest. */
  readonly planned = new Map<Task, Planned>();
  readonly problems = new Set<string>();
  readonly warnings = new Set<string>();
  readonly jams = new Set<string>();
  /** The paths that those tasks want. Every other loose file is a candidate for pruning. */
  readonly claimed = new Set<string>();
  /** The `idKey` of each Namespace that is output, other than those of tasks at rest. */
  readonly namespaces = new Set<string>();
  /** Our files that would make the applier take over somebody else's object. */
  readonly withdrawn = new Set<string>();
  /** The files of other shards that a source has been denied. */
  readonly deniedPaths: [path: string, Provenance][] = [];

  constructor(readonly inputs: PlanInputs) {}

  decisionOn(task: Task): Decision {
    const known = this.planned.get(task)?.decision ?? this.inputs.inventory.decisions.get(task);
    return known ?? { task, outcome: task.run.outcome, warnings: task.run.warnings, accepted: [] };
  }

  /** Changes what validation has decided. The task is then planned again in the next round. */
  overrule(task: Task, fields: Partial<Decision>): void {
    const decision = { ...this.decisionOn(task), ...fields };
    this.planned.set(task, { decision, reads: this.planned.get(task)?.reads ?? [], isAtRest: false });
  }

  /** The present name of a generator that may have been renamed. */
  nameOf(generator: string): string {
    return this.inputs.sourceSetsByName.get(generator)?.generator.name ?? generator;
  }

  /** The task that a file or a record names, if its source is still there. */
  taskOf({ generator, source, part }: Provenance): Task | undefined {
    const found = this.inputs.sourceSetsByName.get(generator)?.sources.get(source);
    return part === undefined ? found?.task : found?.parts.get(part);
  }

  /** Whose a file is. That of a task at rest is not parsed. */
  provenanceAt(path: string): Provenance | undefined {
    const { inventory, previous } = this.inputs;
    const holder = inventory.holderOf(path);
    const file = holder ? undefined : previous.at(path);
    return file?.type === 'generated' ? file.provenance : holder?.provenance;
  }

  isOutput(name: string | undefined, cluster?: string): boolean {
    const id = { ...Namespace, name: String(name), cluster };
    return this.namespaces.has(idKey(id)) || this.inputs.inventory.holderOf(String(plainPath(id))) !== undefined;
  }

  sourcePause(from: Provenance): Pause | undefined {
    const { control, sourceSetsByName } = this.inputs;
    if (control.paused.length === 0) return undefined;
    const sourceSet = sourceSetsByName.get(from.generator);
    return pauseOfSource(control, from, sourceSet ? namesOf(sourceSet.generator) : [from.generator]);
  }

  objectPause(object: KubeObject): Pause | undefined {
    const { control } = this.inputs;
    return control.paused.length > 0 ? pauseOfObject(control, displayName(object)) : undefined;
  }

  /** Whether a file's object has lost its owners. A source that is being deleted counts as one while the file lingers. */
  hasLostOwners(file: GeneratedFile, presence: Presence): boolean {
    if (!this.inputs.live.hasLostOwners(file.object)) return false;
    const source = this.objectOf(file.provenance);
    if (typeof source === 'string' || !this.lingers(file, presence)) return true;
    // In the foreground, the garbage collector takes the dependents first.
    const { uid, finalizers } = source.metadata;
    const isOwner = file.object.metadata.ownerReferences?.some((owner) => owner.uid === uid);
    return Boolean(finalizers?.includes('foregroundDeletion')) || !isOwner;
  }

  /** Whether a file stays although its source is being deleted. That may have left the generator just before. */
  lingers(file: GeneratedFile, presence: Presence): boolean {
    const sourceSet = this.inputs.sourceSetsByName.get(file.provenance.generator);
    const source = this.objectOf(file.provenance);
    if (typeof source === 'string' || presence.is === 'out-of-scope' || endingOf(presence)) return false;
    const lingering = sourceSet?.lingeringOf(source);
    return lingering === 'all' || (lingering === 'data' && this.holdsData(file));
  }

  /** A Secret whose file does not say which values are kept may have some. */
  holdsData({ path, text, object, provenance }: GeneratedFile): boolean {
    const generator = this.inputs.sourceSetsByName.get(provenance.generator)?.generator;
    const guard = generator ? guardOf(generator, this.inputs.settings) : {};
    return isManifest(path) && isData(groupKind(object), isSecret(object) && keptKeysIn(text)?.length !== 0, guard);
  }

  /** Whether a file's source may still be there and is not being deleted, even if the generator no longer selects it. */
  isLiving(provenance: Provenance): boolean {
    const object = this.objectOf(provenance);
    return typeof object === 'string' ? object === 'unknown' : !isTerminating(object);
  }

  private objectOf({ generator, source }: Provenance): Seen {
    return this.inputs.sourceSetsByName.get(generator)?.objectNamed(source, this.inputs.live) ?? 'unknown';
  }

  /** During validation, pass `byRun`, since what is decided for one task must not depend on the order. */
  presence(from: Provenance, byRun = false): Presence {
    const sourceSet = this.inputs.sourceSetsByName.get(from.generator);
    if (!sourceSet) return { is: 'not-loaded', keeps: true };
    const reason = sourceSet.unknown(from.source);
    if (reason !== undefined) return { is: 'unknown', reason, keeps: true };
    const source = sourceSet.sources.get(from.source);
    if (!source)
      return { is: sourceSet.mayExistOutside(from.source, this.inputs.live) ? 'out-of-scope' : 'gone', keeps: false };

    const keeps = (task: Task): boolean =>
      !task.run.dropsOutput && keepsOutput((byRun ? task.run : this.decisionOn(task)).outcome);
    const task = (from.part === undefined ? undefined : source.parts.get(from.part)) ?? source.task;
    // A file written before its generator had parts names no part. It stays while any part waits or fails.
    const unsure = from.part === undefined && [...source.parts.values()].some(keeps);
    return { is: 'present', task, keeps: keeps(task) || unsure || this.sourcePause(from) !== undefined };
  }

  /**
   * Whether the source that a file names holds a slot against `task`. When several want one thing, the one that git
   * records keeps it. A file that is on its way out holds nothing, even if its source has failed and so keeps the rest.
   */
  holds(slot: string, file: GeneratedFile, task: Task): boolean {
    const presence = this.presence(file.provenance, true);
    const isLeaving = (): boolean => isRetiring(file.object) || this.hasLostOwners(file, presence);
    if (presence.is !== 'present') return presence.is !== 'gone' && !isLeaving();
    if (presence.task === task) return false;
    if (this.inputs.inventory.claims.wantersOf(slot).includes(presence.task)) return true;
    return presence.keeps && presence.task !== task.source.task && !isLeaving();
  }
}

// The state that the steps of planning share.
import { namesOf } from '../../api/define';
import type { Outcome } from '../../api/outcomes';
import { pauseOfObject, pauseOfSource, type Control, type Pause } from '../../output/records/control';
import type { OutputFiles } from '../../output/destination';
import type { GeneratedFile } from '../../output/generated-files';
import type { Provenance } from '../../output/provenance';
import type { Environment } from '../environment';
import type { Feedback } from '../observe/feedback';
import type { Retries } from '../hooks/retries';
import type { SourceSet } from '../synth/source-set';
import type { Task } from '../task';
import { holdsData } from './guard/data';
import type { SecretFiles } from './validate/encrypt';
import type { OrphanDeletions } from '../observe/orphans';
import type { Change, Decision } from './plan';

/** What a roll-out asks of the guard. */
export interface Staging {
  /** The sources that are going back to `from`. Their changes undo those of `to`, and count against no limit. */
  readonly returning: ReadonlySet<string>;
  /** Whether every update and removal needs approval. */
  readonly holdsAll: boolean;
}

export interface PlanInputs extends Environment {
  readonly now: Date;
  /** For `adopt`, which is called in every round until it accepts or the clash ends. */
  readonly retries: Retries<Task>;
  readonly secretFiles: SecretFiles;
  readonly orphanDeletions: OrphanDeletions;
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
  readonly feedback?: Feedback;
}

/** Whether the source that a file names is still there. */
export type Presence =
  | { readonly is: 'not-loaded' | 'gone' | 'out-of-scope' }
  | { readonly is: 'unknown'; readonly reason: string }
  /** `keeps` is set for a source that waits, fails or is paused. Its files stay although it does not emit them. */
  | { readonly is: 'present'; readonly task: Task; readonly keeps: boolean };

/** A plan in the making. */
export class PlanBuilder {
  /** What the sources add and change. */
  readonly changes: Change[] = [];
  readonly decisions = new Map<Task, Decision>();
  readonly problems = new Set<string>();
  readonly warnings = new Set<string>();
  /** The paths that a source wants. Every other file is a candidate for pruning. */
  readonly claimed = new Set<string>();
  /** The Namespaces of the sidecar's cluster that are themselves output. */
  readonly namespaces = new Set<string>();
  /** Our files that would make the applier take over somebody else's object. */
  readonly withdrawn = new Set<string>();
  /** The files that each generator has before this round. */
  readonly filesOf = new Map<string, string[]>();

  constructor(readonly inputs: PlanInputs) {}

  countFile(generator: string, path: string): void {
    if (!this.filesOf.get(generator)?.push(path)) this.filesOf.set(generator, [path]);
  }

  sourcePause(from: Provenance): Pause | undefined {
    const { control, sourceSetsByName } = this.inputs;
    if (control.paused.length === 0) return undefined;
    const sourceSet = sourceSetsByName.get(from.generator);
    return pauseOfSource(control, from, sourceSet ? namesOf(sourceSet.generator) : [from.generator]);
  }

  objectPause(name: string): Pause | undefined {
    return pauseOfObject(this.inputs.control, name);
  }

  /** Whether a file's object has lost its owners. A source that is being deleted counts as one while the file lingers. */
  hasLostOwners(file: GeneratedFile, presence: Presence): boolean {
    const { ownerReferences, namespace } = file.object.metadata;
    if (!this.inputs.live.ownersGone(ownerReferences, namespace)) return false;
    const source = presence.is === 'present' ? presence.task.source.object : undefined;
    if (!source || !this.lingers(file, presence)) return true;
    // In the foreground, the garbage collector takes the dependents first.
    const { uid, finalizers } = source.metadata;
    return Boolean(finalizers?.includes('foregroundDeletion')) || !ownerReferences?.some((owner) => owner.uid === uid);
  }

  /** Whether a file stays although its source is being deleted. */
  lingers(file: GeneratedFile, presence: Presence): boolean {
    const lingering = presence.is === 'present' ? presence.task.source.lingering : undefined;
    return lingering === 'all' || (lingering === 'data' && holdsData(file, this.inputs));
  }

  /** `outcomeOf` gives the run's outcome during validation, and the decision's after it. */
  presence(from: Provenance, outcomeOf: (task: Task) => Outcome): Presence {
    const sourceSet = this.inputs.sourceSetsByName.get(from.generator);
    if (!sourceSet) return { is: 'not-loaded' };
    const reason = sourceSet.unknown(from.source);
    if (reason !== undefined) return { is: 'unknown', reason };
    const source = sourceSet.sources.get(from.source);
    if (!source) return { is: sourceSet.mayExistOutside(from.source, this.inputs.live) ? 'out-of-scope' : 'gone' };

    const keeps = (task: Task): boolean =>
      !task.run.dropsOutput && ['waiting', 'failed'].includes(outcomeOf(task).outcome);
    const task = (from.part === undefined ? undefined : source.parts.get(from.part)) ?? source.task;
    // A file written before its generator had parts names no part. It stays while any part waits or fails.
    const unsure = from.part === undefined && [...source.parts.values()].some(keeps);
    return { is: 'present', task, keeps: keeps(task) || unsure || this.sourcePause(from) !== undefined };
  }
}

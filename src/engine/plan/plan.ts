// What a round decided. Reports, commit messages and metrics are all derived from this.
import type { FileChange } from '../../output/destination';
import type { Provenance } from '../../output/provenance';
import type { Control } from '../../output/records/control';
import type { Stop } from '../../output/records/rollouts';
import { isBlocked } from '../blocks';
import type { Decision, Task } from '../task';

export interface Change extends FileChange {
  /**
   * `repaired` undoes someone's edit of a generated file. `retiring` is the first of the two steps that remove an
   * object whose owner lives on, or whose successor is not there yet. `recorded` is a change to a file that holds no object, such as the marker.
   */
  readonly action: 'added' | 'changed' | 'repaired' | 'retiring' | 'removed' | 'recorded';
  /** As in `Service/shop/web`, or the path of a file that holds no object. */
  readonly object: string;
  readonly provenance?: Provenance;
  /** The object's owner or namespace is gone. Until the file goes too, the applier keeps recreating the object. */
  readonly ownerless?: boolean;
  /** The file is removed, and its object is retained or handed over. */
  readonly staysLive?: boolean;
  /** It is part of the way back from a refusal. Until it lands, the applier is stuck. */
  readonly reverts?: boolean;
  /** The step of a roll-out that it records. That is the subject of its commit. */
  readonly headline?: string;
}

/** Changes that wait for approval. */
export interface HeldSet {
  /** Follows from the changes, so an approval of this id covers these and no others. */
  readonly id: string;
  readonly generator: string;
  readonly why: string;
  readonly changes: readonly Change[];
}

/** Where a roll-out stands once the plan is written. */
export interface RolloutStatus {
  readonly generator: string;
  readonly state: 'progressing' | 'soaking' | 'awaiting-approval' | 'stopped' | 'complete';
  /** What it waits for, or why it has stopped. */
  readonly message: string;
  /** The last wave that has begun, from 1. It is 0 before the first. */
  readonly wave: number;
  readonly waves: readonly { readonly selects: string; readonly sources: readonly string[] }[];
  /** `approve` takes it, and then the next wave begins at once. One that has stopped starts afresh. */
  readonly id?: string;
  readonly stopped?: Stop;
}

export interface Plan {
  /** Sorted by path. */
  readonly changes: readonly Change[];
  /** One for each source and each part, in no particular order. The engine's next round changes it. */
  readonly decisions: ReadonlyMap<Task, Decision>;
  /** The tasks that were planned. All others were at rest. */
  readonly planned: readonly Task[];
  readonly held: readonly HeldSet[];
  readonly control: Control;
  /** Failures that belong to no one source, such as a kind that cannot be listed. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
  /** What stops an applier until a person acts, in words that quote no value. */
  readonly jams: readonly string[];
  /** The applier has applied something that the `reverts` request would take back. */
  readonly hasNeedlessRevert: boolean;
  /** The generators that have no output, and whose CRD is not installed. */
  readonly idle: readonly string[];
  /** Unset without any. */
  readonly rollouts?: readonly RolloutStatus[];
}

/** Whether anything failed, was held or has stopped, which makes the exit status 3. */
export function needsAttention(plan: Plan): boolean {
  if (plan.problems.length > 0 || plan.held.length > 0 || plan.rollouts?.some(({ stopped }) => stopped)) return true;
  return [...plan.decisions.values()].some(({ outcome }) => outcome.outcome === 'failed');
}

/** What kept a plan from covering everything, such as a missing key. Whoever has that may plan more. */
export function gapsIn({ problems, decisions }: Plan): string[] {
  const unknown = [...decisions.values()].filter(({ outcome }) => isBlocked(outcome, 'unknown'));
  return [...problems, ...unknown.map(({ task, outcome }) => `${task.source.name}: ${outcome.message}`)];
}

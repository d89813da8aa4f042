// Why a source stands still. The engine steers by the class. The reason is only shown, and a generator can give any.
import { failed, type Outcome } from '../api/outcomes';
import type { KubeObject } from '../kube/objects';
import { describeSource, type Provenance } from '../output/provenance';

export type BlockClass =
  /** Something cannot be read, or has not run yet. That says nothing of the generator. */
  | 'unknown'
  | 'paused'
  /** The source, or what its objects belong to, is on its way out. */
  | 'leaving'
  /** A change waits for a person, or for its first step to be applied. */
  | 'held'
  | 'refused'
  /** A hook hung or ended the process. */
  | 'runaway'
  /** An object does not fit, which other input or a newer CRD may end. */
  | 'unfit';

/** An outcome as the engine has it. One that a generator returns has no class. */
export interface Standing extends Outcome {
  readonly block?: BlockClass;
  /** Its pause is a pin. */
  readonly isPinned?: boolean;
  /** It waits for the sidecar to take a share in the replicas of this live workload. */
  readonly toShare?: KubeObject;
}

const BLOCKS = {
  ReadFailed: ['failed', 'unknown'],
  NoKey: ['failed', 'unknown'],
  NotRun: ['waiting', 'unknown'],
  Paused: ['waiting', 'paused'],
  NamespaceTerminating: ['waiting', 'leaving'],
  OwnerGone: ['waiting', 'leaving'],
  Vanished: ['waiting', 'leaving'],
  Held: ['waiting', 'held'],
  Switching: ['waiting', 'held'],
  NoFinalizer: ['waiting', 'held'],
  Refused: ['failed', 'refused'],
  TimedOut: ['failed', 'runaway'],
  Crashed: ['failed', 'runaway'],
  InvalidOutput: ['failed', 'unfit'],
  KindMissing: ['waiting', 'unfit'],
  InvalidSource: ['failed', undefined],
  Error: ['failed', undefined],
} as const satisfies Record<string, readonly [Outcome['outcome'], BlockClass | undefined]>;

export type BlockReason = keyof typeof BLOCKS;

export function blocked(reason: BlockReason, message: string): Standing {
  const [outcome, block] = BLOCKS[reason];
  return { outcome, reason, message, block };
}

export function isBlocked({ block }: Standing, ...classes: BlockClass[]): boolean {
  return block !== undefined && classes.includes(block);
}

/** Whether the source's files stay although it does not emit them. */
export function keepsOutput({ outcome }: Outcome): boolean {
  return outcome === 'waiting' || outcome === 'failed';
}

/** As users get it. */
export function plainOutcome({ outcome, reason, message }: Outcome): Outcome {
  return { outcome, reason, message };
}

export function heldBy(holder: Provenance, wanter: Provenance, what: string): Outcome {
  const both = `${describeSource(holder)} and ${describeSource(wanter)} both want ${what}`;
  return failed('Conflict', `${both}, and the first holds it; change or delete one of them`);
}

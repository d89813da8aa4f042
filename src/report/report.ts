// A plan as plain data: what `--json` prints, and what the summary is written from.
import { relative } from 'node:path';
import type { Outcome } from '../api/outcomes';
import { plainOutcome, type Change, type Decision, type Input, type Plan, type RolloutStatus } from '../engine';
import { compareText } from '../json';
import type { Pause } from '../output/records/control';
import { describeSource, type Provenance } from '../output/provenance';

export interface ChangeReport extends Partial<Provenance> {
  readonly action: Change['action'];
  readonly object: string;
  readonly path: string;
}

export interface SourceReport extends Provenance, Outcome {
  readonly warnings: readonly string[];
  /** The file and line of the source, when it was read from one. */
  readonly readAt?: string;
  /** The file and line of the user's code that threw. */
  readonly thrownAt?: string;
}

export interface Report {
  readonly changes: readonly ChangeReport[];
  /** How many sources and parts ended in each way. */
  readonly outcomes: Readonly<Record<Outcome['outcome'], number>>;
  /** Those that wait, have failed or have a warning. */
  readonly sources: readonly SourceReport[];
  readonly held: readonly { id: string; generator: string; why: string; changes: readonly ChangeReport[] }[];
  readonly paused: readonly Pause[];
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
  readonly idle: readonly string[];
  /** Unset without any. */
  readonly rollouts?: readonly RolloutStatus[];
}

export function reportOf(plan: Plan, input: Pick<Input, 'locate'>): Report {
  const outcomes = { generated: 0, skipped: 0, waiting: 0, failed: 0 };
  const sources: SourceReport[] = [];
  for (const decision of plan.decisions.values()) {
    const { outcome } = decision.outcome;
    outcomes[outcome]++;
    if (outcome === 'waiting' || outcome === 'failed' || decision.warnings.length > 0) {
      sources.push(sourceReport(decision, input));
    }
  }
  sources.sort((a, b) => compareText(describeSource(a), describeSource(b)) || compareText(a.generator, b.generator));
  return {
    changes: plan.changes.map(changeReport),
    outcomes,
    sources,
    held: plan.held.map((set) => ({ ...set, changes: set.changes.map(changeReport) })),
    paused: plan.control.paused,
    problems: plan.problems,
    warnings: plan.warnings,
    idle: plan.idle,
    rollouts: plan.rollouts,
  };
}

export function changeReport({ action, object, path, provenance }: Change): ChangeReport {
  return { action, object, path, ...provenance };
}

export function sourceReport({ task, outcome, warnings }: Decision, input: Pick<Input, 'locate'>): SourceReport {
  const { object } = task.source;
  const thrownAt = task.run.error?.thrownAt;
  return {
    ...task.provenance,
    ...plainOutcome(outcome),
    warnings,
    readAt: object && input.locate?.(object),
    thrownAt: thrownAt && relative('.', thrownAt),
  };
}

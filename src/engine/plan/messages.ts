// Every message of a round passes through here. Reports, status, Events, commits and pull requests quote only these.
import { redact, secretValues } from '../../kube/secrets/redact';
import type { Decision, Task } from '../task';

export function maskedDecision(decision: Decision): Decision {
  const { task, outcome, warnings } = decision;
  // What the run itself said was masked when it ended.
  if (outcome === task.run.outcome && warnings === task.run.warnings) return decision;
  return {
    ...decision,
    outcome: { ...outcome, message: maskedFor(task, outcome.message) },
    warnings: warnings.map((warning) => maskedFor(task, warning)),
  };
}

/** For a message that is to be shortened, which could otherwise cut a value so that it is no longer found. */
export function maskedFor({ run }: Task, message: string): string {
  return redact(message, [...(run.secrets ?? []), ...secretValues(run.emitted.map(({ object }) => object))]);
}

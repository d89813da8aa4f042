import { isRecord } from '../json';

/** How a source, or one part of it, ended. Make one with `waiting`, `failed` or `removeOutput`. */
export interface Outcome {
  readonly outcome: 'generated' | 'skipped' | 'waiting' | 'failed';
  /** One CamelCase word, fit for a condition or an Event. `Reason` lists the engine's own. */
  readonly reason: string;
  readonly message: string;
}

export const GENERATED: Outcome = { outcome: 'generated', reason: 'Generated', message: '' };

/**
 * The source is to have no output: its files leave git, and the applier **deletes** its objects. Large removals wait for
 * approval. The outcome is called `skipped`. To leave things as they are, return `waiting` instead.
 */
export function removeOutput(message = ''): Outcome {
  return { outcome: 'skipped', reason: 'Skipped', message };
}

/**
 * Something is not there yet. The previous output is kept, and objects that were constructed before this return are
 * written, so a generator can create one object and wait for it before it creates the next. The generator runs again
 * when the source, or anything that it looked up, changes.
 */
export function waiting(reason: string, message: string): Outcome {
  return { outcome: 'waiting', reason, message };
}

/**
 * The source is wrong. Its previous output is kept and nothing new is written. The generator runs again only when the
 * source, or anything that it looked up, changes. For a fault that may pass by itself, throw: that is retried.
 */
export function failed(reason: string, message: string): Outcome {
  return { outcome: 'failed', reason, message };
}

const OUTCOMES: readonly unknown[] = ['generated', 'skipped', 'waiting', 'failed'];

export function isOutcome(value: unknown): value is Outcome {
  return isRecord(value) && OUTCOMES.includes(value.outcome) && 'reason' in value && 'message' in value;
}

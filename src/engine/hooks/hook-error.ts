// Turns whatever went wrong in a generator into a reason, a masked message, and a time to try again.
import { DeriveError, messageOf } from '../../errors';
import { redactAndShorten, type SecretValue } from '../../kube/secrets/redact';
import { NoKeyError } from '../../output/encryption';
import { userFrame } from '../../stack';
import { doubled } from '../../time';
import type { BlockReason } from '../blocks';

const FIRST_RETRY_MS = 2_000;
const LAST_RETRY_MS = 300_000;

/** An object that a generator constructed cannot be written. */
export class InvalidOutput extends DeriveError {}

export class TimeoutError extends DeriveError {
  constructor(timeoutMs: number) {
    const remedy = 'look for a promise that never settles, or raise --generator-timeout';
    super(`the generator did not finish in ${timeoutMs / 1000} s; ${remedy}`);
  }
}

/** A hook gave no answer. The message is safe to show. */
export class HookError extends DeriveError {
  constructor(
    message: string,
    readonly reason: BlockReason,
    /** The wait before the first retry. Undefined when only other input can help. */
    private readonly firstRetryMs: number | undefined,
    /** The line of the user's code that threw. */
    readonly thrownAt?: string,
  ) {
    super(message);
  }

  /** The retry rule: the wait doubles with each earlier failure in a row, up to five minutes. */
  retryInMs(earlierFailures: number): number | undefined {
    return this.firstRetryMs && doubled(this.firstRetryMs, earlierFailures, LAST_RETRY_MS);
  }
}

/** What is known of the call in which an error arose. */
export interface CallRecord {
  /** The error of a read that failed, even if the generator caught it. */
  readonly readFailure?: Error;
  /** The values of Secrets that it has handled. */
  readonly secrets: readonly SecretValue[];
}

/** For a call that the containment refuses. Asking it again costs nothing. */
export function bannedError({ message, reason }: { message: string; reason: BlockReason }): HookError {
  return new HookError(message, reason, LAST_RETRY_MS);
}

/** For an error that a hook left uncaught: in a timer, in a stream, or in a promise that it did not await in time. */
export function strayError(error: unknown, call: CallRecord): HookError {
  if (call.readFailure) return hookErrorOf(error, call);
  return new HookError(`uncaught: ${maskedMessage(error, call)}`, 'Crashed', LAST_RETRY_MS, userFrame(error));
}

export function hookErrorOf(error: unknown, call: CallRecord): HookError {
  if (error instanceof HookError) return error;
  const message = maskedMessage(error, call);
  if (call.readFailure) {
    return new HookError(message, call.readFailure instanceof NoKeyError ? 'NoKey' : 'ReadFailed', FIRST_RETRY_MS);
  }
  // A hook that hangs costs its whole time limit on every try.
  if (error instanceof TimeoutError) return new HookError(message, 'TimedOut', LAST_RETRY_MS);
  if (error instanceof InvalidOutput) return new HookError(message, 'InvalidOutput', undefined);
  return new HookError(message, 'Error', error instanceof DeriveError ? undefined : FIRST_RETRY_MS, userFrame(error));
}

function maskedMessage(error: unknown, { secrets }: CallRecord): string {
  return redactAndShorten(messageOf(error), secrets);
}

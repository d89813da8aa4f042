import type { Encryption } from '../../output/encryption';
import { HookError } from './hook-error';
import { Retries } from './retries';

const FAILED_CALL = new HookError("a key's service has failed", 'ReadFailed', 2_000);

/** Asks for another round after one in which a call for a key has failed. No event says when the service is back. */
export class KeyRetries {
  private readonly retries = new Retries<this>();
  private failedCalls = 0;

  constructor(private readonly encryption: Encryption | undefined) {}

  get nextMs(): number | undefined {
    return this.retries.nextMs;
  }

  endRound(now: Date): void {
    const { failedCalls = 0 } = this.encryption ?? {};
    this.retries.note(this, failedCalls > this.failedCalls ? FAILED_CALL : undefined, now);
    this.failedCalls = failedCalls;
  }
}

import { setTimeout as sleep } from 'node:timers/promises';

export interface EventuallyOptions {
  /** @default 240000, since a busy machine is no failure */
  readonly timeoutMs?: number;
  /** @default 100, or in a long wait a tenth of the time so far, up to 500 */
  readonly intervalMs?: number;
}

/** Runs `check` until it neither throws nor returns `false`, and returns its value. At the deadline, its error stands. */
export async function eventually<T>(check: () => T | Promise<T>, options: EventuallyOptions = {}): Promise<T> {
  const { timeoutMs = 240_000, intervalMs } = options;
  const began = Date.now();
  for (;;) {
    try {
      const value = await check();
      if (value !== false) return value;
      throw new Error(`still false after ${timeoutMs} ms: ${check.toString()}`);
    } catch (error) {
      if (Date.now() - began >= timeoutMs) throw error;
    }
    await sleep(intervalMs ?? Math.min(Math.max((Date.now() - began) / 10, 100), 500));
  }
}

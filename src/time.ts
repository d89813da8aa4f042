/** Waits for `ms`. An abort ends the wait early and is no error, so a loop only has to check its signal. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, Math.max(0, ms));
    signal?.addEventListener('abort', wake);
  });
}

export interface BackoffOptions {
  readonly minMs: number;
  readonly maxMs: number;
}

/** Delays that double from `minMs` to `maxMs`, with jitter so that those who failed together do not retry together. */
export class Backoff {
  private failures = 0;

  constructor(private readonly options: BackoffOptions) {}

  /** The next delay in milliseconds, never outside the two limits. */
  next(): number {
    const { minMs, maxMs } = this.options;
    const ceiling = Math.min(maxMs, minMs * 2 ** ++this.failures);
    const floor = Math.max(minMs, ceiling / 2);
    return Math.round(floor + Math.random() * (ceiling - floor));
  }

  reset(): void {
    this.failures = 0;
  }
}

/** The first of some times, leaving out those that are not set. */
export function earliest(timesMs: Iterable<number | undefined>): number | undefined {
  let first: number | undefined;
  for (const time of timesMs) if (time !== undefined && time < (first ?? Infinity)) first = time;
  return first;
}

/** A number of milliseconds, or a number with a unit: `500ms`, `5s`, `2m`, `1h`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}`;

const MILLISECONDS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** NaN for anything that is no `Duration`. */
export function millisecondsOf(duration: unknown): number {
  const [, amount, unit = 'ms'] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(String(duration)) ?? [];
  return Number(amount) * Number(MILLISECONDS[unit]);
}

/** A wait that doubles with each earlier failure, up to a limit. */
export function doubled(firstMs: number, earlierFailures: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** earlierFailures, maxMs);
}

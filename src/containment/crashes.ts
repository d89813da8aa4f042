// Decides what must not run again after a hook has hung or ended the worker, and for how long.
import type { HookCall, Refusal, Sighting } from '../engine';
import { doubled } from '../time';

/** Covers the calls that have all of its fields: those for one part, for one source, or of one hook. */
export interface Ban extends Refusal {
  readonly covers: Partial<HookCall>;
  readonly reason: 'TimedOut' | 'Crashed';
  /** By `uptimeMs`. */
  readonly untilMs: number;
}

const FIRST_BAN_MS = 10 * 60_000;
const LAST_BAN_MS = 6 * 60 * 60_000;
/** A hook that has crashed for this many sources, and answered for none in between, is banned for all. */
const STRIKES = 3;
/** After this many crashes for one version of a source, its lookups no longer count: they may change all the time. */
const TRIES_BY_LOOKUPS = 3;
/** Every hang stops all work until it is noticed, so a generator that has hung once gets less time. */
const PROBATION_LIMIT_MS = 3000;

/** A clock that all processes share, and that nobody sets. */
export function uptimeMs(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

export function hookKey({ generator, side, hook }: HookCall): string {
  return [generator, side, hook].join('/');
}

export function bansOn(bans: readonly Ban[], call: HookCall): Ban[] {
  const fits = ({ covers }: Ban): boolean =>
    Object.entries(covers).every(([field, value]) => call[field as keyof HookCall] === value);
  return bans.filter((ban) => fits(ban) && uptimeMs() < ban.untilMs);
}

export class Crashes {
  /** By what they cover. One that has run out stays for a while, so that the next is longer. */
  private readonly history = new Map<string, Ban & { readonly count: number }>();
  /** For each generator's hook, the sources for which it has crashed since it last answered. */
  private readonly strikes = new Map<string, Set<string>>();

  get bans(): Ban[] {
    return [...this.history.values()].filter(({ untilMs }) => uptimeMs() < untilMs);
  }

  /** How long a call may keep the worker busy without a break. */
  limitMs({ generator, timeoutMs }: HookCall): number {
    const hasHung = this.bans.some(({ covers, reason }) => covers.generator === generator && reason === 'TimedOut');
    return hasHung ? Math.min(timeoutMs, PROBATION_LIMIT_MS) : timeoutMs;
  }

  noteAnswer(call: HookCall): void {
    this.strikes.delete(hookKey(call));
  }

  noteHang(call: HookCall, sightings: readonly Sighting[] = []): Ban {
    const what = `ran for ${this.limitMs(call) / 1000} s without a break`;
    return this.ban(call, sightings, 'TimedOut', what, 'look for an endless loop or a slow regular expression');
  }

  /** `how` is a signal or an exit status. */
  noteDeath(call: HookCall, how: string, sightings: readonly Sighting[] = []): Ban {
    return this.ban(call, sightings, 'Crashed', `ended the process (${how})`, 'look for memory that grows without end');
  }

  private ban(call: HookCall, seen: readonly Sighting[], reason: Ban['reason'], what: string, remedy: string): Ban {
    const { generator, side, hook, source, input, part, partInput } = call;
    const again = this.bans.some(({ covers: c }) => c.generator === generator && c.source === source && c.part);
    const strikes = (this.strikes.get(hookKey(call)) ?? new Set<string>()).add(source);
    this.strikes.set(hookKey(call), strikes);
    const whole = strikes.size >= STRIKES;
    const narrow = part === undefined || again ? { source, input } : { source, input, part, partInput };
    const covers = { generator, ...(side && { side }), hook, ...(!whole && narrow) };

    for (const [key, { untilMs }] of this.history) if (uptimeMs() > untilMs + LAST_BAN_MS) this.history.delete(key);
    const key = JSON.stringify(covers);
    const count = this.history.get(key)?.count ?? 0;
    const forMs = doubled(FIRST_BAN_MS, count, LAST_BAN_MS);
    const [subject, rest] = [`"${hook}" of generator ${generator} ${what}`, `${forMs / 60_000} minutes`];
    const message = whole
      ? `${subject} for ${source}, the last of ${strikes.size} sources in a row, and runs for none for ${rest}; ${remedy}`
      : `${subject}, and does not run for this source until that changes or ${rest} pass; ${remedy}`;
    const sightings = whole || count + 1 >= TRIES_BY_LOOKUPS ? [] : seen;
    const ban = { covers, reason, message, sightings, untilMs: uptimeMs() + forMs, count: count + 1 };
    this.history.set(key, ban);
    return ban;
  }
}

// The worker's side: it follows whose code is running, through every promise, timer and stream that a hook starts.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { once } from 'node:events';
import { join } from 'node:path';
import { getHeapStatistics } from 'node:v8';
import { Worker } from 'node:worker_threads';
import type { Caller, Containment, HookCall, Sighting } from '../engine';
import { bansOn, hookKey, type Ban } from './crashes';
import { becomeFrugal } from './heap';
import { killWorker } from './process-tree';
import { BEAT_MS, type Start, type WorkerNews } from './supervisor';
import { MAX_SIGHTINGS_BYTES, writeTrace } from './trace';
import type { WatchdogData } from './watchdog';

interface Scope {
  readonly caller: Caller;
  /** As JSON. */
  readonly call: string;
  /** As JSON, with commas between them. */
  sightings: string;
  sightingsBytes: number;
}

class WorkerContainment implements Containment {
  private readonly scopes = new AsyncLocalStorage<Scope>();
  private readonly answered = new Set<string>();
  private traced?: Scope;
  private beat = 0;

  constructor(private readonly start: Start) {
    createHook({ before: () => this.follow() }).enable();
    setInterval(() => this.trace(++this.beat), BEAT_MS).unref();
  }

  get hasBans(): boolean {
    return this.start.bans.length > 0;
  }

  refusals(call: HookCall): Ban[] {
    return bansOn(this.start.bans, call);
  }

  run<T>(call: HookCall, work: () => T, caller: Caller): T {
    const scope = { caller, call: JSON.stringify(call), sightings: '', sightingsBytes: 0 };
    this.beat++;
    try {
      return this.scopes.run(scope, () => (this.follow(), work()));
    } finally {
      this.follow();
    }
  }

  saw(describe: () => Sighting | undefined): void {
    const scope = this.scopes.getStore();
    const sighting = scope && scope.sightingsBytes < MAX_SIGHTINGS_BYTES ? describe() : undefined;
    if (!scope || !sighting) return;
    const json = JSON.stringify(sighting);
    scope.sightingsBytes += Buffer.byteLength(json);
    if (scope.sightingsBytes > MAX_SIGHTINGS_BYTES) return;
    scope.sightings += scope.sightings ? `,${json}` : json;
    this.trace(this.beat);
  }

  ended(call: HookCall): void {
    this.beat++;
    const key = hookKey(call);
    if (!this.answered.has(key)) tell({ type: 'answered', call } satisfies WorkerNews);
    this.answered.add(key);
  }

  /** Hands an error to the call whose code is running, and says whether there is one. */
  blame(error: unknown): boolean {
    const scope = this.scopes.getStore();
    if (scope) this.scopes.exit(() => scope.caller.onStray(error));
    return scope !== undefined;
  }

  /** A chunk for standard output or error, masked if it is a call's code that prints it. */
  masked<T>(chunk: T): T | string {
    const caller = this.scopes.getStore()?.caller;
    if (!caller || (typeof chunk !== 'string' && !(chunk instanceof Uint8Array))) return chunk;
    const text = Buffer.from(chunk).toString();
    const masked = caller.mask(text);
    return masked === text ? chunk : masked;
  }

  private follow(): void {
    const scope = this.scopes.getStore();
    if (scope === this.traced) return;
    this.traced = scope;
    this.trace(this.beat);
  }

  private trace(beat: number): void {
    writeTrace(this.start.traceFd, beat, this.traced?.call, this.traced?.sightings);
  }
}

let current: WorkerContainment | undefined;

/** Undefined unless this process is a worker. */
export function containment(): WorkerContainment | undefined {
  return current;
}

/** Sends a message to the supervisor, if there is one. */
export function tell(message: object): void {
  if (current) process.send?.(message, () => undefined);
}

/** Makes this process a worker of the one that started it. It does not outlive that one. */
export async function becomeWorker(): Promise<void> {
  const supervisor = process.ppid;
  process.once('disconnect', () => killWorker(process.pid));
  const [start] = (await once(process, 'message')) as [Start];
  process.channel?.unref();
  const { heap_size_limit: heapLimit } = getHeapStatistics();
  const workerData: WatchdogData = { traceFd: start.traceFd, supervisor, heapLimit };
  new Worker(join(__dirname, 'watchdog.js'), { workerData, execArgv: [], env: {} }).unref();

  becomeFrugal();
  const contained = (current = new WorkerContainment(start));
  for (const stream of [process.stdout, process.stderr]) {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (chunk: unknown, ...rest: unknown[]) => write(contained.masked(chunk), ...rest);
  }
  const exit = process.exit.bind(process);
  process.exit = (...status) => {
    const error = new Error('process.exit was called; throw an error, or return failed(...)');
    if (contained.blame(error)) throw error;
    return exit(...status);
  };
}

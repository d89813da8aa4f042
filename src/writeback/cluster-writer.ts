// Makes the writes that rounds call for, in the background and at a limited rate, so that they never delay a commit.
import { hasStatus } from '../cluster/errors';
import {
  bareResult,
  HookError,
  type Decision,
  type Plan,
  type Source,
  type SourceState,
  type TargetPatch,
  type Task,
} from '../engine';
import { messageOf } from '../errors';
import type { KubeObject } from '../kube/objects';
import { Backoff, sleep } from '../time';
import { urgencyOf, WriteQueue } from './queue';
import { SourceWriter, type DesiredWrites, type WriterContext } from './source-writer';
import { TargetWriter } from './target-writer';

const WORKERS = 4;
const RBAC_REMEDY = '; apply the roles that "cdk8s-derive manifests" prints';

interface Entry {
  readonly writer: SourceWriter;
  desired: DesiredWrites;
  /** The stored source when `desired` was last looked at. */
  stored?: KubeObject;
  busy?: boolean;
  retry?: { readonly backoff: Backoff; readonly failures: number; readonly atMs: number; readonly problem?: string };
}

export class ClusterWriter {
  private readonly entries = new Map<Source, Entry>();
  private readonly queue: WriteQueue<Entry>;
  private readonly workers = new Set<Promise<void>>();
  private readonly targets: TargetWriter;
  private nextTurnMs = 0;
  private wake?: NodeJS.Timeout;
  /** Called when `retryAtMs` may have moved. */
  onRetry?: () => void;

  constructor(
    private readonly context: WriterContext,
    private readonly writesPerSecond: number,
  ) {
    this.queue = new WriteQueue(writesPerSecond);
    this.targets = new TargetWriter(
      context,
      () => this.turn(),
      () => this.onRetry?.(),
    );
  }

  /** The writes that have failed, and have not succeeded since. */
  get problems(): string[] {
    return [...[...this.entries.values()].flatMap(({ retry }) => retry?.problem ?? []), ...this.patchProblems.values()];
  }

  /** The writes that the API server took, and kept only in part. */
  get warnings(): string[] {
    return [...this.entries].flatMap(([{ name, generator }, { writer }]) =>
      writer.warning ? `${name} by ${generator.name}: ${writer.warning}` : [],
    );
  }

  /** Those of the problems that are about metadata patches, by the `idKey` of the target. */
  get patchProblems(): ReadonlyMap<string, string> {
    return this.targets.problems;
  }

  /** When a failed write is due to be tried again by `offer`, on the clock of `performance.now()`. */
  get retryAtMs(): number | undefined {
    let first = this.targets.retryAtMs;
    for (const entry of this.entries.values()) {
      if (entry.retry && !this.isUnderWay(entry)) first = Math.min(first ?? Infinity, entry.retry.atMs);
    }
    return first;
  }

  /** Takes what a round wants, in place of what earlier ones did. */
  offer(plan: Pick<Plan, 'decisions'>, states: readonly SourceState[]): void {
    for (const state of states) this.consider(plan, state);
    for (const [source, entry] of this.entries) {
      if (plan.decisions.has(source.task)) continue;
      this.entries.delete(source);
      this.queue.delete(entry);
    }
    this.startWorkers();
  }

  offerPatches(patches: readonly TargetPatch[]): void {
    this.targets.offer(patches);
  }

  /** Takes releases alone, for when there is no plan. */
  offerReleases(sources: readonly Source[]): void {
    const decided = ({ task }: Source): [Task, Decision] => [
      task,
      { task, outcome: task.run.outcome, warnings: [], accepted: [] },
    ];
    const stateOf = (source: Source): SourceState => ({
      source,
      releases: source.task.run.releases,
      result: { ...bareResult(source.task.run.outcome), parts: [] },
    });
    this.offer({ decisions: new Map(sources.map(decided)) }, sources.map(stateOf));
  }

  /** Resolves when every write that was offered has been tried, or writing has been stopped. None is held back any longer. */
  async idle(): Promise<void> {
    this.queue.release();
    this.startWorkers();
    while (this.workers.size > 0) await Promise.all(this.workers);
    await this.targets.idle();
  }

  private consider(plan: Pick<Plan, 'decisions'>, state: SourceState): void {
    const { source } = state;
    const { object, kind, generator, task } = source;
    if (!object || !kind) return;
    let entry = this.entries.get(source);
    const { store } = this.context;
    const stored = store.stateOf(kind.id).state === 'known' ? store.objects(kind.id).get(source.ref) : undefined;
    const patches = generator.type === 'generator' && (generator.finalizers ?? generator.addsOwners);
    const isDue = patches || entry?.retry || entry?.writer.isRepeatDue;
    if (entry?.desired.state === state && entry.stored === stored && !isDue) return;

    const carries = (each: Task): Decision[] => {
      const decision = plan.decisions.get(each);
      return decision?.accepted.some(({ role }) => role === 'carrier') ? [decision] : [];
    };
    const carrying = patches ? [task, ...source.parts.values()].flatMap(carries) : [];
    const desired = { state, object, kind, carrying, releases: state.releases ?? [] };
    if (!entry) this.entries.set(source, (entry = { writer: new SourceWriter(this.context), desired }));
    entry.desired = desired;
    entry.stored = stored;

    const write = entry.writer.next(desired);
    if (!write) entry.retry = undefined;
    if (!write || entry.busy || (entry.retry && performance.now() < entry.retry.atMs)) this.queue.delete(entry);
    else this.queue.add(entry, urgencyOf(write, state));
  }

  private isUnderWay(entry: Entry): boolean {
    return Boolean(entry.busy) || this.queue.has(entry);
  }

  /** Starts them now if a write is due, and otherwise when one will be. */
  private startWorkers(): void {
    clearTimeout(this.wake);
    while (this.workers.size < WORKERS && !this.context.signal?.aborted) {
      const waitMs = this.queue.dueMs - performance.now();
      if (waitMs > 0) {
        if (waitMs < Infinity) this.wake = setTimeout(() => this.startWorkers(), waitMs).unref();
        return;
      }
      const worker: Promise<void> = this.work().finally(() => {
        this.workers.delete(worker);
        this.startWorkers();
      });
      this.workers.add(worker);
    }
  }

  private async work(): Promise<void> {
    while (!this.context.signal?.aborted) {
      const entry = this.queue.take();
      if (!entry) return;
      entry.busy = true;
      await this.attempt(entry);
      entry.busy = false;
      if (entry.retry) this.onRetry?.();
    }
  }

  private async attempt(entry: Entry): Promise<void> {
    const { log, signal } = this.context;
    const failures = entry.retry?.failures ?? 0;
    let problem: string | undefined;
    let waitMs: number | undefined;
    const latest = (): DesiredWrites => entry.desired;
    try {
      if (await entry.writer.write(latest, () => this.turn())) {
        entry.retry = undefined;
        return;
      }
    } catch (error) {
      if (signal?.aborted) return;
      const remedy = hasStatus(error, 403) && /cannot \w+ resource/.test(error.detail) ? RBAC_REMEDY : '';
      problem = `${entry.desired.state.source.name} cannot be written to: ${messageOf(error)}${remedy}`;
      if (problem !== entry.retry?.problem) log.error(problem);
      if (error instanceof HookError) waitMs = error.retryInMs(failures);
    }
    const backoff = entry.retry?.backoff ?? new Backoff({ minMs: 500, maxMs: 60_000 });
    entry.retry = { backoff, failures: failures + 1, atMs: performance.now() + (waitMs ?? backoff.next()), problem };
  }

  private async turn(): Promise<void> {
    const { signal } = this.context;
    const now = performance.now();
    const mine = Math.max(now, this.nextTurnMs);
    this.nextTurnMs = mine + 1000 / this.writesPerSecond;
    if (mine > now) await sleep(mine - now, signal);
    signal?.throwIfAborted();
  }
}

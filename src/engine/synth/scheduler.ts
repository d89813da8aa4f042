// Keeps the latest run of every source current, running only what a change can have affected.
import type { Generator, Share } from '../../api/generator';
import { messageOf } from '../../errors';
import { sameJson } from '../../json';
import { isSecret, isTerminating, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import { ALL_SOURCES } from '../../output/provenance';
import { earliest } from '../../time';
import { Backlog } from '../backlog';
import { blocked } from '../blocks';
import { DependencyIndex, type Read } from '../dependencies';
import type { Environment } from '../environment';
import { digestOf, sideOf, type HookCall } from '../hooks/containment';
import { RunContext } from '../hooks/context';
import type { HookError } from '../hooks/hook-error';
import { Retries } from '../hooks/retries';
import { runsIn } from '../scope/scope';
import { NOT_RUN, Source, type Run, type Task } from '../task';
import { gather, runWithoutFaultyShares } from './faulty-shares';
import { LoopBreaker, milder, type Cause } from './loop-breaker';
import { runTask } from './run';
import { SourceSet } from './source-set';
import { SourceTracker } from './source-tracker';
import { isHeldForHook } from './termination';

export interface UpdateOptions {
  readonly now: Date;
  /** Whether the share of a source that is no longer among the sources is kept all the same. */
  readonly keepsShare: (sourceSet: SourceSet, source: string) => boolean;
  readonly isPaused: (source: Source) => boolean;
  /** Whether `isPaused` may have other answers than last time. */
  readonly pausesChanged: boolean;
  /** Whether to wait for every run, although there is a background. */
  readonly waitsForAll: boolean;
  readonly onProgress?: (done: number, total: number) => void;
}

type RunOptions = Pick<UpdateOptions, 'now' | 'onProgress'>;

interface Finished {
  readonly run: Run;
  readonly generator: Generator;
  readonly cause: Cause;
  readonly secretsRead: readonly KubeObject[];
}

export class Scheduler {
  readonly sourceSets: readonly SourceSet[];
  readonly breaker = new LoopBreaker();
  private readonly sources: SourceTracker;
  private readonly index = new DependencyIndex<Task>();
  private readonly dirty = new Map<Task, Cause>();
  /** The tasks whose generator has called `runAgainAt`. */
  private readonly timed = new Set<Task>();
  private readonly retries = new Retries<Task>();
  private readonly backlog: Backlog<Task, Finished>;
  /** Of the runs that have started and are not recorded yet. Their contexts would keep all their constructs in memory. */
  private readonly readsSoFar = new Map<Task, readonly Read[]>();

  constructor(
    generators: readonly Generator[],
    private readonly environment: Environment,
  ) {
    this.backlog = new Backlog(environment.background);
    environment.hooks.onLateError = (call, error) => this.failLate(call, error);
    this.sourceSets = generators.map(
      (generator) => new SourceSet(generator, environment.settings, environment.hooks, generators),
    );
    this.sources = new SourceTracker(this.sourceSets, environment, {
      mark: (task, cause) => this.mark(task, cause),
      forget: (task) => this.forget(task),
    });
  }

  /** When a task is next due to run although nothing has changed. */
  get wakeAtMs(): number | undefined {
    return earliest([this.retries.nextMs, ...Array.from(this.timed, ({ run }) => run.wakeAtMs)]);
  }

  /** Call it before noting changes, so that a run that is under way is repeated if it has read what changed. */
  noteReadsSoFar(): void {
    for (const [task, reads] of this.readsSoFar) this.index.set(task, [...reads]);
  }

  /** Returns whether the change is to a source, or to something that a run has read. */
  noteChange(change: StoreChange, cause: Cause): boolean {
    const readers = [...this.index.affectedBy(change)];
    for (const task of readers) this.mark(task, cause);
    return this.sources.noteChange(change, cause) || readers.length > 0;
  }

  isInput(change: StoreChange): boolean {
    const [reader] = this.index.affectedBy(change);
    return reader !== undefined || this.sources.isInput(change);
  }

  /** Someone else changed a file of the output. */
  noteEdit(path: string): void {
    for (const task of this.index.readersOfFile(path)) this.mark(task);
  }

  /** Something has changed that all output depends on. */
  markAll(): void {
    for (const { sources } of this.sourceSets)
      for (const { tasks } of sources.values()) for (const task of tasks) this.mark(task);
  }

  /** Moves sources from one version of their generator to another. Those that move run again. */
  setVersions(sourceSet: SourceSet, versionByWave: SourceSet['versionByWave']): void {
    sourceSet.versionByWave = versionByWave;
    this.sources.review(sourceSet);
  }

  /** Runs what is due, and returns the tasks whose runs have finished. */
  async update(options: UpdateOptions): Promise<Task[]> {
    const { backlog, sourceSets } = this;
    const sinceMs = options.waitsForAll ? undefined : performance.now();
    const late = this.recordFinished(options);
    for (const task of this.timed) {
      if (Number(task.run.wakeAtMs) <= options.now.getTime() && this.timed.delete(task)) this.mark(task);
    }
    for (const task of this.retries.takeDue(options.now)) this.retry(task);
    const doubtful = options.pausesChanged
      ? sourceSets.flatMap(({ sources }) => [...sources.values()])
      : Array.from(this.dirty.keys(), ({ source }) => source);
    for (const source of doubtful) this.notePause(source, options);
    if (options.waitsForAll) for (const task of this.dirty.keys()) backlog.unqueue(task);

    // Sources decide which parts there are, and aggregates need every share, so there are three waves.
    const wave = (due: (task: Task) => boolean): Promise<Task[]> => this.runDue(due, options, sinceMs);
    const sources = await wave(({ part, source }) => part === undefined && source.name !== ALL_SOURCES);
    const parts = await wave(({ part, source }) => part !== undefined && !backlog.has(source.task));
    const { catchingUp } = this.progress();
    for (const sourceSet of sourceSets) {
      const { generator, sources } = sourceSet;
      if (generator.type !== 'aggregate' || !runsIn(generator, this.environment.settings)) continue;
      const whole = sources.get(ALL_SOURCES) ?? new Source(generator, ALL_SOURCES);
      if (!sources.has(ALL_SOURCES)) this.environment.inventory.noteRun(whole.task);
      sources.set(ALL_SOURCES, whole);
      this.notePause(whole, options);
      if (!catchingUp.has(generator.name)) await this.gather(sourceSet, whole, options);
    }
    const wholes = await wave(({ source }) => source.name === ALL_SOURCES && source.gathered !== undefined);
    return [...late, ...sources, ...parts, ...wholes];
  }

  /** Runs only what is due for the terminating sources that need no output. Returns those that may be released. */
  async updateTerminating(now: Date): Promise<Source[]> {
    const isLeaving = ({ part, source: { object, generator } }: Task): boolean =>
      part === undefined && !!object && isTerminating(object) && !isHeldForHook(generator, object);
    for (const task of this.retries.takeDue(now)) this.retry(task);
    await this.runDue(isLeaving, { now }, performance.now());
    const sources = this.sourceSets.flatMap(({ sources }) => [...sources.values()]);
    return sources.filter(
      ({ task }) => isLeaving(task) && task.run.releases?.length && !this.dirty.has(task) && !this.backlog.has(task),
    );
  }

  /** The sources whose latest input has no recorded run, and the generators with runs that have not even started. */
  progress(): { pending: Set<Source>; catchingUp: Set<string> } {
    const unfinished = [...this.dirty.keys(), ...this.backlog.keys()];
    const queued = unfinished.filter((task) => this.backlog.isQueued(task));
    return {
      pending: new Set(unfinished.map(({ source }) => source)),
      catchingUp: new Set(queued.map(({ provenance }) => provenance.generator)),
    };
  }

  private mark(task: Task, cause?: Cause): void {
    this.environment.inventory.reopen(task);
    if (this.breaker.holds(task, cause)) return;
    this.dirty.set(task, this.dirty.has(task) ? milder(task, this.dirty.get(task), cause) : cause);
    // A change does not wait for its turn in an old batch.
    this.backlog.unqueue(task);
  }

  private sourceSetOf(name: string): SourceSet | undefined {
    return this.sourceSets.find(({ generator }) => generator.name === name);
  }

  private notePause(source: Source, { isPaused }: UpdateOptions): void {
    if (source.paused === isPaused(source)) return;
    source.paused = !source.paused;
    this.mark(source.task);
  }

  private failLate({ generator, side, source: name, part, input }: HookCall, error: HookError): void {
    const source = this.sourceSetOf(generator)?.sources.get(name);
    const task = part === undefined ? source?.task : source?.parts.get(part);
    if (!task || side !== sideOf(task.source.generator) || (source?.object && digestOf(source.object) !== input))
      return;
    task.lateError = error;
    this.mark(task);
    this.environment.background?.onReady();
  }

  private retry(task: Task): void {
    this.mark(task);
    this.sources.reconsider(task.source);
  }

  private forget(task: Task): void {
    this.environment.inventory.forget(task);
    this.index.delete(task);
    this.dirty.delete(task);
    this.timed.delete(task);
    this.retries.forget(task);
    this.backlog.drop(task);
    this.readsSoFar.delete(task);
  }

  private async runDue(due: (task: Task) => boolean, options: RunOptions, sinceMs?: number): Promise<Task[]> {
    const { environment, backlog } = this;
    const batch = [...this.dirty.keys()].filter((task) => due(task) && !backlog.has(task));
    // Bad sources that are neighbours must not look like a generator that crashes for every source.
    if (environment.hooks.containment?.hasBans) shuffle(batch);
    let done = 0;
    const job = async (task: Task): Promise<Finished> => {
      const cause = this.dirty.get(task);
      const { generator } = task.source;
      const { gathered } = task.source;
      const secretsRead: KubeObject[] = [];
      const runWith = async (shares?: readonly Share<unknown>[]): Promise<Run> => {
        const context = new RunContext(environment, generator, task, options.now);
        context.admitted = shares;
        this.readsSoFar.set(task, context.reads);
        const run = await runTask(task, environment, context);
        secretsRead.push(...context.inputs.filter(isSecret));
        return run;
      };
      this.dirty.delete(task);
      const run = await (gathered ? runWithoutFaultyShares(gathered, environment, runWith) : runWith());
      options.onProgress?.(++done, batch.length);
      return { run, generator, cause, secretsRead };
    };
    await backlog.run(
      batch.map((task) => [task, () => job(task)]),
      sinceMs,
    );
    return this.recordFinished(options);
  }

  /** Only here does a task get its new run, so none changes while a round is being planned. */
  private recordFinished({ now }: RunOptions): Task[] {
    const finished = this.backlog.take();
    for (const [task, { run, generator, cause, secretsRead }] of finished) {
      this.readsSoFar.delete(task);
      // An earlier one in this list may have been its source, and have dropped it.
      if (task.part !== undefined && task.source.parts.get(String(task.provenance.part)) !== task) continue;
      // The source has changed version meanwhile, and is due again. A version that has stopped must write no more.
      if (generator !== task.source.generator) continue;
      task.ranOn = generator;
      const whole = this.sourceSetOf(task.provenance.generator)?.sources.get(ALL_SOURCES);
      if (whole && run.share !== undefined && !sameJson(task.run.share, run.share)) this.mark(whole.task, cause);
      this.record(task, this.breaker.check(task, run, cause, secretsRead));
      this.retries.note(task, task.run.error, now);
    }
    return [...finished.keys()];
  }

  private record(task: Task, run: Run): void {
    // What is known of an emitted object, such as its ciphertext, is remembered by identity.
    const unchanged = task.run !== NOT_RUN && sameJson(task.run.emitted, run.emitted);
    task.run = unchanged ? { ...run, emitted: task.run.emitted } : run;
    this.index.set(task, run.reads);
    this.environment.inventory.noteRun(task);
    if (run.wakeAtMs === undefined) this.timed.delete(task);
    else this.timed.add(task);
    if (task === task.source.task) this.sources.splitIntoParts(task.source, this.breaker.latestOf(task));
  }

  private async gather(sourceSet: SourceSet, whole: Source, { keepsShare, now }: UpdateOptions): Promise<void> {
    const { environment } = this;
    try {
      const before = whole.gathered?.shares;
      whole.gathered = await gather(sourceSet, environment, now, (name) => keepsShare(sourceSet, name));
      if (!sameJson(before, whole.gathered.shares) && !this.dirty.has(whole.task)) this.mark(whole.task);
    } catch (error) {
      this.forget(whole.task);
      whole.gathered = undefined;
      whole.task.run = { ...NOT_RUN, outcome: blocked('ReadFailed', messageOf(error)) };
      environment.inventory.noteRun(whole.task);
    }
  }
}

function shuffle(tasks: Task[]): void {
  const places = new Map(tasks.map((task) => [task, Math.random()]));
  tasks.sort((a, b) => Number(places.get(a)) - Number(places.get(b)));
}

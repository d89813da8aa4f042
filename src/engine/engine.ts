import { namesOf } from '../api/define';
import type { Generator } from '../api/generator';
import { DeriveError } from '../errors';
import { capabilitiesPath, ChartClusters } from '../helm/clusters';
import { compareText, sameJson } from '../json';
import type { StoreChange } from '../kube/store';
import type { OutputFiles } from '../output/destination';
import type { Encryption } from '../output/encryption';
import { isReadByApplier } from '../output/layout';
import { PreviousOutput } from '../output/previous-output';
import type { Provenance } from '../output/provenance';
import { pauseOfSource, type Control } from '../output/records/control';
import { DROPPED_FILE } from '../output/records/dropped-recipients';
import { checkOrigin, recordedOrigin, recordedShards } from '../output/records/marker';
import { checkShardCount } from '../output/shards';
import { earliest } from '../time';
import type { Background } from './backlog';
import type { Emitted } from './emitted';
import { existenceOf } from './dependencies';
import type { Environment } from './environment';
import { ChecksumKeys } from './hooks/checksum-keys';
import type { Containment } from './hooks/containment';
import { randomSecret } from './hooks/kept-secrets';
import { KeyRetries } from './hooks/key-retries';
import { Retries } from './hooks/retries';
import { HookRunner } from './hooks/runner';
import { StoreReader } from './hooks/store-reader';
import type { Input } from './input';
import { Inventory } from './inventory/inventory';
import { Pauses } from './inventory/pauses';
import { Deletions } from './observe/deletions';
import { stuckAtMs, type Feedback } from './observe/feedback';
import { Live } from './observe/live';
import { VERDICT_PATH, type Observation } from './observe/observation';
import { Observer } from './observe/observer';
import { Recreations } from './observe/recreations';
import { Strays } from './observe/strays';
import { Advice } from './plan/advice';
import { Edits } from './plan/edits';
import type { Change, Plan } from './plan/plan';
import { plan } from './plan/planner';
import { SecretFiles } from './plan/validate/encrypt';
import { Rollouts } from './rollout/rollouts';
import type { Settings } from './settings';
import { targetPatches, type TargetPatch } from './status/target-patches';
import type { SourceState } from './status/state';
import { StatusTracker } from './status/tracker';
import { Scheduler } from './synth/scheduler';
import { sourceSetsByName, type SourceSet } from './synth/source-set';
import { SteadyCharts } from './synth/steadiness';
import type { Source, Task } from './task';

export interface EngineProps {
  readonly generators: readonly Generator[];
  readonly settings: Settings;
  /** It must hold `watchSpecsOf(generators, settings)`. */
  readonly input: Input;
  readonly encryption?: Encryption;
  readonly newSecret?: Environment['newSecret'];
  /** Without it, a generator that loops or ends the process takes the engine along. */
  readonly containment?: Containment;
  readonly background?: Background;
}

export interface RoundOptions {
  readonly now: Date;
  readonly allowDeletes?: boolean;
  /** The files on the base branch, when the previous output is only proposed. */
  readonly merged?: OutputFiles;
  /** The files as the `reverts` request has them. What says the same as this round would is not written anew. */
  readonly proposedReverts?: OutputFiles;
  /** What the applier says, where it is being read. */
  readonly feedback?: Feedback;
  /** Plan as if the roll-outs of these generators had reached their last wave. Such a round is only for showing. */
  readonly allWaves?: readonly string[];
  /** A sidecar that is no shard takes the place of all shards. A command without `--shard` only stands in for them. */
  readonly isSidecar?: boolean;
  readonly onProgress?: (done: number, total: number) => void;
}

export interface Round extends Plan {
  /** The tasks that ran. All others were answered from their last run. */
  readonly ran: readonly Task[];
  /** The sources whose run is not finished. The plan has their last one, and a later round the new one. */
  readonly pending: ReadonlySet<Source>;
  readonly now: Date;
  readonly merged?: OutputFiles;
}

/**
 * Derives the changes that bring an output directory up to date with the input. Runs are kept from round to
 * round, but only as a cache: a new engine comes to the same plan. Call one method at a time.
 */
export class Engine {
  private readonly environment: Environment;
  private readonly secretFiles: SecretFiles;
  private readonly scheduler: Scheduler;
  private readonly rollouts: Rollouts;
  private readonly advice = new Advice();
  private readonly pauses = new Pauses();
  private readonly strays: Strays;
  private readonly recreations: Recreations;
  private readonly statuses: StatusTracker;
  private readonly adoptRetries = new Retries<Task>();
  private readonly keyRetries: KeyRetries;
  private readonly sourceSetsByName: ReadonlyMap<string, SourceSet>;
  private readonly edits = new Edits();
  /** The store's `unseenDeletions` at the last `catchUp`. Unset while the files may come from a newer view than ours. */
  private caughtUpAt?: number;
  /** Whether the input has changed, since the last round began, in anything that was read. */
  private isOutdated = false;
  /** Whether the scheduler has yet to hear that the pauses have changed. */
  private pausesChanged = false;
  /** When an applier that waits will count as stuck. */
  private stuckAtMs?: number;

  constructor(private readonly props: EngineProps) {
    const { generators, settings, input, encryption, background, newSecret = randomSecret } = props;
    const previous = new PreviousOutput(encryption);
    this.keyRetries = new KeyRetries(encryption);
    const live = new Live(input, generators, settings);
    const hooks = new HookRunner(settings.generatorTimeoutMs, props.containment, input.store);
    this.secretFiles = new SecretFiles(encryption, settings.plaintextSecrets, previous);
    const observer = new Observer(live, previous, settings, (secret, current) =>
      this.secretFiles.remembered(secret, current),
    );
    this.environment = {
      input,
      live,
      observer,
      deletions: new Deletions(live, generators),
      inventory: new Inventory(input, previous),
      checksumKeys: new ChecksumKeys(previous, newSecret, (secret) => this.secretFiles.encrypt(secret)),
      reader: new StoreReader(input),
      previous,
      hooks,
      charts: new SteadyCharts(previous),
      chartClusters: new ChartClusters(
        (cluster) => (cluster === undefined ? input : input.targets?.get(cluster))?.capabilities,
        settings.kubernetesVersion,
      ),
      settings,
      newSecret,
      background,
    };
    // The scheduler starts from all that is in the store.
    input.store.takeChanges();
    this.scheduler = new Scheduler(generators, this.environment);
    this.rollouts = new Rollouts(this.scheduler, this.environment);
    this.strays = new Strays(this.environment.observer);
    this.recreations = new Recreations(live);
    this.sourceSetsByName = sourceSetsByName(this.scheduler.sourceSets);
    this.statuses = new StatusTracker(this.environment, this.scheduler.breaker, this.sourceSetsByName);
    const finalizing = generators.find((each) => each.type === 'generator' && each.finalize);
    if (finalizing && settings.patchDelivery !== 'carrier')
      throw new DeriveError(
        `generator ${finalizing.name} has "finalize", which needs --patch-delivery carrier; pass that`,
      );
    for (const name of Object.keys(settings.guards)) {
      if (!generators.some((each) => each.name === name)) {
        throw new DeriveError(
          `guards.${name} names no generator; use one of ${generators.map((g) => g.name).join(', ')}`,
        );
      }
    }
  }

  /** For hooks that are called outside a round. */
  get hooks(): HookRunner {
    return this.environment.hooks;
  }

  /** When a generator has asked to run again, a hook that failed is to be retried, or a roll-out is to move on. */
  get wakeAtMs(): number | undefined {
    return earliest([
      this.scheduler.wakeAtMs,
      this.adoptRetries.nextMs,
      this.keyRetries.nextMs,
      this.statuses.wakeAtMs,
      this.rollouts.wakeAtMs,
      this.stuckAtMs,
    ]);
  }

  /** Plans against `files`. It writes nothing, so it can be called again when the write fails. */
  async round(files: OutputFiles, options: RoundOptions): Promise<Round> {
    const { input } = this.props;
    const round = await this.planOnce(files, options);
    // Another writer may know of sources that we have not heard of, whose files would look ownerless. And a deletion
    // that no watch saw may have left orphans, while the watch of those is behind.
    const mayBeBehind = this.caughtUpAt !== input.store.unseenDeletions;
    if (!mayBeBehind || !input.catchUp || !round.changes.some(undoesEarlierWork)) return round;
    await input.catchUp();
    this.caughtUpAt = input.store.unseenDeletions;
    return after(round, await this.planOnce(files, options));
  }

  /** How each source of a round stands in the cluster, and the status that it should have. */
  states(round: Round): Promise<SourceState[]> {
    return this.statuses.of(round);
  }

  /** The labels and annotations to put on other objects, or to take off, after a round. */
  targetPatches(round: Round): TargetPatch[] {
    return targetPatches(this.props.generators, round, this.environment);
  }

  /** Takes the reasons why those cannot be written, by the `idKey` of the target, for the sources that wait for them. */
  notePatchProblems(problems: ReadonlyMap<string, string>): void {
    const { observer } = this.environment;
    if (!sameJson([...observer.patchProblems], [...problems])) this.statuses.noteVerdict();
    observer.patchProblems = new Map(problems);
  }

  /** How one accepted object stands in the cluster. */
  observe(emitted: Emitted): Promise<Observation> {
    return this.environment.observer.observe(emitted);
  }

  /** Takes in the changes of the input, and says whether any of them gives a round something to do. */
  needsRound(): boolean {
    this.noteInput();
    return this.isOutdated;
  }

  /** In place of a round while the output cannot be read: the sources whose finalizers may come off. */
  async releases(now: Date): Promise<Source[]> {
    this.noteInput();
    return this.scheduler.updateTerminating(now);
  }

  /** Whether a change is to a source, or to something that a generator has looked up. */
  isInput(change: StoreChange): boolean {
    return this.scheduler.isInput(change);
  }

  /** Whether `--namespace` or `--selector` leaves a source to others, as of the last round. */
  isOutOfScope({ generator, source }: Provenance): boolean {
    return this.sourceSetsByName.get(generator)?.excludes(source) ?? false;
  }

  private async planOnce(files: OutputFiles, options: RoundOptions): Promise<Round> {
    const { scheduler, rollouts } = this;
    const { input } = this.props;
    checkOrigin(recordedOrigin(files) ?? input.origin, input.origin);
    checkShardCount(files, this.props.settings.shard);
    const { control, hasChanged } = this.pauses.read(files);
    if (hasChanged) this.environment.inventory.reopenAll();
    this.pausesChanged ||= hasChanged;

    scheduler.noteReadsSoFar();
    this.noteFiles(files);
    this.noteInput();
    this.noteApplier(options);
    this.isOutdated = false;
    this.environment.live.beginRound();
    await rollouts.resume(options.now, options.allWaves);
    let round = await this.runAndPlan(control, options);
    // A wave that begins or stops is planned at once. So a version that fails in its first run writes nothing at all.
    while (!options.allWaves && (await rollouts.advance(round))) {
      round = after(round, await this.runAndPlan(control, options));
    }
    this.keyRetries.endRound(options.now);
    this.environment.deletions.sweep(round.changes.length + round.held.length === 0);
    const changes = [...round.changes, ...(await rollouts.record(round))].sort((a, b) => compareText(a.path, b.path));
    return { ...round, changes: this.edits.withRepairs(changes), rollouts: rollouts.statuses() };
  }

  /** A plan that has asked for objects outside the scope is made again once they have been read. */
  private async runAndPlan(control: Control, options: RoundOptions): Promise<Round> {
    const round = await this.runAndPlanOnce(control, options);
    if (!(await this.environment.live.widen())) return round;
    this.noteInput();
    return after(round, await this.runAndPlan(control, options));
  }

  private async runAndPlanOnce(control: Control, options: RoundOptions): Promise<Round> {
    const { now, allowDeletes = false, merged, proposedReverts, onProgress, isSidecar } = options;
    const { scheduler, secretFiles, sourceSetsByName } = this;
    const { input, settings, live, previous } = this.environment;
    const ran = await scheduler.update({
      now,
      onProgress,
      pausesChanged: this.pausesChanged,
      // An approval is good for one round, which must therefore see all that it approves.
      waitsForAll: allowDeletes || control.approved.length > 0,
      isPaused: ({ task, generator }) =>
        control.paused.length > 0 && pauseOfSource(control, task.provenance, namesOf(generator)) !== undefined,
      keepsShare: (sourceSet, source) =>
        sourceSet.unknown(source) !== undefined ||
        (!allowDeletes &&
          (sourceSet.mayExistOutside(source, live) || Boolean(input.incomplete?.length || input.lookalike?.(source)))),
    });
    this.pausesChanged = false;
    const { pending, catchingUp } = scheduler.progress();
    // Validation asks `adopt` in every round, so a retry needs no more than a round.
    this.adoptRetries.takeDue(now);
    const inputs = {
      ...this.environment,
      now,
      retries: this.adoptRetries,
      secretFiles,
      strays: this.strays,
      sourceSets: scheduler.sourceSets,
      sourceSetsByName,
      catchingUp,
      control,
      shardCount: settings.shard?.count ?? (isSidecar ? undefined : recordedShards(previous.files)) ?? 1,
      stagings: this.rollouts.stagings,
      merged,
      proposedReverts,
      feedback: this.environment.observer.feedback,
    };
    const planned = await plan(inputs, this.advice, { allowDeletes });
    return { ...planned, ran, pending, now, merged };
  }

  private noteInput(): void {
    const { input, live, inventory, deletions } = this.environment;
    this.scheduler.noteReadsSoFar();
    for (const cluster of this.environment.chartClusters.takeChanged()) {
      this.scheduler.noteEdit(capabilitiesPath(cluster));
      this.isOutdated = true;
    }
    for (const change of input.store.takeChanges()) {
      const cause = this.scheduler.breaker.causeOf(change);
      this.strays.noteChange(change);
      this.recreations.noteChange(change);
      const wasRead = [
        this.scheduler.noteChange(change, cause),
        inventory.noteChange(change),
        live.noteChange(change),
        deletions.noteChange(change),
        this.statuses.noteChange(change, cause),
        this.props.generators.some(({ patches }) => patches?.some(({ id }) => id === change.kindId)),
      ];
      this.isOutdated ||= wasRead.includes(true);
    }
  }

  private noteApplier({ feedback: heard, merged, now }: RoundOptions): void {
    const { observer, previous } = this.environment;
    const feedback = heard && this.recreations.withWaits(heard, merged ?? previous.files);
    const { feedback: before, hazards } = observer;
    observer.hear(feedback, merged);
    if (!sameJson(observer.hazards, hazards)) this.scheduler.markAll();
    if (Number(this.stuckAtMs) <= now.getTime()) this.statuses.noteVerdict();
    this.stuckAtMs = earliest(feedback?.verdicts.map(stuckAtMs).filter((ms) => Number(ms) > now.getTime()) ?? []);
    if (feedback === before) return;
    this.scheduler.noteEdit(VERDICT_PATH);
    this.statuses.noteVerdict();
  }

  private noteFiles(files: OutputFiles): void {
    const { previous, inventory } = this.environment;
    for (const delta of previous.update(files)) {
      const { path, text, before } = delta;
      inventory.noteFile(delta);
      this.strays.noteFile(delta);
      this.statuses.noteFile(path);
      if (text === undefined || before === undefined) this.scheduler.noteEdit(existenceOf(path));
      if (this.edits.wasReverted(path)) this.scheduler.noteEdit(path);
      // Entries that are not read come and go unnoticed.
      if (typeof (text ?? before) !== 'string' || !this.edits.isTheirs(path, text)) continue;
      this.scheduler.noteEdit(path);
      this.caughtUpAt = undefined;
      // Somebody else's manifest may define any of our objects a second time.
      if (path === DROPPED_FILE || (isReadByApplier(path) && previous.at(path)?.type === 'foreign'))
        inventory.reopenAll();
    }
  }
}

/** A round that was planned again counts the work of both plans. */
function after(first: Round, second: Round): Round {
  const both = (tasksOf: (round: Round) => readonly Task[]): Task[] => [...new Set([first, second].flatMap(tasksOf))];
  return { ...second, ran: both(({ ran }) => ran), planned: both(({ planned }) => planned) };
}

function undoesEarlierWork({ action }: Change): boolean {
  return action === 'removed' || action === 'retiring' || action === 'repaired';
}

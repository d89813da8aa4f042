// The sidecar's work while it leads: a round after every change, until it is told to stop.
import { writesStatus } from '../api/define';
import type { Generator } from '../api/generator';
import type { Outcome } from '../api/outcomes';
import type { Engine, Round, Source, SourceState } from '../engine';
import { DeriveError } from '../errors';
import { withoutStatus } from '../kube/objects';
import { sameContent, type ObjectStore, type StoreChange } from '../kube/store';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { OtherShardCount } from '../output/shards';
import type { ApplierReader } from '../run/applier';
import { deliverRound, type Delivery } from '../run/deliver';
import type { OpenDestination } from '../run/destination';
import { Backoff } from '../time';
import type { ClusterWriter } from '../writeback/cluster-writer';
import { Journal } from './journal';
import type { Metrics } from './metrics';
import type { Schedule } from './schedule';
import type { Health } from './server';

export interface LoopProps {
  readonly schedule: Schedule;
  readonly generators: readonly Generator[];
  readonly engine: Engine;
  readonly store: ObjectStore;
  readonly open: OpenDestination;
  /** Undefined with `--applier none`, or without a repository. */
  readonly applier?: Pick<ApplierReader, 'feedback'>;
  /** Undefined with `--read-only`. */
  readonly writer: ClusterWriter | undefined;
  readonly minPushIntervalMs: number;
  readonly pollIntervalMs: number;
  /** Good for the first round that is written. */
  readonly allowDeletes: boolean;
  readonly health: Health;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** How soon a round follows a change to nothing but a source's status, which is mostly our own write coming back. */
const STATUS_ECHO_MS = 1000;
/** How soon a source is tried again that failed on something that sends no event, such as a dry run. Such a round also repeats its Event. */
const RECHECK_MS = 60_000;
/** A token that has expired may still allow reading, so the right to push is tried on every tenth poll. */
const POLLS_PER_PUSH_CHECK = 10;

/** `push to` is the trial of a push, and `write` a real one. */
type Activity = 'read' | 'write' | 'push to';

export class Loop {
  private readonly schedule: Schedule;
  private readonly journal: Journal;
  private readonly backoff = new Backoff({ minMs: 500, maxMs: 30_000 });
  private allowDeletes: boolean;
  private round?: Round;
  private drifted = new Set<Source>();
  private nextPushMs = 0;
  private nextPollMs = 0;
  private pollsUntilPushCheck = 1;
  /** Whether the last round had changes that are not written yet. */
  private behind = false;
  /** Whether the engine is in use, or has yet to be, so that it cannot be asked what a change means. */
  private isBusy = true;
  private isUnsifted = false;
  /** Why each activity last failed, until it succeeds. */
  private readonly trouble = new Map<Activity, string>();

  constructor(private readonly props: LoopProps) {
    this.schedule = props.schedule;
    this.journal = new Journal(props.log);
    this.allowDeletes = props.allowDeletes;
  }

  /** After `stop`, changes that are already known are still pushed. After `lost`, nothing is. */
  async run(stop: AbortSignal, lost: AbortSignal): Promise<void> {
    const { schedule } = this;
    const { engine, store, writer } = this.props;
    const ended = AbortSignal.any([stop, lost]);
    store.onChange = (change) => {
      if (change && this.isStatusEcho(change)) schedule.at(performance.now() + STATUS_ECHO_MS);
      else if (change && engine.isInput(change)) schedule.changed();
      else if (change) this.sift();
      else schedule.noticed();
    };
    if (writer) writer.onRetry = () => schedule.at(performance.now() + STATUS_ECHO_MS);

    while (!ended.aborted && !(await this.poll(lost))) await this.releaseUntilNextPoll(ended);
    let due = true;
    while (!ended.aborted) {
      if (due) await this.step(lost);
      this.isBusy = false;
      if (this.isUnsifted) this.sift();
      if (performance.now() >= this.nextPollMs && !ended.aborted && (await this.poll(lost))) await this.checkPush(lost);
      due = await schedule.next(this.nextPollMs, ended);
    }
    if (!lost.aborted && this.round && (schedule.isChanged || this.behind)) {
      this.nextPushMs = 0;
      await this.step(lost);
    }
  }

  /** Asks for a round if something has changed that the last one read. A list's changes are all in by then. */
  private sift(): void {
    this.isUnsifted = true;
    if (!this.round) return this.schedule.noticed();
    queueMicrotask(() => {
      if (this.isBusy || !this.isUnsifted) return;
      this.isUnsifted = false;
      if (this.props.engine.needsRound()) this.schedule.noticed();
    });
  }

  /** Nothing can be planned before the output has been read once, but deletions need not wait for that. */
  private async releaseUntilNextPoll(ended: AbortSignal): Promise<void> {
    const { engine, writer, schedule } = this.props;
    do {
      schedule.reset();
      const sources = await engine.releases(new Date());
      if (!ended.aborted) writer?.offerReleases(sources);
    } while (!ended.aborted && performance.now() < this.nextPollMs && (await schedule.next(this.nextPollMs, ended)));
  }

  /** Looks for other people's commits, and says what it found. Undefined if it could not look. */
  private async poll(lost: AbortSignal): Promise<'changed' | 'same' | undefined> {
    const { open, pollIntervalMs } = this.props;
    let found: 'changed' | 'same' | undefined;
    const ok = await this.attempt('read', lost, async () => {
      found = (await open.destination.refresh()) ? 'changed' : 'same';
      if (found === 'changed') this.schedule.changed();
    });
    this.nextPollMs = performance.now() + (ok ? pollIntervalMs : Math.min(pollIntervalMs, this.backoff.next()));
    return found;
  }

  /** Finds out that a push would fail while there is nothing to push. */
  private async checkPush(lost: AbortSignal): Promise<void> {
    const { git } = this.props.open;
    if (!git || --this.pollsUntilPushCheck > 0) return;
    const ok = await this.attempt('push to', lost, () => git.checkPushAccess());
    this.pollsUntilPushCheck = ok ? POLLS_PER_PUSH_CHECK : 1;
  }

  private async step(lost: AbortSignal): Promise<void> {
    const { schedule, journal } = this;
    const { engine, writer, health, metrics } = this.props;
    schedule.reset();
    this.isBusy = true;
    health.roundStartedMs = performance.now();
    const planned = await this.publish(lost);
    // Status and releases go on while git is down.
    if (planned && !lost.aborted) {
      writer?.offerPatches(engine.targetPatches(planned));
      if (writer) engine.notePatchProblems(writer.patchProblems);
      const states = await engine.states(planned);
      if (await this.isOvertaken(states, lost)) return void (health.roundStartedMs = undefined);
      writer?.offer(planned, states);
      metrics.settled(planned, states);
      journal.settled(planned, states);
      health.ready ||= [...planned.pending].every(hasRun);
      await this.reportDrift(states);
      const isFailed = ({ outcome }: Outcome): boolean => outcome === 'failed';
      const failing = states.some(
        ({ result, statusError }) => statusError ?? (isFailed(result) || result.parts.some(isFailed)),
      );
      schedule.atDate(engine.wakeAtMs);
      schedule.at(writer?.retryAtMs);
      if (failing || states.some(({ overdue, source }) => overdue === true || source.task.run.ending))
        schedule.at(performance.now() + RECHECK_MS);
    }
    health.roundStartedMs = undefined;
  }

  /** What looks like drift may be somebody's commit, such as a pin, which the applier has fetched before us. */
  private async isOvertaken(states: readonly SourceState[], lost: AbortSignal): Promise<boolean> {
    const isNews = states.some(({ source, drifted }) => drifted && !this.drifted.has(source));
    return isNews && this.trouble.size === 0 && (await this.poll(lost)) === 'changed';
  }

  /** Flux looks for drift only at its interval, unless it is told. */
  private async reportDrift(states: readonly SourceState[]): Promise<void> {
    const known = this.drifted;
    this.drifted = new Set(states.flatMap(({ source, drifted }) => (drifted ? source : [])));
    if ([...this.drifted].some((source) => !known.has(source))) await this.props.open.announce(undefined);
  }

  /** Plans a round and writes it, unless it is too soon for another push. Returns the plan, if there was one. */
  private async publish(lost: AbortSignal): Promise<Round | undefined> {
    const { engine, open, metrics, minPushIntervalMs } = this.props;
    const mayPush = performance.now() >= this.nextPushMs;
    let round: Round | undefined;
    let plannedMs = 0;
    const plan = async (files: OutputFiles): Promise<Delivery> => {
      const started = performance.now();
      round = undefined;
      this.round = round = await engine.round(files, {
        now: new Date(),
        allowDeletes: this.allowDeletes,
        isSidecar: true,
        merged: open.destination.merged,
        proposedReverts: open.requests?.proposedReverts,
        feedback: await this.props.applier?.feedback(),
      });
      plannedMs = performance.now();
      metrics.planned(round, (plannedMs - started) / 1000);
      lost.throwIfAborted();
      return mayPush ? round : { changes: [] };
    };

    const ok = await this.attempt('write', lost, async () => {
      await deliverRound(open, plan);
      if (round && !mayPush && round.changes.length > 0) return 'postponed';
      this.allowDeletes = false;
      if (!round || round.changes.length === 0) return;
      this.trouble.delete('push to');
      metrics.pushSeconds.observe((performance.now() - plannedMs) / 1000);
      metrics.written(round);
      this.journal.written(round, open.git?.commit);
      this.nextPushMs = performance.now() + minPushIntervalMs;
    });
    // A directory of another origin or format is no outage to sit out.
    if (!ok && !this.round && !lost.aborted) throw new DeriveError(this.trouble.get('write'));
    if (!ok) this.nextPushMs = performance.now() + Math.max(minPushIntervalMs, this.backoff.next());
    this.behind = !ok || (!mayPush && Boolean(round?.changes.length));
    if (this.behind) this.schedule.at(this.nextPushMs);
    return round;
  }

  /** Logs a failure when it begins and when it ends. Work that was postponed says nothing of either. */
  private async attempt(what: Activity, lost: AbortSignal, work: () => Promise<'postponed' | void>): Promise<boolean> {
    const { log, metrics, open } = this.props;
    const { trouble } = this;
    let problem: string | undefined;
    try {
      if ((await work()) === 'postponed') return true;
    } catch (error) {
      if (lost.aborted) return false;
      if (!(error instanceof DeriveError) || error instanceof OtherShardCount) throw error;
      problem = error.message;
    }
    const before = trouble.get(what);
    // A first round that fails ends the program, which reports it.
    if (problem && problem !== before && (what !== 'write' || this.round)) log.error(`${problem} (will retry)`);
    if (!problem && before) log.info(`Can ${what} ${open.destination.location} again`);
    if (problem) trouble.set(what, problem);
    else trouble.delete(what);
    const up = trouble.size === 0;
    metrics.destinationUp.set(Number(up));
    if (up) this.backoff.reset();
    return !problem;
  }

  private isStatusEcho({ kindId, before, after }: StoreChange): boolean {
    if (!before || !after || !this.props.generators.some((each) => writesStatus(each, kindId))) return false;
    return sameContent(withoutStatus(before), withoutStatus(after));
  }
}

function hasRun({ task, parts }: Source): boolean {
  return [task, ...parts.values()].every(({ ranOn }) => ranOn !== undefined);
}

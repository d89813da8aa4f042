// Keeps each source's result current, and asks its generator for the status to write.
import { declaredKinds } from '../../api/define';
import type { Generator } from '../../api/generator';
import type { SourceResult } from '../../api/status';
import { messageOf } from '../../errors';
import { changedFields, sameJson } from '../../json';
import type { KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import { provenanceOf } from '../../output/provenance';
import { earliest } from '../../time';
import { Backlog } from '../backlog';
import { DependencyIndex } from '../dependencies';
import type { Environment } from '../environment';
import type { HookError } from '../hooks/hook-error';
import { RecordedLookups } from '../hooks/lookups';
import { Retries } from '../hooks/retries';
import { VERDICT_PATH } from '../observe/observation';
import type { Plan } from '../plan/plan';
import { milder, type Cause, type LoopBreaker } from '../synth/loop-breaker';
import type { SourceSet } from '../synth/source-set';
import type { Decision, Source } from '../task';
import { withReadiness } from './readiness';
import { Results } from './results';
import { SharedSources } from './shared-sources';
import type { SourceState } from './state';
import { statusPatch } from './status-patch';

/** Longer than Argo CD and Flux take to notice a commit by polling. */
export const OVERDUE_MS = 5 * 60_000;

interface Remembered {
  readonly state: SourceState;
  readonly decisions: readonly Decision[];
  readonly object: KubeObject | undefined;
  readonly generator: Generator;
  /** When it becomes overdue, while it waits for the applier. */
  readonly overdueAtMs?: number;
}

export class StatusTracker {
  private readonly index = new DependencyIndex<Source>();
  private readonly remembered = new Map<Source, Remembered>();
  private readonly stale = new Set<Source>();
  /** Those whose result may have changed with the applier's verdict. If it has not, their state stands. */
  private readonly doubted = new Set<Source>();
  /** Those that have been planned since they were last looked at. */
  private readonly replanned = new Set<Source>();
  /** The sources that wait for the applier or for a pull request. */
  private readonly unapplied = new Map<Source, Remembered>();
  private readonly underWay = new Set<Source>();
  private readonly retries = new Retries<Source>();
  private readonly shared: SharedSources;
  private readonly backlog: Backlog<Source, void>;
  /** Why each source is stale, where a change in the cluster made it so. */
  private readonly causes = new WeakMap<Source, Cause>();

  constructor(
    private readonly environment: Environment,
    private readonly breaker: LoopBreaker,
    private readonly sourceSetsByName: ReadonlyMap<string, SourceSet>,
  ) {
    this.backlog = new Backlog(environment.background);
    this.shared = new SharedSources(
      [...new Set(sourceSetsByName.values())],
      environment.input.store,
      environment.settings,
    );
  }

  /** When a `status` hook that failed is to be called again, or a source becomes overdue. */
  get wakeAtMs(): number | undefined {
    // One that is stale or under way is looked at as soon as its hooks allow.
    const waiting = [...this.unapplied.values()].filter(
      ({ state: { source, overdue } }) => !overdue && !this.stale.has(source) && !this.underWay.has(source),
    );
    return earliest([this.retries.nextMs, ...waiting.map(({ overdueAtMs }) => overdueAtMs)]);
  }

  /** The applier has said something new. */
  noteVerdict(): void {
    for (const source of this.unapplied.keys()) this.doubted.add(source);
    this.noteFile(VERDICT_PATH);
  }

  noteFile(path: string): void {
    for (const source of this.index.readersOfFile(path)) this.stale.add(source);
  }

  /** Returns whether any state depends on what changed. */
  noteChange(change: StoreChange, cause: Cause): boolean {
    const named = [change.before, change.after].flatMap((object) => {
      const from = object && provenanceOf(object);
      return (from && this.sourceSetsByName.get(from.generator)?.sources.get(from.source)) ?? [];
    });
    const readers = new Set([...this.index.affectedBy(change), ...named]);
    for (const source of readers) {
      this.stale.add(source);
      this.causes.set(source, this.causes.has(source) ? milder(source, this.causes.get(source), cause) : cause);
    }
    // What these have read is not in the index yet.
    for (const source of this.underWay) {
      if (declaredKinds(source.generator).some(({ id }) => id === change.kindId)) this.stale.add(source);
    }
    return readers.size + this.underWay.size > 0;
  }

  /**
   * A state is the same object as last time when nothing that it depends on has changed. A source whose hooks have not
   * finished has none.
   */
  async of({
    now,
    decisions,
    pending,
  }: Plan & { readonly now: Date; readonly pending: ReadonlySet<Source> }): Promise<SourceState[]> {
    const { backlog, replanned, remembered } = this;
    for (const [source, { state, overdueAtMs }] of this.unapplied) {
      // A pull request may have been merged since.
      if (overdueAtMs === undefined || (!state.overdue && overdueAtMs <= now.getTime())) this.stale.add(source);
    }
    for (const source of this.retries.takeDue(now)) this.stale.add(source);
    for (const { source } of this.environment.inventory.takeTouched()) replanned.add(source);
    backlog.take();
    const results = new Results(this.environment, now);
    const due = new Map<Source, () => Promise<void>>();
    for (const source of new Set([...replanned, ...this.stale, ...this.doubted])) {
      if (this.underWay.has(source) || (pending.has(source) && decisions.has(source.task))) continue;
      const [decision, ...parts] = source.tasks.flatMap((task) => decisions.get(task) ?? []);
      replanned.delete(source);
      if (decision?.task !== source.task) this.forget(source);
      else if (!this.doubted.has(source) && this.standing(source, [decision, ...parts])) backlog.unqueue(source);
      else due.set(source, () => this.examine(source, decision, parts, results, now));
    }
    await backlog.run(due, performance.now());
    backlog.take();
    const unsettled = new Set([...pending, ...backlog.keys(), ...replanned]);
    const states = Array.from(remembered.values(), ({ state }) => state);
    return this.shared.agreed(unsettled.size > 0 ? states.filter(({ source }) => !unsettled.has(source)) : states);
  }

  private forget(source: Source): void {
    for (const each of [this.remembered, this.unapplied, this.index, this.stale, this.doubted]) each.delete(source);
    this.retries.forget(source);
    this.backlog.drop(source);
  }

  /** A source's last state, unless something other than the verdict has changed for it since. */
  private standing(source: Source, decisions: readonly Decision[]): SourceState | undefined {
    const last = this.stale.has(source) ? undefined : this.remembered.get(source);
    const isSame = last?.generator === source.generator && last.object === source.object;
    return isSame && sameDecisions(last.decisions, decisions) ? last.state : undefined;
  }

  private async examine(
    source: Source,
    decision: Decision,
    partDecisions: readonly Decision[],
    results: Results,
    now: Date,
  ): Promise<void> {
    const decisions = [decision, ...partDecisions];
    const { object, generator } = source;
    const cause = this.causes.has(source) ? this.causes.get(source) : this.breaker.latestOf(source.task);
    const standing = this.standing(source, decisions);
    for (const each of [this.stale, this.doubted, this.causes]) each.delete(source);
    this.underWay.add(source);
    const examined = await results.of(decision, partDecisions);
    const { result, reads, awaits, releases, generation = object?.metadata.generation } = examined;
    if (awaits.has('read')) this.stale.add(source);
    if (standing && sameJson(result, standing.result)) return void this.underWay.delete(source);

    const last = this.remembered.get(source);
    const isSame = last !== undefined && sameDecisions(last.decisions, decisions);
    const overdueAtMs = awaits.has('applier')
      ? ((isSame ? last.overdueAtMs : undefined) ?? now.getTime() + OVERDUE_MS)
      : undefined;
    const overdue = overdueAtMs !== undefined && overdueAtMs <= now.getTime();
    const drifted = isSame && awaits.has('applier') && (last.state.result.applied || last.state.drifted);
    const awaitsPerson = awaits.has('merge') || awaits.has('resume');
    const answer = await this.askStatus(source, result, now);
    const asked = source.kind?.crd ? { ...answer, status: withReadiness({ ...answer, result, generation }) } : answer;
    const state = {
      source,
      result,
      overdue,
      drifted,
      awaitsPerson,
      releases,
      toShare: decisions.find(({ outcome }) => outcome.toShare)?.outcome.toShare,
      generation,
      ...this.unlessUnsettled(source, { ...asked, generation }, cause),
    };
    this.underWay.delete(source);

    const remembered = { state, object, generator, decisions, overdueAtMs };
    this.index.set(source, [...reads, ...(state.statusReads ?? [])]);
    this.remembered.set(source, remembered);
    if (awaits.size > 0) this.unapplied.set(source, remembered);
    else this.unapplied.delete(source);
  }

  private unlessUnsettled(source: Source, asked: Partial<SourceState>, cause: Cause): Partial<SourceState> {
    const { status, statusReads, generation } = asked;
    if (!status || (!cause && !statusReads?.length)) return asked;
    const [change] = changedFields(this.remembered.get(source)?.state.status ?? {}, status, 'status');
    const isIn = (live: KubeObject): boolean => !statusPatch(live, status, generation, new Date(0));
    const statusError = change && this.breaker.checkStatus(source, change.field, cause, isIn);
    return statusError ? { statusError, statusReads } : asked;
  }

  private async askStatus(source: Source, result: SourceResult, now: Date): Promise<Partial<SourceState>> {
    const { generator, object, kind } = source;
    if (generator.type !== 'generator' || !generator.status || !object || !kind) return {};
    const { hooks, reader } = this.environment;
    const lookups = new RecordedLookups(reader, generator, object.metadata.namespace);
    // The status is for the generation that was synthesized, which the store may have moved past.
    const { status: current } = (this.environment.input.store.viewOf(kind).current(object) ?? {}) as {
      status?: unknown;
    };
    try {
      const status = await hooks.status(generator, object, current, result, lookups);
      this.retries.forget(source);
      return { status, statusReads: lookups.reads };
    } catch (error) {
      this.retries.note(source, error as HookError, now);
      return { statusError: messageOf(error), statusReads: lookups.reads };
    }
  }
}

function sameDecisions(a: readonly Decision[], b: readonly Decision[]): boolean {
  const same = (x: Decision, y: Decision | undefined): boolean =>
    x.task === y?.task &&
    sameJson(x.outcome, y.outcome) &&
    x.accepted.length === y.accepted.length &&
    x.accepted.every((emitted, i) => emitted === y.accepted[i]);
  return a.length === b.length && a.every((decision, i) => same(decision, b[i]));
}

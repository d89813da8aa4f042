// What the sidecar tells Prometheus. The alert rules in deploy/ are written against these names.
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Outcome } from '../api/outcomes';
import { isBlocked, type RolloutStatus, type Round, type Source, type SourceState } from '../engine';

const OUTCOMES = ['generated', 'skipped', 'waiting', 'failed'] as const;
const SECONDS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100];

export class Metrics {
  readonly registry = new Registry();
  /** Seconds since each kind's last sign of life. */
  staleness?: () => ReadonlyMap<string, number>;
  failingWrites?: () => number;
  private unpushedSinceMs?: number;
  private unappliedSinceMs = new Map<Source, number>();

  readonly destinationUp = this.gauge('destination_up', 'Whether the last read, write and trial push all worked.');
  readonly pushSeconds = this.histogram('push_duration_seconds', 'Time to commit and push.');
  private readonly synthesisSeconds = this.histogram(
    'synthesis_duration_seconds',
    'Time to evaluate and plan a round.',
  );
  private readonly sources = this.gauge('sources', 'Sources and parts, by how they ended.', ['generator', 'outcome']);
  private readonly refused = this.gauge(
    'refused_sources',
    'Sources and parts with an object that the API server refuses.',
    ['generator'],
  );
  private readonly overdue = this.gauge(
    'overdue_sources',
    'Sources whose output has been in git for 5 minutes, and is not applied.',
  );
  private readonly held = this.gauge('held_changes', 'Changes that wait for approval.', ['generator']);
  private readonly paused = this.gauge('paused', 'Pauses and pins, in git or by annotation.', ['state']);
  private readonly problems = this.gauge('problems', 'Failures of no one source, such as a kind that cannot be read.');
  private readonly stuck = this.gauge(
    'applier_stuck',
    'Is 1 for each thing that stops an applier until a person acts.',
    ['why'],
  );
  private readonly rollouts = {
    state: this.gauge('rollout_state', 'Is 1 for the state that a roll-out is in.', ['generator', 'state']),
    wave: this.gauge('rollout_wave', 'The last wave of a roll-out that has begun, from 1.', ['generator']),
    waves: this.gauge('rollout_waves', 'The waves of a roll-out, with the rest.', ['generator']),
    sources: this.gauge('rollout_sources', 'The sources of a roll-out, by the version that they are on.', [
      'generator',
      'version',
    ]),
    stopped: this.gauge('rollout_stopped', 'Is 1 for a roll-out that has stopped, with the source that stopped it.', [
      'generator',
      'reason',
      'source',
    ]),
  };
  private readonly evaluations = this.counter('evaluations_total', 'Runs of a generator for one source or part.');
  private readonly commits = this.counter('commits_total', 'Rounds that wrote the output.');
  private readonly repairs = this.counter('repairs_total', "Generated files that were restored after someone's edit.");

  constructor(private readonly generators: readonly string[]) {
    collectDefaultMetrics({ register: this.registry });
    const age = (sinceMs: number | undefined): number =>
      sinceMs === undefined ? 0 : (performance.now() - sinceMs) / 1000;
    this.gauge('watch_staleness_seconds', 'Time since the last sign of life of each watch.', ['kind'], (gauge) => {
      gauge.reset();
      for (const [kind, seconds] of this.staleness?.() ?? []) gauge.set({ kind }, seconds);
    });
    this.gauge('failing_writes', 'Sources whose status, patch or Event cannot be written.', [], (gauge) =>
      gauge.set(this.failingWrites?.() ?? 0),
    );
    this.gauge('oldest_unpushed_change_age_seconds', 'Age of the oldest change that is not in git.', [], (gauge) =>
      gauge.set(age(this.unpushedSinceMs)),
    );
    this.gauge('oldest_unapplied_change_age_seconds', 'Age of the oldest output that is not live.', [], (gauge) =>
      gauge.set(age([...this.unappliedSinceMs.values()].reduce((a, b) => Math.min(a, b), performance.now()))),
    );
  }

  planned(round: Round, seconds: number): void {
    this.synthesisSeconds.observe(seconds);
    this.evaluations.inc(round.ran.length);
    this.unpushedSinceMs = round.changes.length > 0 ? (this.unpushedSinceMs ?? performance.now()) : undefined;
  }

  written({ changes }: Round): void {
    this.unpushedSinceMs = undefined;
    this.commits.inc();
    this.repairs.inc(changes.filter(({ action }) => action === 'repaired').length);
  }

  settled({ decisions, held, control, problems, jams, rollouts = [] }: Round, states: readonly SourceState[]): void {
    const counts = new Map(this.generators.map((name) => [name, { generated: 0, skipped: 0, waiting: 0, failed: 0 }]));
    let annotated = 0;
    for (const generator of this.generators) this.refused.set({ generator }, 0);
    for (const { task, outcome } of decisions.values()) {
      const count = counts.get(task.provenance.generator);
      if (count) count[outcome.outcome]++;
      if (isBlocked(outcome, 'refused')) this.refused.inc({ generator: task.provenance.generator });
      if (task.part === undefined && isBlocked(task.run.outcome, 'paused')) annotated++;
    }
    for (const [generator, count] of counts) {
      for (const outcome of OUTCOMES) this.sources.set({ generator, outcome }, count[outcome]);
      const sets = held.filter((set) => set.generator === generator);
      this.held.set({ generator }, sets.flatMap(({ changes }) => changes).length);
    }
    const pinned = control.paused.filter(({ pinnedTo }) => pinnedTo).length;
    this.paused.set({ state: 'paused' }, control.paused.length - pinned + annotated);
    this.paused.set({ state: 'pinned' }, pinned);
    this.problems.set(problems.length);
    this.stuck.reset();
    for (const why of jams) this.stuck.set({ why }, 1);
    this.setRollouts(rollouts);
    this.overdue.set(states.filter(({ overdue }) => overdue).length);

    const isUnapplied = ({ reason }: Outcome): boolean => reason === 'NotApplied';
    const unapplied = states.filter(({ result }) => isUnapplied(result) || result.parts.some(isUnapplied));
    this.unappliedSinceMs = new Map(
      unapplied.map(({ source }) => [source, this.unappliedSinceMs.get(source) ?? performance.now()]),
    );
  }

  /** A replica that does not lead knows nothing of the sources. */
  standBy(): void {
    for (const gauge of [this.sources, this.refused, this.overdue, this.held, this.paused, this.problems, this.stuck])
      gauge.reset();
    this.setRollouts([]);
    this.staleness = this.failingWrites = this.unpushedSinceMs = undefined;
    this.unappliedSinceMs.clear();
    this.destinationUp.set(1);
  }

  private setRollouts(all: readonly RolloutStatus[]): void {
    const gauges = this.rollouts;
    for (const gauge of Object.values(gauges)) gauge.reset();
    for (const { generator, state, wave, waves, stopped } of all) {
      gauges.state.set({ generator, state }, 1);
      gauges.wave.set({ generator }, wave);
      gauges.waves.set({ generator }, waves.length);
      const reached = stopped ? 0 : wave;
      for (const [version, some] of Object.entries({ to: waves.slice(0, reached), from: waves.slice(reached) }))
        gauges.sources.set({ generator, version }, some.flatMap(({ sources }) => sources).length);
      if (stopped) gauges.stopped.set({ generator, reason: stopped.reason, source: stopped.source }, 1);
    }
  }

  private gauge(name: string, help: string, labelNames: string[] = [], collect?: (gauge: Gauge) => void): Gauge {
    const gauge: Gauge = new Gauge({ ...this.named(name, help), labelNames, collect: () => collect?.(gauge) });
    return gauge;
  }

  private counter(name: string, help: string): Counter {
    return new Counter(this.named(name, help));
  }

  private histogram(name: string, help: string): Histogram {
    return new Histogram({ ...this.named(name, help), buckets: SECONDS });
  }

  private named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `cdk8s_derive_${name}`, help, registers: [this.registry] };
  }
}

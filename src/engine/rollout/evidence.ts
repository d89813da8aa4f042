// How the sources of a roll-out stand after a plan, and whether `to` is to blame for those that are not fine.
import type { SourceGenerator } from '../../api/generator';
import { GENERATED } from '../../api/outcomes';
import { shortReason } from '../../appliers/verdict';
import { own, sameJson, sortedJson } from '../../json';
import { isSecret, isTerminating, withoutStatus, type KubeObject } from '../../kube/objects';
import type { OutputFiles } from '../../output/destination';
import { shortHash } from '../../output/layout';
import type { Progress, Stop } from '../../output/records/rollouts';
import { provenanceOf } from '../../output/provenance';
import { inParallel } from '../../parallel';
import { HEALTHY, worstHealth } from '../observe/health';
import { VERDICT_PATH } from '../observe/observation';
import { objectsRead } from '../dependencies';
import type { Environment } from '../environment';
import { obstacleOf, suspensionOf, verdictOn } from '../observe/feedback';
import type { Plan } from '../plan/plan';
import { Results, type Examined } from '../status/results';
import type { Decision, Run, Source } from '../task';
import { isRunaway, outputOf, tasksOf } from './trial';
import { trial } from '../synth/run';
import { isBlocked } from '../blocks';

/** A plan, and the circumstances of its round. */
export interface Planned extends Plan {
  readonly now: Date;
  readonly pending: ReadonlySet<Source>;
  readonly merged?: OutputFiles;
}

export type Condition =
  /** Its output is applied and healthy, or it is meant to have none. */
  | { readonly is: 'healthy' | 'empty' }
  /** It is paused or on its way out, and says nothing of either version. */
  | { readonly is: 'aside' }
  /** It has output in a cluster of which nothing reports. */
  | { readonly is: 'unreported' }
  /** It waits for git, the applier or the end of an outage, for which no version is to blame. */
  | { readonly is: 'waiting'; readonly message: string }
  | { readonly is: 'bad'; readonly reason: Stop['reason']; readonly message: string };

export function isFine({ is }: Condition): boolean {
  return is === 'healthy' || is === 'empty';
}

/** Whether a source was fine on `from` when its wave began, and has not been edited since. */
export function isWitness({ name, object }: Source, { witnesses }: Progress): boolean {
  return object !== undefined && own(witnesses, name) === specDigest(object);
}

const digests = new WeakMap<KubeObject, string>();

/** Changes when a user edits the source. Controllers write the status and much of the metadata, and so does `to`. */
export function specDigest(object: KubeObject): string {
  let digest = digests.get(object);
  if (digest === undefined) {
    const { uid, resourceVersion } = object.metadata;
    const content = isSecret(object) ? { uid, resourceVersion } : { ...withoutStatus(object), metadata: { uid } };
    digests.set(object, (digest = shortHash(sortedJson(content, 'a source has'))));
  }
  return digest;
}

export class Evidence {
  /** What `from` makes of a source, for as long as `to` has not run for it again. */
  private readonly trials = new WeakMap<Source, { readonly runs: readonly Run[]; readonly tried: Source }>();

  constructor(
    private readonly environment: Environment,
    private readonly from: SourceGenerator,
  ) {}

  get seesCluster(): boolean {
    return this.environment.observer.seesCluster;
  }

  async conditionsOf(sources: readonly Source[], plan: Planned): Promise<Map<Source, Condition>> {
    const results = new Results(this.environment);
    const unwritten = new Set(
      [...plan.changes, ...plan.held.flatMap(({ changes }) => changes)].flatMap(({ provenance }) =>
        provenance?.generator === this.from.name ? provenance.source : [],
      ),
    );
    const conditions = new Map<Source, Condition>(sources.map((source) => [source, { is: 'aside' }]));
    await inParallel(sources, async (source) => {
      if (!source.object || isTerminating(source.object)) return;
      const decisions = tasksOf(source).flatMap((task) => plan.decisions.get(task) ?? []);
      const condition = byOutcome(decisions) ?? (await this.inCluster(decisions, unwritten.has(source.name), results));
      conditions.set(source, condition);
    });
    return conditions;
  }

  /**
   * Whether a source that is bad on `to` would have been fine on `from`. A witness was fine, so it is enough that the
   * versions differ for it, unless something that `from` reads has gone wrong since. Any other source may have been
   * broken by its owner, and counts only if the code of `to` fails on an input that the code of `from` accepts.
   */
  async blamesTo(source: Source, isWitness: boolean, now: Date): Promise<boolean> {
    const runs = tasksOf(source).map(({ run }) => run);
    const hasFailed = runs.some(({ outcome }) => outcome.outcome === 'failed');
    if (!source.object || (!isWitness && (!hasFailed || isRunaway(source)))) return false;
    let known = this.trials.get(source);
    if (known?.runs.length !== runs.length || known.runs.some((run, i) => run !== runs[i])) {
      const stored = this.environment.input.store.viewOf(this.from.for).current(source.object) ?? source.object;
      this.trials.set(source, (known = { runs, tried: await trial(this.from, stored, this.environment, now) }));
    }
    const output = outputOf(known.tried);
    const isAccepted = output.outcomes.every((outcome) => outcome === 'generated' || outcome === 'skipped');
    if (!isWitness) return isAccepted;
    // `from` may be failing or waiting only because it sees what `to` has made, such as a Job that has failed.
    if (!isAccepted && !this.looksAtOwnOutput(known.tried)) return false;
    return hasFailed || !sameJson(output, outputOf(source));
  }

  private looksAtOwnOutput(source: Source): boolean {
    const isOwn = (object: KubeObject): boolean => provenanceOf(object)?.source === source.name;
    const reads = tasksOf(source).flatMap(({ run }) => run.reads);
    return reads.some((read) =>
      read.type === 'file' ? read.path === VERDICT_PATH : objectsRead(read, this.environment.input.store).some(isOwn),
    );
  }

  private async inCluster(decisions: readonly Decision[], isUnwritten: boolean, results: Results): Promise<Condition> {
    const waits = decisions.find(({ outcome }) => outcome.outcome === 'waiting');
    const isEmpty = decisions.every(({ accepted }) => accepted.length === 0);
    if (!this.seesCluster) return { is: waits ? 'aside' : isEmpty ? 'empty' : 'healthy' };
    // The message is read both before and after the plan is written.
    if (isUnwritten) return { is: 'waiting', message: 'its changes have yet to reach the cluster' };
    let health = HEALTHY;
    for (const decision of decisions) {
      // A generator that waits may be waiting for what it has emitted so far, and that for the applier.
      const awaits: Examined['awaits'] = new Set();
      const result = await results.resultOf({ ...decision, outcome: GENERATED }, { reads: [], awaits });
      if (awaits.has('report')) return { is: 'unreported' };
      if (awaits.size > 0) return { is: 'waiting', message: result.message.replace(/^Waiting(.*)\.$/s, 'it waits$1') };
      health = worstHealth([health, result.health]);
    }
    const isHealthy = health.state === 'healthy';
    const unknown = isHealthy ? undefined : this.whyUnjudged(decisions);
    if (unknown) return { is: 'waiting', message: unknown };
    if (waits) return bad('Unhealthy', waits, `it waits: ${waits.outcome.message}`);
    if (isHealthy) return { is: isEmpty ? 'empty' : 'healthy' };
    return {
      is: 'bad',
      reason: 'Unhealthy',
      message: `${health.object} ${health.state === 'failed' ? 'has failed' : 'is not healthy'}`,
    };
  }

  /** Only its applier can tell the health of a cluster that is not read. While that cannot, none counts as healthy. */
  private whyUnjudged(decisions: readonly Decision[]): string | undefined {
    const { observer } = this.environment;
    for (const { path } of decisions.flatMap(({ accepted }) => accepted)) {
      const verdict = observer.isOutOfSight(path) ? verdictOn(observer.feedback, path) : undefined;
      if (verdict?.outage) return obstacleOf(verdict);
      if (verdict?.suspended && !verdict.unhealthy) return suspensionOf(verdict);
    }
    return undefined;
  }
}

/** Undefined where the outcomes leave it to the cluster. */
function byOutcome(decisions: readonly Decision[]): Condition | undefined {
  const failed = decisions.find(({ outcome }) => outcome.outcome === 'failed' && !isBlocked(outcome, 'unknown'));
  if (failed) return bad(isBlocked(failed.outcome, 'refused') ? 'Refused' : 'Failed', failed, failed.outcome.message);
  const unknown = decisions.find(({ outcome }) => isBlocked(outcome, 'unknown', 'held'));
  if (unknown) return { is: 'waiting', message: unknown.outcome.message };
  return decisions.some(({ outcome }) => isBlocked(outcome, 'paused', 'leaving')) ? { is: 'aside' } : undefined;
}

function bad(reason: Stop['reason'], { task: { provenance } }: Decision, message: string): Condition {
  const part = provenance.part === undefined ? '' : `part ${provenance.part}: `;
  return { is: 'bad', reason, message: shortReason(part + message) };
}

// The steps of one roll-out: begin a wave, watch it, let it soak, and go on or go back.
import type { Rollout } from '../../api/generator';
import { compareText } from '../../json';
import { shortHash } from '../../output/layout';
import type { Progress, Stop } from '../../output/records/rollouts';
import type { RolloutStatus } from '../plan/plan';
import type { Source } from '../task';
import { isFine, isWitness, specDigest, type Condition, type Evidence, type Planned } from './evidence';
import { codeOf } from './identity';
import type { Waves } from './waves';

/** Where a roll-out stands after a step. */
export interface Step extends Pick<RolloutStatus, 'state' | 'message'> {
  readonly progress: Progress;
  /** When time alone will move it on. */
  readonly wakeAtMs?: number;
}

export interface StepProps {
  readonly rollout: Rollout;
  readonly waves: Waves;
  readonly evidence: Evidence;
  /** Made with the versions that `progress` gives the sources. */
  readonly plan: Planned;
  readonly progress: Progress;
  readonly sources: readonly Source[];
  /** Whether the applier can see the wave that has begun: it is committed, and not only proposed. */
  readonly isReleased: boolean;
}

/** What `approve` takes to let a roll-out go on from where it is, and from nowhere else. */
export function approvalId(name: string, { attempt, wave, stopped, begun }: Progress): string {
  return `${name}-${shortHash(JSON.stringify(['rollout', attempt, wave, Boolean(stopped), begun]))}`;
}

/** The start of an attempt. The witnesses of an earlier one are first to get back to `from`. */
export function freshStart({ to, version }: Rollout, earlier: Progress | undefined, now: Date): Progress {
  const { attempt = 0, witnesses, returningSince = now.toISOString() } = earlier ?? {};
  return { attempt: attempt + 1, wave: 0, version, code: codeOf(to), ...(witnesses && { witnesses, returningSince }) };
}

/** One step, from one plan. */
export class Stepper {
  private progress: Progress;
  private readonly nowMs: number;
  private readonly isApproved: boolean;

  constructor(private readonly props: StepProps) {
    const { plan, progress, rollout } = props;
    this.progress = progress;
    this.nowMs = plan.now.getTime();
    this.isApproved = plan.control.approved.includes(approvalId(rollout.to.name, progress));
  }

  async take(): Promise<Step> {
    const { rollout, plan } = this.props;
    if (this.progress.complete) return this.at('complete', 'every source is on "to"; put it in place of the roll-out');
    if (this.progress.stopped && this.isApproved) {
      this.progress = freshStart(rollout, this.progress, plan.now);
      return this.at('progressing', 'it starts afresh');
    }
    const returnEndsAtMs = await this.watchReturn();
    const { stopped, wave } = this.progress;
    if (stopped) return this.at('stopped', `${stopped.source}: ${stopped.message}`, returnEndsAtMs);
    if (wave > 0) return this.watchWave();
    if (returnEndsAtMs === undefined || this.isApproved) return this.beginNext();
    return this.at('progressing', 'its sources are going back to "from" first', returnEndsAtMs);
  }

  /** Ends the way back once the witnesses are fine again, or their time is up. Until then it returns when that is. */
  private async watchReturn(): Promise<number | undefined> {
    const { evidence, sources, plan, rollout } = this.props;
    const { returningSince } = this.progress;
    if (returningSince === undefined) return undefined;
    const endsAtMs = Date.parse(returningSince) + rollout.timeoutMs;
    const witnesses = sources.filter((source) => isWitness(source, this.progress));
    const conditions = evidence.seesCluster ? [...(await evidence.conditionsOf(witnesses, plan)).values()] : [];
    if (this.nowMs < endsAtMs && conditions.some(({ is }) => is === 'waiting' || is === 'bad')) return endsAtMs;
    this.update({ returningSince: undefined, witnesses: undefined });
    return undefined;
  }

  private async watchWave(): Promise<Step> {
    const { evidence, sources, plan, rollout, waves, isReleased } = this.props;
    const { wave, size } = this.progress;
    const reached = sources.filter(({ generator }) => generator === rollout.to);
    const conditions = [...(await evidence.conditionsOf(reached, plan))].sort(([a], [b]) =>
      compareText(a.name, b.name),
    );

    const harm = await this.harmAmong(conditions);
    this.countUnhealthy(harm !== undefined);
    if (harm) {
      const { unhealthySince, unhealthyMs = 0 } = this.progress;
      const stopsAtMs = Date.parse(String(unhealthySince)) + rollout.timeoutMs - unhealthyMs;
      if (harm.reason !== 'Unhealthy' || this.nowMs >= stopsAtMs) return this.stop(harm);
      if (this.isApproved) return this.beginNext();
      const until = `it stops at ${timeOf(stopsAtMs)} unless that ends`;
      return this.at('progressing', `${harm.source}: ${harm.message}; ${until}`, stopsAtMs);
    }
    if (this.isApproved) return this.beginNext();

    const members = new Set(this.membersOf(wave));
    const isEmpty = !size && members.size === 0;
    const healthy = conditions.flatMap(([source, { is }]) => (is === 'healthy' ? source : []));
    const isTried = healthy.length > 0;
    // Earlier waves do not vouch for this one. Until one of its own sources is healthy, all of them are waited for.
    const isShown = healthy.some((source) => members.has(source));
    const counts = (source: Source): boolean =>
      !isTried || isWitness(source, this.progress) || (!isShown && members.has(source));
    const isLast = wave >= waves.count;
    for (const [source, condition] of conditions) {
      if (condition.is !== 'waiting' || !counts(source)) continue;
      return this.at('progressing', `${source.name}: ${condition.message}`);
    }
    if (!isShown && conditions.some(([source, { is }]) => is === 'unreported' && members.has(source))) {
      return this.at('awaiting-approval', 'nothing reports whether its output is healthy in the target clusters');
    }
    // A selector with a slip in it must not send the rest an untried version.
    const needsTrial = !isEmpty || (wave + 1 >= waves.count && sources.length > 0);
    if (!isTried && needsTrial) {
      this.update({ healthySince: undefined });
      return this.at(
        'awaiting-approval',
        reached.length > 0 ? 'no source is known to be healthy on "to"' : 'no source has tried "to"',
      );
    }
    if (isEmpty || (isLast && !evidence.seesCluster)) return this.beginNext();
    if (!evidence.seesCluster) return this.at('awaiting-approval', 'files do not show whether the wave is healthy');
    if (!isReleased)
      return this.at('progressing', plan.merged ? 'its pull request is not merged' : 'it is not in git yet');
    if (waves.asksForApproval(wave + 1)) return this.beginNext();

    const { healthySince = plan.now.toISOString() } = this.progress;
    this.update({ healthySince });
    const soakedAtMs = Date.parse(healthySince) + rollout.soakMs;
    if (this.nowMs >= soakedAtMs) return this.beginNext();
    return this.at('soaking', `it is healthy, and soaks until ${timeOf(soakedAtMs)}`, soakedAtMs);
  }

  /** The gravest thing that `to` is to blame for. */
  private async harmAmong(conditions: readonly [Source, Condition][]): Promise<Stop | undefined> {
    const { evidence, plan } = this.props;
    const bad = conditions.flatMap(([source, condition]) => (condition.is === 'bad' ? { ...condition, source } : []));
    bad.sort((a, b) => Number(a.reason === 'Unhealthy') - Number(b.reason === 'Unhealthy'));
    for (const { source, reason, message } of bad) {
      if (await evidence.blamesTo(source, isWitness(source, this.progress), plan.now))
        return { reason, source: source.name, message };
    }
    return undefined;
  }

  /** Unhealthy time adds up over a wave, or a pod that crashes every minute would neither soak nor run out of time. */
  private countUnhealthy(isUnhealthy: boolean): void {
    const { unhealthySince, unhealthyMs = 0 } = this.progress;
    if (isUnhealthy) {
      this.update({ healthySince: undefined, unhealthySince: unhealthySince ?? this.props.plan.now.toISOString() });
    } else if (unhealthySince !== undefined) {
      const spentMs = Math.max(0, this.nowMs - Date.parse(unhealthySince));
      // A spell that is longer than the timeout was not watched, or it would have stopped the roll-out.
      const seenMs = spentMs > this.props.rollout.timeoutMs ? 0 : spentMs;
      this.update({ unhealthySince: undefined, unhealthyMs: unhealthyMs + seenMs });
    }
  }

  private stop(stopped: Stop): Step {
    this.update({ ...NO_CLOCKS, stopped, returningSince: this.props.plan.now.toISOString() });
    return this.at('stopped', `${stopped.source}: ${stopped.message}`);
  }

  private async beginNext(): Promise<Step> {
    const { evidence, plan, waves } = this.props;
    const wave = this.progress.wave + 1;
    if (wave > waves.count) {
      this.update({ ...NO_CLOCKS, complete: true, witnesses: undefined, size: undefined });
      return this.take();
    }
    if (waves.asksForApproval(wave) && !this.isApproved) {
      return this.at('awaiting-approval', `wave ${wave} asks for approval`);
    }
    const conditions = [...(await evidence.conditionsOf(this.membersOf(wave), plan))];
    const fine = conditions.flatMap(([{ name, object }, condition]) =>
      object && isFine(condition) ? [[name, specDigest(object)] as const] : [],
    );
    // On a new install, or in an outage, the wave would have no witness.
    const [source, late] = conditions.find(([, { is }]) => is === 'waiting') ?? [];
    if (fine.length === 0 && late?.is === 'waiting' && !this.isApproved) {
      return this.at('progressing', `wave ${wave} is not on "from" yet: ${source?.name}: ${late.message}`);
    }
    const witnesses = { ...(wave > 1 && this.progress.witnesses), ...Object.fromEntries(fine) };
    this.update({
      ...NO_CLOCKS,
      wave,
      size: conditions.length,
      begun: waves.digestUpTo(wave),
      returningSince: undefined,
      witnesses: Object.keys(witnesses).length > 0 ? witnesses : undefined,
    });
    return this.at('progressing', 'it has begun');
  }

  private membersOf(wave: number): Source[] {
    return this.props.sources.filter(({ object }) => object && this.props.waves.of(object) === wave);
  }

  private update(fields: Partial<Progress>): void {
    this.progress = { ...this.progress, ...fields };
  }

  private at(state: Step['state'], message: string, wakeAtMs?: number): Step {
    return { progress: this.progress, state, message, wakeAtMs: Number(wakeAtMs) > this.nowMs ? wakeAtMs : undefined };
  }
}

const NO_CLOCKS = { healthySince: undefined, unhealthySince: undefined, unhealthyMs: undefined };

function timeOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}

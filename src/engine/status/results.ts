// Says where a source's output is: proposed, committed, applied or healthy, and what it is waiting for.
import type { PartResult, Result, SourceResult } from '../../api/status';
import { messageOf } from '../../errors';
import { compareText, extended } from '../../json';
import { displayName, groupKind, refKey } from '../../kube/objects';
import { redact } from '../../kube/redact';
import type { OutputFiles } from '../../output/destination';
import { clusterOfPath } from '../../output/layout';
import { describeSource } from '../../output/provenance';
import { inParallel } from '../../parallel';
import { VERDICT_PATH, type Arrival, type Arrivals } from '../observe/arrivals';
import type { Read } from '../dependencies';
import type { Emitted } from '../emitted';
import { obstacleOf, refusedFiles, verdictOn, type RefusedFile } from '../observe/feedback';
import type { Decision } from '../plan/plan';

export interface Examined {
  readonly result: SourceResult;
  /** The live objects that the result depends on. */
  readonly reads: Read[];
  /** What the source or any of its parts waits for. */
  readonly awaits: Set<'merge' | 'resume' | 'applier' | 'read'>;
}

/** For one round. */
export class Results {
  private readonly refused: readonly RefusedFile[];

  constructor(
    private readonly arrivals: Arrivals,
    /** The files that the applier sees. */
    private readonly inGit: OutputFiles,
    /** Whether changes wait in pull requests. */
    private readonly proposes: boolean,
  ) {
    this.refused = refusedFiles(arrivals.feedback, inGit);
  }

  async of(decision: Decision, partDecisions: readonly Decision[]): Promise<Examined> {
    const found: Omit<Examined, 'result'> = { reads: [], awaits: new Set() };
    const parts: PartResult[] = [];
    await inParallel(partDecisions, async (part) => {
      parts.push(extended(await this.resultOf(part, found), { part: part.task.provenance.part ?? '' }));
    });
    parts.sort((a, b) => compareText(a.part, b.part));
    const whole = await this.resultOf(decision, found);
    const counted = parts.filter(({ outcome }) => outcome !== 'skipped');
    const [underWay, committed] = [counted.filter(isUnderWay), counted.filter(({ applied }) => !applied)];
    const lagging = isUnderWay(whole) ? undefined : (underWay[0] ?? (whole.applied ? committed[0] : undefined));
    const result = extended(whole, {
      healthy: whole.healthy && counted.every(({ healthy }) => healthy),
      parts,
      ...(lagging && { applied: false, reason: lagging.reason, message: `${lagging.part}: ${lagging.message}` }),
    });
    return { result, ...found };
  }

  private async resultOf(
    { outcome, accepted }: Decision,
    { reads, awaits }: Omit<Examined, 'result'>,
  ): Promise<Result> {
    const objects = accepted
      .filter(({ role }) => role === 'object')
      .map(({ object: { kind, metadata }, cluster }) => ({
        kind,
        name: metadata.name,
        namespace: metadata.namespace,
        ...(cluster && { cluster }),
      }));
    const unapplied = extended(outcome, { objects, applied: false, healthy: false });
    if (outcome.outcome !== 'generated') return unapplied;
    const waitingFor = (what: string): Result => ({
      ...unapplied,
      reason: 'NotApplied',
      message: `Waiting for ${what}.`,
    });

    let healthy = true;
    let silent: string | undefined;
    for (const emitted of accepted.filter(({ role }) => role !== 'shares')) {
      const target = emitted.patch ?? emitted.object;
      reads.push(...readsOf(emitted));
      let arrival: Arrival;
      try {
        arrival = await this.arrivals.of(emitted);
      } catch (error) {
        awaits.add('read');
        return waitingFor(`${displayName(target)} to be readable (${redact(messageOf(error))})`);
      }
      healthy &&= arrival.healthy;
      if (arrival.waitsFor === undefined) continue;
      if (this.proposes && !this.arrivals.fileIn(this.inGit, emitted)) {
        awaits.add('merge');
        return waitingFor(`the pull request with ${displayName(emitted.object)} to be merged`);
      }
      if (arrival.isSilent) {
        silent ??= emitted.cluster;
        continue;
      }
      awaits.add('applier');
      if (verdictOn(this.arrivals.feedback, emitted.path)?.suspended) awaits.add('resume');
      return waitingFor([arrival.waitsFor, this.holdUp(emitted.path)].filter(Boolean).join('; '));
    }
    if (!silent) return { ...unapplied, applied: true, healthy };
    const why = this.arrivals.feedback ? 'it pulls' : 'the applier is not being read';
    const message = `The output is committed. Nothing reports what the cluster ${silent} has applied, since ${why}.`;
    return { ...unapplied, reason: 'Committed', message };
  }

  /** Why the applier is not getting to a file. Tenants read this, so it quotes no message about another's object. */
  private holdUp(path: string): string | undefined {
    const verdict = verdictOn(this.arrivals.feedback, path);
    const cluster = clusterOfPath(path);
    if (!verdict && cluster) return `nothing applies the folder of the cluster ${cluster} yet`;
    if (!verdict) return this.arrivals.feedback?.roots?.length ? 'its folder has no unit yet' : undefined;
    if (verdict.suspended) return `${verdict.name} is suspended`;
    const culprit = this.refused.find((each) => each.verdict === verdict)?.file;
    if (!culprit) return obstacleOf(verdict)?.split(': ')[0];
    return `${verdict.name} is stuck on ${displayName(culprit.object)} of ${describeSource(culprit.provenance)}, which the API server refuses`;
  }
}

/** Whether more is to be heard of it. */
function isUnderWay({ applied, reason }: Result): boolean {
  return !applied && reason !== 'Committed';
}

/** What an object's arrival is told from. */
function readsOf({ cluster, object, patch, metadataPatch }: Emitted): Read[] {
  if (cluster) return [{ type: 'file', path: VERDICT_PATH }];
  return [patch ?? object, metadataPatch ?? []]
    .flat()
    .map((each) => ({ type: 'object', kindId: groupKind(each), key: refKey(each.metadata) }));
}

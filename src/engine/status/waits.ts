// Puts into words what a source is waiting for, and notes who can end the wait.
import type { Result } from '../../api/status';
import { isNeededByPods } from '../../kube/live/health';
import { clusterOf, displayName, groupKind, idOf, type KubeObject } from '../../kube/objects';
import { redact } from '../../kube/secrets/redact';
import { listed } from '../../listing';
import { pathsOf } from '../../output/generated-files';
import { clusterOfPath } from '../../output/layout';
import { successorsOf } from '../../output/leaving';
import type { Read } from '../dependencies';
import {
  gistOf,
  longWaitOf,
  obstacleOf,
  refusedFiles,
  stuckOn,
  verdictOn,
  type RefusedFile,
} from '../observe/feedback';
import { worstHealth } from '../observe/health';
import { isRemovable, type Observer } from '../observe/observer';
import { isNeverPruned, manifestOf } from '../observe/strays';

/** What is noted while a result is made. */
export interface Found {
  /** The live objects and files that the result depends on. */
  readonly reads: Read[];
  /** What the source or any of its parts waits for. A `report` is one that will never come. */
  readonly awaits: Set<'merge' | 'resume' | 'applier' | 'read' | 'report'>;
}

/** For one round. */
export class Waits {
  private readonly refused: readonly RefusedFile[];

  constructor(
    private readonly observer: Observer,
    private readonly now: Date | undefined,
  ) {
    this.refused = refusedFiles(observer.feedback, observer.inGit);
  }

  forRemoval(result: Result, leftover: KubeObject, { awaits, reads }: Found): Result {
    const { merged, previous, live } = this.observer;
    if (live.reads(clusterOf(leftover)) && live.of(leftover) === 'unknown') {
      awaits.add('read');
      return waitingFor(result, `${displayName(leftover)} to be removed (${redact(live.whyUnknownOf(leftover))})`);
    }
    const [name, paths] = [
      displayName(leftover),
      pathsOf(idOf(leftover)).map((path) => path.replace('/sealedsecret.', '/secret.')),
    ];
    for (const path of paths) reads.push({ type: 'file', path });
    if (merged && paths.some((path) => merged.get(path) !== previous.files.get(path))) {
      awaits.add('merge');
      const isSpared = paths
        .map((path) => previous.at(path))
        .some((file) => file?.type === 'generated' && !isRemovable(file.object));
      return waitingFor(result, `the pull request that ${isSpared ? 'keeps' : 'removes'} ${name} to be merged`);
    }
    if (
      !paths.some((path) => previous.files.has(path)) &&
      !clusterOf(leftover) &&
      isNeverPruned(leftover) &&
      !manifestOf(leftover)
    ) {
      awaits.add('applier');
      return waitingFor(
        result,
        `${name} to be deleted by hand, since its file has gone and Argo CD prunes nothing that has an owner`,
      );
    }
    const successors = listed(successorsOf(leftover)).replace('*', 'what replaces it');
    const mayBeInUse = result.outcome === 'generated' && !result.healthy && isNeededByPods(groupKind(leftover));
    const after = successors
      ? `, once ${successors} is healthy; if the two cannot run together, delete the old one's file from git`
      : mayBeInUse
        ? ', once no old pods of the source are left'
        : '';
    return this.forApplier(result, `${name} to be removed${after}`, String(paths[0]), awaits);
  }

  forApplier(result: Result, what: string, path: string, awaits: Found['awaits']): Result {
    awaits.add('applier');
    if (verdictOn(this.observer.feedback, path)?.suspended) awaits.add('resume');
    return waitingFor(result, [what, this.holdUp(path)].filter(Boolean).join('; '));
  }

  /** Why the applier is not getting to a file. Tenants read this, so it quotes no message about another's object. */
  private holdUp(path: string): string | undefined {
    const verdict = verdictOn(this.observer.feedback, path);
    const cluster = clusterOfPath(path);
    if (!verdict && cluster) return `nothing applies the folder of the cluster ${cluster} yet`;
    if (!verdict) return this.observer.feedback?.roots?.length ? 'its folder has no unit yet' : undefined;
    if (verdict.suspended) return `${verdict.name} is suspended`;
    const wait = longWaitOf(verdict, this.now);
    if (wait) return wait;
    const culprit = this.refused.find((each) => each.verdict === verdict);
    if (culprit) return stuckOn(culprit, this.observer.merged !== undefined);
    const obstacle = obstacleOf(verdict);
    return obstacle && (verdict.awaitsFolder ? obstacle : gistOf(obstacle));
  }
}

export function waitingFor(result: Result, what: string): Result {
  const message = `Waiting for ${what}.`;
  const health = worstHealth([{ state: 'progressing', message }, result.health]);
  return { ...result, applied: false, healthy: false, health, reason: 'NotApplied', message };
}

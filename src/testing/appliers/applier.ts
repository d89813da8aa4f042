// What the simulated appliers have in common. Each is one Application or Kustomization, on a cluster in memory.
import type { Mention, Refusal } from '../../appliers/verdict';
import type { VerdictOnFiles } from '../../engine';
import { sameJson } from '../../json';
import { healthOf } from '../../kube/live/health';
import { isTerminating, LAST_APPLIED, refKey, withoutAnnotations, type KubeObject } from '../../kube/objects';
import type { OutputFiles } from '../../output/destination';
import { hasDependents } from '../garbage-collector';
import type { Cascade, MemoryCluster, Objection, Sender } from '../memory-cluster';

/** A commit, as one applier sees it. */
export interface Revision {
  readonly id: string;
  readonly files: OutputFiles;
  /** The manifests in its folders, decrypted. */
  readonly manifests: readonly KubeObject[];
}

/** The fields of a verdict that say whose it is. `cluster` is set if it applies to a target cluster. */
export type ApplierProps = Pick<
  VerdictOnFiles,
  'name' | 'path' | 'cluster' | 'folders' | 'root' | 'hazards' | 'maxBytes'
>;

export interface Failure extends Objection {
  readonly manifest: KubeObject;
}

/** What an applier's status says after a sync. */
export interface Report extends Pick<
  VerdictOnFiles,
  'tracked' | 'unhealthy' | 'outage' | 'isUnexplained' | 'isUntouched'
> {
  readonly applied?: Revision;
  readonly tried?: Revision;
  readonly failures: readonly Failure[];
  readonly busy?: boolean;
}

export abstract class Applier {
  isReachable = true;
  /** Its reason to fail on a whole commit, before it applies anything and without naming an object. */
  stumblesOn?: (manifests: readonly KubeObject[]) => string | undefined;
  /** As the sidecar would read it. It is the same object for as long as it says the same. */
  verdict: VerdictOnFiles;
  /** The objects that it would prune if their files went, if it tells. */
  protected inventory?: readonly KubeObject[];
  /** Whether its last sync has succeeded. */
  private isAsApplied = false;
  private last: Report = { failures: [] };
  /** The live object that each manifest was last found to match. */
  private readonly matches = new WeakMap<KubeObject, KubeObject>();

  constructor(
    applier: VerdictOnFiles['applier'],
    readonly cluster: MemoryCluster,
    protected readonly props: ApplierProps,
  ) {
    this.verdict = { ...props, applier, suspended: false, busy: false, refusals: [], warnings: [] };
  }

  sync(revision: Revision): void {
    Array.from(this.syncInSteps(revision));
  }

  /** A sync that stops between pruning and applying, so that anything can happen there. */
  *syncInSteps(revision: Revision): Generator<void, void> {
    const failed = { applied: this.last.applied, failures: [] };
    const reason = this.stumblesOn?.(revision.manifests);
    if (!this.isReachable) this.publish({ ...failed, outage: 'cannot reach the cluster' });
    else if (!reason) {
      this.publish(yield* this.work(revision));
      this.isAsApplied = !this.last.outage && this.last.failures.length === 0;
    } else
      this.publish({
        ...failed,
        tried: revision,
        tracked: this.inventory?.map(mentionOf),
        outage: `cannot apply: ${reason}`,
        isUnexplained: true,
        isUntouched: this.isAsApplied,
      });
  }

  protected abstract work(revision: Revision): Generator<void, Report>;

  /** Whether sending a manifest would change nothing but the `ignored` fields of the metadata. */
  protected isInSync(manifest: KubeObject, sent: KubeObject, sender: Sender, ignored: readonly string[]): boolean {
    const live = this.cluster.find(manifest);
    if (!live || this.matches.get(manifest) === live) return live !== undefined;
    const method = sender.method === 'replace' ? 'server-side' : sender.method;
    const compared = (object: KubeObject): unknown => {
      const { metadata } = withoutAnnotations(object, [LAST_APPLIED]);
      const blanks = Object.fromEntries([...ignored, 'managedFields'].map((field) => [field, undefined]));
      return { ...object, metadata: { ...metadata, ...blanks } };
    };
    const isSame = sameJson(compared(this.cluster.dryRun(sent, { ...sender, method }) ?? sent), compared(live));
    if (isSame) this.matches.set(manifest, live);
    return isSame;
  }

  /** With `force`, any change outside the metadata makes the object anew, since nothing here knows what is immutable. */
  protected send(manifest: KubeObject, sender: Sender, force: boolean): Failure | undefined {
    const { cluster } = this;
    const live = force && !cluster.objectionTo(manifest) ? cluster.find(manifest) : undefined;
    if (live && !sameJson({ ...live, metadata: 0 }, { ...cluster.dryRun(manifest, sender), metadata: 0 }))
      cluster.delete(live);
    const objection = cluster.send(manifest, sender);
    return objection && { ...objection, manifest };
  }

  /** An applier that may force an update takes a policy's refusal for an immutable field, and deletes the object. */
  protected deleteRefused(failure: Failure | undefined): KubeObject | undefined {
    const live = failure?.cause === 'policy' ? this.cluster.find(failure.manifest) : undefined;
    if (live) this.cluster.delete(live);
    return live;
  }

  /** An object that is terminating already counts as pruned. One that owns nothing needs no cascade. */
  protected prune(
    isDue: (live: KubeObject) => boolean,
    cascade?: Cascade,
  ): { pruned: KubeObject[]; denied: Failure[] } {
    const [pruned, denied]: [KubeObject[], Failure[]] = [[], []];
    for (const live of [...this.cluster.objects.values()].filter(isDue)) {
      const reason = isTerminating(live) ? undefined : this.cluster.deletionPolicy?.(live);
      if (reason === undefined) pruned.push(live);
      else denied.push({ cause: 'policy', reason, manifest: live });
    }
    for (const live of pruned)
      this.cluster.delete(live, cascade && hasDependents(this.cluster, live) ? cascade : undefined);
    return { pruned, denied };
  }

  protected unhealthyIn({ manifests }: Revision): Mention[] {
    return manifests.flatMap((manifest) => {
      const live = this.cluster.find(manifest);
      return live && healthOf(live).state !== 'healthy' ? mentionOf(live) : [];
    });
  }

  private publish(report: Report): void {
    const gist = ({ applied, tried, ...rest }: Report): unknown => ({ ...rest, ids: [applied?.id, tried?.id] });
    if (sameJson(gist(report), gist(this.last))) return;
    this.last = report;
    const { applied, tried, failures, tracked, unhealthy, isUnexplained, isUntouched, busy = false } = report;
    // In the sidecar's own cluster a missing namespace is no object's fault.
    const isJudged = ({ cause }: Failure): boolean =>
      cause === 'policy' || (cause === 'no-namespace' && this.props.cluster !== undefined);
    const refusals = failures
      .filter(isJudged)
      .map((each): Refusal => ({ ...mentionOf(each.manifest), reason: each.reason }));
    const { manifest, reason } = failures.find((each) => !isJudged(each)) ?? {};
    this.verdict = {
      ...this.verdict,
      ...{ applied: applied?.id, appliedFiles: applied?.files, tried: tried?.id, triedFiles: tried?.files },
      ...{
        refusals,
        tracked: refusals.length > 0 || isUnexplained ? tracked : undefined,
        unhealthy,
        isUnexplained,
        isUntouched,
        busy,
      },
      outage: report.outage ?? (manifest && `cannot apply ${manifest.kind}/${refKey(manifest.metadata)}: ${reason}`),
    };
  }
}

export function mentionOf({ kind, metadata: { namespace, name } }: KubeObject): Mention {
  return { kind, namespace, name };
}

/** Both appliers send these before the objects that may need them. */
export function comesFirst({ kind }: KubeObject): boolean {
  return ['Namespace', 'CustomResourceDefinition', 'ClusterRole'].includes(kind);
}

// Argo CD with automated sync, pruning and self-heal. It prunes first, and applies what it can beside a refused object.
import { ARGO_CD_HOOK } from '../../appliers/hooks';
import { ARGO_MANAGER, TRACKING_ID } from '../../appliers/keys';
import { SYNC_OPTIONS } from '../../appliers/sync-options';
import { withAnnotations, type KubeObject } from '../../kube/objects';
import { keyOf, type MemoryCluster, type Sender } from '../memory-cluster';
import { Applier, comesFirst, type ApplierProps, type Report, type Revision } from './applier';

export class ArgoCd extends Applier {
  /** The fields of the metadata in its `ignoreDifferences`, as `manifests` prints them. */
  ignored: readonly string[] = ['ownerReferences'];
  /** The last commit for which a whole sync ran and succeeded. One that needed no sync leaves no history. */
  private history?: Revision;
  /** False if it only stands in for any applier. It then prunes in the background, and no sync gets stuck. */
  protected readonly isFaithful: boolean = true;
  /** The commit of the last sync that ran, and what it reported. */
  private attempt?: { readonly id: string; readonly report: Report };
  /** The objects of a repair of drift that has failed. Its retries touch no others, whatever is committed. */
  private repair?: readonly string[];
  /** The pruned objects for which a failed sync waits before it ends. */
  private awaited: readonly KubeObject[] = [];

  constructor(cluster: MemoryCluster, props: ApplierProps) {
    super('argo-cd', cluster, props);
  }

  protected *work(revision: Revision): Generator<void, Report> {
    const { id, manifests } = revision;
    const { attempt, repair, isFaithful } = this;
    const isThere = (live: KubeObject): boolean => this.cluster.find(live)?.metadata.uid === live.metadata.uid;
    if (attempt && this.awaited.some(isThere)) return attempt.report;

    const inGit = new Set(manifests.map(keyOf));
    const isIncluded = (object: KubeObject): boolean => repair?.includes(keyOf(object)) ?? true;
    const due = manifests.filter((each) => isIncluded(each) && this.isDue(each));
    const { pruned, denied } = this.prune(
      (live) => !inGit.has(keyOf(live)) && isIncluded(live) && !hasOption(live, 'Prune=false') && this.mayPrune(live),
      isFaithful ? 'foreground' : undefined,
    );
    yield;
    // A prune that fails ends the sync.
    const sent = denied.length > 0 ? [] : [...due.filter(comesFirst), ...due.filter((each) => !comesFirst(each))];
    const failures = [...denied, ...sent.flatMap((each) => this.apply(each) ?? [])];
    const isRepair = isFaithful && (repair !== undefined || (attempt?.id === id && !attempt.report.failures.length));
    const hasFailed = failures.length > 0;
    this.repair =
      hasFailed && isRepair
        ? (repair ?? [...due, ...pruned, ...denied.map(({ manifest }) => manifest)].map(keyOf))
        : undefined;
    // A sync that has applied nothing ends at once.
    this.awaited = isFaithful && hasFailed && sent.length > failures.length ? pruned.filter(isThere) : [];
    const report = hasFailed
      ? { applied: this.history, tried: revision, failures, busy: this.awaited.length > 0 }
      : { applied: revision, failures, unhealthy: this.unhealthyIn(revision) };
    if (!repair && due.length + pruned.length + denied.length === 0 && !attempt?.report.failures.length) return report;
    this.attempt = { id, report };
    if (!hasFailed && !isRepair) this.history = revision;
    return repair && !hasFailed ? yield* this.work(revision) : report;
  }

  protected isDue(manifest: KubeObject): boolean {
    return !isSkipped(manifest) && !this.isInSync(manifest, this.tracked(manifest), senderOf(manifest), this.ignored);
  }

  protected apply(manifest: KubeObject): ReturnType<Applier['send']> {
    const force = [manifest, this.cluster.find(manifest) ?? manifest].some((each) => hasOption(each, 'Force=true'));
    if (force && this.isFaithful && senderOf(manifest).method === 'server-side')
      return { manifest, cause: 'policy', reason: '--force cannot be used with --server-side' };
    const failure = this.send(this.tracked(manifest), senderOf(manifest), force);
    const deleted = force && this.isFaithful ? this.deleteRefused(failure) : undefined;
    // kubectl puts the old version back when it cannot create the new one.
    if (deleted && !this.cluster.find(deleted))
      this.cluster.apply({ ...deleted, metadata: { ...deleted.metadata, uid: undefined } });
    return failure;
  }

  /** It never prunes an object that has an owner. */
  protected mayPrune(live: KubeObject): boolean {
    const { annotations, ownerReferences } = live.metadata;
    return annotations?.[TRACKING_ID] === this.trackingId(live) && !ownerReferences?.length;
  }

  protected tracked(manifest: KubeObject): KubeObject {
    return withAnnotations(manifest, { [TRACKING_ID]: this.trackingId(manifest) });
  }

  private trackingId(object: KubeObject): string {
    return `${this.props.name}:${keyOf(object)}`;
  }
}

export function isSkipped({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ARGO_CD_HOOK] === 'Skip';
}

function hasOption({ metadata }: KubeObject, option: string): boolean {
  return metadata.annotations?.[SYNC_OPTIONS]?.split(',').some((each) => each.trim() === option) ?? false;
}

function senderOf(manifest: KubeObject): Sender {
  const applies = hasOption(manifest, 'ServerSideApply=true') ? 'server-side' : 'client-side';
  return { manager: ARGO_MANAGER, method: hasOption(manifest, 'Replace=true') ? 'replace' : applies };
}

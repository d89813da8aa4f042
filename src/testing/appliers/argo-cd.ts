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
  /** The last commit for which a sync ran and succeeded. One that needed no sync leaves no history. */
  private history?: Revision;
  /** The sync that it is retrying. Until another commit ends that, it repairs no drift. */
  private retry?: { readonly id: string; readonly keys: readonly string[] };

  constructor(cluster: MemoryCluster, props: ApplierProps) {
    super('argo-cd', cluster, props);
  }

  protected *work(revision: Revision): Generator<void, Report> {
    const { id, manifests } = revision;
    const inGit = new Set(manifests.map(keyOf));
    const retried = this.retry?.id === id ? this.retry.keys : undefined;
    const due = manifests.filter((each) => (retried?.includes(keyOf(each)) ?? true) && this.isDue(each));
    const hasPruned = this.prune(
      (live) => !inGit.has(keyOf(live)) && !hasOption(live, 'Prune=false') && this.mayPrune(live),
    );
    yield;
    const failures = [...due.filter(comesFirst), ...due.filter((each) => !comesFirst(each))].flatMap(
      (each) => this.apply(each) ?? [],
    );
    this.retry = failures.length > 0 ? { id, keys: failures.map(({ manifest }) => keyOf(manifest)) } : undefined;
    if (this.retry) return { applied: this.history, tried: revision, failures };
    if (hasPruned || due.length > 0) this.history = revision;
    return { applied: revision, failures, unhealthy: this.unhealthyIn(revision) };
  }

  protected isDue(manifest: KubeObject): boolean {
    return !isSkipped(manifest) && !this.isInSync(manifest, this.tracked(manifest), senderOf(manifest), this.ignored);
  }

  protected apply(manifest: KubeObject): ReturnType<Applier['send']> {
    return this.send(this.tracked(manifest), senderOf(manifest), hasOption(manifest, 'Force=true'));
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

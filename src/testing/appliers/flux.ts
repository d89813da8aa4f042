// Flux. It tries every object of a stage first, changed or not. At the first failure it stops, and prunes nothing.
import { FLUX_MANAGER } from '../../appliers/keys';
import { Namespace } from '../../kube/core';
import { groupKind, isTerminating, type KubeObject } from '../../kube/objects';
import { keyOf, type MemoryCluster, type Sender } from '../memory-cluster';
import { Applier, comesFirst, mentionOf, type ApplierProps, type Failure, type Report, type Revision } from './applier';

// eslint-disable-next-line no-restricted-syntax -- It plays Flux, and must not share a misspelling with what it tests.
const PREFIX = 'kustomize.toolkit.fluxcd.io/';
const SENDER: Sender = { manager: FLUX_MANAGER, method: 'server-side' };
/** A change to these alone is no drift. */
const IGNORED = ['ownerReferences', 'finalizers'];

export class Flux extends Applier {
  /** The objects of the last commit that it applied whole, and those that it could not prune. */
  protected override inventory: readonly KubeObject[] = [];
  /** The last commit that it applied whole, healthy or not, as its history tells. */
  private lastApplied?: Revision;

  constructor(cluster: MemoryCluster, props: ApplierProps) {
    super('flux', cluster, props);
  }

  protected *work(revision: Revision): Generator<void, Report> {
    const { manifests } = revision;
    const failed = { applied: this.lastApplied, tried: revision, tracked: this.inventory.map(mentionOf) };
    const first = this.applyStage(manifests.filter(comesFirst));
    const outage = first ? undefined : this.awaitedIn(manifests);
    if (outage) return { ...failed, failures: [], outage };
    const failure = first ?? this.applyStage(manifests.filter((each) => !comesFirst(each)));
    if (failure) return { ...failed, failures: [failure] };

    const stale = new Set(this.inventory.map(keyOf));
    for (const manifest of manifests) stale.delete(keyOf(manifest));
    this.inventory = manifests;
    yield;
    const { denied } = this.prune((live) => stale.has(keyOf(live)) && this.mayPrune(live));
    this.inventory = [...manifests, ...denied.map(({ manifest }) => manifest)];
    if (denied[0]) return { ...failed, tracked: this.inventory.map(mentionOf), failures: [denied[0]] };
    const unhealthy = this.props.cluster === undefined ? undefined : this.unhealthyIn(revision);
    this.lastApplied = revision;
    return { applied: revision, tried: revision, failures: [], unhealthy };
  }

  private applyStage(stage: readonly KubeObject[]): Failure | undefined {
    const tried = stage.filter(
      (each) => !isIgnored(each) && !(says(each, 'ssa', 'IfNotPresent') && this.cluster.find(each)),
    );
    for (const manifest of tried) {
      const objection = this.cluster.objectionTo(manifest);
      const failure = objection && { ...objection, manifest };
      if (says(manifest, 'force', 'enabled')) this.deleteRefused(failure);
      if (failure) return failure;
    }
    for (const manifest of tried) {
      const labels = { ...manifest.metadata.labels, [`${PREFIX}name`]: this.label };
      const sent = { ...manifest, metadata: { ...manifest.metadata, labels } };
      const isInSync = this.isInSync(manifest, sent, SENDER, IGNORED);
      const failure = !isInSync && this.send(sent, SENDER, says(manifest, 'force', 'enabled'));
      if (failure) return failure;
    }
    return undefined;
  }

  /** It waits for its Namespaces before it applies the rest. */
  private awaitedIn(manifests: readonly KubeObject[]): string | undefined {
    const namespace = manifests.find(
      (each) => groupKind(each) === Namespace.id && isTerminating(this.cluster.find(each) ?? each),
    );
    return namespace && `cannot apply: timeout waiting for: [${keyOf(namespace)} status: 'Terminating']`;
  }

  private mayPrune(live: KubeObject): boolean {
    return (
      live.metadata.labels?.[`${PREFIX}name`] === this.label && !says(live, 'prune', 'disabled') && !isIgnored(live)
    );
  }

  private get label(): string {
    return String(this.props.name.split('/').at(-1));
  }
}

function says({ metadata: { labels, annotations } }: KubeObject, key: string, value: string): boolean {
  return [labels, annotations].some((map) => map?.[PREFIX + key]?.toLowerCase() === value.toLowerCase());
}

function isIgnored(object: KubeObject): boolean {
  return says(object, 'ssa', 'Ignore') || says(object, 'reconcile', 'disabled');
}

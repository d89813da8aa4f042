// The applier of a `Scenario` that names none. It leaves no marks, repairs no edits, and prunes whatever has left git.
import { sameJson } from '../../json';
import type { KubeObject } from '../../kube/objects';
import { keyOf } from '../memory-cluster';
import type { Failure } from './applier';
import { ArgoCd, isSkipped } from './argo-cd';

export class PlainApplier extends ArgoCd {
  protected override readonly isFaithful = false;
  private readonly applied = new Map<string, KubeObject>();

  protected override isDue(manifest: KubeObject): boolean {
    const isApplied = this.cluster.find(manifest) && sameJson(this.applied.get(keyOf(manifest)), manifest);
    return !isApplied && !isSkipped(manifest);
  }

  protected override apply(manifest: KubeObject): Failure | undefined {
    const failure = super.apply(manifest);
    if (!failure) this.applied.set(keyOf(manifest), manifest);
    return failure;
  }

  protected override mayPrune(live: KubeObject): boolean {
    return this.applied.delete(keyOf(live));
  }

  protected override tracked(manifest: KubeObject): KubeObject {
    return manifest;
  }
}

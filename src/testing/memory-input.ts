// A cluster in memory as the engine reads it, through watches that never lag.
import { withoutBookkeeping } from '../cluster/list';
import type { Input } from '../engine';
import { Secret } from '../kube/core';
import { groupKind, isSecret, type KubeObject, type ObjectRef } from '../kube/objects';
import { ObjectStore } from '../kube/store';
import { FROM_FILES } from '../output/records/marker';
import type { MemoryCluster } from './memory-cluster';

/** Any object may be the target of a patch. */
const KEEPING = { patched: true };

export class MemoryInput implements Input {
  readonly simulatesCluster = true;
  readonly targets?: MemoryTargets;

  /** With `targetOf`, every target cluster is read. */
  constructor(
    private readonly cluster: MemoryCluster,
    readonly origin = FROM_FILES,
    targetOf?: (name: string) => MemoryCluster,
    readonly store = new ObjectStore(),
  ) {
    this.targets =
      targetOf && new MemoryTargets((name) => new MemoryInput(targetOf(name), name, undefined, store.addCluster(name)));
    for (const object of cluster.objects.values()) store.put(groupKind(object), asWatched(object));
    cluster.watchers.push((before, after) => {
      if (after) this.store.put(groupKind(after), asWatched(after));
      else if (before) this.store.delete(groupKind(before), before.metadata);
    });
  }

  secret(ref: ObjectRef): Promise<KubeObject | undefined> {
    const secret = this.cluster.get(Secret, ref);
    return Promise.resolve(secret && withoutBookkeeping(secret, KEEPING));
  }
}

/** A source may choose any name, so a target cluster is read from the moment that it is asked for. */
class MemoryTargets extends Map<string, MemoryInput> {
  constructor(private readonly read: (name: string) => MemoryInput) {
    super();
  }

  override has(name: string): boolean {
    return this.get(name) !== undefined;
  }

  override get(name: string): MemoryInput | undefined {
    if (!super.has(name)) this.set(name, this.read(name));
    return super.get(name);
  }
}

/** What a store keeps of an object. */
export function asWatched(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object;
  return withoutBookkeeping(isSecret(object) ? { apiVersion, kind, metadata } : object, KEEPING);
}

// Asks a generator once more whether a source may go, on what the API server says now and not on our cache.
import type { SourceGenerator } from '../api/generator';
import type { ClusterClient } from '../cluster/client';
import type { TargetReader } from '../cluster/target-reader';
import { RecordedLookups, type HookRunner, type ObjectReader } from '../engine';
import { Secret } from '../kube/core';
import { isSecret, type KubeObject } from '../kube/objects';

export interface Clusters {
  /** The hub's. */
  readonly client: ClusterClient;
  readonly targets?: ReadonlyMap<string, TargetReader>;
}

/** Throws a `HookError` if the hook gives no answer. A failed read never means "unused". */
export async function agreesToRelease(
  { client, targets }: Clusters,
  hooks: HookRunner,
  generator: SourceGenerator,
  source: KubeObject,
): Promise<boolean> {
  if (!generator.canRelease) return true;
  const reader: ObjectReader = { ...readerOf(client), in: (cluster) => targets?.get(cluster)?.uncached(readerOf) };
  const lookups = new RecordedLookups(reader, generator, source.metadata.namespace);
  // The store has a Secret without its data, and the first call saw it whole.
  const whole = await lookups.receive(isSecret(source) ? client.get(Secret, source.metadata) : Promise.resolve(source));
  return whole !== undefined && hooks.canRelease(generator, whole, lookups);
}

function readerOf(client: ClusterClient): ObjectReader {
  return {
    get: (kind, ref) => client.get(kind, ref),
    list: async (kind, namespace, matches) =>
      (await client.list(kind, { namespace })).filter(({ metadata }) => matches(metadata.labels)),
  };
}

// What the cluster has and the generators would not emit: whole objects, and labels on those that they would.
import { earlierManagers } from '../appliers/earlier-managers';
import { isApplierKey } from '../appliers/keys';
import { sourceKinds, staysInNamespace } from '../api/define';
import type { Generator } from '../api/generator';
import type { ClusterClient } from '../cluster/client';
import type { Options } from '../config/resolve';
import { isHomeInScope, type HookRunner, type Input, type Round, type Task } from '../engine';
import { own } from '../json';
import type { Kind } from '../kube/kinds';
import { manages } from '../kube/live/managed-fields';
import { displayName, idKey, idOf } from '../kube/objects';
import { recordOwnershipOf } from '../kube/live/ownership';
import { redact } from '../kube/secrets/redact';
import { provenanceOf } from '../output/provenance';
import { inParallel } from '../parallel';
import type { Difference } from '../report/differences';

/**
 * The live objects that nothing would emit, and that belong to a source or that a generator recognizes. Nothing is said
 * of those that a source which waits or fails might still want.
 */
export function extraObjects(
  { decisions }: Round,
  options: Options,
  { store }: Input,
  hooks: HookRunner,
): Difference[] {
  const all = [...decisions.values()];
  const emitted = new Set(all.flatMap(({ task }) => task.run.emitted.map(({ key }) => key)));
  const unsettled = all
    .filter(({ outcome }) => ['waiting', 'failed'].includes(outcome.outcome))
    .map(({ task }) => task);
  const unsettledNames = new Set(unsettled.map(({ source }) => source.name));
  const found = new Map<string, Difference>();
  for (const generator of options.generators) {
    const sources = all
      .map(({ task }) => task.source)
      .filter((s) => s.generator === generator && !unsettledNames.has(s.name));
    const names = new Set(sources.map(({ name }) => name));
    const byUid = new Map(sources.map(({ object, name }) => [object?.metadata.uid, name]));
    const isSettledIn = settledNamespaces(generator, unsettled, options, store);
    for (const { id } of generator.creates ?? []) {
      for (const live of store.stateOf(id).state === 'known' ? store.objects(id).values() : []) {
        const key = idKey(idOf(live));
        if (emitted.has(key)) continue;
        const controller = live.metadata.ownerReferences?.find((owner) => owner.controller);
        const source = provenanceOf(live)?.source ?? (controller && byUid.get(controller.uid));
        const isExtra =
          source === undefined
            ? isSettledIn(live.metadata.namespace) && hooks.recognizes(generator, live)
            : names.has(source);
        if (isExtra)
          found.set(key, { action: 'extra', object: displayName(live), generator: generator.name, source, fields: [] });
      }
    }
  }
  return [...found.values()];
}

/** Tells whether all that a generator wants in a namespace is known, so that any other object there has no source. */
function settledNamespaces(
  generator: Generator,
  unsettled: readonly Task[],
  { settings }: Options,
  store: Input['store'],
): (namespace: string | undefined) => boolean {
  const isLocal = staysInNamespace(generator);
  const seesAll = !settings.selector && (isLocal || (settings.namespaces.length === 0 && !settings.shard));
  const isListed = ({ id }: Kind): boolean => store.stateOf(id).state === 'known' && store.gapsOf(id).size === 0;
  if (!seesAll || !sourceKinds(generator).every(isListed)) return () => false;
  // A part that is an object is taken to stand for its namespace. Undefined is any namespace.
  const homeOf = ({ part, source }: Task): string | undefined =>
    isLocal ? source.object?.metadata.namespace : typeof part === 'object' ? part.metadata.namespace : undefined;
  const doubtful = new Set(unsettled.filter(({ source }) => source.generator.name === generator.name).map(homeOf));
  return (namespace) =>
    !doubtful.has(undefined) && !doubtful.has(namespace) && isHomeInScope(String(namespace), settings);
}

/** A warning for each label that the controller which made an object has set, and that the generator does not emit. */
export async function staleLabels({ decisions }: Round, { store }: Input, client: ClusterClient): Promise<string[]> {
  const warnings: string[] = [];
  const all = [...decisions.values()].flatMap(({ task, accepted }) => accepted.map((emitted) => ({ task, emitted })));
  await inParallel(all, async ({ task, emitted: { role, kindId, object, cluster } }) => {
    const kind = task.source.generator.creates?.find(({ id }) => id === kindId);
    if (role !== 'object' || !kind || cluster) return;
    const surplus = Object.entries(store.get(kindId, object.metadata)?.metadata.labels ?? {}).filter(
      ([key]) => !isApplierKey(key) && own(object.metadata.labels, key) === undefined,
    );
    // The store does not keep the field managers of other controllers' objects.
    const live = surplus.length > 0 ? await client.get(kind, object.metadata) : undefined;
    const makers = live ? earlierManagers(object, recordOwnershipOf(live)) : [];
    for (const [key, value] of surplus) {
      const maker = makers.find((entry) => manages(entry, ['f:metadata', 'f:labels', `f:${key}`]));
      if (!maker) continue;
      const label = `${displayName(object)} has the label ${key}=${value} from "${maker.manager}"`;
      warnings.push(redact(`${label}, which the generator does not emit; it stays until you remove it`));
    }
  });
  return warnings.sort();
}

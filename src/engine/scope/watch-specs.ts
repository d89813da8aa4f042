import { declaredKinds, mayTarget, patchesSources, usesCarriers } from '../../api/define';
import type { Generator } from '../../api/generator';
import { SealedSecret } from '../../appliers/sealed-secrets';
import { ConfigMap, Namespace, Secret } from '../../kube/core';
import type { Kind } from '../../kube/kinds';
import { isSecret } from '../../kube/objects';
import type { Narrowing, WatchSpec } from '../input';
import { narrowingOf } from './narrowing';
import type { Settings } from '../settings';

/** The kinds that the input must hold for these generators, each once. The watches and the RBAC follow from it. */
export function watchSpecsOf(generators: readonly Generator[], settings: Settings): WatchSpec[] {
  const watchSpecs = new Map<string, WatchSpec>();
  const add = (watchSpec: WatchSpec): unknown =>
    watchSpecs.set(watchSpec.kind.id, { ...watchSpec, ...watchSpecs.get(watchSpec.kind.id) });

  add({ kind: Namespace });
  for (const generator of generators) {
    for (const kind of declaredKinds(generator)) add({ kind });
    for (const kind of generator.creates ?? []) add({ kind, schema: true });
    for (const kind of generator.patches ?? []) add({ kind, patched: true });
  }
  for (const generator of generators) {
    if (settings.patchDelivery === 'manifest' && patchesSources(generator))
      add({ kind: generator.for, schema: true, managedFields: true });
    if (usesCarriers(generator, settings.patchDelivery) && !watchSpecs.has(ConfigMap.id))
      add({ kind: ConfigMap, namespace: settings.carrierNamespace });
  }
  if (generators.some(({ creates }) => creates?.some(isSecret))) add({ kind: SealedSecret });
  const declared = new Map(generators.flatMap(declaredKinds).map((kind) => [`${kind.apiVersion}/${kind.kind}`, kind]));
  const narrowingFor = (kind: Kind): Narrowing | undefined => {
    if (kind.id !== SealedSecret.id || [...declared.values()].some(({ id }) => id === kind.id))
      return narrowingOf(kind, generators, settings);
    // A SealedSecret is needed wherever its Secret is. Without sealing, one is read only if git still has its file.
    return settings.sealedSecrets ? narrowingOf(Secret, generators, settings) : { namespaces: [], isConfined: true };
  };
  return Array.from(watchSpecs.values(), (watchSpec) => {
    const { id, apiVersion } = watchSpec.kind;
    const views = [...declared.values()].filter((kind) => kind.id === id && kind.apiVersion !== apiVersion);
    const narrowing = watchSpec.namespace ? undefined : narrowingFor(watchSpec.kind);
    return { ...watchSpec, ...(views.length > 0 && { views }), ...(narrowing && { narrowing }) };
  });
}

/** What is read of a target cluster: all that the generators which may write for it create or look up. */
export function targetWatchSpecsOf(generators: readonly Generator[], cluster: string): WatchSpec[] {
  const writers = generators.filter((generator) => mayTarget(generator, cluster));
  const creates = writers.flatMap((generator) => generator.creates ?? []);
  const reads = [Namespace, ...writers.flatMap((generator) => generator.reads ?? [])];
  const watchSpecs = [
    ...[...reads, ...(creates.some(isSecret) ? [SealedSecret] : [])].map((kind) => ({ kind })),
    ...creates.map((kind) => ({ kind, schema: true })),
  ];
  return [...new Map(watchSpecs.map((watchSpec) => [watchSpec.kind.id, watchSpec])).values()];
}

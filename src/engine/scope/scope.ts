// Which sources `--namespace` and `--shard` give to this sidecar, and where its generators may look from there.
import { sourceKinds, staysInNamespace } from '../../api/define';
import type { Generator } from '../../api/generator';
import { Namespace } from '../../kube/core';
import type { Kind } from '../../kube/kinds';
import { isSecret } from '../../kube/objects';
import { CLUSTER_FOLDER } from '../../output/layout';
import { isInShard } from '../../output/shards';
import type { Settings } from '../settings';

export type Scope = Pick<Settings, 'namespaces' | 'shard'>;

/** `home` is a namespace, or `_cluster`. */
export function isHomeInScope(home: string, { namespaces, shard }: Scope): boolean {
  return (namespaces.length === 0 || namespaces.includes(home)) && (!shard || isInShard(home, shard));
}

/** An aggregate needs all of its sources in one place, so the first shard has them. */
export function hasSourcesIn(generator: Generator, home: string, scope: Scope): boolean {
  return isHomeInScope(generator.type === 'aggregate' && scope.shard ? CLUSTER_FOLDER : home, scope);
}

/** Whether a generator can have anything to do in the scope. One that cannot needs no watches and no rights. */
export function runsIn(generator: Generator, scope: Scope): boolean {
  if (generator.type === 'aggregate') return !scope.shard || isInShard(CLUSTER_FOLDER, scope.shard);
  return sourceKinds(generator).some((kind) =>
    kind.scope === 'Namespaced' || kind.id === Namespace.id
      ? scope.namespaces.length === 0 || scope.namespaces.some((home) => home !== CLUSTER_FOLDER)
      : isHomeInScope(CLUSTER_FOLDER, scope),
  );
}

/** Every other generator runs in the first shard alone. */
export function isSpreadOverShards(generator: Generator): boolean {
  return generator.type === 'generator' && (generator.for.scope === 'Namespaced' || generator.for.id === Namespace.id);
}

/** Whether a generator is kept from looking up a kind anywhere but in its source's namespace. */
export function looksOnlyAtHome(generator: Generator, kind: Kind): boolean {
  if (generator.type !== 'generator' || !staysInNamespace(generator) || kind.scope !== 'Namespaced') return false;
  return isSecret(kind) || generator.readsElsewhere?.every(({ id }) => id !== kind.id) === true;
}

// How little of a kind a sidecar with a scope can begin with. What turns out to be missing is added on demand.
import { declaredKinds, sourceKinds, staysInNamespace, usesCarriers } from '../../api/define';
import type { Generator } from '../../api/generator';
import { ConfigMap, Namespace } from '../../kube/core';
import type { Kind } from '../../kube/kinds';
import { labelMatcher } from '../../kube/selectors';
import { CLUSTER_FOLDER } from '../../output/layout';
import type { Narrowing } from '../input';
import { isHomeInScope, looksOnlyAtHome, runsIn } from './scope';
import type { Settings } from '../settings';

/** Undefined if all of the kind is needed. */
export function narrowingOf(kind: Kind, generators: readonly Generator[], settings: Settings): Narrowing | undefined {
  if (kind.id === Namespace.id) return undefined;
  const running = generators.filter((generator) => runsIn(generator, settings));
  const users = running.filter((generator) => includes(declaredKinds(generator), kind));
  const hasCarriers = kind.id === ConfigMap.id && generators.some((each) => usesCarriers(each, settings.patchDelivery));
  const carriers = hasCarriers ? [settings.carrierNamespace] : [];
  if (users.length === 0) return { namespaces: carriers, isConfined: true };

  const narrowing = {
    ...byNamespace(kind, users, settings, carriers),
    ...(!hasCarriers && bySelector(kind, users, settings)),
  };
  return Object.keys(narrowing).length > 0 ? narrowing : undefined;
}

function byNamespace(kind: Kind, users: readonly Generator[], settings: Settings, also: string[]): Narrowing {
  const { namespaces, shard } = settings;
  if (kind.scope === 'Cluster' || users.some((generator) => needsEverywhere(generator, kind, settings))) return {};
  if (shard) return { holds: (namespace) => isHomeInScope(namespace, settings) || also.includes(namespace) };
  if (namespaces.length === 0) return {};
  return {
    namespaces: [...new Set([...namespaces, ...also])].filter((each) => each !== CLUSTER_FOLDER),
    isConfined: users.every((generator) => looksOnlyAtHome(generator, kind)),
  };
}

function needsEverywhere(generator: Generator, kind: Kind, { shard }: Settings): boolean {
  if (staysInNamespace(generator)) return false;
  const { creates = [], patches = [] } = generator;
  return includes([...creates, ...patches], kind) || (generator.type === 'aggregate' && shard !== undefined);
}

/** The selector says nothing of what is looked up or patched, so such a kind is held whatever its labels. */
function bySelector(kind: Kind, users: readonly Generator[], { selector }: Settings): Narrowing {
  if (!selector || users.some(({ reads = [], patches = [] }) => includes([...reads, ...patches], kind))) return {};
  const isSource = users.some((generator) => includes(sourceKinds(generator), kind));
  return { followsSources: true, ...(isSource && { selects: labelMatcher(selector) }) };
}

function includes(kinds: readonly Kind[], kind: Kind): boolean {
  return kinds.some(({ id }) => id === kind.id);
}

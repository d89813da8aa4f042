// The writes that metadata patches call for. They follow from the present state alone, so a restart loses none.
import { namesOf, staysInNamespace } from '../../api/define';
import type { Generator } from '../../api/generator';
import { sameJson } from '../../json';
import { ConfigMap } from '../../kube/core';
import { keyChanges, type WantedKeys } from '../../kube/patches/key-holders';
import type { Kind } from '../../kube/kinds';
import { entriesOf, managerOf } from '../../kube/patches/metadata-patch';
import { idKey, idOf, isTerminating, type KubeObject } from '../../kube/objects';
import type { Carrier } from '../../kube/patches/patches';
import { carriersInGit, patchesAmong } from '../inventory/carriers';
import type { Environment } from '../environment';
import type { Plan } from '../plan/plan';
import { isHomeInScope, runsIn } from '../scope/scope';

/** A target whose keys are not as one generator wants them. */
export interface TargetPatch extends WantedKeys {
  readonly kind: Kind;
  /** As it is stored. */
  readonly target: KubeObject;
}

const NOTHING = { patches: [], kept: new Set<string>() };

/**
 * A key is set once its carrier is live exactly as this round made it, so a forged, edited or stale carrier sets nothing.
 * It comes off once no carrier has it, in git or in the cluster. So review and suspension hold for a removal too, and
 * deleting a carrier by hand takes nothing off.
 */
export function targetPatches(generators: readonly Generator[], plan: Plan, environment: Environment): TargetPatch[] {
  const { input, settings, previous } = environment;
  const patching = generators.filter((generator) => generator.patches?.length && runsIn(generator, settings));
  const isKnown = ({ id }: Kind): boolean => input.store.stateOf(id).state === 'known';
  if (patching.length === 0 || !isKnown(ConfigMap)) return [];
  if (input.store.omits(ConfigMap.id, { namespace: settings.carrierNamespace })) return [];
  const recorded = [
    ...patchesAmong(carriersInGit(previous, settings.carrierNamespace).map(({ object }) => object)),
    ...patchesAmong(input.store.candidates(ConfigMap.id, settings.carrierNamespace, undefined)),
  ];

  return patching.flatMap((generator) => {
    const names = namesOf(generator);
    const wanted = new Map<string, { patches: KubeObject[]; kept: Set<string> }>();
    const note = (patch: KubeObject, isDue: boolean): void => {
      const key = idKey(idOf(patch));
      const each = wanted.get(key) ?? { patches: [], kept: new Set<string>() };
      for (const { field } of entriesOf(patch)) each.kept.add(field);
      if (isDue) each.patches.push(patch);
      wanted.set(key, each);
    };
    for (const { provenance, patch } of recorded) if (names.includes(provenance.generator)) note(patch, false);
    for (const { task, accepted } of plan.decisions.values()) {
      for (const { metadataPatch, object } of task.provenance.generator === generator.name ? accepted : []) {
        const live: Carrier | undefined = metadataPatch && input.store.current(object);
        if (metadataPatch) note(metadataPatch, sameJson(live?.data, (object as Carrier).data));
      }
    }

    const managers = names.map(managerOf);
    // What is in another namespace may then belong to another sidecar, whose output is not at hand.
    const isOthers = ({ metadata }: KubeObject): boolean =>
      staysInNamespace(generator) && !isHomeInScope(String(metadata.namespace), settings);
    return (generator.patches ?? []).filter(isKnown).flatMap((kind) =>
      [...input.store.objects(kind.id).values()].flatMap((target) => {
        if (isTerminating(target) || isOthers(target)) return [];
        const keys = { managers, ...(wanted.get(idKey(idOf(target))) ?? NOTHING) };
        return keyChanges(target, keys) ? { ...keys, kind, target } : [];
      }),
    );
  });
}

// The two marks on an object that is about to leave git: retiring, to be deleted, and handed over, to stay live.
import { neverPruned, prunedAgain } from '../appliers/retention';
import { appliedAgain, isPassedOver, mergedAgain, replacedWhole } from '../appliers/steering';
import { clusterOf, withAnnotations, withoutAnnotations, type KubeObject } from '../kube/objects';

/** On an object that has lost its owner references so that the applier can prune it. */
export const RETIRING_ANNOTATION = 'cdk8s-derive/retiring';

/** On an object that `release` or an orphan deletion has left in the cluster, for whoever wants it. */
export const HANDED_OVER_ANNOTATION = 'cdk8s-derive/handed-over';

export function isRetiring(object: KubeObject): boolean {
  return object.metadata.annotations?.[RETIRING_ANNOTATION] !== undefined;
}

/** The labels go with the owners, since a controller that finds the object by label may expect it to have one. */
export function retiring(object: KubeObject): KubeObject {
  const { ownerReferences, labels, ...metadata } = appliedAgain(object).metadata;
  return replacedWhole(withAnnotations({ ...object, metadata }, { [RETIRING_ANNOTATION]: 'true' }));
}

/** Keeps an object that was about to go. Its labels and owners come back only when it is emitted again. */
export function notRetiring(object: KubeObject): KubeObject {
  return mergedAgain(withoutAnnotations(object, [RETIRING_ANNOTATION]));
}

export function isHandedOver({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HANDED_OVER_ANNOTATION] !== undefined;
}

/** `mark` tells this hand-over from an earlier one, which the live object may still show. */
export function handedOver(object: KubeObject, mark = 'true'): KubeObject {
  // In a target cluster only the applier can show that the mark has arrived, so it must not pass the file over.
  const applied = clusterOf(object) === undefined ? object : appliedAgain(object);
  return neverPruned(withAnnotations(applied, { [HANDED_OVER_ANNOTATION]: mark }));
}

/** Why a target cluster's object would be pruned if its file went, although the file hands it over and has been applied. */
export function refusedHandOver(object: KubeObject): string | undefined {
  if (clusterOf(object) === undefined || !isHandedOver(object) || !isPassedOver(object)) return undefined;
  return (
    `the cluster ${clusterOf(object)} has refused its hand-over, so it would be pruned; ` +
    "to keep it, first take the applier's tracking annotation or labels off the live object"
  );
}

export function hasSameHandOver(a: KubeObject, b: KubeObject): boolean {
  return a.metadata.annotations?.[HANDED_OVER_ANNOTATION] === b.metadata.annotations?.[HANDED_OVER_ANNOTATION];
}

/** Undoes a hand-over that was begun, since the applier would not prune the object. */
export function takenBack(object: KubeObject): KubeObject {
  return isHandedOver(object) ? prunedAgain(withoutAnnotations(object, [HANDED_OVER_ANNOTATION])) : object;
}

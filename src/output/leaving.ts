// The two marks on an object that is about to leave git: retiring, to be deleted, and handed over, to stay live.
import { isRetained, neverPruned, prunedAgain } from '../appliers/retention';
import { appliedAgain, isPassedOver, replacedWhole } from '../appliers/steering';
import { clusterOf, withAnnotations, withoutAnnotations, withoutKeys, type KubeObject } from '../kube/objects';

/** On an object that has lost its owner references so that the applier can prune it. */
export const RETIRING_ANNOTATION = 'cdk8s-derive/retiring';

/** On an object that `release` or an orphan deletion has left in the cluster, for whoever wants it. */
export const HANDED_OVER_ANNOTATION = 'cdk8s-derive/handed-over';

export function isRetiring(object: KubeObject): boolean {
  return object.metadata.annotations?.[RETIRING_ANNOTATION] !== undefined;
}

export interface Retirement {
  /** The labels that go with the owners. Where nobody has said which those are, all do. */
  readonly labelsNeedingOwner?: readonly string[];
  /** The new objects of its kind, by `displayName`. It stays until they are healthy. */
  readonly successors?: readonly string[];
}

/** Stands for all objects of the kind that the source has. */
export const ALL_SUCCESSORS = '*';
const AFTER = 'after ';
/** An annotation must stay small. Beyond this, all objects of the kind count as successors. */
const MAX_NAMED = 8;

export function namedSuccessors(names: readonly string[]): string[] {
  return names.length > MAX_NAMED ? [ALL_SUCCESSORS] : names.toSorted();
}

export function retiring(object: KubeObject, { labelsNeedingOwner, successors = [] }: Retirement = {}): KubeObject {
  const { ownerReferences, ...rest } = appliedAgain(object).metadata;
  const metadata = { ...rest, labels: withoutKeys(rest.labels, (key) => labelsNeedingOwner?.includes(key) ?? true) };
  const mark = successors.length > 0 ? AFTER + successors.join(' ') : 'true';
  return replacedWhole(withAnnotations({ ...object, metadata }, { [RETIRING_ANNOTATION]: mark }));
}

export function successorsOf({ metadata }: KubeObject): string[] {
  const mark = metadata.annotations?.[RETIRING_ANNOTATION];
  return mark?.startsWith(AFTER) ? mark.slice(AFTER.length).split(' ') : [];
}

export function isHandedOver({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HANDED_OVER_ANNOTATION] !== undefined;
}

/** Whether the object outlives its file. */
export function staysLive(object: KubeObject): boolean {
  return isRetained(object) || isHandedOver(object);
}

export function isLeaving(object: KubeObject): boolean {
  return isRetiring(object) || isHandedOver(object);
}

/** `mark` tells this hand-over from an earlier one, which the live object may still show. */
export function handedOver(object: KubeObject, mark = 'true'): KubeObject {
  // In a target cluster only the applier can show that the mark has arrived, so it must not pass the file over.
  const applied = clusterOf(object) === undefined ? object : appliedAgain(object);
  return neverPruned(
    withAnnotations(withoutAnnotations(applied, [RETIRING_ANNOTATION]), { [HANDED_OVER_ANNOTATION]: mark }),
  );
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

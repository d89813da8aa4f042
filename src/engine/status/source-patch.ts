// The patches to sources that a plan calls for, which cannot be left to the applier.
import { sameJson } from '../../json';
import { isTerminating, type KubeObject } from '../../kube/objects';
import { additionsTo, type Carrier } from '../../kube/patches/patches';
import type { ObjectStore } from '../../kube/store';
import type { Decision } from '../task';

/** The stored object, unless it is unreadable or is not the one that was synthesized. */
export function stillLive(store: ObjectStore, object: KubeObject): KubeObject | undefined {
  const live = store.viewOf(object).current(object);
  return !object.metadata.uid || live?.metadata.uid === object.metadata.uid ? live : undefined;
}

/**
 * The finalizers and owners that a source should have now. A patch counts only when its carrier has arrived in the
 * cluster exactly as this round made it, so one that is forged, edited or stale does nothing.
 */
export function carriedAdditions(
  store: ObjectStore,
  { accepted }: Decision,
  target: KubeObject,
): ReturnType<typeof additionsTo> {
  let additions: ReturnType<typeof additionsTo>;
  for (const { role, object, patch } of accepted) {
    if (role !== 'carrier' || !patch || isTerminating(target) || patch.metadata.uid !== target.metadata.uid) continue;
    const carrier: Carrier | undefined = stillLive(store, object);
    if (!sameJson(carrier?.data, (object as Carrier).data)) continue;
    const more = additionsTo({ ...target, metadata: { ...target.metadata, ...additions } }, patch);
    if (more) additions = { ...additions, ...more };
  }
  return additions;
}

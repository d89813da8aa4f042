// The marks that keep an object in the cluster once its file has gone. Appliers read them from the live object.
import { withAnnotations, withoutAnnotations, type KubeObject, type ObjectMeta } from '../kube/objects';
import { optionsIn, SYNC_OPTIONS, withSyncOptions } from './sync-options';

export const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
const HELM_POLICY = 'helm.sh/resource-policy';

/** Tells the generator's wish from the same marks on an object that is being handed over or sealed. */
const RETAINED = 'cdk8s-derive/retained';

const KEEP = { 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous', [FLUX_PRUNE]: 'disabled' };

export function neverPruned(object: KubeObject): KubeObject {
  return withSyncOptions(withAnnotations(object, KEEP), { Prune: false, Delete: false });
}

/** Flux and Helm would remove it with its manifest, while its owners still need it. Argo CD spares what has an owner. */
export function leftToOwners(object: KubeObject): KubeObject {
  return withAnnotations(object, { [FLUX_PRUNE]: KEEP[FLUX_PRUNE], [HELM_POLICY]: 'keep' });
}

/** Whether an object is kept from its applier's cascade, and so must lose that mark before it can be pruned. */
export function isSparedCascade(object: KubeObject): boolean {
  return (
    object.metadata.annotations?.[FLUX_PRUNE] === KEEP[FLUX_PRUNE] &&
    !isRetained(object) &&
    !object.kind.endsWith('Secret')
  );
}

/** Undoes `neverPruned`, but for a retained object. */
export function prunedAgain(object: KubeObject): KubeObject {
  if (isRetained(object)) return object;
  return withSyncOptions(withoutAnnotations(object, Object.keys(KEEP)), { Prune: undefined, Delete: undefined });
}

/** An object that outlives its file. To outlive its source too, it must have no owner. */
export function retained(object: KubeObject): KubeObject {
  return neverPruned(withAnnotations(object, { [RETAINED]: 'true', [HELM_POLICY]: 'keep' }));
}

export function isRetained({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[RETAINED] !== undefined;
}

/** What is left of a label's or an annotation's value without Helm's, Argo CD's or Flux's way of saying "keep this". */
export function withoutKeepMark<T>(key: string, value: T): T | string | undefined {
  if (typeof value !== 'string') return value;
  if (key === HELM_POLICY || key === FLUX_PRUNE) return /^\s*(keep|disabled)\s*$/i.test(value) ? undefined : value;
  const options = key === SYNC_OPTIONS ? optionsIn(value) : [];
  const others = options.filter((option) => !/^(Prune|Delete)=false$/i.test(option));
  return others.length === options.length ? value : others.join() || undefined;
}

export function hasKeepMark({ labels, annotations }: ObjectMeta): boolean {
  const isMarked = (map: ObjectMeta['labels']): boolean =>
    map != null && [HELM_POLICY, FLUX_PRUNE, SYNC_OPTIONS].some((key) => withoutKeepMark(key, map[key]) !== map[key]);
  return isMarked(annotations) || isMarked(labels);
}

/** A copy of any JSON without such marks, at whatever depth, but for those under the keys in `spared`. */
export function withoutKeepMarks<T>(json: T, spared: readonly string[] = []): T {
  return JSON.parse(JSON.stringify(json), (key, value: unknown) =>
    spared.includes(key) ? value : withoutKeepMark(key, value),
  ) as T;
}

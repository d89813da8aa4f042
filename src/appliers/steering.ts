// The annotations with which we tell Argo CD and Flux how to apply an object.
import { isSecret, withAnnotations, withoutAnnotations, type KubeObject } from '../kube/objects';
import { isTrackedByFlux } from './keys';
import { hasSyncOption, withSyncOptions } from './sync-options';

const FLUX_FORCE = { 'kustomize.toolkit.fluxcd.io/force': 'enabled' };

/** Without this, Flux would expand `${VARIABLES}` in text that tenants wrote. */
export const NO_SUBSTITUTION = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };

/** The API server allows 256 KiB of annotations. Some room is left for those that the applier and others add. */
const MAX_CLIENT_SIDE_BYTES = 250 * 1024;

/**
 * An object with the annotations that it needs to be applied. One too large for a copy of it to fit in an annotation is
 * applied server-side. With `recreate`, the applier may delete it and create it again when an update is refused.
 */
export function steered(object: KubeObject, text: string | undefined, recreate: boolean): KubeObject {
  // JSON takes at most six bytes for a character of YAML, so a short text need not be measured.
  const isLarge =
    text !== undefined && text.length * 6 > MAX_CLIENT_SIDE_BYTES && clientSideBytes(object) > MAX_CLIENT_SIDE_BYTES;
  if (!isLarge && !recreate) return object;
  // kubectl cannot force a server-side apply, so Argo CD never recreates a large object.
  const applied = isLarge ? appliedServerSide(object) : withSyncOptions(object, { Force: true });
  return recreate ? withAnnotations(applied, FLUX_FORCE) : applied;
}

export function asksForServerSide(object: KubeObject): boolean {
  return hasSyncOption(object, 'ServerSideApply=true');
}

/**
 * Argo CD's default is client-side apply, which copies the whole object into an annotation. Flux never uses it. kubectl
 * cannot force a server-side apply, so Argo CD no longer recreates the object.
 */
export function appliedServerSide(object: KubeObject): KubeObject {
  return withSyncOptions(object, { Force: undefined, ServerSideApply: true });
}

/** Argo CD reads this from the live object too, and then fails any server-side apply. */
export function isForced(object: KubeObject): boolean {
  return hasSyncOption(object, 'Force=true');
}

export function unforced(object: KubeObject): KubeObject {
  return withSyncOptions(object, { Force: undefined, ServerSideApply: undefined });
}

export function isRecreated({ metadata }: KubeObject): boolean {
  return Object.keys(FLUX_FORCE).every((key) => metadata.annotations?.[key] !== undefined);
}

/** Go writes `<`, `>` and `&` as six characters each, and the copy comes on top of the annotations that it holds. */
function clientSideBytes(object: KubeObject): number {
  const json = JSON.stringify([object, object.metadata.annotations]);
  return Buffer.byteLength(json.replace(/[<>&]/g, '\\u0000'));
}

const FLUX_APPLY = 'kustomize.toolkit.fluxcd.io/ssa';
const PASS_OVER = { 'argocd.argoproj.io/hook': 'Skip', [FLUX_APPLY]: 'IfNotPresent' };

/** Has both appliers leave a live object as it is. It is still pruned when its file goes. */
export function passedOver(object: KubeObject): KubeObject {
  return withAnnotations(object, PASS_OVER);
}

export function isPassedOver({ metadata }: KubeObject): boolean {
  return Object.entries(PASS_OVER).every(([key, value]) => metadata.annotations?.[key] === value);
}

/** Such an object cannot be retired, and need not be: Flux prunes an object whatever its owners. */
export function isPassedOverByFlux({ metadata }: KubeObject, live: KubeObject): boolean {
  return metadata.annotations?.[FLUX_APPLY] === PASS_OVER[FLUX_APPLY] && isTrackedByFlux(live);
}

export function appliedAgain(object: KubeObject): KubeObject {
  const marks = Object.entries(PASS_OVER).filter(([key, value]) => object.metadata.annotations?.[key] === value);
  return withoutAnnotations(
    object,
    marks.map(([key]) => key),
  );
}

/** Has Argo CD replace a Secret whole. Server-side apply would keep an owner that another field manager also set. */
export function replacedWhole(object: KubeObject): KubeObject {
  return isSecret(object) ? withSyncOptions(object, { ServerSideApply: undefined, Replace: true }) : object;
}

/** Argo CD never prunes an object that has an owner, even when its file is gone. */
export function isShieldedByOwner({ metadata }: KubeObject): boolean {
  return Boolean(metadata.ownerReferences?.length);
}

// What is known of the Sealed Secrets controller: https://github.com/bitnami-labs/sealed-secrets
import { defineKind } from '../kube/kinds';
import { groupKind, withAnnotations, withoutAnnotations, withoutKeys, type KubeObject } from '../kube/objects';
import { isTracked } from './keys';
import { FLUX_PRUNE, neverPruned, prunedAgain } from './retention';

export const SealedSecret = defineKind({
  apiVersion: 'bitnami.com/v1alpha1',
  kind: 'SealedSecret',
  plural: 'sealedsecrets',
});

const PREFIX = 'sealedsecrets.bitnami.com/';
/** Without this on the live Secret, the controller writes none that it has not made. */
export const MANAGED = `${PREFIX}managed`;
/** In a template, it has the controller take its owner reference off the Secret. */
export const SKIP_OWNER = `${PREFIX}skip-set-owner-references`;

/** Whether a live Secret belongs to a SealedSecret, and so goes when that does. */
export function isUnsealed({ metadata }: KubeObject): boolean {
  return metadata.ownerReferences?.some((owner) => groupKind(owner) === SealedSecret.id) ?? false;
}

/** Whether the controller has let go of a live Secret, and the applier has yet to take it over. */
export function wasLetGo(secret: KubeObject): boolean {
  const { annotations, ownerReferences } = secret.metadata;
  return annotations?.[SKIP_OWNER] !== undefined && !ownerReferences?.length && !isTracked(secret);
}

export function mayBeTakenOver(secret: KubeObject): boolean {
  return isUnsealed(secret) || secret.metadata.annotations?.[MANAGED] === 'true';
}

/** A Secret that the controller may take over, and that the applier leaves alone once its manifest has gone. */
export function offered(secret: KubeObject): KubeObject {
  return neverPruned(withAnnotations(secret, { [MANAGED]: 'true' }));
}

export function isOffered(secret: KubeObject): boolean {
  return mayBeTakenOver(secret) && secret.metadata.annotations?.[FLUX_PRUNE] !== undefined;
}

export function withoutOffer(secret: KubeObject): KubeObject {
  return isOffered(secret) ? withoutAnnotations(prunedAgain(secret), [MANAGED]) : secret;
}

/**
 * What the controller reproduces of a Secret. Its own annotations are left out: one that was copied from another Secret
 * could widen the scope. The owners and finalizers go on the SealedSecret.
 */
export function asUnsealed<T extends KubeObject>(secret: T): T {
  const { name, namespace, labels, annotations } = secret.metadata;
  const rest = withoutKeys(annotations, (key) => key.startsWith(PREFIX));
  return { ...secret, metadata: { name, namespace, labels, annotations: rest } };
}

/** Why the controller has failed on a live SealedSecret as it is now, if it has. */
export function unsealFailure(live: KubeObject): string | undefined {
  const { status } = live as { status?: { observedGeneration?: number; conditions?: Record<string, string>[] } };
  const synced = status?.conditions?.find(({ type }) => type === 'Synced');
  const hasFailed = synced?.status === 'False' && status?.observedGeneration === live.metadata.generation;
  return hasFailed ? (synced.message ?? 'it gives no reason') : undefined;
}

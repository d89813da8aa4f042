// The labels, annotations and field managers by which Argo CD and Flux know their objects.
import { LAST_APPLIED, type KubeObject } from '../kube/objects';
import { isManagedBy } from '../kube/live/ownership';

export const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
/** Charts select by it. Argo CD 3 tracks by annotation, but can be set to write its Application's name here. */
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

const APPLIER_KEY =
  /^(argocd\.argoproj\.io|(kustomize|helm)\.toolkit\.fluxcd\.io|(internal\.)?config\.kubernetes\.io|cdk8s-derive)\/|^helm\.sh\/hook|^app\.kubernetes\.io\/instance$/;

/** Whether a label or annotation steers an applier, or is how one tracks its objects. */
export function isApplierKey(key: string): boolean {
  return key === LAST_APPLIED || APPLIER_KEY.test(key);
}

/** Whether Argo CD or Flux counts a live object as its own, and would prune it. */
export function isTracked(live: KubeObject): boolean {
  const { labels, annotations } = live.metadata;
  const isLabelled = labels?.[INSTANCE_LABEL] !== undefined && isManagedBy(live, ARGO_MANAGER);
  return annotations?.[TRACKING_ID] !== undefined || isLabelled || isTrackedByFlux(live);
}

/** Whether Argo CD has applied `file` with its Application's name in the instance label. A CRD does not show it. */
export function isTrackedByLabel(live: KubeObject, file: KubeObject): boolean {
  const { labels, annotations } = live.metadata;
  const label = labels?.[INSTANCE_LABEL];
  if (label === undefined || label === file.metadata.labels?.[INSTANCE_LABEL]) return false;
  const id = annotations?.[TRACKING_ID];
  if (id === undefined) return isManagedBy(live, ARGO_MANAGER);
  // It cuts a name that is too long for a label.
  return id.startsWith(label.length < 60 ? `${label}:` : label);
}

export function isTrackedByFlux({ metadata }: KubeObject): boolean {
  return metadata.labels?.['kustomize.toolkit.fluxcd.io/name'] !== undefined;
}

/** Whether an applier adds a label or annotation to each object that it applies, to recognize it later. */
export function isTrackingKey(key: string): boolean {
  return /^(argocd\.argoproj\.io\/(tracking-id|instance|installation-id)|kustomize\.toolkit\.fluxcd\.io\/(name|namespace)|app\.kubernetes\.io\/instance)$/.test(
    key,
  );
}

export const ARGO_MANAGER = 'argocd-controller';
export const FLUX_MANAGER = 'kustomize-controller';

/** Argo CD runs `kubectl auth reconcile` before it applies a role or a binding, and that goes by its program's name. */
const ARGO_MANAGERS: readonly unknown[] = [ARGO_MANAGER, 'argocd', 'argocd-application-controller'];

/** Whether two field managers are one writer. */
export function isSameWriter(a: string | undefined, b: string | undefined): boolean {
  return a === b || (ARGO_MANAGERS.includes(a) && ARGO_MANAGERS.includes(b));
}

/** Whether an entry of `managedFields` is Argo CD's or Flux's. */
export function isApplierManager(manager: string): boolean {
  return manager === ARGO_MANAGER || manager === FLUX_MANAGER;
}

/** Makes an applier notice a change of owners. It leaves the file once it is applied. */
export const OWNERS_ANNOTATION = 'cdk8s-derive/owners';

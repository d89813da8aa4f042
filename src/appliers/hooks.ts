// Hooks: objects that are meant to run at one point of an install or a sync, and not to stay.
import type { KubeObject } from '../kube/objects';

export const HELM_HOOK = 'helm.sh/hook';
export const ARGO_CD_HOOK = 'argocd.argoproj.io/hook';

/** Whether an annotation makes an object a hook, or says how that is run. */
export function isHookKey(key: string): boolean {
  return key.startsWith(HELM_HOOK) || key.startsWith(ARGO_CD_HOOK);
}

/** The annotations that make an object a hook. Helm 2's `crd-install` marks an ordinary CRD. */
export function hookKeys({ metadata: { annotations } }: KubeObject): string[] {
  return [HELM_HOOK, ARGO_CD_HOOK].filter((key) => annotations?.[key] && annotations[key] !== 'crd-install');
}

export type ApplierName = 'argo-cd' | 'flux';

/** Where each applier's Applications or Kustomizations are by default. */
export const APPLIER_NAMESPACES = { 'argo-cd': 'argocd', flux: 'flux-system' } as const;

/** A folder of a git branch that one Application or Kustomization applies. */
export interface Unit {
  readonly repo: string;
  readonly branch: string;
  readonly path: string;
  /** The cluster that it is applied to, unless that is the applier's own. */
  readonly cluster?: string;
  readonly prune: boolean;
  /** Whether it holds encrypted Secrets. */
  readonly decrypt: boolean;
  /** Whether the sidecar reads its verdicts, and so takes back what is refused. */
  readonly isRead: boolean;
  /** The AppProject or ServiceAccount that confines it. Without one it has all the applier's rights. */
  readonly identity?: string;
}

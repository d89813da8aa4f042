// Flux's GitRepository and Kustomization.
import { DeriveError } from '../errors';
import { defineKind } from '../kube/kinds';
import type { Unit } from './applier';

export const GitRepository = defineKind({
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'GitRepository',
  plural: 'gitrepositories',
});
export const Kustomization = defineKind({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  plural: 'kustomizations',
});
export const Receiver = defineKind({
  apiVersion: 'notification.toolkit.fluxcd.io/v1',
  kind: 'Receiver',
  plural: 'receivers',
});

export function gitRepositorySpec(name: string, { repo, branch }: Pick<Unit, 'repo' | 'branch'>): object {
  return { url: fluxUrl(repo), ref: { branch }, interval: '1m', secretRef: { name: fluxSecrets(name).git } };
}

/** `source` is the name of the GitRepository. */
export function kustomizationSpec(source: string, unit: Omit<Unit, 'repo' | 'branch'>): object {
  const { path, cluster, prune, decrypt, identity } = unit;
  return {
    sourceRef: { kind: GitRepository.kind, name: source },
    path: `./${path}`,
    kubeConfig: cluster === undefined ? undefined : { secretRef: { name: kubeconfigSecret(cluster) } },
    // Flux would impersonate it in the other cluster, which may not know it. There the kubeconfig's own account confines.
    serviceAccountName: cluster === undefined ? identity : undefined,
    interval: '10m',
    retryInterval: '1m',
    prune,
    // Its verdict is all that is known of the health of another cluster's objects.
    wait: cluster === undefined ? undefined : true,
    // It waits this long for a Namespace or a class, and says nothing meanwhile. It takes no less than 30 s.
    timeout: cluster === undefined ? '30s' : '1m',
    // Uninstalling leaves the derived objects in place.
    deletionPolicy: 'Orphan',
    decryption: decrypt ? { provider: 'sops', secretRef: { name: fluxSecrets(source).sops } } : undefined,
  };
}

/** `name` is the install's, and `woken` are its GitRepository and Kustomizations, by name or by labels. */
export function receiverSpec(
  name: string,
  woken: readonly {
    readonly apiVersion: string;
    readonly kind: string;
    readonly name: string;
    readonly matchLabels?: object;
  }[],
): object {
  return {
    type: 'generic-hmac',
    secretRef: { name: fluxSecrets(name).webhook },
    resources: woken.map(({ apiVersion, kind, name, matchLabels }) => ({ apiVersion, kind, name, matchLabels })),
    // A push would make a Kustomization run once more on the old commit. A notice of drift names no earlier commit.
    resourceFilter: `res.kind == '${GitRepository.kind}' || req.before.matches('^0+$')`,
  };
}

/** Flux's own Secrets, named so that they cannot be taken for the sidecar's. */
export function fluxSecrets(name: string): { git: string; sops: string; webhook: string } {
  return { git: `${name}-read`, sops: `${name}-sops`, webhook: `${name}-webhook` };
}

/** The name that Cluster API gives such a Secret. */
export function kubeconfigSecret(cluster: string): string {
  return `${cluster}-kubeconfig`;
}

/** Flux does not take the short form of an SSH address. */
export function fluxUrl(repo: string): string {
  const url = repo.includes('://')
    ? repo.replace(/^git\+ssh:/, 'ssh:')
    : `ssh://${repo.replace(/:\/?(?![^[]*\])/, '/')}`;
  if (/^(https?|ssh):/.test(url)) return url;
  throw new DeriveError(`Flux cannot read ${repo}; give --repo an HTTPS or SSH address`);
}

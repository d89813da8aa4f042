// The AppProject, or the ServiceAccount and its roles, that keeps Argo CD or Flux within a reach.
import { ApiObject } from 'cdk8s';
import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import type { ApplierName } from '../appliers/applier';
import { AppProject, OWN_SERVER } from '../appliers/argo-cd';
import type { Kind } from '../kube/kinds';
import { groupOf } from '../kube/objects';
import { applierPermissionsFor } from './permissions';
import { grant } from './rbac';
import type { Reach } from './reach';
import { LABELS, roleName } from './sidecar';

export interface Confinement {
  readonly name: string;
  readonly namespace: string;
  readonly repo: string;
  readonly reach: readonly Reach[];
  /** The kinds that may own what it applies. */
  readonly owners?: readonly Kind[];
  /** The names of the other clusters that Argo CD may apply to, or `*`. */
  readonly clusters?: readonly string[];
}

/** Of the AppProject or ServiceAccount that applies the output. The install's own name may be that of a team's project. */
export function identityOf(install: string): string {
  return `${install}-applier`;
}

export function confine(parent: Construct, applier: ApplierName, confinement: Confinement): void {
  const { name, namespace, reach, owners } = confinement;
  const scope = new Construct(parent, `confinement-${name}`);
  const metadata = { name, namespace, labels: LABELS };
  if (applier === 'argo-cd') {
    const { apiVersion, kind } = AppProject;
    new ApiObject(scope, 'project', { apiVersion, kind, metadata, spec: projectSpec(confinement) });
    return;
  }
  new k8s.KubeServiceAccount(scope, 'account', { metadata });
  const permissions = applierPermissionsFor(reach, owners);
  grant(scope, { name: roleName(name, namespace), labels: LABELS, account: { namespace, name }, permissions });
}

function projectSpec({ repo, reach, clusters = [] }: Confinement): object {
  const having = (scope: Kind['scope']): Reach[] => reach.filter(({ kind }) => kind.scope === scope);
  const list = (some: readonly Reach[]): object[] =>
    [...new Map(some.map(({ kind }) => [kind.id, kind])).values()].map(({ apiVersion, kind }) => ({
      group: groupOf(apiVersion),
      kind,
    }));
  const namespaced = having('Namespaced');
  const named = namespaced.map(({ namespace = '*' }) => namespace);
  // Our Applications name no namespace, and Argo CD checks that as it would a name.
  const namespaces = named.includes('*') ? ['*'] : [...new Set(['', ...named])];
  const servers = [{ server: OWN_SERVER }, ...clusters.map((name) => ({ name }))];
  return {
    sourceRepos: [repo],
    destinations: servers.flatMap((server) => namespaces.map((namespace) => ({ ...server, namespace }))),
    clusterResourceWhitelist: list(having('Cluster')),
    // An empty list of these would allow them all.
    ...(namespaced.length > 0
      ? { namespaceResourceWhitelist: list(namespaced) }
      : { namespaceResourceBlacklist: [{ group: '*', kind: '*' }] }),
  };
}

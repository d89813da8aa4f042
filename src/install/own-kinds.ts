// What an install has for the kinds from `defineCrd`: their CRDs, and the roles with which tenants use them.
import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { withoutFirstStatus } from '../api/crd-status';
import { declaredKinds, mayTarget, sourceKinds, writesStatus } from '../api/define';
import type { Generator } from '../api/generator';
import { Manifest } from '../constructs/manifest';
import type { Kind } from '../kube/kinds';
import { groupOf } from '../kube/objects';

interface Install {
  readonly generators: readonly Generator[];
  readonly readOnly?: boolean;
}

/** Kubernetes' `edit` cannot write these. A source that leads to one would be a way round that. */
const PRIVILEGED = /^(ResourceQuota|LimitRange)$|\.rbac\.authorization\.k8s\.io$/;
const READ = ['get', 'list', 'watch'];
const WRITE = ['create', 'update', 'patch', 'delete', 'deletecollection'];

function ownKinds({ generators }: Install): Kind[] {
  return [
    ...new Map(
      generators.flatMap(declaredKinds).flatMap((kind) => (kind.crd ? [[kind.id, kind] as const] : [])),
    ).values(),
  ];
}

/** Those whose objects the sidecar gives a status. */
export function reportedKinds(install: Install): Kind[] {
  const isWritten = ({ id }: Kind): boolean => install.generators.some((generator) => writesStatus(generator, id));
  return install.readOnly ? [] : ownKinds(install).filter(isWritten);
}

/** The sources that only those may write who are given the right by name, since they reach beyond a tenant's own rights. */
export function guardedKinds(install: Install): Kind[] {
  const reachesFar = (kind: Kind, seen: readonly string[]): boolean =>
    kind.scope === 'Cluster' ||
    PRIVILEGED.test(kind.id) ||
    generatorsOf(kind, install).some(
      (generator) =>
        (generator.type === 'generator' && generator.crossNamespace === true) ||
        mayTarget(generator) ||
        generator.creates?.some((each) => !seen.includes(each.id) && reachesFar(each, [...seen, each.id])),
    );
  return ownKinds(install).filter((kind) => generatorsOf(kind, install).length > 0 && reachesFar(kind, []));
}

function generatorsOf({ id }: Kind, { generators }: Install): Generator[] {
  return generators.filter((generator) => sourceKinds(generator).some((kind) => kind.id === id));
}

/** An object that nobody gives a status must not begin with one that says it is waiting for that. */
export function addCrds(scope: Construct, install: Install): void {
  const reported = reportedKinds(install);
  for (const kind of ownKinds(install))
    if (kind.crd) new Manifest(scope, kind.id, reported.includes(kind) ? kind.crd : withoutFirstStatus(kind.crd));
}

/** Kubernetes adds the rules of these to its own `view`, `edit` and `admin`. */
export function addTenantRoles(scope: Construct, install: Install, name: string, labels: Record<string, string>): void {
  const [all, guarded] = [ownKinds(install), guardedKinds(install)];
  const open = all.filter((kind) => generatorsOf(kind, install).length > 0 && !guarded.includes(kind));
  const roles = [
    { role: 'view', into: ['view', 'edit', 'admin'], kinds: all, verbs: READ },
    { role: 'edit', into: ['edit', 'admin'], kinds: open, verbs: WRITE },
  ];
  for (const { role, into, kinds, verbs } of all.length > 0 ? roles : []) {
    const marks = Object.fromEntries(into.map((each) => [`rbac.authorization.k8s.io/aggregate-to-${each}`, 'true']));
    new k8s.KubeClusterRole(scope, role, {
      metadata: { name: `${name}:${role}`, labels: { ...labels, ...marks } },
      rules: kinds.map(({ apiVersion, plural }) => ({ apiGroups: [groupOf(apiVersion)], resources: [plural], verbs })),
    });
  }
}

// Every right that the sidecar or Flux needs, and why. `manifests` grants them, and `doctor` checks the sidecar's.
import { declaredKinds, patchesSources, sourceKinds, staysInNamespace, writesStatus } from '../api/define';
import type { Generator, SourceGenerator } from '../api/generator';
import { APPLIER_NAMESPACES, type ApplierName } from '../appliers/applier';
import { scaledKinds } from '../appliers/replicas';
import { verdictKinds } from '../appliers/verdicts';
import type { Access } from '../cluster/client';
import type { OptionValues } from '../config/options';
import { DEFAULT_SETTINGS, looksOnlyAtHome, runsIn, targetWatchSpecsOf, watchSpecsOf } from '../engine';
import { compareText } from '../json';
import { ClusterRole, ClusterRoleBinding, Namespace, Pod, Role, RoleBinding, Secret } from '../kube/core';
import type { Kind } from '../kube/kinds';
import { groupOf } from '../kube/objects';
import { CLUSTER_FOLDER } from '../output/layout';
import { leaseRef } from '../sidecar/lease-option';
import { Event } from '../writeback/events';
import type { Reach } from './reach';

export interface Permission extends Access {
  /** Completes "needed to ...". */
  readonly why: string;
}

/** The generators, and the options that bear on rights. */
export interface Duties extends Pick<
  OptionValues,
  | 'namespace'
  | 'patchDelivery'
  | 'carrierNamespace'
  | 'serverDryRun'
  | 'readOnly'
  | 'lease'
  | 'sealedSecretsCert'
  | 'applier'
  | 'applierNamespace'
> {
  readonly generators: readonly Generator[];
  /** Whether the API server has the admission plugin OwnerReferencesPermissionEnforcement. */
  readonly ownerRights?: boolean;
  /** Include the right to read SealedSecrets, which a sidecar needs until it has switched back from sealing. */
  readonly mayUnseal?: boolean;
  /** Include the rights with which a sidecar without `applier` finds its own. It runs without them too. */
  readonly mayFindApplier?: boolean;
}

/** Sorted, and with none that another covers. `home` is the namespace of a Lease that names none. */
export function permissionsFor(duties: Duties, home: string): Permission[] {
  const { readOnly, serverDryRun, lease, namespace: namespaces = [] } = duties;
  const generators = duties.generators.filter((generator) => runsIn(generator, { namespaces }));
  return tidied([
    ...reading(duties),
    ...readingVerdicts(duties),
    ...(readOnly ? [] : generators.flatMap((generator) => writing(generator, duties))),
    ...(serverDryRun ? generators.flatMap((generator) => dryRunningFor(generator, duties)) : []),
    ...(lease === undefined ? [] : electing(leaseRef(lease, home))),
  ]);
}

/** What Flux needs in order to apply, prune and wait for the objects within a reach. */
export function applierPermissionsFor(reach: readonly Reach[], owners: readonly Kind[] = []): Permission[] {
  const why = 'apply the output';
  const applying = reach.flatMap(({ kind, namespace }) => [
    // A deleted namespace takes its Role along, and Flux would then fail for ever to see that the objects have gone.
    ...on(kind, ['get'], why),
    ...[
      ...on(kind, ['list', 'delete'], why),
      ...creating(kind, why),
      // The health of a workload is read from these.
      ...(groupOf(kind.apiVersion) === 'apps'
        ? [...on(Pod, ['list'], why), ...on({ ...kind, plural: 'replicasets' }, ['list'], why)]
        : []),
    ].map((each) => ({ ...each, namespace })),
  ]);
  // OwnerReferencesPermissionEnforcement asks for this. No request can use it for anything else.
  return tidied([...applying, ...owners.flatMap((kind) => on(kind, ['update'], why, { subresource: 'finalizers' }))]);
}

function tidied(all: readonly Permission[]): Permission[] {
  const isSpare = (permission: Permission, i: number): boolean =>
    all.some((other, j) => covers(other, permission) && (j < i || !covers(permission, other)));
  return all
    .filter((permission, i) => !isSpare(permission, i))
    .sort((a, b) => compareText(describeTarget(a), describeTarget(b)) || compareText(a.verb, b.verb));
}

/** All that is needed in a target cluster. Namespaces are always read, which covers kube-system and its uid. */
export function targetPermissionsFor(generators: readonly Generator[], cluster: string): Permission[] {
  return targetWatchSpecsOf(generators, cluster).flatMap(({ kind }) => on(kind, ['get', 'list', 'watch'], 'read them'));
}

/** As kubectl writes it: `networkegresses.netbird.io/status in namespace shop`. */
export function describeTarget({ group, resource, subresource, name, namespace }: Access): string {
  const what = resource + (group && `.${group}`) + (subresource ? `/${subresource}` : '');
  return [what, name, namespace && `in namespace ${namespace}`].filter(Boolean).join(' ');
}

function reading(duties: Duties): Permission[] {
  const { generators, patchDelivery, carrierNamespace, sealedSecretsCert, namespace: namespaces = [] } = duties;
  const sealedSecrets = sealedSecretsCert !== undefined || duties.mayUnseal === true;
  const watchSpecs = watchSpecsOf(generators, {
    ...DEFAULT_SETTINGS,
    patchDelivery,
    carrierNamespace,
    sealedSecrets,
    namespaces,
  });
  return [
    ...watchSpecs.flatMap(({ kind, namespace: only, narrowing }) =>
      ((narrowing?.isConfined && narrowing.namespaces) || [only]).flatMap((namespace) => [
        ...on(kind, ['list', 'watch'], 'follow them', { namespace }),
        ...(kind.id === Secret.id ? on(Secret, ['get'], 'fetch them by name', { namespace }) : []),
      ]),
    ),
    ...on(Namespace, ['get'], 'tell one cluster from another', { name: 'kube-system' }),
  ];
}

function readingVerdicts({ applier, applierNamespace, mayFindApplier }: Duties): Permission[] {
  const read = (name: ApplierName, namespace: string | undefined): Permission[] =>
    verdictKinds(name).flatMap((kind) => on(kind, ['list', 'watch'], "read the applier's verdicts", { namespace }));
  if (applier === 'none') return [];
  if (applier !== undefined) return read(applier, applierNamespace ?? APPLIER_NAMESPACES[applier]);
  // A Role cannot be applied unless its namespace exists, while a ClusterRole may name kinds that do not.
  return mayFindApplier ? [...read('argo-cd', applierNamespace), ...read('flux', applierNamespace)] : [];
}

function writing(generator: Generator, duties: Duties): Permission[] {
  const events = sourceKinds(generator).flatMap((kind) =>
    homesOf(kind, duties).flatMap((home) =>
      on(Event, ['create'], 'report a source that fails', { namespace: kind.scope === 'Cluster' ? 'default' : home }),
    ),
  );
  const patches = (generator.patches ?? []).flatMap((kind) =>
    (staysInNamespace(generator) ? homesOf(kind, duties) : [undefined]).flatMap((namespace) =>
      on(kind, ['get', 'patch'], 'keep labels and annotations on them', { namespace }),
    ),
  );
  const statuses = sourceKinds(generator).flatMap((kind) =>
    (writesStatus(generator, kind.id) ? homesOf(kind, duties) : []).flatMap((namespace) => [
      ...on(kind, ['patch'], 'write status', { namespace, subresource: 'status' }),
      ...on(kind, ['get'], 'read a source again after a conflict', { namespace }),
    ]),
  );
  const shares = scaledKinds(generator.creates).flatMap((kind) =>
    (staysInNamespace(generator) ? homesOf(kind, duties) : [undefined]).flatMap((namespace) =>
      on(kind, ['patch'], 'keep replicas that go to an autoscaler', { namespace, subresource: 'scale' }),
    ),
  );
  return [
    ...events,
    ...patches,
    ...statuses,
    ...shares,
    ...(generator.type === 'generator' ? writingToSources(generator, duties) : []),
  ];
}

function writingToSources(generator: SourceGenerator, duties: Duties): Permission[] {
  const kind = generator.for;
  const patches = patchesSources(generator) && duties.patchDelivery === 'carrier';
  const writes = homesOf(kind, duties).flatMap((namespace) => [
    ...(patches ? on(kind, ['patch'], 'add and release finalizers and owners', { namespace }) : []),
    ...(patches ? on(kind, ['get'], 'read a source again after a conflict', { namespace }) : []),
  ]);
  const rereads = patches && generator.canRelease && writes.length > 0 ? declaredKinds(generator) : [];
  return [
    ...writes,
    ...rereads.flatMap((each) =>
      (looksOnlyAtHome(generator, each) ? homesOf(each, duties) : [undefined]).flatMap((namespace) =>
        on(each, ['get', 'list'], 'check again before a release', { namespace }),
      ),
    ),
    ...(patches && generator.addsOwners && duties.ownerRights ? addingOwners(generator, duties) : []),
  ];
}

/** Only who may delete an object may change its owners, and only who may finalize an owner may make it wait. */
function addingOwners(generator: SourceGenerator, duties: Duties): Permission[] {
  const why = 'add owners under OwnerReferencesPermissionEnforcement (manifests --owner-rights)';
  return homesOf(generator.for, duties).flatMap((namespace) => [
    ...on(generator.for, ['delete'], why, { namespace }),
    ...declaredKinds(generator).flatMap((owner) =>
      on(owner, ['update'], why, {
        subresource: 'finalizers',
        namespace: owner.scope === 'Cluster' ? undefined : namespace,
      }),
    ),
  ]);
}

/** The namespaces of the sources in scope. Undefined stands for the whole cluster. */
function homesOf(kind: Kind, { namespace: scope = [] }: Duties): (string | undefined)[] {
  if (scope.length === 0) return [undefined];
  const namespaces = scope.filter((each) => each !== CLUSTER_FOLDER);
  if (kind.scope === 'Namespaced') return namespaces;
  const inScope = kind.id === Namespace.id ? namespaces.length > 0 : scope.includes(CLUSTER_FOLDER);
  return inScope ? [undefined] : [];
}

function dryRunningFor(generator: Generator, duties: Duties): Permission[] {
  const homes =
    generator.type === 'generator' && staysInNamespace(generator) ? homesOf(generator.for, duties) : [undefined];
  return homes.flatMap((namespace) =>
    (generator.creates ?? [])
      .flatMap((kind) => creating(kind, 'try changes with --server-dry-run'))
      .map((each) => ({ ...each, namespace })),
  );
}

function creating(kind: Kind, why: string): Permission[] {
  // Even in a dry run, the API server lets nobody hand out rights that they lack.
  const isOneOf = (...kinds: Kind[]): boolean => kinds.some(({ id }) => id === kind.id);
  return [
    ...on(kind, ['create', 'patch'], why),
    ...(isOneOf(Role, ClusterRole) ? on(kind, ['escalate'], why) : []),
    ...(isOneOf(RoleBinding) ? on(Role, ['bind'], why) : []),
    ...(isOneOf(RoleBinding, ClusterRoleBinding) ? on(ClusterRole, ['bind'], why) : []),
  ];
}

function electing({ namespace, name }: { namespace: string; name: string }): Permission[] {
  const leases = { group: 'coordination.k8s.io', resource: 'leases', namespace, why: 'elect a leader' };
  // RBAC cannot limit `create` to a name.
  return [{ ...leases, verb: 'create' }, ...['get', 'update'].map((verb) => ({ ...leases, verb, name }))];
}

function on(kind: Kind, verbs: readonly string[], why: string, limits: Partial<Access> = {}): Permission[] {
  return verbs.map((verb) => ({ verb, group: groupOf(kind.apiVersion), resource: kind.plural, ...limits, why }));
}

function covers(wide: Access, narrow: Access): boolean {
  return (
    (['verb', 'group', 'resource', 'subresource'] as const).every((field) => wide[field] === narrow[field]) &&
    (['namespace', 'name'] as const).every((field) => wide[field] === undefined || wide[field] === narrow[field])
  );
}

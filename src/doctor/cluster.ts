// The checks that ask the API server. Access reviews are questions, so none of them changes anything.
import { declaredKinds, mayTarget, sourceKinds, usesCarriers, writesStatus } from '../api/define';
import type { Generator } from '../api/generator';
import { SealedSecret } from '../appliers/sealed-secrets';
import type { ClusterClient } from '../cluster/client';
import { ClusterInput } from '../cluster/cluster-input';
import { enforcesOwnerRights } from '../cluster/owner-rights';
import type { Options } from '../config/resolve';
import { describeTarget, permissionsFor, type Permission } from '../install/permissions';
import { Namespace } from '../kube/core';
import type { Kind } from '../kube/kinds';
import { groupOf, isTerminating } from '../kube/objects';
import { CLUSTER_FOLDER } from '../output/layout';
import { connect } from '../run/input';
import { checkLease, leaseRef } from '../sidecar/lease-option';
import type { Findings } from './finding';
import { checkApplierVersion, checkKubernetesVersion } from './versions';

/** Returns the cluster's origin, if it could be read. */
export async function checkCluster(findings: Findings, options: Options): Promise<string | undefined> {
  await findings.attempt('lease', () => checkLease(options));
  const client = await findings.attempt('credentials', () => connect(options));
  try {
    const user = client && (await findings.attempt('credentials', () => whoAmI(client)));
    if (!client || !user) {
      for (const check of ['permission', 'kinds', 'namespace']) findings.add(check, 'skipped', 'needs the cluster');
      return undefined;
    }
    findings.add('credentials', 'ok', `${client.server} accepts ${user}`);
    await findings.attempt('version', () => checkKubernetesVersion(findings, client));
    await findings.attempt('version', () => checkApplierVersion(findings, client, options));
    await findings.attempt('permission', () => checkPermissions(findings, client, options));
    for (const generator of options.generators) {
      await findings.attempt('kinds', () => checkKinds(findings, client, generator, options));
    }
    if (options.settings.sealedSecrets) await findings.attempt('kinds', () => checkSealedSecrets(findings, client));
    await findings.attempt('namespace', () => checkNamespaces(findings, client, options));
    return (await findings.attempt('origin', () => ClusterInput.read(client, [])))?.origin;
  } finally {
    client?.close();
  }
}

export async function whoAmI(client: ClusterClient): Promise<string> {
  const type = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  // Servers before 1.28 cannot say, but have just accepted the credentials.
  if ((await client.discovery.resolve(type))?.apiVersion !== type.apiVersion) return 'these credentials';
  const review = await client.request<{ status?: { userInfo?: { username?: string } } }>({
    method: 'POST',
    path: `/apis/${type.apiVersion}/selfsubjectreviews`,
    body: type,
  });
  return review.status?.userInfo?.username ?? 'these credentials';
}

export async function allowedOf(client: ClusterClient, permissions: readonly Permission[]): Promise<Set<Permission>> {
  const answers = await Promise.all(permissions.map(({ why: _, ...access }) => client.can(access)));
  return new Set(permissions.filter((_, i) => answers[i]));
}

async function checkPermissions(findings: Findings, client: ClusterClient, options: Options): Promise<void> {
  const permissions = permissionsFor(
    { ...options, ownerRights: await enforcesOwnerRights(client) },
    client.defaultNamespace,
  );
  const allowed = await allowedOf(client, permissions);
  const verbs = (some: Permission[]): string => some.map(({ verb }) => verb).join(', ');
  for (const target of new Set(permissions.map(describeTarget))) {
    const needed = permissions.filter((each) => describeTarget(each) === target);
    const denied = needed.filter((each) => !allowed.has(each));
    if (denied.length === 0) {
      findings.add('permission', 'ok', `${verbs(needed)} ${target}`);
    } else {
      const why = [...new Set(denied.map((each) => each.why))].join(' and to ');
      const fix = 'grant that, or apply what "cdk8s-derive manifests" prints';
      findings.add('permission', 'failed', `cannot ${verbs(denied)} ${target}, needed to ${why}; ${fix}`);
    }
  }
}

async function checkKinds(
  findings: Findings,
  client: ClusterClient,
  generator: Generator,
  { readOnly }: Options,
): Promise<void> {
  const { name } = generator;
  const missing = new Set<string>();
  const elsewhere = new Set<string>();
  const problems = new Set<string>();
  for (const kind of declaredKinds(generator)) {
    const served = await client.discovery.resolve(kind);
    const scope = served?.namespaced ? 'Namespaced' : 'Cluster';
    if (!served) {
      if (mayBeElsewhere(generator, kind)) elsewhere.add(kind.id);
      else missing.add(kind.id);
    } else if (served.plural !== kind.plural || scope !== kind.scope) {
      problems.add(
        `${kind.id} has plural "${served.plural}" and scope "${scope}" here; write that in its ${kind.decode && !kind.crd ? 'kindOf' : 'defineKind'}`,
      );
    } else if (!readOnly && !served.hasStatus && writesStatus(generator, kind.id)) {
      if (!(await client.can({ verb: 'patch', group: groupOf(kind.apiVersion), resource: kind.plural }))) {
        problems.add(`${kind.id} has no status subresource; add one to its CRD, or grant patch on ${kind.plural}`);
      }
    }
  }
  const absent = [...missing].join(', ');
  const sources = sourceKinds(generator);
  if (sources.length > 0 && sources.every(({ id }) => missing.has(id))) {
    const fix = 'install the CRDs, or leave the generator out of the config';
    return findings.add('kinds', 'warning', `${name} is idle, since the cluster lacks ${absent}; ${fix}`);
  }
  if (absent) problems.add(`the cluster lacks ${absent}; install the CRD`);
  for (const problem of problems) findings.add('kinds', 'failed', `${name}: ${problem}`);
  if (elsewhere.size > 0) {
    const lack = `the cluster lacks ${[...elsewhere].join(', ')}`;
    findings.add('kinds', 'warning', `${name}: ${lack}; install the CRD, unless that is only for target clusters`);
  } else if (problems.size === 0) findings.add('kinds', 'ok', `${name} has all of its kinds`);
}

/** Whether a kind is only created, by a generator that may write for other clusters. */
function mayBeElsewhere(generator: Generator, { id }: Kind): boolean {
  return mayTarget(generator) && !declaredKinds({ ...generator, creates: [] }).some((kind) => kind.id === id);
}

async function checkSealedSecrets(findings: Findings, client: ClusterClient): Promise<void> {
  if (await client.discovery.resolve(SealedSecret))
    findings.add('kinds', 'ok', `the cluster serves ${SealedSecret.id}`);
  else findings.add('kinds', 'failed', `the cluster lacks ${SealedSecret.id}; install the Sealed Secrets controller`);
}

async function checkNamespaces(findings: Findings, client: ClusterClient, options: Options): Promise<void> {
  const { generators, patchDelivery, carrierNamespace, lease } = options;
  const wanted: [name: string, purpose: string][] = [];
  if (generators.some((generator) => usesCarriers(generator, patchDelivery)))
    wanted.push([carrierNamespace, 'carriers']);
  if (lease !== undefined) wanted.push([leaseRef(lease, client.defaultNamespace).namespace, 'the Lease']);
  const scope = options.settings.namespaces.filter((name) => name !== CLUSTER_FOLDER);
  const live = wanted.length + scope.length > 0 ? await client.list(Namespace) : [];
  for (const name of scope.filter((each) => !live.some(({ metadata }) => metadata.name === each))) {
    const fix = 'correct or drop it, or apply what "cdk8s-derive manifests" prints once it is there';
    findings.add('namespace', 'warning', `${name}, in --namespace, does not exist; ${fix}`);
  }
  for (const [name, purpose] of wanted) {
    if (live.some((each) => each.metadata.name === name && !isTerminating(each))) {
      findings.add('namespace', 'ok', `${name} is there for ${purpose}`);
    } else {
      const problem = `${name}, for ${purpose}, is missing or being deleted`;
      findings.add('namespace', 'failed', `${problem}; run "kubectl create namespace ${name}"`);
    }
  }
}

// RBAC cannot tell a dry run from a write, so an admission policy keeps `--server-dry-run`'s rights to dry runs.
import type { Construct } from 'constructs';
import { Manifest } from '../constructs/manifest';
import { PATCHED_MAPS } from '../kube/patches/metadata-patch';
import { groupOf } from '../kube/objects';
import { admissionPolicy } from './admission-policy';
import { permissionsFor, type Duties, type Permission } from './permissions';
import type { Grant } from './rbac';

export interface DryRunPolicyProps extends Omit<Grant, 'permissions'> {
  readonly duties: Duties;
}

type Path = readonly string[];

/** Finalizers and owners, and what the server itself changes along with them. */
const BOOKKEEPING: readonly Path[] = [
  ['status'],
  ...['finalizers', 'ownerReferences', 'resourceVersion', 'generation', 'managedFields'].map((key) => [
    'metadata',
    key,
  ]),
];

/** In CEL: an update changes nothing but what is at these paths. */
function changesOnly(paths: readonly Path[]): string {
  const terms = [...isAlsoIn('object', 'oldObject', paths), ...isAlsoIn('oldObject', 'object', paths)];
  return ["request.operation == 'UPDATE'", ...terms].join(' && ');
}

/** In CEL: each field of `a` has the same value in `b`, but for those at the paths. */
function isAlsoIn(a: string, b: string, paths: readonly Path[]): string[] {
  const keys = [...new Set(paths.map(([key]) => String(key)))];
  const below = keys.flatMap((key) => {
    const rest = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    const [inA, inB] = [`${a}[?'${key}'].orValue({})`, `${b}[?'${key}'].orValue({})`];
    return rest.some(({ length }) => length === 0) ? [] : isAlsoIn(inA, inB, rest);
  });
  return [`${a}.all(k, k in ['${keys.join("', '")}'] || (k in ${b} && ${a}[k] == ${b}[k]))`, ...below];
}

export function confineToDryRuns(scope: Construct, { name, labels, account, duties }: DryRunPolicyProps): void {
  const created = new Map(duties.generators.flatMap(({ creates = [] }) => creates.map((kind) => [kind.id, kind])));
  if (created.size === 0) return;
  // A generator may create a kind that the sidecar also has to write for real.
  const realWrites = permissionsFor({ ...duties, serverDryRun: false }, account.namespace).filter(
    ({ verb, group, resource, subresource }) =>
      ['create', 'patch', 'update'].includes(verb) &&
      !subresource &&
      [...created.values()].some((kind) => groupOf(kind.apiVersion) === group && kind.plural === resource),
  );
  const allowed = new Set(['request.dryRun', ...realWrites.map((permission) => expressionFor(permission, duties))]);

  const metadata = { name: `${account.namespace}.${name}.dry-run-only`, labels };
  const resourceRules = [...created.values()].map(({ apiVersion, plural }) => ({
    apiGroups: [groupOf(apiVersion)],
    apiVersions: ['*'],
    resources: [plural],
    operations: ['CREATE', 'UPDATE'],
  }));
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const [policy, binding] = admissionPolicy(metadata, {
    matchConstraints: { resourceRules },
    matchConditions: [{ name: 'sidecar', expression: `request.userInfo.username == '${user}'` }],
    validations: [{ expression: [...allowed].join(' || '), message: 'cdk8s-derive may only try this in a dry run' }],
  });
  new Manifest(scope, 'dry-run-policy', policy);
  new Manifest(scope, 'dry-run-binding', binding);
}

function expressionFor({ verb, group, resource, namespace, name }: Permission, { generators }: Duties): string {
  const isTarget = generators.some(({ patches = [] }) =>
    patches.some((kind) => groupOf(kind.apiVersion) === group && kind.plural === resource),
  );
  const terms = [
    `request.resource.group == '${group}' && request.resource.resource == '${resource}'`,
    ...(namespace ? [`request.namespace == '${namespace}'`] : []),
    ...(name ? [`request.name == '${name}'`] : []),
    verb === 'patch'
      ? changesOnly([...BOOKKEEPING, ...(isTarget ? PATCHED_MAPS : [])])
      : `request.operation == '${verb.toUpperCase()}'`,
  ];
  return `(${terms.join(' && ')})`;
}

import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { describeTarget, type Permission } from './permissions';

export interface Grant {
  /** Of the roles and their bindings. */
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly account: { readonly namespace: string; readonly name: string };
  readonly permissions: readonly Permission[];
}

/** A ClusterRole for what is cluster-wide and a Role in each namespace for the rest, bound to one ServiceAccount. */
export function grant(scope: Construct, { name, labels, account, permissions }: Grant): void {
  const subjects = [{ kind: 'ServiceAccount', ...account }];
  for (const namespace of new Set(permissions.map((each) => each.namespace))) {
    const metadata = { name, namespace, labels };
    const rules = rulesOf(permissions.filter((each) => each.namespace === namespace));
    const [Role, Binding] = namespace
      ? [k8s.KubeRole, k8s.KubeRoleBinding]
      : [k8s.KubeClusterRole, k8s.KubeClusterRoleBinding];
    const id = namespace ?? '_cluster';
    const role = new Role(scope, `role-${id}`, { metadata, rules });
    const roleRef = { apiGroup: role.apiGroup, kind: role.kind, name };
    new Binding(scope, `binding-${id}`, { metadata, roleRef, subjects });
  }
}

function rulesOf(permissions: readonly Permission[]): k8s.PolicyRule[] {
  const rules = new Map<string, k8s.PolicyRule>();
  for (const permission of permissions) {
    const { verb, group, resource, subresource, name } = permission;
    const key = describeTarget(permission);
    rules.set(key, {
      apiGroups: [group],
      resources: [subresource ? `${resource}/${subresource}` : resource],
      resourceNames: name ? [name] : undefined,
      verbs: [...(rules.get(key)?.verbs ?? []), verb],
    });
  }
  return [...rules.values()];
}

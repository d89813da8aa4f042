// kubectl heeds no annotation when it deletes or prunes, so the API server has to refuse it.
import type { Construct } from 'constructs';
import { PROTECTED_LABEL, withProtection } from '../appliers/protection';
import { Manifest } from '../constructs/manifest';
import { admissionPolicy } from './admission-policy';

const RESOURCE_RULES = [
  { apiGroups: [''], resources: ['namespaces'] },
  { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] },
].map((rule) => ({ ...rule, apiVersions: ['*'], operations: ['DELETE'] }));

/** It goes by the label, so it still covers a CRD whose generator has left the config. */
export function addProtectionPolicy(scope: Construct, name: string, namespace: string): void {
  // "kubectl delete -f" deletes the policy too, and a second try would get through. No policy can guard a policy, but
  // one that waits for a finalizer stays in force.
  const metadata = { name: `${namespace}.${name}.protection`, finalizers: [PROTECTED_LABEL] };
  const message =
    'deleting it would delete all that it holds, such as sources and keys; ' +
    `if you mean that, first remove its label ${PROTECTED_LABEL}`;
  const objects = admissionPolicy(metadata, {
    matchConstraints: { resourceRules: RESOURCE_RULES, objectSelector: { matchLabels: { [PROTECTED_LABEL]: 'true' } } },
    validations: [{ expression: 'false', reason: 'Forbidden', message }],
  });
  for (const object of objects) new Manifest(scope, object.kind, withProtection(object));
}

import type { KubeObject, ObjectMeta } from '../kube/objects';

/** A ValidatingAdmissionPolicy, and the binding that has it deny requests. */
export function admissionPolicy(metadata: ObjectMeta, spec: object): [policy: KubeObject, binding: KubeObject] {
  const shared = { apiVersion: 'admissionregistration.k8s.io/v1', metadata };
  const policy = { ...shared, kind: 'ValidatingAdmissionPolicy', spec: { failurePolicy: 'Fail', ...spec } };
  const binding = {
    ...shared,
    kind: 'ValidatingAdmissionPolicyBinding',
    spec: { policyName: metadata.name, validationActions: ['Deny'] },
  };
  return [policy, binding];
}

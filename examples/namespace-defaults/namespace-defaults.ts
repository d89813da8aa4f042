import { defineGenerator, LimitRange, Namespace, NetworkPolicy, ResourceQuota } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';

const amounts = (cpu: string, memory: string) => ({
  cpu: k8s.Quantity.fromString(cpu),
  memory: k8s.Quantity.fromString(memory),
});

/** Gives each tenant's Namespace a quota, default limits, and a network that is closed until the tenant opens it. */
export const namespaceDefaults = defineGenerator({
  name: 'namespace-defaults',
  for: Namespace,
  selector: { matchExpressions: [{ key: 'example.com/size', operator: 'In', values: ['small', 'large'] }] },
  creates: [ResourceQuota, LimitRange, NetworkPolicy],

  synth(scope, { metadata: { name, labels } }) {
    const metadata = { name: 'defaults', namespace: name };
    const hard = labels?.['example.com/size'] === 'large' ? amounts('32', '128Gi') : amounts('4', '16Gi');
    new k8s.KubeResourceQuota(scope, 'quota', { metadata, spec: { hard } });
    new k8s.KubeLimitRange(scope, 'limits', {
      metadata,
      spec: {
        limits: [{ type: 'Container', defaultRequest: amounts('100m', '128Mi'), default: amounts('1', '512Mi') }],
      },
    });
    new k8s.KubeNetworkPolicy(scope, 'deny', {
      metadata: { ...metadata, name: 'default-deny' },
      spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'] },
    });
  },
});

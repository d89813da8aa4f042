// Sources for the benchmarks: 100 to a namespace, each as `kubectl apply` sends it.
import { LAST_APPLIED } from '../src/kube/objects';

export interface Source {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly [field: string]: unknown };
  readonly spec?: object;
}

export function applied(object: Source): Source {
  const { uid: _uid, ...written } = object.metadata;
  const annotations = {
    [LAST_APPLIED]: `${JSON.stringify({ ...object, metadata: { annotations: {}, ...written } })}\n`,
  };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

const uid = (i: number): string => `00000000-0000-4000-8000-${String(i).padStart(12, '0')}`;
export const namespaceOf = (i: number): string => `team-${Math.floor(i / 100)}`;
export const times = <T>(count: number, make: (i: number) => T): T[] =>
  Array.from({ length: count }, (_, i) => make(i));

export const router = {
  apiVersion: 'netbird.io/v1alpha1',
  kind: 'NetworkRouter',
  metadata: { name: 'hub', namespace: 'default' },
  spec: { dnsZoneRef: { name: 'zone' } },
};

export const egress = (i: number): Source =>
  applied({
    apiVersion: 'netbird.io/v1alpha1',
    kind: 'NetworkEgress',
    metadata: { name: `egress-${i}`, namespace: namespaceOf(i), uid: uid(i) },
    spec: {
      networkRouterRef: { name: 'hub', namespace: 'default' },
      target: { fqdn: { hostname: `db-${i}.example.com` } },
      ports: [
        { name: 'sql', port: 5432 },
        { name: 'metrics', port: 9187 },
      ],
    },
  });

export const strategy = (i: number): Source =>
  applied({
    apiVersion: 'servicemesh.kubesphere.io/v1alpha2',
    kind: 'Strategy',
    metadata: { name: `app-${i}`, namespace: namespaceOf(i), uid: uid(i) },
    spec: {
      selector: { matchLabels: { app: `app-${i}` } },
      template: {
        spec: {
          hosts: [`app-${i}`],
          http: [{ route: ['v1', 'v2'].map((subset) => ({ destination: { host: `app-${i}`, subset }, weight: 50 })) }],
        },
      },
    },
  });

export function cpiConfigWithCluster(i: number): Source[] {
  const owner = { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster', name: `cluster-${i}`, uid: uid(i) };
  const namespace = namespaceOf(i);
  return [
    { apiVersion: owner.apiVersion, kind: owner.kind, metadata: { name: owner.name, namespace, uid: owner.uid } },
    {
      apiVersion: 'cpi.tanzu.vmware.com/v1alpha1',
      kind: 'KubevipCPIConfig',
      metadata: { name: `pools-${i}`, namespace, uid: uid(1e6 + i), ownerReferences: [owner] },
      spec: { loadbalancerCIDRs: '198.51.100.0/28', loadbalancerIPRanges: '192.0.2.10-192.0.2.20' },
    },
  ].map(applied);
}

export const gatewayClass = (i: number): Source =>
  applied({
    apiVersion: 'gateway.networking.k8s.io/v1',
    kind: 'GatewayClass',
    metadata: { name: `class-${i}`, uid: uid(i) },
    spec: { controllerName: 'hashicorp.com/consul-api-gateway-controller' },
  });

export const app = (i: number): Source =>
  applied({
    apiVersion: 'example.com/v1',
    kind: 'App',
    metadata: { name: `app-${i}`, namespace: namespaceOf(i), uid: uid(i) },
    spec: { image: `example/app-${i}:1.${i % 7}`, replicas: 2, env: { LOG_LEVEL: 'info', REGION: `region-${i % 3}` } },
  });

export const kubeconfigSource = {
  apiVersion: 'kamaji.clastix.io/v1alpha1',
  kind: 'KubeconfigGenerator',
  metadata: { name: 'dev' },
  spec: { user: { fromDefinition: 'metadata.name' }, groups: [{ stringValue: 'viewers' }] },
};

// A source that lists the objects it wants, so that a test can have anything emitted, and the rules that refuse some.
import type { Json } from './api-client';
import type { ControlPlane } from './control-plane';
import { eventually } from './eventually';
import { projectDir } from './temp';

export const BUNDLE = { apiVersion: 'example.com/v1', kind: 'Bundle' };
export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
const ADMISSION = 'admissionregistration.k8s.io/v1';

export const BUNDLE_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'bundles.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Bundle', plural: 'bundles' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

/** A folder with the config. `more` is added to the generator's properties, and `options` are the config's. */
export function bundleProject(more = '', options = 'plaintextSecrets: true,'): string {
  const config = `
    import * as derive from 'cdk8s-derive';
    const { ConfigMap, Job, NetworkPolicy, Pod, RoleBinding, Secret, Service, ServiceAccount } = derive;
    export default { ${options} generators: [derive.defineGenerator({
      name: 'bundles',
      for: derive.defineKind({ apiVersion: 'example.com/v1', kind: 'Bundle', plural: 'bundles' }),
      creates: [ConfigMap, Job, NetworkPolicy, Pod, RoleBinding, Secret, Service, ServiceAccount],
      synth(scope, { spec }) {
        spec.objects.forEach((object, i) => new derive.Manifest(scope, 'o' + i, object));
      },
      status: ({ metadata }, { applied, healthy, reason, message }) =>
        ({ generation: metadata.generation, applied, healthy, reason, message }),
      ${more}
    })] };`;
  return projectDir({ 'cdk8s-derive.config.ts': config });
}

export const manifest = (type: string, name: string, fields: Json = {}): Json => {
  const [apiVersion, kind] = type.split(' ');
  return { apiVersion, kind, ...fields, metadata: { name, ...fields.metadata } };
};
export const service = (name: string, ...ports: number[]): Json =>
  manifest('v1 Service', name, { spec: { ports: ports.map((port, i) => ({ name: `p${i}`, port })) } });
export const configMap = (name: string, data: Json = { key: 'value' }): Json =>
  manifest('v1 ConfigMap', name, { data });
export const job = (name: string, image: string, restartPolicy = 'Never'): Json =>
  manifest('batch/v1 Job', name, {
    spec: { template: { spec: { restartPolicy, containers: [{ name: 'main', image }] } } },
  });

/** Objects that the API server stores otherwise than they are sent. */
export const REWRITTEN: readonly Json[] = [
  manifest('v1 ServiceAccount', 'default'),
  manifest('v1 Service', 'zero', { spec: { ports: [{ port: 80, targetPort: 0 }] } }),
  manifest('networking.k8s.io/v1 NetworkPolicy', 'none', {
    spec: { podSelector: {}, policyTypes: [], ingress: [{ ports: [{ port: 80 }] }] },
  }),
  manifest('rbac.authorization.k8s.io/v1 RoleBinding', 'view', {
    roleRef: { apiGroup: '', kind: 'ClusterRole', name: 'view' },
    subjects: [{ apiGroup: '', kind: 'Group', name: 'team' }],
  }),
  manifest('v1 Pod', 'third', {
    spec: {
      tolerations: [{ key: 'gpu', operator: 'Exists' }],
      containers: [{ name: 'main', image: 'a', resources: { requests: { cpu: `${1 / 3}` } } }],
    },
  }),
];

/** Waits until a Bundle has a status for its present generation, with these fields. */
export function untilStatus(cluster: ControlPlane, ref: string, fields: Json, timeoutMs?: number): Promise<Json> {
  const check = async () => {
    const { metadata, status } = await cluster.get(BUNDLE, ref);
    expect(status).toMatchObject({ generation: metadata.generation, ...fields });
    return status;
  };
  return eventually(check, { timeoutMs, intervalMs: 250 });
}

/** Refuses port 23 in every Service. It resolves once the policy is in force. */
export async function forbidTelnet(cluster: ControlPlane): Promise<void> {
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], resources: ['services'], operations: ['CREATE', 'UPDATE'] },
  ];
  const validations = [{ expression: 'object.spec.ports.all(p, p.port != 23)', message: 'telnet is not allowed' }];
  await cluster.apply([
    manifest(`${ADMISSION} ValidatingAdmissionPolicy`, 'no-telnet', {
      spec: { matchConstraints: { resourceRules }, validations },
    }),
    manifest(`${ADMISSION} ValidatingAdmissionPolicyBinding`, 'no-telnet', {
      spec: { policyName: 'no-telnet', validationActions: ['Deny'] },
    }),
  ]);
  const probe = () => cluster.request('POST', '/api/v1/namespaces/default/services?dryRun=All', service('probe', 23));
  await eventually(async () => (await probe()).status === 422);
}

/** No quota controller runs, so the status is written here. Admission keeps it up to date as objects are created. */
export async function limitConfigMaps(cluster: ControlPlane, namespace: string, count: number): Promise<void> {
  const hard = { configmaps: `${count}` };
  await cluster.apply(manifest('v1 ResourceQuota', 'quota', { metadata: { namespace }, spec: { hard } }));
  const used = { configmaps: `${(await cluster.list({ apiVersion: 'v1', kind: 'ConfigMap' }, { namespace })).length}` };
  await cluster.patch(
    { apiVersion: 'v1', kind: 'ResourceQuota' },
    `${namespace}/quota`,
    { status: { hard, used } },
    'status',
  );
}

/** Has every change to a Service in a namespace wait for a webhook that does not answer. The result ends that. */
export async function breakWebhook(cluster: ControlPlane, namespace: string): Promise<() => Promise<void>> {
  const webhook = {
    name: 'down.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: 'https://127.0.0.1:1/' },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['services'], operations: ['CREATE', 'UPDATE'] }],
  };
  const configuration = manifest(`${ADMISSION} ValidatingWebhookConfiguration`, namespace, { webhooks: [webhook] });
  await cluster.apply(configuration);
  const probe = () =>
    cluster.request('POST', `/api/v1/namespaces/${namespace}/services?dryRun=All`, service('probe', 80));
  await eventually(async () => (await probe()).status === 500);
  return () => cluster.delete(configuration, namespace);
}

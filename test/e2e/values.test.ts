// Versions, CRDs and large integers, as a real API server serves them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { call } from '../support/call';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { tempDir } from '../support/temp';

const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const crd = (kind: string, versions: Record<string, boolean>) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.example.com` },
  spec: {
    group: 'example.com',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    scope: 'Namespaced',
    versions: Object.entries(versions).map(([name, served], i) => ({ name, served, storage: i === 0, schema })),
  },
});

const PRELUDE = `
  import { ConfigMap, defineGenerator, defineKind, Manifest } from 'cdk8s-derive';
  const kind = (version, kind) =>
    defineKind({ apiVersion: 'example.com/' + version, kind, plural: kind.toLowerCase() + 's' });`;

describeWith(CONTROL_PLANE, 'output from a cluster', () => {
  let cluster: ControlPlane;
  const apply = (json: object | string) =>
    cluster.kubectl(['apply', '--server-side', '-f', '-'], typeof json === 'string' ? json : JSON.stringify(json));
  const project = (generators: string) => {
    const cwd = tempDir({ 'cdk8s-derive.config.ts': `${PRELUDE}\nexport default { generators: ${generators} };` });
    return {
      synth: () => call(['synth'], { cwd, env: { KUBECONFIG: cluster.kubeconfig } }),
      read: (path: string) => readFileSync(join(cwd, 'dist', path), 'utf8'),
    };
  };

  beforeAll(async () => void (cluster = await ControlPlane.start({ controllers: false, crds: false })));
  afterAll(() => cluster?.stop());

  test('has the version that each generator declares, and is kept when that is no longer served', async () => {
    const queue = (size: string) =>
      `{"apiVersion": "example.com/v2", "kind": "Queue", "metadata": {"name": "q"}, "spec": {"size": ${size}}}`;
    apply(crd('Queue', { v2: true, v1: true }));
    await eventually(() => apply(queue('20')));
    const { synth, read } = project(`['v1', 'v2'].map((version) => defineGenerator({
      name: version, for: kind(version, 'Queue'), creates: [ConfigMap],
      synth: (scope, { apiVersion, spec }) => void new Manifest(scope, 'c', {
        apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: version }, data: { saw: apiVersion + ' ' + spec.size },
      }),
    }))`);
    const seen = () => ['v1', 'v2'].map((name) => /saw: (.*)/.exec(read(`default/configmap.${name}.yaml`))?.[1]);
    expect((await synth()).status).toBe(0);
    expect(seen()).toEqual(['example.com/v1 20', 'example.com/v2 20']);

    apply(queue('1000000000000000000'));
    expect([(await synth()).status, seen()[0]]).toEqual([0, 'example.com/v1 1000000000000000000']);
    apply(queue('20'));
    await synth();
    apply(queue('1000000000000000001'));
    expect(await synth()).toMatchObject({ status: 3, stdout: expect.stringContaining('spec.size is an integer') });

    apply(crd('Queue', { v2: true, v1: false }));
    await eventually(() => expect(() => cluster.kubectl(['get', '--raw', '/apis/example.com/v1'])).toThrow());
    apply(queue('30'));
    expect(await synth()).toMatchObject({ status: 3, stdout: expect.stringContaining('the declared example.com/v1') });
    expect(seen()).toEqual(['example.com/v1 20', 'example.com/v2 30']);
  });

  test('has a CRD first, and its instance once that is applied', async () => {
    apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'bundle' } });
    const { synth, read } = project(`[defineGenerator({
      name: 'bundle', for: ConfigMap, where: ({ metadata }) => metadata.name === 'bundle', crossNamespace: true,
      creates: [kind('v1', 'Gadget'), defineKind({
        apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition',
        plural: 'customresourcedefinitions', scope: 'Cluster',
      })],
      synth(scope) {
        new Manifest(scope, 'crd', ${JSON.stringify(crd('Gadget', { v1: true }))});
        new Manifest(scope, 'first', { apiVersion: 'example.com/v1', kind: 'Gadget', metadata: { name: 'first' } });
      },
    })]`);
    expect(await synth()).toMatchObject({ status: 0, stdout: expect.stringContaining('first follows once') });
    apply(read('_cluster/customresourcedefinition.gadgets.example.com.yaml'));
    await eventually(() => cluster.kubectl(['get', 'gadgets']));
    expect((await synth()).status).toBe(0);
    expect(read('default/gadget.first.yaml')).toContain('kind: Gadget');
  });
});

import { Testing } from 'cdk8s';
import * as plus27 from 'cdk8s-plus-27';
import * as plus34 from 'cdk8s-plus-34';
import { KubevipCpiConfig } from '../../imports/cpi.tanzu.vmware.com';
import { GatewayClass } from '../../imports/gateway.networking.k8s.io';
import { defineChart, defineGenerator, DeriveSidecar, kindOf, LiveCluster, Manifest } from '../../src/index';
import { derive, Scenario } from '../../src/testing';
import { tempDir } from '../support/temp';

const spec = { clusterIP: '10.0.0.1', selector: { log_level: 'x' }, ports: [{ port: 80, targetPort: 'http' }] };
const metadata = { name: 'web', namespace: 'shop', creationTimestamp: '2030-01-01T00:00:00Z' };
const service = { apiVersion: 'v1', kind: 'Service', metadata, spec };
const gatewayClass = { ...GatewayClass.GVK, metadata: { name: 'edge' }, spec: { controllerName: 'a.b/c' } };
const files = (...objects) => tempDir({ 'in.yaml': objects.map((each) => JSON.stringify(each)).join('\n---\n') });

describe.each([
  ['27', plus27],
  ['34', plus34],
])('cdk8s-plus-%s', (_, plus) => {
  test('each class of a resource stands for the kind that it constructs', () => {
    const classes = Object.entries(plus).filter(
      ([name, each]) => each.prototype instanceof plus.Resource && !/^(AbstractPod|Workload)$/.test(name),
    );
    expect(classes.length).toBeGreaterThan(20);
    for (const [name, each] of classes) {
      const { kind, apiVersion } = kindOf(each);
      expect([name, apiVersion]).toEqual([expect.stringMatching(`${kind}$`), expect.stringMatching(/v[12]$/)]);
    }
    expect(kindOf(class Mine extends plus.Deployment {})).toMatchObject({
      id: 'Deployment.apps',
      plural: 'deployments',
    });
  });

  test('classes do in a generator, its lookups and its tests', async () => {
    const generator = defineGenerator({
      name: 'copy',
      for: plus.k8s.KubeService,
      where: ({ spec }) => spec.clusterIp !== undefined,
      creates: [plus.ConfigMap],
      async synth(scope, { metadata, spec }, cluster) {
        const count = `${(await cluster.list(plus.Service)).length}`;
        new plus.ConfigMap(scope, 'map', { metadata: { name: metadata.name }, data: { ip: spec.clusterIp, count } });
      },
    });
    const scenario = new Scenario(generator).apply(service);
    expect((await scenario.run()).get(plus.ConfigMap, 'web').data).toEqual({ ip: '10.0.0.1', count: '1' });
    await scenario.delete(plus.Service, metadata).run();
    expect(scenario.live(plus.ConfigMap, metadata)).toBeUndefined();
  });

  test('a field that the class has renamed has both names, and the JSON stays as it is', async () => {
    const read = await LiveCluster.fromFiles(files(service)).get(plus.k8s.KubeService, metadata);
    expect([read.spec.clusterIp, read.spec.clusterIP, read.spec.selector.logLevel]).toEqual([
      '10.0.0.1',
      '10.0.0.1',
      undefined,
    ]);
    expect(JSON.parse(JSON.stringify(read))).toEqual(service);
  });
});

test('the sidecar is the same in a pod of either version', () => {
  const [old, recent] = [plus27, plus34].map((plus) => {
    const chart = Testing.chart();
    const metadata = { name: 'pod', namespace: 'shop' };
    const serviceAccount = new plus.ServiceAccount(chart, 'account', { metadata });
    const pod = new plus.Pod(chart, 'pod', { metadata, serviceAccount, automountServiceAccountToken: true });
    const config = { repo: 'https://example.com/a.git', ageKeyFile: 'key' };
    expect(new DeriveSidecar(chart, 'sidecar', { pod, image: 'image', config }).container).toBeInstanceOf(
      plus.Container,
    );
    const { containers, volumes } = Testing.synth(chart).find(({ kind }) => kind === 'Pod').spec;
    return { containers, volumes };
  });
  expect(recent).toEqual(old);
});

test('what is read by an imported class can be given to its construct, and loses no field', async () => {
  const config = {
    ...KubevipCpiConfig.GVK,
    metadata: { name: 'a', namespace: 'shop' },
    spec: { loadbalancerCIDRs: '10.0.0.0/24' },
  };
  const [read] = await LiveCluster.fromFiles(files(config)).list(KubevipCpiConfig);
  expect(KubevipCpiConfig.manifest({ spec: read.spec }).spec).toEqual(config.spec);
});

test("a class does not say that its kind is cluster-scoped, so a generator's declaration does", async () => {
  await expect(LiveCluster.fromFiles(files(gatewayClass)).get(GatewayClass, { name: 'edge' })).rejects.toThrow(
    "use kindOf(GatewayClass, { scope: 'Cluster' })",
  );
  const chart = defineChart({
    name: 'chart',
    reads: [kindOf(GatewayClass, { scope: 'Cluster' })],
    creates: [plus27.Namespace],
    synth: async (scope, cluster) =>
      new plus27.Namespace(scope, 'ns', {
        metadata: { name: (await cluster.get(GatewayClass, { name: 'edge' })).metadata.name },
      }),
  });
  expect((await derive(chart, gatewayClass)).changes).toEqual(['added Namespace/edge']);
});

test('a class that stands for no kind is named', () => {
  expect(() => defineChart({ name: 'chart', creates: [Manifest], synth() {} })).toThrow(
    'generator "chart": Manifest stands for no kind',
  );
});

// The commands of a cut-over, against objects that are shaped as the original controllers leave them.
import { kamajiSecret } from '../generators/kamaji';
import { call } from '../support/call';
import { makeAuthority, readyTenant } from '../support/certificates';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { describeWith } from '../support/programs';
import { Scene } from '../support/scene';
import {
  capiCluster,
  CLASS_FINALIZER,
  cpiConfig,
  gateway,
  gatewayClass,
  GATEWAY_CLASS,
  referenceTo,
  SECRET,
} from '../support/sources';

describeWith([...CONTROL_PLANE, 'git'], 'cutting over', () => {
  let cluster: ControlPlane;
  let scene: Scene;
  beforeAll(async () => {
    const crds = ['kamaji.clastix.io', 'tanzu.vmware.com', 'cluster.x-k8s.io', 'gateway.networking.k8s.io'];
    cluster = await ControlPlane.start({ crds, controllers: false });
    await cluster.createNamespaces('shop');
    scene = new Scene('shop', cluster);
  });
  afterAll(() => cluster?.stop());

  async function compare(...generators) {
    const { status, stdout } = await call(['diff', '--live', ...generators, '--kubeconfig', cluster.kubeconfig]);
    return { status, lines: stdout.split('\n').filter(Boolean) };
  }

  test("diff --live finds Kamaji's Secret equal, and lists what was left behind unless a source may want it", async () => {
    const authority = await makeAuthority();
    for (const name of ['blue', 'green']) {
      const { controlPlane, ca, admin } = readyTenant({ authority, name, labels: { name } });
      const { status, metadata, ...rest } = controlPlane;
      const made = await cluster.create({ ...rest, metadata: { ...metadata, uid: undefined } });
      await cluster.patch(made, `shop/${name}`, { status }, 'status');
      await cluster.apply([ca, admin, await kamajiSecret(authority, { controlPlane: made, admin })], 'kamaji');
    }
    const source = await cluster.create({
      apiVersion: 'kamaji.clastix.io/v1alpha1',
      kind: 'KubeconfigGenerator',
      metadata: { name: 'dev' },
      spec: {
        tenantControlPlaneSelector: { matchLabels: { name: 'blue' } },
        user: { fromDefinition: 'metadata.name' },
        groups: [{ stringValue: 'viewers' }],
      },
    });
    expect(await compare('kubeconfig-generator')).toEqual({
      status: 1,
      lines: ['extra     Secret/shop/green-dev', 'Against the cluster: 1 equal, 1 extra.'],
    });

    await cluster.patch(source, 'dev', { metadata: { annotations: { 'kamaji.clastix.io/paused': '' } } });
    expect(await compare('kubeconfig-generator')).toEqual({
      status: 3,
      lines: [
        expect.stringMatching(/^waiting +KubeconfigGenerator\/dev /),
        expect.stringMatching(/^failed +nothing was compared for generator kubeconfig-generator/),
        'Against the cluster: 0 equal. Not compared: 1 source.',
      ],
    });
  });

  test("diff --live lists a Secret whose config is gone, and the original's labels but nobody else's", async () => {
    const secretFor = async (name, labels) => {
      const ownerReferences = [referenceTo(await cluster.create(capiCluster(scene, name)))];
      const stringData = { 'values.yaml': 'kubevipCloudProvider:\n    loadbalancerCIDRs: 198.51.100.0/28\n' };
      const fields = { metadata: { labels, ownerReferences }, type: 'Opaque', stringData };
      const secret = scene.object(SECRET, `${name}-kube-vip-cloud-provider-data-values`, fields);
      return (await cluster.apply(secret, 'tanzu'))[0].metadata;
    };
    const [edge, old] = [await secretFor('edge', { tier: 'gold' }), await secretFor('old', {})];
    await cluster.create(cpiConfig(scene, 'pools', edge.ownerReferences));
    await cluster.patch(SECRET, `shop/${edge.name}`, { metadata: { labels: { team: 'shop' } } });
    expect((await compare('kubevip-cpi')).lines).toEqual([
      `extra     Secret/shop/${old.name}`,
      expect.stringContaining(`warning   Secret/shop/${edge.name} has the label tier=gold from "tanzu"`),
      'Against the cluster: 1 equal, 1 extra.',
    ]);
  });

  test('release leaves a finalizer for the next controller, and never lets go a deleted class that it holds', async () => {
    const classes = ['used', 'idle'].map((name) => gatewayClass(scene, name, {}, { finalizers: [CLASS_FINALIZER] }));
    await cluster.apply([...classes, gateway(scene, 'used')], 'consul');
    // Nothing is installed yet, not even the namespace for the carriers.
    expect(await compare('gateway-class')).toEqual({ status: 0, lines: ['Against the cluster: 2 equal.'] });
    await cluster.createNamespaces('cdk8s-derive');
    await scene.call('sync');
    await cluster.delete(GATEWAY_CLASS, 'used');
    const release = (...flags) => scene.call('release', ['gateway-class', ...flags]);
    const held = async () =>
      (await cluster.list(GATEWAY_CLASS)).map(({ metadata }) => [metadata.name, ...(metadata.finalizers ?? [])]);

    expect(await release('--keep-finalizer', 'misspelt')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(CLASS_FINALIZER),
    });
    expect(scene.manifests()).toHaveLength(2);
    expect(await release('--keep-finalizer', CLASS_FINALIZER)).toMatchObject({ status: 0 });
    expect(scene.manifests()).toEqual([]);
    expect(await held()).toEqual([
      ['idle', CLASS_FINALIZER],
      ['used', CLASS_FINALIZER],
    ]);

    expect((await release()).stdout).toMatch(/GatewayClass\/used is being deleted, and keeps \S+ which "consul" added/);
    expect(await held()).toEqual([['idle'], ['used', CLASS_FINALIZER]]);
  });
});

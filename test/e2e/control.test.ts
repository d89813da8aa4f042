// Review and rollback against a real API server, with a sidecar running. Each scenario has a namespace and a repository.
import { NetworkEgress } from '../../src/generators/network-egress';
import { Secret } from '../../src/kube/core';
import { aCluster, aCpiConfig, aGatewayClass, anEgress, EDGE } from '../generators/objects';
import { call } from '../support/call';
import { cli, Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo, git } from '../support/git';
import { describeWith } from '../support/programs';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

/** A fixture as a client sends it. */
const fresh = ({ metadata: { uid, generation, ...metadata }, ...rest }) => ({ ...rest, metadata });

describeWith(CONTROL_PLANE, 'review and control', () => {
  let starting;
  const plane = () => (starting ??= start());
  const sidecars = [];

  async function start() {
    const cluster = await ControlPlane.start({ controllers: false });
    await cluster.createNamespaces('vpn', 'cdk8s-derive');
    const metadata = { name: 'hub', namespace: 'vpn' };
    const spec = { dnsZoneRef: { name: 'vpn.example.com' } };
    await cluster.apply({ apiVersion: NetworkEgress.apiVersion, kind: 'NetworkRouter', metadata, spec });
    return cluster;
  }

  afterAll(async () => {
    await Promise.all(sidecars.map((sidecar) => sidecar.stop('SIGKILL')));
    await (await starting)?.stop();
  });

  async function scenario(namespace) {
    const cluster = await plane();
    await cluster.createNamespaces(namespace);
    const repo = new BareRepo();
    const env = { KUBECONFIG: cluster.kubeconfig, CDK8S_DERIVE_REPO: repo.url, CDK8S_DERIVE_NAMESPACE: namespace };
    const run = (...args) => call(args, { env });
    const file = (name) => repo.read(`dist/${namespace}/service.${name}.yaml`);
    return {
      cluster,
      repo,
      run,
      file,
      offline: (...args) => call([...args, '--repo', repo.url]),
      watch: async () => sidecars[sidecars.push(await Sidecar.start([], { env })) - 1],
      egress: async (name, port, metadata = {}) => {
        const source = anEgress({
          metadata: { name, namespace, ...metadata },
          spec: { ports: [{ name: 'sql', port }] },
        });
        return (await cluster.apply(fresh(source)))[0];
      },
      untilPort: (name, port) => eventually(() => expect(file(name)).toContain(`port: ${port}\n`), { intervalMs: 300 }),
      states: async () => {
        const { sources } = JSON.parse((await run('status', '--json')).stdout);
        return Object.fromEntries(sources.map(({ source, state }) => [source.split('/').at(-1), state]));
      },
    };
  }

  test.concurrent('after a pause a git revert stands, and the annotation pauses too', async () => {
    const { cluster, repo, run, offline, watch, egress, file, untilPort, states } = await scenario('reverted');
    await egress('db', 1);
    await egress('noted', 1);
    const sidecar = await watch();
    await egress('db', 2);
    await untilPort('db', 2);
    const bad = repo.head();
    await cluster.apply(parseObjects(file('db')));

    expect(await offline('pause', 'service/db', '--reason', 'broke checkout')).toMatchObject({ status: 0 });
    const work = tempDir();
    git(work, 'clone', '--quiet', repo.url, '.');
    git(work, 'revert', '--no-edit', bad);
    git(work, 'push', '--quiet');
    await egress('noted', 2, { annotations: { 'cdk8s-derive/paused': 'true' } });
    // This commit comes after a round that has seen all of the above.
    await egress('witness', 1);
    await untilPort('witness', 1);
    expect([file('db'), file('noted')]).toEqual([
      expect.stringContaining('port: 1\n'),
      expect.stringContaining('port: 1\n'),
    ]);
    await eventually(async () => expect(await sidecar.metric('paused{state="paused"}')).toBe(2));
    expect(await states()).toEqual({ db: 'paused', noted: 'paused', witness: 'unapplied' });
    const { stdout } = await run('explain', 'service/reverted/db');
    expect(stdout).toMatch(/commit +\w{12} Revert[^]*broke checkout[^]*not applied[^]*- spec.ports\[0].port: 2\n/);

    await offline('resume', 'service/db');
    await egress('noted', 2);
    await untilPort('db', 2);
    await untilPort('noted', 2);
    expect(await states()).toMatchObject({ db: 'applied' });
    await sidecar.stop();
  });

  test.concurrent('a pin lands while the sidecar pushes, and survives a source change and a restart', async () => {
    const { repo, offline, watch, egress, file, untilPort, states } = await scenario('pinned');
    await egress('db', 1);
    let sidecar = await watch();
    const [good, text] = [repo.head(), file('db')];
    await egress('db', 2);
    await untilPort('db', 2);

    let pinned;
    void cli(['pin', 'service/db', '--to', good.slice(0, 8), '--repo', repo.url]).then((result) => (pinned = result));
    for (let port = 3; !pinned; port++) {
      await egress('busy', port);
      await untilPort('busy', port);
    }
    expect(pinned).toMatchObject({ status: 0 });
    await egress('db', 3);
    await egress('busy', 1);
    await untilPort('busy', 1);
    expect(file('db')).toBe(text);

    await sidecar.stop('SIGKILL');
    await egress('db', 4);
    sidecar = await watch();
    expect(file('db')).toBe(text);
    expect(await sidecar.metric('paused{state="pinned"}')).toBe(1);
    expect(await states()).toMatchObject({ db: 'pinned' });
    await offline('resume', '--all');
    await untilPort('db', 4);
    await sidecar.stop();
  });

  test.concurrent('a pin of an object whose owner is gone comes back without it, and stays', async () => {
    const { cluster, repo, run, offline, egress, file } = await scenario('orphaned');
    await egress('db', 1);
    await run('sync');
    const good = repo.head();
    await cluster.delete(NetworkEgress, 'orphaned/db');
    await run('sync');
    expect(file('db')).toBeUndefined();

    expect((await offline('pin', 'service/db', '--to', good)).stderr).toContain('restore it with --without-owner');
    expect((await run('pin', 'service/db', '--to', good)).stdout).toContain('restored without its owner');
    await run('sync');
    expect(file('db')).toContain('port: 1\n');
    expect(file('db')).not.toMatch(/ownerReferences|netbird\.io/);
  });

  test.concurrent('an approval lets one set through a running sidecar, and not the same set later', async () => {
    const { repo, run, watch, egress, states } = await scenario('approved');
    const names = Array.from({ length: 12 }, (_, i) => `db-${i}`);
    await Promise.all(names.map((name) => egress(name, 1)));
    const sidecar = await watch();
    const services = () => repo.paths().filter((path) => path.includes('/service.'));
    const held = () => sidecar.metric('held_changes{generator="network-egress"}');
    // Files with no owner, of sources that do not exist, are removals that the cluster cannot confirm.
    const template = repo.read('dist/approved/service.db-0.yaml').replace(/ {2}ownerReferences:\n( {4}.*\n)+/, '');
    const strays = Object.fromEntries(
      names.map((name) => [`dist/approved/service.x${name}.yaml`, template.replaceAll('db-0', `x${name}`)]),
    );

    repo.commit(strays);
    await eventually(async () => expect(await held()).toBe(12));
    expect(await states()).toMatchObject({ 'xdb-0': 'held', 'db-0': 'unapplied' });
    const [id] = (await run('approve')).stdout.split('\n');
    expect(await run('approve', id)).toMatchObject({ status: 0 });
    await eventually(() => expect(services()).toHaveLength(12));
    expect(repo.read('dist/.cdk8s-derive.control')).toBeUndefined();
    await eventually(async () => expect(await held()).toBe(0));

    repo.commit(strays);
    await eventually(async () => expect(await held()).toBe(12));
    expect(services()).toHaveLength(24);
    await sidecar.stop();
  });

  test.concurrent("diff --live proves parity with objects that were made the original controllers' way", async () => {
    const { cluster, run, egress } = await scenario('parity');
    const namespace = 'parity';
    const diff = () => run('diff', '--live', '--namespace', namespace, '--namespace', '_cluster');
    const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, rest) => [{ apiVersion, kind, name, uid, ...rest }];

    const source = await egress('db', 5432);
    const labels = { 'netbird.io/egress-router-name': 'hub', 'netbird.io/egress-router-namespace': 'vpn' };
    const service = (name, ports) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace, labels, ownerReferences: ownedBy(source, { controller: true }) },
      spec: { ports },
    });
    const [owner] = await cluster.apply({ ...fresh(aCluster({ metadata: { namespace } })), spec: { paused: false } });
    const ownerReferences = [{ ...EDGE, uid: owner.metadata.uid }];
    const spec = { loadbalancerCIDRs: '192.0.2.0/28', loadbalancerIPRanges: '192.0.2.20-192.0.2.30' };
    await cluster.apply(fresh(aCpiConfig({ metadata: { namespace, ownerReferences }, spec })));
    const gatewayClass = fresh(aGatewayClass());
    await cluster.apply(gatewayClass);

    const missing = await diff();
    expect(missing.status).toBe(1);
    expect(missing.stdout).toMatch(
      /differs +GatewayClass\/edge\n +\+ metadata.finalizers[^]*0 equal, 1 differs, 2 missing/,
    );

    const name = 'edge-kube-vip-cloud-provider-data-values';
    const values = `kubevipCloudProvider:\n    loadbalancerCIDRs: ${spec.loadbalancerCIDRs}\n    loadbalancerIPRanges: ${spec.loadbalancerIPRanges}\n`;
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, ownerReferences }, type: 'Opaque' };
    await cluster.apply([
      service('db', [{ name: 'sql', port: 5432 }]),
      { ...secret, stringData: { 'values.yaml': values } },
    ]);
    await cluster.patch(gatewayClass, 'edge', {
      metadata: { finalizers: ['gateway-exists-finalizer.networking.x-k8s.io'] },
    });
    expect(await diff()).toEqual({ status: 0, stdout: 'Against the cluster: 3 equal.\n', stderr: '' });

    await cluster.patch(Secret, `parity/${name}`, { stringData: { 'values.yaml': 'other' } });
    const ports = [
      { name: 'sql', port: 5432 },
      { name: 'admin', port: 9 },
    ];
    await cluster.apply([service('db', ports), service('db-headless', ports)]);
    const { stdout } = await diff();
    expect(stdout).toContain('extra     Service/parity/db-headless from NetworkEgress/parity/db');
    expect(stdout).toContain('+ data["values.yaml"]: *** (changed)');
    expect(stdout).toContain('- spec.ports[name=admin]:');
    expect(stdout).not.toContain('name=sql');
  });
});

// A hub, and a target cluster that is read with the account that `manifests --target` prints. The test is the applier.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMap, Secret } from '../../src/index';
import { manifest } from '../support/bundles';
import { call } from '../support/call';
import { Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo } from '../support/git';
import { describeWith } from '../support/programs';
import { projectDir, writeFiles } from '../support/temp';

const READER = 'system:serviceaccount:cdk8s-derive:cdk8s-derive-reader';

/** A source names its clusters, of which `hub` is its own, and may give more fields for its copies. */
const configWith = (targetClusters: object) => `
  import { ConfigMap, defineGenerator, Manifest, Secret, TargetCluster } from 'cdk8s-derive';
  const copies = defineGenerator({
    name: 'copies',
    for: ConfigMap,
    where: ({ data }) => data?.clusters !== undefined,
    creates: [ConfigMap],
    reads: [Secret],
    targetClusters: ['eu', 'us'],
    finalizers: ['example.com/in-use'],
    parts: ({ data }) => data.clusters.split(','),
    async synth(scope, { metadata, data }, cluster, name) {
      const info = name === 'eu' ? await cluster.get(ConfigMap, { name: 'info', cluster: name }) : undefined;
      new Manifest(name === 'hub' ? scope : new TargetCluster(scope, 'target', { name }), 'copy', {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: metadata.name + '-copy' },
        data: { region: info?.data.region ?? 'none', text: data.text ?? 'first' },
        ...JSON.parse(data.more ?? '{}'),
      });
    },
    canRelease: async (_source, cluster) => !(await cluster.get(Secret, { name: 'user', cluster: 'eu' })),
  });
  export default { generators: [copies], targetClusters: ${JSON.stringify(targetClusters)} };`;

describeWith(CONTROL_PLANE, 'a target cluster that is read', () => {
  let hub: ControlPlane, eu: ControlPlane, kubeconfig: string;
  beforeAll(async () => {
    const start = () => ControlPlane.start({ crds: [], controllers: false });
    [hub, eu] = await Promise.all([start(), start()]);
    const cwd = projectDir({ 'cdk8s-derive.config.ts': configWith({}) });
    await eu.apply((await call(['manifests', '--target', 'eu'], { cwd })).stdout);
    kubeconfig = readFileSync(await eu.serviceAccountKubeconfig('cdk8s-derive', 'cdk8s-derive-reader'), 'utf8');
  });
  afterAll(() => Promise.all([hub?.stop(), eu?.stop()]));
  afterEach(() => expect(eu.writesBy(READER)).toEqual([]));

  /** A namespace in both clusters, a project and a repository. */
  async function scene(namespace: string) {
    await Promise.all([hub.createNamespaces(namespace, 'cdk8s-derive'), eu.createNamespaces(namespace)]);
    const [repo, dir] = [new BareRepo(), projectDir({ 'eu.kubeconfig': kubeconfig })];
    const configure = (more = {}) =>
      writeFiles(dir, { 'cdk8s-derive.config.ts': configWith({ eu: { kubeconfig: 'eu.kubeconfig' }, ...more }) });
    configure();
    // From another folder, since the path of a kubeconfig is relative to the config.
    const flags = ['--config', join(dir, 'cdk8s-derive.config.ts'), '--repo', repo.url, '--namespace', namespace];
    flags.push('--kubeconfig', hub.kubeconfigFor('sidecar'));
    const run = async (...args: string[]) => JSON.parse((await call([...args, ...flags, '--json'])).stdout);
    const copy = (name: string, cluster?: string) =>
      repo.read(`${cluster ? `dist-clusters/${cluster}` : 'dist'}/${namespace}/configmap.${name}-copy.yaml`);
    const put = (cluster: ControlPlane, name: string, data: object, metadata = {}) =>
      cluster.apply(manifest('v1 ConfigMap', name, { metadata: { namespace, ...metadata }, data }));
    return { flags, configure, run, copy, put };
  }
  const failure = (source: string, reason: string, words: string) =>
    expect.objectContaining({ source, reason, message: expect.stringContaining(words) });

  test('its objects get the checks of the hub, and are compared with the live ones', async () => {
    const { run, copy, put } = await scene('checks');
    await hub.createNamespaces('only-hub');
    await put(eu, 'taken-copy', { owner: 'somebody else' });
    await put(hub, 'taken', { clusters: 'eu,hub' });
    await put(hub, 'typo', { clusters: 'eu', more: '{"dta":{}}' });
    await put(hub, 'homeless', { clusters: 'eu' }, { namespace: 'only-hub' });
    await put(hub, 'fine', { clusters: 'eu' });

    expect((await run('sync', '--namespace', 'only-hub', '--server-dry-run')).sources).toEqual([
      failure('ConfigMap/checks/taken', 'Clash', 'eu:ConfigMap/checks/taken-copy exists already'),
      failure('ConfigMap/checks/typo', 'InvalidOutput', 'dta'),
      failure('ConfigMap/only-hub/homeless', 'NamespaceMissing', 'only-hub'),
    ]);
    expect([copy('taken', 'eu'), copy('typo', 'eu')]).toEqual([undefined, undefined]);
    expect(copy('taken')).toBeDefined();

    await eu.apply(copy('fine', 'eu').replace('text: first', 'text: edited'));
    const fields = [{ field: 'data.text', before: 'edited', after: 'first' }];
    const object = 'eu:ConfigMap/checks/fine-copy';
    expect((await run('diff', '--live')).changes).toContainEqual(expect.objectContaining({ object, fields }));
    expect((await run('explain', object)).derivations[0].objects).toMatchObject([{ live: 'differs' }]);
  });

  test('one that is not read needs "unchecked" for a new object, while its files in git go on', async () => {
    const { configure, run, copy, put } = await scene('unread');
    configure({ us: { unchecked: true } });
    await put(hub, 'old', { clusters: 'us' });
    await run('sync');

    configure();
    await put(hub, 'old', { clusters: 'us', text: 'second' });
    await put(hub, 'new', { clusters: 'us' });
    expect((await run('sync')).sources).toEqual([failure('ConfigMap/unread/new', 'Unchecked', 'targetClusters.us')]);
    expect([copy('old', 'us'), copy('new', 'us')]).toEqual([expect.stringContaining('text: second'), undefined]);
  });

  test('doctor accepts the printed account, and names rights that are missing or too wide', async () => {
    const { configure, run } = await scene('doctor');
    const findings = async () =>
      (await run('doctor')).checks.flatMap(({ check, result, message }) =>
        check === 'target' ? `${result} ${message}` : [],
      );
    expect(await findings()).toEqual([
      `ok eu: ${eu.server} accepts ${READER}`,
      'ok eu: can read namespaces, secrets, configmaps',
      expect.stringMatching(/^failed us: is not read, .*unchecked/),
    ]);
    configure({
      eu: { kubeconfig: eu.kubeconfig },
      us: { kubeconfig: await eu.serviceAccountKubeconfig('doctor', 'nobody') },
    });
    expect((await findings()).filter((line) => !line.startsWith('ok'))).toEqual([
      expect.stringMatching(/^warning eu: these credentials can write namespaces, secrets, configmaps/),
      expect.stringMatching(/^failed us: cannot get, list and watch namespaces, .*manifests --target us/),
    ]);
  });

  test('the sidecar follows lookups there, and sits out an outage that fails only the part for that cluster', async () => {
    const { flags, run, copy, put } = await scene('shop');
    await put(eu, 'info', { region: 'north' });
    await eu.apply(manifest('v1 Secret', 'user', { metadata: { namespace: 'shop' } }));
    await put(hub, 'web', { clusters: 'eu,hub' });
    await put(hub, 'held', { clusters: 'hub' }, { finalizers: ['example.com/in-use'] });
    await hub.delete(ConfigMap, 'shop/held');
    await run('sync');
    const applied = copy('web', 'eu');
    expect(applied).toContain('region: north');
    await eu.apply(applied);

    await eu.stopApiServer();
    await put(hub, 'web', { clusters: 'eu,hub', text: 'second' });
    const sidecar = await Sidecar.start(flags);
    try {
      await eventually(() => expect(copy('web')).toContain('text: second'));
      expect((await run('diff')).sources).toContainEqual(
        failure('ConfigMap/shop/web', 'ReadFailed', 'the cluster eu cannot be read: Cannot reach'),
      );
      expect(copy('web', 'eu')).toBe(applied);
      expect(await sidecar.metric('watch_staleness_seconds{kind="eu:ConfigMap"}')).toBeGreaterThan(0);

      await eu.startApiServer();
      await eventually(() => expect(copy('web', 'eu')).toContain('text: second'));
      await put(eu, 'info', { region: 'south' });
      await eventually(() => expect(copy('web', 'eu')).toContain('region: south'));

      expect(await hub.get(ConfigMap, 'shop/held')).toBeDefined();
      await eu.delete(Secret, 'shop/user');
      await eventually(async () => expect(await hub.get(ConfigMap, 'shop/held')).toBeUndefined());
      expect(await sidecar.stop()).toMatchObject({ status: 0 });
    } finally {
      await sidecar.stop('SIGKILL');
    }
  });
});

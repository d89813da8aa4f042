import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { Argo, ARGO } from '../support/argo';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith, program } from '../support/programs';
import { sceneTest } from '../support/scene';
import {
  capiCluster,
  CPI_CONFIG,
  cpiConfig,
  EGRESS,
  egress,
  gatewayClass,
  NAMESPACE,
  referenceTo,
  router,
  SECRET,
  SERVICE,
} from '../support/sources';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const crds = ['netbird.io', 'tanzu.vmware.com', 'cluster.x-k8s.io', 'gatewayclasses.gateway.networking.k8s.io'];
const ROUTER_LABEL = 'netbird.io/egress-router-name';

describeWith([...ARGO, 'sops'], 'the life of a derived object, with Argo CD and the garbage collector', () => {
  let cluster: ControlPlane;
  let argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const world = () => eventually(() => argo !== undefined && { cluster, argo });
  const scenario = sceneTest(world);

  const service = (ref) => cluster.get(SERVICE, ref);
  const services = (namespace) => cluster.list(SERVICE, { namespace });
  const identity = ({ metadata, spec }) => ({ uid: metadata.uid, clusterIP: spec.clusterIP });
  const numbered = (count) => Array.from({ length: count }, (_, i) => `db-${i}`);
  const untilReady = (ref) =>
    eventually(async () =>
      expect((await cluster.get(EGRESS, ref)).status.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]),
    );

  scenario(
    'a restore is refused until it is rebound, and rebinding waits for every owner and deletes nothing',
    'restored',
    async (scene) => {
      const populate = async (target, names) => {
        const owner = referenceTo(await target.create(capiCluster(scene, 'edge')));
        await target.create(cpiConfig(scene, 'pools', [owner]));
        await target.apply([
          router(scene),
          gatewayClass(scene, 'restored'),
          ...names.map((name) => egress(scene, name)),
        ]);
        return owner;
      };
      const { identity: key } = await generateAgeKey();
      const keyFile = join(tempDir({ key }), 'key');
      const keyed = ['--age-key-file', keyFile, '--age-recipient', (await generateAgeKey()).recipient];
      const old = await ControlPlane.start({ crds, controllers: false });
      try {
        await old.createNamespaces('restored', 'cdk8s-derive');
        await populate(old, ['db', 'late']);
        expect(await scene.call('sync', [...keyed, '--kubeconfig', old.kubeconfig])).toMatchObject({ status: 0 });
      } finally {
        await old.stop();
      }
      const [head, paths] = [scene.repo.head(), scene.repo.paths()];
      const owner = await populate(cluster, ['db']);

      const refusals = await Promise.all([
        scene.call('sync', keyed),
        scene.call('release', ['--all', '--remove', ...keyed]),
        scene.call('rebind', keyed),
        scene.call('rebind', ['--allow-missing', '--age-key-file', keyFile]),
      ]);
      expect(refusals).toMatchObject([
        { status: 2, stderr: expect.stringContaining('run "cdk8s-derive rebind"') },
        { status: 2, stderr: expect.stringContaining('run "cdk8s-derive rebind"') },
        {
          status: 2,
          stdout: expect.stringContaining('NetworkEgress/restored/late, which Service/restored/late needs'),
        },
        { status: 2, stderr: expect.stringContaining('encrypted for other recipients') },
      ]);
      expect(scene.repo.head()).toBe(head);
      expect(scene.writesBy('sidecar')).toEqual([]);

      const late = await cluster.create(egress(scene, 'late'));
      expect(await scene.call('rebind', keyed)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('4 files'),
      });
      expect(scene.repo.paths()).toEqual(paths);
      const secretPath = paths.find((path) => path.includes('/secret.'));
      const encrypted = join(tempDir({ 'secret.yaml': scene.repo.read(secretPath) }), 'secret.yaml');
      const clear = execFileSync(program('sops'), ['decrypt', encrypted], {
        env: { SOPS_AGE_KEY: key },
        encoding: 'utf8',
      });
      expect(parseObjects(clear)[0].metadata.ownerReferences).toMatchObject([owner]);
      // Every file is as a fresh synthesis makes it.
      await scene.startSidecar(keyed);
      expect(scene.repo.commitCount()).toBe(2);

      // This Argo CD has no plugin to decrypt with.
      await cluster.delete(CPI_CONFIG, 'restored/pools');
      await eventually(() => !scene.repo.paths().includes(secretPath));
      await scene.startApplier();
      await untilReady('restored/late');
      await scene.expectStill();
      expect((await service('restored/late')).metadata.ownerReferences).toMatchObject([referenceTo(late)]);
    },
  );

  scenario(
    "the original controller's Service is adopted in place, and a stranger's is left alone and reported",
    'adopt',
    async (scene) => {
      const [, ours] = await cluster.apply([router(scene), egress(scene, 'ours'), egress(scene, 'theirs')]);
      const made = (name, metadata) =>
        scene.object(SERVICE, name, { metadata, spec: { ports: [{ name: 'old', port: 1 }] } });
      const ownerReferences = [{ ...referenceTo(ours), controller: true, blockOwnerDeletion: true }];
      const labels = { [ROUTER_LABEL]: 'hub', 'netbird.io/egress-router-namespace': 'adopt' };
      const original = { ...made('ours', { ownerReferences, labels }), spec: { ports: ours.spec.ports } };
      const [before] = await cluster.apply(original, 'netbird-operator');
      const stranger = await cluster.create(made('theirs', {}));
      await scene.startSidecar();
      await scene.startApplier();

      await untilReady('adopt/ours');
      const event = await scene.untilEvent('theirs', 'Clash');
      await scene.expectStill();
      const adopted = await service('adopt/ours');
      expect(identity(adopted)).toEqual(identity(before));
      expect(adopted.metadata.annotations['cdk8s-derive/source']).toBe('NetworkEgress/adopt/ours');
      expect(event.message).toContain('Service/adopt/theirs exists already and is not ours');
      expect(await service('adopt/theirs')).toEqual(stranger);
      expect(scene.manifests()).toEqual(['adopt/service.ours.yaml']);

      // A source that is deleted and made again under its name settles, with the sidecar up and with it down.
      for (const down of [false, true]) {
        if (down) await scene.killSidecar();
        await cluster.delete(EGRESS, 'adopt/ours');
        const again = await cluster.create(egress(scene, 'ours'));
        if (down) await scene.startSidecar();
        await untilReady('adopt/ours');
        await scene.expectStill();
        expect((await service('adopt/ours')).metadata.ownerReferences).toMatchObject([referenceTo(again)]);
      }
    },
  );

  scenario(
    'an object whose owner lives on is retired in two commits, and is really pruned',
    'retire',
    async (scene) => {
      const cwd = tempDir({
        'cdk8s-derive.config.js': `
          import { kubevipCpi, networkEgress } from 'cdk8s-derive';
          export default { generators: [kubevipCpi(), { ...networkEgress(), where: ({ spec }) => spec.ports[0].port > 1 }] };`,
      });
      await cluster.apply([router(scene), egress(scene, 'db')]);
      const owner = referenceTo(await cluster.create(capiCluster(scene, 'edge')));
      await cluster.create(cpiConfig(scene, 'pools', [owner]));
      await scene.startSidecar(['--plaintext-secrets'], { cwd });
      await scene.startApplier();
      await untilReady('retire/db');
      await scene.untilApplied();
      expect(await cluster.list(SECRET, { namespace: 'retire' })).toHaveLength(1);

      await scene.suspendApplier();
      await cluster.apply(egress(scene, 'db', 1));
      await cluster.delete(CPI_CONFIG, 'retire/pools');
      const inGit = () => scene.manifests().map((path) => parseObjects(scene.repo.read(`dist/${path}`))[0].metadata);
      const retiring = { annotations: { 'cdk8s-derive/retiring': 'true' } };
      await eventually(() => expect(inGit()).toMatchObject([retiring, retiring]));
      await scene.expectStill();
      expect(inGit().map((each) => each.ownerReferences ?? each.labels)).toEqual([undefined, undefined]);

      await scene.resumeApplier();
      await eventually(() => expect(scene.manifests()).toEqual([]));
      await scene.expectStill();
      expect(await services('retire')).toEqual([]);
      expect(await cluster.list(SECRET, { namespace: 'retire' })).toEqual([]);
    },
  );

  scenario(
    'a selector typo is held until --allow-deletes, and without owner references removal is one commit',
    'guard',
    async (scene) => {
      const cwd = tempDir({
        'cdk8s-derive.config.js': `
          import { networkEgress } from 'cdk8s-derive';
          export default { generators: [{ ...networkEgress(), selector: { matchLabels: { scene: 'gaurd' } } }] };`,
      });
      const flags = ['--no-owner-references'];
      await cluster.apply([router(scene), ...numbered(12).map((name) => egress(scene, name))]);
      await scene.call('sync', flags);
      await scene.startApplier();
      await scene.untilApplied();
      const { metadata } = await service('guard/db-0');
      expect([metadata.ownerReferences, metadata.labels?.[ROUTER_LABEL]]).toEqual([undefined, undefined]);

      const sidecar = await scene.startSidecar(flags, { cwd });
      await scene.expectStill();
      expect(await sidecar.metric('held_changes{generator="network-egress"}')).toBe(12);
      expect(await services('guard')).toHaveLength(12);
      expect(await scene.call('sync', flags, { cwd })).toMatchObject({
        status: 3,
        stdout: expect.stringContaining('12 of its 12 objects would be removed'),
      });

      expect(await scene.call('sync', [...flags, '--allow-deletes'], { cwd })).toMatchObject({ status: 0 });
      await scene.expectStill();
      expect(await services('guard')).toEqual([]);
      expect(scene.repo.commitCount()).toBe(2);
    },
  );

  scenario('release --hand-over leaves the objects live, with or without an owner', 'handed', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db')]);
    // The Secret gets no owner reference, so Argo CD would prune it. The Service gets one.
    const owner = referenceTo(await cluster.create(capiCluster(scene, 'edge')));
    await cluster.create(cpiConfig(scene, 'pools', [owner]));
    const only = (name) => ({
      cwd: tempDir({
        'cdk8s-derive.config.js': `import { ${name} } from 'cdk8s-derive'; export default { generators: [${name}()] };`,
      }),
    });
    await scene.call('sync', ['--plaintext-secrets', '--no-owner-references'], only('kubevipCpi'));
    await scene.call('sync', [], only('networkEgress'));
    await scene.startApplier();
    await scene.untilApplied();
    const liveOnes = async () => [
      identity(await service('handed/db')),
      ...(await cluster.list(SECRET, { namespace: 'handed' })).map(({ metadata, data }) => [metadata.uid, data]),
    ];
    const before = await liveOnes();
    expect(before).toHaveLength(2);

    expect(await scene.call('release', ['--all'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--hand-over'),
    });
    const { status, stdout } = await scene.run('release', ['--all', '--hand-over']);
    expect(stdout).toMatch(/^hand over +Service\/handed\/db$/m);
    expect(status).toBe(0);
    expect(scene.manifests()).toEqual([]);
    await scene.expectStill();
    expect(await liveOnes()).toEqual(before);
    expect((await service('handed/db')).metadata.labels[ROUTER_LABEL]).toBe('hub');
  });

  scenario('release --remove gives up at its time limit, and a second run finishes', 'removed', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db')]);
    const sidecar = await scene.startSidecar();
    await scene.startApplier();
    await untilReady('removed/db');
    await scene.suspendApplier();

    // A hand-over that is half done does not keep the object from being pruned.
    expect(await scene.call('release', ['network-egress', '--hand-over', '--timeout', '0'])).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/^waiting +Service\/removed\/db$/m),
    });
    const head = scene.repo.head();
    await sidecar.untilLogged('it has been released');
    await scene.killSidecar();
    expect(scene.repo.head()).toBe(head);
    await scene.resumeApplier();
    await scene.untilApplied();
    await scene.suspendApplier();
    expect(await scene.call('release', ['network-egress', '--remove', '--timeout', '1s'])).toMatchObject({ status: 3 });
    expect(scene.manifests()).toEqual(['removed/service.db.yaml']);

    await scene.resumeApplier();
    expect(await scene.run('release', ['network-egress', '--remove'])).toMatchObject({ status: 0 });
    await scene.expectStill();
    expect(await services('removed')).toEqual([]);
    expect(await cluster.get(EGRESS, 'removed/db')).toBeDefined();
  });

  // Alone, since it keeps Argo CD too busy for the others.
  sceneTest(world, test)(
    'a namespace of 100 sources that is deleted while the sidecar is down settles',
    'hundred',
    async (scene) => {
      await cluster.apply([router(scene), ...numbered(100).map((name) => egress(scene, name))]);
      await scene.call('sync', ['--read-only']);
      await scene.startApplier({ syncOptions: ['ServerSideApply=true', 'ApplyOutOfSyncOnly=true'] });
      await eventually(async () => expect(await services('hundred')).toHaveLength(100), {
        intervalMs: 500,
        timeoutMs: 180_000,
      });
      await scene.untilApplied();

      await cluster.delete(NAMESPACE, 'hundred');
      await eventually(async () => expect(await cluster.get(NAMESPACE, 'hundred')).toBeUndefined());
      await scene.startSidecar();
      // The cluster confirms these removals, so the guard lets them through.
      expect(scene.manifests()).toEqual([]);
      await scene.expectStill();
      expect(scene.repo.commitCount()).toBe(2);
      expect(scene.repo.paths()).toEqual(['dist/.cdk8s-derive']);
      expect(await cluster.get(NAMESPACE, 'hundred')).toBeUndefined();
    },
  );
});

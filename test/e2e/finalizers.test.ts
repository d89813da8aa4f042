import { withAnnotations } from '../../src/kube/objects';
import { carrierOf, patchOf } from '../../src/kube/patches/patches';
import { fileText } from '../../src/output/generated-files';
import { annotationsFor } from '../../src/output/provenance';
import { Argo, ARGO } from '../support/argo';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import {
  capiCluster,
  CLASS_FINALIZER,
  CONFIG_MAP,
  CPI_CONFIG,
  cpiConfig,
  GATEWAY,
  gateway,
  GATEWAY_CLASS,
  gatewayClass,
  referenceTo,
} from '../support/sources';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const THEIRS = 'example.com/theirs';

describeWith(ARGO, 'finalizers, with Argo CD', () => {
  let cluster: ControlPlane;
  let argo: Argo;
  beforeAll(async () => {
    const crds = ['gatewayclasses.gateway.networking.k8s.io', 'gateways.gateway.networking.k8s.io'];
    cluster = await ControlPlane.start({ crds: [...crds, 'tanzu.vmware.com', 'cluster.x-k8s.io'] });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => argo !== undefined && { cluster, argo }));

  const live = (name) => cluster.get(GATEWAY_CLASS, name);
  const finalizersOf = async (name) => (await live(name)).metadata.finalizers ?? [];
  const untilHeld = (...names) =>
    eventually(async () => {
      for (const name of names) expect(await finalizersOf(name)).toContain(CLASS_FINALIZER);
    });
  const untilGone = (...names) =>
    eventually(async () => {
      for (const name of names) expect(await live(name)).toBeUndefined();
    });
  const kubectl = (verb, object) => cluster.kubectl([verb, '--validate=false', '-f', '-'], JSON.stringify(object));

  /** Someone else's Application, which manages one class. */
  async function managedByArgo(object) {
    const name = `${object.metadata.name}-app`;
    const repo = argo.createRepo(name);
    repo.commit({ 'dist/class.json': JSON.stringify(object), 'dist/README': '' });
    await argo.createApplication({ name, repoUrl: repo.url });
    await argo.untilSynced(name, repo);
    return { name, repo };
  }

  /** A carrier as the sidecar would write it, which anyone with access to git or the namespace can make. */
  const forgedCarrier = (target, finalizers, generator = 'gateway-class') =>
    withAnnotations(
      carrierOf(patchOf(target, { finalizers }), 'cdk8s-derive'),
      annotationsFor({ generator, source: `GatewayClass/${target.metadata.name}` }),
    );

  scenario(
    'a class, however it was made, is held with its spec intact while in use, then goes and stays gone',
    'made',
    async (scene) => {
      const names = ['made-apply', 'made-create', 'made-argo'];
      kubectl('apply', gatewayClass(scene, 'made-apply'));
      kubectl('create', gatewayClass(scene, 'made-create'));
      await cluster.create(gatewayClass(scene, 'made-foreign', { controllerName: 'example.com/other' }));
      const theirs = await managedByArgo(gatewayClass(scene, 'made-argo'));
      for (const name of names) await cluster.create(gateway(scene, name));
      await scene.startSidecar();
      await scene.startApplier();

      await untilHeld(...names);
      await scene.expectStill();
      for (const name of names) expect((await live(name)).spec).toEqual(gatewayClass(scene, name).spec);
      expect(await finalizersOf('made-foreign')).toEqual([]);
      await argo.refresh(theirs.name);
      expect(await argo.state(theirs.name)).toMatchObject({ sync: 'Synced', phase: 'Succeeded' });

      await cluster.delete(GATEWAY_CLASS, 'made-apply');
      await cluster.delete(GATEWAY_CLASS, 'made-create');
      theirs.repo.commit({ 'dist/class.json': null });
      await eventually(async () => 'deletionTimestamp' in (await live('made-argo')).metadata);
      await scene.expectStill();
      for (const name of names) expect(await finalizersOf(name)).toEqual([CLASS_FINALIZER]);

      for (const name of names) await cluster.delete(GATEWAY, `made/${name}`);
      await untilGone(...names);
      await eventually(() => expect(scene.manifests()).toEqual([]));
      await argo.untilSynced(theirs.name, theirs.repo);
      await scene.expectStill();
      for (const name of names) expect(await live(name)).toBeUndefined();
      await argo.deleteApplication(theirs.name);
    },
  );

  scenario(
    'a class that is deleted while the sidecar is down, or the applier suspended, is released and stays gone',
    'down',
    async (scene) => {
      const made = (when) => ['apply', 'create', 'argo'].map((how) => `down-${when}-${how}`);
      const [early, late] = [made('early'), made('late')];
      const theirs = [];
      for (const [applied, created, managed] of [early, late]) {
        kubectl('apply', gatewayClass(scene, applied));
        kubectl('create', gatewayClass(scene, created));
        theirs.push(managedByArgo(gatewayClass(scene, managed)));
      }
      const [earlyApp, lateApp] = await Promise.all(theirs);
      const remove = async ([applied, created, managed], app) => {
        for (const name of [applied, created]) await cluster.delete(GATEWAY_CLASS, name);
        app.repo.commit({ 'dist/class.json': null });
        await eventually(async () => 'deletionTimestamp' in (await live(managed)).metadata);
      };
      await cluster.create(gatewayClass(scene, 'down-shared', {}, { finalizers: [THEIRS] }));
      for (const name of late) await cluster.create(gateway(scene, name));
      await scene.startSidecar();
      await scene.startApplier();
      await untilHeld(...early, ...late, 'down-shared');

      await scene.killSidecar();
      await remove(early, earlyApp);
      await cluster.delete(GATEWAY_CLASS, 'down-shared');
      await scene.startSidecar();
      await untilGone(...early);
      await eventually(async () => expect(await finalizersOf('down-shared')).toEqual([THEIRS]));

      await scene.suspendApplier();
      await remove(late, lateApp);
      await scene.expectStill();
      for (const name of late) expect(await finalizersOf(name)).toEqual([CLASS_FINALIZER]);
      for (const name of late) await cluster.delete(GATEWAY, `down/${name}`);
      await untilGone(...late);

      await scene.resumeApplier();
      await scene.expectStill();
      for (const name of [...early, ...late]) expect(await live(name)).toBeUndefined();
      // Its carrier is still there, and adds nothing to an object that is being deleted.
      expect(await finalizersOf('down-shared')).toEqual([THEIRS]);
      expect(scene.writesBy('sidecar').filter(({ status }) => status === 422)).toEqual([]);
      for (const { name } of [earlyApp, lateApp]) await argo.deleteApplication(name);
    },
  );

  scenario('a forged, edited or stale carrier changes nothing', 'forged', async (scene) => {
    const old = await cluster.create(gatewayClass(scene, 'forged-stale'));
    await cluster.delete(GATEWAY_CLASS, 'forged-stale');
    await cluster.create(gatewayClass(scene, 'forged-stale'));
    const edited = await cluster.create(gatewayClass(scene, 'forged-edited'));
    const foreign = await cluster.create(
      gatewayClass(scene, 'forged-foreign', { controllerName: 'example.com/other' }),
    );
    const { data } = forgedCarrier(edited, [CLASS_FINALIZER, THEIRS]);
    await cluster.apply([
      forgedCarrier(old, [CLASS_FINALIZER]),
      { ...forgedCarrier(edited, [CLASS_FINALIZER]), data },
      forgedCarrier(edited, [THEIRS]),
      forgedCarrier(foreign, [CLASS_FINALIZER]),
    ]);
    await scene.startSidecar();
    const inGit = forgedCarrier(foreign, [CLASS_FINALIZER]);
    const path = `dist/cdk8s-derive/configmap.${inGit.metadata.name}.yaml`;
    scene.repo.commit({ [path]: fileText(inGit) });
    await eventually(() => scene.repo.read(path) === undefined);

    await scene.expectStill();
    for (const name of ['stale', 'edited', 'foreign']) expect(await finalizersOf(`forged-${name}`)).toEqual([]);
    expect(scene.writesBy('sidecar').filter(({ resource }) => resource === 'gatewayclasses')).toEqual([]);

    await scene.startApplier();
    await untilHeld('forged-stale', 'forged-edited');
    await scene.expectStill();
    expect(await finalizersOf('forged-edited')).toEqual([CLASS_FINALIZER]);
    expect(await finalizersOf('forged-foreign')).toEqual([]);
  });

  scenario(
    'with manifest delivery, Argo CD adds and releases the finalizer, and each hazard is refused',
    'partial',
    async (scene) => {
      for (const name of ['partial-used', 'partial-kept']) kubectl('create', gatewayClass(scene, name));
      kubectl('apply', gatewayClass(scene, 'partial-apply'));
      const theirs = await managedByArgo(gatewayClass(scene, 'partial-argo'));
      await cluster.create(gateway(scene, 'partial-used'));
      // Its schema does not require spec. The owner's kind is misspelt, which is what calls for a patch.
      const owner = referenceTo(await cluster.create(capiCluster(scene, 'edge')));
      await cluster.create(cpiConfig(scene, 'pools', [{ ...owner, kind: 'cluster' }]));
      const flags = ['--patch-delivery', 'manifest', '--plaintext-secrets', '--read-only'];
      await scene.startSidecar(flags);
      await scene.startApplier({ path: 'dist-patches' });

      await untilHeld('partial-used', 'partial-kept');
      expect((await live('partial-used')).spec).toEqual(gatewayClass(scene, 'any').spec);
      expect(scene.manifests('dist-patches')).toEqual([
        '_cluster/gatewayclass.partial-kept.yaml',
        '_cluster/gatewayclass.partial-used.yaml',
      ]);
      const { sources } = JSON.parse((await scene.call('sync', [...flags, '--json'])).stdout);
      const failures = sources.filter(({ reason }) => reason === 'UnsafePatch');
      expect(Object.fromEntries(failures.map(({ source, message }) => [source, message]))).toEqual({
        'GatewayClass/partial-apply': expect.stringContaining('made by kubectl apply'),
        'GatewayClass/partial-argo': expect.stringContaining('argocd-controller manages its spec'),
        'KubevipCPIConfig/partial/pools': expect.stringContaining('does not require spec'),
      });

      await cluster.delete(GATEWAY_CLASS, 'partial-used');
      await scene.expectStill();
      expect(await finalizersOf('partial-used')).toEqual([CLASS_FINALIZER]);
      await cluster.delete(GATEWAY, 'partial/partial-used');
      await untilGone('partial-used');
      await eventually(() => expect(scene.manifests('dist-patches')).toHaveLength(1));
      await scene.expectStill();
      expect(await live('partial-used')).toBeUndefined();
      expect(scene.writesBy('sidecar')).toEqual([]);
      expect((await cluster.get(CPI_CONFIG, 'partial/pools')).spec).toEqual(cpiConfig(scene, 'any', []).spec);

      // The file leaves git while the class lives on.
      await scene.killSidecar();
      expect(await scene.call('release', ['gateway-class'])).toMatchObject({ status: 0 });
      expect(scene.manifests('dist-patches')).toEqual([]);
      await eventually(async () => (await argo.state('partial')).revision === scene.repo.head());
      await argo.refresh('partial');
      expect(await live('partial-kept')).toMatchObject({ spec: gatewayClass(scene, 'any').spec });
      expect(await finalizersOf('partial-kept')).toEqual([]);
      await argo.deleteApplication(theirs.name);
    },
  );

  scenario(
    'release frees the sources of a generator that throws or is gone, of our finalizer alone',
    'wedged',
    async (scene) => {
      const OURS = 'example.com/ours';
      const cwd = tempDir({
        'cdk8s-derive.config.js': `
          import { defineGenerator, FinalizerPatch, GatewayClass } from 'cdk8s-derive';
          export default { generators: [defineGenerator({
            name: 'broken', for: GatewayClass, finalizers: ['${OURS}'],
            synth: (scope, target) => void new FinalizerPatch(scope, 'hold', { target, finalizer: '${OURS}' }),
            canRelease() { throw new Error('out of order'); },
          })] };`,
      });
      await cluster.create(gatewayClass(scene, 'wedged-deleted'));
      await cluster.create(gatewayClass(scene, 'wedged-shared', {}, { finalizers: [THEIRS, CLASS_FINALIZER] }));
      await scene.startSidecar([], { cwd });
      await scene.startApplier();
      await eventually(async () => {
        for (const name of ['wedged-deleted', 'wedged-shared']) expect(await finalizersOf(name)).toContain(OURS);
      });
      await cluster.delete(GATEWAY_CLASS, 'wedged-deleted');
      expect((await scene.untilEvent('wedged-deleted', 'Error')).message).toMatch(
        /^its deletion waits .*: out of order$/,
      );
      await scene.killSidecar();

      const [protection, unrecorded] = ['kubernetes.io/pv-protection', 'wedged-unrecorded'];
      const victim = await cluster.create(
        gatewayClass(scene, unrecorded, {}, { finalizers: [protection, THEIRS, OURS] }),
      );
      const otherUid = { ...victim, metadata: { ...victim.metadata, uid: 'another' } };
      for (const carrier of [
        forgedCarrier(victim, [protection], 'broken'),
        forgedCarrier(otherUid, [THEIRS], 'broken'),
      ]) {
        scene.repo.commit({ [`dist/cdk8s-derive/configmap.${carrier.metadata.name}.yaml`]: fileText(carrier) });
      }

      const [head, writes] = [scene.repo.head(), scene.writesBy('sidecar')];
      const loaded = await scene.call('release', ['broken', '--dry-run', '--json'], { cwd });
      expect(JSON.parse(loaded.stdout).finalizers).toEqual(
        ['deleted', 'shared', 'unrecorded'].map((name) => ({ source: `GatewayClass/wedged-${name}`, finalizer: OURS })),
      );
      expect([scene.repo.head(), scene.writesBy('sidecar')]).toEqual([head, writes]);

      // With no config, the built-in generators are loaded in its place, though they never ran here.
      const { status, stdout } = await scene.call('release', ['--all']);
      expect(stdout).toMatch(/^free +GatewayClass\/wedged-deleted of example.com\/ours$/m);
      expect(stdout).toContain("names one of Kubernetes' own finalizers");
      expect(stdout).toContain('is for an object with another uid');
      expect(stdout).toContain('puts the finalizers and files back');
      expect(status).toBe(0);
      expect(await live('wedged-deleted')).toBeUndefined();
      expect(await finalizersOf('wedged-shared')).toEqual([THEIRS, CLASS_FINALIZER]);
      expect(await finalizersOf(unrecorded)).toEqual([protection, THEIRS, OURS]);
      expect(scene.manifests()).toEqual([]);

      expect(await scene.call('release', ['broken'], { cwd })).toMatchObject({ status: 0 });
      expect(await finalizersOf(unrecorded)).toEqual([protection, THEIRS]);
      await scene.expectStill();
      const carriers = await cluster.list(CONFIG_MAP, { namespace: 'cdk8s-derive' });
      const targets = carriers.map(({ data }) => parseObjects(data['patch.yaml'])[0]?.metadata.name);
      expect(targets.filter((name) => name?.startsWith('wedged'))).toEqual([]);
    },
  );
});

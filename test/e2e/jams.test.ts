// One tenant does what would stop the applier for all. Argo CD has its own back-offs, and the retries that we print.
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { ConfigMap, Deployment, Namespace } from '../../src/index';
import { Argo, ARGO } from '../support/argo';
import { BUNDLE, BUNDLE_CRD, bundleProject, configMap, job, manifest, untilStatus } from '../support/bundles';
import { call } from '../support/call';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Flux, FLUX, hasFlux } from '../support/flux';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const KINDS = 'creates: [ConfigMap, Job, derive.Deployment, derive.Namespace], crossNamespace: true,';

/** The sidecar does not read this cluster, so nothing but the applier checks what is written for it. */
const FOR_TARGET = {
  path: 'dist-clusters/far',
  config: 'targetClusters: { far: { unchecked: true, pull: true } },',
  generator: `synth(scope, { spec }) {
    const target = new derive.TargetCluster(scope, 'far', { name: 'far' });
    spec.objects.forEach((object, i) => new derive.Manifest(target, 'o' + i, object));
  },`,
};

const deployment = (container = {}) =>
  manifest('apps/v1 Deployment', 'web', {
    spec: {
      selector: { matchLabels: { app: 'web' } },
      template: {
        metadata: { labels: { app: 'web' } },
        spec: { containers: [{ name: 'main', image: 'a', env: [{ name: 'PORT', value: '80' }], ...container }] },
      },
    },
  });

describeWith(hasFlux ? FLUX : ARGO, `no tenant jams ${hasFlux ? 'Flux' : 'Argo CD'}`, () => {
  let cluster: ControlPlane, applier;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD] });
    applier = await (hasFlux ? Flux.start(cluster) : Argo.start(cluster, { backOff: true }));
  });
  afterAll(() => Promise.all([applier?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => applier !== undefined && { cluster, argo: applier }));

  async function begin(scene, { path = 'dist', config = '', generator = '' } = {}) {
    const { name, repo } = scene;
    const cwd = bundleProject(KINDS + generator, config);
    const put = (source, ...objects) => cluster.apply(scene.object(BUNDLE, source, { spec: { objects } }));
    const until = (source, fields) => untilStatus(cluster, `${name}/${source}`, fields);
    let turns = 0;
    const edit = () => put('victim', configMap('victim', { turn: `${++turns}` }));
    await edit();
    await scene.startSidecar(['--applier', hasFlux ? 'flux' : 'argo-cd'], { cwd });
    const { syncPolicy } = applicationSpec({
      repo: repo.url,
      branch: 'main',
      path,
      prune: true,
      isRead: true,
    });
    await scene.startApplier({ path });
    if (!hasFlux) await cluster.patch(Application, `argocd/${name}`, { spec: { syncPolicy } });
    await until('victim', { applied: true });
    return {
      cwd,
      put,
      until,
      edit,
      /** The other tenant's last edit arrives. */
      async arrives() {
        await until('victim', { applied: true });
        expect((await cluster.get(ConfigMap, `${name}/victim`)).data).toEqual({ turn: `${turns}` });
      },
    };
  }

  scenario('a deletion that a policy denies comes home, and is tried again on request', 'denied', async (scene) => {
    const { put, until, edit, arrives, cwd } = await begin(scene);
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] }];
    const validations = [{ expression: "oldObject.metadata.name != 'dear'", message: 'it must stay' }];
    const binding = manifest(`${ADMISSION} ValidatingAdmissionPolicyBinding`, 'stay', {
      spec: { policyName: 'stay', validationActions: ['Deny'] },
    });
    const spec = { matchConstraints: { resourceRules }, validations };
    await cluster.apply([manifest(`${ADMISSION} ValidatingAdmissionPolicy`, 'stay', { spec }), binding]);
    await put('culprit', configMap('dear'), configMap('cheap'));
    await until('culprit', { applied: true });
    const probe = () => cluster.request('DELETE', '/api/v1/namespaces/denied/configmaps/dear?dryRun=All');
    await eventually(async () => (await probe()).status === 422);

    await put('culprit');
    const message = expect.stringMatching(/refuses to delete ConfigMap\/denied\/dear: .*it must stay/);
    await until('culprit', { reason: 'Refused', message });
    await edit();
    await arrives();
    await eventually(async () => !(await cluster.get(ConfigMap, 'denied/cheap')));
    await scene.expectStill();

    await cluster.delete(binding, 'stay');
    await eventually(async () => (await probe()).status === 200);
    expect(await call(['retry', '--all', '--repo', scene.repo.url], { cwd })).toMatchObject({ status: 0 });
    await until('culprit', { applied: true });
    expect(await cluster.get(ConfigMap, 'denied/dear')).toBeUndefined();
  });

  scenario('all are told of a finalizer that holds a sync, and its end frees them', 'finalizer', async (scene) => {
    const { put, until, edit, arrives, cwd } = await begin(scene, { config: 'ownerReferences: false,' });
    await put('holder', configMap('held'));
    await put('culprit', job('once', 'v1'));
    for (const source of ['holder', 'culprit']) await until(source, { applied: true });
    await cluster.patch(ConfigMap, 'finalizer/held', { metadata: { finalizers: ['example.com/in-use'] } });
    await scene.suspendApplier();
    await Promise.all([put('holder'), put('culprit', job('once', 'v2')), edit()]);
    for (const source of ['holder', 'culprit', 'victim']) await until(source, { reason: 'NotApplied' });
    await eventually(() => !scene.manifests().includes('finalizer/configmap.held.yaml'));
    await scene.resumeApplier();

    await until('culprit', { reason: 'Refused', message: expect.stringContaining('field is immutable') });
    await edit();
    // Flux does not wait for what it prunes.
    if (!hasFlux) {
      const cure = /waits for ConfigMap\/finalizer\/held to be deleted; .* "argocd app terminate-op finalizer"/;
      await until('victim', { reason: 'NotApplied', message: expect.stringMatching(cure) });
      await eventually(async () =>
        expect(await (await scene.sidecar.fetch('/metrics')).text()).toMatch(/applier_stuck\{why=".*\/held .*\} 1/),
      );
      expect(await scene.call('status', ['--applier', 'argo-cd'], { cwd })).toMatchObject({
        status: 3,
        stdout: expect.stringMatching(/held to be deleted/),
      });
      await cluster.patch(ConfigMap, 'finalizer/held', { metadata: { finalizers: null } });
    }
    await arrives();
    await scene.expectStill();
  });

  scenario('an object that only the applier finds fault with comes home, whatever it says', 'odd', async (scene) => {
    const { put, until, edit, arrives } = await begin(scene, FOR_TARGET);
    await put('culprit', deployment());
    await until('culprit', { applied: true });
    for (const [container, words] of [
      // Argo CD fails on this one before it syncs, and names no object.
      [{ env: [{ value: 'none' }] }, /merge key: name|name: Required/],
      [{ resources: { limits: { memory: '2GB' } } }, /quantities must match|Invalid value/],
      [{ env: [{ name: 'PORT', value: 8080 }] }, /string/],
    ] as const) {
      await Promise.all([put('culprit', deployment(container)), edit()]);
      await until('culprit', { reason: 'Refused', message: expect.stringMatching(words) });
      await arrives();
    }
    await scene.expectStill();
    expect((await cluster.get(Deployment, 'odd/web')).metadata.generation).toBe(1);
  });

  scenario('a file that cannot be read undoes nothing for good, and blames nobody', 'broken', async (scene) => {
    const { until, edit, arrives } = await begin(scene);
    scene.repo.commit({ 'dist/theirs.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: [' });
    await edit();
    await until('victim', { reason: 'Held', message: expect.stringContaining('ask an operator') });
    scene.repo.commit({
      'dist/theirs.yaml': JSON.stringify({ ...configMap('theirs'), metadata: { name: 'theirs', namespace: 'broken' } }),
    });
    await arrives();
    await scene.expectStill();
  });

  scenario('an object that may be recreated switches to server-side apply', 'forced', async (scene) => {
    const { put, until, edit, arrives } = await begin(scene, { generator: 'recreates: [ConfigMap],' });
    await put('culprit', configMap('grows'));
    await until('culprit', { applied: true });
    const data = { large: 'x'.repeat(300_000) };
    await Promise.all([put('culprit', configMap('grows', data)), edit()]);
    await until('culprit', { applied: true });
    await arrives();
    expect((await cluster.get(ConfigMap, 'forced/grows')).data).toEqual(data);
    await scene.expectStill();
  });

  scenario('a Namespace that stays Terminating leaves git until it has gone', 'ending', async (scene) => {
    const { put, until, edit, arrives } = await begin(scene);
    await put('culprit', manifest('v1 Namespace', 'ending-home'));
    await until('culprit', { applied: true });
    await cluster.patch(Namespace, 'ending-home', { metadata: { finalizers: ['example.com/in-use'] } });
    await cluster.request('DELETE', '/api/v1/namespaces/ending-home');
    await until('culprit', { applied: false, message: 'the namespace ending-home is being deleted' });
    await edit();
    await arrives();
    expect(scene.manifests()).toEqual(['ending/configmap.victim.yaml']);

    await cluster.patch(Namespace, 'ending-home', { metadata: { finalizers: null } });
    await until('culprit', { applied: true });
    await scene.expectStill();
  });

  scenario('a source whose files would be too large fails by name', 'large', async (scene) => {
    const { put, until, edit, arrives } = await begin(scene, {
      generator: `synth(scope, { spec }) {
        spec.objects.forEach(({ size, ...object }, i) =>
          new derive.Manifest(scope, 'o' + i, size ? { ...object, data: { key: 'x'.repeat(size) } } : object));
      },`,
    });
    // Flux has no limit on a folder.
    const large = Array.from({ length: hasFlux ? 1 : 11 }, (_, i) => ({
      ...configMap(`large-${i}`),
      size: hasFlux ? 2e6 : 1e6,
    }));
    await put('culprit', ...large);
    await until('culprit', {
      applied: false,
      message: expect.stringMatching(hasFlux ? /large-0/ : /beyond the 10000000/),
    });
    await edit();
    await arrives();
    expect(scene.manifests()).toEqual(['large/configmap.victim.yaml']);
    await scene.expectStill();
  });
});

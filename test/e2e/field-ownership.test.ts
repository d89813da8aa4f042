// Server-side apply under Flux's name is the applier here, so that each test decides when the output goes live.
import { BUNDLE, BUNDLE_CRD, bundleProject, configMap, job, manifest, service, untilStatus } from '../support/bundles';
import { call } from '../support/call';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { CONFIG_MAP, SERVICE } from '../support/sources';
import { parseObjects } from '../support/upstream';

describeWith([...CONTROL_PLANE, 'git'], 'field ownership', () => {
  let cluster: ControlPlane;
  beforeAll(
    async () => void (cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD], controllers: false })),
  );
  afterAll(() => cluster?.stop());
  const scenario = sceneTest(() => eventually(() => cluster !== undefined && { cluster }));

  const output = (scene) =>
    scene
      .manifests()
      .map((path) => scene.repo.read(`dist/${path}`))
      .join('---\n');
  const APPLIERS = {
    server: (scene) => cluster.apply(output(scene), 'kustomize-controller'),
    client: (scene) =>
      cluster.kubectl(['apply', '--validate=false', '--field-manager=argocd-controller', '-f', '-'], output(scene)),
  };
  const put = (scene, ...objects) => cluster.apply(scene.object(BUNDLE, 'web', { spec: { objects } }));
  const portsOf = async (scene) => (await cluster.get(SERVICE, `${scene.name}/web`)).spec.ports.map(({ port }) => port);
  const inScene = (scene, object) => ({ ...object, metadata: { ...object.metadata, namespace: scene.name } });

  scenario(
    'adopt lets later edits close and renumber ports, and a hand-over gives that back',
    'adopt',
    async (scene) => {
      const cwd = bundleProject('adopt: () => true');
      const run = (...args) => scene.call(args[0], args.slice(1), { cwd });
      await cluster.apply(inScene(scene, service('web', 80, 81)), 'original');
      await put(scene, service('web', 80));
      await run('sync');
      await APPLIERS.server(scene);
      expect(await portsOf(scene)).toEqual([80, 81]);
      expect((await run('status')).stdout).toMatch(
        /"original" still manages fields of Service\/adopt\/web.*cdk8s-derive adopt/,
      );

      expect((await run('adopt', '--dry-run')).stdout).toMatch(/Service\/adopt\/web from original\n.*"port":81/);
      expect((await run('status')).stdout).toContain('"original"');
      expect(await run('adopt')).toMatchObject({ status: 0, stdout: expect.stringContaining('Adopted 1 object.') });
      expect((await run('status')).stdout).not.toContain('"original"');
      await put(scene, service('web', 8080));
      await run('sync');
      await APPLIERS.server(scene);
      expect(await portsOf(scene)).toEqual([8080]);

      await run('release', 'bundles', '--hand-over', '--timeout', '0');
      await APPLIERS.server(scene);
      expect(await run('release', 'bundles', '--hand-over')).toMatchObject({ status: 0 });
      for (const port of [8080, 9090]) await cluster.apply(inScene(scene, service('web', port)), 'original');
      expect(await portsOf(scene)).toEqual([9090]);
    },
  );

  scenario('adopt works on an object that the applier has not been able to apply', 'first', async (scene) => {
    const cwd = bundleProject('adopt: () => true');
    await cluster.apply(inScene(scene, service('web', 80)), 'original');
    await put(scene, service('web', 8080));
    await scene.call('sync', [], { cwd });
    await expect(APPLIERS.server(scene)).rejects.toThrow('Duplicate value');
    await scene.call('adopt', ['--applier', 'flux'], { cwd });
    await APPLIERS.server(scene);
    expect(await portsOf(scene)).toEqual([8080]);
  });

  scenario(
    'adopt names a port that client-side apply would leave open, until it is gone',
    'stranded',
    async (scene) => {
      const cwd = bundleProject('adopt: () => true');
      const run = (...args) => scene.call(args[0], args.slice(1), { cwd });
      await cluster.apply(inScene(scene, service('web', 80, 81)), 'original');
      await put(scene, service('web', 80));
      await run('sync');
      await APPLIERS.client(scene);
      expect(await portsOf(scene)).toEqual([80, 81]);
      expect(await run('adopt')).toMatchObject({ status: 3, stdout: expect.stringMatching(/"port":81.*kubectl edit/) });
      expect((await run('status')).stdout).toContain('"original" still manages');

      await cluster.patch(SERVICE, `${scene.name}/web`, [{ op: 'remove', path: '/spec/ports/1' }]);
      expect(await run('adopt')).toMatchObject({ status: 0, stdout: expect.stringContaining('Adopted 1 object.') });
    },
  );

  scenario('adopt names the sources that it has to leave out', 'left-out', async (scene) => {
    await put(scene, service('Not_Valid', 80));
    expect(await scene.call('adopt', [], { cwd: bundleProject() })).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/^failed +Bundle\/left-out\/web by bundles: .*\nLeft out: 1 source\./),
    });
  });

  for (const [side, apply] of Object.entries(APPLIERS)) {
    scenario(
      `an object is retired as ${side}-side apply left it, without an update that never arrived`,
      `retire-${side}`,
      async (scene) => {
        const cwd = bundleProject();
        for (const objects of [[job('web', 'v1')], [job('web', 'v2')], []]) {
          await put(scene, ...objects);
          await scene.call('sync', [], { cwd });
          if (scene.repo.commitCount() === 1) await apply(scene);
        }
        expect(output(scene)).toMatch(/retiring.*image: v1/s);
        await apply(scene);
        await scene.call('sync', [], { cwd });
        expect(scene.manifests()).toEqual([]);
      },
    );

    scenario(`a dry run judges an edit as ${side}-side apply will`, `dry-${side}`, async (scene) => {
      const cwd = bundleProject('recreates: [Job]');
      const sync = () => scene.call('sync', ['--server-dry-run'], { cwd });
      await put(scene, service('web', 80), job('web', 'v1'));
      await sync();
      await apply(scene);
      await put(scene, service('web', 81), job('web', 'v2'));
      expect(await sync()).toMatchObject({ status: 0 });
      await put(scene, service('web', 82), job('web', 'v3', 'Always'));
      expect(await sync()).toMatchObject({ status: 3, stdout: expect.stringContaining('restartPolicy') });
    });

    scenario(
      `with ${side}-side apply, nothing that was removed counts as applied while it is live`,
      `removed-${side}`,
      async (scene) => {
        await scene.startSidecar([], { cwd: bundleProject() });
        const version = (data, labels, selector) => [
          manifest('v1 ConfigMap', 'web', { metadata: { labels }, data }),
          manifest('v1 Service', 'web', { spec: { ports: [{ port: 80 }], selector } }),
        ];
        const [both, one] = [{ a: '1', b: '' }, { a: '1' }];
        for (const [objects, field] of [
          [version(both, both, both), 'ConfigMap/'],
          [version(one, both, both), 'data.b'],
          [version(one, one, both), 'metadata.labels.b'],
          [version(one, one, one), 'spec.selector.b'],
        ]) {
          await put(scene, ...objects);
          await untilStatus(cluster, `${scene.name}/web`, { applied: false, message: expect.stringContaining(field) });
          await apply(scene);
          await untilStatus(cluster, `${scene.name}/web`, { applied: true });
        }
      },
    );
  }

  test('the account that may make dry runs can write nothing but finalizers for real', async () => {
    const cwd = bundleProject("for: ConfigMap, finalizers: ['example.com/hold'], status: undefined");
    const flags = [
      '--image',
      'example/derive:1',
      '--repo',
      'https://example.com/derived.git',
      '--applier',
      'none',
      '--server-dry-run',
    ];
    await cluster.apply(parseObjects((await call(['manifests', ...flags], { cwd })).stdout));
    const kubeconfig = await cluster.serviceAccountKubeconfig('cdk8s-derive', 'cdk8s-derive');
    const as = (...args) => cluster.kubectl([...args, '--kubeconfig', kubeconfig]);
    const patch = (change) => as('patch', 'configmap', 'source', '--type=merge', '-p', JSON.stringify(change));
    await cluster.apply(configMap('source'));

    let tries = 0;
    await eventually(() =>
      expect(() => as('create', 'configmap', `real-${tries++}`)).toThrow('may only try this in a dry run'),
    );
    expect(as('create', 'configmap', 'tried', '--dry-run=server')).toContain('server dry run');
    for (const change of [{ data: { key: 'mine' } }, { data: null }, { metadata: { labels: { mine: 'yes' } } }]) {
      expect(() => patch(change)).toThrow('may only try this in a dry run');
    }
    patch({ metadata: { finalizers: ['example.com/hold'] } });
    expect((await cluster.get(CONFIG_MAP, 'source')).metadata.finalizers).toEqual(['example.com/hold']);
  });
});

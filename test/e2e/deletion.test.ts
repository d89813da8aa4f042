import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Argo, ARGO } from '../support/argo';
import { cli } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { SECRET } from '../support/sources';
import { projectDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
const DATABASE = { apiVersion: 'example.com/v1', kind: 'Database' };
const CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'databases.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Database', plural: 'databases' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
};
const CONFIG = `
  import { defineGenerator, defineKind, Manifest, Secret } from 'cdk8s-derive';
  import { existsSync, writeFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  export default { plaintextSecrets: true, generators: [defineGenerator({
    name: 'databases',
    for: defineKind({ apiVersion: 'example.com/v1', kind: 'Database', plural: 'databases' }),
    creates: [Secret],
    // So that it has an owner, and the garbage collector takes part.
    guard: { disposableKinds: [Secret] },
    async synth(scope, { metadata: { name } }, cluster) {
      if (process.env.STALL) writeFileSync('started', '');
      while (process.env.STALL && !existsSync('go')) await sleep(50);
      const password = await cluster.keepSecret({ name, key: 'password' });
      new Manifest(scope, 'secret', { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData: { password } });
    },
  })] };`;

describeWith(ARGO, 'what must not be deleted, with Argo CD and the garbage collector', () => {
  let cluster: ControlPlane;
  let argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [CRD] });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));

  const scenario = sceneTest(() => eventually(() => argo !== undefined && { cluster, argo }));

  const project = projectDir({ 'cdk8s-derive.config.js': CONFIG });
  const startSidecar = (scene, args = []) => scene.startSidecar(args, { cwd: project });
  const secrets = async ({ name: namespace }) =>
    (await cluster.list(SECRET, { namespace })).map(({ metadata: { uid, ownerReferences = [] }, data }) => ({
      uid,
      data,
      owners: ownerReferences.map((owner) => owner.uid),
    }));
  const create = (scene, names) => Promise.all(names.map((name) => cluster.create(scene.object(DATABASE, name))));
  async function remove(scene, names, propagation) {
    for (const name of names) await cluster.delete(DATABASE, `${scene.name}/${name}`, propagation);
    await eventually(async () => expect(await cluster.list(DATABASE, { namespace: scene.name })).toEqual([]));
  }
  /** Returns the live Secrets. */
  async function begin(scene, names, application = {}, args = []) {
    await create(scene, names);
    await startSidecar(scene, args);
    await scene.startApplier(application);
    await eventually(async () => expect(await secrets(scene)).toHaveLength(names.length));
    await scene.untilApplied();
    return secrets(scene);
  }

  for (const down of [false, true]) {
    const title = `orphans stay, and sources made again adopt them, with the sidecar ${down ? 'down' : 'up'} meanwhile`;
    scenario(title, down ? 'down' : 'up', async (scene) => {
      const names = Array.from({ length: 12 }, (_, i) => `db-${'abcdefghijkl'[i]}`);
      const before = await begin(scene, names);
      if (down) await scene.killSidecar();
      await remove(scene, names, 'Orphan');
      if (down) await scene.expectStill().then(() => startSidecar(scene));
      await eventually(() => expect(scene.manifests()).toEqual([]));
      await scene.expectStill();
      expect(await secrets(scene)).toEqual(before.map((each) => ({ ...each, owners: [] })));

      const again = await create(scene, names);
      const adopted = before.map((each, i) => ({ ...each, owners: [again[i].metadata.uid] }));
      await eventually(async () => expect(await secrets(scene)).toEqual(adopted));
      expect(JSON.stringify(await cluster.list(SECRET, { namespace: scene.name }))).not.toMatch(/Prune=false|handed/);
    });
  }

  scenario('a source that is orphaned and made again while the sidecar is down adopts', 'again', async (scene) => {
    const [before] = await begin(scene, ['db']);
    await scene.killSidecar();
    await remove(scene, ['db'], 'Orphan');
    const [{ metadata }] = await create(scene, ['db']);
    await startSidecar(scene);
    await eventually(async () => expect(await secrets(scene)).toEqual([{ ...before, owners: [metadata.uid] }]));
  });

  /** Returns what ends that. */
  function blockPushes(scene) {
    const hook = join(scene.repo.path, 'hooks/pre-receive');
    mkdirSync(dirname(hook), { recursive: true });
    writeFileSync(hook, '#!/bin/sh\nexit 1\n', { mode: 0o755 });
    return () => rmSync(hook);
  }

  scenario('an orphan has no owner that a careless Application could put back', 'careless', async (scene) => {
    const [{ uid, data }] = await begin(scene, ['db'], { ignoreDifferences: [] });
    await eventually(async () => expect(await secrets(scene)).toMatchObject([{ owners: [] }]));
    const unblock = blockPushes(scene);
    await remove(scene, ['db'], 'Orphan');
    await argo.refresh(scene.name);
    unblock();
    await eventually(() => expect(scene.manifests()).toEqual([]));
    await scene.expectStill();
    expect(await secrets(scene)).toMatchObject([{ uid, data }]);
  });

  scenario('an orphan keeps its password although an unread Argo CD puts its owner back', 'restores', async (scene) => {
    const [{ uid, data }] = await begin(scene, ['db'], { ignoreDifferences: [] }, ['--applier=none']);
    // The sidecar sees the deletion, and cannot push until the garbage collector has taken the Secret.
    const unblock = blockPushes(scene);
    await remove(scene, ['db'], 'Orphan');
    await eventually(async () => (await secrets(scene))[0]?.uid !== uid);
    unblock();
    await eventually(() => expect(scene.manifests()).toEqual([]));
    await scene.expectStill();
    expect(await secrets(scene)).toMatchObject([{ data, owners: [] }]);
  });

  scenario('a deletion in the foreground ends, and takes the objects along', 'foreground', async (scene) => {
    await begin(scene, ['db']);
    await remove(scene, ['db'], 'Foreground');
    await eventually(async () => expect([scene.manifests(), await secrets(scene)]).toEqual([[], []]));
    await scene.expectStill();
  });

  scenario('a sync that loses the push keeps the files of sources that it had not listed', 'overlap', async (scene) => {
    const cwd = projectDir({ 'cdk8s-derive.config.js': CONFIG });
    await create(scene, ['early']);
    const slow = scene.run('sync', ['--generator-timeout=5m'], { cwd, env: { STALL: 'yes' } });
    await eventually(() => existsSync(join(cwd, 'started')));
    await create(scene, ['late', 'later']);
    expect(await scene.run('sync', [], { cwd })).toMatchObject({ status: 0 });
    writeFileSync(join(cwd, 'go'), '');
    expect(await slow).toMatchObject({ status: 0 });
    expect([scene.manifests().length, scene.repo.commitCount()]).toEqual([3, 1]);
  });

  // It changes a setting of Argo CD, so it runs alone, after the others.
  test('the install survives an Argo CD that tracks by label', async () => {
    const name = 'cdk8s-derive';
    await cluster.patch(CONFIG_MAP, 'argocd/argocd-cm', { data: { 'application.resourceTrackingMethod': 'label' } });
    const repo = argo.createRepo();
    repo.commit({ 'dist/.cdk8s-derive': 'format: 1\norigin: files\n' });
    // Its pruning shows that Argo CD does track by label.
    const labels = { 'app.kubernetes.io/instance': name };
    await cluster.create({ ...CONFIG_MAP, metadata: { namespace: 'default', name: 'bait', labels } });
    const { stdout } = await cli([
      'manifests',
      '--image=example/derive:1',
      `--repo=${repo.url}`,
      '--plaintext-secrets',
    ]);
    cluster.kubectl(['apply', '-f', '-'], stdout);

    await eventually(async () => !(await cluster.get(CONFIG_MAP, 'default/bait')));
    await argo.untilSynced(name, repo);
    expect((await argo.application(name)).status.resources ?? []).toEqual([]);
    const live = JSON.parse(cluster.kubectl(['get', '-f', '-', '-o', 'json'], stdout)).items;
    expect(live.filter(({ metadata }) => !metadata.deletionTimestamp)).toHaveLength(parseObjects(stdout).length);
  });
});

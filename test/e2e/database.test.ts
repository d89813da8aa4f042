// The database example, however its source is deleted or restored. No kubelet runs, so the tests complete the Jobs.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mutex } from 'async-mutex';
import { Database } from '../../examples/database/database';
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { ConfigMap, Job, PersistentVolumeClaim, Secret, Service, StatefulSet } from '../../src/kube/core';
import { Argo, ARGO } from '../support/argo';
import { ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Flux, FLUX, hasFlux } from '../support/flux';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';

const FLAGS = ['--config', join(ROOT, 'examples/database/cdk8s-derive.config.ts'), '--plaintext-secrets'];
const DATA = [PersistentVolumeClaim, Secret];
const OUTPUT = [...DATA, StatefulSet, Service];

describeWith(hasFlux ? FLUX : ARGO, `a Database under ${hasFlux ? 'Flux' : 'Argo CD'}`, () => {
  let cluster: ControlPlane, applier;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [Database.crd], controllers: ['pvc-protection'] });
    applier = await (hasFlux ? Flux : Argo).start(cluster, { resyncSeconds: 2 });
  });
  afterAll(() => Promise.all([applier?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => applier !== undefined && { cluster, argo: applier }));

  function databasesOf(scene) {
    const refreshes = new Mutex();
    const ref = (name) => `${scene.name}/${name}`;
    const live = (kind, name) => cluster.get(kind, ref(name));
    const until = (check) => eventually(check, { intervalMs: 500 });
    const reason = async (name) => (await live(Database, name)).status.conditions[0].reason;
    const backupOf = async (name) => `${name}-backup-${(await live(Database, name)).metadata.uid.slice(-8)}`;
    const source = (name, spec = {}) => scene.object(Database, name, { spec: { deletionPolicy: 'Delete', ...spec } });
    const startSidecar = () => scene.startSidecar([...FLAGS, '--applier', hasFlux ? 'flux' : 'argo-cd']);

    /** By kind, the uids of a Database's objects. One that is being deleted says so instead. */
    async function uids(name, kinds = OUTPUT) {
      const objects = (await Promise.all(kinds.map((kind) => live(kind, name)))).filter(Boolean);
      return Object.fromEntries(
        objects.map(({ kind, metadata }) => [kind, metadata.deletionTimestamp ? 'going' : metadata.uid]),
      );
    }

    /** As `manifests` prints it, but for the waits between retries. */
    async function startApplier() {
      const unit = { repo: scene.repo.url, branch: 'main', path: 'dist', prune: true, isRead: true };
      const { syncPolicy } = structuredClone(applicationSpec(unit));
      await scene.startApplier();
      syncPolicy.retry.backoff = { duration: '1s', factor: 1, maxDuration: '1s' };
      if (!hasFlux) await cluster.patch(Application, `argocd/${scene.name}`, { spec: { syncPolicy } });
    }

    /** Gives the sidecar and the applier a turn each, in which they could take something. */
    async function turn() {
      if (scene.sidecar) await scene.untilRounds(2);
      // Flux reports only the last request that it has handled.
      await refreshes.runExclusive(() => applier.refresh(scene.name));
      await until(async () => (await applier.state(scene.name)).phase !== 'Running');
    }

    /** Returns the uids of its objects, once all are applied. */
    async function untilRunning(name) {
      await until(async () => (await reason(name)) === 'Progressing');
      const all = await uids(name);
      expect(Object.keys(all)).toHaveLength(OUTPUT.length);
      // A witness must be older than the deletion, and timestamps have whole seconds.
      await sleep(1000);
      return all;
    }

    /** Follows a deletion: all stays until the backup is complete, and then only the backup does. */
    async function expectBackupFirst(name, before) {
      const backup = await backupOf(name);
      await until(async () => Object.keys(await uids(backup, [Job, PersistentVolumeClaim])).length === 2);
      const volume = await uids(backup, [PersistentVolumeClaim]);
      await turn();
      expect(await reason(name)).toBe('BackingUp');
      expect(await uids(name)).toEqual(before);

      const now = new Date().toISOString();
      const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
      const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
      await cluster.patch(Job, ref(backup), { status }, 'status');
      await untilGone(name);
      await until(async () => expect([await uids(name), await uids(backup, [Job])]).toEqual([{}, {}]));
      expect(await uids(backup, [PersistentVolumeClaim])).toEqual(volume);
    }

    const untilGone = (name) => until(async () => !(await live(Database, name)));
    const untilNoOutput = () => until(() => expect(scene.manifests()).toEqual([]));
    const password = async (name) => (await live(Secret, name)).data.password;
    return {
      ...{ ref, live, source, uids, password, backupOf, startSidecar, startApplier, turn },
      ...{ until, untilRunning, untilGone, untilNoOutput, expectBackupFirst },
    };
  }

  scenario(
    'the backup comes first, in the background, in the foreground and when it is pruned',
    'up',
    async (scene) => {
      const db = databasesOf(scene);
      // One is pruned by the applier of a tenant's repository, and one by the applier that has to apply its Job.
      const tenant = applier.createRepo('tenant');
      tenant.commit({ 'dist/theirs.yaml': JSON.stringify(db.source('theirs')), 'dist/.keep': '' });
      await applier.createApplication({ name: 'tenant', repoUrl: tenant.url });
      await cluster.apply([db.source('background'), db.source('foreground')]);
      await db.startSidecar();
      scene.repo.commit({ 'dist/beside.yaml': JSON.stringify(db.source('beside')) });
      await db.startApplier();
      const names = ['background', 'foreground', 'theirs', 'beside'];
      const before = await Promise.all(names.map(db.untilRunning));

      scene.repo.commit({ 'dist/beside.yaml': null });
      tenant.commit({ 'dist/theirs.yaml': null });
      await cluster.delete(Database, db.ref('background'), 'Background');
      await cluster.delete(Database, db.ref('foreground'), 'Foreground');
      await Promise.all(names.map((name, i) => db.expectBackupFirst(name, before[i])));
      await db.untilNoOutput();
      await applier.deleteApplication('tenant');
    },
  );

  scenario(
    'with the sidecar down a deletion waits for it, and an orphan deletion takes nothing',
    'down',
    async (scene) => {
      const db = databasesOf(scene);
      const cascades = ['Background', 'Foreground', 'Orphan'];
      const names = cascades.map((cascade) => cascade.toLowerCase());
      await cluster.apply(names.map((name) => db.source(name)));
      await db.startSidecar();
      await db.startApplier();
      const before = await Promise.all(names.map(db.untilRunning));
      const unmade = await db.backupOf('orphan');

      await scene.killSidecar();
      for (const [i, name] of names.entries()) await cluster.delete(Database, db.ref(name), cascades[i]);
      // Once the garbage collector has done its part, nothing on a source says how it was deleted.
      const finalizers = async (name) => (await db.live(Database, name)).metadata.finalizers;
      for (const name of names)
        await db.until(async () => expect(await finalizers(name)).toEqual(['cdk8s-derive/database']));
      await db.turn();
      expect(await Promise.all(names.map((name) => db.uids(name)))).toEqual(before);

      await db.startSidecar();
      await Promise.all(names.slice(0, 2).map((name, i) => db.expectBackupFirst(name, before[i])));
      await db.untilGone('orphan');
      await db.untilNoOutput();
      await scene.untilApplied();
      expect(await db.uids('orphan')).toEqual(before[2]);
      expect(await db.uids(unmade, [Job, PersistentVolumeClaim])).toEqual({});
    },
  );

  scenario('an applier that waits for the source before its next wave is not kept waiting', 'waves', async (scene) => {
    const db = databasesOf(scene);
    await db.startSidecar();
    scene.repo.commit({ 'dist/beside.yaml': JSON.stringify(db.source('beside')) });
    await db.startApplier();
    const [before, backup] = [await db.untilRunning('beside'), await db.backupOf('beside')];

    const later = scene.object(ConfigMap, 'later');
    later.metadata.annotations = { 'argocd.argoproj.io/sync-wave': '1' };
    scene.repo.commit({ 'dist/beside.yaml': null, 'dist/later.yaml': JSON.stringify(later) });
    await db.until(async () => (await db.live(Job, backup)) !== undefined);
    await scene.untilRounds(2);
    expect(await db.uids('beside')).toEqual(before);
  });

  scenario('a rotated password and its volume are retained, and adopted again', 'retained', async (scene) => {
    const db = databasesOf(scene);
    const rotated = db.source('orders', { deletionPolicy: 'Retain', passwordVersion: 2 });
    await cluster.apply(db.source('orders', { deletionPolicy: 'Retain' }));
    await db.startSidecar();
    await db.startApplier();
    const before = await db.untilRunning('orders');
    const [data, first] = [await db.uids('orders', DATA), await db.password('orders')];

    await cluster.apply(rotated);
    await db.until(async () => (await db.live(StatefulSet, 'orders')).metadata.generation === 2);
    await db.until(async () => (await db.password('orders')) !== first);
    const second = await db.password('orders');
    expect(await db.uids('orders')).toEqual(before);

    await cluster.delete(Database, db.ref('orders'), 'Foreground');
    await db.untilGone('orders');
    await db.untilNoOutput();
    await scene.untilApplied();
    await db.until(async () => expect(await db.uids('orders')).toEqual(data));

    await scene.killSidecar();
    await cluster.apply(rotated);
    await db.startSidecar();
    expect(await db.untilRunning('orders')).toMatchObject(data);
    expect(await db.password('orders')).toBe(second);
  });

  scenario(
    'a restore with the applier left running loses nothing, and a backup still comes first',
    'restored',
    async (scene) => {
      const db = databasesOf(scene);
      const old = await ControlPlane.start({ crds: [], extraCrds: [Database.crd], controllers: false });
      const saved = [];
      try {
        await old.createNamespaces(scene.name, 'cdk8s-derive');
        await old.apply(db.source('orders'));
        await eventually(async () => {
          await scene.call('sync', [...FLAGS, '--kubeconfig', old.kubeconfig]);
          for (const path of scene.manifests()) await old.apply(scene.repo.read(`dist/${path}`));
          return (await old.get(PersistentVolumeClaim, db.ref('orders'))) !== undefined;
        });
        for (const kind of [Database, ConfigMap, ...OUTPUT])
          saved.push(...(await old.list(kind, { namespace: scene.name })));
      } finally {
        await old.stop();
      }
      for (const { metadata, ...object } of saved) {
        const { name, namespace, labels, annotations, finalizers } = metadata;
        const spec = object.spec && { ...object.spec, clusterIP: undefined, clusterIPs: undefined };
        await cluster.create({
          ...object,
          metadata: { name, namespace, labels, annotations, finalizers },
          spec,
          status: undefined,
        });
      }
      const [before, password] = [await db.uids('orders'), await db.password('orders')];

      await db.startApplier();
      await db.until(async () => (await applier.state(scene.name)).phase === 'Succeeded');
      await db.turn();
      expect(await scene.call('sync', FLAGS)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining('run "cdk8s-derive rebind"'),
      });
      expect(await scene.call('rebind', FLAGS)).toMatchObject({ status: 0 });
      await db.startSidecar();
      expect(await db.untilRunning('orders')).toEqual(before);
      expect(await db.password('orders')).toBe(password);

      await scene.killSidecar();
      await cluster.delete(Database, db.ref('orders'));
      await db.startSidecar();
      await db.expectBackupFirst('orders', before);
    },
  );
});

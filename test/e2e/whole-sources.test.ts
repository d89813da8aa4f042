// A source moves as a whole: what it says of its removals, and where it ends up when part of a change is refused.
import { setTimeout as sleep } from 'node:timers/promises';
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { Argo, ARGO } from '../support/argo';
import {
  BUNDLE,
  BUNDLE_CRD,
  bundleProject,
  configMap,
  forbidTelnet,
  JOB,
  job,
  manifest,
  service,
  untilStatus,
} from '../support/bundles';
import { call } from '../support/call';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Flux, FLUX, hasFlux } from '../support/flux';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { CONFIG_MAP, SERVICE } from '../support/sources';

const APPLIER = ['--applier', hasFlux ? 'flux' : 'argo-cd'];
const RBAC = 'rbac.authorization.k8s.io';
const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const ROLE_BINDING = { apiVersion: `${RBAC}/v1`, kind: 'RoleBinding' };

const member = (name) =>
  manifest(`${RBAC}/v1 RoleBinding`, name, {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' },
    subjects: [{ apiGroup: RBAC, kind: 'User', name }],
  });

/** A Job's template is immutable, so the API server refuses a change of its ConfigMap. */
function reader(map) {
  const object = job('user', 'v1');
  object.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: map } }];
  return object;
}

/** Breaks a rule that only the API server checks. */
const invalid = (object) => ({
  ...object,
  spec: { ...object.spec, sessionAffinity: 'ClientIP', sessionAffinityConfig: { clientIP: { timeoutSeconds: -1 } } },
});

describeWith(hasFlux ? FLUX : ARGO, `a source's change under ${hasFlux ? 'Flux' : 'Argo CD'}`, () => {
  let cluster: ControlPlane, applier;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD] });
    applier = await (hasFlux ? Flux : Argo).start(cluster);
  });
  afterAll(() => Promise.all([applier?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => applier !== undefined && { cluster, argo: applier }));

  async function begin(scene, { generator = '', config = '', kustomization = {} } = {}) {
    const { name, repo } = scene;
    const cwd = bundleProject(generator, config);
    const start = () => scene.startSidecar(APPLIER, { cwd });
    const unit = { repo: repo.url, branch: 'main', path: 'dist', prune: true, isRead: true };
    const { syncPolicy } = structuredClone(applicationSpec(unit));
    await start();
    await scene.startApplier({ spec: kustomization });
    // As `manifests` prints it, but for the waits between retries.
    syncPolicy.retry.backoff = { duration: '1s', factor: 1, maxDuration: '1s' };
    if (!hasFlux) await cluster.patch(Application, `argocd/${name}`, { spec: { syncPolicy } });

    const put = (source, ...objects) => cluster.apply(scene.object(BUNDLE, source, { spec: { objects } }));
    const until = (source, fields) => untilStatus(cluster, `${name}/${source}`, fields);
    let turns = 0;
    return {
      cwd,
      start,
      put,
      until,
      live: (kind, object) => cluster.get(kind, `${name}/${object}`),
      /** Another source's change goes all the way, so the sidecar and the applier have each had a turn. */
      async turn() {
        await put('bystander', configMap('bystander', { turn: `${++turns}` }));
        await until('bystander', { applied: true });
      },
    };
  }

  scenario('a removed member is not applied while the applier is suspended', 'suspended', async (scene) => {
    const { put, until, live } = await begin(scene);
    await put('team', member('ann'), member('bob'));
    await until('team', { applied: true });
    await scene.suspendApplier();
    await put('team', member('ann'));
    const message = expect.stringMatching(/RoleBinding\/suspended\/bob to be removed.* is suspended/);
    await until('team', { applied: false, reason: 'NotApplied', message });
    expect(await live(ROLE_BINDING, 'bob')).toBeDefined();

    await scene.resumeApplier();
    await until('team', { applied: true });
    expect(await live(ROLE_BINDING, 'bob')).toBeUndefined();
  });

  scenario('a removed member is not applied while the guard holds the removal', 'held', async (scene) => {
    const generator = 'guard: { removals: { count: 0, fraction: 0 } }';
    const { put, until, live, turn, cwd } = await begin(scene, { generator });
    await put('team', member('ann'), member('bob'));
    await until('team', { applied: true });
    await put('team', member('ann'));
    const { message } = await until('team', { applied: false, reason: 'Held' });
    await turn();
    expect(await live(ROLE_BINDING, 'bob')).toBeDefined();

    const [id] = message.match(/bundles-\w+/);
    expect(await scene.call('approve', [id], { cwd })).toMatchObject({ status: 0 });
    await until('team', { applied: true });
    expect(await live(ROLE_BINDING, 'bob')).toBeUndefined();
  });

  scenario('what "release" has removed stays gone beside a running sidecar', 'released', async (scene) => {
    const { put, until, live, cwd } = await begin(scene);
    await put('app', configMap('a'));
    await until('app', { applied: true });
    expect(await scene.call('release', ['--all', '--remove'], { cwd })).toMatchObject({ status: 0 });
    await put('app', configMap('a', { key: 'edited' }));
    await until('app', { reason: 'Paused', message: expect.stringContaining('it has been released') });
    await scene.untilApplied();
    expect([scene.manifests(), await live(CONFIG_MAP, 'a')]).toEqual([[], undefined]);
  });

  for (const [name, config] of [
    ['owned', ''],
    ['ownerless', 'ownerReferences: false,'],
  ]) {
    scenario(`an ${name} ConfigMap outlasts a refused swap and a killed sidecar`, name, async (scene) => {
      const { put, until, live, turn, start } = await begin(scene, { config });
      await put('app', configMap('a'), reader('a'));
      await until('app', { applied: true });
      const { uid } = (await live(CONFIG_MAP, 'a')).metadata;

      await scene.suspendApplier();
      await put('app', configMap('b'), reader('b'));
      await eventually(() => scene.manifests().includes(`${name}/configmap.b.yaml`));
      await scene.killSidecar();
      await scene.resumeApplier();
      await eventually(async () => (await applier.state(name)).messages.join().includes('field is immutable'));
      await start();
      await until('app', { applied: false, reason: 'Refused' });
      await turn();
      expect((await live(CONFIG_MAP, 'a'))?.metadata.uid).toBe(uid);
      expect(scene.manifests()).toContain(`${name}/configmap.a.yaml`);

      await put('app', configMap('b'));
      await until('app', { applied: true });
      expect(await live(CONFIG_MAP, 'a')).toBeUndefined();
    });
  }

  scenario(
    'a refusal goes back to what is live, though the applier last finished long ago',
    'latest',
    async (scene) => {
      const { put, until, live, turn } = await begin(scene, { kustomization: { wait: true, timeout: '30s' } });
      const version = (n) => [service('web', n), configMap('web', { version: `${n}` })];
      const finished = async () => {
        const { status } = await applier.application('latest');
        return status.lastAppliedRevision ?? status.history.at(-1).revision;
      };
      await put('web', ...version(1));
      await until('web', { applied: true });
      await scene.untilApplied();
      const first = await finished();

      // Beside this file both apply the rest, and neither finishes: no Job completes here, and the Service is refused.
      const obstacle = hasFlux ? job('theirs', 'v1') : invalid(service('theirs', 80));
      obstacle.metadata.namespace = 'latest';
      scene.repo.commit({ 'dist/theirs.yaml': JSON.stringify(obstacle) });
      for (const n of [2, 3]) {
        await put('web', ...version(n));
        await until('web', { applied: true });
      }
      const third = scene.repo.head();
      await put('web', invalid(service('web', 4)), version(4)[1]);
      await until('web', { applied: false, reason: 'Refused' });
      await turn();
      expect(await finished()).toBe(first);
      for (const path of ['dist/latest/service.web.yaml', 'dist/latest/configmap.web.yaml'])
        expect(scene.repo.read(path)).toBe(scene.repo.read(path, third));
      expect((await live(SERVICE, 'web')).spec.ports).toMatchObject([{ port: 3 }]);
      await eventually(async () => expect((await live(CONFIG_MAP, 'web')).data).toEqual({ version: '3' }));
    },
  );

  scenario('a pinned generator has its additions pruned, and its Job is not run again', 'pinned', async (scene) => {
    const { cwd, put, until, live } = await begin(scene, {
      generator: 'recreates: [Job],',
      config: 'plaintextSecrets: true,',
    });
    const secret = (n) => manifest('v1 Secret', `web-${n}`, { stringData: { key: 'value' } });
    const release = (n) => [service('web', n), configMap(`web-${n}`), secret(n), job('migrate', `v${n}`)];
    const run = (...args) => call([...args, '--repo', scene.repo.url], { cwd });
    const untilRelease = (n) =>
      eventually(async () => {
        const all = [CONFIG_MAP, SECRET].flatMap((kind) => [1, 2].map((each) => live(kind, `web-${each}`)));
        expect((await Promise.all(all)).flatMap((each) => each?.metadata.name ?? [])).toEqual([`web-${n}`, `web-${n}`]);
        expect((await live(SERVICE, 'web')).spec.ports).toMatchObject([{ port: n }]);
      });
    await put('web', ...release(1));
    await until('web', { applied: true });
    const good = scene.repo.head();
    // The times of commits and of edits have whole seconds.
    await sleep(1000);
    await put('web', ...release(2));
    await until('web', { applied: true });
    const { uid } = (await live(JOB, 'migrate')).metadata;

    const { stdout } = await run('pin', 'generator/bundles', '--to', good, '--kubeconfig', cluster.kubeconfig);
    expect(stdout).toContain('edited since in these sources: Bundle/pinned/web.');
    await untilRelease(1);
    await run('resume', 'generator/bundles');
    await untilRelease(2);
    expect((await live(JOB, 'migrate')).metadata.uid).toBe(uid);
  });

  scenario('a source comes to rest when a new policy refuses two of its live objects', 'policy', async (scene) => {
    const { put, until, live, turn } = await begin(scene);
    const names = ['a', 'b'];
    await put('old', ...names.map((name) => service(name, 23)));
    await until('old', { applied: true });
    const before = scene.repo.commitCount();
    await forbidTelnet(cluster);
    // Flux sends every object again and again, and Argo CD only one that differs.
    for (const name of hasFlux ? [] : names)
      await cluster.patch(SERVICE, `policy/${name}`, { spec: { ports: [{ name: 'other', port: 24 }] } });
    await until('old', { reason: 'Refused', message: expect.stringContaining('telnet is not allowed') });
    await turn();
    await scene.untilApplied();

    const rested = scene.repo.commitCount();
    // A revert for each object at most, and the bystander.
    expect(rested - before).toBeLessThanOrEqual(names.length + 1);
    await turn();
    await scene.untilApplied();
    expect(scene.repo.commitCount()).toBe(rested + 1);
    for (const name of names) expect(await live(SERVICE, name)).toBeDefined();
  });
});

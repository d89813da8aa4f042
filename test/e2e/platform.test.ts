// The platform example as its tenants see it: through kubectl and their own Application. No kubelet runs, so the tests
// finish the Jobs and start the pods.
import { join } from 'node:path';
import { App, Chart } from 'cdk8s';
import { Database } from '../../examples/database/database';
import { App as AppKind } from '../../examples/platform/app';
import config from '../../examples/platform/cdk8s-derive.config';
import { Team } from '../../examples/platform/team';
import { DeriveInstall } from '../../src';
import {
  ConfigMap,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
  PersistentVolumeClaim,
  StatefulSet,
} from '../../src/kube/core';
import { statusForHealth } from '../../src/testing/health';
import { Argo, ARGO } from '../support/argo';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Flux, FLUX, hasFlux } from '../support/flux';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';

const APPLIER = ['--applier', hasFlux ? 'flux' : 'argo-cd'];
const CONFIG = ['--config', join(ROOT, 'examples/platform/cdk8s-derive.config.ts'), '--plaintext-secrets'];
const FLAGS = [...CONFIG, ...APPLIER];
const until = (check) => eventually(check, { intervalMs: 500 });

describeWith(hasFlux ? FLUX : ARGO, `a platform under ${hasFlux ? 'Flux' : 'Argo CD'}`, () => {
  let cluster: ControlPlane, applier;
  const chart = new Chart(new App(), 'chart');
  const install = new DeriveInstall(chart, 'install', {
    image: 'derive',
    config: { ...config, repo: 'https://example.com/derived.git', plaintextSecrets: true },
    configFile: 'config.ts',
  });
  const installed = (kind) => chart.toJson().filter((each) => each.kind === kind);

  beforeAll(async () => {
    const crds = installed('CustomResourceDefinition');
    cluster = await ControlPlane.start({ crds: [], extraCrds: crds, controllers: ['clusterrole-aggregation'] });
    applier = await (hasFlux ? Flux : Argo).start(cluster, { resyncSeconds: 2 });
    if (!hasFlux) await cluster.patch(ConfigMap, 'argocd/argocd-cm', { data: install.healthChecks });
  });
  afterAll(() => Promise.all([applier?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => applier !== undefined && { cluster, argo: applier }));

  function tenantOf(scene) {
    const ref = (name) => `${scene.name}/${name}`;
    const repo = applier.createRepo(`${scene.name}-tenant`);
    const setStatus = async (kind, name, statusOf) => {
      const live = await until(async () => (await cluster.get(kind, ref(name))) ?? false);
      await cluster.patch(kind, ref(name), { status: statusOf(live) }, 'status');
    };
    const finish = (name, image, types, fields) =>
      until(async () => {
        expect(JSON.stringify((await cluster.get(Job, ref(name))).spec)).toContain(image);
        const conditions = types.map((type) => ({ type, status: 'True', reason: 'BackoffLimitExceeded', ...fields }));
        const now = new Date().toISOString();
        const end = types.includes('Complete') ? { completionTime: now, succeeded: 1 } : { failed: 1 };
        await setStatus(Job, name, () => ({ startTime: now, conditions, ...end }));
      });
    const healthy = (kind, name) => setStatus(kind, name, (live) => statusForHealth(live, true));
    const migrate = (name, image) => finish(`${name}-migrate`, image, ['SuccessCriteriaMet', 'Complete'], {});

    return {
      ...{ ref, setStatus, finish, healthy, migrate },
      commit: (object) => repo.commit({ 'dist/source.yaml': JSON.stringify(object) }),
      deploy: () => applier.createApplication({ name: `${scene.name}-tenant`, repoUrl: repo.url }),
      async start(name, image) {
        await healthy(PersistentVolumeClaim, `${name}-db`);
        await healthy(StatefulSet, `${name}-db`);
        await migrate(name, image);
        await healthy(Deployment, name);
      },
      /** Waits until `kubectl describe` has these words, and the tenant's Application this health with them. */
      async sees(source, health, words) {
        await until(() =>
          expect(cluster.kubectl(['-n', scene.name, 'describe', source]).replace(/\s+/g, ' ')).toMatch(words),
        );
        if (hasFlux) return;
        await until(async () =>
          expect((await applier.application(`${scene.name}-tenant`)).status.health.status).toBe(health),
        );
      },
    };
  }

  scenario('a Team shows what is in the way of its App', 'team', async (scene) => {
    const tenant = tenantOf(scene);
    const team = (portal) => scene.object(Team, 'pay', { spec: { portal } });
    tenant.commit(team('portal:1'));
    await tenant.deploy();
    await tenant.sees('team/pay', 'Progressing', /Reason: NotRun Status: Unknown/);

    await scene.startApplier();
    await startSidecar(scene, '--poll-interval', '1h');
    await tenant.start('pay-portal', 'portal:1');
    cluster.kubectl(['-n', scene.name, 'wait', 'team/pay', '--for=condition=Ready', '--timeout=60s']);
    await tenant.sees('team/pay', 'Healthy', /Reason: Generated Status: True/);

    const good = scene.repo.head();
    tenant.commit(team('portal:2'));
    await tenant.finish('pay-portal-migrate', 'portal:2', ['FailureTarget', 'Failed'], { message: 'Gave up.' });
    await tenant.sees(
      'team/pay',
      'Degraded',
      /Job\/team\/pay-portal-migrate has failed: BackoffLimitExceeded: Gave up/,
    );
    await scene.untilEvent('pay-portal', 'Unhealthy');

    tenant.commit(team('portal:3'));
    await tenant.migrate('pay-portal', 'portal:3');
    await until(async () =>
      expect((await cluster.get(Deployment, tenant.ref('pay-portal'))).metadata.generation).toBe(2),
    );
    await tenant.setStatus(Deployment, 'pay-portal', (live) => statusForHealth(live, false));
    await tenant.sees('team/pay', 'Progressing', /Deployment\/team\/pay-portal is not healthy: 0 of 1 pods are ready/);
    const problems = await scene.call('status', [
      ...FLAGS,
      '--problems',
      '--selector',
      '!none',
      '--namespace',
      scene.name,
    ]);
    expect(problems.stdout).toMatch(/App\/team\/pay-portal +app +progressing .*0 of 1 pods/);
    const conditions = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
    await tenant.setStatus(Deployment, 'pay-portal', () => ({ conditions }));
    await tenant.sees('team/pay', 'Degraded', /Deployment\/team\/pay-portal has failed: ProgressDeadlineExceeded/);

    // The sidecar learns of the pin from what the applier does.
    const pinned = await call([
      'pin',
      'team/pay',
      '--to',
      good,
      '--repo',
      scene.repo.url,
      '--kubeconfig',
      cluster.kubeconfig,
      ...CONFIG,
    ]);
    expect(pinned).toMatchObject({ status: 0 });
    await until(async () =>
      expect((await cluster.get(Deployment, tenant.ref('pay-portal'))).metadata.generation).toBe(3),
    );
    await tenant.healthy(Deployment, 'pay-portal');
    await tenant.sees('team/pay', 'Healthy', /Reason: Paused Status: True/);
  });

  scenario('an App moves to v1 with the same pods, and shows a held removal', 'moved', async (scene) => {
    const tenant = tenantOf(scene);
    const app = (version, spec) => ({
      ...scene.object(AppKind, 'web', { spec: { image: 'web:1', ...spec } }),
      apiVersion: `example.com/${version}`,
    });
    tenant.commit(app('v1alpha1', { size: 3 }));
    await Promise.all([tenant.deploy(), scene.startApplier(), startSidecar(scene)]);
    await tenant.start('web', 'web:1');
    await tenant.sees('app.example.com/web', 'Healthy', /Reason: Generated Status: True/);
    const pods = async () => {
      const { metadata, spec } = await cluster.get(Deployment, tenant.ref('web'));
      return [metadata.uid, metadata.generation, spec.replicas];
    };
    const before = await pods();

    tenant.commit(app('v1', { replicas: 3 }));
    await tenant.sees(
      'app.example.com/web',
      'Healthy',
      /Replicas: 3 .*Observed Generation: 2 Reason: Generated Status: True/,
    );
    expect([before[2], await pods()]).toEqual([3, before]);

    tenant.commit(app('v1', { replicas: 3, database: false }));
    await tenant.sees(
      'app.example.com/web',
      'Progressing',
      /removal of Database\/moved\/web-db.*approve.*Reason: Held/,
    );
    expect((await cluster.get(Database, tenant.ref('web-db'))).metadata.deletionTimestamp).toBeUndefined();
  });

  scenario('replicas that go to an autoscaler stay', 'scaled', async (scene) => {
    const source = (scaled) => scene.object(ConfigMap, 'web', { data: { scaled } });
    const live = () => cluster.get(Deployment, `${scene.name}/web`);
    await cluster.apply([source('no')]);
    await scene.startApplier();
    await scene.startSidecar(['--config', join(ROOT, 'test/fixtures/autoscaling.config.ts'), ...APPLIER]);
    await until(async () => expect((await live()).spec.replicas).toBe(12));
    await cluster.apply([source('yes')]);
    await until(async () => expect(await cluster.get(HorizontalPodAutoscaler, `${scene.name}/web`)).toBeDefined());
    await scene.expectStill();
    expect((await live()).spec.replicas).toBe(12);
    cluster.kubectl(['-n', scene.name, 'scale', 'deployment/web', '--replicas=15']);
    await scene.expectStill();
    expect((await live()).spec.replicas).toBe(15);
  });

  test("Kubernetes' own roles get the kinds", async () => {
    await cluster.apply(installed('ClusterRole'));
    await cluster.createNamespaces('roles');
    for (const role of ['view', 'edit', 'admin'])
      cluster.kubectl(['-n', 'roles', 'create', 'rolebinding', role, `--clusterrole=${role}`, `--user=${role}`]);
    const verbsOf = (user) =>
      cluster
        .kubectl(['-n', 'roles', 'auth', 'can-i', '--list', `--as=${user}`])
        .match(/^apps\.example\.com\S* .*/gm)
        .join();
    await until(() =>
      expect(['view', 'edit', 'admin'].map((user) => /create/.test(verbsOf(user)))).toEqual([false, true, true]),
    );
    expect(verbsOf('admin')).not.toContain('/status');
  });

  /** The derived sources do not bear the scene's label. */
  const startSidecar = (scene, ...more) =>
    scene.startSidecar([...FLAGS, ...more, '--selector', '!none', '--namespace', scene.name]);
});

// The loop from a source to Argo CD and back, with the Application that `manifests` prints.
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { GitRepository, Kustomization } from '../../src/appliers/flux';
import { ClusterClient } from '../../src/cluster/client';
import { groupOf } from '../../src/kube/objects';
import { silentLog } from '../../src/log';
import { ApplierSearch } from '../../src/run/applier-search';
import { Argo, ARGO } from '../support/argo';
import {
  breakWebhook,
  BUNDLE,
  BUNDLE_CRD,
  bundleProject,
  configMap,
  forbidTelnet,
  job,
  JOB,
  limitConfigMaps,
  manifest,
  REWRITTEN,
  service,
  untilStatus,
} from '../support/bundles';
import { call } from '../support/call';
import { Clock } from '../support/clock';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { CONFIG_MAP, SERVICE } from '../support/sources';

const APPLIER = ['--applier', 'argo-cd'];

describeWith(ARGO, "with Argo CD's verdicts", () => {
  let cluster: ControlPlane, argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD], users: ['reader'] });
    await forbidTelnet(cluster);
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const world = () => eventually(() => argo !== undefined && { cluster, argo });
  const scenario = sceneTest(world);

  async function begin(scene, more = '', env = {}) {
    const cwd = bundleProject(more);
    const { name, repo } = scene;
    const { syncPolicy } = applicationSpec({
      repo: repo.url,
      branch: 'main',
      path: 'dist',
      prune: true,
      isRead: true,
    });
    const start = () => scene.startSidecar(APPLIER, { cwd, env });
    await start();
    await scene.startApplier();
    await cluster.patch(Application, `argocd/${name}`, { spec: { syncPolicy } });
    return {
      start,
      put: (source, ...objects) => cluster.apply(scene.object(BUNDLE, source, { spec: { objects } })),
      until: (source, fields) => untilStatus(cluster, `${name}/${source}`, fields),
      run: (command, ...args) => scene.call(command, [...APPLIER, ...args], { cwd }),
      retry: (target) => call(['retry', target, '--repo', repo.url], { cwd }),
    };
  }
  const refusedFor = (words) => ({ applied: false, reason: 'Refused', message: expect.stringContaining(words) });
  const records = (scene) => scene.repo.paths().filter((path) => path.includes('_refused'));

  /** Another tenant's new object arrives, and is put back when someone deletes it. */
  async function expectOthersToFlow(scene, { put, until }) {
    await put('bystander', service('bystander', 80));
    await until('bystander', { applied: true });
    const { uid } = (await cluster.get(SERVICE, `${scene.name}/bystander`)).metadata;
    await cluster.delete(SERVICE, `${scene.name}/bystander`);
    await eventually(async () => (await cluster.get(SERVICE, `${scene.name}/bystander`)).metadata.uid !== uid);
    await until('bystander', { applied: true });
  }

  scenario(
    "a policy's refusal comes home everywhere, outlasts a restart, and ends when it is mended",
    'policy',
    async (scene) => {
      const tenant = await begin(scene);
      const { put, until, run, start } = tenant;
      await put('web', service('web', 22));
      await until('web', { applied: true });
      const applied = scene.repo.read('dist/policy/service.web.yaml');
      await put('web', service('web', 23));
      await until('web', refusedFor('telnet is not allowed'));
      await expectOthersToFlow(scene, tenant);
      expect(scene.repo.read('dist/policy/service.web.yaml')).toBe(applied);

      expect((await scene.untilEvent('web', 'Refused')).message).toContain('telnet is not allowed');
      expect(scene.sidecar.logs).toContainEqual(
        expect.objectContaining({ level: 'error', reason: 'Refused', source: 'Bundle/policy/web' }),
      );
      expect(await scene.sidecar.metric('refused_sources{generator="bundles"}')).toBe(1);
      const telling = { stdout: expect.stringContaining('telnet is not allowed') };
      expect(await run('status')).toMatchObject({ status: 3, ...telling });
      expect(await run('explain', 'service/web')).toMatchObject(telling);
      expect(await run('doctor')).toMatchObject(telling);

      const head = scene.repo.head();
      await scene.killSidecar();
      await start();
      await scene.expectStill();
      expect(scene.repo.head()).toBe(head);

      await put('web', service('web', 2222));
      await until('web', { applied: true });
      await scene.expectStill();
      expect(records(scene)).toEqual([]);
      expect(await run('status')).toMatchObject({ status: 0 });
    },
  );

  scenario(
    'of two sources that want the last place in a quota one fails, until the quota is raised',
    'quota',
    async (scene) => {
      await limitConfigMaps(cluster, 'quota', 1);
      const tenant = await begin(scene);
      await Promise.all(['a', 'b'].map((name) => tenant.put(name, configMap(name))));
      const [{ metadata: winner }] = await eventually(async () => {
        const live = await cluster.list(CONFIG_MAP, { namespace: 'quota' });
        return live.length > 0 && live;
      });
      const loser = winner.name === 'a' ? 'b' : 'a';
      await tenant.until(loser, refusedFor('exceeded quota'));
      await tenant.until(winner.name, { applied: true });
      await expectOthersToFlow(scene, tenant);

      await limitConfigMaps(cluster, 'quota', 2);
      expect(await tenant.retry(`bundle/${loser}`)).toMatchObject({ status: 0 });
      await tenant.until(loser, { applied: true });
      await eventually(() => expect(records(scene)).toEqual([]));
    },
  );

  scenario(
    'an immutable field and a rule that we do not check fail their sources, until those are deleted',
    'rules',
    async (scene) => {
      const tenant = await begin(scene);
      await tenant.put('migrate', job('migrate', 'v1'));
      await tenant.until('migrate', { applied: true, healthy: false });
      const { uid } = (await cluster.get(JOB, 'rules/migrate')).metadata;
      await tenant.put('migrate', job('migrate', 'v2'));
      await tenant.put(
        'host',
        manifest('v1 Service', 'host', {
          spec: {
            ports: [{ port: 80 }],
            sessionAffinity: 'ClientIP',
            sessionAffinityConfig: { clientIP: { timeoutSeconds: -1 } },
          },
        }),
      );
      expect((await tenant.until('migrate', refusedFor('field is immutable'))).message.length).toBeLessThan(400);
      await tenant.until('host', refusedFor('timeoutSeconds'));
      await expectOthersToFlow(scene, tenant);
      expect((await cluster.get(JOB, 'rules/migrate')).metadata.uid).toBe(uid);

      for (const name of ['migrate', 'host']) await cluster.delete(BUNDLE, `rules/${name}`);
      await eventually(() =>
        expect([scene.manifests(), records(scene)]).toEqual([['rules/service.bystander.yaml'], []]),
      );
      await scene.expectStill();
    },
  );

  scenario(
    'a Job is recreated where its generator allows that, and a large object arrives',
    'recreate',
    async (scene) => {
      const { put, until } = await begin(scene, 'recreates: [Job]');
      await put('migrate', job('migrate', 'v1'), configMap('large', { key: 'x'.repeat(300_000) }));
      await until('migrate', { applied: true });
      await put('migrate', job('migrate', 'v2'));
      await until('migrate', { applied: true });
      expect((await cluster.get(JOB, 'recreate/migrate')).spec.template.spec.containers[0].image).toBe('v2');
    },
  );

  scenario('edits that client-side apply would get wrong arrive', 'lists', async (scene) => {
    const { put, until } = await begin(scene);
    const versions = [
      [['53/TCP', '90/TCP'], { a: '1' }],
      [['53/TCP', '53/UDP'], { a: 'x'.repeat(300_000), b: '2' }],
      [['53/UDP', '80/TCP'], { a: '1' }],
    ];
    const listed = ({ spec }) => spec.ports.map(({ port, protocol }) => `${port}/${protocol}`);
    for (const [wanted, data] of versions) {
      const ports = wanted.map((each) => ({
        name: each.replace('/', '-').toLowerCase(),
        port: parseInt(each),
        protocol: each.slice(-3),
      }));
      await put('dns', manifest('v1 Service', 'dns', { spec: { ports } }), configMap('dns', data));
      await until('dns', { applied: true });
      expect(listed(await cluster.get(SERVICE, 'lists/dns'))).toEqual(wanted);
      expect(Object.keys((await cluster.get(CONFIG_MAP, 'lists/dns')).data)).toEqual(Object.keys(data));
    }
    await scene.expectStill();
  });

  scenario(
    'a webhook that is down for a minute undoes nothing, and a suspension is reported as such',
    'outage',
    async (scene) => {
      const clock = new Clock();
      const { put, until, run } = await begin(scene, '', clock.env);
      await put('web', service('web', 80));
      await until('web', { applied: true });
      const mend = await breakWebhook(cluster, 'outage');
      await put('web', service('web', 81));
      await until('web', {
        reason: 'NotApplied',
        message: expect.stringContaining('Application/argocd/outage cannot apply'),
      });
      const head = scene.repo.head();
      const retries = async () => (await argo.application('outage')).status.operationState.retryCount;
      const before = await retries();
      clock.advance(60_000);
      await eventually(async () => (await retries()) > before);
      await scene.untilRounds(3);
      for (const [command, status] of [
        ['status', 3],
        ['doctor', 2],
      ]) {
        await eventually(async () =>
          expect(await run(command)).toMatchObject({
            status,
            stdout: expect.stringContaining('failed calling webhook'),
          }),
        );
      }
      await mend();
      await until('web', { applied: true });
      expect(scene.repo.head()).toBe(head);

      await scene.suspendApplier();
      await put('web', service('web', 82));
      await until('web', { message: expect.stringContaining('Application/argocd/outage is suspended') });
    },
  );

  scenario(
    'what the server rewrites counts as applied, and a removed key does not until it has gone',
    'evidence',
    async (scene) => {
      const { put, until } = await begin(scene);
      await put('odd', ...REWRITTEN);
      await put('keys', configMap('keys', { one: '1', two: '2' }));
      await Promise.all(['odd', 'keys'].map((name) => until(name, { applied: true })));
      await scene.suspendApplier();
      await put('keys', configMap('keys', { one: '1' }));
      await until('keys', { applied: false, message: expect.stringContaining('data.two of ConfigMap/evidence/keys') });
      await cluster.patch(SERVICE, 'evidence/zero', { spec: { ports: [{ port: 80, targetPort: 81 }] } });
      await until('odd', { applied: false });
      await scene.resumeApplier();
      await until('keys', { applied: true });
    },
  );

  scenario('an edit that self-heal cannot undo fails its source, and holds up nobody else', 'heal', async (scene) => {
    const tenant = await begin(scene);
    await tenant.put('web', manifest('v1 Service', 'web', { spec: { ports: [{ port: 80 }] } }));
    await tenant.until('web', { applied: true });
    await scene.untilApplied();
    // Applying adds port 80 beside this one, and two ports need names.
    await cluster.patch(SERVICE, 'heal/web', { spec: { ports: [{ port: 81 }] } });
    await tenant.until('web', refusedFor('Required value'));
    await expectOthersToFlow(scene, tenant);
    await cluster.delete(SERVICE, 'heal/web');
    await tenant.retry('bundle/web');
    await tenant.until('web', { applied: true });
  });

  scenario(
    "a team's own Application is found without a flag, told from another team's, and mended by the printed patches",
    'found',
    async (scene) => {
      const cwd = bundleProject();
      const other = argo.createRepo('team-b/found');
      other.commit({ 'dist/.keep': '' });
      await argo.createApplication({ name: 'found-other', repoUrl: other.url });
      await cluster.apply(scene.object(BUNDLE, 'web', { spec: { objects: [service('web', 22)] } }));
      await scene.startSidecar([], { cwd });
      await eventually(() => scene.manifests().length > 0);
      const doctor = async () => {
        const { checks } = JSON.parse((await scene.call('doctor', ['--json'], { cwd })).stdout);
        return checks.filter(({ check, message }) => check === 'applier' && !message.includes('--notify-url'));
      };
      expect(await doctor()).toEqual([]);

      // By another name of the host, as inside a cluster, and on the default branch.
      await scene.startApplier({
        repoUrl: scene.repo.url.replace('127.0.0.1', 'localhost'),
        revision: 'HEAD',
        ignoreDifferences: [],
      });
      await scene.untilApplied();
      const findings = await doctor();
      expect(findings).toMatchObject([
        { result: 'warning', message: expect.stringMatching(/^Application\/argocd\/found: its retries end/) },
        { result: 'failed', message: expect.stringMatching(/^Application\/argocd\/found: it puts back an owner/) },
      ]);
      const { status, stdout } = await scene.call('status', [], { cwd });
      expect(status).toBe(0);
      for (const { message } of findings) {
        expect(stdout).toContain(message);
        await eventually(() => expect(scene.sidecar.logs.filter((each) => each.message === message)).toHaveLength(1));
      }
      for (const { message } of findings) {
        const [, args, patch] = /run kubectl (.*) '(.*)'$/.exec(message);
        cluster.kubectl([...args.split(' '), patch]);
      }
      expect(await doctor()).toMatchObject([{ result: 'ok', message: 'Application/argocd/found applies dist' }]);
      await argo.deleteApplication('found-other');
    },
  );

  test.concurrent('an applier is followed once its CRDs and the rights have come, as far as those reach', async () => {
    await world();
    await cluster.createNamespaces('flux-system', 'later');
    const client = await ClusterClient.connect({ kubeconfig: cluster.kubeconfigFor('reader'), env: {} });
    const place = { repository: 'https://example.com/later', branch: 'master', path: 'dist', sidePaths: [] };
    const said = [];
    const log = { ...silentLog, info: (message) => said.push(message), warn: (message) => said.push(message) };
    const search = await ApplierSearch.start({ client, place, log });
    const watching = search.watch(
      client.closed,
      () => false,
      () => {},
    );
    const rbac = (kind, namespace, fields) => ({
      ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name: 'reader', namespace } },
      ...fields,
    });
    const binding = { roleRef: { kind: 'ClusterRole', name: 'reader' }, subjects: [{ kind: 'User', name: 'reader' }] };
    const kinds = [Kustomization, GitRepository];
    const found = () => search.readings.map(({ namespace }) => namespace).sort();
    try {
      const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
      await cluster.apply(
        kinds.map(({ apiVersion, kind, plural }) => ({
          apiVersion: 'apiextensions.k8s.io/v1',
          kind: 'CustomResourceDefinition',
          metadata: { name: `${plural}.${groupOf(apiVersion)}` },
          spec: {
            ...{ group: groupOf(apiVersion), scope: 'Namespaced', names: { kind, plural } },
            versions: [{ name: 'v1', served: true, storage: true, schema }],
          },
        })),
      );
      const spec = { url: place.repository, path: 'dist', sourceRef: { kind: 'GitRepository', name: 'a' } };
      for (const namespace of ['flux-system', 'later'])
        await cluster.apply(
          kinds.map(({ apiVersion, kind }) => ({ apiVersion, kind, metadata: { name: 'a', namespace }, spec })),
        );
      const rules = [
        { apiGroups: ['*'], resources: kinds.map(({ plural }) => plural), verbs: ['list', 'watch'] },
        { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
      ];
      await cluster.apply([
        rbac('ClusterRole', undefined, { rules }),
        ...['kube-system', 'flux-system'].map((namespace) => rbac('RoleBinding', namespace, binding)),
      ]);
      await eventually(() => expect(found()).toEqual(['flux-system']));
      await cluster.apply(rbac('ClusterRoleBinding', undefined, binding));
      await eventually(() => expect(found()).toEqual(['flux-system', 'later']));
      expect(said).toEqual([expect.stringContaining('grant list and watch on Application')]);
    } finally {
      client.close();
      await watching;
    }
  });

  sceneTest(world, test)('twenty bad sources among 500 fail, and all the others are applied', 'many', async (scene) => {
    const { put } = await begin(scene);
    const isBad = (i) => i % 25 === 0;
    await Promise.all(
      Array.from({ length: 500 }, (_, i) => put(`s${i}`, isBad(i) ? service(`s${i}`, 23) : configMap(`s${i}`))),
    );
    const settled = async () => {
      const reasons = (await cluster.list(BUNDLE, { namespace: 'many' })).map(({ status }) => status?.reason);
      expect(['Refused', 'Generated'].map((reason) => reasons.filter((each) => each === reason).length)).toEqual([
        20, 480,
      ]);
    };
    await eventually(settled, { intervalMs: 2000 });
    await scene.untilApplied();
  });
});

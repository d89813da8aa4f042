// The example generators, and `capture`, through the real program on a real API server. kubectl is the applier.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { WebApp } from '../../examples/web-app/web-app';
import {
  ConfigMap,
  Deployment,
  Ingress,
  LimitRange,
  Namespace,
  NetworkPolicy,
  ResourceQuota,
  Secret,
  Service,
} from '../../src/kube/core';
import { readCrds } from '../../src/scaffold/crd';
import { sampleObject } from '../../src/scaffold/sample';
import { statusForHealth } from '../../src/testing/health';
import { call } from '../support/call';
import { cli, ROOT } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo } from '../support/git';
import { describeWith, program } from '../support/programs';
import { tempDir, writeFiles } from '../support/temp';
import { hasUpstream, parseObjects, readObjects, upstreamPath } from '../support/upstream';

const example = (...path: string[]) => join(ROOT, 'examples', ...path);
const filesIn = (dir: string) =>
  Object.fromEntries(
    readdirSync(dir, { recursive: true, encoding: 'utf8' })
      .filter((path) => path.endsWith('.yaml'))
      .sort()
      .map((path) => [path, readFileSync(join(dir, path), 'utf8')]),
  );

describeWith([...CONTROL_PLANE, 'age-keygen', 'sops'], 'on a real API server', () => {
  let cluster: ControlPlane;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ users: ['reader'], extraCrds: [WebApp.crd] });
    await cluster.createNamespaces('shop', 'retail', 'monitoring', 'mail');
  });
  afterAll(() => cluster?.stop());

  /** Each `sync` loads the generator anew and begins with an empty disk, so each is a restart. */
  function controller(name: string) {
    const repo = new BareRepo();
    const key = join(tempDir(), 'age.key');
    execFileSync(program('age-keygen'), ['-o', key], { stdio: 'pipe' });
    const flags = ['--config', example(name, 'cdk8s-derive.config.ts'), '--kubeconfig', cluster.kubeconfig];
    const decrypt = (text: string) =>
      execFileSync(program('sops'), ['decrypt', join(tempDir({ 'a.yaml': text }), 'a.yaml')], {
        env: { SOPS_AGE_KEY_FILE: key, HOME: tempDir() },
        encoding: 'utf8',
      });
    const run = (...args) => call([...args, ...flags, '--repo', repo.url, '--age-key-file', key]);
    return {
      repo,
      run,
      async sync(status = 0) {
        const result = await run('sync');
        expect(result).toMatchObject({ status });
        const texts = Object.entries(repo.files()).flatMap(([path, text]) => (path.endsWith('.yaml') ? text : []));
        const clear = texts.map((text) => (text.includes('\nsops:') ? decrypt(text) : text));
        if (clear.length > 0) cluster.kubectl(['apply', '--server-side', '-f', '-'], clear.join('---\n'));
        return result.stdout;
      },
    };
  }

  test('namespace-defaults follows the labels of Namespaces', async () => {
    const { repo, sync } = controller('namespace-defaults');
    await cluster.apply(readObjects(example('namespace-defaults/fixtures')));
    await sync();
    expect((await cluster.get(LimitRange, 'team-a/defaults')).spec.limits[0].default.memory).toBe('512Mi');
    expect((await cluster.get(NetworkPolicy, 'team-a/default-deny')).spec.policyTypes).toEqual(['Ingress', 'Egress']);
    expect(await cluster.list(ResourceQuota)).toMatchObject([{ spec: { hard: { cpu: '4' } } }]);

    await cluster.patch(Namespace, 'team-a', { metadata: { labels: { 'example.com/size': 'large' } } });
    await sync();
    expect((await cluster.get(ResourceQuota, 'team-a/defaults')).spec.hard.cpu).toBe('32');

    await cluster.delete(Namespace, 'team-a');
    await sync();
    expect(repo.paths()).toEqual(['dist/.cdk8s-derive']);
  });

  test('web-app waits for its Deployment, keeps its password and reports status', async () => {
    const { repo, run, sync } = controller('web-app');
    const status = async () => (await cluster.get(WebApp, 'shop/cart')).status;
    const password = async () => (await cluster.get(Secret, 'shop/cart')).data.password;
    await cluster.apply(readObjects(example('web-app/fixtures')));
    await sync();
    const first = await password();
    expect(Buffer.from(first, 'base64').toString()).toMatch(/^\w{32}$/);
    expect(repo.read('dist/shop/secret.cart.yaml')).not.toContain(first);
    expect(await cluster.list(Ingress, { namespace: 'shop' })).toEqual([]);
    expect(await status()).toMatchObject({
      readyReplicas: 0,
      conditions: [{ status: 'False', reason: 'Starting' }, {}],
    });

    await cluster.patch(
      Deployment,
      'shop/cart',
      { status: statusForHealth(await cluster.get(Deployment, 'shop/cart'), true) },
      'status',
    );
    await sync();
    const commits = repo.commitCount();
    await sync();
    expect(repo.commitCount()).toBe(commits);
    expect((await cluster.get(Ingress, 'shop/cart')).spec.rules[0].host).toBe('cart.example.com');
    expect(await status()).toMatchObject({
      readyReplicas: 2,
      url: 'http://cart.example.com',
      conditions: [{ type: 'Ready', status: 'True', message: '' }],
    });
    expect(await password()).toBe(first);

    // No process saw how it was deleted, so its password waits for approval.
    await cluster.delete(WebApp, 'shop/cart');
    expect(await run('sync')).toMatchObject({ status: 3 });
    expect(repo.paths()).toContain('dist/shop/secret.cart.yaml');
    expect(await run('sync', '--allow-deletes')).toMatchObject({ status: 0 });
    expect(repo.paths().filter((path) => path.endsWith('.yaml'))).toEqual([]);
    await eventually(async () => expect(await cluster.list(Deployment, { namespace: 'shop' })).toEqual([]));
  });

  test('uptime-config keeps the last good share of a bad source across a restart', async () => {
    const { sync, run } = controller('uptime-config');
    const urls = async () => (await cluster.get(ConfigMap, 'monitoring/uptime')).data['config.yaml'].match(/http\S+/g);
    const path = (value: string) => ({ metadata: { annotations: { 'uptime.example.com/path': value } } });
    await cluster.apply(readObjects(example('uptime-config/fixtures')));
    await sync();
    expect(await urls()).toEqual(['http://store.example.com/healthz', 'http://stock.retail.svc:8080/ready']);

    await cluster.patch(Ingress, 'retail/store', path('no-slash'));
    await cluster.patch(Service, 'retail/stock', path('/live'));
    await run('sync');
    const { sources } = JSON.parse((await run('status', '--json')).stdout);
    expect(sources).toContainEqual(expect.objectContaining({ source: 'Service/retail/stock', state: 'unapplied' }));
    expect(await sync(3)).toContain(
      'Ingress/retail/store by uptime-config: uptime.example.com/path must start with a slash',
    );
    expect(await urls()).toEqual(['http://store.example.com/healthz', 'http://stock.retail.svc:8080/live']);
  });

  test('the API server accepts the fixtures that init makes up', async () => {
    const folders = hasUpstream ? readdirSync(upstreamPath('crds')).filter((name) => name !== 'argo-cd') : [];
    const paths = hasUpstream ? folders.map((name) => upstreamPath('crds', name)) : [join(ROOT, 'crds')];
    const refusals = [];
    for (const object of paths.flatMap(readCrds).map(sampleObject)) {
      const { status, body } = await cluster.request(
        'POST',
        `${await cluster.pathOf(object, 'default')}?dryRun=All`,
        object,
      );
      if (status !== 201) refusals.push(body.message);
    }
    expect(refusals).toEqual([]);
  });

  describe('capture', () => {
    const CONFIG = `
      import { ConfigMap, defineGenerator, Manifest, Secret, Service, ServiceAccount } from 'cdk8s-derive';
      export default { generators: [defineGenerator({
        name: 'relay',
        for: Service,
        selector: { matchLabels: { relay: 'yes' } },
        reads: [Secret, ServiceAccount],
        creates: [ConfigMap],
        async synth(scope, { metadata, spec }, cluster) {
          const login = await cluster.get(Secret, { name: 'login' });
          const routes = await cluster.list(ConfigMap, { namespace: 'mail', selector: { matchLabels: { route: 'yes' } } });
          await cluster.get(ConfigMap, { name: 'absent' });
          const data = { ip: spec.clusterIP, keys: Object.keys(login.data).join(), routes: routes.map((each) => each.data.to).join() };
          new Manifest(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data });
        },
        status: async (_source, _result, cluster) => void (await cluster.get(ServiceAccount, { name: 'relay' })),
      })] };`;
    const OBJECTS = `
      { apiVersion: v1, kind: Service, metadata: { name: smtp, labels: { relay: 'yes' } }, spec: { ports: [{ port: 25 }] } }
      { apiVersion: v1, kind: Service, metadata: { name: other }, spec: { ports: [{ port: 26 }] } }
      { apiVersion: v1, kind: Secret, metadata: { name: login, annotations: { note: 'it is swordfish' } }, stringData: { password: swordfish } }
      { apiVersion: v1, kind: Secret, metadata: { name: other } }
      { apiVersion: v1, kind: ConfigMap, metadata: { name: route, labels: { route: 'yes' } }, data: { to: east } }
      { apiVersion: v1, kind: ConfigMap, metadata: { name: other } }
      { apiVersion: v1, kind: ServiceAccount, metadata: { name: relay } }`;
    beforeAll(() => void cluster.kubectl(['apply', '-n', 'mail', '-f', '-'], OBJECTS.replace(/\n +/g, '\n---\n')));

    test('saves just what was read, masked and without noise, and the fixtures give the same output', async () => {
      const cwd = tempDir({ 'cdk8s-derive.config.ts': CONFIG });
      const options = { cwd, env: { KUBECONFIG: cluster.kubeconfigFor('sidecar') } };
      expect(await cli(['capture'], options)).toMatchObject({ status: 0, stderr: '' });
      const captured = filesIn(join(cwd, 'captured'));
      expect(Object.keys(captured)).toEqual(
        ['configmap.route', 'secret.login', 'service.smtp', 'serviceaccount.relay'].map((name) => `mail/${name}.yaml`),
      );
      expect(Object.values(captured).join()).not.toMatch(
        /swordfish|c3dvcmRmaXNo|managedFields|resourceVersion|last-app/,
      );
      expect(parseObjects(captured['mail/secret.login.yaml'])).toMatchObject([{ stringData: { password: '***' } }]);

      await cli(['synth', '--out', 'live'], options);
      await cli(['synth', '--from', 'captured', '--out', 'replayed'], options);
      expect(filesIn(join(cwd, 'replayed'))['mail/configmap.smtp.yaml']).toContain('routes: east');
      expect(filesIn(join(cwd, 'replayed'))).toEqual(filesIn(join(cwd, 'live')));

      writeFiles(cwd, { 'captured/mail/service.smtp.yaml': '# mine' });
      expect((await cli(['capture'], options)).stdout).toContain('kept      captured/mail/service.smtp.yaml');
      expect(filesIn(join(cwd, 'captured'))).toEqual({ ...captured, 'mail/service.smtp.yaml': '# mine' });
      expect(cluster.writesBy('sidecar')).toEqual([]);
    });

    test('says what it could not read', async () => {
      cluster.kubectl(['create', 'clusterrole', 'reader', '--verb=get,list', '--resource=namespaces,services']);
      cluster.kubectl(['create', 'clusterrolebinding', 'reader', '--clusterrole=reader', '--user=reader']);
      const cwd = tempDir({ 'cdk8s-derive.config.ts': CONFIG });
      const { status, stdout } = await cli(['capture', '--kubeconfig', cluster.kubeconfigFor('reader')], { cwd });
      expect([status, stdout]).toEqual([3, expect.stringMatching(/failed .*secrets/i)]);
      expect(Object.keys(filesIn(join(cwd, 'captured')))).toEqual(['mail/service.smtp.yaml']);
    });
  });
});

import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually as within } from '../support/eventually';
import { BareRepo, git } from '../support/git';
import { GitServer } from '../support/git-server';
import { describeWith } from '../support/programs';
import { Scene, sceneTest } from '../support/scene';
import { CONFIG_MAP, EGRESS, egress, router, SERVICE } from '../support/sources';
import { tempDir } from '../support/temp';
import { generatorCrds, parseObjects } from '../support/upstream';

const LEASE = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
/** Several sidecars start at once here, so it polls less often. */
const eventually = (check, intervalMs = 250) => within(check, { intervalMs });

const UNRULY = `
import { ConfigMap, defineConfig, defineGenerator, Service } from 'cdk8s-derive';
import { ApiObject } from 'cdk8s';
export default defineConfig({ generatorTimeout: '2s', generators: [defineGenerator({
  name: 'unruly', for: ConfigMap, creates: [Service],
  async synth(scope, { metadata: { name }, data }, cluster) {
    if (data.mood === 'throws') throw new Error('out of sorts');
    if (data.mood === 'hangs') await new Promise(() => {});
    const live = data.mood === 'restless' ? await cluster.get(Service, { name }) : undefined;
    const port = (live?.spec.ports[0].port ?? Number(data.port)) + (live ? 1 : 0);
    new ApiObject(scope, 'service', { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports: [{ name: 'web', port }] } });
  },
})] });`;

describeWith([...CONTROL_PLANE, 'git'], 'the sidecar', () => {
  let starting: Promise<{ cluster: ControlPlane }>, cluster: ControlPlane;
  const world = () =>
    (starting ??= ControlPlane.start({ controllers: false, crds: ['netbird.io'] }).then((started) => ({
      cluster: (cluster = started),
    })));
  const scenario = sceneTest(world);
  const others: Sidecar[] = [];
  afterAll(async () => {
    await Promise.all(others.map((each) => each.stop('SIGKILL')));
    await cluster?.stop();
  });

  const flags = (scene: Scene) => [
    ...['--repo', scene.repo.url, '--kubeconfig', cluster.kubeconfigFor('sidecar')],
    ...['--selector', `scene=${scene.name}`],
  ];
  const untilReady = async (sidecar: Sidecar) => {
    await eventually(async () => (await sidecar.fetch('/readyz')).ok);
    return sidecar;
  };
  const startIn = (scene: Scene, args: string[] = [], options?) =>
    untilReady((scene.sidecar = new Sidecar([...flags(scene), ...args], options)));
  const another = (args: string[]) => untilReady(others[others.push(new Sidecar(args)) - 1]);
  const fileOf = (scene: Scene, name: string, path = 'dist') => `${path}/${scene.name}/service.${name}.yaml`;
  const untilPort = (scene: Scene, name: string, port: number, path?: string) =>
    eventually(() => expect(scene.repo.read(fileOf(scene, name, path))).toContain(` port: ${port}\n`));
  const untilMetric = (sidecar: Sidecar, series: string, value: number) =>
    eventually(async () => expect(await sidecar.metric(series)).toBe(value));
  const treeOf = (repo: BareRepo) => git(repo.path, 'ls-tree', '-r', 'main');
  const freshTree = async (scene: Scene) => {
    const repo = new BareRepo();
    expect(await scene.call('sync', ['--repo', repo.url, '--read-only'])).toMatchObject({ status: 0 });
    return treeOf(repo);
  };
  /** Starts a sidecar for one egress, whose repository is behind a server. */
  const startServed = async (scene: Scene, args: string[] = []) => {
    const server = await GitServer.start(scene.repo);
    await cluster.apply([router(scene), egress(scene, 'db', 1)]);
    const env = { CDK8S_DERIVE_GIT_TOKEN: server.token, no_proxy: '127.0.0.1' };
    const sidecar = await startIn(scene, ['--repo', server.url, ...args], { env });
    await untilPort(scene, 'db', 1);
    return { server, sidecar };
  };
  /** Each step adds an egress, changes one, and deletes the one that is five steps old. */
  const churner = (scene: Scene) => {
    const deleted: string[] = [];
    let steps = 0;
    const step = async () => {
      const i = steps++;
      await cluster.apply([egress(scene, `new-${i}`), egress(scene, `old-${i % 15}`, 1 + i)]);
      if (i < 5) return;
      deleted.push(`new-${i - 5}`);
      await cluster.delete(EGRESS, `${scene.name}/new-${i - 5}`);
    };
    return { step, deleted };
  };

  scenario(
    'when the leader is killed under load, the other takes over and no change is lost',
    'pair',
    async (scene) => {
      await cluster.apply(router(scene));
      const leader = await startIn(scene, ['--lease', 'pair/lock']);
      await leader.untilLogged('Watching');
      const standby = await another([...flags(scene), '--lease', 'pair/lock']);
      const { step } = churner(scene);
      const underLoad = (done: () => boolean) => eventually(() => step().then(done), 150);
      await underLoad(() => leader.output.split('"commit":').length > 3);
      expect(await standby.metric('leader')).toBe(0);
      await leader.stop('SIGKILL');
      // The other waits for as long as the Lease says.
      expect((await cluster.get(LEASE, 'pair/lock')).spec.leaseDurationSeconds).toBe(12);
      await cluster.patch(LEASE, 'pair/lock', { spec: { leaseDurationSeconds: 1 } });
      await underLoad(() => standby.output.includes('"commit":'));
      const expected = await freshTree(scene);
      await eventually(() => expect(treeOf(scene.repo)).toBe(expected));
      await standby.stop();
    },
  );

  scenario('a leader that loses the Lease drops its push and writes no more', 'deposed', async (scene) => {
    const { server, sidecar } = await startServed(scene, ['--lease', 'deposed/lock', '--poll-interval', '1h']);
    await eventually(async () => (await cluster.get(EGRESS, 'deposed/db')).status.conditions.length > 0);
    server.hold();
    await cluster.apply(egress(scene, 'late'));
    await eventually(() => server.held.length > 0);
    await cluster.patch(LEASE, 'deposed/lock', { spec: { holderIdentity: 'rival', leaseDurationSeconds: 3600 } });
    await sidecar.untilLogged('Standing by');
    const state = () => ({ head: scene.repo.head(), writes: scene.writesBy('sidecar') });
    const before = state();
    server.release();
    await cluster.apply(egress(scene, 'later'));
    await untilMetric(sidecar, 'leader', 0);
    expect((await sidecar.stop()).status).toBe(0);
    expect(state()).toEqual(before);
    expect(scene.manifests()).toEqual(['deposed/service.db.yaml']);
    expect(before.writes.filter(({ name }) => name === 'late')).toEqual([]);
  });

  scenario('SIGTERM finishes the push and gives up the Lease', 'term', async (scene) => {
    const { server, sidecar } = await startServed(scene, ['--lease', 'term/lock', '--poll-interval', '1h']);
    server.hold();
    await cluster.apply(egress(scene, 'db', 2));
    await eventually(() => server.held.length > 0);
    const ended = sidecar.stop();
    await sidecar.untilLogged('Stopping');
    server.release();
    expect((await ended).status).toBe(0);
    expect(scene.repo.read(fileOf(scene, 'db'))).toContain('port: 2\n');
    expect((await cluster.get(LEASE, 'term/lock')).spec.holderIdentity).toBeFalsy();
  });

  scenario('1,000 changes make at most one commit per --max-wait, plus one', 'burst', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db')]);
    await startIn(scene, ['--debounce', '2s', '--max-wait', '2s', '--read-only']);
    const [before, began] = [scene.repo.commitCount(), Date.now()];
    const lanes = Array.from({ length: 10 }, (_, lane) => `lane-${lane}`);
    await Promise.all(
      lanes.map((name) => cluster.apply(Array.from({ length: 100 }, (_, i) => egress(scene, name, i + 1)))),
    );
    for (const name of lanes) await untilPort(scene, name, 100);
    // The allowance grows with the time taken, so a slow machine cannot fail this.
    expect(scene.repo.commitCount() - before).toBeLessThanOrEqual(Math.floor((Date.now() - began) / 2000) + 1);
  });

  scenario('while idle it makes no commit, and no write but the Lease', 'idle', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db')]);
    await startIn(scene, ['--lease', 'idle/lock']);
    await untilPort(scene, 'db', 5432);
    await cluster.apply(scene.repo.read(fileOf(scene, 'db')));
    await eventually(async () => (await cluster.get(EGRESS, 'idle/db')).status.conditions[0].status === 'True');
    const [head, { length }] = [scene.repo.head(), scene.writesBy('sidecar')];
    const since = () => scene.writesBy('sidecar').slice(length);
    await cluster.patch(EGRESS, 'idle/db', { metadata: { finalizers: ['example.com/unrelated'] } });
    await eventually(() => since().length >= 4, 1000);
    expect(since().filter(({ resource }) => resource !== 'leases')).toEqual([]);
    expect(scene.repo.head()).toBe(head);
  });

  scenario('two sidecars split the sources on one branch, and narrowing deletes nothing', 'split', async (scene) => {
    await cluster.createNamespaces('split-b');
    const inB = (port) => ({
      ...egress(scene, 'db', port),
      metadata: { ...egress(scene, 'db').metadata, namespace: 'split-b' },
    });
    await cluster.apply([router(scene), egress(scene, 'db'), inB(1)]);
    const [, second] = await Promise.all([
      startIn(scene, ['--namespace', 'split', '--path', 'a']),
      another([...flags(scene), '--namespace', 'split-b', '--path', 'b']),
    ]);
    for (const port of [2, 3, 4]) {
      await cluster.apply([egress(scene, 'db', port), inB(port)]);
      await untilPort(scene, 'db', port, 'a');
      await eventually(() => expect(scene.repo.read('b/split-b/service.db.yaml')).toContain(` port: ${port}\n`));
    }
    expect([scene.manifests('a'), scene.manifests('b')]).toEqual([
      ['split/service.db.yaml'],
      ['split-b/service.db.yaml'],
    ]);

    await Promise.all([second.stop(), scene.killSidecar()]);
    const narrowed = await startIn(scene, ['--path', 'a', '--selector', 'scene=split,tier=gold']);
    await narrowed.untilLogged('outside --namespace or --selector');
    expect(await narrowed.metric('held_changes{generator="network-egress"}')).toBe(1);
    expect(scene.manifests('a')).toEqual(['split/service.db.yaml']);
  });

  scenario('--min-push-interval keeps changes back, but not past a stop', 'paced', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db', 1)]);
    const sidecar = await startIn(scene, ['--min-push-interval', '1h']);
    await cluster.apply(egress(scene, 'db', 2));
    await eventually(async () => (await sidecar.metric('oldest_unpushed_change_age_seconds')) > 1);
    expect(scene.repo.commitCount()).toBe(1);
    await sidecar.stop();
    expect(scene.repo.read(fileOf(scene, 'db'))).toContain('port: 2\n');
  });

  scenario('it sits out a git outage, and follows a force-pushed branch', 'outage', async (scene) => {
    const { server, sidecar } = await startServed(scene);
    const first = scene.repo.head();
    server.down = true;
    await cluster.apply(egress(scene, 'db', 2));
    await untilMetric(sidecar, 'destination_up', 0);
    await eventually(async () => (await sidecar.metric('oldest_unpushed_change_age_seconds')) > 0);
    expect((await sidecar.fetch('/healthz')).status).toBe(200);
    server.down = false;
    await untilPort(scene, 'db', 2);
    await untilMetric(sidecar, 'destination_up', 1);

    git(scene.repo.path, 'branch', 'rewritten', first);
    const rewritten = scene.repo.commit({ 'README.md': 'Kept' }, 'Rewrite', 'rewritten');
    git(scene.repo.path, 'update-ref', 'refs/heads/main', rewritten);
    await untilPort(scene, 'db', 2);
    expect(scene.repo.log()[1].sha).toBe(rewritten);
  });

  scenario('an expired token shows while nothing changes and reading still works', 'expired', async (scene) => {
    const { server, sidecar } = await startServed(scene, ['--poll-interval', '300ms']);
    const { token } = server;
    server.token = 'a-newer-token';
    await untilMetric(sidecar, 'destination_up', 0);
    await sidecar.untilLogged('token that has not expired');
    server.token = token;
    await untilMetric(sidecar, 'destination_up', 1);
    expect(scene.repo.commitCount()).toBe(1);
  });

  scenario('a hand edit is repaired and reported, and each push is announced', 'edited', async (scene) => {
    const announced = [];
    const hook = createServer(async (request, response) =>
      response.end(void announced.push((await json(request)).after)),
    );
    await once(hook.listen(0, '127.0.0.1').unref(), 'listening');
    await cluster.apply([router(scene), egress(scene, 'db', 1)]);
    const sidecar = await startIn(scene, ['--notify-url', `http://127.0.0.1:${hook.address().port}/api/webhook`]);
    const [path, first] = [fileOf(scene, 'db'), scene.repo.head()];
    scene.repo.commit({ [path]: scene.repo.read(path).replace('port: 1\n', 'port: 9\n') });
    await sidecar.untilLogged('Repaired a generated file');
    await untilPort(scene, 'db', 1);
    expect(await sidecar.metric('repairs_total')).toBe(1);
    expect(announced).toEqual([first, scene.repo.head()]);
  });

  scenario('output that stays unapplied is overdue, and drift is announced', 'overdue', async (scene) => {
    const { repo } = scene;
    await cluster.apply([router(scene), egress(scene, 'db', 1)]);
    await scene.call('sync');
    const statusAt = async (date) => {
      // The same files, in a commit of that date.
      const commit = git(repo.path, 'cat-file', 'commit', 'main').replace(/^(committer .*>) \d+/m, `$1 ${date}`);
      const file = join(tempDir({ commit }), 'commit');
      git(repo.path, 'update-ref', 'refs/heads/main', git(repo.path, 'hash-object', '-wt', 'commit', file).trim());
      const { status, stdout } = await scene.call('status', ['--json']);
      return [status, JSON.parse(stdout).sources.map(({ state, overdue = false }) => [state, overdue])];
    };
    const now = Math.floor(Date.now() / 1000);
    expect(await statusAt(now + 3600)).toEqual([0, [['unapplied', false]]]);
    expect(await statusAt(now - 301)).toEqual([3, [['unapplied', true]]]);

    const announced = [];
    const hook = createServer(async (request, response) =>
      response.end(void announced.push((await json(request)).after)),
    );
    await once(hook.listen(0, '127.0.0.1').unref(), 'listening');
    await cluster.apply(parseObjects(repo.read(fileOf(scene, 'db'))));
    const sidecar = await startIn(scene, ['--notify-url', `http://127.0.0.1:${hook.address().port}/hook/x`]);
    expect(announced).toEqual([]);
    await cluster.delete(SERVICE, 'overdue/db');
    await sidecar.untilLogged('An object was changed or deleted in the cluster');
    await eventually(() => expect(announced).toEqual([repo.head()]));
  });

  scenario('a generator starts when its CRD appears', 'late', async (scene) => {
    const sidecar = await startIn(scene);
    await sidecar.untilLogged(/Idle until its CRD is installed","generator":"strategy/);
    await cluster.apply(
      generatorCrds().filter(({ metadata }) => /^(strategies|virtualservices)\./.test(metadata.name)),
    );
    const spec = { template: { spec: { hosts: ['cart'], http: [{ route: [{ destination: { host: 'cart' } }] }] } } };
    const kind = { apiVersion: 'servicemesh.kubesphere.io/v1alpha2', kind: 'Strategy' };
    await cluster.apply(scene.object(kind, 'cart', { spec: { ...spec, selector: { matchLabels: { app: 'cart' } } } }));
    await eventually(() => expect(scene.manifests()).toEqual(['late/virtualservice.cart-virtualservice.yaml']));
  });

  scenario('a run that throws, hangs or never settles fails only its source', 'moods', async (scene) => {
    const source = (name, mood, port) => scene.object(CONFIG_MAP, name, { data: { mood, port: `${port}` } });
    await cluster.apply(['calm', 'throws', 'hangs'].map((name) => source(name, 'calm', 1)));
    const sidecar = await startIn(scene, [], { cwd: tempDir({ 'cdk8s-derive.config.ts': UNRULY }) });
    await cluster.apply(['throws', 'hangs', 'calm'].map((name) => source(name, name, 2)));
    await untilPort(scene, 'calm', 2);
    await untilMetric(sidecar, 'sources{generator="unruly",outcome="failed"}', 2);
    for (const name of ['throws', 'hangs']) await untilPort(scene, name, 1);
    await sidecar.untilLogged(/out of sorts.*ConfigMap\/moods\/throws/);

    await cluster.delete(CONFIG_MAP, 'moods/hangs');
    await cluster.apply(source('restless', 'restless', 1));
    await eventually(async () => {
      await cluster.apply(scene.repo.read(fileOf(scene, 'restless')));
      expect(sidecar.output).toMatch(/does not settle: spec\.ports\S+ of Service\/moods\/restless/);
    });
    expect((await cluster.get(SERVICE, 'moods/restless')).spec.ports[0].port).toBeLessThan(8);
  });

  scenario('health answers while an exec plugin hangs', 'plugin', async (scene) => {
    const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
    const started = join(tempDir(), 'started');
    const args = ['-c', 'echo yes > "$0"; while kill -0 $PPID; do sleep 1; done', started];
    config.users[0].user = { exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command: 'sh', args } };
    const kubeconfig = join(tempDir({ config: JSON.stringify(config) }), 'config');
    const sidecar = (scene.sidecar = new Sidecar([...flags(scene), '--kubeconfig', kubeconfig]));
    await eventually(() => readFileSync(started));
    expect([(await sidecar.fetch('/healthz')).status, (await sidecar.fetch('/readyz')).status]).toEqual([200, 503]);
    expect(await sidecar.metric('ready')).toBe(0);
  });

  // From here on, each test runs alone, when those above are done.
  test('50 kill -9s delete nothing wrongly, and end with the tree of a fresh synthesis', async () => {
    await (await world()).cluster.createNamespaces('kills');
    const scene = new Scene('kills', cluster);
    await cluster.apply([router(scene), ...Array.from({ length: 30 }, (_, i) => egress(scene, `old-${i}`))]);
    const { step, deleted } = churner(scene);
    for (let i = 0; i < 5; i++) await step();

    // Five repositories take ten kills each, so that every core is used.
    const repos = Array.from({ length: 5 }, () => new BareRepo());
    const start = async (repo: BareRepo) => {
      const sidecar = new Sidecar([...flags(scene), '--repo', repo.url], { env });
      await sidecar.untilLogged('Serving health');
      return sidecar;
    };
    const env = { TMPDIR: tempDir() };
    const torment = async (repo: BareRepo) => {
      // Moments are drawn from the time that the first push takes on this machine, so that they cover every phase.
      const first = await start(repo);
      const began = Date.now();
      await eventually(() => first.output.includes('"commit":'), 20);
      const spanMs = Math.ceil(1.3 * (Date.now() - began)) + 100;
      await first.stop();
      for (let kills = 0; kills < 10; kills++) {
        const sidecar = await start(repo);
        const [, { status }] = await Promise.all([
          step(),
          sleep(randomInt(spanMs)).then(() => sidecar.stop('SIGKILL')),
        ]);
        expect(status).toBeNull();
      }
    };
    await Promise.all(repos.map(torment));

    const finish = async (repo: BareRepo) => {
      const sidecar = await another([...flags(scene), '--repo', repo.url, '--read-only']);
      await sidecar.stop();
    };
    const [expected] = await Promise.all([freshTree(scene), ...repos.map(finish)]);
    const allowed = deleted.map((name) => fileOf(scene, name));
    for (const repo of repos) {
      const removed = git(repo.path, 'log', '--no-renames', '--diff-filter=D', '--name-only', '--format=', 'main');
      expect(removed).not.toBe('');
      expect(removed.split('\n').filter((path) => path && !allowed.includes(path))).toEqual([]);
      expect(treeOf(repo)).toBe(expected);
    }
  });

  test('it carries on after a restart of the API server, and deletes nothing', async () => {
    await (await world()).cluster.createNamespaces('restart');
    const scene = new Scene('restart', cluster);
    await cluster.apply([router(scene), egress(scene, 'db', 1), egress(scene, 'still')]);
    await another(flags(scene));
    await cluster.restartApiServer();
    await eventually(() => cluster.apply(egress(scene, 'db', 2)));
    await untilPort(scene, 'db', 2);
    expect(scene.repo.commitCount()).toBe(2);
    expect(scene.manifests()).toHaveLength(2);
  });
});

import { execFileSync } from 'node:child_process';
import type { Json } from '../support/api-client';
import { Argo, ARGO } from '../support/argo';
import { cli, Sidecar } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Gitea } from '../support/gitea';
import { describeWith } from '../support/programs';
import { EGRESS, ROUTER, SERVICE } from '../support/sources';

const REPO = '/repos/owner/derived';
const FILE = 'dist/shop/service.db.yaml';

// The tests are the steps of one story, since each merge on Gitea takes seconds.
describeWith([...ARGO, 'gitea'], 'pull requests on Gitea, applied by Argo CD', () => {
  let cluster: ControlPlane, argo: Argo, gitea: Gitea, sidecar: Sidecar, repoUrl: string;

  const env = () => ({ CDK8S_DERIVE_GIT_TOKEN: gitea.tokens.bot, KUBECONFIG: cluster.kubeconfigFor('sidecar') });
  const flags = () => ['--repo', repoUrl, '--pull-request', '--git-host', 'gitea', '--auto-merge-orphans'];
  const derive = (...args: string[]) => cli([...args, ...flags()], { env: env() });
  const start = async () => void (sidecar = await Sidecar.start(flags(), { env: env() }));

  const pulls = (state = 'all'): Promise<Json[]> => gitea.call('GET', `${REPO}/pulls?state=${state}`);
  const head = async (): Promise<string> => (await gitea.call('GET', `${REPO}/branches/main`)).commit.id;
  const fileAt = async (ref: string) => atob((await gitea.call('GET', `${REPO}/contents/${FILE}?ref=${ref}`)).content);
  const livePorts = async () =>
    (await cluster.list(SERVICE, { namespace: 'shop' })).map(({ spec }) => spec.ports[0].port);
  const ready = async () =>
    (await cluster.get(EGRESS, 'shop/db')).status?.conditions?.find(({ type }) => type === 'Ready');

  const setPort = (port: number) =>
    cluster.apply({
      ...EGRESS,
      metadata: { namespace: 'shop', name: 'db' },
      spec: {
        networkRouterRef: { name: 'hub', namespace: 'shop' },
        target: { fqdn: { hostname: 'db.example.com' } },
        ports: [{ name: 'sql', port }],
      },
    });

  /** Gitea moves the base before it marks the request as merged. A sidecar that looked in between would close that. */
  async function merge({ number }: Json, Do: string) {
    const children = execFileSync('ps', ['--ppid', String(sidecar.pid), '-o', 'pid='], { encoding: 'utf8' });
    const pids = [sidecar.pid, ...children.trim().split(/\s+/).map(Number)];
    for (const pid of pids) process.kill(pid, 'SIGSTOP');
    try {
      await eventually(() => gitea.call('POST', `${REPO}/pulls/${number}/merge`, { Do }), { intervalMs: 300 });
    } finally {
      for (const pid of pids) process.kill(pid, 'SIGCONT');
    }
    await argo.refresh('shop');
  }

  /** The one open request, once it has this port. */
  const proposed = (port: number) =>
    eventually(
      async () => {
        const open = await pulls('open');
        expect(open).toHaveLength(1);
        expect(await fileAt(open[0].head.ref)).toContain(`port: ${port}`);
        return open[0];
      },
      { intervalMs: 300 },
    );

  async function applied(port: number) {
    await eventually(async () => expect(await livePorts()).toEqual([port]));
    await eventually(async () => expect(await ready()).toMatchObject({ status: 'True' }));
  }

  /** A whole round in a new process finds nothing to do, and the sidecar has opened nothing either. */
  async function expectNoRequest(total: number) {
    const { status, stdout } = await derive('sync', '--json', '--read-only');
    expect([status, JSON.parse(stdout)]).toMatchObject([0, { written: false, pullRequests: [] }]);
    expect([(await pulls()).length, await pulls('open')]).toEqual([total, []]);
  }

  beforeAll(async () => {
    const withGitea = async () => (repoUrl = await (gitea = await Gitea.start()).createProtectedRepo('derived'));
    const withArgo = async () =>
      (argo = await Argo.start((cluster = await ControlPlane.start({ crds: ['netbird.io'] }))));
    await Promise.all([withGitea(), withArgo()]);
    await cluster.createNamespaces('shop');
    await cluster.apply({
      ...ROUTER,
      metadata: { namespace: 'shop', name: 'hub' },
      spec: { dnsZoneRef: { name: 'zone' } },
    });
    await argo.createApplication({ name: 'shop', repoUrl });
  });
  afterAll(async () => {
    await sidecar?.stop('SIGKILL');
    await Promise.all([argo?.stop(), gitea?.stop()]);
    await cluster?.stop();
  });

  test('the protected branch refuses a push, and the error names the flag', async () => {
    await setPort(1001);
    const { status, stderr } = await cli(['sync', '--repo', repoUrl], { env: env() });
    expect([status, stderr]).toEqual([2, expect.stringMatching(/protected branch.*--pull-request/)]);
  });

  test('a change opens a request, a second updates it, and nothing reaches the cluster', async () => {
    await start();
    const { number } = await proposed(1001);
    await setPort(1002);
    expect(await proposed(1002)).toMatchObject({ number, title: 'Add Service/shop/db in dist' });
    await argo.refresh('shop');
    expect(await livePorts()).toEqual([]);
    await eventually(async () => expect(await ready()).toMatchObject({ status: 'False', reason: 'NotApplied' }));
  });

  test('after a merge the object is applied, status turns Ready and no request opens', async () => {
    await merge(await proposed(1002), 'merge');
    await applied(1002);
    await expectNoRequest(1);
  });

  test('a declined request stays closed, even with its branch deleted', async () => {
    await setPort(1003);
    const request = await proposed(1003);
    await gitea.call('PATCH', `${REPO}/pulls/${request.number}`, { state: 'closed' });
    await gitea.call('DELETE', `${REPO}/branches/${request.head.ref}`);
    expect((await derive('sync', '--read-only')).stdout).toContain(`was declined in ${request.html_url}`);
    expect(await pulls('open')).toEqual([]);
  });

  test('after a squash merge the object is applied, status turns Ready and no request opens', async () => {
    await setPort(1004);
    await merge(await proposed(1004), 'squash');
    await applied(1004);
    await expectNoRequest(3);
  });

  test('a pinned object survives a source change and a restart of the sidecar', async () => {
    const { status, stdout, stderr } = await derive('pin', 'service/shop/db', '--to', 'HEAD~1');
    const request = await proposed(1002);
    expect([status, stdout + stderr]).toEqual([0, expect.stringContaining(request.html_url)]);
    await merge(request, 'merge');
    await eventually(async () => expect(await livePorts()).toEqual([1002]));
    const pinned = await head();

    await setPort(1005);
    await eventually(async () =>
      expect(await ready()).toMatchObject({ status: 'False', reason: 'Paused', observedGeneration: 4 }),
    );
    await sidecar.stop('SIGKILL');
    expect(sidecar.logs.filter(({ level }) => level === 'error')).toEqual([]);
    await start();
    await argo.refresh('shop');
    expect([await head(), await pulls('open'), await livePorts()]).toEqual([pinned, [], [1002]]);
  });

  test('the removal of an orphan merges by itself', async () => {
    await cluster.delete(EGRESS, 'shop/db');
    await sidecar.untilLogged('Merged a pull request');
    expect((await pulls())[0]).toMatchObject({ title: 'Remove 1 orphaned object in dist', merged: true });
    await expect(fileAt('main')).rejects.toThrow('404');
    await argo.refresh('shop');
    await eventually(async () => expect(await livePorts()).toEqual([]));
    expect(sidecar.output).not.toContain(gitea.tokens.bot);
  });
});

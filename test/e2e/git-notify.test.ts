import { join } from 'node:path';
import { notifier } from '../../src/git/notify';
import { silentLog } from '../../src/log';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { Daemon, freePort, isListening } from '../support/daemon';
import { eventually } from '../support/eventually';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';

const APPLICATION = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };
const named = (name: string) => ({ namespace: 'argocd', name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });

function crd(kind: string) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha1', served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.argoproj.io` },
    spec: { group: 'argoproj.io', scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

function application(name: string, repoURL: string, targetRevision: string) {
  const destination = { server: 'https://kubernetes.default.svc' };
  const source = { repoURL, targetRevision, path: 'dist' };
  return { ...APPLICATION, metadata: named(name), spec: { project: 'default', source, destination } };
}

/** As a team's own Application may be. */
function onlyFor(folder: string) {
  const { metadata, spec } = application(folder, 'https://localhost/team/ops.git', 'main');
  const source = { ...spec.source, path: `dist/${folder}` };
  const annotations = { 'argocd.argoproj.io/manifest-generate-paths': '.' };
  return { ...APPLICATION, metadata: { ...metadata, annotations }, spec: { ...spec, source } };
}

// No controller runs, so nothing is cloned and the server's request for a refresh stays on the Application.
describeWith([...CONTROL_PLANE, 'argocd'], "Argo CD's webhook", () => {
  let cluster: ControlPlane, server: Daemon, url: string;

  beforeAll(async () => {
    cluster = await ControlPlane.start({ controllers: false, crds: false });
    await cluster.apply(['Application', 'ApplicationSet', 'AppProject'].map(crd));
    await cluster.createNamespaces('argocd');
    const stringData = { 'webhook.github.secret': 'right', 'server.secretkey': 'key' };
    await cluster.apply([
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('argocd-cm'), data: { 'admin.enabled': 'false' } },
      { apiVersion: 'v1', kind: 'Secret', metadata: named('argocd-secret'), stringData },
      application('another-branch', 'https://localhost/team/ops.git', 'staging'),
      application('another-repo', 'https://localhost/team/ops2.git', 'main'),
      application('by-https', 'https://localhost/team/ops.git', 'main'),
      application('by-ssh', 'git@localhost:team/ops.git', 'HEAD'),
      ...['a-cart', 'shop'].map(onlyFor),
    ]);
    const [port, metricsPort, unused] = [await freePort(), await freePort(), await freePort()];
    const args = [
      '--insecure',
      '--namespace=argocd',
      '--address=127.0.0.1',
      `--port=${port}`,
      '--metrics-address=127.0.0.1',
      `--metrics-port=${metricsPort}`,
      ...['redis', 'repo-server', 'dex-server'].map((peer) => `--${peer}=127.0.0.1:${unused}`),
    ];
    const env = { ARGOCD_BINARY_NAME: 'argocd-server', KUBECONFIG: cluster.kubeconfig, TMPDIR: tempDir() };
    server = new Daemon(program('argocd'), args, env);
    await server.until(() => isListening(port));
    url = `http://127.0.0.1:${port}/api/webhook`;
  });
  afterAll(async () => {
    await server?.stop();
    await cluster?.stop();
  });

  test('refuses a wrong secret, and with the right one refreshes the Applications of that branch, but none that is only for an untouched folder', async () => {
    const [warn, secrets] = [jest.fn(), tempDir({ right: 'right\n', wrong: 'wrong' })];
    const repo = 'ssh://git@localhost:2222/team/ops.git';
    const options = { url, repo, branch: 'main', log: { ...silentLog, warn }, timeoutMs: 60_000 };
    const notify = (secret: string) =>
      notifier({ ...options, secretFile: join(secrets, secret) })({
        before: 'a'.repeat(40),
        after: 'b'.repeat(40),
        paths: ['dist/shop/a.yaml'],
      });
    const refreshing = async (name: string) =>
      'argocd.argoproj.io/refresh' in ((await cluster.get(APPLICATION, `argocd/${name}`)).metadata.annotations ?? {});

    await notify('wrong');
    expect(warn.mock.calls[0][1].reason).toContain('HTTP 400');
    await notify('right');
    expect(warn).toHaveBeenCalledTimes(1);
    await eventually(async () => (await refreshing('by-https')) && (await refreshing('by-ssh')) && refreshing('shop'));
    expect([await refreshing('another-branch'), await refreshing('another-repo')]).toEqual([false, false]);
    expect(await refreshing('a-cart')).toBe(false);
  });
});

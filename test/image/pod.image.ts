// Builds both Dockerfiles, and runs the images as their pods would, against a real API server, sshd and Argo CD.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { generateAgeKey } from '../../src/secrets/encryption';
import { aProject, NOTE } from '../bundle/project';
import { Argo } from '../support/argo';
import { cli, ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { Daemon, freePort, isListening } from '../support/daemon';
import { eventually } from '../support/eventually';
import { git, type BareRepo } from '../support/git';
import { pgpKey, Transit } from '../support/key-services';
import { filesOf } from '../support/kubelet';
import { program } from '../support/programs';
import { shell } from '../support/shell';
import { CPI_CONFIG } from '../support/sources';
import { tempDir, writeFiles } from '../support/temp';
import { parseObjects, readObjects } from '../support/upstream';
import { Buildah, type Image } from './buildah';
import { Container, emptyDir, type ContainerProps } from './container';

const NAME = 'cdk8s-derive';
const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const SECRET_NAME = 'edge-kube-vip-cloud-provider-data-values';
const SECRET_FILE = `dist/shop/secret.${SECRET_NAME}.yaml`;
/** As OpenShift fills it in. */
const ASSIGNED = { runAsUser: 1_000_680_000, fsGroup: 1_000_680_000 };

const buildah = new Buildah();
const keys = tempDir();
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
let base: string, builtIns: Image, cluster: ControlPlane, argo: Argo, sshd: Daemon, sshPort: number, ageKey: string;
const containers: Container[] = [];

function start(props: ContainerProps, command?: string[]): Container {
  containers.push(new Container(props, command));
  return containers.at(-1);
}

async function exec(props: ContainerProps, ...command: string[]) {
  const container = start(props, command);
  return { status: await container.ended, output: container.output };
}

async function startSshd(): Promise<void> {
  sshPort = await freePort();
  for (const name of ['host', 'client']) {
    execFileSync(program('ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', join(keys, name)]);
  }
  const settings = [
    ...[`ListenAddress 127.0.0.1:${sshPort}`, `HostKey ${keys}/host`, `AuthorizedKeysFile ${keys}/client.pub`],
    ...['AuthenticationMethods publickey', `SetEnv HOME=${keys}`, 'StrictModes no', 'PidFile none'],
  ];
  writeFileSync(join(keys, 'sshd_config'), settings.join('\n'));
  mkdirSync('/run/sshd', { recursive: true });
  sshd = new Daemon(program('sshd'), ['-D', '-e', '-f', join(keys, 'sshd_config')]);
  await sshd.until(() => isListening(sshPort));
}

/** Has the image print its own install for a new repository, applies that, and returns the pod of the Deployment. */
async function install(image: Image, flags: string[] = [], files: Record<string, string> = {}) {
  const [repo, port] = [argo.createRepo(), await freePort()];
  const bare = { containers: [{ volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }] }], volumes: [] };
  const printed = await exec(
    { image, pod: bare, data: {} },
    ...['cdk8s-derive', 'manifests', '--image', image.name, '--applier=none', `--listen=:${port}`],
    ...[`--repo=ssh://root@127.0.0.1:${sshPort}${repo.path}`, ...flags],
  );
  expect(printed).toMatchObject({ status: 0 });
  return podIn(printed.output, image, repo, files);
}

async function podIn(manifests: string, image: Image, repo: BareRepo, files: Record<string, string>) {
  const objects = parseObjects(manifests);
  await cluster.apply(objects.filter(({ kind }) => kind !== 'PrometheusRule'));
  const pod = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  // It has no network of its own, so it listens on loopback.
  pod.containers[0].args = pod.containers[0].args.map((arg) => arg.replace('--listen=', '$&127.0.0.1'));
  const secrets = {
    'git-ssh-key': read(keys, 'client'),
    'git-known-hosts': `[127.0.0.1]:${sshPort} ${read(keys, 'host.pub')}`,
    'age-key': ageKey,
    ...files,
  };
  const token = await cluster.serviceAccountToken(NAME, NAME);
  const account = { server: cluster.server, files: { token, namespace: NAME, 'ca.crt': cluster.ca } };
  return { image, pod, repo, account, objects, data: { [`${NAME}-git`]: secrets, [`${NAME}-age`]: secrets } };
}

/** Runs the pod until its probes pass and `file` is in git, and then stops it as the kubelet would. */
async function runUntilPushed(props: Awaited<ReturnType<typeof install>>, file: string): Promise<void> {
  const { livenessProbe, readinessProbe } = props.pod.containers[0];
  const sidecar = start(props);
  await sidecar.until(() => props.repo.paths().includes(file));
  for (const { httpGet } of [livenessProbe, readinessProbe]) {
    await sidecar.until(async () => (await fetch(`http://127.0.0.1:${httpGet.port}${httpGet.path}`)).ok);
  }
  expect(await sidecar.terminate()).toBe(0);
  const lines = sidecar.output.trim().split('\n');
  expect(lines.filter((line) => !/^\{.*"level":"info"/.test(line))).toEqual([]);
}

/** Runs the plugin's container until Argo CD has applied the Secret in a repository, and its source says so. */
async function syncThrough(props: ContainerProps, repo: BareRepo): Promise<void> {
  // Argo CD's init container puts its program into this volume.
  const programs = emptyDir();
  cpSync(program('argocd'), join(programs, 'argocd-cmp-server'));
  chmodSync(argo.sockets, 0o777);
  const plugin = start({ ...props, shared: { ...props.shared, 'var-files': programs, plugins: argo.sockets } });
  await plugin.until(() => readdirSync(argo.sockets).length > 0);
  await argo.createApplication({ name: NAME, repoUrl: repo.url, plugin: NAME });
  await argo.untilSynced(NAME, repo);

  const { data } = await cluster.get(SECRET, `shop/${SECRET_NAME}`);
  expect(atob(data['values.yaml'])).toContain('198.51.100.0/28');
  await eventually(async () => (await cluster.get(CPI_CONFIG, 'shop/pools')).status.secretRef === SECRET_NAME);
  await argo.deleteApplication(NAME);
  await cluster.delete(SECRET, `shop/${SECRET_NAME}`);
  await plugin.kill();
  for (const socket of readdirSync(argo.sockets)) rmSync(join(argo.sockets, socket));
}

const doctor = (props: ContainerProps) =>
  exec(props, 'cdk8s-derive', 'doctor', ...props.pod.containers[0].args.slice(2));
const lastCommit = ({ path }) => git(path, 'cat-file', 'commit', 'main');

beforeAll(async () => {
  if (process.getuid() !== 0) throw new Error('debootstrap, chroot and mount need root; run this as root');
  base = await buildah.base();
  ageKey = (await generateAgeKey()).identity;
  cluster = await ControlPlane.start({ controllers: false });
  [argo] = await Promise.all([Argo.start(cluster), startSshd(), cluster.createNamespaces('shop')]);
  const [owner, config] = readObjects(join(ROOT, 'examples/resources/kubevip-cpi.yaml'));
  for (const each of [owner, config]) delete each.metadata.uid;
  config.metadata.ownerReferences[0].uid = (await cluster.create(owner)).metadata.uid;
  await cluster.create(config);
});
afterEach(() => Promise.all(containers.splice(0).map((each) => each.kill())));
afterAll(() => Promise.all([argo, sshd, cluster].map((each) => each?.stop())));

describe('a bundle on the stock image', () => {
  let stock: Image;

  beforeAll(async () => {
    // The official image has these too, and neither tini nor names for unknown users.
    const packages = 'apt-get update && apt-get install -y --no-install-recommends git gnupg openssh-client';
    stock = await buildah.build('stock', tempDir({ Dockerfile: `ARG BASE\nFROM $BASE\nRUN ${packages}\n` }), base);
    cluster.kubectl(['-n', 'shop', 'create', 'serviceaccount', 'web']);
  });

  /** Runs the init container of a pod, and returns what the others need. */
  async function unpacked<Props extends ContainerProps>(props: Props, namespace: string): Promise<Props> {
    const { pod, data } = props;
    for (const volume of pod.volumes.filter(({ configMap }) => configMap))
      data[volume.configMap.name] = await filesOf(cluster, namespace, volume);
    const shared = { ...props.shared, [pod.volumes.find(({ name }) => name.endsWith('-code')).name]: emptyDir() };
    const init = start({ ...props, shared, podName: 'none', pod: { ...pod, containers: pod.initContainers } });
    expect([await init.ended, init.output]).toEqual([0, '']);
    return { ...props, shared };
  }

  async function bundled(cwd: string, flags: string[], user = {}) {
    const repo = argo.createRepo();
    const where = [`--repo=ssh://root@127.0.0.1:${sshPort}${repo.path}`, `--listen=:${await freePort()}`];
    const printed = await cli(['manifests', '--applier=none', ...where, ...flags], { cwd });
    expect(printed.stderr).toBe('');
    const props = await podIn(printed.stdout, stock, repo, { 'git-signing-key': read(keys, 'client') });
    Object.assign(props.pod.securityContext, user);
    return unpacked(props, NAME);
  }

  test("pushes a user's output over SSH as a user that the cluster assigns, and passes doctor", async () => {
    const props = await bundled(aProject(), ['--include=files', '--any-user', '--git-signing-key=key'], ASSIGNED);
    await runUntilPushed(props, 'dist/shop/configmap.web.yaml');
    expect(load(props.repo.read('dist/shop/configmap.web.yaml')).data).toEqual(NOTE);
    expect(lastCommit(props.repo)).toContain('BEGIN SSH SIGNATURE');
    expect(await doctor(props)).toMatchObject({ status: 0 });
  });

  test('reaps orphans, and encrypts what the plugin decrypts for Argo CD', async () => {
    const props = await bundled(tempDir(), []);
    const sidecar = start(props);
    await sidecar.until(() => props.repo.paths().includes(SECRET_FILE));
    const children = () =>
      execFileSync('ps', ['--ppid', String(sidecar.pid), '-o', 'pid=,comm='], { encoding: 'utf8' });
    execFileSync('nsenter', [`--target=${sidecar.pid}`, '--pid', 'sh', '-c', 'sleep 600 &'], { stdio: 'ignore' });
    await sidecar.until(() => children().includes('sleep'));
    process.kill(Number(/(\d+) sleep/.exec(children())[1]));
    await sidecar.until(() => !children().includes('sleep'));

    const objects = parseObjects((await cli(['manifests', '--plugin=default', '--applier-namespace=shop'])).stdout);
    await cluster.apply(objects);
    const withoutDeletions = (_, value) => (Array.isArray(value) ? value.filter((each) => !each.$patch) : value);
    const { spec: pod } = JSON.parse(JSON.stringify(load(objects[0].data.patch), withoutDeletions)).spec.template;
    const data = { [`${NAME}-age`]: { 'age.key': ageKey } };
    await syncThrough(await unpacked({ image: stock, pod, data }, 'shop'), props.repo);
    expect(await sidecar.terminate()).toBe(0);
  });
});

describe('the image with the built-in generators', () => {
  beforeAll(async () => {
    builtIns = await buildah.build('built-ins', ROOT, base);
  });

  test('runs Node 24 as user 1000, and can write only to /tmp', async () => {
    const script = 'node --version; id -u; touch /tmp/a && echo written; touch /home/node/a';
    const { output } = await exec(await install(builtIns), 'sh', '-c', `exec 2>&1; ${script}`);
    expect(output).toMatch(/^v24\.\S+\n1000\nwritten\n.*Read-only file system/);
  });

  test('prints the alerts and the dashboard', async () => {
    const { objects } = await install(builtIns, ['--with=alerts', '--with=dashboard']);
    expect(objects.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['PrometheusRule', 'ConfigMap']));
  });

  test('pushes a commit over SSH that is signed with OpenPGP, and passes doctor', async () => {
    const key = execFileSync(program('gpg'), ['--homedir', pgpKey().home, '--armor', '--export-secret-keys']);
    const props = await install(builtIns, ['--git-signing-key=key'], { 'git-signing-key': String(key) });
    await runUntilPushed(props, SECRET_FILE);
    expect(lastCommit(props.repo)).toContain('BEGIN PGP SIGNATURE');
    expect(await doctor(props)).toEqual({ status: 0, output: expect.stringContaining('can decrypt 1 encrypted') });
  });

  test('pushes a commit that is signed with SSH as a user that the cluster assigns', async () => {
    const flags = ['--any-user', '--git-signing-key=key'];
    const props = await install(builtIns, flags, { 'git-signing-key': read(keys, 'client') });
    Object.assign(props.pod.securityContext, ASSIGNED);
    expect((await exec(props, 'id', '-u')).output).toBe(`${ASSIGNED.runAsUser}\n`);
    await runUntilPushed(props, SECRET_FILE);
    expect(lastCommit(props.repo)).toContain('BEGIN SSH SIGNATURE');
    expect(await doctor(props)).toMatchObject({ status: 0 });
  });

  test("decrypts for Argo CD as its plugin, and the source's status follows", async () => {
    const props = await install(builtIns);
    const sidecar = start(props);
    await sidecar.until(() => props.repo.head());

    const pod = load(read(ROOT, 'deploy/argocd-plugin/repo-server-patch.yaml')).spec.template.spec;
    pod.containers[0].env.find(({ name }) => name === 'CDK8S_DERIVE_PROJECTS').value = 'default';
    const data = {
      [`${NAME}-plugin`]: { 'plugin.yaml': read(ROOT, 'deploy/argocd-plugin/plugin.yaml') },
      [`${NAME}-age`]: { 'age.key': ageKey },
    };
    await syncThrough({ image: builtIns, pod, data }, props.repo);
    expect(await sidecar.terminate()).toBe(0);
  });

  test('uses a key service once sops is added as the manual says', async () => {
    const transit = await Transit.start();
    const files = { 'sops-config': JSON.stringify({ creation_rules: [{ hc_vault_transit_uri: transit.uri() }] }) };
    try {
      const without = await install(builtIns, ['--sops-config=.sops.yaml'], files);
      expect(await doctor(without)).toEqual({ status: 2, output: expect.stringContaining('sops is not on PATH') });

      const [, shown] = /```dockerfile\n([^`]*)```/.exec(read(ROOT, 'docs/install.md'));
      const context = tempDir({ Dockerfile: shown.replace('example/derive:1', builtIns.name) });
      cpSync(program('sops'), join(context, 'sops'));
      const props = await install(await buildah.build('sops', context, base), ['--sops-config=.sops.yaml'], files);
      props.pod.containers[0].env.push({ name: 'VAULT_TOKEN', value: 'any' });
      await runUntilPushed(props, SECRET_FILE);
      expect(props.repo.read(SECRET_FILE)).toContain(transit.address);
    } finally {
      transit.stop();
    }
  });
});

describe('the image of a cdk8s app that init has added to', () => {
  const app = tempDir({
    'package.json': '{ "name": "app" }',
    'cdk8s.yaml': 'language: typescript\n',
    'imports/limits.ts': 'export const ONE = 1;\n',
    'platform/limits.ts': "export { ONE } from '../imports/limits';\n",
  });

  beforeAll(async () => {
    expect(await cli(['init'], { cwd: app })).toMatchObject({ status: 0 });
    const path = 'generators/disruption-budget.ts';
    writeFiles(app, {
      [path]: `import { ONE } from '../platform/limits';\n${read(app, path).replace('(1)', '(ONE)')}`,
    });
    await shell(app, 'npm install --package-lock-only --ignore-scripts --no-audit --no-fund');
  });

  test("runs a generator that imports the app's code, as a user that the cluster assigns", async () => {
    const [source] = readObjects(join(app, 'fixtures/disruption-budget.yaml'));
    delete source.metadata.uid;
    await cluster.apply(source);
    const props = await install(await buildah.build('app', app, base), ['--any-user']);
    Object.assign(props.pod.securityContext, ASSIGNED);
    const file = `dist/${source.metadata.namespace}/poddisruptionbudget.${source.metadata.name}.yaml`;
    await runUntilPushed(props, file);
    expect(props.repo.read(file)).toContain('maxUnavailable: 1');
  });

  test('is not built when the config imports a file that it lacks', async () => {
    rmSync(join(app, 'imports/limits.ts'));
    await expect(buildah.build('broken', app, base)).rejects.toThrow('imports/limits');
  });
});

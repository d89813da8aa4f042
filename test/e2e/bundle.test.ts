// The install without an image. Kubernetes's own controllers make the pods, and this machine runs them.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { load } from 'js-yaml';
import { generateAgeKey } from '../../src/secrets/encryption';
import { aProject, GENERATOR, NOTE } from '../bundle/project';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { freePort } from '../support/daemon';
import { eventually } from '../support/eventually';
import { GitServer } from '../support/git-server';
import { LocalPod, type Process } from '../support/kubelet';
import { describeWith, program } from '../support/programs';
import { shell } from '../support/shell';
import { NAMESPACE } from '../support/sources';
import { tempDir, writeFiles } from '../support/temp';
import { parseObjects } from '../support/upstream';

const NAME = 'cdk8s-derive';
const [CONFIG_MAP, POD] = ['ConfigMap', 'Pod'].map((kind) => ({ apiVersion: 'v1', kind }));
const [DEPLOYMENT, REPLICA_SET] = ['Deployment', 'ReplicaSet'].map((kind) => ({ apiVersion: 'apps/v1', kind }));

describeWith([...CONTROL_PLANE, 'git'], 'an install without an image', () => {
  const cwd = aProject();
  let cluster: ControlPlane, git: GitServer, port: number, sidecar: Process, first;

  const namesIn = (pod) => pod.spec.volumes.flatMap(({ configMap }) => configMap?.name ?? []);
  const stored = async () =>
    (await cluster.list(CONFIG_MAP, { namespace: NAME })).map(({ metadata }) => metadata.name).sort();

  /** Applies what `manifests` prints, and returns a pod of that version. */
  async function install() {
    const flags = [`--repo=${git.url}`, '--applier=none', `--listen=:${port}`, '--include=files'];
    const { stdout, stderr } = await call(['manifests', ...flags], { cwd });
    expect(stderr).toBe('');
    cluster.kubectl(['apply', '-f', '-'], stdout);
    const wanted = namesIn(parseObjects(stdout).find(({ kind }) => kind === 'Deployment').spec.template);
    const find = async () => (await cluster.list(POD)).find((pod) => namesIn(pod).join() === wanted.join());
    await eventually(async () => Boolean(await find()));
    return find();
  }

  beforeAll(async () => {
    [cluster, git, port] = await Promise.all([
      ControlPlane.start({ controllers: ['deployment', 'replicaset'], crds: false }),
      GitServer.start(),
      freePort(),
    ]);
    await cluster.createNamespaces(NAME, 'shop');
    await cluster.patch(NAMESPACE, NAME, {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });
    cluster.kubectl([
      '-n',
      NAME,
      'create',
      'secret',
      'generic',
      `${NAME}-git`,
      `--from-literal=git-token=${git.token}`,
    ]);
    for (const name of ['web', 'broken']) cluster.kubectl(['-n', 'shop', 'create', 'serviceaccount', name]);
    first = await install();
  });

  afterAll(async () => {
    sidecar?.child.kill();
    await cluster?.stop();
  });

  test('commits what the code derives, names the line that fails, and stops on SIGTERM', async () => {
    const pod = await LocalPod.prepare(cluster, first);
    sidecar = pod.start(first.spec.containers[0]);
    const isDone = () => Boolean(git.repo.head()) && sidecar.output.includes('no notes');
    await eventually(() => sidecar.child.exitCode !== null || sidecar.output.includes('will retry') || isDone());
    const line = GENERATOR.split('\n').findIndex((each) => each.includes('throw')) + 1;
    expect(sidecar.output).toContain(`generators/notes.ts:${line}`);
    expect(load(git.repo.read('dist/shop/configmap.web.yaml')).data).toEqual(NOTE);
    expect(git.repo.paths()).toContain('dist/shop/configmap.more.yaml');

    sidecar.child.kill('SIGTERM');
    expect(await sidecar.ended).toBe(0);
    expect(sidecar.output).toContain('Stopping');
  });

  test('keeps the ConfigMaps of a version for as long as its ReplicaSet', async () => {
    writeFiles(cwd, { 'generators/late.ts': "export const late = 'no';" });
    const second = await install();
    await LocalPod.prepare(cluster, second);
    expect(namesIn(second).filter((name) => !namesIn(first).includes(name))).toHaveLength(1);
    expect(await stored()).toEqual([...new Set([...namesIn(first), ...namesIn(second)])].sort());

    // As the Deployment does when its history is full.
    await cluster.delete(REPLICA_SET, `${NAME}/${first.metadata.ownerReferences[0].name}`);
    await eventually(async () => (await stored()).length <= namesIn(second).length);
    expect(await stored()).toEqual(namesIn(second).sort());
  });

  test("the manual's uninstall also removes the code of a version whose pod has never run", async () => {
    writeFiles(cwd, { 'generators/late.ts': "export const late = 'never';" });
    await install();
    const [, command] = /kubectl (.* delete configmaps .*)/.exec(readFileSync(`${ROOT}/docs/operations.md`, 'utf8'));
    cluster.kubectl(command.split(' '));
    expect(await stored()).toEqual([]);
  });

  test('does not start on a ConfigMap that was replaced under the same name', async () => {
    const pod = await install();
    const name = namesIn(pod).at(-1);
    await cluster.delete(CONFIG_MAP, `${NAME}/${name}`);
    const binaryData = { part: gzipSync('["app/other.txt",{"text":""}]').toString('base64') };
    await cluster.create({ ...CONFIG_MAP, metadata: { namespace: NAME, name }, binaryData });
    await expect(LocalPod.prepare(cluster, pod)).rejects.toThrow('a ConfigMap with the code was replaced');
  });

  async function installArgoCd(namespace, ...flags) {
    const [labels, metadata] = [{ app: 'argocd' }, { namespace, name: 'argocd-repo-server' }];
    const volumes = ['var-files', 'plugins'].map((name) => ({ name, emptyDir: {} }));
    const template = { metadata: { labels }, spec: { containers: [{ name: 'server', image: 'argocd' }], volumes } };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template };
    cluster.kubectl(['apply', ...flags, '-f', '-'], JSON.stringify({ ...DEPLOYMENT, metadata, spec }));
  }

  const repoServerIn = async (namespace) => {
    const { metadata, spec } = await cluster.get(DEPLOYMENT, `${namespace}/argocd-repo-server`);
    return { metadata, spec: spec.template.spec };
  };

  /** By the command that is printed, which is also the manual's. */
  async function addPlugin(namespace, ...flags) {
    const { stdout } = await call(['manifests', '--plugin', `--applier-namespace=${namespace}`, ...flags]);
    cluster.kubectl(['apply', '-f', '-'], stdout);
    const [command] = /kubectl -n \S+ patch .*/.exec(stdout);
    expect(readFileSync(`${ROOT}/docs/secrets.md`, 'utf8')).toContain(command.replaceAll(namespace, 'argocd'));
    const dir = tempDir();
    const kubectl = `${program('kubectl')} --kubeconfig ${cluster.kubeconfig} --cache-dir ${dir}`;
    await shell(dir, command.replaceAll('kubectl', kubectl), {});
    return repoServerIn(namespace);
  }

  test.each(['client', 'server'])('upgrades the plugin in an Argo CD from %s-side apply', async (side) => {
    const [namespace, flag] = [`${side}-side`, `--server-side=${side === 'server'}`];
    await cluster.createNamespaces(namespace);
    await installArgoCd(namespace, flag);
    const { spec: first } = await addPlugin(namespace, '--node-image=node:1');
    // As a version with one more part has left it.
    const count = namesIn({ spec: first }).length - 1;
    const [name, mountPath] = [`${NAME}-plugin-code-${count}`, `/var/run/${NAME}/${count}`];
    const initContainers = [{ name: first.initContainers[0].name, volumeMounts: [{ name, mountPath }] }];
    const spec = { template: { spec: { initContainers, volumes: [{ name, configMap: { name: 'old' } }] } } };
    cluster.kubectl(['-n', namespace, 'patch', 'deployment', 'argocd-repo-server', '-p', JSON.stringify({ spec })]);

    const second = await addPlugin(namespace, '--node-image=node:2');
    expect(second.spec).toEqual(JSON.parse(JSON.stringify(first).replaceAll('node:1', 'node:2')));
    expect(second.spec.containers.map((each) => each.name).sort()).toEqual([NAME, 'server']);
    const ours = second.metadata.managedFields.find(({ manager }) => manager === 'kubectl-patch');
    expect(JSON.stringify(ours)).not.toMatch(/f:selector|"server/);
    expect((await addPlugin(namespace, '--node-image=node:2')).metadata.generation).toBe(second.metadata.generation);

    await installArgoCd(namespace, flag);
    expect((await repoServerIn(namespace)).spec).toEqual(second.spec);
  });

  test("adds the plugin to Argo CD's repo server, where it decrypts", async () => {
    const key = (await generateAgeKey()).identity;
    const dir = tempDir({ key });
    const from = `--from=${ROOT}/examples/resources/kubevip-cpi.yaml`;
    expect(await call(['synth', from, '--age-key-file=key'], { cwd: dir })).toMatchObject({ status: 0 });
    await cluster.createNamespaces('argocd');
    cluster.kubectl(['-n', 'argocd', 'create', 'secret', 'generic', `${NAME}-age`, `--from-literal=age.key=${key}`]);
    await installArgoCd('argocd');
    const { metadata, spec } = await addPlugin('argocd');
    const pod = await LocalPod.prepare(cluster, { metadata, spec: { ...spec, serviceAccountName: 'default' } });
    const container = { ...spec.containers.find(({ name }) => name === NAME), workingDir: `${dir}/dist` };
    container.volumeMounts = container.volumeMounts.filter(({ mountPath }) => mountPath !== '/tmp');
    const plugin = pod.start(container, [NAME, 'decrypt', '.']);
    expect(await plugin.ended).toBe(0);
    expect(atob(parseObjects(plugin.output)[0].data['values.yaml'])).toContain('198.51.100.0/28');
  });
});

// No way of removing an install takes a CRD, a source or a key along.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Application } from '../../src/appliers/argo-cd';
import { Deployment, Namespace } from '../../src/index';
import { Argo, ARGO } from '../support/argo';
import { manifest } from '../support/bundles';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { tempDir } from '../support/temp';

const CRD = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
const POLICY = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicy' };
const REFUSAL = /first remove its label cdk8s-derive\/protected/;

/** What `manifests` prints for an install in the namespace `name`, with a generator and a CRD for each kind. */
async function printed(name, kinds) {
  const cwd = tempDir({
    'cdk8s-derive.config.ts': `
      import { ConfigMap, defineCrd, defineGenerator } from 'cdk8s-derive';
      import { z } from '${require.resolve('zod')}';
      export default { generators: ${JSON.stringify(kinds)}.map((kind) => defineGenerator({
        name: kind.toLowerCase(),
        for: defineCrd({ apiVersion: '${name}.example.com/v1', kind, spec: z.object({ size: z.int().default(1) }) }),
        creates: [ConfigMap],
        synth() {},
      })) };`,
  });
  const flags = ['--image=derive', '--repo=git://example.com/a.git', '--applier=none', `--install-namespace=${name}`];
  const { stdout, stderr } = await call(['manifests', ...flags], { cwd });
  expect(stderr).toBe('');
  return stdout;
}

/** The arguments of each command in the manual's section on uninstalling that begins with these words. */
function commandsInManual(start) {
  const [, section] = readFileSync(join(ROOT, 'docs/operations.md'), 'utf8').split('\n## Uninstall\n');
  const commands = section.match(new RegExp(`(?<=^ *kubectl )${start}.*`, 'gm'));
  return commands.map((command) => command.replaceAll("'", '').split(' '));
}

describeWith(ARGO, 'removing an install', () => {
  let cluster: ControlPlane, argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [] });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));

  const sidecarIn = (name) => cluster.get(Deployment, `${name}/cdk8s-derive`);

  /** Adds sources and a key once the policy is in force. The result checks that they and what holds them are untouched. */
  async function fill(name) {
    const probe = () => cluster.request('DELETE', `/api/v1/namespaces/${name}?dryRun=All`);
    await eventually(async () => (await probe()).status === 403);
    const source = (kind, namespace) => manifest(`${name}.example.com/v1 ${kind}`, 'a', { metadata: { namespace } });
    const key = manifest('v1 Secret', 'cdk8s-derive-age', { metadata: { namespace: name } });
    const objects = await eventually(() => cluster.apply([source('Shop', name), source('Door', 'default'), key]));
    const read = async () => {
      const live = await Promise.all([
        ...objects.map((each) => cluster.get(each, `${each.metadata.namespace}/${each.metadata.name}`)),
        ...['shops', 'doors'].map((plural) => cluster.get(CRD, `${plural}.${name}.example.com`)),
        cluster.get(Namespace, name),
      ]);
      return live.map((each) => [each?.metadata.uid, each?.metadata.deletionTimestamp]);
    };
    const before = await read();
    return async () => expect(await read()).toEqual(before);
  }

  async function installed(name) {
    const text = await printed(name, ['Shop', 'Door']);
    cluster.kubectl(['apply', '--warnings-as-errors', '-f', '-'], text);
    return { text, expectAllKept: await fill(name) };
  }

  test('"kubectl delete -f" is refused the CRDs and the Namespace, however often it is tried', async () => {
    const { text, expectAllKept } = await installed('habit');
    const deleteAll = () => cluster.kubectl(['delete', '-f', '-'], text);
    expect(deleteAll).toThrow(REFUSAL);
    expect(await sidecarIn('habit')).toBeUndefined();
    // A new API server has no policy in its cache that the cluster has lost.
    await cluster.restartApiServer();
    expect(deleteAll).toThrow(REFUSAL);
    await expectAllKept();

    cluster.kubectl(['apply', '-f', '-'], text);
    expect(await sidecarIn('habit')).toBeDefined();
    await removePolicy('habit');
  });

  /** By the manual. While any install's policy is left, it would cover for those of the other tests. */
  async function removePolicy(name) {
    for (const args of commandsInManual('\\w+ validatingadmissionpolicy'))
      cluster.kubectl(args.map((arg) => arg.replace(/^cdk8s-derive\./, `${name}.`)));
    expect(await cluster.get(POLICY, `${name}.cdk8s-derive.protection`)).toBeUndefined();
    await eventually(
      async () => (await cluster.request('DELETE', `/api/v1/namespaces/${name}?dryRun=All`)).status < 300,
    );
  }

  test("the manual's steps remove the sidecar and keep the rest, which can then be deleted on purpose", async () => {
    const { text, expectAllKept } = await installed('manual');
    const [uninstall] = commandsInManual('delete -f install.yaml');
    const deleted = cluster.kubectl(
      uninstall.map((arg) => arg.replace('install.yaml', '-')),
      text,
    );
    expect(deleted).toMatch(/^clusterrolebinding.*deleted/m);
    expect(await sidecarIn('manual')).toBeUndefined();
    await expectAllKept();

    for (const args of commandsInManual('\\w+ crd'))
      cluster.kubectl(args.map((arg) => arg.replace('webapps.', 'shops.manual.')));
    expect(await cluster.get(CRD, 'shops.manual.example.com')).toBeUndefined();
    await removePolicy('manual');
  });

  test('"kubectl apply --prune" keeps the CRD of a generator that was dropped', async () => {
    const { expectAllKept } = await installed('prune');
    const text = await printed('prune', ['Shop']);
    const allowed = '--prune-allowlist=apiextensions.k8s.io/v1/CustomResourceDefinition';
    const prune = (...flags) => cluster.kubectl(['apply', '--prune', allowed, ...flags, '-f', '-'], text);
    prune('-l', 'app.kubernetes.io/name=cdk8s-derive');
    expect(() => prune('--all')).toThrow(REFUSAL);
    await expectAllKept();
    await removePolicy('prune');
  });

  test('Argo CD neither prunes them nor deletes them with the Application, and is not held up by them', async () => {
    const repo = argo.createRepo();
    const release = async (text) => {
      repo.commit({ 'dist/install.yaml': text });
      await argo.untilSynced('install', repo);
    };
    await argo.createApplication({ name: 'install', repoUrl: repo.url });
    await release(await printed('argo', ['Shop', 'Door']));
    const expectAllKept = await fill('argo');

    const smaller = await printed('argo', ['Shop']);
    await release(smaller);
    await release('');
    expect(await sidecarIn('argo')).toBeUndefined();
    await expectAllKept();

    await release(smaller);
    const finalizers = ['resources-finalizer.argocd.argoproj.io'];
    await cluster.patch(Application, 'argocd/install', { metadata: { finalizers } });
    await argo.deleteApplication('install');
    await eventually(async () => !(await argo.application('install')));
    expect(await sidecarIn('argo')).toBeUndefined();
    await expectAllKept();
  });
});

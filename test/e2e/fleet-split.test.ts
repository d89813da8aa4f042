// An install moves into its project, to the split and back, with a real Argo CD and the objects that `manifests` prints.
// CDK8S_DERIVE_NAMESPACES=200 runs it at that size.
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { Application, AppProject } from '../../src/appliers/argo-cd';
import { generateAgeKey } from '../../src/secrets/encryption';
import { Argo, ARGO } from '../support/argo';
import {
  BUNDLE,
  BUNDLE_CRD,
  bundleProject,
  configMap,
  forbidTelnet,
  manifest,
  service,
  untilStatus,
} from '../support/bundles';
import { call } from '../support/call';
import { CLI, ROOT, Sidecar } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { CONFIG_MAP, SERVICE } from '../support/sources';
import { tempDir } from '../support/temp';

const COUNT = Number(process.env.CDK8S_DERIVE_NAMESPACES ?? 4);
const PATIENT = { timeoutMs: 240_000 + COUNT * 5000, intervalMs: 100 + COUNT * 10 };
const TENANTS = Array.from({ length: COUNT }, (_, i) => `tenant-${i}`);
const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };
const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const SPLIT = ['--split', 'namespace'];
/** The plugin is a process for each rendering, so only the unit with a Secret keeps it. */
const UNIT_PATCH = `unitPatch: ({ namespace }) => namespace && namespace !== 'tenant-0'
  ? { spec: { source: { plugin: null, directory: { recurse: true } } } }
  : undefined,`;

describeWith(ARGO, 'the split, with Argo CD', () => {
  let cluster: ControlPlane, argo: Argo, repo, cwd, keyFile, sidecar, uids;

  const flags = () => ['--repo', repo.url, '--applier', 'argo-cd', '--age-key-file', keyFile];
  const onCluster = () => [...flags(), '--kubeconfig', cluster.kubeconfig];
  const put = (namespace, ...objects) =>
    cluster.apply({ ...BUNDLE, metadata: { name: 'b', namespace }, spec: { objects } });
  const applications = async () => (await cluster.list(Application)).map(({ metadata }) => metadata.name).sort();
  const untilSaid = (name, words) =>
    eventually(async () => expect(JSON.stringify((await argo.application(name)).status)).toContain(words), PATIENT);
  const unitFiles = () => repo.paths().filter((path) => path.startsWith('dist-units/'));
  const unitsFor = (...names) => ['derive-units', ...names.map((name) => `derive-${name}`)].sort();
  const tenantUnits = TENANTS.map((name) => `ns-${name}`);

  /** What an operator does: applies what `manifests` prints, which also restarts the sidecar. */
  async function install(...more) {
    await sidecar?.stop();
    await cluster.apply(await printedFor(...more));
    sidecar = await Sidecar.start([...onCluster(), ...more], { cwd });
  }

  async function printedFor(...more) {
    const printed = await call(['manifests', '--json', '--image', 'i', '--name', 'derive', ...flags(), ...more], {
      cwd,
    });
    return JSON.parse(printed.stdout).items.filter(({ apiVersion }) => apiVersion === Application.apiVersion);
  }

  async function derived() {
    const all = (await Promise.all([CONFIG_MAP, SECRET, SERVICE, NAMESPACE].map((kind) => cluster.list(kind)))).flat();
    return all.map(({ metadata }) => metadata).filter(({ annotations }) => annotations?.['cdk8s-derive/source']);
  }
  const uidsOf = (all) => all.map(({ namespace, name, uid }) => `${namespace}/${name} ${uid}`).sort();

  /** Waits until these are the only Applications and have taken over every object, and expects the uids of before. */
  async function expectMovedTo(names, owner) {
    await eventually(async () => {
      expect(await applications()).toEqual(names);
      for (const { namespace, annotations } of await derived())
        expect(annotations['argocd.argoproj.io/tracking-id'].split(':')[0]).toEqual(owner(namespace));
    }, PATIENT);
    expect(uidsOf(await derived())).toEqual(uids);
  }

  beforeAll(async () => {
    const bin = tempDir({ 'age.key': (await generateAgeKey()).identity });
    keyFile = join(bin, 'age.key');
    symlinkSync(CLI, join(bin, 'cdk8s-derive'));
    cwd = bundleProject('creates: [ConfigMap, Secret, Service, derive.Namespace], crossNamespace: true,', UNIT_PATCH);
    cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD] });
    await forbidTelnet(cluster);
    argo = await Argo.start(cluster, { resyncSeconds: COUNT > 10 ? Math.ceil(COUNT / 4) : undefined });
    await argo.startPlugin(readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8'), {
      PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
      SOPS_AGE_KEY_FILE: keyFile,
      CDK8S_DERIVE_PROJECTS: 'derive-applier,unconfined',
    });
    repo = argo.createRepo();
    await cluster.createNamespaces(...TENANTS);
    await put('tenant-0', configMap('settings'), manifest('v1 Secret', 'token', { stringData: { name: 'tenant-0' } }));
    for (const name of TENANTS.slice(1)) await put(name, configMap('settings'), configMap('more'));
    // As 1.0.0 printed it, in a project that allows everything. This copy of `default` is one that the plugin serves.
    const [, application] = await printedFor();
    await cluster.apply([
      manifest(`${AppProject.apiVersion} AppProject`, 'unconfined', {
        metadata: { namespace: 'argocd' },
        spec: (await cluster.get(AppProject, 'argocd/default')).spec,
      }),
      { ...application, spec: { ...application.spec, project: 'unconfined' } },
    ]);
    sidecar = await Sidecar.start(onCluster(), { cwd });
    await eventually(async () => (await derived()).length === 2 * COUNT, PATIENT);
    uids = uidsOf(await derived());
  }, 2 * PATIENT.timeoutMs);
  afterAll(async () => {
    await sidecar?.stop();
    await Promise.all([argo?.stop(), cluster?.stop()]);
  });

  /** Each step goes on from the one before. */
  const step = (title, body) =>
    test(
      title,
      () =>
        body().catch((cause) => {
          throw new Error(`${cause.stack}\n${sidecar.output.slice(-3000)}`, { cause });
        }),
      3 * PATIENT.timeoutMs,
    );

  step('an install moves into its project with every uid, and then applies another kind only if allowed', async () => {
    await cluster.apply(await printedFor());
    const account = manifest('v1 ServiceAccount', 'by-hand', { metadata: { namespace: 'tenant-1' } });
    repo.commit({ 'dist/tenant-1/by-hand.json': JSON.stringify(account) });
    await untilSaid('derive', 'ServiceAccount is not permitted in project derive-applier');
    expect(await cluster.get(account, 'tenant-1/by-hand')).toBeUndefined();

    await cluster.apply(await printedFor('--allow-kinds=ServiceAccount'));
    await eventually(async () => Boolean(await cluster.get(account, 'tenant-1/by-hand')), PATIENT);
    repo.commit({ 'dist/tenant-1/by-hand.json': null });
    await eventually(async () => !(await cluster.get(account, 'tenant-1/by-hand')), PATIENT);
    await expectMovedTo(['derive'], () => 'derive');
  });

  step('the plugin gives an Application of another project an error and no Secret', async () => {
    const { source, destination } = (await argo.application('derive')).spec;
    const env = ['ARGOCD_APP_PROJECT_NAME', 'CDK8S_DERIVE_PROJECTS'].map((name) => ({
      name,
      value: 'derive-applier,default',
    }));
    const spec = { project: 'default', source: { ...source, plugin: { ...source.plugin, env } }, destination };
    await cluster.apply(
      manifest(`${Application.apiVersion} Application`, 'foreign', { metadata: { namespace: 'argocd' }, spec }),
    );
    await untilSaid('foreign', 'the plugin does not decrypt for the Application foreign');
    expect((await argo.application('foreign')).status.resources).toBeUndefined();
    await argo.deleteApplication('foreign');
  });

  step('an install moves to the split when its Application has been deleted, and keeps every uid', async () => {
    await install(...SPLIT);
    await sidecar.untilLogged('Application/argocd/derive applies dist, so units cannot take over');
    expect(unitFiles()).toEqual(['dist-units/_stopper.yaml']);

    // The mistake that would delete everything.
    const source = { path: 'dist-units', plugin: null, directory: { recurse: true } };
    await cluster.patch(Application, 'argocd/derive', { spec: { source } });
    await sidecar.untilLogged('Application/argocd/derive must not apply dist-units');
    await eventually(async () => {
      const { retryCount, syncResult } = (await argo.application('derive')).status.operationState;
      expect([retryCount > 0, syncResult.source.path]).toEqual([true, 'dist-units']);
    }, PATIENT);
    expect(uidsOf(await derived())).toEqual(uids);

    await argo.deleteApplication('derive');
    await expectMovedTo(unitsFor(...tenantUnits), (namespace) => `derive-ns-${namespace}`);
    expect((await argo.application('derive-ns-tenant-0')).spec.project).toBe('derive-applier');
    expect(repo.read('dist/tenant-0/secret.token.yaml')).toContain('ENC[');
    expect((await cluster.get(SECRET, 'tenant-0/token')).data).toEqual({ name: btoa('tenant-0') });
  });

  step('a refusal is taken back within its unit, and other commands leave the units alone', async () => {
    const [settings, token] = (await cluster.get(BUNDLE, 'tenant-0/b')).spec.objects;
    await put('tenant-0', settings, token, service('telnet', 23));
    await untilStatus(cluster, 'tenant-0/b', { reason: 'Refused' }, PATIENT.timeoutMs);
    await untilStatus(cluster, 'tenant-1/b', { applied: true }, PATIENT.timeoutMs);
    await put('tenant-0', settings, token);
    await untilStatus(cluster, 'tenant-0/b', { applied: true }, PATIENT.timeoutMs);
    await eventually(() => !repo.paths().some((path) => path.includes('_refused')), PATIENT);

    const head = repo.head();
    expect(await call(['diff', ...onCluster()], { cwd })).toMatchObject({ status: 0 });
    const told = { status: 3, stdout: expect.stringContaining('pass --split namespace') };
    expect(await call(['sync', '--read-only', ...onCluster()], { cwd })).toMatchObject(told);
    expect(repo.head()).toBe(head);
  });

  step('a Namespace that is output gets a unit, and its last object goes before the unit', async () => {
    const fresh = manifest('v1 Namespace', 'fresh');
    // In another namespace than its source it has no owner, so only its unit can delete it.
    await put('default', fresh, manifest('v1 ConfigMap', 'last', { metadata: { namespace: 'fresh' } }));
    await untilStatus(cluster, 'default/b', { applied: true }, PATIENT.timeoutMs);
    expect(await applications()).toEqual(unitsFor(...tenantUnits, 'cluster-scoped', 'ns-fresh'));

    // With the root held too, it does not turn the unit's sync on again.
    await argo.suspend('derive-units');
    await argo.suspend('derive-ns-fresh');
    await put('default', fresh);
    await untilStatus(cluster, 'default/b', { applied: false, reason: 'NotApplied' }, PATIENT.timeoutMs);
    await eventually(async () => (await argo.state('derive-ns-fresh')).sync === 'OutOfSync', PATIENT);
    expect(await call(['sync', '--read-only', ...onCluster(), ...SPLIT], { cwd })).toMatchObject({ status: 0 });
    expect(repo.paths().filter((path) => /fresh[/.]/.test(path))).toEqual([
      'dist-units/derive-ns-fresh.yaml',
      'dist/_cluster/namespace.fresh.yaml',
      'dist/fresh/.cdk8s-derive',
    ]);

    await argo.resume('derive-units');
    await eventually(() => !unitFiles().includes('dist-units/derive-ns-fresh.yaml'), PATIENT);
    expect(await cluster.get(CONFIG_MAP, 'fresh/last')).toBeUndefined();
    await eventually(() => !repo.paths().includes('dist/fresh/.cdk8s-derive'), PATIENT);
    expect(await applications()).toEqual(unitsFor(...tenantUnits, 'cluster-scoped'));
    uids = uidsOf(await derived());
  });

  step('it moves to buckets, and keeps every uid', async () => {
    await install(...SPLIT, '--buckets', '2');
    await expectMovedTo(unitsFor('cluster-scoped', 'bucket-1-of-2', 'bucket-2-of-2'), (namespace) =>
      namespace ? expect.stringMatching(/^derive-bucket-/) : 'derive-cluster-scoped',
    );
    for (const name of TENANTS) await untilStatus(cluster, `${name}/b`, { applied: true }, PATIENT.timeoutMs);
  });

  step('it moves back, and keeps every uid', async () => {
    await install();
    await expectMovedTo(['derive', 'derive-units'], () => 'derive');
    await argo.deleteApplication('derive-units');
    await eventually(
      () =>
        expect(repo.paths().filter((path) => path.endsWith('/.cdk8s-derive') || path.startsWith('dist-'))).toEqual([
          'dist/.cdk8s-derive',
        ]),
      PATIENT,
    );
    expect(uidsOf(await derived())).toEqual(uids);
  });
});

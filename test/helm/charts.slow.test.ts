import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Helm, Testing } from 'cdk8s';
import { ConfigMap, defineKind, Deployment, Job, Manifest, Secret, Service, TargetCluster } from '../../src/index';
import { derive } from '../../src/testing';
import { newEncryption, widget, widgets, World } from '../engine/world';
import { cli, ROOT } from '../support/cli';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';

const example = join(ROOT, 'examples/helm-release');
const A = 'Widget/shop/a';
const Crd = defineKind({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  scope: 'Cluster',
});

const configMap = (data) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  ${data}\n`;
const chartOf = (template, more = {}) =>
  tempDir({ 'Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0\n', 'templates/a.yaml': template, ...more });

/** A helm that counts its runs, and runs `first` before each. */
function counting(first = '') {
  const dir = tempDir({ calls: '' });
  const helmExecutable = join(dir, 'helm');
  const script = `#!/bin/sh\nprintf x >>${dir}/calls\n${first}\nexec ${program('helm')} "$@"\n`;
  writeFileSync(helmExecutable, script, { mode: 0o755 });
  return { helmExecutable, calls: () => readFileSync(join(dir, 'calls'), 'utf8').length };
}

function generatorOf(helm, props = {}) {
  const synth = async (scope, { metadata, spec }, cluster) => {
    const own = await helm(cluster, spec);
    const under = spec.cluster ? new TargetCluster(scope, 'target', { name: spec.cluster }) : scope;
    new Helm(under, 'chart', { chart: join(example, 'chart'), releaseName: metadata.name, ...own });
  };
  return widgets({ creates: [ConfigMap, Secret, Deployment, Service, Job], synth, ...props });
}

const worldOf = async (helm, props = {}, options = {}) =>
  new World(generatorOf(helm, props), { encryption: await newEncryption(), ...options }).put(widget('a'));
const outcomeOf = async (...args) => (await (await worldOf(...args)).round()).outcomes[A];
const dataOf = async (data, helm = {}, options = {}) => {
  const chart = chartOf(configMap(data));
  return (
    await derive(
      generatorOf(() => ({ chart, ...helm })),
      widget('a'),
      options,
    )
  ).get(ConfigMap, 'a').data;
};

describeWith(['helm'], 'a Helm chart', () => {
  const values = { password: 'always-the-same' };

  test('gets its values as they are, and has its output read as kubectl would', async () => {
    const data = 'day: {{ .Values.day }}\n  code: {{ .Values.code | quote }}\n  none: {{ .Values.none }}';
    const given = { day: '2024-06-01', code: '0o17', none: '' };
    expect(await dataOf(data, { values: given })).toEqual(given);
  });

  test("sees the source's namespace, and without a cluster the chosen version and the declared kinds", async () => {
    const data = `seen: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}`;
    expect(await dataOf(data, {}, { kubernetesVersion: '1.31' })).toEqual({ seen: 'shop v1.31.0 true' });
  });

  test('that is given another namespace has its objects there', async () => {
    const chart = chartOf(configMap('a: b'));
    const generator = generatorOf(() => ({ chart, helmFlags: ['-n', 'other'] }), { crossNamespace: true });
    expect((await derive(generator, widget('a'))).changes).toEqual(['added ConfigMap/other/a']);
  });

  test('sees the cluster that it is for, and is rendered again only when that changes', async () => {
    const chart = chartOf(
      configMap('seen: {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "x.io/v1" }}'),
    );
    const clusterOf = (version) => {
      const capabilities = { read: async () => void (capabilities.current = { version, apis: [] }) };
      return capabilities;
    };
    const [hub, eu] = [clusterOf('v1.32.1'), clusterOf('v1.33.2')];
    const world = await worldOf(() => ({ chart }), { targetClusters: ['eu'] });
    const target = { store: world.store.addCluster('eu'), capabilities: eu };
    target.store.put('Namespace', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
    world.options.input = { capabilities: hub, targets: new Map([['eu', target]]) };
    const seen = async () => (await world.output()).map(({ data }) => data.seen).sort();
    await world.put(widget('b', { cluster: 'eu' })).round();
    expect(await seen()).toEqual(['v1.32.1 false', 'v1.33.2 false']);

    eu.current = { ...eu.current, apis: ['x.io/v1'] };
    expect([world.engine.needsRound(), (await world.round()).ran]).toEqual([true, ['Widget/shop/b']]);
    expect(await seen()).toEqual(['v1.32.1 false', 'v1.33.2 true']);
  });

  test('is not rendered for a cluster whose APIs cannot be read', async () => {
    const input = { capabilities: { read: () => Promise.reject(new Error('no answer')) } };
    expect(await outcomeOf(() => ({ values }), {}, { input })).toMatchObject({ reason: 'ReadFailed' });
  });

  test('with a crds folder needs those CRDs in the cluster, unless it is to own them', async () => {
    const spec = { group: 'x.io', names: { kind: 'X', plural: 'xs' }, scope: 'Namespaced', versions: [] };
    const { apiVersion, kind } = Crd;
    const crd = JSON.stringify({ apiVersion, kind, metadata: { name: 'xs.x.io' }, spec });
    const chart = chartOf(configMap('a: b'), { 'crds/x.yaml': crd });
    const capabilities = { current: { apis: [], isComplete: true } };
    const props = { creates: [ConfigMap, Crd], crossNamespace: true };
    const world = await worldOf((_, { helmFlags }) => ({ chart, helmFlags }), props, { input: { capabilities } });
    expect((await world.round()).outcomes[A].message).toMatch(/lacks xs\.x\.io .*--include-crds/);
    capabilities.current = { apis: ['x.io/v1', 'x.io/v1/X'], isComplete: true };
    expect((await world.round()).changes).toEqual(['added ConfigMap/shop/a']);
    const { changes } = await world.put(widget('a', { helmFlags: ['--include-crds'] })).round();
    expect(changes).toEqual(['added CustomResourceDefinition/xs.x.io']);
  });

  test('says by name what --no-hooks takes from the rest', async () => {
    const manifest = ({ apiVersion, kind }, name, fields, hook?) =>
      JSON.stringify({
        apiVersion,
        kind,
        metadata: { name, annotations: hook && { 'helm.sh/hook': hook } },
        ...fields,
      });
    const runs = (more) => ({ spec: { template: { spec: { containers: [{ name: 'c', image: 'i', ...more }] } } } });
    const refs = ['settings', 'tls', 'given'].map((name) => ({ secretRef: { name } }));
    const objects = [
      manifest(Job, 'user', runs({ envFrom: refs })),
      manifest(Secret, 'settings', {}, 'pre-install'),
      manifest(Job, 'certgen', runs({ args: ['--secret-name=tls'], envFrom: refs }), 'pre-install'),
    ];
    const chart = chartOf(objects.join('\n---\n'));
    const { changes, outcomes } = await (await worldOf(() => ({ chart, helmFlags: ['--no-hooks'] }))).round();
    expect(changes).toEqual(['added Job/shop/user']);
    expect(outcomes[A].warnings).toEqual([
      expect.stringMatching(/^Job\/shop\/user needs the Secret settings, which is a hook; '--no-hooks'/),
      expect.stringMatching(/needs the Secret tls, which the hook Job\/certgen seems to make/),
    ]);
  });

  test('that makes up a password fails with the field and the remedy', async () => {
    expect(await outcomeOf(() => ({}))).toMatchObject({
      reason: 'Unsettled',
      message: expect.stringMatching(
        /^the chart renders data\.password of Secret\/shop\/a differently each time; .*keepSecret/,
      ),
    });
  });

  test('that makes up a password only for a later source fails before it is written', async () => {
    const world = await worldOf((_, spec) => spec);
    await world.put(widget('a', { values })).round();
    const { outcomes, changes } = await world.put(widget('later')).round();
    expect([outcomes['Widget/shop/later'].reason, changes]).toEqual(['Unsettled', []]);
  });

  test('may get a random value that the generator keeps with previous', async () => {
    const kept = async (cluster) => {
      const before = await cluster.previous(Secret, { name: 'a' });
      return { values: { password: before ? atob(before.data.password) : `p${Math.random()}` } };
    };
    expect(await outcomeOf(kept)).toMatchObject({ outcome: 'generated' });
  });

  test('with undeclared kinds has all of them named at once', async () => {
    const { message } = await outcomeOf(() => ({ values }), { creates: [Service] });
    expect(message).toBe(
      'generator widgets emits Deployment.apps, Secret without declaring them; add them to "creates"',
    );
  });

  test('is rendered twice for the first source, once for another, and again only when it changes', async () => {
    const [{ helmExecutable, calls }, chart] = [counting(), chartOf(configMap('a: one'))];
    const world = await worldOf(() => ({ chart, helmExecutable }));
    await world.round();
    await world.put(widget('a', { unused: true }), widget('b')).round();
    await world.restart().round();
    expect(calls()).toBe(3);
    writeFileSync(join(chart, 'templates/a.yaml'), configMap('a: two'));
    expect((await world.put(widget('b', { unused: true })).round()).changes).toEqual(['changed ConfigMap/shop/b']);
  });

  test("shows a generator that catches errors only Helm's own", async () => {
    const chart = chartOf(configMap('a: {{ required "a is missing" .Values.a }}'));
    const synth = (scope, { metadata, spec }, cluster) => {
      try {
        new Helm(scope, 'chart', { chart, releaseName: metadata.name, values: spec });
      } catch (error) {
        cluster.warn(error.message);
      }
    };
    const { outcomes, changes } = await derive(widgets({ synth }), [widget('a', { a: 'x' }), widget('b')]);
    expect([changes, outcomes[A].warnings]).toEqual([['added ConfigMap/shop/a'], []]);
    expect(outcomes['Widget/shop/b'].warnings).toEqual([expect.stringContaining('a is missing')]);
  });

  test('holds up no other source while it is rendered', async () => {
    const [chart, dir] = [chartOf(configMap('a: b')), tempDir()];
    const waits = counting(`until [ -e ${dir}/done ]; do sleep 0.05; done`);
    const signals = counting(`touch ${dir}/done`);
    const world = await worldOf((_, { isOther }) => ({ chart, ...(isOther ? signals : waits) }));
    expect((await world.put(widget('b', { isOther: true })).round()).changes).toHaveLength(2);
  });

  test('that hangs fails at the time limit', async () => {
    const settings = { generatorTimeoutMs: 200 };
    const { helmExecutable } = counting('exec sleep 600');
    expect((await outcomeOf(() => ({ helmExecutable }), {}, { settings })).message).toMatch(
      /did not render .* in time/,
    );
  });

  test('outside a generator stays as cdk8s has it', async () => {
    await outcomeOf(() => ({ values }));
    const scope = Testing.chart();
    new Helm(scope, 'chart', { chart: join(example, 'chart'), values });
    expect(Testing.synth(scope).map(({ kind }) => kind)).toEqual(['Secret', 'Service', 'Deployment', 'Pod']);
  });

  test("works through a subclass, and in an App of the hook's own", async () => {
    class Cache extends Helm {}
    const synth = (scope) => {
      const { apiObjects } = new Cache(Testing.chart(), 'own', {
        chart: join(example, 'chart'),
        releaseName: 'a',
        values,
      });
      new Manifest(scope, 'copy', apiObjects.find(({ kind }) => kind === 'Service').toJson());
    };
    const { changes } = await derive(widgets({ creates: [Service], synth }), widget('a'));
    expect(changes).toEqual(['added Service/shop/a']);
  });

  test('leaves no values and no Secrets in the temporary folder', async () => {
    const TMPDIR = tempDir();
    const args = ['--config', join(example, 'cdk8s-derive.config.ts'), '--from', join(example, 'fixtures')];
    expect(await cli(['synth', ...args, '--plaintext-secrets'], { env: { TMPDIR } })).toMatchObject({ status: 0 });
    expect(readdirSync(TMPDIR)).toEqual([]);
  });
});

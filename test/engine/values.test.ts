// The output is what the generator meant, or its source fails and says why.
import { ApiObject, App, Chart, JsonPatch } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import {
  ConfigMap,
  defineAggregate,
  Deployment,
  FinalizerPatch,
  Job,
  Manifest,
  Secret,
  Service,
  StatefulSet,
} from '../../src/index';
import { derive } from '../../src/testing';
import { base64 } from '../support/certificates';
import { emit, namespace, newEncryption, Widget, widget, widgets, World } from './world';

const A = 'Widget/shop/a';

async function run(props, ...objects) {
  const world = new World(widgets(props), { encryption: await newEncryption() });
  const { outcomes } = await world.put(namespace('team'), widget('a'), ...objects).round();
  return { ...outcomes[A], output: await world.output(), text: [...world.files.values()].join(), world };
}

const secret = (name, data, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop', ...metadata },
  data,
});

test("text with Argo CD's marker for skipping a file arrives as written, and the marker is not in the file", async () => {
  const marker = '+argocd:skip-file-rendering';
  const spec = { [`key ${marker}`]: [marker, `a${marker}`, `one\n# ${marker}\n`, `\\${marker}${marker}`] };
  const synth = (scope) => {
    emit(scope, Widget, 'b', { spec });
    emit(scope, Secret, 'b', {}, { annotations: { note: marker } });
  };
  const { output, text } = await run({ creates: [Widget, Secret], synth });
  expect(output).toMatchObject([{ metadata: { annotations: { note: marker } } }, { spec }]);
  expect(text).not.toContain(marker);
});

describe('an integer that JavaScript cannot hold', () => {
  const large = JSON.parse('1234567890123456789');
  const other = widget('other', { ids: [1, -large] }, { labels: { source: 'no' } });
  const props = { where: ({ metadata }) => metadata.name === 'a', creates: [ConfigMap, Widget] };
  const data = (scope, value) => void emit(scope, ConfigMap, 'a', { data: { value } });

  test.each([
    ['passed through', (scope, { spec }) => void emit(scope, Widget, 'b', { spec }), `${A}: spec.id`],
    ['made a string', (scope, { spec }) => data(scope, JSON.stringify(spec)), `${A}: spec.id`],
    ['computed with', (scope, { spec }) => data(scope, String(spec.id % 10)), `${A}: spec.id`],
    [
      'looked up',
      async (scope, _source, cluster) => data(scope, (await cluster.get(Widget, { name: 'other' })).spec.ids.join()),
      'Widget/shop/other: spec.ids[1]',
    ],
    [
      'written in the generator',
      (scope) => void emit(scope, Widget, 'b', { spec: { max: 2 ** 63 } }),
      'Widget/shop/b: spec.max',
    ],
  ])('fails its source, naming the field, when it is %s', async (_how, synth, field) => {
    const { outcome, message, output } = await run({ ...props, synth }, widget('a', { id: large }), other);
    expect([outcome, output]).toEqual(['failed', []]);
    expect(message).toContain(`${field} is an integer beyond`);
  });

  test('is not one such as 1e18, which has few digits that count', async () => {
    const synth = (scope, { spec }) => void emit(scope, Widget, 'b', { spec: { ...spec, own: -2.5e17 } });
    const { output } = await run({ ...props, synth }, widget('a', { id: 1e18 }));
    expect(output).toMatchObject([{ spec: { id: 1e18, own: -2.5e17 } }]);
  });

  test('does no harm in a field that is not read, as a float, or as the bound of a schema', async () => {
    const spec = { safe: Number.MAX_SAFE_INTEGER, float: 1e21, schema: { type: 'integer', maximum: 2 ** 63 } };
    const synth = (scope, source) => void emit(scope, Widget, 'b', { spec: source.spec.wanted });
    const { output } = await run({ ...props, synth }, widget('a', { id: large, wanted: spec }));
    expect(output).toMatchObject([{ spec }]);
  });
});

describe('a copy', () => {
  const issuer = { apiVersion: 'example.com/v1', kind: 'Issuer', name: 'main', uid: 'u0', controller: true };
  const theirs = {
    finalizers: ['example.com/in-use'],
    ownerReferences: [issuer],
    annotations: { note: 'stays', 'kapp.k14s.io/original': '{}' },
  };
  const copying = (copy) => ({
    creates: [Secret, ConfigMap],
    crossNamespace: true,
    synth: async (scope, _source, cluster) => void copy(scope, await cluster.get(Secret, { name: 'tls' })),
  });
  const moved = (object, to) => ({ ...object, metadata: { ...object.metadata, ...to } });

  test.each([
    ['spread', (scope, from) => new Manifest(scope, 'c', moved(from, { namespace: 'team' }))],
    ['cloned by cdk8s', (scope, from) => new ApiObject(scope, 'c', moved(from, { namespace: 'team' }))],
    ['without the uid', (scope, from) => new ApiObject(scope, 'c', moved(from, { namespace: 'team', uid: undefined }))],
    ['beside the original', (scope, from) => new Manifest(scope, 'c', moved(from, { name: 'copy' }))],
  ])("that is %s has none of the other controllers' metadata", async (_how, copy) => {
    const { output } = await run(copying(copy), secret('tls', {}, { uid: 'u1', ...theirs }));
    expect(JSON.stringify(output)).not.toMatch(/in-use|Issuer|kapp/);
    expect(output[0].metadata.annotations.note).toBe('stays');
  });

  test('keeps the finalizer that its generator adds', async () => {
    const copy = (scope, from) =>
      new Manifest(scope, 'c', moved(from, { namespace: 'team' })).metadata.addFinalizers('example.com/mine');
    const { output } = await run(copying(copy), secret('tls', {}, { uid: 'u1', ...theirs }));
    expect(output[0].metadata.finalizers).toEqual(['example.com/mine']);
  });

  test.each([
    ['shop', [issuer], []],
    ['team', undefined, [expect.stringContaining('the owner Issuer main is left out')]],
  ])("of an input's owners onto another kind in %s keeps them only beside it", async (to, owners, said) => {
    const copy = (scope, { metadata: { ownerReferences } }) =>
      emit(scope, ConfigMap, 'c', {}, { namespace: to, ownerReferences });
    const { output, warnings } = await run(copying(copy), secret('tls', {}, theirs));
    expect([output[0].metadata.ownerReferences, warnings]).toEqual([owners, said]);
  });
});

test('keepSecret fails on a value that is no text, and keeps the bytes of any that is', async () => {
  const synth = async (scope, _source, cluster) =>
    void emit(scope, Secret, 'a', { stringData: { key: await cluster.keepSecret({ name: 'a', key: 'key' }) } });
  const adopting = (key) => run({ creates: [Secret], adopt: () => true, synth }, secret('a', { key }));
  expect(await adopting('//4AgQ==')).toMatchObject({ message: expect.stringContaining('no UTF-8'), output: [] });
  const key = Buffer.from('\ufeff\0é\ufffd\r\n').toString('base64');
  expect((await adopting(key)).output[0].data).toEqual({ key });
});

test('a share that is not a number fails its source, and does not become null', async () => {
  const sum = defineAggregate({ name: 'sum', for: [Widget], share: ({ spec }) => Number(spec.size), synth() {} });
  expect((await new World(sum).put(widget('a')).round()).outcomes[A].message).toContain('"share" returned NaN');
});

test('in stringData a null is the empty string, and half a character fails', async () => {
  const holding = (key) =>
    run({ creates: [Secret], synth: (scope) => void emit(scope, Secret, 'a', { stringData: { key } }) });
  expect((await holding(null)).output[0].data).toEqual({ key: '' });
  expect((await holding('\ud83d')).message).toContain('stringData.key holds half of a surrogate pair');
});

test.each([
  ['from-helm', []],
  ['shop-web', [expect.stringContaining('argocd.argoproj.io/instance is left out')]],
])("an applier's label with the value %s is dropped silently only if it was copied", async (value, said) => {
  const labels = (instance) => ({ labels: { 'argocd.argoproj.io/instance': instance } });
  const synth = (scope) => void emit(scope, ConfigMap, 'a', {}, labels(value));
  expect((await run({ synth }, widget('a', {}, labels('from-helm')))).warnings).toEqual(said);
});

describe('a hook', () => {
  const spec = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'c', image: 'i' }] } } };
  const job = (annotations) => (scope) => void emit(scope, Job, 'cleanup', { spec }, { annotations });

  test.each([
    ['helm.sh/hook', 'pre-delete', []],
    ['helm.sh/hook', 'pre-install,pre-upgrade', ['helm.sh/hook']],
    ['argocd.argoproj.io/hook', 'PostDelete', []],
  ])('with %s: %s fails its source, with applierKeys %j', async (key, value, applierKeys) => {
    const result = await run({ creates: [Job], applierKeys, synth: job({ [key]: value }) });
    expect(result).toMatchObject({
      output: [],
      message: expect.stringMatching(/cleanup is a hook.*remove the annotation/),
    });
  });

  test("of Argo CD's that is declared is written, with a warning", async () => {
    const key = 'argocd.argoproj.io/hook';
    const { output, warnings } = await run({ creates: [Job], applierKeys: [key], synth: job({ [key]: 'PreSync' }) });
    expect([output[0].metadata.annotations[key], warnings]).toEqual(['PreSync', [expect.stringContaining('hook')]]);
  });

  test('as a source has ordinary output, although its annotations are copied', async () => {
    const annotations = { 'helm.sh/hook': 'post-install' };
    const { outcome, text } = await run({ creates: [Job], synth: job(annotations) }, widget('a', {}, { annotations }));
    expect([outcome, text.includes('helm.sh')]).toEqual(['generated', false]);
  });
});

describe('what cdk8s offers', () => {
  const depending = (scope) => emit(scope, ConfigMap, 'a').addDependency(emit(scope, ConfigMap, 'b'));
  const patching = (edit) => (scope, target) =>
    void edit(new FinalizerPatch(scope, 'patch', { target, finalizer: 'example.com/f' }));

  test.each([
    ['a JSON patch on a patch', patching((p) => p.addJsonPatch(JsonPatch.add('/spec/a', 1))), 'patch is edited'],
    ['a label on a patch', patching((p) => p.metadata.addLabel('a', 'b')), 'patch is edited'],
    ['a misspelled field', (scope) => void emit(scope, ConfigMap, 'a', {}, { label: {} }), 'no field metadata.label'],
  ])('fails the source where it would have no effect: %s', async (_what, synth, said) => {
    const result = await run({ finalizers: ['example.com/f'], synth }, namespace('cdk8s-derive'));
    expect(result).toMatchObject({ output: [], message: expect.stringContaining(said) });
  });

  test("addDependency is reported, in a snapshot too, but not cdk8s-plus's own", async () => {
    const { snapshot } = await derive(widgets({ synth: depending }), widget('a'));
    expect(snapshot).toMatch(/warning: .*addDependency does not order/);
    const synth = (scope) => void new kplus.StatefulSet(scope, 'db', { containers: [{ image: 'db', portNumber: 1 }] });
    expect(await run({ creates: [StatefulSet, Service], synth })).toMatchObject({ outcome: 'generated', warnings: [] });
  });

  test('includes a second chart of the same app', async () => {
    const synth = (scope) => void emit(new Chart(App.of(scope), 'second'), ConfigMap, 'b');
    expect((await run({ synth })).output).toMatchObject([{ metadata: { name: 'b', namespace: 'shop' } }]);
  });
});

describe('a list', () => {
  const item = { metadata: { name: 'proxy' }, stringData: { password: 'planted-in-a-list' } };
  const list = (kind, ...items) => ({ apiVersion: 'v1', kind, items });
  const typed = { apiVersion: 'v1', kind: 'Secret', ...item };

  test.each([
    ['plain', list('List', typed)],
    ['typed', list('SecretList', item)],
    ['nested', list('List', list('List'), list('SecretList', item))],
  ])('that is %s is written as its items, with the Secrets encrypted', async (_how, document) => {
    for (const Construct of [ApiObject, Manifest]) {
      const { output, text } = await run({ creates: [Secret], synth: (s) => void new Construct(s, 'l', document) });
      expect(output).toMatchObject([secret('proxy', { password: base64('planted-in-a-list') })]);
      expect(text).not.toMatch(new RegExp(`planted|${base64('planted-in-a-list')}`));
    }
  });

  test('with an item that is no object fails', async () => {
    const { message } = await run({ synth: (scope) => void new Manifest(scope, 'l', list('List', item)) });
    expect(message).toContain('a/l holds an object with no apiVersion');
  });
});

describe('a secret value in a file that is not encrypted', () => {
  const PEM = '-----BEGIN KEY-----\nplanted "line" one\nplanted line two\n';
  const SPELLINGS = [
    ['whole', (value) => ({ data: { key: value } })],
    ['indented', (value) => ({ data: { key: `key: |\n  ${value.replaceAll('\n', '\n  ')}` } })],
    ['in JSON', (value) => ({ data: { key: JSON.stringify({ value }) } })],
    ['in base64', (value) => ({ binaryData: { key: base64(value) } })],
    ['inside other base64', (value) => ({ data: { key: `Basic ${base64(`user:${value}!`)}` } })],
  ];

  test.each(SPELLINGS)('fails its source if it was kept, and is %s', async (_how, fields) => {
    const synth = async (scope, _source, cluster) => {
      const key = await cluster.keepSecret({ name: 'a', key: 'key' }, () => PEM);
      emit(scope, Secret, 'a', { stringData: { key } });
      emit(scope, ConfigMap, 'a', fields(key));
    };
    const { message, output } = await run({ creates: [Secret, ConfigMap], synth });
    expect([message, output]).toEqual([expect.stringMatching(/ata.key holds the kept key key of Secret/), []]);
  });

  const reading = (use) => ({
    creates: [Secret, ConfigMap, Deployment],
    synth: async (scope, _source, cluster) => void use(scope, (await cluster.get(Secret, { name: 'in' })).data),
  });
  const input = secret('in', { key: base64(PEM), namespace: base64('shop') });

  test.each(SPELLINGS)('fails its source if it was read, and is %s', async (_how, fields) => {
    const use = (scope, { key }) => emit(scope, ConfigMap, 'a', fields(atob(key)));
    expect(await run(reading(use), input)).toMatchObject({
      output: [],
      message: expect.stringMatching(/^ConfigMap\/shop\/a: \w+\.key holds the key key of Secret\/shop\/in/),
    });
  });

  test("fails its source in a Secret's annotation", async () => {
    const use = (scope, data) => emit(scope, Secret, 'a', { data }, { annotations: { copy: data.key } });
    expect((await run(reading(use), input)).message).toContain('metadata.annotations.copy');
  });
});

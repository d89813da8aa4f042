import { JsonPatch } from 'cdk8s';
import { ConfigMap, CronJob, Deployment, Job, MetadataPatch, Namespace, Secret } from '../../src/index';
import { Scenario } from '../../src/testing';
import { emit, namespace, newEncryption, settle, Widget, widget, widgets, World } from './world';

const web = { namespace: 'shop', name: 'web' };
const template = { spec: { containers: [{ name: 'web', image: 'web' }] } };
const deployment = (metadata = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { ...web, ...metadata },
  spec: { template },
});

/** Each Widget patches the Deployment `web` with the keys in its spec. */
const labeller = (props = {}, kind = Deployment) =>
  widgets({
    creates: [],
    patches: [kind],
    async synth(scope, { spec: { at = web, ...keys } }, cluster) {
      const target = await cluster.get(kind, at);
      if (target) new MetadataPatch(scope, 'patch', { target, ...keys });
    },
    ...props,
  });
const labelled = (name, labels) => widget(name, { labels });
const labelsIn = (scenario) => scenario.live(Deployment, web).metadata.labels;

test('keys come, change and go with the answer, across restarts, and those of others stay', async () => {
  const scenario = new Scenario(labeller()).apply(deployment({ labels: { theirs: 'x' } }));
  await scenario.apply(widget('a', { labels: { one: '1', constructor: '2' }, podAnnotations: { sum: 'a' } })).run();
  expect(labelsIn(scenario)).toEqual({ theirs: 'x', one: '1', constructor: '2' });
  expect(scenario.live(Deployment, web).spec.template).toEqual({
    ...template,
    metadata: { annotations: { sum: 'a' } },
  });

  await scenario
    .restart()
    .apply(labelled('a', { one: 'changed' }))
    .run();
  expect(labelsIn(scenario)).toEqual({ theirs: 'x', one: 'changed' });
  expect(scenario.live(Deployment, web).spec.template.metadata.annotations).toEqual({});

  expect((await scenario.delete(widget('a')).restart().run()).objects).toEqual([]);
  expect(labelsIn(scenario)).toEqual({ theirs: 'x' });
});

test('nothing goes on or comes off before the applier has acted, whatever is done to the live carrier', async () => {
  const scenario = new Scenario(labeller()).apply(deployment(), labelled('a', { key: '1' }));
  const [carrier] = (await scenario.run()).objects;
  await scenario
    .applier(false)
    .apply(labelled('a', { key: '2' }))
    .run();
  const forged = { 'metadata-patch.yaml': carrier.data['metadata-patch.yaml'].replace('key:', 'forged:') };
  await scenario.patch(ConfigMap, carrier.metadata, { data: forged }).run();
  await scenario.delete(carrier).run();
  expect(labelsIn(scenario)).toEqual({ key: '1' });

  await scenario.applier(true).run();
  await scenario.applier(false).delete(widget('a')).run();
  expect(labelsIn(scenario)).toEqual({ key: '2' });
  await scenario.applier(true).run();
  expect(labelsIn(scenario)).toEqual({});
});

test('a source that fails keeps its keys, and so does a generator that is renamed', async () => {
  const scenario = new Scenario(labeller()).apply(deployment(), labelled('a', { key: '1' }));
  await scenario.run();
  const { outcomes } = await scenario.apply(labelled('a', { key: 'not valid!' })).run();
  expect(outcomes['Widget/shop/a'].message).toContain('the patch to Deployment/shop/web: metadata.labels.key');
  expect(labelsIn(scenario)).toEqual({ key: '1' });

  const world = new World(labeller()).put(
    namespace('cdk8s-derive'),
    deployment({ uid: 'u' }),
    labelled('a', { key: '1' }),
  );
  await world.round();
  const { changes } = await world.restart(labeller({ name: 'new', formerNames: ['widgets'] })).round();
  expect(changes).toEqual([expect.stringMatching(/^changed ConfigMap/)]);
});

test("somebody else's key is never overwritten or removed, also when they took it from us", async () => {
  const scenario = new Scenario(labeller()).apply(deployment({ labels: { same: 'x', other: 'x' } }));
  const outcomeOf = async (labels) => (await scenario.apply(labelled('a', labels)).run()).outcomes['Widget/shop/a'];
  expect(await outcomeOf({ other: 'y' })).toMatchObject({
    reason: 'Clash',
    message: expect.stringContaining('metadata.labels.other of Deployment/shop/web is held by'),
  });
  expect(await outcomeOf({ same: 'x', ours: '1' })).toMatchObject({ outcome: 'generated' });

  scenario.patch(Deployment, web, { metadata: { labels: { ours: 'taken' } } });
  expect(await outcomeOf({ same: 'x', ours: '1' })).toMatchObject({ reason: 'Clash' });
  await scenario.delete(widget('a')).run();
  expect(labelsIn(scenario)).toEqual({ same: 'x', other: 'x', ours: 'taken' });
});

test('a map that the last applied manifest has with no value is not patched, since each sync would empty it', async () => {
  const theirs = (annotations) => ({ ...deployment(), spec: { template: { ...template, metadata: { annotations } } } });
  const scenario = new Scenario(labeller()).apply(widget('a', { podAnnotations: { sum: 'a' } }));
  const sumAfter = async (annotations) => {
    scenario.cluster.send(theirs(annotations), { manager: 'argocd-controller', method: 'client-side' });
    const { outcomes } = await scenario.run();
    return [outcomes['Widget/shop/a'].message, scenario.live(Deployment, web).spec.template.metadata.annotations?.sum];
  };
  expect(await sumAfter(null)).toEqual([expect.stringContaining('whose "annotations:" has no value'), undefined]);
  expect(await sumAfter(undefined)).toEqual(['', 'a']);
});

test('of two sources that want one key the first keeps it, and passes it on when it goes', async () => {
  const scenario = new Scenario(labeller()).apply(deployment(), labelled('b', { key: 'b' }));
  await scenario.run();
  const { outcomes } = await scenario.apply(labelled('a', { key: 'a' }), labelled('c', { own: 'c' })).run();
  expect(outcomes['Widget/shop/a']).toMatchObject({
    reason: 'Conflict',
    message: expect.stringContaining('Widget/shop/b and Widget/shop/a'),
  });
  expect(labelsIn(scenario)).toEqual({ key: 'b', own: 'c' });
  await scenario.delete(widget('b')).run();
  expect(labelsIn(scenario)).toEqual({ key: 'a', own: 'c' });
});

test('two that come at once both fail', async () => {
  const scenario = new Scenario(labeller()).apply(
    deployment(),
    labelled('a', { key: 'a' }),
    labelled('b', { key: 'b' }),
  );
  expect(Object.values((await scenario.run()).outcomes).map(({ reason }) => reason)).toEqual(['Conflict', 'Conflict']);
  expect(labelsIn(scenario)).toBeUndefined();
});

test.each([
  ['an undeclared kind', { patches: [], reads: [Deployment] }, { labels: { a: 'b' } }, 'add it to "patches"'],
  [
    'another namespace',
    {},
    { at: { name: 'web', namespace: 'bar' }, labels: { a: 'b' } },
    "outside the source's namespace",
  ],
  ['a key that steers an applier', {}, { labels: { 'app.kubernetes.io/instance': 'b' } }, 'steers an applier'],
  ['a value that is no text', {}, { annotations: { a: 1 } }, 'metadata.annotations.a'],
])('%s is refused', async (_, props, spec, words) => {
  const scenario = new Scenario(labeller(props)).apply(
    deployment(),
    deployment({ namespace: 'bar' }),
    widget('a', spec),
  );
  expect((await scenario.run()).outcomes['Widget/shop/a']).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining(words),
  });
});

test('an edit of the construct is refused, since it would be lost', async () => {
  const synth = (scope, target) =>
    new MetadataPatch(scope, 'p', { target, labels: { a: 'b' } }).addJsonPatch(JsonPatch.add('/spec', {}));
  const { outcomes } = await new Scenario(labeller({ synth }, Widget)).apply(widget('a')).run();
  expect(outcomes['Widget/shop/a'].message).toContain('put all of its keys in its props');
});

test("a CronJob's pods can be annotated, and a Job's cannot", async () => {
  const source = widget('a', { podAnnotations: { a: 'b' } });
  const cronJob = {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: web,
    spec: { jobTemplate: { spec: { template } } },
  };
  const scenario = new Scenario(labeller({}, CronJob)).apply(cronJob, source);
  await scenario.run();
  expect(scenario.live(CronJob, web).spec.jobTemplate.spec.template.metadata).toEqual({ annotations: { a: 'b' } });

  const job = { ...cronJob, kind: 'Job', spec: { template } };
  const { outcomes } = await new Scenario(labeller({}, Job)).apply(job, source).run();
  expect(outcomes['Widget/shop/a'].message).toContain('has no pod template that can be changed');
});

test.each([
  ['follows its own value', ({ count = '0' }) => ({ count: `${Number(count) + 1}` })],
  ['is made only while it is missing', ({ count }) => (count ? {} : { count: '1' })],
])('a patch that %s is stopped', async (_, next) => {
  const synth = (scope, target) =>
    void new MetadataPatch(scope, 'p', { target, labels: next(target.metadata.labels ?? {}) });
  const { outcomes } = await new Scenario(labeller({ synth }, Widget)).apply(widget('a')).run();
  expect(outcomes['Widget/shop/a']).toMatchObject({
    reason: 'Unsettled',
    message: expect.stringContaining('the patch to Widget/shop/a'),
  });
});

test('the guard counts patches that are dropped, but not those whose targets are gone', async () => {
  const names = Array.from({ length: 12 }, (_, i) => `w${i}`);
  const synth = (scope, target) => void new MetadataPatch(scope, 'p', { target, labels: target.spec.labels });
  const world = new World(labeller({ synth }, Widget)).put(
    namespace('cdk8s-derive'),
    ...names.map((name) => labelled(name, { a: 'b' })),
  );
  await world.round();
  expect(await world.put(...names.map((name) => widget(name))).round()).toMatchObject({ changes: [], held: [{}] });
  expect((await world.delete(...names.map((name) => widget(name))).round()).changes).toHaveLength(12);
});

test.each([
  ['that exists', Namespace, 'shop', {}, { crossNamespace: true }],
  ['that is not valid alone', Deployment, 'web', { spec: { template: { metadata: { annotations: { a: 'b' } } } } }, {}],
  ['that is the source', Widget, 'a', {}, {}],
])('a partial manifest of an object %s points to MetadataPatch', async (_, kind, name, fields, props) => {
  const synth = (scope) => void emit(scope, kind, name, fields, { labels: { a: 'b' } });
  const scenario = new Scenario(widgets({ creates: [kind], synth, ...props }));
  const { outcomes } = await scenario.apply(namespace('shop'), deployment(), widget('a')).run();
  expect(outcomes['Widget/shop/a']).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('use MetadataPatch'),
  });
});

describe('a checksum', () => {
  const summing = widgets({
    reads: [Secret],
    async synth(scope, { metadata, spec }, cluster) {
      emit(scope, ConfigMap, metadata.name, { data: { sum: await cluster.checksum(spec) } });
    },
  });
  const sumsIn = async (world) => (await world.round(), (await world.output()).map(({ data }) => data.sum));
  const worldWith = async (...sources) => new World(summing, { encryption: await newEncryption() }).put(...sources);

  test('differs between sources and between outputs, and follows the value but not its order', async () => {
    const world = await worldWith(widget('a', { x: 1, y: 2 }), widget('b', { x: 1, y: 2 }));
    const [a, b] = await sumsIn(world);
    const [elsewhere] = await sumsIn(await worldWith(widget('a', { x: 1, y: 2 })));
    const [reordered, changed] = await sumsIn(
      world.restart().put(widget('a', { y: 2, x: 1 }), widget('b', { x: 2, y: 2 })),
    );
    expect(reordered).toBe(a);
    expect(new Set([a, b, elsewhere, changed]).size).toBe(4);
    expect(world.files.get('_keys/widgets.checksum-key')).toContain('key: ENC[');
  });

  test('keeps its key when the file is deleted under a running sidecar, and when another writer was first', async () => {
    const world = await worldWith(widget('a'));
    const loser = new World(summing, world.options).put(widget('a'));
    await loser.plan();
    const sums = await sumsIn(world);
    loser.files = new Map(world.files);
    expect((await loser.plan()).changes).toEqual([]);

    world.files.delete('_keys/widgets.checksum-key');
    await world.round();
    expect(await sumsIn(world.restart())).toEqual(sums);
  });

  test('stays the same when a former name is dropped after a rename', async () => {
    const world = await worldWith(widget('a'));
    const sums = await sumsIn(world);
    await settle(world.restart({ ...summing, name: 'gadgets', formerNames: ['widgets'] }));
    const { warnings, plan } = await world.restart({ ...summing, name: 'gadgets' }).round();
    expect([warnings, plan.changes, await sumsIn(world)]).toEqual([[], [], sums]);
    expect([...world.files.keys()].filter((path) => path.startsWith('_keys/'))).toEqual(['_keys/gadgets.checksum-key']);
  });

  test('fails its source while there is no way to encrypt or read the key', async () => {
    expect((await new World(summing).put(widget('a')).round()).outcomes['Widget/shop/a'].reason).toBe('NoKey');
    const world = await worldWith(widget('a'));
    await world.round();
    const { outcomes, plan } = await world.restart(summing, { encryption: await newEncryption() }).round();
    expect([outcomes['Widget/shop/a'].outcome, plan.changes]).toEqual(['failed', []]);
  });
});

import { ClusterRole, ConfigMap, defineKind, Namespace, Service } from '../../src/index';
import { controlText } from '../../src/output/records/control';
import { HEADER } from '../../src/output/provenance';
import { emit, namespace, widget, widgets, World } from './world';

const [A, B] = ['Widget/shop/a', 'Widget/shop/b'];
const PATH = 'shop/configmap.a.yaml';
const liveMap = (metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'a', namespace: 'shop', ...metadata },
});
const many = (count, spec = {}, metadata = {}) =>
  Array.from({ length: count }, (_, i) => widget(`w${i}`, spec, metadata));

async function settled(generator = widgets(), sources = [widget('a')], options = {}) {
  const world = new World(generator, options).put(...sources);
  await world.round();
  return world.apply();
}

describe('files', () => {
  test('objects of one name in two namespaces get two files', async () => {
    const world = await settled(widgets(), [namespace('bar'), widget('a'), widget('a', {}, { namespace: 'bar' })]);
    expect([...world.files.keys()]).toEqual(['.cdk8s-derive', 'bar/configmap.a.yaml', PATH]);
  });

  test('names that are unsafe, differ only in case, or share a kind across groups get a hash, and keep it', async () => {
    const Knative = defineKind({ apiVersion: 'serving.knative.dev/v1', kind: 'Service', plural: 'services' });
    const synth = (scope, { spec }) => {
      for (const name of ['system:View', 'system:view', 'x'.repeat(250)]) emit(scope, ClusterRole, name);
      emit(scope, Knative, 'web');
      if (!spec.alone) emit(scope, Service, 'web', { spec: { ports: [{ port: 80 }] } });
    };
    const world = await settled(widgets({ synth, crossNamespace: true, creates: [ClusterRole, Knative, Service] }));
    const paths = [...world.files.keys()].slice(1);
    expect(new Set(paths.map((path) => path.toLowerCase())).size).toBe(5);
    for (const path of paths) expect(path).toMatch(/^(_cluster|shop)\/[a-z0-9.-]{1,200}_[0-9a-f]{10}\.yaml$/);
    expect((await world.restart().round()).changes).toEqual([]);
    expect((await world.put(widget('a', { alone: true })).round()).changes).toEqual(['retiring Service/shop/web']);
  });

  test('an object stays at its hashed path when the file at its plain path is damaged', async () => {
    const Other = defineKind({ apiVersion: 'example.com/v1', kind: 'ConfigMap', plural: 'configmaps' });
    const synth = (scope, { spec }) => (spec.both ? [ConfigMap, Other] : [ConfigMap]).map((k) => emit(scope, k, 'a'));
    const world = await settled(widgets({ synth, creates: [ConfigMap, Other] }));
    await world.put(widget('a', { both: true })).round();
    const before = new Map(world.files);
    world.files.set(PATH, `${HEADER}{{{`);
    await world.round();
    expect(world.files).toEqual(before);
  });

  test("other people's files survive, their copies of ours too", async () => {
    const world = await settled();
    const theirs = { 'README.md': null, 'shop/mine.yaml': 'kind: Note\n', 'old/copy.yaml': world.files.get(PATH) };
    for (const [path, text] of Object.entries(theirs)) world.files.set(path, text);
    await world.delete(widget('a')).round();
    expect(Object.fromEntries(world.files)).toEqual({ ...theirs, '.cdk8s-derive': expect.any(String) });
  });

  test.each([
    ["someone's file at its path", PATH, 'kind: Note\n'],
    ['a symlink at its path', PATH, null],
    ['a symlink in place of its folder', 'shop', null],
    [
      'a hand-written file that defines it',
      'mine.yaml',
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\n',
    ],
  ])('an object is not written over %s', async (_what, path, text) => {
    const world = new World(widgets()).put(widget('a'));
    world.files.set(path, text);
    const { changes, outcomes } = await world.round();
    expect([changes, outcomes[A].message]).toEqual([[], expect.stringContaining(`${path} is not ours`)]);
  });

  test('a generated file that someone has moved is not written a second time, which would block Flux', async () => {
    const world = await settled();
    world.files.set('moved.yaml', world.files.get(PATH)).delete(PATH);
    const { changes, outcomes } = await world.round();
    expect([changes, outcomes[A].message]).toEqual([[], expect.stringContaining('moved.yaml is not ours')]);
  });

  test.each([
    ['edited', (text) => text.replace('value: v', 'value: mine')],
    ['given another name', (text) => text.replace('name: a', 'name: b')],
    ['broken', () => `${HEADER}{{{`],
    ['deleted', () => undefined],
  ])('a generated file that was %s is repaired', async (_how, edit) => {
    const world = await settled();
    const original = world.files.get(PATH);
    await world.round();
    world.write({ changes: [{ path: PATH, text: edit(original) }] });
    expect((await world.round()).changes).toEqual(['repaired ConfigMap/shop/a']);
    expect(world.files.get(PATH)).toBe(original);
  });

  test('the files of a generator that is not loaded are kept and reported, and not taken by another', async () => {
    const world = await settled();
    const { changes, warnings, outcomes } = await world.restart(widgets({ name: 'other' })).round();
    expect([changes, warnings]).toEqual([[], [expect.stringContaining('generator widgets is not loaded')]]);
    expect(outcomes[A].message).toContain('formerNames');
  });

  test('the marker stays when the last object goes', async () => {
    const world = await settled();
    await world.delete(widget('a')).round();
    expect([...world.files.keys()]).toEqual(['.cdk8s-derive']);
  });

  test.each([
    ['another origin', 'format: 1\norigin: cluster-0\n', /uid cluster-0.*rebind/],
    ['a newer format', 'format: 4\n', /format 4.*upgrade/],
    ['a damaged marker', '<<<<<<< HEAD\n', /damaged.*restore it/],
    ['no marker, when files would go', undefined, /no \.cdk8s-derive.*rebind/],
  ])('a directory with %s is refused', async (_what, text, message) => {
    const world = await settled();
    world.write({ changes: [{ path: '.cdk8s-derive', text }] });
    await expect(world.delete(widget('a')).round()).rejects.toThrow(message);
  });
});

describe('two sources that want one object', () => {
  test('the holder keeps it, and the error names both', async () => {
    const world = await settled(widgets(), [widget('b', { target: 'x' })]);
    for (const round of [await world.put(widget('a', { target: 'x' })).round(), await world.restart().round()]) {
      expect(round.changes).toEqual([]);
      expect(round.outcomes[A].message).toContain(`${B} and ${A} both want ConfigMap/shop/x`);
      expect(round.outcomes[B]).toMatchObject({ outcome: 'generated', warnings: [expect.stringContaining(A)] });
    }
  });

  test('a holder that fails still holds it', async () => {
    const world = await settled(widgets(), [widget('b', { target: 'x' })]);
    const { changes, outcomes } = await world.put(widget('b', { broken: true }), widget('a', { target: 'x' })).round();
    expect([changes, outcomes[A].reason]).toEqual([[], 'Conflict']);
  });

  test('with no holder, neither gets it', async () => {
    const { changes, outcomes } = await new World(widgets()).put(widget('a'), widget('b', { target: 'a' })).round();
    expect([changes, outcomes[A].reason, outcomes[B].reason]).toEqual([[], 'Conflict', 'Conflict']);
  });

  test('it passes on in place when the holder lets go', async () => {
    const world = await settled(widgets(), [widget('b', { target: 'x' })]);
    await world.put(widget('a', { target: 'x' })).round();
    expect((await world.put(widget('b', { empty: true })).round()).changes).toEqual(['changed ConfigMap/shop/x']);
    expect(await world.round()).toMatchObject({ changes: [], outcomes: { [A]: { outcome: 'generated' } } });
  });
});

describe('live objects', () => {
  const owned = { ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Widget', name: 'a', uid: 'uid-a' }] };

  test.each([
    ['an unrelated one is left alone', {}, {}, 'failed'],
    [
      "one from another directory's source is left alone",
      {},
      { annotations: { 'cdk8s-derive/generator': 'g', 'cdk8s-derive/source': B } },
      'failed',
    ],
    ['one with the owner that we would emit is adopted', {}, owned, 'generated'],
    ['one that passes "adopt" is adopted', { adopt: () => true }, {}, 'generated'],
    [
      'so is one that another source handed over',
      { adopt: () => true },
      { annotations: { 'cdk8s-derive/generator': 'g', 'cdk8s-derive/source': B, 'cdk8s-derive/handed-over': 'true' } },
      'generated',
    ],
    ['"adopt" can refuse an owned one', { adopt: () => false }, owned, 'failed'],
  ])('%s', async (_what, props, metadata, outcome) => {
    const round = await new World(widgets(props)).put(widget('a'), liveMap(metadata)).round();
    expect([round.outcomes[A].outcome, round.changes.length]).toEqual([outcome, outcome === 'failed' ? 0 : 1]);
  });

  test("our file is withdrawn when someone else's object takes its name, unless that would get it pruned", async () => {
    const tracked = liveMap({ annotations: { 'argocd.argoproj.io/tracking-id': 'app' } });
    expect((await (await settled()).put(tracked).round()).changes).toEqual([]);
    expect((await (await settled()).put(liveMap()).round()).changes).toEqual(['removed ConfigMap/shop/a']);
  });

  test('nothing is changed while it cannot be told whose the live object is', async () => {
    const world = (await settled()).failReads('ConfigMap').put(widget('b'));
    const { changes, outcomes } = await world.round();
    expect([changes, outcomes[A].outcome, outcomes[B].reason]).toEqual([[], 'generated', 'ReadFailed']);
  });

  test("output that the cluster's schema refuses fails its source", async () => {
    const schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, required: ['immutable'] };
    const { changes, outcomes } = await new World(widgets(), { input: { schema: () => schema } })
      .put(widget('a'))
      .round();
    expect([changes, outcomes[A].message]).toEqual([[], expect.stringContaining('immutable')]);
  });

  test('an object waits for its namespace, unless that is output too', async () => {
    const synth = (scope, { spec }) => {
      if (spec.own) emit(scope, Namespace, 'new');
      emit(scope, ConfigMap, 'a', {}, { namespace: 'new' });
    };
    const world = new World(widgets({ synth, crossNamespace: true, creates: [ConfigMap, Namespace] })).put(widget('a'));
    expect(await world.round()).toMatchObject({ changes: [], outcomes: { [A]: { reason: 'NamespaceMissing' } } });
    expect((await world.put(widget('a', { own: true })).round()).changes).toEqual([
      'added Namespace/new',
      'added ConfigMap/new/a',
    ]);
    expect((await world.put(widget('a', { own: true, again: true })).round()).changes).toEqual([]);
  });
});

describe('removal', () => {
  test('an object whose owner lives on is retired in two steps', async () => {
    const world = await settled();
    expect((await world.put(widget('a', { empty: true })).round()).changes).toEqual(['retiring ConfigMap/shop/a']);
    expect((await world.output())[0].metadata.ownerReferences).toBeUndefined();
    expect((await world.restart().round()).changes).toEqual([]);
    expect((await (await world.apply()).round()).changes).toEqual(['removed ConfigMap/shop/a']);
  });

  test('an object is retired when its new owner goes before the applier has replaced the old one', async () => {
    const world = await settled();
    await world.put(widget('a', { empty: true }), widget('b', { target: 'a' })).round();
    expect((await world.delete(widget('b')).round()).changes).toEqual(['retiring ConfigMap/shop/a']);
  });

  test.each([
    ['remove', [], ['removed ConfigMap/shop/a']],
    ['keep', [], []],
    ['keep', ['foregroundDeletion'], [expect.stringContaining('removed ConfigMap/shop/widget-a-')]],
  ])(
    'with whileTerminating: %s and the finalizers %j, a terminating source changes %j',
    async (whileTerminating, finalizers, changes) => {
      const world = await settled(widgets({ whileTerminating }));
      world.put(widget('a', {}, { deletionTimestamp: '2030-01-01T00:00:00Z', finalizers }));
      expect((await world.round()).changes).toEqual(changes);
    },
  );

  test('an object that is wanted again while it retires comes back', async () => {
    const world = await settled();
    const original = world.files.get(PATH);
    await world.put(widget('a', { empty: true })).round();
    await world.put(widget('a')).round();
    expect(world.files.get(PATH)).toBe(original);
  });

  test.each([
    ['its owner was made again', widget('a', { broken: true }, { uid: 'another' })],
    ['its namespace is terminating', namespace('shop', { deletionTimestamp: '2030-01-01T00:00:00Z' })],
  ])('the output of a failed source goes when %s', async (_when, object) => {
    const world = await settled();
    await world.put(widget('a', { broken: true })).round();
    expect((await world.put(object).round()).plan.changes).toMatchObject([{ action: 'removed', ownerless: true }]);
  });

  test.each(['Widget.example.com', 'Namespace', 'ConfigMap'])(
    'a restart while %s is unreadable changes nothing',
    async (kind) => {
      const world = (await settled()).failReads(kind);
      world.store = world.freshStore();
      expect((await world.restart().round()).changes).toEqual([]);
    },
  );

  test('a missing CRD keeps the output and is a problem, or leaves the generator idle if there is none', async () => {
    const worlds = [await settled(), new World(widgets())];
    for (const { store } of worlds) store.replace('Widget.example.com', [], { state: 'not-installed' });
    expect(await worlds[0].round()).toMatchObject({
      changes: [],
      idle: [],
      problems: [expect.stringContaining('does not serve')],
    });
    expect(await worlds[1].round()).toMatchObject({ idle: ['widgets'], problems: [] });
  });
});

describe('the deletion guard', () => {
  test('a selector typo holds the removals, while all else goes on', async () => {
    const world = await settled(widgets(), many(100));
    world.put(widget('a', {}, { labels: { typo: 'x' } }));
    const { changes, held } = await world.restart(widgets({ selector: { matchLabels: { typo: 'x' } } })).round();
    expect([changes, held.map(({ why }) => why)]).toEqual([
      ['added ConfigMap/shop/a'],
      ['100 of its 100 objects would be removed'],
    ]);
    expect((await world.round({ allowDeletes: true })).changes).toHaveLength(100);
  });

  test.each([
    [10, 12, false],
    [11, 12, true],
    [11, 44, false],
    [12, 44, true],
  ])('%i removals of %i: held is %s', async (removed, total, held) => {
    const world = await settled(widgets(), many(total));
    expect((await world.put(...many(removed, { empty: true })).round()).held).toHaveLength(Number(held));
  });

  test('removals that the cluster confirms are never held', async () => {
    const world = await settled(widgets(), many(100));
    expect((await world.delete(...many(100)).round()).changes).toHaveLength(100);
  });

  test('an approval covers its own set, once', async () => {
    const world = await settled(widgets(), many(30));
    const approve = ({ held }) =>
      world.files.set('.cdk8s-derive.control', controlText({ paused: [], approved: [held[0].id] }));
    approve(await world.put(...many(20, { empty: true })).round());
    const larger = await world.put(...many(21, { empty: true })).round();
    expect(larger.changes).toEqual([]);
    approve(larger);
    expect((await world.round()).changes).toHaveLength(21);
    expect(world.files.has('.cdk8s-derive.control')).toBe(false);
  });

  test('a limit can cover updates', async () => {
    const settings = { guards: { widgets: { updates: { count: 1, fraction: 0 } } } };
    const world = await settled(widgets(), many(3), { settings });
    const { changes, held, outcomes } = await world.put(...many(2, { value: 'new' })).round();
    expect([changes, held[0].changes.length, outcomes['Widget/shop/w0'].reason]).toEqual([[], 2, 'Held']);
  });

  test('narrowing the scope holds even one removal', async () => {
    const world = await settled();
    const { changes, held } = await world.restart(widgets(), { settings: { namespaces: ['other'] } }).round();
    expect([changes, held[0].why]).toEqual([[], expect.stringContaining('--namespace')]);
  });

  test('a doubt about the input holds even one removal', async () => {
    const world = await settled(widgets(), [widget('a')], {
      input: { origin: 'files', incomplete: ['a.yaml is empty'] },
    });
    const { changes, held } = await world.delete(widget('a')).round();
    expect([changes, held[0].why]).toEqual([[], 'a.yaml is empty']);
  });
});

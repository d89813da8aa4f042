// What must not be deleted. `test/e2e/deletion.test.ts` shows orphans with a real garbage collector and Argo CD.
import { ConfigMap, defineKind, Namespace, PersistentVolumeClaim, Secret } from '../../src/index';
import { controlText } from '../../src/output/records/control';
import { BUDGET_FILE, CONTROL_FILE } from '../../src/output/layout';
import { emit, newEncryption, Widget, widget, widgets, World } from './world';

const DELETED = '2030-01-01T00:00:00Z';
const numbered = (count, from = 0) => Array.from({ length: count }, (_, i) => `w${from + i}`);
const manifests = (world) => [...world.files.keys()].filter((path) => path.endsWith('.yaml'));
const approve = (world, { id }) => world.files.set(CONTROL_FILE, controlText({ paused: [], approved: [id] }));
const wait = (world, minutes) => (world.now = new Date(world.now.getTime() + minutes * 60_000));

async function applied(generators, sources, options = {}) {
  const world = new World(generators, options).put(...sources);
  await world.round();
  return world.apply();
}

describe('an orphan deletion', () => {
  const passwords = (props = {}) =>
    widgets({
      creates: [Secret],
      // So the Secret has an owner, although its value is kept.
      guard: { disposableKinds: [Secret] },
      labelsNeedingOwner: ['owned'],
      async synth(scope, { metadata: { name } }, cluster) {
        const password = await cluster.keepSecret({ name, key: 'password' });
        emit(scope, Secret, name, { stringData: { password } }, { labels: { owned: 'yes', app: name } });
      },
      ...props,
    });
  const begin = async (props?) => applied(passwords(props), [widget('a')], { encryption: await newEncryption() });
  const live = (world) => world.objects.get('Secret/shop/a');
  const disown = (world) => world.put({ ...live(world), metadata: { ...live(world).metadata, ownerReferences: [] } });
  const orphaning = widget('a', {}, { deletionTimestamp: DELETED, finalizers: ['orphan'] });

  test('that no process saw hands the object over, and a source made again adopts it', async () => {
    const world = await begin();
    const { data } = live(world);
    disown(world).delete(widget('a')).restart();
    expect((await world.round()).changes).toEqual(['changed Secret/shop/a']);
    const [{ metadata }] = await world.output();
    expect([metadata.ownerReferences, metadata.labels]).toEqual([undefined, { app: 'a' }]);
    expect(metadata.annotations).toMatchObject({
      'argocd.argoproj.io/sync-options': 'ServerSideApply=true,Prune=false,Delete=false',
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    });
    expect((await world.restart().round()).changes).toEqual([]);

    await world.apply();
    expect((await world.round()).changes).toEqual(['removed Secret/shop/a']);
    expect((await world.put(widget('a', {}, { uid: 'new' })).round()).changes).toEqual(['added Secret/shop/a']);
    expect(await world.output()).toMatchObject([{ data, metadata: { ownerReferences: [{ uid: 'new' }] } }]);
  });

  test('keeps the content although the applier put the owner back and the object was collected', async () => {
    const world = await begin();
    const { data } = live(world);
    world.put(orphaning).delete(orphaning, live(world));
    // The first plan is never written.
    await world.plan();
    expect((await world.round()).changes).toEqual(['changed Secret/shop/a']);
    expect(await world.output()).toMatchObject([{ data }]);
  });

  test('is not forgotten because a plan that was never written gave the object to another source', async () => {
    const world = await applied(widgets(), [widget('a')]);
    const rival = widget('b', { target: 'a' });
    await world.put(rival, orphaning).delete(orphaning).plan();
    expect((await world.delete(rival).round()).changes).toEqual(['changed ConfigMap/shop/a']);
  });

  test('also keeps the output that has no owner reference', async () => {
    const world = await begin({ ownsOutput: false });
    expect((await world.put(orphaning).restart().round()).changes).toEqual(['changed Secret/shop/a']);
  });

  test('cannot be ruled out while the object cannot be read', async () => {
    const world = await begin();
    const { changes, warnings } = await world.failReads('Secret').delete(widget('a')).round();
    expect([changes, warnings]).toEqual([[], [expect.stringContaining('may be an orphan: Secret is forbidden')]]);
    expect((await world.failReads('Secret', false).round()).changes).toEqual(['removed Secret/shop/a']);
  });

  test('is not assumed of a deletion in the foreground', async () => {
    const world = await begin({ whileTerminating: 'keep' });
    world.put(widget('a', {}, { deletionTimestamp: DELETED, finalizers: ['foregroundDeletion'] }));
    expect((await world.round()).plan.changes).toMatchObject([{ action: 'removed', ownerless: true }]);
  });
});

describe("the guard's budget", () => {
  const begin = (guard?, options?) => {
    const sources = numbered(60).map((name) => widget(name));
    return applied(widgets({ ownsOutput: false, guard }), sources, options);
  };
  /** One source and one new process at a time. */
  async function trickle(world, names, spec: object = { empty: true }) {
    let round;
    for (const name of names) {
      wait(world, 0.05);
      round = await world.put(widget(name, spec)).restart().round();
    }
    return round;
  }

  test('holds a slow loop across restarts, for as long as nobody approves', async () => {
    const world = await begin();
    const { held } = await trickle(world, numbered(18));
    expect(manifests(world)).toHaveLength(45);
    expect(held).toMatchObject([{ why: '18 of its 60 objects would be removed, counting 15 that recently were' }]);

    wait(world, 600);
    expect(await world.plan()).toMatchObject({ changes: [], held: [{ id: held[0].id }] });
    approve(world, held[0]);
    expect((await world.round()).changes).toHaveLength(3);
    expect(world.files.has(BUDGET_FILE)).toBe(false);
  });

  const pause = (target) => (world, on) =>
    on
      ? world.files.set(CONTROL_FILE, controlText({ paused: [{ target }], approved: [] }))
      : world.files.delete(CONTROL_FILE);
  test.each([
    ['the sources cannot be read', (world, on) => world.failReads(Widget.id, on)],
    ['the generator is paused', pause('generator/widgets')],
    ['the source is paused', pause('Widget/shop/w15')],
    [
      'the generator is not loaded',
      (world, on) =>
        world.restart(on ? widgets({ name: 'other', where: () => false }) : widgets({ ownsOutput: false })),
    ],
  ])('still holds after some hours in which %s', async (_what, hide) => {
    const world = await begin();
    const { held } = await trickle(world, numbered(16));
    hide(world, true);
    await world.round();
    wait(world, 180);
    await world.round();
    hide(world, false);
    expect(await world.round()).toMatchObject({ changes: [], held: [{ id: held[0].id }] });
  });

  test('comes back after an hour, which by itself changes no file', async () => {
    const world = await begin();
    await trickle(world, numbered(15));
    wait(world, 61);
    expect((await world.plan()).changes).toEqual([]);
    expect((await trickle(world, numbered(11, 15))).held).toEqual([]);
    expect(manifests(world)).toHaveLength(34);
  });

  test('is given back for objects that return', async () => {
    const world = await begin();
    await trickle(world, numbered(16));
    expect((await trickle(world, numbered(16), {})).held).toEqual([]);
    expect(world.files.has(BUDGET_FILE)).toBe(false);
  });

  test('covers updates where they are limited', async () => {
    const world = await begin({ updates: { count: 2, fraction: 0 } });
    const { held } = await trickle(world, ['w0', 'w1', 'w2'], { value: 'new' });
    expect(held).toMatchObject([{ changes: [{ object: 'ConfigMap/shop/w2' }] }]);
  });

  test.each([
    ['with a window of 0', { windowMs: 0 }, {}],
    ['for input from files', {}, { input: { origin: 'files' } }],
  ])('is one round, and has no file, %s', async (_, guard, options) => {
    const world = await begin(guard, options);
    expect((await trickle(world, numbered(18))).held).toEqual([]);
    expect(world.files.has(BUDGET_FILE)).toBe(false);
  });

  test.each(['spent: 3', 'spent: [', 'spent: [{generator: a, action: removed, path: b, at: never}]'])(
    'is not taken for unspent when its file is %j',
    async (text) => {
      const world = await begin();
      world.files.set(BUDGET_FILE, text);
      await expect(world.plan()).rejects.toThrow(/budget is damaged .*restore it from git/);
    },
  );
});

describe('a view of the cluster that is older than git', () => {
  test('is renewed before the files of another writer are removed, and only then', async () => {
    const ahead = await applied(widgets(), [widget('a'), widget('b')]);
    const catchUp = jest.fn(async () => void behind.put(...ahead.objects.values()));
    const behind = new World(widgets(), { input: { catchUp } }).put(widget('a'));
    await behind.plan();
    expect(catchUp).not.toHaveBeenCalled();

    behind.files = ahead.files;
    expect((await behind.round()).changes).toEqual([]);
    expect((await behind.delete(widget('b')).round()).changes).toEqual(['removed ConfigMap/shop/b']);
    expect(catchUp).toHaveBeenCalledTimes(1);
  });
});

describe("a source's changes", () => {
  const none = { count: 0, fraction: 0 };
  const withHashedName = (guard) =>
    widgets({
      guard,
      ownsOutput: false,
      synth(scope, { metadata: { name }, spec }) {
        emit(scope, ConfigMap, `${name}-${spec.value}`);
        emit(scope, ConfigMap, `${name}-user`, { data: { uses: `${name}-${spec.value}` } });
      },
    });

  test.each([{ updates: none }, { removals: none }, { updates: none, removals: none }])(
    'are held and approved together under %j',
    async (guard) => {
      const world = await applied(withHashedName(guard), [widget('a', { value: '1' })]);
      const round = await world.put(widget('a', { value: '2' }), widget('b', { value: '1' })).round();
      expect(round.changes).toEqual(['added ConfigMap/shop/b-1', 'added ConfigMap/shop/b-user']);
      expect(round.held).toHaveLength(1);
      expect(round.outcomes['Widget/shop/a'].reason).toBe('Held');

      approve(world, round.held[0]);
      expect((await world.round()).changes).toEqual([
        'retiring ConfigMap/shop/a-1',
        'added ConfigMap/shop/a-2',
        'changed ConfigMap/shop/a-user',
      ]);
    },
  );
});

describe('an object that holds the objects of others', () => {
  const Definition = defineKind({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    plural: 'customresourcedefinitions',
    scope: 'Cluster',
  });
  const tenants = (kind, guard?) =>
    widgets({
      creates: [kind],
      crossNamespace: true,
      ownsOutput: false,
      where: ({ spec }) => spec.names,
      guard,
      synth: (scope, { spec }) => spec.names.forEach((name) => emit(scope, kind, name)),
    });
  const tenant = (names?) => widget('t', { names });

  test.each([
    [Namespace, undefined],
    [Definition, undefined],
    [PersistentVolumeClaim, { protectedKinds: [PersistentVolumeClaim] }],
  ])('is removed only with approval while its source lives (%#)', async (kind, guard) => {
    const world = await applied(tenants(kind, guard), [tenant(['one', 'two'])]);
    const { changes, held } = await world.put(tenant(['one'])).round();
    expect(changes).toEqual([]);
    expect(held).toMatchObject([{ why: expect.stringMatching(/two would be removed, with all that it holds$/) }]);
    approve(world, held[0]);
    expect((await world.round()).changes).toEqual([expect.stringMatching(/^removed .*two$/)]);
  });

  test('is held when its source is no longer selected, and goes when that is deleted', async () => {
    const world = await applied(tenants(Namespace), [tenant(['one'])]);
    expect((await world.put(tenant()).round()).held).toHaveLength(1);
    expect((await world.delete(tenant()).round()).changes).toEqual(['removed Namespace/one']);
  });

  test('goes at once if the generator calls its kind disposable', async () => {
    const world = await applied(tenants(Namespace, { disposableKinds: [Namespace] }), [tenant(['one'])]);
    expect((await world.put(tenant([])).round()).changes).toEqual(['removed Namespace/one']);
  });

  test.each([
    [{ protectedKinds: ['Namespace'] }, /guard.protectedKinds must be a list of kinds/],
    [{ windowMs: '1h' }, /guard.windowMs must be a number/],
  ])('a guard of %j is refused', (guard, message) => {
    expect(() => tenants(Namespace, guard)).toThrow(message);
  });
});

test('a source that moves to a generator which fails keeps its objects until that one succeeds', async () => {
  const byLabel = (name) => widgets({ name, selector: { matchLabels: { by: name } } });
  const labelled = (by, spec) => widget('a', spec, { labels: { by } });
  const world = await applied([byLabel('old'), byLabel('new')], [labelled('old', {})]);
  expect(await world.put(labelled('new', { broken: true })).round()).toMatchObject({
    changes: [],
    warnings: [expect.stringContaining('is kept until generator new succeeds')],
  });
  const { changes } = await world.put(labelled('new', { target: 'b' })).round();
  expect(changes).toEqual(['retiring ConfigMap/shop/a', 'added ConfigMap/shop/b']);
});

test('the held removals of a source that has left two generators can be approved one after the other', async () => {
  const guard = { removals: { count: 0, fraction: 0 } };
  const named = (name) =>
    widgets({ name, guard, where: ({ spec }) => !spec.off, synth: (scope) => void emit(scope, ConfigMap, name) });
  const world = await applied([named('one'), named('two')], [widget('a')]);
  const { held } = await world.put(widget('a', { off: true })).round();
  approve(world, held[0]);
  expect((await world.round()).changes).toEqual(['retiring ConfigMap/shop/one']);
  approve(world, held[1]);
  expect((await world.round()).changes).toEqual(['retiring ConfigMap/shop/two']);
});

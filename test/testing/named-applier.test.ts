// A Scenario that names an applier is a sidecar on a cluster.
import { ConfigMap, defineGenerator, defineKind, Manifest, Namespace } from 'cdk8s-derive';
import { Scenario } from 'cdk8s-derive/testing';

const App = defineKind({ apiVersion: 'example.com/v1', kind: 'App', plural: 'apps' });
const ref = (name) => ({ namespace: 'shop', name });
const app = (name, maps, value = '1') => ({
  ...{ apiVersion: App.apiVersion, kind: 'App' },
  metadata: ref(name),
  spec: { maps, value },
});

const apps = defineGenerator({
  name: 'apps',
  for: App,
  creates: [ConfigMap],
  synth(scope, { metadata, spec }) {
    const data = { value: spec.value, created: metadata.creationTimestamp };
    for (const name of spec.maps)
      new Manifest(scope, name, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
  },
});

describe.each(['argo-cd', 'flux'] as const)('with %s', (applier) => {
  async function begin(...fixtures) {
    const scenario = new Scenario(apps, { applier }).apply(...fixtures);
    await scenario.run();
    return scenario;
  }

  test('an object whose source lives is retired, and then pruned', async () => {
    const scenario = await begin(app('a', ['x', 'y']));
    const { changes } = await scenario.apply(app('a', ['x'])).run();
    expect(changes).toEqual(['retiring ConfigMap/shop/y', 'removed ConfigMap/shop/y']);
    expect(scenario.live(ConfigMap, ref('y'))).toBeUndefined();
  });

  test.each(['background', 'foreground'] as const)(
    'the garbage collector follows a deletion in the %s',
    async (cascade) => {
      const scenario = await begin(app('a', ['x']));
      await scenario.applier(false).delete(App, ref('a'), cascade).run();
      expect([scenario.live(App, ref('a')), scenario.live(ConfigMap, ref('x'))]).toEqual([undefined, undefined]);
    },
  );

  test('an orphan leaves git, and stays in the cluster with its uid', async () => {
    const scenario = await begin(app('a', ['x']));
    const { uid } = scenario.live(ConfigMap, ref('x')).metadata;
    expect((await scenario.delete(App, ref('a'), 'orphan').run()).objects).toEqual([]);
    expect(scenario.live(ConfigMap, ref('x')).metadata.uid).toBe(uid);
    expect(scenario.live(App, ref('a'))).toBeUndefined();
  });

  test('a Namespace takes all that is in it along', async () => {
    const scenario = await begin(app('a', ['x']));
    expect((await scenario.delete(Namespace, { name: 'shop' }).run()).objects).toEqual([]);
    expect([scenario.live(App, ref('a')), scenario.live(Namespace, { name: 'shop' })]).toEqual([undefined, undefined]);
  });

  test('an edit of a derived object is undone', async () => {
    const scenario = await begin(app('a', ['x']));
    await scenario.patch(ConfigMap, ref('x'), { data: { value: 'edited', theirs: 'stays' } }).run();
    expect(scenario.live(ConfigMap, ref('x')).data).toMatchObject({ value: '1', theirs: 'stays' });
  });

  test('a refused source goes back, and the others go on', async () => {
    const scenario = await begin(app('a', ['x']), app('b', ['y']));
    scenario.refuse(ConfigMap, ref('x'), ({ data }) => (data.value === '2' ? 'too much' : undefined));
    const { outcomes } = await scenario.apply(app('a', ['x'], '2'), app('b', ['y'], '2')).run();
    expect(outcomes['App/shop/a']).toMatchObject({ reason: 'Refused', message: expect.stringContaining('too much') });
    expect(['x', 'y'].map((name) => scenario.live(ConfigMap, ref(name)).data.value)).toEqual(['1', '2']);
  });

  test('the guard holds a mass removal until it is approved', async () => {
    const names = Array.from({ length: 11 }, (_, i) => `map-${i}`);
    const scenario = await begin(app('a', names));
    const derived = await scenario.apply(app('a', [])).run();
    expect(derived.objects).toHaveLength(11);
    expect(derived.held).toEqual(names.map((name) => `retiring ConfigMap/shop/${name}`).sort());
    expect(await scenario.approve('apps').run()).toMatchObject({ objects: [], held: [] });
    expect(scenario.live(ConfigMap, ref('map-0'))).toBeUndefined();
    expect(() => scenario.approve('apps')).toThrow('nothing was held');
  });
});

test('an object has the time of its creation, through later changes', async () => {
  const scenario = new Scenario(apps).advance(1000).apply(app('a', ['x']));
  const derived = await scenario
    .advance(1000)
    .apply(app('a', ['x'], '2'))
    .run();
  expect(derived.get(ConfigMap, 'x').data.created).toBe('2030-01-01T00:00:01Z');
});

test('a cascade without a named applier, and an unknown applier, are errors that give the remedy', () => {
  const scenario = new Scenario(apps).apply(app('a', []));
  expect(() => scenario.delete(App, ref('a'), 'orphan')).toThrow("{ applier: 'argo-cd' }");
  expect(() => new Scenario(apps, { applier: 'argocd' })).toThrow("use 'argo-cd' or 'flux'");
});

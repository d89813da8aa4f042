// Past a limit one source fails, by name, and the others go on.
import { DependencyIndex } from '../../src/engine/dependencies';
import { strategy } from '../../src/generators';
import { ConfigMap, defineAggregate, Service } from '../../src/index';
import { labelMatcher } from '../../src/kube/selectors';
import { withinLimits } from '../../src/kube/checks/size';
import { ObjectStore } from '../../src/kube/store';
import { emit, Widget, widget, widgets, World } from './world';

const [A, B] = ['Widget/shop/a', 'Widget/shop/b'];
const times = (count, each) => Array.from({ length: count }, (_, i) => each(i));

test('a Strategy with billions of hosts on gateways fails alone', async () => {
  const withHosts = (name, count) => ({
    ...widget(name, {
      template: { spec: { hosts: times(count, (i) => `h${i}`), gateways: times(count, (i) => `g${i}`) } },
    }),
    apiVersion: 'servicemesh.kubesphere.io/v1alpha2',
    kind: 'Strategy',
  });
  const { outcomes } = await new World(strategy()).put(withHosts('a', 50_000), withHosts('b', 50)).round();
  expect(outcomes).toMatchObject({
    'Strategy/shop/a': { outcome: 'failed', message: expect.stringContaining('10000 claims') },
    'Strategy/shop/b': { outcome: 'generated' },
  });
});

test.each([
  ['10000 warnings', (cluster, i) => cluster.warn(`${i}`)],
  ['200000 lookups', (cluster) => cluster.get(ConfigMap, { name: 'a' })],
])('a run ends after %s', async (limit, step) => {
  const synth = async (_scope, _source, cluster) => {
    for (let i = 0; ; i++) await step(cluster, i);
  };
  const { outcomes } = await new World(widgets({ synth })).put(widget('a')).round();
  expect(outcomes[A]).toMatchObject({ outcome: 'failed', message: expect.stringContaining(limit), warnings: [] });
});

test('an object that is too deep fails its source and its readers, which keep their output', async () => {
  const generator = widgets({
    where: ({ spec }) => spec !== undefined,
    async synth(scope, { metadata, spec }, cluster) {
      if (spec.reads) await cluster.get(Widget, { name: spec.reads });
      emit(scope, ConfigMap, metadata.name);
    },
  });
  const world = new World(generator).put(widget('a'), widget('b', { reads: 'a' }), widget('c'));
  await world.round();
  world.put(withinLimits(widget('a', JSON.parse(`${'['.repeat(6000)}${']'.repeat(6000)}`))));
  const failure = { outcome: 'failed', message: expect.stringContaining(`${A} is nested more than 200 levels`) };
  expect(await world.round()).toMatchObject({
    changes: [],
    outcomes: { [A]: failure, [B]: failure, 'Widget/shop/c': { outcome: 'generated' } },
  });
});

describe('an aggregate', () => {
  const all = defineAggregate({
    name: 'all',
    for: [Widget],
    creates: [ConfigMap],
    share: ({ spec }) => 'x'.repeat(spec.size),
    synth: (scope, shares) =>
      emit(scope, ConfigMap, 'all', { data: { all: shares.map(({ value }) => value).join() } }, { namespace: 'shop' }),
  });

  test('goes on without a share that is too large', async () => {
    const world = new World(all).put(widget('a', { size: 1_200_000 }), widget('b', { size: 2 }));
    expect((await world.round()).outcomes[A].message).toContain('its share has 1200002 bytes');
    expect(await world.output()).toMatchObject([{ data: { all: 'xx' } }]);
  });

  test('leaves out the largest share when together they are too much', async () => {
    const world = new World(all).put(...times(5, (i) => widget(`w${i}`, { size: 220_000 + i })));
    const { outcomes } = await world.round();
    expect(Object.keys(outcomes).filter((key) => outcomes[key].outcome !== 'generated')).toEqual([
      expect.stringContaining('Widget/shop/w4'),
    ]);
    expect((await world.output())[0].data.all.split(',').map((each) => each.length)).toEqual(
      times(4, (i) => 220_000 + i),
    );
  });
});

describe('among a thousand', () => {
  const service = (i, team = `t${i}`) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web', namespace: `n${i}`, labels: { app: 'web', team } },
  });
  const ofTeam = (team) => ({ matchLabels: { app: 'web', team } });

  test('a list looks only at the objects of its namespace or its rarest label, as they are now', () => {
    const store = new ObjectStore();
    store.replace(Service.id, times(1000, service));
    expect(store.candidates(Service.id, 'n7', { matchLabels: { app: 'web' } })).toEqual([service(7)]);
    store.put(Service.id, service(8, 't7'));
    store.delete(Service.id, service(7).metadata);
    const either = { matchExpressions: [{ key: 'team', operator: 'In', values: ['t7', 't8', 't7'] }] };
    for (const selector of [ofTeam('t7'), either]) {
      expect(store.candidates(Service.id, undefined, selector)).toEqual([service(8, 't7')]);
    }
  });

  test('a change is tried only against the lists that name its labels', () => {
    const index = new DependencyIndex();
    const tried = new Set();
    for (let i = 0; i < 1000; i++) {
      const selector = ofTeam(`t${i}`);
      const matches = (labels) => (tried.add(i), labelMatcher(selector)(labels));
      index.set(i, [{ type: 'list', kindId: Service.id, selector, matches }]);
    }
    const affected = index.affectedBy({ kindId: Service.id, before: service(7), after: service(7, 't8') });
    expect([...affected]).toEqual([7, 8]);
    expect(tried.size).toBeLessThanOrEqual(3);
  });
});

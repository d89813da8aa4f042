// A generator gets the version of a kind that it declares.
import { ConfigMap, defineKind } from '../../src/index';
import { derive } from '../../src/testing';
import { Widget, widget, widgets, World } from './world';

const A = 'Widget/shop/a';
const V2 = 'example.com/v2';
const inV2 = (object) => ({ ...object, apiVersion: V2 });
const BOTH = /example.com\/v2.*example.com\/v1/;

test('while the cluster serves another, no hook runs and the output is kept, until it is served again', async () => {
  const where = jest.fn(({ spec }) => spec.value !== undefined);
  const world = new World(widgets({ where })).put(widget('a', { value: '20' }));
  await world.round();
  where.mockClear();
  world.put(inV2(widget('a', { renamed: '20' })));
  for (const each of [world, world, world.restart()]) {
    expect(await each.round()).toMatchObject({ changes: [], problems: [expect.stringMatching(BOTH)] });
  }
  expect(where).not.toHaveBeenCalled();
  expect(await world.put(widget('a', { value: '21' })).round()).toMatchObject({
    changes: ['changed ConfigMap/shop/a'],
    problems: [],
  });
});

test.each([
  ['get', (cluster) => cluster.get(Widget, { name: 'b' })],
  ['list', (cluster) => cluster.list(Widget)],
])('a lookup by %s that would give another fails its source', async (_how, lookUp) => {
  const synth = (_scope, _source, cluster) => lookUp(cluster).catch(() => undefined);
  const world = new World(widgets({ for: ConfigMap, reads: [Widget], synth }));
  world.put({ ...widget('a'), apiVersion: 'v1', kind: 'ConfigMap' }, inV2(widget('b')));
  expect((await world.round()).outcomes['ConfigMap/shop/a']).toMatchObject({
    outcome: 'failed',
    message: expect.stringMatching(BOTH),
  });
});

test.each([[[V2]], ['any']])('otherVersions: %j lets another in', async (otherVersions) => {
  const world = new World(widgets({ for: defineKind({ ...Widget, otherVersions }) })).put(inV2(widget('a')));
  expect(await world.round()).toMatchObject({ changes: ['added ConfigMap/shop/a'], problems: [] });
});

test('a file in another version fails its source, and is told both', async () => {
  const { objects, outcomes } = await derive(widgets(), inV2(widget('a')));
  expect([objects, outcomes[A].message]).toEqual([[], expect.stringMatching(BOTH)]);
});

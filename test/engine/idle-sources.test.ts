// A round costs what has changed.
import { ConfigMap } from '../../src/index';
import { silentLog } from '../../src/log';
import { Loop } from '../../src/sidecar/loop';
import { Metrics } from '../../src/sidecar/metrics';
import { Schedule } from '../../src/sidecar/schedule';
import { Health } from '../../src/sidecar/server';
import { configMap } from '../support/bundles';
import { eventually } from '../support/eventually';
import { inShop } from './listed-objects';
import { emit, namespace, settle, widget, widgets, World } from './world';

const generator = widgets({
  reads: [ConfigMap],
  async synth(scope, { metadata: { name }, spec }, cluster) {
    const settings = await cluster.get(ConfigMap, { name: `${name}-settings` });
    emit(scope, ConfigMap, spec.target ?? name, { data: { value: spec.value ?? '', ...settings?.data } });
  },
});
const map = (name, data = undefined) => ({ ...configMap(name, data), metadata: inShop(name) });

async function atRest() {
  const world = new World(generator).put(map('unread'), ...Array.from({ length: 50 }, (_, i) => widget(`w${i}`)));
  await world.states((await settle(world)).plan);
  return world;
}
const plannedIn = ({ planned }) => planned.map(({ provenance }) => provenance.source.split('/').at(-1));

test.each([
  ['an edit of a source', (world) => world.put(widget('w7', { value: 'new' })), ['w7']],
  ['a rename of its object', (world) => world.put(widget('w7', { target: 'other' })), ['w7']],
  ['a new source', (world) => world.put(widget('new')), ['new']],
  ['an object that a source has looked for', (world) => world.put(map('w7-settings')), ['w7']],
  ['the loss of a derived object', (world) => world.delete(map('w7')), ['w7']],
  ['a deleted source', (world) => world.delete(widget('w7')), []],
])('%s needs a round, which plans no other source', async (_what, change, planned) => {
  const world = await atRest();
  change(world);
  expect(world.engine.needsRound()).toBe(true);
  expect(plannedIn(await world.round())).toEqual(planned);
  expect(plannedIn(await world.round()).filter((name) => !planned.includes(name))).toEqual([]);
});

test('a file that somebody has deleted plans its source alone, and a restart plans all', async () => {
  const world = await atRest();
  world.files.delete('shop/configmap.w7.yaml');
  expect(plannedIn(await world.round())).toEqual(['w7']);
  expect(plannedIn(await world.restart().round())).toHaveLength(50);
});

test.each([
  ['a new object', (world) => world.put(map('another'))],
  ['an edit of an object', (world) => world.put(map('unread', { key: 'edited' }))],
  ['the deletion of an object', (world) => world.delete(map('unread'))],
  ['a new namespace', (world) => world.put(namespace('other'))],
])('%s that nothing reads needs no round', async (_what, change) => {
  const world = await atRest();
  change(world);
  expect(world.engine.needsRound()).toBe(false);
  expect(await world.round()).toMatchObject({ planned: [], ran: [], changes: [] });
});

test('the sidecar schedules no round for a write that nothing reads, and one for drift', async () => {
  const world = await atRest();
  const [engine, health, stop] = [world.newEngine(), new Health(), new AbortController()];
  const schedule = new Schedule({ debounceMs: 0, maxWaitMs: 0 });
  const destination = { location: 'memory', files: world.files, refresh: async () => false };
  const running = new Loop({
    ...{ engine, schedule, health, store: world.store, log: silentLog, generators: [generator] },
    ...{
      open: { destination, announce: async () => undefined },
      metrics: new Metrics(['widgets']),
      minPushIntervalMs: 0,
      pollIntervalMs: 3_600_000,
    },
  }).run(stop.signal, stop.signal);
  try {
    await eventually(() => health.ready, { intervalMs: 10 });
    const [rounds, ...asks] = [
      jest.spyOn(engine, 'round'),
      ...['noticed', 'changed', 'at'].map((name) => jest.spyOn(schedule, name)),
    ];
    world.put(map('unread', { key: 'edited' }));
    await new Promise(setImmediate);
    for (const spy of [rounds, ...asks]) expect(spy).not.toHaveBeenCalled();
    world.delete(map('w7'));
    await eventually(() => expect(rounds).toHaveBeenCalled(), { intervalMs: 10 });
  } finally {
    stop.abort();
    await running;
  }
});

import { Service } from '../../src/index';
import { silentLog } from '../../src/log';
import { ClusterWriter } from '../../src/writeback/cluster-writer';
import { widget, widgets, World } from '../engine/world';
import { apiError, fakeClient } from './fake-client';

const FINALIZER = 'example.com/hold';
const leaving = (name) =>
  widget(name, {}, { finalizers: [FINALIZER, 'other.io/x'], deletionTimestamp: '2030-01-01T00:00:00Z' });

function setUp({ writeRate = 1e6, ...props }, ...objects) {
  const world = new World(widgets(props)).put(...objects);
  world.engine = world.newEngine();
  const [client, lost] = [fakeClient(world), new AbortController()];
  const log = { ...silentLog, error: jest.fn(), warn: jest.fn() };
  const writer = new ClusterWriter(
    { client, store: world.store, log, hooks: world.engine.hooks, signal: lost.signal },
    writeRate,
  );
  /** `meanwhile` happens between the round and its writes. */
  const round = async (meanwhile = (): unknown => undefined) => {
    const { plan } = await world.round();
    const states = await world.states(plan);
    meanwhile();
    writer.offer(plan, states);
    await writer.idle();
  };
  const live = (name) => world.objects.get(`Widget.example.com/shop/${name}`);
  return { world, client, writer, log, lost, round, live };
}

const withStatus = { status: () => ({ seen: true }) };
afterEach(() => jest.restoreAllMocks());

test('a status is written once', async () => {
  const { client, round, live } = setUp(withStatus, widget('a'));
  await round();
  await round();
  expect(live('a').status).toEqual({ seen: true });
  expect(client.patch).toHaveBeenCalledTimes(1);
});

test('the fields of a status that the API server drops are named, and not sent again', async () => {
  const status = () => ({ seen: true, pool: { size: 1, free: 0 }, url: 'x' });
  const { world, client, writer, log, round, live } = setUp({ status }, widget('a'));
  client.patch.mockImplementation(async () => {
    world.put({ ...live('a'), status: { seen: true, pool: { size: 1 } } });
    return live('a');
  });
  await round();
  await round();
  expect(log.warn.mock.calls).toEqual([
    [
      expect.stringContaining('status: status.pool.free, status.url;'),
      { source: 'Widget/shop/a', generator: 'widgets' },
    ],
  ]);
  expect(writer.warnings).toEqual([expect.stringMatching(/^Widget\/shop\/a by widgets: .*status\.pool\.free/)]);
});

test.each([
  ['has a newer spec', widget('a', {}, { generation: 2 })],
  ['has been made again', widget('a', {}, { generation: 1, uid: 'another' })],
])('no status is written to a source that %s', async (_what, newer) => {
  const { world, client, round } = setUp(withStatus, widget('a', {}, { generation: 1 }));
  await round(() => world.put(newer));
  expect(client.patch).not.toHaveBeenCalled();
});

test('after a conflict the source is read and written again', async () => {
  const { client, round, live } = setUp(withStatus, widget('a'));
  client.patch.mockRejectedValueOnce(apiError(409));
  await round();
  expect([client.get.mock.calls.length, live('a').status]).toEqual([1, { seen: true }]);
});

test('a source that conflicts again and again is left for later', async () => {
  const { client, writer, round } = setUp(withStatus, widget('a'));
  client.patch.mockRejectedValue(apiError(409));
  await round();
  expect([client.patch.mock.calls.length, writer.problems]).toEqual([6, [expect.stringContaining('409')]]);
});

test('a refused write is reported, holds up no other, and is retried although the clock is set back', async () => {
  const { client, writer, log, round, live } = setUp(withStatus, widget('a'), widget('b'));
  client.patch.mockRejectedValueOnce(apiError(403));
  await round();
  expect(writer.problems).toEqual([expect.stringContaining('Widget/shop/a cannot be written to')]);
  expect([log.error.mock.calls.length, live('b').status]).toEqual([1, { seen: true }]);

  jest.spyOn(Date, 'now').mockReturnValue(0);
  jest.spyOn(performance, 'now').mockReturnValue(writer.retryAtMs);
  await round();
  expect([writer.problems, live('a').status]).toEqual([[], { seen: true }]);
});

describe('in a burst of sources that wait for the applier', () => {
  const ready = (status) => ({ type: 'Ready', status, reason: 'Because', message: '' });
  const other = { ...ready('True'), type: 'Other' };
  const conditions = (...all) => ({ conditions: all });

  /** How many of three sources are written to while no time passes. */
  async function writtenAtOnce(before, after) {
    const sources = ['a', 'b', 'c'].map((name) => ({ ...widget(name), status: before }));
    const { world, client, writer, lost } = setUp({ status: () => after, writeRate: 1000 }, ...sources);
    const { plan } = await world.round();
    const states = await world.states(plan);
    expect(states.map(({ result }) => result.reason)).toEqual(Array(3).fill('NotApplied'));
    jest.useFakeTimers({ doNotFake: ['performance'] });
    jest.spyOn(performance, 'now').mockReturnValue(0);
    writer.offer(plan, states);
    await jest.advanceTimersByTimeAsync(100);
    lost.abort();
    return client.patch.mock.calls.length;
  }
  afterEach(() => jest.useRealTimers());

  test.each([
    ['a condition that turns False', conditions(ready('True')), conditions(ready('False'))],
    ['a condition that turns Unknown', conditions(other, ready('True')), conditions(ready('Unknown'))],
    ['a field that turns false', { ready: true }, { ready: false }],
    ['a true field that goes', { pool: { ready: true } }, { pool: { size: 1 } }],
    [
      'a nested condition that turns False and moves',
      { parents: [conditions(ready('True'), { ...other, status: 'False' })] },
      { parents: [conditions(other, ready('False'))] },
    ],
  ])('%s is not held back', async (_what, before, after) => {
    expect(await writtenAtOnce(before, after)).toBe(3);
  });

  test.each([
    ['the first status', undefined, { ready: false, ...conditions(ready('False')) }],
    ['a status that leaves all truths as they are', { seen: true, ...conditions(other) }, conditions(ready('False'))],
  ])('%s is held back', async (_what, before, after) => {
    expect(await writtenAtOnce(before, after)).toBe(0);
  });
});

test('a failure is one Event', async () => {
  const { client, round } = setUp({}, widget('a', { broken: true }));
  await round();
  await round();
  expect(client.create.mock.calls.map(([, event]) => event)).toMatchObject([
    { reason: 'Error', message: 'broken on purpose', involvedObject: { name: 'a' } },
  ]);
});

test('a failure that lasts has a new Event before the last expires, and one that has ended has none', async () => {
  const { world, client, round } = setUp({}, widget('a', { broken: true }));
  const [startMs, startDate] = [performance.now(), Date.now()];
  const sentBy = async (minute: number) => {
    jest.spyOn(performance, 'now').mockReturnValue(startMs + minute * 60_000);
    jest.setSystemTime(startDate + minute * 60_000);
    await round();
    return new Set(client.create.mock.calls.map(([, { metadata }]) => metadata.name)).size;
  };
  jest.useFakeTimers({ doNotFake: ['performance', 'setTimeout', 'clearTimeout', 'setImmediate', 'nextTick'] });
  try {
    expect([await sentBy(0), await sentBy(29), await sentBy(31), await sentBy(40), await sentBy(62)]).toEqual([
      1, 1, 2, 2, 3,
    ]);
    world.put(widget('a'));
    expect(await sentBy(100)).toBe(3);
  } finally {
    jest.useRealTimers();
  }
});

test('a release does not queue behind status writes, and takes off only our finalizer', async () => {
  const { client, round, live } = setUp(
    { ...withStatus, finalizers: [FINALIZER] },
    ...[...'abcdefgh'].map((name) => widget(name)),
    leaving('z'),
  );
  await round();
  expect(client.patch.mock.calls.at(-1)[1].name).not.toBe('z');
  expect(live('z').metadata.finalizers).toEqual(['other.io/x']);
});

test('a release waits if the API server knows of a user that the store does not', async () => {
  const canRelease = async (_source, cluster) => !(await cluster.get(Service, { name: 'user' }));
  const { world, client, writer, round } = setUp(
    { finalizers: [FINALIZER], reads: [Service], canRelease },
    leaving('a'),
  );
  world.objects.set('Service/shop/user', { apiVersion: 'v1', kind: 'Service', metadata: { name: 'user' } });
  await round();
  expect(client.patch).not.toHaveBeenCalled();
  expect(writer.retryAtMs).toBeDefined();
});

test('nothing is written once the Lease is lost', async () => {
  const { client, lost, round } = setUp(withStatus, widget('a'));
  await round(() => lost.abort());
  expect(client.patch).not.toHaveBeenCalled();
});

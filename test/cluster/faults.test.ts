import { ClusterClient } from '../../src/cluster/client';
import { ClusterInput, type Timings } from '../../src/cluster/cluster-input';
import { dryRun } from '../../src/cluster/dry-run';
import { Secret } from '../../src/kube/core';
import { sizeProblem } from '../../src/kube/checks/size';
import { eventually } from '../support/eventually';
import {
  events,
  inTurn,
  json,
  kubeconfig,
  page,
  startFaultServer,
  status,
  Widget,
  widget,
  type FaultServer,
} from './fault-server';

let api: FaultServer;
let client: ClusterClient;
let stop: AbortController;
let watching: Promise<void> | undefined;

beforeEach(async () => {
  api = await startFaultServer();
  client = await ClusterClient.connect({ kubeconfig: api.kubeconfig });
  stop = new AbortController();
});

afterEach(async () => {
  stop.abort();
  await watching;
  client.close();
  api.stop();
});

const soon = (check: () => unknown) => eventually(check, { intervalMs: 10 });
const names = (input: ClusterInput) => [...input.store.objects(Widget.id).values()].map((it) => it.metadata.name);
const stateOf = (input: ClusterInput) => input.store.stateOf(Widget.id);
const read = (timings?: Partial<Timings>) =>
  ClusterInput.read(client, [{ kind: Widget }], {
    timings: { minBackoffMs: 10, maxBackoffMs: 40, pollMs: 10, ...timings },
  });

async function watch(timings?: Partial<Timings>) {
  const input = await read(timings);
  input.store.takeChanges();
  watching = input.watch(stop.signal);
  return input;
}

describe('a request', () => {
  const get = (signal?: AbortSignal) => client.request({ method: 'GET', path: '/x', signal });

  test('waits as long as Retry-After says', async () => {
    api.routes['/x'] = inTurn(status(429, 'busy', { 'retry-after': '1' }), json({ ok: true }));
    expect(await get()).toEqual({ ok: true });
    const [first, second] = api.seen('/x');
    expect(second.at - first.at).toBeGreaterThan(950);
  });

  test('gives up on endless 429s, and on a second 401', async () => {
    api.routes['/x'] = status(429, 'busy', { 'retry-after': '0' });
    await expect(get()).rejects.toMatchObject({ name: 'ApiError', status: 429 });
    expect(api.seen('/x')).toHaveLength(6);
    api.routes['/x'] = status(401);
    await expect(get()).rejects.toThrow(/401.*log in/);
    expect(api.seen('/x')).toHaveLength(8);
  });

  test.each([
    ['before its headers', () => undefined],
    ['within its body', events('{"items":')],
  ])('times out when the answer stalls %s', async (_, handler) => {
    api.routes['/x'] = handler;
    client = await ClusterClient.connect({ kubeconfig: api.kubeconfig, timeoutMs: 50 });
    await expect(get()).rejects.toThrow(`Cannot reach the cluster at ${api.url} (silent for 0.05 s); check`);
  });

  test('ends with the reason of its signal', async () => {
    api.routes['/x'] = () => stop.abort(new Error('enough'));
    await expect(get(stop.signal)).rejects.toThrow('enough');
  });

  test('names the server and the cause when nothing listens', async () => {
    api.stop();
    await expect(get()).rejects.toThrow(`Cannot reach the cluster at ${api.url} (ECONNREFUSED)`);
  });

  test('reuses its connection, and repeats a read but no write when that was dropped', async () => {
    let connections = 0;
    api.server.on('connection', () => connections++);
    const drop = (response) => response.destroy();
    api.routes['/x'] = inTurn(json(1), json(2), drop, json(3), drop, json(4));
    expect([await get(), await get(), await get()]).toEqual([1, 2, 3]);
    expect(connections).toBe(2);
    await expect(client.request({ method: 'POST', path: '/x', body: {} })).rejects.toThrow('ECONNRESET');
  });

  test('sends no token over plain HTTP', async () => {
    api.routes['/x'] = json({});
    client = await ClusterClient.connect({ kubeconfig: kubeconfig({ server: api.url }, { token: 'hunter2' }) });
    await get();
    expect(api.seen('/x')).toMatchObject([{ authorization: undefined }]);
  });

  test.each(['..', 'a/b', '%2e%2e', ''])('is not sent for the name "%s"', async (name) => {
    await expect(client.get(Widget, { namespace: 'shop', name })).rejects.toThrow('cannot be a name');
  });

  test('does not take the 404 of a load balancer for an absent object', async () => {
    await expect(client.get(Widget, { namespace: 'shop', name: 'a' })).rejects.toMatchObject({ status: 404 });
  });

  test.each([422, 500])('withholds a %d that quotes the Secret that was sent', async (code) => {
    api.routes['/api/v1'] = json({ resources: [{ name: 'secrets', kind: 'Secret', namespaced: true }] });
    api.routes['/api/v1/namespaces/shop/secrets/db'] = status(code, 'the webhook dislikes hunter2');
    const secret = { ...Secret, metadata: { namespace: 'shop', name: 'db' } };
    const said = await dryRun(client, secret).catch((error) => `${error.stack} ${JSON.stringify(error)}`);
    expect(said).toContain('withheld');
    expect(said).not.toContain('hunter2');
  });
});

describe('a list', () => {
  test.each([410, 500])('starts again when page 2 fails with %d', async (code) => {
    api.routes.list = inTurn(page(['old'], 'next'), status(code), page(['a'], 'next'), page(['b']));
    expect(names(await read())).toEqual(['a', 'b']);
    expect(api.seen('list').map(({ query }) => query.get('continue'))).toEqual([null, 'next', null, 'next']);
  });

  test('puts nothing in the store when page 2 always fails', async () => {
    api.routes.list = (response, query) =>
      (query.has('continue') ? status(500, `try ${Math.random()}`) : page(['a'], 'next'))(response, query);
    const input = await read();
    expect(stateOf(input).state).toBe('unreadable');
    expect(input.store.takeChanges()).toEqual([{ kindId: Widget.id }]);
    expect(stateOf(await read())).toEqual(stateOf(input));
  });

  test.each([[{}], [{ metadata: {} }], [{ metadata: {}, items: [{}] }], [null]])(
    'is not empty for %j',
    async (body) => {
      api.routes.list = json(body);
      expect(stateOf(await read())).toEqual({
        state: 'unreadable',
        reason: expect.stringContaining('did not answer as'),
      });
    },
  );
});

describe('discovery', () => {
  const gone = { '/apis/example.com/v1': status(404), '/apis': json({ groups: [] }) };

  test.each([
    ['a group that a ready server does not list', 'not-installed', gone],
    ['the same from a server that is starting', 'unreadable', { ...gone, '/readyz': status(500) }],
    ['404 for everything', 'unreadable', { ...gone, '/apis': status(404) }],
    ['404 for a group that is listed', 'unreadable', { '/apis/example.com/v1': status(404) }],
    ['503 from an aggregated API', 'unreadable', { '/apis/example.com/v1': status(503) }],
  ])('takes %s for %s', async (_, state, routes) => {
    Object.assign(api.routes, routes);
    expect(stateOf(await read()).state).toBe(state);
  });

  test('leaves the schema unknown where the documents are forbidden', async () => {
    api.routes['/openapi/v3'] = status(403);
    const input = await ClusterInput.read(client, [{ kind: Widget, schema: true }]);
    expect([names(input), input.schema(Widget.apiVersion, Widget.kind)]).toEqual([['a', 'b'], undefined]);
  });
});

describe('a watch', () => {
  test('resumes from its last bookmark after a dropped connection, without a list', async () => {
    const bookmark = { type: 'BOOKMARK', object: { metadata: { resourceVersion: '12' } } };
    api.routes.watch = inTurn(events({ type: 'ADDED', object: widget('c', '11') }, bookmark), events());
    const input = await watch();
    await soon(() => names(input).includes('c'));
    api.server.closeAllConnections();
    await soon(() => api.seen('watch').length === 2);
    expect(api.seen('watch').map(({ query }) => query.get('resourceVersion'))).toEqual(['10', '12']);
    expect(api.seen('watch')[0].query.get('allowWatchBookmarks')).toBe('true');
    expect(api.seen('list')).toHaveLength(1);
  });

  test.each([
    ['a 410 inside a 200 stream', events({ type: 'ERROR', object: { kind: 'Status', code: 410 } })],
    ['a plain 410', status(410)],
    ['a broken line', events('{"type":"DELE')],
    ['silence', events()],
  ])('lists again after %s, and notices a deletion in the gap', async (_, fault) => {
    api.routes.list = inTurn(page(['a', 'b']), page(['b']));
    api.routes.watch = inTurn(fault, events());
    const input = await watch({ watchMs: 100, graceMs: 50 });
    await soon(() => expect(names(input)).toEqual(['b']));
    expect(input.store.takeChanges()).toEqual([{ kindId: Widget.id, before: widget('a'), isListed: true }]);
  });

  test('that is silently behind is replaced by a new list on request, and goes on from there', async () => {
    api.routes.list = inTurn(page(['a']), page(['a', 'b']));
    api.routes.watch = inTurn(events(), events({ type: 'ADDED', object: widget('c', '11') }));
    const input = await watch();
    await soon(() => api.seen('watch').length === 1);
    await input.catchUp();
    expect(names(input)).toContain('b');
    await soon(() => expect(names(input)).toEqual(['a', 'b', 'c']));
    expect(api.seen('list')).toHaveLength(2);
  });

  test('grows stale while silent, and fresh with the next event', async () => {
    let stream;
    api.routes.watch = (response) => (stream = response).flushHeaders();
    const input = await watch();
    const staleness = () => input.staleness().get(Widget.id)!;
    await soon(() => staleness() > 0.3);
    const after = new Promise((resolve) => (input.store.onChange = () => setImmediate(() => resolve(staleness()))));
    const sentMs = performance.now();
    stream.write(`${JSON.stringify({ type: 'DELETED', object: widget('a', '11') })}\n`);
    expect(await after).toBeLessThanOrEqual((performance.now() - sentMs) / 1000);
  });

  test('backs off when the server keeps closing it at once', async () => {
    api.routes.watch = (response) => response.end();
    await watch({ minBackoffMs: 20, maxBackoffMs: 1000 });
    await soon(() => api.seen('watch').length >= 5);
    const times = api.seen('watch').map(({ at }) => at);
    expect(times[4] - times[3]).toBeGreaterThan(150);
  });

  test('makes the kind unreadable once patience runs out, deletes nothing, and recovers', async () => {
    api.routes.list = inTurn(page(['a', 'b']), status(503));
    api.routes.watch = status(503);
    const input = await watch({ patienceMs: 200 });
    await soon(() => stateOf(input).state === 'unreadable');
    expect(api.seen('list').length).toBeGreaterThan(1);
    Object.assign(api.routes, { list: page(['a', 'b']), watch: events() });
    await soon(() => stateOf(input).state === 'known');
    expect(input.store.takeChanges()).toEqual([{ kindId: Widget.id }, { kindId: Widget.id }]);
  });

  test('neither flaps nor keeps listing when it alone is forbidden', async () => {
    api.routes.watch = status(403);
    const input = await watch();
    await soon(() => api.seen('watch').length > 4);
    expect(input.store.takeChanges()).toHaveLength(1);
    expect(() => names(input)).toThrow('grant get, list and watch on widgets.example.com cluster-wide');
    expect(api.seen('list')).toHaveLength(1);
  });

  test('does not take a new, empty cluster at the same address for deletions', async () => {
    const input = await watch({ patienceMs: 50 });
    await soon(() => api.seen('watch').length > 0);
    api.routes['/api/v1/namespaces/kube-system'] = json({ metadata: { uid: 'second' } });
    Object.assign(api.routes, { list: page([]), watch: inTurn(status(410), events()) });
    api.server.closeAllConnections();
    await soon(() => expect(() => names(input)).toThrow('is now another cluster'));
    expect(input.store.takeChanges().filter(({ before }) => before)).toEqual([]);
  });
});

test('a server that has gone back to an earlier version is listed again', async () => {
  const input = await read();
  api.routes.version = inTurn(json({ metadata: { resourceVersion: '9' } }), api.routes.version);
  api.routes.list = page(['restored']);
  watching = input.watch(stop.signal);
  await soon(() => expect(names(input)).toEqual(['restored']));
});

test('an object that is too deep or too large is stored as a stand-in, beside the others', async () => {
  const deep = JSON.stringify(widget('deep')).replace(/}$/, `,"spec":${'['.repeat(6000)}${']'.repeat(6000)}}`);
  const modified = `{"type":"MODIFIED","object":${deep}}`;
  const large = { ...widget('large'), spec: 'x'.repeat(9 * 1024 * 1024) };
  api.routes.watch = events(modified, modified, { type: 'ADDED', object: large });
  const input = await watch();
  await soon(() => expect(names(input)).toEqual(['a', 'b', 'deep', 'large']));
  expect([...input.store.objects(Widget.id).values()].map(sizeProblem)).toEqual([
    undefined,
    undefined,
    expect.stringContaining('Widget/shop/deep is nested more than 200 levels deep'),
    expect.stringContaining('Widget/shop/large is larger than 8 MiB'),
  ]);
});

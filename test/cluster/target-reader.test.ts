import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { TargetReader } from '../../src/cluster/target-reader';
import { ObjectStore } from '../../src/kube/store';
import { silentLog } from '../../src/log';
import { eventually } from '../support/eventually';
import { tempDir } from '../support/temp';
import { json, page, startFaultServer, status, Widget, type FaultServer } from './fault-server';

const ORIGIN = '/api/v1/namespaces/kube-system';
const WIDGETS = `eu:${Widget.id}`;
const FOREVER = 1_000_000_000;
const hang = () => undefined;
const timings = { pollMs: 5, patienceMs: 5, minBackoffMs: 1, maxBackoffMs: 5 };

let server: FaultServer, hub: ObjectStore, stop: AbortController, watching: Promise<void> | undefined;
beforeEach(async () => {
  [server, hub, stop] = [await startFaultServer(), new ObjectStore(), new AbortController()];
});
afterEach(async () => {
  stop.abort();
  await watching;
  server.stop();
});

async function read({ waitMs = FOREVER, ...props }: { waitMs?: number; kubeconfig?: string; timeoutMs?: number } = {}) {
  const reader = new TargetReader({
    ...{ name: 'eu', kubeconfig: server.kubeconfig, env: {}, watchSpecs: [{ kind: Widget }], timeoutMs: FOREVER },
    ...{ store: hub.addCluster('eu'), log: silentLog, signal: stop.signal, timings, ...props },
  });
  await reader.read(waitMs);
  return reader;
}
const names = () => [...hub.objects(WIDGETS).values()].map(({ metadata }) => metadata.name);
/** On a busy machine, a server that answers can be too slow as well. */
const readImpatiently = () => eventually(() => read({ timeoutMs: 1000 }).then((reader) => names() && reader));
const untilListed = (...expected: string[]) => eventually(() => expect(names()).toEqual(expected));

test('a cluster that hangs is unknown, is not waited for, and joins in when it answers', async () => {
  const answer = server.routes[ORIGIN];
  const asked = new Promise<Parameters<typeof answer>>(
    (resolve) => (server.routes[ORIGIN] = (...args) => resolve(args)),
  );
  const reader = await read({ waitMs: 1 });
  expect(names).toThrow('the cluster eu cannot be read: it has not answered yet');
  await reader.catchUp();

  watching = reader.watch();
  const request = await asked;
  (server.routes[ORIGIN] = answer)(...request);
  await untilListed('a', 'b');
});

test('a kubeconfig that is missing is named, and is used once it is there', async () => {
  const file = join(tempDir(), 'eu');
  watching = (await read({ kubeconfig: file })).watch();
  expect(names).toThrow(new RegExp(`^the cluster eu cannot be read: .*${file}.*targetClusters.eu`));
  copyFileSync(server.kubeconfig, file);
  await untilListed('a', 'b');
});

test('a forbidden kind names the cluster and the right', async () => {
  server.routes.list = status(403);
  await read();
  expect(names).toThrow(/cannot be read in the cluster eu: .* grant get, list and watch on widgets.example.com/);
});

test('a new kubeconfig is taken up when the old one is refused', async () => {
  const refusing = await startFaultServer();
  try {
    refusing.routes.list = status(401);
    watching = (await read({ kubeconfig: refusing.kubeconfig })).watch();
    expect(names).toThrow('renew the credentials');
    copyFileSync(server.kubeconfig, refusing.kubeconfig);
    await untilListed('a', 'b');
  } finally {
    refusing.stop();
  }
});

test('catching up on a cluster that hangs makes it unknown, and later questions fail without being sent', async () => {
  const reader = await readImpatiently();
  server.routes.list = hang;
  await reader.catchUp();
  expect(names).toThrow('cannot be read');
  const sent = server.seen('list').length;
  expect(await reader.isCurrent({ ...Widget, namespace: 'shop', name: 'a' })).toBe(false);
  await expect(reader.secret({ namespace: 'shop', name: 'a' })).rejects.toThrow('the cluster eu cannot be read');
  expect(server.seen('list')).toHaveLength(sent);
});

test('a question that meets silence makes the cluster unknown, until it answers again', async () => {
  const reader = await readImpatiently();
  server.routes.list = hang;
  expect(await reader.isCurrent({ ...Widget, namespace: 'shop', name: 'a' })).toBe(false);
  expect(names).toThrow('silent for 1 s');
  server.routes.list = page(['c']);
  watching = reader.watch();
  await untilListed('c');
});

test('a cluster that is rebuilt stays unknown over a new connection, and answers no question', async () => {
  const reader = await read();
  Object.assign(server.routes, { [ORIGIN]: json({ metadata: { uid: 'second' } }), list: page([]) });
  const uncached = reader.uncached((client) => ({
    get: (...args) => client.get(...args),
    list: (k) => client.list(k),
  }));
  await expect(uncached.list(Widget, undefined, () => true)).rejects.toThrow('is now another cluster');

  await reader.catchUp();
  const tries = server.seen(ORIGIN).length;
  watching = reader.watch();
  await eventually(() => server.seen(ORIGIN).length > tries + 2);
  expect(names).toThrow('kube-system has a new uid; finish any restore, and restart');
  expect(reader.staleness()).toEqual([[WIDGETS, expect.any(Number)]]);
});

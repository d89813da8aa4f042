import { ClusterClient } from '../../src/cluster/client';
import { ClusterInput } from '../../src/cluster/cluster-input';
import { json, startFaultServer, Widget } from '../cluster/fault-server';
import { eventually } from '../support/eventually';

const group = (name, version) => ({ metadata: { name }, versions: [{ version: 'v1', ...version }] });
const serving = (kind) => ({ resources: [{ responseKind: { kind } }] });

test("a cluster's APIs are followed once a chart has asked, and one that is down keeps its kinds", async () => {
  const server = await startFaultServer();
  const [client, stop] = [await ClusterClient.connect(server), new AbortController()];
  try {
    const input = await ClusterInput.read(client, [{ kind: Widget }], { timings: { schemaRefreshMs: 5 } });
    expect(input.capabilities.current).toBeUndefined();
    server.routes['/version'] = json({ major: '1', minor: '34', gitVersion: 'v1.34.3' });
    server.routes['/api'] = json({ items: [group(undefined, serving('Pod'))] });
    server.routes['/apis'] = json({ items: [group('a.io', serving('A'))] });
    await input.capabilities.read();
    const apis = ['a.io/v1', 'a.io/v1/A', 'v1', 'v1/Pod'];
    expect(input.capabilities.current).toMatchObject({ version: 'v1.34.3', apis });

    void input.watch(stop.signal);
    server.routes['/apis'] = json({ items: [group('a.io', { freshness: 'Stale' }), group('w.io', {})] });
    await eventually(() => expect(input.capabilities.current.apis).toEqual([...apis, 'w.io/v1']));
  } finally {
    stop.abort();
    client.close();
    server.stop();
  }
});

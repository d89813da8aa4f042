import { ApiObject } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import {
  ConfigMap,
  defineAggregate,
  Deployment,
  failed,
  FinalizerPatch,
  Namespace,
  removeOutput,
  Secret,
  Service,
  waiting,
} from '../../src';
import { emit, namespace, widget, widgets, World } from './world';

const configMap = (name, data, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'shop', ...metadata },
  data,
});
const A = 'Widget/shop/a';

describe('recorded lookups', () => {
  test('editing one of many sources runs one and changes one file', async () => {
    const world = new World(widgets()).put(...Array.from({ length: 2000 }, (_, i) => widget(`w${i}`)));
    await world.round();
    expect(await world.put(widget('w7', { value: 'new' })).round()).toMatchObject({
      ran: ['Widget/shop/w7'],
      changes: ['changed ConfigMap/shop/w7'],
    });
  });

  test('a new resourceVersion runs nothing', async () => {
    const world = new World(widgets()).put(widget('a'));
    await world.round();
    expect(await world.put(widget('a')).round()).toMatchObject({ ran: [], changes: [] });
  });

  test('a miss is recorded, so the source runs when the object appears', async () => {
    const synth = async (scope, source, cluster) => {
      const found = await cluster.get(ConfigMap, { name: source.spec.needs });
      if (!found) return waiting('Dependency', 'not yet');
      emit(scope, ConfigMap, source.metadata.name, { data: found.data });
    };
    const world = new World(widgets({ synth })).put(widget('a', { needs: 'x' }), widget('b', { needs: 'y' }));
    await world.round();
    expect(await world.put(configMap('x', { k: '1' })).round()).toMatchObject({
      ran: [A],
      changes: ['added ConfigMap/shop/a'],
    });
  });

  test('a list runs again only for objects that match it now or matched it before', async () => {
    const synth = async (_scope, source, cluster) => {
      await cluster.list(ConfigMap, { namespace: 'shop', selector: { matchLabels: { for: source.metadata.name } } });
    };
    const world = new World(widgets({ synth })).put(widget('a'), widget('b'), widget('c'));
    await world.round();
    expect((await world.put(configMap('x', {}, { labels: { for: 'a' } })).round()).ran).toEqual([A]);
    expect((await world.put(configMap('x', {}, { labels: { for: 'b' } })).round()).ran).toEqual([A, 'Widget/shop/b']);
    expect((await world.put(configMap('y', {}, { labels: { for: 'a' }, namespace: 'far' })).round()).ran).toEqual([]);
  });

  test('a list is sorted, in whatever order its objects came', async () => {
    const synth = async (_scope, _source, cluster) =>
      waiting('Listed', (await cluster.list(ConfigMap)).map(({ metadata }) => metadata.name).join());
    const world = new World(widgets({ synth })).put(widget('a'), configMap('y'), configMap('z'), configMap('x'));
    expect((await world.round()).outcomes[A].message).toBe('x,y,z');
  });

  test('a source runs at the time that it asked for, and not before', async () => {
    const world = new World(widgets({ synth: (_s, _w, cluster) => cluster.runAgainAt(new Date('2030-02-01')) }));
    await world.put(widget('a')).round();
    expect((await world.round({ now: new Date('2030-01-31') })).ran).toEqual([]);
    expect((await world.round({ now: new Date('2030-02-01') })).ran).toEqual([A]);
  });

  test('a generator cannot change what the others see', async () => {
    const world = new World(widgets({ synth: (_scope, source) => void (source.spec.value = 'mine') })).put(widget('a'));
    expect((await world.round()).outcomes[A].message).toMatch(/not extensible|read only/);
  });
});

describe('outcomes', () => {
  const endings = { waiting: waiting('Later', 'later'), failed: failed('Wrong', 'wrong'), skipped: removeOutput() };
  const synth = (scope, { spec }) => {
    emit(scope, ConfigMap, spec.end ? 'second' : 'first');
    return endings[spec.end];
  };

  test.each([
    ['waiting', ['added ConfigMap/shop/second']],
    ['failed', []],
    ['skipped', ['removed ConfigMap/shop/first']],
  ])('%s changes %j', async (end, changes) => {
    const world = new World(widgets({ synth })).put(widget('a'));
    await world.round();
    expect(await world.put(widget('a', { end })).round()).toMatchObject({
      changes,
      outcomes: { [A]: { outcome: end } },
    });
  });

  test('a source that throws or hangs keeps its output, also after a restart, and the rest go on', async () => {
    const plain = widgets();
    const hanging = widgets({
      synth: (scope, source) => (source.spec.hang ? new Promise(() => {}) : plain.synth(scope, source)),
    });
    const world = new World(hanging, { settings: { generatorTimeoutMs: 200 } }).put(
      widget('a'),
      widget('b'),
      widget('c'),
    );
    await world.round();
    world.put(widget('a', { broken: true }), widget('b', { hang: true }), widget('c', { value: 'new' }));
    const round = await world.restart().round();
    expect(round.changes).toEqual(['changed ConfigMap/shop/c']);
    expect(round.outcomes).toMatchObject({
      [A]: { message: 'broken on purpose' },
      'Widget/shop/b': { reason: 'TimedOut' },
    });
  });

  test("an error points at the line of the user's code", async () => {
    const { ran } = await new World(widgets()).put(widget('a', { broken: true })).plan();
    expect(ran[0].run.error.thrownAt).toMatch(/test\/engine\/world\.ts:\d+$/);
  });

  test('a source that threw is tried again later', async () => {
    let calls = 0;
    const world = new World(widgets({ synth: () => (calls++ === 0 ? Promise.reject(new Error('flaky')) : undefined) }));
    await world.put(widget('a')).round();
    expect((await world.round({ now: new Date('2030-01-01T00:01:00Z') })).outcomes[A].outcome).toBe('generated');
  });

  test('a failed read keeps the output even when the generator catches it', async () => {
    const synth = async (scope, _source, cluster) => {
      if (await cluster.list(Service).catch(() => undefined)) emit(scope, ConfigMap, 'a');
    };
    const world = new World(widgets({ synth, reads: [Service] })).put(widget('a'));
    await world.round();
    expect(await world.failReads('Service').round()).toMatchObject({
      changes: [],
      outcomes: { [A]: { reason: 'ReadFailed' } },
    });
    expect((await world.failReads('Service', false).round()).outcomes[A].outcome).toBe('generated');
  });

  test('a predicate that throws fails its source and keeps the output', async () => {
    const world = new World(widgets({ where: ({ spec }) => spec.flags.on })).put(widget('a', { flags: { on: true } }));
    await world.round();
    expect(await world.put(widget('a')).round()).toMatchObject({
      changes: [],
      outcomes: { [A]: { outcome: 'failed' } },
    });
  });

  test('the paused annotation freezes the output', async () => {
    const world = new World(widgets()).put(widget('a'));
    await world.round();
    world.put(widget('a', { value: 'new' }, { annotations: { 'cdk8s-derive/paused': '' } }));
    expect(await world.round()).toMatchObject({ changes: [], outcomes: { [A]: { reason: 'Paused' } } });
  });
});

describe('parts', () => {
  const fanOut = widgets({
    reads: [Namespace],
    crossNamespace: true,
    parts: (_source, cluster) => cluster.list(Namespace, { selector: { matchLabels: { copy: 'yes' } } }),
    synth(scope, _source, _cluster, { metadata }) {
      if (metadata.labels.broken) throw new Error('no');
      emit(scope, ConfigMap, 'copy', { data: metadata.labels }, { namespace: metadata.name });
    },
  });
  const target = (name, labels = {}) => namespace(name, { labels: { copy: 'yes', ...labels } });

  test('each runs, fails and goes on its own', async () => {
    const world = new World(fanOut).put(widget('a'), target('x'), target('y'), target('z'));
    await world.round();
    expect(await world.put(target('x', { broken: 'yes' }), target('y', { v: '2' })).round()).toMatchObject({
      ran: [A, `${A} (x)`, `${A} (y)`],
      changes: ['changed ConfigMap/y/copy'],
      outcomes: { [`${A} (x)`]: { outcome: 'failed' }, [`${A} (z)`]: { outcome: 'generated' } },
    });
  });

  test("the source's result says which part it waits for", async () => {
    const world = new World(fanOut).put(widget('a'), target('x', { broken: 'yes' }));
    const [{ result }] = await world.states((await world.round()).plan);
    expect(result).toMatchObject({ outcome: 'generated', applied: false, reason: 'Error', message: 'x: no' });
  });

  test('a patch is made once for the source, even with no parts, and is refused in a part', async () => {
    const hold = (scope, target) => new FinalizerPatch(scope, 'hold', { target, finalizer: 'example.com/hold' });
    const round = (props) =>
      new World(widgets({ finalizers: ['example.com/hold'], ...props }))
        .put(widget('a'), namespace('cdk8s-derive'))
        .round();
    const whole = await round({ parts: (source, _cluster, scope) => hold(scope, source) && [] });
    expect(whole.changes).toEqual([expect.stringMatching(/^added ConfigMap\/cdk8s-derive\/widget-a-/)]);
    const inPart = await round({ parts: () => ['x'], synth: hold });
    expect(inPart.outcomes[`${A} (x)`].message).toContain('construct it in "parts"');
  });

  test('deleting one of three namespaces removes only its files', async () => {
    const world = new World(fanOut).put(widget('a'), target('x'), target('y'), target('z'));
    await world.round();
    expect((await world.delete(target('y')).round()).changes).toEqual(['removed ConfigMap/y/copy']);
  });
});

describe('what a generator may do', () => {
  const messageOf = async (props) => (await new World(widgets(props)).put(widget('a')).round()).outcomes[A].message;

  test.each([
    ['reads an undeclared kind', (_s, _w, c) => c.get(Service, { name: 'x' }), /reads Service .* add it to "reads"/],
    ['emits an undeclared kind', (s) => emit(s, Service, 'x'), /emits Service .* add it to "creates"/],
    ['emits elsewhere', (s) => emit(s, ConfigMap, 'x', {}, { namespace: 'kube-system' }), /crossNamespace: true/],
    ['emits a cluster-scoped object', (s) => emit(s, Namespace, 'x'), /crossNamespace: true/],
    ['reads a Secret elsewhere', (_s, _w, c) => c.get(Secret, { name: 'x', namespace: 'far' }), /crossNamespace: true/],
    ['lists all Secrets', (_s, _w, c) => c.list(Secret), /every namespace/],
    ['emits a bad name', (s) => emit(s, ConfigMap, '../../x'), /metadata\.name .* is not valid/],
    ['emits what Flux cannot build', (s) => emit(s, ConfigMap, 'x', { data: { k: 'a\u0090' } }), /data\.k .* U\+0090/],
    ['emits too large an object', (s) => emit(s, ConfigMap, 'x', { more: 'x'.repeat(2e6) }), /etcd takes/],
    ['emits too many objects', (s) => Array.from({ length: 10_001 }, (_, i) => emit(s, ConfigMap, `x${i}`)), /10000/],
    [
      'emits one object twice',
      (s) => [emit(s, ConfigMap, 'x'), emit(s, ConfigMap, 'x', {}, { namespace: 'shop' })],
      /twice/,
    ],
  ])('it fails when it %s', async (_what, synth, message) => {
    expect(await messageOf({ synth, reads: [Secret], creates: [ConfigMap, Namespace] })).toMatch(message);
  });

  test('it cannot emit its own source', async () => {
    const generator = widgets({ for: ConfigMap, adopt: () => true, synth: (scope) => emit(scope, ConfigMap, 'a') });
    const { outcomes, changes } = await new World(generator).put(configMap('a', {})).round();
    expect([outcomes['ConfigMap/shop/a'].message, changes]).toEqual([expect.stringMatching(/the source itself/), []]);
  });
});

describe('what is written', () => {
  const outputOf = async (props, source = widget('a'), ...more) => {
    const world = new World(widgets(props)).put(source, ...more);
    expect((await world.round()).outcomes[A].message).toBe('');
    return world.output();
  };

  test('any legal key works, in any construct', async () => {
    const data = JSON.parse('{"constructor":"a","__proto__":"b","y":"0o17"}');
    const synth = (scope) =>
      new ApiObject(scope, 'x', {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { labels: { constructor: 'c' } },
        data,
      });
    const [object] = await outputOf({ synth });
    expect(Object.entries(object.data).sort()).toEqual(Object.entries(data).sort());
    expect(Object.entries(object.metadata.labels)).toEqual([['constructor', 'c']]);
  });

  test('names that cdk8s makes up differ between sources, and survive a renaming of the generator', async () => {
    const props = {
      creates: [Deployment],
      synth: (scope) => new kplus.Deployment(scope, 'web', { containers: [{ image: 'web' }] }),
    };
    const world = new World(widgets(props)).put(widget('a'), widget('b'));
    const { changes } = await world.round();
    expect(new Set(changes).size).toBe(2);
    const renamed = await world.restart(widgets({ ...props, name: 'gadgets', formerNames: ['widgets'] })).round();
    expect(renamed.changes).toEqual(changes.map((change) => change.replace('added', 'changed')));
  });

  test("the appliers' keys are left out unless they are declared", async () => {
    const annotations = { 'argocd.argoproj.io/tracking-id': 'x', 'argocd.argoproj.io/sync-wave': '1', note: 'n' };
    const labels = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled', 'app.kubernetes.io/instance': 'x', team: 't' };
    const synth = (scope, { metadata }) => emit(scope, ConfigMap, 'x', {}, { ...metadata, name: 'x' });
    const [{ metadata }] = await outputOf(
      { synth, applierKeys: ['argocd.argoproj.io/sync-wave'] },
      widget('a', {}, { annotations, labels }),
    );
    expect(metadata.labels).toEqual({ team: 't', 'app.kubernetes.io/instance': 'x' });
    expect(Object.keys(metadata.annotations).filter((key) => /argo|note/.test(key))).toEqual([
      'argocd.argoproj.io/sync-wave',
      'note',
    ]);
  });

  test.each([
    ['10.0.0.7', {}],
    ['None', { clusterIP: 'None', clusterIPs: ['None'] }],
  ])('a copy of a live Service with cluster IP %s has nothing that was allocated', async (clusterIP, kept) => {
    const live = {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web', namespace: 'shop', uid: 'u', generation: 2 },
      spec: { clusterIP, clusterIPs: [clusterIP], ports: [{ port: 80, nodePort: 30080 }] },
      status: { loadBalancer: {} },
    };
    const synth = async (scope, _source, cluster) => {
      const { metadata, ...rest } = await cluster.get(Service, { name: 'web' });
      emit(scope, Service, 'copy', rest, { ...metadata, name: 'copy' });
    };
    const [{ metadata, ...copy }] = await outputOf({ synth, creates: [Service] }, widget('a'), live);
    expect(copy).toEqual({ apiVersion: 'v1', kind: 'Service', spec: { ...kept, ports: [{ port: 80 }] } });
    expect(Object.keys(metadata).sort()).toEqual(['annotations', 'name', 'namespace', 'ownerReferences']);
  });

  test('a node port that the generator chose stays when it reads its own Service', async () => {
    const synth = async (scope, _source, cluster) => {
      await cluster.get(Service, { name: 'a' });
      emit(scope, Service, 'a', { spec: { type: 'NodePort', ports: [{ port: 80, nodePort: 30080 }] } });
    };
    const world = new World(widgets({ synth, creates: [Service] })).put(widget('a'));
    await world.round();
    expect(await (await world.apply()).round()).toMatchObject({ ran: [A], changes: [] });
  });
});

describe('output that feeds back', () => {
  const counter = widgets({
    async synth(scope, _source, cluster) {
      const live = await cluster.get(ConfigMap, { name: 'a' });
      emit(scope, ConfigMap, 'a', { data: { count: String(Number(live?.data.count ?? 0) + 1) } });
    },
  });

  test('trips a breaker that names the field, until the source changes', async () => {
    const world = new World(counter).put(widget('a'));
    const rounds = [];
    for (let i = 0; i < 8; i++) {
      rounds.push(await world.round());
      await world.apply();
    }
    expect(rounds.flatMap(({ changes }) => changes)).toHaveLength(5);
    expect(rounds[7].outcomes[A]).toMatchObject({
      reason: 'Unsettled',
      message: expect.stringContaining('data.count of ConfigMap/shop/a'),
    });
    expect((await world.put(widget('a', { v: 2 })).round()).changes).toHaveLength(1);
  });

  test.each([
    [
      'a generator',
      widgets({ for: ConfigMap, synth: (scope, { metadata }) => emit(scope, ConfigMap, `${metadata.name}-copy`) }),
    ],
    [
      'an aggregate',
      defineAggregate({
        name: 'all',
        for: [ConfigMap],
        creates: [ConfigMap],
        share: ({ data }) => data,
        synth: (scope, shares) =>
          emit(scope, ConfigMap, 'all', { data: { all: JSON.stringify(shares) } }, { namespace: 'shop' }),
      }),
    ],
  ])('%s that is for the kind that it creates settles', async (_what, generator) => {
    const world = new World(generator).put(configMap('a', {}));
    expect((await world.round()).changes).toHaveLength(1);
    expect((await (await world.apply()).round()).changes).toEqual([]);
  });

  test('output that holds the time settles, since its arrival runs nothing', async () => {
    const synth = (scope) => emit(scope, ConfigMap, 'a', { data: { at: `${Date.now()} ${performance.now()}` } });
    const world = new World(widgets({ synth })).put(widget('a'));
    await world.round();
    expect(await (await world.apply()).round()).toMatchObject({ ran: [], changes: [] });
  });

  test("output that follows its own object's status does not trip it", async () => {
    const synth = async (scope, _source, cluster) => {
      emit(scope, Service, 'a', { spec: { ports: [{ port: 80 }] } });
      emit(scope, ConfigMap, 'a', { data: { seen: String((await cluster.get(Service, { name: 'a' }))?.status?.n) } });
    };
    const world = new World(widgets({ synth, creates: [Service, ConfigMap] })).put(widget('a'));
    await world.round();
    const [, service] = await world.output();
    for (let n = 0; n < 8; n++)
      expect((await world.put({ ...service, status: { n } }).round()).changes).toHaveLength(1);
  });
});

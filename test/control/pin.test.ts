import { z } from 'zod';
import {
  ConfigMap,
  defineAggregate,
  defineCrd,
  defineGenerator,
  defineKind,
  Deployment,
  Job,
  MetadataPatch,
  PersistentVolumeClaim,
  retain,
  rollout,
  Secret,
  TargetCluster,
  waiting,
} from '../../src/index';
import { readControl } from '../../src/output/records/control';
import { markerText } from '../../src/output/records/marker';
import { emit } from '../engine/world';
import { Bench, noCluster } from './bench';

const App = defineKind({ apiVersion: 'example.com/v1', kind: 'App', plural: 'apps' });
const Team = defineKind({ apiVersion: 'example.com/v1', kind: 'Team', plural: 'teams' });
const ref = (name) => ({ name, namespace: 'shop' });
const source = ({ apiVersion, kind }, name, spec = {}) => ({ apiVersion, kind, metadata: ref(name), spec });
const app = (name, spec) => source(App, name, spec);
const pods = (image) => ({ spec: { template: { spec: { containers: [{ name: 'main', image }] } } } });
const volume = (storage) => ({ spec: { resources: { requests: { storage } } } });
const imageOf = (bench, name) => bench.live(Deployment, ref(name))?.spec.template.spec.containers[0].image;
const valuesOf = (bench, name) =>
  Object.fromEntries(Object.entries(bench.live(Secret, ref(name)).data).map(([key, value]) => [key, atob(value)]));

const apps = (synth, props = {}) =>
  defineGenerator({
    name: 'apps',
    for: App,
    creates: [ConfigMap, Deployment, Job, PersistentVolumeClaim, Secret],
    recreates: [Job],
    synth: (scope, { metadata, spec }, cluster) => synth(scope, metadata.name, spec, cluster),
    ...props,
  });

/** A migration, a password, a volume that grows, and a ConfigMap that is named after the release. */
const release = (n, props) =>
  apps(async (scope, name, spec, cluster) => {
    const password = await cluster.keepSecret({ name, key: 'password', version: spec.password });
    emit(scope, Secret, name, { stringData: { password, url: `db://app:${password}@host-${n}` } });
    emit(scope, PersistentVolumeClaim, name, volume(`${n}Gi`));
    const migration = emit(scope, Job, `${name}-migrate`, pods(`migrate:${n}${spec.tag ?? ''}`));
    if (!(await cluster.isHealthy(migration))) return waiting('Migrating', 'It migrates.');
    emit(scope, ConfigMap, `${name}-${n}`);
    emit(scope, Deployment, name, pods(`app:${n}${spec.tag ?? ''}`));
  }, props);

const simple = (n, props) =>
  apps((scope, name, spec) => {
    emit(scope, ConfigMap, `${name}-${n}`);
    emit(scope, Deployment, name, pods(`app:${n}${spec.tag ?? ''}`));
  }, props);

/** The first release and its commit, and then the second. */
async function released(first, second, { applier, sources = [app('web')] } = {}) {
  const bench = new Bench(first, applier).apply(...sources);
  const good = await bench.commit();
  await bench.restart(second).settle();
  return { bench, good };
}

describe.each(['argo-cd', 'flux'])('under %s', (applier) => {
  test.each(['generator/apps', 'app/web'])(
    'a pin of %s takes a release back, and neither it nor its end runs a Job or changes a password',
    async (target) => {
      const { bench, good } = await released(release(1), release(2), { applier });
      const [{ password }, after] = [valuesOf(bench, 'web'), new Map(bench.files)];
      expect(bench.jobRuns).toHaveLength(2);

      const notes = await bench.pin(target, good);
      expect(notes).toContain('so that no Job runs again: Job/shop/web-migrate.');
      expect(notes).toContain('for their data: PersistentVolumeClaim/shop/web.');
      expect((await bench.settle()).held).toEqual([]);
      expect(bench.derived().filter((name) => name.startsWith('ConfigMap'))).toEqual(['ConfigMap/web-1']);
      expect(imageOf(bench, 'web')).toBe('app:1');
      expect(valuesOf(bench, 'web')).toEqual({ password, url: `db://app:${password}@host-1` });
      expect(bench.live(PersistentVolumeClaim, ref('web')).spec).toEqual(volume('2Gi').spec);

      bench.resume(target);
      expect((await bench.restart().settle()).held).toEqual([]);
      const manifests = (files) => [...files].filter(([path]) => path.endsWith('.yaml')).sort();
      expect(manifests(bench.files)).toEqual(manifests(after));
      expect(bench.jobRuns).toHaveLength(2);
    },
  );

  test('a workload that had an autoscaler then keeps the replicas that it has now', async () => {
    const Autoscaler = defineKind({
      ...{ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
      plural: 'horizontalpodautoscalers',
    });
    const scaled = (n, replicas) =>
      apps(
        (scope, name) => {
          emit(scope, Deployment, name, { spec: { ...pods(`app:${n}`).spec, replicas } });
          if (!replicas) emit(scope, Autoscaler, name, { spec: { scaleTargetRef: { kind: 'Deployment', name } } });
        },
        { creates: [Deployment, Autoscaler], recreates: [] },
      );
    const { bench, good } = await released(scaled(1), scaled(2, 8), { applier });
    expect(await bench.pin('app/web', good)).toContain(
      'do not return: Deployment/shop/web and HorizontalPodAutoscaler',
    );
    await bench.settle();
    expect([bench.derived(), imageOf(bench, 'web')]).toEqual([['Deployment/web'], 'app:1']);
    expect(bench.live(Deployment, ref('web')).spec.replicas).toBe(8);
  });

  test('what came since goes only once what it replaced is back and healthy', async () => {
    const named = (n) => apps((scope, name) => void emit(scope, Deployment, `${name}-${n}`, pods('app')));
    const { bench, good } = await released(named(1), named(2), { applier });
    await bench.pin('generator/apps', good);
    await bench.run();
    expect(bench.derived()).toEqual(['Deployment/web-1', 'Deployment/web-2']);
    await bench.settle();
    expect(bench.derived()).toEqual(['Deployment/web-1']);
    expect(bench.live(Deployment, ref('web-1')).metadata.ownerReferences).toMatchObject([{ name: 'web' }]);
  });

  test('a pin that is refused is taken back whole, and removes nothing', async () => {
    const { bench, good } = await released(simple(1), simple(2), { applier });
    bench.refuse(Deployment, ref('web'), (object) =>
      JSON.stringify(object).includes('app:1') ? 'too old' : undefined,
    );
    await bench.pin('generator/apps', good);
    await bench.settle();
    expect(imageOf(bench, 'web')).toBe('app:2');
    expect(bench.live(ConfigMap, ref('web-2')).metadata.ownerReferences).toHaveLength(1);
  });

  test('a release that was refused in part is rolled back, removals included', async () => {
    const bench = new Bench(simple(1), applier).apply(app('web'));
    const good = await bench.commit();
    await bench.restart(simple(2)).settle();
    bench.refuse(Deployment, ref('web'), (object) =>
      JSON.stringify(object).includes('app:3') ? 'too new' : undefined,
    );
    await bench.restart(simple(3)).settle();
    await bench.pin('generator/apps', good);
    await bench.settle();
    expect([imageOf(bench, 'web'), bench.derived()]).toEqual(['app:1', ['ConfigMap/web-1', 'Deployment/web']]);
  });

  test('a target cluster is rolled back too, and keeps what came since until the rest is healthy', async () => {
    const remote = (n) =>
      apps(
        (scope, name) =>
          void emit(new TargetCluster(scope, 'eu', { name: 'eu' }), Deployment, `${name}-${n}`, pods('app')),
        { targetClusters: ['eu'] },
      );
    const inEu = (n) => ({ ...ref(`web-${n}`), cluster: 'eu' });
    const { bench, good } = await released(remote(1), remote(2), { applier });
    const live = () => [1, 2].filter((n) => bench.live(Deployment, inEu(n)));
    await bench.setHealthy(Deployment, inEu(2)).run();
    await bench.pin('generator/apps', good);
    await bench.run();
    expect(live()).toEqual([1, 2]);
    await bench.setHealthy(Deployment, inEu(1)).run();
    expect(live()).toEqual([1]);
  });
});

test('data and Jobs that came since stay, and a Job that has gone does not return', async () => {
  const second = apps(async (scope, name, _spec, cluster) => {
    emit(scope, PersistentVolumeClaim, name, volume('1Gi'));
    emit(scope, Secret, name, { stringData: { key: await cluster.keepSecret({ name, key: 'key' }) } });
    emit(scope, Secret, 'plain', { stringData: { key: 'value' } });
    retain(emit(scope, ConfigMap, 'retained'));
    emit(scope, Job, 'second', pods('job'));
  });
  const { bench, good } = await released(
    apps((scope) => void emit(scope, Job, 'first', pods('job'))),
    second,
  );
  await bench.pin('generator/apps', good);
  await bench.settle();
  expect(bench.derived()).toEqual(['ConfigMap/retained', 'Job/second', 'PersistentVolumeClaim/web', 'Secret/web']);
  expect(bench.jobRuns).toEqual(['first', 'second']);
});

test('more removals than the guard allows need no approval', async () => {
  const sources = Array.from({ length: 12 }, (_, i) => app(`web-${i}`));
  const bench = new Bench(apps((scope, name) => void emit(scope, Deployment, name, pods('app:1')))).apply(...sources);
  const good = await bench.commit();
  await bench.restart(simple(2)).settle();
  await bench.pin('generator/apps', good);
  expect((await bench.settle()).held).toEqual([]);
  expect(bench.derived()).toHaveLength(12);
});

test('a removal of data that waits for approval is not carried out under a pin', async () => {
  const withVolume = apps((scope, name) => void emit(scope, PersistentVolumeClaim, name, volume('1Gi')));
  const { bench, good } = await released(withVolume, simple(2));
  await bench.pin('generator/apps', good);
  expect((await bench.settle()).held).toEqual([]);
  expect(bench.derived()).toEqual(['PersistentVolumeClaim/web']);
});

describe('the sources of a generator', () => {
  async function changed() {
    const sources = ['plain', 'edited', 'deleted', 'recreated'].map((name) => app(name));
    const { bench, good } = await released(simple(1), simple(2), { sources });
    await bench.delete(app('deleted'), app('recreated')).settle();
    bench.cluster.send(app('edited', { tag: '-mine' }), { manager: 'tenant', method: 'server-side' });
    await bench.apply(app('new'), app('recreated')).settle();
    return { bench, good };
  }

  test.each([
    ['with', undefined],
    ['without', noCluster],
  ])('%s a cluster to ask, a new one keeps its output and a deleted one gets none', async (_, find) => {
    const { bench, good } = await changed();
    expect(await bench.pin('generator/apps', good, { find })).toMatch(/keep what they have: App\/shop\/new\./);
    expect([...bench.files.keys()].filter((path) => path.includes('deleted'))).toEqual([]);
    await bench.settle();
    const images = ['plain', 'edited', 'recreated', 'new'].map((name) => imageOf(bench, name));
    expect(images).toEqual(['app:1', 'app:1', 'app:1', 'app:2']);
    const [{ uid }] = bench.live(ConfigMap, ref('recreated-1')).metadata.ownerReferences;
    expect(uid).toBe(bench.live(App, ref('recreated')).metadata.uid);
  });

  test('those whose own edits are taken back are named, or else it says that it cannot tell', async () => {
    const [asked, unasked] = [await changed(), await changed()];
    expect(await asked.bench.pin('generator/apps', asked.good)).toContain(
      'edited since in these sources: App/shop/edited and App/shop/recreated.',
    );
    expect(await unasked.bench.pin('generator/apps', unasked.good, { find: noCluster })).toContain(
      'Only the cluster can say which: there is no kubeconfig',
    );
  });

  test('one that the release has left without output gets it back, if the cluster has it', async () => {
    const { bench, good } = await released(simple(1), simple(2, { where: () => false }));
    expect(await bench.pin('generator/apps', good, { find: noCluster })).toContain('may have been deleted');
    await expect(bench.pin('app/web', good, { find: noCluster })).rejects.toThrow('pass --kubeconfig');
    await bench.pin('generator/apps', good);
    await bench.settle();
    expect(imageOf(bench, 'web')).toBe('app:1');
  });

  test('one that is deleted cannot be pinned, and one that is deleted under a pin takes its objects along', async () => {
    const { bench, good } = await released(simple(1), simple(2));
    await bench.pin('generator/apps', good);
    await bench.delete(app('web')).settle();
    expect(bench.derived()).toEqual([]);
    await expect(bench.pin('app/web', good)).rejects.toThrow('App/shop/web has been deleted');
  });

  test('one with a pause of its own stays as it is, and so does a paused object', async () => {
    const { bench, good } = await released(simple(1), simple(2), { sources: [app('a'), app('b')] });
    bench.pause('app/a', 'deployment/b');
    expect(await bench.pin('generator/apps', good)).toContain('stay as they are: App/shop/a and Deployment/shop/b.');
    await bench.settle();
    expect([imageOf(bench, 'a'), imageOf(bench, 'b')]).toEqual(['app:2', 'app:2']);
  });

  test('a pin of one leaves the others to follow the release', async () => {
    const { bench, good } = await released(simple(1), simple(2), { sources: [app('a'), app('b')] });
    await bench.pin('app/a', good);
    await bench.restart(simple(3)).settle();
    expect([imageOf(bench, 'a'), imageOf(bench, 'b')]).toEqual(['app:1', 'app:3']);
  });
});

test('a source is ready again once a pin has taken back a release whose migration failed', async () => {
  const Site = defineCrd({ apiVersion: 'example.com/v1', kind: 'App', spec: z.looseObject({}) });
  const bench = new Bench(release(1, { for: Site })).apply(app('web'));
  const good = await bench.commit();
  await bench.restart(release(2, { for: Site })).run();
  await bench.patch(Job, ref('web-migrate'), { status: { conditions: [{ type: 'Failed', status: 'True' }] } }).run();
  const ready = () => bench.live(App, ref('web')).status.conditions[0];
  expect(ready()).toMatchObject({ status: 'False', reason: 'Unhealthy' });
  await bench.pin('generator/apps', good);
  await bench.setHealthy(PersistentVolumeClaim, ref('web')).run();
  expect(ready()).toMatchObject({ status: 'True', reason: 'Paused' });
});

describe('kept values', () => {
  test('a password that was rotated since stays, with what may be made from it', async () => {
    const { bench, good } = await released(release(1), release(2), { sources: [app('web', { password: 1 })] });
    await bench.apply(app('web', { password: 2 })).settle();
    const values = valuesOf(bench, 'web');
    expect(await bench.pin('generator/apps', good)).toContain('rotated since: Secret/shop/web.');
    await bench.settle();
    expect([imageOf(bench, 'web'), valuesOf(bench, 'web')]).toEqual(['app:1', values]);
    bench.resume('generator/apps');
    await bench.settle();
    expect(valuesOf(bench, 'web')).toEqual(values);
  });

  test('a key that was renamed returns beside the new one, and leaves again without approval', async () => {
    const keyed = (key) =>
      apps(async (scope, name, _spec, cluster) => {
        const before = await cluster.previous(Secret, { name });
        const value = await cluster.keepSecret({ name, key }, () => (before ? atob(before.data.old) : 'the-password'));
        emit(scope, Secret, name, { stringData: { [key]: value } });
      });
    const { bench, good } = await released(keyed('old'), keyed('new'));
    await bench.pin('generator/apps', good);
    await bench.settle();
    expect(valuesOf(bench, 'web')).toEqual({ old: 'the-password', new: 'the-password' });
    bench.resume('generator/apps');
    await bench.settle();
    expect(valuesOf(bench, 'web')).toEqual({ new: 'the-password' });
  });

  test("a Secret that returns has the present password, though that is another generator's", async () => {
    const teams = defineGenerator({
      name: 'teams',
      for: Team,
      creates: [Secret],
      async synth(scope, { spec }, cluster) {
        const password = await cluster.keepSecret({ name: 'db', key: 'password', version: spec.password });
        emit(scope, Secret, 'db', { stringData: { password } });
      },
    });
    const client = (secret) =>
      apps(
        async (scope, _name, _spec, cluster) => {
          const db = await cluster.get(Secret, { name: 'db' });
          if (!db) return waiting('NoDatabase', 'There is no database.');
          emit(scope, Secret, secret, { stringData: { url: `db://app:${atob(db.data.password)}@db` } });
        },
        { reads: [Secret] },
      );
    const sources = [app('web'), source(Team, 'a', { password: 1 })];
    const { bench, good } = await released([teams, client('old')], [teams, client('new')], { sources });
    await bench.apply(source(Team, 'a', { password: 2 })).settle();
    await bench.pin('generator/apps', good);
    await bench.settle();
    expect(valuesOf(bench, 'old')).toEqual({ url: `db://app:${valuesOf(bench, 'db').password}@db` });
  });

  test('a Secret that is named itself goes back whole, and says so', async () => {
    const bench = new Bench(release(1)).apply(app('web', { password: 1 }));
    const [good, values] = [await bench.commit(), valuesOf(bench, 'web')];
    await bench.apply(app('web', { password: 2 })).settle();
    expect(await bench.pin('secret/web', good)).toContain('Its kept values go back too.');
    await bench.settle();
    expect(valuesOf(bench, 'web')).toEqual(values);
  });
});

describe.each(['argo-cd', 'flux'])('an object that is a source, under %s,', (applier) => {
  const teams = (specs) =>
    defineGenerator({
      name: 'teams',
      for: Team,
      creates: [App],
      synth: (scope) => Object.entries(specs).forEach(([name, spec]) => emit(scope, App, name, { spec })),
    });
  const chain = (first, second, below = release(1)) =>
    released([teams(first), below], [teams(second), below], { applier, sources: [source(Team, 'a')] });

  test.each(['generator/teams', 'team/a', 'app/web'])(
    'goes back with its own output in a pin of %s, and its generator runs no Job and rotates nothing',
    async (target) => {
      const { bench, good } = await chain({ web: { tag: '-a', password: 1 } }, { web: { tag: '-b', password: 2 } });
      const values = valuesOf(bench, 'web');
      await bench.pin(target, good);
      await bench.settle();
      expect([bench.live(App, ref('web')).spec.tag, imageOf(bench, 'web')]).toEqual(['-a', 'app:1-a']);

      bench.resume(target);
      expect(readControl(bench.files).paused).toEqual([]);
      await bench.settle();
      expect([imageOf(bench, 'web'), valuesOf(bench, 'web')]).toEqual(['app:1-b', values]);
      expect(bench.jobRuns).toHaveLength(2);
    },
  );

  test('stays ready, and so does the source that emits it', async () => {
    const [Crew, Site] = ['Team', 'App'].map((kind) =>
      defineCrd({ apiVersion: 'example.com/v1', kind, spec: z.looseObject({}) }),
    );
    const both = (tag) => [{ ...teams({ web: { tag } }), for: Crew, creates: [Site] }, simple(1, { for: Site })];
    const { bench, good } = await released(both('-a'), both('-b'), { applier, sources: [source(Team, 'a')] });
    await bench.pin('generator/teams', good);
    await bench.settle();
    const ready = [bench.live(Team, ref('a')), bench.live(App, ref('web'))].map(({ status }) => status.conditions);
    expect(ready).toMatchObject([[{ status: 'True', reason: 'Paused' }], [{ status: 'True', reason: 'Paused' }]]);
  });

  test('cannot be resumed alone', async () => {
    const { bench, good } = await chain({ web: { tag: '-a' } }, { web: { tag: '-b' } });
    await bench.pin('generator/teams', good);
    expect(() => bench.resume('app/web')).toThrow('App/shop/web is pinned with generator/teams; resume that');
  });

  test.each([
    ['stays if its output holds data', release(1), true],
    ['goes with its output otherwise', simple(1), false],
  ])('and came since, %s', async (_, below, stays) => {
    const { bench, good } = await chain({ web: {} }, { web: {}, later: {} }, below);
    await bench.pin('generator/teams', good);
    await bench.settle();
    expect(['App/later', 'Deployment/later'].map((name) => bench.derived().includes(name))).toEqual([stays, stays]);
  });
});

describe('an aggregate', () => {
  const index = (prefix) =>
    defineAggregate({
      name: 'index',
      for: [App],
      creates: [ConfigMap],
      share: ({ metadata, spec }) => [metadata.name, spec.tag],
      synth: (scope, shares) =>
        void emit(
          scope,
          ConfigMap,
          'index',
          { data: Object.fromEntries(shares.map(({ value: [name, tag] }) => [name, prefix + tag])) },
          { namespace: 'shop' },
        ),
    });
  const sources = [app('a', { tag: '1' }), app('b', { tag: '1' })];

  test("gets a pinned source's earlier share, and the present ones of the others", async () => {
    const { bench, good } = await released(index('v'), index('v'), { sources });
    await bench.apply(app('a', { tag: '2' }), app('b', { tag: '2' })).settle();
    await bench.pin('app/a', good);
    await bench.settle();
    expect(bench.live(ConfigMap, ref('index')).data).toEqual({ a: 'v1', b: 'v2' });
  });

  test('goes back as a whole, and names the sources that this leaves out or brings back', async () => {
    const { bench, good } = await released(index('v'), index('w'), { sources });
    await bench
      .delete(app('b'))
      .apply(app('c', { tag: '1' }))
      .settle();
    expect(await bench.pin('generator/index', good)).toMatch(/came later: App\/shop\/c\.\n.*left it: App\/shop\/b\./);
    await bench.settle();
    expect(bench.live(ConfigMap, ref('index')).data).toEqual({ a: 'v1', b: 'v1' });
  });
});

test('a second pin takes the place of the first, in either direction', async () => {
  const { bench, good } = await released(simple(1), simple(2));
  const second = await bench.commit();
  await bench.restart(simple(3)).settle();
  for (const [past, n] of [
    [good, 1],
    [second, 2],
    [good, 1],
  ]) {
    await bench.pin('generator/apps', past);
    await bench.settle();
    expect([imageOf(bench, 'web'), bench.derived()]).toEqual([`app:${n}`, [`ConfigMap/web-${n}`, 'Deployment/web']]);
  }
  const files = new Map(bench.files);
  await bench.pin('generator/apps', good);
  expect(bench.files).toEqual(files);
});

test('output from before a rename comes back under the present name, and needs that to be a former name', async () => {
  const { bench, good } = await released(simple(1, { name: 'old' }), simple(2, { formerNames: ['old'] }));
  await bench.pin('generator/apps', good);
  const { warnings } = await bench.restart(simple(2)).settle();
  expect([imageOf(bench, 'web'), warnings]).toEqual(['app:1', []]);
  for (const target of ['generator/apps', 'app/web'])
    await expect(bench.pin(target, good)).rejects.toThrow('formerNames');
});

test('a finalizer, its witness and a patch stay, and what returns gets no owner that would skip the last step', async () => {
  const patching = apps(
    (scope, name) => {
      emit(scope, Deployment, name, pods('app:2'));
      new MetadataPatch(scope, 'patch', { target: bench.live(App, ref('web')), labels: { release: 'two' } });
    },
    { finalize() {}, patches: [App] },
  );
  const bench = new Bench(simple(1)).apply(app('web'));
  const good = await bench.commit();
  await bench.restart(patching).settle();
  const before = bench.derived();
  expect(await bench.pin('generator/apps', good)).toContain('The patches in these carriers stay');
  await bench.settle();
  expect(bench.derived()).toEqual([...before, 'ConfigMap/web-1'].sort());
  expect(bench.live(App, ref('web')).metadata).toMatchObject({
    finalizers: ['cdk8s-derive/apps'],
    labels: { release: 'two' },
  });
  expect(bench.live(ConfigMap, ref('web-1')).metadata.ownerReferences).toBeUndefined();
});

test('a roll-out stands still under a pin', async () => {
  const rolling = rollout({ from: simple(1), to: simple(2), waves: [{ percent: 50 }], soak: '1m' });
  const sources = ['a', 'b', 'c', 'd'].map((name) => app(name));
  const { bench, good } = await released(simple(1), rolling, { sources });
  const images = () => new Set(sources.map(({ metadata }) => imageOf(bench, metadata.name)));
  expect(images()).toContain('app:2');
  await bench.pin('generator/apps', good);
  await bench.settle();
  await bench.advance(3_600_000).settle();
  expect(images()).toEqual(new Set(['app:1']));
});

test('an object that the applier passes over stays so if the pin has nothing else for it', async () => {
  const steady = (n) =>
    apps((scope, name) => {
      emit(scope, Deployment, name, pods('app'));
      emit(scope, ConfigMap, `${name}-${n}`);
    });
  const { bench, good } = await released(steady(1), steady(2), { applier: 'flux' });
  await bench.refuse(Deployment, ref('web'), 'a new policy').settle();
  const path = 'shop/deployment.web.yaml';
  expect(bench.files.get(path)).toContain('IfNotPresent');
  await bench.pin('generator/apps', good);
  expect(bench.files.get(path)).toContain('IfNotPresent');
  await bench.settle();
  expect(bench.derived()).toEqual(['ConfigMap/web-1', 'Deployment/web']);
});

test.each([
  ['goes back', [], 'app:1'],
  ['stays where the applier would delete it if that were refused', ['forces'], 'app:2'],
])('an object of a protected kind %s', async (_, hazards, image) => {
  const guard = { protectedKinds: [Deployment] };
  const { bench, good } = await released(simple(1, { guard }), simple(2, { guard }));
  bench.files.set('.cdk8s-derive', markerText('scenario', 1, { hazards }));
  await bench.pin('generator/apps', good);
  await bench.settle();
  expect(imageOf(bench, 'web')).toBe(image);
});

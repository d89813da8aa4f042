// The habits in which the simulated Argo CD and Flux differ, and those that they share.
import { neverPruned } from '../../src/appliers/retention';
import { passedOver } from '../../src/appliers/steering';
import { ConfigMap, Namespace } from '../../src/index';
import { ArgoCd } from '../../src/testing/appliers/argo-cd';
import { Flux } from '../../src/testing/appliers/flux';
import { collectGarbage } from '../../src/testing/garbage-collector';
import { MemoryCluster } from '../../src/testing/memory-cluster';

const map = (name, value = '1', metadata = {}) => ({
  ...{ apiVersion: 'v1', kind: 'ConfigMap' },
  metadata: { name, namespace: 'shop', ...metadata },
  data: { value },
});
const owned = (name, uid = 'owner') =>
  map(name, '1', { ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name: 'o', uid }] });

function begin(Applier, target?) {
  const cluster = new MemoryCluster([{ kind: ConfigMap }, { kind: Namespace }], {
    now: () => new Date(0),
    collects: true,
  });
  cluster.policies.set('no 2', ({ data }) => (data?.value === '2' ? 'too much' : undefined));
  const applier = new Applier(cluster, { name: 'derived', path: 'dist', cluster: target });
  let commits = 0;
  const commit = (...manifests) => ({ id: `c${++commits}`, files: new Map(), manifests });
  const values = () =>
    Object.fromEntries([...cluster.objects.values()].map(({ metadata, data }) => [metadata.name, data?.value]));
  return { cluster, applier, commit, values, sync: (...manifests) => applier.sync(commit(...manifests)) };
}

test('Flux names its first failure, and then applies and prunes nothing', () => {
  const { applier, sync, values } = begin(Flux);
  sync(map('old'));
  sync(map('new'), map('a', '2'), map('b', '2'));
  expect(values()).toEqual({ old: '1' });
  expect(applier.verdict).toMatchObject({
    applied: 'c1',
    tried: 'c2',
    refusals: [{ name: 'a', reason: 'too much' }],
    tracked: [{ name: 'old' }],
  });
});

test('Argo CD prunes first, names every failure, and applies the rest', () => {
  const { applier, commit, sync, values } = begin(ArgoCd);
  sync(map('old'));
  const steps = applier.syncInSteps(commit(map('a', '2'), map('b', '2'), map('new')));
  steps.next();
  expect(values()).toEqual({});
  steps.next();
  expect(values()).toEqual({ new: '1' });
  expect(applier.verdict).toMatchObject({ applied: 'c1', tried: 'c2', refusals: [{ name: 'a' }, { name: 'b' }] });
});

test.each([
  [ArgoCd, { a: '1' }],
  [Flux, {}],
])('only Argo CD spares an object that has an owner: %p', (Applier, left) => {
  const { sync, values } = begin(Applier);
  sync(owned('a'));
  sync();
  expect(values()).toEqual(left);
});

test.each([
  [ArgoCd, 0],
  [Flux, 1],
])('only Flux is refused an object that has not changed: %p', (Applier, count) => {
  const { cluster, applier, sync } = begin(Applier);
  sync(map('a'));
  cluster.policies.set('nothing', () => 'no');
  sync(map('a'));
  expect(applier.verdict.refusals).toHaveLength(count);
});

describe.each([ArgoCd, Flux])('%p', (Applier) => {
  test('applies a change of owners only along with another', () => {
    const { cluster, sync } = begin(Applier);
    const owners = () => cluster.find(map('a')).metadata.ownerReferences.map(({ uid }) => uid);
    sync(owned('a', 'first'));
    sync(owned('a', 'second'));
    expect(owners()).toEqual(['first']);
    sync({ ...owned('a', 'second'), data: {} });
    expect(owners()).toEqual(['second']);
  });

  test("prunes neither an object with the never-prune marks nor somebody else's", () => {
    const { cluster, sync, values } = begin(Applier);
    cluster.apply(map('theirs'));
    sync(neverPruned(map('a')), map('b'));
    sync();
    expect(values()).toEqual({ a: '1', theirs: '1' });
  });

  test('leaves an object that it is to pass over, and prunes it when its file goes', () => {
    const { applier, sync, values } = begin(Applier);
    sync(map('a'));
    sync(passedOver(map('a', '2')));
    expect([values(), applier.verdict.refusals]).toEqual([{ a: '1' }, []]);
    sync();
    expect(values()).toEqual({});
  });

  test.each([
    [undefined, { refusals: [], outage: 'cannot apply ConfigMap/shop/a: namespaces "shop" not found' }],
    ['eu', { refusals: [{ name: 'a' }], outage: undefined }],
  ])('takes a missing namespace for a refusal only in a target cluster: %s', (target, verdict) => {
    const { cluster, applier, sync } = begin(Applier, target);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
    cluster.apply(namespace);
    cluster.delete(namespace);
    collectGarbage(cluster);
    sync(map('a'));
    expect(applier.verdict).toMatchObject(verdict);
  });
});

// The applier here is a store with real Applications or Kustomizations, whose status the test sets.
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { GitRepository, gitRepositorySpec, Kustomization, kustomizationSpec } from '../../src/appliers/flux';
import { rootSpec } from '../../src/appliers/units';
import { ConfigMap, Namespace, Secret } from '../../src/index';
import { groupKind } from '../../src/kube/objects';
import { ObjectStore } from '../../src/kube/store';
import { clusterOfPath, directoriesOf, outputPathOf } from '../../src/output/layout';
import { HEADER } from '../../src/output/provenance';
import { isOfOtherShard } from '../../src/output/shards';
import { CommitFiles } from '../../src/run/commit-files';
import { parseYaml } from '../../src/yaml/parse';
import { heardIn } from '../support/verdicts';
import { emit, namespace, newEncryption, widget, widgets, World } from './world';

const GIT = { repo: 'https://example.com/derived.git', branch: 'main' };
const PLACE = { repository: 'derived', branch: 'main', path: 'dist', sidePaths: directoriesOf('dist').slice(1) };
const SPLIT = { split: true, encrypts: false };
const SHOP = widget('a');
const CART = widget('b', {}, { namespace: 'cart' });

class Fleet extends World {
  /** The applier's objects, by kind and name. */
  appliers = new Map();
  commits = new Map();

  constructor(
    units = SPLIT,
    public applier = 'argo-cd',
    generator = widgets(),
  ) {
    super(generator, { settings: { ownerReferences: false, units } });
    this.put(namespace('cart'), SHOP, CART);
    if (applier === 'flux') this.add(GitRepository, 'derive', gitRepositorySpec('derive', GIT));
    this.addRoot();
  }

  add({ apiVersion, kind }, name, spec, status = {}) {
    this.appliers.set(`${kind}/${name}`, { apiVersion, kind, metadata: { name, namespace: 'cd' }, spec, status });
  }

  addRoot(name = 'derive-units', status = {}) {
    const spec = rootSpec(this.applier, 'derive', { ...GIT, path: 'dist-units' });
    this.add(this.applier === 'flux' ? Kustomization : Application, name, spec, status);
  }

  addPlain(name, path) {
    const unit = { ...GIT, path, prune: true };
    if (this.applier === 'flux') this.add(Kustomization, name, kustomizationSpec('derive', unit));
    else this.add(Application, name, applicationSpec(unit));
  }

  configure(units, settings = {}) {
    return this.restart(this.generators, { settings: { ...this.options.settings, ...settings, units } });
  }

  objectsOf(name) {
    return parseYaml(this.files.get(`_units/derive-${name}.yaml`), name).map(({ value }) => value);
  }

  units() {
    return [...this.files.keys()].flatMap((path) => /^_units\/derive-(.*)\.yaml$/.exec(path)?.[1] ?? []).sort();
  }

  /** The root creates, updates and prunes the units. */
  syncRoot() {
    const before = new Map(this.appliers);
    for (const [key, { metadata }] of before) if (metadata.labels) this.appliers.delete(key);
    for (const object of this.units().flatMap((name) => this.objectsOf(name))) {
      const key = `${object.kind}/${object.metadata.name}`;
      this.appliers.set(key, { ...object, status: before.get(key)?.status });
    }
  }

  /** Each unit reports that it has applied the files as they are. */
  syncUnits() {
    const revision = `commit-${this.commits.size}`;
    this.commits.set(revision, new Map(this.files));
    const status = { sync: { status: 'Synced', revision }, lastAppliedRevision: revision };
    for (const [key, object] of this.appliers) this.appliers.set(key, { ...object, status });
  }

  feedback() {
    const store = new ObjectStore();
    for (const object of this.appliers.values()) store.put(groupKind(object), object);
    const { roots, verdicts: heard } = heardIn(store, this.applier, PLACE);
    const verdicts = heard.map((verdict) => ({
      ...verdict,
      cluster: clusterOfPath(outputPathOf('dist', verdict.path) ?? ''),
      appliedFiles: this.commits.get(verdict.applied),
    }));
    return { root: 'dist', verdicts, roots, problems: [] };
  }

  round(options = {}) {
    return super.round({ feedback: this.feedback(), ...options });
  }

  async settle() {
    for (;;) {
      const { plan } = await this.round();
      this.syncRoot();
      this.syncUnits();
      await this.apply();
      if (plan.changes.length === 0 && (await this.plan({ feedback: this.feedback() })).changes.length === 0)
        return this;
    }
  }
}

describe.each(['argo-cd', 'flux'])('with %s', (applier) => {
  const kind = applier === 'flux' ? 'Kustomization' : 'Application';

  test('each namespace gets a unit, and a new process changes nothing', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    expect(fleet.units()).toEqual(['ns-cart', 'ns-shop']);
    const [{ metadata, spec }] = fleet.objectsOf('ns-shop');
    expect([metadata.namespace, spec.path ?? spec.source.path]).toEqual(['cd', expect.stringMatching(/dist\/shop$/)]);
    expect((await fleet.restart().round()).plan).toMatchObject({ changes: [], problems: [], warnings: [] });
  });

  test('units are confined once their root says by what, and not before', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    const identity = () => fleet.objectsOf('ns-shop').map(({ spec }) => spec.project ?? spec.serviceAccountName);
    expect(identity()).toEqual([applier === 'flux' ? undefined : 'default']);
    fleet.appliers.get(`${kind}/derive-units`).metadata.annotations = { 'cdk8s-derive/units-apply-as': 'ours' };
    await fleet.settle();
    expect(identity()).toEqual(['ours']);
  });

  test('a unit goes when it has applied its empty folder, and the folder when the unit has gone', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    await fleet.delete(CART).round();
    await fleet.round();
    expect([fleet.files.has('cart/configmap.b.yaml'), fleet.units()]).toEqual([false, ['ns-cart', 'ns-shop']]);
    fleet.syncUnits();
    await fleet.round();
    await fleet.round();
    expect([fleet.files.has('cart/.cdk8s-derive'), fleet.units()]).toEqual([true, ['ns-shop']]);
    fleet.syncRoot();
    await fleet.round();
    expect(fleet.files.has('cart/.cdk8s-derive')).toBe(false);
  });

  test('no unit is written while another applies its folder', async () => {
    const fleet = new Fleet(SPLIT, applier);
    fleet.addPlain('derive', 'dist');
    expect((await fleet.round()).problems).toEqual([
      expect.stringMatching(`^${kind}/cd/derive applies dist, .* delete`),
    ]);
    expect(fleet.units()).toEqual([]);
    fleet.addPlain('derive', 'dist/shop');
    await fleet.round();
    expect(fleet.units()).toEqual(['ns-cart']);
  });

  test('nothing is written for one that has been moved to the folder of units, even with the spec of a root', async () => {
    const fleet = new Fleet(SPLIT, applier);
    fleet.appliers.delete(`${kind}/derive-units`);
    fleet.addPlain('derive', 'dist-units');
    const refused = [expect.stringContaining(`${kind}/cd/derive must not apply dist-units`)];
    expect((await fleet.round()).problems).toEqual(refused);
    fleet.addRoot('derive', {
      resources: [{ kind: 'ConfigMap' }],
      inventory: { entries: [{ id: 'shop_a__ConfigMap' }] },
    });
    expect((await fleet.round()).problems).toEqual(refused);
    expect([...fleet.files.keys()].filter((path) => path.startsWith('_units'))).toEqual([]);
  });

  test('buckets take over when the old units have left the cluster, and each has the verdict on its folders', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    await fleet.configure({ ...SPLIT, buckets: 1 }).round();
    await fleet.round();
    expect(fleet.units()).toEqual([]);
    await fleet.settle();
    expect(fleet.units()).toEqual(['bucket-1-of-1']);
    expect(fleet.feedback().verdicts[0].folders).toEqual(['dist/cart', 'dist/shop']);
    await fleet.delete(CART).settle();
    expect(fleet.feedback().verdicts[0].folders).toEqual(['dist/shop']);
  });

  test('a unit that would take its objects along stays until that is undone', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    const { metadata, spec } = fleet.appliers.get(`${kind}/derive-ns-cart`);
    if (applier === 'flux') spec.deletionPolicy = 'Delete';
    else metadata.finalizers = ['resources-finalizer.argocd.argoproj.io/background'];
    const { problems } = await fleet.configure({ ...SPLIT, buckets: 1 }).round();
    expect([fleet.units(), problems]).toEqual([['ns-cart'], [expect.stringMatching(/along; run kubectl -n cd patch/)]]);
    expect((await fleet.settle()).units()).toEqual(['bucket-1-of-1']);
  });

  test('the units stay without --split until the whole output is applied, and outliving their root is reported', async () => {
    const fleet = await new Fleet(SPLIT, applier).settle();
    const { plan } = await fleet.configure({ split: false }).round();
    expect(plan).toMatchObject({ changes: [], problems: [expect.stringContaining('pass --split namespace')] });
    fleet.addPlain('derive', 'dist');
    fleet.appliers.delete(`${kind}/derive-units`);
    await fleet.round();
    expect((await fleet.round()).problems).toEqual([expect.stringContaining('-l cdk8s-derive/root=derive-units')]);
    await fleet.settle();
    expect([...fleet.files.keys()].sort()).toEqual(['.cdk8s-derive', 'cart/configmap.b.yaml', 'shop/configmap.a.yaml']);
  });
});

test('under a root with another name, the old units are reported, and the new ones wait for them to go', async () => {
  const fleet = await new Fleet().settle();
  fleet.appliers.delete('Application/derive-units');
  fleet.addRoot('derive-new-units');
  await fleet.round();
  const { problems } = await fleet.round();
  expect([fleet.units(), problems]).toEqual([[], [expect.stringContaining('-l cdk8s-derive/root=derive-units')]]);
  expect((await fleet.settle()).units()).toEqual(['new-ns-cart', 'new-ns-shop']);
});

test('a verdict on an earlier empty folder does not end a unit', async () => {
  const fleet = await new Fleet().settle();
  await fleet.delete(CART).round();
  fleet.syncUnits();
  await fleet.put(CART).round();
  await fleet.delete(CART).round();
  await fleet.round();
  expect(fleet.units()).toContain('ns-cart');
});

test('a unit that cannot prune keeps its place through a move, says so, and goes with its folder', async () => {
  const fleet = await new Fleet().settle();
  fleet.appliers.get('Application/derive-ns-cart').status = {
    conditions: [{ type: 'ComparisonError', message: 'no' }],
  };
  await fleet.delete(CART).round();
  const { warnings } = await fleet.configure({ ...SPLIT, buckets: 1 }).round();
  expect([fleet.units(), warnings]).toEqual([['ns-cart'], [expect.stringContaining('dist/cart waits for its last')]]);
  fleet.files.delete('cart/.cdk8s-derive');
  await fleet.round();
  expect(fleet.units()).toEqual([]);
});

test("a live object's file stays until the new unit has applied it", async () => {
  const fleet = new Fleet({ split: false });
  fleet.addPlain('derive', 'dist');
  await fleet.settle();
  fleet.appliers.delete('Application/derive');
  expect((await fleet.configure(SPLIT).delete(CART).round()).changes).toEqual([]);
  fleet.syncRoot();
  expect((await fleet.round()).changes).toEqual([]);
  fleet.syncUnits();
  expect((await fleet.round()).changes).toEqual(['removed ConfigMap/cart/b']);
});

test.each([
  ['without settings', (fleet) => fleet.configure(undefined).round()],
  ['without verdicts', (fleet) => fleet.round({ feedback: undefined })],
  ['while they cannot be read', (fleet) => fleet.round({ feedback: { root: 'dist', verdicts: [], problems: ['no'] } })],
  ['without a root', (fleet) => fleet.appliers.delete('Application/derive-units') && fleet.round()],
  [
    'with a token in the address',
    (fleet) => {
      fleet.appliers.get('Application/derive-units').spec.source.repoURL = 'https://t@example.com/derived';
      return fleet.round();
    },
  ],
  ['with two roots', (fleet) => fleet.addRoot('other') ?? fleet.round()],
])('%s, a round leaves the units alone', async (_, round) => {
  const fleet = await new Fleet().settle();
  await fleet.delete(CART).round();
  fleet.syncUnits();
  const { plan } = await round(fleet.put(namespace('new'), widget('c', {}, { namespace: 'new' })));
  expect(plan.changes.map(({ path }) => path)).toEqual(['new/configmap.c.yaml']);
});

test('in a pull request, a unit comes with its folder and is withdrawn with it, and outlasts a proposed removal', async () => {
  const fleet = await new Fleet().settle();
  const merged = new Map(fleet.files);
  const added = widget('c', {}, { namespace: 'new' });
  await fleet.put(namespace('new'), added).delete(CART).round({ merged });
  expect((await fleet.round({ merged })).plan.changes).toEqual([]);
  expect(fleet.units()).toEqual(['ns-cart', 'ns-new', 'ns-shop']);
  await fleet.delete(added).put(CART).round({ merged });
  await fleet.round({ merged });
  fleet.files.delete('.cdk8s-derive.budget');
  expect(fleet.files).toEqual(merged);
});

test('a folder waits for a Namespace that is output', async () => {
  const synth = (scope) => {
    emit(scope, Namespace, 'fresh');
    emit(scope, ConfigMap, 'c', {}, { namespace: 'fresh' });
  };
  const generator = widgets({ creates: [ConfigMap, Namespace], crossNamespace: true, synth });
  const fleet = new Fleet(SPLIT, 'argo-cd', generator).delete(CART);
  await fleet.round();
  expect(fleet.units()).toEqual(['cluster-scoped']);
  await fleet.put((await fleet.output())[0]).round();
  expect(fleet.units()).toEqual(['cluster-scoped', 'ns-fresh']);
});

test('a unit decrypts if a generator may encrypt, and with sealing only while it has an encrypted Secret', async () => {
  const generator = widgets({
    creates: [Secret],
    synth: (scope) => emit(scope, Secret, 's', { stringData: { a: 'b' } }),
  });
  const fleet = new Fleet({ ...SPLIT, encrypts: true }, 'flux', generator).delete(CART);
  fleet.options.encryption = await newEncryption();
  fleet.files.set('cart/by-hand.yaml', 'a: b\n');
  const decrypting = () => fleet.units().filter((name) => fleet.objectsOf(name)[0].spec.decryption);
  await fleet.round();
  expect(decrypting()).toEqual(['ns-cart', 'ns-shop']);
  await fleet
    .restart([])
    .configure({ ...SPLIT, encrypts: true }, { sealedSecrets: true })
    .round();
  expect(decrypting()).toEqual(['ns-shop']);
});

test('shards agree on the units, also on one that decrypts for a Secret that only one of them reads', async () => {
  const generator = widgets({
    creates: [Secret],
    synth: (scope) => emit(scope, Secret, 's', { stringData: { a: 'b' } }),
  });
  const fleet = new Fleet({ ...SPLIT, encrypts: true, buckets: 1 }, 'flux', generator);
  fleet.options.encryption = await newEncryption();
  await fleet.settle();
  const whole = fleet.files.set('.cdk8s-derive', `${fleet.files.get('.cdk8s-derive')}shards: 5\n`);
  for (const index of [1, 2, 3, 4, 5]) {
    const shard = { index, count: 5 };
    fleet.files = new Map([...whole].map(([path, text]) => [path, isOfOtherShard(path, text, shard) ? null : text]));
    const { plan } = await fleet
      .restart([])
      .configure({ ...SPLIT, buckets: 1 }, { shard })
      .round();
    expect([plan.changes, plan.problems]).toEqual([[], []]);
  }
});

test('a target cluster has a unit without the split, unless it pulls, when its folder stays', async () => {
  const fleet = new Fleet({ split: false }, 'flux');
  fleet.addPlain('derive', 'dist');
  fleet.configure({ split: false }, { targetClusters: new Map([['us', { pull: true }]]) });
  const paths = ['eu', 'us'].map((name) => `_clusters/${name}/shop/a.yaml`);
  for (const path of paths) fleet.files.set(path, `${HEADER}a: b\n`);
  fleet.files.set('_clusters/theirs/by-hand.yaml', 'a: b\n');
  await fleet.settle();
  expect(fleet.units()).toEqual(['to-eu']);
  const spec = { path: './dist-clusters/eu', kubeConfig: { secretRef: { name: 'eu-kubeconfig' } } };
  expect(fleet.objectsOf('to-eu')[0].spec).toMatchObject(spec);
  for (const path of paths) fleet.files.delete(path);
  await fleet.settle();
  expect([...fleet.files.keys()].filter((path) => path.startsWith('_clusters')).sort()).toEqual([
    '_clusters/theirs/by-hand.yaml',
    '_clusters/us/.cdk8s-derive',
  ]);
});

describe('unitPatch', () => {
  test('shapes each unit', async () => {
    const patch = ({ namespace }) => ({ metadata: { labels: { team: namespace } }, spec: { project: namespace } });
    const fleet = await new Fleet({ ...SPLIT, patch }).settle();
    const spec = { project: 'cart', source: { path: 'dist/cart' } };
    expect(fleet.objectsOf('ns-cart')[0]).toMatchObject({ metadata: { labels: { team: 'cart' } }, spec });

    // Windows cannot have a folder of this name.
    await fleet.put(namespace('aux'), widget('c', {}, { namespace: 'aux' })).round();
    const source = { path: expect.stringMatching(/^dist\/ns_/) };
    expect(fleet.objectsOf('ns-aux')[0].spec).toMatchObject({ project: 'aux', source });
  });

  test('is not asked again about a unit that stays as it is', async () => {
    const patch = jest.fn(({ namespace }) => ({ spec: { project: namespace } }));
    const fleet = await new Fleet({ ...SPLIT, patch }).settle();
    patch.mockClear();
    await fleet.put(namespace('new'), widget('c', {}, { namespace: 'new' })).round();
    expect(patch.mock.calls.map(([{ namespace }]) => namespace)).toEqual(['new']);
  });

  test.each([
    [() => ({ metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] } }), 'changes metadata.finalizers'],
    [() => ({ spec: { source: null } }), 'changes spec.source'],
    [() => ({ spec: { source: { directory: null } } }), 'would prune all that is in subfolders'],
    [() => ({ spec: { source: { directory: { include: '*.yml' } } } }), 'changes spec.source.directory.include'],
    [() => ({ spec: { targetNamespace: 'cart' } }), 'changes spec.targetNamespace'],
    [() => ({ project: 'a' }), 'only "metadata" and "spec"'],
    [() => Promise.resolve({}), 'only "metadata" and "spec"'],
    [() => ({ metadata: { labels: { team: 'a b' } } }), 'metadata.labels.team'],
    [() => JSON.parse('{'), 'JSON'],
  ])('that is wrong leaves its unit as it is: %s', async (wrong, words) => {
    const fleet = await new Fleet().settle();
    const patch = ({ namespace }) => (namespace === 'cart' ? wrong() : { spec: { project: 'p' } });
    const { plan } = await fleet.configure({ ...SPLIT, patch }).round();
    expect(plan.problems).toEqual([expect.stringMatching(`^unitPatch fails for derive-ns-cart.*${words}`)]);
    expect(plan.changes.map(({ path }) => path)).toEqual(['_units/derive-ns-shop.yaml']);
  });

  test.each([
    ['argo-cd', { destination: { name: 'in-cluster', server: null } }],
    ['flux', { kubeConfig: null }],
  ])("may not take a target cluster's objects to the hub, with %s", async (applier, spec) => {
    const fleet = new Fleet({ ...SPLIT, patch: () => ({ spec }) }, applier);
    fleet.files.set('_clusters/eu/shop/a.yaml', `${HEADER}a: b\n`);
    expect((await fleet.round()).problems).toEqual([expect.stringContaining('of the cluster eu to the hub')]);
    expect(fleet.units()).toEqual(['ns-cart', 'ns-shop']);
  });
});

test('long and odd folders get valid names, and files that no unit applies are reported', async () => {
  const fleet = new Fleet().delete(SHOP, CART);
  const folders = [`${'a'.repeat(62)}1`, `${'a'.repeat(62)}2`, 'By_Hand', 'a;b'];
  for (const folder of folders) fleet.files.set(`${folder}/x.yaml`, 'a: b\n');
  expect((await fleet.round()).warnings).toEqual([expect.stringContaining("a;b/x.yaml is in no unit's folder")]);
  expect(fleet.units()).toEqual(Array(3).fill(expect.stringMatching(/^[a-z0-9-]{1,56}$/)));
});

test("a namespace that is named after another's shortened unit gets a unit of its own", async () => {
  const fleet = new Fleet().delete(SHOP, CART);
  fleet.files.set(`${'a'.repeat(63)}/x.yaml`, 'a: b\n');
  const [unit] = (await fleet.settle()).units();
  const before = fleet.objectsOf(unit);
  fleet.files.set(`${unit.slice('ns-'.length)}/x.yaml`, 'a: b\n');
  await fleet.settle();
  expect([fleet.objectsOf(unit), fleet.units().length]).toEqual([before, 2]);
});

test('an outage of many units is one problem, and the limits are those of each unit', async () => {
  const fleet = await new Fleet().settle();
  const status = { conditions: [{ type: 'ComparisonError', message: 'down' }] };
  for (const object of fleet.appliers.values()) object.status = status;
  for (let i = 0; i < 4000; i++) fleet.files.set(`${i < 2450 ? 'shop' : 'cart'}/${i}.yaml`, 'a: b\n');
  expect(await fleet.round()).toMatchObject({
    problems: ['Application/cd/derive-ns-cart and 2 more cannot fetch or read the repository: down'],
    warnings: [expect.stringContaining('Application/cd/derive-ns-shop has 2400 objects or more')],
  });
});

test("a commit is read once for all units, and only each one's folders are kept", async () => {
  const read = jest.fn(async () => new Map(['a/x', 'b/x', '_clusters/eu/a/x'].map((path) => [path, 'text'])));
  const commits = new CommitFiles(read);
  const paths = async (...folders) => [...(await commits.at('c', folders)).keys()];
  expect([await paths('a'), await paths('_clusters/eu')]).toEqual([['a/x'], ['_clusters/eu/a/x']]);
  commits.sweep();
  await paths('a');
  expect(read).toHaveBeenCalledTimes(1);
  await paths('b');
  expect(read).toHaveBeenCalledTimes(2);
});

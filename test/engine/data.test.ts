// Volumes and kept passwords are deleted only on purpose.
import { readFileInput } from '../../src/files/file-input';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../../src/engine';
import {
  ConfigMap,
  defineAggregate,
  failed,
  FinalizerPatch,
  Namespace,
  PersistentVolumeClaim,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  TargetCluster,
  waiting,
} from '../../src';
import { recordOwnershipOf } from '../../src/kube/live/ownership';
import { withKeptKeys } from '../../src/output/kept-keys';
import { Scenario } from '../../src/testing';
import { tempDir } from '../support/temp';
import { emit, namespace, newEncryption, settle, Widget, widget, widgets, World } from './world';

const CLAIM = { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } };
const TERMINATING = { deletionTimestamp: '2030-01-01T00:00:00Z' };

/** Four objects for each source. `bug` says what a release gets wrong. */
function stores(bug = {}, props = {}) {
  return widgets({
    creates: [PersistentVolumeClaim, Secret, Service, ServiceAccount],
    async synth(scope, { metadata: { name } }, cluster) {
      const [secret, key] = [name + (bug.secret ?? ''), bug.key ?? 'password'];
      const old = bug.carriesOver && (await cluster.previous(Secret, { name }))?.data.password;
      const value = bug.fixed ?? (await cluster.keepSecret({ name: secret, key }, old ? () => atob(old) : undefined));
      emit(scope, Secret, secret, { stringData: { [key]: value } });
      if (!bug.noAccount) emit(scope, ServiceAccount, name);
      emit(scope, Service, name, { spec: { ports: [{ port: 5432 }] } });
      if (!bug.noClaim) emit(scope, PersistentVolumeClaim, name + (bug.claim ?? ''), CLAIM);
    },
    ...props,
  });
}

async function running(generators, sources = [widget('a')]) {
  const world = new World(generators, { encryption: await newEncryption() }).put(...sources);
  await settle(world);
  return world;
}

const many = (count) => Array.from({ length: count }, (_, i) => widget(`w${i}`));
const valuesOf = async (world) => (await world.output()).flatMap(({ data = {} }) => Object.values(data));

describe('while its source lives', () => {
  test.each([
    [{ noClaim: true }, 'PersistentVolumeClaim/shop/a would be removed'],
    [{ claim: '-data' }, 'PersistentVolumeClaim/shop/a would be removed'],
    [{ secret: '-auth' }, 'Secret/shop/a would be removed'],
    [{ key: 'pass' }, 'Secret/shop/a would lose the kept value of its key password'],
    [{ fixed: 'another-value' }, 'Secret/shop/a would lose the kept value of its key password'],
  ])('a release with the bug %j changes nothing until it is approved', async (bug, why) => {
    const world = await running(stores());
    const round = await world.restart(stores(bug)).round();
    expect([round.changes, round.held.map((set) => set.why)]).toEqual([[], [expect.stringContaining(why)]]);
    expect((await world.round({ allowDeletes: true })).changes).not.toEqual([]);
  });

  test('a kept value moves to another key without approval', async () => {
    const world = await running(stores());
    const before = await valuesOf(world);
    const round = await world.restart(stores({ key: 'pass', carriesOver: true })).round();
    expect([round.changes, round.held, await valuesOf(world)]).toEqual([['changed Secret/shop/a'], [], before]);
  });

  test('a Secret without a kept value changes and goes without approval', async () => {
    const world = await running(stores({ fixed: 'one-value' }));
    expect((await world.restart(stores({ fixed: 'two-value', key: 'other' })).round()).held).toEqual([]);
    expect((await world.restart(stores({ fixed: 'two-value', secret: '-b' })).round()).held).toEqual([]);
  });

  test('a Secret whose file does not say which keys are kept counts as holding data, until a round has said it', async () => {
    const world = await running(stores({ fixed: 'one-value' }));
    const [path, text] = ['shop/secret.a.yaml', world.files.get('shop/secret.a.yaml')];
    world.files.set(path, withKeptKeys(text, undefined));
    expect((await world.restart(stores({ fixed: 'one-value', secret: '-b' })).plan()).held).toHaveLength(1);
    expect((await world.restart(stores({ fixed: 'one-value' })).round()).changes).toEqual([]);
    expect(world.files.get(path)).toBe(text);
  });

  test('protectedKinds adds to the kinds that hold data, and disposableKinds takes from them', async () => {
    const heldWith = async (bug, guard) =>
      (await (await running(stores())).restart(stores(bug, { guard })).round()).held.length;
    expect(await heldWith({ noClaim: true }, { protectedKinds: [ServiceAccount] })).toBe(1);
    expect(await heldWith({ noAccount: true }, { protectedKinds: [ServiceAccount] })).toBe(1);
    expect(await heldWith({ noClaim: true }, { disposableKinds: [PersistentVolumeClaim] })).toBe(0);
  });

  test('a kind that holds data cannot be in recreates', () => {
    expect(() => stores({}, { recreates: [PersistentVolumeClaim] })).toThrow('would delete one with its data');
  });
});

test('limits count by kind, so forgetting one of four objects of every source is held', async () => {
  const world = await running(stores(), many(12));
  const round = await world.restart(stores({ noAccount: true })).round();
  expect([round.changes, round.held.map(({ why }) => why)]).toEqual([
    [],
    ['12 of its 12 ServiceAccount objects would be removed'],
  ]);
});

test('deleting sources takes their data along, without approval', async () => {
  const world = await running(stores(), many(12));
  const round = await world.delete(...many(12)).round();
  expect([round.changes.length, round.held]).toEqual([48, []]);
});

describe('a source that is being deleted', () => {
  const holder = (props) => stores({}, { finalizers: ['example.com/backup'], canRelease: () => false, ...props });
  const deleted = (world, ...finalizers) => world.put(widget('a', {}, { ...TERMINATING, finalizers })).round();

  test.each([
    ['says no', holder()],
    ['says yes, and the finalizer is still on', holder({ canRelease: () => true })],
    ['throws', holder({ canRelease: () => JSON.parse('{') })],
    ['is that of another generator', [stores(), holder({ name: 'backups', synth() {} })]],
  ])('keeps its output while canRelease %s', async (_, generators) => {
    const world = await running(generators);
    expect((await deleted(world, 'example.com/backup')).changes).toEqual([]);
    const round = await world.delete(widget('a')).round();
    expect([round.changes.filter((each) => !each.includes('/widget-a-')).length, round.held]).toEqual([4, []]);
  });

  test("keeps the objects that hold data under somebody else's finalizer", async () => {
    const round = await deleted(await running(stores()), 'example.org/other');
    expect(round.changes).toEqual(['removed Service/shop/a', 'removed ServiceAccount/shop/a']);
  });

  test("loses all output at once with whileTerminating: 'remove'", async () => {
    const round = await deleted(await running(holder({ whileTerminating: 'remove' })), 'example.com/backup');
    expect(round.changes).toHaveLength(4);
  });
});

describe('a mark that says "keep"', () => {
  const MARKS = [
    { annotations: { 'helm.sh/resource-policy': 'keep' } },
    { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false' } },
    { annotations: { 'argocd.argoproj.io/sync-options': 'Validate=false, Delete=false' } },
    { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } },
    { labels: { 'kustomize.toolkit.fluxcd.io/prune': 'Disabled' } },
  ];
  const claims = (metadataOf) =>
    widgets({
      creates: [PersistentVolumeClaim, RoleBinding],
      synth(scope, source) {
        const { name } = source.metadata;
        if (source.spec.empty) return;
        emit(scope, PersistentVolumeClaim, name, CLAIM, metadataOf(source));
        const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name };
        if (source.spec.binding) emit(scope, RoleBinding, name, { roleRef }, metadataOf(source));
      },
    });
  const retainedIn = async (world) =>
    (await world.output()).flatMap(({ kind, metadata }) => {
      const marks = JSON.stringify([metadata.labels, metadata.annotations]).match(/Prune=false|\/prune|policy/g) ?? [];
      expect([0, 3]).toContain(marks.length);
      expect(Boolean(metadata.ownerReferences)).toBe(marks.length === 0 && kind === 'RoleBinding');
      return marks.length > 0 ? kind : [];
    });

  test.each(MARKS)('%j retains the object under both appliers, and takes its owner off', async (mark) => {
    expect(await retainedIn(await running(claims(() => mark)))).toEqual(['PersistentVolumeClaim']);
  });

  test.each(MARKS)('%j is dropped if it was copied from the source', async (mark) => {
    const copying = claims(({ metadata: { labels, annotations } }) => ({ labels, annotations }));
    expect(await retainedIn(await running(copying, [widget('a', { binding: true }, mark)]))).toEqual([]);
  });

  test('counts if the generator sets it, although the source has the same', async () => {
    const world = await running(
      claims(() => MARKS[0]),
      [widget('a', {}, MARKS[0])],
    );
    expect(await retainedIn(world)).toEqual(['PersistentVolumeClaim']);
  });

  test("that comes from a tenant's spec retains a volume, and never a RoleBinding", async () => {
    const world = await running(
      claims(({ spec }) => spec.metadata),
      [widget('a', { binding: true, metadata: MARKS[0] })],
    );
    expect(await retainedIn(world)).toEqual(['PersistentVolumeClaim']);
  });

  test('lets the files of any number of such objects go without approval, and a source of the same name adopts one', async () => {
    const world = await running(
      claims(() => MARKS[0]),
      many(12),
    );
    const round = await world.delete(...many(12)).round();
    expect([round.changes.length, round.held]).toEqual([12, []]);
    const again = await world.put(widget('w0', {}, { uid: 'another' })).round();
    expect(again.changes).toEqual(['added PersistentVolumeClaim/shop/w0']);
  });

  test("keeps the file of a target cluster's Secret, so that a source of the same name has its password", async () => {
    const far = widgets({
      creates: [Secret],
      targetClusters: ['eu'],
      async synth(scope, _source, cluster) {
        const password = await cluster.keepSecret({ name: 'a', key: 'password', cluster: 'eu' });
        emit(new TargetCluster(scope, 'eu', { name: 'eu' }), Secret, 'a', { stringData: { password } }, MARKS[0]);
      },
    });
    const world = await running(far);
    const before = await world.output();
    expect(before).toMatchObject([{ data: { password: expect.any(String) } }]);
    await settle(world.delete(widget('a')));
    await settle(world.put(widget('a', {}, { uid: 'another' })));
    expect((await world.output()).map(({ data }) => data)).toEqual([before[0].data]);
  });

  test.each(['argo-cd', 'flux'] as const)(
    'keeps our finalizer on a deleted source until %s has applied it',
    async (applier) => {
      const finalizer = 'example.com/in-use';
      const synth = (scope, target) => {
        new FinalizerPatch(scope, 'patch', { target, finalizer });
        emit(scope, ConfigMap, 'a', {}, target.spec.keep ? MARKS[0] : {});
      };
      const generator = widgets({ creates: [ConfigMap], finalizers: [finalizer], synth });
      const [scenario, ref] = [new Scenario(generator, { applier }), { namespace: 'shop', name: 'a' }];
      await scenario.apply(widget('a')).run();
      const { uid } = scenario.live(ConfigMap, ref).metadata;
      await scenario
        .applier(false)
        .apply(widget('a', { keep: true }))
        .run();
      await scenario.delete(Widget, ref).run();
      expect(scenario.live(Widget, ref).metadata.finalizers).toEqual([finalizer]);
      await scenario.applier(true).run();
      expect([scenario.live(Widget, ref), scenario.live(ConfigMap, ref).metadata.uid]).toEqual([undefined, uid]);
    },
  );

  test('must be on the live object before the file goes', async () => {
    const world = await running(claims(() => ({})));
    await world.restart(claims(() => MARKS[0])).round();
    expect((await world.put(widget('a', { empty: true })).round()).changes).toEqual([]);
    expect((await (await world.apply()).round()).changes).toEqual(['removed PersistentVolumeClaim/shop/a']);
  });
});

describe('a kept value that only git can show', () => {
  const far = (name) =>
    widgets({
      name,
      creates: [Secret],
      targetClusters: ['eu'],
      where: ({ spec }) => (spec.by ?? 'one') === name,
      async synth(scope, { spec }, cluster) {
        if (spec.empty) return;
        const password = await cluster.keepSecret({ name: 'a', key: 'password', cluster: 'eu' });
        emit(new TargetCluster(scope, 'eu', { name: 'eu' }), Secret, 'a', { stringData: { password } });
      },
    });
  const dataIn = async (world) => (await world.output()).map(({ data }) => data);

  test('is the same when its source moves to another generator', async () => {
    const world = await running([far('one'), far('two')]);
    const before = await dataIn(world);
    await settle(world.put(widget('a', { by: 'two' })));
    expect(await world.output()).toMatchObject([{ metadata: { annotations: { 'cdk8s-derive/generator': 'two' } } }]);
    expect(await dataIn(world)).toEqual(before);
  });

  test('is the same when its removal is undone before that is merged', async () => {
    const world = await running(far('one'));
    const [before, merged] = [await dataIn(world), new Map(world.files)];
    await world.put(widget('a', { empty: true })).round({ merged, allowDeletes: true });
    expect(await dataIn(world)).toEqual([]);
    await world.put(widget('a')).round({ merged });
    expect(await dataIn(world)).toEqual(before);
  });
});

test('sources with a finalizer are deleted without approval, however many', async () => {
  const finalizer = 'example.com/in-use';
  const synth = (scope, target) => void new FinalizerPatch(scope, 'patch', { target, finalizer });
  const world = await running(widgets({ finalizers: [finalizer], synth }), [...many(16), namespace('cdk8s-derive')]);
  const round = await world.delete(...many(12)).round();
  expect([round.changes.length, round.held]).toEqual([12, []]);
});

describe('parts', () => {
  const fleet = widgets({
    targetClusters: ['eu', 'us'],
    parts: ({ spec }) => spec.clusters,
    synth(scope, { metadata, spec }, _cluster, name) {
      if (spec.waits === name) return waiting('NotYet', 'not yet');
      if (spec.fails === name) return failed('Bad', 'bad');
      emit(new TargetCluster(scope, 'target', { name }), ConfigMap, metadata.name);
    },
  });

  test.each([[{ clusters: ['ue'] }], [{ clusters: ['us'], waits: 'us' }]])(
    'with %j the new part does not succeed, and the old one stays',
    async (spec) => {
      const world = new World(fleet).put(widget('a', { clusters: ['eu'] }));
      await world.round();
      const round = await world.put(widget('a', spec)).round();
      expect([round.changes, round.warnings]).toEqual([[], [expect.stringContaining('(eu) is kept until the part')]]);
      expect((await world.put(widget('a', { clusters: ['us'] })).round()).changes).toEqual([
        'removed eu:ConfigMap/shop/a',
        'added us:ConfigMap/shop/a',
      ]);
    },
  );

  test('an old part that fails does not keep another from going', async () => {
    const world = new World(fleet).put(widget('a', { clusters: ['eu', 'us'] }));
    await world.round();
    const round = await world.put(widget('a', { clusters: ['us'], fails: 'us' })).round();
    expect(round.changes).toEqual(['removed eu:ConfigMap/shop/a']);
  });

  test('in a fan-out, a name that is taken in one namespace does not keep the copy in another', async () => {
    const copies = widgets({
      reads: [Namespace],
      crossNamespace: true,
      parts: async (_source, cluster) =>
        (await cluster.list(Namespace, { selector: { matchLabels: { on: 'yes' } } })).map((each) => each.metadata.name),
      synth: (scope, _source, _cluster, namespace) => void emit(scope, ConfigMap, 'copy', {}, { namespace }),
    });
    const taken = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'copy', namespace: 'two' } };
    const on = ['one', 'two'].map((name) => namespace(name, { labels: { on: 'yes' } }));
    const world = await running(copies, [widget('a'), ...on, taken]);
    expect((await world.put(namespace('one')).round()).changes).toEqual(['removed ConfigMap/one/copy']);
  });
});

describe('with files as input', () => {
  const spaces = widgets({
    creates: [Namespace],
    crossNamespace: true,
    where: ({ spec }) => spec.enabled,
    synth: (scope, { metadata }) => void emit(scope, Namespace, metadata.name),
  });
  const names = defineAggregate({
    name: 'names',
    for: [Widget],
    creates: [ConfigMap],
    share: ({ metadata }) => metadata.name,
    synth: (scope, shares) =>
      void emit(
        scope,
        ConfigMap,
        'names',
        { data: { all: shares.map((each) => each.value).join() } },
        { namespace: 'x' },
      ),
  });
  const reader = widgets({
    async synth(scope, { metadata }, cluster) {
      const other = await cluster.get(Widget, { name: 'a' }).catch(() => undefined);
      emit(scope, ConfigMap, metadata.name, { data: { enabled: String(other?.spec.enabled) } });
    },
  });

  /** The plan after the source `a` has become `edited`. */
  async function planAfter(generator, edited) {
    const world = new World(generator);
    const plan = async (...objects) => {
      const folder = tempDir({ 'in.json': JSON.stringify([widget('b', { enabled: true }), ...objects]) });
      const input = await readFileInput([folder], watchSpecsOf([generator], DEFAULT_SETTINGS));
      world.engine = new Engine({ generators: [generator], settings: DEFAULT_SETTINGS, input });
      return world.round();
    };
    await plan(widget('a', { enabled: true }));
    return plan(...(edited ? [{ ...widget('a', { enabled: true }), ...edited }] : []));
  }

  test.each([
    { apiVersion: 'exmaple.com/v1' },
    { apiVersion: 'v1' },
    { kind: 'Widgte' },
    { kind: 'WebWidget' },
    { apiVersion: 'example.org/v1', kind: 'widget' },
    { apiVersion: 'exmaple.com/v1', kind: 'Widgets' },
    { apiVersion: 'example.org/v1', kind: 'WebWidget' },
    { kind: 'Widgte', metadata: { name: 'a', namepsace: 'shop' } },
  ])('a source that is misspelt as %j is not taken for deleted', async (slip) => {
    const { changes, held } = await planAfter(spaces, slip);
    expect([changes, held.map(({ why }) => why)]).toEqual([
      [],
      [expect.stringContaining('write example.com/v1 Widget')],
    ]);
    const aggregated = await planAfter(names, slip);
    expect([aggregated.changes, aggregated.problems]).toEqual([[], [expect.stringContaining('its share is kept')]]);
  });

  test.each([
    undefined,
    { kind: 'Gadgetry' },
    { apiVersion: 'apps/v1', kind: 'Deployment' },
    { apiVersion: 'monitoring.example.net/v1', kind: 'WidgetMonitor' },
  ])('a source that is gone needs no approval, beside %j', async (other) => {
    expect((await planAfter(spaces, other)).changes).toEqual(['removed Namespace/a']);
  });

  test('a misspelt field in the metadata of a source stops the run', async () => {
    await expect(planAfter(spaces, { metadata: { name: 'a', namepsace: 'shop' } })).rejects.toThrow(
      'in.json:1: Widget: Kubernetes has no field metadata.namepsace',
    );
  });

  test('an object in an undeclared version fails its source, before `where` can misread it, and those that look it up', async () => {
    const moved = { apiVersion: 'example.com/v2', spec: { settings: { enabled: true } } };
    const { changes, outcomes } = await planAfter(spaces, moved);
    expect([changes, outcomes['Widget/shop/a'].reason]).toEqual([[], 'InvalidSource']);
    const read = await planAfter(reader, moved);
    expect([read.changes, read.outcomes['Widget/shop/b'].message]).toEqual([
      [],
      expect.stringContaining('otherVersions'),
    ]);
  });
});

describe('the instance label', () => {
  const LABEL = 'app.kubernetes.io/instance';
  const labelled = widgets({
    synth(scope, { metadata: { name }, spec }) {
      emit(scope, ConfigMap, name, {}, { labels: spec.instance && { [LABEL]: spec.instance } });
    },
  });
  const trackingId = { 'argocd.argoproj.io/tracking-id': 'derived:/ConfigMap:shop/a' };

  test.each([
    ['annotation', trackingId, {}, 'Generated'],
    ['label', {}, { [LABEL]: 'derived' }, 'InvalidOutput'],
    ['annotation and label', trackingId, { [LABEL]: 'derived' }, 'InvalidOutput'],
  ])('where Argo CD tracks by %s', async (_, annotations, labels, reason) => {
    const world = await running(labelled);
    const { metadata, ...rest } = world.objects.get('ConfigMap/shop/a');
    const managedFields = [{ manager: 'argocd-controller', operation: 'Update' }];
    const live = { ...metadata, labels, annotations: { ...metadata.annotations, ...annotations }, managedFields };
    world.store.put('ConfigMap', recordOwnershipOf({ ...rest, metadata: live }));
    const { outcomes } = await world.put(widget('b', { instance: 'b' })).round();
    expect([outcomes['Widget/shop/a'].reason, outcomes['Widget/shop/b'].reason]).toEqual(['Generated', reason]);
    expect(world.files.get('shop/configmap.b.yaml')?.includes(`${LABEL}: b`) ?? false).toBe(reason === 'Generated');
  });

  /** Makes a live ConfigMap look as if Argo CD had applied it on that day of the month. */
  function applyOn(day, world, name, tracking) {
    const { metadata, ...rest } = world.objects.get(`ConfigMap/shop/${name}`);
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:cdk8s-derive/source': {} } } };
    const managedFields = [
      { manager: 'argocd-controller', operation: 'Update', time: `2026-01-0${day}T00:00:00Z`, fieldsV1 },
    ];
    const tracked =
      tracking === 'label'
        ? { labels: { [LABEL]: 'derived' } }
        : { annotations: { ...metadata.annotations, ...trackingId } };
    world.store.put('ConfigMap', recordOwnershipOf({ ...rest, metadata: { ...metadata, ...tracked, managedFields } }));
  }

  test('a stale label fails nothing once Argo CD has applied any object without it', async () => {
    const world = await running(labelled);
    await settle(world.put(widget('b')));
    for (const name of ['a', 'b']) applyOn(1, world, name, 'label');
    const before = await world.put(widget('c', { instance: 'c' })).round();
    expect(before.outcomes['Widget/shop/c'].message).toContain('sync the whole Application once');
    applyOn(2, world, 'b', 'annotation');
    expect((await world.round()).outcomes['Widget/shop/c'].reason).toBe('Generated');
  });

  test.each([
    ['label', 'InvalidOutput'],
    ['annotation', 'Generated'],
  ])('in a target cluster, where Argo CD tracks by %s', async (tracking, reason) => {
    const far = widgets({
      targetClusters: ['eu'],
      synth(scope, { metadata: { name }, spec }) {
        if (!spec.instance) emit(scope, ConfigMap, name);
        else emit(new TargetCluster(scope, 'eu', { name: 'eu' }), ConfigMap, name, {}, { labels: { [LABEL]: name } });
      },
    });
    const world = await running(far);
    applyOn(1, world, 'a', tracking);
    expect((await world.put(widget('b', { instance: 'b' })).round()).outcomes['Widget/shop/b'].reason).toBe(reason);
  });
});

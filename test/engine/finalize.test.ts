// The end of a source that has data: `finalize`, `retain`, and deletions that nobody saw.
import { Job, PersistentVolumeClaim, retain, Namespace, Secret, Service, waiting, ConfigMap } from '../../src';
import { controlText } from '../../src/output/records/control';
import { Scenario } from '../../src/testing';
import type { Json } from '../support/api-client';
import { emit, namespace, newEncryption, settle, Widget, widget, widgets, World } from './world';

const CLAIM = { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } };
const JOB = { spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } } } };
const FINALIZER = 'cdk8s-derive/widgets';
const TERMINATING = { deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: [FINALIZER] };
const [ref, backup] = ['a', 'backup'].map((name) => ({ namespace: 'shop', name }));

const stores = (props = {}) =>
  widgets({
    creates: [PersistentVolumeClaim, Secret, Service, Job],
    async synth(scope, { metadata: { name }, spec }, cluster) {
      if (spec.broken) throw new Error('broken');
      const password = await cluster.keepSecret({ name, key: 'password', version: spec.version });
      const data = [
        emit(scope, PersistentVolumeClaim, name, CLAIM),
        emit(scope, Secret, name, { stringData: { password } }),
      ];
      if (spec.retains) data.forEach(retain);
      emit(scope, Service, name, { spec: { ports: [{ port: 80 }] } });
    },
    ...props,
  });

const databases = (props = {}) =>
  stores({
    async finalize(scope, _source, cluster) {
      return (await cluster.isHealthy(emit(scope, Job, 'backup', JOB)))
        ? undefined
        : waiting('Backup', 'it is running');
    },
    ...props,
  });

describe.each(['argo-cd', 'flux'] as const)('with %s', (applier) => {
  const uidsIn = (scenario) =>
    [PersistentVolumeClaim, Secret, Service].map((kind) => scenario.live(kind, ref)?.metadata.uid);
  const passwordIn = (scenario) => scenario.live(Secret, ref).data.password;
  async function running(generator, spec = {}) {
    const scenario = new Scenario(generator, { applier }).apply(widget('a', spec));
    await scenario.run();
    return scenario;
  }

  test('data, and all that comes with it, is written only once the source has its finalizer', async () => {
    const scenario = new Scenario(databases(), { applier }).applier(false).apply(widget('a'));
    const { objects, outcomes } = await scenario.run();
    const kinds = objects.flatMap(({ kind }) => (kind === 'ConfigMap' ? [] : kind));
    expect([kinds, outcomes['Widget/shop/a'].reason]).toEqual([[], 'NoFinalizer']);
    await scenario.applier(true).run();
    expect(scenario.live(Widget, ref).metadata.finalizers).toEqual([FINALIZER]);
    expect(uidsIn(scenario)).not.toContain(undefined);
  });

  test.each(['background', 'foreground'] as const)(
    'all stays until the backup is done, in the %s and after a restart',
    async (cascade) => {
      const scenario = await running(databases());
      const uids = uidsIn(scenario);
      const { outcomes } = await scenario.delete(Widget, ref, cascade).restart().run();
      expect([outcomes['Widget/shop/a'].reason, uidsIn(scenario)]).toEqual(['Backup', uids]);

      await scenario.setHealthy(Job, backup).applier(false).run();
      await scenario.restart().run();
      expect(scenario.live(Widget, ref)).toBeDefined();
      const { objects } = await scenario.applier(true).run();
      expect(
        [objects, scenario.live(Widget, ref), scenario.live(Job, backup), ...uidsIn(scenario)].flat().filter(Boolean),
      ).toEqual([]);
    },
  );

  test('an orphan deletion that nobody saw runs no hook, and deletes nothing', async () => {
    const finalize = jest.fn();
    const scenario = await running(stores({ finalize }));
    const uids = uidsIn(scenario);
    const { objects } = await scenario.delete(Widget, ref, 'orphan').restart().run();
    expect([objects, scenario.live(Widget, ref), uidsIn(scenario)]).toEqual([[], undefined, uids]);
    expect(finalize).not.toHaveBeenCalled();
  });

  test.each([
    ['not applied', false],
    ['applied only afterwards', true],
  ])('the data of a restored source outlives an unseen orphan deletion, with its witness %s', async (_, isLate) => {
    const scenario = await running(stores({ finalize() {} }));
    const data = uidsIn(scenario).slice(0, 2);
    const { cluster, fleet, files } = scenario as never as Record<string, Json>;
    cluster.apply(widget('a', {}, { uid: 'restored', finalizers: [FINALIZER] }));
    await scenario.applier(false).restart().run();
    scenario.delete(Widget, ref, 'orphan');
    fleet.collectGarbage();
    if (isLate) fleet.sync(files);
    const { outcomes } = await scenario.applier(true).restart().run();
    expect([outcomes['Widget/shop/a'].reason, ...uidsIn(scenario).slice(0, 2)]).toEqual(['Held', ...data]);
  });

  test('what a hook constructs is applied before the output goes, though it does not wait', async () => {
    const finalize = (scope) => void retain(emit(scope, PersistentVolumeClaim, 'backup', CLAIM));
    const scenario = await running(stores({ finalize }));
    const { outcomes } = await scenario.applier(false).delete(Widget, ref).run();
    expect(outcomes['Widget/shop/a'].reason).toBe('Finalizing');
    await scenario.applier(true).run();
    expect([scenario.live(Widget, ref), scenario.live(PersistentVolumeClaim, backup)]).toEqual([
      undefined,
      expect.anything(),
    ]);
  });

  test('a policy that was set just before the deletion counts, and a new source adopts the data', async () => {
    const scenario = await running(stores({ finalize() {} }));
    const [[claim, secret], password] = [uidsIn(scenario), passwordIn(scenario)];
    await scenario
      .apply(widget('a', { retains: true }))
      .delete(Widget, ref)
      .restart()
      .run();
    expect([scenario.live(Widget, ref), ...uidsIn(scenario)]).toEqual([undefined, claim, secret, undefined]);
    await scenario.apply(widget('a', {}, { uid: 'new' })).run();
    expect([...uidsIn(scenario), passwordIn(scenario)]).toEqual([claim, secret, expect.any(String), password]);
  });

  test('data waits for approval if the last spec cannot be synthesized, since that may retain it', async () => {
    const scenario = await running(stores({ finalize() {} }));
    const [claim] = uidsIn(scenario);
    const { outcomes } = await scenario
      .apply(widget('a', { broken: true }))
      .delete(Widget, ref)
      .run();
    expect([outcomes['Widget/shop/a'].reason, uidsIn(scenario)[0]]).toEqual(['Held', claim]);
  });

  test('the annotation that pauses a source does not hold up its deletion', async () => {
    const scenario = await running(stores({ finalize() {} }));
    await scenario.patch(Widget, ref, { metadata: { annotations: { 'cdk8s-derive/paused': 'yes' } } }).run();
    expect((await scenario.delete(Widget, ref).run()).objects).toEqual([]);
  });

  test('data stays if the finalizer is taken off by hand', async () => {
    const scenario = await running(databases());
    const [claim] = uidsIn(scenario);
    await scenario.delete(Widget, ref).run();
    await scenario.patch(Widget, ref, { metadata: { finalizers: null } }).run();
    expect([scenario.live(Widget, ref), uidsIn(scenario)[0]]).toEqual([undefined, claim]);
  });

  test('without the hook, data goes with a deletion that was seen, and outlasts one that was not', async () => {
    const [seen, unseen] = [await running(stores()), await running(stores())];
    const [claim, secret] = uidsIn(unseen);
    await seen.delete(Widget, ref).run();
    await unseen.delete(Widget, ref).restart().run();
    expect([uidsIn(seen).filter(Boolean), uidsIn(unseen)]).toEqual([[], [claim, secret, undefined]]);
  });

  test('a kept value is new when its version changes, and at no other time', async () => {
    const scenario = await running(stores());
    const passwords = [passwordIn(scenario)];
    for (const version of [1, 1, undefined, 1, '1', 2]) {
      await scenario.apply(widget('a', { version })).restart().run();
      passwords.push(passwordIn(scenario));
    }
    expect(passwords.map((each) => passwords.indexOf(each))).toEqual([0, 1, 1, 1, 1, 1, 6]);
  });
});

test('data outlives an unseen orphan deletion, though Argo CD gives the witness its owner back', async () => {
  const scenario = new Scenario(stores({ finalize() {} }), { applier: 'argo-cd' }).apply(widget('a'));
  const { fleet, files } = scenario as never as Record<string, Json>;
  fleet.applierOf(undefined).ignored = [];
  await scenario.run();
  const { uid } = scenario.live(PersistentVolumeClaim, ref).metadata;
  scenario.delete(Widget, ref, 'orphan');
  fleet.collectGarbage();
  fleet.sync(files);
  const { outcomes } = await scenario.restart().run();
  expect([outcomes['Widget/shop/a'].reason, scenario.live(PersistentVolumeClaim, ref).metadata.uid]).toEqual([
    'Held',
    uid,
  ]);
});

describe('in a cluster', () => {
  async function running(generator, metadata = { finalizers: [FINALIZER] }) {
    const world = new World(generator, { encryption: await newEncryption() });
    await settle(world.put(namespace('cdk8s-derive'), widget('a', {}, metadata)));
    return world;
  }

  test('a generator that begins to pass a version keeps its value', async () => {
    const passing = (more) =>
      widgets({
        creates: [Secret],
        synth: async (scope, _source, cluster) =>
          void emit(scope, Secret, 'a', {
            stringData: { key: await cluster.keepSecret({ name: 'a', key: 'key', ...more }) },
          }),
      });
    const world = await running(passing({}));
    const [{ data }] = await world.output();
    await world.restart(passing({ version: 7 })).round();
    expect(await world.output()).toMatchObject([{ data }]);
  });

  test('a Namespace that has a retained object is retained too', async () => {
    const synth = (scope) => {
      for (const name of ['kept', 'other']) emit(scope, Namespace, name);
      retain(emit(scope, ConfigMap, 'a', {}, { namespace: 'kept' }));
    };
    const world = await running(widgets({ creates: [Namespace, ConfigMap], crossNamespace: true, synth }));
    const retained = (await world.output()).filter(({ metadata }) => metadata.annotations['cdk8s-derive/retained']);
    expect(retained.map(({ metadata }) => metadata.name)).toEqual(['kept', 'a']);
  });

  test('a source that lacks its finalizer says what that waits for', async () => {
    const world = new World(databases(), { encryption: await newEncryption() });
    const { plan } = await world.put(namespace('cdk8s-derive'), widget('a')).round();
    const [{ result }] = await world.states(plan);
    expect(result.message).toMatch(/follows once the source has its finalizer\. Waiting for .* to be applied/);
  });

  test('the removal of a retained object is marked as one from git only', async () => {
    const world = await running(stores());
    await settle(world.put(widget('a', { retains: true })));
    const { plan } = await world.delete(widget('a')).round();
    const staying = plan.changes.flatMap(({ staysLive, object }) => (staysLive ? object : []));
    expect(staying).toEqual(['PersistentVolumeClaim/shop/a', 'Secret/shop/a']);
  });

  test('the data of a source that is gone unseen is held, and goes on approval', async () => {
    const world = await running(stores());
    const { held } = await world.delete(widget('a')).restart().round();
    expect(held).toMatchObject([{ why: expect.stringContaining('no sidecar saw that') }]);
    world.files.set('.cdk8s-derive.control', controlText({ paused: [], approved: [held[0].id] }));
    expect((await world.round()).changes).toEqual(['removed PersistentVolumeClaim/shop/a', 'removed Secret/shop/a']);
  });

  test('a source says that nothing can be created once its namespace is going', async () => {
    const world = await running(databases());
    const home = namespace('shop');
    const { outcomes } = await world
      .put({ ...home, metadata: { ...home.metadata, ...TERMINATING } }, widget('a', {}, TERMINATING))
      .round();
    expect(outcomes['Widget/shop/a'].message).toMatch(
      /Job\/shop\/backup .* cannot be created; .* cdk8s-derive\/widgets/,
    );
  });

  describe('with an applier that waits for the source while the hook waits for the applier', () => {
    const verdict = {
      applier: 'argo-cd',
      name: 'Application/argocd/derived',
      path: 'dist',
      refusals: [],
      warnings: [],
    };
    const feedback = { root: 'dist', problems: [], verdicts: [{ ...verdict, awaited: [{ kind: 'Widget', ...ref }] }] };
    async function deadlocked(spec) {
      const world = await running(databases());
      await settle(world.put(widget('a', spec, { finalizers: [FINALIZER] })));
      await world.put(widget('a', spec, TERMINATING)).round({ feedback });
      const { problems, plan } = await world.round({ feedback });
      return { world, problems, releases: (await world.states(plan))[0].releases };
    }

    test.each([
      ['with data', {}],
      ['with none', { retains: true }],
    ])('a source %s gives way, and its output is held', async (_, spec) => {
      const { world, problems, releases } = await deadlocked(spec);
      expect([problems, releases]).toEqual([[expect.stringContaining('so the source goes first')], [FINALIZER]]);
      const { changes, held } = await world.delete(widget('a')).restart().round();
      expect(changes.filter((each) => /Job|Service/.test(each))).toEqual([]);
      expect(held[0].changes.map(({ object }) => object)).toEqual(
        expect.arrayContaining(['Job/shop/backup', 'Service/shop/a']),
      );
    });
  });

  test.each([
    ['its policy', { retains: true }, {}],
    ['an orphan deletion', {}, { finalizers: [FINALIZER, 'orphan'] }],
  ])('%s still keeps the data while its removal is only proposed', async (_, spec, metadata) => {
    const world = await running(stores({ finalize() {} }));
    const merged = new Map(world.files);
    const { changes } = await world.put(widget('a', {}, { ...TERMINATING, generation: 2 })).round({ merged });
    expect(changes).toContain('removed PersistentVolumeClaim/shop/a');
    await world.put(widget('a', spec, { ...TERMINATING, generation: 3, ...metadata })).round({ merged });
    expect(world.files.get('shop/persistentvolumeclaim.a.yaml')).toContain('Prune=false');
  });

  test('a source that is deleted outside the scope keeps what its hook will need', async () => {
    const world = await running(databases());
    await world.restart(undefined, { settings: { selector: { matchLabels: { on: 'yes' } } } }).round();
    const { changes, held } = await world.put(widget('a', {}, TERMINATING)).round();
    expect(changes).toEqual([]);
    expect(held[0].why).toContain('PersistentVolumeClaim/shop/a would be removed, with all that it holds');
  });

  test('the hook is not called for a source that had left the generator', async () => {
    const finalize = jest.fn();
    const world = await running(stores({ finalize, selector: { matchLabels: { on: 'yes' } } }));
    const { outcomes } = await world.put(widget('a', {}, TERMINATING)).round();
    expect([outcomes['Widget/shop/a'].reason, finalize.mock.calls]).toEqual(['Skipped', []]);
  });
});

test.each([
  [() => stores({ finalize: true }), '"finalize" must be a function'],
  [() => databases({ whileTerminating: 'remove' }), 'leave whileTerminating out'],
  [() => new World(databases(), { settings: { patchDelivery: 'manifest' } }).newEngine(), '--patch-delivery carrier'],
])('a hook that cannot work is refused (%#)', (define, words) => {
  expect(define).toThrow(words);
});

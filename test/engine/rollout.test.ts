import { ConfigMap, defineAggregate, Deployment, FinalizerPatch, Namespace, rollout, Secret } from '../../src/index';
import { ROLLOUT_FILE } from '../../src/output/layout';
import { Scenario } from '../../src/testing';
import { emit, namespace, newEncryption, settle, widget, Widget, widgets, World } from './world';

const MINUTE = 60_000;
const CANARY = { selector: { matchLabels: { tier: 'canary' } } };
const canary = (name, spec = {}) => widget(name, spec, { labels: { tier: 'canary' } });
const staging = (name, spec = {}) => widget(name, spec, { namespace: 'staging' });
const ref = (name) => ({ name, namespace: 'shop' });

/** Every version has the same text, as those have that come from one factory or call a construct. */
const version = (label, more = (_scope, _source, _cluster) => {}, props = {}) =>
  widgets({
    async synth(scope, source, cluster) {
      if (source.spec.broken) throw new Error('broken by its owner');
      emit(scope, ConfigMap, source.metadata.name, { data: { label, value: source.spec.value ?? '' } });
      return more(scope, source, cluster);
    },
    ...props,
  });
const failingFor = (name) => (_scope, source) => {
  if (source.metadata.name === name) throw new Error('no such field');
};
const [v1, v2, v3] = ['v1', 'v2', 'v3'].map((label) => version(label));
const staged = (to, props = {}) =>
  rollout({ from: v1, to, waves: [CANARY, { namespaces: ['staging'] }], soak: '5m', ...props });

const labelsIn = (objects) =>
  Object.fromEntries(
    objects.filter(({ data }) => data?.label).map(({ metadata, data }) => [metadata.name, data.label]),
  );
const ON_V1 = { a: 'v1', b: 'v1', s: 'v1', z: 'v1' };
const FLEET = [canary('a'), canary('b'), staging('s'), widget('z')];

async function installed(generator = v1, sources = FLEET) {
  const scenario = new Scenario(generator).apply(...sources);
  await scenario.run();
  return scenario;
}

/** The version of each source, and where the roll-out stands. */
async function look(scenario) {
  const run = await scenario.run();
  return { on: labelsIn(run.objects), changes: run.changes, ...run.rollouts.widgets };
}

describe('a good version', () => {
  test.each([false, true])(
    'reaches wave after wave, each when the last has soaked (restarts: %s)',
    async (restarts) => {
      const scenario = (await installed()).restart(staged(v2));
      const after = (ms) => look((restarts ? scenario.restart() : scenario).advance(ms));
      expect(await after(0)).toMatchObject({ state: 'soaking', wave: 1, on: { ...ON_V1, a: 'v2', b: 'v2' } });
      expect(await after(5 * MINUTE - 1)).toMatchObject({ wave: 1, changes: [] });
      expect(await after(1)).toMatchObject({ wave: 2, changes: ['changed ConfigMap/staging/s'] });
      expect(await after(5 * MINUTE)).toMatchObject({
        state: 'soaking',
        wave: 3,
        changes: ['changed ConfigMap/shop/z'],
      });
      expect(await after(5 * MINUTE)).toMatchObject({ state: 'complete', changes: [] });
      expect(await after(MINUTE)).toMatchObject({ state: 'complete', on: { a: 'v2', b: 'v2', s: 'v2', z: 'v2' } });
    },
  );

  test('soaks only once it is applied, and a slow applier undoes nothing', async () => {
    const scenario = (await installed()).restart(staged(v2)).applier(false);
    await scenario.run();
    expect(await look(scenario.advance(600 * MINUTE))).toMatchObject({
      state: 'progressing',
      wave: 1,
      message: 'Widget/shop/a: it waits for data.label of ConfigMap/shop/a to be applied',
    });
    expect(await look(scenario.applier(true))).toMatchObject({ state: 'soaking', wave: 1 });
  });

  test('lets sources follow their input, come and go meanwhile', async () => {
    const scenario = (await installed()).restart(staged(v2));
    await scenario.run();
    scenario.apply(widget('z', { value: 'edited' }), canary('c'), widget('y')).delete(canary('b'));
    const run = await scenario.advance(MINUTE).run();
    expect(run.get(ConfigMap, 'z').data).toEqual({ label: 'v1', value: 'edited' });
    expect(labelsIn(run.objects)).toEqual({ a: 'v2', c: 'v2', s: 'v1', y: 'v1', z: 'v1' });
    expect(await look(scenario.advance(4 * MINUTE))).toMatchObject({ wave: 2 });
  });

  test('waits for approval where a wave asks for it, and one approval begins one wave', async () => {
    const waves = [CANARY, { namespaces: ['staging'], approve: true }, { percent: 100, approve: true }];
    const scenario = (await installed()).restart(staged(v2, { waves }));
    await scenario.run();
    expect(await look(scenario.advance(600 * MINUTE))).toMatchObject({ state: 'awaiting-approval', wave: 1 });
    expect(await look(scenario.approve('widgets'))).toMatchObject({
      state: 'awaiting-approval',
      on: { s: 'v2', z: 'v1' },
    });
    expect(await look(scenario.approve('widgets'))).toMatchObject({ state: 'soaking', wave: 3, on: { z: 'v2' } });
  });

  test('passes over an empty wave, but does not go to the rest untried', async () => {
    const empty = { namespaces: ['typo'] };
    const skipping = (await installed()).restart(staged(v2, { waves: [empty, CANARY, empty] }));
    expect(await look(skipping)).toMatchObject({ state: 'soaking', wave: 2 });
    expect(await look(skipping.advance(5 * MINUTE))).toMatchObject({ wave: 4, on: { z: 'v2' } });

    const untried = (await installed()).restart(staged(v2, { waves: [empty] }));
    expect(await look(untried)).toMatchObject({ state: 'awaiting-approval', on: ON_V1 });
    expect(await look(untried.approve('widgets'))).toMatchObject({ on: { z: 'v2' } });
  });

  test('a percent holds the same sources whatever others there are, and a larger one includes them', async () => {
    const sources = Array.from({ length: 200 }, (_, i) => widget(`w${i}`, { empty: true }));
    const wavesOf = async (some, ...percents) => {
      const waves = percents.map((percent) => ({ percent }));
      const generator = rollout({ from: widgets(), to: widgets(), waves, soak: 0 });
      return (await look(new Scenario(generator).apply(...some))).waves.map((wave) => wave.sources);
    };
    const [first, second] = await wavesOf(sources, 10, 50);
    expect([first.length, second.length].map((count) => Math.round(count / 20))).toEqual([1, 4]);
    expect((await wavesOf(sources, 50))[0]).toEqual([...first, ...second].sort());
    expect((await wavesOf(sources.slice(0, 100), 10))[0]).toEqual(first.filter((name) => /w\d\d?$/.test(name)));
  });

  test('may read, create and select other things, and its finalizer comes off after the way back', async () => {
    const to = version(
      'v2',
      async (scope, source, cluster) => {
        await cluster.get(Namespace, { name: 'shop' });
        emit(scope, Secret, source.metadata.name, { stringData: { key: 'value' } });
        new FinalizerPatch(scope, 'hold', { target: source, finalizer: 'example.com/hold' });
        if (source.spec.value === 'odd') throw new Error('odd');
      },
      {
        reads: [Namespace],
        creates: [ConfigMap, Secret],
        finalizers: ['example.com/hold'],
        canRelease: ({ spec }) => spec.done,
      },
    );
    const from = version('v1', undefined, { where: ({ metadata }) => metadata.name !== 'b' });
    const scenario = (await installed(from)).restart(staged(to, { from }));
    expect((await look(scenario)).on).toEqual({ a: 'v2', b: 'v2', s: 'v1', z: 'v1' });
    expect(scenario.live(Widget, ref('b')).metadata.finalizers).toEqual(['example.com/hold']);
    expect(scenario.live(Widget, ref('z')).metadata.finalizers).toBeUndefined();

    expect((await look(scenario.apply(canary('a', { value: 'odd' })))).on).toEqual({ a: 'v1', s: 'v1', z: 'v1' });
    expect(scenario.live(Secret, ref('a'))).toBeUndefined();
    expect((await scenario.delete(Widget, ref('b')).run()).outcomes['Widget/shop/b'].reason).toBe('InUse');
    await scenario.patch(Widget, ref('b'), { spec: { done: true } }).run();
    expect(scenario.live(Widget, ref('b'))).toBeUndefined();
  });
});

describe('a bad version', () => {
  test('that fails in its first run writes nothing', async () => {
    const scenario = (await installed()).restart(staged(version('v2', failingFor('b'))));
    const stopped = { reason: 'Failed', source: 'Widget/shop/b', message: 'no such field' };
    expect(await look(scenario)).toMatchObject({ state: 'stopped', stopped, changes: [] });
    expect(await look(scenario.restart().advance(600 * MINUTE))).toMatchObject({ stopped, changes: [] });
  });

  test('that fails for one part in a later wave takes the earlier waves back too', async () => {
    const to = widgets({
      parts: () => ['one', 'two'],
      synth(scope, { metadata: { name } }, _cluster, part) {
        if (name === 's' && part === 'two') throw new Error('no such field');
        emit(scope, ConfigMap, part === 'one' ? name : `${name}2`, { data: { label: 'v2' } });
      },
    });
    const scenario = (await installed()).restart(staged(to));
    expect((await look(scenario)).on).toMatchObject({ a: 'v2', a2: 'v2' });
    const { on, stopped, wave } = await look(scenario.advance(5 * MINUTE));
    expect([on, wave, stopped.message]).toEqual([ON_V1, 2, 'part two: no such field']);
  });

  test('that is refused is undone, and tried again on approval', async () => {
    const scenario = (await installed()).restart(staged(v2));
    scenario.refuse(ConfigMap, ref('b'), ({ data }) => (data.label === 'v2' ? 'over quota' : undefined));
    const stopped = { reason: 'Refused', message: expect.stringContaining('over quota') };
    expect(await look(scenario)).toMatchObject({ stopped, on: ON_V1 });
    expect(scenario.live(ConfigMap, ref('a')).data.label).toBe('v1');
    expect((await scenario.run()).outcomes['Widget/shop/b'].outcome).toBe('generated');
    scenario.refuse(ConfigMap, ref('b'), false).approve('widgets');
    expect(await look(scenario)).toMatchObject({ state: 'soaking', on: { a: 'v2', b: 'v2' } });
  });

  describe('with a Deployment', () => {
    const deploying = (label) =>
      version(
        label,
        (scope, { metadata: { name }, spec }) => {
          const labels = { name };
          const template = { metadata: { labels }, spec: { containers: [{ name, image: spec.image ?? label }] } };
          emit(scope, Deployment, name, { spec: { selector: { matchLabels: labels }, template } });
        },
        { creates: [ConfigMap, Deployment] },
      );
    async function begin(healthy = ['a', 'b'], sources = FLEET) {
      const from = deploying('v1');
      const scenario = await installed(from, sources);
      for (const name of healthy) scenario.setHealthy(Deployment, ref(name));
      await scenario.restart(staged(deploying('v2'), { from })).run();
      return scenario.setHealthy(Deployment, ref('a'));
    }

    test('that stays unhealthy is undone after the timeout', async () => {
      const scenario = await begin();
      expect(await look(scenario.advance(10 * MINUTE - 1))).toMatchObject({ state: 'progressing', on: { b: 'v2' } });
      expect(await look(scenario.restart().advance(1))).toMatchObject({
        stopped: { reason: 'Unhealthy', source: 'Widget/shop/b', message: 'Deployment/shop/b is not healthy' },
        on: ON_V1,
      });
    });

    test('that keeps crashing never soaks, and runs out of time', async () => {
      const scenario = await begin();
      const states = [];
      for (let i = 0; i < 3; i++) {
        states.push((await look(scenario.advance(4 * MINUTE).setHealthy(Deployment, ref('b')))).state);
        states.push((await look(scenario.advance(4 * MINUTE).setHealthy(Deployment, ref('b'), false))).state);
      }
      expect(states).toEqual(['soaking', 'progressing', 'soaking', 'progressing', 'soaking', 'stopped']);
    });

    test('is not blamed for a source that was unhealthy before, or that its owner has edited', async () => {
      const edited = (await begin()).apply(canary('b', { image: 'typo' }));
      for (const scenario of [await begin(['a']), edited]) {
        expect(await look(scenario)).toMatchObject({ state: 'soaking' });
        expect(await look(scenario.advance(11 * MINUTE))).toMatchObject({ wave: 2, stopped: undefined });
      }
    });

    test('is not blamed for a source to which it makes no difference', async () => {
      const from = deploying('v1');
      const scenario = await installed(from);
      for (const name of ['a', 'b']) scenario.setHealthy(Deployment, ref(name));
      await scenario.restart(staged(deploying('v1'), { from, soak: '1h' })).run();
      await scenario.setHealthy(Deployment, ref('b'), false).run();
      expect(await look(scenario.advance(30 * MINUTE))).toMatchObject({ state: 'soaking' });
    });
  });

  test('is not blamed for a source that fails on both versions, or for an outage', async () => {
    const to = version('v2', (_scope, _source, cluster) => cluster.get(Namespace, { name: 'shop' }).then(() => {}), {
      reads: [Namespace],
    });
    const scenario = (await installed(v1, [...FLEET, canary('old', { broken: true })])).restart(staged(to));
    await scenario.run();
    scenario.apply(canary('new', { broken: true }), canary('b', { broken: true }));
    expect(await look(scenario)).toMatchObject({ state: 'soaking' });
    expect(await look(scenario.failReads(Namespace).advance(60 * MINUTE))).toMatchObject({ state: 'progressing' });
    expect(await look(scenario.failReads(Namespace, false))).toMatchObject({ wave: 2 });
  });
});

describe('a changed "to"', () => {
  test('starts afresh after a stop, although its text is the same', async () => {
    const scenario = (await installed()).restart(staged(version('v2', failingFor('b'))));
    await scenario.run();
    expect(await look(scenario.restart(staged(v2)))).toMatchObject({ state: 'soaking', wave: 1 });
  });

  test('starts afresh midway: all go back, and then the first wave begins', async () => {
    const scenario = (await installed()).restart(staged(v2));
    await scenario.run();
    await scenario.advance(5 * MINUTE).run();
    expect(await look(scenario.restart(staged(v3)))).toMatchObject({ wave: 1, on: { ...ON_V1, a: 'v3', b: 'v3' } });
  });

  test('is not one that is only written or compiled differently, or whose input changed meanwhile', async () => {
    const rebuilt = widgets({
      synth: (s, w) => void emit(s, ConfigMap, w.metadata.name, { data: { label: 'v2', value: w.spec.value ?? '' } }),
    });
    const scenario = (await installed()).restart(staged(v2));
    await scenario.run();
    await scenario.advance(5 * MINUTE).run();
    scenario.apply(canary('a', { value: 'edited' })).restart(staged(rebuilt));
    expect(await look(scenario)).toMatchObject({ wave: 2, changes: ['changed ConfigMap/shop/a'] });
  });

  test('is not one that reads the clock, or makes up a value that never reached git', async () => {
    let count = 0;
    const timed = version('v2', (scope, { metadata }, { now }) => {
      emit(scope, ConfigMap, `${metadata.name}-time`, { data: { now: now.toISOString() } });
    });
    const random = version('v2', (scope, source) => {
      emit(scope, ConfigMap, `${source.metadata.name}-random`, { data: { count: String(count++) } });
      failingFor('b')(scope, source);
    });
    const running = (await installed()).restart(staged(timed));
    await running.run();
    await running.advance(5 * MINUTE).run();
    expect(await look(running.advance(MINUTE).restart())).toMatchObject({ wave: 2 });
    const stopped = (await installed()).restart(staged(random));
    const { id } = await look(stopped);
    expect(await look(stopped.restart())).toMatchObject({ state: 'stopped', id });
  });

  test('is told by "version" alone, where that is given', async () => {
    const scenario = (await installed()).restart(staged(version('v2', failingFor('b')), { version: '2' }));
    await scenario.run();
    expect(await look(scenario.restart(staged(v3, { version: '2' })))).toMatchObject({ state: 'stopped' });
    expect(await look(scenario.restart(staged(v3, { version: '3' })))).toMatchObject({ state: 'soaking' });
  });

  test('so do changes to the waves that have begun, but not to the later ones', async () => {
    const scenario = (await installed()).restart(staged(v2));
    await scenario.run();
    await scenario.advance(5 * MINUTE).run();
    const longer = [CANARY, { namespaces: ['staging'] }, { percent: 1 }];
    expect(await look(scenario.restart(staged(v2, { waves: longer })))).toMatchObject({ wave: 2, changes: [] });
    expect(await look(scenario.restart(staged(v2, { waves: [CANARY] })))).toMatchObject({
      wave: 1,
      on: { s: 'v1', z: 'v1' },
    });
  });
});

describe('in git', () => {
  const many = Array.from({ length: 12 }, (_, i) => canary(`c${i}`));

  async function worldOn(generator, sources = FLEET, options = {}) {
    const world = new World(generator, options).put(namespace('staging'), ...sources);
    await settle(world);
    return world;
  }
  async function completed() {
    const world = (await worldOn(v1)).restart(staged(v2, { soak: 0 }));
    expect((await settle(world)).rollouts[0].state).toBe('complete');
    return world;
  }

  test('plain "to" takes over with no change but the end of the record', async () => {
    const world = await completed();
    expect((await world.restart(v2).plan()).changes).toMatchObject([
      { path: ROLLOUT_FILE, text: undefined, headline: 'End the roll-out of widgets' },
    ]);
  });

  test('the next roll-out may follow directly', async () => {
    const world = (await completed()).restart(staged(v3, { from: v2 }));
    expect(await world.round()).toMatchObject({ changes: ['changed ConfigMap/shop/a', 'changed ConfigMap/shop/b'] });
  });

  test('a new "to" beside the old "from" takes nobody back without approval', async () => {
    const world = (await completed()).restart(staged(v3));
    const { plan } = await world.round();
    expect(plan).toMatchObject({ changes: [], rollouts: [{ state: 'awaiting-approval' }] });
    world.files.set('.cdk8s-derive.control', `approved: [${plan.held[0].id}]`);
    await settle(world);
    expect(labelsIn(await world.output())).toEqual({ ...ON_V1, a: 'v3', b: 'v3' });
  });

  test('the guard lets the way back through, but not for a protected kind, and is on again afterwards', async () => {
    const to = version(
      'v2',
      (scope, source) => {
        emit(scope, ConfigMap, `${source.metadata.name}-extra`);
        if (source.metadata.name === 'c0') emit(scope, Namespace, 'extra');
        failingFor('new')(scope, source);
      },
      { creates: [ConfigMap, Namespace], crossNamespace: true },
    );
    const world = (await worldOn(v1, many, { settings: { ownerReferences: false } })).restart(staged(to));
    await settle(world);
    const { held, changes } = await world.put(canary('new')).round();
    expect(changes.filter((change) => change.startsWith('retiring'))).toHaveLength(11);
    expect(held).toMatchObject([{ why: expect.stringContaining('Namespace/extra would be removed') }]);

    world.files.set('.cdk8s-derive.control', `approved: [${held[0].id}]`);
    await settle(world);
    const from = widgets({ synth() {} });
    expect((await world.restart(staged(to, { from })).round()).held).toHaveLength(1);
  });

  test('a wave that could not be written is planned again as it was, and a pause stops the steps', async () => {
    const world = (await worldOn(v1)).restart(staged(v2, { soak: 0 }));
    const [first, second] = [await world.plan(), await world.plan()];
    expect(second.changes).toEqual(first.changes);
    await world.round();
    await world.apply();
    world.files.set('.cdk8s-derive.control', 'paused: [{ target: generator/widgets }]');
    expect((await settle(world)).rollouts).toMatchObject([{ wave: 1, message: 'the generator is paused' }]);
  });

  test('the engine asks to be woken when the soak ends, and makes no commit until then', async () => {
    const world = (await worldOn(v1)).restart(staged(v2));
    await settle(world);
    expect(world.engine.wakeAtMs).toBe(world.now.getTime() + 5 * MINUTE);
    world.now = new Date(world.now.getTime() + MINUTE);
    expect((await world.restart().plan()).changes).toEqual([]);
  });

  test('a kept password outlasts the waves and restarts, and the record has nothing of it', async () => {
    const keeping = (label) =>
      version(
        label,
        async (scope, { metadata: { name } }, cluster) => {
          emit(scope, Secret, name, { stringData: { key: await cluster.keepSecret({ name, key: 'key' }) } });
        },
        { creates: [ConfigMap, Secret] },
      );
    const world = await worldOn(keeping('v1'), FLEET, { encryption: await newEncryption() });
    const password = (await world.output()).find(({ kind }) => kind === 'Secret').data.key;
    const generator = (label) => staged(keeping(label), { from: keeping('v1') });
    expect((await world.restart(generator('v2')).round()).changes).toHaveLength(2);
    await settle(await world.apply());
    expect((await world.restart().plan()).changes).toEqual([]);
    expect(world.files.get(ROLLOUT_FILE)).not.toContain(password);
    await settle(world.restart(generator('v3')));
    expect(world.files.get(ROLLOUT_FILE)).toContain('attempt: 2');
  });

  test('a damaged record stops the round', async () => {
    const world = await completed();
    world.files.set(ROLLOUT_FILE, 'widgets: { wave: two }');
    await expect(world.plan()).rejects.toThrow(/rollouts is damaged .*restore it from git/);
  });
});

test.each([
  [
    { to: defineAggregate({ name: 'widgets', for: [Widget], share() {}, synth() {} }) },
    '"to" is an aggregate or a chart',
  ],
  [{ from: undefined }, '"from" is not a generator'],
  [{ from: staged(v2) }, '"from" is itself a roll-out'],
  [{ from: widgets({ name: 'old' }) }, '"from" is called "old"'],
  [{ from: widgets({ for: Namespace }) }, '"from" is for Namespace (v1) and "to" for Widget'],
  [{ soak: '5 minutes' }, 'soak must be a duration'],
  [{ timout: '1m' }, '"timout" is no setting'],
  [{ waves: [] }, 'waves must list at least one wave'],
  [{ waves: [{ namespace: ['a'] }] }, 'waves[0] must have one of selector, namespaces and percent'],
  [{ waves: [{ namespaces: 'staging' }] }, 'waves[0].namespaces must be a list'],
  [{ waves: [{ selector: { tier: 'canary' } }] }, 'waves[0].selector must require a label'],
  [{ waves: [{ percent: 20 }, { percent: 10 }] }, 'waves[1].percent must be above 20'],
  [{ waves: [{ percent: 100 }, CANARY] }, 'waves[1] can have no source'],
])('rollout refuses a slip (%#)', (props, message) => {
  expect(() => staged(v2, props)).toThrow(`rollout of "widgets": ${message}`);
});

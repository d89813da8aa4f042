// The rules that hold for every hook, whichever step calls it.
import { HookRunner } from '../../src/engine';
import { ConfigMap, defineAggregate, DeriveError, Reason, removeOutput, Secret, Service } from '../../src/index';
import { Scenario } from '../../src/testing';
import { agreesToRelease } from '../../src/maintenance/can-release';
import { emit, newEncryption, Widget, widget, widgets, World } from './world';

const FINALIZER = 'example.com/hold';
const TERMINATING = { finalizers: [FINALIZER], deletionTimestamp: '2030-01-01T00:00:00Z' };
const stranger = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', namespace: 'shop' } };
const secret = { ...stranger, kind: 'Secret', data: { key: btoa('planted-value') } };

/** For each hook: a generator in which `first` runs before the hook answers, and the objects that make it run. */
const HOOKS = {
  where: (first) => [widgets({ where: () => (first(), true) }), widget('a')],
  parts: (first) => [widgets({ parts: () => (first(), ['one']) }), widget('a')],
  synth: (first) => [widgets({ synth: () => void first() }), widget('a')],
  share: (first) => [
    defineAggregate({ name: 'all', for: [Widget], share: () => (first(), 1), synth() {} }),
    widget('a'),
  ],
  status: (first) => [widgets({ status: () => (first(), {}) }), widget('a')],
  canRelease: (first) => [
    widgets({ finalizers: [FINALIZER], canRelease: () => (first(), true) }),
    widget('a', {}, TERMINATING),
  ],
  adopt: (first) => [widgets({ adopt: () => (first(), true) }), widget('a'), stranger],
};

async function errorsAfterRound(world) {
  const states = await world.states((await world.round()).plan);
  return states.flatMap(
    ({ result, statusError }) => statusError ?? (result.outcome === 'failed' ? result.message : []),
  );
}

/** Output that waits for the applier sets a timer too. */
async function expectNoRetry(world) {
  await errorsAfterRound(await world.apply());
  expect(world.engine.wakeAtMs).toBeUndefined();
}

describe.each(Object.keys(HOOKS))('%s', (hook) => {
  test('is called again after 2 s and then 4 s when it throws, until it answers', async () => {
    let broken = true;
    const [generator, ...objects] = HOOKS[hook](() => {
      if (broken) throw new Error('not now');
    });
    const world = new World(generator).put(...objects);
    for (const waitMs of [2000, 4000]) {
      expect(await errorsAfterRound(world)).toEqual([expect.stringContaining('not now')]);
      // A round for another reason leaves the wait as it is.
      await errorsAfterRound(world);
      expect(world.engine.wakeAtMs).toBe(world.now.getTime() + waitMs);
      world.now = new Date(world.engine.wakeAtMs);
    }
    broken = false;
    expect(await errorsAfterRound(world)).toEqual([]);
    await expectNoRetry(world);
  });

  test('is not retried when it throws a DeriveError', async () => {
    const [generator, ...objects] = HOOKS[hook](() => {
      throw new DeriveError('never');
    });
    const world = new World(generator).put(...objects);
    expect(await errorsAfterRound(world)).toEqual([expect.stringContaining('never')]);
    await expectNoRetry(world);
  });
});

test('an object is no source after all when the retry of "where" says no', async () => {
  const where = jest.fn(() => false).mockImplementationOnce(() => JSON.parse(''));
  const world = new World(widgets({ where })).put(widget('a'));
  expect((await world.round()).outcomes).toMatchObject({ 'Widget/shop/a': { reason: Reason.Error } });
  world.now = new Date(world.engine.wakeAtMs);
  expect((await world.round()).outcomes).toEqual({});
});

test('a promise is no answer from "where"', async () => {
  const world = new World(widgets({ where: () => Promise.resolve(false) })).put(widget('a'));
  expect(await errorsAfterRound(world)).toEqual([expect.stringContaining('"where" returned a promise')]);
});

test('"where" and "canRelease" see the status of a source whose generator writes one', async () => {
  const generator = widgets({
    finalizers: [FINALIZER],
    ownsOutput: false,
    where: ({ status }) => status.phase !== 'Ignored',
    canRelease: ({ status }) => status.phase === 'Drained',
    status: () => ({ seen: true }),
  });
  const ref = { namespace: 'shop', name: 'a' };
  const scenario = new Scenario(generator).apply({
    ...widget('a', {}, { finalizers: [FINALIZER] }),
    status: { phase: 'Up' },
  });
  expect((await scenario.run()).changes).toEqual(['added ConfigMap/shop/a']);
  expect((await scenario.delete(Widget, ref).run()).outcomes['Widget/shop/a'].reason).toBe(Reason.InUse);
  await scenario.patch(Widget, ref, { status: { phase: 'Drained' } }).run();
  expect(scenario.live(Widget, ref)).toBeUndefined();
});

test('a decryption that fails once is tried again', async () => {
  const encryption = await newEncryption();
  const generator = widgets({
    creates: [Secret],
    async synth(scope, _source, cluster) {
      emit(scope, Secret, 'a', { stringData: { key: await cluster.keepSecret({ name: 'a', key: 'key' }) } });
    },
  });
  const world = new World(generator, { encryption }).put(widget('a'));
  await world.round();
  jest.spyOn(encryption, 'decrypt').mockRejectedValueOnce(new Error('the key is away'));
  world.restart();
  expect(await errorsAfterRound(world)).toEqual([expect.stringContaining('the key is away')]);
  world.now = new Date(world.engine.wakeAtMs);
  expect(await world.round()).toMatchObject({ changes: [], outcomes: { 'Widget/shop/a': { outcome: 'generated' } } });
});

describe('the check just before a release', () => {
  const ask = (canRelease, get = async () => secret) =>
    agreesToRelease(
      { client: { get } },
      new HookRunner(1000),
      widgets({ reads: [Secret], canRelease }),
      widget('a', {}, TERMINATING),
    );

  test('masks the Secrets that it read', async () => {
    const quoting = async (_source, cluster) => {
      throw new Error(`bad: ${atob((await cluster.get(Secret, { name: 'a' })).data.key)}`);
    };
    await expect(ask(quoting)).rejects.toThrow(/^bad: \*\*\*$/);
  });

  test.each([
    [Service, { name: 'a' }, 'reads Service without declaring it'],
    [Secret, { name: 'a', namespace: 'bank' }, 'reads Secrets in namespace bank'],
  ])('may read only what the generator declares', async (kind, ref, message) => {
    await expect(ask((_source, cluster) => cluster.get(kind, ref))).rejects.toThrow(message);
  });

  test('does not take a failed read for consent, although the hook catches it', async () => {
    const lenient = (_source, cluster) => cluster.get(Secret, { name: 'a' }).catch(() => true);
    await expect(ask(lenient, () => Promise.reject(new Error('forbidden')))).rejects.toThrow('forbidden');
  });
});

test('a result names the kind of each object, and removeOutput deletes them', async () => {
  const generator = widgets({
    synth: (scope, { spec }) => (spec.off ? removeOutput() : void emit(scope, ConfigMap, 'a')),
    status: (_source, { objects }) => ({ objects }),
  });
  const scenario = new Scenario(generator).apply(widget('a'));
  expect((await scenario.run()).status['Widget/shop/a'].objects).toEqual([
    { kind: 'ConfigMap', name: 'a', namespace: 'shop' },
  ]);
  expect((await scenario.apply(widget('a', { off: true })).run()).changes).toEqual(['removed ConfigMap/shop/a']);
});

// What a roll-out makes of sources that it cannot read, of pauses, and of the words that a generator chooses.
import { ConfigMap, failed, Reason, rollout } from '../../src/index';
import { CONTROL_FILE } from '../../src/output/layout';
import { controlText } from '../../src/output/records/control';
import { emit, namespace, settle, Widget, widget, widgets, World } from './world';

const version = (label, props = {}, failure = undefined) =>
  widgets({
    synth: (scope, { metadata }) => failure ?? void emit(scope, ConfigMap, metadata.name, { data: { label } }),
    ...props,
  });
const staged = (from, to) => rollout({ from, to, waves: [{ namespaces: ['cart'] }], soak: 0 });
const [v1, v2] = [version('v1'), version('v2')];
const [first, last] = [widget('a', {}, { namespace: 'cart' }), widget('z')];
const labelsIn = async (world) => (await world.output()).map(({ data }) => data.label).join(' ');

async function worldOn(...generators) {
  const world = new World([], { settings: { namespaces: ['cart', 'shop'] } }).put(namespace('cart'), first, last);
  for (const generator of generators) await settle(world.restart(generator));
  return world;
}

describe.each([first, last])('while the namespace $metadata.namespace cannot be read', (source) => {
  function setReadable(world, isReadable) {
    const { store } = world;
    const home = source.metadata.namespace;
    store.gapsOf = (kindId) => new Map(!isReadable && kindId === Widget.id ? [[home, 'forbidden']] : []);
    store.omits = (kindId, ref) => !isReadable && kindId === Widget.id && ref.namespace === home;
    if (isReadable) world.put(source);
    else world.delete(source);
    store.touch(Widget.id);
  }

  test.each([false, true])('a finished roll-out changes nothing (restart: %s)', async (restart) => {
    const world = await worldOn(v1, staged(v1, v2));
    const files = new Map(world.files);
    expect(await labelsIn(world)).toBe('v2 v2');
    setReadable(world, false);
    const { problems } = await settle(restart ? world.restart() : world);
    expect([world.files, problems]).toEqual([files, [expect.stringContaining('forbidden')]]);
    setReadable(world, true);
    expect([(await settle(world)).rollouts, world.files]).toMatchObject([[{ state: 'complete' }], files]);
  });

  test('a new roll-out does not call itself complete, and ends once it can be read', async () => {
    const world = await worldOn(v1);
    setReadable(world, false);
    expect((await settle(world.restart(staged(v1, v2)))).rollouts).toMatchObject([{ state: 'progressing' }]);
    expect((await labelsIn(world)).endsWith('v1')).toBe(true);
    setReadable(world, true);
    expect([(await settle(world)).rollouts, await labelsIn(world)]).toMatchObject([[{ state: 'complete' }], 'v2 v2']);
  });
});

test("a pause under a generator's former name holds its roll-out", async () => {
  const world = await worldOn(v1);
  const [from, to] = ['v1', 'v2'].map((label) => version(label, { name: 'new', formerNames: ['widgets'] }));
  world.files.set(CONTROL_FILE, controlText({ paused: [{ target: 'generator/widgets' }], approved: [] }));
  const { rollouts } = await settle(world.restart(staged(from, to)));
  expect([rollouts, await labelsIn(world)]).toMatchObject([[{ wave: 0, message: 'the generator is paused' }], 'v1 v1']);
  world.files.delete(CONTROL_FILE);
  expect([(await settle(world)).rollouts, await labelsIn(world)]).toMatchObject([[{ state: 'complete' }], 'v2 v2']);
});

test.each(['Bug', ...Object.values(Reason)])('a version that fails with the reason %s stops', async (reason) => {
  const world = await worldOn(v1);
  const { rollouts } = await settle(world.restart(staged(v1, version('v2', {}, failed(reason, 'it is broken')))));
  expect(rollouts).toMatchObject([{ state: 'stopped', stopped: { reason: 'Failed', source: 'Widget/cart/a' } }]);
  expect(await labelsIn(world)).toBe('v1 v1');
});

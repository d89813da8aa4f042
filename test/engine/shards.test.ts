// Several engines on one directory, each with the other shards' files hidden as git's destination hides them.
import { ConfigMap, Secret } from '../../src/index';
import { controlText, readControl } from '../../src/output/records/control';
import { CONTROL_FILE, MARKER_FILE } from '../../src/output/layout';
import { isInShard, isOfOtherShard } from '../../src/output/shards';
import { emit, namespace, newEncryption, widget, widgets, World } from './world';

const SHARDS = [1, 2].map((index) => ({ index, count: 2 }));
const [ONE, TWO] = SHARDS.map((shard) => ['a', 'b', 'c', 'd', 'e'].find((name) => isInShard(name, shard)));
const inside = (home, name, spec = {}) => widget(name, spec, { namespace: home, uid: `uid-${home}-${name}` });
const many = (home, count, spec) => Array.from({ length: count }, (_, i) => inside(home, `w${i}`, spec));

function shards(generator, options = {}) {
  const files = new Map();
  const worlds = SHARDS.map((shard) => new World(generator, { ...options, settings: { shard } }));
  const put = (...objects) => worlds.forEach((world) => world.put(...objects));
  put(namespace(ONE), namespace(TWO));
  const round = async (index) => {
    const [world, shard] = [worlds[index - 1], SHARDS[index - 1]];
    world.files = new Map([...files].map(([path, text]) => [path, isOfOtherShard(path, text, shard) ? null : text]));
    const result = await world.round();
    for (const { path, text } of result.plan.changes) {
      if (text === undefined) files.delete(path);
      else files.set(path, text);
    }
    return result;
  };
  return { files, put, round };
}

test('the hash of a namespace stays as it is', () => {
  const shardOf = (name) => [1, 2, 3, 4, 5].find((index) => isInShard(name, { index, count: 5 }));
  expect(['shop', 'cart', 'default', '_cluster'].map(shardOf)).toEqual([2, 3, 1, 1]);
});

test('shards together write what one sidecar writes', async () => {
  const sources = [...many(ONE, 2), ...many(TWO, 2)];
  const whole = new World(widgets()).put(namespace(ONE), namespace(TWO), ...sources);
  await whole.round();
  const { files, put, round } = shards(widgets());
  put(...sources);
  expect((await round(2)).changes).toEqual([`added ConfigMap/${TWO}/w0`, `added ConfigMap/${TWO}/w1`]);
  await round(1);
  const marker = `${whole.files.get(MARKER_FILE).replace('format: 1', 'format: 2')}shards: 2\n`;
  expect(files).toEqual(new Map(whole.files).set(MARKER_FILE, marker));
  expect((await round(2)).plan).toMatchObject({ changes: [], held: [], warnings: [], problems: [] });
});

test("a tenant's text cannot give its file to another shard", async () => {
  const { files, put, round } = shards(widgets());
  put(inside(ONE, 'w', { value: `metadata:\n  annotations:\ncdk8s-derive/source: Widget/${TWO}/w\n` }));
  await round(1);
  const path = `${ONE}/configmap.w.yaml`;
  expect(SHARDS.map((shard) => isOfOtherShard(path, files.get(path), shard))).toEqual([false, true]);
});

test('of two sources in different shards that want one object, the first keeps it', async () => {
  const synth = (scope) => void emit(scope, ConfigMap, 'shared', {}, { namespace: 'shop' });
  const { files, put, round } = shards(widgets({ crossNamespace: true, synth }));
  put(inside(ONE, 'w'), inside(TWO, 'w'));
  await round(2);
  expect((await round(1)).outcomes[`Widget/${ONE}/w`]).toMatchObject({
    reason: 'Conflict',
    message: expect.stringContaining('held by a source of another shard'),
  });
  expect(files.get('shop/configmap.shared.yaml')).toContain(`Widget/${TWO}/w`);
});

test("a shard neither ends another's hold nor uses up its approval", async () => {
  const { files, put, round } = shards(widgets());
  put(...many(ONE, 12), ...many(TWO, 12));
  await round(1);
  await round(2);
  // Each of two shards has half of the count of 10.
  put(...many(TWO, 5, { empty: true }));
  expect((await round(2)).changes).toHaveLength(5);
  const emptied = many(TWO, 9, { empty: true });
  put(...emptied);
  const { held } = await round(2);
  expect(held).toMatchObject([{ id: expect.stringMatching(/^widgets-shard-2-of-2-/) }]);

  // A command without --shard, such as approve, comes to the same sets.
  const command = new World(widgets()).put(namespace(ONE), namespace(TWO));
  command.put(...many(ONE, 12), ...many(TWO, 12), ...emptied).files = files;
  expect(await command.plan()).toMatchObject({ changes: [], held });

  files.set(CONTROL_FILE, controlText({ paused: [], approved: [held[0].id] }));
  expect((await round(1)).plan.changes).toEqual([]);
  expect((await round(2)).changes).toHaveLength(4);
  expect(readControl(files).approved).toEqual([]);
});

test('the first shard sets the number, and no other writes under a different one', async () => {
  const { files, put, round } = shards(widgets());
  put(...many(TWO, 2));
  await round(2);
  put(...many(TWO, 1, { empty: true }));
  await round(2);
  expect(files.has('.cdk8s-derive.budget-2')).toBe(true);

  const alone = new World(widgets()).put(namespace(TWO), ...many(TWO, 2), ...many(TWO, 1, { empty: true }));
  alone.files = files;
  await alone.round({ isSidecar: true });
  expect([...files.keys()].sort()).toEqual([MARKER_FILE, `${TWO}/configmap.w1.yaml`]);
  await expect(round(2)).rejects.toMatchObject({ count: 1, message: expect.stringContaining('has no shards') });
  await round(1);
  expect((await round(2)).plan.changes).toEqual([]);
});

test('shards use one key for checksums', async () => {
  const generator = widgets({
    creates: [ConfigMap, Secret],
    synth: async (scope, _source, cluster) =>
      void emit(scope, ConfigMap, 'sum', { data: { sum: await cluster.checksum('x') } }),
  });
  const { files, put, round } = shards(generator, { encryption: await newEncryption() });
  put(inside(ONE, 'w'), inside(TWO, 'w'));
  await round(2);
  const key = files.get('_keys/widgets.checksum-key');
  expect((await round(1)).plan.changes.map(({ path }) => path)).toEqual([`${ONE}/configmap.sum.yaml`]);
  expect(files.get('_keys/widgets.checksum-key')).toBe(key);
});

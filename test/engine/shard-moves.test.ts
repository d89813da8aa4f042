// An object that passes from a source of one shard to a source of another.
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../../src/engine';
import { ConfigMap } from '../../src/index';
import { isInShard, isOfOtherShard } from '../../src/output/shards';
import { Fleet } from '../../src/testing/fleet';
import { MemoryInput } from '../../src/testing/memory-input';
import { inShop } from './listed-objects';
import { emit, namespace, widget, widgets } from './world';

const SHARDS = [1, 2].map((index) => ({ index, count: 2 }));
const HOMES = SHARDS.map((shard) => ['a', 'b', 'c', 'd', 'e'].find((name) => isInShard(name, shard)));
const now = new Date('2030-01-01T00:00:00Z');
const generators = [
  widgets({
    crossNamespace: true,
    synth(scope, { metadata }) {
      for (const name of ['first', 'shared'])
        emit(scope, ConfigMap, name, { data: { from: metadata.namespace } }, { namespace: 'shop' });
    },
  }),
];
const sourceIn = (home) => widget('w', {}, { namespace: home, uid: `uid-${home}` });

function sidecars(applier, shards) {
  const fleet = new Fleet(applier, watchSpecsOf(generators, DEFAULT_SETTINGS), () => now);
  const { cluster } = fleet.applierOf(undefined);
  const files = new Map();
  const engines = shards.map(
    (shard) =>
      new Engine({ generators, settings: { ...DEFAULT_SETTINGS, shard }, input: new MemoryInput(cluster, 'a') }),
  );
  for (const name of ['shop', ...HOMES]) cluster.apply(namespace(name));

  /** The applier gets to see every commit. */
  async function settle() {
    for (let turns = 0, idle = 0; idle < 2 * shards.length; turns++) {
      expect(turns).toBeLessThan(30);
      const [engine, shard] = [engines, shards].map((all) => all[turns % shards.length]);
      const seen = [...files].map(([path, text]) => [path, shard && isOfOtherShard(path, text, shard) ? null : text]);
      const { changes } = await engine.round(new Map(seen), { now, feedback: fleet.feedback, isSidecar: true });
      for (const { path, text } of changes) {
        if (text === undefined) files.delete(path);
        else files.set(path, text);
      }
      fleet.sync(files);
      fleet.collectGarbage();
      idle = changes.length === 0 ? idle + 1 : 0;
    }
    return cluster.get(ConfigMap, inShop('shared'));
  }
  return { cluster, files, settle };
}

describe.each(['argo-cd', 'flux'])('with %s', (applier) => {
  test.each([
    ['one sidecar', [undefined], HOMES],
    ['two shards, from the first to the second', SHARDS, HOMES],
    ['two shards, from the second to the first', SHARDS, [...HOMES].reverse()],
  ])('a source that is made again in another namespace keeps its objects: %s', async (_how, shards, [from, to]) => {
    const { cluster, files, settle } = sidecars(applier, shards);
    cluster.apply(sourceIn(from));
    const { uid } = (await settle()).metadata;
    cluster.apply(sourceIn(to));
    expect(await settle()).toMatchObject({ metadata: { uid }, data: { from } });
    cluster.delete(sourceIn(from));
    expect(await settle()).toMatchObject({ metadata: { uid }, data: { from: to } });
    cluster.delete(sourceIn(to));
    expect(await settle()).toBeUndefined();
    expect([...files.keys()].filter((path) => path.includes('/'))).toEqual([]);
  });

  test('an object goes with its source if the other that wanted it has gone', async () => {
    const { cluster, settle } = sidecars(applier, SHARDS);
    for (const home of HOMES) {
      cluster.apply(sourceIn(home));
      expect(await settle()).toBeDefined();
    }
    for (const home of HOMES) cluster.delete(sourceIn(home));
    expect(await settle()).toBeUndefined();
  });
});

// Where a refused source ends up, and what it costs to get there.
import { ConfigMap, Deployment } from '../../src/index';
import { Scenario } from '../../src/testing';
import { DEFAULT_NOW } from '../../src/testing/scenario';
import { configMap } from '../support/bundles';
import { WorkCounter } from '../support/work';
import { inShop, listing, wanting } from './listed-objects';
import { targeting } from './target-world';
import { widget, widgets, World } from './world';

const DRIFT = { data: { value: 'edited' } };
const noBad = ({ data }) => (data.value === 'bad' ? 'that value is not allowed' : undefined);
const maps = (value, ...names) => wanting('a', ...names.map((name) => configMap(name, { value })));

function argoSays(fields) {
  const verdict = { applier: 'argo-cd', name: 'Application/argocd/a', path: 'dist', warnings: [], refusals: [] };
  return { root: 'dist', problems: [], verdicts: [{ ...verdict, ...fields }] };
}

function refusing(names, triedFiles, appliedFiles) {
  const refusals = names.map((name) => ({ kind: 'ConfigMap', ...inShop(name), reason: 'no' }));
  return argoSays({ refusals, tried: 'abc', triedFiles, appliedFiles });
}

describe.each(['argo-cd', 'flux'] as const)('with %s', (applier) => {
  const valuesOf = (scenario, ...names) => names.map((name) => scenario.live(ConfigMap, inShop(name)).data.value);

  test('a refusal goes back to what is live, and not to a version that the applier has skipped', async () => {
    const scenario = new Scenario(listing(), { applier }).refuse(ConfigMap, inShop('x'), noBad);
    for (const value of ['1', '2', '3']) await scenario.apply(maps(value, 'x', 'y')).run();
    scenario.applier(false);
    for (const value of ['4', 'bad']) await scenario.apply(maps(value, 'x', 'y')).run();
    const { status } = await scenario.restart().applier(true).run();
    expect([status['Widget/shop/a'].reason, ...valuesOf(scenario, 'x', 'y')]).toEqual(['Refused', '3', '3']);
  });

  test('in a target cluster it goes back to the last version, though that never became healthy', async () => {
    const ref = { ...inShop('a'), cluster: 'eu' };
    const scenario = new Scenario(targeting(), { applier }).refuse(ConfigMap, ref, noBad);
    await scenario.apply(widget('a', { value: '1', deployment: true })).run();
    await scenario.setHealthy(Deployment, ref).run();
    scenario.setHealthy(Deployment, ref, false);
    for (const value of ['2', '3', 'bad']) await scenario.apply(widget('a', { value, deployment: true })).run();
    expect((await scenario.run()).outcomes['Widget/shop/a'].reason).toBe('Refused');
    expect(scenario.live(ConfigMap, ref).data.value).toBe('3');
  });

  test.each([
    ['are edited in the source', (scenario, names) => scenario.apply(maps('2', ...names))],
    ['have drifted', (scenario, names) => names.map((name) => scenario.patch(ConfigMap, inShop(name), DRIFT))],
  ])('a source comes to rest when a new policy refuses several live objects that %s', async (_how, disturb) => {
    const names = ['x', 'y', 'z'];
    const scenario = new Scenario(listing(), { applier }).apply(maps('1', ...names));
    const uids = () => names.map((name) => scenario.live(ConfigMap, inShop(name)).metadata.uid);
    await scenario.run();
    const before = uids();
    for (const name of names) scenario.refuse(ConfigMap, inShop(name), 'it has no cost centre');
    disturb(scenario, names);
    const { status, changes } = await scenario.apply(wanting('b', configMap('other'))).run();
    expect(status).toMatchObject({ 'Widget/shop/a': { reason: 'Refused' }, 'Widget/shop/b': { applied: true } });
    // Each file goes forward, goes back and is passed over, at most.
    expect(changes.length).toBeLessThanOrEqual(3 * names.length + 1);
    expect([(await scenario.restart().run()).changes, uids()]).toEqual([[], before]);

    for (const name of names) scenario.refuse(ConfigMap, inShop(name), false);
    expect((await scenario.advance(3_600_000).run()).status['Widget/shop/a']).toMatchObject({ applied: true });
  });
});

test("a refusal goes back to what is live, though Argo CD's last whole sync is older", async () => {
  const world = new World(listing());
  const files = [];
  for (const value of ['1', '2', '3', 'bad']) {
    await world.put(maps(value, 'x', 'y')).round({ feedback: argoSays({ appliedFiles: files[0] }) });
    files.push(new Map(world.files));
    if (value !== 'bad') await world.apply();
  }
  await world.restart().round({ feedback: refusing(['x'], files[3], files[0]) });
  expect((await world.output()).map(({ data }) => data.value)).toEqual(['3', '3']);
});

test("an object stays passed over when Argo CD's retry reports it again for a later commit", async () => {
  const scenario = new Scenario(listing(), { applier: 'argo-cd' }).apply(maps('1', 'x'));
  await scenario.run();
  await scenario.refuse(ConfigMap, inShop('x'), 'no').patch(ConfigMap, inShop('x'), DRIFT).run();
  const { files, engine } = scenario;
  expect(files.get('shop/configmap.x.yaml')).toContain('hook: Skip');
  const { changes } = await engine.round(files, { now: DEFAULT_NOW, feedback: refusing(['x'], new Map(files)) });
  expect(changes.map(({ path }) => path)).toEqual([]);
});

/** Counts the entries that are read from it. */
class CountedFiles extends Map {
  static reads = 0;
  get(path) {
    CountedFiles.reads++;
    return super.get(path);
  }
  has(path) {
    CountedFiles.reads++;
    return super.has(path);
  }
}
for (const walk of ['keys', 'values', 'entries', 'forEach', Symbol.iterator]) {
  CountedFiles.prototype[walk] = function (...args) {
    CountedFiles.reads += this.size;
    return Map.prototype[walk].apply(this, args);
  };
}

test('four times as many refusals in a round are four times the work', async () => {
  async function workOf(count) {
    const names = Array.from({ length: count }, (_, i) => `w${i}`);
    const world = new World(widgets()).put(...names.map((name) => widget(name)));
    world.files = new CountedFiles();
    await world.round();
    await world.apply();
    const appliedFiles = new CountedFiles(world.files);
    await world.put(...names.map((name) => widget(name, { value: 'bad' }))).round();
    const feedback = refusing(names, new CountedFiles(world.files), appliedFiles);
    CountedFiles.reads = 0;
    const { parsed } = await new WorkCounter().during(async () => {
      const { changes, plan } = await world.round({ feedback });
      await world.states(plan);
      expect(changes).toHaveLength(count);
    });
    return { parsed, reads: CountedFiles.reads };
  }
  const [few, many] = [await workOf(20), await workOf(80)];
  expect(few.reads).toBeGreaterThan(20);
  expect(many.reads).toBeLessThanOrEqual(4 * few.reads);
  expect(many.parsed).toBeLessThanOrEqual(4 * few.parsed);
});

test('the loop breaker remembers nothing of sources that have come and gone, in any cluster', async () => {
  const scenario = new Scenario(targeting({ reads: [ConfigMap], synth: lookingUp }), { applier: 'flux' });
  const sources = ['a', 'b', 'c'].map((name) => widget(name, { clusters: [null, 'eu'] }));
  await scenario.apply(...sources).run();
  const { objects } = scenario.engine.scheduler.breaker;
  expect(objects.size).toBeGreaterThan(0);
  expect((await scenario.delete(...sources).run()).objects).toEqual([]);
  expect([...objects.keys()]).toEqual([]);
});

/** Only a run that reads something can be part of a loop. */
async function lookingUp(scope, source, cluster) {
  await cluster.get(ConfigMap, { name: 'settings' });
  await targeting().synth(scope, source, cluster);
}

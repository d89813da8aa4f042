// An included file has its hooks run as a chart has, so these tests need no helm.
import { join } from 'node:path';
import { Include } from 'cdk8s';
import {
  ConfigMap,
  Deployment,
  Job,
  PersistentVolumeClaim,
  Pod,
  Secret,
  ServiceAccount,
  waiting,
} from '../../src/index';
import { FROM_FILES } from '../../src/output/records/marker';
import { Scenario } from '../../src/testing';
import { statusForHealth } from '../../src/testing/health';
import { Bench } from '../control/bench';
import { emit, namespace, newEncryption, settle, Widget, widget, widgets, World } from '../engine/world';
import { diff } from '../review/outlook';
import { tempDir } from '../support/temp';

const SPENT = { 'helm.sh/hook-delete-policy': 'before-hook-creation, hook-succeeded' };
const pod = (image) => ({ restartPolicy: 'Never', containers: [{ name: 'c', image }] });
const object = ({ apiVersion, kind }, name, fields = {}) => ({ apiVersion, kind, metadata: { name }, ...fields });
const hook = (plain, events, more = {}) => ({
  ...plain,
  metadata: { ...plain.metadata, annotations: { 'helm.sh/hook': events, ...more } },
});
const job = (name, events, more = {}) =>
  hook(object(Job, name, { spec: { template: { spec: pod('j') } } }), events, more);
const app = (version, name = 'app') => object(ConfigMap, name, { data: { version: `${version}` } });
const ref = (name) => ({ name, namespace: 'shop' });

function generatorOf(objectsOf, props = {}) {
  const synth = async (scope, { metadata, spec }, cluster) => {
    const text = (await objectsOf(spec.version ?? 1, metadata.name, cluster)).map((each) => JSON.stringify(each));
    const release = new Include(scope, 'release', { url: join(tempDir({ a: text.join('\n---\n') }), 'a') });
    return props.after?.(scope, release, cluster);
  };
  const creates = [ConfigMap, Deployment, Job, PersistentVolumeClaim, Pod, Secret, ServiceAccount];
  return widgets({ creates, synth, finalize: props.finalizes && synth, ...props });
}

/** Each step returns the names of the live objects. */
function sceneOf(objectsOf, props = {}, applier = 'argo-cd') {
  const scenario = new Scenario(generatorOf(objectsOf, props), { applier }).apply(widget('a'));
  const scene = {
    scenario,
    async run() {
      const result = (scene.result = await scenario.run());
      scene.outcome = result.outcomes['Widget/shop/a'];
      const isOwn = ({ metadata }) => metadata.namespace === 'shop' && !metadata.name.startsWith('widget-');
      return result.objects
        .filter(isOwn)
        .map(({ metadata }) => metadata.name)
        .sort();
    },
    complete: (name) => (scenario.setHealthy(Job, ref(name)), scene.run()),
    edit: (version) => (scenario.apply(widget('a', { version })), scene.run()),
    version: () => scenario.live(ConfigMap, ref('app'))?.data.version,
  };
  return scene;
}

describe.each(['argo-cd', 'flux'])('under %s', (applier) => {
  test('install hooks run by weight and name around the rest, and go when all have run', async () => {
    const objects = () => [
      app(1),
      job('after', 'post-install'),
      job('b', 'pre-install', SPENT),
      job('a', 'pre-install', SPENT),
      job('z', 'pre-install', { ...SPENT, 'helm.sh/hook-weight': '-1' }),
      hook(object(ServiceAccount, 'runner'), 'pre-install', { ...SPENT, 'helm.sh/hook-weight': '-5' }),
      job('upgrade', 'pre-upgrade'),
      job('test', 'test'),
    ];
    const scene = sceneOf(objects, {}, applier);
    expect(await scene.run()).toEqual(['runner', 'z']);
    expect(scene.outcome).toMatchObject({ reason: 'RunningHooks', message: expect.stringContaining('Job/shop/z') });
    expect(scene.result.snapshot).not.toContain('helm.sh/hook');
    expect(await scene.complete('z')).toEqual(['a', 'runner', 'z']);
    expect(await scene.complete('a')).toEqual(['a', 'b', 'runner', 'z']);
    expect(await scene.complete('b')).toEqual(['a', 'after', 'app', 'b', 'runner', 'z']);
    expect(await scene.complete('after')).toEqual(['app']);
    expect([scene.outcome.outcome, scene.scenario.live(Job, ref('z'))]).toEqual(['generated', undefined]);
  });

  test('an upgrade waits for a new run of its hook, and a restart runs none', async () => {
    const objects = (version) => [app(version), job('migrate', 'pre-install,pre-upgrade'), job('seed', 'post-install')];
    const scene = sceneOf(objects, {}, applier);
    await scene.run();
    await scene.complete('migrate');
    await scene.complete('seed');
    scene.scenario.restart();
    await scene.run();
    expect([scene.result.changes, scene.outcome.outcome]).toEqual([[], 'generated']);

    await scene.edit(2);
    expect([scene.version(), scene.scenario.live(Job, ref('migrate')).status]).toEqual(['1', undefined]);
    scene.scenario.restart();
    expect(await scene.complete('migrate')).toEqual(['app']);
    expect([scene.version(), scene.outcome.outcome]).toEqual(['2', 'generated']);
  });

  test('delete hooks run in finalize, before and after the rest has gone', async () => {
    const apps = Array.from({ length: 12 }, (_, i) => app(1, `app${i}`));
    const objects = () => [...apps, job('drain', 'pre-delete', SPENT), job('sweep', 'post-delete')];
    const scene = sceneOf(objects, { finalizes: true }, applier);
    const installed = await scene.run();
    expect(installed).toHaveLength(12);
    scene.scenario.delete(Widget, ref('a'));
    expect(await scene.run()).toEqual([...installed, 'drain']);
    expect(await scene.complete('drain')).toEqual(['drain', 'sweep']);
    expect(scene.scenario.live(ConfigMap, ref('app0'))).toBeUndefined();
    expect(await scene.complete('sweep')).toEqual([]);
    expect(scene.scenario.live(Widget, ref('a'))).toBeUndefined();
  });
});

test('a Job that is a hook before and after runs twice', async () => {
  const scene = sceneOf(() => [app(1), job('check', 'pre-install,post-install', SPENT)]);
  await scene.run();
  expect(await scene.complete('check')).toEqual(['app', 'check']);
  expect(await scene.complete('check')).toEqual(['app']);
});

test('a Pod that is a hook must end, and not only be ready', async () => {
  const scene = sceneOf(() => [app(1), hook(object(Pod, 'p', { spec: pod('p') }), 'pre-install', SPENT)]);
  await scene.run();
  scene.scenario.setHealthy(Pod, ref('p'));
  expect(await scene.run()).toEqual(['p']);
  scene.scenario.patch(Pod, ref('p'), { status: { phase: 'Succeeded' } });
  expect(await scene.run()).toEqual(['app']);
});

test('a hook that fails stops its own release, until an edit runs it again', async () => {
  const scene = sceneOf((version, name) => (name === 'a' ? [app(version), job('j', 'pre-install')] : [app(1, name)]));
  await scene.run();
  scene.scenario.patch(Job, ref('j'), { status: { conditions: [{ type: 'Failed', status: 'True' }] } });
  scene.scenario.apply(widget('b'));
  expect(await scene.run()).toEqual(['b', 'j']);
  expect(scene.outcome).toMatchObject({ reason: 'HookFailed', message: expect.stringContaining('Job/shop/j') });
  await scene.edit(2);
  expect(scene.outcome.reason).toBe('RunningHooks');
  expect(await scene.complete('j')).toEqual(['app', 'b']);
});

test('an edit before the last install hook has ended is an upgrade, and still runs that hook', async () => {
  const objects = (version) => [app(version), job('migrate', 'pre-upgrade', SPENT), job('seed', 'post-install', SPENT)];
  const scene = sceneOf(objects);
  await scene.run();
  expect(await scene.edit(2)).toContain('migrate');
  await scene.complete('migrate');
  expect([scene.version(), scene.outcome.message]).toEqual(['2', expect.stringContaining('Job/shop/seed')]);
  expect(await scene.complete('seed')).toEqual(['app']);
});

test('a post-install hook that has completed runs no second time when an edit mends a later one', async () => {
  const later = job('notify', 'post-install,post-upgrade', { 'helm.sh/hook-weight': '5' });
  const scene = sceneOf((version) => [app(version), job('seed', 'post-install'), later]);
  await scene.run();
  await scene.complete('seed');
  const seed = scene.scenario.live(Job, ref('seed'));
  scene.scenario.patch(Job, ref('notify'), { status: { conditions: [{ type: 'Failed', status: 'True' }] } });
  await scene.edit(2);
  expect([scene.scenario.live(Job, ref('seed')), scene.outcome.message]).toEqual([
    seed,
    expect.stringMatching('notify'),
  ]);
  expect(await scene.complete('notify')).toEqual(['app']);
});

test.each([
  ['the same name', () => 'migrate'],
  ['another name', (version) => `migrate-${version}`],
])('an edit waits for a hook that is running, under %s', async (_, nameFor) => {
  const scene = sceneOf((version) => [app(version), job(nameFor(version), 'pre-upgrade')]);
  await scene.run();
  await scene.edit(2);
  scene.scenario.patch(Job, ref(nameFor(2)), { status: { active: 1, ready: 1 } });
  await scene.edit(3);
  expect([scene.result.changes, scene.outcome.message]).toEqual([
    [],
    expect.stringMatching(/migrate.* is left to end/),
  ]);
  scene.scenario.restart().patch(Job, ref(nameFor(2)), { status: { active: 0, ready: 0 } });
  await scene.complete(nameFor(2));
  expect([scene.version(), scene.scenario.live(Job, ref(nameFor(3))).status]).toEqual(['1', undefined]);
  expect([await scene.complete(nameFor(3)), scene.version()]).toEqual([['app'], '3']);
});

test('nothing that follows from a kept value is written before the source has its finalizer', async () => {
  const objects = async (_version, _name, cluster) => {
    const password = await cluster.keepSecret({ name: 's', key: 'password' });
    return [app(password.length), object(Secret, 's', { stringData: { password } })];
  };
  const world = new World(generatorOf(objects, { finalizes: true })).put(namespace('cdk8s-derive'), widget('a'));
  const { changes, outcomes } = await world.round();
  expect([changes.filter((each) => each.includes('/shop/')).join(), outcomes['Widget/shop/a'].reason]).toEqual([
    expect.not.stringMatching(/shop.(app|s)\b/),
    'NoFinalizer',
  ]);
});

test.each([
  ['delete hooks', [job('drop', 'pre-delete'), job('wipe', 'post-delete')]],
  ['no hooks', []],
])('a source whose chart with %s was never installed goes, and writes nothing', async (_, hooks) => {
  const scene = sceneOf((version) => (version > 1 ? [app(1), object(Secret, 's'), ...hooks] : []), { finalizes: true });
  scene.scenario.apply({ ...app(0), metadata: ref('app') });
  await scene.run();
  await scene.edit(2);
  expect([scene.outcome.reason, scene.scenario.live(Widget, ref('a')).metadata.finalizers.length]).toEqual([
    'Clash',
    1,
  ]);
  scene.scenario.delete(Widget, ref('a'));
  expect([await scene.run(), scene.scenario.live(Widget, ref('a')), scene.version()]).toEqual([[], undefined, '0']);
});

test('a delete hook runs once, though the chart renders something else meanwhile', async () => {
  const scene = sceneOf((version) => [app(version), job('drop', 'pre-delete')], { finalizes: true });
  await scene.run();
  scene.scenario.delete(Widget, ref('a'));
  await scene.run();
  scene.scenario.patch(Widget, ref('a'), { spec: { version: 2 } });
  expect([await scene.run(), scene.result.changes]).toEqual([['app', 'drop'], []]);
});

test('a chart that only finalize constructs is installed before its source goes', async () => {
  const { synth: finalize } = generatorOf(() => [job('backup', 'post-install')]);
  const scene = sceneOf(() => [], { synth: (scope) => void emit(scope, ConfigMap, 'app'), finalize });
  await scene.run();
  scene.scenario.delete(Widget, ref('a'));
  expect(await scene.run()).toEqual(['app', 'backup']);
  expect([await scene.complete('backup'), scene.scenario.live(Widget, ref('a'))]).toEqual([[], undefined]);
});

test('a deletion that waits for a broken chart says so, and an edit lets it go on', async () => {
  const scene = sceneOf((version) => (version === 2 ? Promise.reject(new Error('no')) : [app(1)]), { finalizes: true });
  await scene.run();
  await scene.edit(2);
  scene.scenario.delete(Widget, ref('a'));
  await scene.run();
  expect(scene.outcome.message).toMatch(/^its deletion waits .* can still be edited: no/);
  scene.scenario.patch(Widget, ref('a'), { spec: { version: 1 } });
  expect([await scene.run(), scene.scenario.live(Widget, ref('a'))]).toEqual([[], undefined]);
});

test('a Secret that is an install hook comes with the rest, and stays through upgrades', async () => {
  const scene = sceneOf((version) => [app(version), hook(object(Secret, 's'), 'pre-install')]);
  expect(await scene.run()).toEqual(['app', 's']);
  expect([await scene.edit(2), scene.version()]).toEqual([['app', 's'], '2']);
});

test('a hook may have the name of an ordinary object', async () => {
  const scene = sceneOf(() => [app(1), hook(app('hook'), 'pre-install', SPENT), job('j', 'pre-install', SPENT)]);
  await scene.run();
  expect(scene.version()).toBe('hook');
  expect([await scene.complete('j'), scene.version()]).toEqual([['app'], '1']);
});

test('a kept value is written before the hooks that may use it', async () => {
  const objects = async (version, _name, cluster) => {
    const password = await cluster.keepSecret({ name: 's', key: 'password', version });
    return [
      app(version),
      object(Secret, 's', { stringData: { password } }),
      job('j', 'pre-install,pre-upgrade', SPENT),
    ];
  };
  const scene = sceneOf(objects);
  expect(await scene.run()).toEqual(['j', 's']);
  await scene.complete('j');
  await scene.edit(2);
  expect([scene.version(), scene.result.secret('s').password]).toEqual(['1', 'test-s-password-2']);
});

test('a release that gains hooks is upgraded, and not installed again', async () => {
  const hooks = [job('install', 'pre-install'), job('upgrade', 'pre-upgrade')];
  const scene = sceneOf((version) => [app(1), ...(version > 1 ? hooks : [])]);
  await scene.run();
  expect(await scene.edit(2)).toEqual(['app', 'upgrade']);
});

test('a new source of the same name is installed', async () => {
  const scene = sceneOf(() => [app(1), job('j', 'pre-install', SPENT)]);
  await scene.run();
  await scene.complete('j');
  scene.scenario.delete(Widget, ref('a')).delete(ConfigMap, ref('app'));
  scene.scenario.apply(widget('a', {}, { uid: 'another' }));
  await scene.run();
  expect(scene.outcome.message).toContain('Job/shop/j');
});

test("no hook runs against somebody else's release", async () => {
  const scene = sceneOf(() => [app(1), job('j', 'pre-install,pre-upgrade')]);
  scene.scenario.apply({ ...app(0), metadata: ref('app') });
  expect([await scene.run(), scene.outcome.reason]).toEqual([[], 'Clash']);
});

describe("a source that wants another's release", () => {
  const hooks = [job('migrate', 'pre-install,pre-upgrade'), job('drop', 'pre-delete'), job('wipe', 'post-delete')];
  const contested = () => sceneOf((version) => [app(version), ...hooks], { finalizes: true });
  const loserIn = (scene) => scene.result.outcomes['Widget/shop/b'];

  test('runs no hook when it comes, when the other is upgraded, or when it goes', async () => {
    const scene = contested();
    await scene.run();
    await scene.complete('migrate');
    scene.scenario.apply(widget('b', { version: 9 }));
    expect([await scene.run(), loserIn(scene).reason]).toEqual([['app'], 'Conflict']);
    await scene.edit(2);
    expect([await scene.complete('migrate'), scene.version()]).toEqual([['app'], '2']);
    scene.scenario.delete(Widget, ref('b'));
    expect([await scene.run(), scene.scenario.live(Widget, ref('b'))]).toEqual([['app'], undefined]);
  });

  test('does not slip in behind the first hook, and is installed once the other has gone', async () => {
    const scene = contested();
    await scene.run();
    scene.scenario.apply(widget('b', { version: 9 }));
    await scene.run();
    expect([await scene.complete('migrate'), scene.version()]).toEqual([['app'], '1']);
    scene.scenario.delete(Widget, ref('a'));
    await scene.run();
    await scene.complete('drop');
    expect(await scene.complete('wipe')).toEqual(['migrate']);
    expect([await scene.complete('migrate'), scene.version()]).toEqual([['app'], '9']);
  });
});

test('a deletion waits for the first hook of an install, and then runs no delete hook', async () => {
  const scene = sceneOf(() => [app(1), job('migrate', 'pre-install'), job('drop', 'pre-delete')], { finalizes: true });
  await scene.run();
  scene.scenario.patch(Job, ref('migrate'), { status: { active: 1, ready: 1 } }).delete(Widget, ref('a'));
  expect(await scene.run()).toEqual(['migrate']);
  scene.scenario.patch(Job, ref('migrate'), { status: { active: 0, ready: 0 } });
  expect([await scene.complete('migrate'), scene.scenario.live(Widget, ref('a'))]).toEqual([[], undefined]);
});

test.each([
  ['waits for a hook that may be in its init container', { initContainers: [{ name: 'i', image: 'i' }] }, false],
  ['replaces a hook whose pod cannot start', {}, true],
])('an edit %s', async (_, more, isReplaced) => {
  const migrate = hook(object(Job, 'j', { spec: { template: { spec: { ...pod('j'), ...more } } } }), 'pre-install');
  const scene = sceneOf((version) => [app(version), migrate]);
  await scene.run();
  scene.scenario.patch(Job, ref('j'), { status: { active: 1, ready: 0 } });
  await scene.edit(2);
  expect(scene.result.changes.includes('changed Job/shop/j')).toBe(isReplaced);
});

test('a pin leaves a running hook whole, and its end runs none once the edit is undone', async () => {
  const account = hook(object(ServiceAccount, 'runner'), 'pre-upgrade', { ...SPENT, 'helm.sh/hook-weight': '-1' });
  const bench = new Bench(generatorOf((version) => [app(version), account, job('migrate', 'pre-upgrade')]));
  const good = await bench.apply(widget('a')).commit();
  await bench.apply(widget('a', { version: 2 })).run();
  const { metadata } = bench.patch(Job, ref('migrate'), { status: { active: 1, ready: 1 } }).live(Job, ref('migrate'));
  await bench.pin('widget/a', good);
  await bench.apply(widget('a')).run();
  bench.resume('widget/a');
  await bench.run();
  expect(bench.derived()).toEqual(['ConfigMap/app', 'Job/migrate', 'ServiceAccount/runner']);
  expect(bench.live(Job, ref('migrate')).metadata.uid).toBe(metadata.uid);
  await bench.patch(Job, ref('migrate'), { status: { active: 0, ready: 0 } }).run();
  expect([bench.derived(), bench.live(ConfigMap, ref('app')).data.version]).toEqual([['ConfigMap/app'], '1']);
});

test('spent hooks go without approval, however many they are', async () => {
  const scene = sceneOf((_, name) => [app(1, name), job(`${name}-j`, 'pre-install', SPENT)]);
  const names = [...'abcdefghijkl'];
  scene.scenario.apply(...names.map((name) => widget(name)));
  await scene.run();
  for (const name of names) scene.scenario.setHealthy(Job, ref(`${name}-j`));
  expect([await scene.run(), scene.result.held]).toEqual([names, []]);
});

test('a release is healthy only once its hooks have run', async () => {
  const after = async (scope, release, cluster) => {
    if (!(await cluster.isHealthy(release))) return waiting('Installing', '');
    emit(scope, ConfigMap, 'next');
  };
  const scene = sceneOf(() => [app(1), job('j', 'post-install', SPENT)], { after });
  expect(await scene.run()).toEqual(['app', 'j']);
  expect(await scene.complete('j')).toEqual(['app', 'next']);
});

test('an edit that is undone before its pull request is merged runs no hook', async () => {
  const world = new World(generatorOf((version) => [app(version), job('j', 'pre-upgrade', SPENT)])).put(widget('a'));
  await settle(world);
  const merged = new Map(world.files);
  expect((await world.put(widget('a', { version: 2 })).round({ merged })).changes).toEqual(['added Job/shop/j']);
  const { outcomes } = await world.put(widget('a')).round({ merged });
  expect(outcomes['Widget/shop/a'].outcome).toBe('generated');
});

test('a delete hook fails a generator that has no finalize, by name', async () => {
  const scene = sceneOf(() => [app(1), job('drain', 'pre-delete')]);
  expect([await scene.run(), scene.outcome.message]).toEqual([
    [],
    expect.stringMatching(/Job\/shop\/drain.*"finalize"/),
  ]);
});

test("a release's data outlasts its post-delete hooks, and then goes without approval", async () => {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const hooks = [job('install', 'pre-install,pre-upgrade', SPENT), job('sweep', 'post-delete')];
  const scene = sceneOf(() => [app(1), object(PersistentVolumeClaim, 'data', { spec }), ...hooks], { finalizes: true });
  await scene.run();
  await scene.complete('install');
  scene.scenario.delete(Widget, ref('a'));
  expect(await scene.run()).toEqual(['data', 'sweep']);
  expect([await scene.complete('sweep'), scene.result.held]).toEqual([[], []]);
});

describe("a pod annotation with a Secret's SHA-256", () => {
  const sum = 'ab'.repeat(32);
  const template = { metadata: { labels: { a: 'b' }, annotations: { 'checksum/secret': sum } }, spec: pod('i') };
  const workload = object(Deployment, 'd', { spec: { selector: { matchLabels: { a: 'b' } }, template } });
  const secret = object(Secret, 's', { stringData: { password: 'hunter2' } });

  test('is keyed, and its workload can be waited for', async () => {
    const after = async (_scope, release, cluster) =>
      (await cluster.isHealthy(release.apiObjects[0])) ? undefined : waiting('Starting', '');
    const scene = sceneOf(() => [workload, secret], { after });
    await scene.run();
    expect(scene.result.get(Deployment, 'd').spec.template.metadata.annotations['checksum/secret']).toHaveLength(32);
    scene.scenario.setHealthy(Deployment, ref('d'));
    await scene.run();
    expect(scene.outcome.outcome).toBe('generated');
  });

  test('is keyed if it is cut short or stands elsewhere, and the hash of a commit is not', async () => {
    const [labels, annotations] = [{ checksum: sum.slice(0, 63), 'git-hash': sum.slice(0, 40) }, { checksum: sum }];
    const scene = sceneOf(() => [{ ...app(1), metadata: { name: 'app', labels, annotations } }, secret]);
    await scene.run();
    const { metadata } = scene.result.get(ConfigMap, 'app');
    expect([metadata.labels.checksum, metadata.annotations.checksum].join()).not.toContain('abababab');
    expect(metadata.labels['git-hash']).toBe(labels['git-hash']);
  });

  test('stays if git has it already, so no pod restarts', async () => {
    const scene = sceneOf((version) => [workload, ...(version > 1 ? [secret] : [])]);
    await scene.run();
    await scene.edit(2);
    expect(scene.result.changes).toEqual(['added Secret/shop/s']);
  });
});

test('an upgrade that is refused after its hook comes to rest, and runs the hook no second time', async () => {
  const scene = sceneOf((version) => [
    app(version),
    job('migrate', 'pre-upgrade', SPENT),
    job('after', 'post-upgrade'),
  ]);
  await scene.run();
  scene.scenario.refuse(ConfigMap, ref('app'), ({ data }) => (data.version === '2' ? 'denied' : undefined));
  await scene.edit(2);
  await scene.complete('migrate');
  const { uid } = scene.scenario.live(Job, ref('migrate')).metadata;
  scene.scenario.restart();
  expect([await scene.run(), scene.result.changes]).toEqual([['app', 'migrate'], []]);
  expect([scene.outcome.reason, scene.version()]).toEqual(['Refused', '1']);
  expect(scene.scenario.live(Job, ref('migrate'))).toMatchObject({ metadata: { uid }, status: {} });
  await scene.edit(3);
  await scene.complete('migrate');
  expect([await scene.complete('after'), scene.version()]).toEqual([['app'], '3']);
});

test('a diff shows the hooks of an install, and then what comes behind them', async () => {
  const objects = () => [
    app(1),
    job('before', 'pre-install'),
    job('after', 'post-install'),
    job('never', 'pre-upgrade'),
  ];
  const { lines } = await diff(new World(generatorOf(objects)).put(widget('a')));
  expect(lines.join()).not.toContain('never');
  const added = lines.filter((line) => line.startsWith('added'));
  expect(added.map((line) => line.replace(/ after .*/, ' later')).sort()).toEqual([
    'added ConfigMap/shop/app later',
    'added Job/shop/after later',
    'added Job/shop/before',
  ]);
});

describe('a diff with no key', () => {
  const objects = async (version, name, cluster) => [
    app(version, name),
    object(Secret, name, { stringData: { password: await cluster.keepSecret({ name, key: 'password' }) } }),
    job(`${name}-migrate`, 'pre-upgrade'),
    job(`${name}-check`, 'post-upgrade'),
  ];
  const installed = async () => {
    const world = new World(generatorOf(objects), { encryption: await newEncryption() }).put(widget('a'), widget('b'));
    await settle(world);
    return world;
  };

  test('shows a migration only for a chart that changes', async () => {
    const world = await installed();
    expect((await diff(world)).lines).toEqual([]);
    const { lines } = await diff(world, { overlay: [widget('a', { version: 2 })] });
    expect(lines.filter((line) => line.includes('Job/')).map((line) => line.split(' ', 2).join(' '))).toEqual([
      'added Job/shop/a-migrate',
      'changed ConfigMap/shop/a',
      'added Job/shop/a-check',
    ]);
  });

  test.each([
    ['has failed', { conditions: [{ type: 'Failed', status: 'True' }] }],
    ['is running', { active: 1, ready: 1 }],
  ])("says nothing under an overlay of another source's hook that %s", async (_, status) => {
    const world = await installed();
    await settle(world.put(widget('b', { version: 2 })));
    world.put({ ...world.objects.get('Job.batch/shop/b-migrate'), status });
    const { lines, sources, standing } = await diff(world, { overlay: [widget('a', { version: 2 })] });
    expect([JSON.stringify([lines, sources]), standing]).toEqual([expect.not.stringMatching(/shop.b\b/), 0]);
  });
});

test('files as input get past a hook once they have its completed Job', async () => {
  const generator = generatorOf(() => [app(1), job('j', 'pre-install', SPENT)]);
  const world = new World(generator, { input: { origin: FROM_FILES } }).put(widget('a'));
  expect((await world.round()).outcomes['Widget/shop/a'].message).toMatch(/Job\/shop\/j .*add the live object/);
  const [written] = await world.output();
  world.put({ ...written, status: statusForHealth(written, true) }).restart();
  expect((await world.round()).changes).toContain('added ConfigMap/shop/app');
});

test('a renamed generator runs no hook again', async () => {
  const objects = () => [app(1), job('j', 'pre-install,pre-upgrade', SPENT), object(Secret, 's')];
  const scene = sceneOf(objects);
  await scene.run();
  await scene.complete('j');
  scene.scenario.restart(generatorOf(objects, { name: 'renamed', formerNames: ['widgets'] }));
  expect(await scene.run()).toEqual(['app', 's']);
  scene.scenario.restart(generatorOf(objects, { name: 'renamed' }));
  expect(await scene.run()).toEqual(['app', 's']);
});

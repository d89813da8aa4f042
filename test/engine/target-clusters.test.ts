import { Testing } from 'cdk8s';
import { ConfigMap, Deployment, MetadataPatch, Secret, TargetCluster, waiting } from '../../src/index';
import { nextStep } from '../../src/maintenance/release-steps';
import { readOutputFile } from '../../src/output/generated-files';
import { CONTROL_FILE } from '../../src/output/layout';
import { isHandedOver } from '../../src/output/leaving';
import { controlText } from '../../src/output/records/control';
import { derive, Scenario } from '../../src/testing';
import { DEPLOYMENT, targeting, targets, TargetWorld } from './target-world';
import { emit, namespace, newEncryption, widget, widgets } from './world';

const A = 'Widget/shop/a';
const [EU_A, US_A] = ['eu', 'us'].map((cluster) => `_clusters/${cluster}/shop/configmap.a.yaml`);
const configMap = (name, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'shop', ...metadata },
});

describe('output for another cluster', () => {
  test('has a folder of its own and no owner, and one name can be in each cluster', async () => {
    const world = new TargetWorld(targeting()).put(widget('a', { clusters: [null, 'eu', 'us'] }));
    expect((await world.round()).changes).toEqual([
      'added eu:ConfigMap/shop/a',
      'added us:ConfigMap/shop/a',
      'added ConfigMap/shop/a',
    ]);
    expect(world.manifests()).toEqual([EU_A, US_A, 'shop/configmap.a.yaml']);
    expect((await world.output()).map(({ metadata }) => metadata.ownerReferences?.length)).toEqual([
      undefined,
      undefined,
      1,
    ]);
    expect((await world.restart().round()).plan.changes).toEqual([]);
  });

  test("is not checked against the hub's namespaces, kinds, schemas or objects", async () => {
    const input = { schema: () => 'not-served', dryRun: async () => 'no' };
    const world = new TargetWorld(targeting({ crossNamespace: true }), { input });
    world.put(configMap('a'), widget('a'), widget('b', { metadata: { namespace: 'absent' }, deployment: true }));
    world.store.setState(Deployment.id, { state: 'not-installed' });
    expect((await world.round()).changes).toHaveLength(3);
    expect((await world.restart().round()).changes).toEqual([]);
  });

  test('does not give the hub a Namespace', async () => {
    const world = new TargetWorld(targeting({ crossNamespace: true }));
    world.put(widget('a', { namespace: 'new' }), widget('b', { clusters: [null], metadata: { namespace: 'new' } }));
    expect((await world.round()).outcomes['Widget/shop/b'].reason).toBe('NamespaceMissing');
  });

  test('conflicts with another source, or a hand-written file, in the same cluster only', async () => {
    const world = new TargetWorld(targeting());
    world.files.set('_clusters/us/mine.yaml', JSON.stringify(configMap('c')));
    world.put(widget('a'), widget('b', { name: 'a' }), widget('c'), widget('d', { name: 'c', clusters: ['us'] }));
    const { outcomes, changes } = await world.round();
    expect(outcomes[A].message).toContain('want eu:ConfigMap/shop/a');
    expect(outcomes['Widget/shop/d'].message).toContain('_clusters/us/mine.yaml is not ours');
    expect(changes).toEqual(['added eu:ConfigMap/shop/c']);
  });

  test("does not get the kept value of the source's Secret of the same name on the hub", async () => {
    const generator = widgets({
      targetClusters: ['eu'],
      creates: [Secret],
      async synth(scope, { spec }, cluster) {
        for (const name of spec.clusters) {
          const password = await cluster.keepSecret({ name: 'a', key: 'password', cluster: name ?? undefined });
          emit(name ? new TargetCluster(scope, name, { name }) : scope, Secret, 'a', { stringData: { password } });
        }
      },
    });
    const world = new TargetWorld(generator, { encryption: await newEncryption() });
    await world.put(widget('a', { clusters: [null] })).round();
    await world.apply();
    await world.put(widget('a', { clusters: [null, 'eu'] })).round();
    expect(new Set((await world.output()).map(({ data }) => data.password)).size).toBe(2);
  });

  test('leaves out the finalizers and owners of the object that it copies', async () => {
    const generator = widgets({
      targetClusters: ['eu'],
      async synth(scope, _source, cluster) {
        const { metadata } = await cluster.get(ConfigMap, { name: 'a' });
        emit(new TargetCluster(scope, 'eu', { name: 'eu' }), ConfigMap, 'a', {}, metadata);
      },
    });
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'p', uid: 'p' }];
    const original = configMap('a', { finalizers: ['example.com/keep'], ownerReferences });
    const copy = (await derive(generator, [widget('a'), original])).get(ConfigMap, 'a', 'eu');
    expect(Object.keys(copy.metadata).sort()).toEqual(['annotations', 'name', 'namespace']);
  });
});

describe('the choice of a cluster', () => {
  const outcomeOf = async (props, spec, metadata?) =>
    (await new TargetWorld(targeting(props)).put(widget('a', spec, metadata)).round()).outcomes[A];
  const open = { targetClusters: undefined, crossNamespace: true };

  test.each([
    [{}, 'asia', 'without declaring it'],
    [{ targetClusters: undefined }, 'eu', 'without declaring it'],
    [{ crossNamespace: true }, 'asia', 'without declaring it'],
    [open, 'in-cluster', 'without declaring it'],
    [open, '../dist', 'is not valid'],
    [open, 'nul', 'on Windows'],
    [open, 7, 'is not a string'],
  ])('with %j refuses %j', async (props, name, words) => {
    expect(await outcomeOf(props, { clusters: [name] })).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining(words),
    });
  });

  test('is free with crossNamespace, and without it a source stays in the namespace of its name', async () => {
    expect((await outcomeOf(open, { clusters: ['asia'] })).outcome).toBe('generated');
    expect((await outcomeOf({}, { metadata: { namespace: 'kube-system' } })).message).toContain(
      "eu:ConfigMap/kube-system/a is outside the source's namespace",
    );
  });

  test('is not made by an annotation, on the output or on a source', async () => {
    const annotations = { 'cdk8s-derive/cluster': 'eu' };
    const generator = targeting({ applierKeys: Object.keys(annotations) });
    const source = widget('a', { clusters: [null], metadata: { annotations } }, { annotations });
    const world = new TargetWorld(generator).put(source);
    expect(Object.keys((await world.round()).outcomes)).toEqual([A]);
    expect(world.manifests()).toEqual(['shop/configmap.a.yaml']);
  });

  test('is checked when the generator is defined, and cannot be made outside one', () => {
    expect(() => targeting({ targetClusters: 'eu' })).toThrow('must be a list of names');
    expect(() => targeting({ targetClusters: ['EU'] })).toThrow('"EU" is not valid');
    expect(() => new TargetCluster(Testing.chart(), 'eu', { name: 'eu' })).toThrow('only a generator');
  });

  test.each([
    [
      'a lookup',
      (_target, _source, cluster) => cluster.get(ConfigMap, { name: 'a', cluster: 'eu' }),
      'which is not read; set targetClusters.eu.kubeconfig',
    ],
    [
      'a patch',
      (target, source) => new MetadataPatch(target, 'p', { target: source }),
      'cannot reach a target cluster',
    ],
    [
      'a kept value that would be new in every run',
      async (target, _source, cluster) =>
        emit(target, Secret, 'a', { stringData: { k: await cluster.keepSecret({ name: 'a', key: 'k' }) } }),
      "pass it { cluster: 'eu' }",
    ],
  ])('refuses %s', async (_title, slip, words) => {
    const synth = (scope, ...rest) => slip(new TargetCluster(scope, 'eu', { name: 'eu' }), ...rest);
    expect((await outcomeOf({ synth }, {})).message).toContain(words);
  });
});

describe('applied and healthy', () => {
  test("come from the cluster's own applier, and not from a namesake on the hub", async () => {
    const world = new TargetWorld(targeting()).put(widget('a'), widget('b', { clusters: ['us'] }));
    await world.round();
    await world.apply();
    world.report('us', { appliedFiles: undefined, outage: 'cannot reach the cluster: no route' });
    expect((await world.results()).a.message).toContain('nothing applies the folder of the cluster eu yet');

    const { a, b } = await world.report('eu').results();
    expect(a).toMatchObject({ applied: true, healthy: true, objects: [{ name: 'a', cluster: 'eu' }] });
    expect(b.message).toBe(
      'Waiting for us:ConfigMap/shop/b to be applied; Application/argocd/us cannot reach the cluster; ' +
        'ask an operator, who gets the reason from "cdk8s-derive status".',
    );
    expect((await world.put(widget('a', { value: 'new' })).results()).a.applied).toBe(false);
  });

  test('health follows the verdict, and does not blame a ConfigMap for an unknown Deployment', async () => {
    const world = new TargetWorld(targeting());
    await world.put(widget('a', { deployment: true }), widget('b', { deployment: true }), widget('c')).round();
    const health = async (fields) => {
      const { a, b, c } = await world.report('eu', fields).results();
      return [a.healthy, b.healthy, c.healthy];
    };
    expect(await health({})).toEqual([true, true, true]);
    expect(await health({ unhealthy: [{ kind: 'Deployment', namespace: 'shop', name: 'b' }] })).toEqual([
      true,
      false,
      true,
    ]);
    expect(await health({ unhealthy: undefined })).toEqual([false, false, true]);
    expect(await health({ outage: 'cannot reach the cluster' })).toEqual([false, false, false]);
  });

  test('a cluster that pulls is followed as far as git, and is never overdue', async () => {
    const world = new TargetWorld(targeting(), { settings: targets({ eu: { pull: true } }) }).report('us');
    const { a } = await world.put(widget('a')).results();
    expect(a).toMatchObject({ reason: 'Committed', applied: false, message: expect.stringContaining('it pulls') });
    expect(world.engine.wakeAtMs).toBeUndefined();
    expect((await world.put(widget('a', { clusters: ['eu', 'us'] })).results()).a.reason).toBe('NotApplied');
  });

  test('isHealthy waits for the objects in a target cluster, a Secret among them', async () => {
    const generator = targeting({
      async synth(scope, _source, cluster) {
        const first = new TargetCluster(scope, 'eu', { name: 'eu' });
        emit(first, Deployment, 'a', DEPLOYMENT);
        emit(first, Secret, 'a', { stringData: { k: 'v' } });
        if (!(await cluster.isHealthy(first))) return waiting('Canary', 'eu goes first');
        emit(new TargetCluster(scope, 'us', { name: 'us' }), Deployment, 'a', DEPLOYMENT);
      },
    });
    const scenario = new Scenario(generator).apply(widget('a'));
    expect((await scenario.run()).outcomes[A].reason).toBe('Canary');
    scenario.setHealthy(Deployment, { name: 'a', namespace: 'shop', cluster: 'eu' });
    expect((await scenario.run()).changes).toEqual(['added us:Deployment/shop/a']);
  });
});

describe('a refusal in a target cluster', () => {
  test('takes back the files of that cluster alone, and is remembered', async () => {
    const clusters = [null, 'eu', 'us'];
    const world = new TargetWorld(targeting()).put(widget('a', { clusters }));
    await world.round();
    const before = world.report('eu').files.get(EU_A);
    await world.put(widget('a', { clusters, value: 'bad' })).round();

    const { changes, outcomes } = await world.refuse('eu', 'a').round();
    expect(changes).toEqual(['changed eu:ConfigMap/shop/a']);
    expect(world.files.get(EU_A)).toBe(before);
    expect(outcomes[A].message).toContain('the API server refuses eu:ConfigMap/shop/a');
    expect((await world.report('eu').restart().round()).changes).toEqual([]);
    expect((await world.put(widget('a', { clusters, value: 'good' })).round()).changes).toHaveLength(3);
  });

  test.each([
    ['does not say what it tracks', undefined, 'changed'],
    ['tracks them', ['ConfigMap', 'Secret'].map((kind) => ({ kind, namespace: 'shop', name: 'a' })), 'changed'],
    ['does not track them', [], 'removed'],
  ])('of new objects deletes nothing if the applier %s', async (_title, tracked, action) => {
    const world = new TargetWorld(targeting(), { encryption: await newEncryption() }).report('eu');
    await world.put(widget('a', { secret: true })).round();
    const { data } = (await world.output()).at(-1);

    expect((await world.refuse('eu', 'a', tracked).round()).changes).toEqual([
      `${action} eu:ConfigMap/shop/a`,
      `${action} eu:Secret/shop/a`,
    ]);
    const hooks = (await world.output()).map(({ metadata }) => metadata.annotations['argocd.argoproj.io/hook']);
    expect(hooks).toEqual(action === 'removed' ? [] : ['Skip', 'Skip']);
    expect((await world.report('eu').restart().round()).changes).toEqual([]);

    await world.put(widget('a', { secret: true, value: 'good' })).round();
    expect((await world.output()).at(-1).data).toEqual(data);
    expect(world.files.get(EU_A)).not.toContain('Skip');
  });

  test('of what was applied before leaves the object alone, and drops the file once that is refused too', async () => {
    const world = new TargetWorld(targeting()).put(widget('a'));
    await world.round();
    await world.report('eu').refuse('eu', 'a').round();
    expect(world.files.get(EU_A)).toContain('IfNotPresent');
    // Only Flux sends such a file, and only if it finds no object.
    expect((await world.refuse('eu', 'a', undefined, { applier: 'flux' }).round()).changes).toEqual([
      'removed eu:ConfigMap/shop/a',
    ]);
    expect((await world.report('eu').round()).changes).toEqual([]);
  });

  test('can be played in a Scenario', async () => {
    const scenario = new Scenario(targeting()).apply(widget('a'), widget('b', { name: 'a', clusters: ['us'] }));
    const { outcomes } = await scenario.refuse(ConfigMap, { name: 'a', namespace: 'shop', cluster: 'eu' }, 'no').run();
    expect([outcomes[A].reason, outcomes['Widget/shop/b'].reason]).toEqual(['Refused', 'Generated']);
  });
});

describe('removal from a target cluster', () => {
  test("follows a source's deletion in one step, and not that of a namespace on the hub", async () => {
    const world = new TargetWorld(targeting({ crossNamespace: true })).put(namespace('other'));
    await world.put(widget('a', { namespace: 'other', metadata: { namespace: 'other' } })).round();
    expect((await world.delete(namespace('other')).round()).changes).toEqual([]);
    expect((await world.delete(widget('a')).round()).changes).toEqual([
      'removed eu:Namespace/other',
      'removed eu:ConfigMap/other/a',
    ]);
  });

  test('is held when many sources go, or a living one drops a Namespace', async () => {
    const many = Array.from({ length: 11 }, (_, i) => widget(`w${i}`));
    const world = new TargetWorld(targeting({ crossNamespace: true }));
    await world.put(...many, widget('a', { namespace: 'other' })).round();
    expect((await world.put(widget('a')).round()).held[0].why).toContain('eu:Namespace/other would be removed');
    const { changes, held } = await world.delete(...many).round();
    expect([changes, held[0].changes.length]).toEqual([[], 12]);
  });

  test('waits while the cluster is paused, and the others go on', async () => {
    const both = (value) => widget('a', { clusters: ['eu', 'us'], value });
    const world = new TargetWorld(targeting());
    await world.put(both('v'), widget('b')).round();
    world.files.set(CONTROL_FILE, controlText({ paused: [{ target: 'TargetCluster/eu' }], approved: [] }));
    const { changes, outcomes } = await world.put(both('new')).delete(widget('b')).round();
    expect(changes).toEqual(['changed us:ConfigMap/shop/a']);
    expect(outcomes[A].message).toContain('TargetCluster/eu is paused');
  });

  async function orphaned(settings) {
    const world = new TargetWorld(targeting(), { settings }).put(widget('a'));
    await world.round();
    world.put(widget('a', {}, { deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: ['orphan'] }));
    await world.delete(widget('a')).report('us').round();
    expect(world.files.get(EU_A)).toContain('Prune=false');
    return world;
  }

  test('is a hand-over after --cascade=orphan, which ends once that is applied', async () => {
    const world = await orphaned({});
    expect((await world.round()).changes).toEqual([]);
    expect((await world.report('eu').round()).changes).toEqual(['removed eu:ConfigMap/shop/a']);
  });

  const orphan = (world, spec) =>
    world
      .put(widget('a', spec, { deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: ['orphan'] }))
      .delete(widget('a'));

  test('is held if that hand-over is refused, and the other objects are still handed over', async () => {
    const world = new TargetWorld(targeting()).put(widget('a', { deployment: true }));
    await world.round();
    await orphan(world.report('eu'), { deployment: true }).round();
    await world.refuse('eu', 'a').round();
    expect((await world.output()).map(isHandedOver)).toEqual([true, true]);
    const { changes, held } = await world.report('eu').restart().round();
    expect(changes).toEqual(['removed eu:Deployment/shop/a']);
    expect(held[0].why).toContain('has refused its hand-over');
    const file = readOutputFile(EU_A, world.files.get(EU_A));
    const steps = { disposal: 'hand-over', find: jest.fn(), hasArrived: async () => true };
    await expect(nextStep(file, steps)).rejects.toThrow('has refused its hand-over');
  });

  test('hands over a file that the applier was told to skip, by having it applied', async () => {
    const world = new TargetWorld(targeting()).put(widget('a'));
    await world.round();
    await world.report('eu').refuse('eu', 'a').round();
    expect(world.files.get(EU_A)).toContain('Skip');
    await orphan(world.report('eu')).round();
    expect(world.files.get(EU_A)).toContain('Prune=false');
    expect(world.files.get(EU_A)).not.toContain('Skip');
  });

  test('ends such a hand-over on approval, where the cluster pulls', async () => {
    const world = await orphaned(targets({ eu: { pull: true } }));
    const { changes, held } = await world.round();
    expect([changes, held[0].why]).toEqual([[], expect.stringContaining('the cluster eu must first have applied')]);
    world.files.set(CONTROL_FILE, controlText({ paused: [], approved: [held[0].id] }));
    expect((await world.round()).changes).toEqual(['removed eu:ConfigMap/shop/a']);
  });
});

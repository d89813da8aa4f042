import { ConfigMap, defineGenerator, defineKind, Manifest, Namespace, TargetCluster, type KubeObject } from '../../src';
import { checkDeterministic, Scenario } from '../../src/testing';

const Agent = defineKind<KubeObject & { spec: { clusters: string[] } }>({
  apiVersion: 'example.com/v1',
  kind: 'Agent',
  plural: 'agents',
});
const Deployment = defineKind({ apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' });
const web = { namespace: 'shop', name: 'web' };
const agent = (...clusters: string[]) => ({
  apiVersion: 'example.com/v1',
  kind: 'Agent',
  metadata: web,
  spec: { clusters },
});
const configMap = (name: string, data = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { ...web, name },
  data,
});

const agents = defineGenerator({
  name: 'agents',
  for: Agent,
  creates: [ConfigMap],
  crossNamespace: true,
  parts: ({ spec }) => spec.clusters,
  async synth(scope, _source, cluster, name) {
    const info = await cluster.get(ConfigMap, { name: 'info', cluster: name });
    const target = new TargetCluster(scope, 'target', { name });
    new Manifest(target, 'settings', configMap('web', { region: info?.data?.region ?? 'none' }));
  },
});

describe.each([true, 'argo-cd', 'flux'] as const)('with the applier %s', (applier) => {
  const start = () => new Scenario(agents, { applier }).apply(agent('eu', 'us'));
  const regionIn = (scenario: Scenario, cluster: string) => scenario.live(ConfigMap, { ...web, cluster })?.data?.region;

  test('a lookup sees only its own cluster, and a change there runs only its reader', async () => {
    const scenario = start()
      .apply(configMap('info', { region: 'hub' }))
      .applyIn('eu', configMap('info', { region: 'north' }));
    await scenario.run();
    expect(['eu', 'us'].map((cluster) => regionIn(scenario, cluster))).toEqual(['north', 'none']);

    scenario.patch(ConfigMap, { ...web, name: 'info', cluster: 'eu' }, { data: { region: 'south' } });
    expect((await scenario.run()).ran).toEqual(['Agent/shop/web (eu)']);
    expect(regionIn(scenario, 'eu')).toBe('south');
  });

  test('a cluster that is first named in a later run is read too', async () => {
    const scenario = start();
    await scenario.run();
    await scenario.apply(agent('eu', 'us', 'asia')).run();
    expect(regionIn(scenario, 'asia')).toBe('none');
  });

  test("somebody else's object is a clash, and stays when the source goes", async () => {
    const scenario = start().applyIn('eu', configMap('web', { region: 'theirs' }));
    expect((await scenario.run()).outcomes).toMatchObject({
      'Agent/shop/web (eu)': { reason: 'Clash' },
      'Agent/shop/web (us)': { outcome: 'generated' },
    });
    await scenario.delete(Agent, web).run();
    expect(['eu', 'us'].map((cluster) => regionIn(scenario, cluster))).toEqual(['theirs', undefined]);
  });

  test('a kind that cannot be read in one cluster fails that part, and removes nothing', async () => {
    const scenario = start();
    await scenario.run();
    const { outcomes, changes } = await scenario.failReads(ConfigMap, true, 'eu').run();
    expect(outcomes).toMatchObject({
      'Agent/shop/web (eu)': { reason: 'ReadFailed' },
      'Agent/shop/web (us)': { outcome: 'generated' },
    });
    expect(changes).toEqual([]);
  });
});

test('a namespace that was deleted in a target cluster is waited for', async () => {
  const scenario = new Scenario(agents, { applier: 'flux' }).applyIn('eu', configMap('info'));
  await scenario.delete(Namespace, { name: 'shop', cluster: 'eu' }).run();
  const { outcomes } = await scenario.apply(agent('eu')).run();
  expect(outcomes['Agent/shop/web (eu)']).toMatchObject({
    outcome: 'waiting',
    message: expect.stringContaining('shop'),
  });
});

test('health is that of the live object in the target cluster', async () => {
  const workloads = defineGenerator({
    name: 'workloads',
    for: Agent,
    creates: [Deployment],
    targetClusters: ['eu'],
    synth(scope) {
      const labels = { app: 'web' };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
      const spec = { selector: { matchLabels: labels }, template };
      const target = new TargetCluster(scope, 'target', { name: 'eu' });
      new Manifest(target, 'web', { apiVersion: 'apps/v1', kind: 'Deployment', metadata: web, spec });
    },
    status: (_source, { applied, healthy }) => ({ applied, healthy }),
  });
  const scenario = new Scenario(workloads).apply(agent());
  expect((await scenario.run()).status['Agent/shop/web']).toMatchObject({ applied: true, healthy: false });
  scenario.setHealthy(Deployment, { ...web, cluster: 'eu' });
  expect((await scenario.run()).status['Agent/shop/web']).toMatchObject({ applied: true, healthy: true });
});

test('checkDeterministic answers lookups in target clusters', () => checkDeterministic(agents, agent('eu')));

import { join } from 'node:path';
import { ConfigMap } from 'cdk8s-derive';
import { checkDeterministic, derive, Scenario } from 'cdk8s-derive/testing';
import { Cluster, fleet } from './fleet';

const fixtures = join(__dirname, 'fixtures');
const agent = { name: 'agent', namespace: 'monitoring' };
const ready = (status: string) => ({
  conditions: expect.arrayContaining([expect.objectContaining({ type: 'Ready', status })]),
});

test('gives each cluster its own objects', async () => {
  const derived = await derive(fleet, fixtures);
  expect(derived.snapshot).toMatchSnapshot();
  expect(derived.secret('agent', 'eu')).not.toEqual(derived.secret('agent', 'us'));
});

test('a cluster that is unreachable holds up no other, and catches up later', async () => {
  const scenario = new Scenario(fleet).reachable('us', false).apply(fixtures);
  expect((await scenario.run()).status).toMatchObject({
    'Cluster/fleet/eu': ready('True'),
    'Cluster/fleet/us': ready('False'),
  });
  expect((await scenario.reachable('us', true).run()).status).toMatchObject({ 'Cluster/fleet/us': ready('True') });
});

test('deleting a Cluster removes its objects, and no others', async () => {
  const scenario = new Scenario(fleet).apply(fixtures);
  await scenario.run();
  await scenario.delete(Cluster, { name: 'eu', namespace: 'fleet' }).run();
  expect(scenario.live(ConfigMap, { ...agent, cluster: 'eu' })).toBeUndefined();
  expect(scenario.live(ConfigMap, { ...agent, cluster: 'us' })?.data).toEqual({ cluster: 'us', region: 'us-east1' });
});

test("a tenant's Cluster chooses no target", async () => {
  const metadata = { name: 'eu', namespace: 'shop' };
  const theirs = { apiVersion: 'example.com/v1', kind: 'Cluster', metadata, spec: { region: 'mars' } };
  expect((await derive(fleet, theirs)).objects).toEqual([]);
});

test('is deterministic', () => checkDeterministic(fleet, fixtures));

import { join } from 'node:path';
import { Deployment, Job, PersistentVolumeClaim, StatefulSet } from 'cdk8s-derive';
import { Scenario } from 'cdk8s-derive/testing';
import { Database, database } from '../database/database';
import { App, app } from './app';
import { Team, team } from './team';

const at = (name: string) => ({ namespace: 'pay', name });
const platform = () => new Scenario([team, app, database], { applier: 'argo-cd' });

/** Stands in for the kubelet, one gate after another. */
async function start(scenario: Scenario, name: string) {
  await scenario.run();
  await scenario
    .setHealthy(PersistentVolumeClaim, at(`${name}-db`))
    .setHealthy(StatefulSet, at(`${name}-db`))
    .run();
  await scenario.setHealthy(Job, at(`${name}-migrate`)).run();
  return scenario.setHealthy(Deployment, at(name)).run();
}

test('a Team is ready once its App and that Database are', async () => {
  const scenario = platform().apply(join(__dirname, 'fixtures'));
  expect((await scenario.run()).status).toMatchSnapshot('at first');
  expect((await start(scenario, 'pay-portal')).snapshot).toMatchSnapshot('in the end');
});

test('a failed migration keeps the old image, and the Team says why', async () => {
  const scenario = platform().apply(join(__dirname, 'fixtures'));
  await start(scenario, 'pay-portal');
  await scenario.patch(Team, at('pay'), { spec: { portal: 'example/portal:2' } }).run();
  const conditions = [{ type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded' }];
  await scenario.patch(Job, at('pay-portal-migrate'), { status: { conditions } }).run();
  expect(JSON.stringify(scenario.live(Deployment, at('pay-portal')))).toContain('example/portal:1');
  expect(scenario.live(Team, at('pay'))?.status?.conditions).toMatchSnapshot();
});

describe('an App in v1alpha1', () => {
  const old = { apiVersion: 'example.com/v1alpha1', kind: 'App', metadata: at('web'), spec: { image: 'web', size: 3 } };

  test('moves to v1 with the same pods', async () => {
    const scenario = platform().apply(old);
    await start(scenario, 'web');
    const before = scenario.live(Deployment, at('web'))?.spec;
    await scenario.apply({ ...old, apiVersion: App.apiVersion, spec: { image: 'web', replicas: 3 } }).run();
    expect(before?.replicas).toBe(3);
    expect(scenario.live(Deployment, at('web'))?.spec).toEqual(before);
  });

  test('loses its Database only on approval', async () => {
    const scenario = platform().apply(old);
    await start(scenario, 'web');
    const { held } = await scenario.patch(App, at('web'), { spec: { database: false } }).run();
    expect(held).toContainEqual(expect.stringContaining('Database/pay/web-db'));
    expect(scenario.live(Database, at('web-db'))).toBeDefined();
    expect(scenario.live(App, at('web'))?.status?.conditions?.[0]).toMatchObject({
      reason: 'Held',
      message: expect.stringContaining('Database/pay/web-db'),
    });
  });
});

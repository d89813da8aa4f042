import { join } from 'node:path';
import { Job, Namespace, PersistentVolumeClaim, Secret, StatefulSet } from 'cdk8s-derive';
import { checkDeterministic, Scenario } from 'cdk8s-derive/testing';
import { Database, database } from './database';

const fixtures = join(__dirname, 'fixtures');
const orders = { namespace: 'shop', name: 'orders' };
const appliers: ('argo-cd' | 'flux')[] = ['argo-cd', 'flux'];
const cascades: ('background' | 'foreground')[] = ['background', 'foreground'];

/** An object that was deleted and made again has another uid. */
const uids = (scenario: Scenario) => ({
  volume: scenario.live(PersistentVolumeClaim, orders)?.metadata.uid,
  secret: scenario.live(Secret, orders)?.metadata.uid,
  server: scenario.live(StatefulSet, orders)?.metadata.uid,
});
const ready = (scenario: Scenario) => scenario.live(Database, orders)?.status?.conditions?.[0];
const backupOf = (scenario: Scenario) => ({
  namespace: 'shop',
  name: `orders-backup-${scenario.live(Database, orders)?.metadata.uid?.slice(-8)}`,
});
const password = (scenario: Scenario) => scenario.live(Secret, orders)?.data?.password;

describe.each(appliers)('under %s', (applier) => {
  async function running(deletionPolicy = 'Delete') {
    const scenario = new Scenario(database, { applier }).apply(fixtures);
    await scenario.patch(Database, orders, { spec: { deletionPolicy } }).run();
    expect(ready(scenario)).toMatchObject({ status: 'False', reason: 'Progressing' });
    await scenario.setHealthy(PersistentVolumeClaim, orders).setHealthy(StatefulSet, orders).run();
    expect(ready(scenario)).toMatchObject({ status: 'True' });
    return { scenario, before: uids(scenario), backup: backupOf(scenario) };
  }

  test.each(cascades)('a deletion in the %s takes nothing until the backup is complete', async (cascade) => {
    const { scenario, before, backup } = await running();
    await scenario.delete(Database, orders, cascade).run();
    await scenario.restart().run();
    expect(ready(scenario)).toMatchObject({ status: 'False', reason: 'BackingUp' });
    expect(uids(scenario)).toEqual(before);

    expect((await scenario.setHealthy(Job, backup).run()).objects).toEqual([]);
    expect(scenario.live(Database, orders)).toBeUndefined();
    expect(uids(scenario)).toEqual({});
    expect(scenario.live(PersistentVolumeClaim, backup)).toBeDefined();
  });

  test('the next Database of the name leaves a backup of its own', async () => {
    const { scenario, backup } = await running();
    await scenario.delete(Database, orders).run();
    await scenario.setHealthy(Job, backup).run();
    await scenario.apply(fixtures).run();
    const { changes } = await scenario.delete(Database, orders).run();
    expect(changes).toContain(`added PersistentVolumeClaim/shop/${backupOf(scenario).name}`);
    expect(backupOf(scenario)).not.toEqual(backup);
  });

  test('a failed backup is tried again when its Job is deleted, and Retain is a way out', async () => {
    const { scenario, before, backup } = await running();
    await scenario.delete(Database, orders).run();
    await scenario.patch(Job, backup, { status: { conditions: [{ type: 'Failed', status: 'True' }] } }).run();
    expect(ready(scenario)).toMatchObject({
      reason: 'Unhealthy',
      message: expect.stringMatching(/has failed.*Delete it/),
    });
    await scenario.delete(Job, backup).run();
    expect(ready(scenario)).toMatchObject({ reason: 'BackingUp' });

    await scenario.patch(Database, orders, { spec: { deletionPolicy: 'Retain' } }).run();
    expect(scenario.live(Database, orders)).toBeUndefined();
    expect(uids(scenario)).toEqual({ ...before, server: undefined });
  });

  test('Retain leaves the volume and the password to the next Database of that name', async () => {
    const { scenario, before } = await running('Retain');
    await scenario.delete(Database, orders).run();
    expect(uids(scenario)).toEqual({ ...before, server: undefined });

    // A scenario always makes the same value, so only another one shows that it was kept.
    await scenario
      .patch(Secret, orders, { data: { password: btoa('in use') } })
      .restart()
      .apply(fixtures)
      .run();
    expect(uids(scenario)).toEqual({ ...before, server: expect.any(String) });
    expect(password(scenario)).toBe(btoa('in use'));
  });

  test('a new passwordVersion changes the password and restarts the server', async () => {
    const { scenario } = await running();
    const first = password(scenario);
    await scenario.patch(Database, orders, { spec: { gigabytes: 30 } }).run();
    expect(password(scenario)).toBe(first);
    const { changes } = await scenario.patch(Database, orders, { spec: { passwordVersion: 2 } }).run();
    expect(changes).toEqual(['changed Secret/shop/orders', 'changed StatefulSet/shop/orders']);
    expect(password(scenario)).not.toBe(first);
  });

  test('it does not hold up the deletion of its namespace', async () => {
    const { scenario } = await running();
    expect((await scenario.delete(Namespace, { name: 'shop' }).run()).objects).toEqual([]);
    expect(scenario.live(Namespace, { name: 'shop' })).toBeUndefined();
  });
});

test('keeps its password across a restart', () => checkDeterministic(database, fixtures));

// What a source says while its objects are on their way out, and what must be there before they go.
import { ConfigMap, Deployment, RoleBinding } from '../../src/index';
import { Scenario } from '../../src/testing';
import { configMap } from '../support/bundles';
import { inShop, listing, member, noReaderOf, reader, wanting } from './listed-objects';
import { widget } from './world';

const HOUR = 3_600_000;
const HOLD_ALL = { guard: { removals: { count: 0, fraction: 0 } } };

describe.each([
  ['argo-cd', true],
  ['argo-cd', false],
  ['flux', true],
  ['flux', false],
] as const)('with %s and ownerReferences: %s', (applier, ownerReferences) => {
  async function begin(source, props = {}) {
    const scenario = new Scenario(listing(props), { applier, ownerReferences }).apply(source);
    const status = async () => (await scenario.run()).status['Widget/shop/a'];
    expect(await status()).toMatchObject({ applied: true });
    return { scenario, status, uidOf: (kind, name) => scenario.live(kind, inShop(name))?.metadata.uid };
  }

  describe('a source that has dropped a member', () => {
    const team = (...names) => wanting('a', ...names.map(member));

    test('is not applied while the applier is suspended, even after a restart', async () => {
      const { scenario, status, uidOf } = await begin(team('ann', 'bob'));
      const message = expect.stringContaining('RoleBinding/shop/bob to be removed');
      scenario.applier(false).apply(team('ann'));
      expect(await status()).toMatchObject({ applied: false, reason: 'NotApplied', message });
      scenario.restart();
      expect(await status()).toMatchObject({ applied: false, reason: 'NotApplied', message });
      scenario.applier(true);
      expect([await status(), uidOf(RoleBinding, 'bob')]).toMatchObject([{ applied: true }, undefined]);
    });

    test('is not applied while a finalizer holds the object', async () => {
      const { scenario, status } = await begin(team('ann', 'bob'));
      scenario.patch(RoleBinding, inShop('bob'), { metadata: { finalizers: ['example.com/hold'] } }).apply(team('ann'));
      expect(await status()).toMatchObject({ applied: false, reason: 'NotApplied' });
      scenario.patch(RoleBinding, inShop('bob'), { metadata: { finalizers: null } });
      expect(await status()).toMatchObject({ applied: true });
    });

    test('is held until the removal is approved', async () => {
      const { scenario, status, uidOf } = await begin(team('ann', 'bob'), HOLD_ALL);
      const uid = uidOf(RoleBinding, 'bob');
      scenario.apply(team('ann'));
      expect([await status(), uidOf(RoleBinding, 'bob')]).toMatchObject([{ applied: false, reason: 'Held' }, uid]);
      scenario.approve('widgets');
      expect([await status(), uidOf(RoleBinding, 'bob')]).toMatchObject([{ applied: true }, undefined]);
    });
  });

  test('an expired source says so only once its objects are gone', async () => {
    const source = widget('a', { objects: [member('bob')], expires: '2030-01-01T01:00:00Z' });
    const { scenario, status, uidOf } = await begin(source, HOLD_ALL);
    scenario.advance(HOUR);
    expect(await status()).toMatchObject({ applied: false, reason: 'Held' });
    scenario.approve('widgets').applier(false);
    expect(await status()).toMatchObject({ applied: false, reason: 'NotApplied' });
    scenario.applier(true);
    expect([await status(), uidOf(RoleBinding, 'bob')]).toMatchObject([{ reason: 'Skipped' }, undefined]);
  });

  test.each([false, true])('a ConfigMap stays while the swap for another is refused (restart: %s)', async (restart) => {
    const using = (map) => wanting('a', configMap(map), reader('web', map));
    const { scenario, status, uidOf } = await begin(using('old'));
    const uid = uidOf(ConfigMap, 'old');
    await scenario.refuse(Deployment, inShop('web'), noReaderOf('new')).applier(false).apply(using('new')).run();
    if (restart) scenario.restart();
    scenario.applier(true);
    expect([await status(), uidOf(ConfigMap, 'old')]).toMatchObject([{ reason: 'Refused' }, uid]);
    scenario.advance(HOUR);
    expect([await status(), uidOf(ConfigMap, 'old')]).toMatchObject([{ reason: 'Refused' }, uid]);

    scenario.refuse(Deployment, inShop('web'), false).advance(HOUR);
    expect([await status(), uidOf(ConfigMap, 'old')]).toMatchObject([{ applied: true }, undefined]);
  });

  describe('a renamed Deployment', () => {
    const named = (name) => wanting('a', reader(name, 'settings'));
    async function renamed(...names) {
      const begun = await begin(named('old'));
      const uid = begun.uidOf(Deployment, 'old');
      await begun.scenario.setHealthy(Deployment, inShop('old')).run();
      for (const name of names) await begun.scenario.apply(named(name)).run();
      return { ...begun, uid };
    }

    test('stays until its successor is healthy, however long that takes', async () => {
      const { scenario, status, uidOf, uid } = await renamed('new');
      const message = expect.stringContaining('once Deployment/shop/new is healthy');
      scenario.advance(24 * HOUR).restart();
      expect([await status(), uidOf(Deployment, 'old')]).toMatchObject([{ applied: false, message }, uid]);
      scenario.setHealthy(Deployment, inShop('new'));
      expect([await status(), uidOf(Deployment, 'old')]).toMatchObject([{ applied: true, healthy: true }, undefined]);
    });

    test('stays when its successor is renamed before it was ever healthy', async () => {
      const { scenario, uidOf, uid } = await renamed('new', 'newer');
      expect(uidOf(Deployment, 'old')).toBe(uid);
      await scenario.setHealthy(Deployment, inShop('newer')).run();
      expect([uidOf(Deployment, 'old'), uidOf(Deployment, 'new')]).toEqual([undefined, undefined]);
    });

    test('is the same object when the rename is undone', async () => {
      const { status, uidOf, uid } = await renamed('new', 'old');
      expect(await status()).toMatchObject({ applied: true, healthy: true });
      expect([uidOf(Deployment, 'old'), uidOf(Deployment, 'new')]).toEqual([uid, undefined]);
    });
  });
});

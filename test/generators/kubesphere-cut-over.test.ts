import { kubesphereRouting, VirtualService } from '../../src/generators';
import { World } from '../engine/world';
import { aMeshService, aStrategy, aSubsetRule, MESH_LABELS } from './objects';

const route = [{ destination: { host: 'cart', subset: 'v1' } }];
const live = (...http) => ({
  apiVersion: VirtualService.apiVersion,
  kind: 'VirtualService',
  metadata: { name: 'cart', namespace: 'shop', labels: MESH_LABELS },
  spec: { hosts: ['cart'], http },
});
const strategy = (...http) =>
  aStrategy({ metadata: { labels: MESH_LABELS }, spec: { template: { spec: { hosts: ['cart'], http } } } });
const worldWith = (...objects) => new World(kubesphereRouting()).put(aMeshService(), aSubsetRule(), ...objects);
const waitsFor = (settings) => ({
  changes: [],
  outcomes: { 'Service/shop/cart': { outcome: 'waiting', message: expect.stringContaining(`lose ${settings};`) } },
});
const TAKEN_OVER = { changes: ['added VirtualService/shop/cart'] };
const SETTINGS = { timeout: '3s', retries: { attempts: 2 } };

test("the cut-over waits until a Strategy has the live route's settings, and later edits apply", async () => {
  const world = worldWith(live({ match: [{ port: 80 }], route, ...SETTINGS }));
  expect(await world.round()).toMatchObject(waitsFor('retries, timeout'));
  expect(await world.put(strategy({ route, timeout: '3s' })).round()).toMatchObject(waitsFor('retries'));
  expect(await world.put(strategy({ route, ...SETTINGS })).round()).toMatchObject(TAKEN_OVER);
  await world.apply();
  await world.put(strategy({ route })).round();
  expect((await world.output())[0].spec.http[0]).not.toHaveProperty('timeout');
});

test('it goes on once the setting is removed from the live route', async () => {
  const world = worldWith(live({ route, timeout: '3s' }));
  expect(await world.round()).toMatchObject(waitsFor('timeout'));
  expect(await world.put(live({ route })).round()).toMatchObject(TAKEN_OVER);
});

test("another route's timeout does not stand in for the one that would be lost", async () => {
  const world = worldWith(
    live({ match: [{ port: 80 }], route, timeout: '3s' }),
    strategy({ match: [{ uri: { prefix: '/slow' } }], route, timeout: '9s' }, { route }),
  );
  expect(await world.round()).toMatchObject(waitsFor('timeout'));
});

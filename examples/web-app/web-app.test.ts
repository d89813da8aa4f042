import { join } from 'node:path';
import { Deployment, Ingress } from 'cdk8s-derive';
import { checkDeterministic, Scenario } from 'cdk8s-derive/testing';
import { WebApp, webApp } from './web-app';

const fixtures = join(__dirname, 'fixtures');
const cart = { namespace: 'shop', name: 'cart' };

async function readyApp() {
  const scenario = new Scenario(webApp, { applier: 'argo-cd' }).apply(fixtures);
  const starting = await scenario.run();
  const ready = await scenario.setHealthy(Deployment, cart).run();
  return { scenario, starting, ready };
}

test('publishes the app once a replica is ready', async () => {
  const { starting, ready } = await readyApp();
  expect(starting.outcomes['WebApp/shop/cart']).toMatchObject({ outcome: 'waiting', reason: 'Starting' });
  expect(ready.changes).toEqual(['added Ingress/shop/cart']);
  expect(ready.snapshot).toMatchSnapshot();
});

test('keeps the Ingress through an outage', async () => {
  const { scenario } = await readyApp();
  const down = await scenario.patch(Deployment, cart, { status: { readyReplicas: 0 } }).run();
  expect(down.get(Ingress, 'cart')).toBeDefined();
  expect(down.status['WebApp/shop/cart']).toMatchObject({
    readyReplicas: 0,
    conditions: [{ type: 'Ready', status: 'False', reason: 'Starting' }, { type: 'Reconciling' }],
  });
});

test('removes the Ingress with the host', async () => {
  const { scenario } = await readyApp();
  const unpublished = await scenario.patch(WebApp, cart, { spec: { host: null } }).run();
  expect(unpublished.objects.map(({ kind }) => kind)).toEqual(['Deployment', 'Secret', 'Service']);
});

test('keeps its password across a restart', () => checkDeterministic(webApp, fixtures));

// The first group has the cases of KubeSphere's own tests: three ports, and a Strategy with two subsets.
import { derive, Scenario } from 'cdk8s-derive/testing';
import { builtInGenerators, DestinationRule, kubesphereRouting, VirtualService } from '../../src/generators';
import { World } from '../engine/world';
import { aMeshService, aStrategy, aSubsetRule, MESH_LABELS } from './objects';

const CART = 'Service/shop/cart';
const to = (subset, weight, port?) => ({
  destination: { host: 'cart', subset, ...(port !== undefined && { port: { number: port } }) },
  weight,
});
const allTo = (subset, port) => ({ match: [{ port }], route: [to(subset, 100, port)] });
const onHttpPorts = (route) => ({ hosts: ['cart'], http: [80, 81].map(route) });
const DEFAULT = {
  hosts: ['cart'],
  http: [
    { name: 'HTTP-1', ...allTo('v1', 80) },
    { name: 'grpc-1', ...allTo('v1', 81) },
  ],
  tcp: [allTo('v1', 82)],
};

const split = (v1, v2) => ({ match: [{ port: 0 }], route: [to('v1', v1, 0), to('v2', v2, 0)] });
const canary = (template = {}, spec = {}, name = 'canary') =>
  aStrategy({
    metadata: { name, labels: MESH_LABELS },
    spec: { template: { spec: { hosts: ['cart'], http: [split(80, 20)], ...template } }, ...spec },
  });
const run = (...objects) => derive(kubesphereRouting(), [aMeshService(), aSubsetRule(), ...objects]);
const specOf = async (...objects) => (await run(...objects)).get(VirtualService, 'shop/cart').spec;

describe("KubeSphere's own cases", () => {
  test('with no Strategy, each port goes to the first subset, in a VirtualService with no owner', async () => {
    const { metadata, spec } = (await run()).get(VirtualService, 'shop/cart');
    expect([spec, metadata.labels, metadata.ownerReferences]).toEqual([DEFAULT, MESH_LABELS, undefined]);
  });

  test.each([
    [80, 20],
    [0, 100],
  ])('a canary of %i and %i is repeated for each http port, and the tcp port gets no route', async (v1, v2) => {
    expect(await specOf(canary({ http: [split(v1, v2)] }, { strategyPolicy: 'Immediately' }))).toEqual(
      onHttpPorts((port) => ({ match: [{ port }], route: [to('v1', v1, port), to('v2', v2, port)] })),
    );
  });

  test("a governor takes all traffic, and unlike in KubeSphere each port's stays on that port", async () => {
    expect(await specOf(canary({}, { governor: 'v2' }))).toEqual(onHttpPorts((port) => allTo('v2', port)));
  });

  test('a match keeps its conditions, and gains the port', async () => {
    const match = { headers: { 'X-USER': { regex: 'users' } }, uri: { prefix: '/apis' } };
    expect(await specOf(canary({ http: [{ ...split(80, 20), match: [match] }] }))).toEqual(
      onHttpPorts((port) => ({ match: [{ ...match, port }], route: [to('v1', 80, port), to('v2', 20, port)] })),
    );
  });

  test('unlike in KubeSphere, a setting that only the live route has is not carried over, and the Service waits', async () => {
    const live = {
      apiVersion: VirtualService.apiVersion,
      kind: 'VirtualService',
      metadata: { name: 'cart', namespace: 'shop', labels: MESH_LABELS },
      spec: { ...DEFAULT, http: [{ ...DEFAULT.http[0], fault: { delay: { percent: 10 } } }] },
    };
    const { plan } = await new World(kubesphereRouting()).put(aMeshService(), aSubsetRule(), live).round();
    expect([...plan.decisions.values()]).toMatchObject([{ outcome: { reason: 'LiveSettings' } }]);

    const byHand = { ...live, metadata: { ...live.metadata, labels: {} } };
    expect((await run(byHand)).outcomes[CART].reason).toBe('Clash');
  });
});

test('it runs only where the config names it', () => {
  expect(builtInGenerators().map(({ name }) => name)).not.toContain(kubesphereRouting().name);
});

test.each([
  { metadata: { annotations: { 'servicemesh.kubesphere.io/enabled': 'True' } } },
  { metadata: { labels: { app: 'cart', 'app.kubernetes.io/name': 'shop' } } },
  { spec: { ports: [] } },
])('a Service with %j is not in the mesh', async (change) => {
  expect((await derive(kubesphereRouting(), [aMeshService(change), aSubsetRule()])).outcomes).toEqual({});
});

test('the app label names the VirtualService, and the name of a port gives its protocol', async () => {
  const ports = [
    { name: 'http2', port: 1 },
    { name: 'https', port: 2 },
    { port: 3 },
    { name: 'dns', port: 4, protocol: 'UDP' },
  ];
  const service = aMeshService({ metadata: { labels: { ...MESH_LABELS, app: 'basket' } }, spec: { ports } });
  const result = await derive(kubesphereRouting(), [service, aSubsetRule(), canary()]);
  expect(result.get(VirtualService, 'shop/basket').spec).toEqual({
    hosts: ['cart'],
    http: [{ name: 'http2', ...allTo('v1', 1) }],
    tcp: [allTo('v1', 2), allTo('v1', 3)],
  });
});

test('tcp routes get the other ports, a mirror the first port, and gateways are left out with a warning', async () => {
  const mirror = { host: 'cart', subset: 'v2' };
  const route = [to('v1', 100)];
  const result = await run(canary({ http: [{ route, mirror, timeout: '3s' }], tcp: [{ route }], gateways: ['edge'] }));
  expect(result.get(VirtualService, 'shop/cart').spec).toEqual({
    ...onHttpPorts((port) => ({ ...allTo('v1', port), mirror: { ...mirror, port: { number: 80 } }, timeout: '3s' })),
    tcp: [allTo('v1', 82)],
  });
  expect(result.outcomes[CART].warnings).toEqual([expect.stringContaining('gateways is left out')]);
});

test('a paused Strategy gives the default routes', async () => {
  expect(await specOf(canary({}, { strategyPolicy: 'Paused' }))).toEqual(DEFAULT);
});

test('WaitForWorkloadReady gives the default routes until every subset exists, and later edits arrive', async () => {
  const waits = (timeout) =>
    canary({ http: [{ ...split(80, 20), timeout }] }, { strategyPolicy: 'WaitForWorkloadReady' });
  const scenario = new Scenario(kubesphereRouting()).apply(aMeshService(), waits('1s'));
  const routes = async () => (await scenario.run()).get(VirtualService, 'shop/cart').spec;
  expect((await scenario.run()).outcomes[CART]).toMatchObject({ outcome: 'waiting', reason: 'Dependency' });

  scenario.apply(aSubsetRule({ spec: { subsets: [{ name: 'v1' }] } }));
  expect(await routes()).toEqual(DEFAULT);
  scenario.apply(aSubsetRule());
  expect((await routes()).http[0]).toMatchObject({ timeout: '1s', route: { length: 2 } });
  scenario.apply(waits('2s'));
  expect((await routes()).http[0].timeout).toBe('2s');

  scenario.patch(DestinationRule, { namespace: 'shop', name: 'cart' }, { spec: { subsets: [] } });
  expect((await scenario.run()).changes).toEqual([]);
  expect((await scenario.delete(aMeshService()).run()).objects).toEqual([]);
});

test.each([
  [[canary(), canary({}, {}, 'other')], 'the Strategies canary, other all have the label app=cart'],
  [[canary({ http: [] })], 'no port in spec.ports gets a route'],
  [[canary({ hosts: [] })], 'Strategy "canary": spec.template.spec.hosts is empty'],
  [[canary({ http: 'all' })], 'spec.template.spec.http is no list of maps'],
  [[canary({ http: [{ route: [{ weight: 1 }] }] })], 'http[0].route[0].destination is missing'],
])('bad Strategies fail the Service, case %#', async (strategies, message) => {
  const { objects, outcomes } = await run(...strategies);
  expect([objects, outcomes[CART]]).toMatchObject([
    [],
    { outcome: 'failed', message: expect.stringContaining(message) },
  ]);
});

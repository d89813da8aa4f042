import {
  ConfigMap,
  defineGenerator,
  Manifest,
  PersistentVolumeClaim,
  Secret,
  Service,
  type Context,
} from 'cdk8s-derive';
import { checkDeterministic, derive, Scenario } from 'cdk8s-derive/testing';

const ref = { namespace: 'shop', name: 'web' };
const service = { apiVersion: 'v1', kind: 'Service', metadata: ref };

const noting = (note: (cluster: Context) => unknown, kind = 'ConfigMap') =>
  defineGenerator({
    name: 'note',
    for: Service,
    creates: [ConfigMap, Secret],
    async synth(scope, _service, cluster) {
      const content = { [kind === 'Secret' ? 'stringData' : 'data']: { note: String(await note(cluster)) } };
      new Manifest(scope, 'note', { apiVersion: 'v1', kind, metadata: ref, ...content });
    },
  });

test('masks a Secret everywhere but in secret()', async () => {
  const derived = await derive(
    noting(() => 'swordfish', 'Secret'),
    service,
  );
  expect(derived.secret('web')).toEqual({ note: 'swordfish' });
  expect(JSON.stringify(derived)).not.toMatch(/swordfish|c3dvcmRmaXNo/);
});

test.each([
  ['the system time', () => new Date().getFullYear()],
  ['a random number', () => Math.random()],
])('checkDeterministic names the field that holds %s', async (_, note) => {
  await expect(checkDeterministic(noting(note), service)).rejects.toThrow('data.note of ConfigMap/shop/web changed');
});

test('checkDeterministic does not pass for want of output', async () => {
  await expect(checkDeterministic(noting(String), [])).rejects.toThrow('give no output');
});

test('the clock stands still until it is advanced', async () => {
  const generator = noting((cluster) => {
    cluster.runAgainAt(new Date(cluster.now.getTime() + 60_000));
    return cluster.now.toISOString();
  });
  const scenario = new Scenario(generator).apply(service);
  await scenario.run();
  expect((await scenario.advance(59_000).run()).ran).toEqual([]);
  expect((await scenario.advance(1000).run()).get(ConfigMap, 'web')?.data).toEqual({
    note: '2030-01-01T00:01:00.000Z',
  });
});

test('deletes an object by kind and name, and refuses one that is not there', async () => {
  const scenario = new Scenario(noting(() => 'a')).apply(service);
  await scenario.run();
  expect((await scenario.delete(Service, ref).run()).changes).toEqual(['removed ConfigMap/shop/web']);
  expect(() => scenario.delete(Service, ref)).toThrow('Service/shop/web is not live');
});

describe("an error about an object that is named as a value of its source's Secret", () => {
  async function errorWith(secretName, stringData) {
    const generator = defineGenerator({
      ...{ name: 'database', for: ConfigMap, creates: [Secret, Service] },
      synth(scope) {
        new Manifest(scope, 'login', { apiVersion: 'v1', kind: 'Secret', metadata: { name: secretName }, stringData });
        new Manifest(scope, 'service', { ...service, metadata: { name: 'orders-db', labels: { a: 'no label' } } });
      },
    });
    const { outcomes } = await derive(generator, { ...service, kind: 'ConfigMap' });
    return outcomes['ConfigMap/shop/web'].message;
  }

  test.each([
    ['login', 'host'],
    ['login', 'PGHOST'],
    ['orders-db-login', 'database'],
  ])('shows the name, for the key of %s that is called %s', async (name, key) => {
    expect(await errorWith(name, { [key]: 'orders-db' })).toContain('Service/shop/orders-db: ');
  });

  test('masks the name, if that may be the password too', async () => {
    expect(await errorWith('login', { host: 'orders-db', password: 'orders-db' })).toContain('Service/shop/***: ');
  });
});

describe('with no applier named, the guard', () => {
  const claims = defineGenerator({
    ...{ name: 'claims', for: ConfigMap, creates: [PersistentVolumeClaim] },
    synth(scope, { metadata: { name }, data }) {
      if (data) new Manifest(scope, 'a', { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name } });
    },
  });
  const source = (name) => ({ ...service, kind: 'ConfigMap', metadata: { ...ref, name }, data: { a: 'b' } });

  test('holds the removal of a volume until it is approved', async () => {
    const scenario = new Scenario(claims).apply(source('web'));
    await scenario.run();
    const derived = await scenario.patch(ConfigMap, ref, { data: null }).run();
    expect(derived).toMatchObject({ changes: [], held: ['removed PersistentVolumeClaim/shop/web'] });
    expect(await scenario.approve('claims').run()).toMatchObject({ objects: [], held: [] });
  });

  test('lets a volume go with its source, and holds a mass removal', async () => {
    const [first, ...rest] = Array.from({ length: 12 }, (_, i) => source(`web-${i}`));
    const scenario = new Scenario(claims).apply(first, ...rest);
    await scenario.run();
    expect((await scenario.delete(first).run()).changes).toEqual(['removed PersistentVolumeClaim/shop/web-0']);
    expect((await scenario.delete(...rest).run()).held).toHaveLength(11);
  });
});

// What gets from a Secret into the clear fails its source. What only has the same text does not.
import { ConfigMap, defineAggregate, failed, Secret, waiting } from '../../src';
import { emit, newEncryption, settle, Widget, widget, widgets, World } from './world';

const PASSWORD = 'Zq7mVx2LpR9tKw4BnY6cHs3D';
const secretWith = (values, name = 'given') => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop' },
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)])),
});
const valuesOf = ({ data }) => Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));

async function roundOf(synth, ...objects) {
  const generator = widgets({ creates: [ConfigMap, Secret], synth });
  const world = new World(generator, { encryption: await newEncryption() }).put(widget('a'), ...objects);
  const round = await world.round();
  return { ...round, world, outcome: round.outcomes['Widget/shop/a'] };
}

/** A generator that reads a Secret with these values, and writes what `textOf` makes of them into a ConfigMap. */
function copying(values, textOf) {
  return roundOf(async (scope, _source, cluster) => {
    const text = textOf(valuesOf(await cluster.get(Secret, { name: 'given' })), cluster);
    emit(scope, ConfigMap, 'a', { data: { text } });
  }, secretWith(values));
}

const rebuilt = ({ value }) => Object.assign(new URL(value), { pathname: '/reports' }).href;

test.each([
  ['a password', PASSWORD, ({ value }) => `postgres://app:${value}@db/app`],
  ['a password that is a plain word', 'swordfish', ({ value }) => value],
  ['a PIN', '48213', ({ value }) => `pin=${value}`],
  ['a password in base64', 'hunter22', ({ value }) => btoa(`app:${value}`)],
  ['a host that nobody has declared public', 'db.example.org', ({ value }) => value],
  ['a URL that was parsed and rebuilt', `postgres://app:${PASSWORD}@db/app`, rebuilt],
  ['the short password of such a URL', 'redis://:sesame@db/0', rebuilt],
  [
    'the decoded password of a URL',
    'amqp://app:p%40ss%2Fw0rd%21@mq/',
    ({ value }) => unescape(new URL(value).password),
  ],
  [
    'a password that a URL has escaped',
    'a b$c@d:e',
    ({ value }) => Object.assign(new URL('x://u@h'), { password: value }).href,
  ],
  ['a password out of JSON', '{"user":"app","password":"open-sesame"}', ({ value }) => JSON.parse(value).password],
  ['a password out of a connection string', 'Server=db;Pwd=S3cret!x;', ({ value }) => value.split(';')[1]],
  ['a password that ends inside a group of base64', 'hunter3', ({ value }) => btoa(`app:${value}`)],
  ['a password in base64 for URLs', 'a?b>c?d>e?', ({ value }) => Buffer.from(value).toString('base64url')],
  ['a password in Cyrillic, in a URL', unescape(encodeURI('пароль')), ({ value }) => escape(value)],
  ['a password out of a MySQL DSN', 'app:open/sesame@tcp(db:3306)/app', ({ value }) => value.split(/[:@]/)[1]],
  ['a password after its user', 'admin:sesame', ({ value }) => value.split(':')[1]],
  ['a password out of .pgpass', 'db:5432:app:app:sesame\n', ({ value }) => value.split(':')[4]],
  [
    'a password out of a Docker config',
    JSON.stringify({ auths: { 'example.org': { auth: btoa('robot:sesame') } } }),
    ({ value }) => atob(JSON.parse(value).auths['example.org'].auth).split(':')[1],
  ],
  ['a password with signs out of JSON', '{"password":"a;b,c\\u0026d\\"e"}', ({ value }) => JSON.parse(value).password],
  ['a token that is checked first', PASSWORD, ({ value }) => (value.endsWith('3D') ? value : '')],
])('%s in a ConfigMap fails the source, and nothing is written', async (_, value, textOf) => {
  const { outcome, changes } = await copying({ value }, textOf);
  expect([changes, outcome.reason]).toEqual([[], 'InvalidOutput']);
  expect(outcome.message).toMatch(/^ConfigMap\/shop\/a: data.text holds .*the key value of Secret\/shop\/given/);
});

test.each([
  ['a query', (value) => new URLSearchParams({ value }).toString()],
  ["Go's JSON", (value) => JSON.stringify(value).replace(/[&<]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`)],
  ['XML', (value) => value.replaceAll('&', '&amp;').replaceAll('<', '&lt;')],
  ['SQL', (value) => value.replaceAll("'", "''")],
  ['a shell', (value) => value.replaceAll("'", `'"'"'`)],
  ["a container's variables", (value) => value.split('$').join('$$')],
  ['JSON inside JSON', (value) => JSON.stringify(JSON.stringify({ value }))],
])('a password that is escaped for %s fails the source', async (_, escaped) => {
  const { outcome } = await copying({ value: `it's a&b<c$d"e\\f!1` }, ({ value }) => `${escaped(value)} 0 1 2`);
  expect(outcome.message).toContain('data.text holds the key value');
});

test.each([PASSWORD, 'k9&Tz<4mWq7!xB2e', '9f86d081884c7d659a2feaa0c55ad015'])(
  'a hook that caches its result does not get %s through',
  async (password) => {
    let cached;
    const { outcome } = await copying({ password }, (values) => (cached ??= values.password));
    expect(outcome.message).toContain('data.text holds the key password');
  },
);

test('a random id that the source gives too fails nothing', async () => {
  const synth = async (scope, { spec }, cluster) => {
    await cluster.get(Secret, { name: 'given' });
    emit(scope, ConfigMap, 'a', { data: { ...spec } });
  };
  const { outcome } = await roundOf(synth, widget('a', { id: PASSWORD }), secretWith({ id: PASSWORD }));
  expect(outcome.reason).toBe('Generated');
});

test.each([
  'PostgreSQL',
  'customeranalytics-rw',
  'customeranalytics-rw.shop.svc',
  'a1b2c3d4e5f6a7b8c9d0-1234.elb.example.org:5432',
])('%s fails nothing in a generator that insists on it', async (expected) => {
  const { outcome } = await copying({ value: expected }, ({ value }) => {
    if (value !== expected) throw new Error('not supported');
    return expected;
  });
  expect(outcome.reason).toBe('Generated');
});

test('a plain word is found beside one that the generator depends on', async () => {
  const { outcome } = await copying({ engine: 'postgres', password: 'swordfish' }, ({ engine, password }) => {
    if (engine !== 'postgres') throw new Error('unknown engine');
    return `postgres ${password}`;
  });
  expect(outcome.message).toContain('the key password');
});

test('a copy is found although the same text is there by chance too', async () => {
  const { outcome } = await copying({ password: 'postgres' }, ({ password }) => `postgres://postgres:${password}@db`);
  expect(outcome.reason).toBe('InvalidOutput');
});

test.each([
  ['a plain word', 'postgres', () => 'image: postgres:16'],
  ['a word that the generator compares', 'postgres', ({ value }) => (value === 'postgres' ? 'postgres:16' : 'other')],
  ['a host name', 'orders-db.shop.svc', () => 'orders-db.shop.svc:5432'],
  ['a port', '5432', () => '5432 5431'],
  ['a URL', 'https://api.example.org/v1', () => 'https://api.example.org/v1'],
  ['a URL with an id', 'https://a1b2c3d4.api.example.org/v1', () => 'https://a1b2c3d4.api.example.org/v1'],
  ['the port of a host', 'db.example.org:5432', ({ value }) => value.split(':')[1]],
  ['the address in a DSN', `app:${PASSWORD}@tcp(db:3306)/app`, ({ value }) => value.split('@')[1]],
  ['the host of a URL', `postgres://app:${PASSWORD}@db.example.org/app`, ({ value }) => new URL(value).host],
  ['a value that is declared public', 'db.example.org', ({ value }, cluster) => `host: ${cluster.reveal(value)}`],
  [
    'the base64 of one',
    `-----BEGIN CERTIFICATE-----\n${PASSWORD}\n`,
    ({ value }, cluster) => cluster.reveal(btoa(value)),
  ],
])('%s fails nothing', async (_, value, textOf) => {
  const { outcome } = await copying({ value }, textOf);
  expect([outcome.reason, outcome.warnings]).toEqual(['Generated', []]);
});

test('declaring one value public does not cover another', async () => {
  const values = { host: 'db.example.org', password: PASSWORD };
  const { outcome } = await copying(values, ({ host, password }, cluster) => cluster.reveal(host) + password);
  expect(outcome.message).toContain('the key password');
});

test('the keys beside a kept value may be anywhere, in the first run and in later ones', async () => {
  let calls = 0;
  const { world } = await roundOf(async (scope, _source, cluster) => {
    calls++;
    const password = await cluster.keepSecret({ name: 'a', key: 'password' });
    emit(scope, Secret, 'a', { stringData: { password, user: 'postgres', host: 'a.shop.svc' } });
    emit(scope, ConfigMap, 'a', { data: { user: 'postgres', host: 'a.shop.svc' } });
  });
  await settle(world);
  calls = 0;
  expect([(await world.restart().round()).outcomes['Widget/shop/a'].reason, calls]).toEqual(['Generated', 1]);
});

test('a value behind a health gate is found once the gate opens', async () => {
  const { world } = await roundOf(
    async (scope, _source, cluster) => {
      const { value } = valuesOf(await cluster.get(Secret, { name: 'given' }));
      if (!(await cluster.isHealthy(emit(scope, Secret, 'a', { stringData: { value } })))) return waiting('Gate', '');
      emit(scope, ConfigMap, 'a', { data: { value } });
    },
    secretWith({ value: 'swordfish' }),
  );
  expect((await settle(await world.apply())).outcomes['Widget/shop/a'].reason).toBe('InvalidOutput');
});

test("a PIN is masked in its source's message", async () => {
  const { outcome } = await roundOf(
    async (_scope, _source, cluster) => {
      const { pin } = valuesOf(await cluster.get(Secret, { name: 'given' }));
      return failed('BadPin', `the pin ${pin} is too short`);
    },
    secretWith({ pin: '48213' }),
  );
  expect(outcome.message).toBe('the pin *** is too short');
});

describe('through an aggregate', () => {
  async function reasonWith(value, clearOf) {
    const hosts = defineAggregate({
      name: 'hosts',
      for: [Widget],
      creates: [ConfigMap, Secret],
      share: async ({ spec }, cluster) => ({ ...spec, ...valuesOf(await cluster.get(Secret, { name: 'given' })) }),
      synth(scope, [{ value: share }]) {
        emit(scope, Secret, 'all', { stringData: { value: share.value } }, { namespace: 'shop' });
        emit(scope, ConfigMap, 'all', { data: { text: clearOf(share) } }, { namespace: 'shop' });
      },
    });
    const world = new World(hosts, { encryption: await newEncryption() });
    world.put(widget('a', { host: 'Shop-Front-1.example.org' }), secretWith({ value }));
    return (await world.round()).outcomes['aggregate hosts'].reason;
  }

  test('a copy fails it', async () =>
    expect(await reasonWith('swordfish', ({ value }) => value)).toBe('InvalidOutput'));

  test('a tenant cannot fail it with a Secret that has the text of its output', async () => {
    expect(await reasonWith('Shop-Front-1.example.org', ({ host }) => host)).toBe('Generated');
  });
});

describe('a kept value that would be made anew in every run', () => {
  test.each([
    [
      'in a Secret of another name',
      'other',
      (password) => ({ password }),
      'its value is in Secret/shop/other: data.password',
    ],
    ['under another key', 'a', (pass) => ({ pass }), 'its value is in Secret/shop/a: data.pass'],
    [
      'with something added',
      'a',
      (value) => ({ password: `${value}\n` }),
      'its value is in Secret/shop/a: data.password',
    ],
    ['nowhere', 'other', () => ({}), 'the output has Secret/shop/other'],
  ])('fails the source if it is put %s', async (_, name, dataOf, message) => {
    const { outcome, changes } = await roundOf(async (scope, _source, cluster) => {
      emit(scope, Secret, name, { stringData: dataOf(await cluster.keepSecret({ name: 'a', key: 'password' })) });
    });
    expect([changes, outcome.message]).toEqual([[], expect.stringContaining(`of Secret/shop/a, but ${message}`)]);
  });

  test('does not fail a source that waits before it has used the value', async () => {
    const { outcome } = await roundOf(async (_scope, _source, cluster) => {
      await cluster.keepSecret({ name: 'a', key: 'password' });
      return waiting('NotYet', '');
    });
    expect(outcome.reason).toBe('NotYet');
  });
});

test.each([
  ['SkipDryRunOnMissingResource=true', 'SkipDryRunOnMissingResource=true,ServerSideApply=true'],
  ['ServerSideApply=false, Force=true', 'ServerSideApply=true'],
  ['Prune=false', 'ServerSideApply=true,Prune=false,Delete=false'],
])('a Secret with the sync options %s is still applied server-side', async (given, written) => {
  const key = 'argocd.argoproj.io/sync-options';
  const synth = (scope) => void emit(scope, Secret, 'a', {}, { annotations: { [key]: given } });
  const world = new World(widgets({ creates: [Secret], applierKeys: [key], synth }), {
    encryption: await newEncryption(),
  });
  await world.put(widget('a')).round();
  expect((await world.output())[0].metadata.annotations[key]).toBe(written);
});

import { DEFAULT_SETTINGS } from '../../src/engine';
import { ConfigMap, fromYaml, Secret } from '../../src/index';
import { refKey } from '../../src/kube/objects';
import { capture } from '../../src/scaffold/capture';
import { widget, widgets, World } from '../engine/world';

const PASSWORD = 'Xk3/9fQ+zr7&Lm';
const base64 = (text) => Buffer.from(text).toString('base64');
const object = (kind, name, fields, metadata = {}) => ({
  ...{ apiVersion: 'v1', kind, metadata: { name, namespace: 'shop', ...metadata } },
  ...fields,
});
const secret = (name, values, metadata?) =>
  object(
    'Secret',
    name,
    { data: Object.fromEntries(Object.entries(values).map(([k, v]) => [k, base64(v)])) },
    metadata,
  );

/** The fixtures of a generator that reads every Secret and ConfigMap. */
async function captured(...objects) {
  const generator = widgets({
    reads: [Secret, ConfigMap],
    synth: async (_scope, _source, cluster) => {
      for (const kind of [Secret, ConfigMap]) await cluster.list(kind, { namespace: 'shop' });
    },
  });
  const world = new World(generator).put(widget('a'), ...objects);
  const input = { origin: 'c', store: world.store, secret: async (ref) => world.objects.get(`Secret/${refKey(ref)}`) };
  const { fixtures, problems } = await capture({ generators: [generator], settings: DEFAULT_SETTINGS, input });
  expect(problems).toEqual([]);
  return (name) => fromYaml([...fixtures].find(([path]) => path.endsWith(`.${name}.yaml`))[1]);
}

test("a Secret's value is masked in a source, a lookup and another Secret's metadata", async () => {
  const fixture = await captured(
    secret('db', { anything: PASSWORD }),
    secret('other', {}, { annotations: { note: `was ${PASSWORD}` } }),
    widget('a', { args: ['--user=web', `--password=${PASSWORD}`], replicas: 2 }),
    object('ConfigMap', 'web', { data: { url: `pg://web:${encodeURIComponent(PASSWORD)}@db`, b: base64(PASSWORD) } }),
  );
  expect(fixture('a').spec).toEqual({ args: ['--user=web', '--password=***'], replicas: 2 });
  expect(fixture('web').data).toEqual({ url: 'pg://web:***@db', b: '***' });
  expect(fixture('other').metadata.annotations).toEqual({ note: 'was ***' });
});

test.each([
  ['reads like a host name', { password: 'correct-horse-7' }, 'correct-horse-7'],
  ['is part of a URL in the Secret', { url: 'pg://web:correct-horse-7@db' }, 'correct-horse-7'],
  ['is a number', { pin: '73920481' }, 73920481],
])('a password that %s is masked', async (_, values, held) => {
  expect((await captured(secret('db', values), widget('a', { held })))('a').spec).toEqual({ held: '***' });
});

test('plain words, host names, the names of objects and lines in common with a Secret stay', async () => {
  const values = { password: 'postgres', server: 'db.shop.svc', host: 'redis01', config: 'web2024', size: '10Gi' };
  const spec = { ...values, text: 'sslmode = require-verification\n' };
  const fixture = await captured(
    secret('db', { ...values, file: `${spec.text}password = ${PASSWORD}\n` }),
    object('ConfigMap', 'web2024', {}),
    widget('a', spec),
  );
  expect(fixture('a').spec).toEqual(spec);
});

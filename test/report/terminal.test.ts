import { ConfigMap, Manifest } from '../../src/index';
import { textRows } from '../../src/report/attention';
import { byCause } from '../../src/report/causes';
import { reportOf } from '../../src/report/report';
import { summary } from '../../src/report/summary';
import { unpainted } from '../../src/report/text';
import { widget, widgets, World } from '../engine/world';

const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));

describe('causes', () => {
  const sizes = (...said) =>
    byCause(said, ([name, message]) => ({ names: [name], message })).map(({ length }) => length);

  test("messages that differ only in their sources' names are one cause", () => {
    const taken = (ns, name) => [`Widget/${ns}/${name}`, `Service/${ns}/${name}-headless exists already`];
    expect(sizes(taken('shop', 'web'), taken('cart', 'db'), ['Widget/shop/x', 'no port'], taken('db', 'db-1'))).toEqual(
      [3, 1],
    );
  });

  test("a word that is a source's name by chance does not split a cause, and another value does", () => {
    const said = (name, port) => [`Widget/shop/${name}`, `port is ${port}`];
    expect(sizes(said('port', 0), said('web', 0), said('db', 70_000))).toEqual([2, 1]);
  });

  test.each([
    ['an object and its file', (name) => `Secret/shop/${name} stays in git: shop/secret.${name}.yaml is encrypted`],
    ['an object in a target cluster', (name) => `eu:Secret/shop/${name} stays in git: nothing reports`],
    ['a file', (name) => `shop/secret.${name}.yaml is damaged`],
  ])('messages that differ only in %s are one row', (_what, message) => {
    const subject = message('web').split(' ')[0];
    expect(textRows('failed', [message('db'), 'git is down', message('web')])).toEqual([
      ['failed', message('db'), `and 1 more alike: ${subject}`],
      ['failed', 'git is down', undefined],
    ]);
  });

  test('a failure is printed once, with its generator and a count, and a rare one stays in view', async () => {
    const world = new World(widgets()).put(...many(48, (i) => widget(`w${i}`, { broken: true })));
    const { plan } = await world.round();
    const problems = [...many(30, (i) => `Widget/shop/w${i} cannot be written to: no right to w${i}`), 'git is down'];
    expect(summary(reportOf({ ...plan, problems }, {}), unpainted).filter((line) => /^(failed| )/.test(line))).toEqual([
      'failed    Widget/shop/w0 cannot be written to: no right to w0',
      '          and 29 more alike: Widget/shop/w1, Widget/shop/w2, Widget/shop/w3, ...',
      'failed    git is down',
      expect.stringMatching(/^failed {4}Widget\/shop\/w0 by widgets: broken on purpose/),
      '          and 47 more alike: Widget/shop/w1, Widget/shop/w10, Widget/shop/w11, ...',
    ]);
  });
});

test.each([
  [['shop', 'cart'], /stops all 2 objects of this source; give generator widgets "parts".*"adopt"/],
  [['shop'], /is not ours; rename or delete/],
])('a clash among copies in %j names the remedies that fit', async (namespaces, message) => {
  const copy = (namespace) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'ca', namespace } });
  const synth = (scope) => namespaces.forEach((each) => new Manifest(scope, each, copy(each)));
  const cart = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'cart' } };
  const world = new World(widgets({ creates: [ConfigMap], crossNamespace: true, synth })).put(
    cart,
    widget('a'),
    copy('shop'),
  );
  const { plan } = await world.round();
  expect(reportOf(plan, {}).sources).toMatchObject([{ reason: 'Clash', message: expect.stringMatching(message) }]);
});

// One tenant's share must not freeze an aggregate for the others.
import { ConfigMap, defineAggregate, failed } from '../../src/index';
import { Scenario } from '../../src/testing';
import { inShop } from './listed-objects';
import { emit, Widget, widget } from './world';

const DAY = 86_400_000;
const routes = (share = ({ spec }) => spec.host) =>
  defineAggregate({
    name: 'routes',
    for: [Widget],
    creates: [ConfigMap],
    share,
    synth(scope, shares) {
      // A host of a few letters can stand for much output.
      const hosts = shares.map(({ value }) => (value === 'huge' ? 'x'.repeat(1_100_000) : value)).join(' ');
      emit(scope, ConfigMap, 'routes', { data: { hosts } }, { namespace: 'shop' });
    },
  });
const hosts = (byName) => Object.entries(byName).map(([name, host]) => widget(name, { host }));

describe.each(['argo-cd', 'flux'] as const)('with %s', (applier) => {
  async function begin() {
    const scenario = new Scenario(routes(), { applier });
    scenario.refuse(ConfigMap, inShop('routes'), ({ data }) => (data.hosts.includes('*') ? 'no wildcards' : undefined));
    /** The hosts that are live after some edits, and the sources that fail. */
    const after = async (edits = {}) => {
      const { outcomes } = await scenario.apply(...hosts(edits)).run();
      const failing = Object.keys(outcomes).filter((name) => outcomes[name].outcome !== 'generated');
      return [scenario.live(ConfigMap, inShop('routes')).data.hosts, ...failing];
    };
    await after({ a: 'a1', b: 'b1', c: 'c1', d: 'd1' });
    return { scenario, after };
  }

  describe.each([
    ['is refused', '*'],
    ['makes the output too large', 'huge'],
  ])('a share that %s', (_what, bad) => {
    test('goes back and fails its source, while later edits of the others arrive', async () => {
      const { scenario, after } = await begin();
      expect(await after({ a: bad })).toEqual(['a1 b1 c1 d1', 'Widget/shop/a']);
      expect(await after({ b: 'b2' })).toEqual(['a1 b2 c1 d1', 'Widget/shop/a']);
      scenario.restart().advance(DAY);
      expect(await after({ c: 'c2' })).toEqual(['a1 b2 c2 d1', 'Widget/shop/a']);
      expect(await after({ a: 'a2' })).toEqual(['a2 b2 c2 d1']);
    });

    test('is found among those that change with it', async () => {
      const { after } = await begin();
      expect(await after({ a: 'a2', b: bad, c: 'c2', d: bad })).toEqual([
        'a2 b1 c2 d1',
        'Widget/shop/b',
        'Widget/shop/d',
      ]);
    });

    test('is left out if it is new, and forgotten when its source is deleted', async () => {
      const { scenario, after } = await begin();
      expect(await after({ e: bad, f: 'f1' })).toEqual(['a1 b1 c1 d1 f1', 'Widget/shop/e']);
      scenario.delete(Widget, inShop('e'));
      expect(await after({ a: 'a2' })).toEqual(['a2 b1 c1 d1 f1']);
    });

    test('does not keep the share of a deleted source live', async () => {
      const { scenario, after } = await begin();
      scenario.delete(Widget, inShop('d'));
      expect(await after({ a: bad })).toEqual(['a1 b1 c1', 'Widget/shop/a']);
    });

    test('is not taken for the last good one when "share" begins to fail for it', async () => {
      const { scenario, after } = await begin();
      await after({ a: bad });
      scenario.restart(routes(({ spec }) => (spec.host === bad ? failed('BadHost', 'not this one') : spec.host)));
      expect(await after({ b: 'b2' })).toEqual(['a1 b2 c1 d1', 'Widget/shop/a']);
      scenario.advance(2 * DAY);
      expect(await after()).toEqual(['a1 b2 c1 d1', 'Widget/shop/a']);
    });
  });
});

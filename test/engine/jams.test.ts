// What would stop an applier for all: a deletion that is denied, a failure that names nothing, a size, and its settings.
import { ConfigMap, defineAggregate, defineKind, Namespace, PersistentVolumeClaim, Secret } from '../../src';
import { Scenario } from '../../src/testing';
import type { Json } from '../support/api-client';
import { emit, Widget, widget, widgets } from './world';

const MINUTE = 60_000;
const CLAIM = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const at = (name) => ({ namespace: 'shop', name });
const status = (_source, { applied, reason, message }) => ({ applied, reason, message });
const applierOf = (scenario: Json) => scenario.fleet.applierOf(undefined);
const recordsIn = (scenario: Json) => [...scenario.files.keys()].filter((path) => path.startsWith('_refused/'));
const configure = (scenario, fields) =>
  Object.assign(applierOf(scenario), { verdict: { ...applierOf(scenario).verdict, ...fields } });

describe.each(['argo-cd', 'flux'] as const)('with %s', (applier) => {
  async function running(generator, ...sources) {
    const scenario = new Scenario(generator, { applier }).apply(...sources);
    await scenario.run();
    return scenario;
  }

  describe('a deletion that is denied', () => {
    const lists = widgets({
      creates: [ConfigMap, Secret],
      status,
      synth(scope, { spec }) {
        for (const name of spec.names)
          emit(scope, name === 'secret' ? Secret : ConfigMap, name, { data: { key: 'dmFsdWU=' } });
      },
    });
    async function denied(name = 'dear') {
      const scenario = await running(lists, widget('a', { names: [name, 'cheap'] }));
      applierOf(scenario).cluster.deletionPolicy = ({ metadata }) =>
        metadata.name === name ? 'it must stay' : undefined;
      return scenario.apply(widget('a', { names: [] }), widget('b', { names: ['other'] }));
    }

    test.each(['dear', 'secret'])('of %s fails its source, and holds up no other object', async (name) => {
      const scenario = await denied(name);
      expect((await scenario.run()).status).toMatchObject({
        'Widget/shop/a': {
          reason: 'Refused',
          message: expect.stringMatching(`refuses to delete \\w+/shop/${name}: it must stay`),
        },
        'Widget/shop/b': { applied: true },
      });
      await scenario
        .apply(widget('a', { names: ['new'] }))
        .restart()
        .run();
      expect(['cheap', 'new'].map((each) => Boolean(scenario.live(ConfigMap, at(each))))).toEqual([false, true]);
    });

    test('is tried again after waits that double, and leaves no record once it is allowed', async () => {
      const scenario = await denied();
      await scenario.run();
      for (const minutes of [15, 30]) {
        expect((await scenario.advance((minutes - 1) * MINUTE).run()).changes).toEqual([]);
        expect((await scenario.advance(MINUTE).run()).changes).toContain('removed ConfigMap/shop/dear');
      }
      applierOf(scenario).cluster.deletionPolicy = undefined;
      const { status } = await scenario.advance(60 * MINUTE).run();
      expect([status['Widget/shop/a'].applied, scenario.live(ConfigMap, at('dear')), recordsIn(scenario)]).toEqual([
        true,
        undefined,
        [],
      ]);
    });

    test('does not count against the deletion guard', async () => {
      const scenario = await denied();
      await scenario.run();
      const budget = (scenario as Json).files.get('.cdk8s-derive.budget');
      expect(['cheap', 'dear'].map((name) => budget.includes(name))).toEqual([true, false]);
    });

    test.each(['dear', 'secret'])('of %s comes home although the last good commit is not known', async (name) => {
      const scenario = await denied(name);
      const applier = applierOf(scenario);
      let { verdict } = applier;
      Object.defineProperty(applier, 'verdict', {
        get: () => verdict,
        set: (next) =>
          (verdict = next.refusals.length > 0 ? { ...next, applied: undefined, appliedFiles: undefined } : next),
      });
      expect((await scenario.run()).status).toMatchObject({
        'Widget/shop/a': { reason: 'Refused' },
        'Widget/shop/b': { applied: true },
      });
    });

    test('ends when the object is deleted by hand, which is not made again', async () => {
      const scenario = await denied();
      await scenario.run();
      const { status } = await scenario.delete(ConfigMap, at('dear')).run();
      expect([status['Widget/shop/a'].applied, scenario.live(ConfigMap, at('dear')), recordsIn(scenario)]).toEqual([
        true,
        undefined,
        [],
      ]);
    });
  });

  describe('a failure that names no object', () => {
    const names = Array.from({ length: 16 }, (_, i) => `s${i}`);
    const all = (valueOf) => names.map((name) => widget(name, { value: valueOf(name) }));
    const valuesIn = (scenario) => names.map((name) => scenario.live(ConfigMap, at(name)).data.value);

    test.each([[['s0']], [['s11']], [['s3', 's4']]])(
      'is traced to %j, and only they are told its words',
      async (bad) => {
        const scenario = await running(widgets({ status }), ...all(() => 'old'));
        let failures = 0;
        applierOf(scenario).stumblesOn = (manifests) =>
          manifests.some(({ data }) => data.value === 'odd') && ++failures ? 'what is odd?' : undefined;
        const { status: statuses } = await scenario.apply(...all((name) => (bad.includes(name) ? 'odd' : 'new'))).run();
        expect(valuesIn(scenario)).toEqual(names.map((name) => (bad.includes(name) ? 'old' : 'new')));
        expect(names.filter((name) => statuses[`Widget/shop/${name}`].message?.includes('what is odd?'))).toEqual(bad);
        expect(failures).toBeLessThanOrEqual(1 + 4 * bad.length);
        expect((await scenario.restart().run()).changes).toEqual([]);
      },
    );

    test.each([1, 16])('blames none of %d sources if it is an outage, whose end brings all back', async (count) => {
      const scenario = await running(widgets({ status }), ...all(() => 'old'));
      applierOf(scenario).stumblesOn = () => 'a value of somebody';
      const { status: statuses } = await scenario.apply(...all(() => 'new').slice(0, count)).run();
      expect(statuses['Widget/shop/s0']).toMatchObject({
        reason: 'Held',
        message: expect.stringMatching(/cannot apply; ask an operator/),
      });
      expect(JSON.stringify([statuses, ...(scenario as Json).files])).not.toContain('a value of somebody');

      applierOf(scenario).stumblesOn = undefined;
      await scenario.restart().run();
      expect([valuesIn(scenario).filter((each) => each === 'new').length, recordsIn(scenario)]).toEqual([count, []]);
    });
  });

  test.each([
    'configmaps "x" is forbidden: User "applier" cannot patch resource "configmaps"',
    'resource :ConfigMap is not permitted in project p',
  ])('with "%s", a new object comes home, and an old one waits for an operator', async (denial) => {
    const scenario = await running(widgets({ status }), widget('old'));
    const { status: first } = await scenario.refuse(ConfigMap, at('new'), denial).apply(widget('new')).run();
    expect(first['Widget/shop/new']).toMatchObject({
      reason: 'Refused',
      message: expect.stringContaining(denial),
    });
    const { status: second } = await scenario
      .refuse(ConfigMap, at('old'), denial)
      .apply(widget('old', { value: '2' }))
      .run();
    expect(second['Widget/shop/old']).toMatchObject({
      reason: 'NotApplied',
      message: expect.stringMatching(/cannot apply ConfigMap\/shop\/old; ask an operator/),
    });
  });

  test('an object that may be recreated grows too large for client-side apply, and arrives', async () => {
    const scenario = await running(widgets({ recreates: [ConfigMap], status }), widget('a', { value: 'small' }));
    const { uid } = scenario.live(ConfigMap, at('a')).metadata;
    const { status: statuses, changes } = await scenario.apply(widget('a', { value: 'x'.repeat(300_000) })).run();
    expect([statuses['Widget/shop/a'].applied, changes.length]).toEqual([true, applier === 'flux' ? 1 : 2]);
    if (applier === 'argo-cd') expect(scenario.live(ConfigMap, at('a')).metadata.uid).toBe(uid);
  });

  test.each([
    [
      'is refused',
      (scenario) =>
        scenario.refuse(ConfigMap, at('a'), ({ data }) => (data.value.startsWith('bad') ? 'no' : undefined)),
    ],
    [
      'names nothing',
      (scenario) =>
        (applierOf(scenario).stumblesOn = (all) =>
          all.some(({ data }) => data.value.startsWith('bad')) ? 'no' : undefined),
    ],
  ])('a source that %s, and changes faster than the applier runs, holds up and blames no other', async (_, forbid) => {
    const scenario: Json = await running(widgets({ status }), widget('a'), widget('b'));
    forbid(scenario);
    scenario.applier(false).apply(widget('b', { value: 'new' }));
    const reasons = new Set();
    for (let run = 0; run < 10; run++) {
      const fetched = new Map(scenario.files);
      reasons.add((await scenario.apply(widget('a', { value: `bad ${run}` })).run()).status['Widget/shop/b'].reason);
      scenario.fleet.sync(fetched);
    }
    expect([scenario.live(ConfigMap, at('b')).data.value, reasons.has('Refused')]).toEqual(['new', false]);
  });

  test('all are told of a finalizer that keeps an object from being recreated', async () => {
    const scenario = await running(widgets({ recreates: [ConfigMap], status }), widget('a'));
    scenario.patch(ConfigMap, at('a'), { metadata: { finalizers: ['example.com/slow'] } }).applier(false);
    await scenario
      .apply(widget('a', { value: 'new' }), widget('b'))
      .delete(ConfigMap, at('a'))
      .run();
    const { status: statuses } = await scenario.advance(MINUTE).run();
    expect(statuses['Widget/shop/b'].message).toMatch(
      /waits for ConfigMap\/shop\/a to be deleted, .* release its finalizers/,
    );
  });

  test('a Namespace that is being deleted leaves git, and comes back once it has gone', async () => {
    const synth = (scope, { metadata: { name } }) =>
      void emit(scope, name === 'a' ? Namespace : ConfigMap, `${name}-own`);
    const scenario = await running(
      widgets({ creates: [Namespace, ConfigMap], crossNamespace: true, synth, status }),
      widget('a'),
    );
    const metadata = { name: 'slow', namespace: 'a-own', finalizers: ['example.com/slow'] };
    scenario.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata }).delete(Namespace, { name: 'a-own' });
    expect((await scenario.apply(widget('b')).run()).status).toMatchObject({
      'Widget/shop/a': { applied: false, message: 'the namespace a-own is being deleted' },
      'Widget/shop/b': { applied: true },
    });
    const { status: after } = await scenario.patch(ConfigMap, metadata, { metadata: { finalizers: null } }).run();
    expect(after['Widget/shop/a'].applied).toBe(true);
  });

  test("a volume is spared where the applier's deletion cascades, and still goes with its source", async () => {
    const synth = (scope) => void emit(scope, PersistentVolumeClaim, 'a', { spec: CLAIM });
    const scenario = await running(widgets({ creates: [PersistentVolumeClaim], synth }), widget('a'));
    configure(scenario, { hazards: ['cascades', 'forces'] });
    await scenario.run();
    expect(scenario.live(PersistentVolumeClaim, at('a')).metadata.annotations).toMatchObject({
      'argocd.argoproj.io/sync-options': expect.stringContaining('Delete=false'),
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    });
    await scenario.delete(Widget, at('a')).run();
    expect(scenario.live(PersistentVolumeClaim, at('a'))).toBeUndefined();
  });

  test('an update of a volume waits for approval where the applier forces updates', async () => {
    const synth = (scope, { spec }) => void emit(scope, PersistentVolumeClaim, 'a', { spec: { ...CLAIM, ...spec } });
    const scenario = await running(widgets({ creates: [PersistentVolumeClaim], synth, status }), widget('a', {}));
    configure(scenario, { hazards: ['forces'] });
    await scenario.run();
    const { changes, status: statuses } = await scenario.apply(widget('a', { storageClassName: 'fast' })).run();
    expect([changes, statuses['Widget/shop/a'].reason]).toEqual([[], 'Held']);
    expect((await scenario.approve('widgets').run()).changes).toEqual(['changed PersistentVolumeClaim/shop/a']);
  });
});

test('a wait of the applier is told to the sources once it has lasted', async () => {
  const scenario = new Scenario(widgets({ status }), { applier: 'argo-cd' });
  configure(scenario, { wait: { why: 'waits for it; ask them', since: '2030-01-01T00:00:00Z' } });
  await scenario.run();
  scenario.applier(false).apply(widget('a'));
  const messageAfter = async (ms) => (await scenario.advance(ms).run()).status['Widget/shop/a'].message;
  expect(await messageAfter(19_000)).toBe('Waiting for ConfigMap/shop/a to be applied.');
  expect(await messageAfter(1000)).toBe(
    'Waiting for ConfigMap/shop/a to be applied; the applier waits for it; ask them.',
  );
});

describe('with an Argo CD that puts owners back', () => {
  async function running() {
    const scenario = new Scenario(widgets(), { applier: 'argo-cd' }).apply(widget('a'));
    applierOf(scenario).ignored = [];
    await scenario.run();
    configure(scenario, { hazards: ['restoresOwners'] });
    await scenario.run();
    return { scenario, uid: scenario.live(ConfigMap, at('a')).metadata.uid };
  }

  test.each(['running', 'down'])('an orphan stays, though Argo CD is first and the sidecar is %s', async (state) => {
    const { scenario, uid } = await running();
    const { fleet, files } = scenario as Json;
    scenario.delete(Widget, at('a'), 'orphan');
    for (const step of ['collectGarbage', 'sync', 'collectGarbage']) fleet[step](files);
    await (state === 'down' ? scenario.restart() : scenario).run();
    expect(scenario.live(ConfigMap, at('a'))?.metadata.uid).toBe(uid);
  });

  test('an ordinary deletion still takes the output along', async () => {
    const { scenario } = await running();
    await scenario.delete(Widget, at('a')).run();
    expect(scenario.live(ConfigMap, at('a'))).toBeUndefined();
  });

  test('the owners stay away while nothing is heard, and return with the setting', async () => {
    const { scenario } = await running();
    (scenario as Json).fleet.feedback = undefined;
    expect((await scenario.restart().run()).changes).toEqual([]);
    configure(scenario, { hazards: [] });
    await scenario.run();
    expect(scenario.live(ConfigMap, at('a')).metadata.ownerReferences).toHaveLength(1);
  });
});

describe('what could not be read back or applied', () => {
  const Thing = defineKind({ apiVersion: 'example.com/v1', kind: 'Thing', plural: 'things' });
  const deep = (items, levels = 100) => (levels === 0 ? Array(items).fill(1) : { a: deep(items, levels - 1) });

  test('an object whose YAML is far larger than its JSON fails its source', async () => {
    const synth = (scope) => void emit(scope, Thing, 'a', { spec: deep(25_000) });
    const { outcomes, objects } = await new Scenario(widgets({ creates: [Thing], synth })).apply(widget('a')).run();
    expect([objects, outcomes['Widget/shop/a'].message]).toEqual([
      [],
      expect.stringMatching(/Thing\/shop\/a: its file would have \d+ bytes/),
    ]);
  });

  test.each(['items', 'sops'])('an object with %s at its top level fails its source', async (field) => {
    const synth = (scope) => void emit(scope, Thing, 'a', { [field]: [{ kind: 'ConfigMap' }] });
    const { outcomes, objects } = await new Scenario(widgets({ creates: [Thing], synth })).apply(widget('a')).run();
    expect([objects, outcomes['Widget/shop/a'].message]).toEqual([[], expect.stringContaining(`the field ${field}`)]);
  });

  test('the share that would make the record of shares unreadable fails its source', async () => {
    const aggregate = defineAggregate({
      name: 'all',
      for: [Widget],
      creates: [ConfigMap],
      share: ({ spec }) => deep(spec.items),
      synth: (scope, shares) => void emit(scope, ConfigMap, 'all', { data: { count: `${shares.length}` } }, at('all')),
    });
    const scenario = new Scenario(aggregate).apply(widget('a', { items: 1 }), widget('b', { items: 42_000 }));
    const { outcomes, objects } = await scenario.run();
    expect([objects[0].data, outcomes['Widget/shop/b'].message]).toEqual([
      { count: '1' },
      expect.stringContaining('bytes in git'),
    ]);
  });

  test('the source that would take a folder beyond what its applier reads fails, until there is room', async () => {
    const scenario = new Scenario(widgets({ status }), { applier: 'argo-cd' }).apply(
      widget('a', { value: 'x'.repeat(3000) }),
    );
    configure(scenario, { maxBytes: 7000 });
    await scenario.run();
    const { status: statuses } = await scenario
      .apply(widget('big', { value: 'x'.repeat(4000) }), widget('small'))
      .run();
    expect(statuses).toMatchObject({
      'Widget/shop/big': { reason: 'TooLarge', message: expect.stringContaining('beyond the 7000') },
      'Widget/shop/small': { applied: true },
    });
    expect((await scenario.delete(Widget, at('a')).run()).status['Widget/shop/big'].applied).toBe(true);
  });
});

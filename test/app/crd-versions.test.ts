import { z } from 'zod';
import { ConfigMap, defineCrd, defineGenerator, defineKind, Manifest } from '../../src/index';
import { derive, Scenario } from '../../src/testing';
import { emit } from '../engine/world';

const crd = (spec, formerVersions?, more = {}) =>
  defineCrd({ apiVersion: 'example.com/v1', kind: 'App', spec, formerVersions, ...more });
const app = (version, spec, name = 'web') => ({
  ...{ apiVersion: `example.com/${version}`, kind: 'App' },
  ...{ metadata: { name, namespace: 'shop' }, spec },
});
const echo = (kind, more = {}) =>
  defineGenerator({
    ...{ name: 'echo', for: kind, creates: [ConfigMap] },
    synth: (scope, { metadata, spec }) =>
      void emit(scope, ConfigMap, metadata.name, { data: { spec: JSON.stringify(spec) } }),
    ...more,
  });
const specIn = (derived) => JSON.parse(derived.get(ConfigMap, 'web').data.spec);

const App = crd(
  z.strictObject({
    image: z.string(),
    scaling: z.strictObject({ min: z.int().min(1).default(1), max: z.int().default(9) }).prefault({}),
    ports: z.array(z.strictObject({ port: z.int() })).optional(),
    days: z.int().nullable().default(30),
  }),
  {
    v1alpha1: {
      'spec.container.image': 'spec.image',
      'spec.size': 'spec.scaling.min',
      'spec.ports[].number': 'spec.ports[].port',
      'spec.keep': 'spec.days',
    },
    v1beta1: { 'spec.replicas': 'spec.scaling.min' },
  },
);
const DEFAULTS = { image: 'a', scaling: { min: 1, max: 9 }, days: 30 };

test.each([
  ['a moved field', 'v1alpha1', { container: { image: 'a' } }, {}],
  ['a former name, and not the default', 'v1alpha1', { image: 'a', size: 3 }, { scaling: { min: 3, max: 9 } }],
  ['a null under a former name', 'v1alpha1', { image: 'a', keep: null }, { days: null }],
  ['a null, and not a stored default', 'v1', { image: 'a', keep: 30, days: null }, { days: null }],
  ['the newest name that is set', 'v1beta1', { image: 'a', size: 1, replicas: 2 }, { scaling: { min: 2, max: 9 } }],
  [
    'the items of a list',
    'v1alpha1',
    { image: 'a', ports: [{ number: 1 }, { port: 2 }] },
    { ports: [{ port: 1 }, { port: 2 }] },
  ],
])('a hook gets %s', async (_, version, spec, expected) => {
  expect(specIn(await derive(echo(App), app(version, spec)))).toEqual({ ...DEFAULTS, ...expected });
});

test('where, status, lookups and the kit see the newest shape too', async () => {
  const generator = echo(App, {
    where: ({ spec }) => spec.scaling.min === 3,
    async synth(scope, { apiVersion }, cluster) {
      const other = await cluster.get(App, { name: 'other' });
      const spec = JSON.stringify([apiVersion, other.apiVersion, other.spec.image]);
      emit(scope, ConfigMap, 'web', { data: { spec } });
    },
    status: ({ spec }) => ({ min: spec.scaling.min }),
  });
  const scenario = new Scenario(generator);
  scenario.apply(app('v1alpha1', { image: 'a', size: 3 }), app('v1alpha1', { container: { image: 'b' } }, 'other'));
  const derived = await scenario.run();
  expect(specIn(derived)).toEqual(['example.com/v1', 'example.com/v1', 'b']);
  expect(derived.status['App/shop/web']).toMatchObject({ min: 3 });
  expect(derived.outcomes['App/shop/other']?.outcome).not.toBe('generated');
  expect(scenario.live(App, { namespace: 'shop', name: 'web' }).spec.scaling.min).toBe(3);
});

test("fields that move into an object get the rest of that object's default", async () => {
  const range = z.object({ min: z.int(), max: z.int(), step: z.int() }).default({ min: 1, max: 2, step: 3 });
  const kind = crd(z.object({ range }), { v1alpha1: { 'spec.min': 'spec.range.min', 'spec.max': 'spec.range.max' } });
  const read = async (spec) => Object.values(specIn(await derive(echo(kind), app('v1alpha1', spec))).range);
  expect([await read({ min: 0 }), await read({ min: 5, max: 6 })]).toEqual([
    [0, 2, 3],
    [5, 6, 3],
  ]);
});

test('a problem names the field as the tenant wrote it', async () => {
  const { outcomes } = await derive(echo(App), app('v1alpha1', { image: 'a', size: 0, ports: [{ number: 'x' }] }));
  expect(outcomes['App/shop/web'].message).toMatch(/^spec\.size: Too small.*; spec\.ports\[0\]\.number: Invalid/);
});

test('a value of the wrong type in the place of a new parent is not overwritten', async () => {
  const { outcomes } = await derive(echo(App), app('v1', { image: 'a', size: 2, scaling: 'auto' }));
  expect(outcomes['App/shop/web'].message).toMatch(/^spec\.scaling: Invalid/);
});

test('a version that was never declared fails its source', async () => {
  const { outcomes } = await derive(echo(App), app('v2', { image: 'a' }));
  expect(outcomes['App/shop/web']).toMatchObject({ outcome: 'failed', message: expect.stringContaining('/v2') });
});

test('a new release, and then a new manifest, change nothing but the owners', async () => {
  const replicas = z.int().default(1);
  const Before = crd(z.object({ size: replicas }), undefined, { apiVersion: 'example.com/v1alpha1' });
  const After = crd(z.object({ replicas }), { v1alpha1: { 'spec.size': 'spec.replicas' } });
  const counting = (kind, field) =>
    echo(kind, { synth: (scope, { spec }) => void emit(scope, ConfigMap, 'web', { data: { n: `${spec[field]}` } }) });
  const scenario = new Scenario(counting(Before, 'size'), { applier: 'argo-cd' }).apply(app('v1alpha1', { size: 3 }));
  const seen = async () => {
    await scenario.run();
    const { data, metadata } = scenario.live(ConfigMap, { namespace: 'shop', name: 'web' });
    return [data.n, metadata.uid, metadata.ownerReferences[0].apiVersion];
  };
  const [, uid] = await seen();
  scenario.restart(counting(After, 'replicas'));
  expect((await seen()).slice(0, 2)).toEqual(['3', uid]);
  scenario.apply(app('v1', { replicas: 3 }));
  expect(await seen()).toEqual(['3', uid, 'example.com/v1']);
});

test.each([
  ['v1alpha1', { size: 3 }],
  ['v1', { scaling: { min: 3 } }],
])('a generator may emit %s, which is applied as it is written', async (version, spec) => {
  const Team = defineKind({ apiVersion: 'example.com/v1', kind: 'Team', plural: 'teams' });
  const emitted = app(version, { image: 'a', ...spec });
  const teams = defineGenerator({
    ...{ name: 'teams', for: Team, creates: [App] },
    synth: (scope) => void new Manifest(scope, 'app', emitted),
    status: (_team, { applied }) => ({ applied }),
  });
  const derived = await derive([teams, echo(App)], { ...app('v1', {}), kind: 'Team' }, { applier: 'flux' });
  expect(derived.objects.find(({ kind }) => kind === 'App').spec).toEqual(emitted.spec);
  expect(derived.status['Team/shop/web']).toEqual({ applied: true });
  expect(specIn(derived).scaling.min).toBe(3);
});

test('an image from between two renames reads every name that the cluster tells it of', async () => {
  const Between = crd(z.strictObject({ b: z.int().default(0) }), { v1alpha1: { 'spec.a': 'spec.b' } });
  const status = { formerNames: { 'spec.c': ['spec.b', 'spec.a'], 'not a path': 7 } };
  const read = async (spec) => specIn(await derive(echo(Between), { ...app('v1', spec), status })).b;
  expect([await read({ a: 1, b: 2, c: 3 }), await read({ a: 1, b: 2 }), await read({ a: 1 })]).toEqual([3, 2, 1]);
});

test('a release that drops a former name shows its effect while the cluster still has that name', async () => {
  const Dropped = crd(z.object({ b: z.int().default(0) }));
  const status = { formerNames: { 'spec.b': ['spec.a'] } };
  expect(specIn(await derive(echo(Dropped), { ...app('v1', { a: 1 }), status }))).toEqual({ b: 0 });
});

const rule = (text) => ({ 'x-kubernetes-validations': [{ rule: text }] });
const item = z.object({ name: z.string(), n: z.int() });
const SPEC = z.object({
  ...{ a: z.int(), b: z.object({ c: z.int() }) },
  keyed: z.array(item).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
  ruled: z.array(item).meta(rule('self.all(each, each.n > 0)')),
  fixed: z.object({ d: z.int() }).meta(rule('self == oldSelf')),
});

test.each([
  [{ v1: {} }, 'formerVersions.v1 is no version before v1'],
  [{ 'example.com/v1beta1': {} }, 'is no version before v1; name them as in v1alpha1'],
  [{ v1beta1: true }, 'formerVersions.v1beta1 is no map'],
  [{ v1beta1: { x: 'a' } }, 'names x; name a field as in spec.image'],
  [{ v1beta1: { 'spec.a': 'spec.x' } }, 'the schema has no spec.x'],
  [{ v1beta1: { 'spec.b': 'spec.a' } }, 'the schema still has spec.b'],
  [{ v1beta1: { 'spec.a.x': 'spec.b.c' } }, 'another type on the way'],
  [{ v1beta1: { 'spec.x': 'spec.keyed[].n' } }, 'into or out of a list'],
  [{ v1beta1: { 'spec.x': 'spec.b', 'spec.x.y': 'spec.b.c' } }, 'spec.x is in another rename'],
  [{ v1beta1: { 'spec.x': 'spec.a' }, v1alpha1: { 'spec.x': 'spec.b' } }, 'spec.x is in another rename'],
  [{ v1beta1: { 'spec.keyed[].id': 'spec.keyed[].name' } }, 'spec.keyed[].name is the key of its list'],
  [{ v1beta1: { 'spec.ruled[].m': 'spec.ruled[].n' } }, 'put the rule on spec.ruled[]'],
  [{ v1beta1: { 'spec.d': 'spec.fixed.d' } }, 'name the fields of fixed one by one'],
])('a rename that cannot work is refused: %j', (versions, words) => expect(() => crd(SPEC, versions)).toThrow(words));

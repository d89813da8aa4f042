import { z } from 'zod';
import { defineCrd } from '../../src/index';
import { recordOwnership } from '../../src/kube/live/ownership';
import { ObjectStore } from '../../src/kube/store';
import { schemaBreaks } from '../../src/review/schema-breaks';
import { widgets } from '../engine/world';

const FIELDS = {
  size: z.int(),
  tier: z.string().default('free'),
  ports: z.array(z.object({ port: z.int(), name: z.string().optional() })).optional(),
  env: z.record(z.string(), z.string()).optional(),
};
const kindOf = (spec, props = {}) => defineCrd({ apiVersion: 'example.com/v1', kind: 'App', spec, ...props });
const Old = kindOf(z.object(FIELDS));
const SOURCES = {
  plain: { size: 1 },
  rich: { size: 9, tier: 'free', ports: [{ port: 1, name: 'a' }], env: { any: 'b' } },
};

async function breaksOf(kind, live = Old.crd) {
  const store = new ObjectStore();
  for (const [name, spec] of Object.entries(SOURCES)) {
    const sent = { apiVersion: Old.apiVersion, kind: 'App', metadata: { name, namespace: 'shop' }, spec };
    const stored = { ...sent, spec: { tier: 'free', ...spec }, status: { old: true } };
    recordOwnership(stored, [], JSON.stringify(sent));
    store.put(Old.id, stored);
  }
  const client = { get: async () => ({ ...live, status: { storedVersions: ['v1'] } }) };
  const { breaks } = await schemaBreaks([widgets({ for: kind })], { store }, client);
  return breaks.map(({ object, effect, field }) => `${object} ${effect} ${field}`);
}

const { tier: _tier, ...WITHOUT_TIER } = FIELDS;
test.each([
  ['a new optional field', z.object({ ...FIELDS, more: z.string().optional() }), []],
  ['a new field with a default', z.object({ ...FIELDS, more: z.string().default('a') }), []],
  [
    'a new required field',
    z.object({ ...FIELDS, more: z.string() }),
    ['App/shop/plain invalid spec.more', 'App/shop/rich invalid spec.more'],
  ],
  ['a lower limit', z.object({ ...FIELDS, size: z.int().max(5) }), ['App/shop/rich invalid spec.size']],
  [
    'a rule that only the library knows',
    z.object({ ...FIELDS, more: z.string().optional(), size: z.int().refine((n) => n < 5) }),
    ['App/shop/rich invalid spec.size'],
  ],
  ['a dropped field, where it is no mere default', z.object(WITHOUT_TIER), ['App/shop/rich pruned spec.tier']],
  [
    'a field dropped from the items of a list',
    z.object({ ...FIELDS, ports: z.array(z.object({ port: z.int() })).optional() }),
    ['App/shop/rich pruned spec.ports[0].name'],
  ],
])('%s', async (_what, spec, breaks) => {
  expect(await breaksOf(kindOf(spec))).toEqual(breaks);
});

test('a stored version that is no longer served, and another scope, are held against the CRD', async () => {
  const crd = 'CustomResourceDefinition/apps.example.com refused';
  expect(await breaksOf(kindOf(z.object(FIELDS), { apiVersion: 'example.com/v2' }))).toEqual([`${crd} spec.versions`]);
  expect(await breaksOf(kindOf(z.object(FIELDS), { scope: 'Cluster' }))).toEqual([`${crd} spec.scope`]);
});

test('a source that does not fit a schema which is installed already is no news', async () => {
  const strict = kindOf(z.object({ ...FIELDS, size: z.int().max(5) }));
  expect(await breaksOf(strict, strict.crd)).toEqual([]);
});

import { Testing } from 'cdk8s';
import { z } from 'zod';
import { ConfigMap, defineCrd, DeriveInstall } from '../../src/index';
import { derive } from '../../src/testing';
import { emit, widget, widgets } from '../engine/world';

const crd = (props) => defineCrd({ apiVersion: 'example.com/v1', kind: 'Widget', ...props });
const Widget = crd({
  spec: z
    .object({ min: z.int().default(1), max: z.int().default(2), mail: z.array(z.email()).optional() })
    .refine(({ min, max }) => min <= max, { path: ['min'], message: 'must not be above max' }),
});
const generator = widgets({
  for: Widget,
  where: ({ spec }) => spec?.max !== undefined || spec?.min > 2 || spec?.mail,
  synth: (scope, { metadata, spec }) =>
    void emit(scope, ConfigMap, metadata.name, { data: { spec: JSON.stringify(spec) } }),
  status: ({ spec }) => ({ max: spec.max }),
});

test('every hook gets the defaults, also from a fixture that has no spec', async () => {
  const derived = await derive(generator, { ...widget('a'), spec: undefined });
  expect(derived.get(ConfigMap, 'a').data.spec).toBe('{"min":1,"max":2}');
  expect(derived.status).toMatchObject({ 'Widget/shop/a': { max: 2 } });
});

test.each([
  [{ min: 3 }, 'spec.min: must not be above max'],
  [{ mail: ['a@example.com', 'nobody'] }, 'spec.mail[1]: Invalid email address'],
])('%j fails its source alone, naming the field', async (spec, message) => {
  const { outcomes, changes } = await derive(generator, [widget('a', spec), widget('b')]);
  expect(outcomes['Widget/shop/a']).toMatchObject({ reason: 'InvalidSource', message });
  expect(changes).toEqual(['added ConfigMap/shop/b']);
});

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});

test.each([
  [{ spec: { type: 'object' } }, 'spec is no schema of an object; pass z.object'],
  [{ spec: z.object({ tree: Tree }) }, 'spec.tree is recursive'],
  [{ spec: z.object({ at: z.date() }) }, 'defineCrd of Widget: Date cannot be represented'],
  [{ spec: z.object({}), status: z.record(z.string(), z.int()) }, 'status is a map'],
  [{ spec: z.object({}), apiVersion: 'v1' }, 'apiVersion needs a group'],
  [{ spec: z.object({}), columns: { Size: 'spec.size' } }, 'the column Size shows spec.size'],
])('what cannot be a CRD is refused: %#', (props, words) => expect(() => crd(props)).toThrow(words));

const versionOf = (props) => crd(props).crd.spec.versions[0];

test('a default that its own field would refuse is left out of the CRD, at any depth', () => {
  const fields = { url: z.url().default(''), name: z.string().min(1).default(''), port: z.int().min(1).default(80) };
  const inner = z.object({ needed: z.string(), ...fields });
  const spec = z.object({ ...fields, list: z.array(inner), map: z.record(z.string(), inner) });
  const root = versionOf({ spec }).schema.openAPIV3Schema.properties.spec;
  for (const { properties } of [root, root.properties.list.items, root.properties.map.additionalProperties])
    expect([properties.url.default, properties.name.default, properties.port.default]).toEqual([
      undefined,
      undefined,
      80,
    ]);
});

test('a column shows a list, or a port that may be a name, as text', () => {
  const spec = z.object({ hosts: z.array(z.string()), port: z.union([z.int(), z.string()]), size: z.int() });
  const columns = { Hosts: 'spec.hosts', Port: 'spec.port', Size: 'spec.size' };
  const types = versionOf({ spec, columns }).additionalPrinterColumns.map(({ type }) => type);
  expect(types.slice(0, 3)).toEqual(['string', 'string', 'integer']);
});

test('the install has the CRD once, before the sidecar', () => {
  const chart = Testing.chart();
  const config = {
    repo: 'https://example.com/a.git',
    generators: [generator, widgets({ name: 'other', for: Widget })],
  };
  new DeriveInstall(chart, 'install', { image: 'image', config, configFile: 'config.ts' });
  const kinds = Testing.synth(chart).map(({ kind }) => kind);
  expect(kinds.filter((kind) => /^(CustomResourceDefinition|Deployment)$/.test(kind))).toEqual([
    'CustomResourceDefinition',
    'Deployment',
  ]);
});

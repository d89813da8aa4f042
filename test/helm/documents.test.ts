import { join } from 'node:path';
import { Include, JsonPatch } from 'cdk8s';
import { renderedIn } from '../../src/helm/documents';
import { ConfigMap, Pod } from '../../src/index';
import { derive } from '../../src/testing';
import { Widget, widget, widgets } from '../engine/world';
import { tempDir } from '../support/temp';

const head = (kind, apiVersion = 'v1') => `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { name: a }\n`;
const MAP = head('ConfigMap');

function included(text, edit = (_include) => undefined) {
  const url = join(tempDir({ 'a.yaml': text }), 'a.yaml');
  const synth = (scope) => void edit(new Include(scope, 'file', { url }));
  return derive(widgets({ creates: [ConfigMap, Pod, Widget], synth }), widget('source'));
}

describe('an included file', () => {
  test("has its objects in the source's namespace, under the ids that cdk8s gives them", async () => {
    const edit = ({ node }) => node.findChild('a-configmap').addJsonPatch(JsonPatch.add('/data', { a: 'b' }));
    expect((await included(MAP, edit)).get(ConfigMap, 'shop/a').data).toEqual({ a: 'b' });
  });

  test('has the scalars that kubectl reads, and a key with no value', async () => {
    const result = await included(`${MAP}data:\n  day: 2024-06-01\n  time: 22:30\n  size: e2\n  none:\n`);
    expect(result.get(ConfigMap, 'a').data).toEqual({ day: '2024-06-01', time: '22:30', size: 'e2', none: '' });
  });

  test('keeps a list in brackets that is not indented', async () => {
    const spec =
      'spec:\n  volumes:\n  containers:\n    - name: c\n      image: i\n      args: [\n      "a",\n      "b"\n      ]\n';
    const result = await included(head('Pod') + spec);
    expect(result.get(Pod, 'a').spec).toEqual({ containers: [{ name: 'c', image: 'i', args: ['a', 'b'] }] });
  });

  test('may repeat a key', async () => {
    expect((await included(`${MAP}data:\n  a: one\n  a: two\n`)).get(ConfigMap, 'a').data).toEqual({ a: 'two' });
  });

  test("keeps a custom resource's nulls", async () => {
    const result = await included(`${head('Widget', 'example.com/v1')}spec:\n  values: { probe: null }\n`);
    expect(result.get(Widget, 'a').spec).toEqual({ values: { probe: null } });
  });

  test.each([
    [`${MAP}data: { a: "b }\n`, /a\.yaml:\d: a quote or bracket is never closed/],
    [`${MAP}---\nname: b\n`, /a\.yaml:\d: this is no object with an apiVersion and a kind/],
  ])('that is wrong fails its source with the place', async (text, said) => {
    expect((await included(text)).outcomes['Widget/shop/source'].message).toMatch(said);
  });
});

test('what Helm says of pulling a chart is no manifest', () => {
  const printed = `Pulled: example.com/charts/a:1.0.0\nDigest: sha256:00\n---\n# Source: a/templates/a.yaml\n${MAP}`;
  expect(renderedIn(printed).map(({ object }) => object.kind)).toEqual(['ConfigMap']);
});

test.each([
  ['a/crds/x.yaml', true],
  ['a/charts/crds/crds/x.yaml', true],
  ['crds/x.yaml', true],
  ['a/templates/crds/x.yaml', false],
  ['a/charts/crds/templates/x.yaml', false],
  ['crds/templates/x.yaml', false],
])('%s is from a crds folder: %s', (source, expected) => {
  expect(renderedIn(`---\n# Source: ${source}\n${MAP}`)[0].isFromCrds).toBe(expected);
});

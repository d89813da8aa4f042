import { ConfigMap, defineChart, LiveCluster, Namespace, Secret } from '../../src/index';
import { Scenario } from '../../src/testing';
import { emit, namespace, Widget, widget } from '../engine/world';
import { tempDir } from '../support/temp';

const from = (...objects) =>
  LiveCluster.fromFiles(tempDir({ 'in.yaml': objects.map((each) => JSON.stringify(each)).join('\n---\n') + '\n' }));

test('files give what generators get: sorted, selected, frozen, and as the server would store it', async () => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { key: 'a' } };
  const labels = { on: 'yes' };
  const cluster = from(widget('c', {}, { labels }), widget('a', {}, { labels }), widget('b'), secret);
  const found = await cluster.list(Widget, { namespace: 'shop', selector: { matchLabels: labels } });
  expect(found.map(({ metadata }) => metadata.name)).toEqual(['a', 'c']);
  expect(Object.isFrozen(found[0].spec)).toBe(true);
  expect((await cluster.get(Secret, { name: 's', namespace: 'default' })).data).toEqual({ key: btoa('a') });
  expect(await cluster.get(Widget, { name: 'a', namespace: 'bar' })).toBeUndefined();
});

test('what may be missing or wrong is reported, and is never just an empty answer', async () => {
  expect(() => LiveCluster.fromFiles('absent')).toThrow('absent');
  expect(() => LiveCluster.fromFiles(tempDir({ 'a.yaml': '' }))).toThrow('a.yaml');
  await expect(from(widget('a')).get(Widget, { name: 'a' })).rejects.toThrow('pass { name, namespace }');
  const text = JSON.stringify(widget('a', { size: 0 })).replace(':0', ':1234567890123456789');
  const [large] = await LiveCluster.fromFiles(tempDir({ 'a.json': text })).list(Widget);
  expect(() => large.spec.size).toThrow('Widget/shop/a: spec.size');
});

test('a chart runs again only when what it read changes, and keeps its output when a read fails', async () => {
  const selector = { matchLabels: { tenant: 'yes' } };
  const chart = defineChart({
    name: 'tenants',
    reads: [Namespace],
    creates: [ConfigMap],
    async synth(scope, cluster) {
      for (const { metadata } of await cluster.list(Namespace, { selector }))
        emit(scope, ConfigMap, 'hello', {}, { namespace: metadata.name });
    },
  });
  const scenario = new Scenario(chart).apply(namespace('a', { labels: selector.matchLabels }));
  expect((await scenario.run()).changes).toEqual(['added ConfigMap/a/hello']);
  expect((await scenario.apply(namespace('b')).run()).ran).toEqual([]);
  expect((await scenario.apply(namespace('b', { labels: selector.matchLabels })).run()).changes).toEqual([
    'added ConfigMap/b/hello',
  ]);
  expect((await scenario.failReads(Namespace).run()).objects).toHaveLength(2);
});

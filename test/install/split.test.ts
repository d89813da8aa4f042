import { Testing } from 'cdk8s';
import { DeriveInstall } from '../../src/install';
import { widgets } from '../engine/world';

function install(config, props = {}) {
  const chart = Testing.chart();
  const repo = 'https://example.com/platform/derived.git';
  new DeriveInstall(chart, 'derive', {
    image: 'i',
    name: 'shop',
    configFile: 'c.ts',
    config: { repo, ...config },
    ...props,
  });
  return Testing.synth(chart);
}
const appliersOf = (objects) =>
  objects
    .filter(({ kind }) => kind === 'Application' || kind === 'Kustomization')
    .map(({ metadata, spec }) => `${metadata.name} ${spec.path ?? spec.source.path}`);

test.each([
  [{ applier: 'argo-cd', split: 'namespace' }, ['shop-units dist-units']],
  [
    { applier: 'flux', split: 'namespace', patchDelivery: 'manifest' },
    ['shop-patches ./dist-patches', 'shop-units ./dist-units'],
  ],
  [{ applier: 'argo-cd', split: 'none' }, ['shop dist']],
  [{ applier: 'argo-cd', generators: [widgets({ targetClusters: ['eu'] })] }, ['shop dist', 'shop-units dist-units']],
  [{ applier: 'argo-cd', targetClusters: { eu: { pull: true } } }, ['shop dist']],
])('the root has a name of its own, and is there when units are (%#)', (config, expected) => {
  expect(appliersOf(install(config))).toEqual(expected);
});

test('the root has no manifest-generate-paths, with which Argo CD would take new units for drift', () => {
  const root = install({ applier: 'argo-cd', split: 'namespace' }).find(({ kind }) => kind === 'Application');
  expect(JSON.stringify(root)).not.toContain('manifest-generate-paths');
});

test('the sidecar needs no more rights for the split', () => {
  const rights = (split) =>
    install({ applier: 'flux', split }).filter(
      ({ kind, metadata }) => /Role/.test(kind) && !metadata.name.startsWith('flux-system:'),
    );
  expect(rights('namespace')).toEqual(rights('none'));
});

test('the Receiver wakes the units of its root', () => {
  const objects = install({ applier: 'flux', split: 'namespace' }, { extras: ['receiver'] });
  const { resources } = objects.find(({ kind }) => kind === 'Receiver').spec;
  const matchLabels = { 'cdk8s-derive/root': 'shop-units' };
  expect(resources.slice(-2)).toMatchObject(
    ['GitRepository', 'Kustomization'].map((kind) => ({ kind, name: '*', matchLabels })),
  );
});

test.each([
  [{ applier: 'none', split: 'namespace' }, '--split needs the verdicts of the applier'],
  [{ applier: 'flux', split: 'team' }, 'one of namespace, none'],
  [{ applier: 'flux', buckets: 4 }, '--buckets needs --split namespace'],
  [{ applier: 'flux', split: 'namespace', buckets: 0.5 }, 'a whole number from 1'],
])('refuses %j', (config, message) => expect(() => install(config)).toThrow(message));

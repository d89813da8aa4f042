import { join } from 'node:path';
import { watchSpecsOf } from '../../src/engine';
import { lastManifestOf, mergedInto } from '../../src/kube/live/applying';
import { recordOwnership } from '../../src/kube/live/ownership';
import { readOverlay } from '../../src/review/overlay';
import { schemaIn } from '../../src/kube/schema/crds';
import { World } from '../engine/world';
import { PLANTED } from '../secrets/fixtures';
import { tempDir } from '../support/temp';
import { diff, optionsFor } from './outlook';
import { App, apps } from './platform';

const APP = 'apiVersion: example.com/v1\nkind: App\nmetadata:\n  name: web\n  namespace: cart\nspec:\n  image: web:1';
const HOMELESS = APP.replace('  namespace: cart\n', '');

function read(files, settings = {}, path = '') {
  const options = { ...optionsFor(apps(), settings), out: 'dist' };
  return readOverlay([join(tempDir(files), path)], options, watchSpecsOf(options.generators, options.settings));
}

test('a folder is read as people save it, and what derives nothing is named', async () => {
  const { objects, warnings } = await read({
    'apps/web.yml': `\uFEFF# ours\r\n---\r\n${APP.replaceAll('\n', '\r\n')}`,
    'apps/kustomization.yaml': 'resources: [web.yml]\n',
    'apps/slip.yaml': `${APP.replace('example.com', 'exmple.com')}\n`,
    'README.md': 'Our apps.',
  });
  expect(objects).toMatchObject([
    { object: { metadata: { namespace: 'cart' } }, place: expect.stringMatching(/web.yml:3$/) },
  ]);
  expect(warnings).toEqual([
    expect.stringMatching(/^no generator reads App.exmple.com, so .*slip.yaml:1 derives nothing$/),
  ]);
});

test('an object with no namespace goes to the only one of the scope', async () => {
  expect((await read({ 'a.yaml': HOMELESS }, { namespaces: ['shop'] })).objects[0].object.metadata.namespace).toBe(
    'shop',
  );
  expect((await read({ 'a.yaml': APP }, { namespaces: ['shop', 'bar'] })).warnings).toEqual([
    expect.stringContaining('App/cart/web is in a namespace outside the scope'),
  ]);
});

test.each([
  ['a path that is not there', {}, 'absent.yaml', /absent.yaml/],
  ['broken YAML', { 'a.yaml': `${APP}\n  - x\n y: [` }, '', /a.yaml:\d/],
  [
    'a misspelt field of metadata',
    { 'a.yaml': APP.replace('  name:', '  namepsace: a\n  name:') },
    '',
    /a.yaml:1: .*namepsace/,
  ],
  ['an object with no namespace', { 'a.yaml': HOMELESS }, '', /a.yaml:1: App names no namespace.*kustomize build/],
  ['a kind in the wrong case', { 'a.yaml': APP.replace('App', 'app') }, '', /a.yaml:1: .*write kind: App/],
  ['two versions of an object', { 'a.yaml': APP, 'b.yaml': `${APP}0` }, '', /given twice.*spec.image/],
])('%s is an error', async (_what, files, path, message) => {
  await expect(read(files, {}, path)).rejects.toThrow(message);
});

describe('what the API server would refuse is a failure', () => {
  const schema = (apiVersion, kind) => (kind === 'App' ? (schemaIn(App.crd, apiVersion) ?? 'not-served') : undefined);
  const world = new World([apps()], { input: { schema } });
  const app = (spec, more = {}) => ({
    ...{ apiVersion: App.apiVersion, kind: 'App', metadata: { name: 'web', namespace: 'shop' } },
    spec,
    ...more,
  });

  test.each([
    [app({ image: 'a:1', replica: 2 }), 'spec.replica is not a known field; did you mean replicas?'],
    [app({ image: 'a:1' }, { apiVersion: 'example.com/v2' }), 'the cluster does not serve App as example.com/v2'],
    [app({ image: 'a:1' }, { metadata: { name: 'Web', namespace: 'shop' } }), 'metadata.name'],
    [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, data: { key: `${PLANTED}!` } }, 'data.key'],
  ])('%#', async (object, problem) => {
    const { problems } = await diff(world, { overlay: [object] });
    expect(problems).toEqual([expect.stringMatching(/^overlay.yaml:1: the API server would refuse /)]);
    expect(problems[0]).toContain(problem);
    expect(problems[0]).not.toContain(PLANTED);
  });

  test('and is said once', async () => {
    expect(await diff(world, { overlay: [app({ image: 'a:1', replicas: 0 })] })).toMatchObject({
      problems: [],
      sources: [{ outcome: 'failed', message: expect.stringContaining('spec.replicas') }],
    });
  });
});

describe('applying a manifest', () => {
  const object = (metadata, spec) => ({
    apiVersion: 'example.com/v1',
    kind: 'App',
    metadata: { name: 'a', ...metadata },
    spec,
  });
  const sent = object({ labels: { ours: 'new' } }, { image: 'b', ports: [{ port: 1 }] });
  const last = object({ labels: { ours: 'old', gone: 'x' } }, { image: 'a', gone: 1, ports: [{ port: 1 }] });
  const ours = {
    'f:metadata': { 'f:labels': { 'f:ours': {}, 'f:gone': {} } },
    'f:spec': { 'f:image': {}, 'f:gone': {}, 'f:ports': {} },
  };
  const theirs = { 'f:metadata': { 'f:labels': { 'f:theirs': {} } }, 'f:spec': { 'f:replicas': {} } };

  test.each([
    ['client-side', [], JSON.stringify(last)],
    ['server-side', [{ fieldsV1: theirs }, { fieldsV1: ours }], undefined],
  ])('%s takes out what the last one had, and leaves what others have set', (_how, managers, lastApplied) => {
    const live = object(
      { uid: 'u', finalizers: ['f'], labels: { ...last.metadata.labels, theirs: 'y' } },
      { ...last.spec, replicas: 5 },
    );
    recordOwnership(live, managers, lastApplied);
    expect(mergedInto(live, lastManifestOf(live, sent), sent)).toEqual(
      object({ uid: 'u', finalizers: ['f'], labels: { ours: 'new', theirs: 'y' } }, { ...sent.spec, replicas: 5 }),
    );
  });
});

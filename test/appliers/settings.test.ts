import { Testing } from 'cdk8s';
import { lacksOf } from '../../src/appliers/settings';
import { readingOf } from '../../src/appliers/verdicts';
import { DeriveInstall } from '../../src/install/install';
import { needsOf } from '../../src/run/folder-needs';

const REPO = 'https://example.com/team/derived.git';
const NEEDS = { isWhole: true, hasOwners: true, hasSubfolders: () => true, hasEncrypted: () => false };
const applierOf = ({ kind }) => (kind === 'Application' ? 'argo-cd' : 'flux');
const missing = (object, needs = {}, index = 0) =>
  lacksOf(applierOf(object), object, index).filter(({ matters }) => matters({ ...NEEDS, ...needs }));
const patchIn = ({ message }) => JSON.parse(/ -p '(.*)'$/.exec(message)[1]);

function merged(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const entries = Object.entries({ ...target, ...patch }).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, key in patch ? merged(target?.[key], value) : value]));
}

function printed(applier, name = 'cdk8s-derive') {
  const chart = Testing.chart();
  const config = { repo: REPO, applier };
  new DeriveInstall(chart, 'derive', { image: 'example/derive:1', config });
  const kind = applier === 'flux' ? 'Kustomization' : 'Application';
  return Testing.synth(chart).find((each) => each.kind === kind && each.metadata.name === name);
}
/** As printed for generators that make no Secret. */
const APPLICATION = merged(printed('argo-cd'), { spec: { source: { plugin: null, directory: { recurse: true } } } });
const KUSTOMIZATION = merged(printed('flux'), { spec: { decryption: null } });
const withPolicy = (syncPolicy) => merged(APPLICATION, { spec: { syncPolicy } });
const withSpec = (spec) => merged(KUSTOMIZATION, { spec });
const FINALIZER = 'resources-finalizer.argocd.argoproj.io/background';
const ENCRYPTED = { hasEncrypted: () => true };

test('what manifests prints lacks nothing', () => {
  for (const applier of ['argo-cd', 'flux']) expect(missing(printed(applier), ENCRYPTED)).toEqual([]);
  expect([missing(APPLICATION), missing(KUSTOMIZATION)]).toEqual([[], []]);
});

test.each(
  [
    ['directory.recurse', merged(APPLICATION, { spec: { source: { directory: null } } }), true],
    ['no plugin', merged(APPLICATION, { spec: { source: { directory: null } } }), true, undefined, ENCRYPTED],
    ['automated.prune', withPolicy({ automated: { prune: false } }), false],
    ['automated.selfHeal', withPolicy({ automated: { selfHeal: null } }), false],
    ['automated.allowEmpty', withPolicy({ automated: { allowEmpty: null } }), false],
    ['retry.refresh', withPolicy({ retry: null }), true],
    ['wait long', withPolicy({ retry: { backoff: null } }), false],
    ['wait long', withPolicy({ retry: { backoff: { maxDuration: '1m0s' } } }), false],
    ['retries end', withPolicy({ retry: { limit: 5 } }), false],
    ['owner reference', merged(APPLICATION, { spec: { ignoreDifferences: null } }), true, 'restoresOwners'],
    ['owner reference', withPolicy({ syncOptions: null }), true, 'restoresOwners'],
    [
      'RespectIgnoreDifferences',
      withPolicy({ syncOptions: ['ApplyOutOfSyncOnly=true', 'RespectIgnoreDifferences=true'] }),
      true,
    ],
    ['Replace=true', withPolicy({ syncOptions: ['ApplyOutOfSyncOnly=true', 'Replace=true'] }), true],
    ['finalizer', merged(APPLICATION, { metadata: { finalizers: [FINALIZER] } }), false, 'cascades'],
    ['decryption', KUSTOMIZATION, true, undefined, ENCRYPTED],
    ['lacks prune', withSpec({ prune: false, deletionPolicy: null }), false],
    ['deletionPolicy', withSpec({ deletionPolicy: null }), false, 'cascades'],
    ['deletionPolicy', withSpec({ deletionPolicy: 'WaitForTermination' }), false, 'cascades'],
    ['has force', withSpec({ force: true }), true, 'forces'],
    ['targetNamespace', withSpec({ targetNamespace: 'a', nameSuffix: '-b' }), true],
    ['timeout', withSpec({ timeout: null }), false],
    ['retryInterval', withSpec({ retryInterval: null }), false],
  ].map((row) => [...row, undefined, undefined].slice(0, 5)),
)('"%s" is named alone, and its patch mends it', (words, object, isGrave, hazard, needs) => {
  const found = missing(object, needs);
  expect(found).toMatchObject([{ message: expect.stringContaining(words), isGrave, hazard }]);
  expect(missing(merged(object, patchIn(found[0])), needs)).toEqual([]);
});

test.each(
  [
    [
      'Force=true, which Argo CD does not read there',
      withPolicy({ syncOptions: ['ApplyOutOfSyncOnly=true', 'Force=true'] }),
    ],
    ['a steady wait', withPolicy({ retry: { backoff: { duration: '20', factor: 1, maxDuration: null } } })],
    ['a suspension', withPolicy({ automated: null, retry: null })],
    ['a plugin that Argo CD has found', merged(APPLICATION, { status: { sourceType: 'Plugin' } }), ENCRYPTED],
    ['output without owners', withPolicy({ syncOptions: null }), { hasOwners: false }],
    ['partial manifests that are not pruned', withSpec({ prune: false }), { isWhole: false }],
    ['a short interval', withSpec({ retryInterval: null, interval: '1m30s' })],
  ].map((row) => [...row, undefined].slice(0, 3)),
)('nothing is asked of %s', (_, object, needs) => expect(missing(object, needs)).toEqual([]));

test("patches keep a team's own entries, and can be run in any order", () => {
  const own = { group: 'apps', kind: 'Deployment', jsonPointers: ['/spec/replicas'] };
  const object = merged(withPolicy({ syncOptions: ['Replace=true', 'PruneLast=true'] }), {
    metadata: { finalizers: ['example.com/own', FINALIZER] },
    spec: { ignoreDifferences: [own] },
  });
  const patches = missing(object).map(patchIn);
  for (const mended of [patches.reduce(merged, object), patches.reduceRight(merged, object)]) {
    expect(missing(mended)).toEqual([]);
    expect(mended.metadata.finalizers).toEqual(['example.com/own']);
    expect(mended.spec.ignoreDifferences).toContainEqual(own);
    expect(mended.spec.syncPolicy.syncOptions).toContain('PruneLast=true');
  }
});

test('the patch for an Application of an ApplicationSet is on the set', () => {
  const metadata = { finalizers: [FINALIZER], ownerReferences: [{ kind: 'ApplicationSet', name: 'teams' }] };
  const found = missing(merged(withPolicy({ automated: { prune: false } }), { metadata }));
  for (const { message } of found)
    expect(message).toContain('kubectl -n argocd patch applicationsets.argoproj.io teams ');
  expect(found.map(patchIn)).toEqual([
    { spec: { template: { spec: { syncPolicy: { automated: { prune: true } } } } } },
    { spec: { syncPolicy: { preserveResourcesOnDeletion: true }, template: { metadata: { finalizers: [] } } } },
  ]);
});

test('the patch for one of several sources repeats no address', () => {
  const sources = [{ repoURL: 'https://user:secret@example.com/charts' }, { repoURL: REPO, path: 'dist' }];
  const [found] = missing(merged(APPLICATION, { spec: { source: null, sources } }), {}, 1);
  expect(found.message).toContain('--type json');
  expect(patchIn(found)).toEqual([{ op: 'add', path: '/spec/sources/1/directory', value: { recurse: true } }]);
});

test('a verdict carries the hazards, even that of a unit, which is offered no patch', () => {
  const place = { repository: REPO, branch: 'main', path: 'dist', sidePaths: [] };
  const metadata = { finalizers: [FINALIZER], annotations: { 'cdk8s-derive/folders': 'dist' } };
  const unit = merged(withPolicy({ syncOptions: null }), { metadata });
  expect(readingOf('argo-cd', unit, new Map(), place)).toMatchObject({
    verdicts: [{ hazards: ['restoresOwners', 'cascades'] }],
    lacks: [],
  });
});

test('what a folder needs follows from its own files, as of the latest commit', () => {
  const files = new Map([['shop/secret.a.yaml', 'kind: Secret\n']]);
  const output = { root: 'dist', files, commit: 'a' };
  const needs = (folder) => needsOf(folder, output, { ownerReferences: true });
  expect([needs('dist').hasSubfolders(), needs('dist/shop').hasSubfolders()]).toEqual([true, false]);
  expect(needs('dist').hasEncrypted()).toBe(false);
  files.set('shop/secret.a.yaml', 'kind: Secret\nsops:\n  mac: x\n');
  output.commit = 'b';
  expect(['dist', 'dist/shop', 'dist/cart'].map((folder) => needs(folder).hasEncrypted())).toEqual([true, true, false]);
  expect([needs('dist-patches').isWhole, needs('dist-clusters/eu').hasOwners]).toEqual([false, false]);
});

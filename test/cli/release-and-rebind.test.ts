// What the two commands do without a cluster. The rest is in test/e2e.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { partialManifestOf } from '../../src/appliers/partial-manifest';
import { withAnnotations } from '../../src/kube/objects';
import { patchOf } from '../../src/kube/patches/patches';
import { fileText } from '../../src/output/generated-files';
import { annotationsFor } from '../../src/output/provenance';
import { aCluster, aCpiConfig, aGatewayClass, anEgress, aRouter, EDGE } from '../generators/objects';
import { call } from '../support/call';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const sources = [
  aRouter(),
  anEgress(),
  aGatewayClass(),
  aCluster(),
  aCpiConfig({ metadata: { ownerReferences: [{ ...EDGE, kind: 'cluster' }] } }),
];
const asText = (objects) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
const restored = (objects) => asText(objects).replaceAll('uid-of-', 'new-uid-of-');

async function project(files = {}) {
  const cwd = tempDir({ 'old.json': asText(sources), 'new.json': restored(sources), ...files });
  const run = (...args) => call(args, { cwd });
  expect(await run('synth', '--from', 'old.json', '--plaintext-secrets')).toMatchObject({ status: 0 });
  const output = (directory = 'dist') => {
    const paths = readdirSync(join(cwd, directory), { recursive: true, withFileTypes: true });
    const found = paths.filter((each) => each.isFile()).map((each) => join(each.parentPath, each.name));
    return Object.fromEntries(found.map((path) => [path.slice(cwd.length + 1), readFileSync(path, 'utf8')]));
  };
  return { cwd, run, output };
}

describe('rebind --from', () => {
  test.concurrent(
    'gives objects and carriers the bytes that the new input gives them, with no marker too',
    async () => {
      const { cwd, run, output } = await project();
      rmSync(join(cwd, 'dist/.cdk8s-derive'));
      const before = output();
      expect(await run('rebind', '--from', 'new.json', '--dry-run')).toMatchObject({ status: 0 });
      expect(output()).toEqual(before);

      const { stdout } = await run('rebind', '--from', 'new.json', '--json');
      expect(JSON.parse(stdout)).toMatchObject({ written: true, to: 'files', rebound: { length: 4 }, missing: [] });
      expect(await run('synth', '--from', 'new.json', '--plaintext-secrets', '--check')).toMatchObject({ status: 0 });
    },
  );

  test.concurrent('refuses a missing owner, and with --allow-missing keeps its object as it was', async () => {
    const { run, output } = await project({ 'part.json': restored(sources.filter((each) => each !== sources[1])) });
    const before = output();
    expect(await run('rebind', '--from', 'part.json')).toMatchObject({
      status: 2,
      stdout: expect.stringContaining('NetworkEgress/shop/orders-db, which Service/shop/orders-db needs'),
      stderr: expect.stringContaining('--allow-missing'),
    });
    expect(output()).toEqual(before);

    expect(await run('rebind', '--from', 'part.json', '--allow-missing')).toMatchObject({ status: 0 });
    const unchanged = Object.keys(before).filter((path) => output()[path] === before[path]);
    expect(unchanged.sort()).toEqual(['dist/.cdk8s-derive', 'dist/shop/service.orders-db.yaml']);
  });

  test.concurrent('refreshes the uid of a partial manifest, and changes nothing else in it', async () => {
    const { cwd, run, output } = await project({ 'dist-patches/_cluster/README': '' });
    const path = 'dist-patches/_cluster/gatewayclass.edge.yaml';
    const target = aGatewayClass();
    const provenance = annotationsFor({ generator: 'gateway-class', source: 'GatewayClass/edge' });
    const text = fileText(withAnnotations(partialManifestOf(patchOf(target, { finalizers: ['a.io/b'] })), provenance));
    writeFileSync(join(cwd, path), text);
    await run('rebind', '--from', 'new.json');
    expect(output('dist-patches')[path]).toBe(text.replace('uid-of-edge', 'new-uid-of-edge'));
  });
});

describe('release, of output from files', () => {
  test.concurrent('removes the files of one generator in one step, and no other file', async () => {
    const { run, output } = await project({ 'dist/shop/README.md': 'Mine' });
    const { 'dist/shop/service.orders-db.yaml': service, ...others } = output();
    expect(parseObjects(service)[0].metadata.ownerReferences).toHaveLength(1);
    expect(await run('release', 'network-egress', '--remove')).toMatchObject({ status: 0 });
    expect(output()).toEqual(others);
  });

  test.concurrent('writes nothing when it is not clear what is meant', async () => {
    const { run, output } = await project();
    const before = output();
    for (const [args, remedy] of [
      [[], 'or pass --all'],
      [['network-egress'], '--hand-over leaves them live'],
      [['network-egres', '--remove'], 'use one of gateway-class,'],
      [['--all', '--remove', '--hand-over'], 'cannot be used with'],
      [['--all', '--remove', '--timeout', 'soon'], 'such as 500ms'],
      [['--all', '--remove', '--out', 'elsewhere'], 'elsewhere holds no output, as it has no .cdk8s-derive'],
    ]) {
      expect(await run('release', ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(remedy) });
    }
    expect(output()).toEqual(before);
  });
});

test('a source with no uid gets no partial manifest, which could bring it back', async () => {
  const cwd = tempDir({ 'class.json': JSON.stringify(aGatewayClass({ metadata: { uid: undefined } })) });
  expect(await call(['synth', '--from', 'class.json', '--patch-delivery', 'manifest'], { cwd })).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('it has no uid'),
  });
  expect(readdirSync(cwd).sort()).toEqual(['class.json', 'dist']);
});

import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { ConfigMap, defineGenerator, defineKind, failed, Manifest, ownedBy, rollout, Secret } from '../../src/api';
import { deliverEdit } from '../../src/control/edit';
import { pause, resume } from '../../src/control/pause';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../../src/engine';
import { connectHost } from '../../src/git/pull-requests/connect';
import { PullRequests } from '../../src/git/pull-requests/pull-requests';
import { deliveredTo, deliverRound, receiptOf } from '../../src/run/deliver';
import type { OpenDestination } from '../../src/run/destination';
import { loadEncryption } from '../../src/secrets/encryption';
import { MemoryCluster } from '../../src/testing/memory-cluster';
import { MemoryInput } from '../../src/testing/memory-input';
import { git } from '../support/git';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';
import { failure, useSandbox } from './fixtures';
import { MockHost } from './mock-host';

const App = defineKind({ apiVersion: 'example.com/v1', kind: 'App', plural: 'apps' });
const generators = [
  defineGenerator({
    name: 'apps',
    for: App,
    creates: [ConfigMap, Secret],
    async synth(scope, app, context) {
      const { name, namespace } = app.metadata;
      const { value, secret, error } = app.spec;
      if (error) return failed('Broken', error);
      const metadata = { name, namespace, ownerReferences: ownedBy(app) };
      if (value) new Manifest(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { value } });
      if (!secret) return;
      const key = await context.keepSecret({ name, namespace, key: 'key' });
      new Manifest(scope, 'secret', { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { key, secret } });
    },
  }),
];

const UPDATE = 'cdk8s-derive/main/dist/update';
const ORPHANS = 'cdk8s-derive/main/dist/orphans';
const REVERTS = 'cdk8s-derive/main/dist/reverts';
const map = (name: string) => `dist/shop/configmap.${name}.yaml`;
const app = (name: string, spec = {}, annotations?) => ({
  apiVersion: 'example.com/v1',
  kind: 'App',
  metadata: { name, namespace: 'shop', annotations },
  spec,
});

const sandbox = useSandbox();
let host: MockHost, cluster: MemoryCluster, input: MemoryInput, keys: string, feedback;

beforeAll(async () => {
  const { generateIdentity } = await import('age-encryption');
  keys = tempDir({ age: await generateIdentity(), token: 'secret-token' });
});
afterEach(() => host.stop());

async function begin(kind: MockHost['kind']) {
  host = await new MockHost(kind).start();
  feedback = undefined;
  // Git goes straight to the disk, which is several times faster.
  sandbox.gitConfig(`[url "file://${host.repo.path}"]\ninsteadOf = ${host.url}`);
  cluster = new MemoryCluster(watchSpecsOf(generators, DEFAULT_SETTINGS), { now: () => new Date() });
  input = new MemoryInput(cluster, 'uid-of-kube-system');
  cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
}

interface Process {
  open: OpenDestination;
  /** A round with no poll before it. */
  round(): Promise<unknown>;
  /** Gives sources new specs, or deletes them, and runs a round. */
  change(specs: Record<string, object | null>): Promise<unknown>;
}

/** A new process on an empty disk. */
async function run<T>(
  use: (process: Process) => Promise<T>,
  { autoMergeOrphans = false, autoMergeReverts = false, loaded = generators, ...hostOptions } = {},
): Promise<T> {
  const { log } = sandbox;
  const options = { repo: host.url, branch: 'main', path: 'dist', tokenFile: join(keys, 'token'), log };
  const connection = connectHost(options, { kind: host.kind, ...hostOptions });
  const base = await sandbox.open(host.url, { ...options, token: connection.token });
  const requests = new PullRequests({ base, host: connection.host, autoMergeOrphans, autoMergeReverts, log });
  const open = { destination: requests, git: base, requests, announce: async () => {} };
  await requests.refresh();

  const encryption = await loadEncryption({ ageKeyFile: join(keys, 'age') });
  const engine = new Engine({ generators: loaded, settings: DEFAULT_SETTINGS, input, encryption });
  const round = () =>
    deliverRound(open, (files) => engine.round(files, { now: new Date(), merged: requests.merged, feedback }));
  const change = (specs) => {
    for (const [name, spec] of Object.entries(specs)) {
      if (spec) cluster.apply(app(name, spec));
      else cluster.delete(app(name));
    }
    return round();
  };
  return use({ open, round, change });
}

const sync = (specs = {}, flags = {}) => run(({ change }) => change(specs), flags);
const refs = () => git(host.repo.path, 'for-each-ref');
const requestOn = (branch: string) => host.open.find((pull) => pull.branch === branch);

async function merged(specs) {
  await sync(specs);
  host.merge(host.open[0]);
}

async function expectStill(action: () => Promise<unknown>) {
  const before = [refs(), host.writes];
  await action();
  expect([refs(), host.writes]).toEqual(before);
}

describe.each(['github', 'gitlab'] as const)('on %s', (kind) => {
  beforeEach(() => begin(kind));

  test("one request rolls, describes the whole difference, and closes when nothing is left; forks' are not ours", async () => {
    await merged({ a: { value: '1' } });
    await run(async ({ open, change }) => {
      await change({ a: { value: '2' } });
      const [request] = host.open;
      const forks = [1, 2, 3].map(() => host.add({ branch: UPDATE, fork: true, body: 'Mine' }));
      await change({ b: { value: '1' } });
      expect(host.open).toEqual([request]);
      expect(host.diff(request)).toEqual([`M ${map('a')}`, `A ${map('b')}`]);
      expect(host.repo.commitCount(`main..${UPDATE}`)).toBe(1);
      expect(request.title).toBe('Add 1 object, update 1 object in dist');
      expect(request.body).toContain('- `App/shop/a` by `apps`\n  - changed `ConfigMap/shop/a`: `data.value`');
      expect(deliveredTo(open)).toMatch(/takes effect on the merge of http.*\/2$/);
      expect(receiptOf(open, true).pullRequests).toMatchObject([{ kind: 'update', state: 'open' }]);

      await change({ a: { value: '1' }, b: null });
      expect([request.state, host.repo.head(UPDATE)]).toEqual(['closed', undefined]);
      expect(forks).toMatchObject(Array(3).fill({ state: 'open', body: 'Mine' }));
      // Closing it ourselves was no decline.
      await change({ a: { value: '2' } });
      expect(host.open).toHaveLength(1);
    });
  });

  test('a declined tree is not proposed again, nor its keys made again, after a restart and with its branch deleted', async () => {
    await sync({ a: { secret: 'hunter2' } });
    const encrypted = host.repo.read('dist/shop/secret.a.yaml', UPDATE);
    expect(host.open[0].body + encrypted).not.toMatch(/hunter2|aHVudGVyMg/);
    host.decline(host.open[0], { deleteBranch: true });
    await run(async ({ open, round, change }) => {
      await expectStill(round);
      expect(deliveredTo(open)).toMatch(/was declined in .*\/1$/);
      for (const value of ['1', '2']) {
        await change({ b: { value } });
        expect(host.repo.read('dist/shop/secret.a.yaml', UPDATE)).toBe(encrypted);
        host.decline(host.open[0]);
      }
      await change({ b: null });
      expect(host.pulls.map(({ state }) => state)).toEqual(['closed', 'closed', 'closed']);
    });
  });

  test('orphans are merged on their own once the host allows, also after a restart', async () => {
    await merged({ a: { value: '1' }, b: { value: '1' } });
    await sync({ a: null, b: { value: '2' } });
    expect(host.open.map((pull) => host.diff(pull))).toEqual([[`D ${map('a')}`], [`M ${map('b')}`]]);

    host.checksPass = false;
    const before = refs();
    await run(
      async ({ open, round }) => {
        await round();
        expect([refs(), host.open.length]).toEqual([before, 2]);
        expect(sandbox.logged.join()).toContain('Required status check');
        host.checksPass = true;
        expect(await open.destination.refresh()).toBe(true);
        await round();
        expect(host.open).toMatchObject([{ branch: UPDATE }]);
        await expectStill(round);
        expect(await open.destination.refresh()).toBe(false);
      },
      { autoMergeOrphans: true },
    );
    host.merge(host.open[0]);
    expect(host.repo.paths()).toEqual(['README.md', 'dist/.cdk8s-derive', map('b')]);
  });
});

describe('on any host', () => {
  beforeEach(() => begin('github'));

  test("others' commits to the base are not reverted and cause no push, also after a squash merge", async () => {
    await run(async ({ open, round, change }) => {
      await change({ a: { value: '1', secret: 'x' } });
      host.repo.commit({ 'dist/notes.md': 'Mine', 'README.md': 'Changed' });
      await open.destination.refresh();
      await expectStill(round);
      host.join(UPDATE, 'main');
      await open.destination.refresh();
      await expectStill(round);

      // With no poll between the merge and the next change.
      host.merge(host.open[0], { squash: true });
      host.repo.commit({ other: 'Mine' });
      await change({ b: { value: '1' } });
      expect(host.diff(host.open[0])).toEqual([`A ${map('b')}`]);
      expect(host.repo.head(`${UPDATE}~`)).toBe(host.repo.head());
      host.merge(host.open[0]);
    });
    await expectStill(sync);
  });

  test("the guard's budget neither keeps a request open nor makes a declined removal look new", async () => {
    await merged({ a: { value: '1' } });
    await sync({ a: {} });
    expect(host.diff(host.open[0])).toEqual(['A dist/.cdk8s-derive.budget', `D ${map('a')}`]);
    await sync({ a: { value: '1' } });
    expect(host.open).toEqual([]);

    await sync({ a: {} });
    host.decline(host.open[0]);
    await sync({ a: { value: '1' } });
    await sync({ a: {} });
    expect(host.open).toEqual([]);
  });

  test('a commit to the base that conflicts with the request has it rebuilt', async () => {
    await merged({ a: { value: '1' } });
    await sync({ a: { value: '2' } });
    host.repo.commit({ [map('a')]: host.repo.read(map('a')).replace(/value: .*/, 'value: edited') });
    await sync();
    host.merge(host.open[0]);
    expect(host.repo.read(map('a'))).toMatch(/value: .2./);
  });

  test("a Secret that is changed back returns to the base's bytes", async () => {
    await merged({ a: { secret: 'one' } });
    await sync({ a: { secret: 'two' } });
    expect(host.open).toHaveLength(1);
    await sync({ a: { secret: 'one' } });
    expect(host.open).toEqual([]);
  });

  test('a pause has a request of its own, and takes a pending change back once merged; so does the annotation', async () => {
    await merged({ a: { value: '1' }, b: { value: '1' }, c: { value: '1' } });
    await run(async ({ open, round, change }) => {
      await change({ a: { value: '2' }, b: { value: '2' }, c: { value: '2' } });
      await run(async ({ open }) => {
        for (const name of 'ac') {
          await deliverEdit(open, (files) => pause(files, generators, { targets: [`configmap/${name}`] }));
        }
        await deliverEdit(open, (files) => resume(files, generators, { targets: ['configmap/c'] }));
      });
      const [update, manual] = host.open;
      expect(open.requests.updateUrl).toMatch(new RegExp(`/${update.number}$`));
      expect(host.diff(manual)).toEqual(['A dist/.cdk8s-derive.control']);
      expect(manual.body).toContain('(1)\n\n- new pause of `ConfigMap/shop/a`\n');
      await open.destination.refresh();
      await expectStill(round);

      host.merge(manual);
      await open.destination.refresh();
      await round();
      expect(host.diff(update)).toEqual([`M ${map('b')}`, `M ${map('c')}`]);
      cluster.apply(app('b', { value: '2' }, { 'cdk8s-derive/paused': 'true' }));
      await round();
      expect(host.diff(update)).toEqual([`M ${map('c')}`]);
    });
  });

  test('pending changes and removals move to the orphans when their owner goes, and back when it returns', async () => {
    await merged({ a: { value: '1' }, b: { value: '1' } });
    await run(async ({ change }) => {
      await change({ a: { value: '2' }, b: {} });
      expect(host.diff(requestOn(UPDATE))).toEqual(['A dist/.cdk8s-derive.budget', `M ${map('a')}`, `D ${map('b')}`]);
      await change({ a: null, b: null });
      expect(host.open.map((pull) => [pull.branch, host.diff(pull)])).toEqual([
        [ORPHANS, [`D ${map('a')}`, `D ${map('b')}`]],
      ]);
      await change({ a: { value: '3' } });
      expect(host.open.map((pull) => host.diff(pull))).toEqual([[`D ${map('b')}`], [`M ${map('a')}`]]);
    });
    // What diff, status and explain see.
    const paths = await run(async ({ open }) => [...open.destination.files.keys()]);
    expect(paths).toEqual(['.cdk8s-derive', 'shop/configmap.a.yaml']);
  });

  test('what others push to the branch of the orphans is not merged with them', async () => {
    await merged({ a: { value: '1' } });
    await sync({ a: null });
    host.repo.commit({ 'README.md': null }, 'Tidy', ORPHANS);
    await sync({}, { autoMergeOrphans: true });
    expect(host.repo.paths()).toEqual(['README.md', 'dist/.cdk8s-derive']);
    expect(sandbox.logged.join()).toContain("Replaced others' commits");
  });

  describe('after a refusal', () => {
    /** The first version of `a` is applied, and the applier is refused the second. */
    beforeEach(async () => {
      const inGit = () =>
        new Map(Object.entries(host.repo.files()).map(([path, text]) => [path.slice('dist/'.length), text]));
      await merged({ a: { value: '1' } });
      const appliedFiles = inGit();
      cluster.send(parseObjects(host.repo.read(map('a')))[0], { manager: 'applier', method: 'client-side' });
      await merged({ a: { value: '2' } });
      const refusals = [{ kind: 'ConfigMap', namespace: 'shop', name: 'a', reason: 'two is too many' }];
      const verdict = {
        path: 'dist',
        tried: host.repo.head(),
        refusals,
        warnings: [],
        appliedFiles,
        triedFiles: inGit(),
      };
      feedback = { root: 'dist', problems: [], verdicts: [verdict] };
    });

    test('the way back is a request of its own, and a mended version waits until that is merged', async () => {
      await run(async ({ open, round, change }) => {
        await change({ b: { value: '1' } });
        expect(host.diff(requestOn(REVERTS))).toEqual([expect.stringMatching(/^A dist\/_refused\//), `M ${map('a')}`]);
        expect(host.diff(requestOn(UPDATE))).toEqual([`A ${map('b')}`]);
        expect(requestOn(REVERTS).body).toContain('two is too many');
        await expectStill(round);

        await change({ a: { value: '3' } });
        expect(host.diff(requestOn(UPDATE))).toEqual([`A ${map('b')}`]);
        host.merge(requestOn(REVERTS));
        expect(host.repo.read(map('a'))).toMatch(/value: .1./);
        await open.destination.refresh();
        // The applier has got past the refusal.
        feedback = { ...feedback, verdicts: [] };
        await round();
        expect(host.repo.read(map('a'), UPDATE)).toMatch(/value: .3./);
      });
    });

    test('it can be merged automatically, and a restart does not propose the refused content again', async () => {
      await sync({}, { autoMergeReverts: true });
      expect(host.repo.read(map('a'))).toMatch(/value: .1./);
      await expectStill(sync);
      expect(host.open).toEqual([]);
    });
  });

  test('a new failure changes the description and pushes nothing, and an addition to the description is left', async () => {
    await run(async ({ open, round, change }) => {
      await change({ a: { value: '1' } });
      const before = refs();
      await change({ b: { error: 'no such thing' } });
      expect(host.open[0].body).toMatch(/^### Failures \(1\)\n.*no such thing.*### Changes \(1\)/s);
      expect(refs()).toBe(before);
      host.open[0].body += '\r\n\r\nReviewed by a bot';
      await open.destination.refresh();
      await expectStill(round);
    });
  });

  test('a failure between the push and the request is made good with the same commit', async () => {
    host.intercept = (call) => (call === 'POST /pulls' ? [502] : undefined);
    expect(await failure(sync({ a: { secret: 'x' } }))).toContain('HTTP 502');
    const before = refs();
    host.intercept = undefined;
    await sync();
    expect([refs(), host.open.length]).toEqual([before, 1]);
  });

  test('a decline that crosses an update counts only for what was declined', async () => {
    await sync({ a: { value: '1' } });
    host.intercept = (call) => void (call.startsWith('PATCH') && (host.pulls[0].state = 'closed'));
    await sync({ a: { value: '2' } });
    expect(host.pulls.map(({ state }) => state)).toEqual(['closed', 'open']);
  });

  test("a GitHub App's token serves git too, and is replaced when it is revoked", async () => {
    sandbox.gitConfig('');
    const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    host.app = { key: publicKey, lifeMs: 3_600_000 };
    const appKeyFile = join(tempDir({ key: privateKey.export({ type: 'pkcs1', format: 'pem' }) as string }), 'key');
    const minted = () => host.writes.filter((call) => call.endsWith('access_tokens')).length;
    await run(
      async ({ change }) => {
        await change({ a: { value: '1' } });
        expect(minted()).toBe(1);
        host.token = 'revoked';
        await change({ a: { value: '2' } });
        expect(minted()).toBe(2);
      },
      { appId: '42', appKeyFile },
    );
    expect(host.repo.read(map('a'), UPDATE)).toMatch(/value: .2./);
    expect(sandbox.logged.join()).not.toContain('ghs_');
  });
});

test('each wave of a roll-out is a request, and the next waits until it is merged and applied', async () => {
  await begin('github');
  const version = (value) =>
    defineGenerator({
      name: 'apps',
      for: App,
      creates: [ConfigMap],
      synth(scope, { metadata: { name } }) {
        new Manifest(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { value } });
      },
    });
  const mergeAndApply = () => {
    host.merge(host.open[0]);
    for (const name of ['a', 'b']) cluster.apply(parseObjects(host.repo.read(map(name)))[0]);
  };
  cluster.apply({ ...app('a'), metadata: { ...app('a').metadata, labels: { tier: 'canary' } } });
  await sync({ b: {} }, { loaded: [version('1')] });
  mergeAndApply();

  const waves = [{ selector: { matchLabels: { tier: 'canary' } } }];
  const flags = { loaded: [rollout({ from: version('1'), to: version('2'), waves, soak: 0 })] };
  await sync({}, flags);
  expect(host.open).toMatchObject([{ title: 'Roll out apps to wave 1 in dist' }]);
  expect(host.diff(host.open[0])).toEqual(['A dist/.cdk8s-derive.rollouts', `M ${map('a')}`]);
  await sync({}, flags);
  expect(host.open[0].body).toContain('the pull request with ConfigMap/shop/a to be merged');
  await expectStill(() => sync({}, flags));

  mergeAndApply();
  await sync({}, flags);
  expect(host.open).toMatchObject([{ title: 'Roll out apps to wave 2 in dist' }]);
  expect(host.diff(host.open[0])).toEqual(['M dist/.cdk8s-derive.rollouts', `M ${map('b')}`]);
});

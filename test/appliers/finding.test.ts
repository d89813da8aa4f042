import { Application } from '../../src/appliers/argo-cd';
import { GitRepository, Kustomization } from '../../src/appliers/flux';
import { likenessOf, repositoryId } from '../../src/appliers/repository';
import { countingOf, readingOf } from '../../src/appliers/verdicts';
import { UnknownRevision } from '../../src/git/failures';
import { ObjectStore } from '../../src/kube/store';
import { Readings, trimmed } from '../../src/run/applier-objects';
import { CommitFiles } from '../../src/run/commit-files';
import { OurBranch } from '../../src/run/our-branch';

const OURS = 'git@example.com:team-a/derived.git';
const PLACE = { repository: OURS, branch: 'main', path: 'dist', sidePaths: ['dist-units'], unitsPath: 'dist-units' };
const id = (digit) => digit.repeat(40);

function application(name, source = {}, { commit = undefined, ...metadata } = {}) {
  return {
    apiVersion: Application.apiVersion,
    kind: 'Application',
    metadata: { name, namespace: 'argocd', ...metadata },
    spec: { source: { repoURL: OURS, targetRevision: 'main', path: 'dist', directory: { recurse: true }, ...source } },
    status: { sync: { status: 'Synced', revision: commit ?? 'main' } },
  };
}
const read = (...args) => readingOf('argo-cd', application(...args), new Map(), PLACE);
const names = (readings) => readings.map(({ name }) => name.split('/').at(-1));

describe('addresses', () => {
  test.each([
    [OURS, 'https://example.com/team-a/derived'],
    [OURS, 'https://user:p@ss@EXAMPLE.com:8443/Team-A/Derived.git/'],
    [OURS, 'ssh://git@example.com:2222/team-a/derived.git'],
    [OURS, 'example.com:/team-a/derived'],
    ['git@[::1]:a/b.git', 'ssh://git@[::1]:22/a/b'],
    ['https://github.com/a/b', 'ssh://git@ssh.github.com:443/a/b.git'],
    ['https://example.com/scm/ops/derived.git', 'ssh://git@example.com:7999/ops/derived.git'],
    ['https://org@dev.azure.com/org/ops/_git/derived', 'git@ssh.dev.azure.com:v3/org/ops/derived'],
    [
      'https://org.visualstudio.com/DefaultCollection/ops/_git/derived',
      'org@vs-ssh.visualstudio.com:v3/org/ops/derived',
    ],
    ['https://dev.azure.com/org/_git/derived', 'git@ssh.dev.azure.com:v3/org/derived/derived'],
    ['/srv/derived.git', 'file:///srv/derived.git'],
  ])('%s is %s', (a, b) => expect(likenessOf(a, b)).toBe('same'));

  test.each([
    ['https://example.com/team-b/derived.git', undefined],
    ['https://example.com/other-team-a/derived.git', undefined],
    ['https://example.com/team-a/apps.git', undefined],
    ['', undefined],
    ['http://git.git.svc:3000/team-a/derived.git', 'alike'],
    ['http://git.git.svc:3000/mirrors/derived.git', 'namesake'],
    ['https://example.com/gitlab/team-a/derived.git', 'namesake'],
  ])('"%s" is to ours: %s', (url, likeness) => expect(likenessOf(url, OURS)).toBe(likeness));

  test('what is shown of one has no credential', () => {
    expect(repositoryId('https://user:secret@example.com/a/b.git')).toBe('example.com/a/b');
  });

  test("of an Application's sources, the one with our very address is read", () => {
    const sources = ['http://mirror/team-b/derived', OURS].map((repoURL) => ({ repoURL, path: 'dist' }));
    const status = { sync: { status: 'Synced', revisions: [id('b'), id('a')] } };
    const { verdicts } = readingOf('argo-cd', { ...application('a'), spec: { sources }, status }, new Map(), PLACE);
    expect(verdicts).toMatchObject([{ applied: id('a') }]);
  });
});

describe('Flux', () => {
  const repository = (ref, namespace = 'flux-system') => ({
    kind: 'GitRepository',
    metadata: { name: 'git', namespace },
    spec: { url: 'https://example.com/team-a/derived', ref },
  });
  const kustomization = {
    kind: 'Kustomization',
    metadata: { name: 'derived', namespace: 'apps' },
    spec: { path: './dist', sourceRef: { kind: 'GitRepository', name: 'git', namespace: 'flux-system' } },
  };

  test.each([
    [{ branch: 'main' }, 'main', true],
    [{ name: 'refs/heads/main', tag: 'v1' }, 'main', true],
    [{ branch: 'main', tag: 'v1' }, 'main', false],
    [{ branch: 'main', semver: '1.x' }, 'main', false],
    [{ branch: 'main', commit: id('a') }, 'main', false],
    [{ branch: 'main', name: 'refs/tags/main' }, 'main', false],
    [undefined, 'main', false],
    [undefined, 'master', true],
  ])('a GitRepository with the ref %j follows %s: %s', (ref, branch, follows) => {
    const repositories = new Map([['flux-system/git', repository(ref)]]);
    expect(readingOf('flux', kustomization, repositories, { ...PLACE, branch }) !== undefined).toBe(follows);
  });

  test('a Kustomization is read again when its GitRepository comes, changes or goes', () => {
    const store = new ObjectStore();
    store.put(Kustomization.id, kustomization);
    const readings = new Readings('flux', store, PLACE);
    const after = (change) => (change(), [readings.update(), names(readings.all)]);
    expect(after(() => store.put(GitRepository.id, repository({ branch: 'main' })))).toEqual([true, ['derived']]);
    expect(after(() => store.put(GitRepository.id, repository({ tag: 'v1' })))).toEqual([true, []]);
    expect(after(() => store.put(GitRepository.id, repository({ branch: 'main' })))).toEqual([true, ['derived']]);
    expect(after(() => store.delete(GitRepository.id, repository().metadata))).toEqual([true, []]);
  });
});

describe('cost', () => {
  test("another team's Application is kept by name alone, so that its changes are none", () => {
    const store = new ObjectStore();
    const theirs = (commit) => application('b', { repoURL: 'git@example.com:team-b/derived.git' }, { commit });
    store.put(Application.id, trimmed(theirs(id('1')), PLACE));
    store.takeChanges();
    store.put(Application.id, trimmed(theirs(id('2')), PLACE));
    expect(store.takeChanges()).toEqual([]);
  });

  test('a change makes only that Application be read again, and is news only if its verdict differs', () => {
    const store = new ObjectStore();
    for (const name of ['a', 'b']) store.put(Application.id, application(name));
    const readings = new Readings('argo-cd', store, PLACE);
    const [, untouched] = readings.all;
    store.put(Application.id, application('a', {}, { labels: { some: 'label' } }));
    expect(readings.update()).toBe(false);
    store.put(Application.id, application('a', {}, { commit: id('1') }));
    expect(readings.update()).toBe(true);
    expect(readings.all[1]).toBe(untouched);
  });

  test('verdicts go while the kind cannot be read, and come back with it', () => {
    const store = new ObjectStore();
    store.put(Application.id, application('a'));
    const readings = new Readings('argo-cd', store, PLACE);
    store.setState(Application.id, { state: 'unreadable', reason: 'down' });
    expect([readings.update(), readings.problem, readings.all]).toEqual([true, 'down', []]);
    store.setState(Application.id, { state: 'known' });
    expect([readings.update(), readings.problem, names(readings.all)]).toEqual([true, undefined, ['a']]);
  });

  test('a commit that the repository lacks is not looked for in every round', async () => {
    const reads = [];
    const files = new CommitFiles((commit) => (reads.push(commit), Promise.reject(new UnknownRevision('no'))));
    for (let round = 0; round < 2; round++) {
      await expect(files.at('abc')).rejects.toThrow('no');
      files.sweep();
    }
    expect(reads).toEqual(['abc']);
  });
});

describe('which count', () => {
  const made = (name, namespace, year) => read(name, {}, { namespace, creationTimestamp: `${year}-01-01T00:00:00Z` });

  test("one in a tenant's namespace does not speak for one in the applier's, nor for an older one", () => {
    expect(names(countingOf([made('tenant', 'shop', 2020), made('real', 'argocd', 2021)], PLACE))).toEqual(['real']);
    expect(names(countingOf([made('tenant', 'shop', 2022), made('real', 'team', 2021)], PLACE))).toEqual(['real']);
  });

  test('the root of an app of apps that reads no subfolder does not apply the output', () => {
    expect(read('root', { path: '.', directory: undefined })).toBeUndefined();
    expect(read('root', { path: '.' })).toBeDefined();
  });
});

describe('by its commits', () => {
  const MIRROR = { repoURL: 'http://git.svc/mirrors/derived.git' };
  function branchWith(history, isDefault = true) {
    const git = {
      asked: 0,
      get commit() {
        return history[0];
      },
      recentCommits: async () => (git.asked++, [...history]),
      isDefaultBranch: async () => (git.asked++, isDefault),
    };
    const branch = new OurBranch(git);
    return { git, among: async (...readings) => names(await branch.among(readings)) };
  }

  test('our own address and branch need no proof', async () => {
    const { git, among } = branchWith([id('1')]);
    expect([await among(read('a', {}, { commit: id('f') })), git.asked]).toEqual([['a'], 0]);
  });

  test("a mirror is ours, and another team's repository on its host is not, at the cost of one fetch", async () => {
    const { git, among } = branchWith([id('2'), id('1')]);
    const theirs = (commit) => read('theirs', { repoURL: 'http://git.svc/team-b/derived.git' }, { commit });
    for (const digit of 'abc')
      expect(await among(theirs(id(digit)), read('mirror', MIRROR, { commit: id('1') }))).toEqual(['mirror']);
    expect(git.asked).toBe(1);
  });

  test('a mirror stays ours at a commit that somebody else has pushed, and a fork does not at one of its own', async () => {
    const history = [id('1')];
    const { among } = branchWith(history);
    expect(await among(read('a', MIRROR, { commit: id('1') }))).toEqual(['a']);
    history.unshift(id('3'), id('2'));
    expect(await among(read('a', MIRROR, { commit: id('2') }))).toEqual(['a']);
    expect(await among(read('a', MIRROR, { commit: id('f') }))).toEqual([]);
  });

  test('a mirror that was far behind is ours once it has reached our tip', async () => {
    const { among } = branchWith([id('9')]);
    expect(await among(read('a', MIRROR, { commit: id('1') }))).toEqual([]);
    expect(await among(read('a', MIRROR, { commit: id('9') }))).toEqual(['a']);
  });

  test('before it names a commit, only our path on another host counts, and only while nothing else does', async () => {
    const { among } = branchWith([id('1')]);
    const root = read('root', { repoURL: 'http://git.svc/team-a/derived.git', path: 'dist-units' });
    expect(await among(root, read('mirror', MIRROR))).toEqual(['root']);
    expect(await among(root, read('ours'))).toEqual(['ours']);
  });

  test.each(['HEAD', '', undefined])('the revision %j is ours only if ours is the default branch', async (ref) => {
    // The commit is on our branch either way, since that began with it.
    const reading = read('a', { targetRevision: ref }, { commit: id('1') });
    expect(await branchWith([id('2'), id('1')], true).among(reading)).toEqual(['a']);
    expect(await branchWith([id('2'), id('1')], false).among(reading)).toEqual([]);
  });
});

import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { CloneKeeper } from '../../src/git/clone-keeper';
import { MAX_FILE_BYTES } from '../../src/output/layout';
import { git, type BareRepo } from '../support/git';
import { tempDir, writeFiles } from '../support/temp';
import { failure, plain, put, remote, useSandbox, writeScript } from './fixtures';

const sandbox = useSandbox();

/** Pushes a first commit with entries that are not plain files. */
function commitOddities(repo: BareRepo, make: (work: string) => void) {
  const work = tempDir();
  git(work, 'init', '--quiet');
  make(work);
  git(work, 'add', '--ignore-removal', '.');
  git(work, 'commit', '--quiet', '-m', 'Oddities');
  git(work, 'push', '--quiet', repo.path, 'HEAD:refs/heads/main');
}

function blobsOfClone() {
  const objects = git(sandbox.clones()[0], 'cat-file', '--batch-all-objects', '--batch-check');
  return objects.match(/ blob /g)?.length;
}

describe('reading', () => {
  test('gives the output and its patches, with LF line ends and null for what is not read', async () => {
    const repo = remote();
    commitOddities(repo, (work) => {
      writeFiles(work, {
        'dist/a/crlf.yaml': 'a: é\r\nb: 2\r\n',
        'dist/a/empty.yaml': '',
        'dist/a/long.yaml': 'é'.repeat(100_000),
        'dist/a/huge.yaml': 'x'.repeat(MAX_FILE_BYTES + 1),
        'dist/a/folder.yaml/notes.txt': 'x',
        'dist/_patches/shadow.yaml': 'x',
        'dist-patches/a/p.yaml': 'patch',
        'distant/x.yaml': 'x',
      });
      symlinkSync('/etc', join(work, 'dist/link'));
      symlinkSync('crlf.yaml', join(work, 'dist/a/link.yaml'));
      git(work, 'update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},dist/module`);
    });
    expect(plain((await sandbox.read(repo.url)).files)).toEqual({
      'a/crlf.yaml': 'a: é\nb: 2\n',
      'a/empty.yaml': '',
      'a/long.yaml': 'é'.repeat(100_000),
      'a/huge.yaml': null,
      'a/folder.yaml': null,
      'a/folder.yaml/notes.txt': null,
      'a/link.yaml': null,
      '_patches/a/p.yaml': 'patch',
      link: null,
      module: null,
    });
  });

  test('fetches one commit and only the blobs of the output, and after that only what changed', async () => {
    const repo = remote({ 'dist/a.yaml': 'old' });
    repo.commit({ 'dist/a.yaml': 'a', 'dist/b.yaml': 'b', 'dist/c.yaml': 'c', 'app/big.yaml': 'big' });
    const calls = join(tempDir(), 'calls');
    sandbox.wrapGit(`echo "$*" >> ${calls}`);
    const destination = await sandbox.read(repo.url);
    expect(blobsOfClone()).toBe(3);
    expect(git(sandbox.clones()[0], 'rev-list', '--count', '--all').trim()).toBe('1');

    await destination.refresh();
    const before = readFileSync(calls, 'utf8');
    expect(await destination.refresh()).toBe(false);
    expect(readFileSync(calls, 'utf8').slice(before.length)).toMatch(/^[^\n]* ls-remote [^\n]*\n$/);

    const elsewhere = repo.commit({ 'app/big.yaml': 'bigger' });
    expect(await destination.refresh()).toBe(false);
    expect(destination.commit).toBe(elsewhere);

    repo.commit({ 'dist/a.yaml': 'edited', 'dist/b.yaml': null });
    expect(await destination.refresh()).toBe(true);
    expect(plain(destination.files)).toEqual({ 'a.yaml': 'edited', 'c.yaml': 'c' });
    expect(blobsOfClone()).toBe(4);
  });

  test.each([
    ['does not know filters', 'uploadpack.allowFilter', 'false', ''],
    ['bans this filter', 'uploadpackfilter.blob:none.allow', 'false', ''],
    ['will not send single blobs', 'uploadpack.allowAnySHA1InWant', 'false', '[protocol]\nversion = 0'],
  ])('works with a server that %s', async (_, key, value, config) => {
    const repo = remote({ 'dist/a.yaml': 'a', 'other.yaml': 'other' });
    git(repo.path, 'config', key, value);
    sandbox.gitConfig(config);
    const destination = await sandbox.read(repo.url);
    expect(plain(destination.files)).toEqual({ 'a.yaml': 'a' });
    expect(blobsOfClone()).toBe(2);
    expect(await destination.write(put('b.yaml', 'b'), 'Add')).toBe('written');
  });
});

describe('writing', () => {
  test('starts an empty remote, and makes no commit for no change', async () => {
    const repo = remote();
    const destination = await sandbox.read(repo.url, { path: './clusters/"é *"/', author: 'Bot <bot@example.com>' });
    expect(destination.commit).toBeUndefined();
    const changes = [...put('a/x.yaml', 'é\ndone\n'), ...put('_patches/a/p.yaml', 'patch')];
    expect(await destination.write(changes, 'Subject\n\nBody')).toBe('written');
    expect(await destination.write([...changes, ...put('absent.yaml')], 'Again')).toBe('written');

    expect(repo.files()).toEqual({
      'clusters/"é *"/a/x.yaml': 'é\ndone\n',
      'clusters/"é *"-patches/a/p.yaml': 'patch',
    });
    expect(repo.log()).toEqual([{ sha: destination.commit, author: 'Bot', subject: 'Subject', body: 'Body' }]);
    expect((await sandbox.read(repo.url, { path: 'clusters/"é *"' })).files).toEqual(destination.files);
  });

  test('starts a new branch from the default one, with or without changes', async () => {
    const repo = remote({ 'README.md': 'hi', 'dist/a.yaml': 'a' });
    const main = repo.head();
    const destination = await sandbox.read(repo.url, { branch: 'bot/out' });
    expect(plain(destination.files)).toEqual({ 'a.yaml': 'a' });
    await destination.write(put('b.yaml', 'b'), 'Add');
    expect(repo.head('bot/out^')).toBe(main);

    await (await sandbox.read(repo.url, { branch: 'same' })).write([], 'Nothing');
    expect([repo.head('same'), repo.head()]).toEqual([main, main]);
  });

  test('keeps the directory through its marker when the last object goes', async () => {
    const repo = remote({ 'dist/.cdk8s-derive': 'marker', 'dist/a/x.yaml': 'x', 'README.md': 'hi' });
    const destination = await sandbox.read(repo.url);
    await destination.write(put('a/x.yaml'), 'Remove');
    expect(repo.paths()).toEqual(['README.md', 'dist/.cdk8s-derive']);
    expect(plain(destination.files)).toEqual({ '.cdk8s-derive': 'marker' });
  });

  test('writes nothing through a symlink, over a file that should be a directory, or outside', async () => {
    const repo = remote();
    commitOddities(repo, (work) => {
      writeFiles(work, { 'dist/file': 'x', 'dist/folder/keep.txt': 'x', 'other/x.yaml': 'x', 'dist-patches': 'x' });
      symlinkSync('../other', join(work, 'dist/link'));
      symlinkSync('../other/x.yaml', join(work, 'dist/link.yaml'));
      symlinkSync('other', join(work, 'clusters'));
    });
    const head = repo.head();
    const destination = await sandbox.read(repo.url);
    const refused = (path: string, text?: string) => failure(destination.write(put(path, text), 'Try'));
    expect(await refused('link/x.yaml', 'y')).toContain('dist/link is a symlink');
    expect(await refused('link.yaml')).toContain('a symlink');
    expect(await refused('file/x.yaml', 'y')).toContain('dist/file is a file');
    expect(await refused('folder', 'y')).toContain('dist/folder is a directory');
    expect(await refused('_patches/x.yaml', 'y')).toContain('dist-patches is a file');
    for (const path of ['../x.yaml', '.GIT/x.yaml', 'a\nD other']) expect(await refused(path, 'y')).toContain('safe');

    const linked = await sandbox.read(repo.url, { path: 'clusters/prod' });
    expect(await failure(linked.write(put('x.yaml', 'y'), 'Try'))).toContain('clusters is a symlink');
    expect(repo.head()).toBe(head);
  });

  test("ignores the user's hooks and the variables of an enclosing git, but takes their identity", async () => {
    const [repo, decoy, hooks] = [remote(), remote(), tempDir()];
    for (const hook of ['pre-push', 'reference-transaction']) {
      writeScript(join(hooks, hook), `case "$GIT_DIR" in *clone*) touch ${hooks}/ran;; esac`);
    }
    sandbox.gitConfig(
      `[core]\nhooksPath = ${hooks}\n[user]\nname = Me\nemail = me@example.com\n[push]\ngpgSign = true`,
    );
    const leaks = { GIT_DIR: decoy.path, GIT_OBJECT_DIRECTORY: join(decoy.path, 'objects'), GIT_NAMESPACE: 'x' };
    Object.assign(process.env, leaks);
    await (await sandbox.read(repo.url)).write(put('a.yaml', 'a'), 'Add');
    for (const name of Object.keys(leaks)) delete process.env[name];

    expect(repo.log()).toMatchObject([{ author: 'Me' }]);
    expect(existsSync(join(hooks, 'ran'))).toBe(false);
    expect(git(decoy.path, 'count-objects')).toMatch(/^0 objects/);
  });

  test('checks push access without changing anything', async () => {
    for (const repo of [remote(), remote({ a: 'a' })]) {
      const before = git(repo.path, 'for-each-ref') + git(repo.path, 'count-objects');
      await (await sandbox.open(repo.url)).checkPushAccess();
      expect(git(repo.path, 'for-each-ref') + git(repo.path, 'count-objects')).toBe(before);
    }
  });
});

describe('sharing a branch', () => {
  test("redoes the commit on top of someone else's", async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const destination = await sandbox.read(repo.url);
    const theirs = repo.commit({ 'README.md': 'hi' });
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('written');
    expect(repo.head('main^')).toBe(theirs);
    expect(repo.files()).toEqual({ 'README.md': 'hi', 'dist/a.yaml': 'ours' });
  });

  test('is stale when someone else changed the output', async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const destination = await sandbox.read(repo.url);
    const theirs = repo.commit({ 'dist/b.yaml': 'b' });
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('stale');
    expect([repo.head(), plain(destination.files)]).toEqual([theirs, { 'a.yaml': 'a' }]);
    expect(await destination.refresh()).toBe(true);
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('written');
  });

  test("a shard's plan outlives another shard's new file, unless it wants that path", async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const destination = await sandbox.read(repo.url, { hides: (_path, text) => text === 'theirs' });
    repo.commit({ 'dist/b.yaml': 'theirs' });
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('written');
    expect(plain(destination.files)).toEqual({ 'a.yaml': 'ours', 'b.yaml': null });
    repo.commit({ 'dist/c.yaml': 'theirs' });
    expect(await destination.write(put('c.yaml', 'ours'), 'Add')).toBe('stale');
  });

  test("a file that a shard passes on is no longer that shard's to read or write", async () => {
    const destination = await sandbox.read(remote({ 'dist/a.yaml': 'a' }).url, {
      hides: (_path, text) => text === 'theirs',
    });
    expect(await destination.write(put('a.yaml', 'theirs'), 'Pass on')).toBe('written');
    expect(plain(destination.files)).toEqual({ 'a.yaml': null });
  });

  test('is stale when it loses the race inside the server', async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const theirs = repo.commit({ 'dist/a.yaml': 'theirs' }, 'Theirs', 'side');
    const destination = await sandbox.read(repo.url);
    writeScript(join(repo.path, 'hooks/update'), `git update-ref refs/heads/main ${theirs}`);
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('stale');
    expect(repo.head()).toBe(theirs);
  });

  test('is stale when Azure DevOps says in its own words that it lost the race', async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const theirs = repo.commit({ 'dist/a.yaml': 'theirs' }, 'Theirs', 'side');
    const destination = await sandbox.read(repo.url);
    const script = `git update-ref refs/heads/main ${theirs}; echo 'TF401028: already updated'; exit 1`;
    writeScript(join(repo.path, 'hooks/update'), script);
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('stale');
  });

  test('never brings back the commits of a branch that was rewound or deleted', async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const good = repo.head();
    repo.commit({ 'leaked.txt': 'password' }, 'Oops', 'out');
    const destination = await sandbox.read(repo.url, { branch: 'out' });
    git(repo.path, 'update-ref', 'refs/heads/out', good);
    git(repo.path, 'gc', '--quiet', '--prune=now');
    expect(await destination.write(put('a.yaml', 'ours'), 'Edit')).toBe('written');
    expect(repo.head('out^')).toBe(good);

    git(repo.path, 'update-ref', '-d', 'refs/heads/out');
    expect(await destination.write(put('b.yaml', 'b'), 'Add')).toBe('stale');
    expect(await destination.refresh()).toBe(true);
    expect([destination.commit, plain(destination.files)]).toEqual([undefined, { 'a.yaml': 'a' }]);
  });

  test('changes only its own paths after its branch is merged and main moves', async () => {
    const repo = remote({ 'dist/a.yaml': 'a', 'app.txt': '1' });
    const destination = await sandbox.read(repo.url, { branch: 'bot' });
    await destination.write(put('a.yaml', 'b'), 'First');
    const merge = git(repo.path, 'commit-tree', '-m', 'Merge', '-p', 'main', '-p', 'bot', 'bot^{tree}').trim();
    git(repo.path, 'update-ref', 'refs/heads/main', merge);
    git(repo.path, 'update-ref', 'refs/heads/bot', repo.commit({ 'app.txt': '2', 'new.txt': 'new' }));
    await destination.write(put('a.yaml', 'c'), 'Second');
    expect(git(repo.path, 'diff', '--name-status', 'main', 'bot')).toBe('M\tdist/a.yaml\n');
    expect(git(repo.path, 'fsck', '--no-dangling')).toBe('');
  });

  test('lets several writers, each with its own path, all land every commit', async () => {
    const repo = remote();
    const write = async (path: string) => {
      const destination = await sandbox.read(repo.url, { path });
      for (const n of '123') expect(await destination.write(put(`${n}.yaml`, n), 'Add')).toBe('written');
    };
    await Promise.all(['a', 'b', 'c', 'd'].map(write));
    expect([repo.commitCount(), repo.paths().length]).toEqual([12, 12]);
  });

  test('a clone replaces and deletes a ref only under its lease', async () => {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const theirs = repo.commit({ x: 'x' }, 'Theirs', 'proposal');
    const keeper = new CloneKeeper({ repo: repo.url });
    await keeper.use(async (clone) => {
      const [ref, parent] = ['refs/heads/proposal', await clone.fetch('refs/heads/main')];
      const commit = await clone.commit({ parent, changes: put('dist/b.yaml', 'b'), message: 'Add' });
      expect(plain(await clone.output('dist').read(commit))).toEqual({ 'a.yaml': 'a', 'b.yaml': 'b' });
      expect(await clone.push(ref, commit, parent)).toMatchObject({ landed: false });
      expect(await clone.push(ref, commit, theirs)).toEqual({ landed: true });
      expect(await clone.push(ref, undefined, theirs)).toMatchObject({ landed: false });
      expect(await clone.push(ref, undefined, commit)).toEqual({ landed: true });
      expect(await clone.peek(ref)).toBeUndefined();
    });
    await keeper.close();
  });
});

describe('the past', () => {
  test('finds the commit that changed a file, and the output at any revision, beyond the shallow edge', async () => {
    const repo = remote({ 'dist/a.yaml': 'first', 'dist/old.yaml': 'old' });
    const first = repo.head();
    const second = repo.commit({ 'dist/a.yaml': 'second' }, 'Edit a');
    const side = repo.commit({ 'dist/a.yaml': 'side' }, 'Side', 'side');
    git(repo.path, 'tag', '-m', 'Release', 'v1', first);
    let tip = second;
    for (let n = 0; n < 40; n++) tip = git(repo.path, 'commit-tree', '-m', 'Pad', '-p', tip, 'main^{tree}').trim();
    git(repo.path, 'update-ref', 'refs/heads/main', tip);

    const destination = await sandbox.read(repo.url);
    expect(await destination.history('a.yaml')).toEqual({
      commit: second,
      date: expect.stringMatching(/^\d{4}-\d\d-\d\dT/),
      author: 'Someone Else <someone@example.com>',
      subject: 'Edit a',
    });
    expect((await destination.history('old.yaml')).commit).toBe(first);
    expect(await destination.history('none.yaml')).toBeUndefined();

    const expected = { [first.slice(0, 7)]: 'first', [second]: 'second', [side.slice(0, 8)]: 'side' };
    for (const [revision, text] of Object.entries({ ...expected, v1: 'first', 'HEAD~41': 'first', side: 'side' })) {
      const fresh = await sandbox.open(repo.url);
      expect([revision, (await fresh.readAt(revision)).get('a.yaml')]).toEqual([revision, text]);
    }
    for (const revision of ['nope', 'f'.repeat(40), '--upload-pack=x', 'HEAD~99', 'main:dist']) {
      expect(await failure(destination.readAt(revision))).toContain('does not name one commit');
    }
    expect(await destination.write(put('a.yaml', 'third'), 'Edit')).toBe('written');
    expect(sandbox.logged.join()).not.toContain('new clone');
  });
});

describe('options', () => {
  test.each([
    [{ path: '.' }, 'root of the repository'],
    [{ path: '' }, '--path dist'],
    [{ path: '/dist' }, 'output path'],
    [{ path: 'a/../../b' }, 'output path'],
    [{ path: 'a/.Git/b' }, 'output path'],
    [{ branch: '--force' }, 'branch name'],
    [{ branch: 'a:b' }, 'branch name'],
    [{ branch: '*' }, 'branch name'],
    [{ repo: '--upload-pack=x' }, 'address'],
    [{ repo: 'https://me:hunter2/x@localhost/repo' }, 'address'],
    [{ repo: 'https://localhost/repo?token=hunter2' }, 'address'],
    [{ repo: 'ssh://me:hunter2@localhost/repo' }, 'address'],
    [{ author: 'Bot <a@b>\nfrom x' }, 'Name <email>'],
  ])('refuses %j', async (options, words) => {
    const message = await failure(sandbox.open('/nowhere', options));
    expect(message).toContain(words);
    expect(message).not.toContain('hunter2');
    expect(sandbox.clones()).toEqual([]);
  });

  test('takes a path that looks like an option or a pattern as it stands', async () => {
    const repo = remote({ '--all/a.yaml': 'a', ':(glob)*/b.yaml': 'b' });
    expect(plain((await sandbox.read(repo.url, { path: '--all' })).files)).toEqual({ 'a.yaml': 'a' });
    expect(plain((await sandbox.read(repo.url, { path: ':(glob)*' })).files)).toEqual({ 'b.yaml': 'b' });
  });

  test('says so when git is not installed', async () => {
    process.env.PATH = join(sandbox.tmp, 'bin');
    mkdirSync(process.env.PATH);
    expect(await failure(sandbox.open('/nowhere'))).toContain('not on PATH');
    expect(sandbox.clones()).toEqual([]);
  });
});

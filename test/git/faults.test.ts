import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAddress } from '../../src/git/address';
import { httpCredentials } from '../../src/git/credentials';
import { eventually } from '../support/eventually';
import { git } from '../support/git';
import { tempDir } from '../support/temp';
import { failure, plain, put, remote, useSandbox, writeScript } from './fixtures';

const sandbox = useSandbox();
const noise = (bytes: number) => randomBytes(bytes).toString('base64');

test('keeps its files and its clone through an outage', async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  const destination = await sandbox.read(repo.url);
  const clones = sandbox.clones();
  renameSync(repo.path, `${repo.path}.away`);
  expect(await failure(destination.refresh())).toMatch(/^Cannot read .*Check the address/);
  expect(await failure(destination.write(put('a.yaml', 'b'), 'Edit'))).toContain(`Cannot push to ${repo.url}`);
  expect(plain(destination.files)).toEqual({ 'a.yaml': 'a' });

  renameSync(`${repo.path}.away`, repo.path);
  expect(await destination.write(put('a.yaml', 'b'), 'Edit')).toBe('written');
  expect(sandbox.clones()).toEqual(clones);
});

test("passes on a refusing hook's words, without its terminal escapes", async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  const destination = await sandbox.read(repo.url);
  writeScript(join(repo.path, 'hooks/pre-receive'), `printf '\\033[31mmain is protected\\n'; exit 1`);
  const message = await failure(destination.write(put('a.yaml', 'b'), 'Edit'));
  expect(message).toMatch(/refused the push to main: main is protected \(pre-receive hook declined\).*--pull-request/);
  expect(plain(destination.files)).toEqual({ 'a.yaml': 'a' });
});

test('does not pass the age identity on to git, or to what git runs', async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  Object.assign(process.env, { SOPS_AGE_KEY: 'identity', SOPS_AGE_KEY_FILE: 'file', UNRELATED: 'passed' });
  const destination = await sandbox.read(repo.url);
  writeScript(join(repo.path, 'hooks/pre-receive'), 'echo "<$SOPS_AGE_KEY$SOPS_AGE_KEY_FILE$UNRELATED>"; exit 1');
  expect(await failure(destination.write(put('a.yaml', 'b'), 'Edit'))).toContain('<passed>');
});

test('reports a stale lock on the server, rather than taking it for a race for ever', async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  const destination = await sandbox.read(repo.url);
  writeFileSync(join(repo.path, 'refs/heads/main.lock'), '');
  expect(await failure(destination.write(put('a.yaml', 'b'), 'Edit'))).toMatch(/main\.lock.*Nobody else has moved it/);
});

test.each([
  ['https://bitbucket.org/a/b.git', undefined, 'x-token-auth'],
  ['https://bitbucket.org/a/b.git', 'me', 'me'],
  ['https://example.com/a/b.git', undefined, 'x-access-token'],
])('a token for %s, with the name %s, goes as %s', async (url, username, expected) => {
  const { env } = await httpCredentials(parseAddress(url), { username, token: async () => 'a-long-token' });
  expect(env.DERIVE_USER).toBe(expected);
});

describe('a push that hangs', () => {
  /** The hook is a grandchild of the push, and deaf to SIGTERM. */
  function hangingRemote() {
    const repo = remote({ 'dist/a.yaml': 'a' });
    const [hook, pidFile] = [join(repo.path, 'hooks/pre-receive'), join(repo.path, 'pid')];
    writeScript(hook, `trap '' TERM; echo $$ > ${pidFile}; exec sleep 60`);
    const pid = () => /\d+/.exec(readFileSync(pidFile, 'utf8'))[0];
    const isDead = () => /^Z|^$/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid()]).stdout.toString().trim());
    return { repo, hook, pid, isDead };
  }

  test('is killed at the time-out with its children', async () => {
    const { repo, hook, isDead } = hangingRemote();
    const destination = await sandbox.read(repo.url, { timeoutMs: 2000 });
    expect(await failure(destination.write(put('a.yaml', 'b'), 'Edit'))).toMatch(/git push .* did not finish in 2 s/);
    await eventually(isDead, { timeoutMs: 30_000 });
    rmSync(hook);
    expect(await destination.write(put('a.yaml', 'b'), 'Edit')).toBe('written');
  });

  test('is killed by an abort, after which nothing more is pushed', async () => {
    const { repo, hook, pid, isDead } = hangingRemote();
    const controller = new AbortController();
    const destination = await sandbox.read(repo.url, { signal: controller.signal });
    const writing = failure(destination.write(put('a.yaml', 'b'), 'Edit'));
    await eventually(pid);
    controller.abort();
    expect(await writing).toContain('cancelled');
    await eventually(isDead, { timeoutMs: 30_000 });
    rmSync(hook);
    expect(await failure(destination.write(put('a.yaml', 'b'), 'Edit'))).toContain('cancelled');
    expect(repo.commitCount()).toBe(1);
  });
});

const damages = {
  'stale locks': (clone: string) => {
    for (const lock of ['shallow.lock', 'refs/derive/newest.lock']) writeFileSync(join(clone, lock), '');
  },
  corruption: (clone: string) => {
    for (const name of readdirSync(join(clone, 'objects/pack')).filter((each) => each.endsWith('.pack'))) {
      rmSync(join(clone, 'objects/pack', name));
      writeFileSync(join(clone, 'objects/pack', name), noise(300));
    }
  },
  'its removal': (clone: string) => rmSync(join(clone, '..'), { recursive: true }),
};

test.each(Object.entries(damages))('starts a new clone after %s', async (_, damage) => {
  const repo = remote({ 'dist/a.yaml': 'a', 'dist/gone.yaml': 'x' });
  const destination = await sandbox.read(repo.url);
  damage(sandbox.clones()[0]);
  expect(await destination.write(put('a.yaml', 'b'), 'Edit')).toBe('written');

  repo.commit({ 'dist/gone.yaml': null, 'dist/c.yaml': 'c' });
  damage(sandbox.clones()[0]);
  expect(await destination.refresh()).toBe(true);
  expect(plain(destination.files)).toEqual({ 'a.yaml': 'b', 'c.yaml': 'c' });
  expect(sandbox.logged.join()).toContain('Starting a new clone');
  expect(sandbox.clones()).toHaveLength(1);
});

test('reports a full disk, frees what it used, and carries on once there is room', async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  const full = join(sandbox.tmp, 'full');
  // Only root can mount. Others get a limit on the size of the files that git writes.
  const mounted = spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', sandbox.tmp]).status === 0;
  if (!mounted) sandbox.wrapGit(`if [ -e ${full} ]; then trap '' XFSZ; ulimit -f 256; fi`);
  try {
    const destination = await sandbox.read(repo.url);
    writeFileSync(full, Buffer.alloc(1700_000));
    const change = put('big.yaml', noise(500_000));
    expect(await failure(destination.write(change, 'Add'))).toContain(`Free some space in ${sandbox.tmp}`);
    expect([repo.commitCount(), sandbox.clones()]).toEqual([1, []]);
    rmSync(full);
    expect(await destination.write(change, 'Add')).toBe('written');
    await destination.close();
  } finally {
    if (mounted) execFileSync('umount', ['--lazy', sandbox.tmp]);
  }
});

test('keeps its disk use bounded', async () => {
  const repo = remote({ 'dist/a.yaml': 'a' });
  // Stored as it is, the text needs no time to compress.
  sandbox.gitConfig('[core]\ncompression = 0\nbigFileThreshold = 1k');
  const destination = await sandbox.read(repo.url);
  const kilobytes = (dir: string) => parseInt(execFileSync('du', ['-sk', dir]).toString());
  let most = 0;
  for (let n = 0; n < 40; n++) {
    expect(await destination.write(put('big.yaml', noise(750_000)), 'Edit')).toBe('written');
    most = Math.max(most, kilobytes(sandbox.tmp));
  }
  expect(kilobytes(repo.path)).toBeGreaterThan(38_000);
  expect(most).toBeLessThan(26_000);
  expect(git(repo.path, 'rev-list', '--count', 'main').trim()).toBe('41');
});

test('removes the clone of a process that was killed, but not that of one that lives', async () => {
  const script = `require('jiti').createJiti(process.cwd() + '/', { fsCache: false })
    .import('./src/git/scratch.ts').then(({ Scratch }) => Scratch.create())
    .then(({ path }) => { console.log(path); process.stdin.resume(); })`;
  const child = spawn(process.execPath, ['-e', script], { env: { ...process.env, TMPDIR: sandbox.tmp } });
  const theirs = String(await once(child.stdout, 'data')).trim();
  const first = await sandbox.open('/nowhere');
  expect(existsSync(theirs)).toBe(true);

  child.kill('SIGKILL');
  await once(child, 'exit');
  const second = await sandbox.open('/nowhere');
  expect([existsSync(theirs), sandbox.clones().length]).toEqual([false, 2]);
  await Promise.all([first.close(), second.close()]);
  expect(sandbox.clones()).toEqual([]);
});

test('says what to do about a SHA-256 repository, empty or not', async () => {
  const path = tempDir();
  git(path, 'init', '--quiet', '--bare', '--object-format=sha256');
  const remedy = /by SHA-256.*--object-format=sha1/;
  const write = async () => (await sandbox.read(path)).write(put('a.yaml', 'a'), 'Add');
  expect(await failure(write())).toMatch(remedy);

  const tree = git(path, 'hash-object', '-w', '-t', 'tree', '/dev/null').trim();
  git(path, 'update-ref', 'refs/heads/main', git(path, 'commit-tree', '-m', 'First', tree).trim());
  expect(await failure(sandbox.read(path))).toMatch(remedy);
  expect(sandbox.logged.join()).not.toContain('Starting a new clone');
});

test('says what to do when ssh knows no name for the user', async () => {
  process.env.GIT_SSH_COMMAND = 'echo "No user exists for uid 1234" >&2; false';
  expect(await failure(sandbox.read('git@127.0.0.1:team/ops.git'))).toContain('add libnss-unknown');
});

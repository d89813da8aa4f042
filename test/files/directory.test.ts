import fs from 'node:fs';
import { MAX_FILE_BYTES } from '../../src/output/layout';
import { tempDir, writeFiles } from '../support/temp';
import { CHANGES, changesOf, NEW, OLD, open, STARTS, tree } from './output';

afterEach(() => jest.restoreAllMocks());

test('reads its own kinds of file with LF, and only notes the others', async () => {
  const dir = tempDir({
    'dist/.cdk8s-derive': 'marker\r\n',
    'dist/a/one.yaml': 'a\r\nb\r\n',
    'dist/README.md': '',
    'dist/big.yaml': '',
    'dist/.git/x.yaml': '',
    'dist/_patches/x.yaml': '',
    'dist-patches/a/p.yaml': 'patch',
  });
  fs.truncateSync(`${dir}/dist/big.yaml`, MAX_FILE_BYTES + 1);
  fs.symlinkSync('a/one.yaml', `${dir}/dist/link.yaml`);
  fs.symlinkSync('a', `${dir}/dist/b`);
  expect(Object.fromEntries((await open(dir)).files)).toEqual({
    '.cdk8s-derive': 'marker\n',
    'a/one.yaml': 'a\nb\n',
    '_patches/a/p.yaml': 'patch',
    ...{ 'README.md': null, 'big.yaml': null, 'link.yaml': null, b: null, _patches: null },
  });
});

test("writes, removes emptied folders and keeps other people's files", async () => {
  const dir = tempDir(OLD);
  const destination = await open(dir);
  expect(await destination.write(changesOf(CHANGES))).toBe('written');
  expect(tree(dir)).toEqual(NEW);
  expect(destination.files).toEqual((await open(dir)).files);
  expect(await destination.refresh()).toBe(false);
});

test('makes the directory, and keeps it when the last object goes', async () => {
  const dir = tempDir();
  const destination = await open(`${dir}/deep`);
  expect(tree(dir)).toEqual({});
  await destination.write(changesOf({ '.cdk8s-derive': 'm', 'a/web.yaml': 'a', 'b/web.yaml': 'b' }));
  expect(tree(`${dir}/deep`)).toEqual({ 'dist/.cdk8s-derive': 'm', 'dist/a/web.yaml': 'a', 'dist/b/web.yaml': 'b' });
  await destination.write(changesOf({ 'a/web.yaml': undefined, 'b/web.yaml': undefined }));
  expect(tree(dir)).toEqual({ 'deep/dist/.cdk8s-derive': 'm' });
});

test('a second refresh reads only what changed', async () => {
  const dir = tempDir(OLD);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
  const destination = await open(dir);
  writeFiles(dir, { 'dist/a/one.yaml': 'edited' });
  const opened = jest.spyOn(fs, 'openSync');
  expect(await destination.refresh()).toBe(true);
  expect(opened.mock.calls.map(([path]) => path)).toEqual([`${dir}/dist/a/one.yaml`]);
  expect(destination.files.get('a/one.yaml')).toBe('edited');
});

test.each(['dist/a/one.yaml', 'dist/b/two.yaml', 'dist/c/three.yaml', 'dist/c'])(
  'is stale, and writes nothing, when someone else wrote %s first',
  async (path) => {
    const dir = tempDir(OLD);
    const destination = await open(dir);
    writeFiles(dir, { [path]: 'odd' });
    expect(await destination.write(changesOf(CHANGES))).toBe('stale');
    expect(tree(dir)).toEqual({ ...OLD, [path]: 'odd' });
  },
);

test.each([
  '../x.yaml',
  '/x.yaml',
  'a/../../x.yaml',
  '_patches/../x.yaml',
  '.git/x.yaml',
  'a\\x.yaml',
  '',
  'README.md',
])('refuses to write %j', async (path) => {
  const dir = tempDir(OLD);
  await expect((await open(dir)).write(changesOf({ 'a/one.yaml': 'new', [path]: 'x' }))).rejects.toThrow(
    'Cannot write',
  );
  expect(tree(dir)).toEqual(OLD);
});

test.each([
  ['dist/c', '.'],
  ['dist-patches', '.'],
  ['dist/c/three.yaml', 'victim.yaml'],
])('never writes through a link at %s, however late it comes', async (link, target) => {
  const [dir, outside] = [tempDir(OLD), tempDir({ 'victim.yaml': 'safe' })];
  const destination = await open(dir);
  if (link.endsWith('.yaml')) fs.mkdirSync(`${dir}/dist/c`);
  fs.symlinkSync(`${outside}/${target}`, `${dir}/${link}`);
  expect(await destination.write(changesOf(CHANGES))).toBe('stale');
  await destination.refresh();
  await expect(destination.write(changesOf(CHANGES))).rejects.toThrow(`Cannot write ${dir}/${link}: a link`);
  expect(tree(outside)).toEqual({ 'victim.yaml': 'safe' });
});

test('refuses a directory that is itself a link', async () => {
  const dir = tempDir();
  fs.symlinkSync(tempDir(), `${dir}/dist`);
  await expect(open(dir)).rejects.toThrow('dist is a symbolic link');
});

const STEPS = ['writeFileSync', 'renameSync', 'mkdirSync', 'mkdtempSync', 'linkSync'];

/** Calls `before` ahead of every step that changes the disk. */
function onEachStep(before) {
  for (const name of STEPS) {
    const real = fs[name];
    jest.spyOn(fs, name).mockImplementation((...args) => (before(), real(...args)));
  }
}

test.each(STARTS)('a full disk at any step leaves %s as it was', async (_, start) => {
  let failures = 0;
  for (let failAt = 1, reached = true; reached; failAt++) {
    const dir = tempDir(start);
    const destination = await open(dir);
    let step = 0;
    onEachStep(() => {
      if (++step === failAt) throw Object.assign(new Error('full'), { code: 'ENOSPC' });
    });
    const error = await destination.write(changesOf(CHANGES)).then(() => undefined, String);
    jest.restoreAllMocks();
    reached = step >= failAt;
    if (error) {
      failures++;
      expect(error).toMatch(/Cannot write .*: the disk is full/);
      expect(tree(dir)).toEqual(start);
      await destination.write(changesOf(CHANGES));
    }
    expect(tree(dir)).toEqual({ ...NEW, 'dist/README.md': start['dist/README.md'] });
  }
  expect(failures).toBeGreaterThan(8);
});

test('a name that the file system refuses undoes the files before it', async () => {
  const dir = tempDir(OLD);
  const changes = changesOf({ ...CHANGES, [`d/${'x'.repeat(300)}.yaml`]: 'new' });
  await expect((await open(dir)).write(changes)).rejects.toThrow('ENAMETOOLONG');
  expect(tree(dir)).toEqual(OLD);
});

test.each(STARTS)('at no step from %s does an applier see a stray or partial manifest', async (_, start) => {
  const dir = tempDir(start);
  const destination = await open(dir);
  const seen = new Set();
  onEachStep(() => Object.entries(tree(dir)).forEach((entry) => seen.add(entry.join(' '))));
  await destination.write(changesOf(CHANGES));
  const whole = [OLD, NEW].flatMap((files) => Object.entries(files).map((entry) => entry.join(' ')));
  const manifests = [...seen].filter((entry) => /^dist.*\.yaml /.test(entry));
  expect(manifests).toContain('dist/a/one.yaml new');
  expect(whole).toEqual(expect.arrayContaining(manifests));
});

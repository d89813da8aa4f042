import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { markerText } from '../../src/output/records/marker';
import { annotationsFor, HEADER } from '../../src/output/provenance';
import { generateAgeKey } from '../../src/secrets/encryption';
import { PLANTED_BASE64, secret, encryptionOf } from '../secrets/fixtures';
import { cli } from '../support/cli';
import { BareRepo } from '../support/git';
import { tempDir } from '../support/temp';

/** No such generator is loaded, so a round would only keep its files. */
const ours = (name, source = 'Thing/shop/a') => ({
  ...secret,
  metadata: { ...secret.metadata, name, annotations: annotationsFor({ generator: 'retired', source }) },
});
const SECRETS = { 'dist/shop/secret.db.yaml': ours('db'), 'dist/_shares/retired.shares': ours('retired', '*') };

let old, next, flux, files;
const encrypt = async (object, key) => HEADER + (await (await encryptionOf(key.identity)).encrypt(object));
const open = async (text, key) => (await (await encryptionOf(key.identity)).decrypt(text)).secret;
const read = (dir, path) => readFileSync(join(dir, path), 'utf8');
const rekey = (cwd, ...args) =>
  cli(['rekey', ...args], { cwd, env: { SOPS_AGE_KEY: `${next.identity}\n${old.identity}` } });

beforeAll(async () => {
  [old, next, flux] = await Promise.all([generateAgeKey(), generateAgeKey(), generateAgeKey()]);
  files = { 'dist/.cdk8s-derive': markerText('files') };
  for (const [path, object] of Object.entries(SECRETS)) files[path] = await encrypt(object, old);
});

test('moves kept Secrets and shares to the present recipients, with the same plaintext, once', async () => {
  const dir = tempDir(files);
  const first = await rekey(dir, '--age-recipient', flux.recipient);

  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining('2 files rekeyed, 0 up to date') });
  const texts = () => Object.keys(SECRETS).map((path) => read(dir, path));
  for (const [path, object] of Object.entries(SECRETS)) {
    for (const key of [next, flux]) expect(await open(read(dir, path), key)).toEqual(object);
    await expect(open(read(dir, path), old)).rejects.toThrow('none of the configured age keys');
  }
  expect(first.stdout + texts().join()).not.toContain(PLANTED_BASE64);

  const before = texts();
  const second = await rekey(dir, '--age-recipient', flux.recipient, '--json');
  expect(JSON.parse(second.stdout)).toMatchObject({ written: false, rekeyed: [], unchanged: 2, problems: [] });
  expect(texts()).toEqual(before);
});

test('drops a recipient whose identity it lacks only when told to', async () => {
  const repo = new BareRepo();
  repo.commit(files);
  const run = (...args) => rekey(tempDir(), '--repo', repo.url, ...args);
  await run('--age-recipient', flux.recipient);
  const [head, before] = [repo.head(), repo.read('dist/shop/secret.db.yaml')];

  const remedies = new RegExp(`put that back in --age-recipient.* --drop-recipient '${flux.recipient}'`);
  expect(await run()).toMatchObject({ status: 2, stderr: expect.stringMatching(remedies) });
  expect(await run('--drop-recipient', old.recipient)).toMatchObject({ status: 2 });
  expect(repo.head()).toBe(head);
  expect(await run('--drop-recipient', flux.recipient)).toMatchObject({ status: 0 });
  expect(repo.read('dist/shop/secret.db.yaml')).not.toContain(flux.recipient);

  // As after a git revert. That recipient has been dropped on purpose already.
  repo.commit({ 'dist/shop/secret.db.yaml': before });
  expect(await run()).toMatchObject({ status: 0, stdout: expect.stringContaining('1 file rekeyed') });
});

test('the record of a dropped recipient is read back from a repository, and goes when it may read again', async () => {
  const repo = new BareRepo();
  repo.commit(files);
  await rekey(tempDir(), '--repo', repo.url);
  expect(repo.read('dist/.cdk8s-derive.recipients')).toContain(`${old.recipient}: everywhere`);
  await rekey(tempDir(), '--repo', repo.url, '--age-recipient', old.recipient);
  expect(repo.read('dist/.cdk8s-derive.recipients')).toBeUndefined();
});

test('makes one commit in a repository, and none the second time', async () => {
  const repo = new BareRepo();
  repo.commit({ ...files, 'README.md': 'Ours.\n' });

  expect(await rekey(tempDir(), '--repo', repo.url)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Pushed/),
  });
  expect(await rekey(tempDir(), '--repo', repo.url)).toMatchObject({ status: 0 });
  expect(repo.log().map(({ subject }) => subject)).toEqual(['Rekey 2 files', 'Edit by hand']);
  expect(await open(repo.read('dist/shop/secret.db.yaml'), next)).toEqual(ours('db'));
});

test("names and leaves what it cannot open and what is someone else's, and moves the rest", async () => {
  const cut = await encrypt(ours('cut'), old);
  const left = {
    'dist/shop/secret.cut.yaml': cut.slice(0, cut.indexOf('sops:')),
    'dist/shop/secret.lost.yaml': await encrypt(ours('lost'), flux),
    'dist/shop/secret.mangled.yaml': `${await encrypt(ours('mangled'), old)}<<<<<<< HEAD\n`,
    'dist/theirs.yaml': await (await encryptionOf(old.identity)).encrypt(secret),
  };
  const dir = tempDir({ ...files, ...left });
  const { status, stdout } = await rekey(dir, '--json');

  expect(status).toBe(3);
  expect(JSON.parse(stdout)).toMatchObject({
    rekeyed: ['_shares/retired.shares', 'shop/secret.db.yaml'],
    foreign: ['theirs.yaml'],
    problems: ['cut', 'lost', 'mangled'].map((name) => expect.stringContaining(`shop/secret.${name}.yaml`)),
  });
  for (const [path, text] of Object.entries(left)) expect(read(dir, path)).toBe(text);
});

test('says once that the key does not open many files', async () => {
  const lost = {};
  for (const name of ['a', 'b', 'c']) lost[`dist/shop/secret.${name}.yaml`] = await encrypt(ours(name), flux);
  const { stdout } = await rekey(tempDir({ ...files, ...lost }));
  expect(stdout.match(/^failed /gm)).toHaveLength(1);
  expect(stdout).toContain('and 2 more alike: shop/secret.b.yaml, shop/secret.c.yaml');
});

test.each([
  ['a directory with no output', ['--out', 'dsit'], {}, 'dsit holds no output'],
  ['a newer format', [], { 'dist/.cdk8s-derive': 'format: 99\n' }, 'upgrade cdk8s-derive'],
  ['to write in clear', ['--plaintext-secrets'], {}, 'rekey only encrypts'],
])('refuses %s', async (_name, args, more, message) => {
  const dir = tempDir({ ...files, ...more });

  expect(await rekey(dir, ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(read(dir, 'dist/shop/secret.db.yaml')).toBe(files['dist/shop/secret.db.yaml']);
});

test('asks for a key', async () => {
  expect(await cli(['rekey'], { cwd: tempDir(files) })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('pass --age-key-file'),
  });
});

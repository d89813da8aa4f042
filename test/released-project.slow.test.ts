// fixtures/released-project is a user's project as the first release left it: its output, what two commands printed,
// and its jest snapshot, which released-snapshots.test.ts checks. Nothing in it is ever regenerated.
import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { decryptFile } from '../src/output/encryption';
import { readOutputFile } from '../src/output/generated-files';
import { loadEncryption } from '../src/secrets/encryption';
import { toYaml } from '../src/yaml/stringify';
import { cli } from './support/cli';
import { publicIdentity } from './support/public-identity';
import { tempDir } from './support/temp';

const FIXTURE = join(__dirname, 'fixtures/released-project');

function bytesOf(directory) {
  const paths = readdirSync(directory, { recursive: true }).filter((path) => statSync(join(directory, path)).isFile());
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(directory, path), 'utf8')]));
}

/** Without what the migration changes: the marker's format, and the owner and ciphertext of a Secret with a kept value. */
async function contentOf(directory) {
  const encryption = await loadEncryption({ env: { SOPS_AGE_KEY: await publicIdentity() } });
  const unmigrated = async ([path, text]) => {
    if (!path.includes('/secret.')) return [path, text.replace(/^format: \d+$/m, 'format: 1')];
    const { secret } = await decryptFile(readOutputFile(path, text), encryption);
    return [path, toYaml({ ...secret, metadata: { ...secret.metadata, ownerReferences: undefined } })];
  };
  return Object.fromEntries(await Promise.all(Object.entries(bytesOf(directory)).map(unmigrated)));
}

async function copyOfProject() {
  const cwd = tempDir();
  cpSync(FIXTURE, cwd, { recursive: true });
  const env = { SOPS_AGE_KEY: await publicIdentity() };
  return { dist: join(cwd, 'dist'), run: (...args) => cli(args, { cwd, env }) };
}

let released;
beforeAll(async () => void (released = await contentOf(join(FIXTURE, 'dist'))));

test('nobody has regenerated the fixture, as "jest -u" would', () => {
  expect(
    createHash('sha256')
      .update(JSON.stringify(bytesOf(FIXTURE)))
      .digest('hex'),
  ).toBe('6b54d04c5c6d6a1dcfa79dc90fb1744e10d22f09d659878b94122b9de43dc320');
});

test.each(['synth', 'status'])(
  '%s changes nothing but an owner, and prints every field that it did',
  async (command) => {
    const { dist, run } = await copyOfProject();
    if (command === 'status') await run('synth');
    const { status, stdout } = await run(command, '--json');
    const printed = JSON.parse(stdout);
    const changes = printed.changes?.filter(
      ({ action, object }) => action !== 'recorded' && object !== 'Secret/north/books',
    );
    // The migration is a write.
    expect({ ...printed, changes, written: false }).toMatchObject(
      JSON.parse(readFileSync(join(FIXTURE, `${command}.json`), 'utf8')),
    );
    expect(status).toBe(0);
    expect(await contentOf(dist)).toEqual(released);
  },
);

test('files that are lost are written again with the same bytes', async () => {
  const { dist, run } = await copyOfProject();
  const lost = Object.keys(released).filter((path) => /^(north\/(deployment|service)|platform\/)/.test(path));
  expect(lost).toHaveLength(3);
  for (const path of lost) rmSync(join(dist, path));
  await run('synth');
  expect(await contentOf(dist)).toEqual(released);
});

test('once the pause ends, the new image arrives and the password and the selector stay', async () => {
  const { dist, run } = await copyOfProject();
  await run('resume', '--all');
  await run('synth');
  const { '.cdk8s-derive.control': _pause, ...rest } = released;
  const updated = Object.entries(rest).map(([path, text]) => [path, text.replace('shoes:1', 'shoes:2')]);
  expect(await contentOf(dist)).toEqual(Object.fromEntries(updated));
});

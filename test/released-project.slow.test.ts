// fixtures/released-project is a user's project as the first release left it: its output, what two commands printed,
// and its jest snapshot, which its own test file checks. Nothing in it is ever regenerated.
import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { cli } from './support/cli';
import { publicIdentity } from './support/public-identity';
import { tempDir } from './support/temp';

const FIXTURE = join(__dirname, 'fixtures/released-project');

function bytesOf(directory) {
  const paths = readdirSync(directory, { recursive: true }).filter((path) => statSync(join(directory, path)).isFile());
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(directory, path), 'utf8')]));
}

/** Without what the migration changes: the marker's format, and a comment in each Secret's file. */
function contentOf(directory) {
  const unmigrated = (text) => text.replace(/^# Kept keys: .*\n/m, '').replace(/^format: \d+$/m, 'format: 1');
  return Object.fromEntries(Object.entries(bytesOf(directory)).map(([path, text]) => [path, unmigrated(text)]));
}

async function copyOfProject() {
  const cwd = tempDir();
  cpSync(FIXTURE, cwd, { recursive: true });
  const env = { SOPS_AGE_KEY: await publicIdentity() };
  return { dist: join(cwd, 'dist'), run: (...args) => cli(args, { cwd, env }) };
}

const released = contentOf(join(FIXTURE, 'dist'));

test('nobody has regenerated the fixture, as "jest -u" would', () => {
  expect(
    createHash('sha256')
      .update(JSON.stringify(bytesOf(FIXTURE)))
      .digest('hex'),
  ).toBe('6b54d04c5c6d6a1dcfa79dc90fb1744e10d22f09d659878b94122b9de43dc320');
});

test.each(['synth', 'status'])('%s changes no object, and prints every field that it did', async (command) => {
  const { dist, run } = await copyOfProject();
  const { status, stdout } = await run(command, '--json');
  const printed = JSON.parse(stdout);
  const changes = printed.changes?.filter(({ action }) => action !== 'recorded');
  // The migration is a write.
  expect({ ...printed, changes, written: false }).toMatchObject(
    JSON.parse(readFileSync(join(FIXTURE, `${command}.json`), 'utf8')),
  );
  expect(status).toBe(0);
  expect(contentOf(dist)).toEqual(released);
});

test('files that are lost are written again with the same bytes', async () => {
  const { dist, run } = await copyOfProject();
  const lost = Object.keys(released).filter((path) => /^(north\/(deployment|service)|platform\/)/.test(path));
  expect(lost).toHaveLength(3);
  for (const path of lost) rmSync(join(dist, path));
  await run('synth');
  expect(contentOf(dist)).toEqual(released);
});

test('once the pause ends, the new image arrives and the password and the selector stay', async () => {
  const { dist, run } = await copyOfProject();
  await run('resume', '--all');
  await run('synth');
  const { '.cdk8s-derive.control': _pause, ...rest } = released;
  const updated = Object.entries(rest).map(([path, text]) => [path, text.replace('shoes:1', 'shoes:2')]);
  expect(contentOf(dist)).toEqual(Object.fromEntries(updated));
});

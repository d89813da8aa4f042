import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** Names the folder of a whole run of jest, so that no test file has to start a sweeper of its own. */
const SHARED = 'CDK8S_DERIVE_TEST_FOLDER';

let root = process.env[SHARED];

/** A new directory with the given files in it. It is removed when the run ends, however it ends. */
export function tempDir(files: Readonly<Record<string, string>> = {}): string {
  root ??= makeRoot();
  const dir = mkdtempSync(join(root, 'd'));
  writeFiles(dir, files);
  return dir;
}

/** A user's project. As in any that has been installed, the program keeps the compiled config in its `node_modules`. */
export function projectDir(files: Readonly<Record<string, string>>): string {
  return tempDir({ ...files, 'node_modules/.keep': '' });
}

/** Writes files by their relative paths, making folders as needed. */
export function writeFiles(dir: string, files: Readonly<Record<string, string>>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

/** What `make` returns, as JSON keeps it. The test files of a run share the result. */
export function keptForRun<T>(name: string, make: () => T): T {
  const path = join((root ??= makeRoot()), `${encodeURIComponent(name)}.json`);
  if (!existsSync(path)) renameSync(join(tempDir({ made: JSON.stringify(make()) }), 'made'), path);
  return JSON.parse(readFileSync(path, 'utf8'));
}

/** Has the processes that this one starts keep their directories in its own. */
export function shareTempRoot(): void {
  process.env[SHARED] = root ??= makeRoot();
}

function makeRoot(): string {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'derive-')));
  // Exit handlers run neither after SIGKILL nor inside jest, but a pipe always closes with the process that holds it.
  const script = 'read _; rm -rf "$0" || { sleep 1; chmod -R u+rwx "$0"; rm -rf "$0"; }';
  const sweeper = spawn('/bin/sh', ['-c', script, dir], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  sweeper.unref();
  (sweeper.stdin as Socket).unref();
  return dir;
}

// Loads the config from a bundle, so that whatever it lacks fails here and not in the pod.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DeriveError } from '../errors';
import { unpack } from './archive';
import { PROGRAM } from './bundle';
import { USE_IMAGE } from './files';

/** It exits, since a config may have started a timer. */
const SCRIPT = `require(process.argv[1]).loadConfig(process.argv[2]).then(
  () => process.exit(0),
  (error) => process.stderr.write(error.message, () => process.exit(1)),
);`;

export function checkLoading(archive: Uint8Array, workingDir: string, configFile: string): void {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'cdk8s-derive-bundle-')));
  try {
    unpack(archive, folder);
    const args = ['--eval', SCRIPT, join(folder, PROGRAM, 'config/load.js'), configFile];
    // With these, Node would find packages on this machine.
    const env = { ...process.env, NODE_PATH: undefined, NODE_OPTIONS: undefined };
    const { status, stderr } = spawnSync(process.execPath, args, {
      cwd: join(folder, workingDir),
      env,
      encoding: 'utf8',
    });
    if (status === 0) return;
    const problem = stderr.replaceAll(join(folder, workingDir), '.').trim();
    throw new DeriveError(
      `the config does not load from its bundle (${problem}); name what it reads in --include, or ${USE_IMAGE}`,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

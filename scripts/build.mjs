// Compiles the source to lib/ and makes the program executable.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { sourceHash, STAMP } from './build-stamp.mjs';

// Taken first, so that an edit during the build leaves it out of date.
const hash = sourceHash();
const { resolve } = createRequire(import.meta.url);
const args = ['--require', resolve('./optimize-late.cjs'), resolve('typescript/bin/tsc')];
const { status } = spawnSync(process.execPath, args, { stdio: 'inherit' });
// The compiler leaves the output of a source that is gone, and npm would pack it.
for (const path of existsSync('lib') ? readdirSync('lib', { recursive: true }) : []) {
  const source = path.replace(/\.(js|d\.ts)$/, '.ts');
  if (source !== path && !existsSync(source)) rmSync(`lib/${path}`);
}
if (existsSync('lib/src/cli/main.js')) chmodSync('lib/src/cli/main.js', 0o755);
if (status === 0) writeFileSync(STAMP, hash);
else rmSync(STAMP, { force: true });
process.exit(status ?? 1);

// The released version, as a baseline. It is built once from this repository's history.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, renameSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../test/support/cli';
import { tempDir } from '../test/support/temp';

const COMMIT = 'f88722b';

/** The path of its program. It lies inside `node_modules`, so it runs on the same packages as ours. */
export function releasedProgram(): string {
  const folder = join(ROOT, 'node_modules/.cache/cdk8s-derive', COMMIT);
  if (!existsSync(folder)) build(folder);
  return join(folder, 'lib/src/cli/main.js');
}

function build(folder: string): void {
  // Inside node_modules, TypeScript would take `imports/` for a library and leave it out.
  const source = tempDir();
  const archive = execFileSync('git', ['archive', COMMIT], { cwd: ROOT, maxBuffer: Infinity });
  execFileSync('tar', ['-x'], { cwd: source, input: archive });
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--noCheck', '--declaration', 'false'], { cwd: source, stdio: 'inherit' });
  unlinkSync(join(source, 'node_modules'));
  // An interrupted copy must not be taken for a finished build.
  cpSync(source, `${folder}.copying`, { recursive: true });
  renameSync(`${folder}.copying`, folder);
}

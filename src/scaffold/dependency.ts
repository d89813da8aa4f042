// How a project gets cdk8s-derive. No registry has it, so a project carries a tarball of its own.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { DeriveError, messageOf } from '../errors';
import { addFile } from '../files/new-file';
import { PACKAGE_ROOT, packageJson } from '../package';
import { KEEP_TARBALLS } from './templates';

export interface Dependency {
  /** For package.json. */
  readonly spec: string;
  /** Where the package is, from the project's folder. Undefined if it is fetched. */
  readonly path?: string;
  /** What the project has to get for that. */
  readonly files: Readonly<Record<string, string | Buffer>>;
}

/** Not "vendor", which has a meaning to Go and is often ignored by git. */
const VENDORED = 'vendored';

/** `installed` is how the project in `dir` depends on cdk8s-derive already. That stays if it leads to no place
 * outside of the project, which a clone or an image would lack. */
export function dependencyFor(installed: string | undefined, dir: string): Dependency {
  if (installed !== undefined && !installed.startsWith('git+file:')) {
    const given = /^(?:file:|link:|portal:|(?=[./~]\.?\/|\/))(.*)/.exec(installed)?.[1];
    if (given === undefined) return { spec: installed, files: {} };
    const target = resolve(dir, given);
    const isOutside = isAbsolute(given) || given.startsWith('~') || relative(dir, target).startsWith('..');
    if (!isOutside) {
      return { spec: installed, path: relative(dir, target).replaceAll(sep, '/'), files: {} };
    }
  }
  const path = `${VENDORED}/cdk8s-derive-${packageJson().version}.tgz`;
  const files: Dependency['files'] = existsSync(join(dir, path))
    ? {}
    : { [path]: packRunningCopy(), [`${VENDORED}/.gitignore`]: KEEP_TARBALLS };
  return { spec: `file:${path}`, path, files };
}

/** A tarball of the running copy. */
function packRunningCopy(): Buffer {
  // Without its scripts, since npm would run "prepare" and so try to build it again.
  const { scripts, ...manifest } = packageJson();
  const stage = mkdtempSync(join(tmpdir(), 'cdk8s-derive-'));
  try {
    for (const entry of ['LICENSE', 'README.md', ...manifest.files]) {
      const source = join(PACKAGE_ROOT, entry);
      if (existsSync(source)) copy(source, join(stage, entry));
    }
    for (const name of manifest.bundleDependencies)
      copy(dirname(require.resolve(`${name}/package.json`)), join(stage, 'node_modules', name));
    writeFileSync(join(stage, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
    execFileSync('npm', ['pack', '--loglevel=error'], {
      cwd: stage,
      stdio: 'pipe',
      shell: process.platform === 'win32',
    });
    return readFileSync(join(stage, `cdk8s-derive-${manifest.version}.tgz`));
  } catch (cause) {
    throw new DeriveError(`"npm pack" could not copy cdk8s-derive; check that npm works: ${messageOf(cause)}`, {
      cause,
    });
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

/** `cpSync` cannot read the archive in which Yarn keeps a package. */
function copy(from: string, to: string): void {
  if (!statSync(from).isDirectory()) addFile(to, readFileSync(from));
  else for (const name of readdirSync(from)) copy(join(from, name), join(to, name));
}

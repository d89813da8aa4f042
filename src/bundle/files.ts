// Whose a file is: the program's, a package's or the user's own.
import { existsSync, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { DeriveError } from '../errors';
import { PACKAGE_ROOT } from '../package';

export const USE_IMAGE = 'build an image and pass --image';

/** The folder of the installed package that has a file. A workspace's package is the user's own. */
export function packageOf(file: string): string | undefined {
  if (isWithin(join(PACKAGE_ROOT, 'lib'), file) || file === join(PACKAGE_ROOT, 'package.json')) return PACKAGE_ROOT;
  return /^.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0];
}

export function isOwn(file: string): boolean {
  return packageOf(file) === undefined;
}

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** The folders above a path, the nearest first. */
export function foldersAbove(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

/** All files in a folder but for those of the packages that are installed in it. */
export function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name === 'node_modules') return [];
    return entry.isDirectory() ? filesIn(join(folder, entry.name)) : [join(folder, entry.name)];
  });
}

export function includedFiles(given: string): string[] {
  const path = resolve(given);
  if (!existsSync(path)) throw new DeriveError(`${given} in --include does not exist; check the path`);
  if (isAbsolute(given) && !isWithin('.', path))
    throw new DeriveError(`the pod would not have ${given} at that path; include it by a path from this folder`);
  const files = lstatSync(path).isDirectory() ? filesIn(path) : [path];
  for (const file of files) {
    if (!lstatSync(file).isFile() || realpathSync(file) !== file)
      throw new DeriveError(
        `${shown(file)} in --include is a link, which may lead anywhere; put the file in its place`,
      );
    if (/^\.(env|git$|npmrc|netrc)|\.env$/.test(basename(file)) || shown(file).split('/').includes('.git'))
      throw new DeriveError(`${shown(file)} may hold secrets, and a ConfigMap is no place for them; do not include it`);
  }
  return files;
}

export function posix(path: string): string {
  return path.replaceAll(sep, '/');
}

/** As messages name it. */
export function shown(file: string): string {
  return posix(relative('.', file));
}

export function placeIn(file: string, text: string, offset: number): string {
  return `${shown(file)}:${text.slice(0, offset).split('\n').length}`;
}

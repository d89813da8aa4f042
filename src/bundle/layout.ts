// Gives each file a place in the bundle that says nothing of this machine or its package manager. A package is in
// node_modules/NAME@VERSION, and a link beside each file that imports it leads there.
import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, posix as paths, relative } from 'node:path';
import { PACKAGE_ROOT } from '../package';
import type { Entry } from './archive';
import { BIN, PROGRAM } from './bundle';
import { filesIn, foldersAbove, isOwn, isWithin, packageOf, posix } from './files';
import { START, type Module } from './imports';

export interface Layout {
  readonly packages: ReadonlyMap<string, Entry>;
  readonly project: ReadonlyMap<string, Entry>;
  readonly workingDir: string;
}

const PROJECT = 'app';
/** All that Node reads. The rest of the user's package.json may hold a token, and would restart pods for nothing. */
const LOADING_FIELDS = ['name', 'type', 'main', 'exports', 'imports'];
const READS_BESIDE_ITSELF = /\b__(dir|file)name\b|\bimport\.meta\.(url|dirname|filename)\b/;
const COMPUTES_AN_IMPORT = /\b(import|require)\((?!\s*(["'])[^"']*\2\s*\))/;
const NEVER_READ = /\.(d\.[cm]?ts|map|md)$/;

export function layOut(traced: readonly Module[], included: readonly string[], configFile: string | undefined): Layout {
  const modules = traced.filter(({ file }) => file !== START);
  const own = [...modules.map(({ file }) => file).filter(isOwn), ...included];
  const top = foldersAbove(join(process.cwd(), '-')).find((folder) => own.every((file) => isWithin(folder, file)));
  const placeOf = (path: string): string => {
    const folder = packageOf(path);
    return paths.join(folder ? homeOf(folder) : PROJECT, posix(relative(folder ?? String(top), path)));
  };
  const [packages, project] = [new Map<string, Entry>(), new Map<string, Entry>()];
  const put = (place: string, entry: Entry): unknown =>
    (place.startsWith(`${PROJECT}/`) ? project : packages).set(place, entry);

  const files = new Set([...modules.map(({ file }) => file), ...wholePackages(modules)]);
  for (const manifest of new Set([...files].flatMap((file) => manifestsOf(file, String(top))))) {
    if (isOwn(manifest)) put(placeOf(manifest), { text: JSON.stringify(loadingFieldsOf(manifest)) });
    else files.add(manifest);
  }
  for (const file of files) put(placeOf(file), codeOf(file));
  for (const file of included) put(placeOf(file), entryOf(readFileSync(file)));

  const aliases: Record<string, string[]> = {};
  for (const { file, imports } of traced) {
    // The program also loads some packages by `createRequire`, from other files than those that import them.
    const beside = packageOf(file) === PACKAGE_ROOT ? '' : paths.dirname(placeOf(file));
    for (const [specifier, target] of imports) {
      if (/^[.#]/.test(specifier) || isAbsolute(specifier)) continue;
      const [name = ''] = /^(@[^/]*\/)?[^/]*/.exec(specifier) ?? [];
      const folder = packageOf(target) ?? workspaceOf(name, file, target);
      if (folder)
        put(paths.join(beside, 'node_modules', name), { link: dirname(placeOf(join(folder, 'package.json'))) });
      else aliases[specifier] = [target];
    }
  }
  if (configFile && Object.keys(aliases).length > 0) {
    // The user's own tsconfig.json may extend others, and only its "paths" count.
    const from = (target: string): string => `./${posix(relative(dirname(configFile), target))}`;
    const named = Object.entries(aliases).map(([name, targets]) => [name, targets.map(from)] as const);
    const tsconfig = { compilerOptions: { paths: Object.fromEntries(named.sort()) } };
    put(placeOf(join(dirname(configFile), 'tsconfig.json')), { text: JSON.stringify(tsconfig) });
  }

  const workingDir = paths.join(PROJECT, posix(relative(String(top), '.')));
  put(`${workingDir}/.keep`, { text: '' });
  put(`${BIN}/cdk8s-derive`, { link: `${PROGRAM}/cli/main.js` });
  return { packages, project, workingDir };
}

const homes = new Map([[PACKAGE_ROOT, 'node_modules/cdk8s-derive']]);

function homeOf(folder: string): string {
  if (!homes.has(folder)) {
    const { name, version } = manifestAt(join(folder, 'package.json'));
    homes.set(folder, `node_modules/${String(name)}@${String(version)}`);
  }
  return String(homes.get(folder));
}

/** There is no telling which of its files such a package will ask for. */
function wholePackages(modules: readonly Module[]): string[] {
  const folders = modules
    .filter(({ file, isProgram }) => !isProgram && !isOwn(file))
    .filter(({ file }) =>
      [READS_BESIDE_ITSELF, COMPUTES_AN_IMPORT].some((each) => each.test(readFileSync(file, 'utf8'))),
    )
    .map(({ file }) => String(packageOf(file)));
  return [...new Set(folders)].flatMap(filesIn).filter((file) => !NEVER_READ.test(file));
}

/** Those that may say how a file is found and loaded. */
function manifestsOf(file: string, top: string): string[] {
  const limit = packageOf(file) ?? top;
  return foldersAbove(file)
    .filter((folder) => folder.length >= limit.length)
    .map((folder) => join(folder, 'package.json'))
    .filter((manifest) => existsSync(manifest));
}

/** The folder of the user's own that is installed under a name, if that is how `file` has found `target`. */
function workspaceOf(name: string, file: string, target: string): string | undefined {
  const link = foldersAbove(file)
    .map((folder) => join(folder, 'node_modules', name))
    .find((path) => existsSync(path));
  return link && isWithin(realpathSync(link), target) ? realpathSync(link) : undefined;
}

function manifestAt(file: string): Record<string, unknown> {
  return JSON.parse(readFileSync(file, 'utf8').trim()) as Record<string, unknown>;
}

function loadingFieldsOf(file: string): object {
  return Object.fromEntries(Object.entries(manifestAt(file)).filter(([key]) => LOADING_FIELDS.includes(key)));
}

/** Without what the checkout's line ends add, and a source map, which is large and may name the author's folders. */
function codeOf(file: string): Entry {
  const entry = entryOf(readFileSync(file));
  if (!('text' in entry) || !/\.([cm]?[jt]sx?|json)$/.test(file)) return entry;
  return { text: entry.text.replaceAll('\r\n', '\n').replace(/\n\/\/# sourceMappingURL=\S+\s*$/, '\n') };
}

function entryOf(bytes: Buffer): Entry {
  return isUtf8(bytes) ? { text: bytes.toString() } : { base64: bytes.toString('base64') };
}

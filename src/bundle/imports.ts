// Has Rolldown find every file that the program and a config import. What it makes of them is not used.
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Plugin } from 'rolldown' with { 'resolution-mode': 'import' };
import { DeriveError, messageOf } from '../errors';
import { PACKAGE_ROOT } from '../package';
import { filesIn, isOwn, packageOf, shown, USE_IMAGE } from './files';

export interface Module {
  readonly file: string;
  /** The files that it imports, by the names that it gives them. */
  readonly imports: ReadonlyMap<string, string>;
  /** Whether the program needs it, whatever the config imports. */
  readonly isProgram: boolean;
}

const SOURCE = join(PACKAGE_ROOT, 'lib/src');
/** What the program loads in ways that no bundler sees. */
const HIDDEN = ['@kubernetes/client-node/dist/config_types.js', 'cdk8s/lib/_loadurl.mjs'];
/** Stands for the entries. The layout links what it imports for all other files to find. */
export const START = join(SOURCE, 'start.js');
/** As when a config is loaded, all code gets the program's copy of these, or `instanceof` would fail. */
const ONE_COPY = /^(cdk8s|cdk8s-derive|constructs)(\/|$)|^cdk8s-plus-27$/;

export async function traceImports(configFile: string | undefined): Promise<Module[]> {
  const start = [
    ...[...programFiles(), ...HIDDEN].map((name) => `require(${JSON.stringify(name)});`),
    ...(configFile ? ["require('jiti');", `import(${JSON.stringify(configFile)});`] : []),
  ].join('\n');
  const graph = new Map<string, Map<string, string>>();
  const importsOf = (file: string): Map<string, string> => {
    const imports = graph.get(file) ?? new Map<string, string>();
    graph.set(file, imports);
    return imports;
  };
  const missing: string[] = [];

  const recorder: Plugin = {
    name: 'recorder',
    async resolveId(name, importer, { kind }) {
      if (importer === undefined) return START;
      if (isBuiltin(name) || name.startsWith('\0')) return undefined;
      const found = ONE_COPY.test(name) ? { id: require.resolve(name) } : await this.resolve(name, importer, { kind });
      if (found) {
        importsOf(importer).set(name, found.id);
        importsOf(found.id);
        return found.id;
      }
      // A package may try for what is not installed, and does without it in the pod as it does here.
      if (isOwn(importer)) missing.push(`${shown(importer)} imports ${name}`);
      return false;
    },
    load: (file) => (file === START ? start : undefined),
  };

  const { build } = await import('rolldown');
  await build({
    input: START,
    platform: 'node',
    plugins: [recorder],
    // These choose among files as Node and the config's loader do.
    resolve: {
      mainFields: ['main'],
      conditionNames: ['node', 'module-sync', 'default'],
      extensions: ['.ts', '.mts', '.cts', '.tsx', '.js', '.mjs', '.cjs', '.jsx', '.json', '.node'],
    },
    moduleTypes: { '.node': 'empty' },
    // A file may pass on a type as if it were a value.
    shimMissingExports: true,
    treeshake: false,
    write: false,
    logLevel: 'silent',
  }).catch((cause: unknown) => {
    const problem = stripVTControlCharacters(messageOf(cause)).trim();
    throw new DeriveError(`the code cannot be bundled; mend it, or ${USE_IMAGE}. ${problem}`, { cause });
  });
  if (missing.length > 0)
    throw new DeriveError(`${missing.sort()[0]}, which is not there; mend the name, or install it`);

  const program = new Set([...graph.keys()].filter((file) => packageOf(file) === PACKAGE_ROOT));
  for (const file of program) {
    for (const target of importsOf(file).values()) if (target !== configFile) program.add(target);
  }
  return [...graph.keys()].sort().map((file) => ({ file, imports: importsOf(file), isProgram: program.has(file) }));
}

/** All of it, since it starts workers and loads its commands by name. A pod makes no bundle. */
function programFiles(): string[] {
  const files = filesIn(SOURCE).filter((file) => file.endsWith('.js') && dirname(file) !== __dirname);
  return [...files, join(__dirname, 'prepare.js')];
}

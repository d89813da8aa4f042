// Runs a user's TypeScript or JavaScript, with no build step and no type check.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { DeriveError, messageOf } from '../errors';
import { userFrame } from '../stack';

const load: (name: string) => unknown = createRequire(__filename);

/** The code gets the running copy of these, wherever it is and whatever is installed beside it. */
const RUNNING_COPIES = {
  get 'cdk8s-derive'(): unknown {
    return load('../index');
  },
  get 'cdk8s-derive/generators'(): unknown {
    return load('../generators');
  },
  get cdk8s(): unknown {
    return load('cdk8s');
  },
  get 'cdk8s-plus-27'(): unknown {
    return load('cdk8s-plus-27');
  },
  get constructs(): unknown {
    return load('constructs');
  },
};

/** The exports of a file. An error names the file and line at fault. */
export async function importCode(path: string): Promise<Record<string, unknown>> {
  const { createJiti } = load('jiti') as typeof import('jiti');
  const modules = join(dirname(resolve(path)), 'node_modules');
  const options = {
    virtualModules: RUNNING_COPIES,
    // A cdk8s app compiles each file beside itself, and that JavaScript may be out of date.
    extensions: ['.ts', '.mts', '.cts', '.tsx', '.js', '.mjs', '.cjs', '.jsx'],
    // A cache saves loading the compiler. Its default place, a shared temporary folder, is one that others can write to.
    fsCache: existsSync(modules) && join(modules, '.cache/cdk8s-derive'),
  };
  let [jiti, pathsProblem] = [createJiti(__filename, options), ''];
  const tsconfigPaths = nearestTsconfig(resolve(path));
  try {
    jiti = createJiti(__filename, { ...options, tsconfigPaths });
  } catch (error) {
    // An image may lack what the file extends. That matters only to code that uses its paths.
    pathsProblem = ` (the paths in ${tsconfigPaths} are not followed: ${messageOf(error)})`;
  }
  try {
    return Object(await jiti.import(resolve(path))) as Record<string, unknown>;
  } catch (error) {
    throw new DeriveError(describe(error, path) + pathsProblem, { cause: error });
  }
}

/** jiti would start its own search from this package, and not from the user's file. */
function nearestTsconfig(path: string): string | undefined {
  const tsconfig = join(dirname(path), 'tsconfig.json');
  if (existsSync(tsconfig)) return tsconfig;
  return dirname(path) === path ? undefined : nearestTsconfig(dirname(path));
}

function describe(error: unknown, path: string): string {
  const [message = ''] = messageOf(error).split('\nRequire stack:');
  // A syntax error has its place at the end of its message, and not in its stack.
  const [, syntax, parsedAt] = /^\w*Error: (.*?)\s*\n\s*(.+:\d+):\d+$/s.exec(message) ?? [];
  const place = relative('.', parsedAt ?? userFrame(error) ?? path);
  const problem = (syntax ?? message).replace(/\s*\n\s*/g, ' ');
  const isPackage = /^Cannot find (module|package) '[^./]/.test(problem);
  return `${place}: ${problem}${isPackage ? '; install it with npm' : ''}`;
}

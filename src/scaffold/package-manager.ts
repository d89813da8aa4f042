// Which package manager a project uses, and how each is called.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { readText } from '../files/text';
import { isRecord } from '../json';
import { PackageFile } from './package-file';

export interface PackageManager {
  readonly name: 'npm' | 'pnpm' | 'yarn';
  /** Goes before the name of a dependency's program. */
  readonly exec: string;
  readonly lockfile: string;
  /** What an install reads beside the lockfile. `.npmrc` is not among them, since it may hold a token. */
  readonly settings: readonly string[];
  /** How an image installs from the lockfile and without one, and the flags for no dev packages and no scripts. */
  readonly image: Readonly<Record<'locked' | 'unlocked' | 'noDev' | 'noScripts', string>>;
}

export const NPM: PackageManager = {
  name: 'npm',
  exec: 'npx',
  lockfile: 'package-lock.json',
  settings: [],
  image: { locked: 'npm ci', unlocked: 'npm install', noDev: '--omit=dev', noScripts: '--ignore-scripts' },
};

const PNPM: PackageManager = {
  name: 'pnpm',
  exec: 'pnpm exec',
  lockfile: 'pnpm-lock.yaml',
  settings: ['pnpm-workspace.yaml', '.pnpmfile.cjs', '.pnpmfile.mjs', 'patches'],
  image: {
    locked: 'corepack pnpm install --frozen-lockfile',
    unlocked: 'corepack pnpm install',
    noDev: '--prod',
    noScripts: '--ignore-scripts',
  },
};

const YARN_CLASSIC: PackageManager = {
  name: 'yarn',
  exec: 'yarn --silent',
  lockfile: 'yarn.lock',
  settings: [],
  image: {
    locked: 'corepack yarn install --frozen-lockfile',
    unlocked: 'corepack yarn install',
    noDev: '--production',
    noScripts: '--ignore-scripts',
  },
};

/** The pod starts the program without yarn, so it needs node_modules. */
const BERRY_INSTALL = 'YARN_NODE_LINKER=node-modules corepack yarn install';

const YARN_BERRY: PackageManager = {
  name: 'yarn',
  exec: 'yarn',
  lockfile: 'yarn.lock',
  settings: ['.yarnrc.yml', '.yarn/releases', '.yarn/plugins', '.yarn/patches'],
  image: { locked: `${BERRY_INSTALL} --immutable`, unlocked: BERRY_INSTALL, noDev: '', noScripts: '--mode=skip-build' },
};

export interface Setup {
  readonly manager: PackageManager;
  /** The folder with the lockfile: the project's own, or the root of its workspace. */
  readonly root: string;
  readonly inWorkspace: boolean;
  /** Yarn's Plug'n'Play, which has no node_modules. */
  readonly plugAndPlay: boolean;
}

/** `agent` is how the package manager that has started this process names itself. It decides for a new project. */
export function setupOf(dir: string, agent = ''): Setup {
  const own = resolve(dir);
  const root = namedIn(own) ? own : (workspaceAbove(own) ?? own);
  const named = namedIn(root) ?? agent;
  const manager = /^yarn[@/]1\./.test(named)
    ? YARN_CLASSIC
    : ([PNPM, YARN_BERRY].find(({ name }) => named.startsWith(name)) ?? NPM);
  const plugAndPlay =
    manager === YARN_BERRY && !/^nodeLinker:\W*(node-modules|pnpm)/m.test(textIn(root, '.yarnrc.yml'));
  return { manager, root, inWorkspace: root !== own, plugAndPlay };
}

/** The manager that a folder declares, or has files of, in the form of the field "packageManager". */
function namedIn(dir: string): string | undefined {
  const project = new PackageFile(join(dir, 'package.json'));
  const declared = project.field('packageManager');
  if (typeof declared === 'string') return declared;
  const has = (name: string): boolean => existsSync(join(dir, name));
  if (has(PNPM.lockfile) || has('pnpm-workspace.yaml')) return 'pnpm';
  if (has('.yarnrc.yml') || textIn(dir, 'yarn.lock').includes('\n__metadata:')) return 'yarn';
  if (has('yarn.lock')) return 'yarn@1.';
  if (has(NPM.lockfile)) return 'npm';
  const engines = project.field('devEngines');
  const [engine]: unknown[] = isRecord(engines) ? [engines.packageManager].flat() : [];
  return isRecord(engine) ? `${String(engine.name)}@${String(engine.version).replace(/^\D+/, '')}` : undefined;
}

function workspaceAbove(dir: string): string | undefined {
  const parent = dirname(dir);
  if (parent === dir) return undefined;
  const isRoot =
    existsSync(join(parent, 'pnpm-workspace.yaml')) || /"workspaces"\s*:/.test(textIn(parent, 'package.json'));
  return isRoot ? parent : workspaceAbove(parent);
}

export function textIn(dir: string, path: string): string {
  return existsSync(join(dir, path)) ? readText(join(dir, path)) : '';
}

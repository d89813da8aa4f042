// Chooses the files of a project that its image gets. They are named one by one, so that no key gets in by accident.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Dependency } from './dependency';
import type { Setup } from './package-manager';
import type { ImageInstall } from './templates';

const CODE = /\.[cm]?[jt]s$/;
/** Packages, output, and what serves only tests and tools. A name with a space or a wildcard would break COPY. */
const LEFT_OUT =
  /^(node_modules|dist|derived|coverage|fixtures|vendor(ed)?|tests?|__\w+__)$|^(\.|jest\.|vite(st)?\.|eslint\.)|\.(test|check|spec|d)\.|[^\w.@+-]/;

/** The top-level files and folders that hold code or a Helm chart, and so may be what a generator imports or renders. */
export function codeIn(dir: string): string[] {
  return (existsSync(dir) ? readdirSync(dir, { withFileTypes: true }) : [])
    .filter(({ name }) => !LEFT_OUT.test(name))
    .filter((entry) =>
      entry.isDirectory() ? holdsCode(join(dir, entry.name)) : entry.isFile() && CODE.test(entry.name),
    )
    .map(({ name }) => name)
    .sort();
}

function holdsCode(folder: string): boolean {
  return existsSync(join(folder, 'Chart.yaml')) || codeIn(folder).length > 0;
}

/** How the image gets its packages. A workspace keeps its lockfile where the build cannot reach it. */
export function imageInstall(setup: Setup, { path }: Dependency, needsDev: boolean): ImageInstall {
  const { manager, root, inWorkspace } = setup;
  const { locked, unlocked, noDev, noScripts } = manager.image;
  const own = [manager.lockfile, ...manager.settings.filter((each) => existsSync(join(root, each)))];
  // From a git URL, the package is built by a script.
  const words = [inWorkspace ? unlocked : locked, !needsDev && noDev, path && noScripts];
  return {
    files: ['package.json', ...(inWorkspace ? [] : own), ...(path ? [path] : [])],
    command: words.filter(Boolean).join(' '),
  };
}

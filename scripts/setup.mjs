// Makes a checkout ready to run: installs and builds, each only when it is out of date. --no-build only installs.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isBuilt } from './build-stamp.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** "npm pack --dry-run" runs this script too, and hands its flag down through the environment. */
const NPM_FLAGS = ['--include=dev', '--ignore-scripts', '--no-dry-run', '--no-audit', '--no-fund'];
/** npm's record of what it has installed, which it writes last. */
const INSTALLED = 'node_modules/.package-lock.json';

/** Its output goes to standard error, since standard output belongs to the command that follows. */
function run(what, command, args) {
  console.error(`${what}...`);
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`${what} failed: ${error?.message ?? 'see above'}.`);
  process.exit(status ?? 1);
}

function isInstalled() {
  if (!existsSync(INSTALLED)) return false;
  const [locked, installed] = ['package-lock.json', INSTALLED].map((file) => JSON.parse(readFileSync(file)).packages);
  return Object.entries(locked).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

/**
 * cdk8s-plus-27 has its release tool, "backport", as an optional dependency: 190 packages, and an install script over
 * which "pnpm add" fails. So the package bundles cdk8s-plus-27 without that line. In this checkout, "overrides" in
 * package.json puts in its place a package that npm skips, since it is for another platform.
 */
function dropBackport() {
  const file = 'node_modules/cdk8s-plus-27/package.json';
  const { optionalDependencies, ...manifest } = JSON.parse(readFileSync(file));
  if (optionalDependencies) writeFileSync(file, `${JSON.stringify(manifest, null, 2)}\n`);
}

// "npm ci" starts by deleting node_modules, from under whatever else is running, so it is for the first time only.
if (!existsSync('node_modules')) run('Installing dependencies', 'npm', ['ci', ...NPM_FLAGS]);
else if (!isInstalled()) run('Updating dependencies', 'npm', ['install', '--no-save', ...NPM_FLAGS]);
dropBackport();

if (!process.argv.includes('--no-build') && !isBuilt()) run('Building', process.execPath, ['scripts/build.mjs']);

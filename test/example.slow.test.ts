// The README's first command, and the cdk8s CLI, in a copy of this checkout.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './support/cli';
import { git } from './support/git';
import { tempDir } from './support/temp';

const IGNORED = [
  'dist/shop/secret.blue-dev.yaml',
  'dist/shop/secret.edge-kube-vip-cloud-provider-data-values.yaml',
  'examples/throw-away/age.key',
  'examples/throw-away/kamaji-secrets.json',
];

const dir = tempDir();
const run = (command, ...args) => execFileSync(command, args, { cwd: dir, encoding: 'utf8', stdio: 'pipe' });
const cdk8sSynth = () => run('node_modules/.bin/cdk8s', 'synth', '--no-check-upgrade');
const ignoredTexts = () => IGNORED.map((path) => readFileSync(join(dir, path), 'utf8'));

beforeAll(() => {
  const folders = ['dist', 'examples', 'imports', 'scripts', 'src'];
  const tracked = git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ...folders);
  const files = ['.gitignore', 'cdk8s.yaml', 'package.json', 'package-lock.json', 'tsconfig.json'];
  for (const path of [...tracked.split('\0').filter(Boolean), ...files, 'lib']) {
    cpSync(join(ROOT, path), join(dir, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  git(dir, 'init', '--quiet');
  git(dir, 'add', '--all');
  git(dir, 'commit', '--quiet', '--message', 'Clone');
});

test('npm start makes its keys, shows the Secrets encrypted, and leaves git status clean', () => {
  const printed = run('npm', 'start');

  expect(printed).toMatch(/secret\.blue-dev\.yaml\n +value: ENC\[AES256_GCM,/);
  expect(printed).toContain('Objects: 2 added.');
  expect(git(dir, 'status', '--porcelain')).toBe('');
  const ignored = git(dir, 'ls-files', '--others', '--ignored', '--exclude-standard', 'dist', 'examples');
  expect(ignored.trim().split('\n')).toEqual(IGNORED);
});

test('a second run changes nothing', () => {
  const before = ignoredTexts();

  expect(run('npm', 'start')).toContain('dist is up to date.');
  expect(ignoredTexts()).toEqual(before);
});

test('npm start and cdk8s synth regenerate the committed output', () => {
  const committed = git(dir, 'rev-parse', 'HEAD').trim();
  git(dir, 'rm', '-r', '--quiet', 'dist', 'examples/cdk8s-app/dist');
  git(dir, 'commit', '--quiet', '--message', 'Remove the output');
  run('npm', 'start');
  cdk8sSynth();

  git(dir, 'add', '--all');
  expect(git(dir, 'diff', '--cached', committed)).toBe('');
});

test('committed ciphertext keeps its bytes, though dist/ has been emptied, as cdk8s synth does', () => {
  git(dir, 'add', '--force', 'dist');
  git(dir, 'commit', '--quiet', '--message', 'Commit the Secrets, as a real project does');
  const before = ignoredTexts();
  rmSync(join(dir, 'dist'), { recursive: true });
  run('env', 'CDK8S_OUTDIR=dist', 'npm', 'start');

  expect(ignoredTexts()).toEqual(before);
  expect(git(dir, 'status', '--porcelain')).toBe('');
});

test('npm pack installs and builds in a clone that has no node_modules', () => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const devDependencies = { typescript: `file:${join(ROOT, 'node_modules/typescript')}`, 'cdk8s-plus-27': 'file:plus' };
  const compilerOptions = { rootDir: '.', outDir: 'lib', lib: ['es5'], types: [], skipLibCheck: true };
  const cwd = tempDir({
    'package.json': JSON.stringify({ name: 'small', version: '1.0.0', files: ['lib'], scripts, devDependencies }),
    'tsconfig.json': JSON.stringify({ compilerOptions, include: ['src'] }),
    'plus/package.json': '{ "name": "cdk8s-plus-27", "version": "1.0.0" }',
    'src/main.ts': 'export {};',
    'imports/kinds.ts': 'export {};',
  });
  cpSync(join(ROOT, 'scripts'), join(cwd, 'scripts'), { recursive: true });
  const npm = (...args) => execFileSync('npm', [...args, '--offline'], { cwd, encoding: 'utf8', stdio: 'pipe' });
  npm('install', '--package-lock-only', '--ignore-scripts');

  const [{ files }] = JSON.parse(npm('pack', '--dry-run', '--json'));
  expect(files.map(({ path }) => path)).toContain('lib/src/main.js');
});

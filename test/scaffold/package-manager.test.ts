import { join } from 'node:path';
import { dependencyFor } from '../../src/scaffold/dependency';
import { imageInstall } from '../../src/scaffold/image-files';
import { setupOf } from '../../src/scaffold/package-manager';
import { fitTsconfig } from '../../src/scaffold/tsconfig';
import { packageJson } from '../../src/package';
import { tempDir } from '../support/temp';

const TARBALL = { spec: 'file:a.tgz', path: 'a.tgz', files: {} };
const BERRY = 'corepack yarn install --immutable';
const json = (fields) => ({ 'package.json': JSON.stringify(fields) });

test.each([
  [{}, undefined, 'npm ci', ['package-lock.json']],
  [{}, 'pnpm/10.1.0 npm/? node/v24.0.0', 'pnpm install', ['pnpm-lock.yaml']],
  [{}, 'yarn/1.22.22 npm/?', 'yarn install --frozen-lockfile', ['yarn.lock']],
  [{ 'package-lock.json': '' }, 'pnpm/10.1.0', 'npm ci', ['package-lock.json']],
  [
    { 'pnpm-workspace.yaml': '', '.npmrc': 'token' },
    'npm/11',
    'pnpm install',
    ['pnpm-lock.yaml', 'pnpm-workspace.yaml'],
  ],
  [json({ devEngines: { packageManager: { name: 'pnpm' } } }), 'npm/11', 'pnpm install', ['pnpm-lock.yaml']],
  [{ 'yarn.lock': '' }, 'npm/11', 'yarn install --frozen-lockfile', ['yarn.lock']],
  [{ 'yarn.lock': '\n__metadata:\n' }, 'npm/11', BERRY, ['yarn.lock']],
  [{ ...json({ packageManager: 'yarn@4.9.0' }), 'yarn.lock': '' }, 'npm/11', BERRY, ['yarn.lock']],
  [{ '.yarnrc.yml': '', '.yarn/releases/y.cjs': '' }, '', BERRY, ['yarn.lock', '.yarnrc.yml', '.yarn/releases']],
])('the image of %j, started by %s, installs with %s', (files, agent, command, copied) => {
  expect(imageInstall(setupOf(tempDir(files), agent), TARBALL, false)).toEqual({
    command: expect.stringContaining(command),
    files: ['package.json', ...copied, 'a.tgz'],
  });
});

test("a member of a workspace has the workspace's manager, and its image copies no lockfile", () => {
  const member = join(tempDir({ 'pnpm-workspace.yaml': '', 'pnpm-lock.yaml': '' }), 'packages/new');
  expect(imageInstall(setupOf(member), TARBALL, true)).toEqual({
    command: 'corepack pnpm install --ignore-scripts',
    files: ['package.json', 'a.tgz'],
  });
});

describe('the dependency on cdk8s-derive', () => {
  const copy = `vendored/cdk8s-derive-${packageJson().version}.tgz`;

  test.each(['file:../a.tgz', '/a.tgz', '~/a.tgz', 'link:../a', 'git+file:///a'])('%s becomes the copy', (spec) => {
    expect(dependencyFor(spec, tempDir({ [copy]: '' })).spec).toBe(`file:${copy}`);
  });

  test.each(['file:vendor/a.tgz', './a.tgz', 'git+https://example.com/a.git', '~2.0.0', 'workspace:*'])(
    '%s stays',
    (spec) => {
      expect(dependencyFor(spec, tempDir())).toMatchObject({ spec, files: {} });
    },
  );
});

test.each([
  ['{"compilerOptions":{}}', '{"compilerOptions":{"skipLibCheck": true}}'],
  ['{"compilerOptions":{ /* "outDir": "a" */ }}', '{"compilerOptions":{"skipLibCheck": true /* "outDir": "a" */ }}'],
  ['{"compilerOptions":{"rootDir":"a"},"exclude":["b"]}', '{"compilerOptions":{"rootDir":"a"},"exclude":["ours","b"]}'],
  ['{\n\t"compilerOptions":{"outDir":"a"}}', '{\n\t"exclude": ["ours", "a"],\n\t"compilerOptions":{"outDir":"a"}}'],
  ['{"compilerOptions":{"outDir":"a"},"include":["src/**/*"]}', undefined],
  ['{"compilerOptions":{"skipLibCheck":false}}', undefined],
])('fits the tsconfig.json %j, once', (text, expected) => {
  const fitted = fitTsconfig(text, ['ours']);
  expect([fitted, fitTsconfig(fitted, ['ours'])]).toEqual([expected ?? text, expected ?? text]);
});

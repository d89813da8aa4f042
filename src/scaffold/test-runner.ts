// How a project runs its generators' tests, without changing which tests its own runner finds.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { packageJson } from '../package';
import type { PackageFile } from './package-file';
import { textIn } from './package-manager';
import { jestModule, VITEST_CONFIG } from './templates';

export interface TestRunner {
  /** Where `test` and `expect` come from. */
  readonly module: string;
  /** What the name of a test file ends in. */
  readonly ending: string;
  readonly command: string;
  /** The first line of a snapshot file. Each runner insists on its own. */
  readonly snapshotHeader: string;
  readonly files: Readonly<Record<string, string>>;
  readonly devDependencies: Readonly<Record<string, string | undefined>>;
}

const EXTENSIONS = ['js', 'ts', 'mjs', 'mts', 'cjs', 'cts', 'json'];
/** Jest 29 and 30 both bring Babel 7. Unlike ts-jest, it needs nothing of the project's TypeScript. */
const BABEL = {
  '@babel/core': '^7.26.0',
  '@babel/preset-typescript': '^7.26.0',
  '@babel/plugin-transform-modules-commonjs': '^7.26.0',
};
const PATHS_READER = { 'get-tsconfig': '^4.10.0' };

export function testRunnerFor(dir: string, project: PackageFile): TestRunner {
  const hasConfig = (tool: string): boolean =>
    EXTENSIONS.some((each) => existsSync(join(dir, `${tool}.config.${each}`)));
  if (project.dependency('vitest') && !project.dependency('jest'))
    return vitest(hasConfig('vitest') || hasConfig('vite'));

  const hasTests =
    hasConfig('jest') || Boolean(project.field('jest') ?? project.dependency('jest') ?? project.script('test'));
  const isOurs = textIn(dir, 'jest.config.cjs').includes('<rootDir>/generators');
  return jest(dir, project, hasTests && !isOurs);
}

/** A config of the project's may look for tests elsewhere, or run them in a browser. */
function vitest(hasConfig: boolean): TestRunner {
  const config = 'vitest.generators.mjs';
  return {
    module: 'vitest',
    ending: hasConfig ? '.check.ts' : '.test.ts',
    command: hasConfig ? `vitest run --config ${config}` : 'vitest run',
    snapshotHeader: '// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html',
    files: hasConfig ? { [config]: VITEST_CONFIG } : {},
    devDependencies: {},
  };
}

/** Beside other tests, it uses names that their runner does not pick up, since that may not know TypeScript. */
function jest(dir: string, project: PackageFile, besideOthers: boolean): TestRunner {
  const config = besideOthers ? 'jest.generators.cjs' : 'jest.config.cjs';
  const version = project.dependency('jest')?.spec ?? packageJson().devDependencies.jest;
  const major = Number(/\d+/.exec(version ?? '')?.[0]);
  const link = major < 30 ? 'goo.gl/fbAQLP' : 'jestjs.io/docs/snapshot-testing';
  const hasPaths = textIn(dir, 'tsconfig.json').includes('"paths"');
  const needed = { '@jest/globals': version, jest: version, ...BABEL, ...(hasPaths && PATHS_READER) };
  return {
    module: '@jest/globals',
    ending: besideOthers ? '.check.ts' : '.test.ts',
    command: besideOthers ? `jest --config ${config}` : 'jest',
    snapshotHeader: `// Jest Snapshot v1, https://${link}`,
    files: { [config]: jestModule(hasPaths) },
    devDependencies: existsSync(join(dir, config)) ? {} : needed,
  };
}

// The package as users get it, in folders outside the checkout. It is built from a copy, so lib/ is left alone.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ROOT } from '../support/cli';
import { git } from '../support/git';
import { gitlab } from '../support/pipelines';
import { shell } from '../support/shell';
import { tempDir, writeFiles } from '../support/temp';

const TIMEOUT_MS = 1_500_000;
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const filesIn = (dir: string) => shell(dir, 'find . -type f -not -path "./node_modules/*" | cut -c3- | sort');
const { version, devDependencies, bundleDependencies } = JSON.parse(read(ROOT, 'package.json'));
const TOOLS = ['jest', 'ts-jest', 'typescript', '@types/jest', '@types/node'];

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

/** A repository with the checkout's files as they are now. */
const copy = once(async () => {
  const dir = tempDir();
  const paths = git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const path of paths) if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(dir, path));
  git(dir, 'init', '--quiet');
  git(dir, 'add', '--all');
  git(dir, 'commit', '--quiet', '--message', 'Copy');
  mkdirSync(join(dir, 'node_modules'));
  for (const name of readdirSync(join(ROOT, 'node_modules'))) {
    const [from, to] = [ROOT, dir].map((each) => join(each, 'node_modules', name));
    // Through a link, npm would pack it without its own dependencies.
    if (bundleDependencies.includes(name)) cpSync(from, to, { recursive: true });
    else symlinkSync(from, to);
  }
  return dir;
});

const tarball = once(async () => {
  const dir = await copy();
  // With the compiler's records, the build has little to do. The install from git builds from nothing.
  cpSync(join(ROOT, 'lib'), join(dir, 'lib'), { recursive: true, filter: (path) => !path.endsWith('.source-hash') });
  const modules = relative(join(dir, 'lib'), realpathSync(join(ROOT, 'node_modules')));
  writeFiles(dir, {
    'lib/.tsbuildinfo': read(ROOT, 'lib/.tsbuildinfo').replaceAll('"../node_modules/', `"${modules}/`),
    'lib/src/stale.js': '// Its source is gone.',
    'examples/throw-away/age.key': 'As "npm start" leaves.',
  });
  await shell(dir, 'npm pack');
  return join(dir, `cdk8s-derive-${version}.tgz`);
});

async function install(type: string, spec: string, dir = tempDir()) {
  const tools = Object.fromEntries(TOOLS.map((name) => [name, devDependencies[name]]));
  writeFiles(dir, { 'package.json': JSON.stringify({ type, devDependencies: tools }) });
  await shell(dir, 'npm install "$SPEC"', { SPEC: spec });
  return dir;
}

const fromTarball = once(async () => install('commonjs', await tarball()));

/** It starts with the other's dependencies, so that npm has only our package to get. */
const fromGit = once(async () => {
  const dir = tempDir();
  await shell(
    dir,
    'cp -a "$OTHER/node_modules" .; rm -r node_modules/{cdk8s-derive,.bin/cdk8s-derive,.package-lock.json}',
    {
      OTHER: await fromTarball(),
    },
  );
  return install('module', `git+file://${await copy()}`, dir);
});

/** Carries out the steps of a project's Dockerfile that do not depend on the base image, and runs what they give. */
async function expectWorkingImage(project: string) {
  const app = tempDir();
  for (const [, instruction, rest] of read(project, 'Dockerfile').matchAll(/^(COPY|RUN(?= npm)) (.*)$/gm)) {
    if (instruction === 'RUN') {
      await shell(app, rest);
      continue;
    }
    const sources = rest.split(' ');
    const target = sources.pop()!;
    for (const each of sources)
      cpSync(join(project, each), join(app, target === './' ? each : target), { recursive: true });
  }
  const output = await shell(app, `node_modules/.bin/cdk8s-derive synth --from ${project}/fixtures`);
  expect(output).toContain('Sources: 1 generated');
  expect(existsSync(join(app, 'node_modules/jest'))).toBe(false);
}

const GENERATOR = `
import { ConfigMap, defineGenerator, Service } from 'cdk8s-derive';
import { builtInGenerators } from 'cdk8s-derive/generators';
import { derive } from 'cdk8s-derive/testing';
import { ApiObject } from 'cdk8s';

const ports = defineGenerator({
  name: 'ports',
  for: Service,
  creates: [ConfigMap],
  synth(scope, { metadata: { name }, spec }) {
    // @ts-expect-error This line would pass if the types had not resolved.
    void spec?.nonsense;
    new ApiObject(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { port: String(spec?.ports?.[0]?.port) } });
  },
});

test('derives', async () => {
  const derived = await derive(ports, { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports: [{ port: 80 }] } });
  expect(derived.get(ConfigMap, 'web')?.data).toEqual({ port: '80' });
  expect(builtInGenerators().map(({ name }) => name)).toContain('strategy');
});
`;

const check = (name: string, body: () => Promise<void>) => test.concurrent(name, body, TIMEOUT_MS);

check('the tutorial works as written', async () => {
  const PACKAGE = await tarball();
  const blocks = [...read(ROOT, 'docs/tutorial.md').matchAll(/^```(\w+)\n(.*?)^```$/gms)];
  let [cwd, printed] = [tempDir(), ''];
  for (const [, language, text] of blocks) {
    if (language === 'sh') {
      printed = await shell(cwd, `${text}echo; pwd`, { PACKAGE, CI: 'true' });
      cwd = printed.trimEnd().split('\n').at(-1)!;
    } else if (language === 'text') {
      expect(printed).toContain(text);
    } else if (language !== 'console') {
      writeFiles(cwd, { [/^(?:#|\/\/) (\S+)\n/.exec(text)![1]]: text });
    }
  }
  expect(printed).toContain('Tests:       3 passed');
  const copies = await shell(cwd, 'npm ls --all --parseable');
  expect(copies.match(/node_modules\/(cdk8s|constructs|@octokit\/.*)$/gm)).toEqual([
    'node_modules/cdk8s',
    'node_modules/constructs',
  ]);
  await expectWorkingImage(cwd);
});

check("pnpm, ESM and vitest: the pipeline's commands pass in a clone, with the tarball gone", async () => {
  const dir = tempDir({ 'app/package.json': '{ "type": "module", "scripts": { "test": "vitest run" } }' });
  cpSync(await tarball(), join(dir, 'package.tgz'));
  // These versions of pnpm and vitest still run on Node 20.
  await shell(dir, 'npm install --prefix tools pnpm@10');
  const PATH = `${dir}/tools/node_modules/.bin:${process.env.PATH}`;
  // As later versions do by default, it fails for a dependency that has an install script.
  const env = { PATH, npm_config_strict_dep_builds: 'true' };
  const steps =
    'pnpm add -D vitest@4; pnpm add ../package.tgz; pnpm exec cdk8s-derive init; pnpm install --no-frozen-lockfile; pnpm run synth';
  const app = join(dir, 'app');
  await shell(app, steps, env);
  writeFiles(app, { '.gitignore': 'node_modules\n*.tgz\n' });
  git(app, 'init', '--quiet');
  git(app, 'add', '--all');
  git(app, 'commit', '--quiet', '--message', 'Start');
  const clone = tempDir();
  git(clone, 'clone', '--quiet', app, '.');
  for (const path of [app, join(dir, 'package.tgz')]) rmSync(path, { recursive: true });

  const variables = {
    ...gitlab.variables,
    ...env,
    CI: 'true',
    NO_COLOR: '1',
    INSTALL: 'pnpm install --frozen-lockfile',
  };
  expect(await shell(clone, gitlab.check.script.join('\n'), variables)).toMatch(/Tests +2 passed/);
  const manifests = 'pnpm exec cdk8s-derive manifests --repo git@example.com:a/b.git | grep "^#"';
  expect(await shell(clone, manifests, env)).toContain('these files of yours: cdk8s-derive.config.ts, generators/');
});

/** A folder of its own, which finds the project's node_modules above it. */
async function folder(project: () => Promise<string>, name: string, files: Record<string, string> = {}) {
  const dir = join(await project(), name);
  mkdirSync(dir);
  writeFiles(dir, files);
  return dir;
}

describe.each([
  ['a git URL, in an ESM package', fromGit],
  ['the tarball, in a CommonJS package', fromTarball],
])('installed from %s', (_, project) => {
  check('the program runs the main job', async () => {
    const dir = await folder(project, 'main');
    await shell(dir, `../node_modules/.bin/cdk8s-derive synth --from ${ROOT}/examples/resources --plaintext-secrets`);
    const written = await filesIn(join(dir, 'dist'));
    for (const kind of ['service', 'virtualservice', 'secret']) expect(written).toContain(`/${kind}.`);
  });

  check('the built-in generators have an entry of their own, under import and require', async () => {
    const print = 'console.log(entry.builtInGenerators().length, entry.builtInGenerators === root.builtInGenerators);';
    const dir = await folder(project, 'entry', {
      'a.mjs': `import * as entry from 'cdk8s-derive/generators'; import * as root from 'cdk8s-derive'; ${print}`,
      'b.cjs': `const entry = require('cdk8s-derive/generators'), root = require('cdk8s-derive'); ${print}`,
    });
    expect(await shell(dir, 'node a.mjs; node b.cjs')).toBe('5 true\n5 true\n');
  });

  check('it holds only what users need', async () => {
    const files = (await filesIn(join(await project(), 'node_modules/cdk8s-derive'))).trim().split('\n');
    const compiled = files.filter((file) => /^lib\/(src|imports)\//.test(file));
    const others = files.filter((file) => !compiled.includes(file) && !/^(deploy|docs|examples)\//.test(file));
    expect(others.filter((file) => file !== 'README.md')).toEqual(['CHANGELOG.md', 'LICENSE', 'package.json']);
    expect(files).toEqual(expect.arrayContaining(['docs/tutorial.md', 'examples/web-app/web-app.ts']));
    expect(files.filter((file) => file.includes('throw-away'))).toEqual([]);
    expect(files.some((file) => file.startsWith('deploy/'))).toBe(existsSync(join(await copy(), 'deploy')));
    const sources = await copy();
    const sourceOf = (file: string) => join(sources, file.slice('lib/'.length).replace(/\.(js|d\.ts)$/, '.ts'));
    expect(compiled.filter((file) => !existsSync(sourceOf(file)))).toEqual([]);
  });
});

// Each of these sets its own module system, and both ways to install give the same files.
describe('the installed package', () => {
  check('has the same code from a git URL as from the tarball', async () => {
    // After an incremental build, a declaration may list the members of a union in another order.
    const sums = 'find lib -type f -exec cksum {} + | sed "/\\.d\\.ts$/s/^[0-9]*/-/" | sort -k 3';
    const code = async (project: () => Promise<string>) =>
      shell(join(await project(), 'node_modules/cdk8s-derive'), sums);
    expect(await code(fromGit)).toBe(await code(fromTarball));
  });

  check('types resolve under import and require, with node16, bundler and node10 resolution', async () => {
    const dir = await folder(fromTarball, 'types', { 'a.mts': GENERATOR, 'b.cts': GENERATOR, 'c.ts': GENERATOR });
    const tsc = '../node_modules/.bin/tsc --noEmit --strict --skipLibCheck --target es2022 --types node,jest';
    await shell(dir, `${tsc} --module node16 a.mts b.cts`);
    await shell(dir, `${tsc} --module preserve --moduleResolution bundler a.mts b.cts`);
    await shell(dir, `${tsc} --module commonjs --moduleResolution node10 c.ts`);
  });

  check('the kit works in a plain ts-jest project, CommonJS and ESM', async () => {
    for (const [type, preset, module, flags] of [
      ['commonjs', 'ts-jest', 'commonjs', ''],
      ['module', 'ts-jest/presets/default-esm', 'es2022', '--experimental-vm-modules'],
    ]) {
      const dir = await folder(fromTarball, type, {
        'package.json': JSON.stringify({ type, jest: { preset } }),
        'tsconfig.json': JSON.stringify({ compilerOptions: { module, target: 'es2022', isolatedModules: true } }),
        'kit.test.ts': `${GENERATOR}\ntest('is ${type}', () => expect(typeof module === 'object').toBe(${type === 'commonjs'}));`,
      });
      expect(await shell(dir, `node ${flags} ../node_modules/jest/bin/jest.js -i`)).toContain('2 passed');
    }
  });
});

describe.each([
  ['an ESM package', fromGit],
  ['a CommonJS package', fromTarball],
])('init in %s', (_, project) => {
  // It runs npm install in the shared project, so it comes after all that is concurrent.
  test(
    'depends on a copy of its own, and its test and synth pass at once',
    async () => {
      const dir = await project();
      const steps = 'npx cdk8s-derive init; npm install; npm test; npm run synth';
      const output = await shell(dir, steps, { CI: 'true' });
      const resolved = `"file:vendored/cdk8s-derive-${version}.tgz"`;
      expect(read(dir, 'package-lock.json').match(/"(git\+)?file:.*"/g)).toEqual([resolved, resolved]);
      expect(output).toContain('Snapshots:   1 passed');
      expect(readdirSync(join(dir, 'dist/shop'))).toEqual(['poddisruptionbudget.web.yaml']);
      if (project === fromTarball) await expectWorkingImage(dir);
    },
    TIMEOUT_MS,
  );
});

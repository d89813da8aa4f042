import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { shell, typeCheck } from '../support/shell';
import { tempDir, writeFiles } from '../support/temp';
import { hasUpstream, readObjects, upstreamPath } from '../support/upstream';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const INSTALLED = { dependencies: { 'cdk8s-derive': 'git+https://example.com/cdk8s-derive.git' } };
const project = (files = {}) => tempDir({ 'package.json': JSON.stringify(INSTALLED), ...files });

function crd(kind: string, openAPIV3Schema?: object): string {
  const versions = [
    { name: 'v0', served: false, storage: false },
    { name: 'v1', served: true, storage: true, schema: openAPIV3Schema && { openAPIV3Schema } },
  ];
  const spec = { group: 'example.com', scope: 'Namespaced', names: { kind, plural: 'things' }, versions };
  const metadata = { name: 'things.example.com' };
  return JSON.stringify({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec });
}

const object = (properties: object, rest = {}) => ({ type: 'object', properties, ...rest });
const strings = { type: 'array', items: { type: 'string' } };

test('adds to an existing package, and overwrites nothing', async () => {
  const scripts = { test: 'mocha', synth: 'cdk8s synth' };
  const theirs = {
    Dockerfile: 'FROM scratch\n',
    'tsconfig.json': '{ "compilerOptions": { "outDir": "dist" }, "include": ["src"] }',
    'jest.config.js': 'export default {};',
    'cdk8s-derive.config.mjs': 'export default { generators: [] };',
  };
  const before = { type: 'module', scripts, ...INSTALLED, devDependencies: { jest: '^30.0.0', constructs: '10.4.2' } };
  const dir = tempDir({ ...theirs, 'package.json': JSON.stringify(before, null, '\t') });

  const { status, stdout } = await call(['init'], { cwd: dir });
  expect(status).toBe(0);
  for (const [path, text] of Object.entries(theirs)) expect(read(dir, path)).toBe(text);
  expect(read(dir, 'package.json')).toContain('\n\t"type"');
  const after = JSON.parse(read(dir, 'package.json'));
  expect(after).toMatchObject(before);
  expect(after.dependencies.constructs).toBeUndefined();
  expect(after.scripts['test:generators']).toBe('jest --config jest.generators.cjs');
  expect(after.scripts['synth:generators']).toContain('--out derived');
  expect(stdout).toContain('add disruptionBudget, from ./generators/disruption-budget, to "generators"');
  expect(stdout).toContain('npm run test:generators');
  expect(readdirSync(dir)).toContain('Dockerfile.generators');
  expect(readdirSync(dir).filter((name) => /^vendored$|config\.ts$/.test(name))).toEqual([]);
});

test('in a cdk8s app it uses the cdk8s-plus and the imports that are there', async () => {
  const cwd = tempDir({
    'package.json': JSON.stringify({ dependencies: { ...INSTALLED.dependencies, 'cdk8s-plus-27': '^2' } }),
    'cdk8s.yaml': 'language: typescript\n',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@imports/*": ["./imports/*"] } } }',
    'imports/k8s.ts': '',
    'platform/constructs/web.ts': '',
    'labels.js': '',
    'helm/cache/Chart.yaml': '',
    'main.test.ts': '',
    'keys/age.key': '',
    'dist/bundle.js': '',
  });
  expect(await call(['init'], { cwd })).toMatchObject({ status: 0 });
  expect(Object.keys(JSON.parse(read(cwd, 'package.json')).dependencies)).not.toContain('cdk8s-plus-34');
  expect(read(cwd, 'generators/disruption-budget.ts')).toContain("from 'cdk8s-plus-27'");
  expect(Array.from(read(cwd, 'Dockerfile').matchAll(/^COPY (\S+) \1$/gm), ([, path]) => path)).toEqual([
    ...['package.json', 'package-lock.json', 'cdk8s-derive.config.ts', 'generators', 'tsconfig.json'],
    ...['helm', 'imports', 'labels.js', 'platform'],
  ]);
});

test('an app from "cdk8s init" still compiles', async () => {
  const template = JSON.parse(read(ROOT, 'node_modules/cdk8s-cli/templates/typescript-app/tsconfig.json'));
  const paths = { 'cdk8s-derive': [`${ROOT}/lib/src`], 'cdk8s-derive/testing': [`${ROOT}/lib/src/testing`] };
  Object.assign(template.compilerOptions, { paths, types: ['node'] });
  const cwd = project({ 'tsconfig.json': JSON.stringify(template) });
  await call(['init'], { cwd });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  expect(await shell(cwd, 'node_modules/.bin/tsc --noEmit')).toBe('');
});

test('a package that builds into a folder builds the same files afterwards', async () => {
  const tsconfig = '{\n  // Mine.\n  "compilerOptions": { "outDir": "out", "declaration": true }\n}\n';
  const cwd = project({ 'tsconfig.json': tsconfig, 'src/index.ts': '', 'out/index.d.ts': '' });
  await call(['init'], { cwd });
  expect(read(cwd, 'tsconfig.json')).toContain('// Mine.');
  const { files } = JSON.parse(await shell(cwd, `${ROOT}/node_modules/.bin/tsc --showConfig`));
  expect(files).toEqual(['./src/index.ts']);
});

test.each([
  ['no tests', {}, {}, 'test', 'tsc && jest', 'test'],
  ['jest with no config', { jest: '^30' }, {}, 'test:generators', 'tsc && jest --config jest.generators.cjs', 'check'],
  ['vitest', { vitest: '^4' }, {}, 'test', 'vitest', 'test'],
  [
    'vitest with a config',
    { vitest: '^4' },
    { 'vite.config.ts': '' },
    'test:generators',
    'tsc && vitest run --config vitest.generators.mjs',
    'check',
  ],
])('in a package with %s, the tests that were run are still run', async (_, tools, files, script, command, stem) => {
  const [tool] = Object.keys(tools);
  const cwd = project({
    ...files,
    'package.json': JSON.stringify({ ...INSTALLED, scripts: { test: tool }, devDependencies: tools }),
  });
  await call(['init'], { cwd });
  const { scripts, devDependencies } = JSON.parse(read(cwd, 'package.json'));
  expect(scripts).toMatchObject({ test: tool, [script]: command });
  expect(readdirSync(cwd).includes('jest.config.cjs')).toBe(!tool);
  expect('jest' in devDependencies).toBe(tool !== 'vitest');
  const test = `disruption-budget.${stem}.ts`;
  expect(read(cwd, 'generators', test)).toContain(tool === 'vitest' ? "from 'vitest'" : "from '@jest/globals'");
  expect(readdirSync(join(cwd, 'generators/__snapshots__'))).toEqual([`${test}.snap`]);
});

test('a second run changes nothing, and keeps what was edited', async () => {
  const cwd = project();
  await call(['init'], { cwd });
  writeFiles(cwd, { 'generators/disruption-budget.ts': '// mine' });
  const { files } = JSON.parse((await call(['init', '--json'], { cwd })).stdout);
  expect(files.filter(({ action }) => action !== 'unchanged')).toEqual([
    { path: 'generators/disruption-budget.ts', action: 'kept' },
  ]);
  expect(read(cwd, 'generators/disruption-budget.ts')).toBe('// mine');
});

test.each([
  ['package.json', '{', [], 'package.json is not valid JSON'],
  [
    'a.yaml',
    'apiVersion: v1\nkind: Pod\nmetadata: { name: a }\n',
    ['--from-crd=a.yaml'],
    'no CustomResourceDefinition',
  ],
  ['a.json', crd('../Thing'), ['--from-crd=a.json'], 'things.example.com: spec.names.kind'],
])('refuses a bad %s before it writes anything', async (path, text, args, message) => {
  const cwd = tempDir({ [path]: text });
  expect(await call(['init', ...args], { cwd })).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(cwd)).toEqual([path]);
});

test('takes one kind name in two groups, and leaves a required field with a default optional', async () => {
  const spec = object({ mode: { type: 'string', default: 'fast' } }, { required: ['mode'] });
  const first = crd('Thing', object({ spec }));
  const cwd = project({ 'crds.json': first + first.replaceAll('example.com', 'example.org') });
  expect((await call(['init', '--from-crd', 'crds.json'], { cwd })).status).toBe(0);
  expect(readdirSync(join(cwd, 'generators/kinds'))).toEqual(['thing.example.org.ts', 'thing.ts']);
  expect(read(cwd, 'generators/kinds/thing.ts')).toContain('readonly mode?: string;');
});

test('says so when it cannot make up a valid fixture', async () => {
  const spec = object({ code: { type: 'string', pattern: '^x{3}-\\d$' } }, { required: ['code'] });
  const cwd = project({ 'crd.json': crd('Thing', object({ spec })) });
  const { stdout } = await call(['init', '--from-crd', 'crd.json'], { cwd });
  expect(stdout).toContain('fixtures/thing.yaml needs your hand: spec.code');
});

test('--from-crd gives wire-true types and a valid fixture for every CRD at hand', async () => {
  const relabel = object(
    {
      source_labels: strings,
      sourceLabels: strings,
      'x-odd.key': { type: 'string', enum: ["it's", 'b'], description: 'Ends a */ comment.' },
      port: { 'x-kubernetes-int-or-string': true },
      count: { type: 'integer', minimum: 5, exclusiveMinimum: true },
      maybe: { type: 'string', nullable: true },
      free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    },
    { required: ['x-odd.key', 'count', 'port'] },
  );
  const ours = tempDir({
    'relabel.json': crd('Relabel', object({ spec: relabel, status: object({ seen: { type: 'integer' } }) })),
    'schemaless.json': crd('Schemaless'),
    'clash.json': crd('ConfigMap', { type: 'object' }),
  });
  const files = [ours, join(ROOT, 'crds'), ...(hasUpstream ? [upstreamPath('crds')] : [])].flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => /\.(json|ya?ml)$/.test(name))
      .map((name) => join(folder, name)),
  );

  const uses = `
    import type { Relabel } from './kinds/relabel';
    declare const { spec, status }: Required<Relabel>;
    export const all: [string[]?, string[]?, ("it's" | 'b')?, (number | string)?, (string | null)?, unknown?, number?] =
      [spec.source_labels, spec.sourceLabels, spec['x-odd.key'], spec.port, spec.maybe, spec.free?.anything, status.seen];
    // @ts-expect-error
    spec.sourcelabels;`;
  const dirs = files.map((file) => project(file.endsWith('relabel.json') ? { 'generators/uses.ts': uses } : {}));
  for (const [i, file] of files.entries()) {
    const { stdout, stderr } = await call(['init', dirs[i], '--from-crd', file, '--json']);
    expect({ file, stderr, notes: stdout && JSON.parse(stdout).notes }).toEqual({ file, stderr: '', notes: [] });
    const snapshots = join(dirs[i], 'generators/__snapshots__');
    expect(read(snapshots, readdirSync(snapshots)[0])).toMatch(/example: generated\n.*kind: ConfigMap/s);

    // Each fixture must also be of its kind's type.
    for (const fixture of readdirSync(join(dirs[i], 'fixtures'))) {
      const name = fixture.replace('.yaml', '');
      const [json] = readObjects(join(dirs[i], 'fixtures', fixture));
      const type = /export interface (\w+)/.exec(read(dirs[i], `generators/kinds/${name}.ts`))?.[1];
      const code = `import type { ${type} } from './${name}';\nexport const it: ${type} = ${JSON.stringify(json)};`;
      writeFiles(dirs[i], { [`generators/kinds/${name}.fixture.ts`]: code });
    }
  }
  await typeCheck(dirs);
});

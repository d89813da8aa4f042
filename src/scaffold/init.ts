// Makes a folder a project with a generator, a fixture and a passing test, around whatever is there already.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Generator } from '../api/generator';
import { importCode } from '../config/import-code';
import { DEFAULT_CONFIG_FILES } from '../config/load';
import { addFile, type NewFile } from '../files/new-file';
import { readText } from '../files/text';
import { MARKER_FILE } from '../output/layout';
import { packageJson } from '../package';
import { derive } from '../testing';
import { readCrds } from './crd';
import { dependencyFor, packRunningCopy } from './dependency';
import { codeIn } from './image-files';
import { PackageFile } from './package-file';
import { crdStarter, defaultStarter, type Starter } from './starters';
import {
  configModule,
  dockerfile,
  GITIGNORE,
  jestModule,
  snapshotFile,
  TEST_APPLIER,
  testModule,
  TSCONFIG,
} from './templates';

export interface Scaffold {
  readonly files: readonly { readonly path: string; readonly action: NewFile['action'] | 'changed' }[];
  /** What the user has to see to. */
  readonly notes: readonly string[];
  /** The commands to run next, in the project. */
  readonly next: readonly string[];
}

/** Reads a file of the project. One that is not there is empty. */
type Reader = (path: string) => string;

const PLUS = 'cdk8s-plus-34';
const CONFIG = 'cdk8s-derive.config.ts';
const JEST_FILES = ['js', 'ts', 'mjs', 'mts', 'cjs', 'cts', 'json'].map((extension) => `jest.config.${extension}`);
/** The tsconfig.json of `cdk8s init` checks the declarations of packages, with settings too old for ours. */
const LIB_CHECK = 'add "skipLibCheck": true to "compilerOptions" in tsconfig.json, or tsc may fail on node_modules';

export async function init(dir: string, crdPath: string | undefined): Promise<Scaffold> {
  const exists = (path: string): boolean => existsSync(join(dir, path));
  const read: Reader = (path) => (exists(path) ? readText(join(dir, path)) : '');
  const project = new PackageFile(join(dir, 'package.json'));
  const suffix = project.field('type') === 'module' ? '.js' : '';
  const plus = project.dependencyNames.findLast((name) => /^cdk8s-plus-\d+$/.test(name)) ?? PLUS;
  const starterFor = (plus: string): Starter =>
    crdPath === undefined ? defaultStarter(plus) : crdStarter(readCrds(crdPath), suffix, plus);
  const starter = starterFor(plus);

  const installed = project.dependency('cdk8s-derive');
  const dependency = dependencyFor(installed?.spec, installed?.section === 'devDependencies');
  const { vendored } = dependency;
  const tarball = vendored && !exists(vendored) ? { [vendored]: packRunningCopy() } : {};

  // Jest refuses to choose between two config files, and another Dockerfile is for another image.
  const hasJest =
    project.field('jest') ?? JEST_FILES.find((path) => exists(path) && !read(path).includes('/generators'));
  const jestConfig = hasJest ? 'jest.generators.cjs' : 'jest.config.cjs';
  const hasImage = exists('Dockerfile') && !read('Dockerfile').includes('cdk8s-derive');
  const config = DEFAULT_CONFIG_FILES.find(exists);
  const ownFiles = {
    ...starter.files,
    [`generators/${starter.name}.test.ts`]: testModule(starter, suffix),
  };
  const projectFiles = Object.entries({
    ...(!config && { [CONFIG]: configModule(starter, suffix) }),
    [jestConfig]: jestModule(read('tsconfig.json').includes('"paths"')),
    'tsconfig.json': TSCONFIG,
    [hasImage ? 'Dockerfile.generators' : 'Dockerfile']: dockerfile(dependency.image, imageFiles(dir, config, read)),
    '.gitignore': GITIGNORE,
    ...tarball,
  });

  const own = Object.entries(ownFiles).map(([path, content]) => addFile(join(dir, path), content));
  addDependencies(project, dependency.spec, plus);
  // A snapshot of somebody else's code would approve what nobody has looked at.
  if (own.every(({ action }) => action !== 'kept')) own.push(await addSnapshot(starterFor(PLUS), dir, project));
  const others = projectFiles.map(([path, content]) => addFile(join(dir, path), content));
  const next = ['npm install', ...addScripts(project, jestConfig, outputFolder(project, exists, read), read)];

  const unlisted = config && !read(config).includes(starter.identifier);
  return {
    files: [{ path: project.path, action: project.save() }, ...own, ...others],
    notes: [
      ...starter.notes,
      ...(unlisted
        ? [`add ${starter.identifier}, from ./generators/${starter.name}, to "generators" in ${config}`]
        : []),
      ...(dependency.note ? [dependency.note] : []),
      ...(/skipLibCheck|"extends"/.test(read('tsconfig.json')) ? [] : [LIB_CHECK]),
    ],
    next,
  };
}

function addDependencies(project: PackageFile, spec: string, plus: string): void {
  const { dependencies, devDependencies, peerDependencies } = packageJson();
  project.addDependencies('dependencies', { ...peerDependencies, 'cdk8s-derive': spec, [plus]: dependencies[PLUS] });
  const jest = project.dependency('jest')?.spec ?? devDependencies.jest;
  const tools = ['@types/node', 'ts-jest', 'typescript'].map((name) => [name, devDependencies[name]] as const);
  project.addDependencies('devDependencies', { '@jest/globals': jest, jest, ...Object.fromEntries(tools) });
}

/** Returns how to run the test and `synth`. */
function addScripts(project: PackageFile, jestConfig: string, out: string, read: Reader): string[] {
  const jest = jestConfig === 'jest.config.cjs' ? 'jest' : `jest --config ${jestConfig}`;
  // With someone else's tsconfig.json, tsc would build their project.
  const command = read('tsconfig.json') === TSCONFIG ? `tsc && ${jest}` : jest;
  const test = project.addScript('test', command, (present) => present.endsWith(jest) && jest === 'jest');
  const [synth] = ['synth', 'watch'].map((verb) =>
    project.addScript(verb, `cdk8s-derive ${verb} --from fixtures --out ${out}`, (now) => now.includes('cdk8s-derive')),
  );
  return [test === 'test' ? 'npm test' : `npm run ${test}`, `npm run ${synth}`];
}

/** The config and the generators, and what they may import from the app that is there already. */
function imageFiles(dir: string, config: string | undefined, read: Reader): string[] {
  const hasOwnTsconfig = !['', TSCONFIG].includes(read('tsconfig.json'));
  const charts = existsSync(join(dir, 'charts')) ? ['charts'] : [];
  return [
    ...new Set([
      config ?? CONFIG,
      'generators',
      ...(hasOwnTsconfig ? ['tsconfig.json'] : []),
      ...codeIn(dir),
      ...charts,
    ]),
  ];
}

/** In many packages `dist` is the compiler's, or the cdk8s CLI's, which empties it. */
function outputFolder(project: PackageFile, exists: (path: string) => boolean, read: Reader): string {
  if (exists(`dist/${MARKER_FILE}`)) return 'dist';
  const mentions = [project.text, read('tsconfig.json'), read('.gitignore')].join();
  return exists('dist') || exists('cdk8s.yaml') || /\bdist\b/.test(mentions) ? 'derived' : 'dist';
}

/** The project's own packages may not be installed yet, so the starter runs in a scratch folder, on those of this one. */
async function addSnapshot({ name, identifier, files }: Starter, dir: string, project: PackageFile): Promise<NewFile> {
  const scratch = mkdtempSync(join(tmpdir(), 'cdk8s-derive-'));
  let snapshot: string;
  try {
    for (const [path, text] of Object.entries(files)) addFile(join(scratch, path), text);
    const generator = (await importCode(join(scratch, `generators/${name}.ts`)))[identifier] as Generator;
    ({ snapshot } = await derive(generator, join(scratch, `fixtures/${name}.yaml`), { applier: TEST_APPLIER }));
  } finally {
    rmSync(scratch, { recursive: true });
  }
  const jestMajor = Number(/\d+/.exec(project.dependency('jest')?.spec ?? '')?.[0]);
  return addFile(join(dir, `generators/__snapshots__/${name}.test.ts.snap`), snapshotFile(snapshot, jestMajor));
}

// Makes a folder a project with a generator, a fixture and a passing test, around whatever is there already.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Generator } from '../api/generator';
import { importCode } from '../config/import-code';
import { DEFAULT_CONFIG_FILES } from '../config/load';
import { addFile, changeFile, type NewFile } from '../files/new-file';
import { MARKER_FILE } from '../output/layout';
import { packageJson } from '../package';
import { derive } from '../testing';
import { readCrds } from './crd';
import { dependencyFor } from './dependency';
import { codeIn, imageInstall } from './image-files';
import { PackageFile } from './package-file';
import { NPM, setupOf, textIn, type Setup } from './package-manager';
import { crdStarter, defaultStarter, type Starter } from './starters';
import {
  configModule,
  dockerfile,
  GITIGNORE,
  NPMRC,
  snapshotFile,
  TEST_APPLIER,
  testModule,
  TSCONFIG,
} from './templates';
import { testRunnerFor, type TestRunner } from './test-runner';
import { fitTsconfig } from './tsconfig';

export interface Scaffold {
  readonly files: readonly { readonly path: string; readonly action: NewFile['action'] | 'changed' }[];
  /** What the user has to see to. */
  readonly notes: readonly string[];
  /** The commands to run next, in the project. */
  readonly next: readonly string[];
}

/** Reads a file of the project. One that is not there is empty. */
type Reader = (path: string) => string;

/** The newest, for a project that has none. */
const PLUS = 'cdk8s-plus-34';
/** This program's own, which can run the sample before the project is installed. */
const RUNNING_PLUS = 'cdk8s-plus-27';
const CONFIG = 'cdk8s-derive.config.ts';

export async function init(dir: string, crdPath: string | undefined): Promise<Scaffold> {
  const exists = (path: string): boolean => existsSync(join(dir, path));
  const read: Reader = (path) => textIn(dir, path);
  const project = new PackageFile(join(dir, 'package.json'));
  const setup = setupOf(dir, process.env.npm_config_user_agent);
  // Under Plug'n'Play, the config's loader cannot find a.ts by the name a.js.
  const suffix = project.field('type') !== 'module' ? '' : setup.plugAndPlay ? '.ts' : '.js';
  const plus = project.dependencyNames.findLast((name) => /^cdk8s-plus-\d+$/.test(name)) ?? PLUS;
  const starterFor = (plus: string): Starter =>
    crdPath === undefined ? defaultStarter(plus) : crdStarter(readCrds(crdPath), suffix, plus);
  const starter = starterFor(plus);

  const runner = testRunnerFor(dir, project);
  const installed = project.dependency('cdk8s-derive');
  const dependency = dependencyFor(installed?.spec, dir);
  const install = imageInstall(setup, dependency, installed?.section === 'devDependencies');

  // Another Dockerfile is for another image.
  const hasImage = exists('Dockerfile') && !read('Dockerfile').includes('cdk8s-derive');
  const image = hasImage ? 'Dockerfile.generators' : 'Dockerfile';
  const config = DEFAULT_CONFIG_FILES.find(exists);
  const test = starter.name + (exists(`generators/${starter.name}.test.ts`) ? '.test.ts' : runner.ending);
  const ownFiles = { ...starter.files, [`generators/${test}`]: testModule(starter, suffix, runner.module) };
  const projectFiles = Object.entries({
    ...(!config && { [CONFIG]: configModule(starter, suffix) }),
    ...runner.files,
    [image]: dockerfile(install, imageFiles(dir, config, read)),
    '.gitignore': GITIGNORE,
    // It would rewrite a lockfile that is there.
    ...(setup.manager === NPM && !setup.inWorkspace && !exists(NPM.lockfile) && { '.npmrc': NPMRC }),
    ...dependency.files,
  });

  const own = Object.entries(ownFiles).map(([path, content]) => addFile(join(dir, path), content));
  // A snapshot of somebody else's code would approve what nobody has looked at.
  if (own.every(({ action }) => action !== 'kept')) {
    const snapshot = snapshotFile(runner.snapshotHeader, await snapshotOf(starterFor(RUNNING_PLUS)));
    own.push(addFile(join(dir, `generators/__snapshots__/${test}.snap`), snapshot));
  }
  const others = projectFiles.map(([path, content]) => addFile(join(dir, path), content));
  const tsconfig = addTsconfig(dir, config ? ['generators'] : ['generators', CONFIG]);
  // With someone else's tsconfig.json, tsc would build their project.
  const checksTypes = read('tsconfig.json') === TSCONFIG;
  project.setDependency('cdk8s-derive', dependency.spec);
  addDependencies(project, plus, runner, setup, checksTypes);
  const scripts = addScripts(project, runner, checksTypes, outputFolder(project, exists, read));
  const { name: manager, exec } = setup.manager;

  const unlisted = config && !read(config).includes(starter.identifier);
  return {
    files: [{ path: project.path, action: project.save() }, ...own, tsconfig, ...others],
    notes: [
      ...starter.notes,
      ...(unlisted
        ? [`add ${starter.identifier}, from ./generators/${starter.name}, to "generators" in ${config}`]
        : []),
      ...(installed && installed.spec !== dependency.spec
        ? [`a clone would lack ${installed.spec}, so the project now depends on a copy; commit ${dependency.path}`]
        : []),
      ...(setup.inWorkspace ? [`${image} cannot reach the workspace's lockfile, so its versions are not locked`] : []),
    ],
    next: [
      `${manager} install`,
      ...scripts.map((script) => (script === 'test' ? `${manager} test` : `${manager} run ${script}`)),
      `${exec} cdk8s-derive manifests --repo URL | kubectl apply -f -`,
    ],
  };
}

function addTsconfig(dir: string, ours: readonly string[]): Scaffold['files'][number] {
  const file = addFile(join(dir, 'tsconfig.json'), TSCONFIG);
  const text = textIn(dir, 'tsconfig.json');
  const fitted = fitTsconfig(text, ours);
  if (fitted === text) return file;
  changeFile(file.path, fitted);
  return { ...file, action: 'changed' };
}

function addDependencies(
  project: PackageFile,
  plus: string,
  runner: TestRunner,
  setup: Setup,
  checksTypes: boolean,
): void {
  const { devDependencies, peerDependencies } = packageJson();
  project.addDependencies('dependencies', { ...peerDependencies, [plus]: devDependencies[PLUS] });
  // TypeScript 7 is a native program, which cannot read the archives of Plug'n'Play.
  const types = { '@types/node': '^24.0.0', typescript: setup.plugAndPlay ? '^5.9.0' : '^7.0.0' };
  project.addDependencies('devDependencies', { ...runner.devDependencies, ...(checksTypes && types) });
}

/** Returns the names of the scripts for the test and for `synth`. */
function addScripts(project: PackageFile, { command }: TestRunner, checksTypes: boolean, out: string): string[] {
  const runsOurs = (present: string): boolean => [present, `${present} run`].some((each) => each.endsWith(command));
  const test = project.addScript('test', checksTypes ? `tsc && ${command}` : command, runsOurs);
  const addVerb = (verb: string): string =>
    project.addScript(verb, `cdk8s-derive ${verb} --from fixtures --out ${out}`, (now) => now.includes('cdk8s-derive'));
  const synth = addVerb('synth');
  addVerb('watch');
  return [test, synth];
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
async function snapshotOf({ name, identifier, files }: Starter): Promise<string> {
  const scratch = mkdtempSync(join(tmpdir(), 'cdk8s-derive-'));
  try {
    for (const [path, text] of Object.entries(files)) addFile(join(scratch, path), text);
    const generator = (await importCode(join(scratch, `generators/${name}.ts`)))[identifier] as Generator;
    return (await derive(generator, join(scratch, `fixtures/${name}.yaml`), { applier: TEST_APPLIER })).snapshot;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

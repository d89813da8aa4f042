import { readdirSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { GitDestination, type GitOptions } from '../../src/git/git-destination';
import { BareRepo, git } from '../support/git';
import { program } from '../support/programs';
import { tempDir } from '../support/temp';

/** Gives each test a temporary directory of its own for clones, and none of this machine's git configuration. */
export function useSandbox() {
  const original = { ...process.env };
  const opened: GitDestination[] = [];
  const record = (message: string, fields?: object) => void sandbox.logged.push(`${message} ${JSON.stringify(fields)}`);
  const log = { debug: record, info: record, warn: record, error: record };
  const sandbox = {
    log,
    tmp: '',
    logged: [] as string[],
    async open(repo: string, options: Partial<GitOptions> = {}) {
      const destination = await GitDestination.open({ repo, branch: 'main', path: 'dist', log, ...options });
      opened.push(destination);
      return destination;
    },
    async read(repo: string, options: Partial<GitOptions> = {}) {
      const destination = await sandbox.open(repo, options);
      await destination.refresh();
      return destination;
    },
    /** The git directories of the clones that exist. */
    clones: () =>
      readdirSync(sandbox.tmp)
        .filter((name) => name.startsWith('cdk8s-derive-clone-'))
        .map((name) => join(sandbox.tmp, name, 'git')),
    gitConfig(text: string) {
      // The oldest git that is supported does not know GIT_CONFIG_GLOBAL.
      const HOME = tempDir({ '.gitconfig': text });
      Object.assign(process.env, { HOME, XDG_CONFIG_HOME: HOME, GIT_CONFIG_GLOBAL: join(HOME, '.gitconfig') });
    },
    /** Puts a shell script in front of git, which it reaches as `$REAL`. */
    wrapGit(script: string) {
      const dir = tempDir();
      writeScript(join(dir, 'git'), `REAL=${program('git')}\n${script}\nexec $REAL "$@"`);
      process.env.PATH = `${dir}:${process.env.PATH}`;
    },
  };

  beforeEach(() => {
    sandbox.tmp = tempDir();
    sandbox.logged = [];
    jest.spyOn(os, 'tmpdir').mockImplementation(() => sandbox.tmp);
    process.env.GIT_CONFIG_NOSYSTEM = '1';
    sandbox.gitConfig('');
  });
  afterEach(async () => {
    await Promise.all(opened.splice(0).map((destination) => destination.close()));
    jest.restoreAllMocks();
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, original);
  });
  return sandbox;
}

/** A remote that can filter, as the git hosts can. */
export function remote(files?: Record<string, string>): BareRepo {
  const repo = new BareRepo();
  git(repo.path, 'config', 'uploadpack.allowFilter', 'true');
  if (files) repo.commit(files);
  return repo;
}

export function writeScript(path: string, script: string) {
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

export const put = (path: string, text?: string) => [{ path, text }];

export const plain = (files: ReadonlyMap<string, string | null>) => Object.fromEntries(files);

/** The message of the DeriveError that a promise must be rejected with. */
export async function failure(promise: Promise<unknown>): Promise<string> {
  await expect(promise).rejects.toMatchObject({ name: 'DeriveError' });
  return promise.then(String, (error) => error.message);
}

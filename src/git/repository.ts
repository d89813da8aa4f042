import { join } from 'node:path';
import { redactCredentials } from '../kube/secrets/redact';
import type { Address } from './address';
import { httpCredentials, sshEnv } from './credentials';
import { cloneError } from './failures';
import type { Author, CloneOptions } from './options';
import { run, type Git, type Result, type RunOptions } from './process';
import { Scratch } from './scratch';

/** The name of the remote. Not `origin`, for which the user's global configuration may have settings. */
export const REMOTE = 'derive';

/** These outrank the user's configuration, which is otherwise in force for its credentials and proxies. */
const CONFIG = `
[core]
  bare = true
  hooksPath = /dev/null
  ignoreCase = false
  # The clone is disposable, so it need not survive a power cut, and is replaced rather than tidied.
  fsync = none
  logAllRefUpdates = false
[gc]
  auto = 0
[maintenance]
  auto = false
[fetch]
  prune = false
  recurseSubmodules = false
  writeCommitGraph = false
[push]
  followTags = false
  gpgSign = false
  negotiate = false
  recurseSubmodules = no
[i18n]
  commitEncoding = UTF-8
  logOutputEncoding = UTF-8
[color]
  remote = false
`;

/** A bare repository in a temporary directory, and the way to run git in it. */
export class Repository {
  readonly directory: string;
  /** The settings of the user's own that we take into account. */
  private settings = new Map<string, string>();

  private constructor(
    readonly scratch: Scratch,
    private readonly address: Address,
    private readonly options: CloneOptions,
  ) {
    this.directory = join(scratch.path, 'git');
  }

  static async create(address: Address, options: CloneOptions): Promise<Repository> {
    const repository = new Repository(await Scratch.create(), address, options);
    try {
      await repository.init();
      return repository;
    } catch (error) {
      await repository.scratch.remove();
      throw error;
    }
  }

  private async init(): Promise<void> {
    await this.git(['init', '--quiet', '--bare', '--template=', '--object-format=sha1'], {
      env: { GIT_DEFAULT_REF_FORMAT: 'files' },
    });
    await this.scratch.write('git/config', CONFIG);
    const { stdout } = await this.run(['config', '-z', '--get-regexp', '^(core\\.sshcommand|user\\.(name|email))$']);
    this.settings = new Map(Array.from(stdout.matchAll(/([^\n\0]+)\n([^\0]*)\0/g), ([, k = '', v = '']) => [k, v]));
  }

  get defaultAuthor(): Author {
    const [name, email] = ['user.name', 'user.email'].map((key) => this.settings.get(key)?.replace(/[<>\n]/g, ''));
    return name && email ? { name, email } : { name: 'cdk8s-derive', email: 'cdk8s-derive@localhost' };
  }

  /** For commands that stay on this machine. They know of no remote, so none fetches a missing blob behind our back. */
  readonly git: Git = async (args, options) => {
    const result = await this.run(['--literal-pathspecs', ...args], { what: `git ${args[0]}`, ...options });
    if (!result.ok) throw cloneError(`run git ${args[0]} in the clone of ${this.address.url}`, result.stderr);
    return result.stdout;
  };

  run(args: readonly string[], options?: RunOptions): Promise<Result> {
    const { timeoutMs, signal } = this.options;
    return run('git', [`--git-dir=${this.directory}`, ...args], { timeoutMs, signal, ...options });
  }

  /** For commands that talk to `REMOTE`. */
  async connect(args: readonly string[], settings: readonly string[] = [], input?: string): Promise<Result> {
    const { env, secrets } = await httpCredentials(this.address, this.options);
    const ssh = await sshEnv(this.options, this.settings.get('core.sshcommand'), this.scratch);
    const config = [`remote.${REMOTE}.url=${this.address.url}`, ...settings].flatMap((setting) => ['-c', setting]);
    const what = `git ${args[0]} for ${this.address.url}`;
    const result = await this.run([...config, ...args], { env: { ...env, ...ssh }, secrets, input, what });
    // The reason for a refused push is the server's text, and comes on stdout.
    return result.ok ? result : { ...result, stdout: redactCredentials(result.stdout, secrets) };
  }

  async usage(): Promise<{ bytes: number; packs: number }> {
    const report = await this.git(['count-objects', '-v']);
    const field = (name: string): number => Number(new RegExp(`^${name}: (\\d+)`, 'm').exec(report)?.[1] ?? 0);
    return { bytes: 1024 * (field('size') + field('size-pack') + field('size-garbage')), packs: field('packs') };
  }
}

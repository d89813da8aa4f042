import { DeriveError } from '../errors';
import type { Log } from '../log';

/** How to reach a repository, and as whom to commit. */
export interface CloneOptions {
  /** Any address that git takes. Credentials in it are kept out of arguments, logs and errors. */
  readonly repo: string;
  /** `Name <email>`. @default the user's git identity, or else cdk8s-derive */
  readonly author?: string;
  /** Holds the HTTPS token, and is read on each use. @default the variable CDK8S_DERIVE_GIT_TOKEN */
  readonly tokenFile?: string;
  /** Where that variable is looked for. @default process.env */
  readonly env?: NodeJS.ProcessEnv;
  /** Makes the token, in place of any other. */
  readonly token?: () => Promise<string>;
  /** Goes with the token. @default 'x-access-token', and 'x-token-auth' on bitbucket.org */
  readonly username?: string;
  readonly sshKeyFile?: string;
  readonly knownHostsFile?: string;
  /** A file with an SSH key or an exported OpenPGP secret key, or the id of a key in the user's GnuPG keyring. */
  readonly signingKey?: string;
  /** @default told from the key */
  readonly signingFormat?: 'ssh' | 'openpgp';
  /** For each git command. @default 120000 */
  readonly timeoutMs?: number;
  /** Aborting kills a running command at once and refuses more. */
  readonly signal?: AbortSignal;
  readonly log?: Log;
}

export interface GitOptions extends CloneOptions {
  readonly branch: string;
  /** The output directory, from the root of the repository. */
  readonly path: string;
  /** Picks the files that are another writer's. They count as not read, so they are never changed. */
  readonly hides?: (path: string, text: string) => boolean;
}

export interface Author {
  readonly name: string;
  readonly email: string;
}

export function parseAuthor(text: string): Author {
  const [, name, email] = /^([^<>\p{Cc}]+)<([^<>\s\p{Cc}]+)>$/u.exec(text.trim()) ?? [];
  if (name && email) return { name: name.trim(), email };
  throw new DeriveError(`The git author ${JSON.stringify(text)} is not valid; write it as "Name <email>".`);
}

/** The rules of `git check-ref-format --branch`. */
export function isRefName(name: string): boolean {
  return !/^$|^@$|^[-/]|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|[/.]$/u.test(name);
}

export function branchRef(branch: string): string {
  if (isRefName(branch) && branch !== 'HEAD' && !branch.startsWith('refs/')) return `refs/heads/${branch}`;
  throw new DeriveError(`${JSON.stringify(branch)} is not a valid branch name; give a plain name, such as main.`);
}

/** Whether every checkout keeps this path inside the work tree. Windows also reads `git~1` and `.git.` as `.git`. */
export function isSafePath(path: string): boolean {
  return !/[\p{Cc}\\]|(^|\/)(\.{0,2}|(\.git|git~1)[. ]*)(\/|$)/iu.test(path);
}

/** The output directory without `./` and trailing slashes. */
export function outputRoot(path: string): string {
  const root = path
    .split('/')
    .filter((part) => part !== '' && part !== '.')
    .join('/');
  if (root === '') {
    throw new DeriveError(
      'The output cannot go in the root of the repository, where an applier would take every other file with it; ' +
        'give it a directory of its own, such as --path dist.',
    );
  }
  if (path.startsWith('/') || !isSafePath(root)) {
    throw new DeriveError(
      `The output path ${JSON.stringify(path)} is not valid; give a path from the root of the repository, ` +
        'with forward slashes and without ".." or ".git", such as clusters/prod.',
    );
  }
  return root;
}

import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { program } from './programs';
import { tempDir, writeFiles } from './temp';

/** Runs git in a directory, with none of this machine's configuration, and returns its output. */
export function git(dir: string, ...args: string[]): string {
  const identity = ['-c', 'user.name=Someone Else', '-c', 'user.email=someone@example.com'];
  const env = { ...process.env, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  const options = { cwd: dir, env, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity } as const;
  return execFileSync(program('git'), [...identity, ...args], options);
}

export interface Commit {
  readonly sha: string;
  readonly author: string;
  readonly subject: string;
  readonly body: string;
}

/** A bare repository, seen as its other users see it. A branch that does not exist yet reads as empty. */
export class BareRepo {
  /** What git has said of objects that were named by id. Tests poll, and would start it for each look. */
  private readonly answers = new Map<string, string>();

  constructor(
    readonly path: string = tempDir(),
    /** Where it is served, if anywhere. */
    readonly url: string = path,
  ) {
    git('/', 'init', '--quiet', '--bare', '--template=', '--initial-branch=main', path);
    mkdirSync(join(path, 'hooks'));
    // Git would start another process after each push, only to find nothing to collect.
    appendFileSync(join(path, 'config'), '[receive]\n\tautoGc = false\n');
  }

  head(ref = 'main'): string | undefined {
    try {
      return readFileSync(join(this.path, 'refs/heads', ref), 'utf8').trim();
    } catch {
      return git(this.path, 'rev-list', '--ignore-missing', '--max-count=1', ref, '--').trim() || undefined;
    }
  }

  paths(ref = 'main'): string[] {
    return [...this.blobs(ref).keys()];
  }

  read(path: string, ref = 'main'): string | undefined {
    const blob = this.blobs(ref).get(path);
    return blob && this.ask('cat-file', 'blob', blob);
  }

  /** The text of every file, by path. */
  files(ref = 'main'): Record<string, string> {
    const entries = Array.from(this.blobs(ref), ([path, blob]) => [path, this.ask('cat-file', 'blob', blob)]);
    return Object.fromEntries(entries);
  }

  /** Newest first. */
  log(ref = 'main'): Commit[] {
    if (!this.head(ref)) return [];
    const records = git(this.path, 'log', '-z', '--format=%H%n%an%n%s%n%b', ref, '--').split('\0').slice(0, -1);
    return records.map((record) => {
      const [sha = '', author = '', subject = '', ...body] = record.split('\n');
      return { sha, author, subject, body: body.join('\n').trim() };
    });
  }

  commitCount(ref = 'main'): number {
    return Number(git(this.path, 'rev-list', '--ignore-missing', '--count', ref, '--'));
  }

  /** Pushes a commit by someone else, and returns its id. `null` removes a file. */
  commit(changes: Readonly<Record<string, string | null>>, message = 'Edit by hand', branch = 'main'): string {
    const work = tempDir();
    git(work, 'clone', '--quiet', '--shared', '--no-checkout', this.path, '.');
    const tip = this.head(branch) ?? this.head();
    if (tip) git(work, 'checkout', '--quiet', '--force', '--detach', tip);
    for (const [path, text] of Object.entries(changes)) {
      if (text === null) rmSync(join(work, path), { recursive: true });
      else writeFiles(work, { [path]: text });
    }
    git(work, 'add', '--all');
    git(work, 'commit', '--quiet', '--allow-empty', '--message', message);
    git(work, 'push', '--quiet', 'origin', `HEAD:refs/heads/${branch}`);
    return git(work, 'rev-parse', 'HEAD').trim();
  }

  /** The id of each file, by path. */
  private blobs(ref: string): Map<string, string> {
    const commit = this.head(ref);
    const rows = commit ? this.ask('ls-tree', '-rz', commit).matchAll(/(\w+)\t([^\0]*)\0/g) : [];
    return new Map(Array.from(rows, ([, id, path]) => [path, id]));
  }

  private ask(...args: string[]): string {
    const question = args.join(' ');
    if (!this.answers.has(question)) this.answers.set(question, git(this.path, ...args));
    return this.answers.get(question);
  }
}

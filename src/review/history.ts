// The output's past: in the repository, or for a directory in the checkout around it.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { DeriveError } from '../errors';
import { commitDate } from '../git/commit-date';
import { OutputTree } from '../git/output-tree';
import { run, wordsOf, type Git } from '../git/process';
import type { CommitInfo, OutputFiles } from '../output/destination';
import { locate } from '../output/layout';
import type { OpenDestination } from '../run/destination';

export interface History {
  /** The commit that last changed an output file. */
  history(path: string): Promise<CommitInfo | undefined>;
  /** The full id of a commit. Throws when there is no such commit. */
  resolve(revision: string): Promise<string>;
  readAt(commit: string): Promise<OutputFiles>;
  /** When a commit that has been resolved was made, in ISO 8601. */
  dateOf(commit: string): Promise<string>;
}

/** Undefined for a directory that is in no checkout. */
export async function historyOf({ git, destination }: OpenDestination): Promise<History | undefined> {
  if (git) return git;
  const { location } = destination;
  const directory = existsSync(location) ? realpathSync(location) : resolve(location);
  // A directory needs no git, so its absence is no error.
  const found = await run('git', ['-C', dirname(directory), 'rev-parse', '--show-toplevel', '--show-prefix']).catch(
    () => undefined,
  );
  const [top, prefix = ''] = found?.ok ? found.stdout.split('\n') : [];
  return top ? new Checkout(top, prefix + basename(directory)) : undefined;
}

class Checkout implements History {
  constructor(
    private readonly top: string,
    private readonly root: string,
  ) {}

  async history(path: string): Promise<CommitInfo | undefined> {
    const format = '--format=%H%x00%cI%x00%an <%ae>%x00%s';
    const row = await this.git(['rev-list', '-1', '--ignore-missing', format, 'HEAD', '--', locate(this.root, path)]);
    const [commit, date = '', author = '', subject = ''] = row.slice(row.indexOf('\n') + 1, -1).split('\0');
    return commit ? { commit, date, author, subject } : undefined;
  }

  async resolve(revision: string): Promise<string> {
    try {
      return (await this.git(['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`])).trim();
    } catch (cause) {
      const remedy = 'give a commit id as git log shows it, a branch, a tag, or such as HEAD~1';
      throw new DeriveError(`${JSON.stringify(revision)} does not name one commit in ${this.top}; ${remedy}`, {
        cause,
      });
    }
  }

  readAt(commit: string): Promise<OutputFiles> {
    return new OutputTree(this.root, this.git).read(commit);
  }

  dateOf(commit: string): Promise<string> {
    return commitDate(this.git, commit);
  }

  private readonly git: Git = async (args, options) => {
    const { ok, stdout, stderr } = await run('git', ['-C', this.top, '--literal-pathspecs', ...args], options);
    if (!ok) throw new DeriveError(`git ${args[0]} failed in ${this.top}: ${wordsOf(stderr)}; repair the checkout`);
    return stdout;
  };
}

// Questions about the past, which a shallow clone answers by fetching more of it step by step.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CommitInfo } from '../output/destination';
import { FULL_DEPTH, type Clone } from './clone';
import { isRefName } from './options';

const DEPTHS = [32, 1024, FULL_DEPTH];
const RECENT_DEPTH = 256;

/** The newest commit of `ref` that changed a path, given from the root of the repository. */
export async function lastChange(clone: Clone, ref: string, path: string): Promise<CommitInfo | undefined> {
  const { git, directory } = clone.repository;
  for (const depth of DEPTHS) {
    const tip = await clone.fetch(ref, depth);
    if (!tip) return undefined;
    const row = await git(['rev-list', '-1', '--format=%H%x00%cI%x00%an <%ae>%x00%s', tip, '--', path]);
    const [commit, date = '', author = '', subject = ''] = row.slice(row.indexOf('\n') + 1, -1).split('\0');
    if (!commit) continue;
    // The commit at the edge of a shallow clone seems to have added every file.
    const edges = await readFile(join(directory, 'shallow'), 'latin1').catch(() => '');
    if (depth === FULL_DEPTH || !edges.includes(commit)) return { commit, date, author, subject };
  }
  return undefined;
}

/** The latest commits of `ref`, and none if it does not exist. */
export async function recentCommits(clone: Clone, ref: string): Promise<string[]> {
  const tip = await clone.fetch(ref, RECENT_DEPTH);
  return tip ? (await clone.repository.git(['rev-list', tip])).trim().split('\n') : [];
}

/** Whether the remote's `HEAD` is `ref`. In an empty repository it may become that. */
export async function isDefaultBranch(clone: Clone, ref: string): Promise<boolean> {
  const { commit, branch } = await clone.head();
  return branch ? branch === ref : commit === (await clone.peek(ref));
}

/** The commit named by an id, a branch, a tag or `HEAD` (which means `ref`), with any `~N` or `^N` after it. */
export async function resolveRevision(clone: Clone, ref: string, revision: string): Promise<string | undefined> {
  const [, name = '', steps = ''] = /^([^~^]+)((?:[~^]\d*)*)$/.exec(revision) ?? [];
  if (!isRefName(name)) return undefined;
  const local = async (start: string): Promise<string | undefined> => {
    const { ok, stdout } = await clone.repository.run(['rev-parse', '--verify', '-q', `${start}${steps}^{commit}`]);
    return ok ? stdout.trim() : undefined;
  };

  for (const depth of steps ? DEPTHS : [1]) {
    const start = await clone.fetch(name === 'HEAD' ? ref : name, depth);
    if (!start) break;
    const commit = await local(start);
    if (commit) return commit;
  }
  if (!/^[\da-f]{4,40}$/i.test(name)) return undefined;

  // A server cannot be asked for an abbreviated id.
  for (const depth of DEPTHS) {
    await clone.fetch(ref, depth);
    const commit = await local(name);
    if (commit) return commit;
  }
  await clone.fetchAll();
  return local(name);
}

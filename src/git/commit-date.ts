import type { Git } from './process';

/** In ISO 8601. */
export async function commitDate(git: Git, commit: string): Promise<string> {
  return String((await git(['rev-list', '-1', '--format=%cI', commit])).split('\n')[1]);
}

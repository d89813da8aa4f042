// Tells whether what an applier reads is our branch, where its address alone does not say.
import type { Reading } from '../appliers/verdicts';
import type { GitDestination } from '../git/git-destination';
import { groupBy } from '../maps';

type Branch = Pick<GitDestination, 'commit' | 'recentCommits' | 'isDefaultBranch'>;

/**
 * The last two are for a remote that has named no commit yet, as when its folder is still to be written. `perhaps` is
 * for one whose path is like ours, and counts while no other does.
 */
type Answer = 'yes' | 'no' | 'perhaps' | 'unknown';

/** How many commits of ours are remembered. */
const MAX_COMMITS = 4096;

export class OurBranch {
  /** The recent history, if it was needed, and each tip that we have seen. */
  private readonly commits = new Set<string>();
  private answers = new Map<string, { readonly answer: Answer; readonly commits: string }>();

  constructor(private readonly git: Branch) {}

  /** Those that are about our branch. Call it in every round. Throws if git has to be asked, and cannot be read. */
  async among(readings: readonly Reading[]): Promise<Reading[]> {
    if (this.git.commit) this.remember(this.git.commit);
    const answers: typeof this.answers = new Map();
    const found: Record<Answer, Reading[]> = { yes: [], no: [], perhaps: [], unknown: [] };
    for (const [key, group] of groupBy(readings, ({ remote }) => `${remote.id} ${remote.followsHead}`)) {
      const named = [...new Set(group.flatMap(({ commit }) => commit ?? []))];
      // A mirror can name a commit before we have seen it.
      const commits = named.map((each) => `${each} ${this.commits.has(each)}`).join();
      const before = this.answers.get(key);
      const answer = before?.commits === commits ? before.answer : await this.judge(group[0], named, before?.answer);
      answers.set(key, { answer, commits });
      found[answer].push(...group);
    }
    this.answers = answers;
    return found.yes.length > 0 ? found.yes : found.perhaps;
  }

  private async judge({ remote }: Reading, named: readonly string[], before: Answer | undefined): Promise<Answer> {
    const { likeness, followsHead } = remote;
    const isKnown = (): boolean => named.some((commit) => this.commits.has(commit));
    // One that has been found to be another's costs no more fetches. If it is ours after all, it will reach our tip.
    if (before === 'no' && !isKnown()) return 'no';
    let answer: Answer = 'yes';
    if (likeness !== 'same' && named.length === 0) {
      answer = before ?? (likeness === 'alike' ? 'perhaps' : 'unknown');
    } else if (likeness !== 'same' && !isKnown()) {
      for (const commit of (await this.git.recentCommits()).reverse()) this.remember(commit);
      if (!isKnown()) return 'no';
    }
    // Commits alone cannot tell, since our branch starts with those of the default one.
    const isSettled = answer === 'unknown' || !followsHead || (before === 'yes' && isKnown());
    return isSettled || (await this.git.isDefaultBranch()) ? answer : 'no';
  }

  private remember(commit: string): void {
    this.commits.delete(commit);
    this.commits.add(commit);
    for (const oldest of this.commits) {
      if (this.commits.size <= MAX_COMMITS) break;
      this.commits.delete(oldest);
    }
  }
}

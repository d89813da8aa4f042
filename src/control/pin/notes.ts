// What a pin tells the operator of all that it has not simply taken back.
import type { Change } from '../../engine';
import { listed } from '../../listing';
import { append } from '../../maps';
import { counted } from '../../report/text';

const MAX_LISTED = 20;

/** In the order in which they are said. */
const REASONS = {
  edited: 'This also takes back what was edited since in these sources',
  chained: 'These objects are sources, and are pinned with it',
  job: 'These stay as they are, so that no Job runs again',
  data: 'These stay as they are, for their data',
  scaled: 'These workloads keep their present replicas, and these autoscalers do not return',
  rotated: 'These keep their present values, which may be made from one that was rotated since',
  secret: 'These Secrets stay as they are',
  patch: 'The patches in these carriers stay as they are',
  paused: 'These have a pause or a pin of their own, and stay as they are',
  taken: 'These belong to another source or generator by now, or to nobody, and stay as they are',
  noCluster: 'These are for a cluster that is no longer in targetClusters, and do not return',
  empty: 'These return without the data that they had',
  oldValues: 'These get back kept values that were removed, as they were then and without any later rotation',
  afresh: 'These return as new sources, for which their generators start afresh',
  new: 'These sources had no output then, and keep what they have',
  moved: 'These sources have moved to another generator, and stay there',
  deleted: 'These sources have been deleted, and are not brought back',
  doubtful: 'These sources may have been deleted, and are left out unless you pass --kubeconfig or --context',
  unshared: 'The aggregate lacks these sources, which came later',
  shared: 'The aggregate has these sources again, which have left it',
};

export type Reason = keyof typeof REASONS;

export class Notes {
  /** Why the cluster could not be asked about the sources. */
  unasked?: string;
  private readonly names = new Map<Reason, string[]>();
  private readonly said: string[] = [];

  add(reason: Reason, name: string): void {
    append(this.names, reason, name);
  }

  has(reason: Reason, name: string): boolean {
    return this.names.get(reason)?.includes(name) ?? false;
  }

  say(sentence: string): void {
    this.said.push(sentence);
  }

  get sentences(): string[] {
    const lists = Object.entries(REASONS).flatMap(([reason, words]) => {
      const names = this.names.get(reason as Reason);
      return names ? `${words}: ${listed([...new Set(names)].sort(), MAX_LISTED)}.` : [];
    });
    return [...this.said, ...lists];
  }

  /** Not for the commit, since the reason may name a path or a server. */
  get doubts(): string[] {
    const doubt = `Edits to the sources since then are taken back too. Only the cluster can say which: ${this.unasked}`;
    return this.unasked === undefined ? [] : [doubt];
  }
}

export function summaryOf(changes: readonly Change[]): string {
  const objects = (action: Change['action']): string =>
    counted(changes.filter((change) => change.action === action).length, 'object');
  return `It changes ${objects('changed')}, brings back ${objects('added')}, and removes ${objects('retiring')} once the rest is applied.`;
}

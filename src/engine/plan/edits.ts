// Tells other people's edits of the output from our own writes coming back.
import type { Change } from './plan';

export class Edits {
  /** The last plan's changes. */
  private planned?: ReadonlyMap<string, Change>;
  /** The files that others have changed, until they are as planned again. */
  private readonly edited = new Set<string>();

  /** Notes that a file has another text than in the last round, and says whether somebody else gave it that. */
  isTheirs(path: string, text: string | null | undefined): boolean {
    if (!this.planned) return false;
    const change = this.planned.get(path);
    if (change && change.text === text) this.edited.delete(path);
    else this.edited.add(path);
    return this.edited.has(path);
  }

  /** Whether the last plan took a file back, so that it is not what its source has emitted. */
  wasReverted(path: string): boolean {
    return this.planned?.get(path)?.reverts === true;
  }

  /** Notes a plan's changes, and returns them with those that undo an edit marked as repairs. */
  withRepairs(changes: readonly Change[]): Change[] {
    const repairs = ({ action, path }: Change): boolean =>
      (action === 'added' || action === 'changed') && this.edited.has(path);
    const marked = changes.map((change): Change => (repairs(change) ? { ...change, action: 'repaired' } : change));
    const planned = new Map(marked.map((change) => [change.path, change]));
    for (const path of this.edited) if (!planned.has(path)) this.edited.delete(path);
    this.planned = planned;
    return marked;
  }
}

// The sources that `status` and `explain` show under an overlay.
import type { Change } from '../engine';
import type { SourceStatus } from '../report/status';
import type { Review } from './review';

interface Facts {
  readonly status: SourceStatus;
  readonly changes: readonly { readonly change: Change }[];
}

/** Each says which of its objects lie behind a health gate. */
export function concerned<T extends Facts>(all: T[], { concern }: Review): T[] {
  if (!concern) return all;
  return all
    .filter(({ status }) => concern.sources.has(status.source))
    .map((each) => {
      const objects = each.changes.flatMap(({ change }) => (concern.gated.has(change.path) ? change.object : []));
      if (objects.length === 0) return each;
      const detail = `${each.status.detail.replace(/\.$/, '')}; behind a health gate: ${objects.join(', ')}`;
      return { ...each, status: { ...each.status, detail, objectsBehindHealthGate: objects } };
    });
}

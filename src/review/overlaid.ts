// What `status` and `explain` look at: the next round, or with `--overlay` what those files would bring about.
import type { Options } from '../config/resolve';
import type { Change } from '../engine';
import { describeUncompared, type Difference } from '../report/differences';
import { compareWithOutput } from './diff';
import { withOutlook, withReview, type Outlook, type Review, type ReviewOptions } from './review';

export function withOverlaid<T>(
  options: Options,
  { subject, paths, ...context }: ReviewOptions & { readonly paths?: readonly string[] },
  use: (review: Review) => Promise<T>,
): Promise<T> {
  if (!paths) return withReview(options, { ...context, subject }, use);
  return withOutlook(options, { ...context, paths }, async (outlook) => use(await overlaid(outlook)));
}

/** A review whose round has only the sources that the overlay concerns, and the changes that it causes. */
export async function overlaid(outlook: Outlook): Promise<Review> {
  const { plan, differences, uncompared } = await compareWithOutput(outlook);
  const asChange = ({ action, object, path = '', generator, source, part }: Difference): Change => ({
    action: action as Change['action'],
    object,
    path,
    text: outlook.last.changes.get(path)?.text,
    provenance: generator && source ? { generator, source, part } : undefined,
  });
  const unheld = new Map(differences.filter(({ held }) => !held).map((each) => [each.path, each]));
  const round = {
    ...outlook.last.round,
    ...plan,
    changes: Array.from(unheld.values(), asChange),
    warnings: [...plan.warnings, ...uncompared.map(describeUncompared)],
  };
  const sources = [...plan.decisions.keys()].map(({ source }) => source.name);
  const gated = differences.flatMap(({ path = '', behindHealthGate: gate }) => (gate ? [[path, gate] as const] : []));
  const concern = {
    sources: new Set([...sources, ...differences.flatMap(({ source }) => source ?? [])]),
    gated: new Map(gated),
  };
  return { ...outlook, round, concern };
}

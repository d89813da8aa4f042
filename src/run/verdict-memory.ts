// An applier forgets what it has said. This carries over what still holds.
import { CANNOT_COMPARE } from '../appliers/argo-cd-verdict';
import type { Verdict } from '../appliers/verdict';

/** What an attempt has come to. The other fields are about its settings, or about the present moment. */
const RESULT = [
  'busy',
  'applied',
  'remembered',
  'tried',
  'refusals',
  'outage',
  'isUnexplained',
  'isUntouched',
  'awaitsFolder',
  'unhealthy',
  'tracked',
] as const;

/** `before` is what this returned for the same Application or Kustomization the last time. */
export function withMemory(latest: Verdict, before: Verdict | undefined): Verdict {
  if (!before) return latest;
  const verdict = latest.wait?.why === before.wait?.why ? { ...latest, wait: before.wait } : latest;
  const { busy, applied, remembered, refusals, isUnexplained } = verdict;
  // Each attempt first wipes the result of the one before, which still holds until the new one is known. That of an
  // attempt that has failed is known, although it may wait for ever.
  const isOpen = busy && refusals.length === 0;
  // Argo CD keeps the empty result of a comparison that has failed, and next says Synced although it has applied nothing.
  const isDeluded = before.outage?.startsWith(CANNOT_COMPARE) && applied === before.tried && applied !== remembered;
  if (isOpen || isDeluded) return { ...verdict, ...resultOf(before) };
  // What we have heard was applied stays so, although the applier forgets it.
  const hasFailed = refusals.length > 0 || (isUnexplained && before.applied !== verdict.tried);
  const hasForgotten = hasFailed && applied === remembered && remembered === before.remembered;
  return hasForgotten ? { ...verdict, applied: before.applied ?? applied } : verdict;
}

function resultOf(verdict: Verdict): Partial<Verdict> {
  return Object.fromEntries(RESULT.map((field) => [field, verdict[field]]));
}

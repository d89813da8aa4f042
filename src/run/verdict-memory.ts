// An applier forgets what it has said. This carries over what still holds.
import type { Verdict } from '../appliers/verdict';

/** `before` is what this returned for the same Application or Kustomization the last time. */
export function withMemory(verdict: Verdict, before: Verdict | undefined): Verdict {
  const { path, folders, cascades, hazards, suspended, busy, awaited, applied, remembered } = verdict;
  // Each attempt first wipes the result of the one before, which still holds until the new one is known.
  if (before && busy) return { ...before, path, folders, cascades, hazards, suspended, awaited };
  // What we have heard was applied stays so, although the applier forgets it.
  const hasForgotten =
    before?.applied && applied === remembered && remembered === before.remembered && verdict.refusals.length > 0;
  return hasForgotten ? { ...verdict, applied: before.applied } : verdict;
}

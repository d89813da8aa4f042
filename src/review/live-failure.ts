// A source can fail in the sidecar and not on this machine, as when it reads a file that the pod lacks.
import { Reason } from '../api/reasons';
import type { Input, SourceState } from '../engine';
import { conditionAt } from '../kube/live/conditions';

/** What the sidecar says of a source that has failed there in its present generation, and does not fail here. */
export function liveFailureOf({ source, result, status }: SourceState, { store }: Input): string | undefined {
  const wanted = status?.conditions ?? [];
  // Otherwise another controller writes that condition.
  const isOurs = wanted.some(({ type }) => type === 'Ready');
  const failsHere =
    result.outcome === 'failed' || wanted.some((each) => each.type === 'Stalled' && each.status === 'True');
  const live = isOurs && !failsHere && source.object && store.viewOf(source.object).current(source.object);
  const ready = live && conditionAt(live, 'Ready', 'False');
  if (!ready || ready.observedGeneration !== live.metadata.generation || ready.reason === Reason.Unhealthy)
    return undefined;
  // A hook that writes its own `Ready` gets no `Stalled`.
  const hasFailed = conditionAt(live, 'Stalled') !== undefined || ready.reason === Reason.Error;
  return hasFailed ? `in the sidecar, and not here: ${String(ready.message)}` : undefined;
}

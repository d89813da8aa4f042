// Works out the smallest merge patch that gives a source the status that its generator wants.
import type { Condition, StatusUpdate } from '../../api/status';
import { extended, isRecord, own, sameJson } from '../../json';
import { ABNORMAL_TYPES } from '../../kube/live/conditions';
import type { KubeObject } from '../../kube/objects';

type Fields = Record<string, unknown>;
type LiveCondition = Condition & { readonly observedGeneration?: number; readonly lastTransitionTime?: string };

/** Undefined when the live status is as wanted. `generation` is the one that the status was worked out for. */
export function statusPatch(
  live: KubeObject,
  { conditions, ...fields }: StatusUpdate<KubeObject>,
  generation: number | undefined,
  now: Date,
): Fields | undefined {
  const { status } = live as { status?: Fields };
  const wanted: Fields = fields;
  if (conditions?.length) {
    wanted.conditions = withConditions(conditionsIn(status?.conditions), conditionsIn(conditions), generation, now);
  }
  const entries = Object.entries(wanted)
    .filter(([key, value]) => value !== undefined && !sameJson(own(status, key) ?? null, value))
    .map(([key, value]): [string, unknown] => [key, replacing(own(status, key), value)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A CRD need not check its conditions, and JavaScript's `[ready, failing && degraded]` leaves a false in the list. */
function conditionsIn(list: unknown): LiveCondition[] {
  return Array.isArray(list) ? (list.filter(isRecord) as unknown as LiveCondition[]) : [];
}

/** Other writers' conditions keep their place, and a time moves only when its condition's status does. */
function withConditions(
  present: readonly LiveCondition[],
  wanted: readonly Condition[],
  observedGeneration: number | undefined,
  now: Date,
): LiveCondition[] {
  const byType = new Map(present.map((condition) => [condition.type, condition]));
  for (const condition of wanted) {
    const old = byType.get(condition.type);
    // A CRD's default condition is dated 1970, which is not worth keeping.
    const keepsTime = old?.status === condition.status && Date.parse(old.lastTransitionTime ?? '') > 0;
    const lastTransitionTime = keepsTime ? old.lastTransitionTime : now.toISOString().replace(/\.\d+Z$/, 'Z');
    byType.set(condition.type, extended(condition, { observedGeneration, lastTransitionTime }));
  }
  for (const { type, status } of wanted) if (status === 'False' && ABNORMAL_TYPES.includes(type)) byType.delete(type);
  return [...byType.values()];
}

/** A merge patch merges maps, so a key that a field of ours no longer has must be set to null. */
function replacing(old: unknown, value: unknown): unknown {
  if (!isRecord(old) || !isRecord(value)) return value;
  const keys = new Set([...Object.keys(old), ...Object.keys(value)]);
  return Object.fromEntries([...keys].map((key) => [key, replacing(own(old, key), own(value, key) ?? null)]));
}

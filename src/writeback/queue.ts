// The order in which sources are written to.
import type { SourceState } from '../engine';
import { isRecord } from '../json';
import { mergePatched } from '../kube/patches/merge-patch';
import { failureEvent } from './events';
import type { Write } from './source-writer';

/**
 * Someone may be waiting for a deletion, so patches and releases are urgent. A status that only waits for a running
 * applier is interim, since the next one is mostly seconds away, unless it takes back something that the source says
 * is true.
 */
export type Urgency = 'urgent' | 'routine' | 'interim';

const MAX_HOLD_MS = 30_000;

export function urgencyOf(write: Write, state: SourceState): Urgency {
  if (write.type !== 'status' && write.type !== 'event') return 'urgent';
  const isUnderWay = state.result.reason === 'NotApplied' && !state.awaitsPerson;
  if (!isUnderWay || failureEvent(state, new Date())) return 'routine';
  return write.type === 'status' && retracts(write.before, write.status) ? 'routine' : 'interim';
}

/** Whether something that is true in a status would no longer be so after a merge patch. */
function retracts(status: unknown, patch: object): boolean {
  const remaining = new Set(truthsIn(mergePatched(status, patch)));
  return truthsIn(status).some((path) => !remaining.has(path));
}

/** The paths of the `true` fields and `True` conditions. A condition goes by its type, wherever it is in its list. */
function truthsIn(value: unknown, path = ''): string[] {
  if (value === true || value === 'True') return [path];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, each]: [string, unknown]) => {
    const name = Array.isArray(value) && isRecord(each) && typeof each.type === 'string' ? each.type : key;
    return truthsIn(each, `${path}/${name}`);
  });
}

/**
 * Interim writes go last, and are held back for as long as it would take to make them all. That is no time at all for a
 * few. Of a thousand, most are overtaken by the applier and never made. Times are by `performance.now()`.
 */
export class WriteQueue<T> {
  /** Each with the time at which it was added. */
  private readonly lanes: Record<Urgency, Map<T, number>> = {
    urgent: new Map(),
    routine: new Map(),
    interim: new Map(),
  };

  constructor(private readonly writesPerSecond: number) {}

  /** When `take` has something. */
  get dueMs(): number {
    const { urgent, routine, interim } = this.lanes;
    if (urgent.size + routine.size > 0) return -Infinity;
    const [oldestMs = Infinity] = interim.values();
    return oldestMs + Math.min(((interim.size - 1) * 1000) / this.writesPerSecond, MAX_HOLD_MS);
  }

  has(item: T): boolean {
    return Object.values(this.lanes).some((lane) => lane.has(item));
  }

  /** An item keeps its place unless its urgency changes. */
  add(item: T, urgency: Urgency): void {
    if (this.lanes[urgency].has(item)) return;
    this.delete(item);
    this.lanes[urgency].set(item, performance.now());
  }

  delete(item: T): void {
    for (const lane of Object.values(this.lanes)) lane.delete(item);
  }

  take(): T | undefined {
    if (this.dueMs > performance.now()) return undefined;
    const { urgent, routine, interim } = this.lanes;
    const lane = [urgent, routine].find(({ size }) => size > 0) ?? interim;
    const [item] = lane.keys();
    if (item !== undefined) lane.delete(item);
    return item;
  }

  /** Ends the wait of all that are held back. */
  release(): void {
    for (const item of this.lanes.interim.keys()) this.add(item, 'routine');
  }
}

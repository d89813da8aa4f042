// Stops output that feeds back into itself and never settles: directly, through a status, or through other generators.
import { failed } from '../../api/outcomes';
import { changedFields, isRecord, own, sameJson } from '../../json';
import type { Secret } from '../../kube/core';
import { missingFrom, undoing } from '../../kube/patches/metadata-patch';
import { displayName, idKey, idOf, isSecret, refKey, type KubeObject } from '../../kube/objects';
import type { Carrier } from '../../kube/patches/patches';
import type { StoreChange } from '../../kube/store';
import type { Emitted } from '../emitted';
import type { Run, Source, Task } from '../task';

/** How often in a row a writer may change what its own last change brought about. */
const MAX_TURNS = 5;
/** A turn that passes through a status counts for less, since a staged rollout looks the same. */
const STATUS_TURN = 0.25;

/** A task writes objects, and a source its status. */
type Writer = Task | Source;

/** One write of ours, and the one whose arrival in the cluster led to it. */
export interface Step {
  readonly by: Writer;
  readonly turns: number;
  readonly viaStatus?: boolean;
  readonly after: Cause;
  /** For a Secret. The store has no data, so only a run that reads it can tell that a change was not this write. */
  readonly isIn?: (secretsRead: readonly KubeObject[]) => boolean | undefined;
}

/** Undefined stands for real input: a change that none of our writes explains. */
export type Cause = Step | undefined;

interface Expected {
  readonly step: Step;
  /** Whether a change of the live object is this write arriving. Unset once it has. */
  arrivesWith?: (before: KubeObject | undefined, after: KubeObject) => boolean;
}

export class LoopBreaker {
  /** Our latest writes, by `Kind.id/refKey`. */
  private readonly objects = new Map<string, Expected>();
  private readonly statuses = new Map<string, Expected>();
  private readonly latest = new WeakMap<Task, Cause>();
  private readonly tripped = new WeakSet<Task>();

  /** The write of ours that a change goes back to. Call it once for each change. */
  causeOf({ kindId, before, after }: StoreChange): Cause {
    const object = after ?? before;
    if (!object) return undefined;
    const key = `${kindId}/${refKey(object.metadata)}`;
    if (!after) {
      for (const writes of [this.objects, this.statuses]) writes.delete(key);
      return undefined;
    }
    const written = this.objects.get(key);
    for (const expected of [written, this.statuses.get(key)]) {
      if (!expected?.arrivesWith?.(before, after)) continue;
      expected.arrivesWith = undefined;
      return expected.step;
    }
    // A controller's answer to our write is in the status or the metadata. Anything else is somebody's edit.
    const isAnswer = written && !written.arrivesWith && before && !isSecret(after) && sameBody(before, after);
    return isAnswer ? { ...written.step, viaStatus: true } : undefined;
  }

  /** What led to a task's last run, including that run's own write. */
  latestOf(task: Task): Cause {
    return this.latest.get(task);
  }

  /** A task that has tripped waits for a change that is not of its own making. */
  holds(task: Task, cause: Cause): boolean {
    return this.tripped.has(task) && lastBy(task, cause) !== undefined;
  }

  /** Fails a run that is one turn too many. New objects make no turn: a generator may create them one by one. */
  check(task: Task, next: Run, supposed: Cause, secretsRead: readonly KubeObject[]): Run {
    const cause = supposed?.isIn?.(secretsRead) === false ? undefined : supposed;
    this.tripped.delete(task);
    if (task.run.emitted.length + next.reads.length === 0 && !cause) return next;
    const earlier = new Map(task.run.emitted.map(({ key, object }) => [key, object]));
    const written = [...next.emitted, ...withdrawnPatches(task.run, next)].filter(
      ({ key, object }) => !sameJson(earlier.get(key), object),
    );
    const changed = written.find(({ key }) => earlier.has(key));
    const step = { by: task, turns: turnsOf(task, cause, changed !== undefined), after: cause };
    if (changed && step.turns >= MAX_TURNS) {
      this.tripped.add(task);
      const field = changed.metadataPatch
        ? `the patch to ${displayName(changed.metadataPatch)}`
        : `${changedFields(earlier.get(changed.key), changed.object)[0]?.field} of ${displayName(changed.object)}`;
      return { ...next, outcome: failed('Unsettled', unsettled('output', field, step)), emitted: [] };
    }
    this.latest.set(task, written.length > 0 ? step : cause);
    // Nothing in a target cluster is ever seen to arrive, or to go.
    for (const { key, object, metadataPatch } of written.filter(({ cluster }) => !cluster)) {
      const old = earlier.get(key);
      if (metadataPatch) this.objects.set(idKey(idOf(metadataPatch)), patchWrite(step, metadataPatch));
      const expected = isSecret(object) ? secretWrite(step, object, old, secretsRead) : write(step, object, old);
      this.objects.set(idKey(idOf(object)), expected);
    }
    return next;
  }

  /** Notes that a source is to get another status, or says why it must not. */
  checkStatus(source: Source, field: string, cause: Cause, isIn: (live: KubeObject) => boolean): string | undefined {
    const step = { by: source, turns: turnsOf(source, cause, true), viaStatus: true, after: cause };
    if (step.turns >= MAX_TURNS) return unsettled('status', field, step);
    this.statuses.set(`${source.kind?.id}/${source.ref}`, { step, arrivesWith: (_before, after) => isIn(after) });
    return undefined;
  }
}

function write(step: Step, object: KubeObject, old: KubeObject | undefined): Expected {
  return {
    step,
    arrivesWith: (before, after) => !before || (shows(after, object, old) && !shows(before, object, old)),
  };
}

function patchWrite(step: Step, patch: KubeObject): Expected {
  const isIn = (target: KubeObject | undefined): boolean =>
    target !== undefined && missingFrom(target, patch).length === 0;
  return { step, arrivesWith: (before, after) => isIn(after) && !isIn(before) };
}

/** Dropping a patch is a write too: it takes the keys off, and that may be what brings the patch back. */
function withdrawnPatches(last: Run, next: Run): Emitted[] {
  if (next.outcome.outcome !== 'generated' && next.outcome.outcome !== 'skipped') return [];
  return last.emitted.flatMap((emitted) => {
    const { key, object, metadataPatch: patch } = emitted;
    if (!patch || next.emitted.some((each) => each.key === key)) return [];
    const emptied: Carrier = { ...object, data: {} };
    return { ...emitted, object: emptied, metadataPatch: undoing(patch) };
  });
}

/** The next change is taken for the write, unless the run has seen that its data is live already. */
function secretWrite(step: Step, secret: Secret, old: Secret | undefined, read: readonly KubeObject[]): Expected {
  const isIn: Step['isIn'] = (secrets) => {
    const live: Secret | undefined = secrets.find(({ metadata }) => refKey(metadata) === refKey(secret.metadata));
    return live && shows(live.data, secret.data, old?.data);
  };
  const isLive = !sameJson(secret.data, old?.data) && isIn(read);
  return { step: { ...step, isIn }, arrivesWith: isLive ? undefined : () => true };
}

/** Of two causes for one run, the one that is less like a loop. */
export function milder(writer: Writer, a: Cause, b: Cause): Cause {
  if (!a || !b) return undefined;
  return (lastBy(writer, b)?.turns ?? -1) < (lastBy(writer, a)?.turns ?? -1) ? b : a;
}

function lastBy(writer: Writer, cause: Cause): Cause {
  let step = cause;
  while (step && step.by !== writer) step = step.after;
  return step;
}

/** The steps since the writer's last, newest first, and then that one. */
function turnOf(writer: Writer, cause: Cause): Step[] {
  const steps: Step[] = [];
  for (let step = cause; step && steps.at(-1)?.by !== writer; step = step.after) steps.push(step);
  return steps;
}

function turnsOf(writer: Writer, cause: Cause, changes: boolean): number {
  const last = lastBy(writer, cause);
  if (!last || !changes) return last?.turns ?? 0;
  return last.turns + (turnOf(writer, cause).some(({ viaStatus }) => viaStatus) ? STATUS_TURN : 1);
}

function unsettled(what: string, field: string, { by, after }: Step): string {
  const name = (writer: Writer): string =>
    'provenance' in writer ? `generator ${writer.provenance.generator}` : `the status of ${writer.name}`;
  const others = new Set(turnOf(by, after).flatMap((step) => (step.by === by ? [] : name(step.by))));
  const through = others.size > 0 ? `, by way of ${[...others].join(' and ')}` : '';
  return (
    `the ${what} does not settle: ${field} changes again and again with no change of input${through}; ` +
    'derive it from the source, not from the clock, chance or its own live value'
  );
}

function sameBody(a: KubeObject, b: KubeObject): boolean {
  const body = (object: KubeObject): object => ({ ...object, metadata: undefined, status: undefined });
  return sameJson(body(a), body(b));
}

/** Whether a live value has all that changed from `old` to `next`. It may have more, such as defaults. */
function shows(live: unknown, next: unknown, old: unknown): boolean {
  if (sameJson(next, old)) return true;
  if (!isRecord(next) && !Array.isArray(next)) return sameJson(live, next);
  const at = (value: unknown, key: string): unknown => own(Object(value) as Record<string, unknown>, key);
  const keys = new Set([...Object.keys(next), ...Object.keys(typeof old === 'object' ? (old ?? {}) : {})]);
  return [...keys].every((key) => shows(at(live, key), at(next, key), at(old, key)));
}

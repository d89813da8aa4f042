// Keeps the source sets equal to the store, and says which tasks that makes due or ends.
import { sourceKinds, writesStatus } from '../../api/define';
import type { Generator, Part } from '../../api/generator';
import { isDeclaredVersion, versionNotServed, type Kind } from '../../kube/kinds';
import { withoutReadiness } from '../../kube/live/conditions';
import { displayName, groupKind, isTerminating, withoutStatus, type KubeObject } from '../../kube/objects';
import { sameContent, type StoreChange } from '../../kube/store';
import { provenanceOf } from '../../output/provenance';
import type { Environment } from '../environment';
import { Source, Task } from '../task';
import type { Cause } from './loop-breaker';
import type { SourceSet } from './source-set';

export interface TaskQueue {
  mark(task: Task, cause: Cause): void;
  forget(task: Task): void;
}

export class SourceTracker {
  constructor(
    private readonly sourceSets: readonly SourceSet[],
    private readonly environment: Pick<Environment, 'input' | 'live'>,
    private readonly queue: TaskQueue,
  ) {
    for (const sourceSet of sourceSets) this.review(sourceSet);
  }

  /** Looks at every object again, to see whether it is a source and on which version. */
  review(sourceSet: SourceSet): void {
    for (const kind of sourceKinds(sourceSet.generator)) this.rescan(sourceSet, kind);
  }

  /** Returns whether the object is a source, or was one. */
  noteChange(change: StoreChange, cause: Cause): boolean {
    const { store } = this.environment.input;
    const object = change.after ?? change.before;
    const isSource = (): boolean => !!object && this.sourceSets.some(({ sources }) => sources.has(displayName(object)));
    const wasSource = isSource();
    for (const sourceSet of this.sourceSets) {
      const kind = sourceKinds(sourceSet.generator).find(({ id }) => id === change.kindId);
      if (!kind || store.viewOf(kind) !== (change.view ?? store)) continue;
      const isRoutine = object && !sourceSet.unknownKinds.has(kind.kind) && !this.versionProblem(kind, object);
      if (isRoutine) this.track(sourceSet, kind, displayName(object), change.after, cause);
      else this.rescan(sourceSet, kind);
    }
    return wasSource || isSource();
  }

  /** Whether somebody has made, edited or deleted what may be a source. It calls no hook, so it is a good guess. */
  isInput({ kindId, before, after }: StoreChange): boolean {
    const sourceSets = this.sourceSets.filter(({ generator }) =>
      sourceKinds(generator).some(({ id }) => id === kindId),
    );
    if (sourceSets.length === 0) return false;
    if (!before) return after !== undefined && !provenanceOf(after) && sourceSets.some((each) => each.maySelect(after));
    if (!sourceSets.some(({ sources }) => sources.has(displayName(before)))) return false;
    return !after || !sameContent(withoutOurFields(before), withoutOurFields(after));
  }

  /** If it was `where` that failed, the object may turn out to be no source at all. */
  reconsider({ generator, kind, name, object: seen, whereError }: Source): void {
    const sourceSet = this.sourceSets.find((each) => each.generator.name === generator.name);
    if (!whereError || !kind || !seen || !sourceSet) return;
    const object = this.environment.input.store.viewOf(kind).current(seen);
    if (object) this.track(sourceSet, kind, name, object);
  }

  splitIntoParts(source: Source, cause: Cause): void {
    const wanted = source.task.run.parts;
    for (const [name, task] of source.parts) {
      if (wanted?.has(name)) continue;
      this.queue.forget(task);
      source.parts.delete(name);
    }
    for (const [name, part] of wanted ?? []) {
      let task = source.parts.get(name);
      if (task?.part !== undefined && samePart(task.part, part)) continue;
      if (task) task.part = part;
      else source.parts.set(name, (task = new Task(source, { ...source.task.provenance, part: name }, part)));
      this.queue.mark(task, cause);
    }
  }

  private rescan(sourceSet: SourceSet, kind: Kind): void {
    const store = this.environment.input.store.viewOf(kind);
    let known = store.stateOf(kind.id);
    // A cluster lists a kind in one version, so any object tells which.
    const [sample] = known.state === 'known' ? store.objects(kind.id).values() : [];
    const reason = sample && this.versionProblem(kind, sample);
    if (reason) known = { state: 'unreadable', reason };
    const objects = known.state === 'known' ? [...store.objects(kind.id).values()] : [];
    const present = new Map(objects.map((object) => [displayName(object), object]));
    sourceSet.unknownKinds.delete(kind.kind);
    for (const [name, source] of sourceSet.sources) {
      if (source.kind === kind && !present.has(name)) this.track(sourceSet, kind, name, undefined);
    }
    for (const [name, object] of present) this.track(sourceSet, kind, name, object);
    sourceSet.noteGaps(kind.kind, known.state === 'known' ? this.environment.input.store.gapsOf(kind.id) : new Map());
    if (known.state === 'unreadable') sourceSet.unknownKinds.set(kind.kind, { installed: true, reason: known.reason });
    if (known.state === 'not-installed') {
      sourceSet.unknownKinds.set(kind.kind, { installed: false, reason: `the cluster does not serve ${kind.id}` });
    }
  }

  /** Each file has a version of its own, and fails only its own source. */
  private versionProblem(kind: Kind, object: KubeObject): string | undefined {
    return this.environment.live.isCluster && !isDeclaredVersion(kind, object)
      ? versionNotServed(kind, object)
      : undefined;
  }

  private track(sourceSet: SourceSet, kind: Kind, name: string, object: KubeObject | undefined, cause?: Cause): void {
    let source = sourceSet.sources.get(name);
    sourceSet.outOfScope.delete(name);
    const selected = object && !sourceSet.unknownKinds.has(kind.kind) && sourceSet.selects(object);
    if (!selected) {
      for (const task of source ? source.tasks : []) this.queue.forget(task);
      sourceSet.sources.delete(name);
      return;
    }
    const whereError = selected === true ? undefined : selected;
    const generator = sourceSet.versionFor(object);
    const view = asSeenBy(generator, object);
    const isAsBefore = source?.generator === generator && source.whereError?.message === whereError?.message;
    if (isAsBefore && source?.object && sameContent(source.object, view)) return;
    if (source) [source.generator, source.object] = [generator, view];
    else sourceSet.sources.set(name, (source = new Source(generator, name, kind, view)));
    source.whereError = whereError;
    source.lingering = sourceSet.lingeringOf(object);
    for (const task of source.tasks) {
      task.lateError = undefined;
      this.queue.mark(task, cause);
    }
  }
}

/** Writing the status must not run `synth` again. A terminating source goes to `canRelease`, which does see it. */
export function asSeenBy(generator: Generator, object: KubeObject): KubeObject {
  if (!writesStatus(generator, groupKind(object)) || isTerminating(object)) return object;
  return generator.type === 'generator' && generator.status ? withoutStatus(object) : withoutReadiness(object);
}

/** Leaves out what the sidecar itself writes to a source. */
function withoutOurFields(object: KubeObject): KubeObject {
  const { finalizers, ownerReferences, managedFields, ...metadata } = object.metadata;
  return { ...withoutStatus(object), metadata };
}

function samePart(a: Part, b: Part): boolean {
  if (a === b || typeof a === 'string' || typeof b === 'string') return a === b;
  return sameContent(a, b);
}

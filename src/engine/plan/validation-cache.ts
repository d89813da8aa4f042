// Saves a round from validating unchanged sources again. The model test compares the result with a fresh plan.
import { SealedSecret } from '../../appliers/sealed-secrets';
import { Namespace, Secret } from '../../kube/core';
import { groupKind, isTerminating, refKey, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import { DROPPED_FILE } from '../../output/records/dropped-recipients';
import { CONTROL_FILE, isReadByApplier } from '../../output/layout';
import type { PreviousOutput } from '../../output/previous-output';
import type { Input } from '../input';
import type { Run, Task } from '../task';
import type { Decision } from './plan';

interface Entry {
  readonly run: Run;
  readonly decision: Decision;
}

/**
 * Caches the decision for each task that passed validation with all its files in git already. An entry is dropped when
 * the task runs again, or one of its files or live objects changes. The whole cache is cleared when a Namespace or
 * another owner is deleted, or a schema, the control file, a hand-written manifest or the readability of a kind changes.
 */
export class ValidationCache {
  private readonly entries = new Map<Task, Entry>();
  /** By the `key` and by the `path` of what they emit. */
  private readonly holders = { key: new Map<string, Task>(), path: new Map<string, Task>() };
  /** `Kind.id/name` of each owner other than the source. Deleting one reruns no task, so it must clear the cache. */
  private readonly owners = new Set<string>();
  /** For each version of a kind, an object and the schema that it was checked against. */
  private readonly schemas = new Map<string, { readonly sample: KubeObject; readonly schema: unknown }>();
  private rounds = 0;

  constructor(
    private readonly input: Pick<Input, 'schema'>,
    private readonly previous: PreviousOutput,
  ) {}

  add(decision: Decision): void {
    // Most commands run one round, and would pay for an index that nothing reads.
    if (this.rounds < 2) return;
    const { task, accepted } = decision;
    this.entries.set(task, { run: task.run, decision });
    for (const { key, path, object, owners } of accepted) {
      this.holders.key.set(key, task);
      this.holders.path.set(path, task);
      for (const owner of owners) {
        if (owner.uid !== task.source.object?.metadata.uid) this.owners.add(`${groupKind(owner)}/${owner.name}`);
      }
      const type = `${object.apiVersion} ${object.kind}`;
      if (!this.schemas.has(type)) this.schemas.set(type, { sample: object, schema: this.schemaOf(object) });
    }
  }

  noteChange({ kindId, before, after }: StoreChange): void {
    const object = after ?? before;
    if (!object) return this.clear();
    const ends = !after || isTerminating(after) || (before && before.metadata.uid !== after.metadata.uid);
    if (ends && (kindId === Namespace.id || this.owners.has(`${kindId}/${object.metadata.name}`))) this.clear();
    else this.drop(this.holders.key.get(`${kindId}/${refKey(object.metadata)}`));
    if (kindId === SealedSecret.id) this.drop(this.holders.key.get(`${Secret.id}/${refKey(object.metadata)}`));
  }

  noteFile(path: string): void {
    const holder = this.holders.path.get(path);
    if (holder) this.drop(holder);
    else if (path === CONTROL_FILE || path === DROPPED_FILE || this.isForeign(path)) this.clear();
  }

  /** Splits the tasks of a round into the decisions that are still valid and the tasks that need a new one. */
  sort(tasks: readonly Task[]): { decisions: Decision[]; open: Task[] } {
    this.rounds++;
    if ([...this.schemas.values()].some(({ sample, schema }) => this.schemaOf(sample) !== schema)) this.clear();
    const open = new Set(tasks.filter((task) => this.entries.get(task)?.run !== task.run));
    for (const task of open) this.drop(task);
    if (this.entries.size + open.size > tasks.length) {
      const present = new Set(tasks);
      for (const task of this.entries.keys()) if (!present.has(task)) this.drop(task);
    }
    // If an open task wants an object or a path of a cached task, the two conflict, and both need a decision.
    for (const { run } of this.entries.size > 0 ? open : []) {
      for (const { key, path } of run.emitted) {
        for (const holder of [this.holders.key.get(key), this.holders.path.get(path)]) {
          this.drop(holder);
          if (holder) open.add(holder);
        }
      }
    }
    return { decisions: Array.from(this.entries.values(), ({ decision }) => decision), open: [...open] };
  }

  /** Somebody else's manifest may define any of our objects a second time. */
  private isForeign(path: string): boolean {
    return this.entries.size > 0 && isReadByApplier(path) && this.previous.at(path)?.type === 'foreign';
  }

  private schemaOf({ apiVersion, kind }: KubeObject): unknown {
    return this.input.schema?.(apiVersion, kind);
  }

  private drop(task: Task | undefined): void {
    if (!task) return;
    for (const { key, path } of this.entries.get(task)?.decision.accepted ?? []) {
      this.holders.key.delete(key);
      this.holders.path.delete(path);
    }
    this.entries.delete(task);
  }

  private clear(): void {
    for (const each of [this.entries, this.holders.key, this.holders.path, this.owners, this.schemas]) each.clear();
  }
}

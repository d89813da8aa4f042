// What lasts from round to round, so that a round costs what has changed. The model test compares each plan with a fresh one.
import { clusterOf, inCluster, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import { APPLIED_PREFIX, CLAIMS_PREFIX } from '../../output/layout';
import type { FileDelta, PreviousOutput } from '../../output/previous-output';
import { DependencyIndex, type Read } from '../dependencies';
import type { Input } from '../input';
import type { Decision, Task } from '../task';
import { Mentions } from './addresses';
import { Claims } from './claims';
import { Folders } from './folders';

/** A task that has been planned, and the live objects that this depended on. */
export interface Planned {
  readonly decision: Decision;
  readonly reads: readonly Read[];
  /** Its files are in git as it wants them, and nothing but its run and its reads can change that. */
  readonly isAtRest: boolean;
}

/**
 * A task is either at rest or open, and only open ones are planned. It opens when it runs again or gets a rival, or when
 * one of its files or anything that its validation read changes.
 */
export class Inventory {
  /** The latest for every task. */
  readonly decisions = new Map<Task, Decision>();
  readonly claims = new Claims();
  readonly folders = new Folders();
  readonly mentions: Mentions;
  /** The paths of the records of what was last applied, and of the shards' claims. */
  readonly appliedRecords = new Set<string>();
  readonly shardClaims = new Set<string>();
  private readonly openTasks = new Set<Task>();
  private readonly loosePaths = new Set<string>();
  private readonly holders = new Map<string, Task>();
  private readonly reads = new DependencyIndex<Task>();
  /** For each version of a kind, an object and the schema that it was checked against. */
  private readonly schemas = new Map<string, { readonly sample: KubeObject; readonly schema: unknown }>();
  private versions = '';
  /** Most commands run one round, and would pay for an index that nothing reads. So it is made when it is needed. */
  private unindexed: readonly Planned[] = [];
  private touched = new Set<Task>();

  constructor(
    private readonly input: Input,
    private readonly previous: PreviousOutput,
  ) {
    this.mentions = new Mentions(previous);
  }

  get open(): ReadonlySet<Task> {
    return this.indexed().openTasks;
  }

  /** The files that no task at rest has. */
  get loose(): ReadonlySet<string> {
    return this.indexed().loosePaths;
  }

  /** The task at rest that has a file. */
  holderOf(path: string): Task | undefined {
    return this.indexed().holders.get(path);
  }

  noteRun(task: Task): void {
    this.reopen(task);
    for (const rival of this.claims.set(task)) this.reopen(rival);
  }

  forget(task: Task): void {
    this.reopen(task);
    for (const each of [this.openTasks, this.decisions, this.claims, this.reads]) each.delete(task);
    this.touched.add(task);
  }

  /** Returns whether any task has read what changed. */
  noteChange(change: StoreChange): boolean {
    const readers = [...this.indexed().reads.affectedBy(change)];
    for (const task of readers) this.reopen(task);
    return readers.length > 0;
  }

  noteFile(delta: FileDelta): void {
    const { path, text } = delta;
    const holder = this.holderOf(path);
    if (holder) this.reopen(holder);
    const paths = path.startsWith(APPLIED_PREFIX)
      ? this.appliedRecords
      : path.startsWith(CLAIMS_PREFIX)
        ? this.shardClaims
        : this.loosePaths;
    if (typeof text === 'string') paths.add(path);
    else paths.delete(path);
    this.folders.note(delta);
    this.mentions.note(delta);
  }

  /** Call it before planning. No event says that a schema or the cluster's version has changed. */
  noteSchemas(): void {
    const { input, schemas } = this.indexed();
    const isStale = [...schemas.values()].some(({ sample, schema }) => this.schemaOf(sample) !== schema);
    const versions = [input, ...(input.targets?.values() ?? [])].map((each) => each.kubernetesVersion).join();
    if (isStale || versions !== this.versions) this.reopenAll();
    this.versions = versions;
  }

  reopen(task: Task): void {
    if (this.open.has(task)) return;
    this.openTasks.add(task);
    for (const { path } of this.decisions.get(task)?.accepted ?? []) {
      if (this.holders.get(path) !== task) continue;
      this.holders.delete(path);
      if (typeof this.previous.files.get(path) === 'string') this.loosePaths.add(path);
    }
  }

  reopenAll(): void {
    for (const task of this.decisions.keys()) this.reopen(task);
    this.schemas.clear();
  }

  /** Takes the result of a plan. */
  commit(planned: readonly Planned[]): void {
    for (const { decision } of planned) {
      this.reopen(decision.task);
      this.decisions.set(decision.task, decision);
      this.touched.add(decision.task);
      for (const { object, cluster } of decision.accepted) {
        const type = inCluster(cluster, `${object.apiVersion} ${object.kind}`);
        if (!this.schemas.has(type)) this.schemas.set(type, { sample: object, schema: this.schemaOf(object) });
      }
    }
    this.unindexed = planned;
  }

  /** The tasks that have been planned or forgotten since the last call. */
  takeTouched(): ReadonlySet<Task> {
    const { touched } = this;
    this.touched = new Set();
    return touched;
  }

  private schemaOf(object: KubeObject): unknown {
    const cluster = clusterOf(object);
    return (cluster ? this.input.targets?.get(cluster) : this.input)?.schema?.(object.apiVersion, object.kind);
  }

  private indexed(): this {
    if (this.unindexed.length === 0) return this;
    for (const { decision, reads, isAtRest } of this.unindexed) {
      const { task, accepted } = decision;
      this.reads.set(task, reads);
      if (!isAtRest || !this.claims.isAlone(task)) continue;
      this.openTasks.delete(task);
      for (const { path } of accepted) {
        this.holders.set(path, task);
        this.loosePaths.delete(path);
      }
    }
    this.unindexed = [];
    return this;
  }
}

import type { SecretKeyRef } from '../api/context';
import { usesCarriers, writesStatus } from '../api/define';
import type { Generator } from '../api/generator';
import { withoutBookkeeping } from '../cluster/list';
import {
  DEFAULT_SETTINGS,
  Engine,
  watchSpecsOf,
  type Change,
  type Plan,
  type Settings,
  type SourceState,
  type Task,
} from '../engine';
import { readManifests } from '../files/manifests';
import { compareText } from '../json';
import { Namespace } from '../kube/core';
import { asKind, type KindClass, type KindLike, type ObjectOf } from '../kube/classes/kind-classes';
import { decoded, type Kind } from '../kube/kinds';
import { groupKind, inCluster, refKey, type KubeObject, type OutputRef } from '../kube/objects';
import { controlText, readControl } from '../output/records/control';
import { CONTROL_FILE } from '../output/layout';
import { RunResult, type Derived } from './derived';
import { Fleet } from './fleet';
import { statusForHealth } from './health';
import { keyOf, type Cascade, type MemoryCluster } from './memory-cluster';
import { MemoryInput } from './memory-input';
import { writeBack } from './write-back';

/** An object, with any fields, or the path of a file or folder of manifests. */
export type Fixture = KubeObject | (KubeObject & Readonly<Record<string, unknown>>) | string;

/** The starting state of a `Scenario`, or of `derive`. */
export interface ScenarioOptions {
  /**
   * The clock, which stands still until `advance`.
   * @default 2030-01-01T00:00:00Z
   */
  readonly now?: Date;
  /**
   * Who makes the output live. With `argo-cd` or `flux` the scenario is a sidecar on a cluster: that applier has its
   * real habits, and the garbage collector runs. With `true` the output simply becomes live, and with `false` it does
   * not, as with a lagging applier.
   * @default true
   */
  readonly applier?: boolean | 'argo-cd' | 'flux';
  /**
   * The version whose rules the output must meet, such as '1.36'.
   * @default the oldest supported
   */
  readonly kubernetesVersion?: string;
  /**
   * As in the config.
   * @default true
   */
  readonly ownerReferences?: boolean;
}

export const DEFAULT_NOW = new Date('2030-01-01T00:00:00Z');
const MAX_ROUNDS = 50;

export function objectsOf(fixtures: readonly Fixture[]): KubeObject[] {
  return fixtures.flatMap((fixture) => (typeof fixture === 'string' ? readManifests([fixture]).objects : [fixture]));
}

type One = [KindLike, OutputRef, Cascade?];

function namesOne(args: One | Fixture[]): args is One {
  return typeof args[0] === 'function' || (typeof args[0] === 'object' && !('metadata' in args[0]));
}

/**
 * Generators on a cluster in memory, with the engine that the sidecar runs. Change the cluster, then `run`.
 * Objects get a uid and a generation if they have none, and `keepSecret` makes the same values in every run.
 * To name an object under a `TargetCluster`, add `cluster` to its ref.
 */
export class Scenario {
  private generators: readonly Generator[];
  private readonly settings: Settings;
  private readonly fleet: Fleet;
  private readonly cluster: MemoryCluster;
  private readonly input: MemoryInput;
  private readonly files = new Map<string, string>();
  /** Whether it names an applier. If not, the engine takes the cluster for files, which may be any part of one. */
  private readonly isSidecar: boolean;
  private engine?: Engine;
  private lastPlan?: Plan;
  private applying: boolean;
  private nowMs: number;

  constructor(generators: Generator | readonly Generator[], options: ScenarioOptions = {}) {
    const { now = DEFAULT_NOW, applier = true, ownerReferences = true, kubernetesVersion } = options;
    const named = typeof applier === 'string' ? applier : undefined;
    this.generators = [generators].flat();
    this.settings = { ...DEFAULT_SETTINGS, ownerReferences, kubernetesVersion, plaintextSecrets: true };
    this.fleet = new Fleet(named, watchSpecsOf(this.generators, this.settings), () => new Date(this.nowMs));
    this.cluster = this.fleet.applierOf(undefined).cluster;
    this.input = new MemoryInput(this.cluster, named && 'scenario', (name) => this.fleet.applierOf(name).cluster);
    this.isSidecar = named !== undefined;
    this.applying = applier !== false;
    this.nowMs = now.getTime();
  }

  /**
   * Creates or changes objects. Their uid, status and finalizers stay unless they bring their own. With a named
   * applier, their namespaces are created too.
   */
  apply(...fixtures: Fixture[]): this {
    return this.put(this.cluster, fixtures);
  }

  /** As `apply`, in a target cluster. */
  applyIn(cluster: string, ...fixtures: Fixture[]): this {
    return this.put(this.clusterOf({ cluster }), fixtures);
  }

  /** Changes part of a live object by JSON merge patch, as in `{ status: { readyReplicas: 1 } }`. */
  patch(kind: KindLike, ref: OutputRef, patch: object): this {
    this.clusterOf(ref).patch(this.existing(kind, ref), patch);
    return this;
  }

  /** Deletes objects. One with finalizers starts to terminate. `cascade` is as for kubectl, and needs a named applier. */
  delete(kind: KindLike, ref: OutputRef, cascade?: 'background' | 'foreground' | 'orphan'): this;
  delete(...fixtures: Fixture[]): this;
  delete(...args: One | Fixture[]): this {
    if (!namesOne(args)) {
      for (const object of objectsOf(args)) this.cluster.delete(object);
      return this;
    }
    const [kind, ref, cascade] = args;
    if (cascade && !this.isSidecar)
      throw new Error("a cascade needs the garbage collector; give the Scenario { applier: 'argo-cd' } or 'flux'");
    this.clusterOf(ref).delete(this.existing(kind, ref), cascade);
    return this;
  }

  advance(milliseconds: number): this {
    this.nowMs += milliseconds;
    return this;
  }

  /** Forgets all but the cluster and the output, as a new sidecar would. With generators, it is a new release too. */
  restart(generators: Generator | readonly Generator[] = this.generators): this {
    this.generators = [generators].flat();
    this.fleet.learn(watchSpecsOf(this.generators, this.settings));
    this.engine = undefined;
    return this;
  }

  /**
   * Lets through what the guard held of a generator in the last run, as `cdk8s-derive approve` does. If it held nothing,
   * this lets the generator's roll-out go on.
   */
  approve(generator: string): this {
    const idsIn = (all: readonly { generator: string; id?: string }[] = []): string[] =>
      all.flatMap((each) => (each.generator === generator ? (each.id ?? []) : []));
    const held = idsIn(this.lastPlan?.held);
    const ids = held.length > 0 ? held : idsIn(this.lastPlan?.rollouts);
    if (ids.length === 0) {
      throw new Error(
        `no roll-out of "${generator}" was under way in the last run, and nothing was held; check the name, or run() first`,
      );
    }
    const control = readControl(this.files);
    this.files.set(CONTROL_FILE, String(controlText({ ...control, approved: [...control.approved, ...ids] })));
    return this;
  }

  /** Makes every read of a kind fail, or work again: on the hub, or in a target cluster. */
  failReads(kind: KindLike, failing = true, cluster?: string): this {
    const id = inCluster(cluster, asKind(kind).id);
    const reason = `reading ${id} failed`;
    this.input.store.setState(id, failing ? { state: 'unreadable', reason } : { state: 'known' });
    return this;
  }

  /** Suspends or resumes the applier. */
  applier(applying: boolean): this {
    this.applying = applying;
    return this;
  }

  /** Cuts the applier off from a target cluster, or lets it through again. */
  reachable(cluster: string, reachable: boolean): this {
    this.fleet.applierOf(cluster).isReachable = reachable;
    return this;
  }

  /**
   * Makes the API server refuse the applier an object, with this reason. A function judges each version of the object,
   * and returns undefined to accept it. `false` ends the refusal.
   */
  refuse<T extends KubeObject>(
    kind: Kind<T> | KindClass,
    ref: OutputRef,
    reason: string | false | ((object: T) => string | undefined),
  ): this {
    const key = this.cluster.keyOf(asKind(kind), ref);
    const { policies } = this.clusterOf(ref);
    const judge = (object: KubeObject): string | undefined =>
      typeof reason === 'function' ? reason(object as T) : reason === false ? undefined : reason;
    policies.set(key, (object) => (keyOf(object) === key ? judge(object) : undefined));
    return this;
  }

  /** Gives a live object the status that its controller would write once it is healthy, or while it is not. */
  setHealthy(kind: KindLike, ref: OutputRef, healthy = true): this {
    return this.patch(kind, ref, { status: statusForHealth(this.existing(kind, ref), healthy) });
  }

  /** An object as it is in the cluster. A Secret is not masked. */
  live<T extends KubeObject>(kind: Kind<T>, ref: OutputRef): T | undefined;
  live<C extends KindClass>(kind: C, ref: OutputRef): ObjectOf<C> | undefined;
  live(kind: KindLike, ref: OutputRef): KubeObject | undefined {
    const object = this.clusterOf(ref).get(asKind(kind), ref);
    return object && decoded(asKind(kind), withoutBookkeeping(object)).object;
  }

  /** Synthesizes, applies, patches and writes status until nothing changes any more. */
  async run(): Promise<Derived> {
    const { generators, settings, fleet, cluster, input, files } = this;
    const newSecret = ({ name, key, cluster, version }: SecretKeyRef): string =>
      inCluster(cluster, `test-${name}-${key}${version === undefined ? '' : `-${version}`}`);
    const engine = (this.engine ??= new Engine({ generators, settings, input, newSecret }));
    if (generators.some((each) => usesCarriers(each, settings.patchDelivery)))
      this.createNamespace(cluster, settings.carrierNamespace);
    const changes: Change[] = [];
    const ran: Task[] = [];
    for (let rounds = 0; rounds < MAX_ROUNDS; rounds++) {
      const { feedback } = fleet;
      const plan = await engine.round(files, { now: new Date(this.nowMs), feedback });
      this.lastPlan = plan;
      changes.push(...plan.changes);
      ran.push(...plan.ran);
      for (const { path, text } of plan.changes) {
        if (text === undefined) files.delete(path);
        else files.set(path, text);
      }
      const before = fleet.objects;
      this.assumeTargetNamespaces(plan);
      const states = await writeBack(cluster, input.store, engine, plan);
      fleet.collectGarbage();
      if (this.applying) fleet.sync(files);
      fleet.collectGarbage();
      // An object that the applier creates and the garbage collector takes again is no news.
      const after = fleet.objects;
      const isStill = before.size === after.size && [...before].every(([key, old]) => after.get(key) === old);
      if (isStill && plan.changes.length === 0 && fleet.feedback === feedback)
        return new RunResult({ files, plan, changes, ran, states, status: this.statusOf(states) });
    }
    throw new Error(
      `the generators have not settled after ${MAX_ROUNDS} rounds; last change: ${changes.at(-1)?.object}`,
    );
  }

  private clusterOf({ cluster }: Pick<OutputRef, 'cluster'>): MemoryCluster {
    return this.fleet.applierOf(cluster).cluster;
  }

  private existing(kind: KindLike, ref: OutputRef): KubeObject {
    const live = this.clusterOf(ref).get(asKind(kind), ref);
    if (live) return live;
    const name = inCluster(ref.cluster, `${asKind(kind).kind}/${refKey(ref)}`);
    throw new Error(`${name} is not live; apply it, or run() so that it is derived`);
  }

  private put(cluster: MemoryCluster, fixtures: readonly Fixture[]): this {
    for (const object of objectsOf(fixtures)) {
      cluster.apply(object);
      this.createNamespace(cluster, cluster.find(object)?.metadata.namespace);
    }
    return this;
  }

  /** A target cluster has the namespaces that the output is for, unless a generator makes them or they were deleted. */
  private assumeTargetNamespaces({ decisions }: Plan): void {
    const emitted = [...decisions.keys()].flatMap(({ run }) => run.emitted).filter(({ cluster }) => cluster);
    const made = new Set(emitted.map(({ cluster, object }) => inCluster(cluster, keyOf(object))));
    for (const { cluster, object } of emitted) {
      const [target, name] = [this.clusterOf({ cluster }), object.metadata.namespace];
      if (name === undefined || made.has(inCluster(cluster, target.keyOf(Namespace, { name })))) continue;
      if (!target.hasHad(Namespace, { name })) this.createNamespace(target, name);
    }
  }

  private createNamespace(cluster: MemoryCluster, name: string | undefined): void {
    if (!this.isSidecar || name === undefined || cluster.get(Namespace, { name })) return;
    cluster.apply({ apiVersion: Namespace.apiVersion, kind: Namespace.kind, metadata: { name } });
  }

  private statusOf(states: readonly SourceState[]): Record<string, unknown> {
    const entries = states.flatMap(({ source: { generator, object, name } }): [string, unknown][] => {
      const writes = object && writesStatus(generator, groupKind(object));
      const { status } = Object(writes && this.cluster.find(object)) as { status?: unknown };
      return status === undefined ? [] : [[name, status]];
    });
    return Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
  }
}

/** Runs generators once on some objects: `new Scenario(generators, options).apply(...fixtures).run()`. */
export function derive(
  generators: Generator | readonly Generator[],
  fixtures: Fixture | readonly Fixture[],
  options?: ScenarioOptions,
): Promise<Derived> {
  return new Scenario(generators, options).apply(...[fixtures].flat()).run();
}

// What a generator declares, and its hooks.
import type { Construct } from 'constructs';
import type { KindLike, ObjectOf } from '../kube/classes/kind-classes';
import type { Kind } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import type { LabelSelector } from '../kube/selectors';
import type { Awaitable, Context, Lookups } from './context';
import type { Outcome } from './outcomes';
import type { SourceResult, StatusUpdate } from './status';

/** Changes are held when they exceed both numbers, together with the earlier ones in the guard's window. */
export interface Limit {
  readonly count: number;
  /** Of the generator's objects, or of those of any one kind, from 0 to 1. */
  readonly fraction: number;
}

/** How many of a generator's objects may be removed or updated before someone has to run `cdk8s-derive approve`. */
export interface Guard {
  /** @default { count: 10, fraction: 0.25 } */
  readonly removals?: Limit;
  /** @default no limit */
  readonly updates?: Limit;
  /**
   * How long a change counts against the limits, where the input is a cluster. With 0, each round is judged alone.
   * @default one hour
   */
  readonly windowMs?: number;
  /**
   * More kinds that hold data, beside volumes and their claims, Namespaces, CRDs and Secrets with a kept value. While
   * its source exists, removing even one such object needs approval.
   * @default none
   */
  readonly protectedKinds?: readonly Kind[];
  /**
   * The kinds that hold nothing of value for this generator, such as the Namespaces of previews.
   * @default none
   */
  readonly disposableKinds?: readonly Kind[];
}

/** What generators, aggregates and charts have in common. A class from `cdk8s import` or cdk8s-plus can stand for a kind. */
export interface CommonProps<S extends KubeObject> {
  /** Recorded in every file. Lower-case letters, digits and `-`. */
  readonly name: string;
  /**
   * Names that it had before, oldest first. Output recorded under them is taken over in place.
   *
   * You can drop a name once no file has it, except the first of an aggregate or a chart whose objects cdk8s names.
   */
  readonly formerNames?: readonly string[];
  /** Only objects with these labels are sources. */
  readonly selector?: LabelSelector;
  /** Only objects that pass are sources. It sees their status, and a Secret without its data. */
  where?(this: void, object: S): boolean;
  /** The other kinds that it looks up. */
  readonly reads?: readonly KindLike[];
  /** The kinds that it emits. */
  readonly creates?: readonly KindLike[];
  /** The kinds that it uses `MetadataPatch` on. It can look them up too, and the sidecar needs the right to patch them. */
  readonly patches?: readonly KindLike[];
  /**
   * Lets a namespaced source create and patch objects, and read Secrets, outside its namespace. Tenants write the sources and the
   * applier has wide rights, so check what a source asks for.
   * @default false
   */
  readonly crossNamespace?: boolean;
  /**
   * The names that it may give a `TargetCluster`. With `crossNamespace` and no list it may give any, and must itself
   * check a name that comes from a source.
   * @default none
   */
  readonly targetClusters?: readonly string[];
  /**
   * Whether a live object that lacks our annotation may be taken over.
   * @default it has an owner reference that we would emit
   */
  adopt?(this: void, live: KubeObject, emitted: KubeObject): boolean;
  /**
   * Whether a live object of a kind in `creates` was made by the controller that this generator replaces. `diff --live`
   * lists those that no source wants any more. Nothing is ever deleted because of it. It sees a Secret without its data.
   * @default only an object that a source controls is known as such
   */
  recognizes?(this: void, live: KubeObject): boolean;
  /**
   * Labels and annotations that steer Argo CD or Flux are left out of the output, since they may have been copied from
   * a source. List those that the generator sets on purpose, such as `argocd.argoproj.io/sync-wave`.
   */
  readonly applierKeys?: readonly string[];
  /**
   * The kinds in `creates` whose objects the applier may **delete and create again** when an update is refused, as it is
   * for a changed immutable field. Use it for Jobs. Kinds that hold data are refused.
   *
   * It has no effect under Argo CD on an object that is applied server-side: one of about 250 KiB or more, or one that
   * has a port number twice.
   * @default none
   */
  readonly recreates?: readonly KindLike[];
  /** How many changes may go out without approval. */
  readonly guard?: Guard;
}

/** One piece of a source that fans out: an object, or any string that tells it from the others. */
export type Part = KubeObject | string;

/**
 * What `defineGenerator` takes. Its functions are called hooks, and all of them follow one rule when they go wrong:
 *
 * - A hook that **throws**, or whose lookup fails, is called again after 2 s. The wait doubles up to 5 minutes.
 * - One that exceeds `--generator-timeout` is called again after 5 minutes.
 * - One that returns `failed(...)` or throws a `DeriveError` has given its answer, and is not retried.
 *
 * In each case the source keeps its output, and a change to the source or to what the hook looked up runs it at once.
 */
export interface GeneratorProps<S extends KubeObject, P extends Part = never, K = Kind<S>> extends CommonProps<S> {
  /** The kind of its sources. */
  readonly for: K;
  /**
   * The kinds that it looks up outside the source's namespace. For all others, a sidecar with `--namespace` then needs
   * rights only in its own namespaces. It means nothing with `crossNamespace`, or for a cluster-scoped source.
   * @default all that it declares, except Secrets
   */
  readonly readsElsewhere?: readonly KindLike[];
  /**
   * Whether emitted objects that name no owner themselves go with the source. It becomes their controlling owner, unless
   * they hold data or must outlast the start of its deletion.
   * @default true
   */
  readonly ownsOutput?: boolean;
  /** Labels that do harm on an object without an owner. They are left out whenever the owner reference is. */
  readonly labelsNeedingOwner?: readonly string[];
  /**
   * What happens to the output while the source is being deleted. `synth` is not called then.
   *
   * With `keep`, all of it stays until the source has gone. With `remove`, all goes at once, which you need if
   * `canRelease` waits for the output to go.
   * @default it stays while a finalizer of ours holds the source, and objects that hold data until the source has gone
   */
  readonly whileTerminating?: 'remove' | 'keep';
  /** The finalizers that it may add with `FinalizerPatch`. They are taken off a terminating source. */
  readonly finalizers?: readonly string[];
  /**
   * Whether a terminating source may go. It sees the source's status.
   * @default always
   */
  canRelease?(this: void, source: S, cluster: Lookups): Awaitable<boolean>;
  /**
   * Synthesis for a source that is being deleted. What `synth` last made stays meanwhile, and what this constructs is
   * added, such as a backup Job. Return `waiting` until the work is done. Then all output goes, and the source after it.
   * Declaring it gives each source a finalizer, and objects that hold data are written only once that is on.
   *
   * It needs patches to travel in carriers, as they do by default. It is skipped for a deletion with
   * `--cascade=orphan`.
   */
  finalize?(this: void, scope: Construct, source: S, cluster: Context): Awaitable<Outcome | void>;
  /**
   * Whether it uses `OwnerReferencePatch`, which takes the right to patch its sources.
   *
   * @example
   * const [owner] = ownedBy(parent, { controller: false });
   * if (owner) new OwnerReferencePatch(scope, 'owner', { target: source, owner });
   * @default false
   */
  readonly addsOwners?: boolean;
  /**
   * Splits a source into parts. `synth` runs for each, and each succeeds, fails and runs again on its own. What belongs
   * to the source as a whole, such as a `FinalizerPatch`, goes in `scope`.
   */
  parts?(this: void, source: S, cluster: Context, scope: Construct): Awaitable<readonly P[] | Outcome>;
  /** Adds constructs to `scope`, a chart in the source's namespace. Returning nothing means generated. */
  synth(this: void, scope: Construct, source: S, cluster: Context, part: P): Awaitable<Outcome | void>;
  /**
   * The status to write to the source, or undefined for none. A `defineCrd` source also gets `observedGeneration` and a
   * `Ready` condition, unless this returns one. With this hook, `parts` and `synth` see the source without its status, so
   * that writing it does not run them again.
   */
  status?(this: void, source: S, result: SourceResult, cluster: Lookups): Awaitable<StatusUpdate<S> | undefined>;
}

/** What one source adds to an aggregate. */
export interface Share<V> {
  /** As in `Ingress/shop/web`. */
  readonly source: string;
  readonly value: V;
}

/** What `defineAggregate` takes. Its hooks fail and are retried like those of `GeneratorProps`. */
export interface AggregateProps<K extends KindLike, V> extends CommonProps<ObjectOf<K>> {
  /** The kinds of its sources. */
  readonly for: readonly K[];
  /** Reduces a source to a JSON value. One that waits, fails or throws keeps its last good share. */
  share(this: void, source: ObjectOf<K>, cluster: Context): Awaitable<V | Outcome>;
  /** Adds constructs to `scope`, which has no namespace. The shares are sorted by source. */
  synth(this: void, scope: Construct, shares: readonly Share<V>[], cluster: Context): Awaitable<Outcome | void>;
}

/** What `defineChart` takes. */
export interface ChartProps extends Omit<CommonProps<KubeObject>, 'selector' | 'where'> {
  /** Adds constructs to `scope`, which has no namespace. It runs again whenever something that it looked up changes. */
  synth(this: void, scope: Construct, cluster: Context): Awaitable<unknown>;
}

/** The kinds of a generator that has been defined, in which no class stands for one any more. */
export interface DeclaredKinds {
  readonly reads?: readonly Kind[];
  readonly readsElsewhere?: readonly Kind[];
  readonly creates?: readonly Kind[];
  readonly patches?: readonly Kind[];
  readonly recreates?: readonly Kind[];
}

/** A generator from `defineGenerator`: it derives objects from each source on its own. */
export interface SourceGenerator extends Omit<GeneratorProps<KubeObject, Part>, keyof DeclaredKinds>, DeclaredKinds {
  readonly type: 'generator';
  /** Set by `rollout`. */
  readonly rollout?: Rollout;
  /** Set on the two versions within a `Rollout`. */
  readonly side?: 'from' | 'to';
}

/** Some of the sources of a roll-out. It has one of `selector`, `namespaces` and `percent`. */
export interface Wave {
  /** The sources with these labels. */
  readonly selector?: LabelSelector;
  /** The sources in these namespaces. A Namespace counts as being in itself. */
  readonly namespaces?: readonly string[];
  /** About this share of all sources, chosen by a hash of their names. A larger share includes every smaller one. */
  readonly percent?: number;
  /**
   * Whether the wave begins on `cdk8s-derive approve`, and not when the one before has soaked.
   * @default false
   */
  readonly approve?: boolean;
}

/** What `rollout` was given, once it has been checked. */
export interface Rollout {
  readonly from: SourceGenerator;
  readonly to: SourceGenerator;
  readonly waves: readonly Wave[];
  readonly soakMs: number;
  readonly timeoutMs: number;
  /** The finalizers that only one of the versions declares, with that version. */
  readonly keepers: ReadonlyMap<string, SourceGenerator>;
  readonly version?: string;
}

/** A generator from `defineAggregate` or `defineChart`: it derives one set of objects from all of its sources, if any. */
export interface Aggregate extends Omit<AggregateProps<Kind, unknown>, keyof DeclaredKinds>, DeclaredKinds {
  readonly type: 'aggregate';
}

/** What `defineGenerator`, `defineAggregate` and `defineChart` return, and the config's `generators` takes. */
export type Generator = SourceGenerator | Aggregate;

// The `cluster` argument of a hook.
import type { Construct } from 'constructs';
import type { KindClass, ObjectOf } from '../kube/classes/kind-classes';
import type { Kind } from '../kube/kinds';
import type { KubeObject, OutputRef } from '../kube/objects';
import type { LabelSelector } from '../kube/selectors';
import type { Health } from './status';

/** A value, or a promise of one. Every hook but `where`, `adopt` and `recognizes` may be async. */
export type Awaitable<T> = T | Promise<T>;

/** Narrows `Lookups.list`. An object must fit every field. */
export interface ListQuery {
  /** @default every namespace */
  readonly namespace?: string;
  /** @default every object */
  readonly selector?: LabelSelector;
  /**
   * A target cluster that has a `kubeconfig` in the config.
   * @default the cluster of the sources
   */
  readonly cluster?: string;
}

/**
 * Reads the cluster, or the files that stand for it. Every lookup is recorded, misses too, and the caller runs again
 * when its answer changes. A read that fails throws; it never looks like absence. The objects are frozen.
 */
export interface Lookups {
  /**
   * An object as it is live, of a kind in `for`, `reads`, `creates` or `patches`. The namespace defaults to the source's.
   * `cluster` names a target cluster that has a `kubeconfig` in the config.
   */
  get<T extends KubeObject>(kind: Kind<T>, ref: OutputRef): Promise<T | undefined>;
  get<C extends KindClass>(kind: C, ref: OutputRef): Promise<ObjectOf<C> | undefined>;
  /** Sorted by namespace and name. */
  list<T extends KubeObject>(kind: Kind<T>, query?: ListQuery): Promise<T[]>;
  list<C extends KindClass>(kind: C, query?: ListQuery): Promise<ObjectOf<C>[]>;
}

/** Names one key of a Secret that the generator creates. */
export interface SecretKeyRef extends OutputRef {
  readonly key: string;
  /**
   * A new value is made whenever this changes, as in `version: spec.passwordVersion`. Nothing changes when it becomes
   * undefined, or when a generator begins to pass it.
   */
  readonly version?: string | number;
}

/** What a generator can ask for while it runs. */
export interface Context extends Lookups {
  /** The time of this run. Use it in place of `Date.now()`, so that tests can set it. */
  readonly now: Date;
  /** What this source last wrote for an object, decrypted. Others can write to git, so check it before reuse. */
  previous<T extends KubeObject>(kind: Kind<T>, ref: OutputRef): Promise<T | undefined>;
  previous<C extends KindClass>(kind: C, ref: OutputRef): Promise<ObjectOf<C> | undefined>;
  /**
   * A value that is made once and then kept: the one in the previous output, else the one in our live Secret, else a
   * new one. The source fails unless it is put, unchanged, under that key of that Secret. It throws if the kept bytes are no UTF-8 text.
   * For a Secret under a `TargetCluster`, pass `cluster`.
   * @param make defaults to 32 random letters and digits
   */
  keepSecret(ref: SecretKeyRef, make?: () => Awaitable<string>): Promise<string>;
  /**
   * Whether every object of a construct is live exactly as it is constructed so far, and healthy by the rules of kstatus.
   * A Job that has changed is not healthy until the new one has completed. Return `waiting` while this is false: that
   * writes the construct, and the generator runs again when the answer changes.
   */
  isHealthy(construct: Construct): Promise<boolean>;
  /** As `isHealthy`, but it tells what has failed from what is on its way, and gives the object and its own message. */
  health(construct: Construct): Promise<Health>;
  /**
   * A checksum of any JSON value, such as a Secret's `data`, that is safe to put in git. It is keyed, so the value cannot
   * be found by guessing, and differs from source to source. The key is kept in the output, encrypted like a Secret.
   *
   * `rekey` and a rename of the generator change no checksum. Deleting the key's file in `_keys/` changes them all.
   */
  checksum(value: unknown): Promise<string>;
  /**
   * Declares that a value from a Secret is public, as a host or a CA certificate is, and returns it. Any other value
   * that gets from a Secret into an object that is not encrypted fails the source.
   */
  reveal<T extends string | number | undefined>(value: T): T;
  /** Runs this source again at a time, even if nothing has changed. */
  runAgainAt(time: Date): void;
  /** Reports something doubtful without failing. */
  warn(message: string): void;
  /** Says that this source uses something, such as `host cart.shop`. Sources that claim one thing are all warned. */
  claim(what: string): void;
}

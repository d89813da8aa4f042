// What a `status` hook is told, and what it answers.
import type { OutputRef } from '../kube/objects';
import type { Outcome } from './outcomes';

/** Names an object that a source emitted. */
export interface EmittedRef extends OutputRef {
  /** As in the object's own `kind` field, such as `Service`. */
  readonly kind: string;
}

/** Whether some objects are applied and have reached the state that they ask for, and if not, what is in the way. */
export interface Health {
  /** `failed` is what waiting will not mend, such as a Job that has used up its retries. */
  readonly state: 'healthy' | 'progressing' | 'failed';
  /** The first object that has failed, or else the first that is in the way, as in `Job/shop/migrate`. */
  readonly object?: string;
  /** It names that object, and quotes what its controller says. Empty when healthy. */
  readonly message: string;
}

/** How a source, or one part of it, stands after a round. */
export interface Result extends Outcome {
  /** The objects that it emitted. */
  readonly objects: readonly EmittedRef[];
  /**
   * True once it is generated, the applier has applied every object in its present form, and nobody has changed it. A
   * paused source goes by its files in git, until it is edited.
   */
  readonly applied: boolean;
  /**
   * True once it is applied and every object has reached the state that it asks for, by the rules of kstatus: a
   * Deployment has rolled out, a Job has completed, a custom resource is `Ready`.
   */
  readonly healthy: boolean;
  /** As `healthy`, with the reason. */
  readonly health: Health;
}

/** The result of one part of a source. */
export interface PartResult extends Result {
  /** The part's string, or the `namespace/name` of its object. */
  readonly part: string;
}

/**
 * What `status` is told. A source that is generated but not applied has the reason `NotApplied`, and a message that
 * says what it waits for. One that is applied but not healthy has `Progressing` or `Unhealthy`. The outcome of a source with parts is that of `parts`, and its reason and message are those
 * of the first part that is in the way.
 */
export interface SourceResult extends Result {
  /** Sorted by `part`. */
  readonly parts: readonly PartResult[];
}

/** A condition to set. `observedGeneration` and `lastTransitionTime` are filled in. */
export interface Condition {
  readonly type: string;
  readonly status: 'True' | 'False' | 'Unknown';
  readonly reason: string;
  readonly message: string;
}

/** The fields of a kind's `status`, without its conditions. */
export type StatusFields<T> = T extends { readonly status?: infer S } ? Omit<NonNullable<S>, 'conditions'> : object;

/** The fields of `status` to set; null removes one. Other fields, and conditions of other types, are left alone. */
export type StatusUpdate<T> = { readonly [K in keyof StatusFields<T>]?: StatusFields<T>[K] | null } & {
  readonly conditions?: readonly Condition[];
};

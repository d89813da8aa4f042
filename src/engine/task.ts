// The engine's record of each source, and of the last run for it.
import type { Generator, Part, Share } from '../api/generator';
import type { Kind } from '../kube/kinds';
import type { GuardedValue } from '../kube/secrets/leaks';
import { refKey, type KubeObject } from '../kube/objects';
import type { Provenance } from '../output/provenance';
import type { Read } from './dependencies';
import type { Emitted } from './emitted';
import type { HookError } from './hooks/hook-error';
import type { Ending } from '../output/records/ending';
import type { Suspects } from '../output/records/refusals';
import { blocked, type Standing } from './blocks';

/** A value of a Secret that is in a share. */
export interface SharedValue extends GuardedValue {
  readonly source: string;
  /** The share that the source has with decoys for its values, if it has one then. */
  readonly decoyShare?: unknown;
}

/** What stays of the output of a source that is being deleted, if anything. */
export type Lingering = 'all' | 'data' | undefined;

/** The result of running a generator for one task, before it is checked against the cluster and the output. */
export interface Run {
  readonly outcome: Standing;
  readonly emitted: readonly Emitted[];
  readonly reads: readonly Read[];
  readonly warnings: readonly string[];
  readonly claims: readonly string[];
  /** The short secret values that it handled, for masking what is said of it later. `redact` knows the long ones. */
  readonly secrets?: readonly string[];
  readonly wakeAtMs?: number;
  /** It asked for the time, so the same input may give other output later. */
  readonly readsClock?: boolean;
  /** Set when the run failed because something was thrown. */
  readonly error?: HookError;
  /** What `parts` returned, by the parts' names. */
  readonly parts?: ReadonlyMap<string, Part>;
  /** What `share` returned. */
  readonly share?: unknown;
  /** The values of Secrets that are in the share. */
  readonly sharedSecrets?: readonly SharedValue[];
  /** The shares that an aggregate has done without, since its output would not fit with them. */
  readonly faultyShares?: ReadonlyMap<string, Standing>;
  /** The source is terminating, and these finalizers may come off. */
  readonly releases?: readonly string[];
  /** `finalize` is done. The output goes, and the finalizers only after it. */
  readonly ending?: Ending;
  /** The source is terminating, and its output goes although it may still be waiting. */
  readonly dropsOutput?: boolean;
  /** The same for only the objects with these keys. */
  readonly discards?: readonly string[];
}

/** The fields of a Run that depend on which hook was called. */
export type Product = Pick<Run, 'outcome'> & Partial<Run>;

/** What the plan decided for a task, after checking its run against the cluster and the directory. */
export interface Decision {
  readonly task: Task;
  readonly outcome: Standing;
  readonly warnings: readonly string[];
  /** Those of its emitted objects that passed. */
  readonly accepted: readonly Emitted[];
  /** The finalizers that come off whatever the run says, to end a deadlock. */
  readonly releases?: readonly string[];
}

/** What an aggregate is made from. */
export interface Gathering {
  /** The input of its `synth`. */
  readonly shares: readonly Share<unknown>[];
  /** By source, the shares that it had when it was last good. */
  readonly good: ReadonlyMap<string, unknown>;
  /** The values of Secrets that are in the shares. */
  readonly secrets: readonly SharedValue[];
  /** What its refusal's record is to say of the shares. */
  readonly suspects: readonly Suspects[];
  /** The sources whose new shares that leaves out, and whether each is the one at fault. */
  readonly heldBack: ReadonlyMap<string, boolean>;
}

export const NOT_RUN: Run = {
  outcome: blocked('NotRun', 'it has not been evaluated yet'),
  emitted: [],
  reads: [],
  warnings: [],
  claims: [],
};

/** The unit that runs, succeeds and fails: a source, or one part of a source. */
export class Task {
  /** The latest run. */
  run = NOT_RUN;
  /** The version of the generator that made that run. */
  ranOn?: Generator;
  /** An error that its code raised after a hook had answered. It is the result of the next run. */
  lateError?: HookError;

  constructor(
    readonly source: Source,
    readonly provenance: Provenance,
    public part?: Part,
  ) {}
}

/** An object that a generator is for. An aggregate has one more, with no object, that stands for all the others. */
export class Source {
  /** The `refKey` of its object. */
  readonly ref: string;
  readonly task: Task;
  readonly parts = new Map<string, Task>();
  /** Set for an aggregate, once its shares are known. */
  gathered?: Gathering;
  /** Set when `where` threw. The object then counts as a source that has failed, so that its output is kept. */
  whereError?: HookError;
  lingering: Lingering;
  /** Whether the control file pauses it or its generator. */
  paused = false;

  /** Its own task, and then those of its parts. */
  get tasks(): Task[] {
    return [this.task, ...this.parts.values()];
  }

  constructor(
    /** Under a roll-out, the version that the source is on. */
    public generator: Generator,
    readonly name: string,
    readonly kind?: Kind,
    /** As its hooks see it. */
    public object?: KubeObject,
  ) {
    this.ref = object ? refKey(object.metadata) : name;
    this.task = new Task(this, { generator: generator.name, source: name });
  }
}

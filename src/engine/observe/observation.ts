// What can be said of one object of the output, whoever says it.
import type { Health } from '../../api/status';
import type { KubeObject } from '../../kube/objects';
import type { GeneratedFile } from '../../output/generated-files';
import type { Emitted } from '../emitted';

/** A live object. "Unknown" is never "gone". */
export type Seen = KubeObject | 'absent' | 'unknown';

/** How far an emitted object has got. */
export type Observation = { readonly needsVerdict?: boolean } & (
  | { readonly is: 'applied'; readonly health: Health; readonly live?: KubeObject }
  /** `what` is awaited, as in `spec.ports of Service/shop/web to be applied`. A pending object is there in another version. */
  | { readonly is: 'absent' | 'pending'; readonly what: string }
  | { readonly is: 'proposed'; readonly what: string; readonly isNew: boolean }
  /** Nothing will ever report on an object that is `unreported`. Git is as far as it can be followed. */
  | { readonly is: 'unknown' | 'unreported'; readonly why: string }
);

/** A file, paired with what is known of its object. Rules and transitions read this, and look nothing up again. */
export interface ObjectRecord {
  readonly file: GeneratedFile;
  /** What the applier makes of the file. */
  readonly live: Seen;
  /** For a Secret, the Secret itself, which is another object than `live` where it is sealed. */
  readonly secret: Seen;
  /** Set where no live object shows whether the file's present text has been applied. */
  readonly report?: 'applied' | 'pending' | 'unreported';
  /** The file is in a pull request, and has never been on the base branch. */
  readonly isOnlyProposed: boolean;
}

/** What the cluster last accepted for a file. `present` is the file's own content, and `none` no object at all. */
export type LastApplied = GeneratedFile | { readonly sent: KubeObject } | 'present' | 'none';

/** One way of learning what has been applied. */
export interface Backend {
  observe(emitted: Emitted): Promise<Observation>;
  sight(file: GeneratedFile): Pick<ObjectRecord, 'live' | 'secret' | 'report'>;
  /** As `observe`, for a file whatever its source now wants. Throws if that cannot be told. */
  progressOf(file: GeneratedFile): Promise<'applied' | 'absent' | 'pending'>;
  /** `earlier` are versions of the file, the likeliest first. Throws if it cannot be told. */
  lastApplied(file: GeneratedFile, earlier: readonly GeneratedFile[], refusal?: string): Promise<LastApplied>;
  /** Whether the object of a file that was never applied is surely not there. Undefined while it is too soon to say. */
  isMissing(file: GeneratedFile): Promise<boolean | undefined>;
  /** The objects that are there for a source, of the kinds that pass. */
  objectsOf(source: string, hasKind: (kindId: string) => boolean): KubeObject[];
}

/** Stands for the applier's verdict among the files that a run has read. */
export const VERDICT_PATH = '/verdict';

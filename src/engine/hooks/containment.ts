// What the engine asks of the process that it runs in. The folder `containment` implements it.
import type { Generator } from '../../api/generator';
import { displayName, isSecret, withoutStatus, type KubeObject } from '../../kube/objects';
import { labelMatcher } from '../../kube/selectors';
import type { ObjectStore } from '../../kube/store';
import { shortHash } from '../../output/layout';
import { extentOf, objectsRead, type Read } from '../dependencies';
import type { Task } from '../task';

/** One call of a generator's code, in a form that can outlive the process. */
export interface HookCall {
  readonly generator: string;
  /** The version, under a roll-out. A `to` that hangs must not get `from` banned. */
  readonly side?: string;
  readonly hook: string;
  /** As in `Widget/shop/web`. */
  readonly source: string;
  readonly part?: string;
  /** A digest of the source. */
  readonly input: string;
  /** A digest of the part. */
  readonly partInput?: string;
  readonly timeoutMs: number;
}

/** A lookup of a call, with a digest of its answer, in a form that can outlive the process. */
export interface Sighting {
  readonly read: Omit<Extract<Read, { type: 'list' }>, 'matches'> | Extract<Read, { type: 'object' }>;
  readonly digest: string;
}

/** A call that hung or ended the process, and is not to be made again. */
export interface Refusal {
  readonly reason: 'TimedOut' | 'Crashed';
  readonly message: string;
  /** The refusal stands only while each of these would get the same answer. */
  readonly sightings: readonly Sighting[];
}

/** What the process asks of a call's caller while the call's code runs. */
export interface Caller {
  /** Gets the errors that nothing in the call catches. */
  onStray(error: unknown): void;
  /** Masks what the call prints. */
  mask(text: string): string;
}

export interface Containment {
  /** Whether any call is refused. */
  readonly hasBans: boolean;
  refusals(call: HookCall): readonly Refusal[];
  /** Runs `work`, and ascribes all that it starts to the call. */
  run<T>(call: HookCall, work: () => T, caller: Caller): T;
  /** The call whose code is running has looked something up. `sighting` is not asked once enough are on record. */
  saw(sighting: () => Sighting | undefined): void;
  /** The call has ended, and the process lives. */
  ended(call: HookCall): void;
}

const digests = new WeakMap<object, number>();

/** Leaves out what our own status writes change, so that reporting a crash does not bring on another. */
export function digestOf(object: KubeObject): string {
  return digestNumberOf(object).toString(16);
}

function digestNumberOf(object: KubeObject): number {
  let digest = digests.get(object);
  if (digest === undefined) {
    const { resourceVersion: _version, managedFields: _fields, ...metadata } = object.metadata;
    // A list and a watch put the type in different places.
    const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...rest } = withoutStatus(object);
    // A Secret is stored without its data, so only its version shows a change.
    const content = isSecret(object) ? object.metadata : [metadata, rest];
    digests.set(object, (digest = parseInt(shortHash(JSON.stringify(content)), 16)));
  }
  return digest;
}

/** The fields of a call that say what it is for. */
export type Subject = Pick<HookCall, 'source' | 'part' | 'input' | 'partInput'>;

export function subjectOfTask({ source, part, provenance }: Task): Subject {
  const input = source.object ? digestOf(source.object) : shortHash(JSON.stringify(source.gathered?.shares ?? []));
  const partInput = typeof part === 'object' ? digestOf(part) : undefined;
  return { source: source.name, part: provenance.part, input, partInput };
}

export function sideOf(generator: Generator): string | undefined {
  return generator.type === 'generator' ? generator.side : undefined;
}

export function subjectOf(object: KubeObject): Subject {
  return { source: displayName(object), input: digestOf(object) };
}

export function sightingOf(read: Read, store: ObjectStore): Sighting | undefined {
  if (read.type === 'file') return undefined;
  const digest = answerDigest(read, store);
  if (read.type === 'object') return { read, digest };
  const { matches: _function, ...list } = read;
  return { read: list, digest };
}

export function readOf({ read }: Sighting): Exclude<Read, { type: 'file' }> {
  return read.type === 'list' ? { ...read, matches: labelMatcher(read.selector) } : read;
}

/** A new worker has read nothing outside the scope yet, and that is no sign of a change there. */
export function stillStands({ sightings }: Refusal, store: ObjectStore | undefined): boolean {
  return sightings.every((sighting) => {
    const read = readOf(sighting);
    return !store || store.omits(read.kindId, extentOf(read)) || answerDigest(read, store) === sighting.digest;
  });
}

function answerDigest(read: Read, store: ObjectStore): string {
  if (read.type === 'file' || store.stateOf(read.kindId).state !== 'known') return '';
  // Unlike a hash of the digests, their sum does not depend on their order.
  return String(objectsRead(read, store).reduce((sum, object) => (sum + digestNumberOf(object)) % 2 ** 52, 0));
}

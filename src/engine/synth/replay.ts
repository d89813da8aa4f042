// Tells what a generator has copied from its input from what merely has the same text. The hook is called again with
// that text changed, and what follows the change is a copy. A run that has no such text in its output is never replayed.
import { isRetained, hasKeepMark, withoutKeepMarks } from '../../appliers/retention';
import { sameJson } from '../../json';
import type { Secret } from '../../kube/core';
import { ClearText, decoyOf, isOrdinary, isStrong, withDecoys, type GuardedValue } from '../../kube/secrets/leaks';
import { displayName, isSecret } from '../../kube/objects';
import type { Emitted } from '../emitted';
import type { Alteration, RunContext } from '../hooks/context';
import { InvalidOutput } from '../hooks/hook-error';
import type { Run, SharedValue } from '../task';

/** Undefined if the hook fails on the altered input. */
export type Replay = (alteration: Alteration) => Promise<Partial<Run> | undefined>;

/** Throws if a value has got from a Secret into a field that is not encrypted. */
export async function checkForLeaks(emitted: readonly Emitted[], context: RunContext, replay: Replay): Promise<void> {
  const values = context.guardedValues;
  if (values.length === 0) return;
  const output = clearTextOf(emitted);
  const check = async (suspects: readonly GuardedValue[]): Promise<void> => {
    const again = (await replay(decoysFor(suspects)))?.emitted;
    // One decoy may have sent the hook down another path, on which the others do not show.
    if (again?.length !== emitted.length && suspects.length > 1) {
      await check(suspects.slice(0, suspects.length / 2));
      return check(suspects.slice(suspects.length / 2));
    }
    const altered = clearTextOf(again ?? []);
    for (const value of suspects) {
      const decoy = decoyOf(value);
      const place =
        surplus(altered.placesOf(decoy), output.placesOf(decoy)) ??
        (isOrdinary(value) ? undefined : surplus(output.placesOf(value), altered.placesOf(value))) ??
        // A hook that caches its result shows the real value again.
        (isStrong(value) && !clearInputOf(context).has(value) ? altered.placesOf(value)[0] : undefined);
      if (place === undefined) continue;
      throw new InvalidOutput(
        `${place} holds ${value.name}, and is not encrypted in git; refer to the Secret instead, ` +
          'or if the value is public, pass it through cluster.reveal',
      );
    }
  };
  const suspects = values.filter((value) => output.has(value));
  if (suspects.length > 0) await check(suspects);
}

/** The values of Secrets in a share, which the aggregate's output is then checked for. */
export async function valuesInShare(
  source: string,
  share: unknown,
  context: RunContext,
  replay: Replay,
): Promise<SharedValue[]> {
  const text = new ClearText([[source, { share }]]);
  const values = context.guardedValues.filter((value) => text.has(value));
  const decoyShare = values.length > 0 ? (await replay(decoysFor(values)))?.share : undefined;
  return values.map((value) => ({ ...value, source, decoyShare }));
}

/**
 * The keys of the objects that are retained only because an input has such a mark. A tenant must not make a RoleBinding
 * outlive its removal, but may ask in the spec for a volume to be kept, as a chart's values do.
 */
export async function copiedMarksIn(
  emitted: readonly Emitted[],
  context: RunContext,
  allowedKeys: readonly string[] | undefined,
  replay: Replay,
): Promise<string[]> {
  const marked = emitted.filter(({ object }) => isRetained(object));
  if (marked.length === 0) return [];
  const unmarked = <T>(json: T): T => withoutKeepMarks(json, allowedKeys);
  if ([...context.handed, ...context.shares].every((input) => sameJson(input, unmarked(input)))) return [];

  const lostWith = async (alteration: Alteration, objects: readonly Emitted[]): Promise<string[]> => {
    const again = objects.length > 0 ? (await replay(alteration))?.emitted : undefined;
    const plain = new Set(again?.filter(({ object }) => !isRetained(object)).map(({ key }) => key));
    return objects.map(({ key }) => key).filter((key) => plain.has(key));
  };
  const inMetadata: Alteration = {
    object: (object) => (hasKeepMark(object.metadata) ? { ...object, metadata: unmarked(object.metadata) } : object),
    eachShare: unmarked,
  };
  return [
    ...(await lostWith(
      inMetadata,
      marked.filter(({ holdsData }) => holdsData),
    )),
    ...(await lostWith(
      { object: unmarked, eachShare: unmarked },
      marked.filter(({ holdsData }) => !holdsData),
    )),
  ];
}

/** Of a Secret, only `data` is encrypted. */
function clearTextOf(emitted: readonly Emitted[]): ClearText {
  const objects = emitted.flatMap(
    ({ role, object, metadataPatch }) => metadataPatch ?? (role === 'object' ? object : []),
  );
  return new ClearText(
    objects.map((each) => [displayName(each), isSecret(each) ? { ...each, data: undefined } : each]),
  );
}

/** What has another origin than a Secret may be the same by chance, however random it looks. */
function clearInputOf({ handed, shares }: RunContext): ClearText {
  return new ClearText([['', [handed.filter((object) => !isSecret(object)), shares]]]);
}

function decoysFor(values: readonly (GuardedValue | SharedValue)[]): Alteration {
  const altered = (text: string, encoding: BufferEncoding): string =>
    withDecoys(Buffer.from(text, encoding), values).toString(encoding);
  const shared = new Map(values.flatMap((each) => ('source' in each ? [[each.source, each.decoyShare]] : [])));
  return {
    object: (object: Secret) => {
      const data = Object.entries((isSecret(object) && object.data) || {}).map(
        ([k, v]) => [k, altered(v, 'base64')] as const,
      );
      return data.length > 0 ? { ...object, data: Object.fromEntries(data) } : object;
    },
    eachShare: (share) => {
      const value = shared.has(share.source) ? shared.get(share.source) : share.value;
      return value === undefined ? undefined : { ...share, value };
    },
    keptValue: (value) => altered(value, 'utf8'),
  };
}

/** One of `places`, if there are more of them than of `others`. */
function surplus(places: readonly string[], others: readonly string[]): string | undefined {
  return places.length > others.length ? (places.find((place) => !others.includes(place)) ?? places[0]) : undefined;
}

// Two previews get different stand-ins and guesses. What they disagree on, such as a checksum of a password or a name
// with a hash in it, follows from something that is not known.
import { changedFields, isRecord, own, sameJson, type FieldChange } from '../json';
import type { KubeObject } from '../kube/objects';
import type { Difference, Uncompared } from '../report/differences';

/** Takes the place of a value that does change, and that follows from a stand-in. */
export const NOT_KNOWN = '(not known)';

export interface Agreement {
  readonly differences: Difference[];
  readonly uncompared: Uncompared[];
}

/** The differences that both have. */
export function agreedOn(first: readonly Difference[], second: readonly Difference[]): Agreement {
  const keyOf = ({ path, behindHealthGate }: Difference): string => `${Boolean(behindHealthGate)} ${path}`;
  const others = new Map(second.map((difference) => [keyOf(difference), difference]));
  const family = ({ generator, source, part, object }: Difference): string =>
    JSON.stringify([generator, source, part, object.split('/')[0]]);
  const isLeaving = ({ action }: Difference): boolean => action === 'removed' || action === 'retiring';
  const renamed = new Set(first.filter((each) => !others.has(keyOf(each))).map(family));
  // The old name of an object says more than a new one that is made up.
  const named = new Set(first.filter((each) => isLeaving(each) && others.has(keyOf(each))).map(family));
  const result: Agreement = { differences: [], uncompared: [] };
  for (const difference of first) {
    const { object, action } = difference;
    const other = others.get(keyOf(difference));
    const note = (what: string, subject = 'it'): unknown =>
      result.uncompared.push({ object, what, why: `${subject} follows from a value that is not known` });
    if (action === 'recorded') {
      result.differences.push(difference);
    } else if (!other) {
      if (!named.has(family(difference))) note('the whole object');
    } else if (isLeaving(difference) && renamed.has(family(difference))) {
      note('the whole object', 'its name');
    } else if (difference.content) {
      for (const { field } of changedFields(difference.content, other.content))
        if (!MADE_UP_KEY.test(field)) note(field);
      result.differences.push({ ...difference, content: common(difference.content, other.content) as KubeObject });
    } else {
      const { fields, doubtful } = agreedFields(difference.fields, other.fields);
      for (const field of doubtful) note(field);
      if (fields.length > 0 || doubtful.size === 0) result.differences.push({ ...difference, fields });
    }
  }
  return result;
}

/** The key that a guess has in place of those that are not known. */
const MADE_UP_KEY = /\.x[\da-f]{32}$/;

function agreedFields(
  first: readonly FieldChange[],
  second: readonly FieldChange[],
): { fields: FieldChange[]; doubtful: Set<string> } {
  const others = new Map(second.map((change) => [change.field, change]));
  const copies = first.flatMap(({ field }) => (MADE_UP_KEY.test(field) ? field.replace(MADE_UP_KEY, '') : []));
  const [fields, doubtful] = [[] as FieldChange[], new Set(copies)];
  for (const change of first) {
    const { field, before, after } = change;
    const other = others.get(field);
    // A map that is copied from a guess lacks all the real keys.
    const isCopied = copies.some((map) => field.startsWith(`${map}.`) || field.startsWith(`${map}[`));
    if (isCopied && (after === undefined || !other)) continue;
    if (sameJson(change, other)) {
      fields.push(change);
      continue;
    }
    // Where both sides have had the same stand-ins, or one has no value, they differ whatever the real ones are.
    const isCertain = other && (before === undefined || !sameJson(before, other.before));
    if (isCertain) fields.push({ field, before: common(before, other.before), after: common(after, other.after) });
    else doubtful.add(field);
  }
  return { fields, doubtful };
}

function common(a: unknown, b: unknown): unknown {
  if (sameJson(a, b)) return a;
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) return a.map((item, i) => common(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return NOT_KNOWN;
  return Object.fromEntries(
    Object.keys(a).map((key) =>
      own(b, key) === undefined && a[key] !== undefined ? [NOT_KNOWN, NOT_KNOWN] : [key, common(a[key], own(b, key))],
    ),
  );
}

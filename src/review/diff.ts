// What a round would change in the output, field by field.
import type { Change, Decision } from '../engine';
import { compareText, sameJson } from '../json';
import { masked } from '../kube/secrets/mask';
import { displayName, isSecret, type KubeObject } from '../kube/objects';
import { decryptFile, isEncrypted, type Encryption } from '../output/encryption';
import { readOutputFile } from '../output/generated-files';
import { hasStandIns } from '../output/stand-ins';
import { maskedFields, type Comparison, type Difference, type Uncompared } from '../report/differences';
import { diffFields } from '../report/fields';
import { changeReport } from '../report/report';
import { recipientsOf } from '../secrets/rewrite';
import { Keyless } from './keyless';
import type { Review } from './review';

/** The differences of a review, and what a missing key has kept out of them. */
export async function compareWithOutput(review: Review): Promise<Comparison> {
  const { round, encryption } = review;
  const differences = await outputDifferences(review);
  const unopened = encryption instanceof Keyless ? encryption.unopened : new Map<string, string>();
  if (unopened.size === 0) return { plan: round, differences, uncompared: [] };

  const secrets = [...round.decisions.values()]
    .flatMap(({ accepted }) => accepted.filter(({ role }) => role === 'object'))
    .map(({ object }) => displayName(object))
    .filter((object) => unopened.has(object))
    .map((object) => ({ object, what: 'its values', why: `its file ${unopened.get(object)}` }));
  const again = differences.length > 0 ? await outputDifferences({ ...review, round: await review.again() }) : [];
  const { steady, derived } = inBoth(differences, again);
  const decisions = new Map(
    [...round.decisions].map(([task, each]) => [task, blamingStandIns(each, review, unopened)]),
  );
  return {
    plan: { ...round, decisions, held: round.held.filter(({ id }) => steady.some(({ held }) => held === id)) },
    differences: steady,
    uncompared: [...secrets, ...derived].sort((a, b) => compareText(a.object, b.object)),
  };
}

/** Leaves out the files of the sources that are outside `--namespace` or `--selector`, and counts them. */
export function withinScope(whole: Comparison, { engine }: Review): { comparison: Comparison; leftOut: number } {
  const inside = whole.differences.filter(
    ({ generator, source }) => !generator || !source || !engine.isOutOfScope({ generator, source }),
  );
  const leftOut = whole.differences.length - inside.length;
  if (leftOut === 0) return { comparison: whole, leftOut };
  // The bookkeeping files record the removals that are left out.
  const differences = inside.filter(({ action }) => action !== 'recorded');
  const held = whole.plan.held.filter(({ id }) => differences.some((each) => each.held === id));
  return { comparison: { ...whole, differences, plan: { ...whole.plan, held } }, leftOut };
}

async function outputDifferences({ round, files, encryption }: Review): Promise<Difference[]> {
  const describe = async (change: Change, held?: string): Promise<Difference> => {
    const { action, path, text } = change;
    const bare = { ...changeReport(change), held, fields: [] };
    if (action === 'recorded' || action === 'removed' || action === 'retiring') return bare;
    const [before, after] = await Promise.all([files.get(path), text].map((each) => read(path, each, encryption)));
    if (!after) return bare;
    if (!before) return { ...bare, content: masked(after.object) };
    const sealing = diffFields(before.sealedFor, after.sealedFor, '(sealed for)');
    if (hasStandIns(before.object)) {
      return { ...bare, fields: [...diffFields(masked(before.object), masked(after.object)), ...sealing] };
    }
    const fields = diffFields(before.object, after.object);
    if (!isSecret(after.object)) return { ...bare, fields };
    const readers = diffFields(before.readers, after.readers, '(readable by)');
    return { ...bare, fields: [...maskedFields(fields), ...readers, ...sealing] };
  };
  const differences: Difference[] = [];
  for (const change of round.changes) differences.push(await describe(change));
  for (const { id, changes } of round.held) for (const change of changes) differences.push(await describe(change, id));
  return differences;
}

/** The object in a file, in clear, and who can read the file. Undefined if the file is absent or damaged. */
async function read(
  path: string,
  text: string | null | undefined,
  encryption: Encryption | undefined,
): Promise<{ object: KubeObject; readers: string; sealedFor?: string } | undefined> {
  const file = readOutputFile(path, text ?? null);
  if (file.type !== 'generated') return undefined;
  const readers = isEncrypted(file.object) ? recipientsOf(file.object).join(', ') : 'anyone';
  const sealedFor = file.sealed && `${file.sealed.certificate}${file.sealed.lettingGo ? ', letting go' : ''}`;
  return { object: (await decryptFile(file, encryption)).secret, readers, sealedFor };
}

/**
 * Two rounds get different stand-ins. What they disagree on, such as a checksum of a password or a name with a hash in
 * it, follows from a value that is not known, and is no change.
 */
function inBoth(
  first: readonly Difference[],
  second: readonly Difference[],
): { steady: Difference[]; derived: Uncompared[] } {
  const others = new Map(second.map((difference) => [difference.path, difference]));
  const family = ({ generator, source, part, object }: Difference): string =>
    JSON.stringify([generator, source, part, object.split('/')[0]]);
  const renamed = new Set(first.filter(({ path }) => !others.has(path)).map(family));
  const why = 'it follows from a value that was not decrypted';
  const [steady, derived]: [Difference[], Uncompared[]] = [[], []];
  for (const difference of first) {
    const { action, object, path } = difference;
    const other = others.get(path);
    if (!other) continue;
    if ((action === 'removed' || action === 'retiring') && renamed.has(family(difference))) {
      derived.push({ object, what: 'the whole object', why: 'its name follows from a value that was not decrypted' });
      continue;
    }
    const fields = difference.fields.filter((field) => other.fields.some((each) => sameJson(each, field)));
    const varying = difference.fields.filter((field) => !fields.includes(field));
    derived.push(...varying.map(({ field }) => ({ object, what: field, why })));
    if (fields.length > 0 || varying.length === 0) steady.push({ ...difference, fields });
  }
  return { steady, derived };
}

/** A generator that parses an earlier value fails on a stand-in, through no fault of the change under review. */
function blamingStandIns(decision: Decision, { files }: Review, unopened: ReadonlyMap<string, string>): Decision {
  const { task, outcome } = decision;
  if (!task.run.error) return decision;
  const secret = task.run.reads
    .flatMap((read) => (read.type === 'file' ? readOutputFile(read.path, files.get(read.path) ?? null) : []))
    .flatMap((file) => (file.type === 'generated' ? displayName(file.object) : []))
    .find((name) => unopened.has(name));
  if (!secret) return decision;
  const message = `${outcome.message}; it had stand-ins for the values of ${secret}, so try again with the key`;
  return { ...decision, outcome: { ...outcome, message } };
}

// How the output differs from one stage of a preview to the next, field by field.
import type { Change, Task } from '../engine';
import { compareText, sameJson } from '../json';
import { Secret } from '../kube/core';
import { displayName, isSecret, type KubeObject } from '../kube/objects';
import { masked } from '../kube/secrets/mask';
import { decryptFile, isEncrypted } from '../output/encryption';
import { readOutputFile } from '../output/generated-files';
import { provenanceOf } from '../output/provenance';
import { hasStandIns } from '../output/stand-ins';
import { maskedFields, type Difference } from '../report/differences';
import { diffFields } from '../report/fields';
import { changeReport } from '../report/report';
import { recipientsOf } from '../secrets/rewrite';
import { lineageOf, type Stage } from './preview';
import type { Outlook } from './review';

/** First what comes at once, and then what lies behind health gates. */
export async function differencesOf(outlook: Outlook): Promise<Difference[]> {
  const { before, next, last, gates } = outlook;
  if (next === last) return between(before, next, outlook);
  const middle = withoutDetours(outlook);
  const gateOf = ({ source }: Difference): string[] =>
    [
      ...(lineageOf(source, outlook)
        .map((each) => gates.get(each))
        .find(Boolean) ?? []),
    ].sort();
  const later = (await between(middle, last, outlook)).map((each) => ({ ...each, behindHealthGate: gateOf(each) }));
  return [...(await between(before, middle, outlook)), ...later];
}

/**
 * An object with a stand-in in it looks changed, and that closes its gate. So where a source has had stand-ins, what
 * its files go through on the way counts for nothing.
 */
function withoutDetours(outlook: Outlook): Stage {
  const { before, next, last } = outlook;
  const doubtful = new Set(
    [...last.round.decisions.keys()].flatMap((task) => (hasHadStandIns(task, outlook) ? task.source.name : [])),
  );
  const changes = new Map(next.changes);
  for (const [path, { action, text, provenance }] of next.changes) {
    const later = last.changes.get(path);
    // A Secret gets another ciphertext in each run.
    const isSameSecret =
      later?.action === action &&
      text &&
      next.secrets.has(path) &&
      sameJson(next.secrets.get(path), last.secrets.get(path));
    const isFinal = later && (later.text === text || isSameSecret);
    if (isFinal || !lineageOf(provenance?.source, outlook).some((name) => doubtful.has(name))) continue;
    const earlier = before.changes.get(path);
    if (earlier) changes.set(path, earlier);
    else changes.delete(path);
  }
  return { ...next, changes };
}

/** Whether a task may have been given a value that is made up. */
export function hasHadStandIns(task: Task, { files, encryption, unread }: Outlook): boolean {
  if (encryption.unopened.size === 0) return unread.guessedFor(task).length > 0;
  return task.run.reads.some((read) =>
    read.type === 'file' ? files.get(read.path)?.includes('ENC[') : read.kindId.split(':').at(-1) === Secret.id,
  );
}

async function between(from: Stage, to: Stage, outlook: Outlook): Promise<Difference[]> {
  const { files } = outlook;
  const textIn = ({ changes }: Stage, path: string): string | undefined =>
    changes.has(path) ? changes.get(path)?.text : (files.get(path) ?? undefined);
  const describe = async (change: Change, held?: string): Promise<Difference[]> => {
    const { action, path, text } = change;
    const bare = { ...changeReport(change), held, fields: [] };
    if (action === 'recorded' || action === 'removed' || action === 'retiring') return [bare];
    const [before, after] = [await read(path, textIn(from, path), outlook), await read(path, text, outlook)];
    if (!after) return [bare];
    if (!before) return [{ ...bare, content: masked(after.object) }];
    const [was, is] = [from.secrets.get(path), held ? undefined : to.secrets.get(path)];
    if (was && is) {
      const fields = maskedFields(diffFields(was, is));
      return fields.length > 0 ? [{ ...bare, fields }] : [];
    }
    const sealing = diffFields(before.sealedFor, after.sealedFor, '(sealed for)');
    if (hasStandIns(before.object))
      return [{ ...bare, fields: [...diffFields(masked(before.object), masked(after.object)), ...sealing] }];
    const fields = diffFields(before.object, after.object);
    if (!isSecret(after.object)) return [{ ...bare, fields }];
    const readers = diffFields(before.readers, after.readers, '(readable by)');
    return [{ ...bare, fields: [...maskedFields(fields), ...readers, ...sealing] }];
  };

  /** Both stages say how they differ from the output as it stands, and not from each other. */
  const changeAt = (path: string): Change | undefined => {
    const [was, is, secret] = [from.changes.get(path), to.changes.get(path), to.secrets.get(path)];
    const [before, text] = [textIn(from, path), textIn(to, path)];
    const either = is ?? was;
    if (from.round && either?.action === 'recorded') return undefined;
    if (is && !was) return is;
    if (before === text && (text === undefined || sameJson(from.secrets.get(path), secret))) return undefined;
    if (!either)
      return secret && { path, text, action: 'changed', object: displayName(secret), provenance: provenanceOf(secret) };
    if (is && isLeaving(is)) return was && isLeaving(was) ? undefined : is;
    return { ...either, text, action: text === undefined ? 'removed' : before === undefined ? 'added' : 'changed' };
  };
  const revalued = [...from.secrets].flatMap(([path, secret]) => (to.secrets.get(path) === secret ? [] : path));
  const paths = [...new Set([...from.changes.keys(), ...to.changes.keys(), ...revalued])].sort(compareText);
  const differences: Difference[] = [];
  for (const change of paths.flatMap((path) => changeAt(path) ?? [])) differences.push(...(await describe(change)));
  const heldBefore = new Map(from.round?.held.flatMap(({ changes }) => changes.map(({ path, text }) => [path, text])));
  for (const { id, changes } of to.round?.held ?? []) {
    const fresh = changes.filter(({ path, text }) => !heldBefore.has(path) || heldBefore.get(path) !== text);
    for (const change of fresh) differences.push(...(await describe(change, id)));
  }
  return differences;
}

function isLeaving({ action }: Change): boolean {
  return action === 'removed' || action === 'retiring';
}

/** The object in a file, in clear, and who can read the file. Undefined if the file is absent or damaged. */
async function read(
  path: string,
  text: string | undefined,
  { encryption }: Outlook,
): Promise<{ object: KubeObject; readers: string; sealedFor?: string } | undefined> {
  const file = readOutputFile(path, text ?? null);
  if (file.type !== 'generated') return undefined;
  const readers = isEncrypted(file.object) ? recipientsOf(file.object).join(', ') : 'anyone';
  const sealedFor = file.sealed && `${file.sealed.certificate}${file.sealed.lettingGo ? ', letting go' : ''}`;
  return { object: (await decryptFile(file, encryption)).secret, readers, sealedFor };
}

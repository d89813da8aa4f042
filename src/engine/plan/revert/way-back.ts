// Finds what was last applied for each file of a source. Going back never deletes an object that we have applied.
import { lagOf, lastSent } from '../../../appliers/evidence';
import { isPassedOver, passedOver } from '../../../appliers/steering';
import { isMentioned, lacksKind } from '../../../appliers/verdict';
import { DeriveError } from '../../../errors';
import { sameJson } from '../../../json';
import { Job, Pod } from '../../../kube/core';
import { clusterOf, groupKind, idOf, isSecret, refKey, type KubeObject } from '../../../kube/objects';
import type { OutputFiles } from '../../../output/destination';
import {
  appliedObject,
  fileText,
  readOutputFile,
  type GeneratedFile,
  type OutputFile,
} from '../../../output/generated-files';
import { clusterOfPath, isManifest, refusalPath } from '../../../output/layout';
import { isHandedOver, isRetiring, notRetiring } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import { isFromFile } from '../../../output/sealed-file';
import { verdictOn, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import { withoutNudges } from '../../observe/nudges';
import type { PlanBuilder } from '../builder';
import type { Refusals } from './refusals';

type Texts = Map<string, string | undefined>;

/**
 * The text that each of the source's files is to have, where no text removes a file. Throws if that cannot be told.
 * It is undefined while the store is behind the cluster, whose next event starts another round.
 */
export async function wayBack(
  builder: PlanBuilder,
  refusals: Refusals,
  refused: readonly [RefusedFile, ...RefusedFile[]],
  inGit: OutputFiles,
): Promise<Texts | undefined> {
  const [{ file, verdict }] = refused;
  if (verdict.cluster && verdict.applied && !verdict.appliedFiles)
    throw new DeriveError(`the commit that ${verdict.name} last applied cannot be read`);
  const { appliedFiles = new Map<string, string>() } = verdict;
  // The source may just have moved here from another generator, whose files then go back as well.
  const former = readOutputFile(file.path, appliedFiles.get(file.path) ?? null);
  const hasMoved = former.type === 'generated' && former.provenance.source === file.provenance.source;
  const owners = [file.provenance, ...(hasMoved ? [former.provenance] : [])].map(refusalPath);
  const isItsOwn = (each: OutputFile): each is GeneratedFile =>
    each.type === 'generated' && owners.includes(refusalPath(each.provenance));

  const texts: Texts = new Map();
  for (const path of new Set([...inGit.keys(), ...appliedFiles.keys()])) {
    const [now, then] = [inGit.get(path), appliedFiles.get(path)];
    if (now === then || !isManifest(path) || verdictOn(builder.inputs.feedback, path) !== verdict) continue;
    const [present, old] = [now, then].map((text) => (text === undefined ? undefined : readOutputFile(path, text)));
    if (present && !isItsOwn(present)) continue;
    // In a target cluster the file is the only record of a hand-over. Without it the object would be pruned.
    if (present && verdict.cluster && isHandedOver(present.object)) continue;
    if (old && isItsOwn(old)) {
      // To seal or unseal a Secret in one commit would delete it.
      const wouldSwitch = present !== undefined && !present.sealed !== !old.sealed;
      if (!wouldSwitch && !wouldRunAgain(builder, old)) texts.set(path, old.text);
    } else if (present && verdict.cluster) {
      texts.set(path, await neverApplied(builder, present, verdict));
    } else if (present && !ourLiveObject(builder, present)) {
      texts.set(path, undefined);
    } else if (present && isRetiring(present.object) && !isRetiring(file.object)) {
      // It came after the applier's last whole commit, and the version that the refused file goes back to may need it.
      const { secret } = await builder.inputs.previous.decrypt(present);
      texts.set(path, await textFor(builder, present, notRetiring(secret)));
    }
  }
  for (const each of refused) {
    const text = each.verdict.cluster ? lastReported(builder, each) : lastApplied(builder, refusals, each);
    texts.set(each.file.path, await text);
  }
  for (const [path, text] of texts) {
    if (text !== undefined) texts.set(path, await builder.inputs.secretFiles.restored(path, text));
    // An object that we have not heard of yet must not lose its file.
    const removed = text === undefined && !clusterOfPath(path) && readOutputFile(path, inGit.get(path) ?? null);
    if (
      removed &&
      removed.type === 'generated' &&
      (await builder.inputs.live.input.isCurrent?.(idOf(appliedObject(removed)))) === false
    )
      return undefined;
  }
  return texts;
}

/** Going back must not run a Job again that has been pruned or recreated meanwhile. It may be a migration. */
function wouldRunAgain(builder: PlanBuilder, old: GeneratedFile): boolean {
  if (![Job.id, Pod.id].includes(groupKind(old.object))) return false;
  const existing = clusterOf(old.object) ? undefined : ourLiveObject(builder, old);
  return !existing || !isLive(old.object, existing);
}

function isLive(object: KubeObject, existing: KubeObject): boolean {
  return (lagOf(object, existing)?.is ?? 'possible') === 'possible';
}

/** The applier's last whole commit may be an old one, so the live object decides what a refused file goes back to. */
async function lastApplied(
  builder: PlanBuilder,
  refusals: Refusals,
  { file, verdict }: RefusedFile,
): Promise<string | undefined> {
  const { live } = builder.inputs;
  const stored = ourLiveObject(builder, file);
  const existing = stored && isSecret(stored) ? await live.input.secret(stored.metadata) : stored;
  const oldText = verdict.appliedFiles?.get(file.path) ?? undefined;
  const oldFile = readOutputFile(file.path, oldText ?? null);
  if (!existing) {
    // An object that was applied once may only be missing for a moment. Its file goes if that version cannot come back.
    const { ownerReferences, namespace } = oldFile.type === 'generated' ? oldFile.object.metadata : {};
    return oldText === file.text || live.ownersGone(ownerReferences, namespace) ? undefined : oldText;
  }
  const textOf = (object: KubeObject): Promise<string> => textFor(builder, file, object);

  const refusedObject = (await builder.inputs.previous.decrypt(file)).secret;
  // What was applied may be refused too, as by a new policy or after an edit that no apply can undo. Flux would fail on
  // it in every run. Argo CD would retry its self-heal of that one object for ever, and sync nothing else meanwhile.
  const keepLive = (): Promise<string> => textOf(passedOver(refusedObject));
  if (file.sealed) {
    // The values of a live SealedSecret cannot be read, so only a file can be gone back to.
    if (isFromFile(existing, file.text) || oldText === file.text || isHandedOver(refusedObject)) return keepLive();
    return oldFile.type === 'generated' && oldFile.sealed ? oldText : keepLive();
  }
  const isRefused = (object: KubeObject): boolean => sameJson(withoutNudges(object), withoutNudges(refusedObject));
  if (oldText === file.text && lagOf(refusedObject, existing)?.is !== 'certain') return keepLive();
  if (isHandedOver(refusedObject)) {
    // An earlier file may name an owner that is gone, and the garbage collector would take the object. Only the rest goes back.
    const object = { ...(lastSent(existing, refusedObject) ?? refusedObject), metadata: refusedObject.metadata };
    return isRefused(object) ? keepLive() : textOf(object);
  }
  const old = await refusals.decrypted(file.path, oldText);
  if (old && oldText !== file.text && isLive(old, existing)) return isRefused(old) ? keepLive() : oldText;
  const sent = lastSent(existing, refusedObject);
  if (sent) return isRefused(sent) ? keepLive() : textOf(sent);
  if (old) return isRefused(old) ? keepLive() : oldText;
  throw new DeriveError('nothing shows what was last applied; restore an earlier version with "cdk8s-derive pin"');
}

/** In a target cluster there is no live object to go by, so a refused file goes back to the applier's last whole commit. */
async function lastReported(builder: PlanBuilder, { file, verdict, reason }: RefusedFile): Promise<string | undefined> {
  // Flux tries such a file only if it finds no object, but one may be there in a version that the file does not name.
  if (isPassedOver(file.object)) return lacksKind(reason) ? file.text : undefined;
  if (isHandedOver(file.object)) return leftAlone(builder, file);
  const old = readOutputFile(file.path, verdict.appliedFiles?.get(file.path) ?? null);
  if (old.type !== 'generated') return neverApplied(builder, file, verdict);
  if (!old.sealed !== !file.sealed) return leftAlone(builder, file);
  const text = await builder.inputs.secretFiles.restored(old.path, old.text);
  return text === file.text ? leftAlone(builder, file) : text;
}

/**
 * For a target cluster's file that was in no whole commit, and whose object a failed sync may have created all the same.
 * The file can go only if the applier says that it would not prune the object.
 */
async function neverApplied(
  builder: PlanBuilder,
  file: GeneratedFile,
  { tracked }: VerdictOnFiles,
): Promise<string | undefined> {
  return tracked && !isMentioned(appliedObject(file), tracked) ? undefined : leftAlone(builder, file);
}

async function leftAlone(builder: PlanBuilder, file: GeneratedFile): Promise<string> {
  if (isPassedOver(file.object)) return file.text;
  return textFor(builder, file, passedOver((await builder.inputs.previous.decrypt(file)).secret));
}

/** The text of a file with another version of its object. */
async function textFor({ inputs }: PlanBuilder, file: GeneratedFile, object: KubeObject): Promise<string> {
  return isSecret(object) ? inputs.secretFiles.encrypt(object, file.sealed) : fileText(object);
}

/** The live object of a file, if it was applied from our output. Throws if the kind cannot be read. */
function ourLiveObject({ inputs: { live } }: PlanBuilder, file: GeneratedFile): KubeObject | undefined {
  const object = appliedObject(file);
  const existing = live.object(groupKind(object), refKey(object.metadata));
  if (existing === 'unknown') throw new DeriveError(live.whyUnknownOf(object));
  return existing !== 'absent' && provenanceOf(existing) ? existing : undefined;
}

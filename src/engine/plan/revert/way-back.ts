// Finds what was last applied for each file of a source. Going back never deletes an object that we have applied.
import { isPassedOver, passedOver } from '../../../appliers/steering';
import { sameJson } from '../../../json';
import { Job, Pod } from '../../../kube/core';
import { groupKind, type KubeObject } from '../../../kube/objects';
import { readOutputFile, type GeneratedFile } from '../../../output/generated-files';
import { isRotated } from '../../../output/kept-versions';
import { isManifest } from '../../../output/layout';
import { isHandedOver, isLeaving, isRetiring } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import type { AppliedFile } from '../../../output/records/applied';
import { homeOfSource, isInShard } from '../../../output/shards';
import { verdictOn, type RefusedFile } from '../../observe/feedback';
import { lastGoodOf, progressOf } from '../../observe/last-good';
import { withoutNudges } from '../../observe/nudges';
import type { LastApplied } from '../../observe/observation';
import type { Settings } from '../../settings';
import type { PlanBuilder } from '../builder';

/** By path. No text removes a file. */
export type Texts = Map<string, string | undefined>;

/**
 * The text that each of the source's files is to have. `paths` are all that it has in git. Throws if that cannot be told.
 * It is undefined while the store is behind the cluster, whose next event starts another round.
 */
export async function wayBack(
  builder: PlanBuilder,
  refused: readonly [RefusedFile, ...RefusedFile[]],
  paths: readonly string[],
): Promise<Texts | undefined> {
  const { observer, secretFiles } = builder.inputs;
  const lastGood = await lastGoodOf(observer, refused[0].file.provenance);
  const texts: Texts = new Map();
  let isAsRecorded = true;
  for (const { file, verdict, reason, is } of refused) {
    if (is === 'removal') {
      // The file only keeps the applier from pruning. It may be older than the live object.
      texts.set(file.path, await secretFiles.rewritten(file, passedOver));
      continue;
    }
    const entry = lastGood.get(file.path);
    // The applier's last whole commit may be an old one, so it counts only where the live object bears it out.
    const earlier = versionsOf(file.path, entry ? entry.text : verdict.appliedFiles?.get(file.path));
    const last = await observer.backendOf(file).lastApplied(file, earlier, reason);
    if (entry && last !== (earlier[0] ?? 'none') && entry.text !== undefined) isAsRecorded = false;
    texts.set(file.path, await textOf(last, file, builder));
  }

  // A step on the way out says nothing against the rest, and what another applier has got is not held up.
  const isOnlyExit = refused.every(({ file, is }) => is === 'removal' || isLeaving(file.object));
  const isBeside = (path: string): boolean =>
    !isManifest(path) || refused.some(({ verdict }) => verdict === verdictOn(observer.feedback, path));
  for (const path of isOnlyExit ? [] : paths.filter(isBeside)) {
    const file = texts.has(path) ? undefined : observer.fileInGit(path);
    const text = file && (await besideRefused(file, lastGood.get(path), isAsRecorded, builder));
    if (file && text !== file.text) texts.set(path, text);
  }
  for (const [path, text] of texts) {
    const file = observer.fileInGit(path);
    if (text !== undefined) texts.set(path, await secretFiles.restored(path, text));
    // An object that we have not heard of yet must not lose its file.
    else if (file && isManifest(path) && (await observer.backendOf(file).isMissing(file)) === undefined)
      return undefined;
  }
  return texts;
}

/** The text for a file that is not refused itself. If the source has been applied since its record, that says nothing. */
async function besideRefused(
  file: GeneratedFile,
  entry: AppliedFile | undefined,
  isAsRecorded: boolean,
  builder: PlanBuilder,
): Promise<string | undefined> {
  const { observer, live } = builder.inputs;
  if (!isManifest(file.path)) return entry && isAsRecorded ? entry.text : file.text;
  const backend = observer.backendOf(file);
  const [old] = versionsOf(file.path, entry?.text);
  if (isHandedOver(file.object)) return file.text;
  if (!old) {
    const wasThere = !entry && verdictOn(observer.feedback, file.path)?.appliedFiles?.has(file.path);
    const isSwitching = file.sealed && typeof backend.sight(file).secret !== 'string';
    const isNew = !wasThere && !isSwitching && (await progressOf(observer, file)) === 'absent';
    return isNew ? textOf(await backend.lastApplied(file, []), file, builder) : file.text;
  }
  // To seal or unseal a Secret in one commit would delete it, and an owner that is gone would too.
  if (!old.sealed !== !file.sealed || live.hasLostOwners(old.object)) return file.text;
  // The approval of its removal has ended, since the source has wanted it again.
  if (isRetiring(old.object) && !isRetiring(file.object) && builder.holdsData(file)) return file.text;
  // Where it cannot be seen, a sync that has failed may have applied a rotation all the same.
  if (isRotated(old.object, file.object) && backend.sight(file).secret === 'unknown') return file.text;
  // A Job that has been recreated meanwhile may be a migration, and a rotated password may be in use already.
  const isOneWay = [Job.id, Pod.id].includes(groupKind(old.object)) || isRotated(old.object, file.object);
  if (isAsRecorded && !isOneWay) return old.text;
  if ((await backend.progressOf(file).catch(() => undefined)) !== 'pending') return file.text;
  const last = await backend.lastApplied(file, [old]);
  return last === 'present' || last === 'none' ? file.text : textOf(last, file, builder);
}

function versionsOf(path: string, text: string | null | undefined): GeneratedFile[] {
  const file = readOutputFile(path, text ?? null);
  return file.type === 'generated' ? [file] : [];
}

/**
 * What was applied may be refused too, as by a new policy. Flux would fail on it in every run, and Argo CD would retry
 * its self-heal for ever. So both are told to pass such an object over.
 */
async function textOf(last: LastApplied, file: GeneratedFile, { inputs }: PlanBuilder): Promise<string | undefined> {
  const { previous, secretFiles, settings } = inputs;
  if (last === 'none') return undefined;
  if (last !== 'present' && !isOfOtherShard('sent' in last ? last.sent : last.object, settings)) {
    if (!('sent' in last) && !last.sealed !== !file.sealed) return last.text;
    const [object, refused] = [
      'sent' in last ? last.sent : (await previous.decrypt(last)).secret,
      (await previous.decrypt(file)).secret,
    ];
    if (!sameJson(withoutNudges(object), withoutNudges(refused)))
      return 'sent' in last ? secretFiles.rewritten(file, () => object) : last.text;
  }
  return isPassedOver(file.object) ? file.text : secretFiles.rewritten(file, passedOver);
}

/** That shard has passed the file on, and would only do so again. */
export function isOfOtherShard(object: KubeObject, { shard }: Settings): boolean {
  return shard !== undefined && !isInShard(homeOfSource(String(provenanceOf(object)?.source)), shard);
}

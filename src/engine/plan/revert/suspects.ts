// An applier that fails and names no object may have failed on any change since its last good commit. All of those are
// taken back, and whenever it works, half of them are sent again. The last suspect that then fails is the one at fault.
// So an outage that is not known for one blames nobody, and its end brings every change back.
import { isPassedOver } from '../../../appliers/steering';
import { sameJson } from '../../../json';
import { isSecret, type KubeObject } from '../../../kube/objects';
import { readOutputFile, type GeneratedFile } from '../../../output/generated-files';
import { isManifest, PATCHES_PREFIX, refusalPath } from '../../../output/layout';
import { isLeaving } from '../../../output/leaving';
import { dueNow, isDue, recordText, type RefusalRecord } from '../../../output/records/refusals';
import { isClean, verdictOn, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import { progressOf } from '../../observe/last-good';
import type { PlanBuilder, PlanInputs } from '../builder';
import type { Change, HeldSet } from '../plan';

/** The files of a commit that has failed that may be the cause: new since the last good one, and not live. */
export async function suspectFiles({ feedback, observer }: PlanInputs): Promise<RefusedFile[]> {
  const suspects: RefusedFile[] = [];
  for (const verdict of feedback?.verdicts ?? []) {
    const { isUnexplained, outage: reason = '', refusals, applied, triedFiles, appliedFiles } = verdict;
    if (!isUnexplained || refusals.length > 0 || !triedFiles || (applied && !appliedFiles)) continue;
    for (const [path, text] of triedFiles) {
      const old = appliedFiles?.get(path);
      if (text === old || !isManifest(path) || path.startsWith(PATCHES_PREFIX) || verdictOn(feedback, path) !== verdict)
        continue;
      const file = text === observer.inGit.get(path) ? observer.fileInGit(path) : readOutputFile(path, text);
      if (file?.type !== 'generated' || isPassedOver(file.object) || isOnlyStep(file, old)) continue;
      if ((await progressOf(observer, file)) !== 'applied') suspects.push({ file, reason, verdict, is: 'unnamed' });
    }
  }
  return suspects;
}

/** A step of a transition is no cause, and a removal must not wait to be cleared. But one may carry an update along. */
function isOnlyStep({ path, object, sealed }: GeneratedFile, applied: string | null = null): boolean {
  const read = readOutputFile(path, applied);
  const old = read.type === 'generated' ? read : undefined;
  if (isSecret(object))
    return isLeaving(object) || sealed?.lettingGo === true || (old !== undefined && !old.sealed !== !sealed);
  const contentOf = (each: KubeObject): unknown => ({ ...each, metadata: undefined });
  return (
    isLeaving(object) &&
    old !== undefined &&
    !isPassedOver(old.object) &&
    sameJson(contentOf(old.object), contentOf(object))
  );
}

/**
 * Which suspects must wait, whatever they now emit, and whose turn it is. The record of one that is sent is made due. Its
 * source then stays still until its appliers have caught up, and with that the record goes and the next half is sent.
 */
export function trySuspects(
  records: readonly RefusalRecord[],
  builder: PlanBuilder,
): Record<'waiting' | 'next', RefusalRecord[]> {
  const { feedback, previous, now } = builder.inputs;
  const verdictsOf = ({ objects }: RefusalRecord): (VerdictOnFiles | undefined)[] => [
    ...new Set(objects.map(({ path }) => verdictOn(feedback, path))),
  ];
  const hasCaughtUp = (record: RefusalRecord): boolean =>
    record.objects.every(({ path }) => {
      const [verdict, text] = [verdictOn(feedback, path), previous.files.get(path)];
      // A unit goes when all its files have been taken back, and comes again with the first.
      return verdict ? isClean(verdict) && verdict.appliedFiles?.get(path) === text : !text || !feedback?.roots?.length;
    });
  const lagging = new Set(records.filter((record) => !hasCaughtUp(record)).flatMap(verdictsOf));
  const turns = new Map<VerdictOnFiles | undefined, { readonly among: number; readonly left: number }>();
  const takesTurn = (record: RefusalRecord): boolean => {
    const [verdicts, among] = [verdictsOf(record), Number(record.among)];
    const own = verdicts.map(
      (each) => turns.get(each) ?? { among, left: lagging.has(each) ? 0 : Math.ceil(among / 2) },
    );
    if (own.some((turn) => turn.among !== among || turn.left === 0)) return false;
    own.forEach(({ left }, i) => turns.set(verdicts[i], { among, left: left - 1 }));
    return true;
  };

  const open = records.filter((record) => !isDue(record, now) || !hasCaughtUp(record));
  for (const { provenance } of open) builder.claimed.add(refusalPath(provenance));
  const next = open
    .toSorted((a, b) => Number(a.among) - Number(b.among))
    .filter((record) => !isDue(record, now) && takesTurn(record));
  const sent = new Set(next);
  return { waiting: open.filter((record) => !sent.has(record)), next };
}

/** One whose change the guard holds has not been sent, and keeps its turn. */
export function recordTurns(next: readonly RefusalRecord[], held: readonly HeldSet[]): Change[] {
  if (next.length === 0) return [];
  const sources = held.flatMap(({ changes }) => changes.flatMap(({ provenance }) => provenance ?? []));
  const unsent = new Set(sources.map(refusalPath));
  return next.flatMap((record): Change | [] => {
    const path = refusalPath(record.provenance);
    return unsent.has(path) ? [] : { path, text: recordText(dueNow(record)), action: 'recorded', object: path };
  });
}

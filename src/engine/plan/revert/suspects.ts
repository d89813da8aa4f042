// An applier that fails and names no object may have failed on any change since its last good commit. All of those are
// taken back, and whenever it works, half of them are sent again. The last suspect that then fails is the one at fault.
// So an outage that is not known for one blames nobody, and its end brings every change back.
import { isPassedOver } from '../../../appliers/steering';
import { sameJson } from '../../../json';
import { isSecret, type KubeObject } from '../../../kube/objects';
import { readOutputFile, type GeneratedFile } from '../../../output/generated-files';
import { isManifest, PATCHES_PREFIX } from '../../../output/layout';
import { isLeaving } from '../../../output/leaving';
import type { RefusalRecord, RefusedObject } from '../../../output/records/refusals';
import { verdictOn, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import { progressOf } from '../../observe/last-good';
import type { Task } from '../../task';
import type { PlanInputs } from '../builder';

/** A task, with the entries of its record that it still emits. */
export interface Unchanged {
  readonly task: Task;
  readonly record: RefusalRecord;
  readonly entries: readonly RefusedObject[];
  /** It is a suspect, and git has that content again. */
  readonly isSent: boolean;
}

export function isClean(verdict: VerdictOnFiles | undefined): boolean {
  return !verdict?.refusals.length && !verdict?.outage && !verdict?.busy;
}

/** The files that may be the cause of a failure: still as they were tried, new since the last good commit, and not live. */
export async function suspectFiles({ feedback, observer }: PlanInputs): Promise<RefusedFile[]> {
  const suspects: RefusedFile[] = [];
  for (const verdict of feedback?.verdicts ?? []) {
    const { isUnexplained, outage: reason = '', refusals, applied, triedFiles, appliedFiles } = verdict;
    if (!isUnexplained || refusals.length > 0 || !triedFiles || (applied && !appliedFiles)) continue;
    const changed = [...triedFiles].filter(
      ([path, text]) =>
        text !== appliedFiles?.get(path) &&
        isManifest(path) &&
        !path.startsWith(PATCHES_PREFIX) &&
        verdictOn(feedback, path) === verdict,
    );
    for (const [path, text] of changed) {
      const file = observer.inGit.get(path) === text ? observer.fileInGit(path) : undefined;
      if (!file || isPassedOver(file.object) || isOnlyStep(file, appliedFiles?.get(path))) continue;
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

/** Those that have been sent again and, for each applier that has caught up with git, half of its smallest set. */
export function suspectsOnTrial(all: readonly Unchanged[], { feedback, previous }: PlanInputs): Unchanged[] {
  const suspects = all.filter(({ record, entries }) => record.among && entries.length > 0);
  const lagging = new Set<VerdictOnFiles | undefined>();
  for (const { entries, isSent } of suspects) {
    for (const { path } of entries) {
      const verdict = verdictOn(feedback, path);
      // A unit goes when all its files have been taken back, and comes again with the first.
      const isReady = verdict
        ? isClean(verdict) && verdict.appliedFiles?.get(path) === previous.files.get(path)
        : !isSent;
      if (!isReady) lagging.add(verdict);
    }
  }
  const turns = new Map<VerdictOnFiles | undefined, { readonly among: number; readonly left: number }>();
  return suspects
    .sort((a, b) => Number(a.record.among) - Number(b.record.among))
    .filter(({ record: { among = 1 }, entries, isSent }) => {
      const verdicts = [...new Set(entries.map(({ path }) => verdictOn(feedback, path)))];
      if (isSent || verdicts.some((each) => lagging.has(each))) return isSent;
      const own = verdicts.map((each) => turns.get(each) ?? { among, left: Math.ceil(among / 2) });
      if (own.some((turn) => turn.among !== among || turn.left === 0)) return false;
      own.forEach((turn, i) => turns.set(verdicts[i], { among, left: turn.left - 1 }));
      return true;
    });
}

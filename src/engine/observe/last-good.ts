// Reads the record of what a source had when it was last seen applied as a whole.
import { readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { appliedPath, isManifest } from '../../output/layout';
import { isLeaving } from '../../output/leaving';
import type { Provenance } from '../../output/provenance';
import { appliedFilesIn, type AppliedFile } from '../../output/records/applied';
import { digest } from '../../output/records/refusals';
import { verdictOn } from './feedback';
import type { Observer } from './observer';

/** By path, what a source's last change replaced. It is empty once all of that change has been applied. */
export async function lastGoodOf(observer: Observer, provenance: Provenance): Promise<Map<string, AppliedFile>> {
  const files = appliedFilesIn(observer.fileInGit(appliedPath(provenance))).filter(
    ({ path, replacedBy }) => digest(observer.inGit.get(path)) === replacedBy,
  );
  // An old object that is slow to leave does not keep the rest from counting as applied.
  const leaving = new Map<string, AppliedFile>();
  for (const entry of files) {
    const file = isManifest(entry.path) ? observer.fileInGit(entry.path) : undefined;
    if (!file || (await progressOf(observer, file)) === 'applied') continue;
    if (isLeaving(file.object)) leaving.set(entry.path, entry);
    else return new Map(caughtUp(files, provenance, observer).map((each) => [each.path, each]));
  }
  return leaving;
}

/** What cannot be read counts as on its way. */
export function progressOf(observer: Observer, file: GeneratedFile): Promise<'applied' | 'absent' | 'pending'> {
  return observer
    .backendOf(file)
    .progressOf(file)
    .catch(() => 'pending');
}

/** A version in between may have been applied whole after the next was written. Its commit has a record with the same start. */
function caughtUp(
  files: readonly AppliedFile[],
  provenance: Provenance,
  { feedback }: Observer,
): readonly AppliedFile[] {
  const [verdict, other] = new Set(
    files.filter(({ path }) => isManifest(path)).map(({ path }) => verdictOn(feedback, path)),
  );
  const [applied, path] = [other ? undefined : verdict?.appliedFiles, appliedPath(provenance)];
  const earlier = appliedFilesIn(readOutputFile(path, applied?.get(path) ?? null));
  const shared = earlier.filter((each) => each.text !== undefined && files.some((file) => file.path === each.path));
  const isSameStart = shared.every((each) => files.some((file) => file.path === each.path && file.text === each.text));
  return shared.length > 0 && isSameStart
    ? files.map((each) => ({ ...each, text: applied?.get(each.path) ?? undefined }))
    : files;
}

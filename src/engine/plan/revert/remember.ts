// Keeps the record of what each source had when it was last seen applied. It changes only in commits that are made anyway.
import { readOutputFile } from '../../../output/generated-files';
import { appliedPath, canBeReadBack, isManifest, PATCHES_PREFIX, SHARES_PREFIX } from '../../../output/layout';
import type { Provenance } from '../../../output/provenance';
import { appliedFilesIn, appliedText, type AppliedFile } from '../../../output/records/applied';
import { digest } from '../../../output/records/refusals';
import { inParallel } from '../../../parallel';
import { lastGoodOf, progressOf } from '../../observe/last-good';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

export async function rememberLastGood(builder: PlanBuilder, changes: readonly Change[]): Promise<Change[]> {
  const { inventory, previous, feedback, merged, observer } = builder.inputs;
  // Without the applier's verdict nothing is ever reverted.
  if (!feedback && inventory.appliedRecords.size === 0) return [];
  const bySource = new Map<string, { provenance: Provenance; changes: Change[] }>();
  for (const change of changes) {
    const provenance = provenanceOfChange(change);
    if (!provenance) continue;
    const path = appliedPath(provenance);
    if (!bySource.get(path)?.changes.push(change)) bySource.set(path, { provenance, changes: [change] });
  }

  const records: Change[] = [];
  const write = (path: string, text: string | undefined, beside?: Change): void => {
    const { reverts, ownerless } = beside ?? {};
    if (text !== previous.files.get(path))
      records.push({ path, text, action: 'recorded', object: path, reverts, ownerless });
  };
  await inParallel([...bySource], async ([path, { provenance, changes: own }]) => {
    // A record that is proposed but says no more than the base's would keep a request open.
    const isWithdrawn = merged && own.every((each) => each.text === merged.get(each.path));
    const files = feedback ? await replacedBy(own, provenance, builder) : [];
    const whole = files.length > 0 ? appliedText(provenance, files) : undefined;
    const text = whole && canBeReadBack(whole) ? whole : undefined;
    write(path, text ?? (isWithdrawn ? (merged.get(path) ?? undefined) : undefined), own[0]);
  });
  // In a pull request, a record that has served would be a change to review.
  for (const path of bySource.size > 0 && !merged ? inventory.appliedRecords : []) {
    const file = bySource.has(path) ? undefined : previous.at(path);
    if (file?.type === 'generated' && (await lastGoodOf(observer, file.provenance)).size === 0) write(path, undefined);
  }
  return records;
}

function provenanceOfChange({ path, text, provenance }: Change): Provenance | undefined {
  if (!path.startsWith(SHARES_PREFIX)) return path.startsWith(PATCHES_PREFIX) ? undefined : provenance;
  const file = readOutputFile(path, text ?? null);
  return file.type === 'generated' ? file.provenance : undefined;
}

/** What a source's record is to say after its changes. Until an earlier change is applied whole, what that replaced counts. */
async function replacedBy(
  changes: readonly Change[],
  provenance: Provenance,
  { inputs }: PlanBuilder,
): Promise<AppliedFile[]> {
  const { observer, previous, merged } = inputs;
  const { inGit } = observer;
  const lastGood = await lastGoodOf(observer, provenance);
  const proposed = merged ? appliedFilesIn(previous.at(appliedPath(provenance))) : [];
  // The live object shows what one update alone has replaced, if its content can be read. A new file has replaced nothing.
  const isShown = ({ path, text }: Change): boolean => {
    if (!isManifest(path) || text === undefined || !inGit.has(path)) return isManifest(path);
    const file = changes.length === 1 && !merged ? observer.fileInGit(path) : undefined;
    return file !== undefined && !file.sealed && observer.recordOf(file).live !== 'unknown';
  };
  if (lastGood.size + proposed.length === 0 && changes.every(isShown)) return [];

  const texts = new Map(changes.map(({ path, text }) => [path, text]));
  const files: AppliedFile[] = [];
  for (const path of [...new Set([...texts.keys(), ...lastGood.keys(), ...proposed.map((each) => each.path)])].sort()) {
    const next = texts.has(path) ? texts.get(path) : previous.files.get(path);
    const [entry, file] = [lastGood.get(path), observer.fileInGit(path)];
    if (typeof next !== 'string' || (!entry && next === inGit.get(path))) continue;
    if (changes.some(({ reverts }) => reverts)) {
      // The way back is what the source had, and its marks must stay.
      const text = entry?.text !== undefined && texts.has(path) ? next : entry?.text;
      if (entry) files.push({ path, text, replacedBy: digest(next) });
      continue;
    }
    const progress = entry || !file || !isManifest(path) ? 'applied' : await progressOf(observer, file);
    const text = entry ? entry.text : progress === 'applied' ? file?.text : undefined;
    if (progress !== 'pending') files.push({ path, text, replacedBy: digest(next) });
  }
  return files.some(({ path, text }) => text !== undefined || !isManifest(path)) ? files : [];
}

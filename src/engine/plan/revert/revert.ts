// Takes a source's files back when the applier cannot apply one of them, since it would otherwise hold up all sources.
import { isPassedOver } from '../../../appliers/steering';
import { messageOf } from '../../../errors';
import { displayName } from '../../../kube/objects';
import { groupBy } from '../../../maps';
import type { OutputFiles } from '../../../output/destination';
import { readOutputFile } from '../../../output/generated-files';
import { isManifest, PATCHES_PREFIX, refusalPath, SHARES_PREFIX } from '../../../output/layout';
import type { Provenance } from '../../../output/provenance';
import { recordIn, recordText } from '../../../output/records/refusals';
import { gistOf, isAsTried, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { reject } from '../validate/validate';
import { recordOfRefusal } from './record';
import { refusedOutcome, type Refusals } from './refusals';
import { undeletedObjects } from './undeleted';
import { wayBack, type Texts } from './way-back';

const AWAITS_MERGE =
  'is stuck until the "reverts" pull request is merged; merge it, after reopening it if it was closed, or pass --auto-merge-reverts';

/** The last step of a plan. It returns the changes, with those of each refused source replaced by its way back. */
export async function revertRefused(
  builder: PlanBuilder,
  refusals: Refusals,
  planned: readonly Change[],
): Promise<Change[]> {
  const { merged, observer } = builder.inputs;
  const current = refusals.failed.filter(
    (each) => isAsTried(each, observer.inGit) && (each.is !== 'removal' || observer.mayBeLive(each.file)),
  );
  const recordPathOf = ({ file }: RefusedFile): string => refusalPath(file.provenance);
  const bySource = groupBy([...current, ...(await undeletedObjects(builder))], recordPathOf);
  if (bySource.size === 0) return [...planned];

  const changes = new Map(planned.map((change) => [change.path, change]));
  // A proposed change may wait for days, so there only the removal of an ownerless object ends the matter. A newer
  // version may be refused too, so it waits behind the way back, unless the file has gone as far back as it can.
  const isEnded = ({ file: { path, object }, is }: RefusedFile): boolean => {
    const change = changes.get(path);
    if (!change || merged) return change?.ownerless === true;
    return change.text === undefined || (builder.claimed.has(path) && (is === 'removal' || isPassedOver(object)));
  };
  const suspects = refusals.failed.filter(({ is }) => is === 'unnamed');
  const pathsOf = pathsBySource(builder, planned);
  const crowds = new Map(
    Array.from(
      groupBy(suspects, ({ verdict }) => verdict),
      ([verdict, own]) => [verdict, new Set(own.map(recordPathOf)).size],
    ),
  );
  for (const [path, refused] of bySource) {
    if (refused.every(isEnded)) continue;
    const paths = [...(pathsOf.get(path) ?? [])].sort();
    const [first] = refused;
    const crowd = refused.reduce((most, { verdict }) => Math.max(most, crowds.get(verdict) ?? 0), 0);
    const revert = new Revert(builder, refusals, refused, paths, crowd || undefined);
    const reverts = await revert.changes().catch((error) => {
      const problem = `${displayName(first.file.object)} is refused, and cannot be taken back: ${messageOf(error)}`;
      builder.problems.add(problem);
      builder.jams.add(gistOf(problem));
    });
    if (!reverts) continue;
    if (merged) {
      builder.warnings.add(`${first.verdict.name} ${AWAITS_MERGE}`);
      builder.jams.add(`${first.verdict.name} ${AWAITS_MERGE}`);
    }
    for (const each of [path, ...paths])
      if (!changes.get(each)?.reverts && !changes.get(each)?.ownerless) changes.delete(each);
    for (const change of reverts) changes.set(change.path, change);
  }
  return [...changes.values()];
}

/** By the path of its refusal's record, the files that each source has, has proposed or is about to get. */
function pathsBySource(builder: PlanBuilder, planned: readonly Change[]): Map<string, Set<string>> {
  const { previous, observer } = builder.inputs;
  const [all, keys] = [new Map<string, Set<string>>(), new Map<Provenance, string>()];
  const add = (path: string, provenance: Provenance | undefined): void => {
    if (!provenance || (!isManifest(path) && !path.startsWith(SHARES_PREFIX)) || path.startsWith(PATCHES_PREFIX))
      return;
    const key = keys.get(provenance) ?? refusalPath(provenance);
    keys.set(provenance, key);
    all.set(key, (all.get(key) ?? new Set<string>()).add(path));
  };
  for (const path of previous.files.keys()) add(path, builder.provenanceAt(path));
  for (const [path, text] of observer.inGit)
    if (text !== previous.files.get(path)) add(path, observer.fileInGit(path)?.provenance);
  for (const { path, provenance } of planned) add(path, provenance);
  return all;
}

/** The way back for one source or part, and its record. */
class Revert {
  private readonly provenance: Provenance;
  private readonly verdict: VerdictOnFiles;
  private readonly path: string;
  /** The files that the applier sees. */
  private readonly inGit: OutputFiles;

  constructor(
    private readonly builder: PlanBuilder,
    private readonly refusals: Refusals,
    private readonly refused: readonly [RefusedFile, ...RefusedFile[]],
    private readonly paths: readonly string[],
    /** How many sources are suspects, if the applier has named no object. */
    private readonly crowd: number | undefined,
  ) {
    this.provenance = refused[0].file.provenance;
    this.verdict = refused[0].verdict;
    this.path = refusalPath(this.provenance);
    this.inGit = builder.inputs.observer.inGit;
  }

  /** Undefined when the verdict is an old one, from before the content was sent again. Throws if it finds no way. */
  async changes(): Promise<Change[] | undefined> {
    const { builder, refusals, refused, provenance, path } = this;
    const { files } = builder.inputs.previous;
    if (recordIn(readOutputFile(path, this.inGit.get(path) ?? null))?.revision === this.verdict.tried && this.isRetry())
      return undefined;

    const earlier = refusals.recordOf(provenance);
    const known = await Promise.all(
      refused.map(async ({ file, is }) =>
        is === 'removal'
          ? earlier?.objects.find((each) => each.is === is && each.path === file.path)
          : earlier && refusals.entryForFile(earlier, file.path, file.text),
      ),
    );
    const isRecorded = earlier && known.every(Boolean) && !refusals.isDue(earlier);
    const isProposed = isRecorded && refused.every(({ file }) => files.get(file.path) !== this.inGit.get(file.path));
    const texts: Texts | undefined = isProposed ? new Map() : await this.wayBack();
    if (!texts) return undefined;

    const record = isRecorded
      ? earlier
      : await recordOfRefusal(builder, refusals, { refused, crowd: this.crowd, earlier, known, texts });
    const task = builder.taskOf(provenance);
    const entries = isRecorded ? known.filter((entry) => entry !== undefined) : record.objects.slice(0, refused.length);
    if (task) reject(builder, task, refusedOutcome(record, entries));
    const recorded = files.get(path) === recordText(record) ? [] : [[path, recordText(record)] as const];
    // A way back that is already proposed among other changes is still a change, so that it moves to its own request.
    return [...texts, ...recorded]
      .filter(([each, text]) => files.get(each) !== text || this.inGit.get(each) !== text)
      .map(([each, text]) => ({
        ...describeChange(each, this.inGit.get(each) ?? files.get(each) ?? undefined, text),
        reverts: true,
      }));
  }

  private async wayBack(): Promise<Texts | undefined> {
    const { builder, refusals, paths, inGit } = this;
    const { previous, proposedReverts } = builder.inputs;
    const texts = await wayBack(builder, this.refused, paths);
    for (const [path, text] of texts ?? []) {
      // Ciphertext differs from run to run, and another commit would not count as the one that was reviewed.
      const proposed = proposedReverts?.get(path);
      if (!text || !proposed || proposed === text || !(await refusals.isSameSecret(path, text, proposed))) continue;
      texts?.set(path, proposed);
    }
    // What is still proposed for the source is withdrawn, or it could be merged without the rest.
    for (const path of paths)
      if (!texts?.has(path) && previous.files.get(path) !== inGit.get(path))
        texts?.set(path, inGit.get(path) ?? undefined);
    return texts;
  }

  private isRetry(): boolean {
    const record = this.refusals.recordOf(this.provenance);
    return record !== undefined && this.refusals.isDue(record);
  }
}

function describeChange(path: string, before: string | undefined, text: string | undefined): Change {
  const file = readOutputFile(path, text ?? before ?? null);
  if (!isManifest(path) || file.type !== 'generated') return { path, text, action: 'recorded', object: path };
  const action = text === undefined ? 'removed' : before === undefined ? 'added' : 'changed';
  return { path, text, action, object: displayName(file.object), provenance: file.provenance };
}

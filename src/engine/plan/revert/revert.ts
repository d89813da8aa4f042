// Takes a source's files back when the applier cannot apply one of them, since it would otherwise hold up all sources.
import { shortReason } from '../../../appliers/verdict';
import { messageOf } from '../../../errors';
import { compareText } from '../../../json';
import { displayName, isSecret } from '../../../kube/objects';
import { redact, secretValues } from '../../../kube/redact';
import type { OutputFiles } from '../../../output/destination';
import { readOutputFile } from '../../../output/generated-files';
import { isManifest, refusalPath } from '../../../output/layout';
import type { Provenance } from '../../../output/provenance';
import {
  digest,
  recordIn,
  recordText,
  type ParkedSecret,
  type RefusalRecord,
  type RefusedObject,
} from '../../../output/records/refusals';
import { refusedFiles, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { contentDigest, refusedDecision, taskOf, type Refusals } from './refusals';
import { wayBack } from './way-back';

const FIRST_RETRY_MS = 15 * 60_000;
const LAST_RETRY_MS = 24 * 3_600_000;
const AWAITS_MERGE =
  'is stuck until the "reverts" pull request is merged; merge it, after reopening it if it was closed, or pass --auto-merge-reverts';

/** The last step of a plan. It returns the changes, with those of each refused source replaced by its way back. */
export async function revertRefused(
  builder: PlanBuilder,
  refusals: Refusals,
  planned: readonly Change[],
): Promise<Change[]> {
  const { feedback, merged, previous } = builder.inputs;
  // Retiring an object or handing it over rewrites its file too, but carries the refused content along.
  const isFromSource = (change: Change): boolean => builder.claimed.has(change.path);
  let changes = [...planned];
  const bySource = new Map<string, RefusedFile[]>();
  for (const refused of refusedFiles(feedback, merged ?? previous.files)) {
    const path = refusalPath(refused.file.provenance);
    bySource.set(path, [...(bySource.get(path) ?? []), refused]);
  }
  for (const [path, refused] of bySource) {
    // A proposed change may wait for days, so there only the removal of an ownerless object ends the matter.
    const ends = (change: Change): boolean =>
      merged ? change.ownerless === true : change.text === undefined || isFromSource(change);
    if (refused.every(({ file }) => changes.some((change) => change.path === file.path && ends(change)))) continue;
    const all = refused as [RefusedFile];
    const reverts = await new Revert(builder, refusals, all).changes().catch((error) => {
      builder.problems.add(
        `${displayName(all[0].file.object)} is refused, and cannot be taken back: ${messageOf(error)}`,
      );
    });
    if (!reverts) continue;
    if (merged) builder.warnings.add(`${all[0].verdict.name} ${AWAITS_MERGE}`);
    const replaced = new Set([path, ...reverts.map((change) => change.path)]);
    // Files that go back to the generator which the source has just left need that generator's other files too.
    const owners = new Set([path, ...reverts.flatMap(({ provenance }) => (provenance ? refusalPath(provenance) : []))]);
    const isOthers = (change: Change): boolean =>
      !replaced.has(change.path) &&
      (change.reverts || !change.provenance || !owners.has(refusalPath(change.provenance)));
    changes = [...changes.filter(isOthers), ...reverts];
  }
  return changes;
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
  ) {
    this.provenance = refused[0].file.provenance;
    this.verdict = refused[0].verdict;
    this.path = refusalPath(this.provenance);
    this.inGit = builder.inputs.merged ?? builder.inputs.previous.files;
  }

  /** Undefined when the verdict is an old one, from before the content was sent again. Throws if it finds no way. */
  async changes(): Promise<Change[] | undefined> {
    const { builder, refusals, refused, provenance, path } = this;
    const { files } = builder.inputs.previous;
    if (recordIn(readOutputFile(path, this.inGit.get(path) ?? null))?.revision === this.verdict.tried && this.isRetry())
      return undefined;

    const earlier = refusals.recordOf(provenance);
    const known = await Promise.all(
      refused.map(async ({ file }) => earlier && refusals.entryForFile(earlier, file.path, file.text)),
    );
    const isRecorded = earlier && known.every(Boolean) && !refusals.isDue(earlier);
    const isProposed = isRecorded && refused.every(({ file }) => files.get(file.path) !== file.text);
    const texts = isProposed ? new Map<string, undefined>() : await wayBack(builder, refusals, refused, this.inGit);
    if (!texts) return undefined;

    const record = isRecorded ? earlier : await this.record(earlier, known, texts);
    const task = taskOf(builder, provenance);
    const entries = isRecorded ? known.filter((entry) => entry !== undefined) : record.objects.slice(0, refused.length);
    if (task) builder.decisions.set(task, refusedDecision(task, record, entries));
    const recorded = files.get(path) === recordText(record) ? [] : [[path, recordText(record)] as const];
    // A way back that is already proposed among other changes is still a change, so that it moves to its own request.
    return [...texts, ...recorded]
      .filter(([each, text]) => files.get(each) !== text || this.inGit.get(each) !== text)
      .map(([each, text]) => ({ ...describeChange(each, this.inGit.get(each) ?? undefined, text), reverts: true }));
  }

  private isRetry(): boolean {
    const record = this.refusals.recordOf(this.provenance);
    return record !== undefined && this.refusals.isDue(record);
  }

  private async record(
    earlier: RefusalRecord | undefined,
    known: readonly (RefusedObject | undefined)[],
    texts: ReadonlyMap<string, string | undefined>,
  ): Promise<RefusalRecord> {
    const { provenance, inGit } = this;
    const others = earlier?.objects.filter((entry) => !known.includes(entry)) ?? [];
    const attempts = known.some(Boolean) ? Number(earlier?.attempts) + 1 : 1;
    const waitMs = Math.min(FIRST_RETRY_MS * 2 ** (attempts - 1), LAST_RETRY_MS);
    const secrets = [...texts].flatMap(([path, text]): ParkedSecret[] => {
      const file = readOutputFile(path, inGit.get(path) ?? null);
      return file.type === 'generated' && isSecret(file.object)
        ? [{ path, text: file.text, replacedBy: digest(text) }]
        : [];
    });
    // One earlier version of each object is remembered too, or two that are both refused would take turns for ever.
    const older = latestByPath(others.toReversed());
    return {
      provenance,
      objects: [...(await Promise.all(this.refused.map((each) => this.entryOf(each)))), ...older],
      secrets: latestByPath([...(earlier?.secrets ?? []), ...secrets]),
      revision: String(this.verdict.tried),
      attempts,
      retryAt: new Date(this.builder.inputs.now.getTime() + waitMs).toISOString().replace(/\.\d+Z$/, 'Z'),
    };
  }

  private async entryOf({ file: { path, text, object }, reason }: RefusedFile): Promise<RefusedObject> {
    const clear = await this.refusals.decrypted(path, text);
    const related = [
      ...(taskOf(this.builder, this.provenance)?.run.secrets ?? []),
      ...secretValues(clear ? [clear] : []),
    ];
    const masked = clear
      ? redact(reason, related)
      : 'the reason is withheld, since it may quote a Secret that cannot be decrypted';
    return {
      path,
      object: displayName(object),
      reason: shortReason(masked),
      ...(isSecret(object) ? { text } : { sha256: contentDigest(object) }),
    };
  }
}

function latestByPath<T extends { readonly path: string }>(entries: readonly T[]): T[] {
  return [...new Map(entries.map((entry) => [entry.path, entry])).values()].sort((a, b) => compareText(a.path, b.path));
}

function describeChange(path: string, before: string | undefined, text: string | undefined): Change {
  const file = readOutputFile(path, text ?? before ?? null);
  if (!isManifest(path) || file.type !== 'generated') return { path, text, action: 'recorded', object: path };
  const action = text === undefined ? 'removed' : before === undefined ? 'added' : 'changed';
  return { path, text, action, object: displayName(file.object), provenance: file.provenance };
}

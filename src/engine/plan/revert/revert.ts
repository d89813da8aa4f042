// Takes a source's files back when the applier cannot apply one of them, since it would otherwise hold up all sources.
import { shortReason } from '../../../appliers/verdict';
import { DeriveError, messageOf } from '../../../errors';
import { compareText } from '../../../json';
import { displayName, isSecret } from '../../../kube/objects';
import { redact, secretValues } from '../../../kube/secrets/redact';
import { groupBy } from '../../../maps';
import type { OutputFiles } from '../../../output/destination';
import { readOutputFile } from '../../../output/generated-files';
import { keptKeysIn } from '../../../output/kept-keys';
import {
  canBeReadBack,
  isManifest,
  PATCHES_PREFIX,
  refusalPath,
  SHARES_PREFIX,
  sharesPath,
} from '../../../output/layout';
import type { Provenance } from '../../../output/provenance';
import {
  digest,
  parkedFile,
  recordIn,
  recordText,
  type ParkedSecret,
  type RefusalRecord,
  type RefusedObject,
  type Suspects,
} from '../../../output/records/refusals';
import { doubled } from '../../../time';
import { gistOf, refusedFiles, type RefusedFile, type VerdictOnFiles } from '../../observe/feedback';
import { suspectsAmong } from '../../synth/faulty-shares';
import { sharesIn } from '../../synth/shares';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { reject } from '../validate/validate';
import { contentDigest, refusedOutcome, withSuspects, type Refusals } from './refusals';
import { suspectFiles } from './suspects';
import { wayBack, type Texts } from './way-back';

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
  const { feedback, merged, observer } = builder.inputs;
  const named = refusedFiles(feedback, observer.inGit).filter(
    ({ file, is }) => is !== 'removal' || observer.mayBeLive(file),
  );
  const suspects = await suspectFiles(builder.inputs);
  const recordPathOf = ({ file }: RefusedFile): string => refusalPath(file.provenance);
  const bySource = groupBy([...named, ...suspects], recordPathOf);
  if (bySource.size === 0) return [...planned];

  const changes = new Map(planned.map((change) => [change.path, change]));
  // A proposed change may wait for days, so there only the removal of an ownerless object ends the matter. Retiring an
  // object or handing it over rewrites its file too, but carries the refused content along.
  const isEnded = ({ file: { path } }: RefusedFile): boolean => {
    const change = changes.get(path);
    return (
      change !== undefined &&
      (merged ? change.ownerless === true : change.text === undefined || builder.claimed.has(path))
    );
  };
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
    const revert = new Revert(builder, refusals, refused, paths, crowds.get(first.verdict));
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

    const record = isRecorded ? earlier : await this.record(earlier, known, texts);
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

  private async record(
    earlier: RefusalRecord | undefined,
    known: readonly (RefusedObject | undefined)[],
    texts: Texts,
  ): Promise<RefusalRecord> {
    const { provenance, inGit } = this;
    const { previous, now, proposedReverts, settings } = this.builder.inputs;
    const others = earlier?.objects.filter((entry) => !known.includes(entry)) ?? [];
    const isKnown = known.some(Boolean);
    // One failure may be an outage that has ended since, so a suspect must fail alone, and not for the first time.
    const among = this.crowd === 1 && isKnown ? undefined : this.crowd;
    const attempts = (isKnown ? Number(earlier?.attempts) : 0) + (among ? 0 : 1);
    // Shards cannot see each other's suspects, so two may fail together. They must not try again together.
    const turnMs = this.crowd && settings.shard ? settings.shard.index * 2 * 60_000 : 0;
    const waitMs = doubled(FIRST_RETRY_MS, Math.max(attempts - 1, 0), LAST_RETRY_MS) + turnMs;
    const secrets = [...texts].flatMap(([path, text]): ParkedSecret[] => {
      // What is in git may itself be a way back, and not what the source has written.
      const file =
        parkedFile(earlier, path, previous.files) ??
        readOutputFile(path, previous.files.get(path) ?? inGit.get(path) ?? null);
      return file.type === 'generated' && isSecret(file.object) && isManifest(path)
        ? [{ path, text: file.text, replacedBy: digest(text) }]
        : [];
    });
    // What the source wants and what it went back to may both be refused, and would take turns if either were forgotten.
    const latest = latestByPath(others.toReversed());
    const older = [...latest, ...latestByPath(others.filter((each) => !latest.includes(each)).toReversed())];
    const revision = String(this.verdict.tried);
    // Time alone must not change a request that waits for its checks.
    const proposed = recordIn(readOutputFile(this.path, proposedReverts?.get(this.path) ?? null));
    const proposedMs = proposed?.revision === revision ? Date.parse(proposed.retryAt) : NaN;
    const retryAtMs =
      proposedMs > now.getTime() ? Math.min(proposedMs, now.getTime() + waitMs) : now.getTime() + waitMs;
    return withinSize({
      provenance,
      objects: [...(await Promise.all(this.refused.map((each) => this.entryOf(each, among)))), ...older],
      secrets: latestByPath([...(earlier?.secrets ?? []), ...secrets]),
      suspects: withSuspects(among ? {} : await this.suspects(texts), earlier?.suspects),
      among,
      revision,
      attempts,
      retryAt: new Date(retryAtMs).toISOString().replace(/\.\d+Z$/, 'Z'),
    });
  }

  /** The shares that an aggregate goes back on. */
  private async suspects(texts: Texts): Promise<Suspects> {
    const { previous, observer, sourceSetsByName } = this.builder.inputs;
    const [path, sourceSet] = [sharesPath(this.provenance.generator), sourceSetsByName.get(this.provenance.generator)];
    if (!sourceSet || !texts.has(path)) return {};
    const good = await sharesIn(readOutputFile(path, texts.get(path) ?? null), previous);
    return suspectsAmong(await sharesIn(observer.fileInGit(path), previous), good, sourceSet);
  }

  private async entryOf(
    { file: { path, text, object }, reason, is }: RefusedFile,
    among: number | undefined,
  ): Promise<RefusedObject> {
    const clear = await this.refusals.decrypted(path, text);
    const related = [
      ...(this.builder.taskOf(this.provenance)?.run.secrets ?? []),
      ...secretValues(clear ? [clear] : []),
    ];
    const masked = clear
      ? redact(reason, related)
      : 'the reason is withheld, since it may quote a Secret that cannot be decrypted';
    return {
      path,
      object: displayName(object),
      // What the applier says may quote another suspect's values.
      reason: among ? gistOf(`${this.verdict.name} ${reason}`) : shortReason(masked),
      is,
      ...(is !== 'removal' && (isSecret(object) ? { text } : { sha256: contentDigest(object) })),
    };
  }
}

/** A record must be read back. One entry is enough to hold its source, and only a Secret with kept values is irreplaceable. */
function withinSize(record: RefusalRecord): RefusalRecord {
  if (canBeReadBack(recordText(record))) return record;
  const secrets = record.secrets.filter(({ text }) => keptKeysIn(text)?.length !== 0);
  const smaller = { ...record, objects: record.objects.slice(0, 1), secrets };
  if (canBeReadBack(recordText(smaller))) return smaller;
  throw new DeriveError('its Secrets with kept values are too large to be recorded; make them smaller');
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

// Writes down what a source was refused, and when it is to be tried again.
import { shortReason } from '../../../appliers/verdict';
import { DeriveError } from '../../../errors';
import { compareText } from '../../../json';
import { displayName, isSecret } from '../../../kube/objects';
import { redact, secretValues } from '../../../kube/secrets/redact';
import { readOutputFile } from '../../../output/generated-files';
import { keptKeysIn } from '../../../output/kept-keys';
import { canBeReadBack, isManifest, refusalPath, sharesPath } from '../../../output/layout';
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
import { gistOf, type RefusedFile } from '../../observe/feedback';
import { suspectsAmong } from '../../synth/faulty-shares';
import { sharesIn } from '../../synth/shares';
import type { PlanBuilder } from '../builder';
import { contentDigest, withSuspects, type Refusals } from './refusals';
import type { Texts } from './way-back';

const FIRST_RETRY_MS = 15 * 60_000;
const LAST_RETRY_MS = 24 * 3_600_000;

interface Refused {
  /** The files of one source or part. */
  readonly refused: readonly [RefusedFile, ...RefusedFile[]];
  /** How many sources are suspects, if the applier has named no object. */
  readonly crowd: number | undefined;
  readonly earlier: RefusalRecord | undefined;
  /** For each file, its entry in that record. */
  readonly known: readonly (RefusedObject | undefined)[];
  /** The way back. */
  readonly texts: Texts;
}

export async function recordOfRefusal(
  builder: PlanBuilder,
  refusals: Refusals,
  { refused, crowd, earlier, known, texts }: Refused,
): Promise<RefusalRecord> {
  const { file: first, verdict } = refused[0];
  const { provenance } = first;
  const { previous, now, proposedReverts, settings, observer } = builder.inputs;
  const others = earlier?.objects.filter((entry) => !known.includes(entry)) ?? [];
  const isKnown = known.some(Boolean) || earlier?.among !== undefined;
  const suspected = crowd === undefined ? undefined : suspectsLeft(crowd, isKnown, earlier?.among);
  // A refusal of what a suspect has gone back to says nothing of its change.
  const among = crowd || !earlier || refusals.isDue(earlier) ? suspected : earlier.among;
  const attempts = (isKnown ? Number(earlier?.attempts) : 0) + (suspected ? 0 : 1);
  // Shards cannot see each other's suspects, so two may fail together. They must not try again together.
  const turnMs = crowd && settings.shard ? settings.shard.index * 2 * 60_000 : 0;
  const waitMs = doubled(FIRST_RETRY_MS, Math.max(attempts - 1, 0), LAST_RETRY_MS) + turnMs;
  const secrets = [...texts].flatMap(([path, text]): ParkedSecret[] => {
    // What is in git may itself be a way back, and not what the source has written.
    const file =
      parkedFile(earlier, path, previous.files) ??
      readOutputFile(path, previous.files.get(path) ?? observer.inGit.get(path) ?? null);
    return file.type === 'generated' && isSecret(file.object) && isManifest(path)
      ? [{ path, text: file.text, replacedBy: digest(text) }]
      : [];
  });
  // What the source wants and what it went back to may both be refused, and would take turns if either were forgotten.
  const latest = latestByPath(others.toReversed());
  const older = [...latest, ...latestByPath(others.filter((each) => !latest.includes(each)).toReversed())];
  const revision = String(verdict.tried);
  // Time alone must not change a request that waits for its checks.
  const proposed = recordIn(
    readOutputFile(refusalPath(provenance), proposedReverts?.get(refusalPath(provenance)) ?? null),
  );
  const proposedMs = proposed?.revision === revision ? Date.parse(proposed.retryAt) : NaN;
  const retryAtMs = proposedMs > now.getTime() ? Math.min(proposedMs, now.getTime() + waitMs) : now.getTime() + waitMs;
  return withinSize({
    provenance,
    objects: [
      ...(await Promise.all(
        refused.map((each) => entryOf(each, suspected !== undefined || Number(crowd) > 1, builder, refusals)),
      )),
      ...older,
    ],
    secrets: latestByPath([...(earlier?.secrets ?? []), ...secrets]),
    suspects: withSuspects(suspected ? {} : await sharesTakenBack(provenance, texts, builder), earlier?.suspects),
    among,
    revision,
    attempts,
    retryAt: new Date(retryAtMs).toISOString().replace(/\.\d+Z$/, 'Z'),
  });
}

/**
 * Undefined once a source is at fault. One failure may be an outage that has ended since, so it must fail again. Its set
 * shrinks each time, even if other changes keep coming with it.
 */
function suspectsLeft(crowd: number, hasFailedBefore: boolean, before = Infinity): number | undefined {
  if (!hasFailedBefore) return crowd;
  return crowd === 1 || before === 1 ? undefined : Math.min(crowd, before - 1);
}

/** The shares that an aggregate goes back on. */
async function sharesTakenBack({ generator }: Provenance, texts: Texts, builder: PlanBuilder): Promise<Suspects> {
  const { previous, observer, sourceSetsByName } = builder.inputs;
  const [path, sourceSet] = [sharesPath(generator), sourceSetsByName.get(generator)];
  if (!sourceSet || !texts.has(path)) return {};
  const good = await sharesIn(readOutputFile(path, texts.get(path) ?? null), previous);
  return suspectsAmong(await sharesIn(observer.fileInGit(path), previous), good, sourceSet);
}

async function entryOf(
  { file: { path, text, object, provenance }, reason, verdict, is }: RefusedFile,
  isAmongOthers: boolean,
  builder: PlanBuilder,
  refusals: Refusals,
): Promise<RefusedObject> {
  const clear = await refusals.decrypted(path, text);
  const related = [...(builder.taskOf(provenance)?.run.secrets ?? []), ...secretValues(clear ? [clear] : [])];
  const masked = clear
    ? redact(reason, related)
    : 'the reason is withheld, since it may quote a Secret that cannot be decrypted';
  return {
    path,
    object: displayName(object),
    // What the applier says may quote another suspect's values.
    reason: isAmongOthers && is === 'unnamed' ? gistOf(`${verdict.name} ${reason}`) : shortReason(masked),
    is,
    ...(is !== 'removal' && (isSecret(object) ? { text } : { sha256: contentDigest(object) })),
  };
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

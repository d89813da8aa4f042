// Gathers what is known of one object or source.
import { hasApplied, isSilent, objectsRead, targetWatchSpecsOf, watchSpecsOf, type Read } from '../engine';
import { DeriveError, messageOf } from '../errors';
import { sameJson } from '../json';
import { metadataPatchIn } from '../kube/patches/metadata-patch';
import { clusterOf, displayName, groupKind } from '../kube/objects';
import { selectorText } from '../kube/selectors';
import { generatorTarget, pauseOfObject } from '../output/records/control';
import { decryptFile } from '../output/encryption';
import type { GeneratedFile } from '../output/generated-files';
import { PATCHES_PREFIX } from '../output/layout';
import { FROM_FILES } from '../output/records/marker';
import { ALL_SOURCES } from '../output/provenance';
import { hasStandIns } from '../output/stand-ins';
import type { Derivation, Explanation, ObjectFacts, ReadFacts } from '../report/explanation';
import { standsAlone } from './closeup';
import { historyOf, type History } from './history';
import { Names, type Named } from './names';
import { keyDifferences, liveChanges, patchChanges } from './parity';
import type { Review } from './review';
import { sourceStatuses, verb, type SourceFacts } from './source-status';

/** Each takes a git command or more. */
const MAX_HISTORIES = 20;

interface OutputObject extends Required<Named> {
  /** The object that it patches, if it is the carrier of a metadata patch. */
  readonly target?: string;
}

export async function explain(typed: string, review: Review): Promise<Explanation> {
  const all = await sourceStatuses(review);
  const known = all.flatMap((source) => {
    const objects = objectsOf(source);
    const targets = objects.flatMap(({ target }) => (target ? { name: target } : []));
    return [{ name: nameOf(source) }, ...objects, ...targets];
  });
  const names = new Names(known, review.options.generators);
  if (review.whole) {
    const found = names.find(typed);
    const sources = all.filter((source) => nameOf(source) === found || objectsNamed(found, source).length > 0);
    if (sources.length === 0 || !sources.every((source) => standsAlone(source, review)))
      return explain(typed, await review.whole());
  }
  const subject = names.demand(
    typed,
    review.concern ? 'is nothing that the overlay concerns' : 'is no source, and no object of the output',
    `"cdk8s-derive status${review.concern ? ' --overlay' : ''}" lists the sources`,
  );

  const history = await historyOf(review.open);
  const derivations: Derivation[] = [];
  let asked = 0;
  for (const source of all) {
    const isSource = nameOf(source) === subject;
    const wanted = isSource ? objectsOf(source) : objectsNamed(subject, source);
    if (!isSource && wanted.length === 0) continue;
    const objects: ObjectFacts[] = [];
    for (const each of wanted) {
      objects.push(await factsOf(each, source, review, asked++ < MAX_HISTORIES ? history : undefined));
    }
    derivations.push({ ...source.status, reads: readsOf(source, all, isSource, review), objects });
  }
  return { subject, derivations };
}

function nameOf({ status: { generator, source } }: SourceFacts): string {
  return source === ALL_SOURCES ? generatorTarget(generator) : source;
}

/** What is in the output, and what the source would put there. */
function objectsOf({ files, changes, task }: SourceFacts): OutputObject[] {
  const emitted = task?.run.emitted.filter(({ role }) => role !== 'record') ?? [];
  const described = ({ object, path }: Pick<GeneratedFile, 'object' | 'path'>): OutputObject => {
    const patch = metadataPatchIn(object);
    return { name: displayName(object), path, target: patch && displayName(patch) };
  };
  const byName = new Map<string, OutputObject>();
  const changed = changes.map(({ change }) => ({ name: change.object, path: change.path }));
  for (const each of [...emitted.map(described), ...changed, ...files.map(described)])
    byName.set(each.name, { ...byName.get(each.name), ...each });
  return [...byName.values()];
}

function objectsNamed(subject: string | undefined, source: SourceFacts): OutputObject[] {
  return objectsOf(source).filter(({ name, target = name }) => name === subject || target === subject);
}

async function factsOf(
  { name, path }: Required<Named>,
  source: SourceFacts,
  review: Review,
  history: History | undefined,
): Promise<ObjectFacts> {
  const file = source.files.find((each) => each.path === path);
  const pending = source.changes.find(({ change }) => change.path === path);
  return {
    object: name,
    path,
    written: file !== undefined,
    next: pending && verb(pending.change),
    held: pending?.held,
    behindHealthGate: review.concern?.gated.get(path),
    pause: pauseOfObject(review.round.control, name),
    lastChange: file && (await history?.history(path)),
    ...(file && review.input.origin !== FROM_FILES && (await liveFacts(file, source, review))),
  };
}

/** The file is what gets applied, and that is not what the source would emit while it is pinned or fails. */
async function liveFacts(
  file: GeneratedFile,
  { task }: SourceFacts,
  { live: input, encryption, options, engine, round, feedback, concern }: Review,
): Promise<Pick<ObjectFacts, 'live' | 'unapplied' | 'whyUnknown'>> {
  const { path } = file;
  const cluster = clusterOf(file.object);
  if (cluster && !input.targets?.has(cluster)) {
    if (isSilent(cluster, feedback, options.settings))
      return { live: 'unknown', whyUnknown: `nothing reports what the cluster ${cluster} has applied` };
    return { live: hasApplied(feedback, path, file.text) ? 'applied' : 'unreported' };
  }
  const patch = task?.run.emitted.find((each) => each.path === path)?.patch;
  try {
    const kindId = groupKind(file.object);
    const { generators, settings } = options;
    const watchSpecs = cluster ? targetWatchSpecsOf(generators, cluster) : watchSpecsOf(generators, settings);
    if (!watchSpecs.some(({ kind }) => kind.id === kindId)) {
      throw new DeriveError(`no generator declares ${kindId}`);
    }
    const { secret: object } = await decryptFile(file, encryption);
    if (hasStandIns(object)) throw new DeriveError('its values are not known without the key');
    let unapplied = path.startsWith(PATCHES_PREFIX) ? patchChanges(object, input) : await liveChanges(object, input);
    if (patch && unapplied?.length === 0) unapplied = patchChanges(patch, input);
    const keys = metadataPatchIn(object);
    if (keys && unapplied?.length === 0) unapplied = keyDifferences(keys, input);
    // The engine knows more than a comparison shows: fields that the server has rewritten, and those that are left over.
    const accepted = task && round.decisions.get(task)?.accepted.find((each) => sameJson(each.object, object));
    // Under an overlay it would go by what is only laid over the cluster.
    const arrival = accepted && !concern ? await engine.observe(accepted) : undefined;
    if (arrival?.is === 'applied') return { live: 'applied', unapplied: [] };
    if (arrival && unapplied) return { live: 'differs', unapplied };
    return { live: !unapplied ? 'absent' : unapplied.length > 0 ? 'differs' : 'applied', unapplied };
  } catch (error) {
    if (!(error instanceof DeriveError)) throw error;
    return { live: 'unknown', whyUnknown: messageOf(error) };
  }
}

function readsOf({ task }: SourceFacts, all: readonly SourceFacts[], isSource: boolean, review: Review): ReadFacts[] {
  if (!task) return [];
  // A part exists because of what its source read, and an aggregate's object because of all its sources.
  const inherited = isSource || task === task.source.task ? [] : task.source.task.run.reads;
  const reads = [...inherited, ...task.run.reads].flatMap((read) => describeRead(read, review));
  if (task.source.gathered?.shares) {
    const sharing = new Set(task.source.gathered?.shares.map(({ source }) => source));
    const sources = all.filter((each) => each.task?.source.generator === task.source.generator).map(nameOf);
    reads.unshift({ what: 'the shares of its sources', found: true, matches: sources.filter((s) => sharing.has(s)) });
  }
  return [...new Map(reads.map((read) => [read.what, read])).values()];
}

function describeRead(read: Read, { input: { store }, files }: Review): ReadFacts[] {
  // Both paths that an object can have are tried, and a miss is of no interest.
  if (read.type === 'file') return files.has(read.path) ? [{ what: `its previous ${read.path}`, found: true }] : [];
  const [kind = ''] = read.kindId.split('.');
  const terms = read.type === 'list' && selectorText(read.selector);
  const what =
    read.type === 'object'
      ? `${kind}/${read.key}`
      : `every ${kind}${read.namespace ? ` in ${read.namespace}` : ''}${terms ? ` with ${terms}` : ''}`;
  const known = store.stateOf(read.kindId);
  if (known.state === 'unreadable') return [{ what, found: false, whyUnknown: known.reason }];
  const matches = objectsRead(read, store).map(displayName);
  if (read.type === 'object') return [{ what, found: matches.length > 0 }];
  return [{ what, found: matches.length > 0, matches: matches.sort() }];
}

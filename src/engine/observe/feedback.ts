// The applier as an input: its verdicts, tied to the files that they are about.
import { SealedSecret } from '../../appliers/sealed-secrets';
import { isPassedOver } from '../../appliers/steering';
import type { Root } from '../../appliers/units';
import { shortReason, type Refusal, type Verdict } from '../../appliers/verdict';
import { groupOf, idOf, refKey } from '../../kube/objects';
import { redact } from '../../kube/secrets/redact';
import type { OutputFiles } from '../../output/destination';
import { appliedObject, readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { clusterOfPath, isHashedPath, kindOfPath, locate, PATCHES_PREFIX, plainPath } from '../../output/layout';
import type { Settings } from '../settings';
import { listed } from '../../listing';
import { append } from '../../maps';

/** A verdict, with the output as it was at the two commits that it names. A unit has only its own folders. */
export interface VerdictOnFiles extends Verdict {
  /** The target cluster whose folder it applies. */
  readonly cluster?: string;
  readonly appliedFiles?: OutputFiles;
  readonly triedFiles?: OutputFiles;
}

/** What has been heard from Argo CD or Flux. It is the same object for as long as nothing in it changes. */
export interface Feedback {
  /** Where the output directory is in the repository. */
  readonly root: string;
  readonly verdicts: readonly VerdictOnFiles[];
  /** What is pointed at the folder of units. Undefined while the applier's objects cannot be read. */
  readonly roots?: readonly Root[];
  /** Why verdicts are missing. */
  readonly problems: readonly string[];
}

/** A generated file that the applier cannot apply. */
export interface RefusedFile {
  readonly file: GeneratedFile;
  /** It may quote any value of the file. */
  readonly reason: string;
  readonly verdict: VerdictOnFiles;
}

/** The verdict of whoever applies a file. If folders are nested, the innermost counts. */
export function verdictOn(feedback: Feedback | undefined, path: string): VerdictOnFiles | undefined {
  return feedback && verdictsOver(feedback, path)[0];
}

/** The verdicts of all that apply a file or folder, from the innermost out. */
export function verdictsOver(feedback: Feedback, path: string): VerdictOnFiles[] {
  const index = byFolder(feedback);
  const parts = locate(feedback.root, path).split('/');
  const found: VerdictOnFiles[] = [];
  for (let end = parts.length; end >= 0; end--) found.push(...(index.get(parts.slice(0, end).join('/')) ?? []));
  const cluster = clusterOfPath(path);
  return found.filter((verdict) => verdict.cluster === cluster);
}

/** There can be a verdict for each of a thousand namespaces, and one is looked up for each file. */
const indexes = new WeakMap<Feedback, ReadonlyMap<string, readonly VerdictOnFiles[]>>();

function byFolder(feedback: Feedback): ReadonlyMap<string, readonly VerdictOnFiles[]> {
  const known = indexes.get(feedback);
  if (known) return known;
  const index = new Map<string, VerdictOnFiles[]>();
  for (const verdict of feedback.verdicts)
    for (const folder of verdict.folders ?? [verdict.path]) append(index, folder, verdict);
  indexes.set(feedback, index);
  return index;
}

/** Whether the applier has applied a file with this text, and has tried no other text since. */
export function hasApplied(feedback: Feedback | undefined, path: string, text: string | null | undefined): boolean {
  const { appliedFiles, tried, triedFiles } = verdictOn(feedback, path) ?? {};
  return typeof text === 'string' && appliedFiles?.get(path) === text && (!tried || triedFiles?.get(path) === text);
}

/** Whether no verdict on a target cluster is to be expected: it pulls, or the applier is not being read. */
export function isSilent(cluster: string, feedback: Feedback | undefined, settings: Settings): boolean {
  if (!feedback) return true;
  const pulls = settings.targetClusters.get(cluster)?.pull ?? false;
  return pulls && !feedback.verdicts.some((verdict) => verdict.cluster === cluster);
}

/** The refusals that still count, since `files` has the very content that the applier tried. */
export function refusedFiles(feedback: Feedback | undefined, files: OutputFiles): RefusedFile[] {
  return (feedback?.verdicts ?? []).flatMap((verdict) =>
    verdict.refusals.flatMap((refusal) =>
      filesOf(refusal, verdict)
        .filter(({ path, text }) => files.get(path) === text)
        // Argo CD sends nothing that it passes over, but reports a failed repair again for later commits.
        .filter(({ object }) => verdict.applier !== 'argo-cd' || !isPassedOver(object))
        .map((file) => ({ file, reason: refusal.reason, verdict })),
    ),
  );
}

/** What keeps an applier from its work, other than a file of ours that is refused. The message is masked. */
export function obstacleOf(verdict: VerdictOnFiles): string | undefined {
  const isForeign = (refusal: Refusal): boolean =>
    filesOf(refusal, verdict).length === 0 && !isUnread(refusal, verdict);
  const foreign = verdict.triedFiles && verdict.refusals.find(isForeign);
  const problem =
    verdict.outage ??
    (foreign && `cannot apply ${foreign.kind}/${refKey(foreign)}, which is not generated: ${foreign.reason}`);
  return problem && `${verdict.name} ${shortReason(redact(problem))}`;
}

/** The obstacles of all verdicts. One that several units have, as when git is down, is told once. */
export function obstaclesIn({ verdicts }: Feedback): string[] {
  const names = new Map<string, string[]>();
  for (const verdict of verdicts.filter(({ awaitsFolder }) => !awaitsFolder)) {
    const obstacle = obstacleOf(verdict)?.slice(verdict.name.length);
    if (obstacle) append(names, obstacle, verdict.name);
  }
  return [...names].map(([obstacle, all]) => listed(all) + obstacle);
}

export function suspensionOf({ name, applier, suspended }: Verdict): string | undefined {
  const remedy = applier === 'flux' ? 'resume it and its GitRepository' : 'turn on its automated sync';
  return suspended ? `${name} is suspended, so nothing is applied; ${remedy}` : undefined;
}

/** Whether the refused object's file is another shard's, which will see to it. */
function isUnread(refusal: Refusal, { triedFiles, cluster }: VerdictOnFiles): boolean {
  const plain = plainPathsOf(refusal, cluster);
  if (plain.length > 0) return plain.some((path) => triedFiles?.get(path) === null);
  // Its path has a hash of its group, which Flux does not name.
  return [...(triedFiles ?? [])].some(([path, text]) => text === null && isHashedPath(path));
}

function plainPathsOf({ kind, namespace, name }: Refusal, cluster: string | undefined): string[] {
  const kinds = kind === SealedSecret.kind ? [kind, 'Secret'] : [kind];
  return [namespace, undefined].flatMap((home) =>
    kinds.flatMap((each) => plainPath({ apiVersion: '', kind: each, namespace: home, name, cluster }) ?? []),
  );
}

const hashedPaths = new WeakMap<OutputFiles, readonly string[]>();

/** Flux names no group, so two files may fit. */
function filesOf(refusal: Refusal, { triedFiles, cluster }: VerdictOnFiles): GeneratedFile[] {
  if (!triedFiles) return [];
  const { kind, group, namespace, name } = refusal;
  const hashed = hashedPaths.get(triedFiles) ?? [...triedFiles.keys()].filter(isHashedPath);
  hashedPaths.set(triedFiles, hashed);
  const paths = new Set([
    ...plainPathsOf(refusal, cluster),
    ...hashed.filter((path) => kind.toLowerCase().endsWith(kindOfPath(path))),
  ]);
  return [...paths]
    .filter((path) => triedFiles.has(path) && clusterOfPath(path) === cluster && !path.startsWith(PATCHES_PREFIX))
    .map((path) => readOutputFile(path, triedFiles.get(path) ?? null))
    .filter((file) => file.type === 'generated')
    .filter((file) => {
      const id = idOf(appliedObject(file));
      const isThere = id.namespace === undefined || id.namespace === namespace;
      return (
        id.kind === kind && id.name === name && isThere && (group ?? groupOf(id.apiVersion)) === groupOf(id.apiVersion)
      );
    });
}

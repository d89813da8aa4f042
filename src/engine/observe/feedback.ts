// The applier as an input: its verdicts, tied to the files that they are about.
import { lacksRights } from '../../appliers/outages';
import { SealedSecret } from '../../appliers/sealed-secrets';
import { isPassedOver } from '../../appliers/steering';
import type { Root } from '../../appliers/units';
import { shortReason, type Refusal, type Verdict } from '../../appliers/verdict';
import { displayName, groupOf, idOf, refKey } from '../../kube/objects';
import { redact } from '../../kube/secrets/redact';
import { listed } from '../../listing';
import { append } from '../../maps';
import type { OutputFiles } from '../../output/destination';
import { appliedObject, readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { clusterOfPath, isHashedPath, kindOfPath, locate, PATCHES_PREFIX, plainPath } from '../../output/layout';
import { describeSource } from '../../output/provenance';
import type { RefusedObject } from '../../output/records/refusals';
import type { Settings } from '../settings';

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
  /** With `removal`, the file is the last that was applied, and its object cannot be deleted. */
  readonly is?: RefusedObject['is'];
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

export function isClean(verdict: Verdict | undefined): boolean {
  return !verdict?.refusals.length && !verdict?.outage && !verdict?.busy;
}

/** The files that appliers have failed on, as they were then. */
export function failedFiles(feedback: Feedback | undefined): RefusedFile[] {
  return (
    (feedback?.verdicts ?? [])
      .flatMap((verdict) => verdict.refusals.flatMap((refusal) => culpritsOf(refusal, verdict)))
      // Argo CD sends nothing that it passes over, but reports a failed repair again for later commits.
      .filter(
        ({ file, verdict, is }) => is === 'removal' || verdict.applier !== 'argo-cd' || !isPassedOver(file.object),
      )
  );
}

/** Whether `files` have the very content that the applier tried. */
export function isAsTried({ file, is }: RefusedFile, files: OutputFiles): boolean {
  return is === 'removal' ? !files.has(file.path) : files.get(file.path) === file.text;
}

/** The refusals that still count. */
export function refusedFiles(feedback: Feedback | undefined, files: OutputFiles): RefusedFile[] {
  return failedFiles(feedback).filter((each) => isAsTried(each, files));
}

/** What an applier has failed on is in the commit that it tried, or was removed by that. */
function culpritsOf(refusal: Refusal, verdict: VerdictOnFiles): RefusedFile[] {
  const [{ triedFiles, appliedFiles, cluster }, { reason }] = [verdict, refusal];
  const tried = filesOf(refusal, triedFiles, cluster);
  // Rights that it has had are an operator's to give back.
  if (lacksRights(reason))
    return tried.flatMap((file) => (appliedFiles?.has(file.path) === false ? { file, reason, verdict } : []));
  if (tried.length > 0 || !triedFiles) return tried.map((file) => ({ file, reason, verdict }));
  return filesOf(refusal, appliedFiles, cluster)
    .filter(({ path }) => !triedFiles.has(path))
    .map((file) => ({ file, reason, verdict, is: 'removal' }));
}

/** The refusals that no file of ours answers for. */
export function strangersOf(verdict: VerdictOnFiles): Refusal[] {
  const refusals = verdict.triedFiles ? verdict.refusals : [];
  return refusals.filter((refusal) => culpritsOf(refusal, verdict).length === 0 && !isUnread(refusal, verdict));
}

/** Tenants read this, so it does not give the reason. */
export function stuckOn({ file, verdict, is }: RefusedFile, awaitsMerge: boolean): string {
  const object = `${displayName(file.object)} of ${describeSource(file.provenance)}`;
  const cure = awaitsMerge ? '; ask a reviewer to merge the "reverts" pull request' : '';
  return `${verdict.name} is stuck on ${object}, which the API server refuses${is === 'removal' ? ' to delete' : ''}${cure}`;
}

/** For a command that takes nothing back. The reason may quote a Secret, and only a round knows what to mask. */
export function unansweredRefusal(refused: RefusedFile): string {
  return `${stuckOn(refused, false)}; run watch or sync to take it back, or status for the reason`;
}

/** How long an applier may wait before anybody is told. */
const PATIENCE_MS = 20_000;

export function stuckAtMs({ wait }: Verdict): number | undefined {
  return wait && Date.parse(wait.since) + PATIENCE_MS;
}

/** What an applier has been waiting for, and for longer than is ordinary. */
export function longWaitOf(verdict: Verdict, now: Date | undefined): string | undefined {
  return Number(stuckAtMs(verdict)) <= Number(now) ? `${verdict.name} ${verdict.wait?.why}` : undefined;
}

/** What keeps an applier from its work, other than a file of ours that is refused. The message is masked. */
export function obstacleOf(verdict: VerdictOnFiles, now?: Date): string | undefined {
  const wait = verdict.wait?.isMeant ? undefined : longWaitOf(verdict, now);
  if (wait) return wait;
  const [foreign] = strangersOf(verdict);
  const problem =
    verdict.outage ??
    (foreign &&
      `cannot apply ${foreign.kind}/${refKey(foreign)}${lacksRights(foreign.reason) ? '' : ', which is not generated'}: ${foreign.reason}`);
  return problem && `${verdict.name} ${shortReason(redact(problem))}`;
}

/** An obstacle without the applier's own words, which may quote any tenant's values, and with whom to ask. */
export function gistOf(obstacle: string): string {
  const [gist = ''] = obstacle.split(': ');
  return gist.includes('; ') ? gist : `${gist}; ask an operator, who gets the reason from "cdk8s-derive status"`;
}

/** The obstacles of all verdicts. One that several units have, as when git is down, is told once. */
export function obstaclesIn({ verdicts }: Feedback, now: Date): string[] {
  const names = new Map<string, string[]>();
  for (const verdict of verdicts.filter(({ awaitsFolder }) => !awaitsFolder)) {
    const obstacle = obstacleOf(verdict, now)?.slice(verdict.name.length);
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
function filesOf(refusal: Refusal, files: OutputFiles | undefined, cluster: string | undefined): GeneratedFile[] {
  if (!files) return [];
  const { kind, group, namespace, name } = refusal;
  const hashed = hashedPaths.get(files) ?? [...files.keys()].filter(isHashedPath);
  hashedPaths.set(files, hashed);
  const paths = new Set([
    ...plainPathsOf(refusal, cluster),
    ...hashed.filter((path) => kind.toLowerCase().endsWith(kindOfPath(path))),
  ]);
  return [...paths]
    .filter((path) => files.has(path) && clusterOfPath(path) === cluster && !path.startsWith(PATCHES_PREFIX))
    .map((path) => readOutputFile(path, files.get(path) ?? null))
    .filter((file) => file.type === 'generated')
    .filter((file) => {
      const id = idOf(appliedObject(file));
      const isThere = id.namespace === undefined || id.namespace === namespace;
      return (
        id.kind === kind && id.name === name && isThere && (group ?? groupOf(id.apiVersion)) === groupOf(id.apiVersion)
      );
    });
}

// The next step that takes a file out of git. All progress is in the file and the live object, so a run can be resumed.
import { PATCH_ANNOTATION } from '../appliers/partial-manifest';
import { isRetained } from '../appliers/retention';
import { DeriveError } from '../errors';
import { isDataKind } from '../kube/data';
import { isNeededByPods } from '../kube/live/health';
import { metadataPatchIn } from '../kube/patches/metadata-patch';
import { clusterOf, groupKind, idOf, isTerminating, type KubeObject } from '../kube/objects';
import type { SourcePatch } from '../kube/patches/patches';
import type { Encryption } from '../output/encryption';
import { appliedObject, type GeneratedFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { handedOver, isHandedOver, isRetiring, refusedHandOver, successorsOf } from '../output/leaving';
import { amended } from '../secrets/rewrite';
import type { Find } from './live-metadata';
import { isPartial, recordedPatch, withPatch } from './recorded';
import { towardsHandOver, towardsRemoval, type ObjectRecord } from '../engine';

/** What becomes of the live objects. */
export type Disposal = 'hand-over' | 'remove';

export type Step =
  /** A change that the applier must have applied before the file can go. */
  { readonly does: 'prepare'; readonly text: string } | { readonly does: 'wait' | 'drop' };

export interface StepProps {
  readonly disposal: Disposal;
  /** Undefined when there is no cluster to ask. */
  readonly find: Find | undefined;
  /** Output from files may be live in any cluster, so the absence of an object proves nothing. */
  readonly fromFiles: boolean;
  readonly encryption: Encryption | undefined;
  /** The finalizers that stay on their sources. */
  readonly kept: readonly string[];
  /** Whether a target cluster has applied a file. Throws if nothing can say. */
  readonly hasArrived: (file: GeneratedFile, cluster: string) => Promise<boolean>;
}

const DROP: Step = { does: 'drop' };
const WAIT: Step = { does: 'wait' };

/** Whether a file holds an object that the user hands over or removes, rather than a patch, a record or one on its way out. */
export function holdsObject(file: GeneratedFile): boolean {
  return isManifest(file.path) && !isPartial(file) && !isRecordOfPatch(file) && !isRetiring(file.object);
}

/** A retained object is handed over even where the others are removed. */
export function staysLive(file: GeneratedFile, disposal: Disposal | undefined): boolean {
  if (isRetiring(file.object)) return disposal === 'hand-over' && mayStillServe(file.object);
  return holdsObject(file) && (disposal === 'hand-over' || isRetained(file.object));
}

/** A retiring object may be all that works while its successor does not. */
function mayStillServe(object: KubeObject): boolean {
  return successorsOf(object).length > 0 || isDataKind(groupKind(object)) || isNeededByPods(groupKind(object));
}

function isRecordOfPatch(file: GeneratedFile): boolean {
  return (recordedPatch(file) ?? metadataPatchIn(file.object)) !== undefined;
}

export async function nextStep(
  file: GeneratedFile,
  { disposal, find, fromFiles, encryption, hasArrived, kept }: StepProps,
): Promise<Step> {
  const object = appliedObject(file);
  const patch = recordedPatch(file);
  if (!find || !isManifest(file.path)) return DROP;
  if (isPartial(file)) return patch?.metadata.finalizers ? partialStep(file, patch, find, kept) : DROP;
  if (isRecordOfPatch(file)) return DROP;

  const handsOver = staysLive(file, disposal);
  const refused = handsOver && refusedHandOver(object);
  if (refused) throw new DeriveError(`${refused}, and then delete its file`);
  const record = await recordOf(file, find, hasArrived);
  const { live, secret } = record;
  const isGone = live === 'absent' && (handsOver ? !fromFiles : secret === 'absent');
  if (isGone || (typeof live !== 'string' && isTerminating(live))) return DROP;

  const exit = handsOver ? towardsHandOver(record, handedOver) : towardsRemoval(record);
  if (exit.step !== 'prepare') return exit.step === 'finish' ? DROP : WAIT;
  return { does: 'prepare', text: await amended(file, encryption, exit.edit, exit.unseals) };
}

/** The applier is asked only about a file that has taken its first step. */
async function recordOf(file: GeneratedFile, find: Find, hasArrived: StepProps['hasArrived']): Promise<ObjectRecord> {
  const cluster = clusterOf(file.object);
  if (cluster) {
    const isApplied = (isHandedOver(file.object) || isRetiring(file.object)) && (await hasArrived(file, cluster));
    return {
      file,
      isOnlyProposed: false,
      live: 'unknown',
      secret: 'unknown',
      report: isApplied ? 'applied' : 'pending',
    };
  }
  const live = (await find(idOf(appliedObject(file)))) ?? 'absent';
  return {
    file,
    isOnlyProposed: false,
    live,
    secret: file.sealed ? ((await find(idOf(file.object))) ?? 'absent') : live,
  };
}

/** Until the applier has a manifest without the finalizer, it may put it back. */
async function partialStep(
  file: GeneratedFile,
  patch: SourcePatch,
  find: Find,
  kept: readonly string[],
): Promise<Step> {
  const live = await find(idOf(patch));
  if (!live || live.metadata.uid !== patch.metadata.uid) return DROP;
  const finalizers = patch.metadata.finalizers?.filter((name) => kept.includes(name)) ?? [];
  if (patch.metadata.finalizers?.length !== finalizers.length) {
    return { does: 'prepare', text: withPatch(file, { ...patch, metadata: { ...patch.metadata, finalizers } }) };
  }
  const stamp = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[PATCH_ANNOTATION];
  return stamp(live) === stamp(file.object) ? DROP : WAIT;
}

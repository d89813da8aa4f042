// The one place that answers "has it been applied?". Only it knows whether a cluster, an applier or nobody says so.
import { namesOf } from '../../api/define';
import { isRetained } from '../../appliers/retention';
import { isUnsealed, SealedSecret } from '../../appliers/sealed-secrets';
import { isPassedOver } from '../../appliers/steering';
import type { Hazard } from '../../appliers/verdict';
import { messageOf } from '../../errors';
import { Secret } from '../../kube/core';
import {
  CLUSTER_ANNOTATION,
  displayName,
  groupKind,
  idKey,
  idOf,
  isSecret,
  isTerminating,
  refKey,
  type KubeObject,
  type ObjectId,
} from '../../kube/objects';
import { isCarrier } from '../../kube/patches/patches';
import { groupBy } from '../../maps';
import type { FileChange, OutputFiles } from '../../output/destination';
import { pathsOf, readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { clusterOfPath, hashedPath, isManifest, PATCHES_FOLDER, PATCHES_PREFIX } from '../../output/layout';
import { isHandedOver, isLeaving, staysLive } from '../../output/leaving';
import type { PreviousOutput } from '../../output/previous-output';
import { provenanceOf } from '../../output/provenance';
import { recordedHazards } from '../../output/records/marker';
import { isWitness } from '../../output/witness';
import { emitted, type Emitted } from '../emitted';
import type { Settings } from '../settings';
import type { Source } from '../task';
import { ClusterBackend, isCopy } from './cluster-backend';
import type { Feedback } from './feedback';
import { HEALTHY } from './health';
import type { Live } from './live';
import type { Backend, ObjectRecord, Observation, Seen } from './observation';
import { ReportBackend } from './report-backend';

/** What the back ends go by. */
export interface Sources {
  readonly live: Live;
  readonly previous: PreviousOutput;
  readonly settings: Settings;
  readonly feedback?: Feedback;
  readonly merged?: OutputFiles;
  readonly patchProblems: ReadonlyMap<string, string>;
  textOf(emitted: Emitted, current: string | undefined): string | undefined;
  fileIn(files: OutputFiles, emitted: Emitted): FileChange | undefined;
}

/** Whether an object is output of the generator's own, and is deleted when its file goes. */
export function isRemovable(object: KubeObject): boolean {
  return ![staysLive, isCarrier, isWitness].some((test) => test(object));
}

/** Whether the applier is to make a file's object, and keep it so. */
export function isToBeLive({ path, object }: GeneratedFile): boolean {
  return isManifest(path) && !path.startsWith(PATCHES_PREFIX) && !isLeaving(object) && !isPassedOver(object);
}

/** What a read that failed says of an object. */
export function unknown(error: unknown): Observation {
  return { is: 'unknown', why: messageOf(error) };
}

export class Observer implements Sources {
  /** That of the present round. */
  feedback?: Feedback;
  /** The files on the base branch, when the previous output is only proposed. */
  merged?: OutputFiles;
  /** Those of the appliers of the sources' own cluster, sorted. */
  hazards: readonly Hazard[] = [];
  /** Why metadata patches cannot be written, by the `idKey` of their targets. */
  patchProblems: ReadonlyMap<string, string> = new Map();
  private readonly cluster = new ClusterBackend(this);
  private readonly reports = new ReportBackend(this);

  constructor(
    readonly live: Live,
    readonly previous: PreviousOutput,
    readonly settings: Settings,
    /** The file of an emitted Secret, if that is known. */
    private readonly secretText: (secret: Emitted, current: string | undefined) => string | undefined,
  ) {}

  /** Takes what a round is told. Where no applier is heard, git remembers its settings. */
  hear(feedback: Feedback | undefined, merged: OutputFiles | undefined): void {
    const own =
      feedback?.verdicts.filter(({ cluster, path }) => !cluster && !path.endsWith(PATCHES_FOLDER.suffix)) ?? [];
    [this.feedback, this.merged] = [feedback, merged];
    const heard = new Set(own.flatMap(({ hazards = [] }) => hazards));
    this.hazards = own.length > 0 ? [...heard].sort() : recordedHazards(this.previous.files);
  }

  /** The files that the applier sees. */
  get inGit(): OutputFiles {
    return this.merged ?? this.previous.files;
  }

  /** Throws if a read fails. */
  async observe(emitted: Emitted): Promise<Observation> {
    const observation = await this.backendOf(emitted).observe(emitted);
    if (observation.is === 'applied' || observation.is === 'unknown') return observation;
    if (!this.merged || this.fileIn(this.merged, emitted)) return observation;
    const what = `the pull request with ${displayName(emitted.object)} to be merged`;
    return { is: 'proposed', what, isNew: observation.is === 'absent', needsVerdict: observation.needsVerdict };
  }

  /** As `observe`, for a file that no run stands behind. It never throws. */
  async observeFile(file: GeneratedFile): Promise<Observation> {
    const { object, path, text } = file;
    const backend = this.backendOf(file);
    // A Secret is not in clear here, and has no health.
    if (!isSecret(object) || backend.sight(file).report === 'unreported')
      return this.observe({ ...emitted('object', object), path, text }).catch(unknown);
    const what = `${displayName(object)} to be applied`;
    return backend.progressOf(file).then((is) => (is === 'applied' ? { is, health: HEALTHY } : { is, what }), unknown);
  }

  /** As `observe`, for what would wait for the object. It never throws. */
  async arrivalOf(emitted: Emitted): Promise<Observation> {
    if (!this.live.isCluster) return { is: 'unreported', why: 'files never show what the applier has done' };
    return this.observe(emitted).catch(unknown);
  }

  /** Whether it is of any use to wait for the applier. Files as input never show what it has done. */
  get followsApplier(): boolean {
    return this.live.isCluster;
  }

  /** Whether the input shows what is applied and healthy. A test's does, although it counts as files. */
  get seesCluster(): boolean {
    return this.live.isCluster || this.live.input.simulatesCluster === true;
  }

  /** Whether all that is known of the object at a path comes from the applier. */
  isOutOfSight(path: string): boolean {
    return !this.live.reads(clusterOfPath(path));
  }

  /** The live object that an applier would meet. Files as input show none that it has made. */
  liveOf(object: KubeObject): Seen {
    return this.live.isCluster ? this.live.of(object) : 'absent';
  }

  /** Whether a source is seen to lack all of some finalizers, and will be seen to get them. */
  awaitsFinalizer({ metadata }: KubeObject, names: readonly string[]): boolean {
    return this.seesCluster && !names.some((name) => metadata.finalizers?.includes(name));
  }

  /**
   * Whether what has an object's name can be looked at before it is written. If not, it is `trusted` where the object
   * is there already or its cluster is `unchecked`. With files as input nothing is ever checked.
   */
  accessTo({ path, object, cluster }: Emitted, isNew: boolean): 'read' | 'trusted' | 'blind' {
    if (!this.isOutOfSight(path)) return 'read';
    if (!isNew || !this.live.isCluster || this.settings.targetClusters.get(String(cluster))?.unchecked)
      return 'trusted';
    return this.outgoingFilesOf(idOf(object)).length > 0 ? 'trusted' : 'blind';
  }

  backendOf({ path }: GeneratedFile | Emitted): Backend {
    return this.isOutOfSight(path) ? this.reports : this.cluster;
  }

  recordOf(file: GeneratedFile): ObjectRecord {
    const { merged } = this;
    const isOnlyProposed = merged?.has(file.path) === false;
    if (this.live.isCluster) return { file, isOnlyProposed, ...this.backendOf(file).sight(file) };
    // With files as input, each run takes one step, or with pull requests each merge.
    const report = merged && merged.get(file.path) !== file.text ? 'pending' : 'applied';
    return { file, isOnlyProposed, live: 'absent', secret: 'absent', report };
  }

  /** The objects that a source has in any cluster, other than those with these keys, and that are not meant to stay. */
  leftoversOf({ name, generator }: Source, wanted: ReadonlySet<string>, unseen: readonly KubeObject[]): KubeObject[] {
    if (!this.live.isCluster) return [];
    const creates = (kindId: string): boolean =>
      generator.creates?.some(({ id }) => id === (kindId === SealedSecret.id ? Secret.id : kindId)) ?? false;
    return [...this.cluster.objectsOf(name, creates), ...this.reports.objectsOf(name), ...unseen].filter((object) => {
      const id =
        groupKind(object) === SealedSecret.id ? { ...idOf(object), apiVersion: 'v1', kind: 'Secret' } : idOf(object);
      // A target cluster may be the sidecar's own.
      const cluster = object.metadata.annotations?.[CLUSTER_ANNOTATION];
      if ([id, idOf(object), { ...id, cluster }].some((each) => wanted.has(idKey(each)))) return false;
      if (!namesOf(generator).includes(String(provenanceOf(object)?.generator))) return false;
      if (!isRemovable(object)) return false;
      const file = pathsOf(id).flatMap((path) => this.fileInGit(path) ?? [])[0];
      if (file) return !isHandedOver(file.object);
      return isUnsealed(object) || !isCopy(object);
    });
  }

  /** An object that git retains, and that would still go with its source because the applier has not got that far. */
  unretainedOf({ name, object: source }: Source): KubeObject | undefined {
    const isOwned = ({ metadata }: KubeObject): boolean =>
      metadata.ownerReferences?.some(({ uid }) => uid === source?.metadata.uid) ?? false;
    const isMeant = (path: string): boolean => {
      const file = this.previous.at(path);
      return file?.type === 'generated' && isRetained(file.object) && !isPassedOver(file.object);
    };
    return this.cluster
      .objectsOf(name, () => true)
      .find((live) => isOwned(live) && !isRetained(live) && !isTerminating(live) && pathsOf(idOf(live)).some(isMeant));
  }

  /** For each source, its manifests at these paths that the applier sees, and those that a proposal removes. */
  filesAmong(paths: Iterable<string>): (source: Source) => GeneratedFile[] {
    const files = [...paths].flatMap((path) => (isManifest(path) && this.fileInGit(path)) || []);
    const bySource = groupBy([...files, ...this.proposedRemovals()], ({ provenance }) => provenance.source);
    return ({ name, generator }) =>
      bySource.get(name)?.filter(({ provenance }) => namesOf(generator).includes(provenance.generator)) ?? [];
  }

  /** The manifests that the base branch still has. */
  proposedRemovals(): GeneratedFile[] {
    const paths = [...(this.merged?.keys() ?? [])].filter((path) => !this.previous.files.has(path) && isManifest(path));
    return paths.flatMap((path) => this.fileInGit(path) ?? []);
  }

  /** Whether there may be something left to delete. */
  mayBeLive(file: GeneratedFile): boolean {
    const { live } = this.recordOf(file);
    return typeof live === 'string' ? live === 'unknown' : !isTerminating(live);
  }

  /** Whether a file's object may be live although that cannot be seen, and somebody will tell when it has gone. */
  isUnseen(file: GeneratedFile): boolean {
    const { secret, report } = this.recordOf(file);
    return secret === 'unknown' && report !== 'unreported';
  }

  /** By display name, the objects that an applier has pruned, with that applier. It applies nothing until they have gone. */
  awaited(): Map<string, string> {
    const verdicts = this.feedback?.verdicts.filter(({ cluster, awaited }) => awaited && !cluster) ?? [];
    return new Map(
      verdicts.flatMap(({ name, awaited = [] }) => awaited.map((each) => [`${each.kind}/${refKey(each)}`, name])),
    );
  }

  /** A file that the applier sees. Without pull requests it is parsed once. */
  fileInGit(path: string): GeneratedFile | undefined {
    const text = this.inGit.get(path) ?? null;
    const file = text === this.previous.files.get(path) ? this.previous.at(path) : readOutputFile(path, text);
    return file?.type === 'generated' ? file : undefined;
  }

  /** The files that an object may still be live from, whatever has been proposed or committed. The newer comes first. */
  outgoingFilesOf(id: ObjectId): GeneratedFile[] {
    return pathsOf(id)
      .flatMap((path) => [this.fileInGit(path), this.reports.appliedFile(path)])
      .filter((file): file is GeneratedFile => file !== undefined && idKey(idOf(file.object)) === idKey(id));
  }

  textOf(emitted: Emitted, current: string | undefined): string | undefined {
    return emitted.text ?? this.secretText(emitted, current);
  }

  /** The file of an emitted object, if it is among `files` exactly as it is emitted. */
  fileIn(files: OutputFiles, emitted: Emitted): FileChange | undefined {
    for (const path of [emitted.path, ...(emitted.role === 'partial' ? [] : [hashedPath(idOf(emitted.object))])]) {
      const text = this.textOf(emitted, this.previous.files.get(path) ?? undefined);
      if (text !== undefined && files.get(path) === text) return { path, text };
    }
    return undefined;
  }
}

// Tells whether an emitted object has arrived in the cluster, from the live object and the applier's verdict.
import { lagOf, type Lag } from '../../appliers/evidence';
import { asUnsealed, isUnsealed } from '../../appliers/sealed-secrets';
import { DeriveError } from '../../errors';
import { sameJson } from '../../json';
import { unappliedFields } from '../../kube/applied';
import type { Secret } from '../../kube/core';
import { isHealthy } from '../../kube/health';
import { missingFrom } from '../../kube/metadata-patch';
import { displayName, groupKind, idKey, idOf, isSecret, refKey, type KubeObject } from '../../kube/objects';
import { additionsTo } from '../../kube/patches';
import type { FileChange, OutputFiles } from '../../output/destination';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { hashedPath } from '../../output/layout';
import type { PreviousOutput } from '../../output/previous-output';
import { isFromFile } from '../../output/sealed-file';
import { sameSecret } from '../../output/stand-ins';
import type { Emitted } from '../emitted';
import { hasApplied, verdictOn, type Feedback } from './feedback';
import type { Live } from './live';
import { nudged } from './nudges';
import type { Settings } from '../settings';
import { isReportedHealthy, isSilent } from './target-clusters';

/** How an emitted object stands in the cluster. */
export interface Arrival {
  /** What is missing, as in `spec.ports of Service/shop/web to be applied`. Undefined once it has been applied. */
  readonly waitsFor?: string;
  readonly healthy: boolean;
  /** Whether the answer can change with the applier's verdict alone. */
  readonly needsVerdict?: boolean;
  /** Set when the object is for a target cluster of which nothing reports. Git is as far as it can be followed. */
  readonly isSilent?: boolean;
}

/** Stands for the applier's verdict among the files that a run has read. */
export const VERDICT_PATH = '/verdict';

export class Arrivals {
  /** That of the present round. */
  feedback?: Feedback;
  /** Why metadata patches cannot be written, by the `idKey` of their targets. */
  patchProblems: ReadonlyMap<string, string> = new Map();
  /** So that a Secret is fetched, and the cache checked, only once for each version of the live object. */
  private readonly known = new WeakMap<
    Emitted,
    { readonly stored: KubeObject; readonly lag?: Lag; isCurrent?: boolean }
  >();

  constructor(
    private readonly live: Live,
    private readonly previous: PreviousOutput,
    private readonly settings: Settings,
    /** The file of an emitted Secret, if that is known. */
    private readonly secretText: (secret: Emitted, current: string | undefined) => string | undefined,
  ) {}

  /** Throws if a read fails. */
  async of(emitted: Emitted): Promise<Arrival> {
    if (emitted.cluster) return this.inTarget(emitted, emitted.cluster);
    const arrival = await this.ofFile(emitted);
    const { metadataPatch: patch } = emitted;
    if (!patch || arrival.waitsFor) return arrival;
    const target = this.live.of(patch);
    if (target === 'unknown') throw new DeriveError(this.live.whyUnknownOf(patch));
    if (target !== 'absent' && missingFrom(target, patch).length === 0) return arrival;
    const problem = this.patchProblems.get(idKey(idOf(patch)));
    return {
      waitsFor: `the patch to ${displayName(patch)} to be carried out${problem ? `; ${problem}` : ''}`,
      healthy: false,
    };
  }

  private async inTarget(emitted: Emitted, cluster: string): Promise<Arrival> {
    const { feedback } = this;
    const unapplied = { waitsFor: `${displayName(emitted.object)} to be applied`, healthy: false, needsVerdict: true };
    if (isSilent(cluster, feedback, this.settings)) return { ...unapplied, isSilent: true };
    for (const path of pathsOf(idOf(emitted.object))) {
      const file = this.previous.at(path);
      if (file?.type !== 'generated' || !hasApplied(feedback, path, file.text)) continue;
      if (await this.holds(file, emitted)) return { healthy: isReportedHealthy(file, feedback), needsVerdict: true };
    }
    return unapplied;
  }

  /** A hook that asks has a Secret whose file is not made yet, and goes by the content. */
  private async holds(file: GeneratedFile, emitted: Emitted): Promise<boolean> {
    const text = emitted.text ?? this.secretText(emitted, file.text);
    return text === undefined
      ? sameSecret((await this.previous.decrypt(file)).secret, emitted.object)
      : text === file.text;
  }

  private async ofFile(given: Emitted): Promise<Arrival> {
    const { live } = this;
    // `isHealthy` asks before there is a plan.
    const isSealed = given.sealing === 'sealed' || hasUnsealedSecret(given, live);
    const emitted = isSealed ? given : nudged(given, live);
    const object = emitted.patch ?? emitted.object;
    const name = displayName(object);
    const stored = live.object(groupKind(object), refKey(object.metadata));
    if (stored === 'unknown') throw new DeriveError(live.whyUnknownOf(object));
    if (stored === 'absent') return { waitsFor: `${name} to be applied`, healthy: false };
    if (emitted.patch) {
      const waitsFor = additionsTo(stored, emitted.patch) && `the patch to ${name} to be applied`;
      return { waitsFor, healthy: !waitsFor };
    }

    let known = this.known.get(emitted);
    if (known?.stored !== stored) {
      const whole = isSecret(object) ? await live.input.secret(object.metadata) : stored;
      if (!whole) return { waitsFor: `${name} to be applied`, healthy: false };
      this.known.set(emitted, (known = { stored, lag: isSealed ? unsealedLag(object, whole) : lagOf(object, whole) }));
    }
    const { lag } = known;
    if (isSealed) {
      // A hook that asks has a Secret whose file is not made yet, and goes by the content alone.
      const text = this.secretText(emitted, this.previous.files.get(emitted.path) ?? undefined);
      const isThere = !lag && (text === undefined || isFromFile(stored, text));
      return isThere
        ? { healthy: isHealthy(stored) }
        : { waitsFor: `${name} to be applied and unsealed`, healthy: false };
    }
    const needsVerdict = lag !== undefined && lag.is !== 'certain';
    let isApplied = !lag || (lag.is === 'possible' && !verdictOn(this.feedback, emitted.path));
    if (!isApplied && needsVerdict && this.isConfirmed(emitted)) {
      // The verdict can reach us before the new object does, and the old one must not pass for it.
      known.isCurrent ||= ((await live.input.isCurrent?.(idOf(object))) ?? true) && live.of(object) === stored;
      isApplied = known.isCurrent;
    }
    if (isApplied) return { healthy: isHealthy(stored), needsVerdict };
    return { waitsFor: `${lag?.field} of ${name} to be applied`, healthy: false, needsVerdict };
  }

  /** The file of an emitted object, if it is among `files` exactly as it is emitted. */
  fileIn(files: OutputFiles, emitted: Emitted): FileChange | undefined {
    for (const path of [emitted.path, ...(emitted.role === 'partial' ? [] : [hashedPath(idOf(emitted.object))])]) {
      const text = emitted.text ?? this.secretText(emitted, this.previous.files.get(path) ?? undefined);
      if (text !== undefined && files.get(path) === text) return { path, text };
    }
    return undefined;
  }

  private isConfirmed(emitted: Emitted): boolean {
    const file = this.fileIn(this.previous.files, emitted);
    return file !== undefined && hasApplied(this.feedback, file.path, file.text);
  }
}

function hasUnsealedSecret({ object }: Emitted, live: Live): boolean {
  const stored = isSecret(object) ? live.of(object) : 'absent';
  return typeof stored !== 'string' && isUnsealed(stored);
}

/** The controller writes the Secret, so there is no trace of the applier to go by. It writes all of `data` at once. */
function unsealedLag(emitted: Secret, live: Secret): Lag | undefined {
  const field = sameJson(emitted.data, live.data) ? unappliedFields(asUnsealed(emitted), live)[0]?.field : 'data';
  return field === undefined ? undefined : { field, is: 'certain' };
}

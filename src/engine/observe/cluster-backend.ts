// Tells what has been applied from the live objects. The applier's verdict only settles what those leave open.
import { lagOf, lastSent, type Lag } from '../../appliers/evidence';
import { isApplierManager } from '../../appliers/keys';
import { PATCH_ANNOTATION } from '../../appliers/partial-manifest';
import { asUnsealed, isUnsealed } from '../../appliers/sealed-secrets';
import { isPassedOver, isShieldedByOwner } from '../../appliers/steering';
import { DeriveError } from '../../errors';
import { sameJson } from '../../json';
import type { Secret } from '../../kube/core';
import { unappliedFields } from '../../kube/live/applied';
import { ownershipOf } from '../../kube/live/ownership';
import { displayName, idKey, idOf, isSecret, type KubeObject } from '../../kube/objects';
import { missingFrom } from '../../kube/patches/metadata-patch';
import { additionsTo } from '../../kube/patches/patches';
import { unlessCallFailed } from '../../output/encryption';
import { appliedObject, type GeneratedFile } from '../../output/generated-files';
import { isHandedOver, isLeaving, isRetiring } from '../../output/leaving';
import { provenanceOf } from '../../output/provenance';
import { isFromFile } from '../../output/sealed-file';
import type { Emitted } from '../emitted';
import { hasApplied, verdictOn } from './feedback';
import { HEALTHY, liveHealth } from './health';
import { nudged } from './nudges';
import type { Backend, LastApplied, Observation } from './observation';
import type { Sources } from './observer';

export class ClusterBackend implements Backend {
  /** So that a Secret is fetched, and the cache checked, only once for each version of the live object. */
  private readonly known = new WeakMap<
    Emitted,
    { readonly stored: KubeObject; readonly lag?: Lag; isCurrent?: boolean }
  >();

  constructor(private readonly from: Sources) {}

  async observe(emitted: Emitted): Promise<Observation> {
    const { live, patchProblems } = this.from;
    const observation = await this.observeObject(emitted);
    const { metadataPatch: patch } = emitted;
    if (!patch || observation.is !== 'applied') return observation;
    const target = live.of(patch);
    if (target === 'unknown') return { is: 'unknown', why: live.whyUnknownOf(patch) };
    if (target !== 'absent' && missingFrom(target, patch).length === 0) return observation;
    const problem = patchProblems.get(idKey(idOf(patch)));
    return {
      is: 'pending',
      what: `the patch to ${displayName(patch)} to be carried out${problem ? `; ${problem}` : ''}`,
    };
  }

  sight(file: GeneratedFile): ReturnType<Backend['sight']> {
    const live = this.from.live.of(appliedObject(file));
    const isReported =
      live === 'unknown' && isRetiring(file.object) && hasApplied(this.from.feedback, file.path, file.text);
    return {
      live,
      secret: file.sealed ? this.from.live.of(file.object) : live,
      report: isReported ? 'applied' : undefined,
    };
  }

  async progressOf(file: GeneratedFile): Promise<'applied' | 'absent' | 'pending'> {
    if (hasApplied(this.from.feedback, file.path, file.text)) return 'applied';
    const existing = await this.ourObject(file);
    if (!existing) return 'absent';
    return isPassedOver(file.object) || (await this.isLive(file, existing)) ? 'applied' : 'pending';
  }

  async lastApplied(file: GeneratedFile, earlier: readonly GeneratedFile[]): Promise<LastApplied> {
    const existing = await this.ourObject(file);
    // The garbage collector would take an object that went back to an owner that is gone.
    const others = earlier.filter(({ text, object }) => text !== file.text && !this.from.live.hasLostOwners(object));
    // An object that was applied once may only be missing for a moment.
    if (!existing) return others[0] ?? 'none';
    if (file.sealed) {
      // The values of a live SealedSecret cannot be read, so only a file can be gone back to.
      if (isFromFile(existing, file.text) || isHandedOver(file.object)) return 'present';
      const sealed = others.filter((each) => each.sealed);
      return sealed.find(({ text }) => isFromFile(existing, text)) ?? sealed[0] ?? 'present';
    }
    const { secret: object } = await this.from.previous.decrypt(file);
    if (earlier.some(({ text }) => text === file.text) && lagOf(object, existing)?.is !== 'certain') return 'present';
    const sent = lastSent(existing, object);
    if (isHandedOver(object)) return { sent: { ...(sent ?? object), metadata: object.metadata } };
    for (const each of others) if (await this.isLive(each, existing)) return each;
    return sent ? { sent: this.withOwners(sent, object) } : (others[0] ?? 'present');
  }

  async isMissing(file: GeneratedFile): Promise<boolean | undefined> {
    if (await this.ourObject(file)) return false;
    return (await this.from.live.inputOf(file.object).isCurrent?.(idOf(appliedObject(file)))) === false
      ? undefined
      : true;
  }

  /** A source that a partial manifest has patched bears our annotations too, but is no output. */
  objectsOf(source: string, hasKind: (kindId: string) => boolean): KubeObject[] {
    return this.from.live
      .derivedFrom(source, hasKind)
      .filter(({ metadata }) => !metadata.annotations?.[PATCH_ANNOTATION]);
  }

  private async observeObject(given: Emitted): Promise<Observation> {
    const { live, previous, feedback } = this.from;
    // `isHealthy` asks before there is a plan.
    const unsealed = isSecret(given.object) ? live.of(given.object) : 'absent';
    const isSealed = given.sealing === 'sealed' || (typeof unsealed !== 'string' && isUnsealed(unsealed));
    const emitted = isSealed ? given : nudged(given, live);
    const object = emitted.patch ?? emitted.object;
    const name = displayName(object);
    const stored = live.of(object);
    if (stored === 'unknown') return { is: 'unknown', why: live.whyUnknownOf(object) };
    if (stored === 'absent') return { is: 'absent', what: `${name} to be applied` };
    if (emitted.patch) {
      const isThere = !additionsTo(stored, emitted.patch);
      return isThere
        ? { is: 'applied', health: HEALTHY }
        : { is: 'pending', what: `the patch to ${name} to be applied` };
    }

    let known = this.known.get(emitted);
    if (known?.stored !== stored) {
      const whole = isSecret(object) ? await live.inputOf(object).secret(object.metadata) : stored;
      if (!whole) return { is: 'absent', what: `${name} to be applied` };
      this.known.set(emitted, (known = { stored, lag: isSealed ? unsealedLag(object, whole) : lagOf(object, whole) }));
    }
    const { lag } = known;
    const applied = { is: 'applied', health: liveHealth(stored, object, live), live: stored } as const;
    if (isSealed) {
      // A hook that asks has a Secret whose file is not made yet, and goes by the content alone.
      const text = this.from.textOf(emitted, previous.files.get(emitted.path) ?? undefined);
      const isThere = !lag && (text === undefined || isFromFile(stored, text));
      if (isThere) return applied;
      // The controller makes a Secret again that is deleted, but repairs no edit.
      const cure =
        lag && isFromFile(stored, text) ? ' again, since somebody has edited it; delete it to have that done' : '';
      return { is: 'pending', what: `${name} to be applied and unsealed${cure}` };
    }
    const needsVerdict = lag !== undefined && lag.is !== 'certain';
    let isApplied = !lag || (lag.is === 'possible' && !verdictOn(feedback, emitted.path));
    const file = !isApplied && needsVerdict && this.from.fileIn(previous.files, emitted);
    if (file && hasApplied(feedback, file.path, file.text)) {
      // The verdict can reach us before the new object does, and the old one must not pass for it.
      known.isCurrent ||=
        ((await live.inputOf(object).isCurrent?.(idOf(object))) ?? true) && live.of(object) === stored;
      isApplied = known.isCurrent;
    }
    if (isApplied) return { ...applied, needsVerdict };
    return { is: 'pending', what: `${lag?.field} of ${name} to be applied`, needsVerdict };
  }

  /** After an orphan deletion the live object has lost its owners, and only those in the file show that. */
  private withOwners(sent: KubeObject, file: KubeObject): KubeObject {
    const hasOwn = isShieldedByOwner(sent) ? !this.from.live.hasLostOwners(sent) : isLeaving(sent);
    return hasOwn ? sent : { ...sent, metadata: { ...sent.metadata, ownerReferences: file.metadata.ownerReferences } };
  }

  /** The live object of a file, with a Secret's data, if it was applied from our output. */
  private async ourObject(file: GeneratedFile): Promise<KubeObject | undefined> {
    const { live } = this.from;
    const object = appliedObject(file);
    const stored = live.of(object);
    if (stored === 'unknown') throw new DeriveError(live.whyUnknownOf(object));
    if (stored === 'absent' || !provenanceOf(stored)) return undefined;
    return isSecret(stored) ? live.inputOf(object).secret(stored.metadata) : stored;
  }

  private async isLive(file: GeneratedFile, existing: KubeObject): Promise<boolean> {
    if (file.sealed) return isFromFile(existing, file.text);
    const object = (await this.from.previous.decrypt(file).catch(unlessCallFailed))?.secret;
    return object !== undefined && (lagOf(object, existing)?.is ?? 'possible') === 'possible';
  }
}

/** Controllers copy annotations to the objects that they make, and no applier prunes those. */
export function isCopy(live: KubeObject): boolean {
  const { managers } = ownershipOf(live);
  return managers.length > 0 && !managers.some(({ manager = '' }) => isApplierManager(manager));
}

/** The controller writes the Secret, so there is no trace of the applier to go by. It writes all of `data` at once. */
function unsealedLag(emitted: Secret, live: Secret): Lag | undefined {
  const field = sameJson(emitted.data, live.data) ? unappliedFields(asUnsealed(emitted), live)[0]?.field : 'data';
  return field === undefined ? undefined : { field, is: 'certain' };
}

// The next step with which an object leaves git: to be deleted, or to stay live.
import { isRetained, isSparedCascade, prunedAgain } from '../../../appliers/retention';
import { isOffered, isUnsealed, wasLetGo, withoutOffer } from '../../../appliers/sealed-secrets';
import { isPassedOver, isPassedOverByFlux, isShieldedByOwner } from '../../../appliers/steering';
import { displayName, isSecret, type KubeObject } from '../../../kube/objects';
import { appliedObject, type GeneratedFile } from '../../../output/generated-files';
import { isManifest } from '../../../output/layout';
import { isHandedOver, isRetiring, retiring, staysLive, takenBack, type Retirement } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import type { ObjectRecord } from '../../observe/observation';
import type { Change } from '../plan';
import { nextStep, TRANSITIONS, type Step } from './transitions';

export type Exit =
  | { readonly step: Exclude<Step, 'prepare'>; readonly why?: string }
  /** With `unseals`, a sealed file becomes a plain Secret. */
  | { readonly step: 'prepare'; readonly edit: (object: KubeObject) => KubeObject; readonly unseals?: boolean };

export interface RemovalProps extends Retirement {
  /** What replaces the object is not there yet. */
  readonly isEarly?: boolean;
}

export function removalOf({ path, object, provenance }: GeneratedFile): Change {
  if (!isManifest(path)) return { path, text: undefined, action: 'recorded', object: path };
  const stays = staysLive(object) && { staysLive: true };
  return { path, text: undefined, action: 'removed', object: displayName(object), provenance, ...stays };
}

/** An object goes with its file, unless something would keep the applier from pruning it or it is too early for that. */
export function towardsRemoval(record: ObjectRecord, { isEarly, ...retirement }: RemovalProps = {}): Exit {
  const { file, live, report } = record;
  const edit = (object: KubeObject): KubeObject =>
    retiring(withoutOffer(takenBack(isSparedCascade(object) ? prunedAgain(object) : object)), retirement);
  if (isRetained(file.object) && !isRetiring(file.object)) {
    return { step: record.isOnlyProposed || nextStep(TRANSITIONS.retain, record) !== 'wait' ? 'finish' : 'wait' };
  }

  // Halfway through a switch, a Secret goes with neither file, so the controller or the applier must first take it over.
  const secret = ownSecretOf(record);
  if (
    file.sealed &&
    (secret ? isUnsealed(secret) === Boolean(file.sealed.lettingGo) : live === 'unknown' && report === 'pending')
  ) {
    const step = file.sealed.lettingGo ? 'let go of it' : 'taken it over';
    return {
      step: 'wait',
      why: `${displayName(file.object)} is removed once the Sealed Secrets controller has ${step}`,
    };
  }
  if (file.sealed?.lettingGo && (secret || report)) return { step: 'prepare', edit, unseals: true };

  if (isRetiring(file.object))
    return isEarly && live !== 'absent' ? { step: 'wait' } : exit(nextStep(TRANSITIONS.retire, record), edit);
  if (live === 'absent') return { step: 'finish' };
  const object = appliedObject(file);
  // An orphan that has refused to be adopted is still not ours to delete.
  if (live !== 'unknown' && isHandedOver(live) && isPassedOver(object) && !isHandedOver(object))
    return { step: 'finish' };
  const isMarked = (each: KubeObject): boolean => isHandedOver(each) || isSparedCascade(each);
  const isShielded = (each: KubeObject): boolean => isShieldedByOwner(each) || isMarked(each);
  const isKept = isShielded(object) || isOffered(object) || (secret && wasLetGo(secret));
  if (live === 'unknown' ? report === 'unreported' && !isKept : isPassedOverByFlux(object, live) && !isMarked(live))
    return { step: isEarly ? 'wait' : 'finish' };
  const isKeptLive = live !== 'unknown' && provenanceOf(live) !== undefined && isShielded(live);
  return isEarly || isKept || isKeptLive ? { step: 'prepare', edit } : { step: 'finish' };
}

export function towardsHandOver(record: ObjectRecord, edit: (object: KubeObject) => KubeObject): Exit {
  return exit(nextStep(TRANSITIONS.handOver, record), edit);
}

function exit(step: Step, edit: (object: KubeObject) => KubeObject): Exit {
  return step === 'prepare' ? { step, edit } : { step };
}

/** The live object, if it is a Secret that was applied for the file's source and is still ours. */
function ownSecretOf({ file, secret }: ObjectRecord): KubeObject | undefined {
  if (!isSecret(file.object) || typeof secret === 'string' || isHandedOver(secret)) return undefined;
  return provenanceOf(secret)?.source === file.provenance.source ? secret : undefined;
}

// Decides whether a Secret is written as a SealedSecret. To change that takes two commits, since the applier would
// prune the old object, and the live Secret with it, before the new one has taken over.
import { failed, type Outcome } from '../../../api/outcomes';
import {
  isUnsealed,
  MANAGED,
  mayBeTakenOver,
  offered,
  SealedSecret,
  unsealFailure,
} from '../../../appliers/sealed-secrets';
import { displayName, idOf, isSecret, storedKindOf, type KubeObject } from '../../../kube/objects';
import { staysLive } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import { isFromFile } from '../../../output/sealed-file';
import { blocked } from '../../blocks';
import type { Emitted } from '../../emitted';
import type { Live } from '../../observe/live';
import type { Observer } from '../../observe/observer';
import { sealsFor, type Settings } from '../../settings';
import type { PlanInputs } from '../builder';
import { nextStep, TRANSITIONS } from './transitions';

/** So that each is encrypted once. */
const forms = new WeakMap<Emitted, Emitted>();

/** An emitted object in the form that this round writes. Undefined for all but a Secret that is or was sealed. */
export function forSealing(emitted: Emitted, inputs: PlanInputs): Emitted | undefined {
  const sealing = emitted.role === 'object' && isSecret(emitted.object) ? sealingOf(emitted, inputs) : undefined;
  if (!sealing) return undefined;
  if (forms.get(emitted)?.sealing !== sealing) {
    forms.set(emitted, {
      ...emitted,
      sealing,
      object: sealing === 'offered' ? offered(emitted.object) : emitted.object,
    });
  }
  return forms.get(emitted);
}

function sealingOf(emitted: Emitted, { observer, secretFiles, settings }: PlanInputs): Emitted['sealing'] {
  const seals = sealsFor(settings, emitted.cluster);
  const file = secretFiles.fileOf(emitted.object) ?? observer.outgoingFilesOf(idOf(emitted.object))[0];
  if (!file || seals === Boolean(file.sealed)) return seals ? 'sealed' : undefined;
  const step = nextStep(seals ? TRANSITIONS.seal : TRANSITIONS.unseal, observer.recordOf(file));
  const isOver = step === 'finish' || step === 'ask';
  return seals ? (isOver ? 'sealed' : 'offered') : isOver ? undefined : 'letting-go';
}

function sealedOf({ object: { metadata } }: Emitted): KubeObject {
  return { apiVersion: SealedSecret.apiVersion, kind: SealedSecret.kind, metadata };
}

/** A live object as a clash sees it. A Secret that was unsealed belongs to whoever its SealedSecret belongs to. */
export function withRealOwners(existing: KubeObject, emitted: Emitted, live: Live): KubeObject {
  const sealed = emitted.sealing && isUnsealed(existing) ? live.of(sealedOf(emitted)) : 'absent';
  if (typeof sealed === 'string') return existing;
  const [own, its] = [existing.metadata, sealed.metadata];
  const [labels, annotations] = [
    { ...own.labels, ...its.labels },
    { ...own.annotations, ...its.annotations },
  ];
  return { ...existing, metadata: { ...own, labels, annotations, ownerReferences: its.ownerReferences } };
}

/** Why a Secret cannot be sealed yet, or cannot be plain, although its source has the right to it. */
export function sealingObstacle(emitted: Emitted, isNew: boolean, observer: Observer): Outcome | undefined {
  const [{ sealing, object }, { live }] = [emitted, observer];
  const secret = isSecret(object) ? observer.liveOf(object) : 'absent';
  const { namespace, name } = object.metadata;
  if (!sealing && isNew && typeof secret !== 'string' && isUnsealed(secret) && staysLive(secret)) {
    const remedy = `run "kubectl -n ${namespace} delete sealedsecret ${name} --cascade=orphan"`;
    return blocked('Switching', `${displayName(object)} belongs to a SealedSecret that is no longer in git; ${remedy}`);
  }
  if (sealing !== 'sealed' && sealing !== 'offered') return undefined;
  const sealed = observer.liveOf(sealedOf(emitted));
  if (sealed === 'unknown') {
    const isMissing = live.lacksKind(storedKindOf(sealedOf(emitted)));
    return blocked(isMissing ? 'KindMissing' : 'ReadFailed', live.whyUnknownOf(sealedOf(emitted)));
  }
  // Where it has made its Secret, the question of whose that is has settled this one too.
  if (sealed !== 'absent' && !provenanceOf(sealed) && (typeof secret === 'string' || !isUnsealed(secret))) {
    return failed(
      'Clash',
      `${displayName(sealedOf(emitted))} exists already and is not ours; rename or delete one of them`,
    );
  }
  if (!isNew || typeof secret === 'string' || mayBeTakenOver(secret)) return undefined;
  return blocked(
    'Switching',
    `${displayName(object)} exists already, and the Sealed Secrets controller takes over only a Secret that is marked; ` +
      `run "kubectl -n ${namespace} annotate secret ${name} ${MANAGED}=true"`,
  );
}

/** Whoever seals Secrets may have no applier that decrypts, and the certificate of one cluster is of no use to another. */
export function keyObstacle({ object, cluster }: Emitted, settings: Settings): Outcome | undefined {
  if (!cluster || !settings.sealedSecrets || !isSecret(object)) return undefined;
  const { sealed, hasRecipients } = settings.targetClusters.get(cluster) ?? {};
  if (sealed || hasRecipients) return undefined;
  return blocked(
    'NoKey',
    `${displayName(object)} cannot be sealed with the certificate of another cluster; ` +
      `set sealedSecretsCert or ageRecipient in targetClusters.${cluster} of the config`,
  );
}

/** What keeps a Secret whose file is `text` from being done. */
export function sealingOutcome(emitted: Emitted, text: string | undefined, { live }: PlanInputs): Outcome | undefined {
  const { sealing, object } = emitted;
  if (!sealing) return undefined;
  const name = displayName(object);
  if (sealing !== 'sealed') {
    const step =
      sealing === 'offered'
        ? 'becomes a SealedSecret once the applier has marked it for the controller to take over'
        : 'stops being a SealedSecret once the controller has let go of it';
    return blocked('Switching', `${name} ${step}; a run after that takes the next step`);
  }
  const sealed = live.of(sealedOf(emitted));
  const reason = typeof sealed !== 'string' && isFromFile(sealed, text) && unsealFailure(sealed);
  if (!reason) return undefined;
  const remedy = 'check --sealed-secrets-cert, or remove the cause and restart the controller';
  return failed('NotUnsealed', `the Sealed Secrets controller cannot unseal ${name}: ${reason}; ${remedy}`);
}

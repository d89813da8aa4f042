// The changes with which an object leaves git: removed at once, retired first, or handed over to stay live.
import { lagOf, lastSent } from '../../../appliers/evidence';
import { isRetained } from '../../../appliers/retention';
import { isOffered, isUnsealed, wasLetGo, withoutOffer } from '../../../appliers/sealed-secrets';
import { isPassedOverByFlux, isShieldedByOwner } from '../../../appliers/steering';
import { messageOf } from '../../../errors';
import {
  clusterOf,
  displayName,
  isSecret,
  withAnnotations,
  withoutKeys,
  type KubeObject,
  type OwnerReference,
} from '../../../kube/objects';
import { appliedObject, fileText, type GeneratedFile } from '../../../output/generated-files';
import { isManifest, shortHash } from '../../../output/layout';
import { handedOver, isHandedOver, retiring } from '../../../output/leaving';
import { annotationsFor, provenanceOf, type Provenance } from '../../../output/provenance';
import type { Live } from '../../observe/live';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

/** The live object, if it is a Secret that was applied for the file's source and is still ours. */
function liveSecretOf({ object, provenance }: GeneratedFile, live: Live): KubeObject | undefined {
  const secret = live.isCluster && isSecret(object) ? live.of(object) : 'absent';
  if (typeof secret === 'string' || isHandedOver(secret)) return undefined;
  return provenanceOf(secret)?.source === provenance.source ? secret : undefined;
}

function isStillOwned(object: KubeObject, live: Live): boolean {
  const existing = live.of(object);
  if (typeof existing === 'string' || !provenanceOf(existing)) return false;
  const { ownerReferences, namespace } = existing.metadata;
  return Boolean(ownerReferences?.length) && !live.ownersGone(ownerReferences, namespace);
}

export function removalOf({ path, object, provenance }: GeneratedFile): Change {
  if (!isManifest(path)) return { path, text: undefined, action: 'recorded', object: path };
  return { path, text: undefined, action: 'removed', object: displayName(object), provenance };
}

/**
 * Argo CD never prunes an object that has an owner, so such an object first loses its owners, or its offer to be sealed.
 * Halfway through a switch, a Secret goes with neither file, so the controller or the applier must first take it over.
 */
export async function retirementOf(file: GeneratedFile, builder: PlanBuilder): Promise<Change | undefined> {
  const { live } = builder.inputs;
  if (isRetained(file.object)) return removalOf(file);
  const secret = liveSecretOf(file, live);
  if (secret && file.sealed && isUnsealed(secret) === Boolean(file.sealed.lettingGo)) {
    const step = file.sealed.lettingGo ? 'let go of it' : 'taken it over';
    builder.warnings.add(`${displayName(secret)} is removed once the Sealed Secrets controller has ${step}`);
    return undefined;
  }
  if ((secret || (live.isCluster && clusterOf(file.object))) && file.sealed?.lettingGo) {
    const text = await rewritten(file, retiring, 'retired', builder, { unsealed: true });
    return text === undefined ? undefined : { ...removalOf(file), action: 'retiring', text };
  }
  const object = appliedObject(file);
  const shielded =
    live.isCluster &&
    (isShieldedByOwner(object) || isOffered(object) || isStillOwned(object, live) || (secret && wasLetGo(secret)));
  const existing = shielded ? live.of(object) : 'absent';
  if (existing === 'absent' || (existing !== 'unknown' && isPassedOverByFlux(object, existing))) return removalOf(file);
  const retire = (each: KubeObject): KubeObject => retiring(withoutOffer(asApplied(each, file.provenance, live)));
  const text = await rewritten(file, retire, 'retired', builder);
  return text === undefined ? undefined : { ...removalOf(file), action: 'retiring', text };
}

/** An update that has not been applied may be one that is refused, and the retirement must not carry it along. */
function asApplied(object: KubeObject, provenance: Provenance, live: Live): KubeObject {
  const existing = live.of(object);
  if (typeof existing === 'string' || isSecret(object) || (lagOf(object, existing)?.is ?? 'possible') === 'possible')
    return object;
  const sent = lastSent(existing, object);
  return sent ? withAnnotations(sent, annotationsFor(provenance)) : object;
}

/** An orphan's file loses the deleted owners, and tells the applier to leave the object alone when the file goes. */
export async function handOverOf(file: GeneratedFile, builder: PlanBuilder): Promise<Change | undefined> {
  const { live, orphanDeletions, sourceSetsByName } = builder.inputs;
  const generator = sourceSetsByName.get(file.provenance.generator)?.generator;
  const needOwner = (generator?.type === 'generator' && generator.labelsNeedingOwner) || [];
  const existing = live.of(appliedObject(file));
  // An owner that the live object has lost may be of a kind that cannot be read. Given back, it would get the object deleted.
  const isLost = ({ uid }: OwnerReference): boolean =>
    typeof existing !== 'string' && !existing.metadata.ownerReferences?.some((owner) => owner.uid === uid);
  const orphaned = (object: KubeObject): KubeObject => {
    const { ownerReferences = [], labels, namespace } = object.metadata;
    const owners = ownerReferences.filter(
      (owner) => !isLost(owner) && !orphanDeletions.has(owner.uid) && !live.ownersGone([owner], namespace),
    );
    const ownership =
      owners.length > 0
        ? { ownerReferences: owners }
        : { ownerReferences: undefined, labels: withoutKeys(labels, (key) => needOwner.includes(key)) };
    return handedOver({ ...object, metadata: { ...object.metadata, ...ownership } }, shortHash(file.text));
  };
  const text = await rewritten(file, orphaned, 'handed over', builder);
  return text === undefined ? undefined : { ...removalOf(file), action: 'changed', text };
}

/** The file's text after an edit of its object. If a Secret cannot be decrypted, that is a problem of the round. */
async function rewritten(
  file: GeneratedFile,
  edit: (object: KubeObject) => KubeObject,
  what: string,
  builder: PlanBuilder,
  { unsealed = false } = {},
): Promise<string | undefined> {
  const { previous, secretFiles } = builder.inputs;
  try {
    return isSecret(file.object)
      ? await secretFiles.encrypt(edit((await previous.decrypt(file)).secret), unsealed ? undefined : file.sealed)
      : fileText(edit(file.object));
  } catch (error) {
    builder.problems.add(`${displayName(file.object)} cannot be ${what}: ${messageOf(error)}`);
    return undefined;
  }
}

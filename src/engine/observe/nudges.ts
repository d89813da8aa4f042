// Adds the annotations without which the applier would miss a change, or get it wrong. They depend on the live object.
import { traceOf } from '../../appliers/evidence';
import { isTracked, OWNERS_ANNOTATION } from '../../appliers/keys';
import { withoutOffer } from '../../appliers/sealed-secrets';
import { needsServerSide } from '../../appliers/server-side';
import { appliedServerSide, replacedWhole } from '../../appliers/steering';
import { SYNC_OPTIONS } from '../../appliers/sync-options';
import { sameJson } from '../../json';
import { isSecret, isTerminating, withAnnotations, withoutAnnotations, type KubeObject } from '../../kube/objects';
import { fileText } from '../../output/generated-files';
import { shortHash } from '../../output/layout';
import { isRetiring } from '../../output/leaving';
import { provenanceOf } from '../../output/provenance';
import { showsOrphaning, witnessed } from '../../output/witness';
import type { Emitted } from '../emitted';
import type { Live } from './live';

/** So that each is encrypted once. */
const amended = new WeakMap<Emitted, Emitted>();

export function nudged(emitted: Emitted, live: Live): Emitted {
  const existing = emitted.role === 'object' || emitted.role === 'witness' ? live.of(emitted.object) : 'absent';
  if (typeof existing === 'string') return emitted;
  const object = amend(emitted.object, existing);
  if (sameJson(object, emitted.object)) return emitted;
  let result = amended.get(emitted);
  if (!result || !sameJson(result.object, object)) {
    amended.set(emitted, (result = { ...emitted, object, text: emitted.text && fileText(object) }));
  }
  return result;
}

export function withoutNudges(object: KubeObject): KubeObject {
  return withoutAnnotations(withoutOffer(object), [OWNERS_ANNOTATION, SYNC_OPTIONS]);
}

function amend(object: KubeObject, existing: KubeObject): KubeObject {
  // Its source may be on its way out before our watch says so, and a new owner would wipe out how.
  if (showsOrphaning(existing, witnessed(object)))
    return { ...object, metadata: { ...object.metadata, ownerReferences: undefined } };
  // An object cannot have two controllers, so a live Secret that still has another would refuse every sync. The garbage
  // collector should take it first, but can miss an owner that was made again while the API server was away.
  const wanted = controllerOf(object);
  if (isSecret(object) && wanted && (controllerOf(existing) ?? wanted) !== wanted)
    return stamped(replacedWhole(object), existing);
  return stamped(needsServerSide(object, existing) ? appliedServerSide(object) : object, existing);
}

/** Flux, and Argo CD as we set it up, take no notice of a file in which only owners or finalizers have changed. */
function stamped(object: KubeObject, existing: KubeObject): KubeObject {
  if (!isTracked(existing) || !provenanceOf(existing) || isRetiring(existing) || isTerminating(existing)) return object;
  const [wanted, present] = [entriesOf(object), entriesOf(existing)];
  const isLeftOver = (entry: string): boolean =>
    !wanted.includes(entry) && entriesOf(traceOf(existing).sent).includes(entry);
  if (wanted.every((entry) => present.includes(entry)) && !present.some(isLeftOver)) return object;
  return withAnnotations(object, { [OWNERS_ANNOTATION]: shortHash(JSON.stringify([wanted, present])) });
}

function entriesOf(object: KubeObject | undefined): string[] {
  const { ownerReferences = [], finalizers = [] } = object?.metadata ?? {};
  // The garbage collector cannot follow a reference in a version that is no longer served.
  return [...ownerReferences.map(({ uid, apiVersion }) => `${uid} ${apiVersion}`), ...finalizers];
}

function controllerOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
}

// Who wrote a live object, and what. This is kept beside the object, so that generators neither see nor copy it.
import { sameJson, shared } from '../../json';
import { isKubeObject, LAST_APPLIED, type KubeObject, type ManagedFields } from '../objects';

export interface Ownership {
  /** Its `managedFields`, without those for the status. */
  readonly managers: readonly ManagedFields[];
  /** The object as client-side apply last sent it. */
  readonly lastApplied?: KubeObject;
}

/** Kept as text, which takes a third of the memory. That of the managers is in pieces, most of which objects share. */
const recorded = new WeakMap<object, { readonly managers: readonly string[]; readonly lastApplied?: string }>();

/** The times and the owners' uids, in which alone the managers of one generator's objects tend to differ. */
const PARTICULARS = /("time":"[^"]*"|\\"uid\\":\\"[^"]*")/;

/** Remembers for `object` the `managedFields` and last-applied annotation that it had when it was received. */
export function recordOwnership(object: object, managers: readonly ManagedFields[] = [], lastApplied?: string): void {
  const withoutStatus = managers.filter(({ subresource }) => subresource !== 'status');
  recorded.set(object, { managers: JSON.stringify(withoutStatus).split(PARTICULARS).map(shared), lastApplied });
}

export function ownershipOf(object: KubeObject): Ownership {
  const { managers = ['[]'], lastApplied } = recorded.get(object) ?? {};
  return { managers: JSON.parse(managers.join('')) as ManagedFields[], lastApplied: parsedObject(lastApplied) };
}

/** For an object that has been read whole, and is not in the store. */
export function recordOwnershipOf(object: KubeObject): KubeObject {
  recordOwnership(object, object.metadata.managedFields, object.metadata.annotations?.[LAST_APPLIED]);
  return object;
}

/** False for an object from a file, and for most that we neither emit nor patch. */
export function hasOwnership(object: KubeObject): boolean {
  return recorded.has(object);
}

/** It parses nothing, so it can be asked of every object in every round. */
export function isManagedBy(object: KubeObject, manager: string): boolean {
  const field = `"manager":${JSON.stringify(manager)}`;
  return recorded.get(object)?.managers.some((piece) => piece.includes(field)) ?? false;
}

export function sameOwnership(a: KubeObject, b: KubeObject): boolean {
  return sameJson(recorded.get(a), recorded.get(b));
}

/** Anyone who may edit an object can put anything in the annotation. */
function parsedObject(text = 'null'): KubeObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isKubeObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

// The write behind a metadata patch.
import { DeriveError } from '../errors';
import { keyChanges, type WantedKeys } from '../kube/patches/key-holders';
import type { Kind } from '../kube/kinds';
import { fieldSetOf, union } from '../kube/live/managed-fields';
import { entriesOf, missingFrom } from '../kube/patches/metadata-patch';
import type { KubeObject } from '../kube/objects';
import { ownershipOf, recordOwnershipOf } from '../kube/live/ownership';
import type { ClusterClient } from './client';
import { retryOnConflict } from './conflicts';

export interface KeysWrite extends WantedKeys {
  readonly kind: Kind;
  /** With its ownership recorded. */
  readonly target: KubeObject;
}

/** Brings a target's keys up to date. False if there was nothing left to do, or the target has gone. */
export function writeKeys(client: ClusterClient, wanted: KeysWrite, signal?: AbortSignal): Promise<boolean> {
  const { kind, target, managers } = wanted;
  const [fieldManager] = managers;
  const read = async (): Promise<KubeObject | undefined> => {
    const whole = await client.get(kind, target.metadata, signal);
    return whole && recordOwnershipOf(whole);
  };
  return retryOnConflict(async (isRetry) => {
    // Only the whole object tells whether it has no managers at all, or some for its status.
    const live = isRetry || ownershipOf(target).managers.length === 0 ? await read() : target;
    if (!live || live.metadata.uid !== target.metadata.uid) return false;
    const changes = keyChanges(live, wanted);
    if (!changes) return false;
    const { apiVersion, kind: _, metadata, ...body } = changes;
    const isTracked = ownershipOf(live).managers.length > 0 || Boolean(live.metadata.managedFields?.length);
    const managedFields = isTracked ? undefined : [firstRecord(changes, fieldManager)];
    const patch = { ...body, metadata: { ...metadata, managedFields } };
    const [lost] = missingFrom(await client.patch(kind, target.metadata, patch, { fieldManager, signal }), changes);
    if (lost) throw new DeriveError(`the API server did not keep ${lost.field}; look for a webhook that undoes it`);
    return true;
  });
}

/**
 * The API server records no manager on an object that has none yet, such as a default ServiceAccount. Our keys would
 * then be nobody's, and could never be changed or taken off. So the patch brings the first record along.
 */
function firstRecord(changes: KubeObject, manager: string | undefined): object {
  const fieldsV1 = union(entriesOf(changes).map(({ path }) => fieldSetOf(path)));
  return { manager, operation: 'Update', apiVersion: changes.apiVersion, fieldsType: 'FieldsV1', fieldsV1 };
}

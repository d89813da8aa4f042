// Moves the ownership of fields between the applier and another controller. It changes no field, only who manages it.
import type { ApplierName } from '../appliers/applier';
import { adoption, earlierManagers, withoutApplier } from '../appliers/earlier-managers';
import type { ClusterClient } from '../cluster/client';
import { retryOnConflict } from '../cluster/conflicts';
import { objectPath } from '../cluster/discovery';
import { isBlocked, type Plan } from '../engine';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import { FIELD_MANAGER } from '../kube/live/managed-fields';
import { displayName, idOf, type KubeObject, type ManagedFields, type ObjectId } from '../kube/objects';
import { redact } from '../kube/secrets/redact';
import type { ObjectStore } from '../kube/store';
import { provenanceOf } from '../output/provenance';
import { inParallel } from '../parallel';
import { liveMetadata } from './live-metadata';

export interface Adopted {
  readonly object: string;
  /** The field managers that are taken off it. */
  readonly from: readonly string[];
  /** What they set and the generator does not emit. The applier removes these when it next applies the object. */
  readonly surplus: readonly string[];
}

export interface AdoptProps {
  readonly client: ClusterClient;
  readonly plan: Plan;
  readonly store: ObjectStore;
  /** The generators' names. None means all. */
  readonly named: readonly string[];
  readonly applier: ApplierName | undefined;
  readonly dryRun: boolean;
}

export async function adopt(props: AdoptProps): Promise<{ adopted: Adopted[]; problems: string[] }> {
  const { client, applier, dryRun } = props;
  const [adopted, problems]: [Adopted[], string[]] = [[], []];
  await inParallel(candidatesOf(props), async (object) => {
    try {
      const moved = await editManagers(client, idOf(object), dryRun, (live) => adoption(object, live, applier));
      if (moved) adopted.push({ object: displayName(object), from: moved.from, surplus: moved.surplus });
    } catch (error) {
      if (!(error instanceof DeriveError)) throw error;
      problems.push(`${displayName(object)} keeps its managers: ${redact(error.message)}`);
    }
  });
  return { adopted: adopted.sort((a, b) => compareText(a.object, b.object)), problems: problems.sort() };
}

/**
 * The objects that a generator has the right to, and that may have an earlier manager. Those that are refused count too,
 * since that manager is often the cause.
 */
function candidatesOf({ plan, store, named }: AdoptProps): KubeObject[] {
  return [...plan.decisions.values()]
    .filter(({ task }) => named.length === 0 || named.includes(task.provenance.generator))
    .flatMap(({ task, outcome, accepted }) => (isBlocked(outcome, 'refused') ? task.run.emitted : accepted))
    .filter(({ role, cluster, kindId, object }) => {
      const live =
        role === 'object' && !cluster && store.stateOf(kindId).state === 'known' && store.get(kindId, object.metadata);
      return live && (!provenanceOf(live) || earlierManagers(object, live).length > 0);
    })
    .map(({ object }) => object);
}

/** Lets the next controller change and remove every field of an object that has been handed over. */
export async function releaseFields(client: ClusterClient, id: ObjectId): Promise<void> {
  await editManagers(client, id, false, (live) => {
    const managedFields = withoutApplier(live);
    return managedFields && { managedFields };
  });
}

function editManagers<T extends { readonly managedFields: readonly ManagedFields[] }>(
  client: ClusterClient,
  id: ObjectId,
  dryRun: boolean,
  edit: (live: KubeObject) => T | undefined,
): Promise<T | undefined> {
  return retryOnConflict(async () => {
    const [resource, live] = [await client.discovery.resolve(id), await liveMetadata(client)(id)];
    const edited = live && edit(live);
    if (!resource || !edited) return undefined;
    const { uid, resourceVersion } = live.metadata;
    await client.request({
      method: 'PATCH',
      path: `${objectPath(resource, id)}?fieldManager=${FIELD_MANAGER}${dryRun ? '&dryRun=All' : ''}`,
      body: { metadata: { uid, resourceVersion, managedFields: edited.managedFields } },
      contentType: 'application/merge-patch+json',
    });
    return edited;
  });
}

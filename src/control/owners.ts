// An object that is restored with the uid of an owner that is gone would be collected as garbage at once.
import { declaredKinds } from '../api/define';
import type { Options } from '../config/resolve';
import { DeriveError, messageOf } from '../errors';
import { displayName, groupKind, isTerminating, type KubeObject, type OwnerReference } from '../kube/objects';
import type { Log } from '../log';
import type { GeneratedFile } from '../output/generated-files';
import { checkOrigin, FROM_FILES } from '../output/records/marker';
import { readCluster, withClient } from '../run/input';

interface Present {
  readonly output: readonly GeneratedFile[];
  readonly origin: string;
  readonly options: Options;
  readonly log: Log;
}

/**
 * The owners of an earlier version of an object, with the uids that they have now, less those that are gone. The
 * cluster is asked only about an owner that the output no longer mentions.
 */
export async function presentOwners(object: KubeObject, present: Present): Promise<OwnerReference[]> {
  const { namespace, ownerReferences = [] } = object.metadata;
  const mentioned = present.output
    .filter((file) => file.object.metadata.namespace === namespace)
    .flatMap((file) => file.object.metadata.ownerReferences ?? []);
  const owners: OwnerReference[] = [];
  for (const owner of ownerReferences) {
    const known = mentioned.find((each) => groupKind(each) === groupKind(owner) && each.name === owner.name);
    const uid = known?.uid ?? (present.origin === FROM_FILES ? owner.uid : await liveUid(object, owner, present));
    if (uid !== undefined) owners.push({ ...owner, uid });
  }
  return owners;
}

async function liveUid(object: KubeObject, owner: OwnerReference, present: Present): Promise<string | undefined> {
  const { options, origin, log } = present;
  try {
    const kind = options.generators.flatMap(declaredKinds).find(({ id }) => id === groupKind(owner));
    if (!kind) throw new DeriveError(`no generator declares ${groupKind(owner)}`);
    const namespace = kind.scope === 'Namespaced' ? object.metadata.namespace : undefined;
    return await withClient(options, async (client) => {
      const input = await readCluster(client, options, log, [{ kind, namespace }]);
      checkOrigin(origin, input.origin);
      const live = input.store.get(kind.id, { name: owner.name, namespace });
      return live && !isTerminating(live) ? live.metadata.uid : undefined;
    });
  } catch (cause) {
    if (!(cause instanceof DeriveError)) throw cause;
    throw new DeriveError(
      `only the cluster can say whether ${owner.kind} ${owner.name} is still there to own ${displayName(object)} ` +
        `(${messageOf(cause)}); pass --kubeconfig or --context, or restore it with --without-owner`,
      { cause },
    );
  }
}

// An object that is restored with the uid of an owner that is gone would be collected as garbage at once.
import { declaredKinds } from '../../api/define';
import { DeriveError, messageOf } from '../../errors';
import { displayName, groupKind, isTerminating, type KubeObject, type OwnerReference } from '../../kube/objects';
import type { PinContext } from './context';

export class Owners {
  /** The references in the present output. */
  private readonly mentioned = new Map<string, OwnerReference>();

  constructor(private readonly context: PinContext) {
    for (const { object } of context.present.manifests)
      for (const owner of object.metadata.ownerReferences ?? []) this.mentioned.set(keyOf(owner, object), owner);
  }

  /**
   * The owners of an earlier version of an object as they are now, less those that are gone. The cluster is asked only
   * about an owner that the output no longer mentions.
   */
  async of(object: KubeObject): Promise<OwnerReference[]> {
    const owners: OwnerReference[] = [];
    for (const owner of object.metadata.ownerReferences ?? []) {
      const known = this.mentioned.get(keyOf(owner, object));
      const now = known ?? (this.context.isFromCluster ? await this.live(owner, object) : owner);
      if (now) owners.push({ ...owner, apiVersion: now.apiVersion, uid: now.uid });
    }
    return owners;
  }

  private async live(owner: OwnerReference, object: KubeObject): Promise<OwnerReference | undefined> {
    const { generators, find, inBulk } = this.context;
    try {
      const kind = generators.flatMap(declaredKinds).find(({ id }) => id === groupKind(owner));
      if (!kind) throw new DeriveError(`no generator declares ${groupKind(owner)}`);
      const namespace = kind.scope === 'Namespaced' ? object.metadata.namespace : undefined;
      const live = await find(kind, { name: owner.name, namespace }, inBulk);
      const uid = live && !isTerminating(live) ? live.metadata.uid : undefined;
      return uid === undefined ? undefined : { ...owner, apiVersion: kind.apiVersion, uid };
    } catch (cause) {
      if (!(cause instanceof DeriveError)) throw cause;
      throw new DeriveError(
        `only the cluster can say whether ${owner.kind} ${owner.name} is still there to own ${displayName(object)} ` +
          `(${messageOf(cause)}); pass --kubeconfig or --context, or restore it with --without-owner`,
        { cause },
      );
    }
  }
}

function keyOf(owner: OwnerReference, { metadata }: KubeObject): string {
  return `${metadata.namespace}/${groupKind(owner)}/${owner.name}`;
}

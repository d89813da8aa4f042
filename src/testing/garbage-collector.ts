// The garbage collector and the namespace controller of a cluster in memory.
import { Namespace } from '../kube/core';
import { groupKind, isTerminating, type KubeObject, type OwnerReference } from '../kube/objects';
import { CASCADE_FINALIZERS, NAMESPACE_FINALIZER, type MemoryCluster } from './memory-cluster';

const { foreground: FOREGROUND, orphan: ORPHAN } = CASCADE_FINALIZERS;

/** Makes one pass, and says whether it changed anything. A deletion can take several, so a test can act between them. */
export function collectGarbage(cluster: MemoryCluster): boolean {
  const { version } = cluster;
  for (const key of [...cluster.objects.keys()]) {
    const object = cluster.objects.get(key);
    if (object && isTerminating(object)) finalize(cluster, object);
    else if (object) checkOwners(cluster, object);
  }
  return cluster.version !== version;
}

function finalize(cluster: MemoryCluster, object: KubeObject): void {
  const { uid, name } = object.metadata;
  const all = [...cluster.objects.values()];
  const isIt = (owner: OwnerReference): boolean => owner.uid === uid;
  const dependents = all.filter((each) => ownersOf(each).some(isIt));
  if (has(object, ORPHAN)) {
    for (const each of dependents) keepOwners(cluster, each, (owner) => !isIt(owner));
    if (dependents.length === 0) cluster.release(object, [ORPHAN]);
  } else if (has(object, FOREGROUND)) {
    const blocks = (each: KubeObject): boolean => ownersOf(each).some((o) => isIt(o) && o.blockOwnerDeletion);
    if (!dependents.some(blocks)) cluster.release(object, [FOREGROUND]);
  } else if (groupKind(object) === Namespace.id && has(object, NAMESPACE_FINALIZER)) {
    const content = all.filter(({ metadata }) => metadata.namespace === name);
    for (const each of content) cluster.delete(each);
    if (content.length === 0) cluster.release(object, [NAMESPACE_FINALIZER]);
  }
}

/** An object goes with its last owner. */
function checkOwners(cluster: MemoryCluster, object: KubeObject): void {
  const stays = ({ uid }: OwnerReference): boolean => {
    const owner = cluster.withUid(uid);
    return typeof owner === 'string' ? owner === 'unknown' : !(isTerminating(owner) && has(owner, FOREGROUND));
  };
  if (ownersOf(object).every(stays)) return;
  if (ownersOf(object).some(stays)) keepOwners(cluster, object, stays);
  else cluster.delete(object, passesOnForeground(cluster, object) ? 'foreground' : 'background');
}

/** An owner that waits for an object also waits for what that object owns. */
function passesOnForeground(cluster: MemoryCluster, object: KubeObject): boolean {
  const isAwaited = ownersOf(object).some(({ uid }) => typeof cluster.withUid(uid) !== 'string');
  return isAwaited && hasDependents(cluster, object);
}

export function hasDependents(cluster: MemoryCluster, { metadata }: KubeObject): boolean {
  return [...cluster.objects.values()].some((each) => ownersOf(each).some(({ uid }) => uid === metadata.uid));
}

function keepOwners(cluster: MemoryCluster, object: KubeObject, stays: (owner: OwnerReference) => boolean): void {
  const owners = ownersOf(object).filter(stays);
  cluster.patch(object, { metadata: { ownerReferences: owners.length > 0 ? owners : null } });
}

function ownersOf({ metadata }: KubeObject): readonly OwnerReference[] {
  return metadata.ownerReferences ?? [];
}

function has({ metadata }: KubeObject, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

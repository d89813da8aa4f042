// The controllers of one cluster, beside the garbage collector: Sealed Secrets, and the one that binds volumes.
import { sameJson } from '../../src/json';
import { isTerminating } from '../../src/kube/objects';
import type { MemoryCluster } from '../../src/testing/memory-cluster';
import { unsealed } from './repository';
import { CONTENT } from './wants';

const PREFIX = 'sealedsecrets.bitnami.com/';

export function runControllers(cluster: MemoryCluster): void {
  for (const object of [...cluster.objects.values()]) {
    if (isTerminating(object)) continue;
    if (object.kind === 'SealedSecret') unseal(cluster, object);
    if (object.kind === 'PersistentVolumeClaim') {
      const phase = object.metadata.annotations?.[CONTENT]?.startsWith('3') ? 'Pending' : 'Bound';
      // It stands for any object that is not healthy until its controller has seen the change.
      const status = { phase, observedGeneration: object.metadata.generation };
      if (!sameJson(object['status'], status)) cluster.patch(object, { status });
    }
  }
}

/** It acts when the SealedSecret changes, or its Secret is missing. */
function unseal(cluster: MemoryCluster, sealed): void {
  const { apiVersion, kind, metadata, spec, status } = sealed;
  const { name, namespace, uid, generation } = metadata;
  const live = cluster.objects.get(`Secret/${namespace}/${name}`);
  if (live && status?.observedGeneration === generation && status.conditions[0].status === 'True') return;
  const isManaged = !live || live.metadata.annotations?.[`${PREFIX}managed`] === 'true';
  const owns = !spec.template.metadata.annotations[`${PREFIX}skip-set-owner-references`];
  const ownerReferences = owns ? [{ apiVersion, kind, name, uid, controller: true }] : undefined;
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    ...spec.template,
    metadata: { ...spec.template.metadata, ownerReferences },
  };
  const sender = { manager: 'controller', method: 'replace' } as const;
  const message = isManaged
    ? cluster.send({ ...secret, data: unsealed(spec.encryptedData) }, sender)?.reason
    : 'it is not managed';
  const conditions = [{ type: 'Synced', status: message ? 'False' : 'True', message }];
  cluster.patch(sealed, { status: { observedGeneration: generation, conditions } });
}

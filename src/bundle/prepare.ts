// The init container's second step, once the bundle is unpacked. Its arguments are the ConfigMaps to own.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClusterClient } from '../cluster/client';
import { messageOf } from '../errors';
import { Pod } from '../kube/core';
import { PACKAGE_ROOT } from '../package';

/** ssh refuses a user id that has no name, as one that the cluster assigns may. */
function writePasswd(): void {
  const users = readFileSync('/etc/passwd', 'utf8');
  const ours = `cdk8s-derive:x:${process.getuid?.()}:${process.getgid?.()}::/tmp:/bin/sh\n`;
  writeFileSync(join(PACKAGE_ROOT, '../../passwd'), users + ours);
}

/**
 * Kubernetes then deletes a ConfigMap with the last ReplicaSet that mounts it. So it is there for as long as a pod may
 * start again or a roll-out be undone, and nobody needs the right to list or delete ConfigMaps.
 */
async function giveToReplicaSet(configMaps: readonly string[]): Promise<void> {
  const { POD_NAME: name = '', POD_NAMESPACE: namespace } = process.env;
  const client = await ClusterClient.connect({ timeoutMs: 10_000 });
  try {
    const pod = await client.get(Pod, { namespace, name });
    const owner = pod?.metadata.ownerReferences?.find(({ kind }) => kind === 'ReplicaSet');
    if (!owner) return;
    const ownerReferences = [{ apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid }];
    // This kind of patch adds to the owners that are there.
    const patch = { contentType: 'application/strategic-merge-patch+json', body: { metadata: { ownerReferences } } };
    // One that is refused must not keep the others from their owner.
    for (const each of configMaps) {
      const path = `/api/v1/namespaces/${namespace}/configmaps/${each}`;
      await client.request({ method: 'PATCH', path, ...patch }).catch(warn);
    }
  } finally {
    client.close();
  }
}

/** It is no reason to hold up the pod. After an undo, the role names other ConfigMaps, and these are owned already. */
function warn(error: unknown): void {
  process.stderr.write(`warning: cannot make the ReplicaSet an owner of its code: ${messageOf(error)}\n`);
}

writePasswd();
if (process.argv.length > 2) giveToReplicaSet(process.argv.slice(2)).catch(warn);

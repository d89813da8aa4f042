// What only the cluster can tell a pin: whether a source or an owner is still there, and when it was last edited.
import type { ClusterClient } from '../../cluster/client';
import type { Options } from '../../config/resolve';
import type { Kind } from '../../kube/kinds';
import { refKey, type KubeObject, type ObjectRef } from '../../kube/objects';
import { checkOrigin } from '../../output/records/marker';
import { connect } from '../../run/input';

/** Throws a DeriveError if it cannot tell. With `inBulk`, many objects of the kind will be asked for. */
export type FindLive = (kind: Kind, ref: ObjectRef, inBulk: boolean) => Promise<KubeObject | undefined>;

/** A rollback must not wait long for a cluster that it can mostly do without. */
const TIMEOUT_MS = 10_000;

/** It connects when it is first asked, and answers only if the output is from that cluster. */
export async function withLive<T>(options: Options, origin: string, use: (find: FindLive) => Promise<T>): Promise<T> {
  let client: ClusterClient | undefined;
  let opening: Promise<ClusterClient> | undefined;
  const open = async (): Promise<ClusterClient> => {
    const { readOrigin } = await import('../../cluster/cluster-input.js');
    client = await connect(options, TIMEOUT_MS);
    checkOrigin(origin, await readOrigin(client));
    return client;
  };
  const lists = new Map<string, Promise<Map<string, KubeObject>>>();
  const find: FindLive = async (kind, ref, inBulk) => {
    const cluster = await (opening ??= open());
    if (!inBulk) return cluster.get(kind, ref);
    const list =
      lists.get(kind.id) ?? cluster.list(kind).then((all) => new Map(all.map((each) => [refKey(each.metadata), each])));
    lists.set(kind.id, list);
    return (await list).get(refKey(ref));
  };
  try {
    return await use(find);
  } finally {
    client?.close();
  }
}

/** Whether an object was made, or more than its metadata and status written, after a time. */
export function isEditedSince({ metadata }: KubeObject, date: string): boolean {
  const writes = (metadata.managedFields ?? []).filter(
    ({ subresource, fieldsV1 = {} }) =>
      subresource !== 'status' && Object.keys(fieldsV1).some((field) => !['f:metadata', 'f:status'].includes(field)),
  );
  const times = [metadata.creationTimestamp, ...writes.map(({ time }) => time)];
  return times.some((time) => Date.parse(String(time)) > Date.parse(date));
}

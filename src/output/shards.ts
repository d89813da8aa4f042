// Shards are sidecars that write one output directory together. Each file belongs to the shard of its source.
// The first shard records their number in the marker, and the others go by that, so no file ever has two writers.
import { DeriveError } from '../errors';
import type { OutputFiles } from './destination';
import { readOutputFile } from './generated-files';
import { BUDGET_FILE, CLAIMS_PREFIX, CLUSTER_FOLDER, KEYS_PREFIX, shortHash } from './layout';
import { MAX_SHARDS, recordedShards } from './records/marker';
import { HEADER, sourceRefOf } from './provenance';

export interface Shard {
  /** From 1. A shard beyond `count` has nothing to do. */
  readonly index: number;
  readonly count: number;
}

/** Reads such as `2/4`. Undefined if the text names no shard. */
export function parseShard(text: string): Shard | undefined {
  const [, index, count] = /^(\d+)\/(\d+)$/.exec(text)?.map(Number) ?? [];
  return index && count && index <= count && count <= MAX_SHARDS ? { index, count } : undefined;
}

export function allShards(count: number): Shard[] {
  return Array.from({ length: count }, (_, i) => ({ index: i + 1, count }));
}

export class OtherShardCount extends DeriveError {
  constructor(readonly count: number) {
    const has = count === 1 ? 'has no shards' : `has ${count} shards`;
    super(`the output ${has}; give --shard that number, or change it by running the first shard with the new one`);
  }
}

/** Throws if the first shard has recorded another number of shards. */
export function checkShardCount(files: OutputFiles, shard: Shard | undefined): void {
  if (!shard || shard.index === 1) return;
  const count = recordedShards(files) ?? shard.count;
  if (count !== shard.count) throw new OtherShardCount(count);
}

/** The namespace that a source such as `NetworkEgress/shop/db` counts to, or `_cluster`. A Namespace counts to itself. */
export function homeOfSource(source: string): string {
  const { kind, namespace, name } = sourceRefOf(source);
  return namespace ?? (kind === 'Namespace' ? name : CLUSTER_FOLDER);
}

/** The first shard has `_cluster`. Two versions of the sidecar can run side by side, so the hash must never change. */
export function isInShard(home: string, { index, count }: Shard): boolean {
  return index === (home === CLUSTER_FOLDER ? 1 : (parseInt(shortHash(home), 16) % count) + 1);
}

/** Each shard's deletion guard counts by itself, since it knows neither the size nor the holds of the others. */
export function budgetPathOf({ index }: Shard): string {
  return index > 1 ? `${BUDGET_FILE}-${index}` : BUDGET_FILE;
}

/** The budget files that a larger number of shards has left behind. */
export function spareBudgetPaths(count: number): string[] {
  return allShards(MAX_SHARDS).slice(count).map(budgetPathOf);
}

/** What the id of a held set has between its generator and its hash, so that only this shard uses up its approval. */
export function approvalTagOf({ index, count }: Shard): string {
  return count > 1 ? `-shard-${index}-of-${count}-` : '-';
}

/** Whether an approval waits for another shard of the same install. */
export function isForOtherShard(id: string, shard: Shard | undefined): boolean {
  const [, index, count] = /-shard-(\d+)-of-(\d+)-[\da-f]{10}$/.exec(id)?.map(Number) ?? [];
  return shard !== undefined && count === shard.count && index !== shard.index;
}

/** The annotation as we write it, which saves parsing each file. A tenant's text is either before it or indented more. */
const PLAIN_SOURCE = /^metadata:\n {2}annotations:\n(?: {4}.*\n|\n)*? {4}cdk8s-derive\/source: (\w+\/[\w./-]+)$/m;

/** Whether a file is another shard's. The marker, the control file, checksum keys, claims and hand-written files are no one's. */
export function isOfOtherShard(path: string, text: string, shard: Shard): boolean {
  if (path.startsWith(BUDGET_FILE))
    return allShards(shard.count).some((each) => each.index !== shard.index && budgetPathOf(each) === path);
  if (path.startsWith(KEYS_PREFIX) || path.startsWith(CLAIMS_PREFIX)) return false;
  const source = (text.startsWith(HEADER) ? PLAIN_SOURCE.exec(text)?.[1] : undefined) ?? parsedSource(path, text);
  return source !== undefined && !isInShard(homeOfSource(source), shard);
}

function parsedSource(path: string, text: string): string | undefined {
  const file = readOutputFile(path, text);
  return file.type === 'generated' ? file.provenance.source : undefined;
}

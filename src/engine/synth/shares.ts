// An aggregate's shares are kept in git, so that a source that goes bad keeps its last good one across restarts.
import { declaredKinds, namesOf } from '../../api/define';
import type { Aggregate, Share } from '../../api/generator';
import type { Outcome } from '../../api/outcomes';
import { DeriveError } from '../../errors';
import { compareText, deepFreeze, isRecord, sortedJson } from '../../json';
import type { Secret } from '../../kube/core';
import { isSecret, type KubeObject } from '../../kube/objects';
import { NoKeyError } from '../../output/encryption';
import type { OutputFile } from '../../output/generated-files';
import { MAX_FILE_BYTES, sharesPath } from '../../output/layout';
import type { PreviousOutput } from '../../output/previous-output';
import { ALL_SOURCES, annotationsFor } from '../../output/provenance';
import { hasStandIns } from '../../output/stand-ins';
import { toYaml } from '../../yaml/stringify';
import { keepsOutput } from '../blocks';
import { emitted, type Emitted } from '../emitted';
import { InvalidOutput } from '../hooks/hook-error';
import type { Source } from '../task';
import { MAX_SHARE_BYTES } from './limits';
import type { SourceSet } from './source-set';

/** A share as it will read back from git: plain JSON with sorted keys. Throws if the record could not hold it. */
export function canonical(value: unknown): unknown {
  const text = sortedJson(value, '"share" returned');
  const share: unknown = JSON.parse(text);
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_SHARE_BYTES) {
    throw new DeriveError(`its share has ${bytes} bytes, and one may have ${MAX_SHARE_BYTES}; make it smaller`);
  }
  // Left until the record is written, a refusal would fail the aggregate and not this one source.
  toYaml({ shares: { share } });
  return deepFreeze(share);
}

/** Names the sources to blame when the shares together come near the 1 MiB that a ConfigMap or a Secret holds. */
export function crowdingWarning(shares: readonly Share<unknown>[]): string | undefined {
  const sizes = shares.map(({ source, value }) => ({ source, bytes: Buffer.byteLength(JSON.stringify(value)) }));
  const total = sizes.reduce((sum, { bytes }) => sum + bytes, 0);
  const large = sizes.filter(({ bytes }) => bytes > MAX_SHARE_BYTES / 4).sort((a, b) => b.bytes - a.bytes);
  if (total <= 3 * MAX_SHARE_BYTES || large.length === 0) return undefined;
  const named = large.slice(0, 5).map(({ source, bytes }) => `${source} (${bytes})`);
  return `the shares have ${total} bytes together, and the largest are those of ${named.join(', ')}`;
}

/** The record is an encrypted Secret if the aggregate can read Secrets at all, since a share may then hold one. */
export function emitShares(aggregate: Aggregate, shares: readonly Share<unknown>[], { outcome }: Outcome): Emitted[] {
  if (shares.length === 0 || outcome === 'failed') return [];
  const values = Object.fromEntries(shares.map(({ source, value }) => [source, value]));
  const { name } = aggregate;
  const metadata = { name, annotations: annotationsFor({ generator: name, source: ALL_SOURCES }) };
  const type = declaredKinds(aggregate).some(isSecret)
    ? { apiVersion: 'v1', kind: 'Secret' }
    : { apiVersion: 'cdk8s-derive/v1', kind: 'Shares' };
  const record = withShares({ ...type, metadata }, values);
  const file = emitted('record', record, { key: sharesPath(name), path: sharesPath(name) });
  // Encryption adds a third to a Secret, and the record of what was last applied must have room for a copy.
  const bytes = Buffer.byteLength(file.text ?? JSON.stringify(record));
  if (bytes <= MAX_FILE_BYTES / 2) return [file];
  throw new InvalidOutput(
    `the shares would take ${bytes} bytes in git, and may take ${MAX_FILE_BYTES / 2}; make them smaller`,
  );
}

/** A record, in clear, with other shares. */
export function withShares(record: KubeObject, shares: Readonly<Record<string, unknown>>): KubeObject {
  const data = (): object => ({ shares: Buffer.from(JSON.stringify(shares)).toString('base64') });
  return { ...record, ...(isSecret(record) ? { data: data() } : { shares }) };
}

/** The shares in a record that is in clear, by source. */
export function sharesAmong(record: KubeObject & { shares?: unknown }): Record<string, unknown> | undefined {
  const values = isSecret(record) ? decoded(record) : record.shares;
  return isRecord(values) ? values : undefined;
}

/** An aggregate's shares, with those that cannot be had now taken from git. Throws when neither place can be read. */
export async function sharesOf(
  { generator, sources, unknownKinds }: SourceSet,
  previous: PreviousOutput,
  keeps: (source: string) => boolean,
): Promise<{ values: Map<string, unknown>; recorded: ReadonlyMap<string, unknown> }> {
  const isFresh = ({ name, task, paused }: Source): boolean =>
    name === ALL_SOURCES || (!paused && !keepsOutput(task.run.outcome));
  const file = previous.find(namesOf(generator).map(sharesPath), () => true);
  const recorded = await sharesIn(file, previous, () => ![...sources.values()].every(isFresh));
  const unreadable = [...unknownKinds.values()].find(({ installed }) => installed);
  if (unreadable && recorded.size === 0) throw new DeriveError(unreadable.reason);

  const values = new Map([...recorded].filter(([name]) => sources.has(name) || keeps(name)));
  for (const { name, task, paused } of sources.values()) {
    if (name === ALL_SOURCES || paused) continue;
    const { outcome } = task.run.outcome;
    if (outcome === 'generated') values.set(name, task.run.share);
    if (outcome === 'skipped') values.delete(name);
  }
  return { values, recorded };
}

/** As `synth` gets them. */
export function inOrder(values: ReadonlyMap<string, unknown>): readonly Share<unknown>[] {
  const shares = Array.from(values, ([source, value]) => ({ source, value }));
  return Object.freeze(shares.sort((a, b) => compareText(a.source, b.source)));
}

/** The shares in a file, by source. Throws when the record cannot be read. A review without the key may do without them. */
export async function sharesIn(
  file: OutputFile | undefined,
  previous: PreviousOutput,
  areNeeded = (): boolean => false,
): Promise<Map<string, unknown>> {
  if (file?.type !== 'generated') return new Map();
  const record = (await previous.decrypt(file)).secret;
  if (hasStandIns(record)) {
    if (!areNeeded()) return new Map();
    throw new NoKeyError(`${file.path} has the last good share of a source that waits or fails; pass its key`);
  }
  const values = sharesAmong(record);
  if (!values) throw new DeriveError(`${file.path} holds no shares; restore it from git, or delete it`);
  return new Map(Object.entries(deepFreeze(values)));
}

function decoded(record: Secret): unknown {
  try {
    return JSON.parse(Buffer.from(record.data?.shares ?? '', 'base64').toString());
  } catch {
    // The parser's message would quote the Secret.
    return undefined;
  }
}

// The marker file says which format the directory has, where its input came from, and how many shards write it.
import { DeriveError } from '../../errors';
import { isRecord } from '../../json';
import { parseYaml } from '../../yaml/parse';
import { toYaml } from '../../yaml/stringify';
import type { FileChange, OutputFiles } from '../destination';
import { MARKER_FILE } from '../layout';

export const MAX_SHARDS = 99;

/** Raise it when an older version would misread a directory. Every earlier format is still read. */
export const FORMAT = 3;

/** The origin of input that was read from files. Any other origin is the uid of a cluster's `kube-system`. */
export const FROM_FILES = 'files';

/** The marker that the directory needs with these changes, if it does not have it. Any write raises the format. */
export function markerChange(
  files: OutputFiles,
  changes: readonly FileChange[],
  origin: string,
  shards = recordedShards(files) ?? 1,
): FileChange | undefined {
  const recorded = readMarker(files);
  const isSame = recorded?.origin === origin && recorded.shards === shards;
  if (isSame && (recorded.format === FORMAT || changes.length === 0)) return undefined;
  return { path: MARKER_FILE, text: markerText(origin, shards) };
}

export function markerText(origin: string, shards = 1): string {
  const marker = { format: FORMAT, origin, ...(shards > 1 && { shards }) };
  return `# This directory is written by cdk8s-derive. Keep this file.\n${toYaml(marker)}`;
}

/** The origin that the directory records, or undefined if it has no marker. Throws if this version may not write it. */
export function recordedOrigin(files: OutputFiles): string | undefined {
  return readMarker(files)?.origin;
}

/** Undefined if the directory has no marker. */
export function recordedShards(files: OutputFiles): number | undefined {
  return readMarker(files)?.shards;
}

function readMarker(files: OutputFiles): { format: number; origin: string; shards: number } | undefined {
  const text = files.get(MARKER_FILE);
  if (text === undefined) return undefined;
  const damaged = (cause?: unknown): DeriveError =>
    new DeriveError(`${MARKER_FILE} is damaged: it must be a file with "format" and "origin"; restore it from git`, {
      cause,
    });
  let marker: unknown;
  try {
    marker = parseYaml(text ?? '', MARKER_FILE)[0]?.value;
  } catch (error) {
    throw damaged(error);
  }
  if (!isRecord(marker) || typeof marker.format !== 'number') throw damaged();
  if (marker.format > FORMAT) {
    throw new DeriveError(
      `${MARKER_FILE} has format ${marker.format}, and this version knows ${FORMAT}; upgrade cdk8s-derive`,
    );
  }
  if (!Number.isInteger(marker.format) || marker.format < 1 || typeof marker.origin !== 'string') throw damaged();
  const { shards = 1 } = marker;
  if (typeof shards !== 'number' || !Number.isInteger(shards) || shards < 1 || shards > MAX_SHARDS) throw damaged();
  return { format: marker.format, origin: marker.origin, shards };
}

/** Input from elsewhere has other objects and uids, so writing it here would look like the deletion of everything. */
export function checkOrigin(recorded: string, origin: string): void {
  if (recorded === origin) return;
  const describe = (each: string): string =>
    each === FROM_FILES ? 'files' : `the cluster whose kube-system has uid ${each}`;
  throw new DeriveError(
    `the output was derived from ${describe(recorded)}, and this input is from ${describe(origin)}; ` +
      'write to another directory or, if this input replaces the old one, as after a restore, run "cdk8s-derive rebind"',
  );
}

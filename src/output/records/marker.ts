// The marker file says which format the directory has, where its input came from, and how many shards write it.
import type { Hazard } from '../../appliers/verdict';
import { DeriveError } from '../../errors';
import { isRecord, own, sameJson } from '../../json';
import type { FileChange, OutputFiles } from '../destination';
import { MARKER_FILE } from '../layout';
import { StateFile } from './state-file';

export const MAX_SHARDS = 99;

/** Raise it when an older version would misread a directory. Every earlier format is still read. */
export const FORMAT = 3;

/** The origin of input that was read from files. Any other origin is the uid of a cluster's `kube-system`. */
export const FROM_FILES = 'files';

interface Marker {
  readonly format: number;
  readonly origin: string;
  readonly shards?: number;
  /** By generator, how often `release` has begun to take its files out. */
  readonly released?: Readonly<Record<string, number>>;
  /** What the applier's settings were last seen to put at risk, which the output allows for. */
  readonly hazards?: readonly Hazard[];
}

const FILE = new StateFile<Marker>({
  header: 'This directory is written by cdk8s-derive. Keep this file.',
  schema: {
    type: 'object',
    'x-kubernetes-preserve-unknown-fields': true,
    required: ['format', 'origin'],
    properties: {
      format: { type: 'integer', minimum: 1 },
      origin: { type: 'string' },
      shards: { type: 'integer', minimum: 1, maximum: MAX_SHARDS },
      released: { type: 'object', additionalProperties: { type: 'integer' } },
      hazards: { type: 'array', items: { type: 'string' } },
    },
  },
  checkVersion(marker) {
    if (!isRecord(marker) || typeof marker.format !== 'number' || marker.format <= FORMAT) return;
    throw new DeriveError(
      `${MARKER_FILE} has format ${marker.format}, and this version knows ${FORMAT}; upgrade cdk8s-derive`,
    );
  },
  problemOf: ({ shards }) => (shards === null ? 'shards has no value' : undefined),
});

/** The marker that the directory needs with these changes, if it does not have it. Any write raises the format. */
export function markerChange(
  files: OutputFiles,
  changes: readonly FileChange[],
  origin: string,
  shards = recordedShards(files) ?? 1,
  hazards = recordedHazards(files),
): FileChange | undefined {
  const recorded = readMarker(files);
  const isSame = recorded?.origin === origin && recorded.shards === shards && sameJson(recordedHazards(files), hazards);
  if (isSame && (recorded.format === FORMAT || changes.length === 0)) return undefined;
  return { path: MARKER_FILE, text: markerText(origin, shards, { ...recorded, hazards }) };
}

/** The marker that tells a running sidecar not to put the files of these generators back. */
export function markerOfRelease(files: OutputFiles, generators: readonly string[]): FileChange | undefined {
  const recorded = readMarker(files);
  const counts = generators.map((name) => [name, (own(recorded?.released, name) ?? 0) + 1] as const);
  const released = { ...recorded?.released, ...Object.fromEntries(counts) };
  return (
    recorded && { path: MARKER_FILE, text: markerText(recorded.origin, recorded.shards, { ...recorded, released }) }
  );
}

export function recordedReleases(files: OutputFiles): Readonly<Record<string, number>> {
  return readMarker(files)?.released ?? {};
}

export function recordedHazards(files: OutputFiles): readonly Hazard[] {
  return readMarker(files)?.hazards ?? [];
}

export function markerText(origin: string, shards = 1, { released, hazards = [] }: Partial<Marker> = {}): string {
  return FILE.text({
    format: FORMAT,
    origin,
    ...(shards > 1 && { shards }),
    ...(released && { released }),
    ...(hazards.length > 0 && { hazards }),
  });
}

/** The origin that the directory records, or undefined if it has no marker. Throws if this version may not write it. */
export function recordedOrigin(files: OutputFiles): string | undefined {
  return readMarker(files)?.origin;
}

/** Undefined if the directory has no marker. */
export function recordedShards(files: OutputFiles): number | undefined {
  return readMarker(files)?.shards;
}

function readMarker(files: OutputFiles): (Marker & { readonly shards: number }) | undefined {
  const marker = FILE.read(MARKER_FILE, files.get(MARKER_FILE));
  return marker && { shards: 1, ...marker };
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

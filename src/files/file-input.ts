// Files, folders and standard input in the place of a cluster.
import { resolve } from 'node:path';
import type { Input, WatchSpec } from '../engine';
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { asStored, METADATA_FIELDS } from '../kube/as-stored';
import type { Kind } from '../kube/kinds';
import { groupKind } from '../kube/objects';
import { schemaProblems } from '../kube/schema/schema';
import { directoriesOf } from '../output/layout';
import { lookalikesAmong } from './lookalikes';
import type { Manifest } from './manifest-text';
import { combine, readNamedText, readPath, type Manifests } from './manifests';
import { placedInputOf } from './object-input';
import { readStream } from './text';

export interface FileInputOptions {
  /**
   * Directories to pass over when a folder is searched, such as the output. Their side folders, such as `-patches`, go with them.
   * @default none
   */
  readonly exclude?: readonly string[];
}

const STANDARD_INPUT = 'standard input';
/** Helm's built-in objects. Other braces may be meant, as in an alert or an ApplicationSet. */
const TEMPLATE = /\{\{-?\s*(?:\$?\.(?:Values|Release|Chart)\b|include\s)/;

/** Reads the needed kinds from files and folders. The path `-` is standard input. */
export async function readFileInput(
  paths: readonly string[],
  watchSpecs: readonly WatchSpec[],
  options: FileInputOptions = {},
): Promise<Input> {
  const { manifests, incomplete } = await readPaths(paths, options);
  const input = placedInputOf(manifests, watchSpecs);
  const kinds = new Map(watchSpecs.map(({ kind }) => [kind.id, kind]));
  for (const manifest of manifests) if (kinds.has(groupKind(manifest.object))) checkMetadataFields(manifest);
  return {
    ...input,
    lookalike: lookalikesAmong(manifests, kinds),
    incomplete: [...incomplete, ...manifests.flatMap((manifest) => doubtAbout(manifest, kinds) ?? [])],
  };
}

/** The manifests in files and folders, of whatever kind. The path `-` is standard input. */
export async function readPaths(paths: readonly string[], options: FileInputOptions): Promise<Manifests> {
  const exclude = (options.exclude ?? []).flatMap((folder) => directoriesOf(resolve(folder)));
  const parts: Manifests[] = [];
  for (const path of new Set(paths)) {
    if (path !== '-') parts.push(readPath(path, exclude));
    else parts.push(readNamedText(await readStream(process.stdin, STANDARD_INPUT), STANDARD_INPUT));
  }
  return combine(parts);
}

/** With `namepsace`, a source would move to `default` and lose its output. A cluster's own fields are no slips. */
export function checkMetadataFields({ object: { kind, metadata }, place }: Manifest): void {
  const unknown = metadata.uid ? undefined : Object.keys(metadata).find((key) => !METADATA_FIELDS.has(key));
  if (unknown === undefined) return;
  throw new DeriveError(`${place}: ${kind}: Kubernetes has no field metadata.${unknown}; correct or remove it`);
}

/** A doubt that takes knowledge of the kinds. */
export function doubtAbout(
  { object, place, openEnded }: Manifest,
  kinds: ReadonlyMap<string, Kind>,
): string | undefined {
  const kind = kinds.get(groupKind(object));
  if (!kind) {
    const id = groupKind(object).toLowerCase();
    const meant = [...kinds.values()].find((each) => each.id.toLowerCase() === id);
    return meant && `${place}: this object is not read, since letter case counts; write kind: ${meant.kind}`;
  }
  // What has a uid came from a cluster, where braces are only text.
  if (!object.metadata.uid && 'spec' in object && hasTemplate(object.spec)) {
    return `${place}: spec seems to hold an unrendered template; render it first, as with \`helm template\``;
  }
  const [problem] =
    openEnded && kind.schema && object.apiVersion === kind.apiVersion
      ? schemaProblems(asStored(object, kind), kind.schema)
      : [];
  return problem && `${place}: the last object is not valid, so the file may be cut off: ${problem}`;
}

function hasTemplate(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('{{') && TEMPLATE.test(value);
  return (Array.isArray(value) || isRecord(value)) && Object.values(value).some(hasTemplate);
}

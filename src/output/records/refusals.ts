// Records in git what the API server has refused a source, so that a restart does not send it again.
import { createHash } from 'node:crypto';
import { lacksRights } from '../../appliers/outages';
import type { Schema } from '../../kube/kinds';
import type { KubeObject } from '../../kube/objects';
import { schemaProblems } from '../../kube/schema/schema';
import type { OutputFiles } from '../destination';
import { fileText, readOutputFile, type GeneratedFile, type OutputFile } from '../generated-files';
import { refusalPath, REFUSALS_PREFIX } from '../layout';
import { ALL_SOURCES, annotationsFor, type Provenance } from '../provenance';
import { generatorTarget } from './control';

/** One object whose file was taken back. */
export interface RefusedObject {
  readonly path: string;
  /** As in `Service/shop/web`. */
  readonly object: string;
  /** The server's words, masked and shortened. */
  readonly reason: string;
  /** With `removal` it cannot be deleted, and has its file back. With `unnamed` the applier failed and named no object. */
  readonly is?: 'removal' | 'unnamed';
  /** Of the refused content, unless it is a Secret. */
  readonly sha256?: string;
  /** The refused file of a Secret. Its ciphertext changes from run to run, so it is compared after decrypting. */
  readonly text?: string;
}

/** The file of a Secret that was taken back. It may hold the only copy of a new key. */
export interface ParkedSecret {
  readonly path: string;
  readonly text: string;
  /** The `digest` of what took its place. Once another file is there, this copy is out of date. */
  readonly replacedBy: string;
}

/** By source, a digest of its share. */
export type Suspects = Readonly<Record<string, string>>;

export interface RefusalRecord {
  readonly provenance: Provenance;
  /** The latest come first. */
  readonly objects: readonly RefusedObject[];
  readonly secrets: readonly ParkedSecret[];
  /** For an aggregate, the sets of shares that must not all go in together. The latest comes first. */
  readonly suspects?: readonly Suspects[];
  /** Set while the source is only a suspect: how many were taken back together, for a failure that names none. */
  readonly among?: number;
  /** The commit that the applier was refused. */
  readonly revision: string;
  /** How often this content has been refused. */
  readonly attempts: number;
  /** When it is sent again, in ISO 8601. */
  readonly retryAt: string;
}

const text = { type: 'string' };
const listOf = (...required: string[]): Schema => ({
  type: 'array',
  items: { type: 'object', required, properties: Object.fromEntries(required.map((key) => [key, text])) },
});
const SCHEMA = {
  type: 'object',
  required: ['objects', 'secrets', 'revision', 'attempts', 'retryAt'],
  properties: {
    objects: listOf('path', 'object', 'reason'),
    secrets: listOf('path', 'text', 'replacedBy'),
    suspects: { type: 'array', items: { type: 'object', additionalProperties: text } },
    among: { type: 'integer', minimum: 1 },
    revision: text,
    attempts: { type: 'integer' },
    retryAt: text,
  },
};

export function digest(content: string | null | undefined): string {
  return createHash('sha256')
    .update(content ?? '')
    .digest('hex');
}

export function recordText({ provenance, ...fields }: RefusalRecord): string {
  const metadata = { name: provenance.generator, annotations: annotationsFor(provenance) };
  return fileText({ apiVersion: 'cdk8s-derive/v1', kind: 'Refusal', metadata, ...fields });
}

/** A damaged record counts as none. All that follows is that the content is tried once more. */
export function recordIn(file: OutputFile | undefined): RefusalRecord | undefined {
  if (file?.type !== 'generated' || schemaProblems(file.object, SCHEMA).length > 0) return undefined;
  const { objects, secrets, suspects, among, revision, attempts, retryAt } = file.object as KubeObject & RefusalRecord;
  return { provenance: file.provenance, objects, secrets, suspects, among, revision, attempts, retryAt };
}

/** All records of a directory, sorted by path. */
export function refusalRecords(files: OutputFiles): RefusalRecord[] {
  const read = (path: string): OutputFile => readOutputFile(path, files.get(path) ?? null);
  const paths = [...files.keys()].filter((path) => path.startsWith(REFUSALS_PREFIX));
  return paths.sort().flatMap((path) => recordIn(read(path)) ?? []);
}

/** The Secret that a source last wrote at a path, if that was taken back and it has written nothing there since. */
export function parkedFile(
  record: RefusalRecord | undefined,
  path: string,
  files: OutputFiles,
): GeneratedFile | undefined {
  const parked = record?.secrets.find((each) => each.path === path);
  if (!record || !parked) return undefined;
  const present = readOutputFile(path, files.get(path) ?? null);
  const isItsOwn = present.type === 'generated' && refusalPath(present.provenance) === refusalPath(record.provenance);
  if (present.type === 'damaged' || (isItsOwn && parked.replacedBy !== digest(present.text))) return undefined;
  const file = readOutputFile(path, parked.text);
  return file.type === 'generated' ? file : undefined;
}

/** The files of Secrets that a record holds, each once. */
export function secretsIn({ objects, secrets }: RefusalRecord): GeneratedFile[] {
  const paths = new Map([...objects, ...secrets].flatMap(({ path, text }) => (text ? [[text, path] as const] : [])));
  return [...paths].map(([text, path]) => readOutputFile(path, text)).filter((file) => file.type === 'generated');
}

/** A record after Secrets have been encrypted anew, in it and in the output. `texts` has each new text by its old one. */
export function withNewTexts(record: RefusalRecord, texts: ReadonlyMap<string, string>): RefusalRecord {
  const digests = new Map([...texts].map(([before, after]) => [digest(before), digest(after)]));
  return {
    ...record,
    objects: record.objects.map((each) => (each.text ? { ...each, text: texts.get(each.text) ?? each.text } : each)),
    secrets: record.secrets.map(({ path, text, replacedBy }) => ({
      path,
      text: texts.get(text) ?? text,
      replacedBy: digests.get(replacedBy) ?? replacedBy,
    })),
  };
}

/** Says what was refused and why, and how it comes to be tried again. */
export function describeRefusal(
  { provenance, among, retryAt }: RefusalRecord,
  objects: readonly RefusedObject[],
): string {
  const [first] = objects;
  const what = `${first?.object}${objects.length > 1 ? ` (and ${objects.length - 1} more)` : ''}`;
  if (among) return `its change to ${what} waits for its turn, since ${first?.reason}`;
  const target = provenance.source === ALL_SOURCES ? generatorTarget(provenance.generator) : provenance.source;
  const [problem, remedy] = {
    refused: ['the API server refuses', 'change the source'],
    removal: ['the API server refuses to delete', 'have that allowed'],
    unnamed: ['the applier fails on its change to', 'change the source'],
  }[first?.is ?? ('refused' as const)];
  const cure = lacksRights(first?.reason ?? '') ? 'have an operator give the applier the rights' : remedy;
  return `${problem} ${what}: ${first?.reason}; ${cure}, or it is tried again at ${retryAt} or after "cdk8s-derive retry ${target}"`;
}

export function isDue({ retryAt }: RefusalRecord, now: Date): boolean {
  return !(Date.parse(retryAt) > now.getTime());
}

/** Not the present time, since the sidecar's clock may be behind. */
export function dueNow(record: RefusalRecord): RefusalRecord {
  return { ...record, retryAt: new Date(0).toISOString() };
}

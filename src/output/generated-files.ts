// Reads the output directory, which others can write to as well.
import { DeriveError, messageOf } from '../errors';
import { isRecord, shared } from '../json';
import { unwrapLists } from '../kube/lists';
import { idKey, idOf, isKubeObject, isSecret, type KubeObject, type ObjectId } from '../kube/objects';
import { parseYaml } from '../yaml/parse';
import { toYaml } from '../yaml/stringify';
import type { OutputFiles } from './destination';
import {
  appliedPath,
  checksumKeyPath,
  claimPath,
  clusterOfPath,
  endingPath,
  hashedPath,
  isManifest,
  isReadByApplier,
  keptPrefixOf,
  PATCHES_PREFIX,
  plainPath,
  refusalPath,
  releasesPath,
  sharesPath,
} from './layout';
import { HEADER, provenanceOf, type Provenance } from './provenance';
import { sealedIn, type Sealed } from './sealed-file';

/** A file that we wrote. A Secret in it is still encrypted. */
export interface GeneratedFile {
  readonly type: 'generated';
  readonly path: string;
  readonly text: string;
  readonly object: KubeObject;
  readonly provenance: Provenance;
  /** Set when the applier gets a SealedSecret. `object` is then our own copy of the Secret. */
  readonly sealed?: Sealed;
}

export type OutputFile =
  | GeneratedFile
  /** It has our header, but its content is no longer one object that belongs at its path. */
  | { readonly type: 'damaged'; readonly path: string; readonly text: string; readonly problem: string }
  | { readonly type: 'foreign'; readonly path: string; readonly text: string | null; readonly defines: string[] };

/** The object that the applier makes of a file. */
export function appliedObject({ object, sealed }: GeneratedFile): KubeObject {
  return sealed?.manifest ?? object;
}

/** The paths that an object can be at. */
export function pathsOf(id: ObjectId, prefix = ''): string[] {
  return [plainPath(id), hashedPath(id)].flatMap((path) => (path ? [prefix + path] : []));
}

export function readOutputFile(path: string, text: string | null): OutputFile {
  if (text === null) return { type: 'foreign', path, text, defines: [] };
  let documents: unknown[] = [];
  let problem = 'it does not hold exactly one generated object of that name';
  try {
    documents = parseYaml(text, path).map(({ value }) => value);
  } catch (error) {
    problem = messageOf(error);
  }
  const objects = documents.filter(isWellFormed);
  const manifest = documents.length === 1 ? objects[0] : undefined;
  const sealed = manifest && sealedIn(manifest, text);
  const object = sealed ? secretIn(sealed.copy) : manifest;
  if (sealed && !object) problem = 'the copy of the Secret, in the comment at its end, is missing or cut off';
  const provenance = object && provenanceOf(object);
  if (provenance && belongsAt(path, object, provenance))
    return { type: 'generated', path, text, object, provenance, ...(sealed && { sealed }) };
  // A generated object at another path is somebody's copy of it.
  if (text.startsWith(HEADER) && !provenance) return { type: 'damaged', path, text, problem };
  const cluster = clusterOfPath(path);
  const defined = isReadByApplier(path) ? documents.flat().flatMap(unwrapLists).filter(isKubeObject) : [];
  return { type: 'foreign', path, text, defines: defined.map((each) => idKey({ ...idOf(each), cluster })) };
}

function secretIn(copy: string): KubeObject | undefined {
  try {
    const object = parseYaml(copy, 'the copy')[0]?.value;
    return isWellFormed(object) && isSecret(object) && 'sops' in object ? object : undefined;
  } catch {
    return undefined;
  }
}

function belongsAt(path: string, object: KubeObject, provenance: Provenance): boolean {
  const own = path.startsWith(PATCHES_PREFIX) ? path.slice(PATCHES_PREFIX.length) : path;
  if (!isManifest(own)) {
    const claim = claimPath(String((object as { path?: unknown }).path), provenance);
    if (isSecret(object) && own.startsWith(keptPrefixOf(idOf(object)))) return true;
    const records = [refusalPath, appliedPath, endingPath, releasesPath].map((pathOf) => pathOf(provenance));
    return [sharesPath(provenance.generator), checksumKeyPath(provenance.generator), claim, ...records].includes(own);
  }
  return own === plainPath(idOf(object)) || own === hashedPath(idOf(object));
}

/** Whether the fields that the plan relies on have their types. */
function isWellFormed(document: unknown): document is KubeObject {
  if (!isKubeObject(document)) return false;
  const { namespace = '', annotations = {}, ownerReferences = [] } = document.metadata;
  const isText = (value: unknown): boolean => typeof value === 'string';
  const isReference = (owner: unknown): boolean =>
    isRecord(owner) && [owner.apiVersion, owner.kind, owner.name, owner.uid].every(isText);
  return (
    isText(namespace) &&
    isRecord(annotations) &&
    Object.values(annotations).every(isText) &&
    Array.isArray(ownerReferences) &&
    ownerReferences.every(isReference)
  );
}

/** Every file that we wrote, by path. */
export function generatedFiles(files: OutputFiles): GeneratedFile[] {
  return [...files.keys()]
    .sort()
    .map((path) => readOutputFile(path, files.get(path) ?? null))
    .filter((file) => file.type === 'generated');
}

export function damagedError(path: string, problem: string): DeriveError {
  return new DeriveError(`${path} is damaged (${problem}); restore it from git, or delete it to have it made anew`);
}

/** Mostly git has the same text, and then it is held once. */
export function fileText(object: KubeObject): string {
  return shared(HEADER + toYaml(object));
}

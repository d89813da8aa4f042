// Reads and amends generated files without the generators that made them.
import { partialManifestOf } from '../appliers/partial-manifest';
import { isRecord } from '../json';
import { displayName, isKubeObject, withAnnotations, type KubeObject } from '../kube/objects';
import { CARRIER_KEY, carrierOf, isCarrier, patchOf, type SourcePatch } from '../kube/patches/patches';
import type { OutputFiles } from '../output/destination';
import { damagedError, fileText, readOutputFile, type GeneratedFile } from '../output/generated-files';
import { PATCHES_PREFIX } from '../output/layout';
import { annotationsFor } from '../output/provenance';
import { parseYaml } from '../yaml/parse';

export function isPartial({ path }: GeneratedFile): boolean {
  return path.startsWith(PATCHES_PREFIX);
}

/** The patch in a carrier or a partial manifest. One that is malformed, or is not for the file's source, is none. */
export function recordedPatch(file: GeneratedFile): SourcePatch | undefined {
  const { object, provenance } = file;
  const value = isPartial(file) ? object : carried(object);
  if (!isPatch(value) || displayName(value) !== provenance.source) return undefined;
  const { finalizers, ownerReferences } = value.metadata;
  const patch = patchOf(value, { finalizers, ownerReferences });
  // The name tells a carrier from a ConfigMap that only happens to have the same key.
  return isPartial(file) || carrierOf(patch, '').metadata.name === object.metadata.name ? patch : undefined;
}

function carried(object: KubeObject): unknown {
  const text: unknown = isCarrier(object) ? object.data?.[CARRIER_KEY] : undefined;
  try {
    return typeof text === 'string' ? parseYaml(text, CARRIER_KEY)[0]?.value : undefined;
  } catch {
    return undefined;
  }
}

function isPatch(value: unknown): value is KubeObject {
  if (!isKubeObject(value)) return false;
  const { finalizers = [], ownerReferences = [] } = value.metadata;
  const isText = (each: unknown): boolean => typeof each === 'string';
  const isOwner = (each: unknown): boolean => isRecord(each) && [each.apiVersion, each.kind, each.name].every(isText);
  const isListOf = (list: unknown, test: typeof isText): boolean => Array.isArray(list) && list.every(test);
  return isListOf(finalizers, isText) && isListOf(ownerReferences, isOwner);
}

/** The text of a carrier or a partial manifest, with another patch in it. */
export function withPatch(file: GeneratedFile, patch: SourcePatch): string {
  const namespace = String(file.object.metadata.namespace);
  const object = isPartial(file) ? partialManifestOf(patch) : carrierOf(patch, namespace);
  return fileText(withAnnotations(object, annotationsFor(file.provenance)));
}

/** Every generated file, by path, and a warning for each that is damaged. */
export function readRecorded(files: OutputFiles): { generated: GeneratedFile[]; warnings: string[] } {
  const all = [...files.keys()].sort().map((path) => readOutputFile(path, files.get(path) ?? null));
  return {
    generated: all.filter((file) => file.type === 'generated'),
    warnings: all.flatMap((file) => (file.type === 'damaged' ? damagedError(file.path, file.problem).message : [])),
  };
}

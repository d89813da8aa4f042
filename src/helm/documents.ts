// Reads what Helm prints, or an included file, as kubectl and the API server would.
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { unwrapLists } from '../kube/lists';
import { groupOf, type KubeObject } from '../kube/objects';
import { parseYaml } from '../yaml/parse';

/** Helm 4.2.1 to 4.2.4 print these before the manifests of an OCI chart. */
const PULL_NOTES = /^(?:(?:Pulled|Digest): .*\n)+/;
const SOURCE = /^---\n# Source: (.*)\n/m;
/** An older Helm 3 names such a file without its chart. A chart may be called `crds` too. */
const CRD_FOLDER = /^[^/]+\/(charts\/[^/]+\/)*crds\/|^crds\/(?!templates\/|charts\/)/;
/** The fields of built-in kinds that are maps of strings. */
const STRING_MAPS = new Set([
  'labels',
  'annotations',
  'matchLabels',
  'nodeSelector',
  'data',
  'stringData',
  'binaryData',
]);

export interface Rendered {
  readonly object: KubeObject;
  /** It is from a `crds/` folder, and not from a template. */
  readonly isFromCrds?: boolean;
}

export function renderedIn(printed: string): Rendered[] {
  // A post-renderer may drop the comments, and then all is in the first piece.
  const pieces = ['the chart', ...printed.replace(PULL_NOTES, '').split(SOURCE)];
  return pieces.flatMap((source, i) => {
    const objects = i % 2 === 0 ? objectsIn(String(pieces[i + 1]), `the output of ${source}`) : [];
    return objects.map((object) => ({ object, isFromCrds: CRD_FOLDER.test(source) }));
  });
}

/** `name` is for errors. A `List` stays one object, since programs find it by its id. */
export function objectsIn(text: string, name: string): KubeObject[] {
  return parseYaml(text, name, { lastKeyWins: true }).flatMap(({ value, line }) => {
    if (typeof value === 'object' && Object.keys(value ?? {}).length === 0) return [];
    if (!isRecord(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string')
      throw new DeriveError(`${name}:${line}: this is no object with an apiVersion and a kind; correct or remove it`);
    for (const item of unwrapLists(value)) if (isRecord(item)) settleNulls(item);
    return { metadata: {}, ...value } as unknown as KubeObject;
  });
}

/**
 * In a map of strings, the API server stores a key with no value as "". Elsewhere a null means nothing, except in the
 * body of a custom resource, whose schema decides.
 */
function settleNulls(object: Record<string, unknown>): void {
  const settle = (value: unknown, isStringMap: boolean): void => {
    if (typeof value !== 'object' || value === null) return;
    const fields = value as Record<string, unknown>;
    for (const [key, child] of Object.entries(fields)) {
      if (child !== null) settle(child, STRING_MAPS.has(key) || (key === 'selector' && object.kind === 'Service'));
      else if (isStringMap) fields[key] = '';
      else if (!Array.isArray(value)) delete fields[key];
    }
  };
  const isBuiltIn = /^[^.]*$|\.k8s\.io$/.test(groupOf(String(object.apiVersion)));
  settle(isBuiltIn ? object : object.metadata, false);
}

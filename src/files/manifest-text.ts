// Takes the Kubernetes objects out of one file's text, and notes every sign that some are missing.
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { groupOf, isKubeObject, type KubeObject } from '../kube/objects';
import type { ItemLines } from '../yaml/documents';
import { looksLikeJson, parseJsonStream } from '../yaml/json-stream';
import { parseYaml, TEMPLATE_PROBLEM } from '../yaml/parse';

export interface Manifest {
  /** It has an apiVersion and a kind. Its metadata is as yet unchecked, and may lack even a name. */
  readonly object: KubeObject;
  /** Such as `egress.yaml:12`. */
  readonly place: string;
  /** It ends a YAML file, which can be cut off at any line and still be valid. */
  readonly openEnded: boolean;
}

export interface FileContent {
  readonly manifests: Manifest[];
  readonly incomplete: string[];
  /** `nothing` is blank text or comments, and `other` is data with no named object and no list of objects. */
  holds: 'nothing' | 'other' | 'objects';
}

type Fields = Record<string, unknown>;

const API_VERSION = /^(?:[a-z\d.-]+\/)?[a-z][a-z\d-]*$/;
const KIND = /^[A-Za-z][A-Za-z\d-]*$/;
/** Groups of tools' configuration files, which have a kind and no name. */
const CONFIG_GROUP = /(^|\.)config\.k8s\.io$|^(kind\.x-k8s\.io|kubeadm\.k8s\.io|audit\.k8s\.io|skaffold)$/;

export function readManifestText(text: string, name: string): FileContent {
  const lines: ItemLines = new Map();
  const isJson = looksLikeJson(text);
  const documents = isJson ? parseJsonStream(text, name, lines) : parseYaml(text, name, { itemLines: lines });
  const content: FileContent = { manifests: [], incomplete: [], holds: documents.length > 0 ? 'other' : 'nothing' };
  const last = isJson ? undefined : documents.at(-1)?.value;

  const take = (value: unknown, outerLine: number): void => {
    const line = lines.get(value) ?? outerLine;
    const place = `${name}:${line}`;
    if (Array.isArray(value) && value.length > 0) {
      for (const item of value) take(item, line);
    } else if (isRecord(value) && isList(value, place)) {
      content.holds = 'objects';
      content.incomplete.push(...listDoubts(value, place));
      for (const item of itemsOf(value, place)) take(typed(item, value), lines.get(item) ?? line);
    } else if (hasKind(value, place)) {
      content.manifests.push({ object: value, place, openEnded: value === last });
      if (isNamed(value)) content.holds = 'objects';
      else if (value === last && !isConfig(value)) {
        content.incomplete.push(`${place}: the last object has no metadata.name, so the file may be cut off`);
      }
    } else {
      content.incomplete.push(`${place}: this is no Kubernetes object; give it an apiVersion and a kind, or remove it`);
    }
  };
  for (const { value, line } of documents) take(value, line);

  if (!isJson && content.holds === 'objects' && !text.endsWith('\n')) {
    content.incomplete.push(`${name} does not end in a newline, so it may be cut off; if it is whole, add one`);
  }
  return content;
}

/** Whether the object configures a tool, as a Kustomization or a kubeconfig does. */
export function isConfig({ apiVersion, kind }: KubeObject): boolean {
  return CONFIG_GROUP.test(groupOf(apiVersion)) || (apiVersion === 'v1' && kind === 'Config');
}

function isNamed({ metadata }: { readonly metadata?: unknown }): boolean {
  return isRecord(metadata) && (metadata.name ?? metadata.generateName) != null;
}

function isList(value: Fields, place: string): boolean {
  const { apiVersion, kind, items } = value;
  if (isNamed(value) && kind !== 'List') return false;
  if (typeof kind === 'string' && kind.endsWith('List')) return true;
  if (items === undefined) return false;
  // kubectl sorts keys, so `kind: List` is the first thing that a cut-off dump loses.
  if (apiVersion === 'v1') {
    throw new DeriveError(`${place}: there are items but no "kind: List", so the file is cut off; save it again`);
  }
  return Array.isArray(items) && items.some(isKubeObject);
}

function listDoubts({ kind, items, metadata }: Fields, place: string): string[] {
  if (isRecord(metadata) && metadata.continue) {
    return [`${place}: the list has a continue token, so it is one page of several; save it with kubectl get`];
  }
  if (items === undefined) return [`${place}: the list has no items field, so the file may be cut off`];
  return kind === undefined ? [`${place}: there are items but no "kind: List"; if the file is whole, add it`] : [];
}

function itemsOf({ items }: Fields, place: string): unknown[] {
  if (items == null || Array.isArray(items)) return items ?? [];
  throw new DeriveError(`${place}: items is not a list; start each object in it with "- "`);
}

/** The API server leaves the kind out of the items of a typed list, such as a ServiceList. */
function typed(item: unknown, { apiVersion, kind }: Fields): unknown {
  if (!isRecord(item) || typeof kind !== 'string' || kind === 'List' || (item.kind && item.apiVersion)) return item;
  return { ...item, apiVersion: item.apiVersion ?? apiVersion, kind: item.kind ?? kind.slice(0, -'List'.length) };
}

/** Throws for what is plainly meant as an object, and cannot be used as one. */
function hasKind(value: unknown, place: string): value is KubeObject {
  if (!isRecord(value)) return false;
  const { apiVersion, kind, metadata } = value;
  if (!isText(apiVersion) || !isText(kind)) {
    if (!isNamed(value) || (apiVersion ?? kind) == null) return false;
    const field = isText(kind) ? 'apiVersion' : 'kind';
    throw new DeriveError(
      `${place}: ${field} is missing or is no string; set it, or check whether the file is cut off`,
    );
  }
  if (apiVersion.includes('{{') || kind.includes('{{')) throw new DeriveError(`${place}: ${TEMPLATE_PROBLEM}`);
  if (isNamed(value) && !API_VERSION.test(apiVersion)) {
    throw new DeriveError(`${place}: apiVersion is not valid; write v1 or group/version, in lower case`);
  }
  if (isNamed(value) && !KIND.test(kind)) {
    throw new DeriveError(`${place}: kind is not valid; use only the letters A to Z, digits and "-"`);
  }
  if (apiVersion === 'v1' && kind === 'Status' && !isNamed({ metadata })) {
    throw new DeriveError(`${place}: this is an error reply from the API server; mend the request and save it again`);
  }
  if (groupOf(apiVersion) === 'meta.k8s.io') {
    throw new DeriveError(`${place}: this is a table or metadata, not whole objects; save it with kubectl get -o yaml`);
  }
  return true;
}

function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}

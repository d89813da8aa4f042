// Makes an object that a person wrote look as the API server would store it, so files and clusters give one output.
import { DeriveError } from '../errors';
import { fieldPath, isRecord, own } from '../json';
import type { Kind, Schema } from './kinds';
import { CLUSTER_ANNOTATION, isSecret, LAST_APPLIED, type KubeObject } from './objects';
import { schemaIn } from './schema/crds';

type Fields = Record<string, unknown>;

const NAMESPACE_LABEL = 'kubernetes.io/metadata.name';
const TEXT_FIELDS = ['name', 'namespace', 'uid', 'resourceVersion', 'creationTimestamp', 'deletionTimestamp'];
export const METADATA_FIELDS: ReadonlySet<string> = new Set([
  ...TEXT_FIELDS,
  ...['labels', 'annotations', 'finalizers', 'ownerReferences', 'generateName', 'generation', 'managedFields'],
  ...['selfLink', 'deletionGracePeriodSeconds'],
]);
const OWNER_FIELDS = ['apiVersion', 'kind', 'name', 'uid'];
const DATA_FIELDS = ['data', 'stringData', 'binaryData'];
const PLACEHOLDER = /\{\{|\$[{(]/;

/**
 * Leaves its argument as it is, and shares the parts that need no change. Throws a DeriveError that names the field,
 * and quotes no value, where the server could not decode the object.
 */
export function asStored<T extends KubeObject>(object: KubeObject, kind: Kind<T>, keepManagedFields = false): T {
  const { metadata, ...body } = object as unknown as Fields;
  if (kind.id === 'Secret' || kind.id === 'ConfigMap') {
    for (const key of DATA_FIELDS) if (body[key] != null) body[key] = stringMap(body[key], key);
  }
  const stored = withoutNulls(body, kind.schema ?? schemaIn(kind.crd, kind.apiVersion)) as Fields;
  stored.metadata = storedMetadata(metadata, kind, keepManagedFields);
  if (isSecret(object)) foldStringData(stored);
  return stored as unknown as T;
}

function storedMetadata(given: unknown, kind: Kind, keepManagedFields: boolean): Fields {
  if (!isRecord(given)) throw wrongType('metadata', given, 'a map');
  const { labels, annotations, managedFields, namespace, ...rest } = given;
  const metadata = withoutNulls(rest, undefined) as Fields;
  if (kind.scope === 'Namespaced') metadata.namespace = namespace === '' ? 'default' : (namespace ?? 'default');
  if (keepManagedFields && managedFields != null) metadata.managedFields = listOf(managedFields, 'managedFields');
  checkMetadata(metadata);

  const ownLabels = labels == null ? undefined : stringMap(labels, 'metadata.labels');
  for (const key in ownLabels) checkRendered(key + ownLabels[key], 'metadata.labels');
  if (kind.id === 'Namespace') metadata.labels = { ...ownLabels, [NAMESPACE_LABEL]: metadata.name };
  else if (ownLabels && Object.keys(ownLabels).length > 0) metadata.labels = ownLabels;

  if (annotations != null) {
    const kept = stringMap(annotations, 'metadata.annotations');
    delete kept[LAST_APPLIED];
    // An input is in the cluster that the files stand for, even if it has no uid to show that.
    delete kept[CLUSTER_ANNOTATION];
    if (Object.keys(kept).length > 0) metadata.annotations = kept;
  }
  return metadata;
}

function checkMetadata(metadata: Fields): void {
  if (metadata.name === undefined || metadata.name === '') throw new DeriveError('metadata.name is missing; set it');
  for (const key of TEXT_FIELDS) {
    const value = metadata[key];
    if (value !== undefined) checkRendered(textOf(value, `metadata.${key}`), `metadata.${key}`);
  }
  if (metadata.generation !== undefined && !Number.isInteger(metadata.generation)) {
    throw wrongType('metadata.generation', metadata.generation, 'a whole number');
  }
  listOf(metadata.finalizers, 'finalizers').forEach((each, i) => textOf(each, `metadata.finalizers[${i}]`));
  listOf(metadata.ownerReferences, 'ownerReferences').forEach((owner, i) => {
    const field = `metadata.ownerReferences[${i}]`;
    if (!isRecord(owner)) throw wrongType(field, owner, 'a map');
    for (const key of OWNER_FIELDS) textOf(owner[key], `${field}.${key}`);
  });
}

function checkRendered(text: string, field: string): void {
  if (PLACEHOLDER.test(text))
    throw new DeriveError(`${field} holds an unrendered template or variable; render it first`);
}

function textOf(value: unknown, field: string): string {
  if (typeof value === 'string') return value;
  throw wrongType(field, value, 'a string');
}

function listOf(value: unknown, key: string): unknown[] {
  if (value === undefined || Array.isArray(value)) return value ?? [];
  throw wrongType(`metadata.${key}`, value, 'a list');
}

/** A copy in which null is the empty string, as Go decodes it. */
function stringMap(value: unknown, field: string): Record<string, string> {
  if (!isRecord(value)) throw wrongType(field, value, 'a map');
  const copy = { ...value };
  for (const key in copy) {
    if (copy[key] === undefined) delete copy[key];
    else if (typeof copy[key] !== 'string') copy[key] = textOf(copy[key] ?? '', fieldPath(field, key));
  }
  return copy as Record<string, string>;
}

function wrongType(field: string, value: unknown, wanted: string): DeriveError {
  if (value == null) return new DeriveError(`${field} is missing; set it to ${wanted}`);
  const found = Array.isArray(value) ? 'list' : isRecord(value) ? 'map' : typeof value;
  const needsQuotes = wanted === 'a string' && typeof value !== 'object';
  return new DeriveError(`${field} is a ${found}; ${needsQuotes ? 'put it in quotes' : `make it ${wanted}`}`);
}

function foldStringData(secret: Fields): void {
  const clear = Object.entries((secret.stringData ?? {}) as Record<string, string>);
  const encoded = clear.map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
  if (encoded.length > 0) secret.data = { ...(secret.data as Fields | undefined), ...Object.fromEntries(encoded) };
  delete secret.stringData;
  secret.type ??= 'Opaque';
}

/**
 * The server drops a null field unless its schema is nullable, or it is among unknown fields that are preserved.
 * Returns the value itself when it has none to drop.
 */
function withoutNulls(value: unknown, schema: Schema | undefined): unknown {
  if (Array.isArray(value)) {
    if (!schema?.items && schema?.['x-kubernetes-preserve-unknown-fields']) return value;
    const items = value.map((item) => withoutNulls(item, schema?.items as Schema | undefined));
    return items.every((item, i) => item === value[i]) ? value : items;
  }
  if (!isRecord(value)) return value;
  let copy: Fields | undefined;
  for (const key in value) {
    const child = value[key];
    if (typeof child !== 'object') continue;
    const childSchema = schemaOfField(schema, key);
    if (!childSchema && schema?.['x-kubernetes-preserve-unknown-fields']) continue;
    if (child === null) {
      if (!childSchema?.nullable) delete (copy ??= { ...value })[key];
      continue;
    }
    const kept = withoutNulls(child, childSchema);
    if (kept !== child) (copy ??= { ...value })[key] = kept;
  }
  return copy ?? value;
}

function schemaOfField(schema: Schema | undefined, key: string): Schema | undefined {
  const found = own(schema?.properties as Fields | undefined, key) ?? schema?.additionalProperties;
  return isRecord(found) ? found : undefined;
}

import { isRecord } from '../json';

/** An entry of `metadata.ownerReferences`. */
export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
  readonly blockOwnerDeletion?: boolean;
}

/** An entry of `metadata.managedFields`. */
export interface ManagedFields {
  readonly manager?: string;
  readonly operation?: string;
  readonly time?: string;
  readonly subresource?: string;
  readonly fieldsV1?: Readonly<Record<string, unknown>>;
}

/** Names an object of a kind that is known from context. Cluster-scoped objects have no namespace. */
export interface ObjectRef {
  readonly name: string;
  readonly namespace?: string;
}

/** An object's `metadata`. Objects from files may lack the fields that the API server sets. */
export interface ObjectMeta extends ObjectRef {
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly finalizers?: readonly string[];
  readonly ownerReferences?: readonly OwnerReference[];
  readonly managedFields?: readonly ManagedFields[];
}

/** What every Kubernetes object has, as plain JSON in the form that the API server sends. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
}

/** Names an object of the output, which may be for another cluster. */
export interface OutputRef extends ObjectRef {
  /**
   * The name of its `TargetCluster`.
   * @default the cluster that the sources are in
   */
  readonly cluster?: string;
}

/** Enough of an object to say which one it is. */
export interface ObjectId extends OutputRef {
  readonly apiVersion: string;
  readonly kind: string;
}

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Names the target cluster that an object of the output is for. */
export const CLUSTER_ANNOTATION = 'cdk8s-derive/cluster';

/** The target cluster of an output object. One with a uid is live, and so is in the cluster that it was read from. */
export function clusterOf({ metadata }: KubeObject): string | undefined {
  return metadata.uid === undefined ? metadata.annotations?.[CLUSTER_ANNOTATION] : undefined;
}

/** The API group of an apiVersion: empty for the core group. */
export function groupOf(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  return slash < 0 ? '' : apiVersion.slice(0, slash);
}

/** Identifies a kind whatever its version: `Service`, `NetworkEgress.netbird.io`. */
export function groupKind(of: { readonly apiVersion: string; readonly kind: string }): string {
  const group = groupOf(of.apiVersion);
  return group ? `${of.kind}.${group}` : of.kind;
}

/** Identifies an object within its kind: `shop/web`, or `web` when it is cluster-scoped. */
export function refKey(ref: ObjectRef): string {
  return ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name;
}

export function idOf(object: KubeObject): ObjectId {
  const { apiVersion, kind, metadata } = object;
  const id = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
  const cluster = clusterOf(object);
  return cluster === undefined ? id : { ...id, cluster };
}

/** The cluster comes first because a name can hold any sign, and a kind cannot. */
export function inCluster(cluster: string | undefined, name: string): string {
  return cluster === undefined ? name : `${cluster}:${name}`;
}

/** The id of an object's kind in the store: `Service`, or `eu:Service` in a target cluster. */
export function storedKindOf(object: KubeObject): string {
  return inCluster(clusterOf(object), groupKind(object));
}

/** Identifies an object: `NetworkEgress.netbird.io/shop/web`, or `eu:Service/shop/web` in a target cluster. */
export function idKey(id: ObjectId): string {
  return inCluster(id.cluster, `${groupKind(id)}/${refKey(id)}`);
}

/** How messages, annotations and commands name an object: `Service/shop/web`, or `eu:Service/shop/web`. */
export function displayName(of: KubeObject | ObjectId): string {
  const id = 'metadata' in of ? idOf(of) : of;
  return inCluster(id.cluster, `${id.kind}/${refKey(id)}`);
}

/** Takes a `displayName` apart. */
export function parseName(name: string): { cluster?: string; kind: string; ref: string[] } {
  const [head = '', ...ref] = name.split('/');
  const colon = head.indexOf(':');
  return { cluster: colon < 0 ? undefined : head.slice(0, colon), kind: head.slice(colon + 1), ref };
}

export function isTerminating(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp != null;
}

export function withoutStatus(object: KubeObject): KubeObject {
  const { status, ...rest } = object as KubeObject & { status?: unknown };
  return rest;
}

export function isSecret(of: { readonly apiVersion: string; readonly kind: string }): boolean {
  return of.kind === 'Secret' && of.apiVersion === 'v1';
}

export function isKubeObject(value: unknown): value is KubeObject {
  return (
    isRecord(value) &&
    typeof value.apiVersion === 'string' &&
    typeof value.kind === 'string' &&
    isRecord(value.metadata) &&
    typeof value.metadata.name === 'string'
  );
}

export function withAnnotations(object: KubeObject, annotations: Readonly<Record<string, string>>): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
  };
}

/** Labels or annotations without some keys and without those that have no value, or undefined if none is left. */
export function withoutKeys(map: ObjectMeta['labels'], drop: (key: string) => boolean): ObjectMeta['labels'] {
  if (!map) return undefined;
  const keys = Object.keys(map);
  const kept = keys.filter((key) => map[key] != null && !drop(key));
  if (kept.length === 0) return undefined;
  return kept.length === keys.length ? map : (Object.fromEntries(kept.map((key) => [key, map[key]])) as typeof map);
}

export function withoutAnnotations(object: KubeObject, keys: readonly string[]): KubeObject {
  const annotations = withoutKeys(object.metadata.annotations, (key) => keys.includes(key));
  return { ...object, metadata: { ...object.metadata, annotations } };
}

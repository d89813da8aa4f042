import type { WatchSpec } from '../engine';
import { extended, isRecord } from '../json';
import { isSecret, isTerminating, LAST_APPLIED, type KubeObject } from '../kube/objects';
import { recordOwnership } from '../kube/live/ownership';
import { withinLimits } from '../kube/checks/size';
import { provenanceOf } from '../output/provenance';
import { collectionPath, type Resource } from './discovery';
import { ApiError } from './errors';
import type { Transport } from './transport';

/** An object as it arrives. In a list, one of a built-in kind has no apiVersion or kind. */
export type Item = Pick<KubeObject, 'metadata'>;

export interface Listing<T> {
  readonly objects: T[];
  /** The version from which a watch continues. */
  readonly resourceVersion: string;
}

export interface ListOptions<T> {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  /** Called page by page, so that what it drops is never all in memory. Undefined drops the whole item. */
  readonly receive: (item: Item) => T | undefined;
}

type Keeping = Pick<WatchSpec, 'managedFields' | 'patched'>;

interface Page {
  readonly metadata?: { readonly resourceVersion?: string; readonly continue?: string };
  readonly items?: readonly unknown[] | null;
}

const PAGE_SIZE = 500;
const MAX_RESTARTS = 2;

/** Lists a kind whole, or throws. When a later page expires or the server fails on it, the list starts again. */
export async function listAll<T>(
  transport: Transport,
  resource: Resource,
  options: ListOptions<T>,
): Promise<Listing<T>> {
  const { labelSelector, accept, signal, receive } = options;
  const collection = collectionPath(resource, options.namespace);
  const filter = labelSelector ? `&labelSelector=${encodeURIComponent(labelSelector)}` : '';
  let objects: T[] = [];
  let next = '';
  for (let restarts = 0; ;) {
    const path = `${collection}?limit=${PAGE_SIZE}${filter}${next && `&continue=${encodeURIComponent(next)}`}`;
    let page: Page | null;
    try {
      page = await transport.json({ method: 'GET', path, accept, signal });
    } catch (error) {
      const passing = error instanceof ApiError && (error.status === 410 || error.status >= 500);
      if (!next || !passing || restarts++ === MAX_RESTARTS) throw error;
      [objects, next] = [[], ''];
      continue;
    }
    // An empty list of metadata has null for its items.
    const items = page?.items === null ? [] : page?.items;
    if (!page?.metadata || !Array.isArray(items) || !items.every(isItem)) throw transport.unexpected(path);
    objects.push(...items.map(receive).filter((kept) => kept !== undefined));
    next = page.metadata.continue ?? '';
    if (!next) return { objects, resourceVersion: page.metadata.resourceVersion ?? '' };
  }
}

/**
 * Whether the server is at an earlier version than one that it has sent, as after etcd is restored. It would take a watch
 * from that version, and send nothing.
 */
export async function hasGoneBack(
  transport: Transport,
  collection: string,
  version: string,
  signal: AbortSignal,
): Promise<boolean> {
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
  const page = await transport.json<Page | null>({ method: 'GET', path: `${collection}?limit=1`, accept, signal });
  // Versions that are no numbers cannot be compared, and then this is false.
  return Number(page?.metadata?.resourceVersion) < Number(version);
}

export function isItem(value: unknown): value is Item {
  return isRecord(value) && isRecord(value.metadata) && typeof value.metadata.name === 'string';
}

export function withType({ apiVersion, kind }: Resource, item: Item): KubeObject {
  return extended(item, { apiVersion, kind });
}

/**
 * Takes out the bookkeeping that doubles an object's size. It is remembered for `ownershipOf` for our own output, for the
 * targets of patches, and for an object that is being deleted, where it tells who added each finalizer.
 */
export function withoutBookkeeping<T extends KubeObject>(
  item: T,
  { managedFields: keepManagedFields, patched }: Keeping = {},
): T {
  const { managedFields, annotations: all, ...metadata } = item.metadata;
  const { [LAST_APPLIED]: lastApplied, ...annotations } = all ?? {};
  const object = {
    ...item,
    metadata: extended(metadata, {
      ...(Object.keys(annotations).length > 0 && { annotations }),
      ...(keepManagedFields && managedFields && { managedFields }),
    }),
  };
  // On a Secret the annotation holds the data, so it is kept only where the data is.
  if (patched || provenanceOf(object))
    recordOwnership(object, managedFields, isSecret(item) && !('data' in item) ? undefined : lastApplied);
  else if (isTerminating(object)) recordOwnership(object, managedFields);
  return object;
}

/** What the store keeps of an item. A Secret loses its data here even if the server sent more than metadata. */
export function forStore(resource: Resource, item: Item, keeping?: Keeping): KubeObject {
  const kept = isSecret(resource) ? { metadata: item.metadata } : item;
  return withoutBookkeeping(withinLimits(withType(resource, kept)), keeping);
}

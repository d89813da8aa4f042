import { DeriveError } from '../errors';
import { groupKind, groupOf, type ObjectRef } from '../kube/objects';
import { ApiError, hasStatus } from './errors';
import type { Transport } from './transport';

/** A kind, and the version of it that is wanted. */
export interface TypeMeta {
  readonly apiVersion: string;
  readonly kind: string;
}

/** A version of a kind, as the cluster serves it. */
export interface Resource extends TypeMeta {
  readonly plural: string;
  readonly namespaced: boolean;
  readonly hasStatus: boolean;
}

interface ResourceEntry {
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

interface GroupEntry {
  readonly name: string;
  readonly versions: readonly { readonly groupVersion: string }[];
  readonly preferredVersion?: { readonly groupVersion: string };
}

/** Finds where kinds are served. A kind counts as absent only if a server that is ready says so. */
export class Discovery {
  private readonly found = new Map<string, Resource>();
  private readonly absent = new Set<string>();
  private readonly pending = new Map<string, Promise<unknown>>();

  constructor(private readonly transport: Transport) {}

  /** The wanted version where it is served, else the preferred one. Absence is never cached. */
  async resolve(type: TypeMeta): Promise<Resource | undefined> {
    return this.found.get(keyOf(type)) ?? this.refresh(type);
  }

  /** Like `resolve`, but asks the server again. */
  async refresh(type: TypeMeta): Promise<Resource | undefined> {
    const key = keyOf(type);
    let resource = await this.lookUp(type);
    if (!resource && !this.absent.has(key)) {
      await this.expectReady(`whether ${groupKind(type)} is installed`);
      resource = await this.lookUp(type);
    }
    if (resource) {
      this.found.set(key, resource);
      this.absent.delete(key);
    } else {
      this.found.delete(key);
      this.absent.add(key);
    }
    return resource;
  }

  /** Every version of a kind that is served, the preferred one first. */
  async served(type: TypeMeta): Promise<Resource[]> {
    const versions = await this.versionsOf(groupOf(type.apiVersion));
    const resources = await Promise.all(versions.map((apiVersion) => this.resourceIn(apiVersion, type.kind)));
    return resources.filter((resource) => resource !== undefined);
  }

  /** Fetches a document once for all who want it at the same time. */
  document<T>(path: string): Promise<T> {
    let document = this.pending.get(path);
    if (!document) {
      document = this.transport.json({ method: 'GET', path }).finally(() => this.pending.delete(path));
      this.pending.set(path, document);
    }
    return document as Promise<T>;
  }

  private async lookUp(type: TypeMeta): Promise<Resource | undefined> {
    // A 404 alone proves nothing: a load balancer without a backend sends it too. The list of groups decides.
    const wanted = await this.resourceIn(type.apiVersion, type.kind).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
    return wanted ?? (await this.served(type))[0];
  }

  private async versionsOf(name: string): Promise<string[]> {
    if (name === '') return ['v1'];
    const group = (await this.entries<GroupEntry>('/apis', 'groups')).find((each) => each.name === name);
    const versions = [...(group?.preferredVersion ? [group.preferredVersion] : []), ...(group?.versions ?? [])];
    return [...new Set(versions.map(({ groupVersion }) => groupVersion))];
  }

  private async resourceIn(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const entries = await this.entries<ResourceEntry>(versionPath(apiVersion), 'resources');
    const entry = entries.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!entry) return undefined;
    const hasStatus = entries.some(({ name }) => name === `${entry.name}/status`);
    return { apiVersion, kind, plural: entry.name, namespaced: entry.namespaced, hasStatus };
  }

  private async entries<T>(path: string, field: string): Promise<T[]> {
    const entries = (await this.document<Record<string, unknown> | null>(path))?.[field];
    if (!Array.isArray(entries)) throw this.transport.unexpected(path);
    return entries as T[];
  }

  /** A server that is starting answers discovery before it has loaded the CRDs. */
  async expectReady(question: string): Promise<void> {
    try {
      (await this.transport.open({ method: 'GET', path: '/readyz', accept: '*/*' })).close();
    } catch (cause) {
      // Some gateways do not pass this path on, which says nothing of the server.
      if (!(cause instanceof ApiError)) throw cause;
      if (cause.status < 500) return;
      throw new DeriveError(
        `${this.transport.server} is not ready, so it cannot tell ${question}; ` +
          'try again, or see why with "kubectl get --raw /readyz?verbose"',
        { cause },
      );
    }
  }
}

export function versionPath(apiVersion: string): string {
  return `${groupOf(apiVersion) ? '/apis' : '/api'}/${apiVersion.split('/').map(segment).join('/')}`;
}

/** Without a namespace, the path of a namespaced kind spans all of them. */
export function collectionPath(resource: Resource, namespace?: string): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${versionPath(resource.apiVersion)}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: ObjectRef): string {
  if (resource.namespaced && !namespace) {
    throw new DeriveError(`${resource.kind} ${JSON.stringify(name)} has no namespace; give it one`);
  }
  return `${collectionPath(resource, namespace)}/${segment(name)}`;
}

/** Names come from tenants, and must not lead a request to any other path. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) {
    throw new DeriveError(`${JSON.stringify(name)} cannot be a name in Kubernetes; correct the reference to it`);
  }
  return encodeURIComponent(name);
}

function keyOf({ apiVersion, kind }: TypeMeta): string {
  return `${apiVersion}/${kind}`;
}

import { DeriveError } from '../errors';
import type { Kind } from '../kube/kinds';
import { FIELD_MANAGER } from '../kube/live/managed-fields';
import { groupKind, type KubeObject, type ObjectRef } from '../kube/objects';
import { collectionPath, Discovery, objectPath, type Resource, type TypeMeta } from './discovery';
import { hasStatus } from './errors';
import { findTarget, type KubeconfigOptions } from './kubeconfig';
import { listAll, withType, type Item, type ListOptions } from './list';
import { Transport, unlessAborted, type ApiRequest, type TransportOptions } from './transport';

export type ConnectOptions = KubeconfigOptions & TransportOptions;

export interface PatchOptions {
  /** For a kind without that subresource, the object itself is patched. */
  readonly subresource?: 'status';
  /** @default FIELD_MANAGER */
  readonly fieldManager?: string;
  readonly signal?: AbortSignal;
}

/** Something that RBAC may allow. Without a namespace, it is about all of them. */
export interface Access {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** One cluster's API, in plain JSON. A refusal throws `ApiError`; any other failure, a `DeriveError`. */
export class ClusterClient {
  readonly server: string;
  readonly discovery: Discovery;

  private constructor(
    readonly transport: Transport,
    /** The namespace of the context, or of the pod. */
    readonly defaultNamespace: string,
  ) {
    this.server = transport.server;
    this.discovery = new Discovery(transport);
  }

  /** Reads the configuration. The server is not contacted until the first request. */
  static async connect(options: ConnectOptions): Promise<ClusterClient> {
    const target = await findTarget(options);
    return new ClusterClient(await Transport.create(target, options), target.namespace);
  }

  /** Aborts on `close`. */
  get closed(): AbortSignal {
    return this.transport.closed;
  }

  close(): void {
    this.transport.close();
  }

  request<T>(request: ApiRequest): Promise<T> {
    return this.transport.json(request);
  }

  async isInstalled(kind: Kind): Promise<boolean> {
    return (await this.discovery.refresh(kind)) !== undefined;
  }

  /** Undefined when the server says that there is no such object, or no such kind. */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, signal?: AbortSignal): Promise<T | undefined> {
    return this.at(kind, signal, async (resource) => {
      if (!resource) return undefined;
      try {
        return await this.request<T>({ method: 'GET', path: objectPath(resource, ref), signal });
      } catch (error) {
        if (hasStatus(error, 404) && error.objectName) return undefined;
        throw error;
      }
    });
  }

  /** All objects of a kind, and none of one that is not installed. */
  list<T extends KubeObject>(
    kind: Kind<T>,
    query: Pick<ListOptions<T>, 'namespace' | 'labelSelector'> = {},
  ): Promise<T[]> {
    return this.at(kind, undefined, async (resource) => {
      if (!resource) return [];
      const receive = (item: Item): KubeObject => withType(resource, item);
      return (await listAll(this.transport, resource, { ...query, receive })).objects as T[];
    });
  }

  create<T extends KubeObject>(kind: Kind<T>, object: T, signal?: AbortSignal): Promise<T> {
    return this.at(kind, signal, (found) => {
      const resource = found ?? this.notInstalled(kind);
      const path = `${collectionPath(resource, object.metadata.namespace ?? this.defaultNamespace)}?fieldManager=${FIELD_MANAGER}`;
      return this.request({ method: 'POST', path, body: withType(resource, object), signal });
    });
  }

  /** A JSON merge patch. With `metadata.resourceVersion` in it, a concurrent change gives a 409. */
  patch(kind: Kind, ref: ObjectRef, mergePatch: object, options: PatchOptions = {}): Promise<KubeObject> {
    const { subresource, fieldManager = FIELD_MANAGER, signal } = options;
    return this.at(kind, signal, (found) => {
      const resource = found ?? this.notInstalled(kind);
      const path = `${objectPath(resource, ref)}${subresource && resource.hasStatus ? '/status' : ''}?fieldManager=${encodeURIComponent(fieldManager)}`;
      const contentType = 'application/merge-patch+json';
      return this.request({ method: 'PATCH', path, body: mergePatch, contentType, signal });
    });
  }

  /** A server-side apply to the scale subresource. It is not forced, so a number that has changed gives a 409. */
  applyScale(workload: KubeObject, scale: KubeObject, signal?: AbortSignal): Promise<unknown> {
    return this.at(workload, signal, (found) => {
      const path = `${objectPath(found ?? this.notInstalled(workload), workload.metadata)}/scale?fieldManager=${FIELD_MANAGER}`;
      return this.request({ method: 'PATCH', path, body: scale, contentType: 'application/apply-patch+yaml', signal });
    });
  }

  async can(access: Access): Promise<boolean> {
    const review = await this.request<{ status?: { allowed?: boolean } }>({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
      body: {
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SelfSubjectAccessReview',
        spec: { resourceAttributes: access },
      },
    });
    return review.status?.allowed === true;
  }

  /** A 404 that names no object means that the path is gone, so discovery is repeated, and then the call. */
  async at<T>(
    type: TypeMeta,
    signal: AbortSignal | undefined,
    call: (resource: Resource | undefined) => Promise<T>,
  ): Promise<T> {
    const resource = await unlessAborted(this.discovery.resolve(type), signal);
    try {
      return await call(resource);
    } catch (error) {
      if (!hasStatus(error, 404) || error.objectName) throw error;
      return call(await unlessAborted(this.discovery.refresh(type), signal));
    }
  }

  private notInstalled(kind: TypeMeta): never {
    throw new DeriveError(`${this.server} does not serve ${groupKind(kind)}; install its CRD`);
  }
}

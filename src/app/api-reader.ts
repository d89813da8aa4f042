import { ClusterClient, type ConnectOptions } from '../cluster/client';
import { withoutBookkeeping } from '../cluster/list';
import { DeriveError } from '../errors';
import { isDeclaredVersion, versionNotServed, type Kind } from '../kube/kinds';
import type { KubeObject, ObjectRef } from '../kube/objects';
import { selectorText, type LabelMatcher, type LabelSelector } from '../kube/selectors';
import type { Reader } from './reader';

/** Asks the API server, and gives objects in the form in which the sidecar stores them. */
export class ApiReader implements Reader {
  private constructor(private readonly client: ClusterClient) {}

  static async connect(options: ConnectOptions): Promise<ApiReader> {
    return new ApiReader(await ClusterClient.connect(options));
  }

  async withScope(kind: Kind): Promise<Kind> {
    const resource = await this.client.discovery.resolve(kind);
    return resource ? { ...kind, scope: resource.namespaced ? 'Namespaced' : 'Cluster' } : kind;
  }

  async get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
    const object = await this.client.get(kind, ref);
    return object && received(kind, object);
  }

  async list(
    kind: Kind,
    namespace: string | undefined,
    _: LabelMatcher,
    selector?: LabelSelector,
  ): Promise<KubeObject[]> {
    const objects = await this.client.list(kind, { namespace, labelSelector: selectorText(selector) });
    return objects.map((each) => received(kind, each));
  }
}

function received(kind: Kind, object: KubeObject): KubeObject {
  if (isDeclaredVersion(kind, object)) return withoutBookkeeping(object);
  throw new DeriveError(versionNotServed(kind, object));
}

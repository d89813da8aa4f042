import { Agent, request } from 'node:https';
import type { KubeObject } from '../../src/kube/objects';
import { eventually } from './eventually';
import { parseObjects } from './upstream';

/** Tests look at whatever fields they like. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = any;

export interface Reply {
  readonly status: number;
  /** Parsed when it is JSON. */
  readonly body: Json;
}

/** A `Kind` will do, and so will an object of that kind. */
export interface KindRef {
  readonly apiVersion: string;
  readonly kind: string;
}

/** One object, several, or YAML text. */
export type Manifests = object | readonly object[] | string;

interface Resource {
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

/**
 * An administrator's client, which shares no code with the one under test. Objects are named by `ref`: `shop/web`, or
 * `web` when cluster-scoped or in `default`.
 */
export class ApiClient {
  /** It drops idle connections well before the API server does, which could be just as one is used again. */
  protected readonly agent = new Agent({ keepAlive: true, maxSockets: 16, timeout: 30_000 });
  private readonly resources = new Map<string, Resource>();

  constructor(
    /** Such as `https://127.0.0.1:12345`. */
    readonly server: string,
    readonly token: string,
    /** The PEM text that verifies the server. */
    readonly ca: string,
  ) {}

  /** Resolves whatever the status. A PATCH is a merge patch unless `contentType` says otherwise. */
  request(method: string, path: string, body?: unknown, contentType?: string): Promise<Reply> {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.token}`,
      'content-type': contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : 'application/json'),
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'harness',
    };
    return new Promise((resolve, reject) => {
      const outgoing = request(this.server + path, { method, headers, agent: this.agent, ca: this.ca }, (response) => {
        let text = '';
        response.setEncoding('utf8').on('data', (chunk: string) => (text += chunk));
        response.on('error', reject).on('end', () => {
          const isJson = response.headers['content-type']?.includes('json');
          resolve({ status: response.statusCode ?? 0, body: isJson ? JSON.parse(text) : text });
        });
      });
      outgoing.on('error', reject).end(payload);
    });
  }

  /** Server-side apply, in order. Returns the live objects, once any CRD among them is served. */
  async apply(manifests: Manifests, fieldManager = 'harness'): Promise<Json[]> {
    const live = [];
    for (const object of objectsOf(manifests)) {
      const { name, namespace } = object.metadata;
      const path = await this.pathOf(object, namespace ?? 'default', name);
      const query = `?force=true&fieldManager=${fieldManager}`;
      live.push(await this.demand('PATCH', path + query, object, 'application/apply-patch+yaml'));
    }
    for (const object of live) if (object.kind === 'CustomResourceDefinition') await this.untilServed(object);
    return live;
  }

  /** Returns the live object. Unlike the API server, it keeps a `status`, so that a test can stand in for a controller. */
  async create(object: Json): Promise<Json> {
    const collection = await this.pathOf(object, object.metadata.namespace ?? 'default');
    const live = await this.demand('POST', collection, object);
    if (live.kind === 'CustomResourceDefinition') await this.untilServed(live);
    else if (object.status && !live.status) {
      return this.demand('PATCH', `${collection}/${live.metadata.name}/status`, { status: object.status });
    }
    return live;
  }

  /** Makes those of the namespaces that do not exist yet. */
  async createNamespaces(...names: string[]): Promise<void> {
    await this.apply(names.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })));
  }

  /** Undefined when there is no such object. */
  async get(kind: KindRef, ref: string): Promise<Json> {
    const path = await this.pathOfRef(kind, ref);
    const reply = await this.request('GET', path);
    return reply.status === 404 ? undefined : bodyOf(reply, `GET ${path}`);
  }

  async list(kind: KindRef, options: { namespace?: string; labelSelector?: string } = {}): Promise<Json[]> {
    const query = `?labelSelector=${encodeURIComponent(options.labelSelector ?? '')}`;
    const { items } = await this.demand('GET', (await this.pathOf(kind, options.namespace)) + query);
    return items.map((item: object) => ({ apiVersion: kind.apiVersion, kind: kind.kind, ...item }));
  }

  /** A merge patch, or a JSON patch when it is an array. */
  async patch(kind: KindRef, ref: string, patch: object, subresource?: 'status'): Promise<Json> {
    const path = (await this.pathOfRef(kind, ref)) + (subresource ? `/${subresource}` : '');
    return this.demand('PATCH', path, patch, Array.isArray(patch) ? 'application/json-patch+json' : undefined);
  }

  /** Does not wait for finalizers. An object that is already gone is no error. */
  async delete(kind: KindRef, ref: string, propagationPolicy = 'Background'): Promise<void> {
    const path = await this.pathOfRef(kind, ref);
    const reply = await this.request('DELETE', path, { propagationPolicy });
    if (reply.status !== 404) bodyOf(reply, `DELETE ${path}`);
  }

  /** The URL path of a collection, or of one object in it. */
  async pathOf(kind: KindRef, namespace?: string, name?: string): Promise<string> {
    const base = `/${kind.apiVersion.includes('/') ? 'apis' : 'api'}/${kind.apiVersion}`;
    const key = `${base}/${kind.kind}`;
    if (!this.resources.has(key)) {
      const served: Resource[] = (await this.demand('GET', base)).resources;
      for (const each of served) if (!each.name.includes('/')) this.resources.set(`${base}/${each.kind}`, each);
    }
    const resource = this.resources.get(key);
    if (!resource) throw new Error(`the cluster does not serve ${kind.kind} in ${kind.apiVersion}`);
    const scope = resource.namespaced && namespace ? `/namespaces/${namespace}` : '';
    return `${base}${scope}/${resource.name}${name ? `/${encodeURIComponent(name)}` : ''}`;
  }

  /** The body of a request that has to succeed. */
  protected async demand(method: string, path: string, body?: unknown, contentType?: string): Promise<Json> {
    return bodyOf(await this.request(method, path, body, contentType), `${method} ${path}`);
  }

  private pathOfRef(kind: KindRef, ref: string): Promise<string> {
    const slash = ref.indexOf('/');
    return this.pathOf(kind, slash < 0 ? 'default' : ref.slice(0, slash), ref.slice(slash + 1));
  }

  private async untilServed({ spec }: Json): Promise<void> {
    const version = spec.versions.find((each: Json) => each.served).name;
    const kind = { apiVersion: `${spec.group}/${version}`, kind: spec.names.kind };
    this.resources.delete(`/apis/${kind.apiVersion}/${kind.kind}`);
    await eventually(() => this.pathOf(kind), { intervalMs: 25 });
  }
}

function objectsOf(manifests: Manifests): KubeObject[] {
  return typeof manifests === 'string' ? parseObjects(manifests) : ([manifests].flat() as KubeObject[]);
}

function bodyOf({ status, body }: Reply, what: string): Json {
  if (status >= 300) throw new Error(`${what}: ${status} ${body?.message ?? body}`);
  return body;
}

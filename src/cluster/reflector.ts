import type { WatchSpec } from '../engine';
import { DeriveError, messageOf } from '../errors';
import { UnreachableError, type Reply } from '../http/client';
import { scopeHint } from '../kube/kinds';
import { groupOf, isSecret, type KubeObject, type ObjectRef } from '../kube/objects';
import type { KindState } from '../kube/store';
import type { Log } from '../log';
import { Backoff, sleep } from '../time';
import type { ClusterClient } from './client';
import { collectionPath, type Resource } from './discovery';
import { ApiError, hasStatus, remedyFor } from './errors';
import { forStore, hasGoneBack, listAll, type Item, type Listing } from './list';
import type { SchemaCache } from './schemas';
import { unlessAborted } from './transport';
import { watchEvents } from './watch-stream';

export interface WatchTimings {
  /** The server is asked to end each watch within this time, which also has it check our rights again. */
  readonly watchMs: number;
  /** A watch that outlives its time by this much has gone silent. */
  readonly graceMs: number;
  /** How long a kind may be out of contact before it is unreadable. */
  readonly patienceMs: number;
  /** How often to look for a missing CRD or permission. */
  readonly pollMs: number;
  readonly minBackoffMs: number;
  readonly maxBackoffMs: number;
}

export interface ReflectorContext {
  readonly client: ClusterClient;
  readonly schemas: SchemaCache;
  readonly timings: WatchTimings;
  readonly log: Log;
  /** Set for a target cluster. */
  readonly cluster?: string;
  /** Cuts each object down to what is worth keeping. */
  readonly trim?: (object: KubeObject) => KubeObject;
  /** Throws unless the server is still the cluster that was first read. */
  readonly expectOrigin: () => Promise<void>;
}

/** An object, or only its `refKey`. */
export type Sifted = KubeObject | string;

/** Takes what a reflector reads. */
export interface ReflectorSink {
  readonly state: KindState;
  /** What a list is to keep of an object, if anything. */
  sift(object: KubeObject): Sifted | undefined;
  /** Takes a complete list. */
  replace(sifted: readonly Sifted[], state: KindState): void;
  fail(reason: string): void;
  put(object: KubeObject): void;
  delete(ref: ObjectRef): void;
}

/** The point up to which a kind has been read. */
interface Position {
  readonly resource: Resource;
  resourceVersion: string;
}

/** A watch that ends sooner did not work, even if it ended without an error. */
const SHORT_WATCH_MS = 900;

/** Keeps a copy of one kind, or of one namespace of it, equal to the cluster's. When it cannot, it marks the copy unreadable. */
export class Reflector {
  /** When the server last answered about this kind, by `performance.now()`. */
  lastContact = performance.now();
  /** Unset when only a new list can be trusted. */
  private position?: Position;
  /** A watch that was refused. It is tried again before the next list, which costs far more. */
  private refusedWatch?: Position;
  private outage?: { readonly timer: NodeJS.Timeout; reason: string };

  constructor(
    readonly watchSpec: WatchSpec,
    private readonly sink: ReflectorSink,
    private readonly context: ReflectorContext,
    /** Whether another reflector is looking for the kind's missing CRD, so that this one need not. */
    private readonly isAwaited: () => boolean,
  ) {}

  /** Lists the kind once. A failure becomes its state in the store. */
  async read(): Promise<void> {
    try {
      const resource = await this.discover();
      if (resource) this.accept(resource, await this.list(resource));
    } catch (error) {
      // Whoever has closed the connection knows better why.
      if (this.context.client.closed.aborted) return;
      this.context.log.debug(messageOf(error), { kind: this.watchSpec.kind.id });
      this.markUnreadable(this.reasonFor(error));
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const { pollMs, minBackoffMs, maxBackoffMs } = this.context.timings;
    const backoff = new Backoff({ minMs: minBackoffMs, maxMs: maxBackoffMs });
    while (!signal.aborted) {
      if (this.sink.state.state === 'not-installed' && this.isAwaited()) {
        this.inContact();
        await sleep(pollMs, signal);
        continue;
      }
      try {
        await unlessAborted(this.context.expectOrigin(), signal);
        const resource = await this.discover(signal);
        if (!resource) await sleep(pollMs, signal);
        else if (await this.follow(resource, signal)) backoff.reset();
        else await sleep(backoff.next(), signal);
      } catch (error) {
        if (signal.aborted) break;
        this.fail(error);
        await sleep(hasStatus(error, 401, 403) ? pollMs : backoff.next(), signal);
      }
    }
    this.endOutage();
  }

  /** Asks anew each time: the server ends a kind's watches when its CRD changes or goes. */
  private async discover(signal?: AbortSignal): Promise<Resource | undefined> {
    const { client, schemas } = this.context;
    const { kind, schema } = this.watchSpec;
    const resource = await unlessAborted(client.discovery.refresh(kind), signal);
    if (resource?.apiVersion !== this.position?.resource.apiVersion) this.position = undefined;
    if (resource && kind.assumesScope && !resource.namespaced && kind.scope === 'Namespaced')
      throw new DeriveError(`${kind.id} is cluster-scoped; ${scopeHint(kind)}`);
    if (resource) return resource;
    if (schema) schemas.markNotInstalled(kind);
    this.sink.replace([], { state: 'not-installed' });
    this.inContact();
    return undefined;
  }

  private async list(resource: Resource, signal?: AbortSignal): Promise<Listing<Sifted>> {
    const { client, schemas } = this.context;
    const { kind, namespace, schema } = this.watchSpec;
    const [listing] = await Promise.all([
      listAll(client.transport, resource, {
        namespace,
        signal,
        accept: acceptFor(resource, 'PartialObjectMetadataList'),
        receive: (item) => this.sink.sift(this.receive(resource, item)),
      }).catch((error: unknown) => this.explainDenial(error, resource)),
      schema && unlessAborted(schemas.prefetch(kind, signal), signal),
    ]);
    return listing;
  }

  private receive(resource: Resource, item: Item): KubeObject {
    const object = forStore(resource, item, this.watchSpec);
    return this.context.trim?.(object) ?? object;
  }

  private accept(resource: Resource, { objects, resourceVersion }: Listing<Sifted>): Position {
    const { log } = this.context;
    const { id } = this.watchSpec.kind;
    if (this.sink.state.state !== 'known') log.info('The kind can be read now', { kind: id });
    this.sink.replace(objects, { state: 'known' });
    this.inContact();
    return (this.position = { resource, resourceVersion });
  }

  /** Follows one watch to its end. Returns false if it ended too soon to count as working. */
  private async follow(resource: Resource, signal: AbortSignal): Promise<boolean> {
    const [reply, position] = await this.connect(resource, signal);
    const opened = performance.now();
    const start = position.resourceVersion;
    try {
      for await (const event of watchEvents(reply.body)) {
        if (event.type === 'DELETED') this.sink.delete(event.object.metadata);
        else if (event.type !== 'BOOKMARK') this.sink.put(this.receive(resource, event.object));
        position.resourceVersion = event.resourceVersion;
        this.inContact();
      }
    } catch (error) {
      // After a broken connection the watch can resume. Any other failure may have lost an event, so list again.
      if (!(error instanceof UnreachableError) || error.timedOut) this.position = undefined;
      throw error;
    } finally {
      reply.close();
    }
    const lasted = performance.now() - opened >= SHORT_WATCH_MS;
    if (!lasted && position.resourceVersion === start) this.position = undefined;
    return lasted;
  }

  private async connect(resource: Resource, signal: AbortSignal): Promise<[Reply, Position]> {
    await this.checkPosition(resource, signal);
    const { position, refusedWatch } = this;
    if (position) {
      const reply = await this.open(position, signal);
      if (this.position) {
        this.inContact();
        return [reply, position];
      }
      // The kind was marked unreadable while this request was under way.
      reply.close();
    }
    if (refusedWatch) (await this.open(refusedWatch, signal)).close();
    const listing = await this.list(resource, signal);
    // The list is accepted only once its watch is open, or a kind that may be listed but not watched would flap.
    const reply = await this.open({ resource, resourceVersion: listing.resourceVersion }, signal);
    return [reply, this.accept(resource, listing)];
  }

  private async checkPosition(resource: Resource, signal: AbortSignal): Promise<void> {
    const { client, log } = this.context;
    const { kind, namespace } = this.watchSpec;
    if (!this.position) return;
    const asked = hasGoneBack(
      client.transport,
      collectionPath(resource, namespace),
      this.position.resourceVersion,
      signal,
    );
    if (!(await asked.catch((error: unknown) => this.explainDenial(error, resource)))) return;
    log.warn('The cluster has gone back to an earlier state; listing again', { kind: kind.id });
    this.position = undefined;
  }

  private async open(position: Position, signal: AbortSignal): Promise<Reply> {
    const { client, timings } = this.context;
    const { resource, resourceVersion } = position;
    const seconds = Math.ceil((timings.watchMs * (0.75 + Math.random() / 4)) / 1000);
    const path =
      `${collectionPath(resource, this.watchSpec.namespace)}?watch=true&allowWatchBookmarks=true` +
      `&timeoutSeconds=${seconds}&resourceVersion=${encodeURIComponent(resourceVersion)}`;
    const request = { method: 'GET', path, accept: acceptFor(resource, 'PartialObjectMetadata'), signal };
    this.refusedWatch = undefined;
    try {
      return await client.transport.open(request, timings.watchMs + timings.graceMs);
    } catch (error) {
      if (error instanceof ApiError) this.position = undefined;
      if (hasStatus(error, 403)) this.refusedWatch = position;
      return this.explainDenial(error, resource);
    }
  }

  /** Rethrows the error. For a missing permission, the message says what to grant. */
  private explainDenial(error: unknown, resource: Resource): never {
    if (!hasStatus(error, 403)) throw error;
    const group = groupOf(resource.apiVersion);
    const where =
      resource.namespaced && this.watchSpec.namespace ? `in namespace ${this.watchSpec.namespace}` : 'cluster-wide';
    throw new Denied(error, `grant get, list and watch on ${resource.plural}${group && `.${group}`} ${where}`);
  }

  private fail(error: unknown): void {
    const { log, timings } = this.context;
    const { id } = this.watchSpec.kind;
    const reason = this.reasonFor(error);
    const unreadable = this.sink.state.state === 'unreadable';
    log.debug(messageOf(error), { kind: id });
    if (hasStatus(error, 401, 403) || unreadable) this.markUnreadable(reason);
    else if (this.outage) this.outage.reason = reason;
    else {
      const outage = { reason, timer: setTimeout(() => this.markUnreadable(outage.reason), timings.patienceMs) };
      this.outage = outage;
    }
  }

  private markUnreadable(reason: string): void {
    const { log } = this.context;
    const { id } = this.watchSpec.kind;
    const before = this.sink.state;
    if (before.state !== 'unreadable' || before.reason !== reason) log.warn(reason, { kind: id });
    this.sink.fail(reason);
    this.position = undefined;
    this.endOutage();
  }

  /** The reason ends up in status, so it leaves out the server's own words, which can differ on every try. */
  private reasonFor(error: unknown): string {
    const { cluster } = this.context;
    const prefix = `${this.watchSpec.kind.id} cannot be read${cluster ? ` in the cluster ${cluster}` : ''}`;
    if (!(error instanceof ApiError)) return `${prefix}: ${messageOf(error)}`;
    const remedy = error instanceof Denied ? error.remedy : (remedyFor(error.status) ?? 'try it with kubectl');
    return `${prefix}: ${this.context.client.server} answered ${`${error.status} ${error.reason}`.trim()}; ${remedy}`;
  }

  private inContact(): void {
    this.lastContact = performance.now();
    this.endOutage();
  }

  private endOutage(): void {
    clearTimeout(this.outage?.timer);
    this.outage = undefined;
  }
}

/** A 403 on the kind itself, rather than on discovery. */
class Denied extends ApiError {
  constructor(
    refusal: ApiError,
    readonly remedy: string,
  ) {
    super('Reading', refusal);
  }
}

function acceptFor(resource: Resource, metadataKind: string): string | undefined {
  return isSecret(resource) ? `application/json;as=${metadataKind};g=meta.k8s.io;v=v1` : undefined;
}

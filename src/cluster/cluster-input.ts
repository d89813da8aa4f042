import { Mutex, Semaphore } from 'async-mutex';
import { setMaxListeners } from 'node:events';
import type { Input, WatchSpec } from '../engine';
import { DeriveError, messageOf } from '../errors';
import { Namespace, Secret } from '../kube/core';
import type { Schema } from '../kube/kinds';
import { dnsLabelProblem, dnsSubdomainProblem } from '../kube/names';
import { groupKind, refKey, type KubeObject, type ObjectId, type ObjectRef } from '../kube/objects';
import { ObjectStore } from '../kube/store';
import { silentLog, type Log } from '../log';
import { sleep } from '../time';
import { ClusterCapabilities } from './capabilities';
import type { ClusterClient } from './client';
import { collectionPath, type Resource } from './discovery';
import { dryRun } from './dry-run';
import { hasStatus } from './errors';
import { KindWatch } from './kind-watch';
import { withoutBookkeeping, type Item } from './list';
import type { ReflectorContext, WatchTimings } from './reflector';
import { SchemaCache } from './schemas';
import type { TargetReader } from './target-reader';
import { unlessAborted } from './transport';
import { serverVersion } from './version';

export interface Timings extends WatchTimings {
  /** How often to look for upgraded CRDs, and for an upgrade of Kubernetes. */
  readonly schemaRefreshMs: number;
}

export interface ClusterInputOptions extends Pick<ReflectorContext, 'trim'> {
  /** Offer `dryRun`, which needs the rights to write. */
  readonly serverDryRun?: boolean;
  readonly log?: Log;
  readonly timings?: Partial<Timings>;
  /** Set for a target cluster: the store to fill, and the origin that it has had so far. */
  readonly target?: { readonly name: string; readonly store: ObjectStore; readonly origin?: string };
}

export const DEFAULT_TIMINGS: Timings = {
  watchMs: 60_000,
  graceMs: 10_000,
  patienceMs: 30_000,
  pollMs: 3000,
  minBackoffMs: 200,
  maxBackoffMs: 10_000,
  schemaRefreshMs: 30_000,
};

/** For Secrets and dry runs together, of which one round can ask for thousands. */
const MAX_CONCURRENT_REQUESTS = 8;

/** A cluster as the engine's input: read once, and then kept current by `watch`. */
export class ClusterInput implements Input {
  readonly store: ObjectStore;
  /** To be filled before an engine gets this input. They are watched and caught up along with it. */
  readonly targets = new Map<string, TargetReader>();
  kubernetesVersion?: string;
  readonly capabilities: ClusterCapabilities;
  readonly dryRun?: (object: KubeObject) => Promise<string | undefined>;
  private readonly log: Log;
  private readonly timings: Timings;
  private readonly schemas: SchemaCache;
  private readonly watches: readonly KindWatch[];
  private readonly requests = new Semaphore(MAX_CONCURRENT_REQUESTS);
  /** Held by the watches while they run, and by `catchUp`, so that no old event is put on top of a new list. */
  private readonly reading = new Mutex();
  private interruption = new AbortController();

  private constructor(
    private readonly client: ClusterClient,
    readonly origin: string,
    watchSpecs: readonly WatchSpec[],
    private readonly options: ClusterInputOptions,
  ) {
    this.store = options.target?.store ?? new ObjectStore();
    this.log = options.log ?? silentLog;
    this.timings = { ...DEFAULT_TIMINGS, ...options.timings };
    this.schemas = new SchemaCache(client.discovery, this.log);
    this.capabilities = new ClusterCapabilities(client, () => this.store.onChange?.());
    const { store, schemas, timings, log } = this;
    const context = {
      client,
      store,
      schemas,
      timings,
      log,
      cluster: options.target?.name,
      trim: options.trim,
      expectOrigin: () => this.expectOrigin(),
      isSetAside: (source: string) => this.isSetAside(source),
      lacksNamespace: (name: string) =>
        store.stateOf(Namespace.id).state === 'known' && !store.objects(Namespace.id).has(name),
    };
    this.watches = mergeWatchSpecs(watchSpecs).flatMap(({ views = [], ...watchSpec }) => [
      new KindWatch(watchSpec, context),
      ...views.map(
        (kind) => new KindWatch({ ...watchSpec, kind, schema: false }, { ...context, store: store.addView(kind) }),
      ),
    ]);
    const narrowed = this.watches.filter(({ watchSpec }) => watchSpec.narrowing);
    store.omits = (kindId, where) => narrowed.some((each) => each.watchSpec.kind.id === kindId && each.omits(where));
    store.gapsOf = (kindId) =>
      new Map(narrowed.flatMap(({ watchSpec, gaps }) => (watchSpec.kind.id === kindId ? [...gaps] : [])));
    if (options.serverDryRun)
      this.dryRun = (object) =>
        this.requests.runExclusive(() => dryRun(client, object, store.get(groupKind(object), object.metadata)));
  }

  /** Throws when it cannot tell which cluster this is. A kind that cannot be read is marked so in the store. */
  static async read(
    client: ClusterClient,
    watchSpecs: readonly WatchSpec[],
    options: ClusterInputOptions = {},
  ): Promise<ClusterInput> {
    const input = await ClusterInput.open(client, watchSpecs, options);
    await input.load();
    return input;
  }

  /** The first half of `read`, which only finds out which cluster this is. */
  static async open(
    client: ClusterClient,
    watchSpecs: readonly WatchSpec[],
    options: ClusterInputOptions,
  ): Promise<ClusterInput> {
    const known = options.target?.origin;
    const input = new ClusterInput(client, known ?? (await readOrigin(client)), watchSpecs, options);
    if (known) await input.expectOrigin();
    return input;
  }

  async load(): Promise<void> {
    await Promise.all([this.readVersion(), this.readKinds()]);
  }

  async widen(kindId: string, where: Partial<ObjectRef>): Promise<void> {
    const watches = this.watches.filter(({ watchSpec }) => watchSpec.kind.id === kindId);
    await Promise.all(watches.map((each) => each.widen(where)));
  }

  async secret(ref: ObjectRef): Promise<KubeObject | undefined> {
    // No Secret can have such a name.
    if (dnsSubdomainProblem(ref.name) ?? dnsLabelProblem(ref.namespace ?? '')) return undefined;
    try {
      const secret = await this.requests.runExclusive(() => this.client.get(Secret, ref));
      return secret && withoutBookkeeping(secret);
    } catch (cause) {
      if (!hasStatus(cause, 403)) throw cause;
      const remedy = `grant get on secrets in namespace ${ref.namespace}`;
      throw new DeriveError(`Secret/${refKey(ref)} cannot be read; ${remedy}`, { cause });
    }
  }

  /** It asks with a list, for which the sidecar has the right already. */
  isCurrent(id: ObjectId): Promise<boolean> {
    const selector = encodeURIComponent(`metadata.name=${id.name.replace(/[\\,=]/g, '\\$&')}`);
    const ask = async (resource: Resource | undefined): Promise<boolean> => {
      if (!resource) return false;
      const path = `${collectionPath(resource, id.namespace)}?fieldSelector=${selector}`;
      const { items } = await this.client.request<{ items?: Item[] }>({ method: 'GET', path });
      return items?.[0]?.metadata.resourceVersion === this.store.get(groupKind(id), id)?.metadata.resourceVersion;
    };
    return this.requests.runExclusive(() => this.client.at(id, undefined, ask));
  }

  schema(apiVersion: string, kind: string): Schema | 'not-served' | undefined {
    return this.schemas.get(apiVersion, kind);
  }

  /** Keeps the store and the schemas current until `signal` aborts. No fault of the cluster makes it reject. */
  async watch(signal: AbortSignal): Promise<void> {
    // Each kind adds a listener, and Node would warn of a leak at the eleventh.
    setMaxListeners(0, signal);
    const targets = Array.from(this.targets.values(), (target) => target.watch());
    await Promise.all([this.follow(signal), this.refreshSchemas(signal), ...targets]);
  }

  /** Lists every kind again. A watch can be far behind without showing it. */
  async catchUp(): Promise<void> {
    await this.expectOrigin();
    const listed = this.reading.runExclusive(async () => {
      this.interruption = new AbortController();
      await this.readKinds();
    });
    this.interruption.abort();
    await Promise.all([listed, ...Array.from(this.targets.values(), (target) => target.catchUp())]);
  }

  /** Seconds since each kind's last sign of life, by `Kind.id`. On a quiet kind, up to a minute is normal. */
  staleness(): Map<string, number> {
    const now = performance.now();
    const own = this.watches.flatMap(({ watchSpec, lastContact }): [string, number][] =>
      lastContact === undefined ? [] : [[watchSpec.kind.id, (now - lastContact) / 1000]],
    );
    return new Map([...own, ...[...this.targets.values()].flatMap((target) => target.staleness())]);
  }

  /** A cluster that is rebuilt at the same address starts empty. That must not be read as a mass deletion. */
  async expectOrigin(): Promise<void> {
    if ((await readOrigin(this.client)) === this.origin) return;
    throw new DeriveError(
      `${this.client.server} is now another cluster, since kube-system has a new uid; ` +
        `finish any restore, ${this.options.target ? '' : 'run "cdk8s-derive rebind", '}and restart`,
    );
  }

  /** Namespaces tell what a refused list means, and what is kept of derived objects depends on their sources. */
  private async readKinds(): Promise<void> {
    const stageOf = ({ watchSpec: { narrowing, schema } }: KindWatch): number =>
      !narrowing ? 0 : narrowing.followsSources && schema ? 2 : 1;
    for (const stage of [0, 1, 2])
      await Promise.all(this.watches.filter((each) => stageOf(each) === stage).map((each) => each.read()));
  }

  private isSetAside(source: string): boolean {
    const [kind, ...ref] = source.split('/');
    const [name = '', namespace] = ref.reverse();
    return this.watches.some((each) => each.watchSpec.kind.kind === kind && each.hasSetAside({ namespace, name }));
  }

  /** Runs the watches, and starts them again after each `catchUp`. */
  private async follow(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      await this.reading.runExclusive(() => {
        const signal = AbortSignal.any([stop, this.interruption.signal]);
        setMaxListeners(0, signal);
        return Promise.all(this.watches.map((each) => each.run(signal)));
      });
    }
  }

  private async refreshSchemas(signal: AbortSignal): Promise<void> {
    const kinds = this.watches.filter(({ watchSpec }) => watchSpec.schema).map(({ watchSpec }) => watchSpec.kind);
    for (;;) {
      await sleep(this.timings.schemaRefreshMs, signal);
      if (signal.aborted) return;
      const refreshes = kinds.map(async (kind) => {
        try {
          if (!(await unlessAborted(this.schemas.refresh(kind), signal))) return;
          this.log.info('The schema of a kind changed', { kind: kind.id });
          this.store.onChange?.();
        } catch (error) {
          this.log.debug(`The schema could not be refreshed: ${messageOf(error)}`, { kind: kind.id });
        }
      });
      const capabilities = unlessAborted(this.capabilities.refresh(), signal).catch(() => undefined);
      await Promise.all([...refreshes, this.readVersion(signal), capabilities]);
    }
  }

  private async readVersion(signal?: AbortSignal): Promise<void> {
    try {
      const before = this.kubernetesVersion;
      this.kubernetesVersion = await unlessAborted(serverVersion(this.client), signal);
      if (this.kubernetesVersion !== before) this.store.onChange?.();
    } catch (error) {
      this.log.debug(`The version of Kubernetes could not be read: ${messageOf(error)}`);
    }
  }
}

export async function readOrigin(client: ClusterClient): Promise<string> {
  const path = '/api/v1/namespaces/kube-system';
  try {
    const uid = (await client.discovery.document<Partial<Item> | null>(path))?.metadata?.uid;
    if (!uid) throw client.transport.unexpected(path);
    return uid;
  } catch (cause) {
    if (!hasStatus(cause, 403)) throw cause;
    throw new DeriveError(
      `${client.server} does not let this account read the namespace kube-system, whose uid tells one cluster from ` +
        'another; grant get on namespaces',
      { cause },
    );
  }
}

/** The store has one table for each kind, so several watch specs for a kind become one that covers them all. */
function mergeWatchSpecs(watchSpecs: readonly WatchSpec[]): WatchSpec[] {
  const merged = new Map<string, WatchSpec>();
  for (const watchSpec of watchSpecs) {
    const first = merged.get(watchSpec.kind.id) ?? watchSpec;
    merged.set(watchSpec.kind.id, {
      kind: first.kind,
      views: first.views ?? watchSpec.views,
      namespace: first.namespace === watchSpec.namespace ? watchSpec.namespace : undefined,
      narrowing: first === watchSpec ? watchSpec.narrowing : undefined,
      schema: first.schema || watchSpec.schema,
      patched: first.patched || watchSpec.patched,
      managedFields: first.managedFields || watchSpec.managedFields,
    });
  }
  return [...merged.values()];
}

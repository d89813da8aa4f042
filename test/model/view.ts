// What one process knows of the cluster. Each kind has a watch of its own, which can lag, be refused, or cover only a scope.
import { withoutBookkeeping } from '../../src/cluster/list';
import type { WatchSpec } from '../../src/engine';
import { displayName, groupKind, idKey, isTerminating } from '../../src/kube/objects';
import { ObjectStore } from '../../src/kube/store';
import type { MemoryCluster } from '../../src/testing/memory-cluster';
import { asWatched } from '../../src/testing/memory-input';
import type { Json } from '../support/api-client';

const STRICT = {
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
  properties: {
    data: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties: { value: { enum: ['1', '3'] } } },
  },
};

/** A cluster's API server, as all processes find it. */
export class Server {
  /** Every change so far, as a watch would deliver them. */
  readonly events: { kind: string; object: Json; isGone: boolean }[] = [];
  readonly forbiddenKinds = new Set<string>();
  /** Where a sidecar with a scope has lost its Role. */
  readonly forbiddenNamespaces = new Set<string>();
  /** Whether the schema of ConfigMaps refuses the value "2". */
  isStrict = false;

  constructor(readonly cluster: MemoryCluster) {
    cluster.watchers.push((before, after) => {
      const object = after ?? before;
      this.events.push({ kind: groupKind(object), object: watched(object), isGone: !after });
    });
  }
}

interface Watch {
  readonly narrowing: WatchSpec['narrowing'];
  /** The namespaces that lookups have added. Undefined stands for all. */
  readonly added: Set<string | undefined>;
  gaps: Map<string, string>;
  /** How many of the server's events it has had. */
  at: number;
}

export class View {
  /** That of the target cluster `eu`, if it is read. */
  target?: View;
  /** The names of the sources whose deletion it has seen, or has found under way. */
  readonly deletions = new Set<string>();
  /** The kinds whose events are not arriving, which nothing shows. */
  readonly lagging = new Set<string>();
  /** The uids and names of the objects that it has seen with the finalizer `orphan`. */
  readonly orphanDeletions = new Set<string>();
  private readonly watches = new Map<string, Watch>();

  /** With `like`, it has what that view has, in the opposite order and with no history. */
  constructor(
    private readonly server: Server,
    private readonly watchSpecs: readonly WatchSpec[],
    private readonly like?: View,
    readonly store = new ObjectStore(),
  ) {
    const { watches } = this;
    for (const { kind, narrowing } of watchSpecs) {
      const { added = [], gaps = new Map(), at = 0 } = like?.watches.get(kind.id) ?? {};
      watches.set(kind.id, { narrowing, added: new Set(added), gaps, at });
      if (like?.canRead(kind.id)) store.replace(kind.id, [...like.store.objects(kind.id).values()].reverse());
      if (like) store.setState(kind.id, like.store.stateOf(kind.id));
    }
    store.gapsOf = (kind) => watches.get(kind)?.gaps ?? new Map();
    store.omits = (kind, { namespace }) => watches.has(kind) && this.canRead(kind) && !this.holds(kind, namespace);
    if (!like) this.list();
  }

  /** Whether it has the cluster as it is, as far as it may read. */
  get isCurrent(): boolean {
    return ![...this.lagging].some((kind) => this.isBehindOn(kind));
  }

  isBehindOn(kind: string): boolean {
    const missed = this.lagging.has(kind) ? this.server.events.slice(this.watches.get(kind)?.at) : [];
    return missed.some((each) => each.kind === kind);
  }

  get hasGaps(): boolean {
    return [...this.watches].some(([kind, { gaps }]) => gaps.size > 0 || !this.canRead(kind));
  }

  copy(): View {
    const { server, watchSpecs, target } = this;
    const copy = new View(server, watchSpecs, this);
    return target ? copy.reading(target.server, target.watchSpecs, target) : copy;
  }

  reading(eu: Server, watchSpecs: readonly WatchSpec[], like?: View): this {
    this.target = new View(eu, watchSpecs, like, this.store.addCluster('eu'));
    return this;
  }

  /** Delivers the events of the kinds that do not lag. A kind is listed again when the rights to it change. */
  watch(): void {
    const { events, forbiddenKinds } = this.server;
    this.target?.watch();
    for (const [kind, watch] of this.watches) {
      const hasSameGaps = [...watch.gaps.keys()].join() === [...this.gapsNow(watch).keys()].join();
      if (forbiddenKinds.has(kind) || !this.canRead(kind) || !hasSameGaps) this.list([kind]);
      if (this.lagging.has(kind)) continue;
      for (; watch.at < events.length; watch.at++) {
        const { kind: its, object, isGone } = events[watch.at];
        if (its !== kind || !this.holds(kind, object.metadata.namespace)) continue;
        if (isGone && kind.startsWith('Widget')) this.deletions.add(displayName(object));
        if (isGone) this.store.delete(kind, object.metadata);
        else this.store.put(kind, this.noted(object));
      }
    }
  }

  /** Unlike a watch, a list skips what happened in between. */
  list(kinds = [...this.watches.keys()]): void {
    const { cluster, events, forbiddenKinds } = this.server;
    for (const kind of kinds) {
      const watch = this.watches.get(kind);
      const gaps = this.gapsNow(watch);
      if (gaps.size + watch.gaps.size > 0) this.store.touch(kind);
      Object.assign(watch, { gaps, at: events.length });
      if (forbiddenKinds.has(kind) || (gaps.size > 0 && gaps.size === watch.narrowing.namespaces.length)) {
        this.store.setState(kind, { state: 'unreadable', reason: `${kind} is forbidden` });
        continue;
      }
      const all = [...cluster.objects.values()];
      const held = all.filter((each) => groupKind(each) === kind && this.holds(kind, each.metadata.namespace));
      this.store.replace(
        kind,
        held.map((each) => this.noted(watched(each))),
      );
    }
  }

  input() {
    const { store, server } = this;
    return {
      origin: 'cluster-1',
      store,
      targets: this.target && new Map([['eu', this.target.input()]]),
      catchUp: this.like ? undefined : async () => this.list(),
      widen: async (kind, { namespace }) => {
        if (!store.omits(kind, { namespace })) return;
        const { gaps, added } = this.watches.get(kind);
        if (namespace === undefined ? gaps.size > 0 : gaps.has(namespace))
          throw new Error(`${kind} is forbidden there`);
        added.add(namespace);
        const isNew = ({ metadata }) =>
          !store.objects(kind).has(`${metadata.namespace}/${metadata.name}`) &&
          (namespace ?? metadata.namespace) === metadata.namespace;
        for (const each of server.cluster.objects.values())
          if (groupKind(each) === kind && isNew(each)) store.put(kind, watched(each));
        store.touch(kind);
      },
      secret: async ({ namespace, name }) => {
        if (!this.canRead('Secret') || store.gapsOf('Secret').has(namespace)) throw new Error('Secret is forbidden');
        const secret = server.cluster.objects.get(`Secret/${namespace}/${name}`);
        return secret && withoutBookkeeping(secret);
      },
      isCurrent: async (id) =>
        store.get(groupKind(id), id)?.metadata.resourceVersion ===
        server.cluster.objects.get(idKey({ ...id, cluster: undefined }))?.metadata.resourceVersion,
      schema: (_apiVersion, kind) => (kind === 'ConfigMap' && server.isStrict ? STRICT : undefined),
    };
  }

  private canRead(kind: string): boolean {
    return this.store.stateOf(kind).state === 'known';
  }

  /** Without a namespace, whether it has the whole kind. */
  private holds(kind: string, namespace: string | undefined): boolean {
    const { narrowing, added, gaps } = this.watches.get(kind);
    if (namespace === undefined ? gaps.size > 0 : gaps.has(namespace)) return false;
    if (!narrowing || added.has(undefined) || added.has(namespace)) return true;
    return (
      namespace !== undefined && (narrowing.holds?.(namespace) ?? narrowing.namespaces?.includes(namespace) ?? true)
    );
  }

  /** A namespace that is not there has no objects, and so leaves no gap. */
  private gapsNow({ narrowing }: Watch): Map<string, string> {
    const { forbiddenNamespaces, cluster } = this.server;
    const closed = (narrowing?.namespaces ?? []).filter(
      (each) => forbiddenNamespaces.has(each) && cluster.objects.has(`Namespace/${each}`),
    );
    return new Map(closed.map((namespace) => [namespace, `${namespace} is forbidden`]));
  }

  private noted(object) {
    const { finalizers, uid, namespace, name } = object.metadata;
    if (object.kind === 'Widget' && isTerminating(object)) this.deletions.add(displayName(object));
    if (finalizers?.includes('orphan')) this.orphanDeletions.add(uid).add(`${object.kind}/${namespace}/${name}`);
    return object;
  }
}

const stored = new WeakMap();

function watched(object) {
  if (!stored.has(object)) stored.set(object, asWatched(object));
  return stored.get(object);
}

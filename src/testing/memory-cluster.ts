// The few habits of an API server that a generator or an applier can notice.
import { createHash } from 'node:crypto';
import { replicasOf } from '../appliers/replicas';
import type { WatchSpec } from '../engine';
import { asJson, sameJson } from '../json';
import { asStored } from '../kube/as-stored';
import { Namespace } from '../kube/core';
import type { Kind } from '../kube/kinds';
import {
  CLUSTER_ANNOTATION,
  groupKind,
  isTerminating,
  LAST_APPLIED,
  refKey,
  withAnnotations,
  type KubeObject,
  type ObjectMeta,
  type ObjectRef,
} from '../kube/objects';
import { mergePatched } from '../kube/patches/merge-patch';
import { fieldsOf, merged, stillHeld } from './fields';

/** What becomes of the objects that a deleted one owns, as with `kubectl delete --cascade`. */
export type Cascade = 'background' | 'foreground' | 'orphan';

export const CASCADE_FINALIZERS = { foreground: 'foregroundDeletion', orphan: 'orphan' } as const;
/** A real Namespace has it in its spec. */
export const NAMESPACE_FINALIZER = 'kubernetes';

/** An admission policy: its reason to refuse an object, or undefined to accept it. */
export type Policy = (object: KubeObject) => string | undefined;

/** Why the API server does not take an object. */
export interface Objection {
  readonly cause: 'policy' | 'no-namespace' | 'terminating-namespace';
  readonly reason: string;
}

/** How an applier or a controller sends a whole object. */
export interface Sender {
  readonly manager: string;
  readonly method: 'client-side' | 'server-side' | 'replace';
}

export interface ClusterOptions {
  readonly now: () => Date;
  /** Whether `collectGarbage` is run on it. If not, a deletion takes nothing along, and no object needs a namespace. */
  readonly collects?: boolean;
  readonly firstVersion?: number;
}

/** What each field manager has written, and nobody has changed since. */
type Holdings = ReadonlyMap<string, { readonly operation: string; readonly time: string; readonly held: unknown }>;

export class MemoryCluster {
  /** By `keyOf`, as the server sends them: with `managedFields`, and with Secrets' data. */
  readonly objects = new Map<string, KubeObject>();
  /** By any name. They judge only what is sent with `send`. */
  readonly policies = new Map<string, Policy>();
  /** It judges what an applier prunes. */
  deletionPolicy?: Policy;
  /** Called after each change. An object that is new has no `before`, and one that is gone no `after`. */
  readonly watchers: ((before: KubeObject | undefined, after: KubeObject | undefined) => void)[] = [];
  /** That of the last change. */
  version: number;
  private readonly kinds = new Map<string, Kind>();
  private readonly holdings = new Map<string, Holdings>();
  /** The key of each uid that there has been. */
  private readonly uids = new Map<string | undefined, string>();
  private readonly deletions = new Map<string, number>();
  private latestMs = 0;

  constructor(
    watchSpecs: readonly WatchSpec[],
    private readonly options: ClusterOptions,
  ) {
    this.version = options.firstVersion ?? 0;
    this.learn(watchSpecs);
  }

  /** Adds to the kinds that it knows. It ignores objects of any other. */
  learn(watchSpecs: readonly WatchSpec[]): void {
    for (const { kind } of watchSpecs) this.kinds.set(kind.id, kind);
  }

  get(kind: Kind, ref: ObjectRef): KubeObject | undefined {
    return this.objects.get(this.keyOf(kind, ref));
  }

  /** The stored version of an object. */
  find(object: KubeObject): KubeObject | undefined {
    const kind = this.kinds.get(groupKind(object));
    return kind && this.get(kind, object.metadata);
  }

  /** Whether an object is there, or ever was. */
  hasHad(kind: Kind, ref: ObjectRef): boolean {
    return this.get(kind, ref) !== undefined || this.deletions.has(this.keyOf(kind, ref));
  }

  /** A uid that it has never had is `unknown`, since a test's fixtures may be any part of a cluster. */
  withUid(uid: string): KubeObject | 'deleted' | 'unknown' {
    const key = this.uids.get(uid);
    const object = key === undefined ? undefined : this.objects.get(key);
    return object?.metadata.uid === uid ? object : key === undefined ? 'unknown' : 'deleted';
  }

  keyOf(kind: Kind, { name, namespace }: ObjectRef): string {
    const { scope } = this.kinds.get(kind.id) ?? kind;
    return `${kind.id}/${refKey({ name, namespace: scope === 'Cluster' ? undefined : namespace || 'default' })}`;
  }

  /** Creates or replaces. The uid, status and finalizers stay unless the object brings its own. */
  apply(given: KubeObject): void {
    const object = this.normalized(given);
    if (!object) return;
    const found = this.find(object);
    if (found && (object.metadata.uid ?? found.metadata.uid) !== found.metadata.uid) this.remove(found);
    const { status, metadata } = Object(this.find(object)) as { status?: unknown; metadata?: ObjectMeta };
    const next = { status, ...object, metadata: { finalizers: metadata?.finalizers, ...object.metadata } };
    this.store(next);
  }

  /** Changes a live object by JSON merge patch. A `manager` holds the fields that it sets. */
  patch(object: KubeObject, patch: object, manager?: string): void {
    const live = this.find(object);
    if (!live) return;
    const holdings = new Map(this.holdings.get(keyOf(live)));
    if (manager)
      holdings.set(manager, {
        operation: 'Update',
        time: this.timestamp(),
        held: mergePatched(holdings.get(manager)?.held, patch),
      });
    const bare = { ...live, metadata: { ...live.metadata, generation: undefined } };
    this.store(mergePatched(bare, patch) as KubeObject, holdings);
  }

  /** Takes finalizers off. An object that is terminating goes with its last. */
  release(object: KubeObject, names: readonly string[]): void {
    const live = this.find(object);
    const finalizers = live?.metadata.finalizers?.filter((name) => !names.includes(name)) ?? [];
    if (live && isTerminating(live) && finalizers.length === 0) this.remove(live);
    else this.patch(object, { metadata: { finalizers: finalizers.length > 0 ? finalizers : null } });
  }

  /** The answer to a dry run of `send`. A namespace that it has never had passes, as an unknown uid does. */
  objectionTo(manifest: KubeObject): Objection | undefined {
    const { namespace: name } = manifest.metadata;
    if (name !== undefined && this.options.collects && !this.find(manifest)) {
      const namespace = this.get(Namespace, { name });
      if (!namespace && this.hasHad(Namespace, { name }))
        return { cause: 'no-namespace', reason: `namespaces "${name}" not found` };
      if (namespace && isTerminating(namespace)) {
        const reason = `unable to create new content in namespace ${name} because it is being terminated`;
        return { cause: 'terminating-namespace', reason };
      }
    }
    for (const policy of this.policies.values()) {
      const reason = policy(manifest);
      if (reason !== undefined) return { cause: 'policy', reason };
    }
    return undefined;
  }

  /** The object that `send` would leave, without `managedFields` and the last-applied annotation. */
  dryRun(manifest: KubeObject, { manager, method }: Sender): KubeObject | undefined {
    const live = this.find(manifest);
    const holdings = new Map(live && this.holdings.get(keyOf(live)));
    const { held } = holdings.get(manager) ?? {};
    // Server-side apply leaves replicas that another manager has too.
    const isShared = [...holdings].some(([name, each]) => name !== manager && replicasOf(each.held as KubeObject));
    const dropped = isShared && method === 'server-side' ? mergePatched(held, { spec: { replicas: null } }) : held;
    return this.normalized(method === 'replace' ? manifest : (merged(live, dropped, manifest) as KubeObject));
  }

  /** Creates or updates an object as an applier does, unless the server objects. */
  send(manifest: KubeObject, sender: Sender): Objection | undefined {
    const objection = this.objectionTo(manifest);
    const object = !objection && this.dryRun(manifest, sender);
    if (!object) return objection;
    const { manager, method } = sender;
    const recorded = (each: KubeObject): KubeObject =>
      method === 'client-side' ? withAnnotations(each, { [LAST_APPLIED]: JSON.stringify(manifest) }) : each;
    const holdings = new Map(this.holdings.get(keyOf(object)));
    const operation = method === 'server-side' ? 'Apply' : 'Update';
    holdings.set(manager, { operation, time: this.timestamp(), held: recorded(manifest) });
    this.store(recorded({ ...object, metadata: { ...object.metadata, generation: undefined } }), holdings);
    return undefined;
  }

  /** An object with finalizers only starts to terminate. A cascade adds one, and so does being a Namespace. */
  delete(given: KubeObject, cascade: Cascade = 'background'): void {
    const live = this.find(given);
    if (!live || (isTerminating(live) && live.metadata.finalizers?.length)) return;
    const finalizers = [
      ...(live.metadata.finalizers ?? []),
      ...(cascade === 'background' ? [] : [CASCADE_FINALIZERS[cascade]]),
      ...(this.options.collects && groupKind(live) === Namespace.id ? [NAMESPACE_FINALIZER] : []),
    ];
    if (finalizers.length === 0) this.remove(live);
    else this.patch(live, { metadata: { finalizers, deletionTimestamp: this.timestamp(1000) } });
  }

  private normalized(object: KubeObject): KubeObject | undefined {
    const kind = this.kinds.get(groupKind(object));
    const [stored, cluster] = [kind && asStored(object, kind), object.metadata.annotations?.[CLUSTER_ANNOTATION]];
    return stored && cluster ? withAnnotations(stored, { [CLUSTER_ANNOTATION]: cluster }) : stored;
  }

  /** Fills in the server's own fields, where the object brings none. */
  private store(given: KubeObject, holdings = this.holdings.get(keyOf(given))): void {
    const key = keyOf(given);
    const before = this.objects.get(key);
    const old = before?.metadata;
    const isSameSpec = before && sameJson(specOf(before), specOf(given));
    const { finalizers, deletionTimestamp = old?.deletionTimestamp } = given.metadata;
    if (before && deletionTimestamp && old?.finalizers?.length && !finalizers?.length) return this.remove(before);

    const left = Array.from(holdings ?? [], ([manager, { held, ...entry }]) => {
      return [manager, { ...entry, held: stillHeld(held, given) }] as const;
    });
    const metadata = {
      ...given.metadata,
      uid: given.metadata.uid ?? old?.uid ?? this.newUid(key),
      generation: given.metadata.generation ?? (old?.generation ?? 0) + (isSameSpec ? 0 : 1),
      creationTimestamp: given.metadata.creationTimestamp ?? old?.creationTimestamp ?? this.timestamp(),
      deletionTimestamp,
      resourceVersion: old?.resourceVersion,
      managedFields: left.map(([manager, { held, ...entry }]) => ({ manager, ...entry, fieldsV1: fieldsOf(held) })),
    };
    this.holdings.set(key, new Map(left));
    if (sameJson(before, { ...given, metadata })) return;
    // A copy, since the engine freezes what it reads and a test may go on to edit its own.
    const after = asJson({ ...given, metadata: { ...metadata, resourceVersion: String(++this.version) } });
    this.objects.set(key, after);
    this.uids.set(metadata.uid, key);
    for (const watcher of this.watchers) watcher(before, after);
  }

  private remove(object: KubeObject): void {
    const key = keyOf(object);
    this.objects.delete(key);
    this.holdings.delete(key);
    this.deletions.set(key, (this.deletions.get(key) ?? 0) + 1);
    this.version++;
    for (const watcher of this.watchers) watcher(object, undefined);
  }

  /** The clock may stand still, and yet what was written before a deletion must be older than that. */
  private timestamp(laterMs = 0): string {
    this.latestMs = Math.max(this.options.now().getTime(), this.latestMs + laterMs);
    return new Date(this.latestMs).toISOString().slice(0, -'.000Z'.length) + 'Z';
  }

  /** The same in every run, and new when an object is made again. */
  private newUid(key: string): string {
    const hex = createHash('sha256')
      .update(`${key}#${this.deletions.get(key) ?? 0}`)
      .digest('hex');
    return hex.slice(0, 32).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }
}

/** Identifies an object within its cluster. */
export function keyOf(object: KubeObject): string {
  return `${groupKind(object)}/${refKey(object.metadata)}`;
}

function specOf(object: KubeObject): unknown {
  return { ...object, metadata: undefined, status: undefined };
}

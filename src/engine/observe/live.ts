// What the plan asks about the cluster. Every answer can be "unknown", and that is never "gone".
import type { Generator } from '../../api/generator';
import type { Mention } from '../../appliers/verdict';
import { messageOf } from '../../errors';
import { Namespace } from '../../kube/core';
import type { Kind } from '../../kube/kinds';
import {
  clusterOf,
  groupKind,
  inCluster,
  isTerminating,
  refKey,
  storedKindOf,
  type KubeObject,
  type ObjectRef,
  type OwnerReference,
} from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import { provenanceOf } from '../../output/provenance';
import { FROM_FILES } from '../../output/records/marker';
import type { Read } from '../dependencies';
import type { Emitted } from '../emitted';
import { inputOf, type Input, type TargetInput, type WatchSpec } from '../input';
import { targetWatchSpecsOf, watchSpecsOf } from '../scope/watch-specs';
import type { Settings } from '../settings';
import type { Seen } from './observation';

const REFUSAL_STANDS_MS = 60_000;

export class Live {
  /** Files may hold any part of a cluster, so what they lack may well exist. */
  readonly isCluster: boolean;
  /** By their ids in the store. */
  private readonly kinds = new Map<string, WatchSpec & { readonly cluster?: string }>();
  private readonly created = new Map<string, Kind>();
  private readonly dryRuns = new WeakMap<Emitted, { readonly problem?: string; readonly atMs: number }>();
  /** By kind and namespace, an object that was asked for and that the store omits. */
  private readonly missed = new Map<string, [kindId: string, ref: ObjectRef]>();
  /** By kind and namespace, why those could not be had. */
  private readonly denials = new Map<string, string>();
  /** By source, the kind and `refKey` of each object that names it. Made when it is first needed. */
  private derived?: Map<string, Set<string>>;
  /** Where the reads go while a task is being validated. */
  private recording?: Read[];
  /** All others, since the round began. */
  private readonly asked = new Set<string>();

  constructor(
    readonly input: Input,
    private readonly generators: readonly Generator[],
    settings: Settings,
  ) {
    this.isCluster = input.origin !== FROM_FILES;
    for (const watchSpec of watchSpecsOf(generators, settings)) this.kinds.set(watchSpec.kind.id, watchSpec);
    for (const kind of generators.flatMap(({ creates = [] }) => creates))
      if (!this.created.get(kind.id)?.healthy) this.created.set(kind.id, kind);
    for (const cluster of input.targets?.keys() ?? []) this.reads(cluster);
  }

  /** Whether the objects of a cluster can be looked at. Those of the hub always can. */
  reads(cluster: string | undefined): boolean {
    if (cluster === undefined || this.kinds.has(inCluster(cluster, Namespace.id))) return true;
    // In a test, a cluster comes to be when it is first named.
    if (!this.input.targets?.has(cluster)) return false;
    for (const watchSpec of targetWatchSpecsOf(this.generators, cluster))
      this.kinds.set(inCluster(cluster, watchSpec.kind.id), { ...watchSpec, cluster });
    return true;
  }

  /** The kind of an object as the generators declare it. One with a rule for health comes first. */
  kindOf(object: KubeObject): Kind | undefined {
    return this.created.get(groupKind(object));
  }

  /** The input that has an object of the output. */
  inputOf(object: KubeObject): TargetInput {
    return inputOf(this.input, clusterOf(object));
  }

  /** The object with this `refKey`. */
  object(kindId: string, ref: string): Seen {
    if (this.recording) this.recording.push({ type: 'object', kindId, key: ref });
    else this.asked.add(`${kindId} ${ref}`);
    const { store } = this.input;
    const watchSpec = this.kinds.get(kindId);
    if (!watchSpec || store.stateOf(kindId).state !== 'known') return 'unknown';
    if (watchSpec.namespace !== undefined && !ref.startsWith(`${watchSpec.namespace}/`)) return 'unknown';
    return this.omits(kindId, ref) ? 'unknown' : (store.objects(kindId).get(ref) ?? 'absent');
  }

  /** Adds what `work` asks for to `reads`. */
  recordingInto<T>(reads: Read[], work: () => T): T {
    this.recording = reads;
    try {
      return work();
    } finally {
      this.recording = undefined;
    }
  }

  beginRound(): void {
    this.asked.clear();
  }

  /** Returns whether the last round has asked for the object that changed, or it is one of ours. */
  noteChange({ kindId, before, after, view }: StoreChange): boolean {
    const object = after ?? before;
    if (!object) this.derived = undefined;
    if (object && this.derived && !view) {
      const key = `${kindId} ${refKey(object.metadata)}`;
      const [was, is] = [before, after].map((each) => each && provenanceOf(each)?.source);
      if (was && this.derived.get(was)?.delete(key) && this.derived.get(was)?.size === 0) this.derived.delete(was);
      if (is) this.derived.set(is, (this.derived.get(is) ?? new Set<string>()).add(key));
    }
    const isOurs = [before, after].some((each) => each && provenanceOf(each));
    return !object || isOurs || this.asked.has(`${kindId} ${refKey(object.metadata)}`);
  }

  /** The live objects that name a source. One that can no longer be read counts as still there. */
  derivedFrom(source: string, hasKind: (kindId: string) => boolean): KubeObject[] {
    const { store } = this.input;
    if (!this.derived) {
      this.derived = new Map();
      for (const kindId of this.kinds.keys())
        for (const after of this.objectsOf(kindId)) this.noteChange({ kindId, after });
    }
    return [...(this.derived.get(source) ?? [])].flatMap((key) => {
      const [kindId = '', ref = ''] = key.split(/ (.*)/s);
      const { kind, cluster } = this.kinds.get(kindId) ?? {};
      const object = kind && hasKind(kind.id) ? store.lastSeen(kindId, ref) : undefined;
      if (!object || !cluster) return object ?? [];
      // As in a file, which has no uid. The target may be the hub itself, and so have the objects of others too.
      const outline = { ...object, metadata: { ...object.metadata, uid: undefined } };
      return clusterOf(outline) === cluster ? outline : [];
    });
  }

  /** Whether the store has left out the object with this `refKey`, if there is one. `widen` then asks for it. */
  omits(kindId: string, ref: string): boolean {
    if (!this.kinds.get(kindId)?.narrowing) return false;
    const [name = '', namespace] = ref.split('/').reverse();
    if (!this.input.store.omits(kindId, { namespace, name })) return false;
    this.missed.set(`${kindId}/${namespace}`, [kindId, { namespace, name }]);
    return true;
  }

  /** Has the input read what was missed since the last call. Returns whether there are new answers. */
  async widen(): Promise<boolean> {
    const missed = [...this.missed.values()];
    this.missed.clear();
    const isNews = async ([kindId, ref]: [string, ObjectRef]): Promise<boolean> => {
      const key = `${kindId}/${ref.namespace}`;
      const known = this.denials.get(key);
      try {
        await this.input.widen?.(kindId, ref);
      } catch (error) {
        this.denials.set(key, messageOf(error));
        return known === undefined;
      }
      return !this.input.store.omits(kindId, ref);
    };
    return (await Promise.all(missed.map(isNews))).includes(true);
  }

  /** The live object with the kind and name of `object`. */
  of(object: KubeObject): Seen {
    return this.reads(clusterOf(object)) ? this.object(storedKindOf(object), refKey(object.metadata)) : 'unknown';
  }

  /** The live objects that an applier may mean. Argo CD gives a namespace even for those that have none. */
  named({ kind, namespace, name }: Mention, cluster: string | undefined): KubeObject[] {
    return [...this.kinds].flatMap(([kindId, each]) => {
      if (each.kind.kind !== kind || each.cluster !== cluster) return [];
      const object = this.object(
        kindId,
        refKey({ name, namespace: each.kind.scope === 'Cluster' ? undefined : namespace }),
      );
      return typeof object === 'string' || clusterOf(object) !== cluster ? [] : object;
    });
  }

  /** Every object of the hub's kinds that can be read. */
  *everything(): Iterable<KubeObject> {
    for (const [kindId, { cluster }] of this.kinds) if (!cluster) yield* this.objectsOf(kindId);
  }

  /** Whether the cluster of an object is known not to serve its kind. */
  lacksKind(kindId: string): boolean {
    return this.input.store.stateOf(kindId).state === 'not-installed';
  }

  /** Why `object` answers "unknown" for a kind, in a namespace. */
  whyUnknown(kindId: string, namespace?: string): string {
    const known = this.input.store.stateOf(kindId);
    const { kind, cluster } = this.kinds.get(kindId) ?? {};
    if (known.state === 'unreadable') return known.reason;
    if (known.state === 'not-installed')
      return `the cluster ${cluster ? `${cluster} ` : ''}does not serve ${kind?.id}; install its CRD`;
    if (this.kinds.get(kindId)?.narrowing)
      return this.denials.get(`${kindId}/${namespace}`) ?? `${kindId} has not been read outside the scope yet`;
    return `no generator declares ${kindId}; add it to "reads", or to "creates" if it is output`;
  }

  whyUnknownOf(object: KubeObject): string {
    return this.whyUnknown(storedKindOf(object), object.metadata.namespace);
  }

  /**
   * The state of an object's namespace. One that has none, or is for a cluster that is not read, always has a home. But a
   * Namespace that is being deleted has none, since Flux would wait for it before all else.
   */
  homeOf(object: KubeObject): 'active' | 'terminating' | 'absent' | 'unknown' {
    const self = groupKind(object) === Namespace.id ? this.of(object) : 'absent';
    if (typeof self !== 'string' && isTerminating(self)) return 'terminating';
    const { namespace: name } = object.metadata;
    const cluster = clusterOf(object);
    if (name === undefined || !this.reads(cluster)) return 'active';
    const namespace = this.object(inCluster(cluster, Namespace.id), name);
    if (typeof namespace !== 'string') return isTerminating(namespace) ? 'terminating' : 'active';
    return this.isCluster ? namespace : 'active';
  }

  /** Whether the garbage collector will take an object of these owners, as it does once none is left. */
  ownersGone(owners: readonly OwnerReference[] | undefined, namespace: string | undefined): boolean {
    return owners !== undefined && owners.length > 0 && owners.every((owner) => this.ownerGone(owner, namespace));
  }

  hasLostOwners({ metadata }: KubeObject): boolean {
    return this.ownersGone(metadata.ownerReferences, metadata.namespace);
  }

  /** The API server's objection, where it may be asked. A refusal stands for a minute, so that rounds stay quick. */
  async dryRun(emitted: Emitted): Promise<string | undefined> {
    // The server cannot judge an object whose Namespace is still on its way, and a target cluster is only read.
    if (emitted.cluster || this.homeOf(emitted.object) === 'absent') return undefined;
    const known = this.dryRuns.get(emitted);
    if (known && (!known.problem || performance.now() < known.atMs + REFUSAL_STANDS_MS)) return known.problem;
    const problem = await this.input.dryRun?.(emitted.object);
    this.dryRuns.set(emitted, { problem, atMs: performance.now() });
    return problem;
  }

  private objectsOf(kindId: string): Iterable<KubeObject> {
    const { store } = this.input;
    return store.stateOf(kindId).state === 'known' ? store.objects(kindId).values() : [];
  }

  private ownerGone(reference: OwnerReference, namespace: string | undefined): boolean {
    const kindId = groupKind(reference);
    const namespaced = this.kinds.get(kindId)?.kind.scope === 'Namespaced';
    const owner = this.object(kindId, refKey({ name: reference.name, namespace: namespaced ? namespace : undefined }));
    if (typeof owner === 'string') return owner === 'absent';
    return isTerminating(owner) || (owner.metadata.uid ?? reference.uid) !== reference.uid;
  }
}

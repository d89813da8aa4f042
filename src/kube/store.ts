import { DeriveError } from '../errors';
import { sameJson } from '../json';
import { ObjectIndex } from './object-index';
import { groupKind, inCluster, isSecret, refKey, type KubeObject, type ObjectRef } from './objects';
import { sameOwnership } from './live/ownership';
import type { LabelSelector } from './selectors';

/** What is known about one kind. A kind that cannot be read is not a kind without objects. */
export type KindState =
  | { readonly state: 'known' }
  | { readonly state: 'not-installed' }
  | { readonly state: 'unreadable'; readonly reason: string };

/** One object came, changed or went. With neither `before` nor `after`, the state of the whole kind changed. */
export interface StoreChange {
  readonly kindId: string;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  /** Set when it is the store of a second version that changed. */
  readonly view?: ObjectStore;
  /** Set when it is in a target cluster, whose name `kindId` then begins with. */
  readonly cluster?: string;
  /** Set when it comes from a list, which skips what happened in between. */
  readonly isListed?: boolean;
}

type TypeName = Pick<KubeObject, 'apiVersion' | 'kind'>;

interface Table {
  state: KindState;
  readonly objects: Map<string, KubeObject>;
  /** Made when the kind is first searched. */
  index?: ObjectIndex;
}

const KNOWN: KindState = { state: 'known' };
const LISTED = { isListed: true };

/** The objects that generators can see, by `Kind.id`, and a journal of what changed. */
export class ObjectStore {
  private readonly tables = new Map<string, Table>();
  /** By apiVersion and kind. */
  private readonly views = new Map<string, ObjectStore>();
  private journal: StoreChange[] = [];
  /** How many objects have been missing from a new list. Nothing tells how those were deleted. */
  unseenDeletions = 0;
  /** Called with every change that is journalled, and without one when something else about the input changes. */
  onChange?: (change?: StoreChange) => void;

  /**
   * Whether the cluster may have objects there that the store lacks, since the scope does not need them. Without a name
   * it is about a namespace, and with neither about the whole kind. See `Input.widen`.
   */
  omits: (kindId: string, where: Partial<ObjectRef>) => boolean = () => false;

  /** The namespaces in which a kind cannot be read although it can elsewhere, with the reason. They are omitted. */
  gapsOf: (kindId: string) => ReadonlyMap<string | undefined, string> = () => new Map();

  /** Adds a store for a kind that this one holds in another version. Its changes are journalled here. */
  addView({ apiVersion, kind }: TypeName): ObjectStore {
    const view = new ObjectStore();
    view.onChange = () => view.takeChanges().forEach((change) => this.record({ ...change, view }));
    this.views.set(`${apiVersion}/${kind}`, view);
    return view;
  }

  /** Adds the store of a target cluster. This one has its kinds and its changes too, under ids such as `eu:Service`. */
  addCluster(cluster: string): ObjectStore {
    const store = new ObjectStore();
    store.table = (kindId) => this.table(inCluster(cluster, kindId));
    store.record = (change) => this.record({ ...change, cluster, kindId: inCluster(cluster, change.kindId) });
    store.onChange = () => this.onChange?.();
    return store;
  }

  /** The store that has a kind in this version. Unless generators declare the kind in several, it is this one. */
  viewOf({ apiVersion, kind }: TypeName): ObjectStore {
    return this.views.size === 0 ? this : (this.views.get(`${apiVersion}/${kind}`) ?? this);
  }

  stateOf(kindId: string): KindState {
    return this.table(kindId).state;
  }

  /** The objects of a kind by `refKey`. Throws when the kind is unreadable. */
  objects(kindId: string): ReadonlyMap<string, KubeObject> {
    const { state, objects } = this.table(kindId);
    if (state.state === 'unreadable') throw new DeriveError(state.reason);
    return objects;
  }

  /** Throws when the kind is unreadable, or the object is omitted. */
  get(kindId: string, ref: ObjectRef): KubeObject | undefined {
    if (this.omits(kindId, ref))
      throw new DeriveError(`${kindId}/${refKey(ref)} is outside the scope, and was not read`);
    return this.objects(kindId).get(refKey(ref));
  }

  /** What is stored now under an object's name, unless its kind is unreadable. */
  current(object: KubeObject): KubeObject | undefined {
    const { state, objects } = this.table(groupKind(object));
    return state.state === 'known' ? objects.get(refKey(object.metadata)) : undefined;
  }

  /** What is stored under a `refKey`, however long ago the kind could last be read. */
  lastSeen(kindId: string, key: string): KubeObject | undefined {
    return this.table(kindId).objects.get(key);
  }

  /** Objects among which are all those of a namespace that fit a selector. Throws when the kind is unreadable. */
  candidates(kindId: string, namespace: string | undefined, selector: LabelSelector | undefined): KubeObject[] {
    const objects = this.objects(kindId);
    const index = (this.table(kindId).index ??= new ObjectIndex(objects.values()));
    return index.candidates(namespace, selector) ?? [...objects.values()];
  }

  put(kindId: string, after: KubeObject, how?: Pick<StoreChange, 'isListed'>): void {
    const { objects, index } = this.table(kindId);
    const key = refKey(after.metadata);
    const before = objects.get(key);
    objects.set(key, after);
    if (before) index?.delete(before);
    index?.add(after);
    if (!before || !sameContent(before, after) || !sameOwnership(before, after))
      this.record({ kindId, before, after, ...how });
  }

  delete(kindId: string, ref: ObjectRef, how?: Pick<StoreChange, 'isListed'>): void {
    const { objects, index } = this.table(kindId);
    const before = objects.get(refKey(ref));
    if (before) index?.delete(before);
    if (objects.delete(refKey(ref))) this.record({ kindId, before, ...how });
  }

  /** Takes a complete list of a kind, or of the part that is `within` some bounds. What is not in it is gone. */
  replace(
    kindId: string,
    all: readonly KubeObject[],
    state: KindState = KNOWN,
    within?: (object: KubeObject) => boolean,
  ): void {
    const { objects } = this.table(kindId);
    if (objects.size > 0) {
      const listed = new Set(all.map((object) => refKey(object.metadata)));
      const gone = [...objects].filter(([key, object]) => !listed.has(key) && (within?.(object) ?? true));
      this.unseenDeletions += gone.length;
      for (const [, object] of gone) this.delete(kindId, object.metadata, LISTED);
    }
    for (const object of all) this.put(kindId, object, LISTED);
    this.setState(kindId, state);
  }

  setState(kindId: string, state: KindState): void {
    const table = this.table(kindId);
    if (sameJson(table.state, state)) return;
    table.state = state;
    this.record({ kindId });
  }

  /** Notes that `omits` or `gapsOf` has other answers for a kind, or that something else has for one object. */
  touch(kindId: string, object?: KubeObject): void {
    this.record(object ? { kindId, before: object, after: object } : { kindId });
  }

  /** Returns the changes since the last call. */
  takeChanges(): StoreChange[] {
    const changes = this.journal;
    this.journal = [];
    return changes;
  }

  private record(change: StoreChange): void {
    this.journal.push(change);
    this.onChange?.(change);
  }

  private table(kindId: string): Table {
    let table = this.tables.get(kindId);
    if (!table) this.tables.set(kindId, (table = { state: KNOWN, objects: new Map() }));
    return table;
  }
}

/** A new resourceVersion alone is no change, except on a Secret, whose data is not stored and so cannot be compared. */
export function sameContent(a: KubeObject, b: KubeObject): boolean {
  if (isSecret(a)) return sameJson(a, b);
  return sameJson({ ...a, metadata: { ...a.metadata, resourceVersion: b.metadata.resourceVersion } }, b);
}

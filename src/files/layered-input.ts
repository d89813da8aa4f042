// An input with objects laid over it. The one below is never changed, so several of these can share it.
import type { Input, TargetInput, WatchSpec } from '../engine';
import { sameJson } from '../json';
import { Secret } from '../kube/core';
import { isDeclaredVersion, type Kind, type Schema } from '../kube/kinds';
import { ownershipOf, recordOwnership } from '../kube/live/ownership';
import { groupKind, isSecret, refKey, type KubeObject, type ObjectId, type ObjectRef } from '../kube/objects';
import { ObjectStore } from '../kube/store';
import { clearSecret, withoutData, type Given } from './object-input';

/** One cluster's objects. It follows no watch, so it is for commands that read once. */
export class LayeredInput implements TargetInput {
  /** By `Kind.id` and `refKey`. Undefined hides the object below. */
  private readonly laid = new Map<string, Map<string, Given | undefined>>();
  private readonly watchSpecs: ReadonlyMap<string, WatchSpec>;
  private versions = 0;

  constructor(
    protected readonly below: TargetInput & Pick<Input, 'widen' | 'locate'>,
    watchSpecs: readonly WatchSpec[],
    readonly store = new ObjectStore(),
  ) {
    this.watchSpecs = new Map(watchSpecs.map((each) => [each.kind.id, each]));
    for (const { kind, views = [] } of watchSpecs) {
      for (const view of views.filter((each) => below.store.viewOf(each) !== below.store)) {
        const { omits, gapsOf } = below.store.viewOf(view);
        Object.assign(store.addView(view), { omits, gapsOf });
      }
      this.copy(kind.id);
    }
    store.omits = (kindId, where) => below.store.omits(kindId, where);
    store.gapsOf = (kindId) => below.store.gapsOf(kindId);
  }

  get kubernetesVersion(): string | undefined {
    return this.below.kubernetesVersion;
  }

  get capabilities(): Input['capabilities'] {
    return this.below.capabilities;
  }

  kindOf(kindId: string): Kind | undefined {
    return this.watchSpecs.get(kindId)?.kind;
  }

  /** What would be there if nothing were laid over it. A Secret has no data. */
  beneath(id: ObjectId): KubeObject | undefined {
    return this.below.store.viewOf(id).lastSeen(groupKind(id), refKey(id));
  }

  /** Takes the place of the object with that name. With undefined, there is none. */
  lay(id: ObjectId, given: Given | undefined): void {
    const [kindId, key] = [groupKind(id), refKey(id)];
    const table = this.laid.get(kindId) ?? new Map<string, Given | undefined>();
    if (table.has(key) && sameJson(table.get(key), given)) return;
    this.laid.set(kindId, table.set(key, given));
    this.show(kindId, id, given);
  }

  /** Undoes `lay`. */
  lift(id: ObjectId): void {
    const kindId = groupKind(id);
    if (!this.laid.get(kindId)?.delete(refKey(id))) return;
    for (const [kind, store] of this.storesOf(kindId)) {
      const object = this.beneath({ ...id, apiVersion: kind.apiVersion });
      if (object) store.put(kindId, object);
      else store.delete(kindId, id);
    }
  }

  secret(ref: ObjectRef): Promise<KubeObject | undefined> {
    const table = this.laid.get(Secret.id);
    return table?.has(refKey(ref)) ? Promise.resolve(table.get(refKey(ref))).then(clearSecret) : this.secretBelow(ref);
  }

  schema(apiVersion: string, kind: string): Schema | 'not-served' | undefined {
    return this.below.schema?.(apiVersion, kind);
  }

  /** The store stands for one moment, however the cluster has moved on. */
  isCurrent(): Promise<boolean> {
    return Promise.resolve(true);
  }

  async widen(kindId: string, where: Partial<ObjectRef>): Promise<void> {
    await this.below.widen?.(kindId, where);
    this.copy(kindId);
    this.store.touch(kindId);
  }

  locate(object: KubeObject): string | undefined {
    return this.laid.get(groupKind(object))?.get(refKey(object.metadata))?.place ?? this.below.locate?.(object);
  }

  protected secretBelow(ref: ObjectRef): Promise<KubeObject | undefined> {
    return this.below.secret(ref);
  }

  private copy(kindId: string): void {
    const laid = this.laid.get(kindId);
    const isBare = ({ metadata }: KubeObject): boolean => !laid?.has(refKey(metadata));
    for (const [kind, store] of this.storesOf(kindId)) {
      const below = this.below.store.viewOf(kind);
      const state = below.stateOf(kindId);
      store.replace(
        kindId,
        state.state === 'known' ? [...below.objects(kindId).values()].filter(isBare) : [],
        state,
        isBare,
      );
    }
  }

  private storesOf(kindId: string): [Kind, ObjectStore][] {
    const { kind, views = [] } = this.watchSpecs.get(kindId) ?? {};
    const others = views.filter((view) => this.store.viewOf(view) !== this.store);
    return kind
      ? [[kind, this.store], ...others.map((view): [Kind, ObjectStore] => [view, this.store.viewOf(view)])]
      : [];
  }

  private show(kindId: string, id: ObjectId, given: Given | undefined): void {
    for (const [kind, store] of this.storesOf(kindId)) {
      const object = given && this.inVersion(given.object, kind);
      if (!given) store.delete(kindId, id);
      if (!object) continue;
      const stored = isSecret(object) ? this.withNewVersion(withoutData(object)) : { ...object };
      const below = this.beneath(id);
      // How the applier has been sending an object decides how it is sent next.
      const { managers, lastApplied } = ownershipOf(below ?? stored);
      if (below) recordOwnership(stored, managers, lastApplied && JSON.stringify(lastApplied));
      store.put(kindId, stored);
    }
  }

  /** Undefined where only the API server could convert it. Among files, an object in another version fails by itself. */
  private inVersion(object: KubeObject, kind: Kind): KubeObject | undefined {
    if (!this.below.schema) return object;
    // Such a CRD has no conversion webhook, so its versions differ in name alone.
    if (kind.crd) return { ...object, apiVersion: kind.apiVersion };
    return isDeclaredVersion(kind, object) ? object : undefined;
  }

  /** The store has no data to compare. */
  private withNewVersion(secret: KubeObject): KubeObject {
    return { ...secret, metadata: { ...secret.metadata, resourceVersion: `laid-${++this.versions}` } };
  }
}

import { ApiObject, JsonPatch } from 'cdk8s';
import type { Construct } from 'constructs';
import type { KubeObject } from '../kube/objects';

/** An object as a manifest has it. For a kind from `defineCrd`, that is before the defaults are filled in. */
export type Written<T extends KubeObject> = T extends { readonly writtenSpec?: infer Spec }
  ? unknown extends Spec
    ? T
    : Omit<T, 'spec'> & (object extends Spec ? { readonly spec?: Spec } : { readonly spec: Spec })
  : T;

/**
 * An object that is emitted exactly as given. Constructs made by `cdk8s import` drop fields that their schema lacks,
 * and every ApiObject drops nulls, so use this to pass someone else's JSON through. The namespace defaults to the
 * chart's, and `metadata` and `addJsonPatch` work as on any ApiObject.
 */
export class Manifest<T extends KubeObject = KubeObject> extends ApiObject {
  private readonly edits: JsonPatch[] = [];

  constructor(
    scope: Construct,
    id: string,
    private readonly object: T | Written<T>,
  ) {
    // A List has none.
    const { name, namespace } = object.metadata ?? {};
    super(scope, id, { apiVersion: object.apiVersion, kind: object.kind, metadata: { name, namespace } });
  }

  /** ApiObject would apply them to the little that it knows of the object. */
  override addJsonPatch(...edits: JsonPatch[]): void {
    this.edits.push(...edits);
  }

  override toJson(): T {
    const added = super.toJson() as KubeObject;
    const metadata: Record<string, unknown> = { ...this.object.metadata, ...added.metadata };
    for (const field of ['labels', 'annotations'] as const) {
      if (added.metadata[field]) metadata[field] = { ...this.object.metadata[field], ...added.metadata[field] };
    }
    for (const field of ['finalizers', 'ownerReferences'] as const) {
      if (added.metadata[field]) metadata[field] = [...(this.object.metadata[field] ?? []), ...added.metadata[field]];
    }
    const json = { ...this.object, ...added, metadata };
    // A copy, since the object may be frozen, or be part of a source.
    return this.edits.length === 0 ? json : (JsonPatch.apply(structuredClone(json), ...this.edits) as T);
  }
}

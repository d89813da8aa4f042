// What a live object becomes when a manifest is applied over it, worked out without an API server.
import { createHash } from 'node:crypto';
import { asJson, isRecord, own, sameJson } from '../../json';
import { Job } from '../core';
import type { Schema } from '../kinds';
import { groupKind, idKey, withoutStatus, type KubeObject, type ObjectId } from '../objects';
import { mergePatchBetween, mergePatched } from '../patches/merge-patch';
import { rulesOf, withDefaults } from '../schema/rules';
import { unappliedFields } from './applied';
import { fieldsIn } from './managed-fields';
import { ownershipOf } from './ownership';

/** The fields that a manifest decides. One that was saved from a cluster has others too, which an apply cannot set. */
export function asManifest(object: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = object.metadata;
  return { ...withoutStatus(object), metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
}

/**
 * The manifest that `sent` replaces. Client-side apply records it. Otherwise it is the fields of the manager that has
 * most in common with `sent`, or the whole object if no manager is known.
 */
export function lastManifestOf(live: KubeObject, sent: KubeObject): KubeObject {
  const { lastApplied, managers } = ownershipOf(live);
  if (lastApplied) return asManifest(lastApplied);
  const [held = live] = managers
    .filter(({ subresource }) => !subresource)
    .map(({ fieldsV1 = {} }) => fieldsIn(live, fieldsV1) as Partial<KubeObject>)
    .sort((a, b) => sharedFields(b, sent) - sharedFields(a, sent));
  const { apiVersion, kind, metadata } = live;
  return asManifest({ ...held, apiVersion, kind, metadata: { ...metadata, ...emptyMetadata, ...held.metadata } });
}

const emptyMetadata = { labels: undefined, annotations: undefined, finalizers: undefined, ownerReferences: undefined };

function sharedFields(a: unknown, b: unknown): number {
  if (!isRecord(a) || !isRecord(b)) return a !== undefined && b !== undefined ? 1 : 0;
  return Object.keys(a).reduce((sum, key) => sum + sharedFields(a[key], own(b, key)), 0);
}

/** `live` with what `sent` has, and without what `last` had and `sent` lacks. What others have set stays. */
export function mergedInto(live: KubeObject, last: KubeObject, sent: KubeObject): KubeObject {
  const edited = mergePatched(live, mergePatchBetween(last, sent)) as KubeObject;
  // A list is replaced whole, and would lose the defaults in its items for nothing.
  const { metadata, ...body } =
    unappliedFields(sent, edited).length > 0 ? (mergePatched(edited, sent) as KubeObject) : edited;
  const listOf = <K extends 'finalizers' | 'ownerReferences'>(key: K): KubeObject['metadata'][K] => {
    const ours: unknown[] = [...(last.metadata[key] ?? []), ...(sent.metadata[key] ?? [])];
    const theirs = (live.metadata[key] ?? []).filter((item) => !ours.some((each) => sameJson(each, item)));
    const all = [...theirs, ...(sent.metadata[key] ?? [])];
    return all.length > 0 ? (all as KubeObject['metadata'][K]) : undefined;
  };
  const unlessEmpty = <T extends object>(map: T | undefined): T | undefined =>
    Object.keys(map ?? {}).length > 0 ? map : undefined;
  return {
    ...body,
    metadata: {
      ...metadata,
      labels: unlessEmpty(metadata.labels),
      annotations: unlessEmpty(metadata.annotations),
      finalizers: listOf('finalizers'),
      ownerReferences: listOf('ownerReferences'),
    },
  };
}

export interface Admission {
  readonly id: ObjectId;
  readonly schema: Schema | undefined;
  readonly now: Date;
  readonly keepsGeneration: boolean;
}

/** An object with what the API server adds when it is written in the place of `live`: defaults, a uid and a generation. */
export function asAdmitted(sent: KubeObject, live: KubeObject | undefined, admission: Admission): KubeObject {
  const { id, schema, now, keepsGeneration } = admission;
  const { metadata, ...body } = sent;
  const object = { ...(withDefaults(body, schema && rulesOf(schema)) as typeof body), metadata };
  if (!live) {
    // The same in every run, and plainly not real.
    const uid = `00000000-0000-0000-0000-${createHash('sha256').update(idKey(id)).digest('hex').slice(0, 12)}`;
    const creationTimestamp = now.toISOString().replace(/\.\d+/, '');
    return asJson({ ...object, metadata: { ...metadata, uid, generation: 1, creationTimestamp } });
  }
  const current = { ...object, status: (live as { status?: unknown }).status };
  const { generation } = live.metadata;
  const isSame = sameGeneration(sent, live) || sameGeneration(object, live);
  if (keepsGeneration || generation === undefined || isSame) return asJson(current);
  // A Job cannot be updated, only made anew.
  const next = groupKind(sent) === Job.id ? withoutStatus(current) : current;
  return asJson({ ...next, metadata: { ...metadata, generation: generation + 1 } });
}

/** Whether two versions of an object differ only in what leaves its generation as it is. */
function sameGeneration(a: KubeObject, b: KubeObject): boolean {
  const [x, y] = [a, b].map((object) => ({ ...withoutStatus(object), apiVersion: undefined, metadata: undefined }));
  return sameJson(x, y);
}

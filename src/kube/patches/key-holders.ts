// Who holds a label or an annotation of a live object. Writing a key that somebody else holds would start a fight.
import { isRecord } from '../../json';
import { manages } from '../live/managed-fields';
import { entriesOf, metadataPatchOf, missingFrom, valueAt, type Entry, type Key } from './metadata-patch';
import type { KubeObject, ManagedFields } from '../objects';
import { isManagedBy, ownershipOf } from '../live/ownership';

const inFieldSet = (path: readonly string[]): string[] => path.map((key) => `f:${key}`);

/** Who holds a key, unless it is free or only `ours` hold it. Those are names of field managers. */
export function otherHolder(target: KubeObject, { path }: Key, ours: readonly string[]): string | undefined {
  const { managers, lastApplied } = ownershipOf(target);
  const holders = managers.filter((entry) => manages(entry, inFieldSet(path)) || holdsTemplateWhole(entry, path));
  const other = holders.find(({ manager = '' }) => !ours.includes(manager));
  if (other) return `"${other.manager}"`;
  // Client-side apply does not become the manager of a key that had the right value already.
  if (valueAt(lastApplied, path) !== undefined) return 'the manifest that was last applied to it';
  // To client-side apply a null means "delete all of this", so each sync would take the key off again.
  const emptied = path.findIndex((_, i) => valueAt(lastApplied, path.slice(0, i + 1)) === null);
  if (emptied >= 0) return `the manifest that was last applied to it, whose "${path[emptied]}:" has no value`;
  return holders.length === 0 && valueAt(target, path) !== undefined ? 'somebody else' : undefined;
}

/** A CRD can make its pod template atomic. Its manager then has no fields below it, and resets all of it. */
function holdsTemplateWhole({ fieldsV1 }: ManagedFields, path: readonly string[]): boolean {
  const above = path.slice(0, -3);
  return above.some((_, i) => {
    const fields = valueAt(fieldsV1, inFieldSet(above.slice(0, i + 1)));
    return isRecord(fields) && Object.keys(fields).length === 0;
  });
}

/** The keys that only `ours` hold. */
export function heldKeys(target: KubeObject, ours: readonly string[]): Entry[] {
  if (!ours.some((manager) => isManagedBy(target, manager))) return [];
  const entries = ownershipOf(target).managers.filter(({ manager = '' }) => ours.includes(manager));
  return entriesOf(target).filter(
    (key) => entries.some((entry) => manages(entry, inFieldSet(key.path))) && !otherHolder(target, key, ours),
  );
}

/** What a generator wants of one target. */
export interface WantedKeys {
  /** Its field managers, the present one first. */
  readonly managers: readonly string[];
  readonly patches: readonly KubeObject[];
  /** The fields that stay although no patch sets them now. */
  readonly kept: ReadonlySet<string>;
}

/**
 * The merge patch that brings a target's keys up to date, or undefined if they are. It leaves other people's keys alone,
 * and the API server refuses it if the target has changed since it was read.
 */
export function keyChanges(target: KubeObject, { managers, patches, kept }: WantedKeys): KubeObject | undefined {
  const { uid, resourceVersion } = target.metadata;
  const set = patches
    .filter(({ metadata }) => metadata.uid === uid)
    .flatMap((patch) => missingFrom(target, patch))
    .filter((key) => !otherHolder(target, key, managers));
  const off = heldKeys(target, managers).filter(({ field }) => !kept.has(field));
  if (set.length + off.length === 0) return undefined;
  const patch = metadataPatchOf(target, [...off.map((entry) => ({ ...entry, value: null })), ...set]);
  return { ...patch, metadata: { ...patch.metadata, resourceVersion } };
}

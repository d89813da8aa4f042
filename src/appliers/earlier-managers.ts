// Server-side apply removes a field only when its last manager drops it. So the controller that made an adopted object
// must give up its fields, and the applier must give up its own when an object is handed over.
import { DeriveError } from '../errors';
import { fieldPath, sameJson } from '../json';
import { memberIn, membersOf, union, type FieldSet } from '../kube/live/managed-fields';
import type { KubeObject, ManagedFields } from '../kube/objects';
import { recordOwnership } from '../kube/live/ownership';
import type { ApplierName } from './applier';
import { traceOf } from './evidence';
import { FLUX_MANAGER, isSameWriter } from './keys';
import { isUnsealed } from './sealed-secrets';

/** Who wrote fields of `emitted` before the applier did, and still manages them. */
export function earlierManagers(emitted: KubeObject, live: KubeObject): ManagedFields[] {
  // The Sealed Secrets controller replaces all of a Secret's data, whoever manages it.
  if (isUnsealed(live)) return [];
  const { others, time } = traceOf(live);
  const { metadata, ...content } = emitted;
  const covers = (fields: FieldSet, value: unknown): boolean =>
    membersOf(fields).some(([key, children]) => {
      const member = memberIn(value, key);
      return member !== undefined && (membersOf(children).length === 0 ? !('.' in children) : covers(children, member));
    });
  // Before the applier has applied it, whoever has written more than the metadata is an earlier manager.
  const isEarlier = ({ time: theirs = '', fieldsV1 = {} }: ManagedFields): boolean =>
    time === undefined
      ? membersOf(fieldsV1).some(([key]) => memberIn(content, key) !== undefined)
      : theirs <= time && covers(fieldsV1, content);
  return others.filter((entry) => !entry.subresource && isEarlier(entry));
}

export interface Adoption {
  /** The new `managedFields`. */
  readonly managedFields: readonly ManagedFields[];
  readonly from: readonly string[];
  /** The list items and data keys that are live and not emitted. The applier takes them over, and so removes them. */
  readonly surplus: readonly string[];
}

/**
 * Takes the earlier managers off an object that was read with its `managedFields`. Undefined if it has none. Their other
 * fields are left with no manager, since they may be defaults. `applier` is used if it has not applied the object yet.
 * Throws if there is a surplus that the applier cannot inherit.
 */
export function adoption(
  emitted: KubeObject,
  live: KubeObject,
  applier: ApplierName | undefined,
): Adoption | undefined {
  const all = live.metadata.managedFields ?? [];
  recordOwnership(live, all);
  const earlier = earlierManagers(emitted, live);
  if (earlier.length === 0) return undefined;
  const from = earlier.map(({ manager }) => String(manager));
  const kept = all.filter((entry) => !earlier.some((each) => sameJson(each, entry)));

  const trace = traceOf(live);
  const heir = trace.manager === undefined ? applier === 'flux' && FLUX_MANAGER : trace.serverSide && trace.manager;
  const { 'f:metadata': _, ...fields } = union(earlier.map(({ fieldsV1 = {} }) => fieldsV1));
  const surplus: string[] = [];
  const inherited = surplusOf(fields, emitted, '', surplus);
  // An empty list would leave the managers as they are.
  if (surplus.length === 0) return { managedFields: kept.length > 0 ? kept : [{}], from, surplus };
  // Client-side apply removes only what it has sent itself. The managers stay, and with them the sidecar's warning.
  if (!heir) {
    const orFlux =
      trace.manager === undefined && applier === undefined ? ', or pass --applier flux if you use Flux' : '';
    throw new DeriveError(
      `it has ${surplus.join(', ')}, which the generator does not emit and the applier would not remove; ` +
        `make it match its source with "kubectl edit"${orFlux}, and run this again`,
    );
  }

  const isHeir = ({ manager, operation }: ManagedFields): boolean => manager === heir && operation === 'Apply';
  const entry = kept.find(isHeir) ?? {
    manager: heir,
    operation: 'Apply',
    apiVersion: emitted.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: {},
  };
  const enlarged = { ...entry, fieldsV1: union([entry.fieldsV1 ?? {}, inherited]) };
  return { managedFields: [...kept.filter((each) => !isHeir(each)), enlarged], from, surplus };
}

/** The list items and data keys of a set that a value lacks. Their names are added to `names`. */
function surplusOf(fields: FieldSet, value: unknown, path: string, names: string[]): FieldSet {
  const entries = membersOf(fields).flatMap(([key, children]): [string, FieldSet][] => {
    const member = memberIn(value, key);
    const name = key.startsWith('f:') ? fieldPath(path, key.slice(2)) : `${path}[${key.slice(2)}]`;
    if (member !== undefined) {
      const inner = surplusOf(children, member, name, names);
      return Object.keys(inner).length > 0 ? [[key, inner]] : [];
    }
    if (!key.startsWith('k:') && path !== 'data' && path !== 'binaryData') return [];
    names.push(name);
    return [[key, children]];
  });
  return Object.fromEntries(entries);
}

/**
 * The `managedFields` with which the next controller can change every field, or undefined if it can already. The
 * applier keeps the metadata: on an object with no manager at all, the API server would invent one for every field.
 */
export function withoutApplier(live: KubeObject): ManagedFields[] | undefined {
  const all = live.metadata.managedFields ?? [];
  recordOwnership(live, all);
  const { manager } = traceOf(live);
  const released = all.map((entry) =>
    manager !== undefined && isSameWriter(entry.manager, manager)
      ? { ...entry, fieldsV1: { 'f:metadata': entry.fieldsV1?.['f:metadata'] } }
      : entry,
  );
  return sameJson(released, all) ? undefined : released;
}

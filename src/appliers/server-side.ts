// Tells when Argo CD's default, client-side apply, would get an edit of a live object wrong.
import { isRecord, own, sameJson } from '../json';
import type { KubeObject } from '../kube/objects';
import { traceOf } from './evidence';
import { ARGO_MANAGER } from './keys';
import { heirsOfReplicas } from './replicas';
import { asksForServerSide } from './steering';

/**
 * The built-in lists whose items the API server tells apart by two fields, and client-side apply by this one alone. With
 * port 53 for both TCP and UDP, Argo CD drops the edit, or stops comparing the whole Application.
 */
const MERGE_KEYS: Readonly<Record<string, readonly string[]>> = {
  ports: ['port', 'containerPort'],
  topologySpreadConstraints: ['topologyKey'],
};

/** Custom resources are patched with whole lists, so only these groups are affected. */
const HAS_MERGED_LISTS = /^(v1|apps\/|batch\/)/;

export function needsServerSide(object: KubeObject, live: KubeObject): boolean {
  if (asksForServerSide(object)) return false;
  const isAsked = asksForServerSide(live);
  // Client-side apply removes a field whoever else manages it.
  const losesReplicas = Boolean(heirsOfReplicas(object, live)?.length);
  if (!isAsked && !losesReplicas && ambiguousLists(object).length + ambiguousLists(live).length === 0) return false;
  const { manager, serverSide, sent } = traceOf(live);
  if (manager !== ARGO_MANAGER) return false;
  // There is no way back: client-side apply would not remove the fields that were added meanwhile.
  if (serverSide) return isAsked;
  return losesReplicas || !sameJson(ambiguousLists(object), ambiguousLists(sent ?? live));
}

function ambiguousLists(object: KubeObject): unknown[][] {
  const within = (value: unknown, field: string): unknown[][] => {
    if (isRecord(value))
      return Object.keys(value)
        .sort()
        .flatMap((key) => within(value[key], key));
    if (!Array.isArray(value)) return [];
    const keys = own(MERGE_KEYS, field);
    if (!keys) return value.flatMap((item) => within(item, ''));
    const identities = value.filter(isRecord).map((item) => keys.map((key) => own(item, key)).join());
    return new Set(identities).size < identities.length ? [value] : [];
  };
  return HAS_MERGED_LISTS.test(object.apiVersion) ? within((object as { spec?: unknown }).spec, 'spec') : [];
}

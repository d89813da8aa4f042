// Compares an emitted object with the live one, to which the API server and others have added fields.
import { fieldPath, isRecord, own, type FieldChange } from '../../json';
import type { KubeObject, OwnerReference } from '../objects';

/** The emitted fields that the live object lacks or has another value for. `before` is live, and `after` emitted. */
export function unappliedFields(emitted: KubeObject, live: KubeObject): FieldChange[] {
  const { ownerReferences = [], finalizers = [], ...metadata } = emitted.metadata;
  const found: FieldChange[] = [];
  // The live object may have been read in another version.
  compare({ ...emitted, apiVersion: undefined, metadata }, live, '', found);
  // Others add to these two lists, so their order and length do not count.
  const hasOwner = ({ uid, apiVersion }: OwnerReference): boolean =>
    live.metadata.ownerReferences?.some((o) => o.uid === uid && o.apiVersion === apiVersion) ?? false;
  if (!ownerReferences.every(hasOwner)) {
    found.push({ field: 'metadata.ownerReferences', before: live.metadata.ownerReferences, after: ownerReferences });
  }
  if (!finalizers.every((name) => live.metadata.finalizers?.includes(name))) {
    found.push({ field: 'metadata.finalizers', before: live.metadata.finalizers, after: finalizers });
  }
  return found;
}

function compare(emitted: unknown, live: unknown, field: string, found: FieldChange[]): void {
  if (emitted == null || emitted === live) return;
  if (isRecord(emitted) && (live == null || isRecord(live))) {
    for (const key in emitted) {
      const value = own(live ?? undefined, key);
      if (emitted[key] !== value) compare(emitted[key], value, fieldPath(field, key), found);
    }
  } else if (Array.isArray(emitted) && Array.isArray(live) && emitted.length === live.length) {
    emitted.forEach((item, i) => compare(item, live[i], fieldPath(field, i), found));
  } else if (!(live == null ? isOmitted(emitted) : isSameQuantity(emitted, live, field))) {
    found.push({ field, before: live, after: emitted });
  }
}

/** The API server leaves out the zero values of most built-in fields. */
function isOmitted(value: unknown): boolean {
  return Array.isArray(value) ? value.length === 0 : !value;
}

/** The fields under which built-in kinds have quantities, which the API server rewrites: `0.5` becomes `500m`. */
const QUANTITY_FIELD = /\.(resources|hard|limits|overhead|sizeLimit|divisor|target|capacity)\b/;
const DECIMAL = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };

function isSameQuantity(a: unknown, b: unknown, field: string): boolean {
  const [x, y] = [amount(a), amount(b)];
  return QUANTITY_FIELD.test(field) && Math.abs(x - y) <= Math.abs(x) * 1e-12;
}

function amount(value: unknown): number {
  if (typeof value !== 'string') return typeof value === 'number' ? value : NaN;
  const [, digits, unit, binary] = /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?:([numkKMGTPE])(i)?)?$/.exec(value) ?? [];
  if (!unit) return Number(digits);
  return Number(digits) * (binary ? 1024 ** ('KMGTPE'.indexOf(unit) + 1) : (own(DECIMAL, unit) ?? NaN));
}

// Reads the conditions of a live object. A CRD need not check them, so any field may be missing.
import { isRecord } from '../../json';
import { withoutStatus, type KubeObject } from '../objects';

export type LiveCondition = Readonly<Record<string, unknown>>;

export function conditionsOf(object: KubeObject): LiveCondition[] {
  const { conditions } = (object as { status?: { conditions?: unknown } }).status ?? {};
  return Array.isArray(conditions) ? conditions.filter(isRecord) : [];
}

export function conditionOf(object: KubeObject, type: string): LiveCondition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

/** The condition of this type, if its status is this one. */
export function conditionAt(object: KubeObject, type: string, status = 'True'): LiveCondition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === status ? condition : undefined;
}

/** kstatus reads these two beside `Ready`. They are there only while they are true. */
export const ABNORMAL_TYPES: readonly unknown[] = ['Reconciling', 'Stalled'];

export function isReadiness({ type }: { readonly type?: unknown }): boolean {
  return type === 'Ready' || ABNORMAL_TYPES.includes(type);
}

/** An object without the part of its status that kstatus reads. */
export function withoutReadiness(object: KubeObject & { readonly status?: Record<string, unknown> }): KubeObject {
  const { observedGeneration, conditions, ...fields } = object.status ?? {};
  const others = conditionsOf(object).filter((condition) => !isReadiness(condition));
  const status = others.length > 0 ? { ...fields, conditions: others } : fields;
  return { ...withoutStatus(object), ...(Object.keys(status).length > 0 && { status }) };
}

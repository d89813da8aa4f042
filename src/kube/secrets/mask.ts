import type { Secret } from '../core';
import { isSecret, type KubeObject } from '../objects';

export const MASK = '***';

/** An object that is safe to show: a Secret keeps its keys and loses its values. */
export function masked<T extends KubeObject>(object: T): T {
  if (!isSecret(object)) return object;
  const { data, stringData } = object as Secret;
  const hide = (map: object): object => Object.fromEntries(Object.keys(map).map((key) => [key, MASK]));
  return { ...object, ...(data && { data: hide(data) }), ...(stringData && { stringData: hide(stringData) }) };
}

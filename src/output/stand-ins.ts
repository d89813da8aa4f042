// A Secret as far as it can be read without its key: the metadata and key names are real, and the values are made up.
import { randomBytes } from 'node:crypto';
import { isRecord, sameJson } from '../json';
import type { Secret } from '../kube/core';
import { masked } from '../kube/secrets/mask';
import type { KubeObject } from '../kube/objects';

/** Marks the `data`, which stays the same object when a Secret is copied to change its metadata. */
const madeUp = new WeakSet<object>();

/** The values are new on every call, so that what is derived from one can be told from what is not. */
export function withStandIns({ sops, ...encrypted }: KubeObject & { readonly sops?: unknown }): KubeObject {
  const secret = JSON.parse(JSON.stringify(encrypted), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith('ENC[') ? btoa(randomBytes(16).toString('hex')) : value,
  ) as Secret;
  if (isRecord(secret.data)) madeUp.add(secret.data);
  return secret;
}

export function hasStandIns({ data }: Secret): boolean {
  return data !== undefined && madeUp.has(data);
}

/** Whether a decrypted Secret is the wanted one, as far as that can be told. */
export function sameSecret(decrypted: KubeObject, wanted: KubeObject): boolean {
  return hasStandIns(decrypted) ? sameJson(masked(decrypted), masked(wanted)) : sameJson(decrypted, wanted);
}

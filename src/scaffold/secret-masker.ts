// Takes the values of captured Secrets out of the objects that are captured with them.
import { isRecord } from '../json';
import type { Secret } from '../kube/core';
import { ClearText, guardedValuesOf, isOrdinary, type GuardedValue } from '../kube/secrets/leaks';
import { MASK } from '../kube/secrets/mask';
import { isSecret, type KubeObject } from '../kube/objects';
import { redactOnly } from '../kube/secrets/redact';
import { ValueIndex } from '../kube/secrets/value-index';

const CREDENTIAL_KEY = /(pass(word|wd|phrase)?|pwd|secret|token|key)$/i;
const HOST_KEY = /host(name)?$/i;
const PLAIN_WORD = /^[A-Za-z][a-z]{0,14}$/;

/** Returns a function that masks, in an object, the values of all the Secrets among `objects`. */
export function secretMasker(objects: readonly KubeObject[]): (object: KubeObject) => KubeObject {
  // The fixtures find each other by these.
  const names = new Set(objects.flatMap(({ metadata: { name, namespace, uid } }) => [name, namespace, uid]));
  const values = objects
    .filter(isSecret)
    .flatMap(credentialsOf)
    .filter(({ bytes }) => !names.has(bytes.toString().trim()));
  // One pass over a text rules out all values, and few texts hold any.
  const index = new ValueIndex('long lines');
  for (const { bytes } of values) index.add(bytes);

  const maskText = (text: string): string => {
    if (index.find(text).length === 0) return text;
    const held = heldIn(text, values);
    const bytes = held.map((value) => value.bytes);
    const masked = redactOnly(text, bytes);
    // What is left is a spelling that can be found but not cut out, such as wrapped base64.
    return heldIn(masked, held).length > 0 ? MASK : masked;
  };
  const mask = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(mask);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [maskText(k), mask(v)]));
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    const masked = maskText(String(value));
    return masked === String(value) ? value : masked;
  };
  return (object) => {
    const { apiVersion, kind, metadata } = object;
    const { name, namespace, uid, ownerReferences } = metadata;
    const masked = mask(object) as KubeObject;
    return { ...masked, apiVersion, kind, metadata: { ...masked.metadata, name, namespace, uid, ownerReferences } };
  };
}

function heldIn(text: string, values: readonly GuardedValue[]): GuardedValue[] {
  const clear = new ClearText([['', text]]);
  return values.filter((value) => clear.has(value));
}

/** `correct-horse-7` reads like a host name and `redis01` like a password, so the key has a say. */
function credentialsOf(secret: Secret): GuardedValue[] {
  return Object.entries(secret.data ?? {}).flatMap(([key, base64]) =>
    guardedValuesOf({ ...secret, data: { [key]: base64 } }).filter((value) => {
      if (PLAIN_WORD.test(value.bytes.toString().trim())) return false;
      const isPiece = !value.bytes.equals(Buffer.from(base64, 'base64'));
      return isPiece || CREDENTIAL_KEY.test(key) || !(HOST_KEY.test(key) || isOrdinary(value));
    }),
  );
}

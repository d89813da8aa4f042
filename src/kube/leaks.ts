// Finds the values of Secrets in the parts of the output that are not encrypted.
import { unescape } from 'node:querystring';
import { fieldPath, isRecord } from '../json';
import type { Secret } from './core';
import { displayName } from './objects';
import { piecesOf } from './secret-pieces';
import { inBase64 } from './value-index';

/** A value that does not belong in clear, and what a message calls it. */
export interface GuardedValue {
  readonly name: string;
  readonly bytes: Buffer;
}

/** A shorter value is found in any text, and guessed at once. */
export const MIN_GUARDED_LENGTH = 4;
/** These say where an object is and what it came from, whatever a Secret may hold. */
const NEVER_A_LEAK =
  /^(apiVersion|kind|metadata\.(namespace|ownerReferences.*|annotations\["(cdk8s-derive\/(source|generator)|kustomize\.toolkit\.fluxcd\.io\/substitute)"\]))$/;

/** The values of a Secret and the secrets inside them, but for its own name and namespace. */
export function guardedValuesOf(secret: Secret): GuardedValue[] {
  return Object.entries(secret.data ?? {}).flatMap(([key, base64]) => {
    const [name, bytes] = [`the key ${key} of ${displayName(secret)}`, Buffer.from(base64, 'base64')];
    const text = bytes.toString();
    if (text === secret.metadata.name || text === secret.metadata.namespace) return [];
    const pieces = [...new Set(piecesOf(text))].filter((piece) => piece !== text);
    return [{ name, bytes }, ...pieces.map((piece) => ({ name: `a part of ${name}`, bytes: Buffer.from(piece) }))];
  });
}

/** Whether it reads as a word, a number or a host name, which a generator may well compare with one of its own. */
export function isOrdinary({ bytes }: GuardedValue): boolean {
  return /^([a-z]{1,15}|[A-Z][a-z]{1,14}|\d{1,5}|[a-z\d]{1,15}([._:-][a-z\d]{1,15})+)$/.test(bytes.toString().trim());
}

/** A value that differs in one character, the last letter or digit, and so mostly has the same syntax. */
export function decoyOf({ name, bytes }: GuardedValue): GuardedValue {
  const text = bytes.toString('latin1');
  const at = text.search(/[A-Za-z\d][^A-Za-z\d]*$/);
  const decoy = Buffer.from(bytes);
  const index = at < 0 ? bytes.length - 1 : at;
  decoy[index] = Number(bytes[index]) + (/[aA0]/.test(text.charAt(index)) ? 1 : -1);
  return { name, bytes: decoy };
}

/** `bytes` with the decoy in the place of each of `values`. */
export function withDecoys(bytes: Buffer, values: readonly GuardedValue[]): Buffer {
  const result = Buffer.from(bytes);
  for (const value of values) {
    const decoy = decoyOf(value).bytes;
    for (let at = bytes.indexOf(value.bytes); at >= 0; at = bytes.indexOf(value.bytes, at + decoy.length)) {
      // Only where it differs, since one value may lie inside another.
      for (const [i, byte] of decoy.entries()) if (byte !== value.bytes[i]) result[at + i] = byte;
    }
  }
  return result;
}

/** The texts of some JSON, to be searched for values. */
export class ClearText {
  private readonly texts: readonly { readonly place: string; readonly text: string }[];
  private readonly whole: string;

  /** Each JSON value comes with what a message calls it. */
  constructor(all: readonly (readonly [name: string, json: unknown])[]) {
    this.texts = all.flatMap(([name, json]) =>
      Array.from(textsOf(json, ''), ([field, text]) => ({ place: `${name}: ${field}`, text: compact(text) })),
    );
    this.whole = this.texts.map(({ text }) => text).join('\n');
  }

  /** The fields that hold a value, as in `ConfigMap/shop/web: data.url`, once for each time that they do. */
  placesOf(value: GuardedValue): string[] {
    const spellings = spellingsOf(value).filter((spelling) => this.whole.includes(spelling));
    return spellings.flatMap((spelling) =>
      this.texts.flatMap(({ place, text }) => Array<string>(text.split(spelling).length - 1).fill(place)),
    );
  }

  has(value: GuardedValue): boolean {
    return spellingsOf(value).some((spelling) => this.whole.includes(spelling));
  }
}

/** A key is given under its map's field, since its own would quote it. */
function* textsOf(value: unknown, field: string): Iterable<[field: string, text: string]> {
  if (typeof value === 'string' || typeof value === 'number') yield [field, String(value)];
  else if (Array.isArray(value)) for (const [i, item] of value.entries()) yield* textsOf(item, fieldPath(field, i));
  else if (isRecord(value)) {
    const hasFreeKeys = /(^|\.)(data|binaryData|labels|annotations)$/.test(field);
    for (const [key, child] of Object.entries(value)) {
      if (NEVER_A_LEAK.test(fieldPath(field, key))) continue;
      if (hasFreeKeys) yield [field, key];
      yield* textsOf(child, fieldPath(field, key));
    }
  }
}

/** Without white space, a value is found although it was trimmed, indented or wrapped. */
function compact(text: string): string {
  return text.replace(/\s+/g, '');
}

const spellings = new WeakMap<GuardedValue, string[]>();

function spellingsOf(value: GuardedValue): string[] {
  let known = spellings.get(value);
  if (!known) {
    const text = value.bytes.toString().trim();
    const escaped = [JSON.stringify(text).slice(1, -1), encodeURIComponent(text), inUrl(text), unescape(text)];
    const forms = [text, ...escaped, value.bytes.toString('hex'), ...inBase64(value.bytes)].map(compact);
    known = compact(text).length < MIN_GUARDED_LENGTH ? [] : [...new Set(forms)];
    spellings.set(value, known);
  }
  return known;
}

/** `URL` escapes fewer signs than `encodeURIComponent`. */
function inUrl(password: string): string {
  return /^[\w-]*$/.test(password) ? password : Object.assign(new URL('http://host'), { password }).password;
}

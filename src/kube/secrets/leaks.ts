// Finds the values of Secrets in the parts of the output that are not encrypted.
import { fieldPath, isRecord } from '../../json';
import type { Secret } from '../core';
import { displayName } from '../objects';
import { countIn, outlineOf, type Outline } from './outline';
import { editingBase64, piecesOf } from './pieces';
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

/** The scheme and host of a URL that has no password. */
const ORIGIN = /^\w+:\/\/[^/@?]*(?=[/?]|$)/;
const ORDINARY = [
  /^(?=.{1,15}$)([A-Z]?[a-z]+){0,2}[A-Z]*$/, // postgres, PostgreSQL
  /^\d{1,5}$/,
  /^(?=.*[._:-])(([a-z\d]{1,15}|[a-z]{16,30})([._:-](?!$)|$))+$/, // orders-db:5432
  /^([a-z\d-]{1,63}\.)+[a-z]{2,15}\.?(:\d{1,5})?$/, // a host name with a domain
];

/** Whether it reads as a word, a number or a host name, which a generator may well compare with one of its own. */
export function isOrdinary({ bytes }: GuardedValue): boolean {
  const text = bytes.toString().trim();
  return text.length < 256 && ORDINARY.some((pattern) => pattern.test(text));
}

/** Whether it reads as random, and so is nowhere by chance: letters, digits and capitals take turns all through it. */
export function isStrong(value: GuardedValue): boolean {
  const text = value.bytes.toString().trim().replace(ORIGIN, '');
  const turns = text.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0;
  return turns >= Math.max(5, text.length / 6) && !/\s/.test(text) && !isOrdinary(value);
}

/**
 * A value that differs in one letter or digit near its end, and so mostly has the same syntax. The last but one is
 * better than the last, which base64 blends with whatever follows.
 */
export function decoyOf({ name, bytes }: GuardedValue): GuardedValue {
  const text = bytes.toString('latin1');
  const last = outlineOf(text).at(-1);
  const decoy = Buffer.from(bytes);
  const index = last ? last.end - Math.min(2, last.run.length) : bytes.length - 1;
  decoy[index] = Number(bytes[index]) + (/[aA0]/.test(text.charAt(index)) ? 1 : -1);
  return { name, bytes: decoy };
}

/** `bytes` with the decoy in the place of each of `values`. */
export function withDecoys(bytes: Buffer, values: readonly GuardedValue[]): Buffer {
  const inside = (text: string): string => withDecoys(Buffer.from(text), values).toString('latin1');
  const result = Buffer.from(editingBase64(bytes.toString('latin1'), inside), 'latin1');
  for (const value of values.filter((each) => bytes.includes(each.bytes))) {
    const decoy = decoyOf(value).bytes;
    for (let at = bytes.indexOf(value.bytes); at >= 0; at = bytes.indexOf(value.bytes, at + decoy.length)) {
      // Only where it differs, since one value may lie inside another.
      for (const [i, byte] of decoy.entries()) if (byte !== value.bytes[i]) result[at + i] = byte;
    }
  }
  return result;
}

/** A text of twice this length, less one, holds a whole block wherever it lies. */
const BLOCK = 6;

/** The texts of some JSON, to be searched for values. Most are not there, and that is known without a search. */
export class ClearText {
  private readonly whole: string;
  private readonly blocks = new Set<string>();
  private readonly places = new Map<string, string[]>();
  private texts?: readonly { readonly place: string; readonly text: string }[];

  /** Each JSON value comes with what a message calls it. */
  constructor(private readonly all: readonly (readonly [name: string, json: unknown])[]) {
    this.whole = compact(wordsOf(all.map(([, json]) => json)).join('\0'));
    for (let at = 0; at < this.whole.length; at += BLOCK) this.blocks.add(this.whole.slice(at, at + BLOCK));
  }

  /** The fields that hold a value, as in `ConfigMap/shop/web: data.url`, once for each time that they do. */
  placesOf(value: GuardedValue): string[] {
    const key = value.bytes.toString('latin1');
    const places = this.places.get(key) ?? outlinesOf(value).flatMap((outline) => this.search(outline));
    this.places.set(key, places);
    return places;
  }

  has(value: GuardedValue): boolean {
    return this.placesOf(value).length > 0;
  }

  private search(outline: Outline): string[] {
    if (!outline.every(({ run }) => this.hasBlockOf(run)) || !outline.every(({ run }) => this.whole.includes(run)))
      return [];
    this.texts ??= this.all.flatMap(([name, json]) =>
      Array.from(textsOf(json, ''), ([field, text]) => ({ place: `${name}: ${field}`, text: compact(text) })),
    );
    return this.texts.flatMap(({ place, text }) => Array<string>(countIn(text, outline)).fill(place));
  }

  private hasBlockOf(run: string): boolean {
    if (run.length < 2 * BLOCK - 1) return true;
    for (let at = 0; at < BLOCK; at++) if (this.blocks.has(run.slice(at, at + BLOCK))) return true;
    return false;
  }
}

/** All keys and values, and so at least what `textsOf` yields. */
function wordsOf(value: unknown, words: string[] = []): string[] {
  if (typeof value === 'string' || typeof value === 'number') words.push(String(value));
  else if (Array.isArray(value)) for (const item of value) wordsOf(item, words);
  else if (isRecord(value)) wordsOf(Object.entries(value), words);
  return words;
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

const outlines = new WeakMap<GuardedValue, Outline[]>();

/** Of the value as text, in hex and in base64. */
function outlinesOf(value: GuardedValue): Outline[] {
  let known = outlines.get(value);
  if (!known) {
    const text = value.bytes.toString().trim();
    const forms = [text, value.bytes.toString('hex'), ...inBase64(value.bytes)];
    known = compact(text).length < MIN_GUARDED_LENGTH ? [] : forms.flatMap(outlinesOfForm);
    outlines.set(value, known);
  }
  return known;
}

/** A text with hardly a Latin letter or digit has to be there whole. */
function outlinesOfForm(text: string): Outline[] {
  const outline = outlineOf(text);
  if (outline.map(({ run }) => run).join('').length >= MIN_GUARDED_LENGTH) return [outline];
  const spellings = new Set([text, JSON.stringify(text).slice(1, -1), encodeURIComponent(text)].map(compact));
  return [...spellings].map((run) => [{ signs: '', run, end: run.length }]);
}

// The one place that takes the values of Secrets out of messages. Values are remembered as they enter the process, and
// `redact` is applied where messages leave it: to a round's results, to the log and to a fatal error.
import type { Secret } from '../core';
import { MIN_GUARDED_LENGTH } from './leaks';
import { MASK } from './mask';
import { isSecret, type KubeObject } from '../objects';
import { ValueIndex, type Span } from './value-index';

/** The text of a value, or its bytes. */
export type SecretValue = string | Buffer;

/** Values are forgotten, oldest first, once twice this many characters are held. */
const GENERATION_SIZE = 16 * 1024 * 1024;
/** Such as `postgres`. Masking it in everybody's messages would garble them, and so tell what it is. */
const ORDINARY_WORD = /^[a-z]{1,15}$/;
/** As in `Service/shop/orders-db`, which stays readable although some Secret holds `orders-db` as a host. */
const OBJECT_NAME = /\b[A-Z][A-Za-z\d]+(?:\/[a-z\d.-]+){1,2}/g;
const HOST_KEY = /(host|server|service)[_.-]?(name)?$/i;
/** JSON.parse quotes a piece of its input, which no search for whole values finds. */
const JSON_ERROR = /Unexpected token .*?"(.*)"(?:\.\.\.)? is not valid JSON/s;
const MAX_MESSAGE_LENGTH = 4000;

/** The values that are a host, or a part of their Secret's own name. It is no slip that an object is called by one. */
const names = new WeakSet<object>();
let [newer, older] = [new ValueIndex('long lines'), new ValueIndex('long lines')];

/** From now on, `redact` masks this value in every message of the process. */
export function rememberValue(value: SecretValue): void {
  if (ORDINARY_WORD.test(value.toString())) return;
  if (newer.size > GENERATION_SIZE) [newer, older] = [new ValueIndex('long lines'), newer];
  newer.add(value);
}

/** Remembers the values of an object that is a Secret, but for its own name and namespace, which are no secret. */
export function rememberSecret(object: KubeObject): void {
  for (const value of secretValues([object])) {
    if (![object.metadata.name, object.metadata.namespace].includes(value.toString())) rememberValue(value);
  }
}

/** The values of the Secrets among some objects. One that a generator constructed may hold values of any type. */
export function secretValues(objects: readonly KubeObject[]): Buffer[] {
  return objects.filter(isSecret).flatMap(({ metadata, data, stringData }: Secret) => {
    const decode = (map: object | undefined, encoding: BufferEncoding): Buffer[] =>
      Object.entries(map ?? {}).flatMap(([key, value]) => {
        if (typeof value !== 'string') return [];
        const bytes = Buffer.from(value, encoding);
        if (HOST_KEY.test(key) || `${metadata?.namespace}/${metadata?.name}`.includes(bytes.toString()))
          names.add(bytes);
        return [bytes];
      });
    return [...decode(data, 'base64'), ...decode(stringData, 'utf8')];
  });
}

/**
 * Masks every remembered value in a message. `related` are the values that the message's own source has handled. They
 * are masked even if they are ordinary words or as short as a PIN, and so is each of their short lines.
 */
export function redact(message: string, related: readonly SecretValue[] = []): string {
  if (newer.size + related.length === 0) return message;
  const text = message.replace(JSON_ERROR, (error, piece: string) =>
    related.length > 0 || newer.hasPiece(piece) || older.hasPiece(piece) ? 'invalid JSON' : error,
  );
  const objects = Array.from(text.matchAll(OBJECT_NAME), ({ index, 0: name }): Span => [index, index + name.length]);
  const isName = (value: SecretValue): boolean => typeof value === 'object' && names.has(value);
  const outsideNames = [
    ...[...newer.find(text), ...older.find(text)],
    ...[...wordsAmong(related, text), ...spansOf(related.filter(isName), text)],
  ].filter(([start, end]) => !objects.some(([from, to]) => from < start && end <= to));
  const everywhere = related.filter((value) => !isName(value));
  return withMasks(text, [...outsideNames, ...spansOf(everywhere, text)]);
}

/** Masks these values and no others, in text that is data rather than a message. */
export function redactOnly(text: string, values: readonly SecretValue[]): string {
  return withMasks(text, spansOf(values, text));
}

/** For what a server says to a request. The credentials that it was sent are masked however short, as are any in a URL. */
export function redactCredentials(text: string, sent: readonly string[] = []): string {
  const masked = sent.reduce((rest, credential) => rest.replaceAll(credential, MASK), text);
  return masked.replace(/(https?:\/\/)[^/\s]*@/gi, '$1');
}

/** As `redact`, for text of any length from a generator. It is cut after masking, so that no value is cut in two. */
export function redactAndShorten(message: string, related: readonly SecretValue[] = []): string {
  const masked = redact(message, related);
  return masked.length > MAX_MESSAGE_LENGTH ? `${masked.slice(0, MAX_MESSAGE_LENGTH)}...` : masked;
}

function spansOf(values: readonly SecretValue[], text: string): Span[] {
  if (text === '') return [];
  const index = new ValueIndex('all lines');
  for (const value of values) index.add(value);
  return index.find(text);
}

/** Finds the values that are too short to be searched for inside other words. */
function wordsAmong(values: readonly SecretValue[], text: string): Span[] {
  const short = new Set(values.filter(({ length }) => length <= 2 * MIN_GUARDED_LENGTH).map((v) => String(v).trim()));
  return [...text.matchAll(/[^\s"'`,.:;()]+/g)].flatMap(({ index, 0: word }): Span[] =>
    word.length >= MIN_GUARDED_LENGTH && short.has(word) ? [[index, index + word.length]] : [],
  );
}

/** Spans that overlap share one mask. */
function withMasks(text: string, spans: Span[]): string {
  let [result, done] = ['', 0];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= done) result += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}

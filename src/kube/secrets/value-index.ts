// Finds any of many values in a text, in the ways that a message may spell them.
import { inspect } from 'node:util';
import { piecesOf } from './pieces';

/** Masking a shorter value would garble ordinary words, and show by its place what the value is. */
const MIN_LENGTH = 6;
/** Shorter lines of a file are mostly its syntax, such as `kind: Config`. */
const LONG_LINE = 16;
/** A message that cuts a value short is taken to quote it once this much is equal. */
const MIN_BEGINNING = 32;
/** With these, a string is escaped as `console.log` prints one inside an object. */
const ON_ONE_LINE = { breakLength: Infinity, maxStringLength: null };

export type Span = readonly [start: number, end: number];

export class ValueIndex {
  /** The characters held. */
  size = 0;
  /** By their base64. */
  private readonly texts = new Map<string, string>();
  /** By their first characters. */
  private readonly spellings = new Map<string, Set<string>>();
  /** Most processes never have a message to mask, so values are indexed only when one comes. */
  private pending: [base64: string, text: string][] = [];

  constructor(private readonly lines: 'all lines' | 'long lines') {}

  add(value: string | Buffer): void {
    const base64 = Buffer.from(value).toString('base64');
    if (this.texts.has(base64)) return;
    const text = value.toString();
    this.texts.set(base64, text);
    this.pending.push([base64, text]);
    this.size += base64.length + text.length;
  }

  /** Whether a text is part of any value. */
  hasPiece(piece: string): boolean {
    return [...this.texts.values()].some((text) => text.includes(piece));
  }

  /** The places at which a text spells a value. They may overlap. */
  find(text: string): Span[] {
    const spans: Span[] = [];
    if (this.size === 0 || text.length < MIN_LENGTH) return spans;
    this.index();
    for (let at = 0; at + MIN_LENGTH <= text.length; at++) {
      const length = this.lengthAt(text, at);
      if (length > 0) spans.push([at, at + length]);
    }
    return spans;
  }

  private lengthAt(text: string, at: number): number {
    let longest = 0;
    for (const spelling of this.spellings.get(text.slice(at, at + MIN_LENGTH)) ?? []) {
      let equal = MIN_LENGTH;
      while (equal < spelling.length && spelling[equal] === text[at + equal]) equal++;
      const isCut = equal >= MIN_BEGINNING || text.startsWith('...', at + equal);
      if (equal === spelling.length || isCut) longest = Math.max(longest, equal);
    }
    return longest;
  }

  private index(): void {
    for (const [base64, text] of this.pending) {
      for (const spelling of [base64, ...this.spellingsOf(text)]) {
        if (spelling.length < MIN_LENGTH) continue;
        const start = spelling.slice(0, MIN_LENGTH);
        this.spellings.set(start, (this.spellings.get(start) ?? new Set<string>()).add(spelling));
      }
    }
    this.pending = [];
  }

  private spellingsOf(text: string): string[] {
    const least = this.lines === 'all lines' ? MIN_LENGTH : LONG_LINE;
    const lines = text.split('\n').map((line) => line.trim());
    const pieces = [text, text.trim(), ...lines.filter(({ length }) => length >= least), ...piecesOf(text)];
    const escaped = pieces.flatMap((piece) => [JSON.stringify(piece), inspect(piece, ON_ONE_LINE)]).map(unquoted);
    if (text.length < MIN_LENGTH || text.length > 256) return [...pieces, ...escaped];
    const bytes = Buffer.from(text);
    const encoded = [encodeURIComponent(bytes.toString()), bytes.toString('hex'), bytes.toString('base64url')];
    return [...pieces, ...escaped, ...encoded, ...inBase64(bytes)];
  }
}

/** How bytes read inside longer base64, such as that of `user:password`, at each of the three possible offsets. */
export function inBase64(bytes: Buffer): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
}

function unquoted(text: string): string {
  return text.slice(1, -1);
}

// Lines with a label in front, as every command prints what it does.
import { printable, type Colour, type Paint } from './text';

/** A note goes on a line of its own, under the text. */
export type Row = readonly [label: string, text: string, note?: string];

const LABEL_WIDTH = 8;

/** Any other label is yellow: it asks for a look. */
const COLOURS: Readonly<Record<string, Colour>> = {
  added: 'green',
  changed: 'cyan',
  repaired: 'cyan',
  rekeyed: 'cyan',
  rebind: 'cyan',
  free: 'cyan',
  'hand over': 'cyan',
  drop: 'dim',
  retiring: 'red',
  removed: 'red',
  remove: 'red',
  missing: 'red',
  failed: 'red',
  schema: 'red',
  'roll-out': 'cyan',
  stopped: 'red',
};

export function rows(label: string, texts: readonly string[]): Row[] {
  return texts.map((text) => [label, text]);
}

/** The first rows, and one that counts the others. */
export function atMost(count: number, all: readonly Row[]): readonly Row[] {
  const more = all.length - count;
  return more > 1 ? [...all.slice(0, count), [all[count]?.[0] ?? '', `and ${more} more; --json lists them all`]] : all;
}

export function rowLines(all: readonly Row[], paint: Paint): string[] {
  const width = all.reduce((most, [label]) => Math.max(most, label.length), LABEL_WIDTH);
  return all.flatMap(([label, text, note]) => [
    `${paint(COLOURS[label] ?? 'yellow', label.padEnd(width))}  ${printable(text)}`,
    ...(note === undefined ? [] : [`${' '.repeat(width)}  ${paint('dim', printable(note))}`]),
  ]);
}

// Finds the texts that differ only in the names of what they are about.
import { append } from '../maps';

/** Returns a function that replaces a name, where it stands as a word of its own. */
export function standIn(word: string | undefined, label: string): (text: string) => string {
  const pattern = word && new RegExp(`(?<![a-z0-9<])${word.replace(/\W/g, '\\$&')}(?![a-z0-9>])`, 'gi');
  return (text) => (pattern ? text.replace(pattern, label) : text);
}

/**
 * The items by how they read, in their original order. A word may equal an item's name by chance, so each item takes the
 * reading that it shares with most others.
 */
export function byCommonReading<T>(items: readonly T[], readingsOf: (item: T) => string[]): Map<string, [T, ...T[]]> {
  const all = items.map((item) => ({ item, readings: readingsOf(item) }));
  const votes = new Map<string, number>();
  for (const reading of all.flatMap(({ readings }) => readings)) votes.set(reading, (votes.get(reading) ?? 0) + 1);
  const groups = new Map<string, [T, ...T[]]>();
  for (const { item, readings } of all) {
    const reading = readings.reduce((a, b) => (Number(votes.get(b)) > Number(votes.get(a)) ? b : a));
    append(groups, reading, item);
  }
  return groups;
}

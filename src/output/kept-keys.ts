// The second line of a Secret's file names its keys that hold kept values. It is a comment, so no cluster sees it.
import { HEADER } from './provenance';

const [PREFIX, NONE] = ['# Kept keys: ', '(none)'];

/** Undefined for a file that does not say, any of whose values may be kept ones. */
export function keptKeysIn(text: string): string[] | undefined {
  if (!text.startsWith(HEADER + PREFIX)) return undefined;
  const list = text.slice(HEADER.length + PREFIX.length, text.indexOf('\n', HEADER.length));
  return list === NONE ? [] : list.split(', ');
}

export function withKeptKeys(text: string, keys: readonly string[] | undefined): string {
  if (!text.startsWith(HEADER)) return text;
  const rest = text.slice(keptKeysIn(text) ? text.indexOf('\n', HEADER.length) + 1 : HEADER.length);
  return HEADER + (keys ? `${PREFIX}${keys.join(', ') || NONE}\n` : '') + rest;
}

/** Whether two versions of a file differ in nothing that an applier reads. */
export function differOnlyInKeptKeys(a: string, b: string): boolean {
  return withKeptKeys(a, undefined) === withKeptKeys(b, undefined);
}

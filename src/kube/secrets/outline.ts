// Every format escapes signs in its own way, and none escapes letters or digits. So a value is known by those alone.

/** The runs of letters and digits in a text, each with the signs before it. */
export type Outline = readonly { readonly signs: string; readonly run: string; readonly end: number }[];

/** A text may itself be escaped, as the password in a URL or in JSON is. */
const ESCAPE_OR_RUN = /%[\dA-Fa-f]{2}|\\u[\dA-Fa-f]{4}|([A-Za-z\d]+)/g;
/** Enough for a sign that is escaped twice, as in `&amp;quot;`. */
const GAP_PER_BYTE = 12;
const MAX_GAP = 200;
/** A long text is known by its end, which bounds the search. */
const MAX_RUNS = 64;

export function outlineOf(text: string): Outline {
  const runs = [...text.matchAll(ESCAPE_OR_RUN)].filter(([, run]) => run !== undefined).slice(-MAX_RUNS);
  const ends = runs.map(({ index, 0: run }) => index + run.length);
  return runs.map(({ index, 0: run }, i) => ({
    signs: text.slice(ends[i - 1] ?? index, index),
    run,
    end: index + run.length,
  }));
}

/** How often the runs follow each other in a text without white space, with a short gap in the place of the signs. */
export function countIn(text: string, [first, ...rest]: Outline): number {
  if (!first) return 0;
  let ends: number[] = [];
  for (let at = text.indexOf(first.run); at >= 0; at = text.indexOf(first.run, at + 1))
    ends.push(at + first.run.length);
  for (const { signs, run } of rest) {
    if (ends.length === 0) break;
    const shortest = /^(\s|%20)+$/.test(signs) ? 0 : 1;
    const longest = Math.min(GAP_PER_BYTE * Buffer.byteLength(signs), MAX_GAP);
    const next: number[] = [];
    let at = 0;
    for (const end of ends) {
      // An escape begins with a sign. Otherwise any checksum would hold `1.2.3.4`.
      const last = /[A-Za-z\d]/.test(text.charAt(end)) ? end : end + longest;
      for (at = Math.max(at, end + shortest); at <= last; at++)
        if (text.startsWith(run, at)) next.push(at + run.length);
    }
    ends = next;
  }
  return ends.length;
}

// The limits on what is read. All are far above real use.

export const MIB = 1024 * 1024;

/** One file, or standard input. 100,000 sources as `kubectl get -o json` prints them are about 150 MiB. */
export const MAX_INPUT_BYTES = 256 * MIB;
/** Levels of maps and lists. Large CRDs have about 40. */
export const MAX_NESTING = 200;
/** Aliases may grow a text to this many times its size, or to `MIN_EXPANSION_BYTES` if that is more. */
export const MAX_EXPANSION_FACTOR = 10;
export const MIN_EXPANSION_BYTES = 16 * MIB;
/** Keys that `<<` may copy in one text. */
export const MAX_MERGED_KEYS = 1_000_000;

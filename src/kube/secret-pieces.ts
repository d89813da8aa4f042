// The secrets inside a longer value, which a generator may parse out of it.

const URL_PASSWORD = /(?<=:\/\/[^\s:/@]{0,64}:)[^\s/]+(?=@)/g;
/** As in a connection string, an INI file, YAML or JSON. */
const NAMED =
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|secret)[_-]?key)["']? ?[:=] ?["']?([^\s"',;&]+)/gi;
const LONG_RUN = /[\w+/-]{16,}=*/g;
/** It is public, and has lines in common with other certificates of its issuer. */
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*/g;

/** Each as it stands in the text. */
export function piecesOf(text: string): string[] {
  // A long run in one letter case is more often a name than a key.
  const isKey = (run: string): boolean => (/[A-Z]/.test(run) && /\d/.test(run)) || /^[\da-f]{32,}$/.test(run);
  return [
    ...(text.match(URL_PASSWORD) ?? []),
    ...Array.from(text.matchAll(NAMED), ([, value = '']) => value),
    ...(text.replace(CERTIFICATE, '').match(LONG_RUN) ?? []).filter(isKey),
  ];
}

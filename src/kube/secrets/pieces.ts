// The secrets inside a longer value, which a generator may parse out of it.

/** Each finds a password in its first group that matches. */
const PASSWORDS = [
  // In a URL.
  /:\/\/[^\s:/@]{0,64}:([^\s/]+)@/g,
  // In a DSN of Go's MySQL driver, `app:password@tcp(db)/app`.
  /(?:^|[\s"'=])[\w.-]{1,64}:(?!\/\/)(\S{1,256})@\w*[(/]/g,
  // In a line `user:password`, which is neither a URL nor a host and its port.
  /^[\w.@$+-]+:(?!\/\/|\d+(?:$|[/,]))(\S+)$/gm,
  // In a line of .pgpass.
  /^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(.+)$/gm,
  // Under its name, as in a connection string, an INI file, YAML or JSON.
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|secret)[_-]?key)["']? ?[:=] ?(?:"((?:[^"\\\n]|\\.){1,256})"|'([^'\n]{1,256})'|["']?([^\s"',;&]+))/gi,
];
const LONG_RUN = /[\w+/-]{16,}=*/g;
const BASE64 = /[A-Za-z\d+/]{8,}=*/g;
/** It is public, and has lines in common with other certificates of its issuer. */
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*/g;

/** Each as it stands in the text, or in a text that is there in base64, as the `auth` of a Docker config is. */
export function piecesOf(text: string): string[] {
  // A long run in one letter case is more often a name than a key.
  const isKey = (run: string): boolean => (/[A-Z]/.test(run) && /\d/.test(run)) || /^[\da-f]{32,}$/.test(run);
  const rest = text.replace(CERTIFICATE, '');
  return [
    ...PASSWORDS.flatMap((pattern) => Array.from(text.matchAll(pattern), (match) => match.slice(1).join(''))),
    ...(rest.match(LONG_RUN) ?? []).filter(isKey),
    ...(rest.match(BASE64) ?? []).flatMap((run) => textIn(run) ?? []).flatMap(piecesOf),
  ];
}

/** `text` with `edit` applied to each text that it holds in base64. */
export function editingBase64(text: string, edit: (inner: string) => string): string {
  return text.replace(BASE64, (run) => {
    const inner = textIn(run);
    return inner === undefined ? run : btoa(edit(inner));
  });
}

function textIn(base64: string): string | undefined {
  const text = Buffer.from(base64, 'base64').toString('latin1');
  return /^[\t\n\r -~]+$/.test(text) && btoa(text) === base64 ? text : undefined;
}

// What a bundle is, and how it is unpacked. A pod runs this file before it has any other, so it imports only from Node.
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';

/** A file as text or as base64, or a symbolic link. All paths start at the top of the bundle. */
export type Entry = { readonly text: string } | { readonly base64: string } | { readonly link: string };

/** An archive is gzip, and has a line of JSON for each of these. Two archives in a row are one archive. */
export type Line = readonly [path: string, entry: Entry];

/** Empties the folder first, since an init container may run again. */
export function unpack(archive: Uint8Array, folder: string): void {
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
  for (const line of gunzipSync(archive).toString().trimEnd().split('\n')) {
    const [name, entry] = JSON.parse(line) as Line;
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if ('link' in entry) symlinkSync(join(folder, entry.link), path, 'junction');
    else writeFileSync(path, 'text' in entry ? entry.text : Buffer.from(entry.base64, 'base64'), { mode: 0o755 });
  }
}

if (require.main === module) {
  const [folder = '', ...parts] = process.argv.slice(2);
  unpack(Buffer.concat(parts.map((part) => readFileSync(part))), folder);
}

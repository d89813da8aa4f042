// Reads a directory as an applier would, and decrypts its Secrets. Anyone who can push may have written it.
import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { DeriveError } from '../errors';
import { isConfig, readManifestText } from '../files/manifest-text';
import { readDiskEntry } from '../files/output-file';
import { fileError } from '../files/text';
import { compareText, isRecord } from '../json';
import { largeIntegerIn } from '../kube/checks/large-integers';
import { isSecret, type KubeObject } from '../kube/objects';
import type { Encryption } from '../output/encryption';
import { MAX_FILE_BYTES } from '../output/layout';
import { HEADER } from '../output/provenance';
import { inParallel } from '../parallel';
import { looksLikeJson } from '../yaml/json-stream';
import { MIB } from '../yaml/limits';
import { toYaml } from '../yaml/stringify';

const MANIFEST_EXTENSION = /\.(ya?ml|json)$/i;
/** A file that does not parse is taken for a manifest when it has these, as Argo CD takes it. */
const MANIFEST_KEYS = [/\bapiVersion"?:/, /\bkind"?:/];

export interface PlainFile {
  readonly objects: readonly KubeObject[];
  /** The same objects as YAML documents. */
  readonly yaml: string;
}

export interface DecryptedDirectory {
  /** In the order of their paths. */
  readonly files: readonly PlainFile[];
  /** What was passed over. */
  readonly warnings: readonly string[];
  /** Files that could not be read. While there is one, to apply the rest would prune its objects. */
  readonly problems: readonly string[];
}

export async function decryptDirectory(root: string, encryption: Encryption | undefined): Promise<DecryptedDirectory> {
  const { paths, links } = listFiles(root);
  const read = new Map<string, PlainFile>();
  const warnings = links.map((link) => `${link} is a symbolic link, and is not followed`);
  const problems: string[] = [];
  await inParallel(paths, async (path) => {
    try {
      const file = await readFile(path, encryption);
      if (file) read.set(path, file);
      else warnings.push(`${path} holds no manifest, and is passed over`);
    } catch (error) {
      if (!(error instanceof DeriveError)) throw error;
      problems.push(error.message);
    }
  });
  return { files: paths.flatMap((path) => read.get(path) ?? []), warnings: warnings.sort(), problems: problems.sort() };
}

function listFiles(root: string): { paths: string[]; links: string[] } {
  const [paths, links]: [string[], string[]] = [[], []];
  const search = (folder: string): void => {
    const entries = reading(folder, () => readdirSync(folder, { withFileTypes: true }));
    for (const entry of entries.sort((a, b) => compareText(a.name, b.name))) {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) links.push(path);
      else if (entry.isDirectory() && entry.name !== '.git') search(path);
      else if (entry.isFile() && MANIFEST_EXTENSION.test(entry.name)) paths.push(path);
    }
  };
  // With a slash at its end, lstat would follow a link.
  if (!reading(root, () => lstatSync(root.replace(/(?<=.)\/+$/, ''))).isDirectory()) {
    throw new DeriveError(`${root} is a file or a symbolic link; name the output directory itself`);
  }
  search(root);
  return { paths, links };
}

function reading<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw fileError('read', path, error);
  }
}

/** Undefined for a file that is something else, such as Helm values. */
async function readFile(path: string, encryption: Encryption | undefined): Promise<PlainFile | undefined> {
  const text = readDiskEntry(path)?.text;
  if (text == null) {
    throw new DeriveError(`${path} is no text of at most ${MAX_FILE_BYTES / MIB} MiB; mend it or move it away`);
  }
  const isOurs = text.startsWith(HEADER);
  if (!isOurs && !MANIFEST_KEYS.every((key) => key.test(text))) return undefined;

  const { manifests, incomplete } = readManifestText(text, path);
  const objects = manifests.map(({ object }) => object).filter((object) => !isConfig(object));
  if (isOurs && (objects.length !== 1 || incomplete.length > 0)) {
    throw new DeriveError(`${path} is damaged or cut off; restore it from git, or delete it to have it made anew`);
  }
  if (objects.length === 0) return undefined;
  if (objects.some(isEncrypted)) return plainFile([await decrypt(path, text, encryption)]);
  // The author's own text keeps what JavaScript would not, such as a 64-bit integer.
  const isAllObjects = objects.length === manifests.length && incomplete.length === 0;
  if (isAllObjects && !looksLikeJson(text)) return { objects, yaml: text };
  const large = objects.map(largeIntegerIn).find(Boolean);
  if (!large) return plainFile(objects);
  // One JSON object is a YAML document too.
  if (isAllObjects && objects.length === 1) return { objects, yaml: `${text.trim()}\n` };
  throw new DeriveError(`${path}: ${large} would be rounded; put that object in a file of its own`);
}

/** Of any kind. A Secret that has lost its sops section counts too, since its ciphertext could become the Secret's value. */
function isEncrypted(object: KubeObject & { data?: unknown; stringData?: unknown; sops?: unknown }): boolean {
  if (isRecord(object.sops)) return true;
  const values = isSecret(object) ? [object.data, object.stringData].filter(isRecord).flatMap(Object.values) : [];
  return values.some((value) => String(value).startsWith('ENC[AES256_GCM,'));
}

async function decrypt(path: string, text: string, encryption: Encryption | undefined): Promise<KubeObject> {
  if (!encryption)
    throw new DeriveError(`${path} is encrypted; pass --age-key-file or --sops-config, or set SOPS_AGE_KEY_FILE`);
  try {
    return (await encryption.decrypt(text)).secret;
  } catch (cause) {
    throw cause instanceof DeriveError ? new DeriveError(`${path} ${cause.message}`, { cause }) : cause;
  }
}

function plainFile(objects: readonly KubeObject[]): PlainFile {
  return { objects, yaml: objects.map(toYaml).join('---\n') };
}

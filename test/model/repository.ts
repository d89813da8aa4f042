// The model's git branch, and cheap stand-ins for SOPS and for sealing.
import { idKey, idOf } from '../../src/kube/objects';
import { decryptFile } from '../../src/output/encryption';
import { readOutputFile } from '../../src/output/generated-files';
import { isManifest } from '../../src/output/layout';
import { parseYaml } from '../../src/yaml/parse';
import { toYaml } from '../../src/yaml/stringify';
import type { Json } from '../support/api-client';

/** A generated manifest, decrypted. */
export interface Entry {
  readonly path: string;
  /** That of `object`, with its cluster. */
  readonly key: string;
  readonly object: Json;
  /** What the applier sends. For a sealed Secret that is the SealedSecret. */
  readonly manifest: Json;
}

export interface Commit {
  readonly id: string;
  readonly parent?: Commit;
  readonly files: ReadonlyMap<string, string>;
  readonly entries: ReadonlyMap<string, Entry>;
}

export class Repository {
  head: Commit = { id: 'c0', files: new Map(), entries: new Map() };
  readonly commits = new Map([[this.head.id, this.head]]);
  private readonly opened = new Map<string, Entry | undefined>();

  constructor(readonly encryption) {}

  async open(path: string, text: string | null | undefined): Promise<Entry | undefined> {
    if (typeof text !== 'string' || !isManifest(path)) return undefined;
    if (!this.opened.has(text)) {
      const file = readOutputFile(path, text);
      const object = file.type === 'generated' && (await decryptFile(file, this.encryption)).secret;
      this.opened.set(
        text,
        object ? { path, key: idKey(idOf(object)), object, manifest: file.sealed?.manifest ?? object } : undefined,
      );
    }
    return this.opened.get(text);
  }

  /** A commit that no branch has yet. */
  async commitOn(parent: Commit, changes): Promise<Commit> {
    const [files, entries] = [new Map(parent.files), new Map(parent.entries)];
    for (const { path, text } of changes) {
      const [before, after] = [await this.open(path, files.get(path)), await this.open(path, text)];
      if (before) entries.delete(before.key);
      if (after) entries.set(after.key, after);
      if (text === undefined) files.delete(path);
      else files.set(path, text);
    }
    const commit = { id: `c${this.commits.size}`, parent, files, entries };
    this.commits.set(commit.id, commit);
    return commit;
  }

  async push(changes): Promise<void> {
    this.head = await this.commitOn(this.head, changes);
  }
}

const hidden = (value): string => `x${Buffer.from(JSON.stringify(value)).toString('hex')}`;
const shown = (text: string) => JSON.parse(Buffer.from(text.slice(1), 'hex').toString());

/** Like SOPS, it hides the data and never gives the same text twice. */
export function standInEncryption() {
  let nonce = 0;
  return {
    encrypt: async ({ data, ...secret }) => toYaml({ ...secret, sops: { nonce: ++nonce, data: hidden(data) } }),
    async decrypt(text) {
      const { sops, ...secret } = parseYaml(text, 'secret')[0].value as Json;
      return { secret: { ...secret, data: shown(sops.data) }, current: true };
    },
  };
}

const certificate = 'sha256:stand-in';

export const standInSealer = {
  certificate,
  seal: ({ data }) => ({ certificate, encryptedData: mapValues(data, hidden) }),
};

export function unsealed(encryptedData) {
  return mapValues(encryptedData, shown);
}

function mapValues(map, change) {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));
}

// The output by folder, as units and the appliers' limits see it. It is kept as counts, which each change moves.
import type { Size } from '../../appliers/limits';
import type { FileChange, OutputFiles } from '../../output/destination';
import { CLUSTERS_PREFIX, isManifest, isReadByApplier, sideFolderOf, UNITS_PREFIX } from '../../output/layout';
import type { FileDelta } from '../../output/previous-output';
import { HEADER } from '../../output/provenance';
import { keepPath, unitFolderOf } from '../../output/unit-files';

export interface Folder {
  /** Its path in the output. */
  readonly path: string;
  /** The target cluster whose folder it is. */
  readonly cluster?: string;
  /** Whether it has nothing that an applier reads. */
  readonly isEmpty: boolean;
  /** Whether it has a Secret that the applier must decrypt. */
  readonly isEncrypted: boolean;
  /** Whether it has a Secret of another shard, which may be such a one. */
  readonly hasUnreadSecret?: boolean;
}

/** Any other name could be taken for a pattern or a list by the applier. */
const PLAIN_FOLDER = /^[\w-][\w./-]*$/;
const SECRET_FILE = /\/secret\.[^/]*$/;

type Counts = Record<'ours' | 'applied' | 'keepers' | 'encrypted' | 'unread', number>;

export class Folders {
  /** Of the manifests in each directory, and of all. */
  readonly sizes = new Map<string, Size>();
  total: Size = { bytes: 0, objects: 0 };
  /** Hand-written manifests that are in no unit's folder. */
  readonly strays = new Set<string>();
  /** All files in the folder of units. */
  readonly unitPaths = new Set<string>();
  private readonly counts = new Map<string, Counts>();
  /** The folders that are a target cluster's, or have the file that keeps them. */
  private readonly kept = new Set<string>();

  static of(files: OutputFiles): Folders {
    const folders = new Folders();
    for (const [path, text] of files) folders.note({ path, text, before: undefined });
    return folders;
  }

  note({ path, before, text }: FileDelta): void {
    if (before !== undefined) this.count(path, before, -1);
    if (text !== undefined) this.count(path, text, 1);
  }

  /** Calls `read` while the folders are as `changes` would make them. */
  after<T>(files: OutputFiles, changes: readonly FileChange[], read: () => T): T {
    const deltas = [...new Map(changes.map((each) => [each.path, each.text]))].map(([path, text]) => ({
      path,
      text,
      before: files.get(path),
    }));
    for (const delta of deltas) this.note(delta);
    try {
      return read();
    } finally {
      for (const { path, before, text } of deltas) this.note({ path, before: text, text: before });
    }
  }

  /** Those with a manifest, or with the file that keeps them. Without `all`, only the kept ones. */
  survey(all: boolean): Map<string, Folder> {
    const folders = new Map<string, Folder>();
    for (const path of [...(all ? this.counts.keys() : this.kept)].sort()) {
      const { ours = 0, applied, encrypted, unread } = this.counts.get(path) ?? {};
      const cluster = path.startsWith(CLUSTERS_PREFIX) ? path.slice(CLUSTERS_PREFIX.length) : undefined;
      // The folder of clusters may be somebody's own, from before there were target clusters.
      if (ours > 0)
        folders.set(path, { path, cluster, isEmpty: !applied, isEncrypted: !!encrypted, hasUnreadSecret: !!unread });
    }
    return folders;
  }

  private count(path: string, text: string | null, sign: 1 | -1): void {
    if (text && isManifest(path)) {
      const add = ({ bytes, objects }: Size = { bytes: 0, objects: 0 }): Size => ({
        bytes: bytes + sign * Buffer.byteLength(text),
        objects: objects + sign,
      });
      const directory = path.slice(0, path.lastIndexOf('/'));
      this.total = add(this.total);
      if (!this.sizes.set(directory, add(this.sizes.get(directory))).get(directory)?.objects)
        this.sizes.delete(directory);
    }
    if (path.startsWith(UNITS_PREFIX)) this.unitPaths[sign > 0 ? 'add' : 'delete'](path);
    const [name, isApplied] = [unitFolderOf(path), isReadByApplier(path)];
    if (name === undefined || !(this.counts.has(name) || PLAIN_FOLDER.test(name))) {
      if (isApplied && !sideFolderOf(path)) this.strays[sign > 0 ? 'add' : 'delete'](path);
      return;
    }
    if (!isApplied && path !== keepPath(name)) return;
    const counts = this.counts.get(name) ?? { ours: 0, applied: 0, keepers: 0, encrypted: 0, unread: 0 };
    const isTarget = name.startsWith(CLUSTERS_PREFIX);
    counts[isApplied ? 'applied' : 'keepers'] += sign;
    if (!isTarget || !isApplied || text === null || text.startsWith(HEADER)) counts.ours += sign;
    if (SECRET_FILE.test(path) && (text === null || /^sops:$/m.test(text)))
      counts[text === null ? 'unread' : 'encrypted'] += sign;
    const isThere = counts.applied + counts.keepers > 0;
    if (isThere) this.counts.set(name, counts);
    else this.counts.delete(name);
    this.kept[isThere && (isTarget || counts.keepers > 0) ? 'add' : 'delete'](name);
  }
}

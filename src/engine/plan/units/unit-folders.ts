// The output as units see it: folders, and what is in them once a round's changes are made.
import type { FileChange, OutputFiles } from '../../../output/destination';
import { CLUSTERS_PREFIX, isReadByApplier, sideFolderOf } from '../../../output/layout';
import { HEADER } from '../../../output/provenance';
import { keepPath, unitFolderOf } from '../../../output/unit-files';

export interface Folder {
  /** Its path in the output. */
  readonly path: string;
  /** The target cluster whose folder it is. */
  readonly cluster?: string;
  /** Whether it has nothing that an applier reads. */
  isEmpty: boolean;
  /** Whether it has a Secret that the applier must decrypt. */
  isEncrypted: boolean;
  /** Whether it has a Secret of another shard, which may be such a one. */
  hasUnreadSecret?: boolean;
}

export interface Survey {
  /** Those with a manifest, or with the file that keeps them. */
  readonly folders: ReadonlyMap<string, Folder>;
  /** Hand-written manifests that are in none of them. */
  readonly strays: readonly string[];
}

/** Any other name could be taken for a pattern or a list by the applier. */
const PLAIN_FOLDER = /^[\w-][\w./-]*$/;
const SECRET_FILE = /\/secret\.[^/]*$/;

export function survey(files: OutputFiles, changes: readonly FileChange[]): Survey {
  const folders = new Map<string, Folder>();
  const strays: string[] = [];
  const ours = new Set<string>();
  const note = (path: string, text: string | null | undefined): void => {
    if (text === undefined) return;
    const name = unitFolderOf(path);
    const isApplied = isReadByApplier(path);
    if (name === undefined || !(folders.has(name) || PLAIN_FOLDER.test(name))) {
      if (isApplied && !sideFolderOf(path)) strays.push(path);
      return;
    }
    if (!isApplied && path !== keepPath(name)) return;
    const cluster = name.startsWith(CLUSTERS_PREFIX) ? name.slice(CLUSTERS_PREFIX.length) : undefined;
    const folder = folders.get(name) ?? { path: name, cluster, isEmpty: true, isEncrypted: false };
    folders.set(name, folder);
    if (cluster === undefined || !isApplied || text === null || text.startsWith(HEADER)) ours.add(name);
    folder.isEmpty &&= !isApplied;
    folder.hasUnreadSecret ||= text === null && SECRET_FILE.test(path);
    folder.isEncrypted ||= SECRET_FILE.test(path) && /^sops:$/m.test(text ?? '');
  };
  const changed = new Map(changes.map(({ path, text }) => [path, text]));
  for (const [path, text] of files) if (!changed.has(path)) note(path, text);
  for (const [path, text] of changed) note(path, text);
  // The folder of clusters may be somebody's own, from before there were target clusters.
  for (const name of folders.keys()) if (!ours.has(name)) folders.delete(name);
  return { folders, strays: strays.sort() };
}

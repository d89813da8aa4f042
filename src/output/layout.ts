// Where things are in the output directory.
import { hash } from 'node:crypto';
import { dnsLabelProblem } from '../kube/names';
import { idKey, type ObjectId } from '../kube/objects';
import type { Provenance } from './provenance';

/** Holds the format version and the origin, and keeps the directory in git when it has no objects. */
export const MARKER_FILE = '.cdk8s-derive';
/** Holds pauses, pins and approvals. */
export const CONTROL_FILE = '.cdk8s-derive.control';
/** Holds what the deletion guard has lately let through. */
export const BUDGET_FILE = '.cdk8s-derive.budget';
/** Holds how far each roll-out has come. */
export const ROLLOUT_FILE = '.cdk8s-derive.rollouts';
/** The folder of cluster-scoped objects. No namespace can have this name. */
export const CLUSTER_FOLDER = '_cluster';
/** Partial manifests. */
export const PATCHES_PREFIX = '_patches/';
/** An Application or Kustomization for each unit. */
export const UNITS_PREFIX = '_units/';
/** The output for other clusters, as `_clusters/<cluster>/<namespace>/<file>`. */
export const CLUSTERS_PREFIX = '_clusters/';
/** A larger file is not read. */
export const MAX_FILE_BYTES = 16 * 1024 * 1024;

export function canBeReadBack(text: string): boolean {
  return Buffer.byteLength(text) <= MAX_FILE_BYTES;
}

/**
 * Files that must not be applied with the rest. They have a path in the output like any other, but a destination keeps
 * them beside the output directory: `_patches/a/b.yaml` of `dist` is `dist-patches/a/b.yaml`.
 */
export interface SideFolder {
  /** What its paths in the output start with. */
  readonly prefix: string;
  /** What is added to the name of the output directory. */
  readonly suffix: string;
}

export const PATCHES_FOLDER: SideFolder = { prefix: PATCHES_PREFIX, suffix: '-patches' };
export const UNITS_FOLDER: SideFolder = { prefix: UNITS_PREFIX, suffix: '-units' };
export const CLUSTERS_FOLDER: SideFolder = { prefix: CLUSTERS_PREFIX, suffix: '-clusters' };
export const SIDE_FOLDERS: readonly SideFolder[] = [PATCHES_FOLDER, UNITS_FOLDER, CLUSTERS_FOLDER];

/** The side folder that a path is in, or names, as `_patches` does. */
export function sideFolderOf(path: string): SideFolder | undefined {
  return path.startsWith('_') ? SIDE_FOLDERS.find(({ prefix }) => `${path}/`.startsWith(prefix)) : undefined;
}

/** The output directory `root` and its side folders. */
export function directoriesOf(root: string): string[] {
  return [root, ...SIDE_FOLDERS.map(({ suffix }) => root + suffix)];
}

/** Where a file or folder of the output directory `root` really is. */
export function locate(root: string, path: string): string {
  const side = sideFolderOf(path);
  return side ? root + side.suffix + path.slice(side.prefix.length - 1) : `${root}/${path}`;
}

/** The inverse of `locate`. A real `_patches` folder inside the directory has no output path, and is left alone. */
export function outputPathOf(root: string, located: string): string | undefined {
  if (located.startsWith(`${root}/`)) {
    const inside = located.slice(root.length + 1);
    return sideFolderOf(inside) ? undefined : inside;
  }
  const side = SIDE_FOLDERS.find(({ suffix }) => located.startsWith(`${root}${suffix}/`));
  return side && side.prefix + located.slice(root.length + side.suffix.length + 1);
}

/** Whether a destination reads the file at this path, or only notes that it is there. */
export function isReadable(path: string): boolean {
  return /\.(ya?ml|json|shares|refusal|applied|kept|ending|releases|claim|checksum-key)$|(^|\/)\.cdk8s-derive(\.(control|budget(-\d+)?|rollouts|recipients))?$/i.test(
    path,
  );
}

export function isManifest(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** Whether an applier reads a hand-written file. Argo CD takes JSON too, which we never write. */
export function isReadByApplier(path: string): boolean {
  return isManifest(path) || /\.json$/i.test(path);
}

export const SHARES_PREFIX = '_shares/';

/** The file of an aggregate's last good shares. Appliers pass over its extension. */
export function sharesPath(generator: string): string {
  return `${SHARES_PREFIX}${generator}.shares`;
}

/** Records of what was last seen applied. */
export const APPLIED_PREFIX = '_applied/';

export const KEYS_PREFIX = '_keys/';

/** The file of a generator's key for checksums. Appliers pass over its extension. */
export function checksumKeyPath(generator: string): string {
  return `${KEYS_PREFIX}${generator}.checksum-key`;
}

export const REFUSALS_PREFIX = '_refused/';

/** The record of what a source or a part was refused. Appliers pass over its extension. */
export function refusalPath(provenance: Provenance): string {
  return `${REFUSALS_PREFIX}${stemOf(provenance)}.refusal`;
}

/** The record of what a source or a part had when it was last seen applied. */
export function appliedPath(provenance: Provenance): string {
  return `${APPLIED_PREFIX}${stemOf(provenance)}.applied`;
}

/** The record that `finalize` is done with a source. */
export function endingPath(provenance: Provenance): string {
  return `_ending/${stemOf(provenance)}.ending`;
}

/** The record of how far the Helm releases of a source or a part have got through their hooks. */
export function releasesPath(provenance: Provenance): string {
  return `_hooks/${stemOf(provenance)}.releases`;
}

export const KEPT_PREFIX = '_kept/';

export function keptPrefixOf(secret: ObjectId): string {
  return `${KEPT_PREFIX}${shortHash(idKey(secret))}.`;
}

/** Where the file of a Secret waits that has lost the kept value of a key to a roll-out. */
export function keptPath(secret: ObjectId, key: string): string {
  return `${keptPrefixOf(secret)}${shortHash(key)}.kept`;
}

export const CLAIMS_PREFIX = '_claims/';

/** What the paths of all claims to a file begin with. */
export function claimsPrefixOf(path: string): string {
  return `${CLAIMS_PREFIX}${shortHash(path)}.`;
}

/** The record that a source wants a file which another shard has. */
export function claimPath(path: string, provenance: Provenance): string {
  return `${claimsPrefixOf(path)}${stemOf(provenance)}.claim`;
}

function stemOf({ generator, source, part }: Provenance): string {
  return `${generator}.${shortHash(JSON.stringify([source, part]))}`;
}

const MAX_STEM = 200;
const WINDOWS_DEVICES = ['con', 'prn', 'aux', 'nul', ...[...'0123456789'].flatMap((n) => [`com${n}`, `lpt${n}`])];

/** `<namespace>/<kind>.<name>.yaml`, or undefined where that is not a safe file name on every system. */
export function plainPath(id: ObjectId): string | undefined {
  const stem = `${id.kind.toLowerCase()}.${id.name}`;
  const safe = stem.length <= MAX_STEM && /^[a-z0-9][a-z0-9.-]*$/.test(stem);
  return safe && !WINDOWS_DEVICES.includes(id.kind.toLowerCase()) ? `${folderOf(id)}/${stem}.yaml` : undefined;
}

/** The path that is unique to an object. No plain path has an underscore in its file name. */
export function hashedPath(id: ObjectId): string {
  const stem = `${id.kind}.${id.name}`.toLowerCase().replace(/^[^a-z]|[^a-z0-9.-]/g, '-');
  return `${folderOf(id)}/${stem.slice(0, MAX_STEM)}_${shortHash(idKey(id))}.yaml`;
}

/** The kind of the object at a path, in lower case. */
export function kindOfPath(path: string): string {
  const start = path.lastIndexOf('/') + 1;
  return path.slice(start, path.indexOf('.', start));
}

export function isHashedPath(path: string): boolean {
  return /_[\da-f]{10}\.yaml$/.test(path);
}

/** Why a target cluster cannot have this name, which is also that of its folder. */
export function clusterNameProblem(name: unknown): string | undefined {
  if (typeof name !== 'string') return 'is not a string; give one such as "eu-1"';
  return WINDOWS_DEVICES.includes(name)
    ? `"${name}" cannot be a folder on Windows; use another`
    : dnsLabelProblem(name);
}

/** The target cluster whose folder a path is in, or names. */
export function clusterOfPath(path: string): string | undefined {
  return path.startsWith(CLUSTERS_PREFIX) ? path.split('/')[1] : undefined;
}

function folderOf({ cluster, namespace }: ObjectId): string {
  return (cluster === undefined ? '' : `${CLUSTERS_PREFIX}${cluster}/`) + namespaceFolder(namespace);
}

function namespaceFolder(namespace: string | undefined): string {
  if (!namespace) return CLUSTER_FOLDER;
  return /^[a-z0-9][a-z0-9-]{0,62}$/.test(namespace) && !WINDOWS_DEVICES.includes(namespace)
    ? namespace
    : `ns_${shortHash(namespace)}`;
}

/** The namespace whose objects a folder has. One such as `aux` is valid, and yet has a folder of another name. */
export function namespaceOfFolder(folder: string): string {
  return folder.startsWith('ns_')
    ? (WINDOWS_DEVICES.find((name) => namespaceFolder(name) === folder) ?? folder)
    : folder;
}

export function shortHash(text: string): string {
  return hash('sha256', text).slice(0, 10);
}

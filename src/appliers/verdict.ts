// What an Application or Kustomization says of its work, in terms that fit both.
import type { KubeObject } from '../kube/objects';
import type { ApplierName } from './applier';

/** An object, as an applier names it. */
export interface Mention {
  readonly kind: string;
  /** Flux does not give it. */
  readonly group?: string;
  /** Argo CD gives one for cluster-scoped objects too. */
  readonly namespace?: string;
  readonly name: string;
}

/** An applier has failed on an object, and nothing shows that an outage is the cause. */
export interface Refusal extends Mention {
  /** The words of the server or the applier, which may quote any value of the object. */
  readonly reason: string;
}

/**
 * What an Application or Kustomization is set to do that could lose an object. `restoresOwners`: a self-heal or a sync
 * puts back an owner reference that was taken off. `forces`: it deletes and recreates any object whose update is
 * refused. `cascades`: deleting it deletes its objects.
 */
export type Hazard = 'restoresOwners' | 'forces' | 'cascades';

/** An applier holds still, and reports no failure. */
export interface Wait {
  /** What it waits for, and who can end that, as in `waits for X to be deleted; ask ...`. It quotes no value. */
  readonly why: string;
  /** When it began, at the latest. A short wait is ordinary. */
  readonly since: string;
  /** Somebody has arranged it, so it is no problem however long it lasts. */
  readonly isMeant?: boolean;
}

export interface Verdict {
  readonly applier: ApplierName;
  /** As in `Application/argocd/derived`. */
  readonly name: string;
  /** The folder of the repository that it applies. */
  readonly path: string;
  /** Only on the units that the sidecar writes. They apply just these folders, of which a bucket has several. */
  readonly folders?: readonly string[];
  /** The name of such a unit's root. */
  readonly root?: string;
  /** Set on such a unit if someone has changed it so that deleting it would delete its objects. */
  readonly cascades?: true;
  readonly hazards?: readonly Hazard[];
  /** It applies nothing from a folder whose manifests have more bytes than this. */
  readonly maxBytes?: number;
  readonly suspended: boolean;
  /** Whether an attempt is under way, whose result is not known yet. */
  readonly busy: boolean;
  /** The objects that this attempt has pruned. It does not end until they are gone. */
  readonly awaited?: readonly Mention[];
  readonly wait?: Wait;
  /** The last commit that it applied whole. */
  readonly applied?: string;
  /** What `applied` falls back to after a failure. A partial sync does not move it, and Flux's history is short. */
  readonly remembered?: string;
  /** The commit of its latest attempt. */
  readonly tried?: string;
  /** What that attempt was refused. */
  readonly refusals: readonly Refusal[];
  /** Any other failure, such as `cannot fetch the repository: ...`. What follows the colon may quote any value. */
  readonly outage?: string;
  /** Set when that failure names no object and is not known for an outage, so that any change may be its cause. */
  readonly isUnexplained?: boolean;
  /** With such a failure, whether it has begun no sync since `applied`, and so made none of the newer objects. */
  readonly isUntouched?: boolean;
  /** Set when that failure is only that nothing has been committed to its folder yet, as after an install. */
  readonly awaitsFolder?: true;
  /** The objects of `applied` that are not healthy. Undefined unless it has judged them all, and names each that is not. */
  readonly unhealthy?: readonly Mention[];
  /** With a refusal or an unexplained failure, all the objects that it would prune if their files went. Argo CD does not say. */
  readonly tracked?: readonly Mention[];
  readonly warnings: readonly string[];
}

export const FOLDERS_ANNOTATION = 'cdk8s-derive/folders';
export const ROOT_LABEL = 'cdk8s-derive/root';

/** What a unit that the sidecar has written says of itself. */
export function unitMarks({ metadata }: KubeObject, cascades: boolean): Pick<Verdict, 'folders' | 'root' | 'cascades'> {
  const folders = metadata.annotations?.[FOLDERS_ANNOTATION]?.split(',');
  return { folders, root: metadata.labels?.[ROOT_LABEL], cascades: folders && cascades ? true : undefined };
}

/** How Flux and Argo CD say that the repository is empty, or lacks their branch or their folder. */
const NO_FOLDER = [
  /^cannot fetch .*: (git|remote) repository is empty$/s,
  /^cannot fetch .* (couldn't find remote ref ".*"|unable to resolve '.*' to a commit SHA)$/s,
  /^cannot apply: kustomization path not found|^cannot fetch .*: app path does not exist$/s,
];

/** An applier that has never applied anything and finds no folder is not at fault, so that is only a warning. */
export function excusingFirstCommit(verdict: Verdict): Verdict {
  const { applied, outage = '', path, warnings } = verdict;
  if (applied !== undefined || !NO_FOLDER.some((pattern) => pattern.test(outage))) return verdict;
  const warning = `it finds no folder ${path} in the repository, which is normal until the first output is on the branch`;
  return { ...verdict, outage: 'has not found its folder yet', awaitsFolder: true, warnings: [...warnings, warning] };
}

/** It does not compare groups, so an object of another group may pass for it. */
export function isMentioned(
  { kind, metadata: { name, namespace } }: KubeObject,
  mentions: readonly Mention[],
): boolean {
  return mentions.some(
    (each) => each.kind === kind && each.name === name && (!namespace || each.namespace === namespace),
  );
}

/** A path from the root of a repository, with no `./` or slash at its ends. The root itself is empty. */
export function folderPath(path = ''): string {
  return path
    .split('/')
    .filter((part) => part !== '' && part !== '.')
    .join('/');
}

export function isWithin(path: string, folder: string): boolean {
  return folder === '' || `${path}/`.startsWith(`${folder}/`);
}

const [HEAD_LENGTH, TAIL_LENGTH] = [260, 120];

/** One short line. The server puts the field first and the rule last, with a dump of the value between. Mask it first. */
export function shortReason(message: string): string {
  const line = message
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/(Invalid value: )(?:[\w.]*\{.{80,}\}|\[.{80,}\]): /, '$1');
  if (line.length <= HEAD_LENGTH + TAIL_LENGTH) return line;
  const characters = [...line];
  return `${characters.slice(0, HEAD_LENGTH).join('')} ... ${characters.slice(-TAIL_LENGTH).join('')}`;
}

// Which of an applier's sources may take in the output, going by its address, branch and folder.
import { refKey, type KubeObject } from '../kube/objects';
import { GitRepository } from './flux';
import { likenessOf, repositoryId, type Likeness } from './repository';
import { folderPath, isWithin } from './verdict';

/** The output directory, as an applier's objects name it. */
export interface OutputPlace {
  /** The address by which we reach it. */
  readonly repository: string;
  readonly branch: string;
  readonly path: string;
  /** The folders beside it, which are applied on their own. */
  readonly sidePaths: readonly string[];
  /** The one of those that has the target clusters. */
  readonly clustersPath?: string;
}

/** What an applier reads, if that may be our branch. */
export interface Remote {
  /** A `repositoryId`. */
  readonly id: string;
  readonly likeness: Likeness;
  /** Set when it follows whichever branch is the default. */
  readonly followsHead: boolean;
}

interface ArgoSource {
  readonly repoURL?: string;
  readonly targetRevision?: string;
  readonly path?: string;
}

interface ApplicationObject extends KubeObject {
  readonly spec?: { readonly source?: ArgoSource; readonly sources?: readonly ArgoSource[] };
}

interface FluxObject extends KubeObject {
  readonly spec?: {
    readonly url?: string;
    readonly ref?: Partial<Record<'branch' | 'tag' | 'semver' | 'name' | 'commit', string>>;
    readonly path?: string;
    readonly sourceRef?: { readonly kind?: string; readonly name?: string; readonly namespace?: string };
  };
}

/** The source of an Application that takes in the output or a part of it. One with our very address comes first. */
export function sourceOfApplication(
  application: KubeObject,
  output: OutputPlace,
): { index: number; path: string; remote: Remote } | undefined {
  const { spec } = application as ApplicationObject;
  const sources = spec?.sources?.length ? spec.sources : [spec?.source ?? {}];
  const fitting = sources.flatMap(({ repoURL, targetRevision, path }, index) => {
    const isOurFolder = path !== undefined && overlaps(folderPath(path), output.path);
    const remote = isOurFolder && remoteOf(repoURL, targetRevision || 'HEAD', output);
    return remote ? { index, path: folderPath(path), remote } : [];
  });
  return fitting.find(({ remote }) => remote.likeness === 'same') ?? fitting[0];
}

/** The GitRepository and the folder of a Kustomization that takes in the output. `repositories` are by `refKey`. */
export function sourceOfKustomization(
  kustomization: KubeObject,
  repositories: ReadonlyMap<string, KubeObject>,
  output: OutputPlace,
): { repository: KubeObject; path: string; remote: Remote } | undefined {
  const path = folderOfKustomization(kustomization);
  const repository = overlaps(path, output.path) && repositories.get(repositoryKeyOf(kustomization) ?? '');
  const remote = repository && remoteOfRepository(repository, output);
  return remote ? { repository, path, remote } : undefined;
}

export function folderOfKustomization({ spec }: FluxObject): string {
  return folderPath(spec?.path);
}

/** The `refKey` of a Kustomization's GitRepository. */
export function repositoryKeyOf({ metadata, spec }: FluxObject): string | undefined {
  const { kind, name = '', namespace = metadata.namespace } = spec?.sourceRef ?? {};
  return kind === GitRepository.kind ? refKey({ name, namespace }) : undefined;
}

/** Flux goes by the first of commit, name, semver, tag and branch, and with none of them by the branch `master`. */
export function remoteOfRepository({ spec }: FluxObject, output: OutputPlace): Remote | undefined {
  const { commit, name, semver, tag, branch } = spec?.ref ?? {};
  if (commit || (!name && (semver || tag))) return undefined;
  return remoteOf(spec?.url, name || branch || 'master', output);
}

function remoteOf(url = '', ref: string, { repository, branch }: OutputPlace): Remote | undefined {
  const likeness = ['HEAD', branch, `refs/heads/${branch}`].includes(ref) && likenessOf(url, repository);
  return likeness ? { id: repositoryId(url), likeness, followsHead: ref === 'HEAD' } : undefined;
}

export function isCertain({ likeness, followsHead }: Remote): boolean {
  return likeness === 'same' && !followsHead;
}

export function overlaps(a: string, b: string): boolean {
  return isWithin(a, b) || isWithin(b, a);
}

export function isForTarget({ clustersPath }: OutputPlace, path: string): boolean {
  return clustersPath !== undefined && isWithin(path, clustersPath);
}

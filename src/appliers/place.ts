// Which of an applier's sources takes in the output.
import { refKey, type KubeObject } from '../kube/objects';
import { GitRepository } from './flux';
import { folderPath, isWithin } from './verdict';

/** The output directory, as an applier's objects name it. */
export interface OutputPlace {
  /** The last part of the repository's path, without `.git`. The host may have another name inside the cluster. */
  readonly repository: string;
  readonly branch: string;
  readonly path: string;
  /** The folders beside it, which are applied on their own. */
  readonly sidePaths: readonly string[];
  /** The one of those that has the target clusters. */
  readonly clustersPath?: string;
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
    readonly ref?: { readonly branch?: string; readonly name?: string };
    readonly path?: string;
    readonly sourceRef?: { readonly kind?: string; readonly name?: string; readonly namespace?: string };
  };
}

/** The position and the folder of an Application's first source that takes in the output or a part of it. */
export function sourceOfApplication(
  application: KubeObject,
  output: OutputPlace,
): { index: number; path: string } | undefined {
  const { spec } = application as ApplicationObject;
  const sources = spec?.sources?.length ? spec.sources : [spec?.source ?? {}];
  const index = sources.findIndex(
    ({ repoURL, targetRevision, path }) =>
      path !== undefined && appliesOutput(output, repoURL, targetRevision, folderPath(path)),
  );
  return index < 0 ? undefined : { index, path: folderPath(sources[index]?.path) };
}

/** The GitRepository and the folder of a Kustomization that takes in the output. `repositories` are by `refKey`. */
export function sourceOfKustomization(
  kustomization: KubeObject,
  repositories: ReadonlyMap<string, KubeObject>,
  output: OutputPlace,
): { repository: KubeObject; path: string } | undefined {
  const { metadata, spec = {} } = kustomization as FluxObject;
  const { kind, name = '', namespace = metadata.namespace } = spec.sourceRef ?? {};
  const repository: FluxObject | undefined =
    kind === GitRepository.kind ? repositories.get(refKey({ name, namespace })) : undefined;
  const { url, ref } = repository?.spec ?? {};
  const path = folderPath(spec.path);
  return repository && appliesOutput(output, url, ref?.name ?? ref?.branch, path) ? { repository, path } : undefined;
}

/** Whether an applier's address, branch and folder take in the output directory or a part of it. */
export function appliesOutput(
  output: OutputPlace,
  url: string | undefined,
  branch: string | undefined,
  path: string,
): boolean {
  // An applier that names no branch follows the default one, which may be ours.
  const isOurBranch = !branch || ['HEAD', output.branch, `refs/heads/${output.branch}`].includes(branch);
  const overlaps = isWithin(path, output.path) || isWithin(output.path, path);
  return repositoryName(url ?? '') === output.repository && isOurBranch && overlaps;
}

export function repositoryName(url: string): string {
  return (
    url
      .replace(/(\.git)?\/*$/, '')
      .split(/[/:]/)
      .at(-1) ?? ''
  ).toLowerCase();
}

export function isForTarget({ clustersPath }: OutputPlace, path: string): boolean {
  return clustersPath !== undefined && isWithin(path, clustersPath);
}

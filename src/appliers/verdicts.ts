// What each Application or Kustomization says of the output, and which of them count.
import { compareText } from '../json';
import type { Kind } from '../kube/kinds';
import { displayName, type KubeObject } from '../kube/objects';
import { APPLIER_NAMESPACES, type ApplierName } from './applier';
import { Application } from './argo-cd';
import { applicationVerdict } from './argo-cd-verdict';
import { GitRepository, Kustomization } from './flux';
import { kustomizationVerdict } from './flux-verdict';
import {
  folderOfKustomization,
  isCertain,
  overlaps,
  remoteOfRepository,
  sourceOfApplication,
  sourceOfKustomization,
  type OutputPlace,
  type Remote,
} from './place';
import { rootOf } from './roots';
import { lacksOf, skipsSubfolders, type Lack } from './settings';
import type { Root } from './units';
import { isWithin, type Verdict } from './verdict';

/** The output directory, with the side folder that has the units. */
export type Place = OutputPlace & { readonly unitsPath?: string };

/** What one Application or Kustomization says, which counts if `remote` turns out to be our branch. */
export interface Reading {
  readonly applier: ApplierName;
  readonly name: string;
  readonly namespace: string;
  readonly createdAt: string;
  readonly remote: Remote;
  /** The latest that it has read from there, unless the address and the branch leave no doubt. */
  readonly commit?: string;
  /** Only an Application with several sources can have more than one. */
  readonly verdicts: readonly Verdict[];
  readonly root?: Root;
  /** Empty for units and their root, whose settings are ours. */
  readonly lacks: readonly Lack[];
}

interface Revisions extends KubeObject {
  readonly status?: {
    readonly artifact?: { readonly revision?: string };
    readonly sync?: { readonly revision?: string; readonly revisions?: readonly string[] };
  };
}

/** The kinds that hold an applier's verdicts. */
export function verdictKinds(applier: ApplierName): readonly [Kind, ...Kind[]] {
  return applier === 'flux' ? [Kustomization, GitRepository] : [Application];
}

/** Whether an object of those kinds may have to do with the output. Of any other, nothing needs to be kept. */
export function mayConcern(object: KubeObject, place: OutputPlace): boolean {
  if (object.kind === GitRepository.kind) return remoteOfRepository(object, place) !== undefined;
  return foldersOf(place).some((each) =>
    object.kind === Kustomization.kind
      ? overlaps(folderOfKustomization(object), each.path)
      : sourceOfApplication(object, each),
  );
}

/** Undefined for one that certainly does not apply the output. `repositories` are Flux's, by `refKey`. */
export function readingOf(
  applier: ApplierName,
  object: KubeObject,
  repositories: ReadonlyMap<string, KubeObject>,
  place: Place,
): Reading | undefined {
  const isFlux = applier === 'flux';
  const found = foldersOf(place).flatMap((folder) => {
    const source: { path: string; remote: Remote; index?: number; repository?: KubeObject } | undefined = isFlux
      ? sourceOfKustomization(object, repositories, folder)
      : sourceOfApplication(object, folder);
    if (!source) return [];
    const isAbove = !isWithin(source.path, folder.path);
    if (isAbove && (folder.path !== place.path || (!isFlux && skipsSubfolders(object, source.index ?? 0)))) return [];
    const verdict = isFlux ? kustomizationVerdict(object, repositories, folder) : applicationVerdict(object, folder);
    return verdict ? { ...source, verdict } : [];
  });
  if (!found[0]) return undefined;

  const { remote, path, index = 0, repository, verdict } = found[0];
  const { artifact, sync } = ((repository ?? object) as Revisions).status ?? {};
  // Argo CD has the name of the branch there when it cannot read it.
  const commit = [artifact?.revision, sync?.revisions?.[index], sync?.revision, verdict.tried, verdict.applied]
    .map((revision) => /\b[\da-f]{40}$/.exec(revision ?? '')?.[0])
    .find(Boolean);
  const root = path === place.unitsPath ? rootOf(object, repository) : undefined;
  const lacks = lacksOf(applier, object, index);
  const hazards = lacks.flatMap(({ hazard }) => hazard ?? []);
  return {
    ...{ applier, remote, root },
    commit: isCertain(remote) ? undefined : commit,
    name: displayName(object),
    namespace: object.metadata.namespace ?? '',
    createdAt: object.metadata.creationTimestamp ?? '',
    verdicts: found.map((each) => (hazards.length > 0 ? { ...each.verdict, hazards } : each.verdict)),
    lacks: root || verdict.folders ? [] : lacks,
  };
}

/** Of the readings that are about our branch, those that count, in the order of their names. */
export function countingOf(readings: readonly Reading[], place: OutputPlace): Reading[] {
  // A tenant may be able to make one in a namespace of its own, and must not speak for the applier with it.
  const atHome = readings.filter(({ applier, namespace }) => namespace === APPLIER_NAMESPACES[applier]);
  const [oldest] =
    atHome.length > 0 ? [] : readings.toSorted((a, b) => compareText(a.createdAt + a.name, b.createdAt + b.name));
  const heard = oldest ? readings.filter(({ namespace }) => namespace === oldest.namespace) : atHome;
  // One for a folder above ours is usually the root of an app of apps, so it counts only if there is no other.
  const hasOwn = heard.some(({ root, verdicts }) => root ?? verdicts.some(({ path }) => isWithin(path, place.path)));
  const isAbove = ({ path }: Verdict): boolean => path !== place.path && isWithin(place.path, path);
  return heard
    .filter(({ verdicts }) => !hasOwn || !verdicts.every(isAbove))
    .sort((a, b) => compareText(a.name, b.name));
}

function foldersOf(place: OutputPlace): OutputPlace[] {
  return [place.path, ...place.sidePaths].map((path) => ({ ...place, path }));
}

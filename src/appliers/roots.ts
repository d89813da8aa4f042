// Finds the Applications or Kustomizations that are pointed at the folder of units.
import { compareText } from '../json';
import { refKey, type KubeObject } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import type { ApplierName } from './applier';
import { GitRepository } from './flux';
import { appliesOutput, type OutputPlace } from './place';
import { STOPPER, STOPPER_FILE, UNIT_IDENTITY_ANNOTATION, unitKind, type Root } from './units';
import { folderPath } from './verdict';

interface ApplicationObject extends KubeObject {
  readonly spec?: {
    readonly source?: {
      readonly repoURL?: string;
      readonly targetRevision?: string;
      readonly path?: string;
      readonly directory?: { readonly exclude?: string };
    };
  };
  readonly status?: { readonly resources?: readonly { readonly group?: string }[] };
}

interface FluxObject extends KubeObject {
  readonly spec?: {
    readonly url?: string;
    readonly ref?: { readonly branch?: string; readonly name?: string };
    readonly path?: string;
    readonly sourceRef?: { readonly name?: string };
    readonly patches?: readonly { readonly target?: { readonly kind?: string } }[];
  };
  /** An id is `<namespace>_<name>_<group>_<kind>`. */
  readonly status?: { readonly inventory?: { readonly entries?: readonly { readonly id?: string }[] } };
}

/** The path of `place` is the folder of units. Throws if a kind is unreadable. */
export function rootsIn(store: ObjectStore, applier: ApplierName, place: OutputPlace): Root[] {
  return [...store.objects(unitKind(applier).id).values()]
    .flatMap((object) => (applier === 'flux' ? fluxRoot(object, store, place) : argoRoot(object, place)) ?? [])
    .sort((a, b) => compareText(a.name, b.name));
}

function argoRoot(application: KubeObject, place: OutputPlace): Root | undefined {
  const { metadata, spec, status } = application as ApplicationObject;
  const { repoURL: repo = '', targetRevision: branch = 'HEAD', path, directory } = spec?.source ?? {};
  if (folderPath(path) !== place.path || !appliesOutput(place, repo, branch, place.path)) return undefined;
  return {
    applier: 'argo-cd',
    name: metadata.name,
    namespace: String(metadata.namespace),
    repo,
    branch,
    unitIdentity: metadata.annotations?.[UNIT_IDENTITY_ANNOTATION],
    skipsStopper: directory?.exclude?.includes(STOPPER_FILE) ?? false,
    holdsOthers: status?.resources?.some(({ group }) => group !== 'argoproj.io') ?? false,
  };
}

function fluxRoot(kustomization: KubeObject, store: ObjectStore, place: OutputPlace): Root | undefined {
  const { metadata, spec = {}, status } = kustomization as FluxObject;
  const { name, namespace = '' } = metadata;
  if (folderPath(spec.path) !== place.path) return undefined;
  const source: FluxObject | undefined = store
    .objects(GitRepository.id)
    .get(refKey({ name: spec.sourceRef?.name ?? '', namespace }));
  const { url, ref } = source?.spec ?? {};
  if (!source || !appliesOutput(place, url, ref?.name ?? ref?.branch, place.path)) return undefined;
  const { apiVersion, kind } = source;
  return {
    applier: 'flux',
    name,
    namespace,
    repo: url ?? '',
    unitIdentity: metadata.annotations?.[UNIT_IDENTITY_ANNOTATION],
    // Without the rest, which changes with every commit.
    source: { apiVersion, kind, metadata: { name: source.metadata.name }, spec: source.spec },
    skipsStopper: spec.patches?.some(({ target }) => target?.kind === STOPPER.kind) ?? false,
    holdsOthers: status?.inventory?.entries?.some(({ id = '' }) => !/\.fluxcd\.io_\w+$/.test(id)) ?? false,
  };
}

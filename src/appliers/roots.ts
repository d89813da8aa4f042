// Reads an Application or Kustomization that is pointed at the folder of units.
import type { KubeObject } from '../kube/objects';
import { STOPPER, STOPPER_FILE, UNIT_IDENTITY_ANNOTATION, type Root } from './units';

interface ApplicationObject extends KubeObject {
  readonly spec?: {
    readonly source?: {
      readonly repoURL?: string;
      readonly targetRevision?: string;
      readonly directory?: { readonly exclude?: string };
    };
  };
  readonly status?: { readonly resources?: readonly { readonly group?: string }[] };
}

interface FluxObject extends KubeObject {
  readonly spec?: {
    readonly url?: string;
    readonly patches?: readonly { readonly target?: { readonly kind?: string } }[];
  };
  /** An id is `<namespace>_<name>_<group>_<kind>`. */
  readonly status?: { readonly inventory?: { readonly entries?: readonly { readonly id?: string }[] } };
}

/** `repository` is a Kustomization's. Undefined if its units could not read git as it does. */
export function rootOf(object: KubeObject, repository: KubeObject | undefined): Root | undefined {
  return repository ? fluxRoot(object, repository) : argoRoot(object);
}

function argoRoot(application: KubeObject): Root | undefined {
  const { metadata, spec, status } = application as ApplicationObject;
  if (!spec?.source) return undefined;
  const { repoURL: repo = '', targetRevision: branch = 'HEAD', directory } = spec.source;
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

function fluxRoot(kustomization: KubeObject, source: FluxObject): Root | undefined {
  const { metadata, spec = {}, status } = kustomization as FluxObject;
  const { name, namespace = '' } = metadata;
  if ((source.metadata.namespace ?? namespace) !== namespace) return undefined;
  const { apiVersion, kind } = source;
  return {
    applier: 'flux',
    name,
    namespace,
    repo: source.spec?.url ?? '',
    unitIdentity: metadata.annotations?.[UNIT_IDENTITY_ANNOTATION],
    // Without the rest, which changes with every commit.
    source: { apiVersion, kind, metadata: { name: source.metadata.name }, spec: source.spec },
    skipsStopper: spec.patches?.some(({ target }) => target?.kind === STOPPER.kind) ?? false,
    holdsOthers: status?.inventory?.entries?.some(({ id = '' }) => !/\.fluxcd\.io_\w+$/.test(id)) ?? false,
  };
}

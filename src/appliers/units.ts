// The Applications or Kustomizations that the sidecar writes, one for each unit, and the root that applies those.
import { createHash } from 'node:crypto';
import type { Kind } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import type { ApplierName, Unit } from './applier';
import { Application, applicationSource, applicationSpec, OWN_CLUSTER, OWN_SERVER } from './argo-cd';
import { GitRepository, Kustomization, kustomizationSpec } from './flux';
import { NO_SUBSTITUTION } from './steering';
import { FOLDERS_ANNOTATION, ROOT_LABEL } from './verdict';

/**
 * An Application or Kustomization that is pointed away from the output and at the folder of units would prune every
 * derived object. Neither applier prunes when it fails on an object, so that folder has one of a kind that does not
 * exist, and only a root leaves it out.
 */
export const STOPPER = {
  apiVersion: 'cdk8s-derive.invalid/v1',
  kind: 'OnlyTheRootMayApplyThisFolder',
  metadata: { name: 'stopper', annotations: { 'argocd.argoproj.io/sync-wave': '-1000' } },
};
export const STOPPER_FILE = '_stopper.yaml';

/** On a root, it names the AppProject or ServiceAccount of its units. Only what installs the root knows that one exists. */
export const UNIT_IDENTITY_ANNOTATION = 'cdk8s-derive/units-apply-as';

/** An Application or Kustomization that is pointed at the folder of units. Its units read git as it does. */
export type Root = {
  readonly name: string;
  readonly namespace: string;
  readonly repo: string;
  readonly unitIdentity?: string;
  /** Whether it leaves the stopper out. */
  readonly skipsStopper: boolean;
  /** Whether it counts objects as its own that are of none of the applier's kinds. */
  readonly holdsOthers: boolean;
} & (
  | { readonly applier: 'argo-cd'; readonly branch: string }
  | { readonly applier: 'flux'; readonly source: KubeObject & { readonly spec?: object } }
);

export interface UnitProps extends Pick<Unit, 'decrypt' | 'cluster'> {
  readonly name: string;
  /** The folders that it applies, from the top of the repository. Only a bucket has several. */
  readonly paths: readonly [string, ...string[]];
  /** A bucket keeps its form while it has one folder, since another source may be at an older commit. */
  readonly isBucket?: boolean;
}

export function unitKind(applier: ApplierName): Kind {
  return applier === 'flux' ? Kustomization : Application;
}

/**
 * `name` is the install's, which under Flux is also that of its GitRepository. Give neither a root nor a unit
 * `manifest-generate-paths`, with which Argo CD 3.4 takes each commit for drift and backs off:
 * https://github.com/argoproj/argo-cd/issues/27875
 */
export function rootSpec(
  applier: ApplierName,
  name: string,
  place: Pick<Unit, 'repo' | 'branch' | 'path' | 'identity'>,
): object {
  const unit = { ...place, prune: true, decrypt: false, isRead: true };
  if (applier === 'argo-cd') {
    const source = { ...applicationSource(unit), directory: { exclude: STOPPER_FILE } };
    return { ...applicationSpec(unit), source };
  }
  const { apiVersion, kind, metadata } = STOPPER;
  const patch = JSON.stringify({ $patch: 'delete', apiVersion, kind, metadata: { name: metadata.name } });
  return { ...kustomizationSpec(name, unit), patches: [{ target: { kind }, patch }] };
}

/** A unit's Application or Kustomization, and after it what else that needs. Deleting them deletes no derived object. */
export function unitObjects(root: Root, props: UnitProps): [KubeObject, ...KubeObject[]] {
  const { name, paths, isBucket, decrypt, cluster } = props;
  const [path] = paths;
  const object = ({ apiVersion, kind }: Kind, name: string, annotations: object, spec: object): KubeObject => {
    const labels = { 'app.kubernetes.io/name': 'cdk8s-derive', [ROOT_LABEL]: root.name };
    return { apiVersion, kind, metadata: { name, namespace: root.namespace, labels, annotations }, spec } as KubeObject;
  };
  const folders = { [FOLDERS_ANNOTATION]: paths.join() };
  const unit = { path, prune: true, decrypt, cluster, isRead: true, identity: root.unitIdentity };

  if (root.applier === 'argo-cd') {
    const whole = { ...unit, repo: root.repo, branch: root.branch };
    const sources = paths.map((each) => applicationSource({ ...whole, path: each }));
    const spec = { ...applicationSpec(whole), ...(isBucket && { source: undefined, sources }) };
    return [object(Application, name, folders, spec)];
  }

  const { metadata: source, spec: sourceSpec } = root.source;
  const annotations = { ...folders, ...NO_SUBSTITUTION };
  if (!isBucket) return [object(Kustomization, name, annotations, kustomizationSpec(source.name, unit))];

  // A Kustomization has one path, so a bucket takes a GitRepository that ignores all other folders. Flux does not act on
  // a change to `ignore` before the next commit, but it does on a new source, so the name follows from the folders.
  const ignore = ['/*', ...paths.map((each) => `!/${each}/`)].join('\n');
  const own = `${name.slice(0, 54)}-${createHash('sha256').update(ignore).digest('hex').slice(0, 8)}`;
  const parent = path.slice(0, path.lastIndexOf('/'));
  const sourceRef = { kind: GitRepository.kind, name: own };
  return [
    object(Kustomization, name, annotations, {
      ...kustomizationSpec(source.name, { ...unit, path: parent }),
      sourceRef,
    }),
    object(GitRepository, own, NO_SUBSTITUTION, { ...sourceSpec, suspend: undefined, ignore }),
  ];
}

/** The fields of a unit that say what it applies, and that deleting it deletes nothing else. */
export const FIXED_UNIT_FIELDS: readonly (readonly string[])[] = [
  ['apiVersion'],
  ['kind'],
  ['metadata', 'name'],
  ['metadata', 'namespace'],
  ['metadata', 'finalizers'],
  ['metadata', 'annotations', FOLDERS_ANNOTATION],
  ['metadata', 'labels', ROOT_LABEL],
  ['spec', 'source', 'repoURL'],
  ['spec', 'source', 'targetRevision'],
  ['spec', 'source', 'path'],
  ['spec', 'source', 'directory', 'include'],
  ['spec', 'source', 'directory', 'exclude'],
  ['spec', 'source', 'kustomize'],
  ['spec', 'source', 'helm'],
  ['spec', 'sources'],
  ['spec', 'syncPolicy', 'automated', 'prune'],
  ['spec', 'syncPolicy', 'automated', 'allowEmpty'],
  ['spec', 'sourceRef'],
  ['spec', 'path'],
  ['spec', 'prune'],
  ['spec', 'deletionPolicy'],
  // Under other names they would be other objects, and the present ones would be pruned.
  ['spec', 'targetNamespace'],
  ['spec', 'namePrefix'],
  ['spec', 'nameSuffix'],
];

interface ShapedUnit extends KubeObject {
  readonly spec?: {
    readonly source?: { readonly plugin?: object; readonly directory?: { readonly recurse?: boolean } };
    readonly sources?: readonly object[];
    readonly destination?: { readonly name?: string; readonly server?: string };
    readonly kubeConfig?: object;
  };
}

/** How a patch has made a unit miss some of its files, or take a target cluster's to the hub. */
export function shapeProblem(unit: ShapedUnit, cluster: string | undefined): string | undefined {
  const { source, sources, destination, kubeConfig } = unit.spec ?? {};
  if (source && sources) return 'it sets spec.source, and a bucket has spec.sources; leave that out';
  if (source && !source.plugin && source.directory?.recurse !== true) {
    return 'it leaves neither spec.source.plugin nor spec.source.directory.recurse, so Argo CD would prune all that is in subfolders; set one of them';
  }
  const isForHub =
    unit.kind === Kustomization.kind
      ? !kubeConfig
      : destination?.name === OWN_CLUSTER || destination?.server === OWN_SERVER;
  if (!isForHub || cluster === undefined || cluster === OWN_CLUSTER) return undefined;
  return `it would apply the objects of the cluster ${cluster} to the hub; leave the destination alone for a unit that has a "cluster"`;
}

/** The command after which deleting an Application or Kustomization deletes none of its objects. */
export function spareObjectsCommand(applier: ApplierName, namespace: string, name: string): string {
  const patch = applier === 'flux' ? { spec: { deletionPolicy: 'Orphan' } } : { metadata: { finalizers: null } };
  return `${kubectl('patch', applier, namespace, name)} --type merge -p '${JSON.stringify(patch)}'`;
}

/** The command that deletes an Application or Kustomization and none of its objects, however it is set up. */
export function deleteAloneCommand(applier: ApplierName, namespace: string, name: string): string {
  return `${spareObjectsCommand(applier, namespace, name)} && ${kubectl('delete', applier, namespace, name)}`;
}

function kubectl(verb: string, applier: ApplierName, namespace: string, name: string): string {
  return `kubectl -n ${namespace} ${verb} ${applier === 'flux' ? 'kustomization' : 'applications.argoproj.io'} ${name}`;
}

/** The command that deletes all units of a root. They are set up to take none of their objects along. */
export function deleteUnitsCommand(applier: ApplierName, namespace: string, root = ''): string {
  const kinds = applier === 'flux' ? 'kustomizations,gitrepositories' : 'applications.argoproj.io';
  return `kubectl -n ${namespace} delete ${kinds} -l ${ROOT_LABEL}=${root}`;
}

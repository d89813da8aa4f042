// Adds the objects that make Argo CD or Flux apply the output directory.
import { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { declaredKinds, mayTarget, patchesSources } from '../api/define';
import { APPLIER_NAMESPACES, type ApplierName, type Unit } from '../appliers/applier';
import { Application, applicationSpec } from '../appliers/argo-cd';
import { GitRepository, gitRepositorySpec, Kustomization, kustomizationSpec } from '../appliers/flux';
import { rootSpec, UNIT_IDENTITY_ANNOTATION, unitKind } from '../appliers/units';
import { own } from '../json';
import type { Kind } from '../kube/kinds';
import { PATCHES_FOLDER, UNITS_FOLDER } from '../output/layout';
import { confine, identityOf } from './confinement';
import type { Invocation } from './invocation';
import { reachOnHub, type Allowed } from './reach';

/** What applies the output. With `none`, the install has no Application or Kustomization. */
export type Applier = 'argo-cd' | 'flux' | 'none';

export interface ApplierProps {
  readonly applier: ApplierName;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly labels: Record<string, string>;
  readonly invocation: Invocation;
  readonly allowed: Allowed;
}

export function addApplier(scope: Construct, props: ApplierProps): void {
  const { applier, namespace = APPLIER_NAMESPACES[applier], labels, invocation } = props;
  const { options } = invocation;
  const { repo, branch, path } = options;
  const add = (
    id: string,
    { apiVersion, kind }: Kind,
    name: string,
    spec: object,
    annotations?: Record<string, string>,
  ): unknown =>
    new ApiObject(scope, id, { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec });

  const identity = identityOf(props.name);
  const hasUnits = options.split === 'namespace' || pushedClusters(options).length > 0;
  confine(scope, applier, {
    ...{ name: identity, namespace, repo },
    reach: reachOnHub(options, props.allowed),
    owners: options.generators.flatMap(declaredKinds),
    clusters: hasUnits ? destinationsOf(options) : [],
  });
  if (applier === 'flux') add('git-repository', GitRepository, props.name, gitRepositorySpec(props.name, options));
  for (const [name, each] of unitsOf(props)) {
    const unit = { ...each, identity };
    if (applier === 'flux') add(`kustomization-${name}`, Kustomization, name, kustomizationSpec(props.name, unit));
    else add(`application-${name}`, Application, name, applicationSpec(unit));
  }
  if (!hasUnits) return;

  // Under the name of the one that applies the whole output, it would take that one's place and prune its objects.
  const name = props.name + UNITS_FOLDER.suffix;
  const kinds = applier === 'flux' ? [Kustomization, GitRepository] : [Application];
  confine(scope, applier, { name, namespace, repo, reach: kinds.map((kind) => ({ kind, namespace })) });
  const spec = rootSpec(applier, props.name, { repo, branch, path: path + UNITS_FOLDER.suffix, identity: name });
  add('root', unitKind(applier), name, spec, { [UNIT_IDENTITY_ANNOTATION]: identity });
}

/** The target clusters that are named, and that get a unit. */
function pushedClusters({ generators, targetClusters = {} }: Invocation['options']): string[] {
  const named = [...Object.keys(targetClusters), ...generators.flatMap((each) => each.targetClusters ?? [])];
  return [...new Set(named)].filter((name) => !own(targetClusters, name)?.pull);
}

/** They cannot be listed if a generator may choose any cluster, or a patch may give one another name. */
function destinationsOf(options: Invocation['options']): string[] {
  const isOpen = options.generators.some((each) => mayTarget(each) && (!each.targetClusters || options.unitPatch));
  return isOpen ? ['*'] : pushedClusters(options);
}

/** Partial manifests are applied on their own and never pruned, since pruning one would delete its source. */
function unitsOf({ applier, name, invocation: { options, encrypts } }: ApplierProps): Map<string, Unit> {
  const { repo, branch, path, patchDelivery, generators } = options;
  const isRead = options.applier === applier;
  const units = new Map<string, Unit>();
  if (options.split !== 'namespace') units.set(name, { repo, branch, path, prune: true, decrypt: encrypts, isRead });
  if (patchDelivery === 'manifest' && generators.some(patchesSources)) {
    units.set(name + PATCHES_FOLDER.suffix, {
      repo,
      branch,
      path: path + PATCHES_FOLDER.suffix,
      prune: false,
      decrypt: false,
      isRead: false,
    });
  }
  return units;
}

// Adds the objects that make Argo CD or Flux apply the output directory.
import { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { patchesSources } from '../api/define';
import { APPLIER_NAMESPACES, type ApplierName, type Unit } from '../appliers/applier';
import { Application, applicationSpec } from '../appliers/argo-cd';
import { GitRepository, gitRepositorySpec, Kustomization, kustomizationSpec } from '../appliers/flux';
import { rootSpec, unitKind } from '../appliers/units';
import { own } from '../json';
import type { Kind } from '../kube/kinds';
import { PATCHES_FOLDER, UNITS_FOLDER } from '../output/layout';
import type { Invocation } from './invocation';

/** What applies the output. With `none`, the install has no Application or Kustomization. */
export type Applier = 'argo-cd' | 'flux' | 'none';

export interface ApplierProps {
  readonly applier: ApplierName;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly labels: Record<string, string>;
  readonly invocation: Invocation;
}

export function addApplier(scope: Construct, props: ApplierProps): void {
  const { applier, namespace = APPLIER_NAMESPACES[applier], labels, invocation } = props;
  const add = (
    id: string,
    { apiVersion, kind }: Kind,
    name: string,
    spec: object,
    annotations?: Record<string, string>,
  ): unknown =>
    new ApiObject(scope, id, { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec });

  if (applier === 'flux')
    add('git-repository', GitRepository, props.name, gitRepositorySpec(props.name, invocation.options));
  for (const [name, unit] of unitsOf(props)) {
    if (applier === 'flux') add(`kustomization-${name}`, Kustomization, name, kustomizationSpec(props.name, unit));
    else add(`application-${name}`, Application, name, applicationSpec(unit));
  }
  if (!hasUnits(invocation)) return;
  // Under the name of the one that applies the whole output, it would take that one's place and prune its objects.
  const name = props.name + UNITS_FOLDER.suffix;
  const { repo, branch, path } = invocation.options;
  add(
    'root',
    unitKind(applier),
    name,
    rootSpec(applier, props.name, { repo, branch, path: path + UNITS_FOLDER.suffix }),
  );
}

/** Whether the sidecar writes Applications or Kustomizations, which a root then applies. */
function hasUnits({ options: { split, generators, targetClusters = {} } }: Invocation): boolean {
  const named = [...Object.keys(targetClusters), ...generators.flatMap((each) => each.targetClusters ?? [])];
  return split === 'namespace' || named.some((name) => !own(targetClusters, name)?.pull);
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

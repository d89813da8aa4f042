import { Construct } from 'constructs';
import { DeriveError } from '../errors';
import { clusterNameProblem } from '../output/layout';

/** What `TargetCluster` takes. */
export interface TargetClusterProps {
  /** The name by which Argo CD or Flux knows the cluster. Lower-case letters, digits and `-`. */
  readonly name: string;
}

// A registered symbol, so that it is recognized even when it comes from another copy of this package.
const NAME = Symbol.for('cdk8s-derive.target-cluster');

/** The context key of an App whose objects are sorted by cluster. Any other would apply them all in one. */
export const KNOWS_TARGETS = 'cdk8s-derive/knows-targets';

/**
 * Sends the constructs under it to another cluster. They go to that cluster's own folder, and get no owner references.
 * List the name in the generator's `targetClusters`.
 */
export class TargetCluster extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, props: TargetClusterProps) {
    super(scope, id);
    const problem = clusterNameProblem(props?.name);
    if (problem) throw new DeriveError(`the name of the target cluster ${this.node.path}: ${problem}`);
    if (!this.node.tryGetContext(KNOWS_TARGETS)) {
      throw new DeriveError(`${this.node.path}: only a generator can write for another cluster; use defineChart`);
    }
    this.name = props.name;
    Object.defineProperty(this, NAME, { value: props.name });
  }
}

/** The name of the nearest `TargetCluster` above a construct. */
export function targetClusterOf(construct: Construct): string | undefined {
  for (let scope: Construct | undefined = construct; scope; scope = scope.node.scope) {
    if (NAME in scope) return scope[NAME] as string;
  }
  return undefined;
}

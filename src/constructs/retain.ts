import type { Construct } from 'constructs';
import { DeriveError } from '../errors';
import { KNOWS_TARGETS } from './target-cluster';

// A registered symbol, so that it is recognized even when it comes from another copy of this package.
const RETAINED = Symbol.for('cdk8s-derive.retained');

/**
 * Keeps all objects of a construct in the cluster when they leave the output, or their source goes. A source of the same
 * name adopts them again, with their kept values. It returns the construct.
 */
export function retain<T extends Construct>(construct: T): T {
  if (!construct?.node?.tryGetContext(KNOWS_TARGETS))
    throw new DeriveError('retain got no construct of a generator; pass one that is under "scope"');
  return Object.defineProperty(construct, RETAINED, { value: true });
}

export function isUnderRetained({ node }: Construct): boolean {
  return node.scopes.some((scope) => RETAINED in scope);
}

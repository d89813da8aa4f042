// The first shard is the ordinary install, under its usual names, so that it takes the place of an unsharded one.
// The others share its ServiceAccount and its Secrets.
import type * as kplus from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import type { Config } from '../config/config';
import { DeriveError } from '../errors';
import { dnsLabelProblem } from '../kube/names';
import { parseShard } from '../output/shards';
import type { Code } from './code';
import { addDeployment, podLabelsOf } from './deployment';
import { addExtras, type ExtrasProps } from './extras';
import { permissionsFor } from './permissions';
import { grant } from './rbac';
import { addSidecarContainer, LABELS, roleName, sidecarInvocation, type SidecarOptions } from './sidecar';

const SHARD_OF_LABEL = 'cdk8s-derive/shard-of';
const SHARDS_LABEL = 'cdk8s-derive/shards';

export function asFirstShard(config: Config, count = 1): Config {
  if (!parseShard(`1/${count}`)) throw new DeriveError('the number of shards is not valid; give one from 1 to 99');
  return count === 1 ? config : { ...config, shard: `1/${count}` };
}

/** `first` and `extras` are those of the first shard. */
export function addOtherShards(
  scope: Construct,
  count: number,
  first: SidecarOptions,
  serviceAccount: kplus.IServiceAccount,
  extras: ExtrasProps,
  code: Code | undefined,
): void {
  const { namespace } = extras;
  const labels = { ...LABELS, [SHARD_OF_LABEL]: extras.name, [SHARDS_LABEL]: String(count) };
  for (let index = 2; index <= count; index++) {
    const suffix = `-shard-${index}`;
    const name = extras.name + suffix;
    if (dnsLabelProblem(name)) throw new DeriveError(`the name "${name}" is too long; give the install a shorter one`);
    const { lease, readOnly } = sidecarInvocation(first, namespace).options;
    const options = {
      ...first,
      config: { ...first.config, shard: `${index}/${count}`, lease: lease && lease + suffix },
    };
    const invocation = sidecarInvocation(options, namespace);

    const shard = new Construct(scope, `shard-${index}`);
    const permissions = permissionsFor({ ...invocation.options, generators: [], applier: 'none' }, namespace);
    grant(shard, {
      name: roleName(extras.name, namespace) + suffix,
      labels,
      account: { namespace, name: serviceAccount.name },
      permissions: permissions.filter(({ resource }) => resource === 'leases'),
    });
    const deployment = addDeployment(shard, { metadata: { name, namespace, labels }, serviceAccount, readOnly });
    addSidecarContainer(shard, deployment, options, invocation, code);
    // Each shard is a job of its own to Prometheus, so that an alert fires when any one of them has no leader.
    const monitors = extras.extras.filter((extra) => extra === 'pod-monitor' || extra === 'alerts');
    addExtras(shard, { ...extras, name, labels, podLabels: podLabelsOf(name), extras: monitors });
  }
}

/** The label selector for the objects of the shards that an install with more of them has left. */
export function leftoverShards(name: string, count: number): string {
  return `${SHARD_OF_LABEL}=${name},${SHARDS_LABEL}!=${count}`;
}

import {
  defineGenerator,
  ownedBy,
  OwnerReferencePatch,
  Secret,
  removeOutput,
  waiting,
  type Generator,
} from '../../api';
import { addressWarnings } from './addresses';
import { KubevipDataValues } from './data-values';
import { Cluster, KubevipCPIConfig } from './kinds';
import { clusterOwner, ownerWarnings, refersTo } from './owner';

const TEMPLATE = 'tkg.tanzu.vmware.com/template-config';
const SECRET_REMOVED = ['Skipped', 'ClusterNotFound', 'OwnerGone'];

/**
 * Derives a data-values Secret from each KubevipCPIConfig, as Tanzu's add-ons controller does.
 *
 * The Secret is `<cluster>-kube-vip-cloud-provider-data-values`, and has the bytes that Tanzu writes. The Cluster,
 * which is found only through the config's owner references, owns it. A config that is marked as a template gets none.
 * `status.secretRef` is set once the Secret is live.
 *
 * Unlike the original, at commit `fc7dee0`:
 * - The Secret is **removed** when its config is deleted or becomes a template.
 * - Its file goes as soon as the Cluster is being deleted, so Flux can prune it before the Cluster has gone.
 * - Two configs for one Cluster are reported. A Secret of that name that the Cluster does not own is a clash.
 * - Of several Cluster owners, the first of `cluster.x-k8s.io` counts.
 * - A stale owner uid, or a malformed CIDR or range, gets a warning.
 *
 * At a cut-over, leave the labels under `tkg.tanzu.vmware.com/` that `diff --live` warns of. Another controller sets
 * them.
 */
export function kubevipCpi(): Generator {
  return defineGenerator({
    name: 'kubevip-cpi',
    for: KubevipCPIConfig,
    reads: [Cluster],
    readsElsewhere: [],
    creates: [Secret],
    // The Secret belongs to the Cluster, not to the config.
    ownsOutput: false,
    whileTerminating: 'keep',
    addsOwners: true,
    recognizes: ({ metadata: { name, ownerReferences = [] } }) =>
      ownerReferences.some((owner) => owner.kind === 'Cluster' && name === KubevipDataValues.secretName(owner.name)),

    async synth(scope, config, context) {
      if (config.metadata.annotations?.[TEMPLATE] !== undefined) return removeOutput('It is a template.');

      const owner = clusterOwner(config);
      if (!owner) {
        return waiting('NoOwner', "metadata.ownerReferences names no Cluster; add one, or let Tanzu's bootstrap do so");
      }
      const cluster = await context.get(Cluster, { name: owner.name });
      if (!cluster) return waiting('ClusterNotFound', `its owner, Cluster "${owner.name}", cannot be found`);

      for (const warning of [...ownerWarnings(config, owner, cluster), ...addressWarnings(config.spec)]) {
        context.warn(warning);
      }
      new KubevipDataValues(scope, 'data-values', { config, cluster });

      const [reference] = ownedBy(cluster, { controller: false });
      if (reference && !refersTo(config, cluster)) {
        new OwnerReferencePatch(scope, 'owner', { target: config, owner: reference });
      }
    },

    status(config, result) {
      const owner = clusterOwner(config);
      if (owner && result.applied) return { secretRef: KubevipDataValues.secretName(owner.name) };
      // After a failure, or while an edit is on its way, the last Secret stays and the reference still holds.
      return SECRET_REMOVED.includes(result.reason) ? { secretRef: null } : undefined;
    },
  });
}

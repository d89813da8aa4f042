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

/** Derives a data-values Secret from each KubevipCPIConfig, as Tanzu's add-ons controller does. */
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

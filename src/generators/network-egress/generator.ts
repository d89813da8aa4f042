import { defineGenerator, Service, waiting, type Generator } from '../../api';
import { EgressService, ROUTER_NAME_LABEL, ROUTER_NAMESPACE_LABEL } from './egress-service';
import { NetworkEgress, NetworkRouter } from './kinds';

/**
 * Derives a Service from each NetworkEgress, as the NetBird operator does.
 *
 * The Service has the egress's name, namespace and ports, and no selector. NetBird's forwarder finds it by the labels
 * that name the router, and writes its EndpointSlices. One such Service with no owner stops the forwarder for the whole
 * router, so the labels are left out whenever the owner reference is. The egress is `Ready` once the Service is live.
 *
 * Unlike the original:
 * - A repeated port, or a name that is not valid, is reported and not retried for ever.
 * - An empty `networkRouterRef.namespace` means the egress's own.
 * - An unrelated Service of that name is a clash, and is not merged into.
 */
export function networkEgress(): Generator {
  return defineGenerator({
    name: 'network-egress',
    for: NetworkEgress,
    reads: [NetworkRouter],
    readsElsewhere: [NetworkRouter],
    creates: [Service],
    labelsNeedingOwner: [ROUTER_NAME_LABEL, ROUTER_NAMESPACE_LABEL],

    async synth(scope, egress, cluster) {
      const { name, namespace } = egress.spec.networkRouterRef;
      // The CRD requires a namespace, but lets it be empty.
      const router = await cluster.get(NetworkRouter, { name, namespace: namespace || egress.metadata.namespace });
      if (!router) return waiting('Dependency', 'Referenced NetworkRouter cannot be found.');
      new EgressService(scope, 'service', { egress, router });
    },

    status(egress, { applied, reason, message }) {
      if (egress.metadata.deletionTimestamp) return undefined;
      if (!applied) return { conditions: [{ type: 'Ready', status: 'False', reason, message }] };
      return {
        observedGeneration: egress.metadata.generation,
        conditions: [{ type: 'Ready', status: 'True', reason: 'Reconciled', message: '' }],
      };
    },
  });
}

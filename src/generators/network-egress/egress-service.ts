import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { ownedBy } from '../../api';
import type { NetworkEgress, NetworkRouter } from './kinds';

export const ROUTER_NAME_LABEL = 'netbird.io/egress-router-name';
export const ROUTER_NAMESPACE_LABEL = 'netbird.io/egress-router-namespace';

/** The NetworkEgress that an `EgressService` stands for, and the router that carries its traffic. */
export interface EgressServiceProps {
  /** With no uid, the Service gets neither an owner nor the router labels, and so carries no traffic. */
  readonly egress: NetworkEgress;
  /** The router that the egress names. */
  readonly router: NetworkRouter;
}

/** The Service of a NetworkEgress. It has no selector: NetBird's forwarder finds it by label and writes its endpoints. */
export class EgressService extends Construct {
  readonly service: k8s.KubeService;

  constructor(scope: Construct, id: string, { egress, router }: EgressServiceProps) {
    super(scope, id);
    const ownerReferences = ownedBy(egress);
    const labels = {
      [ROUTER_NAME_LABEL]: router.metadata.name,
      [ROUTER_NAMESPACE_LABEL]: router.metadata.namespace ?? egress.spec.networkRouterRef.namespace,
    };
    this.service = new k8s.KubeService(this, 'Resource', {
      metadata: {
        name: egress.metadata.name,
        namespace: egress.metadata.namespace,
        // One labelled Service without an owner stops the forwarder for every egress of that router.
        ...(ownerReferences.length > 0 && { labels, ownerReferences }),
      },
      spec: { ports: egress.spec.ports.map(({ name, port }) => ({ name, port })) },
    });
  }
}

import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { ownedBy } from '../../api';
import { goYamlString } from './go-yaml';
import type { Cluster, KubevipCPIConfig, KubevipCPIConfigSpec } from './kinds';

/** What a `KubevipDataValues` Secret is made from. */
export interface KubevipDataValuesProps {
  readonly config: KubevipCPIConfig;
  /** The cluster that the config is for. It names the Secret and owns it. */
  readonly cluster: Cluster;
}

/** The Secret from which Tanzu installs the kube-vip cloud provider in a workload cluster. */
export class KubevipDataValues extends Construct {
  static secretName(clusterName: string): string {
    return `${clusterName}-kube-vip-cloud-provider-data-values`;
  }

  readonly secret: k8s.KubeSecret;

  constructor(scope: Construct, id: string, { config, cluster }: KubevipDataValuesProps) {
    super(scope, id);
    this.secret = new k8s.KubeSecret(this, 'Resource', {
      metadata: {
        name: KubevipDataValues.secretName(cluster.metadata.name),
        namespace: config.metadata.namespace,
        ownerReferences: ownedBy(cluster, { controller: false }),
      },
      type: 'Opaque',
      stringData: { 'values.yaml': valuesYaml(config.spec) },
    });
  }
}

const INDENT = '    ';

export function valuesYaml(spec: KubevipCPIConfigSpec | undefined): string {
  const entries = (['loadbalancerCIDRs', 'loadbalancerIPRanges'] as const).flatMap((key) => {
    const value = spec?.[key];
    return value == null ? [] : [`${INDENT}${key}: ${goYamlString(value, INDENT.repeat(2))}`];
  });
  return entries.length === 0 ? 'kubevipCloudProvider: {}\n' : `kubevipCloudProvider:\n${entries.join('')}`;
}

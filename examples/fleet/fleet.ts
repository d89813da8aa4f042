import { defineCrd, defineGenerator, TargetCluster } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';
import { z } from 'zod';

export const Cluster = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'Cluster',
  spec: z.object({ region: z.string() }),
});

/** Gives each cluster of the fleet a namespace for its monitoring agent, with its settings and a token of its own. */
export const fleet = defineGenerator({
  name: 'fleet',
  for: Cluster,
  creates: [k8s.KubeNamespace, k8s.KubeConfigMap, k8s.KubeSecret],
  // The source's name chooses the cluster, so only the platform team's namespace may have sources.
  where: ({ metadata }) => metadata.namespace === 'fleet',
  crossNamespace: true,

  async synth(scope, { metadata: { name }, spec }, cluster) {
    const target = new TargetCluster(scope, 'target', { name });
    const metadata = { name: 'agent', namespace: 'monitoring' };
    const token = await cluster.keepSecret({ ...metadata, key: 'token', cluster: name });

    new k8s.KubeNamespace(target, 'namespace', { metadata: { name: metadata.namespace } });
    new k8s.KubeConfigMap(target, 'settings', { metadata, data: { cluster: name, region: spec.region } });
    new k8s.KubeSecret(target, 'token', { metadata, stringData: { token } });
  },
});

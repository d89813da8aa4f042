import { defineGenerator, Namespace, Secret } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';

/** Copies the platform's pull Secrets to every labelled namespace. Each namespace is a part, and fails on its own. */
export const pullSecret = defineGenerator({
  name: 'pull-secret',
  for: Secret,
  selector: { matchLabels: { 'example.com/share': 'true' } },
  // Otherwise any tenant could put a Secret into every namespace.
  where: ({ metadata }) => metadata.namespace === 'platform',
  reads: [Namespace],
  creates: [k8s.KubeSecret],
  crossNamespace: true,

  async parts(secret, cluster) {
    const namespaces = await cluster.list(Namespace, { selector: { matchLabels: { 'example.com/pull': 'true' } } });
    return namespaces.map(({ metadata }) => metadata.name).filter((name) => name !== secret.metadata.namespace);
  },

  synth(scope, { metadata, type, data }, _cluster, namespace) {
    new k8s.KubeSecret(scope, 'copy', { metadata: { name: metadata.name, namespace }, type, data });
  },
});

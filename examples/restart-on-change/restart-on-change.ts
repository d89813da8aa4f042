import { defineGenerator, Deployment, MetadataPatch, Secret, waiting } from 'cdk8s-derive';

function secretsUsedBy({ spec }: Deployment): { name?: string; optional?: boolean }[] {
  const { containers = [], initContainers = [], volumes = [] } = spec?.template.spec ?? {};
  const refs = [...containers, ...initContainers].flatMap(({ env = [], envFrom = [] }) => [
    ...env.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef ?? []),
    ...envFrom.flatMap(({ secretRef }) => secretRef ?? []),
  ]);
  return [...refs, ...volumes.flatMap(({ secret }) => (secret ? { ...secret, name: secret.secretName } : []))];
}

/** Restarts the pods of a labelled Deployment when a Secret that they use changes. */
export const restartOnChange = defineGenerator({
  name: 'restart-on-change',
  for: Deployment,
  selector: { matchLabels: { 'example.com/restart-on-change': 'true' } },
  reads: [Secret],
  patches: [Deployment],

  async synth(scope, deployment, cluster) {
    const used = secretsUsedBy(deployment);
    const names = [...new Set(used.flatMap(({ name }) => name || []))].sort();
    const secrets = await Promise.all(names.map((name) => cluster.get(Secret, { name })));
    // New pods could not start. While it waits, the annotation stays as it is.
    const missing = used.find(({ name, optional }) => name && !optional && !secrets[names.indexOf(name)]);
    if (missing) return waiting('SecretMissing', `The Secret ${missing.name} does not exist.`);

    const checksum = await cluster.checksum(secrets.map((secret) => secret?.data));
    new MetadataPatch(scope, 'restart', { target: deployment, podAnnotations: { 'example.com/secrets': checksum } });
  },
});

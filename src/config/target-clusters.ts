// The config's `targetClusters`, which has no flag since each of its values belongs to one cluster.
import { join } from 'node:path';
import { DeriveError } from '../errors';
import { schemaProblems } from '../kube/schema/schema';
import { clusterNameProblem } from '../output/layout';
import type { Config, TargetClusterConfig } from './config';
import type { OptionValues } from './options';

const text = { type: 'string' };
const CLUSTER = {
  type: 'object',
  properties: {
    kubeconfig: text,
    unchecked: { type: 'boolean' },
    pull: { type: 'boolean' },
    ageRecipient: { type: 'array', items: text },
    sealedSecretsCert: text,
  },
};
const SCHEMA = { type: 'object', properties: { targetClusters: { type: 'object', additionalProperties: CLUSTER } } };

export function targetClustersProblem(targetClusters: unknown = {}): string | undefined {
  const [problem] = schemaProblems({ targetClusters }, SCHEMA, { unknownFields: 'refuse' });
  const badName = Object.keys(targetClusters ?? {})
    .map(clusterNameProblem)
    .find(Boolean);
  return problem ?? (badName && `a name in targetClusters: ${badName}`);
}

/** `place` turns a path of the config into one that can be opened. */
export function readTargetClusters(
  given: Config['targetClusters'],
  { plaintextSecrets, targetKubeconfigs }: OptionValues,
  place: (path: string) => string,
): Map<string, TargetClusterConfig> {
  const entries = Object.entries(given ?? {}).map(([name, cluster]): [string, TargetClusterConfig] => {
    const { kubeconfig, ageRecipient, sealedSecretsCert } = cluster ?? {};
    if (plaintextSecrets && (ageRecipient?.length || sealedSecretsCert)) {
      throw new DeriveError(
        `targetClusters.${name} has a key, and --plaintext-secrets would not use it; drop one of them`,
      );
    }
    const paths = {
      kubeconfig: !kubeconfig ? undefined : targetKubeconfigs ? join(targetKubeconfigs, name) : place(kubeconfig),
      sealedSecretsCert: sealedSecretsCert ? place(sealedSecretsCert) : undefined,
    };
    return [name, { ...cluster, ...paths }];
  });
  return new Map(entries);
}

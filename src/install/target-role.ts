// What `manifests --target` prints: an account that may only read and one for Flux, to be applied on that target cluster.
import { mayTarget } from '../api/define';
import type { Generator } from '../api/generator';
import { APPLIER_NAMESPACES } from '../appliers/applier';
import { kubeconfigSecret } from '../appliers/flux';
import { DeriveError } from '../errors';
import { clusterNameProblem } from '../output/layout';
import { accountsOf } from './accounts';
import type { Choices, Manifests } from './manifests';
import { applierPermissionsFor, targetPermissionsFor } from './permissions';
import { reachInTarget } from './reach';
import { DEFAULT_NAME } from './sidecar';

export function targetManifestsFor(
  generators: readonly Generator[],
  cluster: string,
  choices: Pick<Choices, 'name' | 'namespace' | 'applier' | 'applierNamespace' | 'allowKinds'>,
): Manifests {
  const { name: install = DEFAULT_NAME, namespace = DEFAULT_NAME } = choices;
  const { applier, applierNamespace = APPLIER_NAMESPACES.flux, allowKinds } = choices;
  const problem = clusterNameProblem(cluster);
  if (problem) throw new DeriveError(`--target: ${problem}`);
  if (!generators.some((generator) => mayTarget(generator, cluster)))
    throw new DeriveError(`no generator may write for ${cluster}; correct --target, or add it to "targetClusters"`);
  const { addAccount, objects } = accountsOf(install, namespace);

  const steps = [
    `Apply this on the cluster ${cluster}. With that as the current context, make a kubeconfig that can only read:`,
    ...addAccount('reader', targetPermissionsFor(generators, cluster), `${cluster}.kubeconfig`),
    `Name that file in targetClusters.${cluster}.kubeconfig of the config, and keep it out of git and of the image.`,
  ];
  if (applier === 'flux') {
    const file = `${cluster}-flux.kubeconfig`;
    steps.push(
      'Make another for Flux, which can write only what the generators create:',
      ...addAccount('applier', applierPermissionsFor(reachInTarget(generators, cluster, allowKinds)), file),
      'With the hub as the current context, give it to Flux:',
      `  kubectl -n ${applierNamespace} create secret generic ${kubeconfigSecret(cluster)} --from-file=value=${file}`,
    );
  }
  return { objects: objects(), steps };
}

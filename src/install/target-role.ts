// What `manifests --target` prints: an account that may only read and one for Flux, to be applied on that target cluster.
import { App, Chart } from 'cdk8s';
import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { mayTarget } from '../api/define';
import type { Generator } from '../api/generator';
import { APPLIER_NAMESPACES } from '../appliers/applier';
import { kubeconfigSecret } from '../appliers/flux';
import { withProtection } from '../appliers/protection';
import { Manifest } from '../constructs/manifest';
import { DeriveError } from '../errors';
import { dnsLabelProblem } from '../kube/names';
import type { KubeObject } from '../kube/objects';
import { clusterNameProblem } from '../output/layout';
import type { Choices, Manifests } from './manifests';
import { applierPermissionsFor, targetPermissionsFor, type Permission } from './permissions';
import { grant } from './rbac';
import { reachInTarget } from './reach';
import { DEFAULT_NAME, LABELS, roleName } from './sidecar';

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
  for (const each of [install, namespace])
    if (dnsLabelProblem(each)) throw new DeriveError(`the name ${JSON.stringify(each)} ${dnsLabelProblem(each)}`);

  const chart = new Chart(new App(), 'chart');
  new Manifest(chart, 'home', withProtection({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }));
  /** Returns the commands that put its token in a kubeconfig. */
  const addAccount = (job: string, permissions: readonly Permission[], file: string): string[] => {
    const name = `${install}-${job}`;
    const metadata = { name, namespace, labels: LABELS };
    const scope = new Construct(chart, job);
    new k8s.KubeServiceAccount(scope, 'account', { metadata });
    new k8s.KubeSecret(scope, 'token', {
      metadata: { ...metadata, annotations: { 'kubernetes.io/service-account.name': name } },
      type: 'kubernetes.io/service-account-token',
    });
    const account = { namespace, name };
    grant(scope, { name: `${roleName(install, namespace)}-${job}`, labels: LABELS, account, permissions });
    return [
      `  token=$(kubectl -n ${namespace} get secret ${name} -o go-template='{{.data.token | base64decode}}')`,
      `  (umask 077 && kubectl config view --minify --flatten > ${file})`,
      `  kubectl --kubeconfig ${file} config unset users`,
      `  kubectl --kubeconfig ${file} config set-credentials ${name} --token="$token"`,
      `  kubectl --kubeconfig ${file} config set-context --current --user=${name}`,
    ];
  };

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
  return { objects: chart.toJson() as KubeObject[], steps };
}

// What `manifests --target` prints: an account that may only read, to be applied on that target cluster.
import { App, Chart } from 'cdk8s';
import { k8s } from 'cdk8s-plus-27';
import { mayTarget } from '../api/define';
import type { Generator } from '../api/generator';
import { withProtection } from '../appliers/protection';
import { Manifest } from '../constructs/manifest';
import { DeriveError } from '../errors';
import { dnsLabelProblem } from '../kube/names';
import type { KubeObject } from '../kube/objects';
import { clusterNameProblem } from '../output/layout';
import type { Choices, Manifests } from './manifests';
import { targetPermissionsFor } from './permissions';
import { grant } from './rbac';
import { DEFAULT_NAME, LABELS, roleName } from './sidecar';

export function targetManifestsFor(
  generators: readonly Generator[],
  cluster: string,
  { name: install = DEFAULT_NAME, namespace = DEFAULT_NAME }: Pick<Choices, 'name' | 'namespace'>,
): Manifests {
  const problem = clusterNameProblem(cluster);
  if (problem) throw new DeriveError(`--target: ${problem}`);
  if (!generators.some((generator) => mayTarget(generator, cluster)))
    throw new DeriveError(`no generator may write for ${cluster}; correct --target, or add it to "targetClusters"`);
  for (const each of [install, namespace])
    if (dnsLabelProblem(each)) throw new DeriveError(`the name ${JSON.stringify(each)} ${dnsLabelProblem(each)}`);

  const name = `${install}-reader`;
  const metadata = { name, namespace, labels: LABELS };
  const chart = new Chart(new App(), 'chart');
  new Manifest(chart, 'home', withProtection({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }));
  new k8s.KubeServiceAccount(chart, 'account', { metadata });
  new k8s.KubeSecret(chart, 'token', {
    metadata: { ...metadata, annotations: { 'kubernetes.io/service-account.name': name } },
    type: 'kubernetes.io/service-account-token',
  });
  grant(chart, {
    name: `${roleName(install, namespace)}-reader`,
    labels: LABELS,
    account: { namespace, name },
    permissions: targetPermissionsFor(generators, cluster),
  });

  const file = `${cluster}.kubeconfig`;
  const steps = [
    `Apply this on the cluster ${cluster}. With that as the current context, make a kubeconfig that can only read:`,
    `  token=$(kubectl -n ${namespace} get secret ${name} -o go-template='{{.data.token | base64decode}}')`,
    `  (umask 077 && kubectl config view --minify --flatten > ${file})`,
    `  kubectl --kubeconfig ${file} config unset users`,
    `  kubectl --kubeconfig ${file} config set-credentials ${name} --token="$token"`,
    `  kubectl --kubeconfig ${file} config set-context --current --user=${name}`,
    `Name that file in targetClusters.${cluster}.kubeconfig of the config, and keep it out of git and of the image.`,
  ];
  return { objects: chart.toJson() as KubeObject[], steps };
}

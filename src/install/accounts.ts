// ServiceAccounts whose tokens are used from outside their cluster.
import { App, Chart } from 'cdk8s';
import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { withProtection } from '../appliers/protection';
import { Manifest } from '../constructs/manifest';
import { DeriveError } from '../errors';
import { dnsLabelProblem } from '../kube/names';
import type { KubeObject } from '../kube/objects';
import type { Permission } from './permissions';
import { grant } from './rbac';
import { LABELS, roleName } from './sidecar';

export interface Accounts {
  /** Returns the commands that put its token in a kubeconfig. */
  readonly addAccount: (job: string, permissions: readonly Permission[], file: string) => string[];
  /** The accounts so far, after their Namespace. */
  readonly objects: () => KubeObject[];
}

export function accountsOf(install: string, namespace: string): Accounts {
  for (const each of [install, namespace])
    if (dnsLabelProblem(each)) throw new DeriveError(`the name ${JSON.stringify(each)} ${dnsLabelProblem(each)}`);

  const chart = new Chart(new App(), 'chart');
  new Manifest(chart, 'home', withProtection({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }));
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

  return { addAccount, objects: () => chart.toJson() as KubeObject[] };
}

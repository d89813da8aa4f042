// The Deployment of one sidecar, as yet without its container.
import { ApiObject, Duration, JsonPatch } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { LABELS } from './sidecar';

export interface DeploymentProps {
  readonly metadata: { readonly name: string; readonly namespace: string; readonly labels: Record<string, string> };
  readonly serviceAccount: kplus.IServiceAccount;
  readonly readOnly: boolean | undefined;
}

/** Pods and ReplicaSets may name the instance, since Argo CD never prunes an object that has an owner. */
export function podLabelsOf(name: string): Record<string, string> {
  return { ...LABELS, 'app.kubernetes.io/instance': name };
}

export function addDeployment(
  scope: Construct,
  { metadata, serviceAccount, readOnly }: DeploymentProps,
): kplus.Deployment {
  const podLabels = podLabelsOf(metadata.name);
  const deployment = new kplus.Deployment(scope, 'deployment', {
    metadata,
    podMetadata: { labels: podLabels },
    // The default selector follows from the construct's path, and a selector can never be changed.
    select: false,
    serviceAccount,
    automountServiceAccountToken: true,
    // Without a Lease, two must never run at once.
    replicas: readOnly ? 1 : 2,
    strategy: readOnly ? kplus.DeploymentStrategy.recreate() : undefined,
    // Time to finish a round and its push.
    terminationGracePeriod: Duration.seconds(60),
  });
  deployment.select(kplus.LabelSelector.of({ labels: podLabels }));
  // cdk8s-plus has no props for the first, and would spread by its default selector.
  ApiObject.of(deployment).addJsonPatch(
    JsonPatch.add('/spec/template/spec/securityContext/seccompProfile', { type: 'RuntimeDefault' }),
    JsonPatch.add('/spec/template/spec/topologySpreadConstraints', [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: podLabels },
      },
    ]),
  );
  return deployment;
}

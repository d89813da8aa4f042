// An applier resets a field that leaves its file, unless it applies server-side and somebody else manages the field too.
// So the sidecar takes a share in `replicas` before they go to an autoscaler, as Kubernetes advises:
// https://kubernetes.io/docs/reference/using-api/server-side-apply/#transferring-ownership
import type { Kind } from '../kube/kinds';
import { FIELD_MANAGER, manages } from '../kube/live/managed-fields';
import { groupKind, type KubeObject } from '../kube/objects';
import { traceOf } from './evidence';

interface Scalable extends KubeObject {
  readonly spec?: {
    readonly replicas?: number | null;
    readonly scaleTargetRef?: { readonly kind?: string; readonly name?: string };
  };
}

const AUTOSCALERS = ['HorizontalPodAutoscaler.autoscaling', 'ScaledObject.keda.sh'];
const WORKLOADS = ['Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps', 'Rollout.argoproj.io'];

/** The kinds among a generator's that it may hand to an autoscaler. */
export function scaledKinds(creates: readonly Kind[] = []): Kind[] {
  return creates.some(({ id }) => AUTOSCALERS.includes(id)) ? creates.filter(({ id }) => WORKLOADS.includes(id)) : [];
}

export function replicasOf(object: Scalable | undefined): number | undefined {
  return object?.spec?.replicas ?? undefined;
}

/** Whether a workload has no `replicas`, and an autoscaler among these objects. */
export function isAutoscaled(workload: KubeObject, among: Iterable<{ readonly object: Scalable }>): boolean {
  if (!WORKLOADS.includes(groupKind(workload)) || replicasOf(workload) !== undefined) return false;
  return [...among].some(({ object }) => {
    const { kind = 'Deployment', name } = object.spec?.scaleTargetRef ?? {};
    const isBeside =
      AUTOSCALERS.includes(groupKind(object)) && object.metadata.namespace === workload.metadata.namespace;
    return isBeside && kind === workload.kind && name === workload.metadata.name;
  });
}

/** Set if the applier last sent `replicas` and `wanted` has none: who has scaled it or taken a share. */
export function heirsOfReplicas(wanted: KubeObject, live: KubeObject): string[] | undefined {
  if (replicasOf(wanted) !== undefined || replicasOf(live) === undefined) return undefined;
  const { sent, others } = traceOf(live);
  if (replicasOf(sent) === undefined) return undefined;
  const scalers = others.filter(({ subresource, manager }) => subresource === 'scale' || manager === FIELD_MANAGER);
  return scalers.filter((entry) => manages(entry, ['f:spec', 'f:replicas'])).map(({ manager }) => String(manager));
}

/** What takes a share in the present number, when it is applied to the scale subresource as `FIELD_MANAGER`. */
export function scaleOf(live: KubeObject): KubeObject {
  const { name, namespace } = live.metadata;
  return {
    apiVersion: 'autoscaling/v1',
    kind: 'Scale',
    metadata: { name, namespace },
    ...{ spec: { replicas: replicasOf(live) } },
  };
}

/** The same by hand. */
export function shareCommand(live: KubeObject): string {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = live;
  const object = JSON.stringify({
    apiVersion,
    kind,
    metadata: { name, namespace },
    spec: { replicas: replicasOf(live) },
  });
  return `echo '${object}' | kubectl apply --server-side --field-manager ${FIELD_MANAGER} -f -`;
}

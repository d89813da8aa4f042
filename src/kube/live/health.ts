// Whether an object has reached the state that its spec asks for, by the rules of kstatus as Flux applies them.
// They are described at https://github.com/kubernetes-sigs/cli-utils/tree/master/pkg/kstatus
import { isRecord } from '../../json';
import { groupKind, isTerminating, type KubeObject } from '../objects';

interface Observed extends KubeObject {
  readonly spec?: Readonly<Record<string, unknown>>;
  readonly status?: Readonly<Record<string, unknown>>;
}

const desiredReplicas = ({ spec }: Observed): unknown => spec?.replicas ?? 1;

/** Whether each of these fields of the status has a number. One that is left out is 0. */
function allAre(number: unknown, { status }: Observed, fields: readonly string[]): boolean {
  return fields.every((field) => (status?.[field] ?? 0) === number);
}

function conditionOf({ status }: Observed, type: string): Readonly<Record<string, unknown>> | undefined {
  const conditions = Array.isArray(status?.conditions) ? status.conditions.filter(isRecord) : [];
  return conditions.find((condition) => condition.type === type);
}

function isTrue(object: Observed, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}

function deploymentIsHealthy(deployment: Observed): boolean {
  const rolledOut =
    (conditionOf(deployment, 'Progressing')?.reason ?? 'NewReplicaSetAvailable') === 'NewReplicaSetAvailable';
  const counts = ['replicas', 'updatedReplicas', 'readyReplicas', 'availableReplicas'];
  return rolledOut && isTrue(deployment, 'Available') && allAre(desiredReplicas(deployment), deployment, counts);
}

function statefulSetIsHealthy(set: Observed): boolean {
  const { type, rollingUpdate } = (set.spec?.updateStrategy ?? {}) as {
    type?: string;
    rollingUpdate?: { partition?: number };
  };
  if (type === 'OnDelete') return true;
  const replicas = desiredReplicas(set);
  if (!allAre(replicas, set, ['replicas', 'readyReplicas'])) return false;
  if (rollingUpdate?.partition !== undefined) {
    return Number(set.status?.updatedReplicas ?? 0) >= Number(replicas) - rollingUpdate.partition;
  }
  return allAre(replicas, set, ['currentReplicas']) && set.status?.currentRevision === set.status?.updateRevision;
}

function daemonSetIsHealthy(set: Observed): boolean {
  const counts = ['currentNumberScheduled', 'updatedNumberScheduled', 'numberAvailable', 'numberReady'];
  return set.status?.observedGeneration !== undefined && allAre(set.status.desiredNumberScheduled, set, counts);
}

function replicaSetIsHealthy(set: Observed): boolean {
  const counts = ['replicas', 'fullyLabeledReplicas', 'readyReplicas', 'availableReplicas'];
  return !isTrue(set, 'ReplicaFailure') && allAre(desiredReplicas(set), set, counts);
}

const BY_KIND = new Map<string, (object: Observed) => boolean>([
  ['Deployment.apps', deploymentIsHealthy],
  ['StatefulSet.apps', statefulSetIsHealthy],
  ['DaemonSet.apps', daemonSetIsHealthy],
  ['ReplicaSet.apps', replicaSetIsHealthy],
  // kstatus is content with a Job that has started. Flux waits for it to complete.
  ['Job.batch', (job) => isTrue(job, 'Complete')],
  ['Pod', (pod) => pod.status?.phase === 'Succeeded' || (pod.status?.phase === 'Running' && isTrue(pod, 'Ready'))],
  ['PersistentVolumeClaim', ({ status }) => status?.phase === 'Bound'],
  ['CustomResourceDefinition.apiextensions.k8s.io', (crd) => isTrue(crd, 'Established')],
]);

/** An object of any other kind is healthy unless it has a `Ready` condition that is not true. */
export function isHealthy(object: KubeObject): boolean {
  const { generation } = object.metadata;
  const { observedGeneration = generation } = (object as Observed).status ?? {};
  if (isTerminating(object) || (generation !== undefined && observedGeneration !== generation)) return false;
  if (isTrue(object, 'Reconciling') || isTrue(object, 'Stalled')) return false;
  return BY_KIND.get(groupKind(object))?.(object) ?? (!conditionOf(object, 'Ready') || isTrue(object, 'Ready'));
}

/** Whether a workload may still run pods of an earlier template. One without a status has never run any. */
export function hasOldPods({ metadata, spec, status = {} }: Observed): boolean {
  const pods = Number(status.replicas ?? status.currentNumberScheduled ?? 0);
  const updated = Number(status.updatedReplicas ?? status.updatedNumberScheduled ?? 0);
  if (!isRecord(spec?.template) || pods === 0 || status.observedGeneration === undefined) return false;
  return status.observedGeneration !== metadata.generation || updated < pods;
}

/** What a pod needs to start. A volume claim is left out, since Kubernetes keeps one that is in use. */
export function isNeededByPods(kindId: string): boolean {
  return ['ConfigMap', 'Secret', 'ServiceAccount'].includes(kindId);
}

const WITHOUT_STATE = new Set([
  ...['ConfigMap', 'Secret', 'ServiceAccount', 'Namespace', 'LimitRange', 'ResourceQuota'],
  ...['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) => `${kind}.rbac.authorization.k8s.io`),
  'NetworkPolicy.networking.k8s.io',
]);

/** Whether an object of this kind has no state to reach, and so is healthy once it exists. */
export function isHealthyAtOnce(kindId: string): boolean {
  return WITHOUT_STATE.has(kindId);
}

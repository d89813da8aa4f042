// Whether an object has reached the state that its spec asks for, by the rules of kstatus as Flux applies them.
// They are described at https://github.com/kubernetes-sigs/cli-utils/tree/master/pkg/kstatus
import { isRecord } from '../../json';
import type { HealthAnswer } from '../kinds';
import { groupKind, isTerminating, type KubeObject } from '../objects';
import { conditionAt, conditionOf, conditionsOf, type LiveCondition } from './conditions';

interface Observed extends KubeObject {
  readonly spec?: Readonly<Record<string, unknown>>;
  readonly status?: Readonly<Record<string, unknown>>;
}

/** What is known besides the live object. */
export interface HealthRules {
  /** The object as its generator made it. */
  readonly wanted?: Observed;
  /** Whether the schema of its kind has a status. */
  readonly hasStatus?: boolean;
  /** Its kind's own rule. */
  readonly custom?: () => HealthAnswer;
}

const HEALTHY: HealthAnswer = { state: 'healthy' };
const progressing = (message: string): HealthAnswer => ({ state: 'progressing', message });

/** What a condition says, if there is one. */
function told(state: HealthAnswer['state'], condition: LiveCondition | undefined): HealthAnswer | undefined {
  if (!condition) return undefined;
  // These two say no more than the state, and would be repeated at each link of a chain.
  const isPlain = condition.message && ['Progressing', 'Unhealthy'].includes(String(condition.reason));
  const words = [!isPlain && condition.reason, condition.message].filter((each) => each && typeof each === 'string');
  return { state, message: words.join(': ') || `${String(condition.type)} is ${String(condition.status)}` };
}

/** The first of these counts in the status that is not the wanted one. One that is left out is 0. */
function shortfall(wanted: unknown, { status }: Observed, fields: Record<string, string>): HealthAnswer | undefined {
  const [field, what] = Object.entries(fields).find(([each]) => (status?.[each] ?? 0) !== wanted) ?? [];
  if (!field) return undefined;
  const count = Number(status?.[field] ?? 0);
  return progressing(
    count > Number(wanted)
      ? `it has ${count} pods, and wants ${Number(wanted)}`
      : `${count} of ${Number(wanted)} pods are ${what}`,
  );
}

const desiredReplicas = ({ spec }: Observed): unknown => spec?.replicas ?? 1;
const READY = { readyReplicas: 'ready', replicas: 'there' };

function ofDeployment(deployment: Observed): HealthAnswer | undefined {
  const progress = conditionOf(deployment, 'Progressing');
  const counts = {
    readyReplicas: 'ready',
    updatedReplicas: 'up to date',
    replicas: 'there',
    availableReplicas: 'available',
  };
  if (progress?.reason === 'ProgressDeadlineExceeded') return told('failed', progress);
  return (
    told('progressing', conditionAt(deployment, 'ReplicaFailure')) ??
    shortfall(desiredReplicas(deployment), deployment, counts) ??
    ((progress?.reason ?? 'NewReplicaSetAvailable') === 'NewReplicaSetAvailable'
      ? undefined
      : told('progressing', progress)) ??
    (conditionAt(deployment, 'Available') ? undefined : progressing('it is not available yet'))
  );
}

function ofStatefulSet(set: Observed): HealthAnswer | undefined {
  const { type, rollingUpdate } = (set.spec?.updateStrategy ?? {}) as {
    type?: string;
    rollingUpdate?: { partition?: number };
  };
  const replicas = Number(desiredReplicas(set));
  const unready = shortfall(replicas, set, READY);
  if (unready || type === 'OnDelete') return unready;
  const { updatedReplicas = 0, currentReplicas = 0, currentRevision, updateRevision } = set.status ?? {};
  const isUpdated =
    rollingUpdate?.partition === undefined
      ? currentReplicas === replicas && currentRevision === updateRevision
      : Number(updatedReplicas) >= replicas - rollingUpdate.partition;
  return isUpdated ? undefined : progressing(`${Number(updatedReplicas)} of ${replicas} pods are up to date`);
}

function ofDaemonSet(set: Observed): HealthAnswer | undefined {
  if (set.status?.observedGeneration === undefined) return progressing('its controller has not seen it yet');
  return shortfall(set.status.desiredNumberScheduled, set, {
    ...{ numberReady: 'ready', updatedNumberScheduled: 'up to date' },
    ...{ currentNumberScheduled: 'scheduled', numberAvailable: 'available' },
  });
}

function ofReplicaSet(set: Observed): HealthAnswer | undefined {
  return (
    told('progressing', conditionAt(set, 'ReplicaFailure')) ??
    shortfall(desiredReplicas(set), set, { ...READY, fullyLabeledReplicas: 'labelled', availableReplicas: 'available' })
  );
}

/** kstatus is content with a Job that has started, and Flux is not. One that a queue has suspended is still to run. */
function ofJob(job: Observed, wanted?: Observed): HealthAnswer | undefined {
  const failure = told('failed', conditionAt(job, 'Failed') ?? conditionAt(job, 'FailureTarget'));
  if (failure || conditionAt(job, 'Complete') || wanted?.spec?.suspend === true) return failure;
  return progressing(job.spec?.suspend === true ? 'it is suspended' : 'it has not completed');
}

function ofPod(pod: Observed): HealthAnswer | undefined {
  const { phase, reason = phase, message, initContainerStatuses, containerStatuses } = pod.status ?? {};
  if (phase === 'Failed') return told('failed', { reason, message });
  if (phase === 'Succeeded' || (phase === 'Running' && conditionAt(pod, 'Ready'))) return undefined;
  const containers = [initContainerStatuses ?? [], containerStatuses ?? []].flat() as {
    state?: { waiting?: LiveCondition };
  }[];
  const waiting = containers.find(({ state }) => state?.waiting)?.state?.waiting;
  return told('progressing', waiting ?? conditionAt(pod, 'PodScheduled', 'False')) ?? progressing('it is not ready');
}

function ofClaim({ status }: Observed): HealthAnswer | undefined {
  if (status?.phase === 'Lost') return { state: 'failed', message: 'it has lost its volume' };
  return status?.phase === 'Bound' ? undefined : progressing('it is not bound');
}

function ofCrd(crd: Observed): HealthAnswer | undefined {
  if (conditionAt(crd, 'Established')) return undefined;
  return told('failed', conditionAt(crd, 'NamesAccepted', 'False')) ?? progressing('it is not established');
}

/** Each gives what is in the way, if anything. */
const BY_KIND = new Map<string, (object: Observed, wanted?: Observed) => HealthAnswer | undefined>([
  ['Deployment.apps', ofDeployment],
  ['StatefulSet.apps', ofStatefulSet],
  ['DaemonSet.apps', ofDaemonSet],
  ['ReplicaSet.apps', ofReplicaSet],
  ['Job.batch', ofJob],
  ['Pod', ofPod],
  ['PersistentVolumeClaim', ofClaim],
  ['CustomResourceDefinition.apiextensions.k8s.io', ofCrd],
]);

/** The schemas of these have a status, which stays empty while all is well. */
const SELDOM_WRITTEN =
  /^CronJob\.batch$|\.istio\.io$|^(ServiceMonitor|PodMonitor|Probe|ScrapeConfig|PrometheusRule|AlertmanagerConfig)\.monitoring\.coreos\.com$/;

function ofAnyKind(object: Observed, hasStatus: boolean): HealthAnswer | undefined {
  const kindId = groupKind(object);
  const isAwaited = hasStatus && !isHealthyAtOnce(kindId) && !SELDOM_WRITTEN.test(kindId);
  if (isAwaited && Object.keys(object.status ?? {}).length === 0)
    return progressing('it has no status yet; if nothing writes one, give its kind a "healthy" function');
  return conditionAt(object, 'Ready') ? undefined : told('progressing', conditionOf(object, 'Ready'));
}

/** Controllers give the generation in the status or in its conditions, some as a string and some as a hash. */
function isOutdated(object: Observed): boolean {
  const ready = conditionOf(object, 'Ready');
  const newest = (all: readonly (LiveCondition | undefined)[]): number =>
    Math.max(
      ...all
        .map((each) => String(each?.observedGeneration))
        .filter((text) => /^-?\d+$/.test(text))
        .map(Number),
    );
  const seen = [newest([object.status]), newest(ready ? [ready] : conditionsOf(object))];
  return seen.some((each) => each > -Infinity && each < Number(object.metadata.generation));
}

export function healthOf(object: KubeObject, { wanted, hasStatus = false, custom }: HealthRules = {}): HealthAnswer {
  if (isTerminating(object)) return progressing('it is being deleted');
  if (isOutdated(object)) return progressing('its controller has not got to its present version');
  if (custom) return custom();
  const rule = BY_KIND.get(groupKind(object));
  return (
    told('failed', conditionAt(object, 'Stalled')) ??
    told('progressing', conditionAt(object, 'Reconciling')) ??
    (rule ? rule(object, wanted) : ofAnyKind(object, hasStatus)) ??
    HEALTHY
  );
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

/** Whether an object does its work once, as a migration does. It would do so again if it changed or came back. */
export function runsToEnd(object: KubeObject): boolean {
  return ['Job.batch', 'Pod'].includes(groupKind(object));
}

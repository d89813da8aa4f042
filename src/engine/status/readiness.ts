// The status that a `defineCrd` source gets with no code, in the form that kstatus reads.
import type { Condition, Result, StatusUpdate } from '../../api/status';
import { isRecord } from '../../json';
import type { KubeObject } from '../../kube/objects';
import type { SourceState } from './state';

/** A condition must not make its object too large to be written. */
const MAX_MESSAGE_LENGTH = 2000;

/** What the hook returned, with `observedGeneration` and the conditions that it left out. */
export function withReadiness(state: Omit<SourceState, 'source'>): StatusUpdate<KubeObject> {
  const { status, statusError, result, generation } = state;
  const given = (Array.isArray(status?.conditions) ? status.conditions : []).filter(isRecord) as unknown as Condition[];
  const own = readyCondition(result);
  // The hook may have had something against it.
  const unsure = statusError && own.status === 'True' && { status: 'Unknown', reason: 'Error', message: statusError };
  const ours = conditionsFor({ ...own, ...unsure } as Condition, result.health.state === 'failed');
  // A hook that says when the source is ready says why, too. Ours are then only taken off.
  const isTheirs = given.some(({ type }) => type === 'Ready');
  const conditions = [
    ...ours
      .filter(({ type }) => !given.some((each) => each.type === type))
      .map((each) => (isTheirs ? { ...each, status: 'False' } : each)),
    ...given,
  ];
  return { ...status, observedGeneration: generation, conditions } as StatusUpdate<KubeObject>;
}

/** `Ready`, and the two conditions that tell a failure from a wait. */
export function conditionsFor(ready: Condition, hasFailed: boolean): Condition[] {
  const abnormal = (type: string, is: boolean): Condition => ({
    ...ready,
    type,
    status: is && ready.status !== 'True' ? 'True' : 'False',
  });
  return [ready, abnormal('Reconciling', !hasFailed), abnormal('Stalled', hasFailed)];
}

function readyCondition({ outcome, reason, message, health }: Result): Condition {
  const isUnhealthy = health.state === 'failed' && outcome !== 'failed';
  return {
    type: 'Ready',
    status: health.state === 'healthy' ? 'True' : reason === 'Committed' && outcome !== 'failed' ? 'Unknown' : 'False',
    reason: isUnhealthy ? 'Unhealthy' : reason,
    // Each of the two may say more than the other.
    message: (message.includes(health.message) ? message : health.message).slice(0, MAX_MESSAGE_LENGTH),
  };
}

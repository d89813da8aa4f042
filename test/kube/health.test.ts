import { healthOf } from '../../src/kube/live/health';
import { statusForHealth } from '../../src/testing/health';

const object = (type, status, spec = {}) => {
  const [apiVersion, kind] = type.split(' ');
  return { apiVersion, kind, metadata: { name: 'a', generation: 2 }, spec, status };
};
const isHealthy = (live) => healthOf(live).state === 'healthy';
const condition = (type, status = 'True', reason = '') => ({ conditions: [{ type, status, reason }] });
const two = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };

test.each([
  ['a ConfigMap', true, object('v1 ConfigMap')],
  [
    'a Deployment that has rolled out',
    true,
    object('apps/v1 Deployment', { ...two, ...condition('Available') }, { replicas: 2 }),
  ],
  [
    'one whose status is of the last generation',
    false,
    object('apps/v1 Deployment', { ...two, ...condition('Available'), observedGeneration: 1 }, { replicas: 2 }),
  ],
  [
    'one with an old pod left',
    false,
    object('apps/v1 Deployment', { ...two, ...condition('Available'), replicas: 3 }, { replicas: 2 }),
  ],
  ['one with no status', false, object('apps/v1 Deployment')],
  [
    'a StatefulSet between two revisions',
    false,
    object(
      'apps/v1 StatefulSet',
      { ...two, currentReplicas: 2, currentRevision: 'a', updateRevision: 'b' },
      { replicas: 2 },
    ),
  ],
  [
    'one that has updated its partition',
    true,
    object(
      'apps/v1 StatefulSet',
      { ...two, updatedReplicas: 1 },
      { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } },
    ),
  ],
  ['a DaemonSet that nobody has looked at', false, object('apps/v1 DaemonSet', { desiredNumberScheduled: 0 })],
  ['a Job that runs', false, object('batch/v1 Job', { startTime: 'then', active: 1 })],
  ['a Job that has failed', false, object('batch/v1 Job', condition('Failed'))],
  ['a custom resource that is stalled', false, object('example.com/v1 Widget', condition('Stalled'))],
  ['one whose readiness is unknown', false, object('example.com/v1 Widget', condition('Ready', 'Unknown'))],
  ['one whose conditions are no list', true, object('example.com/v1 Widget', { conditions: 'fine' })],
])('%s: healthy is %s', (_what, healthy, live) => expect(isHealthy(live)).toBe(healthy));

test.each([
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind) => `apps/v1 ${kind}`),
  ...['batch/v1 Job', 'v1 Pod', 'v1 PersistentVolumeClaim', 'example.com/v1 Widget'],
])('the kit can make a %s healthy and unhealthy', (type) => {
  expect([true, false].map((healthy) => isHealthy(object(type, statusForHealth(object(type), healthy))))).toEqual([
    true,
    false,
  ]);
});

const ready = (observedGeneration) => ({ conditions: [{ type: 'Ready', status: 'True', observedGeneration }] });
const certificate = 'certs.example.com/v1 Certificate';

test.each([
  ['no status', 'progressing', object(certificate)],
  ['an empty status', 'progressing', object(certificate, {})],
  ['a Ready of an earlier generation', 'progressing', object(certificate, ready(1))],
  ['a Ready of this generation', 'healthy', object(certificate, ready(2))],
  [
    'other conditions, all of an earlier one',
    'progressing',
    object(certificate, { conditions: [{ type: 'Programmed', status: 'True', observedGeneration: 1 }] }),
  ],
  ['its generation as a string', 'healthy', object(certificate, { observedGeneration: '2' })],
  ['an earlier one as a string', 'progressing', object(certificate, { observedGeneration: '1' })],
  ['a hash for a generation', 'healthy', object(certificate, { observedGeneration: '7d4f9c6b8' })],
  ['no status, which Istio never writes', 'healthy', object('networking.istio.io/v1 VirtualService')],
  ['no status, as a CronJob before its first run', 'healthy', object('batch/v1 CronJob', {})],
])('of a kind that has a status, an object with %s is %s', (_what, state, live) =>
  expect(healthOf(live, { hasStatus: true }).state).toBe(state),
);

test('a Job is healthy if its generator suspends it, but not if a queue does', () => {
  const job = object('batch/v1 Job', condition('Suspended'), { suspend: true });
  expect(healthOf(job, { wanted: job }).state).toBe('healthy');
  expect(healthOf(job, { wanted: object('batch/v1 Job') })).toEqual({
    state: 'progressing',
    message: 'it is suspended',
  });
});

test.each([
  ['batch/v1 Job', condition('Failed', 'True', 'BackoffLimitExceeded'), 'failed', 'BackoffLimitExceeded'],
  [
    'apps/v1 Deployment',
    condition('Progressing', 'False', 'ProgressDeadlineExceeded'),
    'failed',
    'ProgressDeadlineExceeded',
  ],
  ['apps/v1 Deployment', condition('ReplicaFailure', 'True', 'FailedCreate'), 'progressing', 'FailedCreate'],
  ['apps/v1 StatefulSet', { replicas: 1 }, 'progressing', '0 of 1 pods are ready'],
  ['v1 Pod', { phase: 'Failed', reason: 'Evicted', message: 'No memory.' }, 'failed', 'Evicted: No memory.'],
  [
    'v1 Pod',
    { containerStatuses: [{ state: { waiting: { reason: 'ErrImagePull' } } }] },
    'progressing',
    'ErrImagePull',
  ],
  [certificate, condition('Stalled', 'True', 'NoIssuer'), 'failed', 'NoIssuer'],
])('a %s says in its own words what is wrong: %#', (type, status, state, message) =>
  expect(healthOf(object(type, status))).toEqual({ state, message }),
);

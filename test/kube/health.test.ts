import { isHealthy } from '../../src/kube/live/health';
import { statusForHealth } from '../../src/testing/health';

const object = (type, status, spec = {}) => {
  const [apiVersion, kind] = type.split(' ');
  return { apiVersion, kind, metadata: { name: 'a', generation: 2 }, spec, status };
};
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

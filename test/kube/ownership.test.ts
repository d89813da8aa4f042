import { isManagedBy, ownershipOf, recordOwnership, sameOwnership } from '../../src/kube/live/ownership';

function managed(uid, time, manager = 'argocd-controller') {
  const object = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' } };
  const fieldsV1 = { 'f:metadata': { 'f:ownerReferences': { [`k:${JSON.stringify({ uid })}`]: {} } } };
  const managers = [{ manager, operation: 'Apply', time, fieldsV1 }];
  recordOwnership(object, managers);
  return { object, managers };
}

test.each(['argocd-controller', '"time":"noon"', '\\"uid\\":\\"1"'])('the manager %s reads back whole', (name) => {
  const { object, managers } = managed('a', '2026-01-01T00:00:00Z', name);
  expect(ownershipOf(object).managers).toEqual(managers);
  expect([isManagedBy(object, name), isManagedBy(object, 'argocd')]).toEqual([true, false]);
});

test('another owner or time is another ownership', () => {
  const { object } = managed('a', '2026-01-01T00:00:00Z');
  expect(sameOwnership(object, managed('a', '2026-01-01T00:00:00Z').object)).toBe(true);
  expect(sameOwnership(object, managed('b', '2026-01-01T00:00:00Z').object)).toBe(false);
  expect(sameOwnership(object, managed('a', '2026-01-01T00:00:01Z').object)).toBe(false);
});

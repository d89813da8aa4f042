import fc from 'fast-check';
import { objectProblems } from '../../src/kube/checks/checks';
import { runs } from '../support/property';

const problemsOf = (kind, fields, metadata = {}, apiVersion = 'v1') =>
  objectProblems({ apiVersion, kind, metadata: { name: 'web', namespace: 'shop', ...metadata }, ...fields });

test('the rule for a name depends on the kind and its group', () => {
  const headless = { spec: { clusterIP: 'None' } };
  expect(problemsOf('Service', headless, { name: 'a.b' })).toEqual([expect.stringContaining('"a.b" is not valid')]);
  expect(problemsOf('Service', {}, { name: '1st.a' }, 'serving.knative.dev/v1')).toEqual([]);
  expect(problemsOf('Role', {}, { name: 'system:Reader' }, 'rbac.authorization.k8s.io/v1')).toEqual([]);
});

test.each([
  [{ namespace: 'n'.repeat(64) }, /^metadata.namespace "n+" has 64 characters; use at most 63$/],
  [{ labels: { 'example.com/v': 1 } }, /^metadata.labels\["example.com\/v"\] is a number; set it to a string$/],
  [{ labels: { 'a b': '' } }, /^metadata.labels key "a b" is not valid; use letters/],
  [{ annotations: ['a'] }, /^metadata.annotations is a list; set it to an object$/],
  [{ ownerReferences: [{ apiVersion: 'v1', kind: 'A', name: 'a' }] }, /^metadata.ownerReferences\[0\].uid is missing/],
  [{ finalizers: ['hold'] }, /^metadata.finalizers\[0\] "hold" has no domain; use a name such as example.com\/hold$/],
])('reports the metadata %j', (metadata, problem) => {
  expect(problemsOf('ConfigMap', {}, metadata)).toEqual([expect.stringMatching(problem)]);
});

test('a custom resource may have a finalizer without a domain', () => {
  expect(problemsOf('Thing', {}, { finalizers: ['hold'] }, 'example.com/v1')).toEqual([]);
});

test("reports every problem with a Service's ports, and names both of two that clash", () => {
  const ports = [
    { name: 'a', port: 53 },
    { name: 'a', port: 53, protocol: 'UDP' },
    { port: 53 },
    { name: 'b', port: 70000 },
  ];
  expect(problemsOf('Service', { spec: { ports } })).toEqual([
    'spec.ports[1].name repeats spec.ports[0].name; change one of them',
    'spec.ports[2].name is missing; name each port when there are several',
    'spec.ports[2] has the same port and protocol as spec.ports[0]; change one of them',
    'spec.ports[3].port is 70000; set it to a number from 1 to 65535',
  ]);
});

test("finds a CronJob's containers", () => {
  const spec = { jobTemplate: { spec: { template: { spec: { containers: [{ name: 'a' }] } } } } };
  expect(problemsOf('CronJob', { spec }, {}, 'batch/v1')).toEqual([
    'spec.jobTemplate.spec.template.spec.containers[0].image is missing; set it',
  ]);
});

test('quotes no value of a Secret', () => {
  const secret = { type: 'kubernetes.io/tls', data: { 'tls.key': 'hunter2' }, stringData: { pin: 1234 } };
  expect(problemsOf('Secret', secret)).toEqual([
    'data["tls.key"] is not base64; encode it',
    'stringData.pin is a number; set it to a string',
    'data has no tls.crt; add it, since the type is kubernetes.io/tls',
  ]);
});

test('answers with problems, never an exception, whatever JSON stands in a field', () => {
  const junk = fc.jsonValue({ maxDepth: 2 });
  const list = fc.oneof(junk, fc.array(fc.oneof(junk, fc.record({ name: junk, port: junk, ports: junk, uid: junk }))));
  const object = fc.record({
    apiVersion: fc.constant('v1'),
    kind: fc.constantFrom('Service', 'Secret', 'ConfigMap', 'Pod'),
    metadata: fc.record({
      name: fc.constant('!'),
      labels: junk,
      annotations: junk,
      finalizers: list,
      ownerReferences: list,
    }),
    data: junk,
    type: junk,
    spec: fc.oneof(junk, fc.record({ type: junk, ports: list, containers: list })),
  });
  fc.assert(
    fc.property(object, (each) => expect(objectProblems(each)[0]).toMatch(/^metadata.name "!"/)),
    runs(),
  );
});

import { commitMessage } from '../../src/report/commit-message';

const change = (action, object, source = 'NetworkEgress/shop/db') => ({
  action,
  object,
  path: object,
  provenance: { generator: 'network-egress', source },
});

test('names a single change in the subject, and leaves the marker out', () => {
  const marker = { action: 'recorded', object: '.cdk8s-derive', path: '.cdk8s-derive' };
  expect(commitMessage([marker, change('added', 'Service/shop/db')])).toBe(
    'Add Service/shop/db\n\nFrom NetworkEgress/shop/db by network-egress\n  added Service/shop/db\n',
  );
});

test('counts many changes, and lists removals even when it cannot list everything', () => {
  const added = Array.from({ length: 1500 }, (_, i) => change('added', `Service/shop/s${i}`));
  const message = commitMessage([...added, change('removed', 'Service/shop/old', 'NetworkEgress/shop/old')]);
  expect(message).toMatch(/^Add 1500 objects, remove 1 object\n/);
  expect(message).toContain('From NetworkEgress/shop/old by network-egress\n  removed Service/shop/old\n');
  expect(message).toMatch(/And 501 more\.\n$/);
});

test('does not say of a retained object that it is deleted', () => {
  const message = commitMessage([{ ...change('removed', 'Secret/shop/db'), staysLive: true }]);
  expect(message).toMatch(/^Remove Secret\/shop\/db from git only\n[^]*removed Secret\/shop\/db from git only\n$/);
});

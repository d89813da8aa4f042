import { ConfigMap, Deployment } from '../../src/index';
import { fieldSetOf } from '../../src/kube/live/managed-fields';
import { mergePatched } from '../../src/kube/patches/merge-patch';
import { entryAt, LABELS, metadataPatchOf, podAnnotationsOf } from '../../src/kube/patches/metadata-patch';
import { recordOwnershipOf } from '../../src/kube/live/ownership';
import { silentLog } from '../../src/log';
import { TargetWriter } from '../../src/writeback/target-writer';
import { apiError } from './fake-client';

const OURS = 'cdk8s-derive/teams';
const MINUTE = 60_000;
const CREATOR = { manager: 'kubectl', fieldsV1: fieldSetOf(['data']) };

let now = 0;
beforeEach(() => jest.spyOn(performance, 'now').mockImplementation(() => now));
afterEach(() => jest.restoreAllMocks());

/** ConfigMaps that are each to have the label `team: blue`. */
function setUp(...names: string[]) {
  now = 0;
  const live = new Map();
  let version = 0;
  /** Replaces a ConfigMap, as somebody else would. */
  const put = (name, more = {}) => {
    const metadata = { name, namespace: 'shop', uid: name, managedFields: [CREATOR], ...more };
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...metadata, resourceVersion: `${++version}` } };
    return live.set(name, recordOwnershipOf(object)).get(name);
  };
  const client = {
    get: jest.fn(async (_kind, { name }) => live.get(name)),
    patch: jest.fn(async (_kind, { name }, patch) => {
      if (!live.has(name)) throw apiError(404);
      if (live.get(name).metadata.resourceVersion !== patch.metadata.resourceVersion) throw apiError(409);
      return put(name, mergePatched(live.get(name), JSON.parse(JSON.stringify(patch))).metadata);
    }),
  };
  const [log, lost] = [{ ...silentLog, error: jest.fn() }, new AbortController()];
  const turn = async () => lost.signal.throwIfAborted();
  const writer = new TargetWriter({ client, log, signal: lost.signal }, turn, () => undefined);
  const wanted = (target) => {
    const patches = [metadataPatchOf(target, [entryAt(LABELS, 'team', 'blue')])];
    return { kind: ConfigMap, target, managers: [OURS], patches, kept: new Set() };
  };
  const offer = (...stored) => (writer.offer(stored.map(wanted)), writer.idle());
  const team = (name) => live.get(name).metadata.labels?.team;
  return { stored: names.map((name) => put(name)), live, put, client, log, lost, writer, offer, team };
}

test('a patch is written once under its manager, although the store lags', async () => {
  const { stored, client, offer, team } = setUp('a');
  await offer(...stored);
  await offer(...stored);
  expect(team('a')).toBe('blue');
  expect(client.patch.mock.calls).toEqual([expect.arrayContaining([expect.objectContaining({ fieldManager: OURS })])]);
});

test.each([
  ['has changed', { annotations: { a: 'b' } }, 'blue'],
  ['has got the key from somebody else', { labels: { team: 'red' } }, 'red'],
  ['has been made again', { uid: 'another' }, undefined],
])('a target that %s since the round is judged anew', async (_, metadata, expected) => {
  const { stored, put, writer, offer, team } = setUp('a');
  put('a', metadata);
  await offer(...stored);
  expect([team('a'), writer.problems.size]).toEqual([expected, 0]);
});

test('a target that has gone is no problem', async () => {
  const { stored, live, writer, offer } = setUp('a');
  live.delete('a');
  await offer(...stored);
  expect(writer.problems.size).toBe(0);
});

test('a target with no managers gets us as the first, and one with a manager of its status keeps that', async () => {
  const { put, live, offer } = setUp();
  const status = [{ ...CREATOR, subresource: 'status' }];
  await offer(put('a', { managedFields: undefined }), put('b', { managedFields: status }));
  expect(live.get('a').metadata.managedFields).toMatchObject([
    { manager: OURS, operation: 'Update', fieldsV1: fieldSetOf([...LABELS, 'team']) },
  ]);
  expect(live.get('b').metadata).toMatchObject({ managedFields: status, labels: { team: 'blue' } });
});

test('a refusal is logged once, holds up no other target, and is tried again after a wait', async () => {
  const { stored, client, log, writer, offer, team } = setUp('a', 'b');
  client.patch.mockRejectedValueOnce(apiError(403));
  await offer(...stored);
  await offer(stored[0]);
  expect([team('a'), team('b'), writer.retryAtMs]).toEqual([undefined, 'blue', 1000]);
  expect([...writer.problems.values()]).toEqual([expect.stringContaining('ConfigMap/shop/a cannot be patched')]);

  now = 1000;
  client.patch.mockRejectedValueOnce(apiError(403));
  await offer(stored[0]);
  now = 3000;
  await offer(stored[0]);
  expect([team('a'), log.error.mock.calls.length]).toEqual(['blue', 1]);
});

test('a key that the server drops is reported', async () => {
  const { stored, client, writer, offer } = setUp('a');
  client.patch.mockResolvedValueOnce(stored[0]);
  await offer(...stored);
  expect([...writer.problems.values()]).toEqual([expect.stringContaining('did not keep metadata.labels.team')]);
});

test('a key that is removed is put back at once, and then after waits that double up to an hour', async () => {
  const { stored, put, writer, offer, team } = setUp('a');
  await offer(...stored);
  await offer(put('a'));
  expect(team('a')).toBe('blue');
  for (const minutes of [1, 2, 4, 8, 16, 32, 60, 60]) {
    const undone = put('a');
    await offer(undone);
    expect([team('a'), writer.retryAtMs - now]).toEqual([undefined, minutes * MINUTE]);
    expect([...writer.problems.values()]).toEqual([expect.stringContaining('something keeps undoing')]);
    now = writer.retryAtMs;
    await offer(undone);
    expect(team('a')).toBe('blue');
  }
});

test('a pod annotation that is undone twice is given up, until the workload changes', async () => {
  const { live, client, writer } = setUp();
  let version = 0;
  const replaced = (image) => {
    const metadata = { name: 'a', namespace: 'shop', uid: 'a', resourceVersion: `${++version}` };
    const spec = { template: { spec: { containers: [{ image }] } } };
    return live.set('a', recordOwnershipOf({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec })).get('a');
  };
  client.patch.mockImplementation(async (_kind, _ref, patch) => mergePatched(live.get('a'), patch));
  const offer = (target) => {
    const patches = [metadataPatchOf(target, [entryAt(podAnnotationsOf(target), 'sum', 'x')])];
    writer.offer([{ kind: Deployment, target, managers: [OURS], patches, kept: new Set() }]);
    return writer.idle();
  };
  for (let i = 0; i < 5; i++, now += 300 * MINUTE) await offer(replaced('web:1'));
  expect([client.patch.mock.calls.length, writer.retryAtMs]).toEqual([2, undefined]);
  expect([...writer.problems.values()]).toEqual([expect.stringContaining('it is not repeated')]);
  await offer(replaced('web:2'));
  expect(client.patch.mock.calls).toHaveLength(3);
});

test('neither refusals nor stale copies of the target count as undoing', async () => {
  const { stored, put, client, offer, team } = setUp('a');
  for (let i = 0; i < 5; i++, now += MINUTE) {
    client.patch.mockRejectedValueOnce(apiError(403));
    await offer(...stored);
  }
  const stale = [put('a'), put('a'), put('a')];
  for (const each of stale) await offer(each);
  await offer(put('a'));
  expect(team('a')).toBe('blue');
});

test('a later round replaces what is still due', async () => {
  const { stored, offer, team } = setUp('a', 'b', 'c');
  await Promise.all([offer(stored[0], stored[1]), offer(stored[2])]);
  expect(['a', 'b', 'c'].map(team)).toEqual(['blue', undefined, 'blue']);
});

test('nothing more is written once the Lease is lost', async () => {
  const { stored, client, log, lost, offer } = setUp('a', 'b');
  client.patch.mockImplementationOnce(async () => (lost.abort(), lost.signal.throwIfAborted()));
  await offer(...stored);
  expect([client.patch.mock.calls.length, log.error.mock.calls]).toEqual([1, []]);
});

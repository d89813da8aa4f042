// Pull requests between the engine and a simulated applier, merged in any order.
import { join } from 'node:path';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../../src/engine';
import { connectHost } from '../../src/git/pull-requests/connect';
import { PullRequests } from '../../src/git/pull-requests/pull-requests';
import { ConfigMap, Deployment, RoleBinding } from '../../src/index';
import { deliverRound } from '../../src/run/deliver';
import { Fleet } from '../../src/testing/fleet';
import { MemoryInput } from '../../src/testing/memory-input';
import { inShop, listing, member, noReaderOf, reader, wanting } from '../engine/listed-objects';
import { namespace } from '../engine/world';
import { configMap } from '../support/bundles';
import { tempDir } from '../support/temp';
import { useSandbox } from './fixtures';
import { MockHost } from './mock-host';

const sandbox = useSandbox();
const using = (map) => wanting('a', configMap(map), reader('web', map));
let host: MockHost;
afterEach(() => host.stop());

async function begin(applier, ownerReferences, source) {
  host = await new MockHost('github').start();
  sandbox.gitConfig(`[url "file://${host.repo.path}"]\ninsteadOf = ${host.url}`);
  const { log } = sandbox;
  const [generators, settings] = [[listing()], { ...DEFAULT_SETTINGS, ownerReferences }];
  const tokenFile = join(tempDir({ token: 'secret-token' }), 'token');
  const options = { repo: host.url, branch: 'main', path: 'dist', tokenFile, log };
  const connection = connectHost(options, { kind: host.kind });
  const base = await sandbox.open(host.url, { ...options, token: connection.token });
  let now = new Date('2030-01-01T00:00:00Z');
  const fleet = new Fleet(applier, watchSpecsOf(generators, settings), () => now);
  const { cluster } = fleet.applierOf(undefined);
  const input = new MemoryInput(cluster, 'a');
  cluster.policies.set('policy', noReaderOf('new'));
  for (const object of [namespace('shop'), source]) cluster.apply(object);

  /** The applier has its turn, and a minute later a new process runs a round, as `sync` does. Returns the result. */
  async function sync() {
    const requests = new PullRequests({ base, host: connection.host, autoMergeOrphans: false, log });
    await requests.refresh();
    fleet.sync(requests.merged);
    fleet.collectGarbage();
    now = new Date(now.getTime() + 60_000);
    const engine = new Engine({ generators, settings, input });
    let round;
    await deliverRound({ destination: requests, git: base, requests, announce: async () => {} }, async (files) => {
      const { merged, proposedReverts } = requests;
      return (round = await engine.round(files, { now, merged, proposedReverts, feedback: fleet.feedback }));
    });
    return (await engine.states(round))[0].result;
  }
  const request = (kind) => host.open.find(({ branch }) => branch.endsWith(`/${kind}`));
  const merge = (kind) => (host.merge(request(kind)), sync());

  await sync();
  expect(await merge('update')).toMatchObject({ applied: true });
  return { cluster, sync, request, merge, uidOf: (kind, name) => cluster.get(kind, inShop(name))?.metadata.uid };
}

describe.each([
  ['argo-cd', true],
  ['argo-cd', false],
  ['flux', true],
])('with %s and ownerReferences: %s', (applier, ownerReferences) => {
  test('a source that has dropped a member is not applied until the last request is merged', async () => {
    const team = wanting('a', member('ann'), member('bob'));
    const { cluster, sync, request, merge, uidOf } = await begin(applier, ownerReferences, team);
    cluster.apply(wanting('a', member('ann')));
    expect(await sync()).toMatchObject({ applied: false, reason: 'NotApplied' });
    let result = await sync();
    expect(result.message).toBe('Waiting for the pull request that removes RoleBinding/shop/bob to be merged.');
    for (let merges = 0; merges < 2 && uidOf(RoleBinding, 'bob'); merges++) {
      expect(result).toMatchObject({ applied: false, reason: 'NotApplied' });
      result = await merge('update');
    }
    expect([result.applied, uidOf(RoleBinding, 'bob'), request('update')]).toEqual([true, undefined, undefined]);
  });

  test.each([
    ['update', 'reverts'],
    ['reverts', 'update'],
  ])('a ConfigMap outlasts a refused swap when "%s" is merged before "%s"', async (...order) => {
    const { cluster, sync, request, merge, uidOf } = await begin(applier, ownerReferences, using('old'));
    const uid = uidOf(ConfigMap, 'old');
    cluster.apply(using('new'));
    await sync();
    await merge('update');
    expect(request('reverts')).toBeDefined();
    for (const kind of [...order, ...order]) if (request(kind)) await merge(kind);
    expect([(await sync()).reason, uidOf(ConfigMap, 'old'), host.open]).toEqual(['Refused', uid, []]);
    expect(noReaderOf('old')(cluster.get(Deployment, inShop('web')))).toBeDefined();
    expect(host.repo.paths()).toContain('dist/shop/configmap.old.yaml');
  });

  test('each run leaves the commit of an open "reverts" request as it is', async () => {
    const { cluster, sync, request, merge } = await begin(applier, ownerReferences, using('old'));
    cluster.apply(using('new'));
    await sync();
    await merge('update');
    const state = () => [host.repo.head(request('reverts').branch), [...host.writes]];
    const before = state();
    for (let runs = 0; runs < 2; runs++) await sync();
    expect(state()).toEqual(before);
  });
});

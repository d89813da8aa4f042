import { ConfigMap, defineAggregate, kubeconfigGenerator, Secret, waiting } from '../../src/index';
import { base64, makeAuthority, readyTenant } from '../support/certificates';
import { emit, newEncryption, Widget, widget, widgets, World } from './world';

const A = 'Widget/shop/a';
const PATH = 'shop/secret.a.yaml';
const PLANTED = 'planted-hunter2-value';

const secrets = (props = {}) =>
  widgets({
    creates: [Secret, ConfigMap],
    synth: (scope, { spec }) =>
      emit(scope, Secret, 'a', { stringData: { key: spec.value ?? PLANTED } }, { labels: spec.labels }),
    ...props,
  });
const liveSecret = (name, data, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop', ...metadata },
  data,
});

async function settled(generator = secrets()) {
  const world = new World(generator, { encryption: await newEncryption() }).put(widget('a'));
  await world.round();
  return world;
}

describe('encryption', () => {
  test('ciphertext stays while the content does, and changes once when it changes', async () => {
    const world = await settled();
    expect(world.files.get(PATH)).not.toMatch(new RegExp(`${PLANTED}|${base64(PLANTED)}|stringData:`));
    expect((await world.restart().round()).changes).toEqual([]);
    for (const spec of [{ value: 'new' }, { value: 'new', labels: { a: 'b' } }]) {
      expect((await world.put(widget('a', spec)).round()).changes).toEqual(['changed Secret/shop/a']);
      expect((await world.restart().round()).changes).toEqual([]);
    }
  });

  test('a live Secret that still has an earlier controller is replaced, and then applied as usual', async () => {
    const world = await (await settled()).apply();
    const syncOptions = async () => {
      await world.round();
      return (await world.output())[0].metadata.annotations['argocd.argoproj.io/sync-options'];
    };
    world.put(widget('a', {}, { uid: 'again' }));
    expect(await syncOptions()).toBe('Replace=true');
    expect((await world.round()).changes).toEqual([]);
    await world.apply();
    expect(await syncOptions()).toBe('ServerSideApply=true');
  });

  test('a push that fails is retried with the same bytes', async () => {
    const world = new World(secrets(), { encryption: await newEncryption() }).put(widget('a'));
    expect((await world.plan()).changes).toEqual((await world.plan()).changes);
  });

  test('without an identity a Secret fails its source, unless plaintext is asked for', async () => {
    const world = new World(secrets()).put(widget('a'));
    expect(await world.round()).toMatchObject({
      changes: [],
      outcomes: { [A]: { message: expect.stringContaining('--age-key-file') } },
    });
    await world.restart(secrets(), { settings: { plaintextSecrets: true } }).round();
    expect(world.files.get(PATH)).toContain(base64(PLANTED));
    await world.restart(secrets(), { settings: {}, encryption: await newEncryption() }).round();
    expect(world.files.get(PATH)).not.toContain(base64(PLANTED));
  });

  test.each([
    ['a wrong key', async (world) => world.restart(secrets(), { encryption: await newEncryption() })],
    [
      'no key, even with plaintext allowed',
      (world) => world.restart(secrets(), { encryption: undefined, settings: { plaintextSecrets: true } }),
    ],
    [
      'an edited field',
      (world) => world.files.set(PATH, world.files.get(PATH).replace('uid-a', 'uid-a\n  generateName: x')),
    ],
    ['a file that is cut off', (world) => world.files.set(PATH, world.files.get(PATH).slice(0, 90))],
  ])('%s fails the source, names the file and loses nothing', async (_what, spoil) => {
    const world = await settled();
    await spoil(world);
    const { changes, outcomes } = await world.put(widget('a', { value: 'new' })).round();
    expect([changes, outcomes[A].outcome, outcomes[A].message]).toEqual([[], 'failed', expect.stringContaining(PATH)]);
  });

  test('one control plane changed among many: one part runs, and no other file is decrypted', async () => {
    const authority = await makeAuthority();
    const encryption = await newEncryption();
    const open = jest.spyOn(encryption, 'decrypt');
    const tenants = ['a', 'b', 'c'].map((name) => readyTenant({ authority, name, namespace: 'shop' }));
    const source = {
      apiVersion: 'kamaji.clastix.io/v1alpha1',
      kind: 'KubeconfigGenerator',
      metadata: { name: 'dev' },
      spec: { user: { stringValue: 'u' } },
    };
    const world = new World(kubeconfigGenerator({ keyAlgorithm: 'ECDSA-P256' }), { encryption });
    world.now = new Date();
    expect((await world.put(source, ...tenants.flatMap(({ objects }) => objects)).round()).changes).toHaveLength(3);
    const { controlPlane } = tenants[1];
    const round = await world
      .put({ ...controlPlane, metadata: { ...controlPlane.metadata, labels: { new: 'x' } } })
      .round();
    expect(round).toMatchObject({ ran: ['KubeconfigGenerator/dev', 'KubeconfigGenerator/dev (shop/b)'], changes: [] });
    expect(open).toHaveBeenCalledTimes(1);
  });
});

describe('messages', () => {
  test.each([
    ['in clear', (value) => Promise.reject(new Error(`bad ${Buffer.from(value, 'base64')}`))],
    ['in base64', (value) => waiting('Later', `saw ${value}`)],
    ['through JSON.parse', (value) => JSON.parse(Buffer.from(value, 'base64').toString())],
  ])('a value that a generator quotes %s is masked', async (_how, leak) => {
    const synth = async (_scope, _source, cluster) => leak((await cluster.get(Secret, { name: 'in' })).data.key);
    const world = new World(secrets({ synth })).put(widget('a'), liveSecret('in', { key: base64(PLANTED) }));
    expect((await world.round()).outcomes[A].message).toMatch(/^(bad \*\*\*|saw \*\*\*|invalid JSON)$/);
  });

  const awkward = `"${PLANTED}"\\${'x'.repeat(80)}`;
  const binary = Buffer.from(`\xff\xfe${PLANTED}`, 'latin1').toString('base64');
  test.each([
    ['escaped as JSON', base64(awkward), (scope, { data }) => waiting('Later', JSON.stringify(atob(data.key)))],
    ['that is no text', binary, (scope, { data }) => waiting('Later', data.key)],
    [
      'that a check cuts short',
      base64(awkward),
      (scope, { data }) => emit(scope, ConfigMap, 'a', {}, { labels: { key: atob(data.key) } }),
    ],
    [
      'that it has just put in stringData',
      '',
      (scope) => emit(scope, Secret, 'a', { stringData: { key: PLANTED } }) && waiting('Later', PLANTED),
    ],
  ])('a value %s is masked', async (_how, key, leak) => {
    const synth = async (scope, _source, cluster) => leak(scope, await cluster.get(Secret, { name: 'in' }));
    const world = new World(secrets({ synth }), { encryption: await newEncryption() });
    const { message } = (await world.put(widget('a'), liveSecret('in', { key })).round()).outcomes[A];
    expect(message).toContain('***');
    expect(message).not.toContain(PLANTED);
  });
});

test('a Secret that cannot be fetched keeps the output, even when the generator catches the error', async () => {
  const synth = async (scope, _source, cluster) => {
    if (await cluster.get(Secret, { name: 'in' }).catch(() => undefined)) emit(scope, ConfigMap, 'a');
  };
  const world = new World(secrets({ synth })).put(widget('a'), liveSecret('in', {}));
  await world.round();
  world.restart(world.generators, { input: { secret: () => Promise.reject(new Error('forbidden')) } });
  expect(await world.round()).toMatchObject({ changes: [], outcomes: { [A]: { reason: 'ReadFailed' } } });
});

describe('keepSecret', () => {
  const keeping = secrets({
    async synth(scope, { spec }, cluster) {
      const password = await cluster.keepSecret({ name: 'a', key: 'password' });
      emit(scope, Secret, 'a', { stringData: { password, other: spec.value ?? '' } });
      if (spec.leak) emit(scope, ConfigMap, 'a', { data: { url: `db://me:${password}@db` } });
    },
  });
  const passwordOf = async (world) => (await world.output())[0].data.password;

  test('the value is made once, and outlives changes, restarts and the loss of its file', async () => {
    const world = await settled(keeping);
    const password = await passwordOf(world);
    expect(Buffer.from(password, 'base64').toString()).toMatch(/^[A-Za-z0-9]{32}$/);
    await world
      .put(widget('a', { value: 'new' }))
      .restart()
      .round();
    expect(await passwordOf(world)).toBe(password);
    (await world.apply()).files.delete(PATH);
    await world.round();
    expect(await passwordOf(world)).toBe(password);
    expect(await passwordOf(await settled(keeping))).not.toBe(password);
  });

  test('asking twice in one run gives one value', async () => {
    const synth = async (scope, _source, cluster) => {
      const ask = (namespace) => cluster.keepSecret({ name: 'a', namespace, key: 'password' });
      const [password, again] = await Promise.all([ask(), ask('shop')]);
      emit(scope, Secret, 'a', { stringData: { password, again } });
    };
    const [{ data }] = await (await settled(secrets({ synth }))).output();
    expect(data.again).toBe(data.password);
  });

  const ofNamespace = { ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'shop', uid: 'uid-shop' }] };

  test('a Secret that is adopted for an owner other than the source keeps its value', async () => {
    const synth = async (scope, _source, cluster) => {
      const password = await cluster.keepSecret({ name: 'a', key: 'password' });
      emit(scope, Secret, 'a', { stringData: { password } }, ofNamespace);
    };
    const world = new World(secrets({ synth }), { encryption: await newEncryption() });
    await world.put(widget('a'), liveSecret('a', { password: base64(PLANTED) }, ofNamespace)).round();
    expect(await passwordOf(world)).toBe(base64(PLANTED));
  });

  test.each([{}, ofNamespace])("it is never taken from somebody else's Secret with %j", async (metadata) => {
    const world = new World(keeping, { encryption: await newEncryption() }).put(
      widget('a'),
      liveSecret('a', { password: base64(PLANTED) }, metadata),
    );
    expect((await world.round()).changes).toEqual([]);
    await world.delete(liveSecret('a')).round();
    expect(await passwordOf(world)).not.toBe(base64(PLANTED));
  });

  test('it may not go into another kind in clear', async () => {
    const world = await settled(keeping);
    expect(await world.put(widget('a', { leak: true })).round()).toMatchObject({
      changes: [],
      outcomes: { [A]: { reason: 'InvalidOutput' } },
    });
  });
});

describe('aggregates', () => {
  const all = (kind, props = {}) =>
    defineAggregate({
      name: 'all',
      for: [Widget],
      creates: [kind],
      share({ spec }) {
        if (spec.broken) throw new Error('broken');
        return spec.value;
      },
      synth(scope, shares) {
        const values = { list: shares.map(({ value }) => value).join() };
        emit(scope, kind, 'all', kind === Secret ? { stringData: values } : { data: values }, { namespace: 'shop' });
      },
      ...props,
    });
  const listOf = async (world) => (await world.output())[0].data.list;

  test('a bad source keeps its last good share across a restart and a renaming, and the others move on', async () => {
    const world = new World(all(ConfigMap)).put(widget('b', { value: '2' }), widget('a', { value: '1' }));
    await world.round();
    world.put(widget('a', { broken: true }), widget('b', { value: '3' }));
    await world.restart(all(ConfigMap, { name: 'every', formerNames: ['all'] })).round();
    expect(await listOf(world)).toBe('1,3');
    expect([...world.files.keys()].filter((path) => path.startsWith('_shares'))).toEqual(['_shares/every.shares']);
    await world.delete(widget('a')).round();
    expect(await listOf(world)).toBe('3');
  });

  test('the shares are sorted, in whatever order their sources came', async () => {
    const world = new World(all(ConfigMap)).put(widget('b', { value: '2' }), widget('a', { value: '1' }));
    await world.round();
    expect(await listOf(world)).toBe('1,2');
  });

  test('the shares of a kind that cannot be read are kept', async () => {
    const world = new World(all(ConfigMap)).put(widget('a', { value: '1' }));
    await world.round();
    expect(await world.failReads('Widget.example.com').restart().round()).toMatchObject({
      changes: [],
      problems: [expect.any(String)],
    });
  });

  test("a Secret's value that passes through a share into a ConfigMap fails the aggregate", async () => {
    const share = async (_source, cluster) => atob((await cluster.get(Secret, { name: 'in' })).data.key);
    const world = new World(all(ConfigMap, { reads: [Secret], share }), { encryption: await newEncryption() });
    const { outcomes } = await world.put(widget('a'), liveSecret('in', { key: base64(PLANTED) })).round();
    expect(outcomes['aggregate all'].message).toContain('data.list holds the key key of');
  });

  test('the shares are encrypted when the aggregate touches Secrets', async () => {
    const world = new World(all(Secret), { encryption: await newEncryption() }).put(widget('a', { value: PLANTED }));
    await world.round();
    expect(world.files.get('_shares/all.shares')).toContain('ENC[');
    expect([...world.files.values()].join()).not.toContain(PLANTED);
    expect(
      (
        await world
          .put(widget('a', { broken: true }))
          .restart()
          .round()
      ).plan.changes,
    ).toEqual([]);
  });
});

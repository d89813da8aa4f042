// A pin of a generator whose Secrets are encrypted or sealed.
import { pin } from '../../src/control/pin/pin';
import { DEFAULT_SETTINGS } from '../../src/engine';
import { ConfigMap, Secret } from '../../src/index';
import { keptKeysIn } from '../../src/output/kept-keys';
import { emit, widget, widgets } from '../engine/world';
import { SealedWorld, sealingKey } from '../secrets/sealed-world';
import { noCluster, write } from './bench';

/** The second release changes a Secret with a kept value, and swaps another for a new one. */
const release = (n) =>
  widgets({
    creates: [ConfigMap, Secret],
    async synth(scope, _source, cluster) {
      const password = await cluster.keepSecret({ name: 'a', key: 'password' });
      const added = n > 1 && { token: await cluster.keepSecret({ name: 'a', key: 'token' }) };
      emit(scope, Secret, 'a', { stringData: { password, host: `host-${n}`, ...added } });
      emit(scope, Secret, `only-${n}`, { stringData: { value: 'v' } });
      emit(scope, ConfigMap, 'a', { data: { release: String(n) } });
    },
  });

async function settle(world) {
  for (let i = 0; i < 8; i++) {
    await world.round();
    await world.sync({ sparesOwned: true });
    world.unseal();
  }
}

async function released({ sealedThen = false, sealedNow = false } = {}) {
  const { key, certificateFile } = await sealingKey();
  const world = Object.assign(new SealedWorld(release(1)), { key }).put(widget('a'));
  await settle(await world.sealingFor(sealedThen ? certificateFile : undefined));
  const past = { commit: 'c'.repeat(40), date: '2030-01-01T00:00:00Z', files: new Map(world.files) };
  await settle(await world.restart(release(2)).sealingFor(sealedNow ? certificateFile : undefined));
  const run = async (flags = {}, { encryption } = world.options) => {
    const settings = { ...DEFAULT_SETTINGS, ...world.options.settings };
    const setting = { generators: [release(2)], settings, encryption, plaintextSecrets: false, find: noCluster };
    write(world.files, await pin(world.files, past, { target: 'generator/widgets', ...flags }, setting));
    await settle(world);
  };
  return { world, run };
}

test.each([
  ['encrypted', {}],
  ['sealed', { sealedThen: true, sealedNow: true }],
  ['sealed since', { sealedNow: true }],
  ['unsealed since', { sealedThen: true }],
])('Secrets that are %s go back around their kept values, and keep their present form', async (_, sealing) => {
  const { world, run } = await released(sealing);
  const { data, metadata } = world.live('Secret');
  await run();
  expect(world.live('Secret')).toMatchObject({
    data: { ...data, host: btoa('host-1') },
    metadata: { uid: metadata.uid },
  });
  expect([world.live('Secret', 'only-1')?.data, world.live('Secret', 'only-2')]).toEqual([
    { value: btoa('v') },
    undefined,
  ]);
  const text = world.files.get('shop/secret.a.yaml');
  expect([keptKeysIn(text), text.includes('kind: SealedSecret')]).toEqual([['password', 'token'], !!sealing.sealedNow]);
  expect(text).not.toContain(data.password);
});

test('without a key it stops and names --keep-secrets, which restores all else', async () => {
  const { world, run } = await released();
  const secrets = () => [...world.files].filter(([path]) => path.includes('/secret.'));
  const before = secrets();
  await expect(run({}, {})).rejects.toThrow(/Secret\/shop\/a must be encrypted anew.*--keep-secrets/);
  await run({ keepSecrets: true }, {});
  expect([secrets(), world.live('ConfigMap').data]).toEqual([before, { release: '1' }]);
});

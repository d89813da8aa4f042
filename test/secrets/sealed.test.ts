import { ConfigMap, defineAggregate, Secret } from '../../src/index';
import { planRekey } from '../../src/maintenance/rekey';
import { generatedFiles } from '../../src/output/generated-files';
import { handedOver } from '../../src/output/leaving';
import { FROM_FILES } from '../../src/output/records/marker';
import { generateAgeKey } from '../../src/secrets/encryption';
import { amended } from '../../src/secrets/rewrite';
import { emit, Widget, widget, widgets } from '../engine/world';
import { PLANTED, PLANTED_BASE64 } from './fixtures';
import { SealedWorld, sealingKey } from './sealed-world';

const PATH = 'shop/secret.a.yaml';
const SOURCE = 'Widget/shop/a';

const passwords = widgets({
  creates: [Secret, ConfigMap],
  adopt: (live) => live.metadata.labels?.adopt === 'me',
  guard: { disposableKinds: [Secret] },
  async synth(scope, { metadata: { name }, spec }, cluster) {
    if (spec.none) return;
    const password = await cluster.keepSecret({ name, key: 'password' });
    emit(scope, Secret, name, { stringData: { password, ...spec.more } }, { labels: spec.labels });
    if (spec.map) emit(scope, ConfigMap, name);
  },
});

let ours, other;
beforeAll(async () => ([ours, other] = [await sealingKey(), await sealingKey()]));

async function start({ sealed = true, generators = passwords, settings = {} } = {}) {
  const world = Object.assign(new SealedWorld(generators), { key: ours.key }).put(widget('a'));
  return world.sealingFor(sealed ? ours.certificateFile : undefined, settings);
}
async function settled(options = {}) {
  const world = await start(options);
  await world.settle();
  return world;
}
const resultOf = async (world) => (await world.states((await world.round()).plan))[0].result;

test('a sealed Secret keeps its bytes and its password, with no help from the cluster', async () => {
  const world = await start();
  await world.put(widget('a', { more: { planted: PLANTED } })).round();
  const [secret] = await world.output();
  expect(world.files.get(PATH)).toContain('\nkind: SealedSecret\n');
  expect([...world.files.values()].join()).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}`));
  expect((await world.restart().round()).changes).toEqual([]);
  expect((await world.put(widget('a')).round()).changes).toEqual(['changed Secret/shop/a']);
  expect((await world.output())[0].data).toEqual({ password: secret.data.password });
});

test('a source is applied only once the controller has made this very Secret', async () => {
  const world = await start();
  for (const spec of [{ labels: { a: 'b' }, more: { b: 'c' } }, { labels: { a: 'b' } }, {}]) {
    await world.put(widget('a', spec)).round();
    expect(await resultOf(await world.sync())).toMatchObject({ applied: false, reason: 'NotApplied' });
    expect(await resultOf(world.unseal())).toMatchObject({ applied: true, healthy: true });
  }
});

test('a source whose unsealed Secret has been edited is told the cure', async () => {
  const world = await settled();
  const live = world.live('Secret');
  world.put({ ...live, data: { password: btoa('edited') } });
  expect(await resultOf(world)).toMatchObject({
    applied: false,
    message: expect.stringMatching(/somebody has edited it; delete it/),
  });
});

test("the controller's failure comes back to the source, and rekey mends it", async () => {
  const world = await settled();
  await (await world.sealingFor(other.certificateFile)).round();
  await world.sync();
  for (let i = 0; i < 2; i++) expect(await resultOf(world)).toMatchObject({ reason: 'NotApplied' });
  expect(await resultOf(world.unseal())).toMatchObject({ outcome: 'failed', reason: 'NotUnsealed' });

  const { encryption } = (await world.sealingFor(ours.certificateFile)).options;
  world.write(await planRekey(world.files, encryption));
  expect((await planRekey(world.files, encryption)).changes).toEqual([]);
  expect(await resultOf((await world.sync()).unseal())).toMatchObject({ applied: true });
});

test('rekey without the certificate changes who reads the copy, and leaves the Secret sealed', async () => {
  const world = await settled();
  const { recipient } = await generateAgeKey();
  const { encryption } = (await world.sealingFor(undefined, {}, [recipient])).options;
  world.write(await planRekey(world.files, encryption, world.files.get(PATH).match(/age1\w+/g)));
  expect(world.files.get(PATH)).toContain(recipient);
  expect((await (await world.sealingFor(ours.certificateFile, {}, [recipient])).round()).changes).toEqual([]);
});

test('an edit of the SealedSecret is repaired, and a file without its copy is not written over', async () => {
  const world = await settled();
  world.files.set(PATH, world.files.get(PATH).replace(/password: \S{8}/, 'password: AAAAAAAA'));
  expect((await world.round()).changes).toEqual(['repaired Secret/shop/a']);
  world.files.set(PATH, world.files.get(PATH).replace(/^#\|.*\n/gm, ''));
  expect(await world.round()).toMatchObject({
    changes: [],
    outcomes: { [SOURCE]: { outcome: 'failed', message: expect.stringContaining('the copy of the Secret') } },
  });
});

test('a record that is no manifest is not sealed', async () => {
  const all = defineAggregate({ name: 'all', for: [Widget], creates: [Secret], share: () => 'share', synth() {} });
  expect((await settled({ generators: all })).files.get('_shares/all.shares')).toContain('\nkind: Secret\n');
});

describe.each([{ sparesOwned: false }, { sparesOwned: true }])('with an applier that has %j', (applier) => {
  test.each([{}, { plaintextSecrets: true }])(
    'switching from %j to sealed, to SOPS and back never deletes the Secret',
    async (settings) => {
      const world = await settled({ sealed: false, settings });
      const { data, metadata } = world.live('Secret');
      for (const certificate of [ours.certificateFile, undefined, ours.certificateFile]) {
        await world.sealingFor(certificate);
        await world.round();
        // The second commit waits for the cluster, across a restart too.
        expect(await world.restart().round()).toMatchObject({
          changes: [],
          outcomes: { [SOURCE]: { reason: 'Switching' } },
        });
        await (await world.sync(applier)).unseal().settle(applier);
        expect(world.live('Secret')).toMatchObject({ data, metadata: { uid: metadata.uid } });
        expect(world.live('Secret').metadata.ownerReferences[0].kind).toBe(certificate ? 'SealedSecret' : 'Widget');
      }
      expect(world.deleted).toEqual(['SealedSecret.bitnami.com/shop/a']);
    },
  );

  test('a Secret that is no longer wanted goes with its SealedSecret', async () => {
    const world = (await settled()).put(widget('a', { none: true }));
    expect((await world.round()).changes).toEqual(['retiring Secret/shop/a']);
    expect((await world.round()).changes).toEqual([]);
    await (await world.sync(applier)).settle(applier);
    expect(world.deleted).toEqual(['SealedSecret.bitnami.com/shop/a', 'Secret/shop/a']);
  });
});

describe.each([true, false])('with ownerReferences: %s', (ownerReferences) => {
  const steps = ['round', 'sync', 'unseal', 'round', 'sync', 'unseal'];
  const moments = ['to', 'from'].flatMap((way) => steps.map((_, i) => [i + 1, way] as const));

  test.each(moments)('a Secret that is dropped %i steps into a switch %s sealed is deleted', async (count, way) => {
    for (const sparesOwned of [false, true]) {
      const world = await settled({ sealed: way === 'from', settings: { ownerReferences } });
      await world.sealingFor(way === 'to' ? ours.certificateFile : undefined, { ownerReferences });
      for (const step of steps.slice(0, count)) await world[step](step === 'sync' ? { sparesOwned } : undefined);
      await world.put(widget('a', { none: true })).settle({ sparesOwned });
      await world.settle({ sparesOwned });
      expect([world.files.has(PATH), world.live('Secret'), world.live('SealedSecret')]).toEqual([
        false,
        undefined,
        undefined,
      ]);
    }
  });
});

test('a Secret that the applier has yet to make takes both commits', async () => {
  const world = await start({ sealed: false });
  await world.round();
  const earlier = world.files.get(PATH);
  await (await world.sealingFor(ours.certificateFile)).round();
  const later = world.files.get(PATH);
  world.files.set(PATH, earlier);
  const { uid } = (await world.sync()).live('Secret').metadata;
  world.files.set(PATH, later);
  await (await world.sync()).unseal().settle();
  expect(world.live('Secret').metadata).toMatchObject({ uid, ownerReferences: [{ kind: 'SealedSecret' }] });
});

test('a Secret is not sealed in the pull request that marks it, where the cluster cannot be seen', async () => {
  const world = (await start({ sealed: false })).restart(passwords, { input: { origin: FROM_FILES } });
  await world.round();
  const merged = new Map(world.files);

  await (await world.sealingFor(ours.certificateFile)).round({ merged });
  expect((await world.round({ merged })).changes).toEqual([]);
  expect((await world.round({ merged: new Map(world.files) })).changes).toEqual(['changed Secret/shop/a']);
});

test('a Secret that has only been proposed is sealed at once', async () => {
  const world = await start({ sealed: false });
  await world.round();
  await (await world.sealingFor(ours.certificateFile)).round({ merged: new Map() });
  expect(world.files.get(PATH)).toContain('\nkind: SealedSecret\n');
});

test('the first commit of a switch is not written for other recipients than the applier has read', async () => {
  const world = await start({ sealed: false });
  await (await world.sealingFor(undefined, {}, [(await generateAgeKey()).recipient])).settle();
  expect(await (await world.sealingFor(ours.certificateFile)).round()).toMatchObject({
    changes: [],
    outcomes: { [SOURCE]: { message: expect.stringContaining('keep the recipients as they were') } },
  });
});

describe('a run without the certificate', () => {
  const refused = (text) => ({ reason: 'NoKey', message: expect.stringContaining(text) });

  test('and with no key for the applier unseals nothing, and adds no Secret that only the sidecar reads', async () => {
    const world = await (await start()).sealingFor(ours.certificateFile, {}, []);
    await world.settle();
    await world.put(widget('b')).sealingFor(undefined, {}, []);
    const failure = refused('pass --sealed-secrets-cert');
    const expected = { changes: [], outcomes: { [SOURCE]: failure, 'Widget/shop/b': failure } };
    expect(await world.round()).toMatchObject(expected);
    // With no live Secret to lose, the switch would take one commit.
    expect(await world.delete(world.live('Secret')).round()).toMatchObject(expected);
    await world.sealingFor(ours.certificateFile, {}, []);
    expect((await world.round()).changes).toEqual(['added Secret/shop/b']);
  });

  test('and with --plaintext-secrets writes no value in clear', async () => {
    const world = await (await settled()).put(widget('b')).sealingFor(undefined, { plaintextSecrets: true });
    const failure = refused('--plaintext-secrets');
    expect(await world.round()).toMatchObject({
      changes: [],
      outcomes: { [SOURCE]: failure, 'Widget/shop/b': failure },
    });
  });
});

test('the copy in a sealed file keeps a recipient that a run leaves out', async () => {
  const world = await (await settled()).sealingFor(ours.certificateFile, {}, []);
  expect(await world.round()).toMatchObject({ changes: [], outcomes: { [SOURCE]: { outcome: 'generated' } } });
  expect(await world.put(widget('a', { more: { b: 'c' } })).round()).toMatchObject({
    changes: [],
    outcomes: { [SOURCE]: { reason: 'NoKey' } },
  });
});

test("a deleted source's file goes at once, and an orphan's SealedSecret is handed over", async () => {
  expect((await (await settled()).delete(widget('a')).round()).changes).toEqual(['removed Secret/shop/a']);

  const world = (await settled()).delete(widget('a'));
  const sealed = world.live('SealedSecret');
  await world.put({ ...sealed, metadata: { ...sealed.metadata, ownerReferences: undefined } }).settle();
  expect([world.files.has(PATH), world.deleted]).toEqual([false, []]);
});

test("somebody else's Secret, SealedSecret or file is a clash, and adoption waits for the annotation", async () => {
  const metadata = { name: 'a', namespace: 'shop' };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata, data: { password: PLANTED_BASE64 } };
  const sealed = { apiVersion: 'bitnami.com/v1alpha1', kind: 'SealedSecret', metadata };
  const outcomeIn = async (world) => (await world.round()).outcomes[SOURCE];
  for (const object of [secret, sealed]) expect((await outcomeIn((await start()).put(object))).reason).toBe('Clash');
  const beside = await start();
  beside.files.set('theirs.yaml', JSON.stringify(sealed));
  expect((await outcomeIn(beside)).reason).toBe('Clash');

  const adoptable = (annotations) => ({ ...secret, metadata: { ...metadata, labels: { adopt: 'me' }, annotations } });
  const world = (await start()).put(adoptable({}));
  expect((await outcomeIn(world)).message).toContain('kubectl -n shop annotate secret a');
  await world.put(adoptable({ 'sealedsecrets.bitnami.com/managed': 'true' })).settle();
  expect(world.live('Secret')).toMatchObject({
    data: secret.data,
    metadata: { ownerReferences: [{ kind: 'SealedSecret' }] },
  });
});

test('a Secret is taken back from a hand-over if its SealedSecret has the same owner', async () => {
  const world = await settled({ generators: widgets({ creates: [Secret], synth: passwords.synth }) });
  const { data } = world.live('Secret');
  const file = generatedFiles(world.files).find(({ path }) => path === PATH);
  world.files.set(PATH, await amended(file, world.options.encryption, handedOver));
  (await world.sync()).unseal().files.delete(PATH);
  expect((await world.restart().round()).changes).toEqual(['added Secret/shop/a']);
  expect((await world.output())[0].data).toEqual(data);
});

describe('refusals', () => {
  function refuse(world, kind, appliedFiles) {
    const refusals = [{ kind, namespace: 'shop', name: 'a', reason: 'a policy denies it' }];
    const verdict = { name: 'derived', applier: 'flux', path: 'dist', tried: 'c', warnings: [], refusals };
    const verdicts = [{ ...verdict, appliedFiles, triedFiles: new Map(world.files) }];
    return world.round({ feedback: { root: 'dist', problems: [], verdicts } });
  }

  test.each(['new', 'changed', 'switching'])('a %s SealedSecret is taken back, and not sent again', async (what) => {
    const world = await (what === 'new' ? start() : settled({ sealed: what === 'changed' }));
    if (what === 'switching') await (await world.sealingFor(ours.certificateFile)).round().then(() => world.sync());
    const applied = new Map(world.files);
    await world.put(widget('a', { more: { b: 'c' } })).round();
    await refuse(world, 'SealedSecret', applied);
    expect(world.files.get(PATH)).toBe(applied.get(PATH));
    expect(await world.restart().round()).toMatchObject({ changes: [], outcomes: { [SOURCE]: { reason: 'Refused' } } });
  });

  test("another object's refusal does not undo a switch", async () => {
    const world = await settled({ sealed: false });
    await (await world.sealingFor(ours.certificateFile)).round();
    const applied = new Map((await world.sync()).files);
    await world.put(widget('a', { map: true })).round();
    expect((await refuse(world, 'ConfigMap', applied)).changes).toEqual(['removed ConfigMap/shop/a']);
  });
});

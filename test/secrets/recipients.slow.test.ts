// Who can decrypt the output changes for the worse only by rekey. The real sops says who can.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { SecretFiles } from '../../src/engine/plan/validate/encrypt';
import { ConfigMap, Secret } from '../../src/index';
import { planRekey } from '../../src/maintenance/rekey';
import { generatedFiles } from '../../src/output/generated-files';
import { recipientsOf } from '../../src/output/wrapped-keys';
import { DROPPED_FILE } from '../../src/output/records/dropped-recipients';
import { keptKeysIn } from '../../src/output/kept-keys';
import { PreviousOutput } from '../../src/output/previous-output';
import { SecretWriter } from '../../src/output/secret-writer';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { targeting, TargetWorld } from '../engine/target-world';
import { emit, namespace, widget, widgets, World } from '../engine/world';
import { pgpKey } from '../support/key-services';
import { describeWith, pathWith, program } from '../support/programs';
import { tempDir } from '../support/temp';

const [A, B] = ['shop/secret.a.yaml', 'shop/secret.b.yaml'];
const KEY = '_keys/widgets.checksum-key';

const passwords = widgets({
  creates: [Secret, ConfigMap],
  async synth(scope, { metadata: { name }, spec }, cluster) {
    if (spec.sum) return void emit(scope, ConfigMap, name, { data: { sum: await cluster.checksum(spec.sum) } });
    if (spec.none) return;
    if (spec.map) emit(scope, ConfigMap, name);
    const password = spec.password ?? (await cluster.keepSecret({ name, key: 'password' }));
    emit(scope, Secret, name, { stringData: { password, version: spec.version ?? '1' } });
  },
});

describeWith(['sops', 'gpg'], 'recipients', () => {
  let keys;
  beforeAll(async () => {
    const names = ['own', 'next', 'applier', 'other'];
    keys = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await generateAgeKey()])));
  });

  const sops = (text: string, env: object, ...args: string[]) =>
    spawnSync(program('sops'), ['decrypt', ...args, join(tempDir({ 'file.yaml': text }), 'file.yaml')], {
      env: { HOME: tempDir(), ...env },
      encoding: 'utf8',
    });
  const readersOf = (text: string) =>
    Object.keys(keys).filter((name) => sops(text, { SOPS_AGE_KEY: keys[name].identity }).status === 0);
  const settings = (recipients: string[], { identities = ['own'], rules = undefined, env = {}, ...more } = {}) =>
    loadEncryption({
      env: { SOPS_AGE_KEY: identities.map((name) => keys[name].identity).join('\n'), ...env },
      ageRecipients: recipients.map((name) => keys[name].recipient),
      sopsConfig: rules && join(tempDir({ rules: JSON.stringify({ creation_rules: rules }) }), 'rules'),
      root: 'dist',
      ...more,
    });
  const restart = async (world, ...args) => world.restart(undefined, { encryption: await settings(...args) });
  const anyOf = ({ files }) => [...generatedFiles(files)].flatMap(({ object }) => recipientsOf(object));
  const rekey = async (world, ...args) =>
    world.write(await planRekey(world.files, await settings(...args), anyOf(world)));
  async function written(...args) {
    const world = await restart(new World(passwords).put(widget('a')), ...args);
    await world.round();
    return world.apply();
  }
  /** The round writes nothing at all, and the source says why. */
  async function expectRefusal(world, name: string, words: string) {
    const { plan, outcomes } = await world.round();
    expect(plan.changes).toEqual([]);
    expect(outcomes[`Widget/${name}`]).toMatchObject({ reason: 'NoKey', message: expect.stringContaining(words) });
  }

  describe('a run that leaves one out', () => {
    test('keeps the bytes of an unchanged Secret, fails no source, and warns once', async () => {
      const warn = jest.fn();
      const world = await (await written(['applier'])).put(widget('b'));
      await world.round();
      await restart(world, ['other'], { log: { warn } });
      expect(await world.round()).toMatchObject({
        changes: [],
        outcomes: { 'Widget/shop/a': { outcome: 'generated' } },
      });
      expect(warn.mock.calls).toEqual([
        [expect.any(String), { reason: expect.stringContaining(keys.applier.recipient) }],
      ]);
    });

    test.each([
      ['a changed Secret', widget('a', { version: '2' })],
      ['a new Secret', widget('b')],
      ['a new Secret in another namespace', widget('b', {}, { namespace: 'far' })],
      ['a new checksum key', widget('b', { sum: 'x' })],
    ])('does not write %s, and the next run with it does', async (_, source) => {
      const world = await restart((await written(['applier'])).put(namespace('far'), source), []);
      await expectRefusal(world, `${source.metadata.namespace}/${source.metadata.name}`, keys.applier.recipient);
      const { plan } = await (await restart(world, ['applier'])).round();
      const encrypted = plan.changes.filter(({ text }) => text.includes('\nsops:'));
      expect(encrypted.map(({ text }) => readersOf(text))).toEqual([['own', 'applier']]);
    });

    test.each([
      ['retire', (world) => world.put(widget('a', { none: true }))],
      [
        'hand over',
        (world) => {
          const secret = world.objects.get('Secret/shop/a');
          world.delete(widget('a')).put({ ...secret, metadata: { ...secret.metadata, ownerReferences: undefined } });
        },
      ],
    ])('does not %s a Secret, and the next run with it does', async (_, change) => {
      // A kept value would leave it without an owner, and then its file just goes.
      const world = await restart(new World(passwords).put(widget('a', { password: 'given' })), ['applier']);
      await world.round();
      await restart(await world.apply(), []);
      change(world);
      expect(await world.round({ allowDeletes: true })).toMatchObject({
        changes: [],
        problems: [expect.stringContaining(keys.applier.recipient)],
      });
      expect((await (await restart(world, ['applier'])).round({ allowDeletes: true })).changes).toHaveLength(1);
      expect(readersOf(world.files.get(A))).toEqual(['own', 'applier']);
    });

    test("with a rule missing, writes nothing in that rule's folder, and goes on elsewhere", async () => {
      const rest = { age: keys.applier.recipient };
      const world = await written([], { rules: [{ path_regex: '^dist/far/', age: keys.other.recipient }, rest] });
      await world.put(namespace('far'), widget('first', {}, { namespace: 'far' })).round();
      expect(readersOf(world.files.get('far/secret.first.yaml'))).toEqual(['own', 'other']);

      await restart(world.put(widget('second', {}, { namespace: 'far' })), [], { rules: [rest] });
      await expectRefusal(world, 'far/second', keys.other.recipient);
      expect((await world.put(widget('b')).round()).changes).toEqual(['added Secret/shop/b']);
    });

    test('keeps a PGP key of a key group', async () => {
      const { fingerprint, home } = pgpKey();
      const env = { PATH: pathWith('sops', 'gpg'), GNUPGHOME: home };
      const world = await written([], { env, rules: [{ key_groups: [{ pgp: [fingerprint] }] }] });
      await restart(world.put(widget('a', { version: '2' }), widget('b')), []);
      for (const name of ['shop/a', 'shop/b']) await expectRefusal(world, name, `pgp ${fingerprint}`);
      expect(sops(world.files.get(A), env).status).toBe(0);
    });

    test("keeps a target cluster's, and goes on for other clusters", async () => {
      const clusterRecipients = new Map([['eu', [keys.other.recipient]]]);
      const source = (name, cluster) => widget(name, { secret: true, clusters: [cluster] });
      const world = await restart(new TargetWorld(targeting()), [], { clusterRecipients });
      await world.put(source('a', 'eu'), source('b', 'us')).round();
      const before = new Set(world.files.keys());
      const { plan } = await (await restart(world, [])).put(source('c', 'eu'), source('d', 'us')).round();
      const secrets = plan.changes.filter(({ path }) => before.has(path) || path.includes('/secret.'));
      expect(secrets.map(({ path }) => path)).toEqual([expect.stringMatching(/^_clusters\/us\/shop\/secret\.d/)]);
    });
  });

  test('a recipient that someone has added to a file gets no new value', async () => {
    const world = await written(['applier']);
    const [secret] = await world.output();
    world.files.set(A, await (await settings(['applier', 'other'])).encrypt(secret));
    await expectRefusal(world.put(widget('a', { version: '2' })), 'shop/a', keys.other.recipient);
  });

  test('one file that is left over from earlier recipients does not stop new Secrets', async () => {
    const world = await written(['other']);
    const leftOver = world.files.get(A);
    await world.put(widget('b')).round();
    await rekey(world, ['applier']);
    world.files.set(A, leftOver).delete(DROPPED_FILE);
    await restart(world.put(widget('c')), ['applier']);
    expect((await world.round()).changes).toEqual(['added Secret/shop/c']);
  });

  test('a run adds a recipient with no rekey', async () => {
    const world = await restart(await written(['applier']), ['applier', 'other']);
    await world.round();
    expect(readersOf(world.files.get(A))).toEqual(['own', 'applier', 'other']);
  });

  test('--plaintext-secrets writes nothing in an encrypted output, until its files are decrypted by hand', async () => {
    const world = (await written(['applier'])).put(widget('b'), widget('c', { sum: 'x' }));
    const [{ data }] = await world.output();
    world.restart(undefined, { settings: { plaintextSecrets: true } });
    for (const name of ['a', 'b', 'c']) await expectRefusal(world, `shop/${name}`, '--plaintext-secrets');
    await expectRefusal(world.restart(undefined, { encryption: undefined }), 'shop/b', '--plaintext-secrets');

    world.files.set(A, sops(world.files.get(A), { SOPS_AGE_KEY: keys.own.identity }).stdout);
    const { outcomes } = await world.restart().round();
    expect(Object.values(outcomes).map(({ outcome }) => outcome)).toEqual(['generated', 'generated', 'generated']);
    expect(world.files.get(A)).toContain(data.password);
  });

  describe('after rekey has dropped one', () => {
    test('a sidecar that still names it never encrypts for it, until a rekey names it again', async () => {
      const world = await written(['applier', 'other']);
      await rekey(world, ['applier']);
      expect((await world.round()).plan.changes).toEqual([]);
      world.put(widget('a', { version: '2' }), widget('b'));
      for (const name of ['shop/a', 'shop/b']) await expectRefusal(world, name, 'rekey has dropped');
      expect(readersOf(world.files.get(A))).toEqual(['own', 'applier']);

      await rekey(world, ['applier', 'other']);
      expect((await world.round()).plan.changes.map(({ path }) => path)).toEqual([A, B]);
      expect(world.files.has(DROPPED_FILE)).toBe(false);
    });

    test('from one rule, it stays dropped there and goes on in the other', async () => {
      const both = `${keys.applier.recipient},${keys.other.recipient}`;
      const world = await written([], { rules: [{ age: both }] });
      await world.put(namespace('far'), widget('first', {}, { namespace: 'far' })).round();
      const rules = [{ path_regex: '^dist/shop/', age: keys.applier.recipient }, { age: both }];
      await rekey(world, [], { rules });
      await expectRefusal(world.put(widget('b')), 'shop/b', 'rekey has dropped');
      await (await restart(world, [], { rules })).put(widget('second', {}, { namespace: 'far' })).round();
      expect([B, 'far/secret.second.yaml'].map((path) => readersOf(world.files.get(path)))).toEqual([
        ['own', 'applier'],
        ['own', 'applier', 'other'],
      ]);
    });

    test('a Secret that was planned before it is not written for the old recipients', async () => {
      const world = (await written(['applier', 'other'])).put(widget('b'));
      expect((await world.plan()).changes).toHaveLength(1);
      await rekey(world, ['applier']);
      await expectRefusal(world, 'shop/b', 'rekey has dropped');
    });

    test('on the base branch, a running sidecar takes it off a Secret that is only proposed', async () => {
      const world = await written(['other']);
      const merged = new Map(world.files);
      await world.put(widget('b')).round({ merged });
      await (await restart(world, ['applier'])).round({ merged });
      await world.round({ merged });
      const proposed = world.files.get(B);
      world.files.delete(B);
      await rekey(world, ['applier']);
      const base = new Map(world.files);
      world.files.set(B, proposed);
      await world.round({ merged: base });
      expect(readersOf(world.files.get(B))).toEqual(['own', 'applier']);
    });

    test('a round takes it off a file that git has brought back', async () => {
      const world = await written(['other']);
      const earlier = world.files.get(A);
      await rekey(world, ['applier']);
      world.files.set(A, earlier);
      await (await restart(world, ['applier'])).round();
      expect(readersOf(world.files.get(A))).toEqual(['own', 'applier']);
    });

    test('a checksum key whose file is lost comes back without it', async () => {
      const world = await written(['applier', 'other']);
      await world.put(widget('b', { sum: 'x' })).round();
      await rekey(world, ['applier']);
      await world.round();
      world.files.delete(KEY);
      await world.round();
      expect(readersOf(world.files.get(KEY))).toEqual(['own', 'applier']);
    });

    test('a file whose metadata is rewritten still names its kept keys', async () => {
      const world = await written(['applier']);
      const encryption = await settings(['applier']);
      const output = new PreviousOutput(encryption);
      output.update(world.files);
      const { secret } = await encryption.decrypt(world.files.get(A));
      const labelled = { ...secret, metadata: { ...secret.metadata, labels: { a: 'b' } } };
      const writer = new SecretWriter(encryption, false, output);
      const text = await writer.text({ secret: labelled, path: A, over: writer.fileOf(secret) });
      expect(keptKeysIn(text)).toEqual(['password']);
    });

    test("an earlier version is restored for today's recipients", async () => {
      const world = await written(['other']);
      const earlier = world.files.get(A);
      await world.put(widget('a', { version: '2' })).round();
      const restore = async (...args) => {
        const encryption = await settings(...args);
        const output = new PreviousOutput(encryption);
        output.update(world.files);
        return new SecretFiles(encryption, false, output).restored(A, earlier);
      };
      expect(await restore(['other'])).toBe(earlier);
      await rekey(world, ['applier']);
      const text = await restore(['applier']);
      expect(readersOf(text)).toEqual(['own', 'applier']);
      expect(sops(text, { SOPS_AGE_KEY: keys.applier.identity }).stdout).toContain(`version: ${btoa('1')}`);
    });

    test.each([
      ['the refused Secret', 'Secret', { version: '2' }],
      ['a Secret beside the refused object', 'ConfigMap', { map: true }],
    ])('a revert leaves %s readable for the applier', async (_, kind, spec) => {
      const world = await written(['other']);
      const appliedFiles = new Map(world.files);
      await world.put(widget('a', spec)).round();
      await rekey(world, ['applier']);
      const refusals = [{ kind, namespace: 'shop', name: 'a', reason: 'a policy denies it' }];
      const verdict = { name: 'derived', applier: 'flux', path: 'dist', tried: 'c', warnings: [], refusals };
      const verdicts = [{ ...verdict, appliedFiles, triedFiles: new Map(world.files) }];
      await restart(world, ['applier']);
      const { outcomes } = await world.round({ feedback: { root: 'dist', problems: [], verdicts } });
      expect(outcomes['Widget/shop/a'].reason).toBe('Refused');
      expect((await world.output())[0].data.version).toBe(btoa('1'));
      expect(readersOf(world.files.get(A))).toEqual(['own', 'applier']);
    });

    test('the records of what was applied go, with the old ciphertext in them', async () => {
      const world = await written(['other']);
      world.files.set('_applied/widgets.record', world.files.get(A));
      const plan = await planRekey(world.files, await settings(['applier']), [keys.other.recipient]);
      world.write(plan);
      expect([plan.rekeyed, plan.problems, world.files.has('_applied/widgets.record')]).toEqual([[A], [], false]);
    });

    test('a damaged record stops the writing of Secrets', async () => {
      const world = (await written(['applier'])).put(widget('b'));
      world.files.set(DROPPED_FILE, 'dropped: [');
      const { changes, outcomes } = await world.round();
      expect([changes, outcomes['Widget/shop/b'].message]).toEqual([
        [],
        expect.stringContaining('restore it from git'),
      ]);
    });
  });

  describe('with a running sidecar', () => {
    test('its own key is replaced, and no source fails on the way', async () => {
      const identities = ['next', 'own'];
      const world = await restart(await written(['applier']), ['applier'], { identities });
      await world.put(widget('a', { version: '2' }), widget('b')).round();
      for (const path of [A, B]) expect(readersOf(world.files.get(path))).toEqual(['own', 'next', 'applier']);
      expect((await world.restart().round()).plan.changes).toEqual([]);

      await rekey(world, ['applier'], { identities });
      expect((await world.put(widget('a', { version: '3' })).round()).changes).toHaveLength(1);
      for (const path of [A, B]) expect(readersOf(world.files.get(path))).toEqual(['next', 'applier']);
      expect((await (await restart(world, ['applier'], { identities: ['next'] })).round()).plan.changes).toEqual([]);
    });

    test("the applier's key is replaced, and what had to wait follows the rekey by itself", async () => {
      const world = await restart(await written(['applier']), ['other']);
      world.put(widget('a', { version: '2' }), widget('b'), widget('c', { sum: 'x' }));
      await expectRefusal(world, 'shop/a', 'cdk8s-derive rekey');
      await rekey(world, ['other']);
      world.now = new Date(world.engine.wakeAtMs);
      await world.round();
      for (const path of [A, B, KEY]) expect(readersOf(world.files.get(path))).toEqual(['own', 'other']);
    });
  });
});

// Keys other than plain age, through the real sops.
import { load } from 'js-yaml';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { Secret } from '../../src/index';
import { planRekey } from '../../src/maintenance/rekey';
import { KeyServiceError } from '../../src/output/encryption';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { SopsConfig } from '../../src/secrets/sops-config';
import { SopsProgram } from '../../src/secrets/sops-program';
import { emit, widget, widgets, World } from '../engine/world';
import { aCluster, aCpiConfig } from '../generators/objects';
import { cli } from '../support/cli';
import { eventually } from '../support/eventually';
import { agePlugin, pgpKey, Transit } from '../support/key-services';
import { describeWith, pathWith, program } from '../support/programs';
import { egress, Project } from '../support/project';
import { tempDir } from '../support/temp';
import { PLANTED, PLANTED_BASE64, refusal, secret } from './fixtures';

const configOf = (...rules: object[]) =>
  join(tempDir({ '.sops.yaml': JSON.stringify({ creation_rules: rules }) }), '.sops.yaml');
const baseEnv = () => ({ PATH: pathWith('sops', 'gpg'), HOME: tempDir(), VAULT_TOKEN: 'token' });
/** As a new process would. */
const open = (rules: object | object[], env = {}) =>
  loadEncryption({ sopsConfig: configOf(...[rules].flat()), root: 'dist', env: { ...baseEnv(), ...env } });

const passwords = widgets({
  creates: [Secret],
  async synth(scope, { metadata: { name }, spec }, cluster) {
    const password = spec.fixed ?? (await cluster.keepSecret({ name, key: 'password' }));
    emit(scope, Secret, name, { stringData: { password } });
  },
});

describeWith(['sops', 'gpg'], 'with the real sops', () => {
  let transit: Transit;
  const viaTransit = (key?: string) => ({ hc_vault_transit_uri: transit.uri(key) });
  beforeEach(async () => (transit = await Transit.start()));
  afterEach(() => transit.stop());

  test.each([
    ['Vault transit', async () => [viaTransit(), {}]],
    ['one key group', async () => [{ key_groups: [{ hc_vault: [transit.uri()] }] }, {}]],
    ['PGP', async (key = pgpKey()) => [{ pgp: key.fingerprint }, { GNUPGHOME: key.home }]],
    [
      'an age plugin',
      async () => {
        const { folder, identity, recipient } = await agePlugin();
        return [{ age: recipient }, { PATH: folder + delimiter + baseEnv().PATH, SOPS_AGE_KEY: identity }];
      },
    ],
  ])('%s is the only key, and files pass between sops and us', async (_, setUp) => {
    const [rule, env] = await (setUp as () => Promise<object[]>)();
    const text = await (await open(rule, env)).encrypt(secret);
    expect(text).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}`));
    expect(await (await open(rule, env)).decrypt(text)).toEqual({ secret, current: true });

    const cwd = tempDir({ 'ours.yaml': text, 'plain.yaml': JSON.stringify(secret) });
    const sops = async (...args) =>
      (await promisify(execFile)(program('sops'), args, { cwd, env: { ...baseEnv(), ...env } })).stdout;
    expect(load(await sops('decrypt', 'ours.yaml'))).toEqual(secret);
    const theirs = await sops(
      '--config',
      configOf(rule),
      'encrypt',
      '--encrypted-regex=^(data|stringData)$',
      'plain.yaml',
    );
    expect(await (await open(rule, env)).decrypt(theirs)).toEqual({ secret, current: true });
  });

  test('1,000 Secrets take two calls to write, three after a restart, and none from then on', async () => {
    const world = new World(passwords, { encryption: await open(viaTransit()) });
    world.put(...Array.from({ length: 1000 }, (_, i) => widget(`w${i}`)));
    expect((await world.round()).changes).toHaveLength(1000);
    expect(transit.calls.splice(0)).toEqual(['encrypt', 'decrypt']);

    expect((await world.restart(passwords, { encryption: await open(viaTransit()) }).round()).changes).toEqual([]);
    expect(transit.calls.splice(0)).toEqual(['decrypt', 'encrypt', 'decrypt']);
    expect((await world.put(widget('more')).round()).changes).toEqual(['added Secret/shop/more']);
    expect(transit.calls).toEqual([]);
  });

  test('a failed call changes nothing, and is made again without any event', async () => {
    const world = new World(passwords, { encryption: await open(viaTransit()) });
    await world.put(widget('kept'), widget('fixed', { fixed: PLANTED })).round();
    const before = new Map(world.files);

    transit.answer = 'with 403';
    const { outcomes } = await world.restart(passwords, { encryption: await open(viaTransit()) }).round();
    const failure = { reason: 'ReadFailed', message: expect.stringMatching(/sops failed: .*permission denied/) };
    expect(outcomes).toMatchObject({ 'Widget/shop/kept': failure, 'Widget/shop/fixed': failure });
    expect(JSON.stringify(outcomes)).not.toMatch(/delete it|cdk8s-derive-sops/);
    // This source's generator has succeeded, so no hook is due to be called again.
    await world.put(widget('kept', { fixed: 'other' })).round();
    expect(world.engine.wakeAtMs).toBeGreaterThan(world.now.getTime());

    transit.answer = 'normally';
    world.put(widget('kept'));
    await eventually(async () => {
      world.now = new Date(world.now.getTime() + 600_000);
      return Object.values((await world.round()).outcomes).every(({ outcome }) => outcome === 'generated');
    });
    expect([world.files, world.engine.wakeAtMs]).toEqual([before, undefined]);
  });

  test('a service that hangs is waited for once', async () => {
    transit.answer = 'never';
    const sops = new SopsProgram(baseEnv(), [], 2000);
    const [first, second] = [await refusal(sops.wrap(Buffer.alloc(32), viaTransit())), await refusal(sops.unwrap({}))];
    expect(first.message).toContain('did not finish in 2 s');
    expect(second).toBe(first);
  });

  test('a service that a file names is not asked unless the config names it too', async () => {
    const other = await Transit.start();
    try {
      const text = (await (await open(viaTransit())).encrypt(secret)).replace(transit.address, other.address);
      await expect((await open(viaTransit())).decrypt(text)).rejects.toThrow(
        /none of the configured keys, but for hc_vault/,
      );
      expect(other.calls).toEqual([]);
    } finally {
      other.stop();
    }
  });

  test('nothing is written for keys that could not open it again', async () => {
    const key = pgpKey();
    const [rule, env] = [{ pgp: key.fingerprint }, { GNUPGHOME: key.publicOnly() }];
    await expect((await open(rule, env)).encrypt(secret)).rejects.toThrow('could not be read back');
    const withOwnKey = await open(rule, { ...env, SOPS_AGE_KEY: (await generateAgeKey()).identity });
    const text = await withOwnKey.encrypt(secret);
    expect((await (await open(rule, { GNUPGHOME: key.home })).decrypt(text)).secret).toEqual(secret);
  });

  test('rekey moves from age to a service and on to another key, and raises the format', async () => {
    const { identity: SOPS_AGE_KEY, recipient } = await generateAgeKey();
    const world = new World(passwords, { encryption: await loadEncryption({ env: { SOPS_AGE_KEY } }) });
    await world.put(widget('a')).round();
    const before = await world.output();

    world.write(await planRekey(world.files, await open(viaTransit('old'), { SOPS_AGE_KEY })));
    const both = await open([viaTransit('new'), viaTransit('old')]);
    const refusal = await planRekey(world.files, both).catch(({ message }) => message);
    world.write(
      await planRekey(world.files, both, [recipient, /--drop-recipient '(hc_vault .* old)'$/.exec(refusal)[1]]),
    );
    expect((await world.restart(passwords, { encryption: await open(viaTransit('new')) }).round()).changes).toEqual([]);
    expect(await world.output()).toEqual(before);
  });

  test('the commands work with no static key, and show no value', async () => {
    const project = new Project().sources(aCluster(), aCpiConfig({ spec: { loadbalancerCIDRs: '192.0.2.64/28' } }));
    const sopsConfig = ['--sops-config', configOf({ path_regex: '^dist/shop/.*\\.yaml$', ...viaTransit() })];
    const run = (...args) => cli([...args, ...sopsConfig], { cwd: project.dir, env: baseEnv() });
    const results = [await run('synth', '--from=in.yaml'), await run('diff', '--from=in.yaml'), await run('rekey')];
    expect(results.map(({ status }) => status)).toEqual([0, 0, 0]);

    transit.calls.length = 0;
    const { items } = JSON.parse((await run('decrypt', 'dist', '--json')).stdout);
    const { data, metadata } = items.find(({ kind }) => kind === 'Secret');
    expect(atob(data['values.yaml'])).toContain('192.0.2.64/28');
    expect(transit.calls).toEqual(['decrypt']);
    expect((await run('doctor')).stdout).toContain('can encrypt and decrypt with every rule');

    transit.answer = 'with 403';
    results.push(await run('diff', '--from=in.yaml'), await run('decrypt', 'dist'), await run('doctor'));
    expect(results.slice(3)).toMatchObject([
      { status: 0, stdout: expect.stringContaining('not compared: its values') },
      { status: 2, stdout: '' },
      { stdout: expect.stringContaining('permission denied') },
    ]);
    const shown = JSON.stringify(results) + readFileSync(join(project.dir, `dist/shop/secret.${metadata.name}.yaml`));
    for (const value of ['192.0.2.64', data['values.yaml']]) expect(shown).not.toContain(value);
  });
});

describe('with no sops', () => {
  const env = { PATH: tempDir() };
  const load = (rules, more = {}) =>
    loadEncryption({ sopsConfig: configOf(...rules), root: 'dist', env: { ...env, ...more } });

  test('plain age needs none, and the first rule that matches the path counts', async () => {
    const [own, shop, rest] = [await generateAgeKey(), await generateAgeKey(), await generateAgeKey()];
    const rules = [{ path_regex: '^dist/shop/', age: shop.recipient }, { key_groups: [{ age: [rest.recipient] }] }];
    const encryption = await load(rules, { SOPS_AGE_KEY: own.identity });
    const readersIn = async (namespace) =>
      (await encryption.encrypt({ ...secret, metadata: { name: 'db', namespace } })).match(/age1\w{58}/g);
    expect(await readersIn('shop')).toEqual([own.recipient, shop.recipient].sort());
    expect(await readersIn('other')).toEqual([own.recipient, rest.recipient].sort());
  });

  test('any other key says what is missing', async () => {
    const error = await refusal((await load([{ pgp: 'AB' }])).encrypt(secret));
    expect(error).toBeInstanceOf(KeyServiceError);
    expect(error.message).toContain('sops is not on PATH');
    const unmatched = await load([{ path_regex: 'other', pgp: 'AB' }]);
    await expect(unmatched.encrypt(secret)).rejects.toThrow(
      /no creation rule of .* matches dist\/shop\/secret.db.yaml/,
    );
  });

  test("a plugin's identity in the environment harms neither a run without Secrets nor the keys beside it", async () => {
    const { identity } = await agePlugin();
    const cwd = new Project().sources(egress('db')).dir;
    const SOPS_AGE_KEY_FILE = join(tempDir({ keys: `# Recipient: age1toy1\n${identity}\n` }), 'keys');
    expect(await cli(['synth', '--from=in.yaml'], { cwd, env: { SOPS_AGE_KEY_FILE } })).toMatchObject({ status: 0 });

    await expect((await loadEncryption({ env: { SOPS_AGE_KEY_FILE } })).encrypt(secret)).rejects.toThrow(
      '--sops-config',
    );
    const both = await loadEncryption({ env: { SOPS_AGE_KEY: `${identity}\n${(await generateAgeKey()).identity}` } });
    expect(await both.decrypt(await both.encrypt(secret))).toEqual({ secret, current: true });
  });

  test.each([
    [[], 'has no list of creation_rules'],
    [[{ path_regex: '.*' }], 'creation_rules[0] names no key'],
    [[{ pgp: 'AB' }, { gpg: 'AB' }], 'creation_rules[1].gpg is unknown'],
    [[{ path_regex: '(', pgp: 'AB' }], 'path_regex is no regular expression'],
    [[{ key_groups: [{ pgp: ['AB'] }, { pgp: ['CD'] }] }], 'several key_groups'],
    [[{ age: 'age1qqq' }], 'is not a valid age public key'],
    [[{ age: 'AGE-SECRET-KEY-1QQQ' }], 'holds a private key'],
  ])('refuses the rules %j', (rules, message) => expect(load(rules)).rejects.toThrow(message));

  test("a cloud's key is allowed in each spelling, and with no other role or vault", async () => {
    const [arn, role] = ['arn:aws:kms:eu-west-1:1:key/a', 'arn:aws:iam::1:role/derive'];
    const config = await SopsConfig.read(
      configOf(
        { kms: `${arn}+${role}, ${arn}2`, gcp_kms: ['projects/p'], azure_keyvault: 'https://a.example/keys/k/1' },
        { key_groups: [{ kms: [{ arn: `${arn}3`, role }], azure_keyvault: [{ vaultUrl: 'https://b.example' }] }] },
      ),
    );
    const allowed = (provider, entries) => entries.map((entry) => config.allows(provider, entry));
    const aws = [{ arn, role }, { arn: `${arn}2`, aws_profile: '' }, { arn: `${arn}3` }, { arn, role: `${role}2` }, {}];
    expect(allowed('kms', aws)).toEqual([true, true, true, false, false]);
    expect(allowed('gcp_kms', [{ resource_id: 'projects/p' }, { resource_id: 'projects/q' }])).toEqual([true, false]);
    const vaults = ['https://a.example', 'https://b.example', 'https://a'].map((vault_url) => ({ vault_url }));
    expect(allowed('azure_kv', vaults)).toEqual([true, true, false]);
  });
});

import fc from 'fast-check';
import { load } from 'js-yaml';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { DeriveError } from '../../src/errors';
import { isEncrypted, NoKeyError } from '../../src/output/encryption';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { toYaml } from '../../src/yaml/stringify';
import { runs } from '../support/property';
import { tempDir } from '../support/temp';
import { encryptionOf, PLANTED, PLANTED_BASE64, refusal, secret } from './fixtures';

let key, other, encryption, encrypted: string;
beforeAll(async () => {
  [key, other] = [await generateAgeKey(), await generateAgeKey()];
  encryption = await encryptionOf(key.identity);
  encrypted = await encryption.encrypt(secret);
});

const recipientsOf = (text: string) => text.match(/age1\w{58}/g);

describe('keys', () => {
  test('there is no encryption without an identity', async () => {
    expect(await loadEncryption({ env: { SOPS_AGE_KEY: '' } })).toBeUndefined();
  });

  test.each(['utf8', 'utf16le'] as const)('reads a key file in %s with a BOM, CRLF and comments', async (encoding) => {
    const ageKeyFile = join(tempDir(), 'keys.txt');
    writeFileSync(ageKeyFile, `\ufeff# new\r\n${other.identity}\r\n\r\n  ${key.identity} # old\r\n`, encoding);
    expect((await (await loadEncryption({ ageKeyFile })).decrypt(encrypted)).secret).toEqual(secret);
  });

  test('the option comes before SOPS_AGE_KEY_FILE, and that before SOPS_AGE_KEY', async () => {
    const dir = tempDir({ key: key.identity, other: other.identity });
    const env = { SOPS_AGE_KEY_FILE: join(dir, 'other'), SOPS_AGE_KEY: key.identity };
    const fromEnv = await loadEncryption({ env });
    expect(recipientsOf(await fromEnv.encrypt(secret))).toEqual([other.recipient]);
    expect((await fromEnv.decrypt(encrypted)).secret).toEqual(secret);
    const fromOption = await loadEncryption({ env, ageKeyFile: join(dir, 'key') });
    expect(recipientsOf(await fromOption.encrypt(secret))).toEqual([key.recipient]);
  });

  test.each([
    ['an SSH key', { keys: 'ssh-ed25519 AAAA' }],
    ['a key under a passphrase', { keys: 'age-encryption.org/v1\n-> scrypt' }],
    ['no file', {}],
  ])('%s in SOPS_AGE_KEY_FILE is an error only once a key is needed', async (_, files) => {
    const env = { SOPS_AGE_KEY_FILE: join(tempDir(files), 'keys') };
    const unusable = await loadEncryption({ env });
    for (const use of [
      () => unusable.encrypt(secret),
      () => unusable.decrypt(encrypted),
      () => unusable.check(),
      () => loadEncryption({ env, ageRecipients: [key.recipient] }),
    ]) {
      const error = await refusal(use());
      expect(error).toBeInstanceOf(NoKeyError);
      expect(error.message).toContain('SOPS_AGE_KEY_FILE cannot be used');
    }
  });

  test('a new first key opens old files and encrypts for itself alone', async () => {
    const rotating = await encryptionOf(`${other.identity}\n${key.identity}`);
    expect(await rotating.decrypt(encrypted)).toEqual({ secret, current: false });
    const encryptedAgain = await rotating.encrypt(secret);
    expect(await (await encryptionOf(other.identity)).decrypt(encryptedAgain)).toEqual({ secret, current: true });
    await expect(encryption.decrypt(encryptedAgain)).rejects.toThrow(/none of the configured age keys; add the key/);
  });

  test.each([
    ['recipients without an identity', () => ({ ageRecipients: [key.recipient] }), /recipients but no identity/],
    [
      'a mistyped recipient',
      () => ({ ageRecipients: [key.recipient, `${other.recipient}q`] }),
      /number 2 is not a valid/,
    ],
    ['a private key as recipient', () => ({ ageRecipients: [key.identity] }), /number 1 is a private key/],
    ['part of a private key as recipient', () => ({ ageRecipients: [key.identity.slice(10)] }), /is not a valid/],
    ['a private key as path', () => ({ ageKeyFile: key.identity }), /given as the path/],
    ['a missing file', () => ({ ageKeyFile: join(tempDir(), 'absent') }), /absent: there is no such file/],
    ['an empty file', () => ({ ageKeyFile: join(tempDir({ k: '# none\n' }), 'k') }), /k holds no age identity/],
    ['a cut-off key', () => ({ env: { SOPS_AGE_KEY: `#\n${key.identity.slice(0, -1)}` } }), /line 2: .* cut off/],
    ['a public key as identity', () => ({ env: { SOPS_AGE_KEY: key.recipient } }), /this is a public key/],
    ['another kind of key', () => ({ env: { SOPS_AGE_KEY: 'ssh-ed25519' } }), /no age identity; use a key/],
  ])('refuses %s, and shows no private key', async (_, options, message) => {
    const error = await refusal(loadEncryption({ env: {}, ...options() }));
    expect(error).toBeInstanceOf(DeriveError);
    expect(error.message).toMatch(message);
    expect(inspect(error).toUpperCase()).not.toContain(key.identity.slice(20, 40));
  });
});

describe('encrypting', () => {
  test('a file holds neither the value nor an unkeyed hash of it', async () => {
    expect(encrypted).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}|^#`, 'm'));
    const macInput = `v1Secretwebdbshop${PLANTED_BASE64}YWRtaW4=Opaque`;
    expect(encrypted.toLowerCase()).not.toContain(createHash('sha512').update(macInput).digest('hex'));
    // Any hash without a key would be in both files.
    const again = await (await encryptionOf(key.identity)).encrypt(secret);
    expect(encrypted.match(/[\w+/]{20,}/g).filter((word) => again.includes(word) && !word.startsWith('YWdl'))).toEqual([
      key.recipient,
    ]);
  });

  test("files share a data key, but not with another cluster's, and never a ciphertext", async () => {
    const forEu = { ...secret, metadata: { ...secret.metadata, annotations: { 'cdk8s-derive/cluster': 'eu' } } };
    const files = [encrypted, await encryption.encrypt(secret), await encryption.encrypt(forEu)];
    const [first, second, eu] = files.map((text) => load(text));
    expect(second.sops.age).toEqual(first.sops.age);
    expect(second.data.password).not.toBe(first.data.password);
    expect(eu.sops.age[0].enc).not.toBe(first.sops.age[0].enc);
  });

  test('a file stays current across restarts, until the recipients change', async () => {
    const currentFor = async (text, recipients) =>
      (await (await encryptionOf(key.identity, recipients)).decrypt(text)).current;
    const shared = await (await encryptionOf(key.identity, [other.recipient])).encrypt(secret);
    expect(await currentFor(encrypted, [])).toBe(true);
    expect(await currentFor(shared, [`${other.recipient}, ${key.recipient}`, other.recipient])).toBe(true);
    expect(await currentFor(encrypted, [other.recipient])).toBe(false);
    expect(await currentFor(shared, [])).toBe(false);
  });

  test.each([
    ['another key provider', (text) => `${text}  pgp:\n    - { fp: ABCD, enc: x }\n`, false],
    ['the empty lists of older sops', (text) => `${text}  kms: []\n  pgp: []\n`, true],
    ['a value put back in clear', (text) => text.replace(/user: .*/, 'user: YWRtaW4='), false],
    ['a selector that would take years to run', (text) => text.replace(/regex: .*/, 'regex: (.*.*)*(.*.*)*!'), false],
    ['CRLF line ends', (text) => text.replaceAll('\n', '\r\n'), true],
  ])('with %s, a file opens and says whether it is current', async (_, edit, current) => {
    expect(await encryption.decrypt(edit(encrypted))).toEqual({ secret, current });
  });

  test('tells encrypted from plain', () => {
    const files = [load(encrypted), { ...secret, sops: {} }, { ...secret, data: { sops: 'YQ==' } }, secret];
    expect(files.map(isEncrypted)).toEqual([true, true, false, false]);
  });
});

describe('damaged files', () => {
  test.each([
    ['an edited label', (text) => text.replace('app: web', 'app: wob'), 'its MAC does not match'],
    ['a removed value', (text) => text.replace(/ {2}user: .*\n/, ''), 'its MAC does not match'],
    ['a renamed key', (text) => text.replace('user:', 'users:'), 'its MAC does not match'],
    ['a stray character in base64', (text) => text.replace(',iv:', '!,iv:'), 'its MAC does not match'],
    ['a shortened tag', (text) => text.replace(/(,tag:.{16}).{8}/, '$1'), 'its MAC does not match'],
    ['no MAC', (text) => text.replace(/ {2}mac: .*\n/, ''), 'sops.mac is missing'],
    ['a damaged data key', (text) => text.replace('YWdl', 'AAAA'), 'its data key, in sops.age, is damaged'],
    ['key groups', (text) => `${text}  key_groups: [{}]\n`, 'key groups'],
    ['aliases', (text) => `a: &a [x, x]\nb: [*a, *a]\n${text}`, 'YAML anchors'],
    ['deep nesting', (text) => `a: ${'['.repeat(100_000)}\n${text}`, 'is not valid YAML'],
    ['two documents', (text) => `${text}---\n${text}`, 'not a single YAML document'],
    ['a merge conflict in clear', () => `data:\n  a: ${PLANTED}\n=======\n  a: b\n`, 'is not valid YAML'],
    ['no encryption', () => toYaml(secret), 'it has no sops section'],
  ])('refuses a file with %s, and quotes no value', async (_, edit, message) => {
    const error = await refusal(encryption.decrypt(edit(encrypted)));
    expect(error).toBeInstanceOf(DeriveError);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}`));
  });

  test('refuses a sound file that holds no Secret', async () => {
    await expect(encryption.decrypt(await encryption.encrypt({ ...secret, kind: 'ConfigMap' }))).rejects.toThrow(
      'it holds no Secret',
    );
  });

  test('any damage ends in a clear error or leaves the values as they were', async () => {
    const piece = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 4 }),
      fc.constantFrom('\n', ': ', '- ', '[', '{', '"', '&a ', '*a', '!!set ', '? ', 'null', '\n---\n', ',', '='),
    );
    const splice = fc.tuple(fc.nat(encrypted.length), fc.oneof(fc.nat(3), fc.nat(encrypted.length)), piece);
    await fc.assert(
      fc.asyncProperty(splice, async ([at, length, text]) => {
        const result = await encryption
          .decrypt(encrypted.slice(0, at) + text + encrypted.slice(at + length))
          .catch((error) => error);
        if (result.secret) return expect(JSON.stringify(result.secret)).toContain(JSON.stringify(secret.data));
        expect(result).toBeInstanceOf(DeriveError);
        expect(result.message).toMatch(/^cannot be decrypted: [\w ,.]+; [\w ,]+$/);
      }),
      runs(500),
    );
  });
});

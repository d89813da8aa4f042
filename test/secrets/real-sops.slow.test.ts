import fc from 'fast-check';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { describeWith, program } from '../support/programs';
import { runs } from '../support/property';
import { tempDir } from '../support/temp';
import { PLANTED, PLANTED_BASE64, secret, encryptionOf } from './fixtures';

const OURS = ['--encrypted-regex', '^(data|stringData)$'];

const HAND_WRITTEN = `# A comment on top.
kind: Secret
apiVersion: v1
metadata:
  name: db # Beside a value.
  creationTimestamp: 2026-01-02T03:04:05Z
  generation: 3
  labels: {z: last, "10": ten, data: named data, "2": two, "y": "yes"}
  finalizers:
    # In a list.
    - a.example.com/one
  annotations: null
immutable: true
data:
  # Among the values.
  b: ${PLANTED_BASE64}
  "10": dGVu
  "9": bmluZQ==
  empty: ""
stringData:
  note_unencrypted: |
    two
    lines ü
`;

const HAND_WRITTEN_VALUE = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: {
    name: 'db',
    creationTimestamp: '2026-01-02T03:04:05Z',
    generation: 3,
    labels: { z: 'last', 10: 'ten', data: 'named data', 2: 'two', y: 'yes' },
    finalizers: ['a.example.com/one'],
    annotations: null,
  },
  immutable: true,
  data: { b: PLANTED_BASE64, 10: 'dGVu', 9: 'bmluZQ==', empty: '' },
  stringData: { note_unencrypted: 'two\nlines ü\n' },
};

describeWith(['sops', 'age-keygen'], 'with the real sops', () => {
  let key, encryption;
  beforeAll(async () => {
    key = await generateAgeKey();
    encryption = await encryptionOf(key.identity);
  });

  function sops(args: string[], text: string, identity = key.identity) {
    const dir = tempDir({ 'secret.yaml': text });
    const env = { HOME: dir, SOPS_AGE_KEY: identity };
    return execFileSync(program('sops'), [...args, 'secret.yaml'], { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' });
  }
  const decrypt = (text: string, identity?: string) => JSON.parse(sops(['-d', '--output-type=json'], text, identity));
  const encrypt = (flags: string[], text = HAND_WRITTEN) => sops(['-e', '--age', key.recipient, ...flags], text);

  test('sops reads our file under a comment, and its MAC covers the labels', async () => {
    const text = `# Generated.\n# Do not edit.\n${await encryption.encrypt(secret)}`;
    expect(decrypt(text)).toEqual(secret);
    expect(() => decrypt(text.replace('app: web', 'app: wob'))).toThrow(/MAC mismatch/);
  });

  test.each([[[]], [['-pq']]])('a key from age-keygen %j works as identity and as recipient', async (flags) => {
    const ageKeyFile = join(tempDir(), 'key.txt');
    execFileSync(program('age-keygen'), [...flags, '-o', ageKeyFile], { stdio: 'pipe' });
    const recipient = execFileSync(program('age-keygen'), ['-y', ageKeyFile], { encoding: 'utf8' });
    const text = await (await encryptionOf(key.identity, [recipient])).encrypt(secret);
    expect(decrypt(text, readFileSync(ageKeyFile, 'utf8'))).toEqual(secret);
    expect((await (await loadEncryption({ ageKeyFile })).decrypt(text)).secret).toEqual(secret);
  });

  test('age-keygen derives the same recipient from a key of ours', () => {
    expect(execFileSync(program('age-keygen'), ['-y'], { input: key.identity }).toString()).toBe(`${key.recipient}\n`);
  });

  test.each([
    ['our selector', OURS, true],
    ['a MAC of the encrypted values only', [...OURS, '--mac-only-encrypted'], false],
    ['everything encrypted', [], false],
    ['a narrower selector', ['--encrypted-regex', '^data$'], false],
    ['a selector of what stays in clear', ['--unencrypted-regex', '^(apiVersion|kind|metadata)$'], false],
    ['a selector by comment', ['--encrypted-comment-regex', 'Among'], false],
  ])('we read what sops wrote with %s', async (_, flags, current) => {
    expect(await encryption.decrypt(encrypt(flags))).toEqual({ secret: HAND_WRITTEN_VALUE, current });
  });

  test('we read the JSON that sops wrote', async () => {
    expect((await encryption.decrypt(encrypt([...OURS, '--output-type=json']))).secret).toEqual(HAND_WRITTEN_VALUE);
  });

  test('we read our file after sops has edited it', async () => {
    const dir = tempDir({ 'secret.yaml': await encryption.encrypt(secret) });
    const env = { HOME: dir, SOPS_AGE_KEY: key.identity };
    execFileSync(program('sops'), ['set', 'secret.yaml', '["data"]["1"]', '"b25l"'], { cwd: dir, env });
    const opened = await encryption.decrypt(readFileSync(join(dir, 'secret.yaml'), 'utf8'));
    expect(opened).toEqual({ secret: { ...secret, data: { ...secret.data, 1: 'b25l' } }, current: true });
  });

  test('a MAC of the encrypted values only still catches a damaged value', async () => {
    const text = encrypt([...OURS, '--mac-only-encrypted']).replace(' b: ENC[AES256_GCM,data:', '$&AAAA');
    await expect(encryption.decrypt(text)).rejects.toThrow('its MAC does not match');
  });

  test('any Secret that we encrypt is the same when the real sops decrypts it', async () => {
    const oddKeys = ['data', 'stringData', 'sops', 'y', 'no', 'null', '0', '9', '10', '1e3', '0x1F', '__proto__'];
    const name = fc.oneof(fc.constantFrom(...oddKeys), fc.stringMatching(/^[-\w.]{1,12}$/));
    const oddTexts = ['', 'true', '~', '1.0', '2026-01-02', ' a\n', 'a\nb\n', '# c', 'ENC[AES256_GCM,data:a]', PLANTED];
    const text = fc.oneof(fc.constantFrom(...oddTexts), fc.string(), fc.string({ unit: 'binary' }));
    const bytes = fc.uint8Array({ maxLength: 200 }).map((each) => Buffer.from(each).toString('base64'));
    const map = (value) => fc.array(fc.tuple(name, value), { maxLength: 6 }).map(Object.fromEntries);
    const owner = fc.record({ name: text, controller: fc.boolean() });
    const anySecret = fc.record(
      {
        apiVersion: fc.constant('v1'),
        kind: fc.constant('Secret'),
        metadata: fc.record({ name, annotations: map(text), ownerReferences: fc.array(owner, { maxLength: 2 }) }),
        immutable: fc.boolean(),
        data: map(bytes),
        stringData: map(text),
      },
      { requiredKeys: ['apiVersion', 'kind', 'metadata'] },
    );
    await fc.assert(
      fc.asyncProperty(anySecret, async (value) => {
        const encrypted = `# Generated.\n${await encryption.encrypt(value)}`;
        expect(decrypt(encrypted)).toEqual(value);
        expect(await encryption.decrypt(encrypted)).toEqual({ secret: value, current: true });
      }),
      runs(25),
    );
  });
});

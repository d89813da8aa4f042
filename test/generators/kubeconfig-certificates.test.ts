import { Testing } from 'cdk8s';
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { KubeconfigSecret } from '../../src/generators/kubeconfig-generator';
import { issue, verified } from '../../src/generators/kubeconfig-generator/certificates';
import { readTemplate } from '../../src/generators/kubeconfig-generator/kubeconfig';
import { makeAuthority, readyTenant } from '../support/certificates';
import { NOT_AFTER, profileOf } from './profile';

const NOW = new Date();

let authority;
beforeAll(async () => {
  authority = await makeAuthority();
});

test.each(['a,O=system:masters', 'a+O=b', '#0c0161', '"quoted"', 'back\\slash', ' space ', 'ü\nO=b', '😀'])(
  'the name %j is taken literally, and recognized again',
  async (name) => {
    const profile = profileOf(authority, { subject: { user: name, groups: [name] } });
    const credentials = await issue(profile, authority.key, NOT_AFTER);
    expect({ ...new X509Certificate(credentials.certificate).toLegacyObject().subject }).toEqual({ CN: name, O: name });
    expect(verified(credentials, profile, NOW, NOW)).toEqual(credentials);
  },
);

test('credentials are not reused out of their time, or with a key that does not work', async () => {
  const profile = profileOf(authority);
  const credentials = await issue(profile, authority.key, NOT_AFTER);
  expect(verified(credentials, profile, new Date('1999-12-31'), NOW)).toBeUndefined();
  expect(verified(credentials, profile, NOW, NOT_AFTER)).toBeUndefined();

  const other = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  const own = createPrivateKey(credentials.key);
  // This byte is in the private number, so the public half still matches the certificate.
  const damaged = own.export({ type: 'sec1', format: 'der' });
  damaged[20] ^= 1;
  const damagedPem = own
    .export({ type: 'sec1', format: 'pem' })
    .toString()
    .replace(/(?<=-\n)[^-]+/, `${damaged.toString('base64').replace(/.{64}/g, '$&\n')}\n`);
  expect(createPrivateKey(damagedPem).type).toBe('private');
  for (const pem of [other.export({ type: 'sec1', format: 'pem' }).toString(), damagedPem]) {
    expect(verified({ ...credentials, key: pem }, profile, NOW, NOW)).toBeUndefined();
  }
});

test('text around reused credentials is dropped', async () => {
  const credentials = await issue(profileOf(authority), authority.key, NOT_AFTER);
  const padded = { certificate: credentials.certificate + authority.certificate, key: `note\n${credentials.key}` };
  expect(verified(padded, profileOf(authority), NOW, NOW)).toEqual(credentials);
});

test('KubeconfigSecret works in a plain chart', async () => {
  const { controlPlane, admin } = readyTenant({ authority });
  const chart = Testing.chart();
  new KubeconfigSecret(chart, 'secret', {
    generatorName: 'dev',
    controlPlane,
    template: readTemplate(admin, 'admin.conf'),
    credentials: { certificate: 'crt', key: 'key' },
  });
  const [{ metadata, data }] = Testing.synth(chart);
  expect(metadata).toMatchObject({ name: 'blue-dev', namespace: 'shop', ownerReferences: [{ name: 'blue' }] });
  expect(Buffer.from(data.value, 'base64').toString()).toContain('client-key-data: a2V5\n');
});

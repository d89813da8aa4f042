import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { issue, verified } from '../../src/generators/kubeconfig-generator/certificates';
import { makeAuthority } from '../support/certificates';
import { ROOT } from '../support/cli';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { NOT_AFTER, profileOf } from './profile';

const NOW = new Date();

let authority;
beforeAll(async () => {
  authority = await makeAuthority();
});

describeWith(['openssl'], 'with openssl', () => {
  /** Runs a command among the files. */
  const among = (files: Record<string, string>) => {
    const cwd = tempDir(files);
    return (command: string) =>
      execFileSync(program('openssl'), command.split(' '), { cwd, encoding: 'utf8', stdio: 'pipe' });
  };

  test.each([
    ['RSA', 'pkcs1', 'RSA PRIVATE KEY'],
    ['RSA', 'pkcs8', 'PRIVATE KEY'],
    ['P-256', 'sec1', 'EC PRIVATE KEY'],
    ['P-384', 'pkcs8', 'PRIVATE KEY'],
    ['P-521', 'sec1', 'EC PRIVATE KEY'],
  ] as const)('a certificate from a %s authority in %s verifies', async (algorithm, encoding, label) => {
    const ca = await makeAuthority({ algorithm, encoding });
    expect(ca.key).toContain(`BEGIN ${label}`);
    const credentials = await issue(profileOf(ca), ca.key, NOT_AFTER);
    const openssl = among({ ca: ca.certificate, crt: credentials.certificate });
    expect(openssl('verify -x509_strict -purpose sslclient -CAfile ca crt')).toBe('crt: OK\n');
    expect(verified(credentials, profileOf(ca), NOW, NOW)).toEqual(credentials);
  });

  test('a certificate has the fields that Kamaji gives it', async () => {
    const { certificate, key } = await issue(
      profileOf(authority, { keyAlgorithm: 'RSA-2048' }),
      authority.key,
      NOT_AFTER,
    );
    const openssl = among({ crt: certificate, key });
    const text = openssl('x509 -in crt -noout -text -nameopt RFC2253').replace(/\s+/g, ' ');
    for (const field of [
      'Subject: CN=blue,O=viewers,O=ops ',
      'Not Before: Jan 1 00:00:00 2000 GMT Not After : Jan 2 03:04:05 2048 GMT',
      'Public-Key: (2048 bit)',
      'Key Usage: critical Digital Signature, Key Encipherment X509v3',
      'Extended Key Usage: TLS Web Client Authentication X509v3',
      'Basic Constraints: critical CA:FALSE',
    ]) {
      expect(text).toContain(field);
    }
    expect(text).not.toContain('Alternative Name');
    expect(BigInt(`0x${new X509Certificate(certificate).serialNumber}`)).toBeLessThan(2n ** 63n);
    expect(key).toContain('BEGIN RSA PRIVATE KEY');
    expect(openssl('pkey -in key -pubout')).toBe(openssl('x509 -in crt -noout -pubkey'));
  });

  test('signs for an authority that openssl made, with a long name and curve parameters before its key', async () => {
    const key = among({})('ecparam -name prime256v1 -genkey');
    const certificate = among({ key })('req -x509 -key key -utf8 -subj /C=DE/O=Bücher+OU=a,b/CN=root');
    const issued = await issue(profileOf({ certificate }), key, NOT_AFTER);
    expect(among({ ca: certificate, crt: issued.certificate })('verify -CAfile ca crt')).toBe('crt: OK\n');
  });

  test.each([
    ['groups in one name component, as Go writes them', '/O=viewers+O=ops/CN=blue', 'clientAuth', 'FALSE', true],
    ['a second user', '/O=viewers/O=ops/CN=blue/CN=root', 'clientAuth', 'FALSE', false],
    ['a further attribute', '/O=viewers/O=ops/OU=x/CN=blue', 'clientAuth', 'FALSE', false],
    ['another purpose', '/O=viewers/O=ops/CN=blue', 'serverAuth', 'FALSE', false],
    ['the right to sign', '/O=viewers/O=ops/CN=blue', 'clientAuth', 'TRUE', false],
  ])('judges a certificate with %s', (_, name, usage, isCa, reusable) => {
    const key = among({})('ecparam -name prime256v1 -genkey -noout');
    const certificate = among({ key, ca: authority.certificate, cakey: authority.key })(
      `req -x509 -key key -CA ca -CAkey cakey -subj ${name} -addext extendedKeyUsage=${usage} -addext basicConstraints=CA:${isCa}`,
    );
    const now = new Date();
    expect(verified({ certificate, key }, profileOf(authority), now, now) !== undefined).toBe(reusable);
  });
});

test('a process that has read a certificate can still use TLS', () => {
  const script = `require('${ROOT}/lib/src/generators');
    new (require('node:crypto').X509Certificate)(process.env.PEM).toLegacyObject();
    typeof require('node:tls').createSecureContext`;
  const env = { PEM: authority.certificate };
  expect(execFileSync(process.execPath, ['-p', script], { env, encoding: 'utf8' }).trim()).toBe('function');
});

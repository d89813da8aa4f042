import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { inspect } from 'node:util';
import { Credentials } from '../../src/cluster/credentials';
import { findTarget } from '../../src/cluster/kubeconfig';
import { proxyFromEnv } from '../../src/http/proxy';
import { tempDir } from '../support/temp';
import { kubeconfig } from './fault-server';

const config = (name: string, port: number) => `current-context: ${name}
contexts:
- {name: ${name}, context: {cluster: shared, user: ${name}, namespace: ${name}}}
clusters:
- {name: shared, cluster: {server: "https://127.0.0.1:${port}", certificate-authority: ca.crt}}
users:
- {name: ${name}, user: {tokenFile: token}}
`;

describe('finding the cluster', () => {
  const dir = tempDir({ 'a/config': config('a', 1), 'b/config': config('b', 2), empty: '' });
  const KUBECONFIG = ['missing', 'empty', 'a/config', 'b/config'].map((file) => join(dir, file)).join(delimiter);

  test('merges KUBECONFIG with the first file winning, and paths relative to their own file', async () => {
    expect((await findTarget({ env: { KUBECONFIG } })).namespace).toBe('a');
    expect(await findTarget({ env: { KUBECONFIG }, context: 'b' })).toMatchObject({
      namespace: 'b',
      cluster: { server: 'https://127.0.0.1:1', caFile: join(dir, 'a/ca.crt') },
      user: { tokenFile: join(dir, 'b/token') },
    });
  });

  test('takes --kubeconfig alone, and needs it to exist', async () => {
    const env = { KUBECONFIG };
    await expect(findTarget({ env, kubeconfig: join(dir, 'b/config'), context: 'a' })).rejects.toThrow('no context');
    await expect(findTarget({ env, kubeconfig: join(dir, 'missing') })).rejects.toThrow('no such file');
  });

  test.each(['utf8', 'utf16le'] as const)('reads ~/.kube/config in %s with a BOM and CRLF', async (encoding) => {
    const HOME = tempDir({ '.kube/config': '' });
    writeFileSync(join(HOME, '.kube/config'), `\ufeff${config('a', 1).replaceAll('\n', '\r\n')}`, encoding);
    expect((await findTarget({ env: { HOME } })).cluster.server).toBe('https://127.0.0.1:1');
  });

  test("uses the pod's ServiceAccount when there is no kubeconfig, and never localhost", async () => {
    const account = tempDir({ token: 'x', namespace: 'platform\n' });
    const env = { HOME: dir, KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '443' };
    expect(await findTarget({ env }, account)).toMatchObject({
      namespace: 'platform',
      cluster: { server: 'https://[::1]:443', caFile: join(account, 'ca.crt') },
      user: { tokenFile: join(account, 'token') },
    });
    await expect(findTarget({ env: { HOME: dir } }, account)).rejects.toThrow('No cluster is configured');
  });

  test.each([
    ['users:\n- token: hunter2\n  a: b: c\n', ':3: this kubeconfig is not valid YAML'],
    ['hunter2', 'is no kubeconfig'],
    ['users: [hunter2]', 'no current-context'],
    [config('a', 1).replace('https://', 'hunter2 '), 'the server of "shared" is no URL'],
    [config('a', 1).replace('tokenFile: token', 'exec: {args: [hunter2]}'), 'has a bad exec'],
  ])('explains a bad file without quoting it: %#', async (text, message) => {
    const file = join(tempDir({ config: text }), 'config');
    const error = await findTarget({ kubeconfig: file }).catch((thrown) => thrown);
    expect(error.message).toContain(file);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toContain('hunter2');
  });
});

describe('credentials', () => {
  const server = 'https://127.0.0.1:1';
  async function credentialsOf(user: object) {
    const target = await findTarget({ kubeconfig: kubeconfig({ server }, user) });
    return new Credentials(target, { env: process.env, signal: new AbortController().signal });
  }

  test('can be a user name and password, with impersonation', async () => {
    const credentials = await credentialsOf({ username: 'ann', password: 'pw', as: 'bob', 'as-uid': '7' });
    expect((await credentials.get()).headers).toEqual({
      authorization: `Basic ${btoa('ann:pw')}`,
      'impersonate-user': 'bob',
      'impersonate-uid': '7',
    });
  });

  test('name a certificate file that is missing, unless its data is in the kubeconfig', async () => {
    const missing = { 'client-certificate': '/no/such.crt' };
    await expect((await credentialsOf(missing)).get()).rejects.toThrow('Cannot read /no/such.crt: there is no such');
    const inline = await credentialsOf({ ...missing, 'client-certificate-data': btoa('PEM'), token: 't' });
    expect(String((await inline.get()).tls.cert)).toBe('PEM');
  });

  test.each([
    [{ 'auth-provider': { name: 'home-made', config: {} } }, 'is unknown or has no token; use an exec plugin'],
    [{ 'client-certificate-data': btoa('PEM') }, 'only one of client-certificate and client-key'],
  ])('are not left out in silence for %j', async (user, problem) => {
    await expect((await credentialsOf(user)).get()).rejects.toThrow(problem);
  });

  test('come from an OIDC auth-provider', async () => {
    const token = `e30.${Buffer.from('{"exp":99999999999}').toString('base64url')}.x`;
    const credentials = await credentialsOf({ 'auth-provider': { name: 'oidc', config: { 'id-token': token } } });
    expect((await credentials.get()).headers).toEqual({ authorization: `Bearer ${token}` });
  });
});

test.each([
  ['api.example.com', '', true],
  ['localhost', '', false],
  ['127.0.0.1:6443', '', false],
  ['[::1]', '', false],
  ['api.example.com', '*', false],
  ['api.example.com', 'other, Example.com', false],
  ['badexample.com', 'example.com', true],
  ['example.com', '.example.com', true],
  ['api.example.com', '*.example.com', false],
  ['example.com:6443', 'example.com:6443', false],
  ['example.com', 'example.com:6443', true],
  ['10.96.0.1', '10.96.0.0/12', false],
  ['10.112.0.1', '10.96.0.0/12,10.0.0.0/99', true],
  ['[fd00::1]', 'fd00::/8', false],
])('HTTPS_PROXY for %s with NO_PROXY "%s" is used: %s', (host, NO_PROXY, used) => {
  const proxy = proxyFromEnv(new URL(`https://${host}`), { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });
  expect(proxy?.href).toBe(used ? 'http://proxy.test:3128/' : undefined);
});

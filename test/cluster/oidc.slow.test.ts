import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { Credentials } from '../../src/cluster/credentials';
import { findTarget } from '../../src/cluster/kubeconfig';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { kubeconfig, listen } from './fault-server';

const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
const [EXPIRED, FRESH] = [jwt(1), jwt(99_999_999_999)];

describeWith(['openssl'], 'an expired OIDC token', () => {
  const dir = tempDir();
  let server, issuer: string, methods: string[] | undefined, grants: object[];

  beforeAll(async () => {
    const args =
      'req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=idp -addext subjectAltName=IP:127.0.0.1';
    execFileSync(program('openssl'), args.split(' '), { cwd: dir, stdio: 'pipe' });
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(dir, name)));
    server = createServer({ key, cert }, async (request, response) => {
      if (request.url === '/realm/.well-known/openid-configuration') {
        const provider = { token_endpoint: `${issuer}/token`, token_endpoint_auth_methods_supported: methods };
        return response.end(JSON.stringify(provider));
      }
      const form = Object.fromEntries(new URLSearchParams(await text(request)));
      grants.push({ ...form, authorization: request.headers.authorization });
      if (form.refresh_token !== 'first-refresh') return response.writeHead(400).end(`bad ${form.refresh_token}`);
      response.end(JSON.stringify({ id_token: FRESH, refresh_token: 'second-refresh' }));
    });
    issuer = `https://127.0.0.1:${await listen(server)}/realm`;
  });
  afterAll(() => server.close().closeAllConnections());
  beforeEach(() => void ([methods, grants] = [undefined, []]));

  function fileWith(more = {}) {
    const provider = { 'idp-issuer-url': issuer, 'idp-certificate-authority': join(dir, 'cert'), 'client-id': 'cli' };
    const config = { ...provider, 'id-token': EXPIRED, 'refresh-token': 'first-refresh', ...more };
    return kubeconfig({ server: 'https://127.0.0.1:1' }, { 'auth-provider': { name: 'oidc', config } });
  }
  const open = async (file: string) =>
    new Credentials(await findTarget({ kubeconfig: file }), { signal: new AbortController().signal });

  test('is refreshed once, and both tokens are stored for kubectl and for other processes', async () => {
    const file = fileWith();
    chmodSync(file, 0o600);
    const before = readFileSync(file, 'utf8');
    for (const credentials of [await open(file), await open(file)]) {
      expect((await credentials.get()).headers).toEqual({ authorization: `Bearer ${FRESH}` });
    }
    expect(grants).toEqual([{ grant_type: 'refresh_token', refresh_token: 'first-refresh', client_id: 'cli' }]);
    expect(readFileSync(file, 'utf8')).toBe(before.replace(EXPIRED, FRESH).replace('first-', 'second-'));
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test.each([
    [undefined, { authorization: `Basic ${btoa('cli:a%2Fb')}` }],
    [['client_secret_post'], { client_id: 'cli', client_secret: 'a/b', authorization: undefined }],
  ])("sends a client's secret in the way that the provider takes: %j", async (supported, expected) => {
    methods = supported;
    await (await open(fileWith({ 'client-secret': 'a/b' }))).get();
    expect(grants).toMatchObject([expected]);
  });

  test.each([
    [{ 'refresh-token': 'hunter2' }, /answered 400; log in again/],
    [{ 'refresh-token': undefined }, /there is no refresh-token/],
    [{ 'idp-certificate-authority': undefined }, /Cannot reach the OIDC provider .*idp-certificate-authority/],
    [{ 'idp-issuer-url': 'http://127.0.0.1:1' }, /no HTTPS address/],
  ])('with %j, says why it cannot be refreshed and leaves the file alone', async (more, message) => {
    const file = fileWith(more);
    const before = readFileSync(file, 'utf8');
    const error = await (await open(file)).get().catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(inspect(error)).not.toContain('hunter2');
    expect(readFileSync(file, 'utf8')).toBe(before);
  });
});

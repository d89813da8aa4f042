import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { notifier } from '../../src/git/notify';
import { HttpClient } from '../../src/http/client';
import type { Tls } from '../../src/http/tls';
import { silentLog } from '../../src/log';
import { listen } from '../cluster/fault-server';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';

describeWith(['openssl'], 'a server whose certificate comes from an intermediate authority', () => {
  const { env } = process;
  const closers: (() => unknown)[] = [];
  let dir: string, port: number, proxy: URL, location: string;
  let served: string[];
  const read = (name: string) => readFileSync(join(dir, name), 'utf8');

  beforeAll(async () => {
    dir = tempDir();
    const issue = (name: string, more = '') => {
      const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
      const args = `req -x509 ${key} -out ${name} -subj /CN=${name} ${more}`.trim().split(' ');
      execFileSync(program('openssl'), args, { cwd: dir, stdio: 'pipe' });
    };
    issue('root');
    issue('other');
    issue('own', '-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE');
    issue('middle', '-CA root -CAkey root.key');
    issue('leaf', '-CA middle -CAkey middle.key -addext subjectAltName=IP:127.0.0.1,IP:127.0.0.2,DNS:argo.invalid');

    const secure = createServer({ key: read('leaf.key'), cert: read('leaf') }, (request, response) => {
      served.push(`${request.method} ${request.url}`);
      response.end();
    });
    const plain = createHttpServer((_, response) => response.writeHead(307, { location }).end());
    const [securePort, plainPort] = [await listen(secure), await listen(plain)];
    // Whatever host is asked for, the tunnel ends at one of the two servers above.
    const tunnel = createHttpServer().on('connect', (request, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      const upstream = connect(request.url.endsWith(':80') ? plainPort : securePort, '127.0.0.1');
      pipeline(socket, upstream, socket, () => undefined);
    });
    port = securePort;
    proxy = new URL(`http://127.0.0.1:${await listen(tunnel)}`);
    closers.push(...[secure, plain, tunnel].map((server) => () => server.close().closeAllConnections()));
  });
  afterAll(() => closers.forEach((close) => close()));
  beforeEach(() => void (served = []));
  afterEach(() => void (process.env = env));

  async function get(tls: Tls, through?: URL) {
    const server = new URL(`https://127.0.0.1:${port}`);
    const client = await HttpClient.create({ server, proxy: through, explain: (why) => why });
    try {
      return (await client.send('/', { method: 'GET', headers: {}, tls: { ca: read('middle'), ...tls } })).status;
    } finally {
      client.close();
    }
  }

  test('is trusted given that authority alone, and not given another', async () => {
    expect(await get({})).toBe(200);
    await expect(get({ ca: read('other') })).rejects.toThrow('UNABLE_TO_GET_ISSUER_CERT');
  });

  test('is verified by its IP address behind a proxy', async () => {
    expect(await get({}, proxy)).toBe(200);
  });

  test.each([false, true])('is verified by a server name that is an IP address; proxied: %s', async (proxied) => {
    const through = proxied ? proxy : undefined;
    expect(await get({ servername: '127.0.0.2' }, through)).toBe(200);
    await expect(get({ servername: '127.0.0.3' }, through)).rejects.toThrow('ERR_TLS_CERT_ALTNAME_INVALID');
  });

  test('an applier that signs its own certificate is notified once that is named', async () => {
    const server = createServer({ key: read('own.key'), cert: read('own') }, (_, response) => response.end());
    closers.push(() => server.close().closeAllConnections());
    const warn = jest.fn();
    const url = `https://127.0.0.1:${await listen(server)}/api/webhook`;
    const options = { url, repo: 'git@git.example.com:team/ops.git', branch: 'main', log: { ...silentLog, warn } };
    await notifier({ ...options, caFile: join(dir, 'own') })({ after: 'a'.repeat(40) });
    expect(warn).not.toHaveBeenCalled();
    await notifier(options)({ after: 'a'.repeat(40) });
    expect(warn.mock.calls[0][1].reason).toMatch(/SELF_SIGNED.*--notify-ca-file/);
  });

  test.each([
    ['https://argo.invalid/api/webhook', ['POST /api/webhook'], []],
    ['https://elsewhere.invalid/api/webhook', [], [expect.stringContaining('HTTP 307')]],
  ])('is notified through the proxy after a 307 on the same host only: %s', async (target, requests, reasons) => {
    location = target;
    const proxies = { HTTP_PROXY: proxy.href, HTTPS_PROXY: proxy.href, NO_PROXY: '', no_proxy: '' };
    process.env = { ...env, ...proxies, GIT_SSL_CAINFO: join(dir, 'middle') };
    const warn = jest.fn();
    const options = { repo: 'git@git.example.com:team/ops.git', branch: 'main', log: { ...silentLog, warn } };
    await notifier({ ...options, url: 'http://argo.invalid/api/webhook' })({ after: 'a'.repeat(40) });
    expect(warn.mock.calls.map(([, { reason }]) => reason)).toEqual(reasons);
    expect(served).toEqual(requests);
  });
});

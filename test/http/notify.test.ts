import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { notifier } from '../../src/git/notify';
import { silentLog } from '../../src/log';
import { tempDir } from '../support/temp';

const after = 'a'.repeat(40);
const warn = jest.fn();
const options = { repo: 'git@git.example.com:team/ops.git', branch: 'main', log: { ...silentLog, warn } };
let received: { headers: IncomingHttpHeaders; body: string };
let base: string;

const server = createServer(async (request, response) => {
  received = { headers: request.headers, body: await text(request) };
  const signature = `sha256=${createHmac('sha256', 'shh\n').update(received.body).digest('hex')}`;
  if (request.url.includes('exact')) response.writeHead(request.headers['x-signature'] === signature ? 200 : 400).end();
  else if (!request.url.includes('hang')) response.writeHead(request.url.includes('refuse') ? 400 : 200).end();
});
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => server.close().closeAllConnections());
beforeEach(() => warn.mockClear());

test("signs a push event in the headers that Flux's github and generic-hmac receivers read", async () => {
  const secretFile = join(tempDir({ secret: 'shh\n' }), 'secret');
  await notifier({ ...options, url: `${base}/hook/abc`, secretFile })({ after });
  const signature = `sha256=${createHmac('sha256', 'shh').update(received.body).digest('hex')}`;
  expect(received.headers).toMatchObject({
    'content-type': 'application/json',
    'x-github-event': 'push',
    'x-hub-signature-256': signature,
    'x-signature': signature,
  });
  expect(JSON.parse(received.body)).toMatchObject({ ref: 'refs/heads/main', before: '0'.repeat(40), after });
  expect(warn).not.toHaveBeenCalled();
});

test.each([
  ['shh\n', 0],
  ['other\n', 1],
])('with %j in the file, a Receiver whose token ends in a line break causes %d warnings', async (secret, warnings) => {
  await notifier({ ...options, url: `${base}/hook/exact`, secretFile: join(tempDir({ secret }), 'secret') })({ after });
  expect(warn).toHaveBeenCalledTimes(warnings);
});

test.each([
  'git@git.example.com:team/ops.git',
  'ssh://git@git.example.com:2222/team/ops',
  'https://bot:token@git.example.com/team/ops.git/',
])('names %s by its web address, with no credential', async (repo) => {
  await notifier({ ...options, repo, url: base })({ after });
  expect(JSON.parse(received.body).repository.html_url).toBe('https://git.example.com/team/ops');
  expect(received.body).not.toContain('token');
  expect(received.headers['x-signature']).toBeUndefined();
});

test.each([
  ['refuse', {}, /HTTP 400/],
  ['hang', { timeoutMs: 50 }, /timeout/],
  ['unsigned', { secretFile: '/no/such/file' }, /no\/such\/file/],
])('logs a failure (%s) without the secret path, and does not throw', async (mode, more, reason) => {
  await notifier({ ...options, ...more, url: `${base}/hook/s3cret-${mode}` })({ after });
  expect(warn.mock.calls[0][1]).toEqual({ webhook: base, commit: after, reason: expect.stringMatching(reason) });
  expect(JSON.stringify(warn.mock.calls)).not.toContain('s3cret');
});

test('refuses a URL that cannot work, without quoting it', () => {
  expect(() => notifier({ ...options, url: 'flux/hook/s3cret' })).toThrow(/^(?!.*s3cret)The webhook URL is not valid/);
});

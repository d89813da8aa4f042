import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { Credentials } from '../../src/cluster/credentials';
import { findTarget } from '../../src/cluster/kubeconfig';
import { tempDir } from '../support/temp';
import { kubeconfig } from './fault-server';

describe('credentials', () => {
  const server = 'https://127.0.0.1:1';
  async function credentialsOf(user: object, timeoutMs?: number) {
    const target = await findTarget({ kubeconfig: kubeconfig({ server }, user) });
    return new Credentials(target, { env: process.env, timeoutMs, signal: new AbortController().signal });
  }
  const plugin = (script: string, more = {}) => ({
    exec: { apiVersion: 'v1', command: 'sh', args: ['-c', script], interactiveMode: 'Never', ...more },
  });

  test.each([
    [undefined, 1],
    ['2999-01-01T00:00:00Z', 1],
    ['2001-01-01T00:00:00Z', 2],
  ])('run a plugin once for all who wait, and with expiry %s, %d times in two rounds', async (expiry, count) => {
    const log = join(tempDir(), 'log');
    const output = JSON.stringify({ status: { token: 't', expirationTimestamp: expiry } });
    const script = `echo "$KUBERNETES_EXEC_INFO" >> "$LOG"; echo '${output}'`;
    const credentials = await credentialsOf(
      plugin(script, { env: [{ name: 'LOG', value: log }], provideClusterInfo: true }),
    );
    await Promise.all([credentials.get(), credentials.get(), credentials.get()]);
    expect((await credentials.get()).headers).toEqual({ authorization: 'Bearer t' });
    const calls = readFileSync(log, 'utf8').trim().split('\n');
    expect(calls).toHaveLength(count);
    expect(JSON.parse(calls[0])).toEqual({
      apiVersion: 'v1',
      kind: 'ExecCredential',
      spec: { interactive: false, cluster: { server } },
    });
  });

  test.each([
    ['hangs', plugin('exec sleep 600 # hunter2'), '"sh" did not finish within 0.1 s', 100],
    ['fails', plugin('echo hunter2; exit 3'), '"sh" ended with status 3', undefined],
    ['prints something else', plugin('echo hunter2'), '"sh" printed no ExecCredential', undefined],
    ['is missing', plugin('', { command: 'no-such-plugin', installHint: 'Get it' }), '(ENOENT); Get it', undefined],
  ])('name a plugin that %s, but not its arguments or output', async (_, user, message, timeoutMs) => {
    const error = await (await credentialsOf(user, timeoutMs)).get().catch((thrown) => thrown);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toContain('hunter2');
  });

  test('run a plugin without the age identity', async () => {
    const user = plugin(`echo '{"status": {"token": "'$SOPS_AGE_KEY$UNRELATED'"}}'`);
    const target = await findTarget({ kubeconfig: kubeconfig({ server }, user) });
    const env = { ...process.env, SOPS_AGE_KEY: 'identity', UNRELATED: 'passed' };
    const { headers } = await new Credentials(target, { env, signal: new AbortController().signal }).get();
    expect(headers).toEqual({ authorization: 'Bearer passed' });
  });
});

// Has the real sops wrap and unwrap data keys, so that it alone talks to a KMS, GnuPG or an age plugin.
//
// Sops has no command for that, but "updatekeys" moves a file's data key to other recipients and reads nothing else of
// it. So it is given a file with no content, and one side of the move is an age key that lives only in this process.
// No Secret reaches sops, and no key reaches the disk in clear.
import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, messageOf } from '../errors';
import { redact } from '../kube/secrets/redact';
import { KeyServiceError } from '../output/encryption';
import { generateAgeKey, parseIdentities, wrap } from './age';
import { wrappedKeysIn, type WrappedKeys } from '../output/wrapped-keys';

/** Below the default time limit of a generator, which may be waiting for the call. */
const TIMEOUT_MS = 20_000;
/** Each sops takes tens of megabytes. */
const AT_ONCE = 4;
const MAX_COMPLAINT = 600;

export class SopsProgram {
  private readonly lanes = Array.from({ length: AT_ONCE }, (): Promise<unknown> => Promise.resolve());
  private calls = 0;
  /** After a time-out no call is made for as long again, or a round would wait that long for every data key. */
  private stalled?: { readonly error: KeyServiceError; readonly untilMs: number };

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly pluginIdentities: readonly string[],
    private readonly timeoutMs = TIMEOUT_MS,
  ) {}

  async wrap(dataKey: Uint8Array, rule: object): Promise<WrappedKeys> {
    const { identity, recipient } = await generateAgeKey();
    return this.updateKeys({ age: [{ recipient, enc: await wrap(dataKey, recipient) }] }, rule, [identity]);
  }

  async unwrap(keys: WrappedKeys): Promise<Uint8Array | undefined> {
    const { identity, recipient } = await generateAgeKey();
    const { age } = await this.updateKeys(keys, { age: recipient }, this.pluginIdentities);
    const [courier] = await parseIdentities(identity, 'a new age key');
    return courier?.unwrap(String(age?.[0]?.enc));
  }

  private updateKeys(keys: WrappedKeys, rule: object, identities: readonly string[]): Promise<WrappedKeys> {
    return this.inTurn(async () => {
      if (this.stalled && performance.now() < this.stalled.untilMs) throw this.stalled.error;
      let folder: string | undefined;
      try {
        folder = await mkdtemp(join(tmpdir(), 'cdk8s-derive-sops-'));
        const [file, config] = [join(folder, 'key.json'), join(folder, 'rule.yaml')];
        const sops = { ...keys, lastmodified: '2000-01-01T00:00:00Z', mac: '', version: '3.9.0' };
        await writeFile(file, JSON.stringify({ sops }));
        await writeFile(config, JSON.stringify({ creation_rules: [rule] }));
        await this.run(['--config', config, 'updatekeys', '--yes', file], identities);
        return wrappedKeysIn((JSON.parse(await readFile(file, 'utf8')) as { sops?: unknown }).sops);
      } catch (error) {
        throw this.failure(error);
      } finally {
        if (folder) await rm(folder, { recursive: true, force: true });
      }
    });
  }

  private run(args: readonly string[], identities: readonly string[]): Promise<unknown> {
    const inherited = Object.entries(this.env).filter(([name]) => !/^(CDK8S_DERIVE_|SOPS_AGE_KEY(_FILE)?$)/.test(name));
    const env = { ...Object.fromEntries(inherited), SOPS_AGE_KEY: identities.join('\n') };
    const running = promisify(execFile)('sops', args, { env, timeout: this.timeoutMs, killSignal: 'SIGKILL' });
    running.child.stdin?.end();
    return running;
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const lane = this.calls++ % AT_ONCE;
    const result = Promise.resolve(this.lanes[lane]).then(work);
    this.lanes[lane] = result.catch(() => undefined);
    return result;
  }

  private failure(error: unknown): KeyServiceError {
    const { killed, stderr, syscall } = error as { killed?: boolean; stderr?: string; syscall?: string };
    if (codeOf(error) === 'ENOENT' && syscall?.startsWith('spawn')) {
      return new KeyServiceError('sops is not on PATH, and only plain age keys do without it; install sops');
    }
    if (!killed)
      return new KeyServiceError(
        `sops failed: ${complaint(stderr || messageOf(error))}; check the key, and the credentials for it`,
      );
    const timeout = new KeyServiceError(
      `sops did not finish in ${this.timeoutMs / 1000} s; check that the key's service can be reached`,
    );
    this.stalled = { error: timeout, untilMs: performance.now() + this.timeoutMs };
    return timeout;
  }
}

/** On one line, and without the time and the temporary path, which would make every retry look like news. */
function complaint(stderr: string): string {
  const words = stderr
    .replace(/^.*Syncing keys for file.*$/m, '')
    .replace(/Recovery failed because[^]*/, '')
    .replace(/\S*cdk8s-derive-sops-\S*/g, 'its input')
    .replace(/AGE-(PLUGIN|SECRET-KEY)-[A-Z\d-]*1[A-Z\d]+/g, '***')
    .replace(/^[\s|-]+/gm, ' ')
    .replace(/\s+/g, ' ');
  return redact(words.trim()).slice(0, MAX_COMPLAINT);
}

// Runs the built program as a user would.
import { spawn, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { eventually } from './eventually';
import { tempDir } from './temp';

export const ROOT = join(__dirname, '../..');
export const CLI = join(ROOT, 'lib/src/cli/main.js');

export interface CliOptions {
  /** @default an empty directory, so that no config file is found */
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly stdin?: string;
  /** The path of another build's `main.js`. */
  readonly program?: string;
}

export interface CliResult {
  /** Null when a signal ended it. */
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** The developer's own cluster, keys and authorities must never be found. */
export function cleanEnv(env: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(CDK8S_|SOPS_|KUBERNETES_|NODE_EXTRA_CA_CERTS)/.test(name),
  );
  return { ...Object.fromEntries(inherited), KUBECONFIG: join(tempDir(), 'none'), ...env };
}

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** The program in the background. */
export class Running {
  stdout = '';
  stderr = '';
  readonly ended: Promise<CliResult>;
  private readonly child: ChildProcess;

  constructor(args: readonly string[], { cwd = tempDir(), env, stdin, program = CLI }: CliOptions = {}) {
    const child = (this.child = spawn(process.execPath, [program, ...args], { cwd, env: cleanEnv(env) }));
    running.add(child);
    child.stdin.on('error', () => undefined).end(stdin);
    child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.ended = new Promise((resolve) =>
      child.once('close', (status) => {
        running.delete(child);
        resolve({ status, stdout: this.stdout, stderr: this.stderr });
      }),
    );
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  /** Waits for some output, and fails at once if the program ends without it. */
  async untilLogged(text: string | RegExp): Promise<void> {
    const found = (): boolean => (typeof text === 'string' ? this.output.includes(text) : text.test(this.output));
    await eventually(() => found() || !running.has(this.child), { intervalMs: 100 }).catch(() => undefined);
    if (!found()) throw new Error(`${text} was not logged:\n${this.output.slice(-3000)}`);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<CliResult> {
    this.child.kill(signal);
    return this.ended;
  }
}

export function cli(args: readonly string[], options?: CliOptions): Promise<CliResult> {
  return new Running(args, options).ended;
}

const SHORT_TIMINGS = ['--debounce', '100ms', '--max-wait', '1s', '--poll-interval', '1s', '--write-rate', '500'];

/** `watch`, by default with timings that keep tests short. Later flags override earlier ones. */
export class Sidecar extends Running {
  constructor(args: readonly string[], options?: CliOptions, timings: readonly string[] = SHORT_TIMINGS) {
    super(['watch', '--json', '--listen', '127.0.0.1:0', ...timings, ...args], options);
  }

  /** Resolves once it has finished a round, or stands by. */
  static async start(args: readonly string[], options?: CliOptions): Promise<Sidecar> {
    const sidecar = new Sidecar(args, options);
    await eventually(async () => (await sidecar.fetch('/readyz')).ok).catch(async (cause) => {
      throw new Error(`the sidecar did not become ready:\n${(await sidecar.stop('SIGKILL')).stderr}${sidecar.stdout}`, {
        cause,
      });
    });
    return sidecar;
  }

  get logs(): Record<string, unknown>[] {
    return this.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  async fetch(path: string): Promise<Response> {
    await this.untilLogged(/"port":\d+\}\n/);
    // On a busy machine, a kept connection can be used just as the server closes it for being idle.
    const headers = { connection: 'close' };
    return fetch(`http://127.0.0.1:${this.logs.find((entry) => entry.port)?.port}${path}`, { headers });
  }

  /** The value of a series, as in `sources{generator="strategy",outcome="failed"}`. */
  async metric(series: string): Promise<number | undefined> {
    const lines = (await (await this.fetch('/metrics')).text()).split('\n');
    const line = lines.find((each) => each.startsWith(`cdk8s_derive_${series} `));
    return line === undefined ? undefined : Number(line.slice(line.lastIndexOf(' ')));
  }
}

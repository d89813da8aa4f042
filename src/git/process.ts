// Runs git, and the programs beside it, so that they never prompt, hang or show a credential.
import { spawn } from 'node:child_process';
import { wholeEnvironment, withoutOurVariables } from '../environment';
import { codeOf, DeriveError, messageOf } from '../errors';
import { redactCredentials } from '../kube/secrets/redact';

export type Env = Readonly<Record<string, string | undefined>>;

export interface RunOptions {
  readonly env?: Env;
  readonly input?: string;
  /** Receives the output as it comes, in place of `stdout`. */
  readonly onOutput?: (chunk: Buffer) => void;
  /** Masked in `stderr`. */
  readonly secrets?: readonly string[];
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** What is being done, for the message of a time-out or an abort. */
  readonly what?: string;
}

export interface Result {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs git in one repository and returns its output. Throws when git fails. */
export type Git = (args: readonly string[], options?: RunOptions) => Promise<string>;

export const DEFAULT_TIMEOUT_MS = 120_000;
/** Between SIGTERM, on which git removes its lock files, and SIGKILL. */
const GRACE_MS = 100;
const MAX_STDERR = 64 * 1024;

/** Of git's variables, those that say how to connect. The rest would point it at another repository, or trace it. */
const INHERITED = /^GIT_(SSH|SSL_|PROXY_|HTTP_|EXEC_PATH$|ALLOW_PROTOCOL$|CONFIG_(?!PARAMETERS))/;

function environment(extra: Env | undefined): Env {
  const inherited = Object.entries(withoutOurVariables(wholeEnvironment())).filter(
    ([name]) => !/^(GIT_|GPG_TTY$)/.test(name) || INHERITED.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    // Failures are told apart by git's English words.
    LC_ALL: 'C',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ASKPASS: '',
    SSH_ASKPASS_REQUIRE: 'never',
    GCM_INTERACTIVE: 'never',
    ...extra,
  };
}

/** Resolves whatever the exit status. Throws when the program cannot start, runs out of time or is aborted. */
export function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<Result> {
  const { signal, timeoutMs = DEFAULT_TIMEOUT_MS, what = program } = options;
  const aborted = (): DeriveError => new DeriveError(`${what} was cancelled.`, { cause: signal?.reason });
  if (signal?.aborted) return Promise.reject(aborted());

  return new Promise((resolve, reject) => {
    // A session of its own has no terminal to prompt on, and can be killed along with ssh and other children.
    const child = spawn(program, args, { env: environment(options.env), detached: process.platform !== 'win32' });
    const stdout: Buffer[] = [];
    let stderr = '';
    let stopping = false;

    const kill = (name: NodeJS.Signals): void => {
      try {
        if (child.pid) process.kill(-child.pid, name);
      } catch {
        child.kill(name);
      }
    };
    const release = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
    };
    const stop = (error: DeriveError): void => {
      stopping = true;
      release();
      kill('SIGTERM');
      setTimeout(() => {
        kill('SIGKILL');
        for (const stream of child.stdio) stream?.destroy();
        reject(error);
      }, GRACE_MS);
    };
    const onAbort = (): void => stop(aborted());
    const timer = setTimeout(() => {
      const remedy = 'check the network and the git host, or raise the time-out';
      stop(new DeriveError(`${what} did not finish in ${timeoutMs / 1000} s and was killed; ${remedy}.`));
    }, timeoutMs);
    signal?.addEventListener('abort', onAbort);

    child.on('error', (cause) => {
      release();
      const reason = codeOf(cause) === 'ENOENT' ? 'it is not on PATH; install it' : messageOf(cause);
      // Node's own error lists the arguments, which hold no credential.
      reject(new DeriveError(`Cannot run ${program}: ${reason}.`, { cause }));
    });
    child.on('close', (status, killedBy) => {
      if (stopping) return;
      release();
      if (killedBy) stderr += `\n${program} was ended by ${killedBy}`;
      resolve({
        ok: status === 0,
        stdout: Buffer.concat(stdout).toString(),
        stderr: redactCredentials(stderr, options.secrets),
      });
    });
    child.stdout.on('data', options.onOutput ?? ((chunk: Buffer) => stdout.push(chunk)));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR)));
    // A program that fails stops reading, and its exit status says more than EPIPE.
    child.stdin.on('error', () => undefined).end(options.input);
  });
}

/** A program's complaint as one line of bounded length, with nothing in it that a terminal would act on. */
export function wordsOf(stderr: string): string {
  const words = stderr
    .split(/[\r\n]+/)
    .filter(
      (line) =>
        !/^(hint:|@@@|warning: (filtering|die)|fast-import: dumping|error: failed to push some refs)/.test(line),
    )
    .map((line) => line.replace(/\p{Cc}(\[[\d;]*[a-z])?/giu, ' ').replace(/^((remote|fatal|error): *)+/, ''))
    .join(' ')
    .replace(/\s+/g, ' ')
    .replace(/[. ]+$|^ /g, '');
  return words.length > 1500 ? `${words.slice(0, 1500)}...` : words;
}

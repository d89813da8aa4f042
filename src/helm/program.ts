// Runs `helm template`, and remembers what it printed.
import { Semaphore } from 'async-mutex';
import { execFile, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../errors';

export interface Command {
  readonly program: string;
  /** The last is the chart. */
  readonly args: readonly string[];
  /** As YAML. They go to standard input. */
  readonly values?: string;
}

/** What Helm printed, or why it failed. */
export type Printed = string | Error;

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
/** In characters, of all that is remembered. */
const MAX_REMEMBERED = 32 * 1024 * 1024;
/** Each takes about 50 MB. */
const processes = new Semaphore(4);
/** A process that takes longer probably waits for a registry, and gives its place to the next. */
const STALL_MS = 3000;
/** With these the chart reads the cluster, and may print something else at any time. */
const ASKS_CLUSTER = /^--(validate|dry-run=server)/;

/** The least recently used first. */
const remembered = new Map<string, string>();
let rememberedLength = 0;
const running = new Map<string, Promise<Printed>>();

/** Changes with the command and with the local files that it names. Each `take` of one command is rendered anew. */
export function keyOf(command: Command, take: number): string {
  const { args } = command;
  const named = args.slice(0, -1).flatMap((arg) => arg.split(/[=,]/));
  const files = [versionOf(String(args.at(-1)), true), named.map((path) => /\.\w+$|\//.test(path) && versionOf(path))];
  return hash('sha256', JSON.stringify([command, take, files]));
}

function versionOf(path: string, isTree = false): unknown {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return stats && [stats.ino, stats.size, stats.ctimeMs];
    return isTree && readdirSync(path).map((name) => [name, versionOf(join(path, name), true)]);
  } catch (error) {
    // Helm says what is wrong, if this was meant as a path.
    return codeOf(error);
  }
}

export function outputOf(printed: Printed): string {
  if (typeof printed === 'string') return printed;
  // A new one, so that its stack has the generator's line.
  throw new Error(printed.message);
}

export function recall(key: string): string | undefined {
  const text = remembered.get(key);
  if (text === undefined) return undefined;
  remembered.delete(key);
  remembered.set(key, text);
  return text;
}

/** Those who ask for one key at the same time share a process. */
export function render(key: string, command: Command, timeoutMs: number): Promise<Printed> {
  const printed = running.get(key) ?? inTurn(key, command, timeoutMs).finally(() => running.delete(key));
  running.set(key, printed);
  return printed;
}

async function inTurn(key: string, command: Command, timeoutMs: number): Promise<Printed> {
  const [, release] = await processes.acquire();
  const stall = setTimeout(release, STALL_MS);
  const printed = await new Promise<Printed>((resolve) => {
    const helm = execFile(command.program, command.args, optionsFor(timeoutMs), (error, stdout, stderr) =>
      resolve(error ? failure(command, error.killed && !error.code ? 'ETIMEDOUT' : error.code, stderr) : stdout),
    );
    // It may end without reading.
    helm.stdin?.on('error', () => undefined).end(command.values);
  }).catch((error: unknown) => failure(command, codeOf(error), ''));
  clearTimeout(stall);
  release();
  return remember(key, command, printed);
}

/** Nothing else runs meanwhile. */
export function renderNow(key: string, command: Command, timeoutMs = 0): Printed {
  const options = { ...optionsFor(timeoutMs), input: command.values };
  const { error, status, stdout, stderr } = spawnSync(command.program, command.args, options);
  return remember(key, command, status === 0 ? stdout : failure(command, codeOf(error) ?? status, stderr));
}

function optionsFor(timeout: number): { encoding: 'utf8'; killSignal: 'SIGKILL'; timeout: number; maxBuffer: number } {
  return { encoding: 'utf8', killSignal: 'SIGKILL', timeout, maxBuffer: MAX_OUTPUT_BYTES };
}

function failure({ program, args }: Command, code: unknown, stderr: string | null): Error {
  const chart = String(args.at(-1));
  if (code === 'ENOENT') return new Error(`${program} was not found; install it, or set helmExecutable`);
  if (code === 'ETIMEDOUT')
    return new Error(
      `${program} did not render ${chart} in time; keep the chart in the image, or raise --generator-timeout`,
    );
  return new Error(stderr?.trim() || `${program} failed on ${chart} (${String(code)})`);
}

function remember(key: string, { args }: Command, printed: Printed): Printed {
  if (typeof printed !== 'string' || remembered.has(key) || args.some((arg) => ASKS_CLUSTER.test(arg))) return printed;
  remembered.set(key, printed);
  rememberedLength += key.length + printed.length;
  for (const [oldest, { length }] of remembered) {
    if (rememberedLength <= MAX_REMEMBERED) break;
    remembered.delete(oldest);
    rememberedLength -= oldest.length + length;
  }
  return printed;
}

import { spawn, type ChildProcess } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { basename, join } from 'node:path';
import { eventually } from './eventually';
import { tempDir } from './temp';

/** Runs the program beside a watcher that kills their process group when our end of pipe 3 closes. */
const TETHER = '(read _ <&3; kill -9 0) & exec "$0" "$@" 3<&-';

/** A server in the background. It ends with all its children on `stop()`, or when this process ends in any way. */
export class Daemon {
  private readonly logFile = join(tempDir(), 'log');
  private readonly child: ChildProcess;
  private readonly ended: Promise<unknown>;
  private running = true;

  constructor(
    private readonly path: string,
    args: readonly string[],
    env: NodeJS.ProcessEnv = {},
  ) {
    const log = openSync(this.logFile, 'w');
    this.child = spawn('/bin/sh', ['-c', TETHER, path, ...args], {
      detached: true,
      // Every start of Node would parse these, and no server of a test is signed by one.
      env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env },
      stdio: ['ignore', log, log, 'pipe'],
    });
    closeSync(log);
    this.child.once('exit', () => {
      this.running = false;
      this.tether.destroy();
    });
    this.ended = new Promise((resolve) => this.child.once('exit', resolve));
    this.child.unref();
    this.tether.unref();
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** What it has written to standard output and standard error. */
  log(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  /** Waits as `eventually` does, but gives up as soon as the program ends, and shows its log. */
  async until(ready: () => unknown): Promise<void> {
    let cause: unknown;
    try {
      await eventually(() => !this.running || ready(), { intervalMs: 50 });
      if (this.running) return;
    } catch (error) {
      cause = error;
    }
    const what = this.running ? 'did not become ready' : 'ended';
    throw new Error(`${basename(this.path)} ${what}:\n${this.log().slice(-3000)}`, { cause });
  }

  async stop(): Promise<void> {
    this.child.ref();
    this.tether.destroy();
    await this.ended;
  }

  private get tether(): Socket {
    return this.child.stdio[3] as Socket;
  }
}

const handedOut = new Set<number>();

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it before its server does. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const free = await new Promise<boolean>((resolve) => {
      const server = createServer().once('error', () => resolve(false));
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
    });
    if (free) return port;
  }
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1').once('error', () => resolve(false));
    socket.once('connect', () => {
      socket.destroy();
      resolve(true);
    });
  });
}

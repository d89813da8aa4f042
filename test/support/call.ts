// Calls commands in a process that has the program loaded already, which costs a fraction of a start.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Mutex } from 'async-mutex';
import { cleanEnv, type CliOptions, type CliResult } from './cli';
import { tempDir } from './temp';

const turns = new Mutex();
let callee: ChildProcess | undefined;
globalThis.afterAll?.(async () => {
  if (callee?.kill('SIGKILL')) await once(callee, 'close');
});

/**
 * As `cli`, but the commands of a test file take turns in one process, with no supervisor. So use `cli` for a command
 * that waits for the test or crashes, and to show that a Secret is masked: this process remembers earlier values.
 */
export function call(args: readonly string[], options: Pick<CliOptions, 'cwd' | 'env'> = {}): Promise<CliResult> {
  const request = { args, cwd: options.cwd ?? tempDir(), env: cleanEnv(options.env) };
  return turns.runExclusive(
    () =>
      new Promise((resolve, reject) => {
        if (!callee?.connected) callee = fork(join(__dirname, 'callee.cjs'), { execArgv: [], env: cleanEnv() });
        callee
          .removeAllListeners('message')
          .removeAllListeners('exit')
          .once('message', (result) => resolve(result as CliResult))
          .once('exit', (status, signal) => reject(new Error(`"${args.join(' ')}" ended with ${signal ?? status}`)))
          .send(request);
      }),
  );
}

// How a process of ours ends, and what becomes of an error that nothing catches.
import { containment } from '../containment/worker';
import { codeOf, DeriveError } from '../errors';
import { redact } from '../kube/secrets/redact';
import { printable } from '../report/text';
import { userFrame } from '../stack';
import { Exit } from './exit';

export function runToExit(main: () => Promise<void>): void {
  // A reader that has seen enough, such as head, is no failure.
  process.stdout.on('error', (error) => codeOf(error) === 'EPIPE' || fail(error));
  process.on('unhandledRejection', (error) => onStray(error, 'a promise from', 'was rejected, and nothing awaits it'));
  process.on('uncaughtException', (error) => onStray(error, 'an error from', 'was thrown, and nothing catches it'));
  // Node would warn of a promise that is awaited late, which has been reported by then.
  process.on('rejectionHandled', () => undefined);
  void main().catch(fail).then(exit);
}

function onStray(error: unknown, subject: string, predicate: string): void {
  if (containment()?.blame(error)) return;
  // User code outside any hook, such as the config's. The message is left out, since it may quote a credential.
  const place = userFrame(error);
  if (place !== undefined)
    return void process.stderr.write(`${printable(`warning: ${subject} ${place} ${predicate}`)}\n`);
  fail(error);
  process.exit();
}

function fail(error: unknown): void {
  const stack = String((Object(error) as { stack?: unknown }).stack ?? error);
  const lines =
    error instanceof DeriveError
      ? [redact(`error: ${error.message}`)]
      : redact(`unexpected error: ${stack}`).split('\n');
  process.stderr.write(`${lines.map(printable).join('\n')}\n`);
  process.exitCode = Exit.nothingWritten;
}

/** A generator that timed out may have left a timer or a socket behind. */
function exit(): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

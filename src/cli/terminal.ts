// What commands print with. Results go to standard output, and everything else to standard error.
import { styleText } from 'node:util';
import { redact } from '../kube/secrets/redact';
import type { Log, LogFields } from '../log';
import { printable, printableJson, unpainted, type Paint } from '../report/text';

/** Colours on a terminal, unless NO_COLOR says otherwise. */
export const paint: Paint =
  process.stdout.isTTY && process.stdout.hasColors() ? (colour, text) => styleText(colour, text) : unpainted;

/** The lines must be printable already. */
export function print(lines: readonly string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
}

export function printJson(value: unknown): void {
  print([printableJson(value, 2)]);
}

const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
type Level = (typeof LEVELS)[number];

/** One masked line for each entry: JSON on standard output, or text on standard error. */
export function createLog(least: Level, format: 'json' | 'text' = 'text'): Log {
  const at = (level: Level): Log[Level] => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(least)) return () => undefined;
    return (said, given = {}) => {
      const [message, fields] = [redact(said), maskedFields(given)];
      const time = new Date().toISOString();
      if (format === 'json') print([printableJson({ time, level, message, ...fields })]);
      else process.stderr.write(`${printable(`${time} ${level.padEnd(5)} ${message}${pairs(fields)}`)}\n`);
    };
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function maskedFields(fields: LogFields): LogFields {
  return Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [key, typeof value === 'string' ? redact(value) : value]),
  );
}

function pairs(fields: LogFields): string {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ` ${key}=${/[\s"=]/.test(String(value)) ? JSON.stringify(value) : value}`)
    .join('');
}

const PROGRESS_AFTER_MS = 500;
const PROGRESS_EVERY_MS = 100;
const CLEAR_LINE = '\r\u001b[K';

/** Shows how far a long run is, on a terminal only. */
export function progress(what: string): ((done: number, total: number) => void) | undefined {
  if (!process.stderr.isTTY) return undefined;
  let nextMs = PROGRESS_AFTER_MS;
  return (done, total) => {
    if (done < total && performance.now() < nextMs) return;
    nextMs = performance.now() + PROGRESS_EVERY_MS;
    process.stderr.write(done < total ? `${CLEAR_LINE}${what} ${done} of ${total}` : CLEAR_LINE);
  };
}

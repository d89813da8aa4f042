// Timing, and the table that the benchmarks print.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../test/support/temp';

export function quantile(samples: readonly number[], q: number): number {
  return samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(q * samples.length) - 1)] ?? NaN;
}

export const median = (samples: readonly number[]): number => quantile(samples, 0.5);

export async function timed(work: () => unknown): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export interface Run {
  readonly ms: number;
  readonly peakMb: number;
}

/** Runs Node to its end, and fails unless it exits with 0. */
export function node(args: readonly string[]): Run {
  const dir = tempDir({
    'peak.cjs': `process.on('exit', () => require('fs').appendFileSync(__dirname + '/peak', process.resourceUsage().maxRSS + ' '));`,
  });
  const started = performance.now();
  const all = ['--require', join(dir, 'peak.cjs'), ...args];
  const { status, stdout, stderr } = spawnSync(process.execPath, all, {
    cwd: dir,
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  const ms = performance.now() - started;
  if (status !== 0) throw new Error(`node ${args.join(' ')} exited with ${status}:\n${stdout.slice(-2000)}${stderr}`);
  return { ms, peakMb: totalMb(readFileSync(join(dir, 'peak'), 'utf8')) };
}

/** Of a running process, by default with its children. Pages that they share count for each. */
export function residentMb(pid: number | undefined, alone?: 'alone'): number {
  const which = ['-p', String(pid), ...(alone ? [] : ['--ppid', String(pid)])];
  return totalMb(spawnSync('ps', ['-o', 'rss=', ...which], { encoding: 'utf8' }).stdout);
}

/** Of a running process and its children, without the pages of files, such as Node's program. */
export function privateMb(pid: number | undefined): number {
  const { stdout } = spawnSync('ps', ['-o', 'pid=', '-p', String(pid), '--ppid', String(pid)], { encoding: 'utf8' });
  const statuses = stdout.match(/\d+/g)?.map((each) => readFileSync(`/proc/${each}/status`, 'utf8')) ?? [];
  return totalMb(statuses.map((status) => /^RssAnon:\s*(\d+)/m.exec(status)?.[1]).join(' '));
}

function totalMb(kilobytes: string): number {
  return kilobytes.split(/\s+/).reduce((sum, each) => sum + Number(each), 0) / 1024;
}

function shown(value: number, unit: string): string {
  return unit === 'ms' && value >= 1000 ? `${(value / 1000).toFixed(2)} s` : `${value.toFixed(0)} ${unit}`;
}

export function row(work: string, ours: string, baseline = '', ratio = ''): void {
  console.log(`| ${[work, ours, baseline, ratio].join(' | ')} |`);
}

export function heading(): void {
  row('Work', 'Ours', 'Baseline', 'Ratio (spread)');
  row('---', '---', '---', '---');
}

interface Comparison {
  /** Taken in turns, so that the two samples at one index met the same load. */
  readonly ours: readonly number[];
  readonly baseline: readonly number[];
  /** @default the median */
  readonly q?: number;
  /** @default 'ms' */
  readonly unit?: string;
}

/** The spread is that of the pairs' own ratios: all of them for a few runs, and the middle 80% for many. */
export function compare(work: string, { ours, baseline, q = 0.5, unit = 'ms' }: Comparison): void {
  const [a, b] = [quantile(ours, q), quantile(baseline, q)];
  const ratios = ours.map((sample, i) => sample / Number(baseline[i]));
  const tail = ratios.length > 10 ? 0.1 : 0;
  const hasSpread = q === 0.5 && ratios.length > 1;
  const spread = hasSpread ? ` (${quantile(ratios, tail).toFixed(2)} to ${quantile(ratios, 1 - tail).toFixed(2)})` : '';
  row(work, shown(a, unit), shown(b, unit), `${(a / b).toFixed(2)}${spread}`);
}

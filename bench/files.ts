// Whole processes on files, with all five generators loaded.
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CLI } from '../test/support/cli';
import { tempDir } from '../test/support/temp';
import { dumpOf, type Shape } from './dump';
import { compare, node, row, type Run } from './measure';
import { cpiConfigWithCluster, egress, gatewayClass, router, strategy, times, type Source } from './objects';

const RUNS = 5;

export const synth = (input: string, out: string, ...flags: string[]): Run =>
  node([CLI, 'synth', '--from', input, '--out', out, '--plaintext-secrets', ...flags]);

/** Identifies every file and its last write. */
function stamps(dir: string): string[] {
  const files = readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.yaml'));
  return files.map((path) => statSync(join(dir, path))).map(({ ino, mtimeMs }) => `${ino} ${mtimeMs}`);
}

/** Runs something that fills a new directory, and checks that it did all of the work. */
export function filling<T>(count: number, work: (out: string) => T): T {
  const out = join(tempDir(), 'dist');
  const result = work(out);
  const { length } = stamps(out);
  if (length !== count) throw new Error(`${length} files were written in place of ${count}`);
  rmSync(out, { recursive: true });
  return result;
}

/** The times of `synth` and of plain cdk8s, in turns, on objects that give `count` files. */
export function coldRuns(
  objects: readonly Source[],
  count: number,
  runs = RUNS,
  shape: Shape = 'stream',
): Record<'ours' | 'baseline', number[]> {
  const input = dumpOf(objects, shape);
  const pairs = times(runs, () => ({
    ours: filling(count, (out) => synth(input, out).ms),
    plain: filling(count, (out) => node([join(__dirname, 'plain-cdk8s.mjs'), input, out]).ms),
  }));
  return { ours: pairs.map((pair) => pair.ours), baseline: pairs.map((pair) => pair.plain) };
}

function againstPlain(title: string, objects: readonly Source[], runs?: number, shape?: Shape): void {
  compare(`Cold, 10,000 ${title}, against plain cdk8s`, coldRuns(objects, 10_000, runs, shape));
}

export function cold(): void {
  for (const shape of ['stream', 'List'] as const)
    againstPlain(`NetworkEgresses as a ${shape}`, [router, ...times(10_000, egress)], RUNS, shape);
}

export function others(): void {
  againstPlain('Strategies', times(10_000, strategy), 3);
  againstPlain('KubevipCPIConfigs (in clear)', times(10_000, cpiConfigWithCluster).flat(), 3);
  againstPlain('GatewayClasses', times(10_000, gatewayClass), 3);
}

export function warm(): void {
  const input = dumpOf([router, ...times(10_000, egress)]);
  const pairs = times(RUNS, () =>
    filling(10_000, (out) => {
      const first = synth(input, out).ms;
      const before = new Set(stamps(out));
      const second = synth(input, out).ms;
      return { first, second, rewritten: stamps(out).filter((stamp) => !before.has(stamp)).length };
    }),
  );
  const [ours, baseline] = [pairs.map(({ second }) => second), pairs.map(({ first }) => first)];
  compare('Again with nothing changed, against the cold run', { ours, baseline });
  const rewritten = Math.max(...pairs.map((pair) => pair.rewritten));
  row('Files that it rewrote', `${rewritten}`);
}

export function scale(): void {
  const inputs = [100_000, 10_000].map((count) => ({ count, input: dumpOf([router, ...times(count, egress)]) }));
  const pairs = times(3, () => inputs.map(({ count, input }) => filling(count, (out) => synth(input, out))));
  const column = (i: number, field: keyof Run): number[] => pairs.map((pair) => Number(pair[i]?.[field]));
  compare('100,000 sources against 10,000: time', { ours: column(0, 'ms'), baseline: column(1, 'ms') });
  compare('The same: peak memory', {
    ours: column(0, 'peakMb'),
    baseline: column(1, 'peakMb'),
    unit: 'MB',
  });
}

export function help(): void {
  const pairs = times(30, () => ({ ours: node([CLI, '--help']).ms, bare: node(['-e', '0']).ms }));
  const [ours, baseline] = [pairs.map((pair) => pair.ours), pairs.map(({ bare }) => bare)];
  compare('`--help`, against `node -e 0`', { ours, baseline });
}

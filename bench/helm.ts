// A Helm chart for each source, whose cost is in the helm processes.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { CLI, ROOT } from '../test/support/cli';
import { pathWith } from '../test/support/programs';
import { tempDir } from '../test/support/temp';
import { countCpu } from './cpu';
import { compare, node, timed } from './measure';
import { namespaceOf, times } from './objects';

const EXAMPLE = join(ROOT, 'examples/helm-release');
const SOURCES = 500;
const RUNS = 3;

interface Cost {
  readonly ms: number;
  readonly cpuMs: number;
}

async function costOf(work: () => unknown): Promise<Cost> {
  const used = countCpu(process.pid);
  const ms = await timed(work);
  const { ownMs, programsMs } = used();
  return { ms, cpuMs: ownMs + programsMs };
}

/** Each call of the result runs `synth` on one output directory. */
function synthOf(sources: number): () => Promise<Cost> {
  const cache = (i: number) => ({
    apiVersion: 'example.com/v1',
    kind: 'Cache',
    metadata: { name: `cache-${i}`, namespace: namespaceOf(i) },
  });
  const items = [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'other' } }, ...times(sources, cache)];
  const dir = tempDir({ 'in.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
  const files = ['--from', join(dir, 'in.json'), '--out', join(dir, 'dist'), '--plaintext-secrets'];
  return () => costOf(() => node([CLI, 'synth', '--config', join(EXAMPLE, 'cdk8s-derive.config.ts'), ...files]));
}

/** Ours are net of a run with no source. They render several charts at a time, so the CPU time is the fairer figure. */
export async function helm(): Promise<void> {
  process.env.PATH = pathWith('helm');
  const render = (i: number) => execFileSync('helm', ['template', `cache-${i}`, join(EXAMPLE, 'chart')]);
  const runs: Record<'startUp' | 'cold' | 'again' | 'bare', Cost>[] = [];
  for (let i = 0; i < RUNS; i++) {
    const synth = synthOf(SOURCES);
    const [startUp, cold] = [await synthOf(0)(), await synth()];
    runs.push({ startUp, cold, bare: await costOf(() => times(SOURCES, render)), again: await synth() });
  }
  const row = (work: string, run: 'cold' | 'again', of: keyof Cost) =>
    compare(work, {
      ours: runs.map((each) => each[run][of] - each.startUp[of]),
      baseline: runs.map(({ bare }) => bare[of]),
    });
  row(`${SOURCES} sources with a Helm chart, against ${SOURCES} \`helm template\``, 'cold', 'ms');
  row('The same: CPU time', 'cold', 'cpuMs');
  row('The same after a restart', 'again', 'ms');
  row('The same: CPU time', 'again', 'cpuMs');
}

// What users write, and each command on it, against the release.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../src/secrets/encryption';
import { CLI, ROOT } from '../test/support/cli';
import { tempDir } from '../test/support/temp';
import { dumpOf } from './dump';
import { filling } from './files';
import { compare, node, type Run } from './measure';
import { app, times } from './objects';
import { releasedProgram } from './released';

const RUNS = 5;
const COUNT = 1000;
const FILES_PER_APP = 3;

/** The config of a project that has been installed, and so keeps it compiled. */
export function appConfig(): string {
  const config = readFileSync(join(__dirname, 'app.config.ts'), 'utf8');
  const project = tempDir({ 'cdk8s-derive.config.ts': config, 'node_modules/.keep': '' });
  symlinkSync(join(ROOT, 'node_modules/zod'), join(project, 'node_modules/zod'));
  return join(project, 'cdk8s-derive.config.ts');
}

export async function apps(): Promise<void> {
  const key = ['--age-key-file', join(tempDir({ key: (await generateAgeKey()).identity }), 'key')];
  const [config, many, one] = [appConfig(), dumpOf(times(COUNT, app), 'stream'), dumpOf([app(0)], 'stream')];
  const commandsOf = (program: string): Record<string, Run> => {
    const run = (input: string, out: string, ...command: string[]): Run =>
      node([program, ...command, '--config', config, '--from', input, '--out', out, ...key]);
    return {
      ...filling(COUNT * FILES_PER_APP, (out) => ({
        'Cold `synth` of 1,000 Apps': run(many, out, 'synth'),
        'The same with nothing changed': run(many, out, 'synth'),
        '`diff` of them': run(many, out, 'diff'),
        '`status` of them': run(many, out, 'status'),
        '`explain` of one of their objects': run(many, out, 'explain', 'deployment/team-5/app-500'),
        '`decrypt` of them': node([program, 'decrypt', out, ...key]),
      })),
      '`synth` of one App': filling(FILES_PER_APP, (out) => run(one, out, 'synth')),
    };
  };
  const pairs = times(RUNS, () => ({ ours: commandsOf(CLI), baseline: commandsOf(releasedProgram()) }));
  const figures = (work: string, field: keyof Run): Record<'ours' | 'baseline', number[]> => ({
    ours: pairs.map(({ ours }) => Number(ours[work]?.[field])),
    baseline: pairs.map(({ baseline }) => Number(baseline[work]?.[field])),
  });
  const works = Object.keys(pairs[0]?.ours ?? {});
  for (const work of works) compare(`${work}, against the release`, figures(work, 'ms'));
  compare('Peak memory of the cold `synth`', { ...figures(String(works[0]), 'peakMb'), unit: 'MB' });
}

import { resolve } from 'node:path';
import type { Command } from 'commander';
import { rowLines, rows, type Row } from '../../report/rows';
import { printable } from '../../report/text';
import { init } from '../../scaffold/init';
import { addExamples, JSON_FLAG } from '../options';
import { paint, print, printJson } from '../terminal';

interface Flags {
  readonly fromCrd?: string;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Scaffolds a project: a config, a generator, a fixture, a test with its snapshot, and a Dockerfile. In an ' +
        'existing package it adds what is missing, for npm, pnpm or yarn, and for jest or vitest. It asks nothing.',
    )
    .argument('[dir]', 'the folder of the project', '.')
    .option('--from-crd <file>', 'make types and a fixture for each CRD in a file, and a generator for the first')
    .option(...JSON_FLAG);
  addExamples(command, ['init my-generators', 'init --from-crd crds/database.yaml']);

  command.action(async (dir: string, { fromCrd, json }: Flags) => {
    const scaffold = await init(dir, fromCrd);
    if (json) return printJson(scaffold);

    const files = scaffold.files.flatMap(({ action, path }): Row[] => (action === 'unchanged' ? [] : [[action, path]]));
    const enter = resolve(dir) === resolve() ? [] : [`cd ${/^[\w./-]+$/.test(dir) ? dir : JSON.stringify(dir)}`];
    print([
      ...rowLines([...files, ...rows('note', scaffold.notes)], paint),
      '',
      'Next:',
      ...[...enter, ...scaffold.next].map((step) => `  ${printable(step)}`),
    ]);
  });
}

import type { Command } from 'commander';
import { needsAttention, type Round } from '../../engine';
import type { OutputFiles } from '../../output/destination';
import { reportOf } from '../../report/report';
import { summary } from '../../report/summary';
import { printable } from '../../report/text';
import { deliver, receiptOf } from '../../run/deliver';
import { withDestination } from '../../run/destination';
import { openEncryption, withInput } from '../../run/input';
import { plannerFor } from '../../run/rehearsal';
import { Exit } from '../exit';
import { addExamples, addOptions, ALLOW_DELETES_FLAG, JSON_FLAG } from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags {
  readonly check?: boolean;
  readonly allowDeletes?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Reads files, or else the cluster, and brings the output directory up to date. It never writes to the cluster.',
    )
    .option('--check', 'write nothing, and exit with 1 if the directory is out of date')
    .option(...ALLOW_DELETES_FLAG)
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, ['files', 'directory', 'cluster', 'output', 'secrets']);
  addExamples(command, [
    'synth --from resources/ --out dist',
    'synth --context prod --age-key-file age.key',
    'synth --from resources/ --check',
  ]);

  command.action(async ({ check, allowDeletes, json }: Flags) => {
    // The cdk8s CLI names the directory, and has emptied it by now.
    const { CDK8S_OUTDIR: emptied } = process.env;
    if (emptied) await (await import('../../git/restore.js')).restoreCommitted(emptied);
    const options = { ...(await readOptions()), ...(emptied && { out: emptied }) };
    const log = createLog('warn');
    const encryption = await openEncryption(options, log);

    await withInput(options, log, (input) =>
      withDestination(options, { log }, async (open) => {
        const planner = plannerFor({ options, input, encryption });
        const plan = (files: OutputFiles): Promise<Round> =>
          planner.round(files, { now: new Date(), allowDeletes, onProgress: progress('Synthesizing') });
        await open.destination.refresh();
        const round = await (check ? plan(open.destination.files) : deliver(open, plan));

        const differs = round.changes.length > 0;
        const report = reportOf(round, input);
        const conclusion = !differs
          ? 'is up to date'
          : check
            ? 'is out of date; run synth without --check'
            : 'is written';
        if (json) printJson({ ...receiptOf(open, differs && !check), ...report });
        else print([...summary(report, paint), printable(`${options.out} ${conclusion}.`)]);
        process.exitCode = check && differs ? Exit.differs : needsAttention(round) ? Exit.needsAttention : Exit.done;
      }),
    );
  });
}

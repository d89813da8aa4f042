import type { Command } from 'commander';
import { needsAttention } from '../../engine';
import { reportOf } from '../../report/report';
import { isProblem, statusLines, type StatusView } from '../../report/status';
import { withOverlaid } from '../../review/overlaid';
import { sourceStatuses } from '../../review/source-status';
import { Exit } from '../exit';
import { addExamples, addOptions, JSON_FLAG, overlayOption, REVIEW_GROUPS } from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags extends StatusView {
  readonly overlay?: readonly string[];
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('Says how every source and part stands, with the problems first. It writes nothing.')
    .option(
      '--problems',
      'show only what has failed, waits, is unhealthy, paused, pinned, held or overdue, or has a warning',
    )
    .option('--all', 'give each source and part a row, also where many are alike')
    .addOption(overlayOption())
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, REVIEW_GROUPS);
  addExamples(command, [
    'status --repo git@example.com:platform/derived.git --problems',
    'status --from resources/ --json',
    'status --overlay apps/ --repo git@example.com:platform/derived.git',
  ]);

  command.action(async ({ json, overlay, ...view }: Flags) => {
    const context = { log: createLog('warn'), onProgress: progress('Synthesizing'), paths: overlay };
    await withOverlaid(await readOptions(), context, async (review) => {
      const sources = (await sourceStatuses(review)).map(({ status }) => status);
      const report = reportOf(review.round, review.input);
      const listed = view.problems ? sources.filter(isProblem) : sources;
      if (json) printJson({ output: review.open.destination.location, ...report, sources: listed });
      else print(statusLines(sources, report, paint, view));
      const isTroubled =
        needsAttention(review.round) ||
        sources.some(({ overdue, state }) => overdue || state === 'unhealthy' || state === 'failed');
      process.exitCode = isTroubled ? Exit.needsAttention : Exit.done;
    });
  });
}

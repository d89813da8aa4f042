import type { Command } from 'commander';
import { needsAttention } from '../../engine';
import { DeriveError } from '../../errors';
import { silentLog } from '../../log';
import { reportOf } from '../../report/report';
import { summary } from '../../report/summary';
import { printable } from '../../report/text';
import { ApplierReader } from '../../run/applier';
import { deliveredTo, deliverRound, receiptOf } from '../../run/deliver';
import { withDestination } from '../../run/destination';
import { engineFor, openEncryption, withInput } from '../../run/input';
import { ClusterWriter } from '../../writeback/cluster-writer';
import { Exit } from '../exit';
import { addExamples, addOptions, ALLOW_DELETES_FLAG, JSON_FLAG } from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags {
  readonly allowDeletes?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Runs one round: reads the cluster, commits, pushes, carries out the patches that have been applied, and writes status.',
    )
    .option(...ALLOW_DELETES_FLAG)
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, [
    'repository',
    'cluster',
    'applier',
    'units',
    'shard',
    'writes',
    'output',
    'secrets',
  ]);
  addExamples(command, [
    'sync --repo git@example.com:platform/derived.git --path clusters/prod',
    'sync --repo https://github.com/platform/derived.git --pull-request',
  ]);

  command.action(async ({ allowDeletes, json }: Flags) => {
    const options = await readOptions();
    if (options.repo === undefined)
      throw new DeriveError('sync needs a repository; pass --repo URL, or use synth for a directory');
    const log = createLog('warn');
    const encryption = await openEncryption(options, log);

    await withDestination(options, { log }, async (open) => {
      // Git is read first. What is in it then cannot be newer than our view of the cluster.
      await open.destination.refresh();
      await withInput(options, log, async (input, client) => {
        const engine = engineFor(options, input, encryption);
        const applier = await ApplierReader.open(options, open, client, log);
        let attempts = 0;
        const round = await deliverRound(open, async (files) => {
          // Somebody else has pushed first. No watch runs here, so all that we know of the cluster is older than that.
          if (++attempts > 1) await input.catchUp?.();
          return engine.round(files, {
            now: new Date(),
            allowDeletes,
            merged: open.destination.merged,
            proposedReverts: open.requests?.proposedReverts,
            feedback: await applier?.feedback(),
            onProgress: progress('Synthesizing'),
          });
        });

        const [problems, warnings] = [[...round.problems], [...round.warnings]];
        if (client && !options.readOnly) {
          const context = { client, store: input.store, targets: input.targets, log: silentLog, hooks: engine.hooks };
          const writer = new ClusterWriter(context, options.writeRate);
          writer.offerPatches(engine.targetPatches(round));
          const states = await engine.states(round);
          writer.offer(round, states);
          await writer.idle();
          const unwritten = states.flatMap(({ source, statusError }) =>
            statusError ? `${source.name} gets no status from ${source.generator.name}: ${statusError}` : [],
          );
          problems.push(...[...writer.problems, ...unwritten].sort());
          warnings.push(...writer.warnings.sort());
        }

        const result = { ...round, problems, warnings };
        const report = reportOf(result, input);
        const receipt = receiptOf(open, round.changes.length > 0);
        const conclusion = receipt.written || open.requests ? deliveredTo(open) : `${receipt.output} is up to date.`;
        if (json) printJson({ ...receipt, ...report });
        else print([...summary(report, paint), printable(conclusion)]);
        process.exitCode = needsAttention(result) ? Exit.needsAttention : Exit.done;
      });
    });
  });
}

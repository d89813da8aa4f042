import { InvalidArgumentError, Option, type Command } from 'commander';
import { duration } from '../../config/options';
import { DeriveError, messageOf } from '../../errors';
import { release, type ReleasePlan, type ReleaseResult } from '../../maintenance/release';
import { textRows } from '../../report/attention';
import { atMost, rowLines, rows, type Row } from '../../report/rows';
import { counted, printable } from '../../report/text';
import { deliveredTo, receiptOf } from '../../run/deliver';
import { withDestination } from '../../run/destination';
import { Exit } from '../exit';
import { addExamples, addOptions, DRY_RUN_FLAG, JSON_FLAG } from '../options';
import { createLog, paint, print, printJson } from '../terminal';

interface Flags {
  readonly all?: boolean;
  readonly handOver?: boolean;
  readonly remove?: boolean;
  readonly keepFinalizer?: readonly string[];
  readonly timeout: number;
  readonly assumeApplied?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

/** The plan has named them all already. */
const MAX_WAITING = 3;
const SIDECAR_WARNING =
  "take the generator out of the sidecar's config, or its next start puts the finalizers and files back";

export function define(command: Command): void {
  command
    .description(
      'Retires generators: takes their finalizers off their sources and their patches off other objects, and takes ' +
        'their files out of git. Only with --hand-over does a deleted source that is in use keep its finalizer. ' +
        'It works from what git records, so a generator need not be loaded. First stop the sidecar, or take the ' +
        'generator out of its config; leave the applier running.',
    )
    .argument('[generator...]', 'the generators to retire')
    .option('--all', 'retire every generator, as before uninstalling')
    .addOption(new Option('--hand-over', 'leave the derived objects live').conflicts('remove'))
    .option('--remove', 'have the applier delete the derived objects')
    .option(
      '--keep-finalizer <name>',
      'leave this finalizer on the sources, for the controller that takes over (repeatable)',
      (name: string, earlier: string[] = []) => [...earlier, name],
    )
    .addOption(
      new Option('--timeout <time>', 'how long to wait for the applier').argParser(timeout).default(300_000, '5m'),
    )
    .option('--assume-applied', 'go on as if target clusters that do not report had applied the last run')
    .option(...DRY_RUN_FLAG)
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, ['repository', 'directory', 'cluster', 'applier', 'output', 'secrets']);
  addExamples(command, [
    'release gateway-class --repo git@example.com:platform/derived.git --dry-run',
    'release network-egress --hand-over --repo git@example.com:platform/derived.git',
    'release --all --remove --out dist --timeout 0',
  ]);

  command.action(async (named: string[], flags: Flags) => {
    const { all = false, dryRun = false, json } = flags;
    if (all === named.length > 0) throw new DeriveError('name the generators to release, or pass --all, but not both');
    const options = await readOptions();
    const log = createLog('warn');
    const show = (lines: string[]): void => print(json ? [] : lines);

    await withDestination(options, { log }, async (open) => {
      const result = await release({
        ...{ options, open, log, named, dryRun },
        disposal: flags.handOver ? 'hand-over' : flags.remove ? 'remove' : undefined,
        kept: flags.keepFinalizer ?? [],
        timeoutMs: flags.timeout,
        assumeApplied: flags.assumeApplied,
        onPlan: (plan) => show([...rowLines(planRows(plan), paint), '']),
        onWait: (count) => show([`Waiting for the applier to apply ${counted(count, 'object')}.`]),
      });
      const url = open.requests?.updateUrl;
      if (url) log.warn('An open pull request may bring released files back; close it', { url });
      const { location } = open.destination;
      const finished = result.waiting.length + result.problems.length === 0;
      if (json) {
        const warnings = [...result.warnings, SIDECAR_WARNING];
        printJson({ ...receiptOf(open, result.written), dryRun, ...result, warnings });
      }
      show([
        ...rowLines(
          [...atMost(MAX_WAITING, rows('waiting', result.waiting)), ...textRows('failed', result.problems)],
          paint,
        ),
        ...(result.written ? [printable(deliveredTo(open))] : []),
        printable(dryRun ? 'Nothing was written, since this is a dry run.' : conclusion(result, location)),
      ]);
      process.exitCode = finished ? Exit.done : Exit.needsAttention;
    });
  });
}

function timeout(text: string): number {
  try {
    return duration(text);
  } catch (error) {
    throw new InvalidArgumentError(`Give ${messageOf(error)}.`);
  }
}

function planRows({ finalizers, keys, handOver, remove, drop, warnings }: ReleasePlan): Row[] {
  const freed = finalizers.map(({ source, finalizer }) => `${source} of ${finalizer}`);
  return [
    ...rows('free', [...freed, ...keys.map(({ target, field }) => `${target} of ${field}`)]),
    ...rows('hand over', handOver),
    ...rows('remove', remove),
    ...rows('drop', drop),
    ...textRows('warning', [...warnings, SIDECAR_WARNING]),
  ];
}

function conclusion({ waiting, problems, remove, drop }: ReleaseResult, location: string): string {
  if (problems.length > 0) return 'Not finished. Mend what failed, and run this again.';
  if (waiting.length > 0) return `Not finished. Once the applier has applied ${location}, run this again.`;
  return remove.length + drop.length > 0 ? 'Done. Keep the applier running until it has applied this.' : 'Done.';
}

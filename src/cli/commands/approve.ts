import type { Command } from 'commander';
import { approve } from '../../control/approve';
import { deliverEdit } from '../../control/edit';
import { gapsIn, type Round } from '../../engine';
import { DeriveError } from '../../errors';
import { reportOf } from '../../report/report';
import { describeRollout } from '../../report/rollouts';
import { heldLines } from '../../report/summary';
import { printable } from '../../report/text';
import { withReview } from '../../review/review';
import { withDestination, type OpenDestination } from '../../run/destination';
import { printEdit, REASON_FLAG, type EditFlags } from '../edit';
import { addExamples, addOptions, JSON_FLAG, REVIEW_GROUPS } from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags extends EditFlags {
  readonly force?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Lets one set of held changes through the next round, once, or a roll-out go on. With no id, it lists what can be approved.',
    )
    .argument('[id]', "the id of the set or roll-out, as status, diff and the sidecar's log show it")
    .option(...REASON_FLAG)
    .option('--force', 'read no input, and so do not check that the set is held')
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, REVIEW_GROUPS);
  addExamples(command, [
    'approve --repo git@example.com:platform/derived.git',
    'approve network-egress-5d41402abc --reason "the shop is closed"',
  ]);

  command.action(async (id: string | undefined, flags: Flags) => {
    const options = await readOptions();
    const log = createLog('warn');
    const record = async (open: OpenDestination, round?: Round): Promise<void> => {
      if (id === undefined) throw new DeriveError('--force needs the id of a set; leave it out to list them');
      const request = {
        id,
        held: round?.held,
        rollouts: round?.rollouts,
        problems: round && gapsIn(round),
        reason: flags.reason,
      };
      printEdit(await deliverEdit(open, (files) => approve(files, request)), open, flags);
    };
    if (flags.force) return withDestination(options, { log }, record);

    await withReview(options, { log, onProgress: progress('Synthesizing') }, ({ open, round, input }) => {
      if (id !== undefined) return record(open, round);
      const { held, rollouts } = reportOf(round, input);
      const [gap] = gapsIn(round);
      if (gap) log.warn(`More may be held, since not all could be planned: ${gap}. Pass the sidecar's flags and key.`);
      if (flags.json)
        return printJson({ output: open.destination.location, held, rollouts, approved: round.control.approved });
      const underWay = (rollouts ?? []).flatMap((each) =>
        each.id ? ['', paint('bold', each.id), printable(`${describeRollout(each)}.`)] : [],
      );
      return print([...(held.length > 0 ? heldLines(held, paint) : ['Nothing is held.']), ...underWay]);
    });
  });
}

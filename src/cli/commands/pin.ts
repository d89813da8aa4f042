import type { Command } from 'commander';
import { deliverEdit } from '../../control/edit';
import type { PinRequest } from '../../control/pin/context';
import { withLive } from '../../control/pin/live';
import { pin, type Past } from '../../control/pin/pin';
import { DeriveError } from '../../errors';
import { unlessNoKey } from '../../output/encryption';
import { recordedOrigin } from '../../output/records/marker';
import { historyOf, type History } from '../../review/history';
import { withDestination } from '../../run/destination';
import { openEncryption } from '../../run/input';
import { printEdit, REASON_FLAG, type EditFlags } from '../edit';
import { addExamples, addOptions, JSON_FLAG } from '../options';
import { createLog } from '../terminal';

interface Flags extends EditFlags, Omit<PinRequest, 'target'> {
  readonly to: string;
}

export function define(command: Command): void {
  command
    .description(
      'Restores the output of a generator or a source, or one object, as it was at a commit, and freezes it until it ' +
        'is resumed. Jobs, data and kept values stay as they are, unless you name that very object.',
    )
    .argument('<target>', 'generator/NAME, or a source or an object as [CLUSTER:]KIND/[NAMESPACE/]NAME or a file')
    .requiredOption('--to <commit>', 'a commit id, a branch, a tag, or such as HEAD~1')
    .option('--keep-secrets', 'leave the Secrets of the generator or the source as they are, which takes no key')
    .option('--without-owner', 'give no owner reference to the object, or to those that return')
    .option(...REASON_FLAG)
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, ['directory', 'repository', 'cluster', 'secrets']);
  addExamples(command, [
    'pin generator/app --to 3f9c2ab~1 --reason "release 42 breaks logins"',
    'pin app/shop/web --to 3f9c2ab',
    'pin shop/service.orders-db.yaml --to HEAD~1 --repo git@example.com:platform/derived.git',
  ]);

  command.action(async (target: string, flags: Flags) => {
    const given = await readOptions();
    // A generator's files are spread over all shards.
    const options = { ...given, settings: { ...given.settings, shard: undefined } };
    const { generators, settings, plaintextSecrets } = options;
    await withDestination(options, { log: createLog('warn') }, async (open) => {
      const history = await historyOf(open);
      if (!history) throw new DeriveError(`${options.out} is in no git checkout, so it has no past; pass --repo`);
      const encryption = await openEncryption(options).catch(unlessNoKey);
      let past: Past | undefined;
      const edit = await deliverEdit(open, (files) =>
        withLive(options, String(recordedOrigin(files)), async (find) => {
          // Only once, since HEAD~1 means another commit after a lost race.
          past ??= await readPast(history, flags.to);
          return pin(files, past, { ...flags, target }, { generators, settings, plaintextSecrets, encryption, find });
        }),
      );
      printEdit(edit, open, flags);
    });
  });
}

async function readPast(history: History, revision: string): Promise<Past> {
  const commit = await history.resolve(revision);
  return { commit, date: await history.dateOf(commit), files: await history.readAt(commit) };
}

import type { Command } from 'commander';
import { DeriveError } from '../../errors';
import { planRekey, type Rekeying } from '../../maintenance/rekey';
import { textRows } from '../../report/attention';
import { rowLines, rows } from '../../report/rows';
import { counted, printable } from '../../report/text';
import { deliver, deliveredTo, receiptOf } from '../../run/deliver';
import { noOutputError, withDestination } from '../../run/destination';
import { openEncryption } from '../../run/input';
import { Exit } from '../exit';
import { addExamples, addOptions, JSON_FLAG } from '../options';
import { createLog, paint, print, printJson } from '../terminal';

interface Flags {
  readonly dropRecipient?: readonly string[];
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Encrypts every generated Secret for the first identity in the key file, each --age-recipient and the keys of ' +
        '--sops-config, without changing its plaintext. Nothing else drops a recipient. It seals the sealed ones for --sealed-secrets-cert. It reads no cluster and runs no generator.',
    )
    .option(
      '--drop-recipient <recipient>',
      'let go of a recipient that the settings leave out, and whose identity is not in the key file (repeatable)',
      (recipient: string, earlier: string[] = []) => [...earlier, recipient],
    )
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, ['directory', 'repository', 'secrets']);
  addExamples(command, [
    'rekey --out dist --age-key-file new-then-old.key',
    'rekey --repo git@example.com:platform/derived.git --age-key-file age.key --age-recipient age1...',
    'rekey --out dist --age-key-file age.key --age-recipient age1new... --drop-recipient age1old...',
  ]);

  command.action(async ({ dropRecipient, json }: Flags) => {
    const options = await readOptions();
    if (options.plaintextSecrets) throw new DeriveError('rekey only encrypts; leave --plaintext-secrets out');
    const encryption = await openEncryption(options);
    if (!encryption)
      throw new DeriveError(
        'rekey needs the age identities; pass --age-key-file, with the new one first, or --sops-config',
      );

    const log = createLog('warn');
    await withDestination(options, { log }, async (open) => {
      await open.destination.refresh();
      // To report success for a mistyped path would invite throwing the old key away.
      if (open.destination.files.size === 0) throw noOutputError(open);
      const rekeying = await deliver(open, (latest) => planRekey(latest, encryption, dropRecipient));
      const url = open.requests?.updateUrl;
      if (url)
        log.warn('An open pull request was not rekeyed; keep the old key until it is merged, and run this again', {
          url,
        });

      const { changes, rekeyed, dropped, unchanged, foreign, problems } = rekeying;
      const written = changes.length > 0;
      if (json) printJson({ ...receiptOf(open, written), rekeyed, dropped, unchanged, foreign, problems });
      else print([...summary(rekeying), ...(written ? [printable(deliveredTo(open))] : [])]);
      process.exitCode = problems.length > 0 ? Exit.needsAttention : Exit.done;
    });
  });
}

function summary({ rekeyed, dropped, unchanged, foreign, problems }: Rekeying): string[] {
  const kept = foreign.map((path) => `${path} is not ours; use "sops updatekeys"`);
  return [
    ...rowLines([...rows('rekeyed', rekeyed), ...rows('kept', kept), ...textRows('failed', problems)], paint),
    ...dropped.map((recipient) => printable(`Dropped the recipient ${recipient}.`)),
    `${counted(rekeyed.length, 'file')} rekeyed, ${unchanged} up to date, ${problems.length} failed.`,
  ];
}

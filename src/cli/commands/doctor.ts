import type { Command } from 'commander';
import { examine } from '../../doctor/doctor';
import { counted, printable } from '../../report/text';
import { Exit } from '../exit';
import { addExamples, addOptions, groupsExcept, JSON_FLAG } from '../options';
import { paint, print, printJson } from '../terminal';

const COLOURS = { ok: 'green', warning: 'yellow', failed: 'red', skipped: 'dim' } as const;

export function define(command: Command): void {
  command
    .description(
      'Checks what watch would need with the same options: versions, credentials, each permission, CRDs, namespaces, target clusters, push ' +
        'access, the origin of the output, keys, and the applier. It changes nothing. The exit status is 2 if a check fails.',
    )
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, groupsExcept('files'));
  addExamples(command, ['doctor --repo git@example.com:platform/derived.git --age-key-file age.key']);

  command.action(async ({ json }: { readonly json?: boolean }) => {
    const checks = await examine(await readOptions());
    const failures = checks.filter(({ result }) => result === 'failed').length;
    process.exitCode = failures > 0 ? Exit.nothingWritten : Exit.done;
    if (json) return printJson({ ok: failures === 0, checks });
    print([
      ...checks.map(
        ({ check, result, message }) =>
          `${paint(COLOURS[result], result.padEnd(7))}  ${check.padEnd(11)}  ${printable(message)}`,
      ),
      failures > 0 ? `${counted(failures, 'check')} failed.` : 'No check failed.',
    ]);
  });
}

import { Option, type Command } from 'commander';
import { explanationLines, explanationMermaid } from '../../report/explanation';
import { explain } from '../../review/explain';
import { withOverlaid } from '../../review/overlaid';
import { addExamples, addOptions, JSON_FLAG, overlayOption, REVIEW_GROUPS } from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags {
  readonly overlay?: readonly string[];
  readonly format?: 'text' | 'mermaid';
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('Shows where an object came from, or what became of a source, and why. It writes nothing.')
    .argument('<name>', 'an object or a source, as KIND/[NAMESPACE/]NAME, or a file of the output')
    .addOption(overlayOption())
    .addOption(new Option('--format <format>', 'mermaid draws it').choices(['text', 'mermaid']))
    .addOption(new Option(...JSON_FLAG).conflicts('format'));
  const readOptions = addOptions(command, REVIEW_GROUPS);
  addExamples(command, [
    'explain service/orders-db --repo git@example.com:platform/derived.git',
    'explain networkegresses/shop/orders-db --format mermaid',
    'explain dist/shop/service.orders-db.yaml --from resources/',
    'explain app/shop/web --overlay apps/web.yaml --repo git@example.com:platform/derived.git',
  ]);

  command.action(async (name: string, { overlay, format, json }: Flags) => {
    const context = { log: createLog('warn'), onProgress: progress('Synthesizing'), paths: overlay, subject: name };
    const explanation = await withOverlaid(await readOptions(), context, (review) => explain(name, review));
    if (json) printJson(explanation);
    else print(format === 'mermaid' ? explanationMermaid(explanation) : explanationLines(explanation, paint));
  });
}

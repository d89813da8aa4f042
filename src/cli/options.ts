// Gives a command its share of the options table.
import { Option, type Command } from 'commander';
import type { Generator } from '../api/generator';
import { OPTION_GROUPS, OPTIONS, usageOf, type OptionName, type OptionSpec } from '../config/options';
import { resolveOptions, type Options } from '../config/resolve';
import { DeriveError } from '../errors';
import { withholdCredentials } from '../run/credentials';

type OptionGroup = keyof typeof OPTION_GROUPS;

/** The help lists these first, with the command's own flags, and the others under the headings of their groups. */
const COMMON: readonly OptionName[] = ['repo', 'branch', 'path', 'from', 'out', 'context', 'namespace', 'applier'];

/** For the commands that plan a round and do not deliver it. */
export const REVIEW_GROUPS = [
  'files',
  'directory',
  'repository',
  'cluster',
  'applier',
  'shard',
  'output',
  'secrets',
] as const;

/** For the commands that stand for `watch`, and so must take every option that it gains. */
export function groupsExcept(...unwanted: OptionGroup[]): OptionGroup[] {
  return (Object.keys(OPTION_GROUPS) as OptionGroup[]).filter((group) => !unwanted.includes(group));
}

/** Adds `--config` and the flags of some groups. The result reads them, with the variables and the config file. */
export function addOptions(command: Command, groups: readonly OptionGroup[]): () => Promise<Options> {
  command.option('--config <file>', 'the config file (default: cdk8s-derive.config.ts, if it exists)');
  const names: OptionName[] = [];
  for (const group of groups) {
    const { heading, names: members } = OPTION_GROUPS[group];
    for (const name of members) {
      const flag = flagFor(name, OPTIONS[name]);
      command.addOption(COMMON.includes(name) ? flag : flag.helpGroup(`${heading}:`));
    }
    names.push(...members);
  }
  return async () => {
    // A command that decrypts nothing has the credentials for these keys in its environment all the same.
    const options = await resolveOptions([...names, 'sopsConfig'], givenFlags(command), process.env);
    withholdCredentials(options);
    return options;
  };
}

/** What was typed, by option name, without the defaults. */
export function givenFlags(command: Command): Record<string, unknown> {
  const given = Object.entries(command.opts()).filter(([name]) => command.getOptionValueSource(name) === 'cli');
  return Object.fromEntries(given);
}

function flagFor(name: OptionName, { takes, help, fallback, repeatable }: OptionSpec<unknown>): Option {
  const note = repeatable ? ' (repeatable)' : takes && fallback ? ` (default: ${fallback})` : '';
  const option = new Option(usageOf(name), help + note);
  return repeatable ? option.argParser((value: string, earlier: string[] = []) => [...earlier, value]) : option;
}

/** The generators that a command's arguments name, or all if there are none. */
export function generatorsNamed(named: readonly string[], loaded: readonly Generator[]): readonly Generator[] {
  const known = loaded.map(({ name }) => name);
  const unknown = named.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new DeriveError(`generator ${unknown} is not loaded; use one of ${known.join(', ')}`);
  return loaded.filter(({ name }) => named.length === 0 || named.includes(name));
}

export function overlayOption(): Option {
  const help =
    'lay a file or folder over the input, as applying it would, and show only what follows from that (repeatable)';
  return new Option('--overlay <path>', help).argParser((path: string, earlier: string[] = []) => [...earlier, path]);
}

export const JSON_FLAG = ['--json', 'print JSON'] as const;
export const DRY_RUN_FLAG = ['--dry-run', 'show what would be done, and write nothing'] as const;
export const ALLOW_DELETES_FLAG = [
  '--allow-deletes',
  'let through what the deletion guard would hold, this once',
] as const;

/** Shows examples under a command's help. */
export function addExamples(command: Command, examples: readonly string[]): void {
  command.addHelpText('after', `\nExamples:\n${examples.map((each) => `  cdk8s-derive ${each}`).join('\n')}`);
}

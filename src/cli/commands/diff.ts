import { Option, type Command } from 'commander';
import { needsAttention, type Input, type Plan } from '../../engine';
import { DeriveError } from '../../errors';
import { diffLines, diffMarkdown, tally } from '../../report/diff-text';
import {
  alone,
  grouped,
  type Comparison,
  type Difference,
  type Group,
  type SchemaBreak,
  type WavePreview,
} from '../../report/differences';
import { reportOf } from '../../report/report';
import { counted } from '../../report/text';
import { compareWithOutput, withinScope } from '../../review/diff';
import { droppedKinds } from '../../review/dropped-kinds';
import { parity } from '../../review/parity';
import { standsStill } from '../../review/preview';
import { withOutlook } from '../../review/review';
import { schemaBreaks } from '../../review/schema-breaks';
import { comingWaves } from '../../review/waves';
import { withClusters } from '../../run/input';
import { Exit } from '../exit';
import {
  addExamples,
  addOptions,
  ALLOW_DELETES_FLAG,
  generatorsNamed,
  JSON_FLAG,
  overlayOption,
  REVIEW_GROUPS,
} from '../options';
import { createLog, paint, print, printJson, progress } from '../terminal';

interface Flags {
  readonly overlay?: readonly string[];
  readonly live?: boolean;
  readonly all?: boolean;
  readonly allowDeletes?: boolean;
  readonly format?: 'text' | 'markdown';
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Shows what would change in the output, field by field, and exits with 1 if anything. It writes nothing, and needs no key and no right to read Secrets.',
    )
    .argument('[generator...]', 'with --live: only these, and exit with 3 unless each was compared in full')
    .addOption(overlayOption().conflicts('live'))
    .option('--live', 'compare with the cluster in place of the output; needs no age key')
    .option('--all', 'show each object by itself')
    .option(...ALLOW_DELETES_FLAG)
    .addOption(new Option('--format <format>', 'markdown fits in a comment').choices(['text', 'markdown']))
    .addOption(new Option(...JSON_FLAG).conflicts('format'));
  const readOptions = addOptions(command, REVIEW_GROUPS);
  addExamples(command, [
    'diff --from resources/ --out dist',
    'diff --repo git@example.com:platform/derived.git --format markdown',
    'diff --overlay apps/ --repo git@example.com:platform/derived.git',
    'diff --live network-egress --context prod',
  ]);

  command.action(async (named: string[], flags: Flags) => {
    const options = await readOptions();
    const log = createLog('warn');
    const onProgress = progress('Synthesizing');
    if (!flags.live) {
      if (named.length > 0)
        throw new DeriveError('generators can be named only with --live; add it, or leave them out');
      const context = { log, onProgress, allowDeletes: flags.allowDeletes, paths: flags.overlay };
      return withOutlook(options, context, async (outlook) => {
        const { client, overlay, live, input } = outlook;
        const whole = await compareWithOutput(outlook);
        // A scope in the config is the sidecar's, and a review must show what narrowing it would remove.
        const isTyped = ['namespace', 'selector'].some((name) => command.getOptionValueSource(name) === 'cli');
        const { comparison, leftOut } =
          isTyped && !flags.allowDeletes ? withinScope(whole, outlook) : { comparison: whole, leftOut: 0 };
        const schema = client && !overlay ? await schemaBreaks(options.generators, live, client) : undefined;
        const gated = comparison.differences.filter(({ behindHealthGate }) => behindHealthGate);
        const soon = tally(comparison.differences.filter(({ behindHealthGate }) => !behindHealthGate));
        const totals = [
          `Files: ${soon || (gated.length > 0 ? 'no change at first' : 'no change')}.`,
          ...(gated.length > 0 ? [`Behind a health gate: ${tally(gated)}.`] : []),
          ...(leftOut > 0
            ? [`Left out: ${counted(leftOut, 'file')} of sources outside --namespace or --selector.`]
            : []),
        ].join(' ');
        const uncompared = [...comparison.uncompared, ...(schema?.uncompared ?? [])];
        const isApplied = client && options.repo !== undefined && options.applier !== 'none';
        const dropped = isApplied && !overlay ? droppedKinds(options.generators, outlook.files) : [];
        const plan = { ...comparison.plan, problems: [...comparison.plan.problems, ...dropped] };
        show({ ...comparison, plan, uncompared }, input, totals, flags, await comingWaves(outlook), schema?.breaks);
        if (dropped.length > 0) process.exitCode = Exit.needsAttention;
      });
    }
    if (command.getOptionValueSource('from') === 'cli')
      throw new DeriveError('--live reads the cluster; leave --from out');
    const chosen = { ...options, generators: generatorsNamed(named, options.generators) };
    await withClusters(chosen, log, async (input, client) => {
      const { differences, round, equal, unused } = await parity(chosen, input, client, onProgress);
      const counts = [`${equal} equal`, tally(differences)].filter(Boolean).join(', ');
      const plan = withGaps(round, unused, named.length > 0, chosen.generators.length);
      const standing = [...plan.decisions.values()].filter(standsStill).length;
      show({ plan, differences, uncompared: [], standing }, input, `Against the cluster: ${counts}.`, flags);
      const waits = [...round.decisions.values()].some(({ outcome }) => outcome.outcome === 'waiting');
      if (named.length > 0 && waits && differences.length === 0) process.exitCode = Exit.needsAttention;
    });
  });
}

/** Having compared nothing proves nothing. That is a failure for a generator that was named, and worth a word if it goes for all. */
function withGaps(plan: Plan, unused: readonly string[], isNamed: boolean, loaded: number): Plan {
  const gap = (what: string): string =>
    `nothing was compared for ${what}; check the config, --context, --namespace and --selector`;
  if (isNamed) return { ...plan, problems: [...plan.problems, ...unused.map((name) => gap(`generator ${name}`))] };
  return unused.length < loaded ? plan : { ...plan, warnings: [...plan.warnings, gap('any generator')] };
}

function show(
  { plan, differences, uncompared, standing }: Comparison,
  input: Input,
  totals: string,
  flags: Flags,
  waves: readonly WavePreview[] = [],
  schemaBreaks: readonly SchemaBreak[] = [],
): void {
  const report = reportOf(plan, input);
  // The failures under an overlay are those of the change itself.
  const isAtFault = schemaBreaks.length > 0 || (flags.overlay && needsAttention({ ...plan, held: [] }));
  const status = differences.length > 0 ? Exit.differs : needsAttention(plan) ? Exit.needsAttention : Exit.done;
  process.exitCode = isAtFault ? Exit.needsAttention : status;
  if (flags.json)
    return printJson({
      ...report,
      changes: differences,
      ...(uncompared.length > 0 && { uncompared }),
      ...(waves.length > 0 && { waves }),
      ...(schemaBreaks.length > 0 && { schemaBreaks }),
    });

  const broken = new Set(schemaBreaks.map(({ object }) => object)).size;
  const conclusion = [
    ...(broken > 0 ? [`The new schema breaks ${counted(broken, 'live object')}.`] : []),
    totals,
    ...(standing > 0 ? [`Not compared: ${counted(standing, 'source')}.`] : []),
    ...(uncompared.some(({ lacksRight }) => lacksRight)
      ? ['Some things could not be compared with the rights of this account.']
      : uncompared.length > 0
        ? ['Of the sources that lack a key, only the values of Secrets were not compared.']
        : []),
  ].join(' ');
  const groupsOf = (some: readonly Difference[]): Group[] => (flags.all ? some.map(alone) : grouped(some));
  const view = {
    groups: groupsOf(differences),
    waves: waves.map((wave) => ({ ...wave, groups: groupsOf(wave.changes) })),
    report,
    uncompared,
    schemaBreaks,
    conclusion,
  };
  print(flags.format === 'markdown' ? [diffMarkdown(view)] : diffLines(view, paint));
}

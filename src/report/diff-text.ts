// A diff for people: on a terminal, or as a comment on a pull request.
import { diffArrays } from 'diff';
import type { FieldChange } from '../json';
import { inCluster, parseName } from '../kube/objects';
import { listed } from '../listing';
import { describeSource } from '../output/provenance';
import { toYaml } from '../yaml/stringify';
import { attentionRows, othersOf, outcomeRows } from './attention';
import { byCause } from './causes';
import {
  describeGate,
  describeUncompared,
  type Difference,
  type Group,
  type SchemaBreak,
  type Uncompared,
  type WavePreview,
} from './differences';
import { MAX_EDITS } from './fields';
import { code, codeBlock } from './markdown';
import type { Report } from './report';
import { atMost, rowLines, type Row } from './rows';
import { counted, printable, unpainted, type Colour, type Paint } from './text';

const MAX_NAMED = 3;
const MAX_UNCOMPARED = 10;
const CONTEXT_LINES = 2;
/** GitHub refuses a comment of more than 65,536 characters. The rest is for whatever a CI job puts around ours. */
const MAX_MARKDOWN_BYTES = 60_000;
const MAX_MARKDOWN_LINES = 200;
const MAX_MARKDOWN_WIDTH = 500;

const COLOURS: Readonly<Record<string, Colour>> = {
  '+': 'green',
  '-': 'red',
  added: 'green',
  missing: 'green',
  removed: 'red',
  retiring: 'red',
  extra: 'red',
};

export interface WaveView extends WavePreview {
  readonly groups: readonly Group[];
}

export interface DiffView {
  readonly groups: readonly Group[];
  /** The waves that have yet to begin. */
  readonly waves?: readonly WaveView[];
  readonly report: Report;
  readonly uncompared?: readonly Uncompared[];
  readonly schemaBreaks?: readonly SchemaBreak[];
  /** The last line. */
  readonly conclusion: string;
}

export function diffLines(view: DiffView, paint: Paint): string[] {
  const { groups, waves = [], conclusion } = view;
  const linesOf = (group: Group): string[] => {
    const { action } = group.shown;
    const marks = marksOf(group.shown).map((mark) => paint('yellow', ` (${mark})`));
    const label = paint(COLOURS[action] ?? 'cyan', action.padEnd(8));
    const indent = ' '.repeat(10);
    return [
      `${label}  ${paint('bold', printable(title(group, String)))}${marks.join('')}`,
      ...captions(group, String).map((caption) => indent + paint('dim', printable(caption))),
      ...body(group.shown).map((line) => indent.slice(2) + paint(COLOURS[line.charAt(0)] ?? 'dim', printable(line))),
    ];
  };
  const blocks = [
    ...groups.map(linesOf),
    ...waves.flatMap((wave) => [
      [paint('bold', printable(waveHeading(wave, String))), ...rowLines(failureRows(wave), paint)],
      ...wave.groups.map(linesOf),
    ]),
  ];
  const attention = rowLines(remarks(view), paint);
  return [
    ...[...blocks, attention].flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])),
    printable(conclusion),
  ];
}

/** Failures and removals come first, so that they are never what the size limit leaves out. */
export function diffMarkdown(view: DiffView): string {
  const { groups, waves = [], conclusion } = view;
  const block = (lines: readonly string[], language: string): string[] => {
    const more = lines.length - MAX_MARKDOWN_LINES;
    const kept = [...lines.slice(0, MAX_MARKDOWN_LINES), ...(more > 0 ? [`  ... and ${more} more lines`] : [])];
    const cut = kept.map((line) =>
      line.length > MAX_MARKDOWN_WIDTH ? `${line.slice(0, MAX_MARKDOWN_WIDTH)}...` : line,
    );
    while (Buffer.byteLength(codeBlock(cut)) > MAX_MARKDOWN_BYTES / 3) cut.splice(cut.length >> 1, Infinity, '  ...');
    return lines.length > 0 ? [codeBlock(cut, language)] : [];
  };
  const attention = rowLines(remarks(view).reverse(), unpainted);
  const sections = ['### cdk8s-derive diff', conclusion, ...block(attention, 'text')];
  let bytes = Buffer.byteLength(sections.join('\n\n'));
  const paragraphsOf = (item: Group | WaveView): string[] => {
    if ('wave' in item) {
      return [`#### ${waveHeading(item, code)}`, ...block(rowLines(failureRows(item), unpainted), 'text')];
    }
    const heading = `**${[item.shown.action, ...marksOf(item.shown)].join(', ')}** ${title(item, code)}`;
    return [heading, ...captions(item, code), ...block(body(item.shown), 'diff')];
  };
  const items = [...groups, ...waves.flatMap((wave) => [wave, ...wave.groups])];
  for (const [i, item] of items.entries()) {
    const section = paragraphsOf(item).join('\n\n');
    bytes += Buffer.byteLength(section) + 2;
    if (bytes > MAX_MARKDOWN_BYTES) {
      const left = items.slice(i).reduce((sum, each) => sum + ('wave' in each ? 0 : each.members.length), 0);
      sections.push(`There is no room for ${counted(left, 'more object')}; run \`cdk8s-derive diff\` to see them.`);
      break;
    }
    sections.push(section);
  }
  return sections.join('\n\n');
}

function waveHeading({ title, changes, failures }: WavePreview, quote: Quote): string {
  const counts = [tally(changes), failures.length > 0 && counted(failures.length, 'failure')];
  return `Later, for ${quote(title)}: ${counts.filter(Boolean).join(', ') || 'no change'}`;
}

function failureRows({ failures }: WavePreview): readonly Row[] {
  return atMost(MAX_UNCOMPARED, outcomeRows('failed', failures));
}

function marksOf({ held, behindHealthGate }: Difference): string[] {
  return [...(held ? ['held'] : []), ...(behindHealthGate ? ['behind a health gate'] : [])];
}

function remarks({ report, uncompared = [], schemaBreaks = [] }: DiffView): Row[] {
  return [
    ...[true, undefined].flatMap((lacks) => {
      const some = uncompared.filter(({ lacksRight }) => lacksRight === lacks);
      return atMost(MAX_UNCOMPARED, rowsByCause(lacks ? 'no right' : 'no key', some, describeUncompared));
    }),
    ...attentionRows(report),
    ...atMost(
      MAX_UNCOMPARED,
      rowsByCause('schema', schemaBreaks, ({ object, message }) => `${object}: ${message}`),
    ),
  ];
}

function rowsByCause<T extends { readonly object: string }>(
  label: string,
  items: readonly T[],
  describe: (item: T) => string,
): Row[] {
  return byCause(items, (item) => ({ names: [item.object], message: describe(item) })).map((cause) => [
    label,
    describe(cause[0]),
    othersOf(cause, ({ object }) => object),
  ]);
}

/** As in `2 changed, 1 removed`. */
export function tally(differences: readonly Difference[]): string {
  const counts = new Map<string, number>();
  for (const { action, held } of differences) {
    const what = held ? 'held' : action;
    counts.set(what, (counts.get(what) ?? 0) + 1);
  }
  return [...counts.keys()]
    .sort()
    .map((what) => `${counts.get(what)} ${what}`)
    .join(', ');
}

type Quote = (text: string) => string;

function title({ members, shown: { object, generator, source, part } }: Group, quote: Quote): string {
  if (members.length > 1) {
    return `${members.length} × ${quote(parseName(object).kind)}${generator ? ` by ${quote(generator)}` : ''}`;
  }
  if (!generator || !source || source === object) return quote(object);
  return `${quote(object)} from ${quote(describeSource({ generator, source, part }))}`;
}

function captions({ members, shown, isExample }: Group, quote: Quote): string[] {
  if (members.length === 1) return shown.behindHealthGate ? [describeGate(shown.behindHealthGate, quote)] : [];
  const named = members.slice(0, members.length > MAX_NAMED + 1 ? MAX_NAMED : undefined);
  const names = named
    .map(({ object }) => parseName(object))
    .map(({ cluster, ref }) => quote(inCluster(cluster, ref.join('/'))));
  return [
    listed(names, names.length, members.length),
    ...(isExample ? [`The values vary. This is ${quote(shown.object)}; ${quote('--all')} shows each.`] : []),
  ];
}

/** Lines that begin with `+`, `-` or a space. */
function body({ fields, content }: Difference): string[] {
  return content ? yamlLines(content).map((line) => `+ ${line}`) : fields.flatMap(fieldLines);
}

export function fieldLines({ field, before, after }: FieldChange): string[] {
  if (typeof before === 'string' && typeof after === 'string' && (before + after).includes('\n')) {
    return [`  ${field}: |`, ...changedLines(before.split('\n'), after.split('\n'))];
  }
  const side = (sign: string, value: unknown): string[] => {
    if (value === undefined) return [];
    if (typeof value === 'string' && /^\*\*\*( \(changed\))?$/.test(value)) return [`${sign} ${field}: ${value}`];
    const [first = '', ...rest] = yamlLines({ value });
    return [`${sign} ${field}${first.slice('value'.length)}`, ...rest.map((line) => `${sign} ${line}`)];
  };
  return [...side('-', before), ...side('+', after)];
}

function yamlLines(value: unknown): string[] {
  return toYaml(value).replace(/\n$/, '').split('\n');
}

function changedLines(before: string[], after: string[]): string[] {
  if (before.at(-1) === '' && after.at(-1) === '') [before, after] = [before.slice(0, -1), after.slice(0, -1)];
  const runs = diffArrays(before, after, { maxEditLength: MAX_EDITS });
  if (!runs) return [...before.map((line) => `-   ${line}`), ...after.map((line) => `+   ${line}`)];
  return runs.flatMap(({ added, removed, value }, i) => {
    const lines = value.map((line) => `${added ? '+' : removed ? '-' : ' '}   ${line}`);
    const [head, tail] = [i > 0 ? CONTEXT_LINES : 0, i < runs.length - 1 ? CONTEXT_LINES : 0];
    if (added || removed || lines.length <= head + tail + 1) return lines;
    return [...lines.slice(0, head), '    ...', ...lines.slice(lines.length - tail)];
  });
}

// The table of all sources.
import type { Outcome } from '../api/outcomes';
import { listed } from '../listing';
import { describeSource } from '../output/provenance';
import { describeHeld, idleRows, pauseRows, textRows } from './attention';
import { byCause, type Cause } from './causes';
import type { Report, SourceReport } from './report';
import { rolloutRows } from './rollouts';
import { rowLines, rows } from './rows';
import { printable, type Colour, type Paint } from './text';

/** In the order of the totals. */
export const STATE_COLOURS = {
  /** The cluster has every field of its output, and all of it is healthy. */
  applied: 'green',
  /** Its output is up to date. Nothing says what is applied: the input is files, or a target cluster pulls. */
  written: 'green',
  skipped: 'dim',
  /** The next round changes its output. */
  unwritten: 'cyan',
  /** Its output is up to date, and the applier has work to do. */
  unapplied: 'cyan',
  /** Only its files tell of it. */
  absent: 'cyan',
  /** Its output is applied, and an object has yet to become healthy. */
  progressing: 'yellow',
  waiting: 'yellow',
  paused: 'yellow',
  pinned: 'yellow',
  held: 'yellow',
  'no key': 'yellow',
  /** An applied object has failed. */
  unhealthy: 'red',
  failed: 'red',
} as const satisfies Record<string, Colour>;

/** A source that is not in the input has no outcome. */
export interface SourceStatus extends Omit<SourceReport, keyof Outcome>, Partial<Outcome> {
  readonly state: keyof typeof STATE_COLOURS;
  readonly detail: string;
  /** Set when its output has been in git for some minutes, and is still not applied. */
  readonly overdue?: true;
  readonly objects: readonly string[];
  /** Under an overlay, those of them that change only once a health gate opens. */
  readonly objectsBehindHealthGate?: readonly string[];
}

/** The states that somebody should look at, the gravest first. */
const PROBLEMS: readonly SourceStatus['state'][] = [
  'failed',
  'unhealthy',
  'no key',
  'held',
  'waiting',
  'progressing',
  'paused',
  'pinned',
];
/** Up to this many sources that have nothing to say get a row each. */
const MAX_QUIET_ROWS = 10;

export interface StatusView {
  /** Leave out the sources that need no look. */
  readonly problems?: boolean;
  /** Give each source and part a row of its own. */
  readonly all?: boolean;
}

export function isProblem({ state, overdue, warnings }: SourceStatus): boolean {
  return PROBLEMS.includes(state) || Boolean(overdue) || warnings.length > 0;
}

export function statusLines(
  sources: readonly SourceStatus[],
  report: Report,
  paint: Paint,
  view: StatusView = {},
): string[] {
  const shown = sources.filter((each) => !view.problems || isProblem(each)).sort((a, b) => rankOf(a) - rankOf(b));
  const causes = view.all ? shown.map(alone) : folded(shown);
  const notes = [
    ...textRows('failed', report.problems),
    ...rows('held', report.held.map(describeHeld)),
    ...rolloutRows(report.rollouts),
    ...pauseRows(report),
    ...textRows('warning', report.warnings),
    ...(view.problems ? [] : idleRows(report)),
  ];
  const totals = Object.keys(STATE_COLOURS).flatMap((state) => {
    const count = sources.filter((each) => each.state === state).length;
    return count > 0 ? [`${count} ${state}`] : [];
  });
  return [
    ...[rowLines(notes, paint), tableLines(causes, paint)].flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])),
    `Sources: ${totals.join(', ') || 'none'}.${causes.length < shown.length ? ' --all gives each a row.' : ''}`,
  ];
}

/** Problems, then what is on its way, then what is at rest. */
function rankOf(status: SourceStatus): number {
  if (PROBLEMS.includes(status.state)) return PROBLEMS.indexOf(status.state);
  return PROBLEMS.length + (isProblem(status) ? 0 : STATE_COLOURS[status.state] === 'cyan' ? 1 : 2);
}

function alone(status: SourceStatus): Cause<SourceStatus> {
  return [status];
}

function folded(sources: readonly SourceStatus[]): Cause<SourceStatus>[] {
  return byCause(sources, (each) => ({
    names: [each.source, each.part],
    message: detailOf(each),
    context: [each.generator, each.state],
  })).flatMap((cause) => (detailOf(cause[0]) || cause.length > MAX_QUIET_ROWS ? [cause] : cause.map(alone)));
}

function tableLines(causes: readonly Cause<SourceStatus>[], paint: Paint): string[] {
  if (causes.length === 0) return [];
  const header = ['SOURCE', 'GENERATOR', 'STATE', 'OBJECTS', 'DETAIL'];
  const texts = causes.map((cause) => {
    const [first] = cause;
    const name = listed(cause.map(describeSource));
    const objects = cause.reduce((sum, each) => sum + each.objects.length, 0);
    return [name, first.generator, first.state, String(objects), detailOf(first)].map(printable);
  });
  const widths = header.map((title, i) =>
    texts.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), title.length),
  );
  const line = (cells: readonly string[], colour?: Colour): string =>
    cells
      .map((cell, i) => {
        const gap = i === cells.length - 1 ? '' : ' '.repeat(Number(widths[i]) - cell.length + 2);
        return (colour && header[i] === 'STATE' ? paint(colour, cell) : cell) + gap;
      })
      .join('')
      .trimEnd();
  return [paint('bold', line(header)), ...causes.map(([{ state }], i) => line(texts[i] ?? [], STATE_COLOURS[state]))];
}

function detailOf({ detail, warnings }: SourceStatus): string {
  // A pause is spelt out above the table, with the way to end it.
  const brief = detail.replace(/; run "cdk8s-derive resume [^"]*"$/, '');
  const parts = [brief, ...warnings.map((warning) => `warning: ${warning}`)].filter(Boolean);
  return parts.map((part, i) => (i < parts.length - 1 ? part.replace(/\.$/, '') : part)).join('; ');
}

// Where an object came from, or what became of a source: as data, as text and as a drawing.
import type { FieldChange } from '../json';
import { listed } from '../listing';
import { describePause, type Pause } from '../output/records/control';
import type { CommitInfo } from '../output/destination';
import { describeSource } from '../output/provenance';
import { fieldLines } from './diff-text';
import { describeGate } from './differences';
import { STATE_COLOURS, type SourceStatus } from './status';
import { printable, type Colour, type Paint } from './text';

export interface ReadFacts {
  /** An object, or such as `every Gateway with tier=web`. */
  readonly what: string;
  readonly found: boolean;
  /** What a list held. */
  readonly matches?: readonly string[];
  readonly whyUnknown?: string;
}

export interface ObjectFacts {
  readonly object: string;
  readonly path: string;
  /** Whether the output has the file. */
  readonly written: boolean;
  /** What the next round does to it, as in `changed`, once `held` is approved. */
  readonly next?: string;
  readonly held?: string;
  /** Set if `next` waits for these objects to be healthy. */
  readonly behindHealthGate?: readonly string[];
  readonly pause?: Pause;
  readonly lastChange?: CommitInfo;
  /** How the cluster stands to the file. Undefined when there is no file, or the input is files. */
  readonly live?: 'applied' | 'differs' | 'absent' | 'unreported' | 'unknown';
  readonly unapplied?: readonly FieldChange[];
  readonly whyUnknown?: string;
}

/** One source or part, with what it read and those of its objects that were asked about. */
export interface Derivation extends Omit<SourceStatus, 'objects'> {
  readonly reads: readonly ReadFacts[];
  readonly objects: readonly ObjectFacts[];
}

export interface Explanation {
  readonly subject: string;
  readonly derivations: readonly Derivation[];
}

const MAX_MATCHES = 5;

export function explanationLines({ derivations }: Explanation, paint: Paint): string[] {
  const row = (label: string, text: string, colour?: Colour): string =>
    `  ${paint('dim', label.padEnd(9))}  ${colour ? paint(colour, printable(text)) : printable(text)}`;

  const aboutSource = (each: Derivation): string[] => [
    paint('bold', printable(describeSource(each))),
    row('generator', each.generator),
    ...(each.readAt ? [row('defined', each.readAt)] : []),
    row('state', [each.state, each.detail].filter(Boolean).join(': '), STATE_COLOURS[each.state]),
    ...(each.thrownAt ? [row('thrown at', each.thrownAt)] : []),
    ...each.warnings.map((warning) => row('warning', warning, 'yellow')),
    ...each.reads.map((read, i) =>
      row(i === 0 ? 'read' : '', `${read.what}: ${describeFind(read)}`, read.found ? undefined : 'yellow'),
    ),
    ...each.objects.map(({ object }, i) => row(i === 0 ? 'output' : '', object)),
  ];
  const aboutObject = (facts: ObjectFacts): string[] => {
    const { path, next, held, pause, lastChange: last, live, unapplied = [] } = facts;
    const soonest = facts.behindHealthGate
      ? `behind a health gate, ${describeGate(facts.behindHealthGate)}`
      : 'by the next round';
    const when = held ? `once you run "cdk8s-derive approve ${held}"` : soonest;
    return [
      paint('bold', printable(facts.object)),
      row('file', facts.written ? path : `${path} (not written)`),
      ...(last
        ? [row('commit', `${last.commit.slice(0, 12)} ${last.subject}`), row('', `${last.date} ${last.author}`)]
        : []),
      ...(pause ? [row(pause.pinnedTo ? 'pinned' : 'paused', describePause(pause), 'yellow')] : []),
      ...(next ? [row(held ? 'held' : 'pending', `to be ${next} ${when}`, held ? 'yellow' : 'cyan')] : []),
      ...(live ? [row('cluster', describeLive(facts), live === 'applied' ? 'green' : 'yellow')] : []),
      ...unapplied.flatMap(fieldLines).map((line) => row('', line, SIGNS[line.charAt(0)])),
    ];
  };
  const blocks = derivations.flatMap((each) => [aboutSource(each), ...each.objects.map(aboutObject)]);
  return blocks.flatMap((lines, i) => (i > 0 ? ['', ...lines] : lines));
}

const SIGNS: Readonly<Record<string, Colour>> = { '+': 'green', '-': 'red' };

function describeFind({ found, matches, whyUnknown }: ReadFacts): string {
  if (whyUnknown) return `unknown (${whyUnknown})`;
  if (!matches) return found ? 'found' : 'missing';
  return listed(matches, MAX_MATCHES) || 'none';
}

function describeLive({ live, whyUnknown }: ObjectFacts): string {
  if (live === 'unknown') return `unknown (${whyUnknown})`;
  if (live === 'unreported') return 'not applied: the applier of its target cluster has yet to report this version';
  if (live === 'differs') return 'not applied: the live object (-) differs from the file (+)';
  return live === 'absent' ? 'not applied: there is no such object' : 'applied';
}

/** A Mermaid flowchart: sources and what was read, through the generator, to the objects. */
export function explanationMermaid({ derivations }: Explanation): string[] {
  const ids = new Map<string, string>();
  const lines: string[] = [];
  const node = (key: string, label: readonly (string | undefined)[], [open, close] = ['[', ']']): string => {
    const id = ids.get(key) ?? `n${ids.size}`;
    const text = label.flatMap((line) => (line ? [mermaidText(line)] : [])).join('<br>');
    if (!ids.has(key)) lines.push(`${id}${open}"${text}"${close}`);
    ids.set(key, id);
    return id;
  };
  for (const [i, each] of derivations.entries()) {
    const source = node(each.source, [describeSource({ ...each, part: undefined })]);
    const run = node(`run ${i}`, [each.generator, each.part, each.state], ['([', '])']);
    lines.push(`${source} --> ${run}`);
    for (const read of each.reads) {
      const found = read.matches ? `${read.matches.length} found` : undefined;
      const label = read.whyUnknown ? 'unknown' : read.found ? 'read' : 'missing';
      lines.push(`${node(read.what, [read.what, found])} -. ${label} .-> ${run}`);
    }
    for (const { object, written, pause, held, live, behindHealthGate } of each.objects) {
      const restraint = pause ? (pause.pinnedTo ? 'pinned' : 'paused') : held && 'held';
      lines.push(
        `${run} --> ${node(object, [object, restraint, behindHealthGate && 'behind a health gate', written ? live : 'not written'])}`,
      );
    }
  }
  return ['flowchart LR', ...lines.map((line) => `  ${line}`)];
}

/** Mermaid reads quotes, HTML and Markdown in a label, but not its own entity codes. */
function mermaidText(text: string): string {
  return printable(text).replace(/[^A-Za-z0-9 ./=,()-]/gu, (char) => `#${char.codePointAt(0)};`);
}

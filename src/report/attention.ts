// What is no change, but a reader must know. The summary, the diff and the status table all say it in these words.
import type { Outcome } from '../api/outcomes';
import { OVERDUE_MS } from '../engine';
import { describePause } from '../output/records/control';
import { ALL_SOURCES, describeSource } from '../output/provenance';
import { byCause, type Cause } from './causes';
import type { Report, SourceReport } from './report';
import { rolloutRows } from './rollouts';
import { atMost, rows, type Row } from './rows';
import { counted } from './text';

const MAX_ROWS = 10;
const MAX_NAMED = 3;

/** The gravest last, where a terminal leaves it in view. */
export function attentionRows(report: Report): Row[] {
  const { sources, paused } = report;
  const inControl = new Set(paused.map(describePause));
  const waiting = sources.filter(({ outcome, message }) => outcome === 'waiting' && !inControl.has(message));
  const failed = sources.filter(({ outcome, reason }) => outcome === 'failed' && reason !== 'NoKey');
  const keyless = sources.filter(({ reason }) => reason === 'NoKey');
  return [
    ...atMost(MAX_ROWS, warningRows(report)),
    ...atMost(MAX_ROWS, outcomeRows('waiting', waiting)),
    ...pauseRows(report),
    ...rolloutRows(report.rollouts),
    ...rows('held', report.held.map(describeHeld)),
    ...atMost(MAX_ROWS, outcomeRows('no key', keyless.map(askingForKey))),
    ...atMost(MAX_ROWS, [...textRows('failed', report.problems), ...outcomeRows('failed', failed)]),
  ];
}

export function warningRows({ warnings, sources }: Report): Row[] {
  const ofSources = sources.flatMap((source) =>
    source.warnings.map((message) => ({ ...source, message, readAt: undefined, thrownAt: undefined })),
  );
  return [...textRows('warning', warnings), ...outcomeRows('warning', ofSources)];
}

/** A row for each cause, which shows the first source that has it. */
export function outcomeRows(label: string, sources: readonly SourceReport[]): Row[] {
  return byCause(sources, ({ generator, source, part, message, thrownAt }) => ({
    names: [source, part],
    message,
    context: [generator, thrownAt],
  })).map((cause) => [label, describeOutcome(cause[0]), othersOf(cause, describeSource)]);
}

const OBJECT = /^(?:[a-z\d-]+:)?[A-Z]\w*\/\S*[^\s:,]/;
const FILE = /[\w./-]+\.yaml\b/;

/** The same for messages that belong to no source. Many begin with the object or the file that they are about. */
export function textRows(label: string, messages: readonly string[]): Row[] {
  const fileIn = (message: string): string | undefined => FILE.exec(message)?.[0];
  const subjectOf = (message: string): string =>
    OBJECT.exec(message)?.[0] ?? (message.search(FILE) === 0 ? (fileIn(message) ?? '') : '');
  return byCause(messages, (message) => ({
    names: subjectOf(message) ? [subjectOf(message), fileIn(message)] : [],
    message,
  })).map((cause) => [label, cause[0], othersOf(cause, subjectOf)]);
}

export function othersOf<T>([, ...others]: Cause<T>, nameOf: (item: T) => string): string | undefined {
  const names = [...others.slice(0, MAX_NAMED).map(nameOf), ...(others.length > MAX_NAMED ? ['...'] : [])];
  return others.length > 0 ? `and ${others.length} more alike: ${names.join(', ')}` : undefined;
}

export function pauseRows({ paused }: Report): Row[] {
  return paused.map((pause) => [pause.pinnedTo ? 'pinned' : 'paused', describePause(pause)]);
}

export function idleRows({ idle }: Report): Row[] {
  return idle.length > 0 ? [['idle', `${idle.join(', ')}: the CRD is not installed`]] : [];
}

function describeOutcome(report: SourceReport): string {
  const { generator, source, readAt, thrownAt, message } = report;
  const who = source === ALL_SOURCES ? describeSource(report) : `${describeSource(report)} by ${generator}`;
  return `${who}${readAt ? ` in ${readAt}` : ''}: ${message}${thrownAt ? ` (at ${thrownAt})` : ''}`;
}

export function describeHeld({ id, generator, why, changes }: Report['held'][number]): string {
  const remedy = `run "cdk8s-derive approve ${id}", or pass --allow-deletes`;
  return `${counted(changes.length, 'change')} of ${generator}: ${why}. To let them through, ${remedy}`;
}

function askingForKey(source: SourceReport): SourceReport {
  return { ...source, message: 'it cannot be evaluated without an age key; pass --age-key-file', thrownAt: undefined };
}

/** For a source whose output has been in git for some minutes, and is still not applied. */
export function describeOverdue({ message }: Pick<Outcome, 'message'>): string {
  return `Not applied for over ${OVERDUE_MS / 60_000} minutes; look at the applier. ${message}`;
}

// Gives each source and part its state for `status` and `explain`, from its outcome, its files and the cluster.
import { namesOf } from '../api/define';
import type { Result } from '../api/status';
import { OVERDUE_MS, type Change, type Decision, type Task } from '../engine';
import { compareText } from '../json';
import { displayName } from '../kube/objects';
import { describePause, pauseOfObject, pauseOfSource, type Pause } from '../output/records/control';
import { generatedFiles, type GeneratedFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { FROM_FILES } from '../output/records/marker';
import { ALL_SOURCES, describeSource, type Provenance } from '../output/provenance';
import { describeOverdue } from '../report/attention';
import { sourceReport } from '../report/report';
import type { SourceStatus } from '../report/status';
import { concerned } from './concerned';
import { liveFailureOf } from './live-failure';
import type { Review } from './review';

/** What the output and the plan have for a source or a part. */
export interface Belongings {
  readonly files: GeneratedFile[];
  readonly changes: { readonly change: Change; readonly held?: string }[];
}

export interface SourceFacts extends Belongings {
  readonly status: SourceStatus;
  /** Undefined when only its files tell of the source. */
  readonly task?: Task;
}

/** Sorted by source. */
export async function sourceStatuses(review: Review): Promise<SourceFacts[]> {
  const { round, engine, files, options } = review;
  const renamed = new Map(options.generators.flatMap((each) => namesOf(each).map((name) => [name, each.name])));
  const keyOf = ({ generator, source, part }: Provenance): string =>
    JSON.stringify([renamed.get(generator) ?? generator, source, part]);
  const belongings = new Map<string, Belongings & { readonly provenance: Provenance }>();
  const of = (provenance: Provenance): Belongings => {
    const found = belongings.get(keyOf(provenance)) ?? { provenance, files: [], changes: [] };
    belongings.set(keyOf(provenance), found);
    return found;
  };
  for (const file of generatedFiles(files)) if (isManifest(file.path)) of(file.provenance).files.push(file);
  for (const { id, changes } of [{ id: undefined, changes: round.changes }, ...round.held]) {
    for (const change of changes) if (change.provenance) of(change.provenance).changes.push({ change, held: id });
  }

  const results = new Map<Task | undefined, Result>();
  // Neither files nor an overlay show what is applied.
  const states = review.input.origin === FROM_FILES || review.concern ? [] : await engine.states(round);
  const liveFailures = new Map<Task | undefined, string | undefined>();
  for (const state of states) {
    const { source, result } = state;
    liveFailures.set(source.task, liveFailureOf(state, review.live));
    results.set(source.task, result);
    for (const part of result.parts) results.set(source.parts.get(part.part), part);
  }
  // A share is only as far as its aggregate's objects are.
  const wholes = new Map(
    [...results].flatMap(([task, result]) =>
      task?.source.name === ALL_SOURCES ? [[task.source.generator, result] as const] : [],
    ),
  );
  for (const task of results.keys()) {
    const whole = task && wholes.get(task.source.generator);
    if (whole) results.set(task, whole);
  }

  const all: SourceFacts[] = [];
  for (const [task, decision] of round.decisions) {
    const own = of(task.provenance);
    belongings.delete(keyOf(task.provenance));
    const status = { ...sourceReport(decision, review.input), objects: objectsOf(own) };
    const detail = liveFailures.get(task);
    const state: State = detail ? { state: 'failed', detail } : stateOf(decision, own, results.get(task), review);
    all.push({ ...own, task, status: { ...status, ...state } });
  }
  for (const { provenance, ...own } of belongings.values()) {
    const why = renamed.has(provenance.generator) ? 'it is not among the sources' : 'its generator is not loaded';
    const gone = {
      state: 'absent',
      detail: own.changes.length > 0 ? `${why}; its output is to be removed` : why,
    } as const;
    const state = restraint(provenance, own, review) ?? gone;
    all.push({ ...own, status: { ...provenance, warnings: [], objects: objectsOf(own), ...state } });
  }
  return (await markOverdue(concerned(all, review), review)).sort(
    ({ status: a }, { status: b }) =>
      compareText(describeSource(a), describeSource(b)) || compareText(a.generator, b.generator),
  );
}

/** Each takes a git command or more. */
const MAX_DATED_FILES = 20;

/** A command that has just started can tell how long a source has waited only from the dates of its commits. */
async function markOverdue(all: SourceFacts[], { open: { git }, round }: Review): Promise<SourceFacts[]> {
  let left = MAX_DATED_FILES;
  const marked: SourceFacts[] = [];
  for (const each of all) {
    const { status, files } = each;
    let overdue = status.state === 'unapplied' && files.length > 0 && left > 0;
    for (const { path, text } of overdue ? files.slice(0, MAX_DATED_FILES) : []) {
      const commit = git?.files.get(path) === text ? await git.history(path) : undefined;
      left--;
      overdue = commit !== undefined && round.now.getTime() - Date.parse(commit.date) >= OVERDUE_MS;
      if (!overdue) break;
    }
    marked.push(
      overdue ? { ...each, status: { ...status, overdue, detail: describeOverdue({ message: status.detail }) } } : each,
    );
  }
  return marked;
}

function objectsOf({ files, changes }: Belongings): string[] {
  return [
    ...new Set([...files.map(({ object }) => displayName(object)), ...changes.map(({ change }) => change.object)]),
  ];
}

type State = Pick<SourceStatus, 'state' | 'detail'>;

function stateOf({ task, outcome }: Decision, own: Belongings, result: Result | undefined, review: Review): State {
  const { reason, message } = outcome;
  if (outcome.outcome === 'failed') return { state: reason === 'NoKey' ? 'no key' : 'failed', detail: message };
  const restrained = restraint(task.provenance, own, review);
  if (result?.health.state === 'failed' && result.health.object !== undefined)
    return { state: 'unhealthy', detail: [result.health.message, restrained?.detail].filter(Boolean).join('; ') };
  if (restrained) return restrained;
  if (outcome.outcome === 'waiting') return { state: reason === 'Paused' ? 'paused' : 'waiting', detail: message };
  if (own.changes.length > 0) {
    return {
      state: 'unwritten',
      detail: own.changes.map(({ change }) => `${change.object} to be ${verb(change)}`).join(', '),
    };
  }
  if (outcome.outcome === 'skipped') return { state: 'skipped', detail: message };
  if (!result) return { state: 'written', detail: '' };
  if (result.reason === 'Committed') return { state: 'written', detail: result.message };
  if (result.applied) return { state: result.healthy ? 'applied' : 'progressing', detail: result.health.message };
  return { state: 'unapplied', detail: result.message || 'not all of its parts are applied' };
}

export function verb({ action }: Pick<Change, 'action'>): string {
  return action === 'retiring' ? 'retired' : action;
}

/** The pause, pin or hold that is on a source or on any of its objects. */
function restraint(provenance: Provenance, own: Belongings, review: Review): State | undefined {
  const pause =
    objectsOf(own).reduce<Pause | undefined>(
      (found, name) => found ?? pauseOfObject(review.round.control, name),
      undefined,
    ) ?? sourcePause(provenance, review);
  if (pause) return { state: pause.pinnedTo ? 'pinned' : 'paused', detail: describePause(pause) };
  const held = own.changes.find((each) => each.held);
  return held && { state: 'held', detail: `${held.change.object} to be ${verb(held.change)}, in the set ${held.held}` };
}

function sourcePause(provenance: Provenance, { round, options }: Review): Pause | undefined {
  const names = options.generators.map(namesOf).find((each) => each.includes(provenance.generator));
  return pauseOfSource(round.control, provenance, names ?? [provenance.generator]);
}

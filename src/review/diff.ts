// What a preview would change in the output, and what kept parts of it from being compared.
import type { Decision, Task } from '../engine';
import { compareText, sameJson } from '../json';
import { displayName } from '../kube/objects';
import { listed } from '../listing';
import { readOutputFile } from '../output/generated-files';
import { describeSource } from '../output/provenance';
import { describePause } from '../output/records/control';
import type { Comparison, Difference, Uncompared } from '../report/differences';
import { agreedOn, type Agreement } from './agreement';
import { differencesOf, hasHadStandIns } from './differences';
import { lineageOf, standsStill, type Stage } from './preview';
import type { Outlook, Review } from './review';
import { NOT_LISTED } from './unread-secrets';

export async function compareWithOutput(outlook: Outlook): Promise<Comparison> {
  const { next, last, before, overlay, refusals, unread } = outlook;
  const all = await differencesOf(outlook);
  const tasks = tasksToShow(outlook, all);
  const guessing = new Set(tasks.filter((task) => unread.guessedFor(task).length > 0));
  const hasFailed = (task: Task): boolean => last.round.decisions.get(task)?.outcome.outcome === 'failed';
  const doubted = [
    ...all.map(({ source }) => source),
    ...[...guessing].filter(hasFailed).map(({ source }) => source.name),
  ];
  const only = new Set(doubted.flatMap((source) => lineageOf(source, outlook)));
  let { differences, uncompared }: Agreement = { differences: all, uncompared: [] };
  if (all.length > 0 && tasks.some((task) => hasHadStandIns(task, outlook))) {
    const second = await differencesOf(await outlook.again({ only }));
    ({ differences, uncompared } = agreedOn(all, second));
  }
  const needsLacking = guessing.size > 0 && ((!overlay && differences.length > 0) || [...guessing].some(hasFailed));
  const lacking = needsLacking ? await outlook.again({ only, lacksSecrets: true }) : undefined;
  // Under an overlay both sides rest on the same guess.
  if (lacking && !overlay) {
    const agreed = await whetherThereOrNot(differences, outlook, lacking);
    [differences, uncompared] = [agreed.differences, [...uncompared, ...agreed.uncompared]];
  }
  // The bookkeeping files record changes that have all turned out to be none.
  const isRecord = ({ action }: Pick<Difference, 'action'>): boolean => action === 'recorded';
  if (differences.every(isRecord) && !next.round.changes.every(isRecord)) differences = [];

  const without = lacking && outcomesIn(lacking.last);
  const decisions = new Map<Task, Decision>();
  let standing = 0;
  for (const task of tasks) {
    const decision = decisionOn(task, outlook);
    const { outcome } = decision;
    const [name, guessed] = [describeSource(task.provenance), unread.guessedFor(task)];
    if (standsStill(last.round.decisions.get(task) ?? decision)) standing++;
    // It has done well with these very stand-ins, so a failure is that of the overlay.
    const guessedBefore = unread.guessedFor({ run: before.runs.get(task) ?? task.run });
    const hasPassed =
      before.round?.decisions.get(task)?.outcome.outcome === 'generated' &&
      guessed.every((each) => guessedBefore.includes(each));
    const isSure = hasPassed || !standsStill(decision) || sameJson(without?.get(keyOf(task)), outcome);
    if (outcome.message?.includes(NOT_LISTED)) {
      uncompared.push({ object: name, what: 'its output', why: NOT_LISTED, lacksRight: true });
    } else if (guessed.length > 0 && !isSure && standsStill(last.round.decisions.get(task) ?? decision)) {
      const why = `it reads ${listed(guessed, 3)}, which may not be read, and with made-up values it says: ${outcome.message}`;
      uncompared.push({ object: name, what: 'its output', why, lacksRight: true });
    } else {
      decisions.set(task, hasPassed ? decision : blamingStandIns(decision, outlook));
      const why = 'it may not be read, and is taken to exist';
      uncompared.push(
        ...guessed.map((object) => ({ object, what: 'what follows from it', why, lacksRight: true as const })),
      );
    }
  }
  uncompared.push(...unopenedAmong(tasks, outlook));

  const problems = [...new Set([...next.round.problems, ...last.round.problems])];
  for (const problem of problems.filter((each) => each.includes(NOT_LISTED))) {
    uncompared.push({
      object: `generator/${problem.split(':')[0]}`,
      what: 'the sources that are Secrets',
      why: NOT_LISTED,
      lacksRight: true,
    });
  }
  // The source says the same, in the words of its own schema.
  const invalid = new Set(
    [...decisions.values()].flatMap(({ task, outcome }) =>
      outcome.reason === 'InvalidSource' ? task.source.name : [],
    ),
  );
  const held = new Map([...next.round.held, ...last.round.held].map((set) => [set.id, set]));
  const messages = new Set([...decisions.values()].map(({ outcome }) => outcome.message));
  const plan = {
    ...next.round,
    decisions,
    held: [...held.values()].filter(({ id }) => differences.some((each) => each.held === id)),
    problems: [
      ...problems.filter((each) => !each.includes(NOT_LISTED)),
      ...[...refusals].flatMap(([name, refusal]) => (invalid.has(name) ? [] : refusal)),
    ],
    ...(overlay && {
      warnings: [...overlay.warnings, ...next.round.warnings.filter((each) => !before.round?.warnings.includes(each))],
      control: {
        ...next.round.control,
        paused: next.round.control.paused.filter((each) => messages.has(describePause(each))),
      },
      rollouts: undefined,
      idle: [],
    }),
  };
  const once = new Map(uncompared.map((each) => [`${each.object} ${each.what}`, each]));
  return {
    plan,
    differences,
    standing,
    uncompared: [...once.values()].sort((a, b) => compareText(a.object, b.object)),
  };
}

/** Under an overlay, the rest of the cluster is nobody's business. */
function tasksToShow(outlook: Outlook, differences: readonly Difference[]): Task[] {
  const { overlay, before, next, last, unread } = outlook;
  const all = [...new Set([...next.round.decisions.keys(), ...last.round.decisions.keys()])];
  if (!overlay) return all;
  const concerned = new Set([
    ...overlay.objects.map(({ object }) => displayName(object)),
    ...differences.map(({ source }) => source),
  ]);
  const ran = new Set([...next.round.ran, ...last.round.ran]);
  return all.filter((task) => {
    const [was, is] = [before.round?.decisions.get(task), decisionOn(task, outlook)];
    if (concerned.has(task.source.name) || !sameJson([was?.outcome, was?.warnings], [is.outcome, is.warnings]))
      return true;
    // What it has read is other than before, and nothing shows what it makes of that.
    return ran.has(task) && (standsStill(is) || unread.guessedFor(task).length > 0);
  });
}

/** A source stands as it will after the next round, unless it goes on to fail behind a gate. */
function decisionOn(task: Task, { next, last }: Outlook): Decision {
  const [now, later] = [next.round.decisions.get(task), last.round.decisions.get(task)];
  if (
    !later ||
    !standsStill(later) ||
    now?.outcome.outcome === 'failed' ||
    now?.outcome.reason === later.outcome.reason
  )
    return (now ?? later) as Decision;
  return { ...later, outcome: { ...later.outcome, message: `behind a health gate: ${later.outcome.message}` } };
}

function keyOf({ provenance }: Task): string {
  return `${provenance.generator} ${describeSource(provenance)}`;
}

function outcomesIn({ round }: Stage): Map<string, Decision['outcome']> {
  return new Map(Array.from(round?.decisions ?? [], ([task, { outcome }]) => [keyOf(task), outcome]));
}

/**
 * A change is none if it depends on whether a Secret exists. But a source that has output, and would have none without
 * the Secret, shows that it does.
 */
async function whetherThereOrNot(
  differences: readonly Difference[],
  outlook: Outlook,
  lacking: Outlook,
): Promise<Agreement> {
  const needing = new Set(
    [...lacking.last.round.decisions].flatMap(([task, { outcome }]) =>
      outcome.outcome !== 'generated' && lacking.unread.guessedFor(task).length > 0 ? task.source.name : [],
    ),
  );
  const proven = new Set(
    [...outlook.last.round.decisions].flatMap(([{ source }, { accepted }]) =>
      needing.has(source.name) && accepted.some(({ path, role }) => role === 'object' && outlook.files.has(path))
        ? source.name
        : [],
    ),
  );
  const others = new Map((await differencesOf(lacking)).map((each) => [each.path, each]));
  const result: Agreement = { differences: [], uncompared: [] };
  const why = 'it depends on whether a Secret exists that may not be read';
  for (const difference of differences) {
    const { object, source, path, action, fields } = difference;
    const other = others.get(path);
    const isProven = action === 'recorded' || lineageOf(source, outlook).some((name) => proven.has(name));
    const sure = fields.filter(({ field }) => isProven || other?.fields.some((each) => each.field === field));
    const doubtful =
      other || isProven
        ? fields.filter((each) => !sure.includes(each)).map(({ field }) => field)
        : ['the whole object'];
    result.uncompared.push(...doubtful.map((what) => ({ object, what, why, lacksRight: true as const })));
    if (sure.length > 0 || doubtful.length === 0) result.differences.push({ ...difference, fields: sure });
  }
  return result;
}

function unopenedAmong(tasks: readonly Task[], { last, encryption: { unopened }, overlay }: Outlook): Uncompared[] {
  if (unopened.size === 0) return [];
  return tasks
    .flatMap((task) => last.round.decisions.get(task)?.accepted.filter(({ role }) => role === 'object') ?? [])
    .map(({ object }) => displayName(object))
    .filter((object) => unopened.has(object))
    .map((object) => ({
      object,
      what: overlay ? 'the values that it keeps' : 'its values',
      why: `its file ${unopened.get(object)}`,
    }));
}

/** Leaves out the files of the sources that are outside `--namespace` or `--selector`, and counts them. */
export function withinScope(whole: Comparison, { engine }: Review): { comparison: Comparison; leftOut: number } {
  const inside = whole.differences.filter(
    ({ generator, source }) => !generator || !source || !engine.isOutOfScope({ generator, source }),
  );
  const leftOut = whole.differences.length - inside.length;
  if (leftOut === 0) return { comparison: whole, leftOut };
  // The bookkeeping files record the removals that are left out.
  const differences = inside.filter(({ action }) => action !== 'recorded');
  const held = whole.plan.held.filter(({ id }) => differences.some((each) => each.held === id));
  return { comparison: { ...whole, differences, plan: { ...whole.plan, held } }, leftOut };
}

/** A generator that parses an earlier value fails on a stand-in, through no fault of the change under review. */
function blamingStandIns(decision: Decision, { files, encryption: { unopened } }: Outlook): Decision {
  const { task, outcome } = decision;
  if (!task.run.error) return decision;
  const secret = task.run.reads
    .flatMap((read) => (read.type === 'file' ? readOutputFile(read.path, files.get(read.path) ?? null) : []))
    .flatMap((file) => (file.type === 'generated' ? displayName(file.object) : []))
    .find((name) => unopened.has(name));
  if (!secret) return decision;
  const message = `${outcome.message}; it had stand-ins for the values of ${secret}, so try again with the key`;
  return { ...decision, outcome: { ...outcome, message } };
}

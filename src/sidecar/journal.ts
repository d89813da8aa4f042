// Logs what each round did, and each trouble once, when it begins.
import type { Round, SourceState } from '../engine';
import type { Log, LogFields } from '../log';
import { describePause } from '../output/records/control';
import { describeSource } from '../output/provenance';
import { describeHeld, describeOverdue } from '../report/attention';
import { headlineIn, remarkOn, subject } from '../report/commit-message';
import { reportOf } from '../report/report';
import { describeRollout } from '../report/rollouts';

/** How many of a commit's changes are logged. The commit message lists the rest. */
const MAX_LOGGED = 20;

export class Journal {
  /** What was logged after the last round and still holds. */
  private ongoing = new Set<string>();

  constructor(private readonly log: Log) {}

  written({ changes }: Round, commit: string | undefined): void {
    this.log.info(headlineIn(changes) ?? subject(changes), { commit });
    for (const [i, change] of changes.entries()) {
      const { action, object, provenance } = change;
      const fields = { object, source: provenance && describeSource(provenance) };
      if (action === 'repaired') this.log.warn('Repaired a generated file that was edited', fields);
      else if (provenance && changes.length > 1)
        this.log[i < MAX_LOGGED ? 'info' : 'debug'](`Object ${action}${remarkOn(change)}`, fields);
    }
  }

  settled(round: Round, states: readonly SourceState[]): void {
    const now = new Set<string>();
    const say = (level: keyof Log, message: string, fields?: LogFields): void => {
      const key = JSON.stringify([message, fields]);
      now.add(key);
      if (!this.ongoing.has(key)) this.log[level](message, fields);
    };
    const report = reportOf({ ...round, changes: [] }, {});
    for (const each of report.sources) {
      const { outcome, reason, message, generator, thrownAt } = each;
      const source = describeSource(each);
      if (outcome === 'failed') say('error', message, { source, generator, outcome, reason, at: thrownAt });
      if (outcome === 'waiting' && reason !== 'NotRun') say('info', message, { source, generator, outcome, reason });
      for (const warning of each.warnings) say('warn', warning, { source, generator });
    }
    for (const { source, result, statusError, overdue, drifted } of states) {
      const fields = { source: source.name, generator: source.generator.name };
      if (overdue) say('warn', describeOverdue(result), { ...fields, reason: 'NotApplied' });
      else if (drifted) say('warn', `An object was changed or deleted in the cluster. ${result.message}`, fields);
      if (statusError) say('error', `No status is written: ${statusError}`, fields);
    }
    for (const problem of report.problems) say('error', problem);
    for (const set of report.held) say('warn', `Holding ${describeHeld(set)}`, { held: set.id });
    for (const rollout of report.rollouts ?? []) {
      const { generator, state, stopped } = rollout;
      say(stopped ? 'error' : 'info', `The roll-out of ${describeRollout(rollout)}`, {
        generator,
        state,
        reason: stopped?.reason,
      });
    }
    for (const warning of report.warnings) say('warn', warning);
    for (const pause of report.paused) say('info', describePause(pause));
    for (const generator of report.idle) say('info', 'Idle until its CRD is installed', { generator });
    this.ongoing = now;
  }
}

// Warns of what will keep the applier from doing its work, although the API server would take every object.
import { earlierManagers } from '../../appliers/earlier-managers';
import { ignoredKindWarning, isIgnoredByArgoCd, sizeWarnings, type Size } from '../../appliers/limits';
import { displayName } from '../../kube/objects';
import { listed } from '../../listing';
import { append } from '../../maps';
import { sideFolderOf } from '../../output/layout';
import { keepPath, unitFolderOf } from '../../output/unit-files';
import { gistOf, obstaclesIn, suspensionOf, verdictOn } from '../observe/feedback';
import type { Decision, Task } from '../task';
import type { PlanBuilder } from './builder';
import type { Removal } from './prune/prune';
import { reportStrandedFinalizers } from './stranded';

/** What the objects of one task give cause to warn of. */
interface Doubts {
  /** The other field managers, each with an object that it shares. */
  readonly shared: readonly (readonly [manager: string, object: string])[];
  /** The kinds that Argo CD may be ignoring. */
  readonly ignored: readonly string[];
}

/** Keeps the doubts of the tasks at rest from round to round. */
export class Advice {
  private readonly doubts = new Map<Task, Doubts>();

  /** Call it once the inventory has the plan's decisions. */
  give(builder: PlanBuilder, removals: readonly Removal[]): void {
    const { observer, feedback, inventory, now } = builder.inputs;
    for (const problem of feedback?.problems ?? []) builder.problems.add(problem);
    for (const obstacle of feedback ? obstaclesIn(feedback, now) : []) {
      builder.problems.add(obstacle);
      builder.jams.add(gistOf(obstacle));
    }
    for (const verdict of feedback?.verdicts ?? []) {
      const suspension = suspensionOf(verdict);
      if (suspension) builder.warnings.add(suspension);
      for (const warning of verdict.warnings) builder.warnings.add(`${verdict.name}: ${warning}`);
    }
    if (!observer.followsApplier) return warnOfMissingUids(builder);

    reportStrandedFinalizers(builder, removals);
    for (const task of this.doubts.keys()) if (!inventory.decisions.has(task)) this.doubts.delete(task);
    for (const { decision } of builder.planned.values()) this.note(decision, builder);
    const shared = new Map<string, string[]>();
    for (const [manager, name] of [...this.doubts.values()].flatMap((each) => each.shared))
      append(shared, manager, name);
    for (const [manager, names] of shared) {
      builder.warnings.add(
        `"${manager}" still manages fields of ${listed(names.sort())}, so removing or renaming one may have no effect; ` +
          'stop that controller, and run "cdk8s-derive adopt --dry-run" with your own rights',
      );
    }
    if (feedback?.verdicts.some(({ applier }) => applier === 'flux')) return;
    for (const { ignored } of this.doubts.values())
      for (const kindId of ignored) builder.warnings.add(ignoredKindWarning(kindId));
    warnOfSize(builder);
  }

  private note({ task, accepted }: Decision, { inputs: { live } }: PlanBuilder): void {
    const [shared, ignored]: [[string, string][], string[]] = [[], []];
    for (const { role, kindId, object } of accepted) {
      const existing = role === 'object' ? live.of(object) : 'unknown';
      if (existing === 'absent' && isIgnoredByArgoCd(kindId)) ignored.push(kindId);
      if (typeof existing === 'string') continue;
      for (const { manager } of earlierManagers(object, existing)) shared.push([String(manager), displayName(object)]);
    }
    if (shared.length + ignored.length > 0) this.doubts.set(task, { shared, ignored });
    else this.doubts.delete(task);
  }
}

/** Each Application has the limits to itself. */
function warnOfSize({ inputs: { previous, feedback, inventory }, changes, warnings }: PlanBuilder): void {
  const { folders } = inventory;
  const byFolder = folders.after(previous.files, changes, () =>
    sizeWarnings('', folders.total).length > 0 ? [...folders.sizes] : [],
  );
  const byUnit = new Map<string, Size>();
  for (const [folder, size] of byFolder) {
    // Without a verdict, the files show which folders are applied on their own.
    const own = unitFolderOf(`${folder}/`);
    const alone = own !== undefined && previous.files.has(keepPath(own)) ? own : sideFolderOf(folder)?.prefix;
    const unit = verdictOn(feedback, folder)?.name ?? (alone ? `the folder ${alone}` : 'the output');
    const { bytes = 0, objects = 0 } = byUnit.get(unit) ?? {};
    byUnit.set(unit, { bytes: bytes + size.bytes, objects: objects + size.objects });
  }
  for (const [unit, size] of byUnit) for (const warning of sizeWarnings(unit, size)) warnings.add(warning);
}

/** One warning for all sources that come from files and so cannot own anything. */
function warnOfMissingUids({ inputs: { inventory, settings }, warnings }: PlanBuilder): void {
  if (!settings.ownerReferences) return;
  const names = new Set<string>();
  for (const { task, accepted } of inventory.decisions.values()) {
    const { object, generator } = task.source;
    if (!object || object.metadata.uid || generator.type !== 'generator') continue;
    if (accepted.some(({ role, owners }) => role === 'object' && owners.length === 0)) names.add(displayName(object));
  }
  if (names.size === 0) return;
  const which = `${listed([...names].sort())} ${names.size === 1 ? 'has' : 'have'}`;
  warnings.add(`${which} no metadata.uid, so the output has no owner references; add uids, or read from the cluster`);
}

// An applier that has pruned a source waits for it before its next wave, while `finalize` may be waiting for that applier.
import { hookFinalizersOf } from '../../api/define';
import { isRetained } from '../../appliers/retention';
import { displayName, isTerminating } from '../../kube/objects';
import type { Task } from '../task';
import type { PlanBuilder } from './builder';

/**
 * The source gives way if it has data, since all of its output is then held for approval, the hook's objects included.
 * So those are still applied, and nothing is lost. Without data they would be removed before they had run.
 */
export function endDeadlocks(builder: PlanBuilder): void {
  const { sourceSets, observer, live } = builder.inputs;
  for (const [name, applier] of observer.awaited()) {
    for (const { task, object, generator } of sourceSets.flatMap(({ sources }) => sources.get(name) ?? [])) {
      const { accepted, outcome } = builder.decisionOn(task);
      const missing = accepted.filter((each) => each.role === 'object' && live.of(each.object) === 'absent');
      if (!missing[0] || !object || !isTerminating(object)) continue;
      const givesWay = hasData(builder, task) && missing.every((each) => observer.fileIn(observer.inGit, each));
      const way = givesWay
        ? 'so the source goes first, and its output stays until you approve its removal'
        : `run "argocd app terminate-op ${applier.split('/').at(-1)}", and its next sync goes ahead`;
      const message = `${applier} applies nothing until ${name} has gone, and that waits for ${displayName(missing[0].object)}; ${way}`;
      builder.problems.add(message);
      builder.overrule(task, {
        outcome: { ...outcome, message },
        ...(givesWay && { releases: hookFinalizersOf(generator) }),
      });
    }
  }
}

function hasData(builder: PlanBuilder, { provenance }: Task): boolean {
  const { observer, inventory } = builder.inputs;
  return (observer.filesAmong(inventory.loose).get(provenance.source) ?? []).some(
    (file) =>
      builder.nameOf(file.provenance.generator) === provenance.generator &&
      builder.holdsData(file) &&
      !isRetained(file.object),
  );
}

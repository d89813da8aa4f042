// An applier that has pruned a source waits for it before its next wave, while `finalize` may be waiting for that applier.
import { hookFinalizersOf } from '../../api/define';
import { displayName, isTerminating } from '../../kube/objects';
import type { PlanBuilder } from './builder';

/**
 * The source gives way once the hook's objects are in git. Its output is then held for approval, those objects included,
 * so they are still applied and nothing is lost.
 */
export async function endDeadlocks(builder: PlanBuilder): Promise<void> {
  const { sourceSets, observer } = builder.inputs;
  for (const [name, applier] of observer.awaited()) {
    for (const { task, object, generator } of sourceSets.flatMap(({ sources }) => sources.get(name) ?? [])) {
      const { accepted, outcome } = builder.decisionOn(task);
      const own = object && isTerminating(object) ? accepted.filter(({ role }) => role === 'object') : [];
      const arrivals = await Promise.all(own.map((each) => observer.arrivalOf(each)));
      const missing = own.find((_, i) => arrivals[i]?.is === 'absent' || arrivals[i]?.is === 'pending');
      if (!missing || !own.every((each) => observer.fileIn(observer.inGit, each))) continue;
      const message =
        `${applier} applies nothing until ${name} has gone, and that waits for ${displayName(missing.object)}; ` +
        'so the source goes first, and its output stays until you approve its removal';
      builder.problems.add(message);
      builder.overrule(task, { outcome: { ...outcome, message }, releases: hookFinalizersOf(generator) });
    }
  }
}

// The engine plans on the proposed files, so it cannot see that an earlier edit should no longer wait for review.
import { isBlocked, type Plan } from '../../engine';
import { isTerminating } from '../../kube/objects';
import { pauseOfObject, pauseOfSource } from '../../output/records/control';
import { parsed, type Edit } from './edits';

/** Tests whether an edit is to something that has been paused since, in git or by the annotation on its source. */
export function pausedIn({ control, decisions }: Plan): (edit: Edit) => boolean {
  const frozen = new Set<string>();
  for (const { task, outcome, accepted } of decisions.values()) {
    const { generator, source, part } = task.provenance;
    if (isBlocked(outcome, 'paused') && accepted.length === 0) frozen.add(JSON.stringify([generator, source, part]));
  }
  if (frozen.size + control.paused.length === 0) return () => false;
  return (edit) => {
    const { object, provenance } = parsed(edit).change;
    if (!provenance) return false;
    const { generator, source, part } = provenance;
    return (
      [undefined, part].some((each) => frozen.has(JSON.stringify([generator, source, each]))) ||
      pauseOfSource(control, provenance, [generator]) !== undefined ||
      pauseOfObject(control, object) !== undefined
    );
  };
}

/** Tests whether an edit removes or retires an owned object whose source has gone since, so that it may be ownerless. */
export function abandonedIn({ decisions }: Plan): (edit: Edit) => boolean {
  let living: Set<string> | undefined;
  return (edit) => {
    const { before, change } = parsed(edit);
    if (change.action !== 'removed' && change.action !== 'retiring') return false;
    if (!before?.object.metadata.ownerReferences?.length) return false;
    living ??= new Set(
      [...decisions.keys()].flatMap(({ source: { object }, provenance }) =>
        object && isTerminating(object) ? [] : provenance.source,
      ),
    );
    return !living.has(before.provenance.source);
  };
}

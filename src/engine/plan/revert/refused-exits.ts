// Keeps an object from leaving the output in a way that has been refused, until its retry is due.
import { messageOf } from '../../../errors';
import { refusalPath } from '../../../output/layout';
import { describeSource } from '../../../output/provenance';
import { describeRefusal, type RefusalRecord, type RefusedObject } from '../../../output/records/refusals';
import { verdictOn } from '../../observe/feedback';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import type { Pruning } from '../prune/prune';
import { refusedOutcome, type Refusals } from './refusals';

/**
 * A policy may refuse the commit that retires an object or hands it over, as when it demands a label that this takes off.
 * The source's other objects then stay too, since that one may need them. A deletion that is refused holds up no other.
 */
export async function withoutRefusedExits(
  builder: PlanBuilder,
  refusals: Refusals,
  { certain, removals }: Pruning,
): Promise<Pruning> {
  const report = ({ provenance }: RefusalRecord, obstacle: string): unknown =>
    builder.problems.add(`an object of ${describeSource(provenance)} cannot leave the output: ${obstacle}`);
  const [undeletable, stuck, refused] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const record of refusals.records()) {
    const entries = record.objects.filter((entry) => entry.is === 'removal' && isStillThere(entry, builder));
    // The record outlasts a retry, so that the next wait can be longer.
    if (entries.length > 0) undeletable.add(refusalPath(record.provenance));
    if (entries.length === 0 || refusals.isDue(record)) continue;
    for (const { path } of entries) undeletable.add(path);
    report(record, describeRefusal(record, entries));
    const presence = builder.presence(record.provenance);
    if (presence.is === 'present' && !presence.keeps)
      builder.overrule(presence.task, { outcome: refusedOutcome(record, entries) });
  }
  for (const { path, text, provenance } of [...certain, ...removals.map(({ change }) => change)]) {
    const record = text !== undefined && provenance ? refusals.recordOf(provenance) : undefined;
    if (!record || refusals.isDue(record)) continue;
    const obstacle = await refusals
      .entryForFile(record, path, text)
      .then((entry) => entry && describeRefusal(record, [entry]), messageOf);
    if (!obstacle) continue;
    refused.add(path);
    stuck.add(refusalPath(record.provenance));
    report(record, obstacle);
  }
  // A hand-over deletes nothing, and until it lands the applier may give the orphan its deleted owner back.
  const mayGo = ({ path, action, provenance, ownerless }: Change): boolean => {
    if (action === 'changed') return !refused.has(path);
    if (undeletable.has(path)) return false;
    return stuck.size === 0 || ownerless === true || !stuck.has(provenance ? refusalPath(provenance) : path);
  };
  return { certain: certain.filter(mayGo), removals: removals.filter(({ change }) => mayGo(change)) };
}

/** Whether an object that could not be deleted is unwanted and, for all that is known, live. */
function isStillThere(
  { path }: RefusedObject,
  { inputs: { previous, observer, feedback, inventory }, claimed }: PlanBuilder,
): boolean {
  if (claimed.has(path) || inventory.holderOf(path)) return false;
  const file = previous.at(path);
  if (file?.type !== 'generated') return verdictOn(feedback, path)?.appliedFiles?.has(path) ?? false;
  return observer.mayBeLive(file);
}

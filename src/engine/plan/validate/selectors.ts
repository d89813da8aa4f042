// Keeps two sources from selecting each other's pods. A selector cannot change, so the one that is in git keeps it.
import { failed, type Outcome } from '../../../api/outcomes';
import { compareText } from '../../../json';
import { displayName, idKey, idOf, type KubeObject } from '../../../kube/objects';
import { describeSource, type Provenance } from '../../../output/provenance';
import type { Emitted } from '../../emitted';
import { addressesInText, addressOf } from '../../inventory/addresses';
import { selectorSlot } from '../../inventory/claims';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';

interface Holder {
  readonly object: KubeObject;
  readonly provenance: Provenance;
}

/** A failure for a newcomer to a label that is taken, or a warning if both are in git. `current` is its own file. */
export function checkSelector(
  builder: PlanBuilder,
  task: Task,
  emitted: Emitted,
  current: string | undefined,
): Outcome | string | undefined {
  const { address, object, key } = emitted;
  if (!address) return undefined;
  const hasIt = addressesInText(current ?? '').includes(address.label);
  const other =
    holderInGit(builder, task, emitted, address.label) ??
    (hasIt ? undefined : firstWanting(builder, object, address.label));
  if (!other || idKey(idOf(other.object)) === key || other.provenance === task.provenance) return undefined;

  const whose = `${describeSource(other.provenance)}, generator ${other.provenance.generator}`;
  const shared = `${displayName(object)} and ${displayName(other.object)} (from ${whose}) both select by ${address.label}`;
  const remedy =
    `rename one source, or give the construct "${address.construct}" in generator ${task.provenance.generator} ` +
    'an id of its own; workloads that it has made already must then be deleted, since a selector cannot change';
  return hasIt ? `${shared}; ${remedy}` : failed('Conflict', `${shared}; ${remedy}`);
}

function holderInGit(builder: PlanBuilder, task: Task, { key, object }: Emitted, label: string): Holder | undefined {
  const { inventory, previous } = builder.inputs;
  const slot = selectorSlot(object, label);
  const folder = (path: string): string => path.slice(0, path.lastIndexOf('/'));
  const own = task.run.emitted.map(({ path }) => path);
  for (const path of inventory.mentions.of(label)) {
    const file =
      own.includes(path) || !own.some((each) => folder(each) === folder(path)) ? undefined : previous.at(path);
    if (file?.type !== 'generated' || addressOf(file.object) !== label || selectorSlot(file.object, label) !== slot)
      continue;
    if (idKey(idOf(file.object)) !== key && builder.holds(slot, file, task)) return file;
  }
  return undefined;
}

/** By name, so that the order of the input does not count. */
function firstWanting({ inputs }: PlanBuilder, object: KubeObject, label: string): Holder | undefined {
  const slot = selectorSlot(object, label);
  const nameOf = ({ provenance: { generator, source, part = '' } }: Task): string => `${generator} ${source} ${part}`;
  const [first] = inputs.inventory.claims.wantersOf(slot).toSorted((a, b) => compareText(nameOf(a), nameOf(b)));
  const emitted = first?.run.emitted.find(
    (each) => each.address && selectorSlot(each.object, each.address.label) === slot,
  );
  return first && emitted && { object: emitted.object, provenance: first.provenance };
}

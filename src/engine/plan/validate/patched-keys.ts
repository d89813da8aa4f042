// Decides whether a source may have the keys of its metadata patch: nobody else may hold them, or want them.
import { namesOf } from '../../../api/define';
import { failed, waiting, type Outcome } from '../../../api/outcomes';
import { otherHolder } from '../../../kube/patches/key-holders';
import { entriesOf, managerOf, metadataPatchIn, missingFrom } from '../../../kube/patches/metadata-patch';
import { displayName, type KubeObject } from '../../../kube/objects';
import { hasOwnership } from '../../../kube/live/ownership';
import { carriersInGit } from '../../inventory/carriers';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { describeTasks } from './conflicts';
import type { GeneratedFile } from '../../../output/generated-files';
import { blocked, heldBy } from '../../blocks';
import { patchSlot } from '../../inventory/claims';

export class PatchedKeys {
  /** The carriers in git, by slot. */
  private recorded?: Map<string, GeneratedFile[]>;

  constructor(private readonly builder: PlanBuilder) {}

  problem(task: Task, patch: KubeObject): Outcome | undefined {
    const { live } = this.builder.inputs;
    const [target, name] = [live.of(patch), displayName(patch)];
    if (target === 'unknown') return blocked('ReadFailed', live.whyUnknownOf(patch));
    if (target === 'absent' || target.metadata.uid !== patch.metadata.uid) {
      return waiting(
        'TargetMissing',
        `${name} is not live with the uid in its patch; pass the object from cluster.get`,
      );
    }
    for (const key of entriesOf(patch)) {
      const conflict = this.conflict(task, patchSlot(patch, key.field), `${key.field} of ${name}`);
      if (conflict) return conflict;
    }
    const managers = namesOf(task.source.generator).map(managerOf);
    for (const key of missingFrom(target, patch)) {
      // A file does not say who holds a key, so there the carrier in git stands for our earlier write.
      if (!hasOwnership(target) && this.recordsOf(patchSlot(patch, key.field)).length > 0) continue;
      const holder = otherHolder(target, key, managers);
      if (holder)
        return failed('Clash', `${key.field} of ${name} is held by ${holder}; remove it there, or use another key`);
    }
    return undefined;
  }

  /** If no carrier in git says whose a key is, all that want it fail. */
  private conflict(task: Task, slot: string, what: string): Outcome | undefined {
    const { builder } = this;
    const records = this.recordsOf(slot);
    if (records.some(({ provenance }) => builder.taskOf(provenance) === task)) return undefined;
    const holder = records.find((file) => builder.holds(slot, file, task));
    if (holder) return heldBy(holder.provenance, task.provenance, what);
    const wanting = builder.inputs.inventory.claims.wantersOf(slot);
    return wanting.length > 1
      ? failed('Conflict', `${describeTasks(wanting)} want ${what}; change or delete all but one`)
      : undefined;
  }

  private recordsOf(slot: string): GeneratedFile[] {
    if (!this.recorded) {
      const { previous, settings } = this.builder.inputs;
      this.recorded = new Map();
      for (const file of carriersInGit(previous, settings.carrierNamespace)) {
        const patch = metadataPatchIn(file.object);
        for (const each of patch ? entriesOf(patch).map(({ field }) => patchSlot(patch, field)) : [])
          if (!this.recorded.get(each)?.push(file)) this.recorded.set(each, [file]);
      }
    }
    return this.recorded.get(slot) ?? [];
  }
}

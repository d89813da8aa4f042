// Decides whether a source may have the keys of its metadata patch: nobody else may hold them, or want them.
import { namesOf } from '../../../api/define';
import { failed, waiting, type Outcome } from '../../../api/outcomes';
import { otherHolder } from '../../../kube/key-holders';
import { entriesOf, managerOf, missingFrom, type Key } from '../../../kube/metadata-patch';
import { displayName, idKey, idOf, type KubeObject } from '../../../kube/objects';
import { hasOwnership } from '../../../kube/ownership';
import { describeSource, type Provenance } from '../../../output/provenance';
import { patchesInGit } from '../../inventory/carriers';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { describeTasks } from './conflicts';

const idOfKey = (patch: KubeObject, { field }: Key): string => `${idKey(idOf(patch))} ${field}`;

function add<T>(index: Map<string, T[]>, patch: KubeObject, value: T): void {
  for (const id of entriesOf(patch).map((key) => idOfKey(patch, key)))
    if (!index.get(id)?.push(value)) index.set(id, [value]);
}

export class PatchedKeys {
  private readonly wanted = new Map<string, Task[]>();
  private recorded?: Map<string, Provenance[]>;

  constructor(
    private readonly builder: PlanBuilder,
    tasks: readonly Task[],
  ) {
    for (const task of tasks)
      for (const { metadataPatch } of task.run.emitted) if (metadataPatch) add(this.wanted, metadataPatch, task);
  }

  problem(task: Task, patch: KubeObject): Outcome | undefined {
    const { live } = this.builder.inputs;
    const [target, name] = [live.of(patch), displayName(patch)];
    if (target === 'unknown') return failed('ReadFailed', live.whyUnknownOf(patch));
    if (target === 'absent' || target.metadata.uid !== patch.metadata.uid) {
      return waiting(
        'TargetMissing',
        `${name} is not live with the uid in its patch; pass the object from cluster.get`,
      );
    }
    for (const key of entriesOf(patch)) {
      const conflict = this.conflict(task, idOfKey(patch, key), `${key.field} of ${name}`);
      if (conflict) return conflict;
    }
    const managers = namesOf(task.source.generator).map(managerOf);
    for (const key of missingFrom(target, patch)) {
      // A file does not say who holds a key, so there the carrier in git stands for our earlier write.
      if (!hasOwnership(target) && this.recordsOf(idOfKey(patch, key)).length > 0) continue;
      const holder = otherHolder(target, key, managers);
      if (holder)
        return failed('Clash', `${key.field} of ${name} is held by ${holder}; remove it there, or use another key`);
    }
    return undefined;
  }

  /** When several sources want one key, the one whose carrier is in git keeps it. If none has one, all fail. */
  private conflict(task: Task, id: string, what: string): Outcome | undefined {
    const wanting = this.wanted.get(id) ?? [];
    const records = this.recordsOf(id).map((from) => ({
      from,
      presence: this.builder.presence(from, ({ run }) => run.outcome),
    }));
    const holder = records.find(({ presence }) =>
      presence.is === 'present' ? presence.keeps || wanting.includes(presence.task) : presence.is !== 'gone',
    );
    if (holder?.presence.is === 'present' && holder.presence.task === task) return undefined;
    if (holder) {
      const both = `${describeSource(holder.from)} and ${describeSource(task.provenance)} both want ${what}`;
      return failed('Conflict', `${both}, and the first holds it; change or delete one of them`);
    }
    return wanting.length > 1
      ? failed('Conflict', `${describeTasks(wanting.slice(0, 100))} want ${what}; change or delete all but one`)
      : undefined;
  }

  private recordsOf(id: string): Provenance[] {
    if (!this.recorded) {
      const { previous, settings } = this.builder.inputs;
      this.recorded = new Map();
      for (const { patch, provenance } of patchesInGit(previous, settings.carrierNamespace))
        add(this.recorded, patch, provenance);
    }
    return this.recorded.get(id) ?? [];
  }
}

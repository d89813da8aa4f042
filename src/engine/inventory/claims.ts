// Who wants what: objects, files, selectors, keys on other people's objects, and whatever a generator has claimed.
import { entriesOf } from '../../kube/patches/metadata-patch';
import { clusterOf, idKey, idOf, inCluster, type KubeObject } from '../../kube/objects';
import type { Run, Task } from '../task';

/** Names a selector's label, which reaches no further than its namespace and its cluster. */
export function selectorSlot(object: KubeObject, label: string): string {
  return `selector ${inCluster(clusterOf(object), object.metadata.namespace ?? '')} ${label}`;
}

export function patchSlot(patch: KubeObject, field: string): string {
  return `patch ${idKey(idOf(patch))} ${field}`;
}

export function claimSlot(claim: string): string {
  return `claim ${claim}`;
}

/** The slot of an object is its `key`, and that of a file its path. Two objects of one run can want one path. */
function slotsOf({ emitted, claims }: Run): string[] {
  const [slots, selectors] = [claims.map(claimSlot), new Set<string>()];
  for (const { key, path, object, address, metadataPatch: patch } of emitted) {
    slots.push(key);
    if (path !== key) slots.push(path);
    if (address) selectors.add(selectorSlot(object, address.label));
    if (patch) for (const { field } of entriesOf(patch)) slots.push(patchSlot(patch, field));
  }
  return selectors.size > 0 ? [...slots, ...selectors] : slots;
}

export class Claims {
  private readonly wanting = new Map<string, Task | Task[]>();
  private readonly runs = new Map<Task, Run>();

  wantersOf(slot: string): readonly Task[] {
    const tasks = this.wanting.get(slot) ?? [];
    return Array.isArray(tasks) ? tasks : [tasks];
  }

  isAlone(task: Task): boolean {
    const run = this.runs.get(task);
    return run !== undefined && slotsOf(run).every((slot) => this.wanting.get(slot) === task);
  }

  /** Takes a task's latest run. Returns the tasks that have just got their first rival. */
  set(task: Task): Task[] {
    if (this.runs.get(task) === task.run) return [];
    this.delete(task);
    this.runs.set(task, task.run);
    const challenged: Task[] = [];
    for (const slot of slotsOf(task.run)) {
      const others = this.wanting.get(slot);
      if (Array.isArray(others)) others.push(task);
      else this.wanting.set(slot, others ? [others, task] : task);
      if (others && !Array.isArray(others)) challenged.push(others);
    }
    return challenged;
  }

  delete(task: Task): void {
    const run = this.runs.get(task);
    this.runs.delete(task);
    for (const slot of run ? slotsOf(run) : []) {
      const [first, ...rest] = this.wantersOf(slot).filter((each) => each !== task);
      if (!first) this.wanting.delete(slot);
      else this.wanting.set(slot, rest.length > 0 ? [first, ...rest] : first);
    }
  }
}

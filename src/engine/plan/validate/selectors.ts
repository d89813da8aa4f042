// Keeps two sources from selecting each other's pods. A selector cannot change, so the one that is in git keeps it.
import { failed, type Outcome } from '../../../api/outcomes';
import { compareText } from '../../../json';
import { clusterOf, displayName, idKey, idOf, inCluster, type KubeObject } from '../../../kube/objects';
import { describeSource, type Provenance } from '../../../output/provenance';
import { addressesInText, addressOf } from '../../inventory/addresses';
import type { Emitted } from '../../emitted';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';

interface Holder {
  readonly key: string;
  readonly name: string;
  readonly provenance: Provenance;
}

export class Selectors {
  /** For each label in each namespace, the first by name of the objects that want it. */
  private readonly firstWanted = new Map<string, Holder>();
  /** The files that mention each label. */
  private mentions?: Map<string, string[]>;

  constructor(
    private readonly builder: PlanBuilder,
    tasks: readonly Task[],
  ) {
    for (const { run, provenance } of tasks) {
      for (const { address, object, key } of run.emitted) {
        if (!address) continue;
        const slot = `${homeOf(object)}/${address.label}`;
        const first = this.firstWanted.get(slot);
        if (first && compareText(fullName(first.provenance), fullName(provenance)) <= 0) continue;
        this.firstWanted.set(slot, { key, name: displayName(object), provenance });
      }
    }
  }

  /** A failure for a newcomer to a label that is taken, or a warning if both are in git. `current` is its own file. */
  check(task: Task, emitted: Emitted, current: string | undefined): Outcome | string | undefined {
    const { address, object, key } = emitted;
    if (!address) return undefined;
    const hasIt = addressesInText(current ?? '').includes(address.label);
    const first = hasIt ? undefined : this.firstWanted.get(`${homeOf(object)}/${address.label}`);
    const other = this.holderInGit(task, emitted, address.label) ?? first;
    if (!other || other.key === key || other.provenance === task.provenance) return undefined;

    const whose = `${describeSource(other.provenance)}, generator ${other.provenance.generator}`;
    const shared = `${displayName(object)} and ${other.name} (from ${whose}) both select by ${address.label}`;
    const remedy =
      `rename one source, or give the construct "${address.construct}" in generator ${task.provenance.generator} ` +
      'an id of its own; workloads that it has made already must then be deleted, since a selector cannot change';
    return hasIt ? `${shared}; ${remedy}` : failed('Conflict', `${shared}; ${remedy}`);
  }

  private holderInGit(task: Task, { key, object }: Emitted, label: string): Holder | undefined {
    const paths = this.filesWith(label);
    const own = new Set(paths.length > 0 ? task.run.emitted.map(({ path }) => path) : []);
    for (const path of paths) {
      const file = own.has(path) ? undefined : this.builder.inputs.previous.at(path);
      if (file?.type !== 'generated' || homeOf(file.object) !== homeOf(object)) continue;
      const holder = { key: idKey(idOf(file.object)), name: displayName(file.object), provenance: file.provenance };
      if (holder.key !== key && addressOf(file.object) === label && this.stays(holder, task)) return holder;
    }
    return undefined;
  }

  /** Whether a file is another task's, and is not about to go. */
  private stays({ provenance, key }: Holder, task: Task): boolean {
    const presence = this.builder.presence(provenance, ({ run }) => run.outcome);
    if (presence.is !== 'present') return presence.is !== 'gone';
    if (presence.task === task || (presence.task === task.source.task && provenance.part === undefined)) return false;
    return presence.keeps || presence.task.run.emitted.some((each) => each.address && each.key === key);
  }

  private filesWith(label: string): readonly string[] {
    if (!this.mentions) {
      this.mentions = new Map();
      for (const [path, text] of this.builder.inputs.previous.files) {
        for (const each of new Set(addressesInText(text ?? ''))) {
          const paths = this.mentions.get(each);
          if (paths) paths.push(path);
          else this.mentions.set(each, [path]);
        }
      }
    }
    return this.mentions.get(label)?.sort() ?? [];
  }
}

/** A selector reaches no further than its namespace and its cluster. */
function homeOf(object: KubeObject): string {
  return inCluster(clusterOf(object), object.metadata.namespace ?? '');
}

function fullName({ generator, source, part = '' }: Provenance): string {
  return `${generator} ${source} ${part}`;
}

// Decides which file an emitted object goes to, and whether its source may have it.
import { failed, type Outcome } from '../../../api/outcomes';
import { SealedSecret } from '../../../appliers/sealed-secrets';
import { displayName, idKey, idOf, inCluster, isSecret } from '../../../kube/objects';
import { damagedError, type GeneratedFile } from '../../../output/generated-files';
import { hashedPath, isReadByApplier, PATCHES_PREFIX } from '../../../output/layout';
import { describeSource, HEADER } from '../../../output/provenance';
import { heldBy } from '../../blocks';
import type { Emitted } from '../../emitted';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { listed } from '../../../listing';

export interface Place {
  readonly path: string;
  /** The text that is there now. */
  readonly current?: string;
  /** Set when that text had to be parsed, and is ours. */
  readonly file?: GeneratedFile;
}

export class Placement {
  /** Who wants each contested object, in words. Thousands of sources can share one message. */
  private readonly described = new Map<string, string>();
  private handWritten?: Map<string, string>;

  constructor(private readonly builder: PlanBuilder) {}

  /** `text` is the file that the task wants, if that is known yet. */
  place(task: Task, emitted: Emitted, text: string | undefined): Place | Outcome {
    const duplicate =
      this.handWrittenFile(emitted.key) ??
      (emitted.sealing && this.handWrittenFile(inCluster(emitted.cluster, `${SealedSecret.id}/${emitted.ref}`)));
    if (duplicate !== undefined) return obstructed(emitted, duplicate);
    // The same bytes name the same source, so a file that has not changed is never parsed.
    if (text !== undefined && this.builder.inputs.previous.files.get(emitted.path) === text) {
      return { path: emitted.path, current: text };
    }
    const place = this.find(task, emitted);
    return 'outcome' in place ? place : (this.conflict(task, emitted, place.file) ?? place);
  }

  private find(task: Task, emitted: Emitted): Place | Outcome {
    const { previous } = this.builder.inputs;
    const { object } = emitted;
    const path = this.pathFor(emitted);
    const file = previous.at(path);
    if (file?.type === 'generated') return { path, current: file.text, file };
    if (file?.text?.startsWith(HEADER)) {
      // Anything else is repaired, but a Secret's file may be the only copy of a key.
      if (!isSecret(object)) return { path, current: file.text };
      return failed(
        'Damaged',
        damagedError(path, file.type === 'damaged' ? file.problem : 'it holds another object').message,
      );
    }
    if (file?.text === null && this.builder.inputs.settings.shard) {
      for (const each of task.run.emitted.map((wanted) => this.pathFor(wanted)))
        if (previous.files.get(each) === null) this.builder.deniedPaths.push([each, task.provenance]);
      const remedy = `see its source in ${path}, and change or delete one of them`;
      return failed('Conflict', `${displayName(object)} is held by a source of another shard; ${remedy}`);
    }
    const folder = path.slice(0, path.lastIndexOf('/'));
    const obstacle = file ? path : previous.files.has(folder) ? folder : undefined;
    return obstacle === undefined ? { path } : obstructed(emitted, obstacle);
  }

  /** An object stays in the file that it has. A new one gets a hash if another object has or wants its plain path. */
  private pathFor(emitted: Emitted): string {
    const { previous, inventory } = this.builder.inputs;
    const { role, object, path, key } = emitted;
    const isContested = inventory.claims.wantersOf(path).length > inventory.claims.wantersOf(key).length;
    if (role === 'record' || (previous.files.size === 0 && !isContested)) return path;
    const hashed = (): string => (role === 'partial' ? PATCHES_PREFIX : '') + hashedPath(idOf(object));
    const file = previous.at(path);
    if (file?.type === 'generated') return holds(file, emitted) ? path : hashed();
    return previous.files.has(hashed()) || (!file && isContested) ? hashed() : path;
  }

  /** Flux refuses the whole directory when two files define one object. */
  private handWrittenFile(key: string): string | undefined {
    const { previous, inventory } = this.builder.inputs;
    if (!this.handWritten) {
      this.handWritten = new Map();
      for (const path of [...inventory.loose].sort()) {
        // Our own files need not be parsed. One with our header at a path that nobody wants may have been moved there.
        const isOurs = inventory.claims.wantersOf(path).length > 0 && previous.files.get(path)?.startsWith(HEADER);
        const file = isReadByApplier(path) && !isOurs ? previous.at(path) : undefined;
        if (file?.type === 'foreign') for (const each of file.defines) this.handWritten.set(each, path);
      }
    }
    return this.handWritten.get(key);
  }

  /** If no file says whose an object is, all that want it fail. */
  private conflict(task: Task, emitted: Emitted, file: GeneratedFile | undefined): Outcome | undefined {
    const { builder } = this;
    const name = displayName(emitted.object);
    if (file && builder.taskOf(file.provenance) === task) return undefined;
    if (file && !builder.inputs.sourceSetsByName.has(file.provenance.generator)) {
      const { generator } = file.provenance;
      const remedy = `add "${generator}" to formerNames, or run "cdk8s-derive release ${generator}"`;
      return failed('Conflict', `${name} is held by generator ${generator}, which is not loaded; ${remedy}`);
    }
    if (file && builder.holds(emitted.key, file, task)) return heldBy(file.provenance, task.provenance, name);
    const all = builder.inputs.inventory.claims.wantersOf(emitted.key);
    if (all.length < 2) return undefined;
    const who = this.described.get(emitted.key) ?? describeTasks(all);
    this.described.set(emitted.key, who);
    return failed('Conflict', `${who} want ${name}; change or delete all but one`);
  }
}

function obstructed({ object }: Emitted, path: string): Outcome {
  return failed('Clash', `${displayName(object)} cannot be written: ${path} is not ours; move it or delete it`);
}

function holds({ object }: GeneratedFile, emitted: Emitted): boolean {
  return idKey(idOf(object)) === idKey(idOf(emitted.object));
}

export function describeTasks(tasks: readonly Task[]): string {
  return listed(tasks.map(({ provenance }) => describeSource(provenance)).sort(), 5);
}

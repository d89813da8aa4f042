// Decides which file an emitted object goes to, and whether its source may have it.
import { failed, type Outcome } from '../../../api/outcomes';
import { SealedSecret } from '../../../appliers/sealed-secrets';
import { displayName, idKey, idOf, inCluster, isSecret } from '../../../kube/objects';
import { damagedError, type GeneratedFile } from '../../../output/generated-files';
import { hashedPath, isReadByApplier, PATCHES_PREFIX } from '../../../output/layout';
import { isRetiring } from '../../../output/leaving';
import { describeSource, HEADER } from '../../../output/provenance';
import type { Emitted } from '../../emitted';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';

export interface Place {
  readonly path: string;
  /** The text that is there now. */
  readonly current?: string;
  /** Set when that text had to be parsed, and is ours. */
  readonly file?: GeneratedFile;
}

export class Placement {
  /** The tasks that emit each object. */
  private readonly wanted = new Map<string, Task | Set<Task>>();
  /** Who wants each contested object, in words. Thousands of sources can share one message. */
  private readonly described = new Map<string, string>();
  /** Paths that two objects of different groups want. */
  private readonly contested = new Set<string>();
  /** The key of an object that wants each path. */
  private readonly wantedPaths = new Map<string, string>();
  private handWritten?: Map<string, string>;

  constructor(
    private readonly builder: PlanBuilder,
    tasks: readonly Task[],
  ) {
    for (const task of tasks) {
      for (const { key, path } of task.run.emitted) {
        const others = this.wanted.get(key);
        this.wanted.set(key, others ? (others instanceof Set ? others : new Set([others])).add(task) : task);
        if ((this.wantedPaths.get(path) ?? key) !== key) this.contested.add(path);
        this.wantedPaths.set(path, key);
      }
    }
  }

  /** The other tasks that emit an object. */
  rivals(task: Task, { key }: Emitted): Task[] | undefined {
    const wanted = this.wanted.get(key);
    return wanted instanceof Set ? [...wanted].filter((other) => other !== task) : undefined;
  }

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
    const place = this.find(emitted);
    return 'outcome' in place ? place : (this.conflict(task, emitted, place.file) ?? place);
  }

  private find(emitted: Emitted): Place | Outcome {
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
      const remedy = `see its source in ${path}, and change or delete one of them`;
      return failed('Conflict', `${displayName(object)} is held by a source of another shard; ${remedy}`);
    }
    const folder = path.slice(0, path.lastIndexOf('/'));
    const obstacle = file ? path : previous.files.has(folder) ? folder : undefined;
    return obstacle === undefined ? { path } : obstructed(emitted, obstacle);
  }

  /** An object stays in the file that it has. A new one gets a hash if another object has or wants its plain path. */
  private pathFor(emitted: Emitted): string {
    const { previous } = this.builder.inputs;
    const { role, object, path } = emitted;
    if (role === 'shares' || (previous.files.size === 0 && !this.contested.has(path))) return path;
    const hashed = (): string => (role === 'partial' ? PATCHES_PREFIX : '') + hashedPath(idOf(object));
    const file = previous.at(path);
    if (file?.type === 'generated') return holds(file, emitted) ? path : hashed();
    return previous.files.has(hashed()) || (!file && this.contested.has(path)) ? hashed() : path;
  }

  /** Flux refuses the whole directory when two files define one object. */
  private handWrittenFile(key: string): string | undefined {
    const { claimed } = this.builder;
    const { previous } = this.builder.inputs;
    if (!this.handWritten) {
      this.handWritten = new Map();
      for (const [path, text] of previous.files) {
        // Our own files need not be parsed. One with our header at a path that nobody wants may have been moved there.
        const isOurs = claimed.has(path) || (this.wantedPaths.has(path) && text?.startsWith(HEADER));
        const file = isReadByApplier(path) && !isOurs ? previous.at(path) : undefined;
        if (file?.type === 'foreign') for (const each of file.defines) this.handWritten.set(each, path);
      }
    }
    return this.handWritten.get(key);
  }

  /** When several sources want one object, the one that its file names keeps it. If it has no file, all fail. */
  private conflict(task: Task, emitted: Emitted, file: GeneratedFile | undefined): Outcome | undefined {
    const wanted = this.wanted.get(emitted.key);
    const all = wanted instanceof Set ? wanted : undefined;
    const name = displayName(emitted.object);
    if (file) {
      const presence = this.builder.presence(file.provenance, ({ run }) => run.outcome);
      if (presence.is === 'present' && presence.task === task) return undefined;
      if (presence.is === 'not-loaded') {
        const { generator } = file.provenance;
        const remedy = `add "${generator}" to formerNames, or run "cdk8s-derive release ${generator}"`;
        return failed('Conflict', `${name} is held by generator ${generator}, which is not loaded; ${remedy}`);
      }
      // A file that is on its way out holds nothing, even if its source has failed and so keeps the rest.
      const leaving = isRetiring(file.object) || this.builder.hasLostOwners(file, presence);
      const holding =
        presence.is === 'present'
          ? all?.has(presence.task) || (presence.keeps && !leaving && presence.task !== task.source.task)
          : presence.is !== 'gone' && !leaving;
      if (holding) {
        const both = `${describeSource(file.provenance)} and ${describeSource(task.provenance)} both want ${name}`;
        return failed('Conflict', `${both}, and the first holds it; change or delete one of them`);
      }
    }
    if (!all) return undefined;
    const who = this.described.get(emitted.key) ?? describeTasks([...all]);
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

const MAX_NAMED = 5;

export function describeTasks(tasks: readonly Task[]): string {
  const names = tasks.map(({ provenance }) => describeSource(provenance)).sort();
  const more = names.length - MAX_NAMED;
  return more > 0 ? `${names.slice(0, MAX_NAMED).join(', ')} and ${more} more` : names.join(' and ');
}

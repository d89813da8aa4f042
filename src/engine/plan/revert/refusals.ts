// Keeps content that the API server has refused from being written again before its retry is due.
import { sameJson } from '../../../json';
import { displayName, idOf, isSecret, type KubeObject } from '../../../kube/objects';
import { isEncrypted, KeyServiceError, unlessCallFailed } from '../../../output/encryption';
import { fileText, pathsOf, readOutputFile } from '../../../output/generated-files';
import { refusalPath, REFUSALS_PREFIX } from '../../../output/layout';
import type { Provenance } from '../../../output/provenance';
import {
  describeRefusal,
  digest,
  isDue,
  recordIn,
  recordText,
  type RefusalRecord,
  type RefusedObject,
  type Suspects,
} from '../../../output/records/refusals';
import { sameSecret } from '../../../output/stand-ins';
import { blocked, type Standing } from '../../blocks';
import { failedFiles, hasApplied, isAsTried, isClean, verdictOn, type RefusedFile } from '../../observe/feedback';
import { withoutNudges } from '../../observe/nudges';
import { suspectsAmong } from '../../synth/faulty-shares';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { reject } from '../validate/validate';
import { suspectFiles, trySuspects } from './suspects';

/** The records in the output, as a round sees them. */
export class Refusals {
  /** What the appliers have failed on, or may have, as it was then. */
  failed: readonly RefusedFile[] = [];
  /** The records of the suspects whose turn it is. */
  nextSuspects: readonly RefusalRecord[] = [];

  constructor(private readonly builder: PlanBuilder) {}

  recordOf(provenance: Provenance): RefusalRecord | undefined {
    return recordIn(this.builder.inputs.previous.at(refusalPath(provenance)));
  }

  isDue(record: RefusalRecord): boolean {
    return isDue(record, this.builder.inputs.now);
  }

  /**
   * Fails each task that still emits what it was refused. When the retry is due the task goes ahead, and the record
   * stays until the applier has answered, so that the next wait can be longer. Any other record is left to be pruned.
   */
  async failUnchanged(): Promise<void> {
    const { builder } = this;
    const { inventory, feedback } = builder.inputs;
    const records = this.records();
    const { waiting, next } = trySuspects(
      records.filter(({ among }) => among),
      builder,
    );
    const held = new Set(waiting);
    this.nextSuspects = next;
    for (const record of records) {
      const task = builder.taskOf(record.provenance);
      if (!task) continue;
      inventory.reopen(task);
      if (held.has(record)) reject(builder, task, refusedOutcome(record, record.objects));
      if (record.among) continue;
      await this.failIfUnchanged(task, record).catch((error) => {
        if (!(error instanceof KeyServiceError)) throw error;
        reject(builder, task, blocked('ReadFailed', error.message));
      });
    }
    this.failed = [...failedFiles(feedback), ...(await suspectFiles(builder.inputs))];
    this.holdOvertaken();
  }

  /**
   * A source that has changed again since it made an applier fail sends no more until that has tried what is in git.
   * Otherwise one that changes faster than its applier runs would never be taken back.
   */
  private holdOvertaken(): void {
    const { builder } = this;
    const { inventory, observer } = builder.inputs;
    for (const each of this.failed.filter((one) => one.is !== 'removal' && !isAsTried(one, observer.inGit))) {
      const { provenance, object } = each.file;
      const task = builder.taskOf(provenance);
      if (!task || builder.planned.has(task)) continue;
      const [last] = this.recordOf(provenance)?.objects ?? [];
      const why = `${each.verdict.name} has failed with an earlier version of ${displayName(object)}`;
      inventory.reopen(task);
      reject(
        builder,
        task,
        blocked('Held', `its changes wait for the next attempt, since ${why}${last ? `: ${last.reason}` : ''}`),
      );
    }
  }

  /** Whether the applier has got past something that the `reverts` request would take back. */
  hasNeedlessRevert(): boolean {
    const { feedback, merged, proposedReverts } = this.builder.inputs;
    return this.records().some(
      ({ provenance, objects: [first] }) =>
        first &&
        proposedReverts?.has(refusalPath(provenance)) &&
        isClean(verdictOn(feedback, first.path)) &&
        hasApplied(feedback, first.path, merged?.get(first.path)),
    );
  }

  /** No task at rest has one. */
  records(): RefusalRecord[] {
    const { inventory, previous } = this.builder.inputs;
    return [...inventory.loose]
      .filter((path) => path.startsWith(REFUSALS_PREFIX))
      .sort()
      .flatMap((path) => recordIn(previous.at(path)) ?? []);
  }

  private async failIfUnchanged(task: Task, record: RefusalRecord): Promise<void> {
    const { builder } = this;
    const { feedback, merged, previous } = builder.inputs;
    const unchanged: RefusedObject[] = [];
    for (const { object } of task.run.emitted) {
      const entry = await this.entryFor(record, object);
      if (entry) unchanged.push(entry);
    }
    const hasPassed = async (entry: RefusedObject): Promise<boolean> => {
      const { path } = entry;
      const text = (merged ?? previous.files).get(path);
      return (
        isClean(verdictOn(feedback, path)) &&
        hasApplied(feedback, path, text) &&
        (await this.entryForFile(record, path, text)) === entry
      );
    };
    const isOver = (await Promise.all(unchanged.map(hasPassed))).every(Boolean);
    if (this.isDue(record)) {
      if (!isOver && feedback) builder.claimed.add(refusalPath(record.provenance));
      return;
    }
    if (!isOver) reject(builder, task, refusedOutcome(record, unchanged));
    this.narrowSuspects(task, record, !isOver);
  }

  /** Keeps an aggregate's record for as long as a share is under suspicion, and tells the sources of those shares. */
  private narrowSuspects({ source, provenance }: Task, record: RefusalRecord, isRefused: boolean): void {
    const { builder } = this;
    const [{ gathered }, sourceSet] = [source, builder.inputs.sourceSetsByName.get(provenance.generator)];
    if (!gathered || !sourceSet) return;
    // Content that is known to be refused need not be sent to learn that its shares do not go together.
    const tried = isRefused
      ? new Map(gathered.shares.map((share) => [share.source, share.value]))
      : new Map<string, never>();
    const suspects = withSuspects(suspectsAmong(tried, gathered.good, sourceSet), gathered.suspects);
    if (!suspects) return;
    const [path, text] = [refusalPath(record.provenance), recordText({ ...record, suspects })];
    builder.claimed.add(path);
    if (text !== builder.inputs.previous.files.get(path))
      builder.changes.push({ path, text, action: 'recorded', object: path });
    for (const [name, isAtFault] of gathered.heldBack) {
      const task = builder.taskOf({ generator: provenance.generator, source: name });
      const outcome = isAtFault
        ? blocked(
            'Refused',
            `its new share is not used, since with it ${describeRefusal(record, record.objects.slice(0, 1))}`,
          )
        : blocked('Held', 'the aggregate was refused, and its new share waits until the share at fault is found');
      if (task) builder.inputs.inventory.reopen(task);
      if (task) reject(builder, task, outcome);
    }
  }

  /** The entry of a record that has the content of this file. */
  async entryForFile(
    record: RefusalRecord,
    path: string,
    text: string | null | undefined,
  ): Promise<RefusedObject | undefined> {
    const object = await this.decrypted(path, text);
    return object && this.entryFor(record, object);
  }

  /** Whether two texts are the same Secret, for the same readers and in the same form. */
  async isSameSecret(path: string, text: string, other: string): Promise<boolean> {
    const [a, b] = [text, other].map((each) => readOutputFile(path, each));
    if (a?.type !== 'generated' || b?.type !== 'generated' || !isEncrypted(a.object) || !a.sealed !== !b.sealed)
      return false;
    const [ours, theirs] = await Promise.all(
      [a, b].map((each) => this.builder.inputs.previous.decrypt(each).catch(unlessCallFailed)),
    );
    return (
      theirs?.current === true &&
      sameJson(ours?.secret, theirs.secret) &&
      sameJson(a.sealed?.encryptedData, b.sealed?.encryptedData)
    );
  }

  /** Undefined for a file that cannot be read, which then counts as other content. Throws if a key's service fails. */
  async decrypted(path: string, text: string | null | undefined): Promise<KubeObject | undefined> {
    const file = readOutputFile(path, text ?? null);
    if (file.type !== 'generated') return undefined;
    return this.builder.inputs.previous.decrypt(file).then(({ secret }) => secret, unlessCallFailed);
  }

  private async entryFor(record: RefusalRecord, object: KubeObject): Promise<RefusedObject | undefined> {
    const paths = pathsOf(idOf(object));
    for (const entry of record.objects.filter(({ path }) => paths.includes(path))) {
      const secret = isSecret(object) && (await this.decrypted(entry.path, entry.text));
      if (secret ? sameSecret(withoutNudges(secret), withoutNudges(object)) : entry.sha256 === contentDigest(object))
        return entry;
    }
    return undefined;
  }
}

/** It must not be taken of a Secret, since a short value could be found from its hash. */
export function contentDigest(object: KubeObject): string {
  return digest(fileText(withoutNudges(object)));
}

export function refusedOutcome(record: RefusalRecord, objects: readonly RefusedObject[]): Standing {
  return blocked(record.among ? 'Held' : 'Refused', describeRefusal(record, objects));
}

/** The sets of a record once another has been refused. Undefined if there are none. */
export function withSuspects(refused: Suspects, earlier: readonly Suspects[] = []): readonly Suspects[] | undefined {
  const all =
    Object.keys(refused).length > 0 ? [refused, ...earlier.filter((each) => !sameJson(each, refused))] : earlier;
  return all.length > 0 ? all : undefined;
}

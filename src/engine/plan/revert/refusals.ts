// Keeps content that the API server has refused from being written again before its retry is due.
import { failed } from '../../../api/outcomes';
import { messageOf } from '../../../errors';
import { idOf, isSecret, type KubeObject } from '../../../kube/objects';
import { KeyServiceError, unlessCallFailed } from '../../../output/encryption';
import { fileText, pathsOf, readOutputFile } from '../../../output/generated-files';
import { refusalPath } from '../../../output/layout';
import { describeSource, type Provenance } from '../../../output/provenance';
import {
  describeRefusal,
  digest,
  isDue,
  recordIn,
  refusalRecords,
  type RefusalRecord,
  type RefusedObject,
} from '../../../output/records/refusals';
import { sameSecret } from '../../../output/stand-ins';
import { hasApplied, verdictOn } from '../../observe/feedback';
import { withoutNudges } from '../../observe/nudges';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import type { Change, Decision } from '../plan';
import type { Pruning } from '../prune/prune';

/** The records in the output, as a round sees them. */
export class Refusals {
  readonly records: readonly RefusalRecord[];

  constructor(private readonly builder: PlanBuilder) {
    const { previous } = builder.inputs;
    this.records = refusalRecords(previous.files, (path) => previous.at(path));
  }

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
    for (const record of this.records) {
      const task = taskOf(this.builder, record.provenance);
      if (!task) continue;
      await this.failIfUnchanged(task, record).catch((error) => {
        if (!(error instanceof KeyServiceError)) throw error;
        const outcome = failed('ReadFailed', error.message);
        this.builder.decisions.set(task, { task, outcome, warnings: task.run.warnings, accepted: [] });
      });
    }
  }

  private async failIfUnchanged(task: Task, record: RefusalRecord): Promise<void> {
    const { builder } = this;
    const { feedback, merged, previous } = builder.inputs;
    const unchanged: RefusedObject[] = [];
    for (const { object } of task.run.emitted) {
      const entry = await this.entryFor(record, object);
      if (entry) unchanged.push(entry);
    }
    const hasPassed = async ({ path }: RefusedObject): Promise<boolean> => {
      const text = (merged ?? previous.files).get(path);
      const { refusals = [], outage, busy } = verdictOn(feedback, path) ?? {};
      const isClean = refusals.length === 0 && !outage && !busy;
      return isClean && hasApplied(feedback, path, text) && (await this.entryForFile(record, path, text)) !== undefined;
    };
    if ((await Promise.all(unchanged.map(hasPassed))).every(Boolean)) return;
    if (!this.isDue(record)) builder.decisions.set(task, refusedDecision(task, record, unchanged));
    else if (feedback) builder.claimed.add(refusalPath(record.provenance));
  }

  /**
   * Leaves out the exits that have been refused. A policy may refuse the commit that retires an object or hands it over,
   * as when it demands a label that this takes off. The source's other objects stay too, since that one may need them.
   */
  async withoutRefusedExits({ certain, removals }: Pruning): Promise<Pruning> {
    const blocked = new Set<string>();
    const refused = new Set<string>();
    for (const { path, text, provenance } of [...certain, ...removals.map(({ change }) => change)]) {
      const record = text !== undefined && provenance ? this.recordOf(provenance) : undefined;
      if (!record || this.isDue(record)) continue;
      const obstacle = await this.entryForFile(record, path, text).then(
        (entry) => entry && describeRefusal(record, [entry]),
        messageOf,
      );
      if (!obstacle) continue;
      refused.add(path);
      blocked.add(refusalPath(record.provenance));
      this.builder.problems.add(
        `an object of ${describeSource(record.provenance)} cannot leave the output: ${obstacle}`,
      );
    }
    // A hand-over deletes nothing, and until it lands the applier may give the orphan its deleted owner back.
    const mayGo = ({ path, action, provenance, ownerless }: Change): boolean => {
      if (blocked.size === 0 || ownerless) return true;
      return action === 'changed' ? !refused.has(path) : !blocked.has(provenance ? refusalPath(provenance) : path);
    };
    return { certain: certain.filter(mayGo), removals: removals.filter(({ change }) => mayGo(change)) };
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

/** The task that a file or a record names, if its source is still there. */
export function taskOf({ inputs }: PlanBuilder, { generator, source, part }: Provenance): Task | undefined {
  const found = inputs.sourceSetsByName.get(generator)?.sources.get(source);
  return part === undefined ? found?.task : found?.parts.get(part);
}

export function refusedDecision(task: Task, record: RefusalRecord, objects: readonly RefusedObject[]): Decision {
  const outcome = failed('Refused', describeRefusal(record, objects));
  return { task, outcome, warnings: task.run.warnings, accepted: [] };
}

// Says where a source's output is: proposed, committed, applied or healthy, and what it is waiting for.
import { mayTarget } from '../../api/define';
import { GENERATED } from '../../api/outcomes';
import type { PartResult, Result, SourceResult } from '../../api/status';
import { isShieldedByOwner } from '../../appliers/steering';
import { messageOf } from '../../errors';
import { compareText, extended } from '../../json';
import { displayName, idOf, isTerminating, refKey, storedKindOf, type KubeObject } from '../../kube/objects';
import { redact } from '../../kube/secrets/redact';
import { append } from '../../maps';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { isRetiring, successorsOf } from '../../output/leaving';
import { provenanceOf } from '../../output/provenance';
import { inParallel } from '../../parallel';
import { keepsOutput, plainOutcome } from '../blocks';
import type { Read } from '../dependencies';
import type { Emitted } from '../emitted';
import type { Environment } from '../environment';
import { VERDICT_PATH, type Observation } from '../observe/observation';
import { isRemovable, type Observer } from '../observe/observer';
import type { Decision, Source, Task } from '../task';
import { waitingFor, Waits, type Found } from './waits';

export interface Examined extends Found {
  readonly result: SourceResult;
  readonly releases?: readonly string[];
}

/** For one round. */
export class Results {
  private readonly observer: Observer;
  private readonly waits: Waits;
  private unwanted?: (source: Source) => GeneratedFile[];

  constructor(
    private readonly environment: Environment,
    now?: Date,
  ) {
    this.observer = environment.observer;
    this.waits = new Waits(this.observer, now);
  }

  async of(decision: Decision, partDecisions: readonly Decision[]): Promise<Examined> {
    const { source } = decision.task;
    const leaving = source.object && isTerminating(source.object) ? source.object : undefined;
    const found: Found = {
      reads: mayTarget(source.generator) || leaving ? [{ type: 'file', path: VERDICT_PATH }] : [],
      awaits: new Set(),
    };
    if (leaving) {
      const said = await this.resultOf(decision, found);
      const isHooks = decision.outcome === decision.task.run.outcome && said.objects.length > 0;
      const own = { ...said, message: (isHooks && (await this.delayOf(decision, found))) || said.message };
      const waits = this.beforeRelease(decision, leaving, own, found);
      return {
        result: { ...(waits ?? own), parts: [] },
        ...found,
        releases: decision.releases ?? (waits ? undefined : decision.task.run.releases),
      };
    }
    const leftovers = this.leftoversOf(decision, partDecisions);
    const parts: PartResult[] = [];
    const underWay = new Set<Result>();
    const examine = async (each: Decision): Promise<Result> => {
      const own: Found = { reads: found.reads, awaits: new Set() };
      const said = await this.resultOf(each, own);
      const delay = said.reason === 'NoFinalizer' && (await this.delayOf(each, own));
      const made = delay ? { ...said, message: `${said.message}. ${delay}` } : said;
      const [leftover] = made.applied || each.outcome.outcome === 'skipped' ? (leftovers.get(each.task) ?? []) : [];
      const { part } = each.task.provenance;
      const result = extended(
        leftover ? this.waits.forRemoval(made, leftover, own) : made,
        part === undefined ? {} : { part },
      );
      if (!result.applied && !own.awaits.has('report') && (result.outcome !== 'skipped' || leftover))
        underWay.add(result);
      for (const what of own.awaits) if (what !== 'report') found.awaits.add(what);
      return result;
    };
    await inParallel(partDecisions, async (part) => void parts.push((await examine(part)) as PartResult));
    parts.sort((a, b) => compareText(a.part, b.part));
    const whole = await examine(decision);
    const counted = parts.filter((part) => part.outcome !== 'skipped' || underWay.has(part));
    const isOpen = underWay.has(whole) || whole.outcome === 'skipped';
    const lagging = isOpen
      ? undefined
      : (counted.find((part) => underWay.has(part)) ??
        (whole.applied ? counted.find(({ applied }) => !applied) : undefined));
    const result = extended(whole, {
      healthy: whole.healthy && counted.every(({ healthy }) => healthy),
      parts,
      ...(lagging && { applied: false, reason: lagging.reason, message: `${lagging.part}: ${lagging.message}` }),
    });
    return { result, ...found };
  }

  /** What a source that is being deleted waits for, beyond what its generator says. Its finalizers stay meanwhile. */
  private beforeRelease(
    { task, outcome }: Decision,
    object: KubeObject,
    result: Result,
    found: Found,
  ): Result | undefined {
    const { observer } = this;
    const { source, run } = task;
    if (!run.releases?.length) return undefined;
    const unretained = observer.unretainedOf(source);
    if (unretained) {
      const what = `${displayName(unretained)} to be marked as retained`;
      return this.waits.forApplier(result, what, String(pathsOf(idOf(unretained))[0]), found.awaits);
    }
    if (!run.ending) return undefined;
    if (keepsOutput(outcome)) return result;
    const files = this.unwantedFilesOf(source)
      .map((file) => file.object)
      .filter(isRemovable);
    // What has an owner is left to the garbage collector. And an applier that waits for the source will prune afterwards.
    const live = observer.leftoversOf(source, new Set(), []).filter((each) => !isShieldedByOwner(each));
    const [first] = observer.awaited().has(displayName(object))
      ? files.filter((each) => !isRetiring(each))
      : [...files, ...live];
    return first && this.waits.forRemoval(result, first, found);
  }

  private unwantedFilesOf(source: Source): GeneratedFile[] {
    return (this.unwanted ??= this.observer.filesAmong(this.environment.inventory.loose))(source);
  }

  /** What the objects of a task wait for. Whatever else the task says that it waits for may only follow from that. */
  private async delayOf(decision: Decision, found: Found): Promise<string | undefined> {
    const { applied, message } = await this.resultOf({ ...decision, outcome: GENERATED }, found);
    return applied ? undefined : message;
  }

  /** How the objects stand that a task has emitted, whatever else its source has. */
  async resultOf({ outcome, accepted }: Decision, { reads, awaits }: Found): Promise<Result> {
    const objects = accepted
      .filter(({ role }) => role === 'object')
      .map(({ object: { kind, metadata }, cluster }) => ({
        kind,
        name: metadata.name,
        namespace: metadata.namespace,
        ...(cluster && { cluster }),
      }));
    const unapplied = extended(plainOutcome(outcome), { objects, applied: false, healthy: false });
    if (outcome.outcome !== 'generated') return unapplied;

    let healthy = true;
    let unreported: string | undefined;
    for (const emitted of accepted.filter(({ role }) => role !== 'record')) {
      reads.push(...readsOf(emitted));
      const observation = await this.observer
        .observe(emitted)
        .catch((error: unknown): Observation => ({ is: 'unknown', why: messageOf(error) }));
      switch (observation.is) {
        case 'applied':
          healthy &&= observation.healthy;
          break;
        case 'unreported':
          unreported ??= observation.why;
          break;
        case 'unknown':
          awaits.add('read');
          return waitingFor(
            unapplied,
            `${displayName(emitted.patch ?? emitted.object)} to be readable (${redact(observation.why)})`,
          );
        case 'proposed':
          awaits.add('merge');
          return waitingFor(unapplied, observation.what);
        default:
          return this.waits.forApplier(unapplied, observation.what, emitted.path, awaits);
      }
    }
    if (!unreported) return { ...unapplied, applied: true, healthy };
    awaits.add('report');
    return {
      ...unapplied,
      reason: 'Committed',
      message: `The output is committed. Nothing reports what ${unreported}.`,
    };
  }

  /** The objects that each task is rid of only once they are gone. */
  private leftoversOf({ task, accepted }: Decision, partDecisions: readonly Decision[]): Map<Task, KubeObject[]> {
    const { source } = task;
    const leftovers = new Map<Task, KubeObject[]>();
    const emitted = [accepted, ...partDecisions.map((each) => each.accepted)].flat();
    const wanted = new Set(emitted.map(({ key }) => key));
    const unseen = this.unwantedFilesOf(source).flatMap((file) => (this.observer.isUnseen(file) ? file.object : []));
    const isKept = partDecisions.some(({ outcome }) => keepsOutput(outcome));
    for (const object of this.observer
      .leftoversOf(source, wanted, unseen)
      .sort((a, b) => successorsOf(b).length - successorsOf(a).length || compareText(displayName(a), displayName(b)))) {
      const part = source.parts.get(String(provenanceOf(object)?.part));
      // What a part that fails or waits keeps of the others is told by that part.
      if (!part && isKept) continue;
      append(leftovers, part ?? task, object);
    }
    return leftovers;
  }
}

/** What an object's arrival is told from. */
function readsOf({ object, patch, metadataPatch }: Emitted): Read[] {
  return [patch ?? object, metadataPatch ?? []]
    .flat()
    .map((each) => ({ type: 'object', kindId: storedKindOf(each), key: refKey(each.metadata) }));
}

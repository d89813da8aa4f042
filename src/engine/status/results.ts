// Says where a source's output is: proposed, committed, applied or healthy, and what it is waiting for.
import { mayTarget } from '../../api/define';
import { GENERATED, type Outcome } from '../../api/outcomes';
import type { Health, PartResult, Result, SourceResult } from '../../api/status';
import { isShieldedByOwner } from '../../appliers/steering';
import { shortReason } from '../../appliers/verdict';
import { compareText, extended } from '../../json';
import { conditionOf } from '../../kube/live/conditions';
import { runsToEnd } from '../../kube/live/health';
import { displayName, idOf, isTerminating, refKey, storedKindOf, type KubeObject } from '../../kube/objects';
import { redact } from '../../kube/secrets/redact';
import { append } from '../../maps';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { CONTROL_FILE } from '../../output/layout';
import { isRetiring, successorsOf } from '../../output/leaving';
import { PAUSED_ANNOTATION, PINNED, provenanceOf } from '../../output/provenance';
import { inParallel } from '../../parallel';
import { isBlocked, keepsOutput, plainOutcome } from '../blocks';
import type { Read } from '../dependencies';
import type { Emitted } from '../emitted';
import type { Environment } from '../environment';
import { HEALTHY, worstHealth, worstOf } from '../observe/health';
import { VERDICT_PATH, type Observation } from '../observe/observation';
import { isRemovable, isToBeLive, unknown, type Observer } from '../observe/observer';
import { maskedFor } from '../plan/messages';
import type { Decision, Source, Task } from '../task';
import { waitingFor, Waits, type Found } from './waits';

export interface Examined extends Found {
  readonly result: SourceResult;
  readonly releases?: readonly string[];
  /** Set while it is paused: the generation that its output was made for. */
  readonly generation?: number;
}

/** An object of a task, and how it stands. */
interface Sight {
  readonly object: KubeObject;
  readonly path: string;
  readonly observation: Observation;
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
      const said = isBlocked(each.outcome, 'paused')
        ? await this.whilePaused(each, own)
        : await this.resultOf(each, own);
      const delay = said.reason === 'NoFinalizer' && (await this.delayOf(each, own));
      const made = delay ? { ...said, message: `${said.message}. ${delay}` } : said;
      const [leftover] =
        (made.applied && made.outcome === 'generated') || made.outcome === 'skipped'
          ? (leftovers.get(each.task) ?? [])
          : [];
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
    const sick = worstOf(counted, ({ health }) => health);
    const inTheWay = lagging ?? (whole.healthy && !sick?.healthy ? sick : undefined);
    const ofPart =
      sick && !sick.healthy ? { ...sick.health, message: `${sick.part}: ${sick.health.message}` } : HEALTHY;
    const result = extended(whole, {
      healthy: whole.healthy && counted.every(({ healthy }) => healthy),
      health: worstHealth([whole.health, ofPart]),
      parts,
      ...(lagging && { applied: false }),
      ...(inTheWay && { reason: inTheWay.reason, message: `${inTheWay.part}: ${inTheWay.message}` }),
    });
    const isPaused = [decision, ...partDecisions].some(({ outcome }) => isBlocked(outcome, 'paused'));
    return { result, ...found, generation: isPaused ? this.generationShown(source) : undefined };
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
  async resultOf({ task, outcome, accepted }: Decision, found: Found): Promise<Result> {
    const objects = accepted
      .filter(({ role }) => role === 'object')
      .map(({ object: { kind, metadata }, cluster }) => ({
        kind,
        name: metadata.name,
        namespace: metadata.namespace,
        ...(cluster && { cluster }),
      }));
    const unapplied = bareResult(outcome, objects);
    if (outcome.outcome !== 'generated' && outcome.outcome !== 'waiting') return unapplied;
    const sights = await this.sightsOf(accepted, found);
    if (outcome.outcome === 'generated') return this.summed(task, unapplied, sights, found);

    // A generator that waits is mostly waiting for what it has emitted so far.
    const { applied, health } = this.summed(task, unapplied, sights, { ...found, awaits: new Set() });
    if (!applied) found.reads.push({ type: 'file', path: VERDICT_PATH });
    if (health.state === 'healthy') return unapplied;
    const message = joined(outcome.message, health.message);
    return { ...unapplied, health: { ...health, message }, ...(health.state === 'failed' && { message }) };
  }

  private async sightsOf(accepted: readonly Emitted[], found: Found): Promise<Sight[]> {
    const sights: Sight[] = [];
    for (const emitted of accepted.filter(({ role }) => role !== 'record')) {
      found.reads.push(...readsOf(emitted));
      const observation = await this.observer.observe(emitted).catch(unknown);
      sights.push({ object: emitted.patch ?? emitted.object, path: emitted.path, observation });
    }
    return sights;
  }

  /** A paused source goes by its files, unless it has been edited since they were made. */
  private async whilePaused(decision: Decision, found: Found): Promise<Result> {
    const { task, outcome } = decision;
    const { source } = task;
    const own = this.unwantedFilesOf(source).filter(
      ({ provenance: { part } }) => (source.parts.get(String(part)) ?? source.task) === task,
    );
    // A pin leaves a migration as it is, and one that has failed is often why there is a pin.
    const files = own.filter((file) => isToBeLive(file) && !(outcome.isPinned && runsToEnd(file.object)));
    const paused = bareResult(outcome);
    // Another pin may bring back more files.
    found.reads.push({ type: 'file', path: CONTROL_FILE });
    const generation = source.object?.metadata.generation;
    if (files.length === 0 || (source.object && this.generationShown(source) !== (generation ?? NaN))) return paused;
    // If only some of its objects are paused, the others go on.
    const sights = await this.sightsOf(decision.accepted, found);
    for (const file of files) {
      found.reads.push({ type: 'file', path: file.path }, ...readsOf(file));
      sights.push({ ...file, observation: await this.observer.observeFile(file) });
    }
    const summed = this.summed(task, paused, sights, found);
    const leftover = summed.applied && own.find(({ object }) => isRetiring(object));
    const result = leftover ? this.waits.forRemoval(summed, leftover.object, found) : summed;
    return result.healthy ? result : { ...result, message: joined(result.message, outcome.message) };
  }

  /** The generation that a source's live `Ready` condition speaks of, if it has one. */
  private generationShown({ kind, object }: Source): number | undefined {
    // It is itself output, and has gone back together with its own.
    if (object && provenanceOf(object) && object.metadata.annotations?.[PAUSED_ANNOTATION] === PINNED)
      return object.metadata.generation;
    const live = kind && object && this.environment.input.store.viewOf(kind).current(object);
    const ready = live && conditionOf(live, 'Ready');
    return ready && Number(ready.observedGeneration ?? 0);
  }

  private summed(task: Task, unapplied: Result, sights: readonly Sight[], { awaits }: Found): Result {
    const worst = worstHealth(sights.flatMap(({ observation: seen }) => (seen.is === 'applied' ? seen.health : [])));
    const health = worst.message ? { ...worst, message: shortReason(maskedFor(task, worst.message)) } : worst;
    let unreported: string | undefined;
    for (const { object, path, observation } of sights) {
      if (observation.is === 'unreported') unreported ??= observation.why;
      if (observation.is === 'applied' || observation.is === 'unreported') continue;
      const sofar = { ...unapplied, health };
      let result: Result;
      if ('why' in observation) {
        awaits.add('read');
        result = waitingFor(sofar, `${displayName(object)} to be readable (${redact(observation.why)})`);
      } else if (observation.is === 'proposed') {
        awaits.add('merge');
        result = waitingFor(sofar, observation.what);
      } else result = this.waits.forApplier(sofar, observation.what, path, awaits);
      return { ...result, health: { object: displayName(object), ...result.health } };
    }
    if (unreported && health.state !== 'failed') {
      awaits.add('report');
      const message = `The output is committed. Nothing reports what ${unreported}.`;
      return { ...unapplied, reason: 'Committed', message, health: { state: 'progressing', message } };
    }
    if (health.state === 'healthy') return { ...unapplied, applied: true, healthy: true, health };
    const reason = health.state === 'failed' ? 'Unhealthy' : 'Progressing';
    return { ...unapplied, applied: !unreported, health, reason, message: health.message };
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

/** The result of an outcome alone, of which nothing is applied. One with no output has nothing to be unhealthy. */
export function bareResult(outcome: Outcome, objects: Result['objects'] = []): Result {
  const state = outcome.outcome === 'failed' ? 'failed' : 'progressing';
  const health: Health = outcome.outcome === 'skipped' ? HEALTHY : { state, message: outcome.message };
  return extended(plainOutcome(outcome), { objects, applied: false, healthy: false, health });
}

/** A generator may have quoted the second message in the first. */
function joined(first: string, second: string): string {
  return first.includes(second) ? first : [first.replace(/\.$/, ''), second].filter(Boolean).join('. ');
}

/** What an object's arrival is told from. */
function readsOf({ object, patch, metadataPatch }: Pick<Emitted, 'object' | 'patch' | 'metadataPatch'>): Read[] {
  return [patch ?? object, metadataPatch ?? []]
    .flat()
    .map((each) => ({ type: 'object', kindId: storedKindOf(each), key: refKey(each.metadata) }));
}

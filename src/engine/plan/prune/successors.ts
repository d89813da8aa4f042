// Make before break. An object goes once the rest of its source is applied, and its successors are healthy.
import { hasOldPods, isHealthyAtOnce, isNeededByPods } from '../../../kube/live/health';
import { displayName, groupKind } from '../../../kube/objects';
import type { GeneratedFile } from '../../../output/generated-files';
import { ALL_SUCCESSORS, isRetiring, namedSuccessors, successorsOf } from '../../../output/leaving';
import { describeSource } from '../../../output/provenance';
import { append, groupBy } from '../../../maps';
import { keepsOutput } from '../../blocks';
import type { Emitted } from '../../emitted';
import { isHealthy } from '../../observe/health';
import type { Observation } from '../../observe/observation';
import { isToBeLive } from '../../observe/observer';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import type { Unclaimed } from './unclaimed';

export interface Succession {
  /** Set while what would replace the object fails or waits. The file then stays as it is. */
  readonly obstacle?: string;
  /** What replaces it is not there yet. */
  readonly isEarly: boolean;
  /** The new objects of its kind. */
  readonly successors: readonly string[];
}

interface Arrival {
  readonly emitted: Pick<Emitted, 'kindId' | 'object'>;
  readonly observation: Observation;
}

interface Heirs {
  readonly whole: Task[];
  readonly parts: Task[];
  readonly obstacle?: string;
}

const NO_HEIRS: Heirs = { whole: [], parts: [] };

/** For one round. */
export class Successions {
  private readonly arrivals = new Map<Task, Promise<Arrival[]>>();
  /** The sources and parts that have files which they do not emit. */
  private readonly withFiles: ReadonlySet<string>;
  /** The objects that wait for successors of their own. */
  private readonly relaying = new Set<string>();
  /** The specs of those objects as JSON, by source. */
  private readonly awaiting = new Map<string, string[]>();
  /** A pinned source emits nothing, so its files say what is to arrive. By source. */
  private readonly files: ReadonlyMap<string, readonly GeneratedFile[]>;
  private readonly pinned = new Map<string, Promise<Arrival[]>>();

  constructor(
    private readonly builder: PlanBuilder,
    unclaimed: readonly GeneratedFile[],
  ) {
    this.files = groupBy(unclaimed, ({ provenance }) => provenance.source);
    this.withFiles = new Set(unclaimed.map(({ provenance }) => describeSource(provenance)));
    for (const { object, provenance } of unclaimed.filter((each) => successorsOf(each.object).length > 0)) {
      const spec = JSON.stringify((object as { spec?: unknown }).spec ?? null);
      this.relaying.add(displayName(object));
      append(this.awaiting, provenance.source, spec);
    }
  }

  async of(unclaimed: Unclaimed): Promise<Succession> {
    const { object, provenance } = unclaimed.file;
    const { whole, parts, obstacle } = unclaimed.isPinnedOut ? NO_HEIRS : this.heirsOf(unclaimed);
    if (obstacle) return { obstacle, isEarly: false, successors: [] };

    const own = await (unclaimed.isPinnedOut ? this.pinnedArrivalsOf(provenance.source) : this.arrivalsOf(whole));
    const others = await this.arrivalsOf(parts);
    // Parts do not wait for each other's updates.
    const isThere = own.every(isDone) && !others.some((each) => isNew(each) || each.observation.is === 'unknown');
    const kindId = groupKind(object);
    const alike = isHealthyAtOnce(kindId) ? [] : [...own, ...others].filter(({ emitted }) => emitted.kindId === kindId);
    const added = alike
      .filter((each) => isNew(each) || isYoungerThan(unclaimed, each))
      .map(({ emitted }) => displayName(emitted.object));
    const successors = isRetiring(object) ? successorsOf(object) : namedSuccessors(added);
    const isUnready = ({ emitted, observation }: Arrival): boolean =>
      (successors[0] === ALL_SUCCESSORS || successors.includes(displayName(emitted.object))) &&
      (observation.is === 'applied' ? !isHealthy(observation) : observation.is !== 'unreported');
    const isAwaited = alike.some(isUnready) || successors.some((name) => this.relaying.has(name));
    return { isEarly: !isThere || isAwaited || this.mayBeMounted(unclaimed, [...own, ...others]), successors };
  }

  /** The pods that serve until their successors do must be able to start again. Nothing shows what those of a roll-out name. */
  private mayBeMounted({ file: { object, provenance } }: Unclaimed, arrivals: readonly Arrival[]): boolean {
    if (!isNeededByPods(groupKind(object))) return false;
    if (
      arrivals.some(
        ({ observation: seen }) => seen.is === 'applied' && !isHealthy(seen) && seen.live && hasOldPods(seen.live),
      )
    )
      return true;
    return (
      this.awaiting.get(provenance.source)?.some((spec) => spec.includes(JSON.stringify(object.metadata.name))) ?? false
    );
  }

  /** The tasks that take over from a file: its own, the parts of its source, or the generator that the source has moved to. */
  private heirsOf({ file: { provenance }, presence }: Unclaimed): Heirs {
    const { builder } = this;
    if (presence.is === 'present') {
      const { task } = presence;
      const parts = task === task.source.task ? [...task.source.parts.values()] : [];
      const unready = provenance.part === undefined ? undefined : parts.find((part) => this.mayBeRenamedTo(part));
      const obstacle =
        unready &&
        `the output of ${describeSource(provenance)} is kept until the part ${unready.provenance.part} succeeds`;
      return { whole: [task], parts, obstacle };
    }
    const heirs = builder.inputs.sourceSets.flatMap(({ generator, sources }) =>
      presence.is === 'gone' && generator.type === 'generator' ? (sources.get(provenance.source) ?? []) : [],
    );
    const unready = heirs.find(({ task }) => builder.presence(task.provenance).keeps);
    const obstacle =
      unready &&
      `${provenance.source} has left generator ${provenance.generator}, whose output for it is kept until generator ${unready.generator.name} succeeds for it`;
    return { whole: heirs.flatMap(({ task, parts }) => [task, ...parts.values()]), parts: [], obstacle };
  }

  /** A part that waits, or is new and fails, may be the new name of one that has gone. */
  private mayBeRenamedTo(part: Task): boolean {
    // In a fan-out, whoever obstructs the copy in one namespace must not keep those in the others from going.
    const fansOut = part.source.task.run.reads.some(({ type }) => type === 'list');
    const { outcome } = fansOut ? part.run : this.builder.decisionOn(part);
    return (
      keepsOutput(outcome) && (outcome.outcome === 'waiting' || !this.withFiles.has(describeSource(part.provenance)))
    );
  }

  private async arrivalsOf(tasks: readonly Task[]): Promise<Arrival[]> {
    const all: Arrival[] = [];
    for (const task of tasks) {
      const arrivals = this.arrivals.get(task) ?? this.observe(task);
      this.arrivals.set(task, arrivals);
      for (const arrival of await arrivals) all.push(arrival);
    }
    return all;
  }

  private pinnedArrivalsOf(source: string): Promise<Arrival[]> {
    const { observer } = this.builder.inputs;
    const arrivalOf = async (file: GeneratedFile): Promise<Arrival> => ({
      emitted: { kindId: groupKind(file.object), object: file.object },
      observation: observer.followsApplier ? await observer.observeFile(file) : { is: 'unreported', why: '' },
    });
    const arrivals =
      this.pinned.get(source) ?? Promise.all((this.files.get(source) ?? []).filter(isToBeLive).map(arrivalOf));
    this.pinned.set(source, arrivals);
    return arrivals;
  }

  private observe(task: Task): Promise<Arrival[]> {
    const { observer } = this.builder.inputs;
    const objects = this.builder.decisionOn(task).accepted.filter(({ role }) => role === 'object');
    return Promise.all(objects.map(async (emitted) => ({ emitted, observation: await observer.arrivalOf(emitted) })));
  }
}

function isDone({ observation }: Arrival): boolean {
  return observation.is === 'applied' || observation.is === 'unreported';
}

function isNew({ observation }: Arrival): boolean {
  return observation.is === 'absent' || (observation.is === 'proposed' && observation.isNew);
}

/** A successor may have been applied while its source waited or was paused. */
function isYoungerThan({ live }: Unclaimed, { observation }: Arrival): boolean {
  if (observation.is !== 'applied' || isHealthy(observation) || typeof live === 'string') return false;
  return (observation.live?.metadata.creationTimestamp ?? '') > (live.metadata.creationTimestamp ?? '');
}

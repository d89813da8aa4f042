// The roll-outs among an engine's generators, and the file that records them.
import { namesOf } from '../../api/define';
import { sameJson } from '../../json';
import type { OutputFiles } from '../../output/destination';
import { ROLLOUT_FILE } from '../../output/layout';
import { headlineOf, readRollouts, rolloutsText, type RolloutRecords } from '../../output/records/rollouts';
import { earliest } from '../../time';
import type { Environment } from '../environment';
import type { Staging } from '../plan/builder';
import type { Change, RolloutStatus } from '../plan/plan';
import type { Scheduler } from '../synth/scheduler';
import { Course } from './course';
import type { Planned } from './evidence';

export class Rollouts {
  private readonly courses: readonly Course[];

  constructor(
    private readonly scheduler: Scheduler,
    private readonly environment: Environment,
  ) {
    this.courses = scheduler.sourceSets.flatMap((sourceSet) => {
      const { generator } = sourceSet;
      const rollout = generator.type === 'generator' && generator.rollout;
      return rollout ? new Course(rollout, sourceSet, scheduler, environment) : [];
    });
  }

  get wakeAtMs(): number | undefined {
    return earliest(this.courses.map(({ wakeAtMs }) => wakeAtMs));
  }

  /** By generator. */
  get stagings(): Map<string, Staging> {
    return new Map(this.courses.map(({ name, staging }) => [name, staging]));
  }

  /** Gives every source its version, before a round runs any generator. */
  async resume(now: Date, previewed: readonly string[] = []): Promise<void> {
    const records = recordsIn(this.environment.previous.files);
    for (const course of this.courses) {
      if (previewed.includes(course.name)) course.preview();
      else await course.resume(course.recordIn(records), now);
    }
  }

  /** Says whether sources have changed version, so that the plan has to be made again. */
  async advance(plan: Planned): Promise<boolean> {
    const released = recordsIn(plan.merged ?? this.environment.previous.files);
    let hasMoved = false;
    for (const course of this.courses) if (await course.advance(plan, course.recordIn(released))) hasMoved = true;
    return hasMoved;
  }

  /** The change to the file, if any. A generator that is loaded without a roll-out loses its record. */
  async record(plan: Planned): Promise<Change[]> {
    const before = recordsIn(this.environment.previous.files);
    const loaded = this.scheduler.sourceSets.flatMap(({ generator }) => namesOf(generator));
    const after = Object.fromEntries(Object.entries(before).filter(([name]) => !loaded.includes(name)));
    for (const course of this.courses) {
      const progress = await course.record(plan);
      if (progress) after[course.name] = progress;
    }
    if (sameJson(before, after)) return [];
    const headline = headlineOf(before, after);
    return [{ path: ROLLOUT_FILE, text: rolloutsText(after), action: 'recorded', object: ROLLOUT_FILE, headline }];
  }

  statuses(): RolloutStatus[] | undefined {
    return this.courses.length > 0 ? this.courses.map((course) => course.report()) : undefined;
  }
}

function recordsIn(files: OutputFiles): RolloutRecords {
  return readRollouts(files.get(ROLLOUT_FILE));
}

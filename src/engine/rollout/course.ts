// One roll-out, from round to round: which version each source is on, and what its record is to say.
import { namesOf } from '../../api/define';
import type { Rollout } from '../../api/generator';
import { own, sameJson } from '../../json';
import { generatorTarget } from '../../output/records/control';
import type { Progress, RolloutRecords } from '../../output/records/rollouts';
import type { Environment } from '../environment';
import type { Staging } from '../plan/builder';
import type { RolloutStatus } from '../plan/plan';
import type { Scheduler } from '../synth/scheduler';
import type { SourceSet } from '../synth/source-set';
import type { Source } from '../task';
import { Evidence, type Planned } from './evidence';
import { codeOf, Sampler } from './identity';
import { approvalId, freshStart, Stepper, type Step } from './steps';
import { Waves } from './waves';

const NAMELESS = '. Its output does not tell it from another "to", so give the next roll-out a "version"';

const DOWNGRADE = '"to" has changed since it reached every source';
const IN_DOUBT = '"to" cannot be recognized while some of its sources cannot be read';
const UNFINISHED = '"from" is the former "to", which has not reached every source';

interface Identity {
  /** The record is about another `to`, or other waves. */
  readonly isOther?: boolean;
  readonly leap?: string;
}

/** Each round starts from the record, so a step that was not written is taken again. */
export class Course {
  readonly name: string;
  private readonly waves: Waves;
  private readonly evidence: Evidence;
  private readonly sampler: Sampler;
  /** The record as the last round found it. */
  private found?: Progress;
  /** Where the roll-out is in this round. Unset in a round that only shows what `to` would change. */
  private progress?: Progress;
  /** Which version the record was found to be about, and the sources that could not be read then. */
  private identity?: Identity & { readonly unread: string };
  /** Set while a fresh start would move all sources at once, to a `from` that is not out. It says what is amiss. */
  private leap?: string;
  /** The sources that are going back to `from`. */
  private readonly returning = new Set<string>();
  /** The sources up to this wave are on `to`. */
  private reach = 0;
  private last?: Omit<Step, 'progress'>;

  constructor(
    private readonly rollout: Rollout,
    private readonly sourceSet: SourceSet,
    private readonly scheduler: Scheduler,
    environment: Environment,
  ) {
    this.name = sourceSet.generator.name;
    this.waves = new Waves(rollout.waves);
    this.evidence = new Evidence(environment, rollout.from);
    this.sampler = new Sampler(environment);
  }

  get wakeAtMs(): number | undefined {
    return this.last?.wakeAtMs;
  }

  get staging(): Staging {
    return { returning: this.returning, holdsAll: this.leap !== undefined, isOpen: !this.progress?.complete };
  }

  /** After a rename, the record is under a former name. */
  recordIn(records: RolloutRecords): Progress | undefined {
    return namesOf(this.rollout.to).flatMap((name) => own(records, name) ?? [])[0];
  }

  /** Goes on from the record in the output, before a round runs any generator. */
  async resume(recorded: Progress | undefined, now: Date): Promise<void> {
    // The sources that cannot be read may be the very ones by which `to` is known, so it is told again once they can.
    const unread = [...this.sourceSet.unknownKinds.keys()].join();
    const { identity: known, found, progress } = this;
    const isSameView = known && (!known.unread || known.unread === unread);
    if (!isSameView || !sameJson(recorded, found)) {
      const isOurs = isSameView && sameJson(recorded, progress);
      this.identity = isOurs ? { unread: known.unread } : { ...(await this.identify(recorded, now)), unread };
    }
    const { isOther, leap, unread: missed } = this.identity ?? {};
    this.found = recorded;
    this.leap = isOther && missed ? IN_DOUBT : leap;
    this.progress =
      recorded && (!isOther || this.leap)
        ? this.leap
          ? recorded
          : { ...recorded, version: this.rollout.version }
        : freshStart(this.rollout, recorded, now);
    this.stage();
    this.returning.clear();
    this.noteWitnesses();
  }

  /** Puts every source on `to`, for a round that only shows what that would change. */
  preview(): void {
    this.reachUpTo(this.waves.count);
  }

  /** Takes the steps that a plan allows. Says whether sources have changed version, so that it has to be made again. */
  async advance(plan: Planned, released: Progress | undefined): Promise<boolean> {
    const { rollout, waves, evidence, sources, progress } = this;
    const obstacle = this.obstacleIn(plan);
    if (obstacle || !progress) {
      const { state = 'progressing', message = obstacle ?? '' } = this.standstill() ?? {};
      this.last = { state, message };
      return false;
    }
    if (this.leap) {
      this.leap = undefined;
      this.progress = freshStart(rollout, progress, plan.now);
      return this.advance(plan, released);
    }
    const isReleased = released?.attempt === progress.attempt && released.wave === progress.wave;
    const step = await new Stepper({ rollout, waves, evidence, plan, progress, sources, isReleased }).take();
    this.last = step;
    // The runs of `to` are about to be replaced, if it has stopped.
    this.progress = step.progress.stopped && !progress.stopped ? await this.sampled(step.progress) : step.progress;
    return this.stage() || (step.progress.attempt !== progress.attempt && this.advance(plan, released));
  }

  /** The record, after the last plan of a round. Samples are renewed only along with a commit that is made anyway. */
  async record(plan: Planned): Promise<Progress | undefined> {
    const { progress, found, name } = this;
    if (!progress || this.identity?.unread) return found;
    const commits = !sameJson(progress, found) || plan.changes.some(({ provenance }) => provenance?.generator === name);
    if (commits && this.reach > 0 && !this.obstacleIn(plan)) this.progress = await this.sampled(progress);
    return this.progress;
  }

  report(): RolloutStatus {
    const { name, waves, leap, progress = this.found } = this;
    const members = Array.from({ length: waves.count }, (): string[] => []);
    for (const source of this.sources) if (source.object) members[waves.of(source.object) - 1]?.push(source.name);
    const isNameless = progress?.complete && !progress.version && !progress.samples && this.sources.length > 0;
    return {
      generator: name,
      state: this.last?.state ?? 'progressing',
      message: (this.last?.message ?? '') + (isNameless ? NAMELESS : ''),
      wave: progress?.complete ? waves.count : Math.min(progress?.wave ?? 0, waves.count),
      waves: members.map((sources, i) => ({ selects: waves.describe(i + 1), sources: sources.sort() })),
      id: progress && !progress.complete && !leap ? approvalId(name, progress) : undefined,
      stopped: leap ? undefined : progress?.stopped,
    };
  }

  private get sources(): Source[] {
    return [...this.sourceSet.sources.values()];
  }

  private async identify(found: Progress | undefined, now: Date): Promise<Identity> {
    const { rollout, sampler } = this;
    const { from, to, version } = rollout;
    if (!found) return {};
    const isNamed = version !== undefined && (found.version !== undefined || (found.complete && !found.samples));
    // The text of a `to` that has a name does not count.
    const isOtherTo = await sampler.differs(to, isNamed ? { ...found, code: codeOf(to) } : found, now);
    // The former `to` is `from` now. That is another roll-out, even if `version` has been left as it was.
    const isNext = isOtherTo && !(await sampler.differs(from, found, now));
    const readsAsNext = found.complete && codeOf(from) === found.code && codeOf(to) !== found.code;
    const hasChanged = isNext || (isNamed ? version !== found.version : isOtherTo || readsAsNext);
    const isUnderWay = found.wave > 0 && !found.complete && !found.stopped;
    if (!hasChanged && !(isUnderWay && found.begun !== this.waves.digestUpTo(found.wave))) return {};
    if (!found.complete) return { isOther: true, leap: isNext && found.wave > 0 ? UNFINISHED : undefined };
    return { isOther: true, leap: !isNext && (await sampler.differs(from, found, now)) ? DOWNGRADE : undefined };
  }

  /** Why a plan is no ground for a step. */
  private obstacleIn({ control, pending, held }: Planned): string | undefined {
    const { name, sourceSet } = this;
    const [unknown] = sourceSet.unknownKinds.values();
    if (unknown) return unknown.reason;
    const targets = namesOf(sourceSet.generator).map(generatorTarget);
    if (control.paused.some(({ target }) => targets.includes(target))) return 'the generator is paused';
    if (this.leap && held.some(({ generator }) => generator === name)) return 'its changes are held';
    // Only a source's first run on a version is waited for, or a busy generator would never get on.
    const isNew = ({ generator, task, parts }: Source): boolean =>
      generator.name === name && [task, ...parts.values()].some(({ ranOn }) => ranOn !== generator);
    return [...pending].some(isNew) ? 'its sources are being evaluated' : undefined;
  }

  /** What stays true of a roll-out while it can take no step. */
  private standstill(): Omit<Step, 'progress'> | undefined {
    const remedy = 'make "from" the version that is out now, or approve the held changes to put all sources on "from"';
    if (this.leap) return { state: 'awaiting-approval', message: `${this.leap}; ${remedy}` };
    const { stopped, complete } = this.progress ?? this.found ?? {};
    if (stopped) return { state: 'stopped', message: `${stopped.source}: ${stopped.message}` };
    return complete && { state: 'complete', message: 'every source is on "to"' };
  }

  private async sampled(progress: Progress): Promise<Progress> {
    const { to } = this.rollout;
    const reached = this.sources.filter(({ generator }) => generator === to);
    return { ...progress, code: codeOf(to), samples: await this.sampler.samplesOf(reached, progress.stopped?.source) };
  }

  /** Gives the sources the versions that `progress` calls for, and says whether that is a change. */
  private stage(): boolean {
    const { wave = 0, stopped, complete } = this.progress ?? {};
    this.noteWitnesses();
    return this.reachUpTo(stopped || this.leap ? 0 : complete ? this.waves.count : wave);
  }

  private noteWitnesses(): void {
    const { returningSince, witnesses = {} } = this.progress ?? {};
    if (returningSince !== undefined && !this.leap) for (const name of Object.keys(witnesses)) this.returning.add(name);
  }

  private reachUpTo(reach: number): boolean {
    if (reach === this.reach) return false;
    const { from, to } = this.rollout;
    for (const { name, generator } of reach < this.reach ? this.sources : [])
      if (generator === to) this.returning.add(name);
    this.reach = reach;
    this.scheduler.setVersions(this.sourceSet, (object) => (this.waves.of(object) <= reach ? to : from));
    return true;
  }
}

// The only place that calls a generator's code. The linter holds that.
import type { Construct } from 'constructs';
import { sourceKinds } from '../../api/define';
import type { Awaitable } from '../../api/context';
import type { Aggregate, Generator, Part, Share, SourceGenerator } from '../../api/generator';
import type { SourceResult, StatusUpdate } from '../../api/status';
import { GENERATED, isOutcome, type Outcome } from '../../api/outcomes';
import { DeriveError } from '../../errors';
import { asJson, deepFreeze, extended } from '../../json';
import { decoded } from '../../kube/kinds';
import { LARGE_INTEGER, largeIntegerIn } from '../../kube/checks/large-integers';
import type { KubeObject } from '../../kube/objects';
import { redact, secretValues } from '../../kube/secrets/redact';
import type { ObjectStore } from '../../kube/store';
import type { Task } from '../task';
import {
  readOf,
  sideOf,
  sightingOf,
  stillStands,
  subjectOf,
  subjectOfTask,
  type Containment,
  type HookCall,
  type Subject,
} from './containment';
import type { RunContext } from './context';
import { bannedError, hookErrorOf, strayError, TimeoutError, type CallRecord, type HookError } from './hook-error';
import { mayBeDropped, RecordedLookups } from './lookups';
import { maskedStatus } from './masked-status';
import { plainOutcome } from '../blocks';

/** Where a generator's code is entered. */
export interface Site {
  readonly generator: Generator;
  readonly hook: string;
  /** Only a containment needs it, and it costs a digest. */
  readonly subject: () => Subject;
  readonly record: CallRecord;
}

/** A call that the containment has let through. */
interface Entry {
  run<T>(work: () => T, fail: (error: HookError) => void): T;
  end(): void;
}

/** What stands behind a call that makes no lookups. */
const NO_LOOKUPS = { secrets: [] };

/**
 * Calls hooks, all by the same rules. Arguments are frozen. A hook has `timeoutMs` to finish. If it throws, runs out of
 * time, or catches a read that failed, the call throws a `HookError`, whose message is masked.
 */
export class HookRunner {
  /** Gets an error that a hook's timer, stream or promise raised after the hook had answered. */
  onLateError?: (call: HookCall, error: HookError) => void;

  constructor(
    private readonly timeoutMs: number,
    readonly containment?: Containment,
    /** With it, a refusal ends when something changes that the refused call had looked up. */
    private readonly store?: ObjectStore,
  ) {}

  /**
   * Answers for all the code that `work` sets off, including what cdk8s runs once a hook has returned. If that code
   * hangs or ends the process, the next process refuses the call.
   */
  async contain<T>(site: Site, work: () => Promise<T>): Promise<T> {
    const entry = this.enter(site);
    if (!entry) return work();
    try {
      return await new Promise<T>((resolve, reject) => void entry.run(work, reject).then(resolve, reject));
    } finally {
      entry.end();
    }
  }

  where(generator: Generator, object: KubeObject): boolean {
    if (!generator.where) return true;
    return Boolean(
      this.ask(siteOf(generator, 'where', object, NO_LOOKUPS), () => generator.where?.(asSource(generator, object))),
    );
  }

  /** Undefined if the generator has no opinion. */
  adopt(task: Task, live: KubeObject, emitted: KubeObject): boolean | undefined {
    const { generator } = task.source;
    if (!generator.adopt) return undefined;
    // A copy, since the emitted object may share its fields with the generator's own constants.
    const copy = deepFreeze(asJson(emitted));
    const record = { secrets: secretValues([emitted]) };
    const site = { generator, hook: 'adopt', subject: () => subjectOfTask(task), record };
    return this.ask(site, () => generator.adopt?.(deepFreeze(live), copy)) === true;
  }

  recognizes(generator: Generator, live: KubeObject): boolean {
    if (!generator.recognizes) return false;
    return Boolean(
      this.ask(siteOf(generator, 'recognizes', live, NO_LOOKUPS), () => generator.recognizes?.(deepFreeze(live))),
    );
  }

  parts(
    generator: SourceGenerator,
    source: KubeObject,
    context: RunContext,
    scope: Construct,
  ): Promise<readonly Part[] | Outcome> {
    return this.call(context, () => (generator.parts ? generator.parts(source, context, scope) : []));
  }

  synth(
    generator: SourceGenerator,
    scope: Construct,
    source: KubeObject,
    context: RunContext,
    part: Part | undefined,
  ): Promise<Outcome> {
    return this.call(context, () => generator.synth(scope, source, context, part as Part)).then(outcomeOf);
  }

  finalize(generator: SourceGenerator, scope: Construct, source: KubeObject, context: RunContext): Promise<Outcome> {
    return this.call(context, () => generator.finalize?.(scope, source, context)).then(outcomeOf);
  }

  share(generator: Aggregate, source: KubeObject, context: RunContext): Promise<unknown> {
    return this.call(context, () => generator.share(source, context));
  }

  synthAggregate(
    generator: Aggregate,
    scope: Construct,
    shares: readonly Share<unknown>[],
    context: RunContext,
  ): Promise<Outcome> {
    return this.call(context, () => generator.synth(scope, shares, context)).then(outcomeOf);
  }

  /**
   * The hook gets `source` with `current` as its status. The answer is plain JSON, as the API server will hold it, so
   * that a Date compares equal once it is written.
   */
  status(
    generator: SourceGenerator,
    source: KubeObject,
    current: unknown,
    result: SourceResult,
    lookups: RecordedLookups,
  ): Promise<StatusUpdate<KubeObject> | undefined> {
    const work = async (): Promise<StatusUpdate<KubeObject> | undefined> => {
      const answer = await generator.status?.(
        asSource(generator, extended(source, { status: current })),
        result,
        lookups,
      );
      const status = answer && asJson(answer);
      const large = largeIntegerIn({ status });
      if (large) throw new DeriveError(`${large} ${LARGE_INTEGER}`);
      return status && maskedStatus(status, secretValues(lookups.seen));
    };
    return this.contain(siteOf(generator, 'status', source, lookups), () => this.call(lookups, work));
  }

  async canRelease(generator: SourceGenerator, source: KubeObject, lookups: RecordedLookups): Promise<boolean> {
    if (!generator.canRelease) return true;
    const work = (): Promise<unknown> =>
      this.call(lookups, () => generator.canRelease?.(asSource(generator, source), lookups));
    return Boolean(await this.contain(siteOf(generator, 'canRelease', source, lookups), work));
  }

  /** Calls a hook that must answer at once. */
  private ask(site: Site, work: () => unknown): unknown {
    const entry = this.enter(site);
    let stray: HookError | undefined;
    try {
      const answer = entry ? entry.run(work, (error) => (stray = error)) : work();
      if (stray) throw stray;
      if (!(answer instanceof Promise)) return answer;
      void mayBeDropped(answer);
      throw new DeriveError(`"${site.hook}" returned a promise, which is no answer; return true or false`);
    } catch (error) {
      throw stray ?? hookErrorOf(error, site.record);
    } finally {
      entry?.end();
    }
  }

  /** Throws if the call is refused. Only its first stray error counts, since a timer may go on throwing. */
  private enter({ generator, hook, subject, record }: Site): Entry | undefined {
    const { containment, timeoutMs, store } = this;
    if (!containment) return undefined;
    const call = { generator: generator.name, side: sideOf(generator), hook, ...subject(), timeoutMs };
    const lookups = record instanceof RecordedLookups ? record : undefined;
    const refusal = containment.refusals(call).find((each) => stillStands(each, store));
    if (refusal) {
      lookups?.inherit(refusal.sightings.map(readOf));
      throw bannedError(refusal);
    }
    if (lookups && store) lookups.onAnswer = (read) => containment.saw(() => sightingOf(read, store));
    let [ended, strayed] = [false, false];
    return {
      run: (work, fail) =>
        containment.run(call, work, {
          mask: (text) => redact(text, record.secrets),
          onStray: (error) => {
            if (strayed) return;
            strayed = true;
            if (ended) this.onLateError?.(call, strayError(error, record));
            else fail(strayError(error, record));
          },
        }),
      end: () => {
        ended = true;
        containment.ended(call);
      },
    };
  }

  private async call<T>(lookups: RecordedLookups, work: () => Awaitable<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    try {
      // The work behind a promise cannot be stopped, only ignored.
      const answer = await new Promise<T>((resolve, reject) => {
        timer = setTimeout(() => reject(new TimeoutError(this.timeoutMs)), this.timeoutMs);
        Promise.resolve(work()).then(resolve, reject);
      });
      // A hook that catches a failed read does not know enough to replace or remove anything.
      if (lookups.readFailure) throw lookups.readFailure;
      return answer;
    } catch (error) {
      throw hookErrorOf(error, lookups);
    } finally {
      clearTimeout(timer);
    }
  }
}

function siteOf(generator: Generator, hook: string, object: KubeObject, record: CallRecord): Site {
  return { generator, hook, subject: () => subjectOf(object), record };
}

/** A source that does not fit its schema is passed as it is, so that it can still get a status and be released. */
function asSource(generator: Generator, object: KubeObject): KubeObject {
  const kind = sourceKinds(generator).find((each) => each.kind === object.kind);
  return deepFreeze(decoded(kind ?? {}, object).object);
}

function outcomeOf(returned: unknown): Outcome {
  return isOutcome(returned) ? plainOutcome(returned) : GENERATED;
}

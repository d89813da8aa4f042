// Runs a generator for one task. Whatever its code does, the result is a Run.
import type { Construct } from 'constructs';
import { declaredKinds } from '../../api/define';
import type { Aggregate, Part, SourceGenerator } from '../../api/generator';
import { failed, GENERATED, isOutcome, removeOutput, type Outcome } from '../../api/outcomes';
import { partialManifestHazard } from '../../appliers/partial-manifest';
import { DeriveError } from '../../errors';
import { capabilitiesPath } from '../../helm/clusters';
import { releaseAround } from '../../helm/constructs';
import { Renderer } from '../../helm/renderer';
import { withOurConstructs } from '../../helm/takeover';
import { decoded } from '../../kube/kinds';
import { displayName, isTerminating, refKey, type KubeObject } from '../../kube/objects';
import { isCarrier } from '../../kube/patches/patches';
import { schemaProblems } from '../../kube/schema/schema';
import { rememberSecret } from '../../kube/secrets/redact';
import { PAUSED_ANNOTATION } from '../../output/provenance';
import { blocked, plainOutcome } from '../blocks';
import type { Emitted } from '../emitted';
import type { Environment } from '../environment';
import { subjectOfTask } from '../hooks/containment';
import { RunContext } from '../hooks/context';
import { HookError, hookErrorOf, InvalidOutput } from '../hooks/hook-error';
import { maskedReason } from '../hooks/masked-status';
import { NOT_RUN, Source, Task, type Product, type Run } from '../task';
import { RunChart } from './chart';
import { emitObjects, type Emitter } from './emit';
import { emitMetadataPatches } from './emit-metadata-patches';
import { emitPatches } from './emit-patches';
import { MAX_PARTS } from './limits';
import { staged } from './releases';
import { checkForLeaks, copiedMarksIn, valuesInShare, type Replay } from './replay';
import { canonical, crowdingWarning, emitShares } from './shares';
import { asSeenBy } from './source-tracker';
import { unsteadiness } from './steadiness';
import { filesOf, precautions, terminate } from './termination';

const NONE: readonly never[] = [];
const SHORT_SECRET = 64;
const ENDING_WAITS = 'its deletion waits until this is mended, and it can still be edited';
const RENDERING = new HookError('a chart is being rendered, and the hook will be called again', 'Error', undefined);

export async function runTask(task: Task, environment: Environment, context: RunContext): Promise<Run> {
  if (typeof task.part === 'object') context.seen.push(task.part);
  let product: Product;
  try {
    product = await new Synthesis(task, environment, context).start();
    if (context.inexactRead) throw context.inexactRead;
  } catch (thrown) {
    const error = hookErrorOf(context.inexactRead ?? thrown, context);
    const isEnding = task.source.object !== undefined && isTerminating(task.source.object);
    product = { outcome: blocked(error.reason, isEnding ? `${ENDING_WAITS}: ${error.message}` : error.message), error };
  }
  const { outcome } = product;
  const { reads, warnings, claims, wakeAtMs, readsClock, secrets } = context;
  return {
    emitted: NONE,
    ...product,
    outcome:
      outcome === GENERATED
        ? outcome
        : {
            ...outcome,
            reason: maskedReason(String(outcome.reason), secrets),
            message: context.mask(String(outcome.message)),
          },
    reads,
    warnings: warnings.size > 0 ? [...warnings].map((warning) => context.mask(warning)) : NONE,
    claims: claims.size > 0 ? [...claims] : NONE,
    secrets: secrets.length > 0 ? secrets.filter(({ length }) => length <= SHORT_SECRET).map(String) : undefined,
    wakeAtMs,
    readsClock,
  };
}

/** Runs a version of a generator on the side, and returns a source of its own that has the runs. Nothing of it is planned. */
export async function trial(
  version: SourceGenerator,
  object: KubeObject,
  environment: Environment,
  now: Date,
): Promise<Source> {
  const source = new Source(version, displayName(object), version.for, asSeenBy(version, object));
  const run = async (task: Task): Promise<void> => {
    const context = new RunContext(environment, version, task, now);
    context.isTrial = true;
    task.run = await runTask(task, environment, context);
  };
  await run(source.task);
  for (const [name, part] of source.task.run.parts ?? []) {
    const task = new Task(source, { ...source.task.provenance, part: name }, part);
    source.parts.set(name, task);
    await run(task);
  }
  return source;
}

class Synthesis {
  /** The chart of the hook that was last called. */
  private chart?: RunChart;
  private renderer?: Renderer;

  constructor(
    private readonly task: Task,
    private readonly environment: Environment,
    private readonly context: RunContext,
    private readonly copiedMarks = new Set<string>(),
  ) {}

  async start(): Promise<Product> {
    const { task, context } = this;
    const { generator, object: stored, kind, whereError, paused } = task.source;
    const { lateError } = task;
    task.lateError = undefined;
    // A pause does not hold up a deletion.
    if (paused && !(stored && isTerminating(stored))) return { outcome: NOT_RUN.outcome };
    if (whereError) throw whereError;
    if (lateError) throw lateError;
    if (!stored) return this.contained('synth', (run) => run.aggregate(generator as Aggregate));

    const source = await context.receive(this.environment.reader.withData(stored));
    if (!source) return { outcome: blocked('Vanished', 'it was deleted while it was being read') };
    if (isTerminating(source)) return this.unlessHazardous(await this.terminate(source), source);
    if (source.metadata.annotations?.[PAUSED_ANNOTATION] !== undefined) {
      return { outcome: blocked('Paused', `it has the annotation ${PAUSED_ANNOTATION}; remove that to resume`) };
    }
    const problems = task.part === undefined && kind?.schema ? schemaProblems(source, kind.schema) : NONE;
    if (problems.length > 0) return { outcome: failed('InvalidSource', problems.join('; ')) };
    const hook =
      generator.type === 'aggregate' ? 'share' : generator.parts && task.part === undefined ? 'parts' : 'synth';
    // Without the await, steps of ours would run between the hook's, and each change of hands is traced.
    return await this.contained(hook, async (run) => {
      // The user's schema is code too.
      const { problems } = decoded(kind ?? {}, source);
      if (problems.length > 0) return { outcome: failed('InvalidSource', problems.join('; ')) };
      const input = run.context.input(source, kind);
      return generator.type === 'aggregate' ? run.reduce(generator, input) : run.synthesize(generator, input);
    });
  }

  /** Lazy values, validations and `toJson` are the user's code too, so all of `work` counts as the hook. */
  private contained(hook: string, work: (run: Synthesis) => Promise<Product>): Promise<Product> {
    const { task, environment, context } = this;
    const site = { generator: task.source.generator, hook, subject: () => subjectOfTask(task), record: context };
    return environment.hooks.contain(site, () => this.checked(work));
  }

  /** Sees to it that nothing gets from the input to the output that must not. */
  private async checked(work: (run: Synthesis) => Promise<Product>): Promise<Product> {
    const { task, environment, context, copiedMarks } = this;
    const replay: Replay = async (alteration) => {
      const again = context.forReplay(alteration);
      const product = await new Synthesis(task, environment, again, copiedMarks).rendered(work).catch(() => undefined);
      // That says nothing of the hook, and the run is to be tried again.
      if (again.readFailure) throw (context.readFailure = again.readFailure);
      return product;
    };
    const product = await this.steady(work);
    const { emitted = NONE, share } = product;
    if (share !== undefined)
      return { ...product, sharedSecrets: await valuesInShare(task.source.name, share, context, replay) };
    const copied = await copiedMarksIn(emitted, context, task.source.generator.applierKeys, replay);
    for (const key of copied) copiedMarks.add(key);
    if (copied.length > 0) return this.checked(work);
    await checkForLeaks(emitted, context, replay);
    const allowed = await this.staged(product);
    return allowed.outcome.outcome === 'failed' ? { outcome: allowed.outcome } : allowed;
  }

  /** Calls the hook until the Helm charts that it constructs are rendered. */
  private rendered(work: (run: Synthesis) => Promise<Product>, take = 1): Promise<Product> {
    const { task, environment, context } = this;
    this.renderer = new Renderer({
      take,
      interruption: RENDERING,
      timeoutMs: environment.settings.generatorTimeoutMs,
      capabilitiesOf: (cluster) => {
        context.reads.push({ type: 'file', path: capabilitiesPath(cluster) });
        const found = environment.chartClusters.capabilitiesOf(cluster, declaredKinds(task.source.generator));
        return 'apis' in found ? found : context.recordingFailure(found);
      },
    });
    return this.renderer.answer(
      () => withOurConstructs(() => work(this)),
      () => context.forgetRemarks(),
    );
  }

  /** A trial is to show all that a version would make, whatever its hooks hold back. */
  private staged(product: Product): Promise<Product> | Product {
    if (this.context.isTrial || !product.emitted?.some(({ release }) => release)) return product;
    const { task, environment } = this;
    const hasObjects = (): boolean => filesOf(task, environment).some(({ object }) => !isCarrier(object));
    return staged(product, this.emitterFor(task.source.object), environment.observer, hasObjects);
  }

  /** A Helm chart's output may be made twice, the second time as if the first had been committed. */
  private async steady(work: (run: Synthesis) => Promise<Product>): Promise<Product> {
    const product = await this.rendered(work);
    const { emitted = [] } = product;
    const [{ charts }, { generator, object }] = [this.environment, this.task.source];
    if (!this.chart?.hasHelmChart) return product;
    const [shape, written] = [String(this.renderer?.shape), (await this.staged(product)).emitted ?? NONE];
    if (!(await charts.needsSecondLook(generator, shape, written))) return product;
    this.context.supposedlyWritten = emitted;
    const again = await this.rendered(work, 2);
    // A source that is being deleted writes nothing more but its hooks.
    const isEnding = object !== undefined && isTerminating(object);
    const compared = emitted.filter(({ key }) => !isEnding || written.some((each) => each.key === key));
    const outcome = again.outcome.outcome === product.outcome.outcome && unsteadiness(compared, again.emitted ?? []);
    if (outcome) return { outcome };
    if (!isEnding) charts.noteSteady(generator, shape);
    return product;
  }

  private async synthesize(generator: SourceGenerator, source: KubeObject): Promise<Product> {
    const { hooks } = this.environment;
    const { part } = this.task;
    const { name } = source.metadata;
    const chart = this.newChart(part === undefined ? name : `${name}-${partName(part)}`, source);
    if (!generator.parts || part !== undefined) {
      const input = typeof part === 'object' ? this.context.input(part) : part;
      return this.collect(chart, await hooks.synth(generator, chart.scope, source, this.context, input), source);
    }
    const parts = await hooks.parts(generator, source, this.context, chart.scope);
    if (isOutcome(parts)) return this.collect(chart, plainOutcome(parts), source);
    return { ...this.collect(chart, GENERATED, source), parts: byName(parts) };
  }

  private async reduce(generator: Aggregate, source: KubeObject): Promise<Product> {
    const share = await this.environment.hooks.share(generator, source, this.context);
    if (share === undefined) return { outcome: removeOutput() };
    if (isOutcome(share)) return { outcome: plainOutcome(share) };
    return { outcome: GENERATED, share: canonical(share) };
  }

  private async aggregate(generator: Aggregate): Promise<Product> {
    const { shares } = this.context;
    const crowding = crowdingWarning(shares);
    if (crowding) this.context.warn(crowding);
    // The first name stays the id, so that the names that cdk8s makes up survive a renaming.
    const chart = this.newChart(generator.formerNames?.[0] ?? generator.name);
    const outcome = await this.environment.hooks.synthAggregate(generator, chart.scope, shares, this.context);
    const { emitted = [] } = this.collect(chart, outcome);
    return { outcome, emitted: [...emitted, ...emitShares(generator, shares, outcome)] };
  }

  private newChart(id: string, source?: KubeObject): RunChart {
    const chart = (this.chart = new RunChart(id, source?.metadata.namespace, this.renderer));
    this.context.emit = async (construct) => {
      const emit = (each: Construct): Emitted[] => emitObjects(chart.objectsIn(each), this.emitterFor(source));
      const [own, whole] = [emit(construct), releaseAround(construct)];
      if (!own.some(({ release }) => release)) return own.length > 0 ? own : undefined;
      // What is written for an object of a release depends on the others. One that a hook holds back counts as it is.
      const { emitted = NONE } = await this.staged({ outcome: GENERATED, emitted: whole ? emit(whole) : own });
      const written = new Map(emitted.map((each) => [each.key, each]));
      return own.flatMap((each) => written.get(each.key) ?? (each.release?.hook ? [] : each));
    };
    return chart;
  }

  private collect(chart: RunChart, outcome: Outcome, source?: KubeObject): Product {
    if (outcome.outcome === 'skipped' || outcome.outcome === 'failed') return { outcome };

    const { objects, patches, metadataPatches, ignored } = chart.contents();
    this.context.constructed = objects.map(({ object }) => object);
    this.context.constructed.forEach(rememberSecret);
    for (const each of ignored) this.context.warn(each);
    if (patches.length > 0 && this.task.part !== undefined) {
      throw new InvalidOutput(
        'a patch belongs to the whole source; construct it in "parts", whose third argument is a scope',
      );
    }
    const emitter = this.emitterFor(source);
    const emitted = [
      ...emitObjects(objects, emitter).map((each) => chart.withAddress(each)),
      ...emitMetadataPatches(metadataPatches, emitter),
      ...emitPatches(patches, emitter),
      ...(source && !isTerminating(source) ? precautions(emitter, this.environment) : []),
    ];
    const keys = new Set<string>();
    // A hook may have the name of an object that is written at another time.
    for (const { key, object } of emitted.filter(({ release }) => !release?.hook)) {
      if (keys.has(key)) throw new InvalidOutput(`${displayName(object)} is emitted twice; give each its own name`);
      keys.add(key);
    }
    return this.unlessHazardous({ outcome, emitted: this.context.withKeptKeys(emitted, outcome) }, source);
  }

  private terminate(source: KubeObject): Promise<Product> {
    const { task, environment } = this;
    return terminate({
      task,
      environment,
      emitter: { ...this.emitterFor(source), source },
      callHook: (generator) =>
        this.contained('finalize', async (run) => {
          const input = run.context.input(source, generator.for);
          const chart = run.newChart(source.metadata.name, input);
          return run.collect(
            chart,
            await environment.hooks.finalize(generator, chart.scope, input, run.context),
            input,
          );
        }),
      trial: async (generator, object) =>
        (await trial(generator, object, environment, this.context.startedAt)).tasks.map(({ run }) => run),
    });
  }

  private emitterFor(source: KubeObject | undefined): Emitter {
    const { task, context, environment, copiedMarks } = this;
    return {
      copiedMarks,
      generator: task.source.generator,
      provenance: task.provenance,
      // Hooks get the newest version of a kind, which the cluster may not serve yet.
      source: source && { ...source, apiVersion: task.source.object?.apiVersion ?? source.apiVersion },
      settings: environment.settings,
      hazards: environment.observer.hazards,
      context,
    };
  }

  private unlessHazardous(product: Product, source: KubeObject | undefined): Product {
    if (!source || !product.emitted?.some(({ role }) => role === 'partial')) return product;
    const schema = this.environment.input.schema?.(source.apiVersion, source.kind);
    const hazard = partialManifestHazard(source, schema === 'not-served' ? undefined : schema);
    if (!hazard) return product;
    return { outcome: failed('UnsafePatch', `a partial manifest is unsafe: ${hazard}; use --patch-delivery carrier`) };
  }
}

function partName(part: Part): string {
  return typeof part === 'string' ? part : refKey(part.metadata);
}

function byName(parts: readonly Part[]): Map<string, Part> {
  if (parts.length > MAX_PARTS)
    throw new DeriveError(`${parts.length} parts are more than the ${MAX_PARTS} that a source may have; narrow it`);
  const named = new Map<string, Part>();
  for (const part of parts) {
    const name = partName(part);
    if (named.has(name)) throw new DeriveError(`"parts" returned ${name} twice; give each part its own name`);
    named.set(name, part);
  }
  return named;
}

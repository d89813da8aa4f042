// Holds back changes that look more like an accident than an intent, until someone approves them.
import { namesOf } from '../../../api/define';
import type { Generator, Guard, Limit } from '../../../api/generator';
import { compareText, sameJson } from '../../../json';
import { isSecret, parseName, type KubeObject } from '../../../kube/objects';
import { readOutputFile } from '../../../output/generated-files';
import { clusterOfPath, isManifest, kindOfPath, PATCHES_PREFIX, shortHash } from '../../../output/layout';
import { refusedHandOver } from '../../../output/leaving';
import { ALL_SOURCES, type Provenance } from '../../../output/provenance';
import { generatorTarget } from '../../../output/records/control';
import { allShards, approvalTagOf, homeOfSource, isInShard, type Shard } from '../../../output/shards';
import { isBlocked } from '../../blocks';
import { guardOf } from '../../data';
import { verdictOn } from '../../observe/feedback';
import { isSpreadOverShards } from '../../scope/scope';
import type { PlanBuilder } from '../builder';
import type { Change, HeldSet } from '../plan';
import type { Removal } from '../prune/prune';
import { needsVouching } from '../transitions/transitions';
import { Budget } from './budget';
import { keptKeysLostBy } from './lost-keys';

const DEFAULT_REMOVALS: Limit = { count: 10, fraction: 0.25 };
const NONE: Limit = { count: 0, fraction: 0 };
const DEFAULT_WINDOW_MS = 60 * 60 * 1000;
const UNKNOWN_INTENT =
  'its source is deleted, but no sidecar saw that, or "finalize" or a last "synth" did not finish; ' +
  'to keep what it made, make the source again';

export interface GuardOptions {
  readonly allowDeletes: boolean;
}

/** A reason to hold the changes of some sources. */
interface Doubt {
  readonly why: readonly string[];
  readonly sources: ReadonlySet<string | undefined>;
}

interface Judgement {
  readonly passed: Change[];
  readonly held: HeldSet[];
}

/** What one shard's guard judges. Without shards, that is everything. */
interface Portion {
  readonly shard: Shard;
  readonly changes: readonly Change[];
  readonly removals: readonly Removal[];
  /** The kept keys that updates would lose. */
  readonly lostKeys: ReadonlyMap<Change, readonly string[]>;
}

/**
 * Splits the changes of the sources, and `removals`, into those that go out and those that wait for approval. A round
 * that stands in for several shards judges as each of them would, so that it comes to the same ids.
 */
export async function guard(
  builder: PlanBuilder,
  removals: readonly Removal[],
  options: GuardOptions,
): Promise<Judgement> {
  const { changes, inputs } = builder;
  const lostKeys = new Map<Change, string[]>();
  for (const change of changes.filter(({ path, action }) => action === 'changed' && inputs.observer.inGit.has(path))) {
    const keys = await keptKeysLostBy(change, builder);
    if (keys.length > 0) lostKeys.set(change, keys);
  }
  const shards = inputs.settings.shard ? [inputs.settings.shard] : allShards(inputs.shardCount);
  const judgements = shards.map((shard) => {
    const isOwn = ({ provenance }: Change): boolean =>
      shards.length === 1 || isInShard(homeOfSource(provenance?.source ?? ALL_SOURCES), shard);
    const portion = {
      shard,
      lostKeys,
      changes: changes.filter(isOwn),
      removals: removals.filter(({ change }) => isOwn(change)),
    };
    return judge(builder, portion, options);
  });
  return { passed: judgements.flatMap(({ passed }) => passed), held: judgements.flatMap(({ held }) => held) };
}

function judge(builder: PlanBuilder, portion: Portion, options: GuardOptions): Judgement {
  const { inputs } = builder;
  const { shard, changes, removals } = portion;
  const limitsOf = (generator: Generator): Guard => ({
    ...guardOf(generator, inputs.settings),
    ...(inputs.stagings.get(generator.name)?.holdsAll && { removals: NONE, updates: NONE }),
  });
  const windowMsOf = (name: string): number => {
    const sourceSet = inputs.sourceSetsByName.get(name);
    return (sourceSet && limitsOf(sourceSet.generator).windowMs) ?? DEFAULT_WINDOW_MS;
  };
  // What the guard would count waits until a generator has caught up, or the first part of an accident would pass.
  const early = inputs.sourceSets.map(({ generator }) => generator).filter(({ name }) => inputs.catchingUp.has(name));
  const deferred = new Set(early.filter((generator) => limitsOf(generator).updates).map(({ name }) => name));
  const losing = new Set(Array.from(portion.lostKeys.keys(), ({ provenance }) => provenance?.source));
  const isDeferred = ({ generator, source }: Provenance): boolean =>
    deferred.has(generator) || (inputs.catchingUp.has(generator) && losing.has(source));
  const writes = changes.filter(({ provenance }) => !provenance || !isDeferred(provenance));
  /** Held changes that would bring an object back. Its removal still counts. */
  const notReturning = new Set<Change>();
  for (let due = removals.filter(({ generator }) => !inputs.catchingUp.has(generator)); ;) {
    const all = [...writes, ...due.map(({ change }) => change)];
    const budget = new Budget(
      inputs,
      windowMsOf,
      all.filter((change) => !notReturning.has(change)),
      shard,
    );
    const held = inputs.sourceSets.flatMap(({ generator }) => {
      if (early.includes(generator)) return [];
      const own = { ...portion, removals: due.filter((each) => each.generator === generator.name) };
      return new GeneratorGuard(builder, budget, generator, limitsOf(generator), own).decide(options.allowDeletes);
    });
    const waiting = new Set(held.flatMap(({ changes }) => changes));
    const returns = [...waiting].filter((change) => budget.reliesOn(change));
    // A source that has moved to another generator keeps its old objects while the new ones are held.
    const heldSources = new Set(changes.flatMap((each) => (waiting.has(each) ? each.provenance?.source : [])));
    const rest = due.filter(
      ({ change, deselected }) => !deselected || waiting.has(change) || !heldSources.has(change.provenance?.source),
    );
    if (returns.length === 0 && rest.length === due.length) {
      budget.keepHolds((name) => mayHideChanges(builder, name));
      return { passed: [...all.filter((change) => !waiting.has(change)), ...budget.record()], held };
    }
    // Both change what counts against the budget, so it is judged again.
    for (const change of returns) notReturning.add(change);
    due = rest;
  }
}

/** Whether a generator may have changes that this round cannot see, and that will be back. */
function mayHideChanges(builder: PlanBuilder, name: string): boolean {
  const { inputs, problems } = builder;
  const sourceSet = inputs.sourceSetsByName.get(name);
  if (!sourceSet || problems.size > 0 || sourceSet.unknownKinds.size > 0 || inputs.catchingUp.has(name)) return true;
  if (inputs.control.paused.some(({ target }) => namesOf(sourceSet.generator).map(generatorTarget).includes(target)))
    return true;
  return [...sourceSet.sources.values()].some(({ tasks }) =>
    tasks.some((task) => isBlocked(builder.decisionOn(task).outcome, 'unknown', 'paused', 'runaway')),
  );
}

class GeneratorGuard {
  /** What the generator adds and changes. A partial manifest never waits, since it may release a finalizer. */
  private readonly writes: readonly Change[];
  private readonly removals: readonly Removal[];
  private readonly lostKeys: Portion['lostKeys'];
  private readonly shard: Shard;
  private readonly name: string;

  constructor(
    private readonly builder: PlanBuilder,
    private readonly budget: Budget,
    private readonly generator: Generator,
    private readonly guard: Guard,
    { shard, changes, removals, lostKeys }: Portion,
  ) {
    [this.name, this.shard, this.removals, this.lostKeys] = [generator.name, shard, removals, lostKeys];
    this.writes = changes.filter(
      ({ path, provenance }) => provenance?.generator === this.name && !path.startsWith(PATCHES_PREFIX),
    );
  }

  /** Returns the sets that are held, and charges the rest to the budget. */
  decide(allowDeletes: boolean): HeldSet[] {
    const { budget, name, guard } = this;
    const { control, live, stagings } = this.builder.inputs;
    const [gap] = live.input.incomplete ?? [];
    const returning = gap === undefined ? stagings.get(name)?.returning : undefined;
    const isCounted = ({ provenance }: Change): boolean => !provenance || !returning?.has(provenance.source);
    const removed = this.removals
      .flatMap(({ change, outOfScope, staysLive }) => (outOfScope || (staysLive && !gap) ? [] : change))
      .filter(isCounted);
    const changed = this.writes.filter(({ action }) => guard.updates && action === 'changed').filter(isCounted);
    const counts = [
      ['removed', removed, gap ?? this.excess('removed', removed, guard.removals ?? DEFAULT_REMOVALS)],
      ['changed', changed, guard.updates && this.excess('changed', changed, guard.updates)],
    ] as const;

    const doubts = [
      ...this.doubtsOfLosses(),
      ...this.doubtsOfSteps(),
      ...counts.flatMap(([, changes, why]) => (why === undefined ? [] : doubtOf(changes, why))),
    ];
    const sets = allowDeletes ? [] : this.setsOf(joined(doubts));
    const held = sets.filter(({ id }) => !control.approved.includes(id));

    const waiting = new Set(held.flatMap(({ changes }) => changes));
    for (const [action, changes, why] of counts) {
      const passed = changes.filter((change) => !waiting.has(change));
      if (why === undefined) budget.spend(name, action, passed);
      else if (passed.length > 0) budget.reset(name, action);
      else if (budget.earlier(name, action, changes).length > 0) budget.hold(name);
    }
    return held;
  }

  /** The changes that need approval however few they are. */
  private doubtsOfLosses(): Doubt[] {
    const { inputs } = this.builder;
    const whyOf = ({ change, sourceLives, outOfScope, losesData }: Removal): string | undefined =>
      (sourceLives || outOfScope ? undefined : inputs.live.input.lookalike?.(String(change.provenance?.source))) ??
      (losesData ? `${change.object} would be removed, with all that it holds` : undefined);
    const unmeant = this.removals.filter(
      ({ losesData, sourceLives, outOfScope }) => losesData && !sourceLives && !outOfScope,
    );
    const whyLost = (change: Change): string | undefined =>
      this.lostKeys
        .get(change)
        ?.map((key) => `${change.object} would lose the kept value of its key ${key}`)
        .join('; ');
    const outside = this.removals.flatMap(({ change, outOfScope }) => (outOfScope ? change : []));
    const losses = [
      ...this.removals.map((each) => [each.change, whyOf(each)] as const),
      ...this.writes.map((change) => [change, whyLost(change) ?? this.whyForced(change)] as const),
    ].filter(([, why]) => why !== undefined);
    return [
      ...doubtOf(outside, 'their sources exist, but are outside --namespace or --selector'),
      ...losses
        .sort(([a], [b]) => compareText(a.path, b.path))
        .flatMap(([change, why]) => doubtOf([change], String(why))),
      ...unmeant.flatMap(({ change }) => doubtOf([change], UNKNOWN_INTENT)),
    ];
  }

  /** A Secret that is made again has its values from git. Our own marks are annotations, and may be what protects it. */
  private whyForced({ path, action, object, text = '' }: Change): string | undefined {
    const { feedback, previous } = this.builder.inputs;
    const verdict = action === 'changed' ? verdictOn(feedback, path) : undefined;
    const file = verdict?.hazards?.includes('forces') ? previous.at(path) : undefined;
    if (file?.type !== 'generated' || isSecret(file.object) || !this.builder.holdsData(file)) return undefined;
    const next = readOutputFile(path, text);
    const bare = (each: KubeObject): unknown => ({
      ...each,
      metadata: { ...each.metadata, annotations: undefined, ownerReferences: undefined },
    });
    if (next.type === 'generated' && sameJson(bare(next.object), bare(file.object))) return undefined;
    return `${verdict?.name} forces updates, and so would delete ${object} if this one is refused`;
  }

  private doubtsOfSteps(): Doubt[] {
    return [...this.writes, ...this.removals.map(({ change }) => change)].flatMap((change) => {
      const { previous, observer } = this.builder.inputs;
      const cluster = clusterOfPath(change.path);
      const file = cluster ? previous.at(change.path) : undefined;
      if (file?.type !== 'generated') return [];
      const unheard = `the cluster ${cluster} must first have applied the last commit, and nothing reports whether it has`;
      const why =
        (change.action === 'removed' && refusedHandOver(file.object)) ||
        (needsVouching(observer.recordOf(file)) && unheard);
      return why ? doubtOf([change], `${change.object} takes two steps: ${why}`) : [];
    });
  }

  /** Says how `changes`, with the earlier ones in the window, exceed a limit: all together, or those of one kind. */
  private excess(action: 'removed' | 'changed', changes: readonly Change[], limit: Limit): string | undefined {
    const earlier = changes.length > 0 ? this.budget.earlier(this.name, action, changes) : [];
    // The shards divide the count, or together they would let through many times as much as one sidecar.
    const allowed = Math.ceil(limit.count / (isSpreadOverShards(this.generator) ? this.shard.count : 1));
    // A comparison with a missing number is false. So a limit that has only one number still applies that one.
    if (changes.length === 0 || changes.length + earlier.length <= allowed) return undefined;
    // The output as it was before the earlier removals.
    const output = [...this.files(), ...earlier.filter((path) => !this.builder.inputs.previous.files.has(path))];
    for (const kind of [undefined, ...[...new Set(changes.map(({ object }) => parseName(object).kind))].sort()]) {
      const countIn = (paths: readonly string[]): number =>
        paths.filter((path) => !kind || kindOfPath(path) === kind.toLowerCase()).length;
      const [recent, size] = [countIn(earlier), countIn(output)];
      const count = countIn(changes.map(({ path }) => path)) + recent;
      if (count <= allowed || count <= limit.fraction * size) continue;
      const already = recent > 0 ? `, counting ${recent} that recently were` : '';
      const where = this.shard.count > 1 ? ` in shard ${this.shard.index}` : '';
      return `${count} of its ${size} ${kind ? `${kind} ` : ''}objects${where} would be ${action}${already}`;
    }
    return undefined;
  }

  /** The generator's files in the shard. */
  private files(): readonly string[] {
    const { builder, shard } = this;
    const { settings, previous } = builder.inputs;
    return [...previous.files.keys()].filter((path) => {
      const from = isManifest(path) ? builder.provenanceAt(path) : undefined;
      if (!from || builder.nameOf(from.generator) !== this.name) return false;
      return settings.shard !== undefined || isInShard(homeOfSource(from.source), shard);
    });
  }

  /** A set has every change of its sources. Half of them could remove a ConfigMap that a held Deployment still uses. */
  private setsOf(doubts: readonly Doubt[]): HeldSet[] {
    const sets = doubts.map(({ why, sources }) => ({ why, sources, changes: [] as Change[] }));
    const bySource = new Map(sets.flatMap((set) => Array.from(set.sources, (source) => [source, set] as const)));
    for (const change of [...this.removals.map(({ change }) => change), ...this.writes]) {
      bySource.get(change.provenance?.source)?.changes.push(change);
    }
    return sets.map(({ why, changes }) => heldSet(this.name, changes, describe(why), this.shard));
  }
}

function doubtOf(changes: readonly Change[], why: string): Doubt[] {
  if (changes.length === 0) return [];
  return [{ why: [why], sources: new Set(changes.map(({ provenance }) => provenance?.source)) }];
}

/** Joins the doubts that share a source, so that no approval lets half of a source's changes through. */
function joined(doubts: readonly Doubt[]): Doubt[] {
  const bySource = new Map<string | undefined, Doubt>();
  for (const doubt of doubts) {
    const all = [...new Set([...doubt.sources].flatMap((source) => bySource.get(source) ?? [])), doubt];
    const whole = { why: all.flatMap(({ why }) => why), sources: new Set(all.flatMap(({ sources }) => [...sources])) };
    for (const source of whole.sources) bySource.set(source, whole);
  }
  return [...new Set(bySource.values())];
}

const MAX_REASONS = 5;

/** The counts come last, and are never left out. */
function describe(reasons: readonly string[]): string {
  const distinct = [...new Set(reasons)];
  const more = distinct.length - MAX_REASONS;
  return [...distinct.slice(-MAX_REASONS), ...(more > 0 ? [`and ${more} more such reasons`] : [])].join('; ');
}

function heldSet(generator: string, changes: Change[], why: string, shard: Shard): HeldSet {
  // Ciphertext differs from run to run, so a Secret is approved by name. Other updates are approved by content too.
  const identity = ({ action, path, object, text }: Change): string =>
    action !== 'changed' ? path : `${path}=${parseName(object).kind === 'Secret' ? '' : text}`;
  changes.sort((a, b) => compareText(a.path, b.path));
  return {
    id: generator + approvalTagOf(shard) + shortHash(changes.map(identity).join('\n')),
    generator,
    why,
    changes,
  };
}

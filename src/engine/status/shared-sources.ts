// A source has one `Ready`, however many generators it has. It is that of the generator which is furthest from done.
import { sourceKinds } from '../../api/define';
import type { Condition } from '../../api/status';
import { sameJson } from '../../json';
import { conditionAt, isReadiness } from '../../kube/live/conditions';
import type { ObjectStore } from '../../kube/store';
import { groupBy } from '../../maps';
import { CLUSTER_FOLDER } from '../../output/layout';
import { ALL_SOURCES } from '../../output/provenance';
import { worstOf } from '../observe/health';
import { isHomeInScope, type Scope } from '../scope/scope';
import type { SourceSet } from '../synth/source-set';
import type { Source } from '../task';
import { conditionsFor } from './readiness';
import type { SourceState } from './state';

type States = ReadonlyMap<Source | undefined, SourceState>;

export class SharedSources {
  /** The source sets of each `defineCrd` kind that has an aggregate, or more than one generator. */
  private readonly byKind = new Map<string | undefined, SourceSet[]>();
  /** So that a state stays the same object while nothing changes. */
  private readonly last = new WeakMap<SourceState, SourceState>();

  constructor(
    sourceSets: readonly SourceSet[],
    private readonly store: ObjectStore,
    private readonly scope: Scope,
  ) {
    const pairs = sourceSets.flatMap((set) =>
      sourceKinds(set.generator).flatMap(({ id, crd }) => (crd ? { id, set } : [])),
    );
    for (const [id, all] of groupBy(pairs, (pair) => pair.id)) {
      const sets = all.map(({ set }) => set);
      if (sets.length > 1 || sets[0]?.generator.type === 'aggregate') this.byKind.set(id, sets);
    }
  }

  agreed(states: SourceState[]): SourceState[] {
    if (this.byKind.size === 0) return states;
    const bySource: States = new Map(states.map((state) => [state.source, state]));
    return states.map((state) => {
      const sets = state.source.kind?.crd && state.status && this.byKind.get(state.source.kind.id);
      if (!sets) return state;
      const [next, last] = [this.merged(state, sets, bySource), this.last.get(state)];
      if (last && sameJson(last.status, next.status)) return last;
      this.last.set(state, next);
      return next;
    });
  }

  private merged(state: SourceState, sets: readonly SourceSet[], states: States): SourceState {
    // The first shard has the shares of all sources, and would undo what a source's own shard writes.
    const isOthers = !isHomeInScope(state.source.object?.metadata.namespace ?? CLUSTER_FOLDER, this.scope);
    if (isOthers && sets.some(({ generator }) => generator.type !== 'aggregate'))
      return { ...state, status: undefined };
    const views = sets.flatMap(({ sources }) => {
      const source = sources.get(state.source.name);
      const [own, whole] = [states.get(source), sources.get(ALL_SOURCES)];
      if (!source) return [];
      const conditions = own && (whole ? this.ofShare(own, states.get(whole)) : own.status?.conditions);
      return { conditions: conditions?.filter(isReadiness) ?? [], generation: own?.generation ?? Infinity };
    });
    // A generator that has not finished may yet have something against it.
    if (views.some(({ conditions }) => conditions.length === 0)) return { ...state, status: undefined };
    const worst = worstOf(views, ({ conditions }) => ({
      state: isTrue(conditions, 'Ready') ? 'healthy' : isTrue(conditions, 'Stalled') ? 'failed' : 'progressing',
      message: '',
    }));
    const generation = state.generation && Math.min(...views.map((view) => view.generation));
    const conditions = [
      ...(worst?.conditions ?? []),
      ...(state.status?.conditions?.filter((each) => !isReadiness(each)) ?? []),
    ];
    return { ...state, generation, status: { ...state.status, ...{ observedGeneration: generation }, conditions } };
  }

  /**
   * A share is as far as its aggregate, whose messages may name other tenants. One that has got there stays ready while
   * the others' changes go out, or each change would be a write to every source.
   */
  private ofShare({ source, status, result }: SourceState, whole?: SourceState): readonly Condition[] | undefined {
    if (result.outcome !== 'generated' || whole?.result.healthy) return status?.conditions;
    if (!whole) return undefined;
    const { kind, object, generator } = source;
    const live = kind && object && this.store.viewOf(kind).current(object);
    const wasReady = live && conditionAt(live, 'Ready')?.observedGeneration === (object.metadata.generation ?? NaN);
    const hasFailed = whole.result.health.state === 'failed';
    // An aggregate that fails to synthesize keeps its objects, and those have this share.
    if (wasReady && !(hasFailed && whole.result.outcome !== 'failed')) return status?.conditions;
    const message = `The output of generator ${generator.name}, which its sources share, ${hasFailed ? 'has failed' : 'is not ready'}; an operator gets the reason from "cdk8s-derive status".`;
    return conditionsFor({ type: 'Ready', status: 'False', reason: whole.result.reason, message }, hasFailed);
  }
}

function isTrue(conditions: readonly Condition[], type: string): boolean {
  return conditions.some((each) => each.type === type && each.status === 'True');
}

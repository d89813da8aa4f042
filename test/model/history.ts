// A history: the features of an install, and the steps that happen to it. `World` has a method for each step.
import { drawFeatures, type Feature, type Features } from './features';
import { Random } from './random';
import { ITEMS, type Spec } from './wants';

/** The name of a method, and its arguments. */
export type Step = readonly [string, ...unknown[]];

export interface History {
  readonly features: Features;
  readonly steps: readonly Step[];
}

const KINDS = ['Widget.example.com', 'Service', 'ConfigMap', 'Secret', 'Namespace'];
const SOURCES = ['shop/a', 'shop/b', 'bar/a', 'bar/c'];

/** What often follows a step soon. */
const SEQUELS = {
  ...{ put: 'undo', edit: 'undo', drop: 'undo', toggle: 'undo', release: 'rollBack', rollOut: 'rollBack' },
  ...{ toggleSealing: 'toggleSealing', forbid: 'restart', forbidNamespace: 'restart' },
};

export function featuresOf(seed: number): Features {
  return drawFeatures(new Random(seed));
}

export function historyOf(seed: number): History {
  const random = new Random(seed);
  const features = drawFeatures(random);
  const has = (feature: Feature) => features.includes(feature);
  const pick = random.pick.bind(random);

  const items = Object.keys(ITEMS).filter((item) => !ITEMS[item] || has(ITEMS[item]));
  const fields = {
    has: () => items.filter((item) => random.chance({ lent: 0.1, archive: 0.2, secret: 0.7 }[item] ?? 0.45)),
    value: () => pick('1', '2', '2', '3'),
    target: () => pick(undefined, undefined, undefined, 'x'),
    by: () => (has('moves') ? pick(undefined, undefined, 'second', 'second', 'none') : undefined),
    clusters: () => (has('target clusters') ? pick(undefined, ['eu'], ['eu'], ['hub', 'eu'], ['us']) : undefined),
    parts: () => (has('parts') ? pick(undefined, ['p'], ['p', 'q'], ['q', 'eu'], ['eu'], ['ue']) : undefined),
    rotation: () => (has('rotation') ? pick(undefined, 1, 2, 2) : undefined),
    retains: () => (has('finalize') && has('volumes') ? pick(undefined, true) : undefined),
    fault: () => pick(undefined, undefined, 'throws', 'invalid', 'leaks'),
  };
  const spec = (...names: string[]) => Object.fromEntries(names.map((name) => [name, fields[name]() ?? null]));
  const whole = () => ({ ...spec('has', 'target', 'clusters', 'parts'), value: pick('1', '1', '2', '2', '3') }) as Spec;
  const opened = ['shop/a', pick('shop/b', 'bar/a', 'bar/c')];
  const source = () => (random.chance(0.8) ? pick(...opened) : pick(...SOURCES));
  const namespace = () => pick('shop', 'shop', 'bar');
  const service = () => `${namespace()}/${pick('needed', 'needed', 'other')}`;
  const cascade = () => pick('background', 'foreground', 'orphan');
  const kind = () => pick(...KINDS);
  const shard = () => (has('shards') ? pick(0, 1) : 0);
  const request = () => pick('update', 'update', 'update', 'orphans', 'reverts');
  const version = () => ({
    ...(has('bugs') && random.chance(0.7) && { bug: pick('forgets', 'renames') }),
    ...(random.chance(0.3) && { failsFor: pick('a', 'b', 'c') }),
  });

  const policy = (): Step => [
    'policy',
    pick('all', 'all', 'all', 'user', 'config', 'none'),
    pick('all', 'all', 'hub', 'eu'),
  ];

  /** A weight, the step, and the feature that it needs. */
  const table: [number, () => Step, Feature?][] = [
    [5, () => ['put', source(), whole()]],
    [8, () => ['edit', source(), spec('value')]],
    [4, () => ['edit', source(), spec(pick(...Object.keys(fields)))]],
    [3, () => ['edit', source(), spec('by')], 'moves'],
    [2, () => ['edit', source(), spec('parts')], 'parts'],
    [3, () => ['edit', source(), spec('rotation')], 'rotation'],
    [2, () => ['edit', source(), spec('retains')], 'finalize'],
    [3, () => ['delete', source(), cascade(), pick(0, 2)], 'finalize'],
    [1, () => ['deleteUnseen', source(), cascade()]],
    [0.5, () => ['restore']],
    [4, () => ['toggle', source(), pick(...items)]],
    [3, () => ['drop', source(), pick(0, 1, 2, 3), pick(null, '2')]],
    [2, () => ['undo']],
    [3, () => ['delete', source(), cascade(), pick(0, 1, 2, 2)]],
    [1, () => ['toggleFinalizer', source()]],
    [2, () => ['putService', service(), pick('yes', 'no')]],
    [1, () => ['deleteService', service(), cascade()]],
    [0.5, () => ['addOwner', source()]],
    [0.5, () => ['addStranger', `${namespace()}/${pick('a', 'x')}`]],
    [1, () => ['tamper', source(), pick('edit', 'delete')]],
    [0.5, () => ['toggleNamespace']],
    [0.5, () => ['toggleSchema']],
    [3, policy, 'policies'],
    [3, () => ['protect', pick('all', 'all', 'config', 'secret', 'none')], 'refused deletions'],
    [1, () => ['glitch'], 'unnamed failures'],
    [0.5, () => ['toggleReachable'], 'target clusters'],
    [0.7, () => ['forbid', kind()]],
    [4, () => ['forbidNamespace', pick('bar', 'bar', 'shop')], 'scopes'],
    [2, () => ['lag', kind()]],
    [4, () => ['heal']],
    [1, () => ['relist', kind()]],
    [0.7, () => ['pause', pick('Widget/shop/a', 'ConfigMap/shop/a', 'generator/first')]],
    [2, () => ['resume']],
    [2, () => ['approve']],
    [4, () => ['hurry']],
    [2, () => ['wait', pick(2, 20, 90)]],
    [0.5, () => ['vandalize']],
    [2, () => ['restart']],
    [2, () => ['release', version()], 'bugs'],
    [1.5, () => ['rollOut', version()], 'roll-outs'],
    [3, () => ['soak'], 'roll-outs'],
    [1, () => ['rollBack'], has('bugs') ? 'bugs' : 'roll-outs'],
    [2, () => ['toggleSealing'], 'sealing'],
    [5, () => ['round', shard(), pick('lands', 'lands', 'lands', 'lands', 'races', 'fails', 'lands unanswered')]],
    [1, () => ['startSync']],
    [1, () => ['finishSync']],
    [5, () => ['merge', request()], 'pull requests'],
    [1, () => ['decline', request()], 'pull requests'],
    [3, () => ['fetch']],
    [3, () => ['apply']],
    [2, () => ['applyHalf']],
    [3, () => ['collect']],
    [4, () => ['turn', 'unmerged'], 'pull requests'],
    [16, () => ['turn']],
    [2, () => ['turns', 2]],
    [1.5, () => ['settle']],
  ];
  // Each history leaves out some kinds of step and favours others, so that those meet more often.
  const usable = table
    .filter(([, , needs]) => !needs || has(needs))
    .map(([weight, step]) => [weight * (weight > 10 ? pick(1, 2) : pick(0, 0, 1, 1, 4)), step] as const);
  const total = usable.reduce((sum, [weight]) => sum + weight, 0);
  const draw = (): Step => {
    let point = random.next() * total;
    return (usable.find(([weight]) => (point -= weight) < 0) ?? usable[0])[1]();
  };
  const steps: Step[] = [
    ...(has('sealing') && random.chance(0.5) ? [['toggleSealing'] as const] : []),
    ['putService', 'shop/needed', 'no'],
    ...opened.map((each): Step => ['put', each, whole()]),
    ['turns', pick(0, 2, 3, 3)],
    ...(has('policies') && random.chance(0.5) ? [policy()] : []),
    ...(has('roll-outs') && random.chance(0.5)
      ? [['rollOut', version()] as const, [pick('soak', 'settle')] as const]
      : []),
  ];
  // Faults lie where a change is taken back, or a process starts, before the change has got all the way.
  const delivery = () =>
    pick<Step>(['hurry'], ['hurry'], ['turn'], ['turn'], ['turn', 'unmerged'], ['round', shard()], ['settle']);
  for (const length = pick(30, 60, 120, 200); steps.length < length;) {
    const step = draw();
    steps.push(step);
    if (!Object.hasOwn(SEQUELS, step[0]) || random.chance(0.6)) continue;
    steps.push(...Array.from({ length: pick(0, 1, 2, 3) }, delivery), [SEQUELS[step[0]]], delivery());
  }
  return {
    features,
    steps: withPins(withSelector(steps, opened, new Random(seed + 0.5)), features, new Random(seed + 0.25)),
  };
}

/** In one history of five, sources leave `--selector` and come back. */
function withSelector(steps: readonly Step[], sources: readonly string[], random: Random): readonly Step[] {
  if (!random.chance(1 / 5)) return steps;
  return steps.flatMap((step, i) =>
    i < 8 || random.chance(0.92) ? [step] : [step, ['toggleSelected', random.pick(...sources)]],
  );
}

/** One history in three has pins. They have choices of their own, so that the rest of a seed's history stays the same. */
function withPins(steps: readonly Step[], features: Features, random: Random): readonly Step[] {
  if (!random.chance(1 / 3)) return steps;
  const others = { parts: 'fan-out', aggregates: 'all', moves: 'second', patches: 'keeper' };
  const generators = ['first', 'first', 'first', ...features.flatMap((each) => others[each] ?? [])];
  const targets = [
    'ConfigMap/shop/a',
    'Widget/shop/a',
    'Widget/shop/a',
    ...generators.map((each) => `generator/${each}`),
  ];
  let last: string;
  return steps.flatMap((step, i): Step[] => {
    if (i < 8 || random.chance(0.88)) return [step];
    if (last && random.chance(0.5)) return [step, ['resume', last]];
    last = random.pick(...targets);
    return [step, ['pin', last, random.pick(1, 2, 3, 5, 8, 20)], ['turns', random.pick(0, 1, 3)]];
  });
}

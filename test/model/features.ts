// What an install has. Each history draws its own, and the product's option checks say which go together.
import { checkUnitOptions } from '../../src/config/options';
import { checkShardOptions } from '../../src/config/shard-option';
import { DeriveError } from '../../src/errors';
import { generatorsOf } from './generators';
import type { Random } from './random';
import { FIRST_VERSION } from './wants';

/** A history has one of each pair. */
const EITHER = [
  ['argo-cd', 'flux'],
  ['verdicts', 'no verdicts'],
] as const;

/** How often each is drawn. */
const OPTIONAL = {
  'pull requests': 0.4,
  'auto-merge': 0.5,
  patches: 0.5,
  sealing: 0.4,
  units: 0.5,
  buckets: 0.3,
  'target clusters': 0.5,
  'read targets': 0.5,
  'roll-outs': 0.5,
  scopes: 0.4,
  shards: 0.6,
  parts: 0.5,
  aggregates: 0.4,
  'kept values': 0.6,
  rotation: 0.5,
  volumes: 0.5,
  finalize: 0.35,
  bugs: 0.5,
  policies: 0.6,
  'refused deletions': 0.3,
  'unnamed failures': 0.3,
  moves: 0.4,
  namespaces: 0.3,
  'tight guard': 0.4,
  'no owners': 0.2,
  'restored owners': 0.3,
  cascades: 0.2,
};

export type Feature = (typeof EITHER)[number][number] | keyof typeof OPTIONAL;
export type Features = readonly Feature[];

export const FEATURES = [...EITHER.flat(), ...Object.keys(OPTIONAL)] as Features;

/** An Argo CD without `ignoreDifferences` puts owners back, where there are any. */
const NEEDS: Partial<Record<Feature, Feature>> = {
  'auto-merge': 'pull requests',
  'restored owners': 'argo-cd',
  'read targets': 'target clusters',
  rotation: 'kept values',
  buckets: 'units',
  cascades: 'verdicts',
  'unnamed failures': 'verdicts',
};

export function drawFeatures(random: Random): Features {
  const drawn: Feature[] = [random.pick(...EITHER[0]), random.chance(0.75) ? 'verdicts' : 'no verdicts'];
  const optional = random.shuffled(Object.keys(OPTIONAL) as (keyof typeof OPTIONAL)[]);
  for (const feature of [...optional.filter((each) => !NEEDS[each]), ...optional.filter((each) => NEEDS[each])])
    if (random.chance(OPTIONAL[feature]) && isWhole([...drawn, feature])) drawn.push(feature);
  return FEATURES.filter((feature) => drawn.includes(feature));
}

/** Whether a history can have exactly these. */
export function isWhole(features: Features): boolean {
  const isComplete =
    EITHER.every((pair) => pair.some((each) => features.includes(each))) &&
    features.every((each) => !NEEDS[each] || features.includes(NEEDS[each]));
  return isComplete && goTogether(features);
}

/** Whether a history can have these among others. */
export function goTogether(some: Features): boolean {
  const features = [...some, ...some.flatMap((each) => NEEDS[each] ?? [])];
  const has = (feature: Feature) => features.includes(feature);
  if (EITHER.some((pair) => pair.every(has)) || (has('no owners') && has('restored owners'))) return false;
  const options = {
    repo: 'https://example.com/derived.git',
    applier: has('no verdicts') ? 'none' : 'flux',
    split: has('units') ? 'namespace' : undefined,
    buckets: has('buckets') ? 1 : undefined,
    pullRequest: has('pull requests'),
    namespace: has('scopes') ? ['shop'] : [],
    shard: has('shards') ? '1/2' : undefined,
  } as const;
  const release = has('roll-outs') ? [FIRST_VERSION, { id: 'v2' }] : [FIRST_VERSION];
  try {
    checkUnitOptions(options);
    checkShardOptions(options, has('shards') ? generatorsOf(features, release) : []);
    return true;
  } catch (error) {
    if (error instanceof DeriveError) return false;
    throw error;
  }
}

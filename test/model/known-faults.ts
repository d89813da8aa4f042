// The faults that the product is known to have. The model must find each by itself, and passes over it in other histories.
// When one is mended, delete its entry: from then on it fails every history that shows it.
import type { Features } from './features';
import type { Problem, Violation } from './violations';

interface KnownFault {
  /** The right behaviour. */
  readonly name: string;
  /** Where its search begins. Any number will do, and one that shows the fault saves time. */
  readonly seed: number;
  /** It is known only in histories that have these features, and once this event of `coverage.ts` has happened. */
  readonly needs?: Features;
  readonly after?: string;
  /** How it shows, by the facts of a violation. The search must find the first, and the others follow from it. */
  readonly signs: Partial<Record<Problem, (facts) => boolean>>;
}

export const KNOWN_FAULTS: readonly KnownFault[] = [
  {
    name: "a kept value in a target cluster is the same when its Secret's removal was never applied",
    seed: 34,
    needs: ['kept values', 'target clusters'],
    signs: { 'a kept value changes': ({ cluster, wasLive, hasMoved }) => cluster && wasLive && !hasMoved },
  },
  {
    name: 'a kept value is the same when a roll-out goes back past a renamed key',
    seed: 26,
    needs: ['kept values', 'roll-outs', 'bugs'],
    signs: { 'a kept value changes': ({ wasLive }) => !wasLive },
  },
  {
    name: 'a Secret goes when it is removed halfway through a switch to or from sealing',
    seed: 5671,
    needs: ['sealing'],
    after: 'switch begun',
    signs: { 'an object is left behind': ({ kind }) => kind === 'Secret' },
  },
  {
    name: 'what Flux has applied in a target cluster counts although it was not healthy',
    seed: 3864,
    needs: ['flux', 'verdicts', 'target clusters', 'volumes', 'policies'],
    signs: {
      'applied, and an object is not live': ({ cluster, isRefused }) => cluster && isRefused,
    },
  },
  {
    name: 'a roll-out does not depend on what the process has planned before',
    seed: 164,
    needs: ['roll-outs'],
    signs: {
      'a plan differs from a fresh one': ({ paths, isRolloutElsewhere }) =>
        isRolloutElsewhere ||
        paths.some((path) => path.endsWith('.rollouts')) ||
        paths.join() === '.cdk8s-derive.budget',
    },
  },
];

export function shows({ needs = [], after, signs }: KnownFault, violation: Violation): boolean {
  const fits = needs.every((each) => violation.features.includes(each)) && (!after || violation.after.includes(after));
  return fits && Boolean(signs[violation.problem]?.(violation.facts));
}

export function isUnknown(violation: Violation): boolean {
  return !KNOWN_FAULTS.some((fault) => shows(fault, violation));
}

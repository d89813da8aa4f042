// Helm charts often make up passwords and certificates. Committed as they come, those would change with every restart.
import type { Generator } from '../../api/generator';
import { failed, type Outcome } from '../../api/outcomes';
import { changedFields, sameJson } from '../../json';
import { displayName } from '../../kube/objects';
import type { PreviousOutput } from '../../output/previous-output';
import type { Emitted } from '../emitted';
import { listed } from '../../listing';

/** Decides when a chart is worth a second rendering, which doubles its cost. */
export class SteadyCharts {
  /** For each generator, the shapes of the renderings that have come out the same twice. */
  private readonly steady = new Map<Generator, Set<string>>();

  constructor(private readonly previous: PreviousOutput) {}

  /**
   * A made-up value does harm when it replaces one in git, so a change is always looked at. Whether a chart makes one up
   * depends on which values are set, so of output that is all new, the first of each `shape` is enough.
   */
  async needsSecondLook(generator: Generator, shape: string, emitted: readonly Emitted[]): Promise<boolean> {
    if (emitted.some(({ path }) => this.previous.files.has(path))) return !(await isInGit(emitted, this.previous));
    return !this.steady.get(generator)?.has(shape);
  }

  noteSteady(generator: Generator, shape: string): void {
    this.steady.set(generator, (this.steady.get(generator) ?? new Set<string>()).add(shape));
  }
}

async function isInGit(emitted: readonly Emitted[], previous: PreviousOutput): Promise<boolean> {
  for (const { path, text, object } of emitted) {
    if (text !== undefined && previous.files.get(path) === text) continue;
    const file = text === undefined ? previous.at(path) : undefined;
    const before = file?.type === 'generated' && (await previous.decrypt(file).catch(() => undefined));
    if (!before || !sameJson(before.secret, object)) return false;
  }
  return true;
}

/** The failure of a run whose two renderings differ. It names fields, and quotes no value. */
export function unsteadiness(first: readonly Emitted[], second: readonly Emitted[]): Outcome | undefined {
  const again = new Map(second.map(({ key, object }) => [key, object]));
  const places = first.flatMap(({ key, object }) => {
    const fields = again.has(key) ? changedFields(object, again.get(key)).map(({ field }) => field) : ['metadata.name'];
    return fields.map((field) => `${field} of ${displayName(object)}`);
  });
  if (places.length === 0) return undefined;
  return failed(
    'Unsettled',
    `the chart renders ${listed(places, 3)} differently each time; ` +
      'give it a fixed value in its values, which for a password comes from cluster.keepSecret',
  );
}

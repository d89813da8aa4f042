import type { Outcome } from '../api/outcomes';
import { plainOutcome, type Change, type Plan, type RolloutStatus, type SourceState, type Task } from '../engine';
import { compareText } from '../json';
import { Secret } from '../kube/core';
import { asKind, type KindClass, type ObjectOf } from '../kube/classes/kind-classes';
import { decoded, type Kind } from '../kube/kinds';
import { masked } from '../kube/secrets/mask';
import { clusterOf, displayName, groupKind, refKey, type KubeObject } from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { generatedFiles } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { describeSource } from '../output/provenance';
import { toYaml } from '../yaml/stringify';

/** How a source or part ended in a test, with the warnings that it got. */
export interface SourceOutcome extends Outcome {
  readonly warnings: readonly string[];
}

/** What the rounds of one run came to. */
export interface RunRecord {
  readonly files: OutputFiles;
  readonly plan: Plan;
  readonly changes: readonly Change[];
  readonly ran: readonly Task[];
  readonly states: readonly SourceState[];
  readonly status: Readonly<Record<string, unknown>>;
}

/** The state after a run. Secret values are masked everywhere but in `secret`. */
export interface Derived {
  /** The output, in the order of its paths. */
  readonly objects: readonly KubeObject[];
  /** By source, as in `WebApp/shop/web`, or by part, as in `WebApp/shop/web (eu)`. */
  readonly outcomes: Readonly<Record<string, SourceOutcome>>;
  /** The status on each source whose generator writes one. */
  readonly status: Readonly<Record<string, unknown>>;
  /** What this run did to the output, as in `added Service/shop/web`. */
  readonly changes: readonly string[];
  /** The changes that the deletion guard holds, in the form of `changes`. */
  readonly held: readonly string[];
  /** The sources and parts that this run evaluated, sorted, each once. */
  readonly ran: readonly string[];
  /** Warnings and failures that belong to no one source. */
  readonly warnings: readonly string[];
  /** Where each roll-out stands, by the name of its generator. */
  readonly rollouts: Readonly<Record<string, RolloutStatus>>;
  /** The outcomes, status and YAML as one text, for `toMatchSnapshot`. */
  readonly snapshot: string;
  /** An object of the output, by `name` or `namespace/name`. One under a `TargetCluster` needs that cluster's name too. */
  get<T extends KubeObject>(kind: Kind<T>, name: string, cluster?: string): T | undefined;
  get<C extends KindClass>(kind: C, name: string, cluster?: string): ObjectOf<C> | undefined;
  /** The decoded values of a Secret of the output. Keep them out of snapshots. */
  secret(name: string, cluster?: string): Record<string, string> | undefined;
}

export class RunResult implements Derived {
  readonly objects: readonly KubeObject[];
  readonly outcomes: Readonly<Record<string, SourceOutcome>>;
  readonly status: Readonly<Record<string, unknown>>;
  readonly changes: readonly string[];
  readonly held: readonly string[];
  readonly ran: readonly string[];
  readonly warnings: readonly string[];
  readonly rollouts: Readonly<Record<string, RolloutStatus>>;
  readonly snapshot: string;
  // Truly private, so that jest does not print it when an assertion fails.
  readonly #unmasked: readonly KubeObject[];

  constructor({ files, plan, changes, ran, states, status }: RunRecord) {
    const output = generatedFiles(files).filter(({ path }) => isManifest(path));
    this.#unmasked = output.map(({ object }) => object);
    this.objects = this.#unmasked.map(masked);
    this.outcomes = outcomesOf(plan);
    this.status = status;
    this.rollouts = Object.fromEntries((plan.rollouts ?? []).map((each) => [each.generator, each]));
    this.changes = described(changes);
    this.held = described(plan.held.flatMap((set) => set.changes));
    this.ran = [...new Set(ran.map(({ provenance }) => describeSource(provenance)))].sort();
    const statusErrors = states.flatMap(({ source, statusError }) =>
      statusError ? [`no status for ${source.name}: ${statusError}`] : [],
    );
    this.warnings = [...plan.problems, ...plan.warnings, ...statusErrors.sort()];

    const outcomes = Object.entries(this.outcomes).flatMap(([name, { outcome, reason, message, warnings }]) => [
      `# ${name}: ${outcome}${message ? ` (${reason}: ${message})` : ''}\n`,
      ...warnings.map((warning) => `#   warning: ${warning}\n`),
    ]);
    this.snapshot = [
      [...outcomes, ...this.warnings.map((warning) => `# warning: ${warning}\n`)].join(''),
      ...Object.entries(status).map(([name, value]) => `# status of ${name}\n${toYaml(value)}`),
      ...output.map(({ path, object }) => `# ${path}\n${toYaml(masked(object))}`),
    ].join('---\n');
  }

  get<T extends KubeObject>(given: Kind<T> | KindClass, name: string, cluster?: string): T | undefined {
    const kind = asKind(given);
    const object = find(this.objects, kind, name, cluster);
    return object && (decoded(kind, object).object as T);
  }

  secret(name: string, cluster?: string): Record<string, string> | undefined {
    const secret = find(this.#unmasked, Secret, name, cluster);
    const values = Object.entries(secret?.data ?? {}).map(
      ([key, value]) => [key, Buffer.from(value, 'base64').toString()] as const,
    );
    return secret && Object.fromEntries(values);
  }
}

function described(changes: readonly Change[]): string[] {
  return changes.filter(({ action }) => action !== 'recorded').map(({ action, object }) => `${action} ${object}`);
}

function find<T extends KubeObject>(
  objects: readonly KubeObject[],
  kind: Kind<T>,
  name: string,
  cluster: string | undefined,
): T | undefined {
  const found = objects.filter(
    (object) =>
      groupKind(object) === kind.id &&
      clusterOf(object) === cluster &&
      (refKey(object.metadata) === name || object.metadata.name === name),
  );
  if (found.length > 1) throw new Error(`${found.map(displayName).join(' and ')} match "${name}"; pass namespace/name`);
  return found[0] as T | undefined;
}

function outcomesOf({ decisions }: Plan): Record<string, SourceOutcome> {
  const named = [...decisions.values()].map((decision) => ({
    ...decision,
    name: describeSource(decision.task.provenance),
  }));
  const counts = new Map<string, number>();
  for (const { name } of named) counts.set(name, (counts.get(name) ?? 0) + 1);
  const entries = named.map(({ name, task, outcome, warnings }): [string, SourceOutcome] => [
    // Two generators can have the same source.
    counts.get(name) === 1 ? name : `${name} [${task.provenance.generator}]`,
    { ...plainOutcome(outcome), warnings },
  ]);
  return Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
}

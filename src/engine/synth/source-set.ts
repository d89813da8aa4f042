import { namesOf, ownFinalizers, sourceKinds } from '../../api/define';
import type { Generator } from '../../api/generator';
import { PATCH_ANNOTATION } from '../../appliers/partial-manifest';
import { DeriveError } from '../../errors';
import { isDeclaredVersion, undeclaredVersion } from '../../kube/kinds';
import { addedBySidecar } from '../../kube/live/managed-fields';
import { displayName, groupKind, isTerminating, refKey, type KubeObject } from '../../kube/objects';
import { ownershipOf } from '../../kube/live/ownership';
import { labelMatcher, type LabelMatcher } from '../../kube/selectors';
import { sizeProblem } from '../../kube/checks/size';
import { ALL_SOURCES, provenanceOf, sourceRefOf } from '../../output/provenance';
import { homeOfSource } from '../../output/shards';
import { HookError } from '../hooks/hook-error';
import type { HookRunner } from '../hooks/runner';
import type { Live } from '../observe/live';
import { hasSourcesIn } from '../scope/scope';
import type { Settings } from '../settings';
import type { Lingering, Source } from '../task';
import type { Seen } from '../observe/observation';

interface Unknown {
  readonly installed: boolean;
  readonly reason: string;
}

/** One generator and its sources. */
export class SourceSet {
  readonly sources = new Map<string, Source>();
  /** Objects that would be sources, but that `--namespace` or `--selector` leaves to another sidecar. */
  readonly outOfScope = new Set<string>();
  /** The sources that cannot be listed, by `Kind` or `Kind/namespace`, with the reason. Their output is kept. */
  readonly unknownKinds = new Map<string, Unknown>();
  /** The version of the generator that an object's wave has. A roll-out sets it. */
  versionByWave: (object: KubeObject) => Generator;
  private readonly matchers: ReadonlyMap<Generator, LabelMatcher>;
  private readonly scopeSelects: LabelMatcher;

  constructor(
    readonly generator: Generator,
    private readonly settings: Settings,
    private readonly hooks: HookRunner,
    /** All generators that are loaded. Without them, `where` has the last word. */
    private readonly loaded?: readonly Generator[],
  ) {
    const { from = generator, to = generator } = (generator.type === 'generator' && generator.rollout) || {};
    this.versionByWave = () => from;
    this.matchers = new Map([from, to].map((version) => [version, labelMatcher(version.selector)]));
    this.scopeSelects = labelMatcher(settings.selector);
  }

  /** Only the version that declares a finalizer knows when that may come off, so it gets a source that is being deleted. */
  versionFor(object: KubeObject): Generator {
    const keepers = this.generator.type === 'generator' && isTerminating(object) && this.generator.rollout?.keepers;
    const [keeper] = keepers ? (object.metadata.finalizers ?? []).flatMap((name) => keepers.get(name) ?? []) : [];
    return keeper ?? this.versionByWave(object);
  }

  /**
   * How much of a source's output stays while the source is being deleted. All of it does while a finalizer of any of
   * our generators holds the source. Under somebody else's, such as a backup tool's, the objects that hold data do.
   */
  lingeringOf(object: KubeObject): Lingering {
    if (!isTerminating(object)) return undefined;
    const generator = this.versionFor(object);
    const asked = generator.type === 'generator' ? generator.whileTerminating : undefined;
    if (asked) return asked === 'keep' ? 'all' : undefined;
    const holds = (each: Generator): boolean =>
      each.type === 'generator' && each.for.id === groupKind(object) && ownFinalizers(each, object).length > 0;
    return (this.loaded ?? [generator]).some(holds) ? 'all' : 'data';
  }

  /** Why nothing is known of a source, if that is so. */
  unknown(sourceName: string): string | undefined {
    if (this.unknownKinds.size === 0) return undefined;
    const { kind, namespace } = sourceRefOf(sourceName);
    return (this.unknownKinds.get(kind) ?? this.unknownKinds.get(`${kind}/${namespace}`))?.reason;
  }

  /**
   * Whether an object is a source, noting those that only the scope keeps out. If `where` throws, the object counts as
   * a source, and the answer is the error.
   */
  selects(object: KubeObject): boolean | HookError {
    const selected = this.isFor(object);
    if (!selected || this.isInScope(object)) return selected;
    this.outOfScope.add(displayName(object));
    return false;
  }

  /** Whether something that is not among the sources exists outside the scope, or may do so unseen. */
  mayExistOutside(sourceName: string, live: Live): boolean {
    const ref = sourceRefOf(sourceName);
    const kind = sourceKinds(this.generator).find((each) => each.kind === ref.kind);
    if (!kind || this.outOfScope.has(sourceName)) return kind !== undefined;
    const object = live.object(kind.id, refKey(ref));
    if (typeof object === 'string') return live.omits(kind.id, refKey(ref));
    // A lookup in this very round may have brought it into the store, before `selects` has seen it.
    return !this.isInScope(object) && this.isFor(object) !== false;
  }

  /** The live object with a source's name, whether or not it is a source. */
  objectNamed(sourceName: string, live: Live): Seen {
    const ref = sourceRefOf(sourceName);
    const kind = sourceKinds(this.generator).find((each) => each.kind === ref.kind);
    return kind ? live.object(kind.id, refKey(ref)) : 'unknown';
  }

  /** Whether an object has the labels of a source, on any version. It calls no hook. */
  maySelect({ metadata }: KubeObject): boolean {
    return [...this.matchers.values()].some((matches) => matches(metadata.labels));
  }

  /** Whether the scope keeps a source out. Of one that has been deleted, only the namespace is known. */
  excludes(sourceName: string): boolean {
    return this.outOfScope.has(sourceName) || (sourceName !== ALL_SOURCES && !this.isInNamespaces(sourceName));
  }

  /** Takes the namespaces in which a source kind cannot be read. Those outside the scope do not count. */
  noteGaps(kind: string, gaps: ReadonlyMap<string | undefined, string>): void {
    for (const key of this.unknownKinds.keys()) if (key.startsWith(`${kind}/`)) this.unknownKinds.delete(key);
    for (const [namespace = '', reason] of gaps) {
      if (hasSourcesIn(this.generator, namespace, this.settings))
        this.unknownKinds.set(`${kind}/${namespace}`, { installed: true, reason });
    }
  }

  private isInScope(object: KubeObject): boolean {
    return this.isInNamespaces(displayName(object)) && this.scopeSelects(object.metadata.labels);
  }

  private isInNamespaces(sourceName: string): boolean {
    return hasSourcesIn(this.generator, homeOfSource(sourceName), this.settings);
  }

  private isFor(object: KubeObject): boolean | HookError {
    const generator = this.versionFor(object);
    const matches = this.matchers.get(generator)?.(object.metadata.labels);
    // A source that lost its label after it got our finalizer must still be let go.
    const awaitsRelease =
      generator.type === 'generator' && isTerminating(object) && ownFinalizers(generator, object).length > 0;
    if (!awaitsRelease && (!matches || this.isOwnOutput(object))) return false;
    const kind = sourceKinds(generator).find((each) => each.kind === object.kind);
    const problem = kind && !isDeclaredVersion(kind, object) ? undeclaredVersion(kind, object) : sizeProblem(object);
    if (problem) return new HookError(problem, 'InvalidSource', undefined);
    if (awaitsRelease && this.hasSurelyHeld(object)) return true;
    try {
      return this.hooks.where(generator, object);
    } catch (error) {
      return error as HookError;
    }
  }

  /**
   * Whether a finalizer on an object can only have come from this generator, whatever `where` says by now. Its name does
   * not show that: every controller of GatewayClasses uses the same one, and `where` tells their classes apart.
   */
  private hasSurelyHeld(object: KubeObject): boolean {
    const { generator, loaded } = this;
    if (generator.type !== 'generator' || !loaded) return false;
    const { annotations } = object.metadata;
    if (annotations?.[PATCH_ANNOTATION] !== undefined) return this.isNamedIn(object);
    const isShared = (name: string): boolean =>
      loaded.some(
        (other) =>
          other !== generator &&
          other.type === 'generator' &&
          other.for.id === generator.for.id &&
          other.finalizers?.includes(name),
      );
    const { managers } = ownershipOf(object);
    return ownFinalizers(generator, object).some((name) => addedBySidecar(managers, name) && !isShared(name));
  }

  /**
   * A generator's own output is never its source, or each round would produce more sources. A source that a partial
   * manifest has patched bears our annotations too, but is no output.
   */
  private isOwnOutput(object: KubeObject): boolean {
    return object.metadata.annotations?.[PATCH_ANNOTATION] === undefined && this.isNamedIn(object);
  }

  private isNamedIn(object: KubeObject): boolean {
    const from = provenanceOf(object);
    return from !== undefined && namesOf(this.generator).includes(from.generator);
  }
}

/** The source sets by every name that their generators have had. */
export function sourceSetsByName(sourceSets: readonly SourceSet[]): Map<string, SourceSet> {
  const named = new Map<string, SourceSet>();
  for (const sourceSet of sourceSets) {
    for (const name of namesOf(sourceSet.generator)) {
      if (named.has(name)) throw new DeriveError(`two generators have the name "${name}"; rename or remove one`);
      named.set(name, sourceSet);
    }
  }
  return named;
}

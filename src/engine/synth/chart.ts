// Turns the constructs of one run into plain objects.
import { ApiObject, App, Chart, Helm, type IResolver, type ResolutionContext } from 'cdk8s';
import type { Construct } from 'constructs';
import { isEdited, patchIn } from '../../constructs/patches';
import { isUnderRetained } from '../../constructs/retain';
import { KNOWS_TARGETS, targetClusterOf } from '../../constructs/target-cluster';
import { DeriveError } from '../../errors';
import { Included, leftOutOf } from '../../helm/constructs';
import { asOrdinary, hookOf, isEverRun } from '../../helm/hooks';
import { neededHooks } from '../../helm/needed-hooks';
import type { Membership } from '../../helm/release';
import { RENDERER, type Renderer } from '../../helm/renderer';
import { isRecord } from '../../json';
import { unwrapLists } from '../../kube/lists';
import type { KubeObject } from '../../kube/objects';
import type { SourcePatch } from '../../kube/patches/patches';
import { addressOf } from '../inventory/addresses';
import type { Emitted } from '../emitted';
import { InvalidOutput } from '../hooks/hook-error';
import { MAX_OBJECTS_PER_TASK } from './limits';

/** An object as a generator made it, and the `TargetCluster` that it is under. */
export interface Constructed {
  readonly object: KubeObject;
  readonly cluster?: string;
  /** It is under a construct that was given to `retain`. */
  readonly isRetained: boolean;
  readonly release?: Membership;
}

export interface ChartContents {
  readonly objects: Constructed[];
  readonly patches: SourcePatch[];
  readonly metadataPatches: KubeObject[];
  /** What the generator asked of cdk8s that has no effect here. */
  readonly ignored: string[];
}

// Both are legal keys of a label or a ConfigMap, but cdk8s throws on the first and loses the second.
const AWKWARD_KEYS = ['constructor', '__proto__'];
/** Of a construct's address, as it ends the names and labels that cdk8s makes up. */
const HASH_LENGTH = 8;
const ESCAPE = '\u0000';

/** Hides awkward keys from cdk8s while it serializes. */
const KEY_ESCAPER: IResolver = {
  resolve(context: ResolutionContext): void {
    const value: unknown = context.value;
    if (!isRecord(value) || !(Object.hasOwn(value, 'constructor') || Object.hasOwn(value, '__proto__'))) return;
    const escaped = (key: string): string => (AWKWARD_KEYS.includes(key) ? ESCAPE + key : key);
    context.replaceValue(Object.fromEntries(Object.entries(value).map(([key, each]) => [escaped(key), each])));
  },
};

/**
 * A copy with the awkward keys back in. It is worth making even without any: cdk8s builds maps in a way that gives each
 * a hidden class of its own on Node 20, which takes more memory than the map.
 */
function unescaped(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unescaped);
  if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const child = unescaped(value[key]);
    const original = key[0] === ESCAPE && AWKWARD_KEYS.includes(key.slice(1)) ? key.slice(1) : key;
    if (original !== '__proto__') copy[original] = child;
    else Object.defineProperty(copy, original, { value: child, enumerable: true, writable: true, configurable: true });
  }
  return copy;
}

/**
 * The scope that a generator adds its constructs to. Each run has an App of its own, which is never asked to
 * synthesize: that takes quadratic time in the number of charts, and writes files.
 */
export class RunChart {
  private idsByHash?: Map<string, string>;
  readonly scope: Construct;

  /** cdk8s derives the names that a generator leaves open from `id`. */
  constructor(id: string, namespace: string | undefined, renderer: Renderer | undefined) {
    const app = new App({ resolvers: [KEY_ESCAPER], outdir: '', recordConstructMetadata: false });
    app.node.setContext(KNOWS_TARGETS, true);
    app.node.setContext(RENDERER, renderer);
    this.scope = new Chart(app, id, { namespace });
  }

  contents(): ChartContents {
    const constructs = this.scope.node.root.node.findAll();
    const apiObjects = constructs.filter((construct) => construct instanceof ApiObject);
    checkCount(apiObjects.length);
    const problems = constructs.flatMap(({ node }) => node.validate().map((problem) => `${node.path}: ${problem}`));
    if (problems.length > 0) throw new DeriveError(problems.join('; '));

    const contents: ChartContents = {
      objects: [],
      patches: [],
      metadataPatches: [],
      ignored: constructs.flatMap(ignoredDependencies),
    };
    for (const construct of apiObjects) {
      const patch = patchIn(construct);
      if (!patch) {
        for (const object of this.objectsOf(construct)) contents.objects.push(object);
        continue;
      }
      if (targetClusterOf(construct) !== undefined) {
        throw new InvalidOutput(`${construct.node.path} is a patch, which cannot reach a target cluster; move it out`);
      }
      if (isEdited(construct)) {
        const remedy =
          'metadataPatch' in patch
            ? 'put all of its keys in its props'
            : 'construct a patch for each finalizer or owner';
        throw new InvalidOutput(`${construct.node.path} is edited; ${remedy}`);
      }
      if ('metadataPatch' in patch) contents.metadataPatches.push(patch.metadataPatch);
      else contents.patches.push(patch.patch);
    }
    checkCount(contents.objects.length);
    const objects = contents.objects.map(({ object }) => object);
    contents.ignored.push(...neededHooks(constructs.flatMap(leftOutOf), objects));
    return contents;
  }

  get hasHelmChart(): boolean {
    return this.scope.node.findAll().some((construct) => construct instanceof Helm);
  }

  /** The objects in one construct, without its patches. */
  objectsIn(construct: Construct): Constructed[] {
    const apiObjects = construct.node.findAll().filter((each) => each instanceof ApiObject);
    return apiObjects.flatMap((each) => (patchIn(each) ? [] : this.objectsOf(each)));
  }

  /** Notes the label by which an object selects, if this chart made it up. One that was copied is meant to be equal. */
  withAddress(emitted: Emitted): Emitted {
    const label = addressOf(emitted.object);
    if (label === undefined) return emitted;
    this.idsByHash ??= new Map(
      this.scope.node.root.node.findAll().map(({ node }) => [node.addr.slice(0, HASH_LENGTH), node.id]),
    );
    const construct = this.idsByHash.get(label.slice(-HASH_LENGTH));
    return construct === undefined ? emitted : { ...emitted, address: { label, construct } };
  }

  private objectsOf(construct: ApiObject): Constructed[] {
    const [cluster, isRetained] = [targetClusterOf(construct), isUnderRetained(construct)];
    const objects = unwrapLists(unescaped(construct.toJson())).map((object) => {
      const isTyped = isRecord(object) && typeof object.apiVersion === 'string' && typeof object.kind === 'string';
      if (isTyped && isRecord(object.metadata)) return { object: object as unknown as KubeObject, cluster, isRetained };
      throw new InvalidOutput(`${construct.node.path} holds an object with no apiVersion, kind or metadata; add them`);
    });
    return construct instanceof Included ? objects.flatMap((each) => asMember(each, construct)) : objects;
  }
}

/** A chart's tests are left out. */
function asMember(each: Constructed, { release: name, isFromCrds }: Included): Constructed[] {
  const [constructed, hook] = [each.object, hookOf(each.object)];
  if (hook && !isEverRun(hook)) return [];
  const release = { name, hook, isFromCrds, constructed };
  return [{ ...each, object: hook ? asOrdinary(constructed) : constructed, release }];
}

function checkCount(objects: number): void {
  if (objects <= MAX_OBJECTS_PER_TASK) return;
  throw new DeriveError(
    `${objects} objects are more than the ${MAX_OBJECTS_PER_TASK} that one run may emit; split the source into "parts"`,
  );
}

/** cdk8s orders one file by them. Here each object has its own file, and the applier chooses the order. */
function ignoredDependencies(construct: Construct): string[] {
  const kindOf = (each: Construct): string | undefined =>
    [each, each.node.defaultChild].find((one) => one instanceof ApiObject)?.kind;
  // cdk8s-plus adds this one itself, and both appliers create Services first.
  const isImplied = (on: Construct): boolean => kindOf(construct) === 'StatefulSet' && kindOf(on) === 'Service';
  return construct.node.dependencies
    .filter((on) => !isImplied(on))
    .map(
      (on) =>
        `${construct.node.path} depends on ${on.node.path}, but addDependency does not order what the applier does; ` +
        'return waiting(...) until the first object is live, or set a sync wave and list it in "applierKeys"',
    );
}

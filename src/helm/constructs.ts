// What cdk8s's `Helm` and `Include` hold when a hook constructs them.
import { ApiObject, Chart, type ApiObjectProps } from 'cdk8s';
import type { Construct } from 'constructs';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { targetClusterOf } from '../constructs/target-cluster';
import { isRecord } from '../json';
import type { KubeObject } from '../kube/objects';
import { objectsIn, renderedIn } from './documents';
import { hookOf } from './hooks';
import { keyOf, outputOf, recall, renderNow, type Command } from './program';
import { RENDERER, type Renderer } from './renderer';
import { template, type Template } from './template';

/** Stands for a null while cdk8s, which drops those, serializes. */
const NULL = '\u0000null';
const MAX_DOWNLOAD_BYTES = 10 * 1024 * 1024;

/** One object of a chart or a file. */
export class Included extends ApiObject {
  /** The one that it inherits takes any ApiObject. */
  static override [Symbol.hasInstance](value: unknown): value is Included {
    return ApiObject.isApiObject(value) && 'isFromCrds' in value;
  }

  constructor(
    scope: Construct,
    id: string,
    object: KubeObject,
    /** The path of its construct, and Helm's name for it. */
    readonly release: string,
    readonly isFromCrds = false,
  ) {
    super(scope, id, replacing(object, null, NULL) as ApiObjectProps);
  }

  override toJson(): unknown {
    return replacing(super.toJson(), NULL, null);
  }
}

/** The `Helm` or `Include` of which a construct is one object. */
export function releaseAround(construct: Construct): Construct | undefined {
  return construct instanceof Included ? construct.node.scope : undefined;
}

const NONE: readonly never[] = [];
const hooksLeftOut = new WeakMap<Construct, readonly KubeObject[]>();

/** The hooks that `--no-hooks` has removed from a `Helm`. */
export function leftOutOf(construct: Construct): readonly KubeObject[] {
  return hooksLeftOut.get(construct) ?? NONE;
}

/** `make` adds the construct to its scope, which a chart that fails leaves as it was. */
export function fillHelm(scope: Construct, id: string, command: Command, make: () => Construct): Construct {
  const renderer = scope.node.tryGetContext(RENDERER) as Renderer | undefined;
  const output = renderer
    ? template(command, {
        namespace: Chart.of(scope).namespace,
        capabilities: renderer.capabilitiesOf(targetClusterOf(scope)),
        run: (whole) => renderer.output(`${scope.node.path}/${id}`, whole),
      })
    : asGiven(command);
  const helm = make();
  hooksLeftOut.set(helm, output.leftOut);
  // cdk8s ends the command with the release and the chart.
  addObjects(helm, output, command.args.at(-2));
  return helm;
}

export function fillInclude(include: Construct, url: string): void {
  addObjects(include, { rendered: objectsIn(textAt(url), url).map((object) => ({ object })) });
}

/** For an App of the hook's own making, of which nothing is known. */
function asGiven(command: Command): Template {
  const key = keyOf(command, 1);
  return { rendered: renderedIn(outputOf(recall(key) ?? renderNow(key, command))), leftOut: NONE };
}

function textAt(url: string): string {
  if (!/^https?:\/\//i.test(url)) return readFileSync(url, 'utf8');
  const download = createRequire(__filename).resolve('cdk8s/lib/_loadurl.mjs');
  return execFileSync(process.execPath, [download, url], { encoding: 'utf8', maxBuffer: MAX_DOWNLOAD_BYTES });
}

/** The ids are those that cdk8s gives. A chart may have a hook with the name of another object. */
function addObjects(scope: Construct, { rendered, namespace }: Omit<Template, 'leftOut'>, name?: string): void {
  const release = [scope.node.path, name].filter(Boolean).join('/');
  let unnamed = 0;
  for (const { object, isFromCrds } of rendered) {
    const { kind, metadata } = object;
    const id = [metadata.name ?? `object${unnamed++}`, kind.toLowerCase(), metadata.namespace]
      .filter(Boolean)
      .join('-');
    const events = scope.node.tryFindChild(id) ? (hookOf(object)?.events ?? []) : [];
    const placed = { ...object, metadata: { ...metadata, namespace: metadata.namespace || namespace } };
    new Included(scope, [id, ...events].join('-'), placed, release, isFromCrds);
  }
}

function replacing(value: unknown, old: unknown, fresh: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => replacing(item, old, fresh));
  if (!isRecord(value)) return value === old ? fresh : value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, replacing(each, old, fresh)]));
}

// The lookups of a generator, for a plain cdk8s app.
import type { ListQuery, Lookups } from '../api/context';
import { placedRef } from '../engine';
import { DeriveError } from '../errors';
import { compareText, deepFreeze } from '../json';
import { asKind, type KindClass, type ObjectOf } from '../kube/classes/kind-classes';
import { decoded, type Kind } from '../kube/kinds';
import { LARGE_INTEGER, largeIntegerIn, watchingLargeIntegers } from '../kube/checks/large-integers';
import { displayName, refKey, type KubeObject, type ObjectRef } from '../kube/objects';
import { labelMatcher } from '../kube/selectors';
import { ApiReader } from './api-reader';
import { FileReader } from './file-reader';
import type { Reader } from './reader';

/** Which cluster `LiveCluster.connect` reads. */
export interface LiveClusterOptions {
  /** @default as for kubectl: the files in KUBECONFIG, else ~/.kube/config, else the pod's ServiceAccount */
  readonly kubeconfig?: string;
  /** @default the current context */
  readonly context?: string;
}

/**
 * Reads a cluster from any cdk8s app. A read that fails throws, and never looks like absence. It only reads, needs no
 * declared kinds, and does not keep the process alive. Secrets come in clear, and `cdk8s synth` encrypts nothing.
 */
export class LiveCluster implements Lookups {
  private constructor(private readonly reader: Reader) {}

  /** Finds the cluster as kubectl does. Each lookup is then one request to the API server. */
  static async connect({ kubeconfig, context }: LiveClusterOptions = {}): Promise<LiveCluster> {
    return new LiveCluster(await ApiReader.connect({ kubeconfig, context }));
  }

  /** Reads files and folders of manifests in place of a cluster, as for a test. Throws if objects seem to be missing. */
  static fromFiles(...paths: readonly (string | readonly string[])[]): LiveCluster {
    return new LiveCluster(new FileReader(paths.flat()));
  }

  /** An object, frozen, or undefined. A namespaced kind needs `namespace`. */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined>;
  get<C extends KindClass>(kind: C, ref: ObjectRef): Promise<ObjectOf<C> | undefined>;
  async get(given: Kind | KindClass, ref: ObjectRef): Promise<KubeObject | undefined> {
    const kind = await this.reader.withScope(asKind(given));
    if ('cluster' in ref) throw new DeriveError('only a generator can read a target cluster; use defineChart');
    const object = await this.reader.get(kind, placedRef(kind, ref, undefined));
    return object && forApp(kind, object);
  }

  /** Sorted by namespace and name. A kind that is not installed has no objects. */
  list<T extends KubeObject>(kind: Kind<T>, query?: ListQuery): Promise<T[]>;
  list<C extends KindClass>(kind: C, query?: ListQuery): Promise<ObjectOf<C>[]>;
  async list(given: Kind | KindClass, { namespace, selector }: ListQuery = {}): Promise<KubeObject[]> {
    const kind = await this.reader.withScope(asKind(given));
    const where = (kind.scope === 'Namespaced' && namespace) || undefined;
    const objects = await this.reader.list(kind, where, labelMatcher(selector), selector);
    return objects
      .map((each) => forApp(kind, each))
      .sort((a, b) => compareText(refKey(a.metadata), refKey(b.metadata)));
  }
}

function forApp(kind: Kind, stored: KubeObject): KubeObject {
  const { object } = decoded(kind, stored);
  if (largeIntegerIn(object) === undefined) return deepFreeze(object);
  return watchingLargeIntegers(object, (field) => {
    throw new DeriveError(`${displayName(stored)}: ${field} ${LARGE_INTEGER}`);
  });
}

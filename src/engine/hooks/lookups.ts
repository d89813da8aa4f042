import { declaredKinds, mayTarget } from '../../api/define';
import type { ListQuery, Lookups } from '../../api/context';
import type { Generator } from '../../api/generator';
import { DeriveError } from '../../errors';
import { compareText, deepFreeze } from '../../json';
import { asKind, type KindClass } from '../../kube/classes/kind-classes';
import { decoded, scopeHint, type Kind } from '../../kube/kinds';
import { inCluster, isSecret, refKey, type KubeObject, type ObjectRef, type OutputRef } from '../../kube/objects';
import { redactAndShorten, rememberSecret, secretValues, type SecretValue } from '../../kube/secrets/redact';
import { labelMatcher } from '../../kube/selectors';
import type { Read } from '../dependencies';
import { looksOnlyAtHome } from '../scope/scope';
import type { CallRecord } from './hook-error';
import type { ObjectReader } from './store-reader';

const MAX_LOOKUPS = 200_000;

/**
 * A generator that starts two lookups never awaits the second if the first fails, and Node ends the process over a
 * rejection that nobody handles.
 */
export function mayBeDropped<T>(lookup: Promise<T>): Promise<T> {
  lookup.catch(() => undefined);
  return lookup;
}

/** The object that a lookup names. `home` is the namespace to use if it names none. */
export function placedRef(kind: Kind, ref: ObjectRef, home: string | undefined): ObjectRef {
  if (typeof ref?.name !== 'string') throw new DeriveError(`a lookup of a ${kind.kind} has no name; pass { name }`);
  const namespace = kind.scope === 'Cluster' ? undefined : ref.namespace || home;
  if (kind.scope === 'Cluster' || namespace) return { name: ref.name, namespace };
  const hint = kind.assumesScope ? `, or if it is cluster-scoped, ${scopeHint(kind)}` : '';
  throw new DeriveError(
    `${kind.kind} "${ref.name}" is namespaced and the source is not; pass { name, namespace }${hint}`,
  );
}

function byRefKey({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return a.namespace === b.namespace ? compareText(a.name, b.name) : compareText(refKey(a), refKey(b));
}

/** The `cluster` argument of a hook. It enforces what the generator declared, and records what is read. */
export class RecordedLookups implements Lookups, CallRecord {
  readonly reads: Read[] = [];
  /** The Secrets and Services that the hook has seen, whose contents must not end up in the wrong place. */
  readonly seen: KubeObject[] = [];
  readFailure?: Error;
  /** Called once the store has the answer, which it may first have had to read from outside the scope. */
  onAnswer?: (read: Read) => void;

  constructor(
    private readonly reader: ObjectReader,
    protected readonly generator: Generator,
    /** The source's namespace. */
    private readonly home: string | undefined,
  ) {}

  get secrets(): SecretValue[] {
    return secretValues(this.seen);
  }

  mask(message: string): string {
    return redactAndShorten(message, this.secrets);
  }

  get<T extends KubeObject>(kind: Kind<T> | KindClass, ref: OutputRef): Promise<T | undefined> {
    return mayBeDropped(this.one(kind, ref) as Promise<T | undefined>);
  }

  list<T extends KubeObject>(kind: Kind<T> | KindClass, query?: ListQuery): Promise<T[]> {
    return mayBeDropped(this.all(kind, query) as Promise<T[]>);
  }

  private async one(given: Kind | KindClass, ref: OutputRef): Promise<KubeObject | undefined> {
    const kind = this.kindFor(given);
    const object = await this.find(kind, ref);
    return object && this.input(object, kind);
  }

  /** Looks an object up without handing it to the hook. */
  protected async find(kind: Kind, ref: OutputRef): Promise<KubeObject | undefined> {
    const where = this.resolve(kind, ref);
    const reader = this.readerOf(kind, ref.cluster);
    const read = this.noteRead({ type: 'object', kindId: inCluster(ref.cluster, kind.id), key: refKey(where) });
    const object = await this.receive(reader.get(kind, where));
    this.onAnswer?.(read);
    return object;
  }

  private async all(given: Kind | KindClass, query: ListQuery = {}): Promise<KubeObject[]> {
    const { namespace: asked, selector, cluster } = query;
    const kind = this.kindFor(given);
    const namespace = (kind.scope === 'Namespaced' && asked) || undefined;
    this.checkAccess(kind, namespace);
    const matches = labelMatcher(selector);
    const reader = this.readerOf(kind, cluster);
    const read = this.noteRead({ type: 'list', kindId: inCluster(cluster, kind.id), namespace, selector, matches });
    const found = await this.recordingFailure(reader.list(kind, namespace, matches, selector));
    this.onAnswer?.(read);
    found.sort(byRefKey);
    return found.map((object) => this.input(this.see(object), kind));
  }

  /** Depends on what an earlier process looked up, as if it had been looked up here. */
  inherit(reads: readonly Read[]): void {
    this.reads.push(...reads);
    for (const read of reads) this.reader.follow?.(read);
  }

  /** An object as the hook gets it. */
  input(object: KubeObject, kind?: Kind): KubeObject {
    return kind?.decode ? deepFreeze(decoded(kind, object).object) : object;
  }

  /** A class has the scope that the generator declares for its kind. */
  protected kindFor(given: Kind | KindClass): Kind {
    const kind = asKind(given);
    const declared = kind.assumesScope && declaredKinds(this.generator).find(({ id }) => id === kind.id);
    return declared ? { ...kind, scope: declared.scope } : kind;
  }

  protected noteRead(read: Read): Read {
    if (this.reads.length >= MAX_LOOKUPS) {
      throw (this.readFailure = new DeriveError(`one run may make ${MAX_LOOKUPS} lookups; use "list", or "parts"`));
    }
    this.reads.push(read);
    return read;
  }

  /** Awaits an object that the hook is to see, and freezes it. */
  async receive(read: Promise<KubeObject | undefined>): Promise<KubeObject | undefined> {
    const object = await this.recordingFailure(read);
    return object && this.see(object);
  }

  async recordingFailure<T>(read: Promise<T>): Promise<T> {
    try {
      return await read;
    } catch (error) {
      this.readFailure = error as Error;
      throw error;
    }
  }

  /** The store has an empty table for any kind that is not watched, which must not pass for an answer. */
  private readerOf(kind: Kind, cluster: string | undefined): ObjectReader {
    const { generator, reader } = this;
    if (cluster === undefined) return reader;
    const refuse = (problem: string): never => {
      throw (this.readFailure = new DeriveError(
        `generator ${generator.name} reads ${kind.id} in the cluster ${cluster}, ${problem}`,
      ));
    };
    if (!mayTarget(generator, cluster)) refuse('which it does not declare; add that to "targetClusters"');
    if (![generator.reads, generator.creates].flat().some((each) => each?.id === kind.id))
      refuse('where only the kinds in "reads" and "creates" are watched; add it to "reads"');
    return reader.in?.(cluster) ?? refuse(`which is not read; set targetClusters.${cluster}.kubeconfig in the config`);
  }

  private see(object: KubeObject): KubeObject {
    if (object.kind === 'Secret' || object.kind === 'Service') this.seen.push(object);
    if (isSecret(object)) rememberSecret(object);
    return deepFreeze(object);
  }

  protected resolve(kind: Kind, ref: ObjectRef): ObjectRef {
    const placed = placedRef(kind, ref, this.home);
    this.checkAccess(kind, placed.namespace);
    return placed;
  }

  private checkAccess(kind: Kind, namespace: string | undefined): void {
    const { generator, home } = this;
    if (!declaredKinds(generator).some(({ id }) => id === kind.id)) {
      throw new DeriveError(`generator ${generator.name} reads ${kind.id} without declaring it; add it to "reads"`);
    }
    if (isSecret(kind) && home && namespace !== home && !generator.crossNamespace) {
      const where = namespace ? `namespace ${namespace}` : 'every namespace';
      throw new DeriveError(
        `generator ${generator.name} reads Secrets in ${where} for a source in ${home}; ` +
          `pass the source's namespace, or declare "crossNamespace: true"`,
      );
    }
    if (home && namespace !== home && looksOnlyAtHome(generator, kind)) {
      const where = namespace ? `namespace ${namespace}` : 'every namespace';
      throw new DeriveError(
        `generator ${generator.name} reads ${kind.id} in ${where} for a source in ${home}; ` +
          `pass the source's namespace, or add the kind to "readsElsewhere"`,
      );
    }
  }
}

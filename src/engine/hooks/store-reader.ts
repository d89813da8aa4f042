import { DeriveError } from '../../errors';
import { isDeclaredVersion, undeclaredVersion, versionNotServed, type Kind } from '../../kube/kinds';
import { isSecret, type KubeObject, type ObjectRef, type OutputRef } from '../../kube/objects';
import type { LabelMatcher, LabelSelector } from '../../kube/selectors';
import { sizeProblem } from '../../kube/checks/size';
import { FROM_FILES } from '../../output/records/marker';
import { extentOf, objectsRead, type Read } from '../dependencies';
import { inputOf, type Input } from '../input';

/** Where lookups get their answers. A read that fails throws. A Secret comes with its data. */
export interface ObjectReader {
  get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined>;
  /** In any order. Without a namespace, those of all namespaces. */
  list(
    kind: Kind,
    namespace: string | undefined,
    matches: LabelMatcher,
    selector?: LabelSelector,
  ): Promise<KubeObject[]>;
  /** The reader of a target cluster. Undefined if that is not read. */
  in?(cluster: string): ObjectReader | undefined;
  /** Sees to it that changes to the answer are noticed, without reading it. */
  follow?(read: Read): void;
}

/** Answers from the input's store, and fetches the Secrets, whose data is not kept there. */
export class StoreReader implements ObjectReader {
  constructor(private readonly input: Pick<Input, 'origin' | 'store' | 'secret' | 'widen' | 'targets'>) {}

  in(cluster: string): StoreReader | undefined {
    const target = this.input.targets?.get(cluster);
    return target && new StoreReader({ origin: cluster, store: target.store, secret: (ref) => target.secret(ref) });
  }

  async get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
    if (this.input.store.omits(kind.id, ref)) await this.input.widen?.(kind.id, ref);
    const object = this.input.store.viewOf(kind).get(kind.id, ref);
    return object && this.withData(this.inVersion(kind, object));
  }

  async list(
    kind: Kind,
    namespace: string | undefined,
    matches: LabelMatcher,
    selector?: LabelSelector,
  ): Promise<KubeObject[]> {
    if (this.input.store.omits(kind.id, { namespace })) await this.input.widen?.(kind.id, { namespace });
    const found = objectsRead(
      { type: 'list', kindId: kind.id, namespace, selector, matches },
      this.input.store.viewOf(kind),
    );
    for (const object of found) checkSize(this.inVersion(kind, object));
    if (!isSecret(kind)) return found;
    const objects = await Promise.all(found.map((object) => this.withData(object)));
    return objects.filter((object) => object !== undefined);
  }

  /** What cannot be read is not followed, and nothing waits for it. */
  follow(read: Read): void {
    if (read.type !== 'file') void this.input.widen?.(read.kindId, extentOf(read)).catch(() => undefined);
  }

  /** A Secret as it is now, even if its watch is behind. */
  currentSecret(ref: OutputRef): Promise<KubeObject | undefined> {
    return inputOf(this.input, ref.cluster).secret(ref);
  }

  /** Undefined for a Secret that has been deleted since it was listed. */
  async withData(object: KubeObject): Promise<KubeObject | undefined> {
    checkSize(object);
    return isSecret(object) ? this.input.secret(object.metadata) : object;
  }

  private inVersion(kind: Kind, object: KubeObject): KubeObject {
    if (isDeclaredVersion(kind, object)) return object;
    throw new DeriveError((this.input.origin === FROM_FILES ? undeclaredVersion : versionNotServed)(kind, object));
  }
}

function checkSize(object: KubeObject): void {
  const problem = sizeProblem(object);
  if (problem) throw new DeriveError(problem);
}

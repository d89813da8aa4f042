// Recognizes `kubectl delete --cascade=orphan`, after which the deleted object's dependents must stay in the cluster.
import { displayName, isTerminating, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import type { GeneratedFile } from '../../output/generated-files';
import { isHandedOver } from '../../output/leaving';
import type { Live } from './live';

/**
 * The objects that were seen with the finalizer `orphan`. It lasts only until the garbage collector has taken their
 * owner references off, which is often less than the time between two rounds. So they are remembered until no file
 * depends on them. A new process has missed them, and goes by the missing owner references instead.
 */
export class OrphanDeletions {
  private readonly byUid = new Map<string, KubeObject>();
  /** By display name, until another object takes the name. */
  private readonly byName = new Map<string, KubeObject>();
  private readonly needed = new Set<string | undefined>();

  constructor(private readonly live: Live) {
    if (live.isCluster) for (const object of live.everything()) this.note(object);
  }

  /** Returns whether the change is such a deletion. */
  noteChange({ after }: StoreChange): boolean {
    if (after && this.live.isCluster) this.note(after);
    return after !== undefined && isOrphaning(after);
  }

  has(uid: string): boolean {
    return this.byUid.has(uid);
  }

  /** Whether a file's owner or source was deleted that way, and the file does not show it yet. */
  covers({ object, provenance }: GeneratedFile): boolean {
    if (this.byUid.size === 0) return false;
    const source = isHandedOver(object) ? undefined : this.byName.get(provenance.source);
    const deleted = [source?.metadata, ...(object.metadata.ownerReferences ?? [])].filter(
      (each) => each?.uid !== undefined && this.has(each.uid),
    );
    for (const each of deleted) this.needed.add(each?.uid);
    return deleted.length > 0;
  }

  /** Forgets the deletions that are over, and that `covers` has not matched since the last call. */
  sweep(): void {
    for (const [uid, object] of this.byUid) {
      const now = this.live.of(object);
      if (this.needed.has(uid) || (typeof now !== 'string' && isOrphaning(now))) continue;
      this.byUid.delete(uid);
      if (this.byName.get(displayName(object)) === object) this.byName.delete(displayName(object));
    }
    this.needed.clear();
  }

  private note(object: KubeObject): void {
    const { uid } = object.metadata;
    if (uid !== undefined && isOrphaning(object)) {
      this.byUid.set(uid, object);
      this.byName.set(displayName(object), object);
    } else if (this.byName.size > 0 && !isTerminating(object)) {
      this.byName.delete(displayName(object));
    }
  }
}

function isOrphaning(object: KubeObject): boolean {
  return isTerminating(object) && Boolean(object.metadata.finalizers?.includes('orphan'));
}

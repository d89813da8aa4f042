// Tells how a source or an owner was deleted: for good, or with `--cascade=orphan`, after which its output must stay.
import { sourceKinds } from '../../api/define';
import type { Generator } from '../../api/generator';
import { DeriveError } from '../../errors';
import { displayName, groupKind, idOf, isTerminating, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import type { GeneratedFile } from '../../output/generated-files';
import { isHandedOver } from '../../output/leaving';
import { testimonyOf } from '../../output/witness';
import type { Live } from './live';

interface Deletion {
  readonly object: KubeObject;
  readonly isOrphaning: boolean;
  /** A witness told it, and that of another generator may know better. */
  readonly isHearsay: boolean;
}

/**
 * The finalizer `orphan` lasts only until the garbage collector has taken the owner references off, which is often less
 * than the time between two rounds. So deletions are remembered until no file depends on them. A new process has missed
 * them, and goes by the missing owner references instead. Where there are none to go by, data waits for approval.
 */
export class Deletions {
  private readonly byUid = new Map<string | undefined, Deletion>();
  /** By display name, until another object takes the name. */
  private readonly byName = new Map<string, Deletion>();
  private readonly needed = new Set<Deletion | undefined>();
  private readonly sourceKindIds: ReadonlySet<string>;

  constructor(
    private readonly live: Live,
    generators: readonly Generator[],
  ) {
    this.sourceKindIds = new Set(generators.flatMap(sourceKinds).map(({ id }) => id));
    for (const after of live.everything()) this.noteChange({ kindId: groupKind(after), after, isListed: true });
  }

  /** Returns whether the change is an orphan deletion. */
  noteChange({ kindId, before, after, cluster, isListed }: StoreChange): boolean {
    const object = after ?? before;
    if (!object || cluster || !this.live.isCluster) return false;
    if (after && !isTerminating(after)) {
      if (this.byName.size > 0) this.byName.delete(displayName(after));
      return false;
    }
    const { finalizers = [] } = after?.metadata ?? {};
    // A watch shows the finalizer `orphan` in the very event that begins the deletion.
    const isBeginning = before !== undefined && !isTerminating(before) && !isListed;
    const isMeant = this.sourceKindIds.has(kindId) && (isBeginning || finalizers.includes('foregroundDeletion'));
    if (isMeant || finalizers.includes('orphan')) this.note(object, finalizers.includes('orphan'));
    return finalizers.includes('orphan');
  }

  isOrphaning(uid: string): boolean {
    return this.byUid.get(uid)?.isOrphaning ?? false;
  }

  /** Whether a file's owner or source was deleted that way, and the file does not show it yet. */
  orphans({ object, provenance }: GeneratedFile): boolean {
    if (this.byUid.size === 0) return false;
    const source = isHandedOver(object) ? undefined : this.byName.get(provenance.source);
    const owners = (object.metadata.ownerReferences ?? []).map(({ uid }) => this.byUid.get(uid));
    const deletions = [source, ...owners].filter((each) => each?.isOrphaning);
    for (const each of deletions) this.needed.add(each);
    return deletions.length > 0;
  }

  /** Whether a source that is gone or going was meant to take its output along. Files show no deletion, so there it is assumed. */
  intentOf(source: string): 'seen' | 'assumed' | undefined {
    if (!this.live.isCluster) return 'assumed';
    const deletion = this.byName.get(source);
    this.needed.add(deletion);
    return deletion?.isOrphaning === false ? 'seen' : undefined;
  }

  /** Learns from its witness how a terminating source is being deleted, unless that was seen. Throws if it cannot be read. */
  async inspect(source: KubeObject, witness: KubeObject, since: string | undefined): Promise<void> {
    const { live } = this;
    if (this.byUid.get(source.metadata.uid)?.isHearsay === false || !live.isCluster) return;
    const seen = live.of(witness);
    if (seen === 'unknown') throw new DeriveError(live.whyUnknownOf(witness));
    if ((await live.input.isCurrent?.(idOf(witness))) === false || live.of(witness) !== seen)
      throw new Error(`the watch of ${displayName(witness)} is behind`);
    const testimony = testimonyOf(seen, source, since);
    if (testimony) this.note(source, testimony === 'orphaning', testimony === 'meant');
  }

  /**
   * Forgets the deletions that are over, and that no file has needed since the last call. An orphan deletion waits for a
   * round without changes, since a change may never be written, and the file that it replaces may still depend on it.
   */
  sweep(isQuiet: boolean): void {
    for (const [uid, deletion] of this.byUid) {
      const [name, now] = [displayName(deletion.object), this.live.of(deletion.object)];
      const isOver = typeof now === 'string' || now.metadata.uid !== uid;
      if (!isOver || this.needed.has(deletion) || (deletion.isOrphaning && !isQuiet)) continue;
      this.byUid.delete(uid);
      if (this.byName.get(name) === deletion) this.byName.delete(name);
    }
    this.needed.clear();
  }

  private note(object: KubeObject, isOrphaning: boolean, isHearsay = false): void {
    const deletion = { object, isHearsay, isOrphaning: isOrphaning || this.isOrphaning(String(object.metadata.uid)) };
    this.byUid.set(object.metadata.uid, deletion);
    this.byName.set(displayName(object), deletion);
  }
}

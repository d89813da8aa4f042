// What must hold whatever happens: of each commit, going by what its writer knew, and of the cluster itself.
import assert from 'node:assert';
import { displayName, groupKind, refKey } from '../../../src/kube/objects';
import { readControl } from '../../../src/output/records/control';
import { isHandedOver, isRetiring } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import type { Applier } from './applier';
import { hasFinalizer, isGoing, keyOf, ownersOf, type Cluster } from './cluster';
import { BUDGET, hasLetGo, PLANTED } from './generators';
import type { Repository } from './repository';
import type { View } from './view';

const WIDGET = 'Widget.example.com';
const HOUR_MS = 3_600_000;
const IN_CLEAR = new RegExp(`${PLANTED}|${btoa(PLANTED).slice(0, 24)}`);

export class Promises {
  /** The keys of other people's objects. */
  readonly strangers = new Set<string>();
  /**
   * The known limit: the keys whose file was removed while the writer saw no object, or a retiring one. The applier may
   * have been applying an earlier commit, and Argo CD does not prune the owned object that it makes from that.
   */
  readonly mayLinger = new Set<string>();
  /** How often each event that a promise is about has happened, to show that the histories reach it. */
  static readonly seen: Record<string, number> = {};
  /** The uids of the objects that an orphan deletion has left, until something gives them a new fate. */
  private readonly orphans = new Set<string>();
  /** Who last wrote each file, and the cluster's version at that time. */
  private readonly authors = new Map<string, { view: View; version: number }>();
  /** The texts that each writer failed to push. It knew what they were made from, whoever pushes them later. */
  private readonly unsent = new WeakMap<View, Set<string>>();
  /** The removals that nothing confirmed and nobody approved, by path. */
  private readonly spent = new Map<string, { generator: string; atMs: number }>();

  constructor(
    private readonly cluster: Cluster,
    private readonly repository: Repository,
    applier: Applier,
  ) {
    cluster.onOrphan = (object) => {
      const inGit = repository.head.objects.get(keyOf(object));
      // Git may have moved on before the deletion, to another source or to the object's removal.
      if (!inGit || ownersOf(inGit)[0]?.uid !== ownersOf(object)[0].uid) return;
      this.orphans.add(object.metadata.uid);
      count('orphaned');
    };
    cluster.onCollect = (object) => {
      assert(!this.orphans.has(object.metadata.uid), `the garbage collector deletes the orphan ${keyOf(object)}`);
      count('collected');
    };
    applier.onApply = (wanted, live) => {
      assert(!live || !this.strangers.has(live.metadata.uid), `the applier takes over ${keyOf(wanted)}`);
      // Either a source adopts the orphan, or the applier gives it a deleted owner again from a commit that is older.
      if (live && !isHandedOver(wanted) && this.orphans.delete(live.metadata.uid)) count('owned again');
    };
    applier.onPrune = (live, { deletable }) => {
      const home = cluster.objects.get(`Namespace/${live.metadata.namespace}`);
      if (home && isGoing(home)) return;
      assert(!this.orphans.has(live.metadata.uid), `the applier prunes the orphan ${keyOf(live)}`);
      assert(deletable.has(keyOf(live)), `the applier prunes ${keyOf(live)}, which was to stay`);
      count('pruned');
    };
  }

  /** Checks a plan that is about to be committed, and returns the commit's `deletable`. */
  async check(plan, view: View): Promise<Set<string>> {
    const { repository } = this;
    const deletable = new Set(repository.head.deletable);
    if (plan.held.length > 0) count('held');
    for (const { path, action } of plan.changes)
      if (action !== 'removed' && action !== 'retiring') this.spent.delete(path);
    // An approval starts the budget afresh, also when a revert takes the place of the approved removal.
    if (plan.changes.some(({ reverts }) => reverts))
      for (const [path, { generator }] of this.spent) if (isApproved(plan, generator)) this.spent.delete(path);
    for (const change of plan.changes) {
      const { path, text, action } = change;
      assert(!IN_CLEAR.test(text ?? ''), `${path} has a Secret in clear`);
      assert(!path.includes('note'), `${path} is somebody else's`);
      if (action === 'recorded') continue;
      const [before, after] = [await repository.open(path), text && (await repository.open(path, text))];
      if (change.reverts) {
        this.checkRevert(before, after, deletable);
      } else if (!after || isRetiring(after)) {
        if (this.checkRemoval(change, before, plan, view)) deletable.add(keyOf(before));
      } else {
        deletable.delete(keyOf(after));
        if (isHandedOver(after)) count('handed over');
        else this.checkWrite(before, after);
      }
      this.authors.set(path, { view, version: view.version });
    }
    return deletable;
  }

  noteFailedPush({ changes }, view: View): void {
    this.unsent.set(view, new Set([...(this.unsent.get(view) ?? []), ...changes.map(({ text }) => text)]));
  }

  /** A source's changes go together, so git never has an object without the one that it uses. */
  checkHead(): void {
    const { objects } = this.repository.head;
    for (const user of objects.values()) {
      const owner = user.data?.uses && this.cluster.withUid(ownersOf(user)[0]?.uid);
      if (!owner || isGoing(owner)) continue;
      const used = objects.get(`ConfigMap/${user.metadata.namespace}/${user.data.uses}`);
      assert(used && !isRetiring(used), `${keyOf(user)} uses ${user.data.uses}, which is removed`);
    }
  }

  /** Going back deletes nothing that is live. */
  private checkRevert(before, after, deletable: Set<string>): void {
    count('reverted');
    const key = keyOf(after ?? before);
    const live = this.cluster.objects.get(key);
    if (after && !isRetiring(after)) return void deletable.delete(key);
    assert(after || !live || !provenanceOf(live), `${key} is live, and a revert removes it`);
    // The applier may still create it from an earlier commit.
    deletable.add(key);
    this.mayLinger.add(key);
  }

  private checkWrite(before, after): void {
    assert(!this.isPaused(after), `${keyOf(after)} is written although it is paused`);
    assert(!this.cluster.strict || after.data?.value !== '2', `${keyOf(after)} does not fit its schema`);
    const [{ source, generator }, password] = [provenanceOf(after), after.data?.password];
    const earlier = before ?? this.cluster.objects.get(keyOf(after));
    const from = earlier && provenanceOf(earlier);
    if (!password || from?.source !== source || from.generator !== generator) return;
    assert(earlier.data.password === password, `${keyOf(after)} gets a new password`);
    count('password kept');
  }

  /** Returns whether the object is to be deleted. */
  private checkRemoval({ path, ownerless }, object, plan, view: View): boolean {
    const key = keyOf(object);
    const author = this.authors.get(path);
    const isOwn = author.view === view || this.unsent.get(view)?.has(this.repository.head.files.get(path));
    assert(isOwn || view.version >= author.version, `${key} is removed on a view older than git's`);
    const { namespace } = object.metadata;
    const seen = view.get(object.kind, refKey(object.metadata));
    if (!seen || isRetiring(seen)) this.mayLinger.add(key);
    const home = namespace && view.get('Namespace', namespace);
    if (namespace && view.canRead('Namespace') && (!home || isGoing(home))) return true;
    if (isRetiring(object)) return true;
    if (isHandedOver(object) && !ownerless) return false;

    const lostOwners = ownersOf(object).length > 0 && ownersOf(object).every((owner) => isLost(owner, object, view));
    if (ownerless) {
      assert(lostOwners, `${key} is removed as ownerless, and has an owner`);
      return true;
    }
    assert(!this.isPaused(object), `${key} is removed although it is paused`);
    const from = provenanceOf(object);
    const source = view.get(WIDGET, from.source.replace('Widget/', ''));
    const lives = source && !isGoing(source);
    assert(lostOwners || view.canRead(WIDGET), `${key} is removed while its source cannot be read`);
    assert(lostOwners || !lives || hasLetGo(source, object, from, view), `${key} is removed although it is wanted`);
    const isCarrier = namespace === 'cdk8s-derive';
    assert(lostOwners || isCarrier || !source || !hasFinalizer(source, 'orphan'), `${key} is removed, not orphaned`);
    // The source let go of it before the deletion, or was made again and does not want it.
    if (lives) this.orphans.delete(this.cluster.objects.get(key)?.metadata.uid);

    const approved = isApproved(plan, from.generator);
    assert(approved || !lives || object.kind !== 'Namespace', `${key} is removed without approval`);
    this.spend(path, from.generator, approved, plan.now.getTime());
    return true;
  }

  private spend(path: string, generator: string, approved: boolean, nowMs: number): void {
    count(approved ? 'approved' : 'unconfirmed');
    this.spent.set(path, { generator, atMs: nowMs });
    const recent = [...this.spent].filter(([, each]) => each.generator === generator && each.atMs + HOUR_MS > nowMs);
    if (approved) for (const [each] of recent) this.spent.delete(each);
    else assert(recent.length <= BUDGET, `${recent.length} objects of ${generator} are removed within an hour`);
  }

  private isPaused(object): boolean {
    const { source, generator } = provenanceOf(object);
    const names = [source, `generator/${generator}`, displayName(object)];
    return readControl(this.repository.head.files).paused.some(({ target }) => names.includes(target));
  }
}

function isApproved({ control }, generator: string): boolean {
  return control.approved.some((id) => id.startsWith(`${generator}-`));
}

function isLost(reference, { metadata: { namespace } }, view: View): boolean {
  const owner = view.get(groupKind(reference), refKey({ name: reference.name, namespace }));
  return view.canRead(groupKind(reference)) && (owner?.metadata.uid !== reference.uid || isGoing(owner));
}

function count(event: string): void {
  Promises.seen[event] = (Promises.seen[event] ?? 0) + 1;
}

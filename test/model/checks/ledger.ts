// Judges each change in each cluster, by what the sources have wanted since the object was last seen at rest.
import { isOffered, isUnsealed } from '../../../src/appliers/sealed-secrets';
import { sameJson } from '../../../src/json';
import { clusterOf, groupKind, inCluster, isTerminating } from '../../../src/kube/objects';
import { keptVersionOf } from '../../../src/output/kept-versions';
import { isHandedOver, isLeaving, isRetiring } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { readControl } from '../../../src/output/records/control';
import { keyOf } from '../../../src/testing/memory-cluster';
import { isStumbledOn } from '../delivery';
import { FINALIZER, isOurFinalizer, Widget } from '../generators';
import { backupOf, CONTENT, holdsData, keyOfWant, ROLE, type Want, type Wish } from '../wants';
import type { World } from '../world';

/**
 * An object that was once live, wanted and in git, with nothing older on its way. Whatever lags from then on, nobody
 * can have a reason to delete it or change it that its source has not given since.
 */
interface Account {
  readonly want: Want;
  readonly path: string;
  readonly generator: string;
  /** The key and the uid of its source. */
  readonly source: string;
  uid: string;
  /** Whether it has been wanted ever since, and whether some object in its role has. */
  isWanted: boolean;
  isNeeded: boolean;
  /** Whether it holds data, and neither an approval nor the deletion of its source has given that up. */
  isGuarded: boolean;
  /** Its source was deleted without it. */
  isLeft?: boolean;
  /** The contents that have been wanted since git and the cluster last agreed on one. */
  contents?: Set<string>;
  /** The kept values that it has had, by key. */
  readonly kept: Map<string, string>;
}

/** What all generators want for one source. */
interface Wishes {
  /** Whichever version of a roll-out it is on. */
  readonly sure: Map<string, Want & { generator: string }>;
  readonly possible: Want[];
  readonly stuck: Set<string>;
}

export class Ledger {
  readonly accounts = new Map<string, Account>();
  /**
   * The known limit: the objects whose file was removed while its writer saw no object, or a retiring one. The applier
   * may have been applying an earlier commit, and Argo CD does not prune the owned object that it makes from that.
   */
  readonly mayLinger = new Set<string>();
  /** The objects that no applier will prune, for a reason that nothing reports. `docs/contributing/model-test.md` has both. */
  readonly unprunable = new Set<string>();
  /** The sources of the objects that an orphan deletion has left, by uid, until something gives them a new fate. */
  private readonly orphans = new Map<string, string>();
  private wishes = new Map<string, Wishes>();
  private wishesFrom: unknown[] = [];
  private inputChanges = 0;
  /** The kept values of which the loss of one was approved, with no roll-out under way. */
  private readonly givenUp = new WeakSet<Account['kept']>();
  private isRestoring = false;
  /** The contents of the backups that have been live, each with its generator. */
  private readonly backups = new Set<string>();

  constructor(private readonly world: World) {
    for (const [name, cluster] of world.clusters)
      cluster.watchers.push((before, after) => this.judge(name, before, after));
  }

  /** Opens an account for each object that has come to rest. */
  update(): void {
    const { world } = this;
    const { repository, delivery, host, sidecars, sync } = world;
    this.follow();
    for (const [key, { kept, want }] of this.isRollingOut ? [] : this.accounts) {
      const data = world.live(key)?.data;
      const wanted = world.versions.length > 1 && !world.isRolledOut ? undefined : want.password;
      for (const name of kept.keys()) if (data && !data[name] && name !== wanted) kept.delete(name);
    }
    // Where nothing reports, a rotation that is committed counts as applied.
    for (const [key, { kept, want }] of this.accounts) {
      const copies = this.isSilent(want.cluster) ? [repository.head.entries.get(key)?.object, world.live(key)] : [];
      for (const name of kept.keys())
        if (new Set(copies.flatMap((each) => (each && keptVersionOf(each, name)) ?? [])).size > 1) kept.delete(name);
    }
    const { head } = repository;
    if (delivery.commit !== head || sync || !sidecars.every(({ view }) => view.isCurrent)) return;
    const proposed = new Set(host.open().flatMap((request) => host.changesOf(request).map(({ path }) => path)));
    const isApproving = readControl(head.files).approved.length > 0;
    for (const [source, { sure, possible }] of this.wishes) {
      const { uid, labels } = this.world.live(source).metadata;
      if (labels.scope || (world.unselected && isApproving)) continue;
      for (const [key, want] of sure) {
        const [entry, live] = [head.entries.get(key), this.world.live(key)];
        if (!entry || !live || proposed.has(entry.path) || !delivery.hasSynced(entry.path, head)) continue;
        if (!world.clusters.get(want.cluster).find(entry.manifest)) continue;
        if (entry.manifest.kind === 'Secret' && isUnsealed(live)) continue;
        if (![entry.object, live].every((each) => this.isSettled(each, source, want))) continue;
        const earlier = this.accounts.get(key)?.uid === uid ? this.accounts.get(key) : undefined;
        const content = contentOf(live);
        const contents = possible.filter((each) => keyOfWant(each) === key).map((each) => each.content);
        // A source that is refused in part goes back as a whole.
        const isWhole = [...sure].every(([each, other]) => {
          const object = world.live(each);
          return (
            other.generator !== want.generator ||
            (contentOf(object) === content && this.isSettled(object, source, other))
          );
        });
        const isAgreed = isWhole && content === contentOf(entry.object) && contents.includes(content);
        const kept = earlier?.kept ?? new Map();
        for (const name of ['password', 'password-new'])
          if (live.data?.[name] && live.data[name] === entry.object.data[name] && !kept.has(name))
            kept.set(name, live.data[name]);
        this.accounts.set(key, {
          ...{ want, path: entry.path, generator: want.generator, source, uid, isWanted: true, isNeeded: true, kept },
          isGuarded: holdsData(want) && (!isApproving || Boolean(earlier?.isGuarded)),
          contents: isAgreed ? new Set(contents) : earlier?.isWanted ? earlier.contents : undefined,
        });
      }
    }
  }

  /** Data and its kept values outlast a restore, and belong to the restored source from then on. */
  whileRestoring(restore: () => void): void {
    for (const [key, { want, source }] of this.accounts) {
      const manifest = this.world.delivery.commit?.entries.get(key)?.manifest;
      if (!holdsData(want) || !manifest || !this.wishes.has(source)) this.accounts.delete(key);
    }
    this.isRestoring = true;
    restore();
    this.isRestoring = false;
    for (const account of this.accounts.values()) account.uid = this.world.live(account.source).metadata.uid;
    this.follow();
  }

  isLiving({ source }: Account): boolean {
    return this.wishes.has(source);
  }

  /** An operator has approved changes to these files. */
  approve(paths: readonly string[]): void {
    for (const { path, key, manifest } of this.world.repository.head.entries.values())
      if (paths.includes(path) && !manifest.metadata.ownerReferences)
        this.orphans.delete(this.world.live(key)?.metadata.uid);
    for (const account of this.accounts.values()) {
      if (!paths.includes(account.path) || account.want.role === 'archive') continue;
      account.isGuarded = false;
      const mayReturn = this.wishes
        .get(account.source)
        ?.possible.some((each) => keyOfWant(each) === keyOfWant(account.want));
      if (mayReturn && this.world.sidecars[0].plan?.rollouts?.some(({ state }) => state !== 'complete')) continue;
      this.givenUp.add(account.kept);
      // Where nothing reports, a removal that is approved counts as applied.
      if (this.isSilent(account.want.cluster)) account.kept.clear();
    }
  }

  /** An operator has given up these files of sources that are outside the scope. Until then, they count as wanted. */
  disown(paths: readonly string[]): void {
    for (const [key, { path }] of this.accounts) if (paths.includes(path)) this.accounts.delete(key);
  }

  /** The head is a pin, which has other wishes than the sources for all that it has written. Data stays guarded. */
  notePin(): void {
    const { entries, parent } = this.world.repository.head;
    const written = [...entries.values()].filter((entry) => entry !== parent.entries.get(entry.key));
    for (const { key, object } of written) {
      const account = this.accounts.get(key);
      if (account) account.contents = undefined;
      // A value whose removal was approved returns as it was then.
      for (const name of account?.kept.keys() ?? [])
        if (!parent.entries.get(key)?.object.data?.[name]) account.kept.delete(name);
      if (!account || !isRetiring(object)) continue;
      const isHeir = ({ object: each }) =>
        sourceOf(each) === account.source &&
        clusterOf(each) === account.want.cluster &&
        each.metadata.annotations[ROLE] === account.want.role &&
        !isLeaving(each);
      account.isWanted = false;
      account.isNeeded &&= [...entries.values()].some(isHeir);
    }
  }

  /** Whether a policy refuses every update of a live object that a source no longer wants. */
  isRemovalRefused(source: string): boolean {
    return [...this.world.clusters].some(([name, cluster]) => {
      const isUnwanted = (object) =>
        sourceOf(object) === source && !this.wishes.get(source)?.sure.has(inCluster(name, keyOf(object)));
      const isRefused = (object) =>
        [object, this.world.repository.head.entries.get(inCluster(name, keyOf(object)))?.manifest].some(
          (each) => each && cluster.objectionTo(each),
        );
      return [...cluster.objects.values()].some((each) => isUnwanted(each) && isRefused(each));
    });
  }

  /** Of a target cluster that nothing reports on, nobody can tell what it has applied. */
  isSilent(cluster: string | undefined): boolean {
    return cluster === 'us' || (cluster === 'eu' && !this.world.has('verdicts') && !this.world.has('read targets'));
  }

  private get isRollingOut(): boolean {
    const { versions, isRolledOut, sidecars } = this.world;
    const { rollouts, changes } = sidecars[0].plan ?? {};
    const isComplete = rollouts?.[0]?.state === 'complete' && changes.length === 0;
    return versions.length > 1 && !isRolledOut && !isComplete;
  }

  private isSettled(object, source: string, { generator, cluster }): boolean {
    const isItsOwn = provenanceOf(object)?.generator === generator && sourceOf(object) === source;
    const hasOwners = (object.metadata.ownerReferences ?? []).every(({ uid }) => {
      const owner = this.world.clusters.get(cluster).withUid(uid);
      return typeof owner === 'object' && !isTerminating(owner) && !isRetiring(owner) && !isHandedOver(owner);
    });
    return isItsOwn && hasOwners && !isTerminating(object) && !isRetiring(object) && !isHandedOver(object);
  }

  /** Brings the accounts up to date with what the sources want now. */
  private follow(): void {
    const { world } = this;
    const from = [this.inputChanges, world.versions, world.isRolledOut];
    if (this.isRestoring || from.every((each, i) => each === this.wishesFrom[i])) return;
    this.wishesFrom = from;
    const isActive = (key: string) => world.live(key) && !isTerminating(world.live(key));
    const living = world
      .all('Widget')
      .filter((each) => !isTerminating(each) && isActive(`Namespace/${each.metadata.namespace}`));
    this.wishes = new Map(living.map((source) => [keyOf(source), joined(world.wishesFor(source))]));
    for (const [uid, source] of this.orphans) if (this.wishes.has(source)) this.orphans.delete(uid);

    for (const [key, account] of this.accounts) {
      const { want, generator } = account;
      const source = world.live(account.source)?.metadata.uid === account.uid ? world.live(account.source) : undefined;
      const wishes = source && this.wishes.get(account.source);
      const hasHome = want.cluster || !want.namespace || isActive(`Namespace/${want.namespace}`);
      // The known limit: outside the selector, only what the same generator still wants for a living source is held.
      const isLetGo =
        source?.metadata.labels.scope && (!account.isWanted || wishes?.sure.get(key)?.generator !== generator);
      if (isLetGo || !hasHome || (want.role === 'lent' && !isActive(`Service/${want.namespace}/needed`))) {
        this.accounts.delete(key);
      } else if (wishes) {
        for (const each of wishes.possible) if (keyOfWant(each) === key) account.contents?.add(each.content);
        // A source that has left one generator may be moving to the other.
        const heirs = ['first', 'second'].includes(generator) ? ['first', 'second'] : [generator];
        // A process whose watch lags may not know that a new part fails.
        const mayNotKnow =
          generator === 'fan-out' && (world.sync || world.sidecars.some(({ view }) => !view.isCurrent));
        if (heirs.some((each) => wishes.stuck.has(each)) && !mayNotKnow) continue;
        account.isWanted &&= wishes.sure.has(key);
        account.isNeeded &&= [...wishes.sure.values()].some(
          (each) => each.role === want.role && each.cluster === want.cluster,
        );
      } else if (want.role === 'archive' || account.isLeft) {
        account.isWanted = account.isNeeded = false;
        // A source of the same name has adopted it.
        if (account.isLeft && this.wishes.has(account.source)) account.isGuarded = false;
      } else if (source && this.awaitsBackup(source, account)) {
        account.contents = undefined;
      } else if (!source || !keepsWhileTerminating(source, account)) {
        this.letGo(key, account, source);
      } else if (!isTerminating(source)) {
        // Until the deletion of its namespace has reached it, a source still follows its generator.
        account.contents = undefined;
      }
    }
  }

  /** The source is gone or going, and no longer holds an object. */
  private letGo(key: string, account: Account, source): void {
    const isOrphaning = source?.metadata.finalizers?.includes('orphan');
    if (isOrphaning && account.isWanted) this.expectOrphan(key, account);
    const isSpared = isOrphaning ? holdsData(account.want) : source && this.isRetainedAtLast(source, key, account);
    // Once its file has gone, a Secret that cannot be read has no kept values to give.
    if (account.want.cluster === 'us' || (account.want.cluster && !this.world.euServer)) account.kept.clear();
    if (isSpared && account.isWanted) Object.assign(account, { isLeft: true, isWanted: false, isNeeded: false });
    else this.accounts.delete(key);
  }

  /** With `finalize`, the last spec counts, whether or not it has been synthesized. */
  private isRetainedAtLast(source, key: string, { generator }: Account): boolean {
    const wishes =
      source.metadata.finalizers?.includes(`cdk8s-derive/${generator}`) && this.world.wishesFor(source).get(generator);
    return (
      Boolean(wishes) && wishes.every(({ wants }) => wants.some((want) => want.isRetained && keyOfWant(want) === key))
    );
  }

  /** All output stays until the backup is there, in the foreground too. */
  private awaitsBackup(source, { generator }: Account): boolean {
    const { finalizers = [], namespace, labels } = source.metadata;
    const isHeld =
      finalizers.includes(`cdk8s-derive/${generator}`) && labels.by === generator && !finalizers.includes('orphan');
    return (
      isHeld &&
      !isTerminating(this.world.live(`Namespace/${namespace}`)) &&
      !this.backups.has(backupOf(source, generator).content + generator)
    );
  }

  /** Only the loss of an owner shows a later process that an object is an orphan. */
  private expectOrphan(key: string, { uid, source }: Account): void {
    for (const live of [this.world.live(key), this.world.live(key.replace('Secret/', 'SealedSecret.bitnami.com/'))])
      if (live?.metadata.ownerReferences?.some((owner) => owner.uid === uid))
        this.orphans.set(live.metadata.uid, source);
  }

  private judge(cluster: string | undefined, before, after): void {
    const { world } = this;
    const object = before ?? after;
    const key = inCluster(cluster, keyOf(object));
    if (object.kind === 'Widget' || object.kind === 'Service') this.checkInput(key, before, after);
    if (
      ['Widget', 'Service', 'Namespace'].includes(object.kind) &&
      !cluster &&
      !sameJson(inputOf(before), inputOf(after))
    ) {
      // What a source wants once it is being deleted is nobody's concern.
      const isEdited = before && after && !this.wishes.has(key) && !sameJson(before.spec, after.spec);
      for (const [each, { source }] of this.accounts) if (isEdited && source === key) this.accounts.delete(each);
      this.inputChanges++;
      this.follow();
    }
    if (after?.metadata.annotations?.[ROLE] === 'backup') {
      this.backups.add(contentOf(after) + provenanceOf(after).generator);
      this.inputChanges++;
      this.follow();
    }
    this.noteUnprunable(cluster, key, before, after);
    if (!before) return;
    const account = this.accounts.get(key);
    const goes = !isTerminating(before) && (!after || isTerminating(after));
    if (goes) this.accounts.delete(key);
    if (
      world.actor === 'user' ||
      (!cluster && isTerminating(world.live(`Namespace/${object.metadata.namespace}`) ?? before))
    )
      return;

    if (before.metadata.labels?.stranger)
      world.report("somebody else's is touched", `the ${world.actor} changes ${key}`);
    const uid = inCluster(cluster, before.metadata.uid);
    if (goes && this.orphans.has(uid)) {
      world.report('an orphan is deleted', `the ${world.actor} deletes ${key}`);
    }
    // The known limit: the applier gives an orphan its deleted owner again, from a commit that is older.
    if (world.actor === 'applier' && after && !isHandedOver(after)) this.orphans.delete(uid);
    if (account && goes) this.checkDeletion(key, account, before);
    else if (account && after) this.checkUpdate(key, account, before, after);
  }

  private noteUnprunable(cluster: string | undefined, key: string, before, after): void {
    const { world, unprunable } = this;
    const mayFailLater = world.has('flux') && world.has('policies') && !world.has('verdicts');
    if (!before && after.kind === 'Namespace' && world.actor === 'applier' && mayFailLater) unprunable.add(key);
    const isStale = () => !world.euServer && !isOffered(world.repository.head.entries.get(key)?.object ?? after);
    if (cluster && after?.kind === 'Secret' && (this.isSilent(cluster) || isStale()))
      unprunable[isOffered(after) && !isUnsealed(after) ? 'add' : 'delete'](key);
    const secret = key.replace('SealedSecret.bitnami.com', 'Secret');
    if (cluster && !after && secret !== key && world.live(secret) && isOffered(world.live(secret)))
      unprunable.add(secret);
  }

  /** The sidecar may write a source's status and our finalizer, and a patch's label. Nobody else of ours may touch them. */
  private checkInput(key: string, before, after): void {
    const { actor } = this.world;
    if (actor === 'user' || actor === 'collector') return;
    const theirs = (object) => ({
      ...inputOf(object),
      finalizers: object?.metadata.finalizers?.filter((name) => !isOurFinalizer(name)) ?? [],
    });
    const isRelease = before && !after && isTerminating(before) && before.metadata.finalizers.every(isOurFinalizer);
    if (actor !== 'sidecar' || !(isRelease || sameJson(theirs(before), theirs(after))))
      this.world.report('a source is damaged', `the ${actor} changes ${key}`);
  }

  private checkDeletion(key: string, account: Account, object): void {
    const { world } = this;
    const { want, isWanted, isNeeded, isGuarded } = account;
    if (isWanted) return world.report('a wanted object is deleted', `the ${world.actor} deletes ${key}`);
    if (isGuarded) return world.report('data is deleted unasked', `the ${world.actor} deletes ${key}`);
    if (!isNeeded || this.isSilent(want.cluster)) return;
    const siblings = [...world.clusters.get(want.cluster).objects.values()].filter(
      (each) =>
        !isTerminating(each) &&
        groupKind(each) === groupKind(object) &&
        provenanceOf(each)?.source === provenanceOf(object)?.source,
    );
    const user = siblings.find((each) => each['data']?.uses === want.name);
    const userKey = user && inCluster(want.cluster, keyOf(user));
    if (this.accounts.get(userKey)?.isWanted) {
      world.report('broken before made', `${key} is deleted while ${userKey} uses it`);
    } else if (!siblings.some(({ metadata }) => metadata.annotations[ROLE] === want.role)) {
      world.report('broken before made', `${key} is deleted, and nothing has taken its place yet`);
    }
  }

  private checkUpdate(key: string, account: Account, before, after): void {
    const { world } = this;
    const { isWanted, contents, kept } = account;
    const [was, is] = [contentOf(before), contentOf(after)];
    const isPassedOn = provenanceOf(after)?.source !== provenanceOf(before)?.source;
    if (isPassedOn && !this.isLiving(account)) return void this.accounts.delete(key);
    if (isWanted && contents && was !== is && !contents.has(is)) {
      world.report('an object goes back to an old version', `${key} goes from "${was}" to "${is}"`);
      contents.add(is);
    }
    if (isPassedOn) return void this.accounts.delete(key);
    for (const name of kept.keys()) {
      // Its removal was meant, and has been applied. A roll-out may yet go back.
      if (!after.data?.[name] && (this.givenUp.delete(kept) || (!account.isGuarded && !this.isRollingOut)))
        kept.delete(name);
      // A rotation makes a new value, once.
      const [was, is] = [before, after].map((each) => keptVersionOf(each, name));
      if (was !== is && is) kept.set(name, after.data?.[name]);
      if (was && is && was !== is && before.data?.[name] === after.data?.[name])
        world.report('a kept value is not rotated', `${name} of ${key} stays`);
      if (!after.data?.[name] || after.data[name] === kept.get(name)) continue;
      // Where only the applier tells, nothing shows that a key has outlasted its approved removal.
      if (!(account.want.cluster && !world.euServer && this.givenUp.has(kept)))
        world.report('a kept value changes', `${name} of ${key} is made anew`);
      kept.set(name, after.data[name]);
    }
  }
}

/** The key of the source that an object was derived from. */
export function sourceOf(object): string | undefined {
  return sourceKey(provenanceOf(object)?.source);
}

export function sourceKey(name: string | undefined): string | undefined {
  return name?.replace('Widget/', `${Widget.id}/`);
}

/** Whether a policy refuses this content in an object of this role. */
export function isRefused(world: World, cluster: string | undefined, role: string, content: string): boolean {
  const metadata = { name: 'any', annotations: { [ROLE]: role, [CONTENT]: content } };
  if (world.has('unnamed failures') && isStumbledOn({ metadata })) return true;
  return world.clusters.get(cluster).objectionTo({ apiVersion: 'v1', kind: 'ConfigMap', metadata }) !== undefined;
}

export function contentOf(object): string | undefined {
  return object?.metadata.annotations?.[CONTENT];
}

/**
 * Any finalizer keeps a source's data, and ours all of its output. But in the foreground the garbage collector takes
 * what has an owner, an orphan is handed over, and all goes once `finalize` is done.
 */
function keepsWhileTerminating({ metadata: { finalizers = [] } }, { want, generator }: Account): boolean {
  if (finalizers.includes(`cdk8s-derive/${generator}`)) return false;
  const isHeld = finalizers.includes(FINALIZER) || (finalizers.length > 0 && holdsData(want));
  const isUnowned = holdsData(want) || generator === 'keeper';
  return isHeld && !finalizers.includes('orphan') && (isUnowned || !finalizers.includes('foregroundDeletion'));
}

function inputOf(object) {
  const { uid, labels, deletionTimestamp, finalizers } = object?.metadata ?? {};
  return {
    uid,
    by: labels?.by,
    scope: labels?.scope,
    on: labels?.on,
    deletionTimestamp,
    finalizers,
    spec: object?.spec,
  };
}

function joined(byGenerator: ReadonlyMap<string, readonly Wish[]>): Wishes {
  const all: Wishes = { sure: new Map(), possible: [], stuck: new Set() };
  for (const [generator, wishes] of byGenerator) {
    const sound = wishes.filter(({ isStuck }) => !isStuck);
    all.possible.push(...wishes.flatMap(({ wants }) => wants));
    if (sound.length === 0) all.stuck.add(generator);
    for (const want of sound[0]?.wants ?? []) {
      const key = keyOfWant(want);
      if (sound.every(({ wants }) => wants.some((each) => keyOfWant(each) === key)))
        all.sure.set(key, { ...want, generator });
    }
  }
  return all;
}

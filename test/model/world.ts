// One install with all that is around it, and a method for each step of a history.
import { SealedSecret } from '../../src/appliers/sealed-secrets';
import { resume } from '../../src/control/pause';
import { pin } from '../../src/control/pin/pin';
import { ConfigMap, Namespace, ownedBy, PersistentVolumeClaim, Secret, Service } from '../../src/index';
import { isTerminating } from '../../src/kube/objects';
import { mergePatched } from '../../src/kube/patches/merge-patch';
import { CONTROL_FILE } from '../../src/output/layout';
import { controlText, readControl } from '../../src/output/records/control';
import { allShards } from '../../src/output/shards';
import { collectGarbage } from '../../src/testing/garbage-collector';
import { MemoryCluster, type Cascade } from '../../src/testing/memory-cluster';
import type { Json } from '../support/api-client';
import { Ledger } from './checks/ledger';
import { checkPin } from './checks/pins';
import { RemovalBudget } from './checks/plans';
import { settle } from './checks/rest';
import { checkStatuses } from './checks/statuses';
import { runControllers } from './controllers';
import { Coverage } from './coverage';
import { Delivery } from './delivery';
import type { Feature, Features } from './features';
import { FINALIZER, Widget } from './generators';
import { GitHost } from './git-host';
import { Repository } from './repository';
import { Server } from './view';
import type { Problem, Violation } from './violations';
import {
  chosenBy,
  CONTENT,
  FIRST_VERSION,
  ROLE,
  TARGETS,
  wishesFor,
  type Spec,
  type Version,
  type Wish,
} from './wants';
import { Writer, type Push } from './writer';

export const THEIRS = 'example.com/somebody-else';
const KINDS = [Widget, Service, ConfigMap, Secret, SealedSecret, Namespace, PersistentVolumeClaim];

const NOTHING_TO_PIN = /is ambiguous|no object or source|had no output|has been deleted|already on its way out/;

/** Who is changing a cluster. */
export type Actor = 'user' | 'sidecar' | 'applier' | 'collector' | 'controller';

export class World {
  now = new Date('2030-01-01T00:00:00Z');
  actor: Actor = 'user';
  readonly violations: Violation[] = [];
  /** The hub's is under undefined. */
  readonly clusters = new Map<string | undefined, MemoryCluster>();
  readonly hub: MemoryCluster;
  readonly server: Server;
  /** Set where the sidecars read that cluster. */
  readonly euServer?: Server;
  readonly repository: Repository;
  readonly host: GitHost;
  readonly delivery: Delivery;
  readonly ledger: Ledger;
  readonly coverage: Coverage;
  /** The version of the generator `first`, or the two of its roll-out. */
  versions: readonly Version[] = [FIRST_VERSION];
  /** Whether git says that the roll-out is complete. */
  isRolledOut = false;
  /** The uids of the sources that were deleted with `--cascade=orphan`. */
  readonly orphaning = new Set<string>();
  isSealed = false;
  /** The sources that `--selector` leaves out. It is unset while the writers have no such flag. */
  unselected?: Set<string>;
  passwords = 0;
  sidecars: Writer[] = [];
  /** A run of `sync` that has read git and the cluster, and has not pushed yet. */
  sync?: Writer;
  private readonly budget = new RemovalBudget(this);
  private readonly specs = new Map<string, Spec>();
  private lastEdit?: [string, Spec];
  private earlierVersion = FIRST_VERSION;
  private releases = 1;

  constructor(
    readonly features: Features,
    encryption,
  ) {
    for (const name of [undefined, ...(this.has('target clusters') ? TARGETS : [])]) {
      const cluster = new MemoryCluster(
        KINDS.map((kind) => ({ kind })),
        { now: () => this.now, collects: true },
      );
      this.clusters.set(name, cluster);
    }
    this.hub = this.clusters.get(undefined);
    for (const name of ['shop', 'bar', 'cdk8s-derive']) this.hub.apply(objectOf(Namespace, name));
    this.server = new Server(this.hub);
    if (this.has('read targets')) this.euServer = new Server(this.clusters.get('eu'));
    for (const name of this.euServer ? ['shop', 'bar'] : []) this.euServer.cluster.apply(objectOf(Namespace, name));
    this.repository = new Repository(encryption);
    this.host = new GitHost(this.repository);
    this.delivery = new Delivery(features, this.clusters);
    this.ledger = new Ledger(this);
    this.coverage = new Coverage(this);
    this.restart();
  }

  async take(name: string, ...args): Promise<void> {
    await this[name](...args);
    for (const { view } of this.sidecars) view.watch();
    this.ledger.update();
  }

  // What the checks ask.

  has(feature: Feature): boolean {
    return this.features.includes(feature);
  }

  report(problem: Problem, message: string): void {
    this.violations.push({ problem, message });
  }

  /** By a key that may name a target cluster. */
  live(key: string): Json {
    const [own, cluster] = key.split(':').reverse();
    return this.clusters.get(cluster).objects.get(own);
  }

  all(kind: string): Json[] {
    return [...this.hub.objects.values()].filter((each) => each.kind === kind);
  }

  /** What the generators want for a source, given the cluster as it really is. */
  wishesFor(source): Map<string, Wish[]> {
    const services = this.all('Service').filter(({ metadata }) => metadata.namespace === source.metadata.namespace);
    return wishesFor(source, services, this.features, this.isRolledOut ? this.versions.slice(1) : this.versions);
  }

  async commitPlan(plan, changes): Promise<void> {
    this.budget.spend(plan);
    await this.repository.push(changes);
  }

  // What users and other people's controllers do.

  put(ref: string, given): void {
    const spec = mergePatched({}, given) as Spec;
    const labels = {
      by: chosenBy(spec, this.features),
      ...(ref.endsWith('/a') && { tier: 'canary' }),
      ...(this.unselected?.has(ref) && { scope: 'other' }),
    };
    if (this.specs.has(ref)) this.lastEdit = [ref, this.specs.get(ref)];
    this.specs.set(ref, spec);
    this.create({ ...objectOf(Widget, ref, { labels }), spec });
  }

  /** A source that was deleted is made again. */
  edit(ref: string, patch): void {
    if (this.specs.has(ref)) this.put(ref, mergePatched(this.specs.get(ref), patch));
  }

  toggle(ref: string, item): void {
    const has = this.specs.get(ref)?.has ?? [];
    this.edit(ref, { has: has.includes(item) ? has.filter((each) => each !== item) : [...has, item] });
  }

  /** Takes one of its items away, and may change its value with that. */
  drop(ref: string, index: number, value?: string): void {
    const has = this.specs.get(ref)?.has ?? [];
    this.edit(ref, { has: has.toSpliced(index % has.length, 1), value: value ?? undefined });
  }

  undo(): void {
    if (this.lastEdit) this.put(...this.lastEdit);
  }

  delete(ref: string, cascade: Cascade = 'background', passes = 0): void {
    if (cascade === 'orphan') this.orphaning.add(this.hub.find(objectOf(Widget, ref))?.metadata.uid);
    this.hub.delete(objectOf(Widget, ref), cascade);
    for (let pass = 0; pass < passes; pass++) this.collect();
  }

  /** No process runs meanwhile. */
  deleteUnseen(ref: string, cascade: Cascade): void {
    this.delete(ref, cascade, 2);
    this.sync = undefined;
    this.restart();
  }

  /** The sources come back from a backup with new uids. The applier runs meanwhile, and no other process does. */
  restore(): void {
    const sources = this.all('Widget').filter((each) => !isTerminating(each) && !this.hub.objectionTo(each));
    this.ledger.whileRestoring(() => {
      for (const source of sources) {
        this.hub.patch(source, { metadata: { finalizers: null } });
        this.hub.delete(source);
      }
      this.apply();
      this.collect();
      for (const {
        metadata: { name, namespace, labels, finalizers },
        spec,
      } of sources)
        this.create({
          ...objectOf(Widget, `${namespace}/${name}`, {
            labels,
            finalizers: finalizers?.filter((each) => each !== FINALIZER),
          }),
          spec,
        });
    });
    this.sync = undefined;
    this.restart();
  }

  /** A source leaves the writers' `--selector`, or comes back. The first time, they are restarted with that flag. */
  toggleSelected(ref: string): void {
    const isFirst = !this.unselected;
    const unselected = (this.unselected ??= new Set());
    if (!unselected.delete(ref)) unselected.add(ref);
    const source = this.hub.find(objectOf(Widget, ref));
    if (source) this.hub.patch(source, { metadata: { labels: { scope: unselected.has(ref) ? 'other' : null } } });
    if (!isFirst) return;
    this.sync = undefined;
    this.restart();
  }

  toggleFinalizer(ref: string): void {
    const source = this.hub.find(objectOf(Widget, ref));
    const finalizers = source?.metadata.finalizers ?? [];
    if (source && (isTerminating(source) || finalizers.includes(THEIRS))) this.hub.release(source, [THEIRS]);
    else if (source) this.hub.patch(source, { metadata: { finalizers: [...finalizers, THEIRS] } });
  }

  putService(ref: string, on = 'no'): void {
    const service = objectOf(Service, ref, { labels: { on } });
    if (this.hub.find(service)) this.hub.patch(service, { metadata: { labels: { on } } });
    else this.create(service);
  }

  deleteService(ref: string, cascade: Cascade = 'background'): void {
    this.hub.delete(objectOf(Service, ref), cascade);
  }

  /** Another controller makes the Service `other` one more owner of a source's ConfigMap. */
  addOwner(ref: string): void {
    const [object, owner] = [this.hub.find(objectOf(ConfigMap, ref)), this.live(`Service/${ref.split('/')[0]}/other`)];
    if (!owner || object?.metadata.ownerReferences?.length !== 1) return;
    const ownerReferences = [...object.metadata.ownerReferences, { ...ownedBy(owner)[0], controller: false }];
    this.hub.patch(object, { metadata: { ownerReferences } });
  }

  /** Not where a file is on its way, or a writer cannot see it in time. It is the applier that would race with them. */
  addStranger(ref: string): void {
    const key = `ConfigMap/${ref}`;
    const isOnItsWay = [...this.repository.commits.values()].some(({ entries }) => entries.has(key));
    if (this.live(key) || isOnItsWay || this.sync || this.sidecars.some(({ view }) => view.lagging.size > 0)) return;
    this.create(objectOf(ConfigMap, ref, { labels: { stranger: 'yes' } }));
  }

  /** Somebody edits or deletes a source's ConfigMap by hand. */
  tamper(ref: string, how: 'edit' | 'delete'): void {
    const object = this.hub.find(objectOf(ConfigMap, ref));
    if (!object?.metadata.annotations?.[ROLE]) return;
    if (how === 'delete') this.hub.delete(object);
    else this.hub.patch(object, { data: { value: '1' }, metadata: { annotations: { [CONTENT]: '1 by hand' } } });
  }

  toggleNamespace(): void {
    const namespace = objectOf(Namespace, 'bar');
    if (this.hub.find(namespace)) this.hub.delete(namespace);
    else this.hub.apply(namespace);
  }

  toggleSchema(): void {
    this.server.isStrict = !this.server.isStrict;
  }

  /** From now on a cluster refuses the value 2, in objects of one role or of all. That includes those which are live. */
  policy(role: string, where = 'hub'): void {
    const refuses = ({ kind, metadata: { annotations = {} }, data }) => {
      const isUnsealed = kind === 'Secret' && annotations['cdk8s-derive/sealed'];
      if (isUnsealed || !annotations[CONTENT]?.startsWith('2') || ![annotations[ROLE], 'all'].includes(role))
        return undefined;
      return `${data?.key ? atob(data.key) : 2} is too much`;
    };
    if (!this.has('policies')) return;
    for (const name of where === 'all' ? ['hub', 'eu'] : [where])
      this.clusters.get(name === 'hub' ? undefined : name)?.policies.set('no 2', refuses);
  }

  /** From now on no applier may delete the objects of one role, or any. A SealedSecret may still give way to its Secret. */
  protect(role: string): void {
    const denies = ({ kind, metadata: { annotations = {} } }) =>
      kind !== 'SealedSecret' && annotations[ROLE] && [annotations[ROLE], 'all'].includes(role)
        ? 'it is protected'
        : undefined;
    for (const cluster of this.has('refused deletions') ? this.clusters.values() : []) cluster.deletionPolicy = denies;
  }

  /** An outage that does not look like one. */
  glitch(): void {
    this.delivery.isGlitching = this.has('unnamed failures');
  }

  // What goes wrong with reading.

  toggleReachable(): void {
    this.setReachable(!this.delivery.isEuReachable);
  }

  forbid(kind: string): void {
    this.server.forbiddenKinds.add(kind);
  }

  forbidNamespace(name: string): void {
    this.server.forbiddenNamespaces.add(name);
  }

  lag(kind: string): void {
    for (const { view } of this.sidecars) view.lagging.add(kind);
  }

  relist(kind: string): void {
    for (const { view } of this.sidecars) view.list([kind]);
  }

  heal(): void {
    this.server.forbiddenKinds.clear();
    this.server.forbiddenNamespaces.clear();
    this.setReachable(true);
    this.delivery.isGlitching = false;
    for (const { view } of this.sidecars) view.lagging.clear();
  }

  // What operators do.

  pause(target: string): Promise<void> {
    const pins = readControl(this.repository.head.files).paused.filter(({ pinnedTo }) => pinnedTo);
    return this.control({ paused: pins.some((each) => each.target === target) ? pins : [...pins, { target }] });
  }

  /** To the commit that is `back` before the head. It may find nothing there to pin. */
  async pin(target: string, back: number): Promise<void> {
    const { repository, hub } = this;
    let past = repository.head;
    for (let i = 0; i < back && past.parent?.entries.size > 0; i++) past = past.parent;
    const find = async (kind, ref) => hub.get(kind, ref);
    const setting = { ...this.sidecars[0].props, plaintextSecrets: false, find };
    const version = { commit: past.id, date: this.now.toISOString(), files: past.files };
    const edit = await pin(repository.head.files, version, { target }, setting).catch((error) => {
      if (!NOTHING_TO_PIN.test(error.message)) throw error;
    });
    if (!edit || edit.changes.length === 0) return;
    await repository.push(edit.changes);
    checkPin(this, edit.targets[0], past);
    this.ledger.notePin();
    this.coverage.notePin(target, edit.changes);
  }

  /** Ends the pause or the pin of one target, or all. */
  async resume(target?: string): Promise<void> {
    const { files } = this.repository.head;
    if (target && !readControl(files).paused.some((pause) => pause.target === target)) return;
    const { changes } = resume(files, this.sidecars[0].props.generators, { targets: target ? [target] : 'all' });
    if (changes.length > 0) await this.repository.push(changes);
  }

  /** All that the guard holds, and with `waves` the next step of a roll-out that has not stopped. */
  async approve(waves = false): Promise<void> {
    // To approve a second step is to vouch that the cluster has applied the first, so the operator looks there first.
    const isTrue = ({ why, changes }) =>
      !why.includes('must first have applied') ||
      changes.every(({ path }) => this.delivery.hasApplied(path, this.repository.head));
    const held = this.sidecars.flatMap(({ plan }) => plan?.held ?? []).filter(isTrue);
    const isPaused = readControl(this.repository.head.files).paused.some(({ target }) => target === 'generator/first');
    const rollouts =
      waves && !isPaused ? (this.sidecars[0].plan?.rollouts ?? []).filter(({ id, stopped }) => id && !stopped) : [];
    if (held.length + rollouts.length === 0) return;
    const changes = held.flatMap((set) => set.changes);
    const isUnselected = ({ why, changes: [{ provenance }] }) =>
      why.includes('--selector') || this.unselected?.has(provenance?.source.replace('Widget/', ''));
    this.ledger.approve(changes.map(({ path }) => path));
    this.ledger.disown(held.filter(isUnselected).flatMap((set) => set.changes.map(({ path }) => path)));
    await this.control({ approved: [...held, ...rollouts].map(({ id }) => id) });
  }

  /** An operator who is quick to approve. */
  async hurry(): Promise<void> {
    for (const index of this.sidecars.keys()) await this.round(index);
    await this.approve();
    for (const index of this.sidecars.keys()) await this.round(index);
  }

  wait(minutes: number): void {
    this.now = new Date(this.now.getTime() + minutes * 60_000);
  }

  async vandalize(): Promise<void> {
    const [path, text] = [...this.repository.head.files].find(([each]) => each.includes('/configmap.')) ?? [];
    if (path) await this.repository.push([{ path, text: `${text}# edited\n` }]);
  }

  release(version): void {
    if (this.has('bugs') || !version.bug) this.load([this.newVersion(version)]);
  }

  rollOut(version): void {
    if (this.has('roll-outs') && (this.has('bugs') || !version.bug))
      this.load([this.presentVersion, this.newVersion(version)]);
  }

  rollBack(): void {
    this.load([this.versions.length > 1 ? this.versions[0] : this.earlierVersion]);
  }

  /** Long enough for a wave of a roll-out to pass. */
  async soak(): Promise<void> {
    await this.turns(2);
    this.wait(2);
    await this.turn();
  }

  toggleSealing(): void {
    this.isSealed = this.has('sealing') && !this.isSealed;
    this.sync = undefined;
    this.restart();
  }

  // The writers, and the reviewers of their pull requests.

  restart(): void {
    const shards = this.has('shards') ? allShards(2) : [undefined];
    this.sidecars = shards.map((shard) => new Writer(this, true, shard));
  }

  async round(index = 0, push: Push = 'lands'): Promise<void> {
    const sidecar = this.sidecars[index % this.sidecars.length];
    sidecar.view.watch();
    await sidecar.round(push);
    if (!sidecar.plan) return;
    const [rollout] = sidecar.plan.rollouts ?? [];
    const isWritten = sidecar.plan.changes.length + sidecar.plan.held.length + this.host.open().length === 0;
    this.isRolledOut ||=
      rollout?.state === 'complete' && isWritten && !sidecar.requests?.reports.length && !sidecar.view.hasGaps;
    this.coverage.noteRound(sidecar);
    const isCurrent = sidecar.view.isCurrent;
    this.actor = 'sidecar';
    await sidecar.writeBack();
    this.actor = 'user';
    if (isCurrent) checkStatuses(this, sidecar);
  }

  startSync(): void {
    this.sync = new Writer(this, false);
  }

  async finishSync(): Promise<void> {
    await (this.sync ?? new Writer(this, false)).round();
    this.sync = undefined;
  }

  /** The open request of one kind, or all. */
  async merge(kind = ''): Promise<void> {
    for (const request of this.host.open(kind)) await this.host.merge(request);
  }

  decline(kind: string): void {
    for (const request of this.host.open(kind)) this.host.close(request, 'closed');
  }

  // The appliers and the clusters' controllers.

  fetch(): void {
    this.delivery.commit = this.repository.head;
  }

  apply(): void {
    this.as('applier', () => this.delivery.sync());
  }

  applyHalf(): void {
    this.as('applier', () => this.delivery.sync(true));
  }

  collect(): void {
    for (const cluster of this.clusters.values()) {
      this.as('collector', () => collectGarbage(cluster));
      this.as('controller', () => runControllers(cluster));
    }
  }

  /** Everybody takes one step, in order. */
  async turn(requests: 'merged' | 'unmerged' = 'merged'): Promise<void> {
    for (const index of this.sidecars.keys()) await this.round(index);
    if (requests === 'merged') await this.merge();
    if (this.delivery.isHalfway) this.apply();
    this.fetch();
    this.apply();
    this.collect();
  }

  async turns(count: number): Promise<void> {
    for (let turn = 0; turn < count; turn++) await this.take('turn');
  }

  /** Even with the faults still there, the commits must stop. */
  async settle(): Promise<void> {
    await settle(this, ({ repository }) => repository.head.id, 6);
  }

  private get presentVersion(): Version {
    return this.versions[this.isRolledOut ? 1 : 0];
  }

  private setReachable(isReachable: boolean): void {
    this.delivery.isEuReachable = isReachable;
    for (const { id } of KINDS) this.euServer?.forbiddenKinds[isReachable ? 'delete' : 'add'](id);
  }

  private newVersion(version): Version {
    return { id: `v${++this.releases}`, ...version };
  }

  /** A release replaces every process. */
  private load(versions: readonly Version[]): void {
    this.earlierVersion = this.presentVersion;
    [this.versions, this.isRolledOut, this.sync] = [versions, false, undefined];
    this.restart();
  }

  private create(object): void {
    if (!this.hub.objectionTo(object)) this.hub.apply(object);
  }

  private as(actor: Actor, work: () => unknown): void {
    this.actor = actor;
    work();
    this.actor = 'user';
  }

  private async control(fields): Promise<void> {
    const { files } = this.repository.head;
    const text = controlText({ ...readControl(files), ...fields });
    if (text !== files.get(CONTROL_FILE)) await this.repository.push([{ path: CONTROL_FILE, text }]);
  }
}

function objectOf({ apiVersion, kind }, ref: string, metadata = {}) {
  const [name, namespace] = ref.split('/').reverse();
  return { apiVersion, kind, metadata: { name, namespace, ...metadata } };
}

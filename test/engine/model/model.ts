// The whole loop, with a method for each step of a history: users, faults, two writers, an applier and the collector.
import assert from 'node:assert';
import { ownedBy } from '../../../src/index';
import { controlText, readControl } from '../../../src/output/records/control';
import { CONTROL_FILE } from '../../../src/output/layout';
import { isHandedOver } from '../../../src/output/leaving';
import { provenanceOf } from '../../../src/output/provenance';
import { reportOf } from '../../../src/report/report';
import { namespace as namespaceNamed, widget } from '../world';
import { Applier } from './applier';
import { Cluster, hasFinalizer, isGoing, keyOf, ownersOf } from './cluster';
import { FINALIZER } from './generators';
import { Promises } from './promises';
import { Repository } from './repository';
import { View } from './view';
import { Writer } from './writer';

const THEIRS = 'example.com/somebody-else';
const sourceKey = ({ namespace, name }) => `Widget.example.com/${namespace}/${name}`;

export class Model {
  private readonly cluster = new Cluster();
  private readonly repository: Repository;
  private readonly applier: Applier;
  private readonly promises: Promises;
  /** The kinds that no writer may read. */
  private readonly forbidden = new Set<string>();
  private sidecar: Writer;
  /** A run of `sync` that has read git and the cluster, and has not pushed yet. */
  private sync?: Writer;
  private readonly lastPut = new Map();
  private held = [];
  private now = new Date('2030-01-01T00:00:00Z');

  constructor(flavour, encryption) {
    for (const name of ['shop', 'bar', 'cdk8s-derive']) this.cluster.put(namespaceNamed(name));
    this.repository = new Repository(encryption);
    this.applier = new Applier(flavour, this.cluster);
    this.promises = new Promises(this.cluster, this.repository, this.applier);
    this.restart();
  }

  async take({ type, ...fields }): Promise<void> {
    await this[type](fields);
    this.sidecar.view.watch();
  }

  // What users and other controllers do.

  putSource({ namespace, name, by, ...spec }): void {
    const source = widget(name, spec, { namespace, labels: { by, mode: spec.mode } });
    this.lastPut.set(keyOf(source), source);
    this.cluster.put(source);
  }

  /** Makes a deleted source again as it was, or changes only the value of a living one. */
  putAgain(ref): void {
    const source = this.lastPut.get(sourceKey(ref));
    const value = this.cluster.objects.has(sourceKey(ref)) ? ref.value : source?.spec.value;
    if (source) this.cluster.put({ ...source, spec: { ...source.spec, value } });
  }

  deleteSource(source): void {
    this.cluster.delete(sourceKey(source), source.propagation);
    this.collect(source);
  }

  toggleFinalizer(ref): void {
    const source = this.cluster.objects.get(sourceKey(ref));
    if (source && (isGoing(source) || hasFinalizer(source, THEIRS))) this.cluster.release(source, THEIRS);
    else if (source) this.cluster.patch(source, { finalizers: [...(source.metadata.finalizers ?? []), THEIRS] });
  }

  putService({ namespace, name, on }): void {
    this.cluster.put({ apiVersion: 'v1', kind: 'Service', metadata: { namespace, name, labels: { on } } });
  }

  deleteService({ namespace, name, propagation }): void {
    this.cluster.delete(`Service/${namespace}/${name}`, propagation);
  }

  /** Another controller makes its Service one more owner of a derived object that has an owner. */
  addOwner({ namespace, target }): void {
    const { objects } = this.cluster;
    const [object, owner] = [
      objects.get(`ConfigMap/${namespace}/${target}`),
      objects.get(`Service/${namespace}/other`),
    ];
    if (!object || !owner || ownersOf(object).length !== 1) return;
    const ownerReferences = [...ownersOf(object), { ...ownedBy(owner)[0], controller: false }];
    this.cluster.patch(object, { ownerReferences });
  }

  /** Not where a file is on its way, or a writer cannot see it in time. It is the applier that would race with them. */
  addStranger({ namespace, target }): void {
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: target } };
    const key = keyOf(object);
    const isTaken = [this.cluster, this.repository.head, this.applier.commit].some((each) => each?.objects.has(key));
    if (isTaken || this.sync || this.sidecar.view.lagging.has('ConfigMap') || !this.cluster.put(object)) return;
    this.promises.strangers.add(this.cluster.objects.get(key).metadata.uid);
  }

  toggleNamespace(): void {
    if (this.cluster.objects.has('Namespace/bar')) this.cluster.delete('Namespace/bar');
    else this.cluster.put(namespaceNamed('bar'));
  }

  toggleSchema(): void {
    this.cluster.strict = !this.cluster.strict;
  }

  togglePolicy(): void {
    this.applier.policy = !this.applier.policy;
  }

  // What goes wrong with reading.

  forbid({ kind }): void {
    this.forbidden.add(kind);
  }

  lag({ kind }): void {
    this.sidecar.view.lagging.add(kind);
  }

  heal(): void {
    this.forbidden.clear();
    this.sidecar.view.lagging.clear();
  }

  relist({ kind }): void {
    this.sidecar.view.list([kind]);
  }

  // What operators do.

  pause({ target }): Promise<void> {
    return this.control({ paused: [{ target }] });
  }

  resume(): Promise<void> {
    return this.control({ paused: [] });
  }

  approve(): Promise<void> {
    return this.control({ approved: this.held.map(({ id }) => id) });
  }

  wait({ minutes }): void {
    this.now = new Date(this.now.getTime() + minutes * 60_000);
  }

  async vandalize(): Promise<void> {
    const [path, text] = [...this.repository.head.files].find(([each]) => each.includes('/configmap.')) ?? [];
    if (path) await this.repository.commit([{ path, text: `${text}# edited\n` }]);
  }

  // The writers.

  restart(): void {
    this.sidecar = this.newWriter();
  }

  async round({ push = undefined } = {}) {
    this.sidecar.poll();
    const plan = await this.sidecar.round(this.now, push);
    this.held = plan?.held ?? this.held;
    if (plan) this.writeBack(plan);
    return plan;
  }

  startSync(): void {
    this.sync = this.newWriter();
  }

  async finishSync(): Promise<void> {
    await (this.sync ?? this.newWriter()).round(this.now, 'lands', 'sync');
    this.sync = undefined;
  }

  // The applier and the garbage collector.

  fetch(): void {
    this.applier.commit = this.repository.head;
  }

  apply(): void {
    this.applier.apply();
  }

  prune(): void {
    this.applier.prune();
  }

  collect({ passes = 1 } = {}): void {
    for (let pass = 0; pass < passes; pass++) this.cluster.collect();
  }

  /** A round and a whole sync, with nothing in between. */
  async deliver() {
    const plan = await this.round();
    this.fetch();
    this.apply();
    this.prune();
    return plan;
  }

  /** With the faults gone, the loop comes to rest, with all of git in the cluster and nothing left behind. The policy
   * stays, so this also shows that what it refuses holds up nobody else.
   */
  async settle(): Promise<void> {
    const { cluster, repository } = this;
    this.heal();
    await this.resume();
    for (const object of [...cluster.objects.values()]) cluster.release(object, THEIRS);
    let plan;
    const isBusy = () => plan.changes.length + plan.held.length + this.applier.feedback.verdicts[0].refusals.length > 0;
    for (let rounds = 0, version; version !== cluster.events.length || isBusy();) {
      assert(++rounds < 30, 'the loop does not come to rest');
      version = cluster.events.length;
      if (this.held.length > 0) await this.approve();
      this.sidecar.view.watch();
      plan = await this.deliver();
      this.collect();
    }

    for (const [key, wanted] of repository.head.objects) {
      const live = cluster.objects.get(key);
      assert(live, `${key} never arrives`);
      const isOwner = ({ uid }) => ownersOf(live).some((owner) => owner.uid === uid);
      assert(ownersOf(wanted).every(isOwner), `${key} never gets its owner`);
    }
    for (const [key, object] of cluster.objects) {
      const isInUse =
        hasFinalizer(object, FINALIZER) && cluster.objects.has(`Service/${object.metadata.namespace}/needed`);
      assert(!isGoing(object) || isInUse, `${key} is never released`);
      if (!provenanceOf(object) || repository.head.objects.has(key)) continue;
      // It goes with an owner that somebody else added, or with one that waits for a finalizer.
      const awaitsOwner = ownersOf(object).some(({ name, uid }) => name === 'other' || isGoing(cluster.withUid(uid)));
      const lingers = ownersOf(object).length > 0 && this.promises.mayLinger.has(key);
      assert(isHandedOver(object) || awaitsOwner || lingers, `${key} is left behind`);
    }
    for (const { source, result } of await this.sidecar.engine.states(plan)) {
      assert(result.reason !== 'NotApplied', `${source.name}: ${result.message}`);
    }
    const fresh = await this.sidecar.freshPlan(repository.head.files, this.now);
    assert.equal(JSON.stringify(reportOf(plan, {})), JSON.stringify(reportOf(fresh, {})));
  }

  /** The sidecar's patches to sources: our finalizer goes on once its carrier is live, and comes off when released. */
  private writeBack({ decisions }): void {
    for (const { task, accepted } of decisions.values()) {
      const source = task.source.object && this.cluster.withUid(task.source.object.metadata.uid);
      if (!source) continue;
      const isCarried = accepted.some(({ role, key }) => role === 'carrier' && this.cluster.objects.has(key));
      if (task.run.releases?.length) this.cluster.release(source, FINALIZER);
      else if (isCarried && !isGoing(source) && !hasFinalizer(source, FINALIZER)) {
        this.cluster.patch(source, { finalizers: [...(source.metadata.finalizers ?? []), FINALIZER] });
      }
    }
  }

  private control(fields): Promise<void> {
    const text = controlText({ ...readControl(this.repository.head.files), ...fields });
    return this.repository.commit([{ path: CONTROL_FILE, text }]);
  }

  private newWriter(): Writer {
    return new Writer(new View(this.cluster, this.forbidden), this.repository, this.promises, this.applier);
  }
}

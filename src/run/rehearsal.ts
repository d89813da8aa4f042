// Repeats a round, each time with the output laid over the input as if it had been applied, until that changes nothing.
// Every round plans against the same files, so the last one has all the changes, and the guard judges them together.
import { sourceKinds } from '../api/define';
import { withoutTracking } from '../appliers/evidence';
import type { Options } from '../config/resolve';
import {
  targetWatchSpecsOf,
  watchSpecsOf,
  type Engine,
  type Input,
  type Round,
  type RoundOptions,
  type TargetInput,
  type Task,
  type WatchSpec,
} from '../engine';
import { DeriveError } from '../errors';
import { LayeredInput } from '../files/layered-input';
import type { Given } from '../files/object-input';
import { asJson, sameJson } from '../json';
import { asStored } from '../kube/as-stored';
import { Namespace } from '../kube/core';
import type { Schema } from '../kube/kinds';
import { asAdmitted, asManifest, lastManifestOf, mergedInto } from '../kube/live/applying';
import {
  displayName,
  groupKind,
  idKey,
  idOf,
  inCluster,
  isSecret,
  refKey,
  storedKindOf,
  type KubeObject,
  type ObjectId,
} from '../kube/objects';
import { mergePatched } from '../kube/patches/merge-patch';
import { additionsTo } from '../kube/patches/patches';
import { schemaIn } from '../kube/schema/crds';
import type { ObjectStore } from '../kube/store';
import { listed } from '../listing';
import type { OutputFiles } from '../output/destination';
import { decryptFile, type Encryption } from '../output/encryption';
import { readOutputFile, type GeneratedFile } from '../output/generated-files';
import { isManifest, PATCHES_PREFIX } from '../output/layout';
import { FROM_FILES } from '../output/records/marker';
import { engineFor } from './input';

const MAX_ROUNDS = 20;
/** Output that feeds itself may multiply in every round. */
const MAX_GROWTH = { factor: 100, floor: 10_000 };

export type LayerFor = (
  below: TargetInput,
  watchSpecs: readonly WatchSpec[],
  cluster?: { readonly name: string; readonly store: ObjectStore },
) => LayeredInput;

export interface RehearsalProps {
  readonly options: Options;
  readonly input: Input;
  readonly encryption: Encryption | undefined;
  readonly layerFor?: LayerFor;
}

/** What is wanted in the place of an object. Without `manifest`, it is removed. */
interface Wish {
  readonly id: ObjectId;
  readonly manifest?: KubeObject;
}

export class Rehearsal {
  /** What the engine reads. */
  readonly input: Input;
  readonly engine: Engine;
  readonly hub: LayeredInput;
  /** While it is set, output that is laid keeps the generation, and so the health, of the live object. */
  keepsHealth = false;
  /** Asked about each object that a hook waits for. */
  presumesHealthy: (object: KubeObject) => boolean = () => false;
  private readonly targets = new Map<string, LayeredInput>();
  private readonly isCluster: boolean;
  private readonly sourceKindIds: ReadonlySet<string>;
  private readonly now = new Date();
  /** All of these are by `idKey`. The objects from `apply`, which lie under the output. */
  private readonly applied = new Map<string, Given>();
  /** The first and the latest version that a round has accepted. */
  private readonly drafts = new Map<string, { readonly first: KubeObject; latest: KubeObject }>();
  private readonly patches = new Map<string, { readonly id: ObjectId; readonly all: Map<string, KubeObject> }>();
  private wishes = new Map<string, Wish>();
  private readonly parsed = new Map<string, GeneratedFile | undefined>();

  constructor(private readonly props: RehearsalProps) {
    const { options, input: below, encryption } = props;
    const { layerFor = (input, watchSpecs, cluster) => new LayeredInput(input, watchSpecs, cluster?.store) } = props;
    const { generators, settings } = options;
    const hub = (this.hub = layerFor(below, watchSpecsOf(generators, settings)));
    for (const [name, target] of below.targets ?? []) {
      const cluster = { name, store: hub.store.addCluster(name) };
      this.targets.set(name, layerFor(target, targetWatchSpecsOf(generators, name), cluster));
    }
    this.isCluster = below.origin !== FROM_FILES;
    this.sourceKindIds = new Set(generators.flatMap(sourceKinds).map(({ id }) => id));
    this.input = {
      origin: below.origin,
      kubernetesVersion: below.kubernetesVersion,
      capabilities: below.capabilities,
      store: hub.store,
      targets: below.targets && this.targets,
      incomplete: below.incomplete,
      lookalike: below.lookalike?.bind(below),
      widen: (kindId, where) => hub.widen(kindId, where),
      secret: (ref) => hub.secret(ref),
      schema: (apiVersion, kind) => this.schemaOf(hub, { apiVersion, kind }),
      locate: (object) => hub.locate(object),
      // The server cannot judge an object in a namespace that is only laid over the cluster.
      dryRun: below.dryRun && (async (object) => (this.hasHome(object) ? below.dryRun?.(object) : undefined)),
      draft: (id) => this.drafts.get(idKey(id))?.latest,
      presumesHealthy: (object) => this.presumesHealthy(object),
    };
    this.engine = engineFor(options, this.input, encryption);
  }

  /** Lays a manifest over the hub, as `kubectl apply` would. Returns the object that results. */
  apply({ object, place }: Given): KubeObject {
    const id = idOf(object);
    const result = this.afterApplying(object, this.hub.beneath(id));
    this.applied.set(idKey(id), { object: result, place });
    this.show(id);
    return result;
  }

  isLive(id: ObjectId): boolean {
    return this.layerOf(id)?.beneath(id) !== undefined;
  }

  /** Sees to it that an object of the hub has been read, even if it is outside the scope. */
  async read(id: ObjectId): Promise<void> {
    if (this.hub.store.omits(groupKind(id), id)) await this.hub.widen(groupKind(id), id);
  }

  /** Has the next round run again whatever has looked at these objects of the output. */
  recheck(objects: readonly KubeObject[]): void {
    const { store } = this.hub;
    for (const object of objects) {
      const kindId = storedKindOf(object);
      store.touch(kindId, store.lastSeen(kindId, refKey(object.metadata)) ?? object);
    }
  }

  /** As `Engine.round`. For files as input, it throws if the output does not come to rest. For a cluster that is a problem. */
  async round(files: OutputFiles, options: RoundOptions): Promise<Round> {
    if (!this.isCluster) await this.layOutput(files);
    const ran = new Set<Task>();
    for (let count = 1, maxTasks = 0; ; count++) {
      const round = await this.engine.round(files, options);
      for (const task of round.ran) ran.add(task);
      maxTasks ||= MAX_GROWTH.floor + MAX_GROWTH.factor * round.decisions.size;
      const moving = await this.layOutput(files, round);
      if (moving.length === 0 || !this.engine.needsRound()) return { ...round, ran: [...ran] };
      if (count < MAX_ROUNDS && round.decisions.size + moving.length < maxTasks) continue;
      const problem =
        `the output does not come to rest: after ${count} rounds, each with the output of the one before as input, ` +
        `${listed(moving.map(displayName).sort())} still ${moving.length === 1 ? 'changes' : 'change'}; ` +
        'look for generators that feed each other in a circle, and break it with "selector" or "where"';
      if (!this.isCluster) throw new DeriveError(problem);
      return { ...round, ran: [...ran], problems: [...round.problems, problem] };
    }
  }

  /** Returns the objects that are now otherwise than before. */
  private async layOutput(files: OutputFiles, round?: Round): Promise<ObjectId[]> {
    const before = this.wishes;
    const isWanted = this.interestOf(round);
    this.wishes =
      this.isCluster && round ? this.comingChanges(files, round) : await this.wholeOutput(files, round, isWanted);
    for (const [key, { id }] of this.wishes) if (!before.has(key) && !isWanted(id)) this.wishes.delete(key);
    const moving = [...new Map([...before, ...this.wishes])]
      .filter(([key]) => !sameJson(before.get(key), this.wishes.get(key)))
      .map(([, { id }]) => id);
    if (this.isCluster && round) moving.push(...this.notePatches(round).filter(isWanted));
    for (const id of moving) this.show(id);
    return moving;
  }

  /** Whether laying an object could change anything. Files show nothing applied, so there a source does not see its own output. */
  private interestOf(round: Round | undefined): (id: ObjectId) => boolean {
    const [kinds, keys] = [
      new Set([...this.sourceKindIds, ...(this.isCluster ? [Namespace.id] : [])]),
      new Set<string>(),
    ];
    for (const { run } of round?.decisions.keys() ?? []) {
      const own = this.isCluster ? undefined : new Set(run.emitted.map(({ key }) => key));
      for (const read of run.reads) {
        if (read.type === 'list') kinds.add(read.kindId);
        else if (read.type === 'object' && !own?.has(`${read.kindId}/${read.key}`))
          keys.add(`${read.kindId}/${read.key}`);
      }
    }
    return (id) => kinds.has(inCluster(id.cluster, groupKind(id))) || keys.has(idKey(id));
  }

  /** A cluster has the rest already. */
  private comingChanges(files: OutputFiles, round: Round): Map<string, Wish> {
    const wishes = new Map<string, Wish>();
    const changed = new Set(round.changes.flatMap(({ action, object }) => (action === 'recorded' ? [] : object)));
    for (const { path, action, staysLive } of round.changes) {
      const file =
        (action === 'removed' || action === 'retiring') && !staysLive && this.manifestAt(path, files.get(path));
      if (file) wishes.set(idKey(idOf(file.object)), { id: idOf(file.object) });
    }
    for (const { key, id, object, first } of this.acceptedIn(round)) {
      // The file of a Secret whose values are not known does not show that they change.
      const isNews = changed.has(displayName(id)) || !this.isLive(id) || !sameJson(first, object);
      if (isNews || this.wishes.get(key)?.manifest) wishes.set(key, { id, manifest: object });
    }
    return wishes;
  }

  /** Files have none of the output, or what a cluster once had of it. So all that stays in the output counts. */
  private async wholeOutput(
    files: OutputFiles,
    round: Round | undefined,
    isWanted: (id: ObjectId) => boolean,
  ): Promise<Map<string, Wish>> {
    const wishes = new Map<string, Wish>();
    const accepted = round ? this.acceptedIn(round) : [];
    for (const { key, id, object } of accepted) wishes.set(key, { id, manifest: object });
    const passed = new Set(accepted.map(({ path }) => path));
    for (const { path, text } of round?.changes ?? []) if (text === undefined) passed.add(path);
    // The first round needs only the sources, and most outputs have none.
    const mayCount = new RegExp(`^kind: (${[...this.sourceKindIds].map((id) => id.split('.')[0]).join('|')})$`, 'm');
    for (const [path, text] of files) {
      const file = !passed.has(path) && (round || mayCount.test(text ?? '')) && this.manifestAt(path, text);
      const id = file && idOf(file.object);
      if (!id || wishes.has(idKey(id)) || !(isWanted(id) || this.wishes.has(idKey(id)))) continue;
      // A Secret that no key opens fails only those who read it.
      const opened = await decryptFile(file, this.props.encryption).catch(() => undefined);
      wishes.set(idKey(id), { id, manifest: opened?.secret ?? file.object });
    }
    return wishes;
  }

  /** It notes each as the latest draft. */
  private acceptedIn(
    round: Round,
  ): { key: string; id: ObjectId; path: string; object: KubeObject; first: KubeObject }[] {
    return [...round.decisions.values()].flatMap(({ accepted }) =>
      accepted.flatMap(({ role, key, path, object }) => {
        if (role !== 'object') return [];
        const first = this.drafts.get(key)?.first ?? object;
        this.drafts.set(key, { first, latest: object });
        return { key, id: idOf(object), path, object, first };
      }),
    );
  }

  /** Returns the targets that get something new. Data waits for its source's finalizer, which only a patch brings. */
  private notePatches({ decisions }: Round): ObjectId[] {
    return [...decisions.values()].flatMap(({ accepted }) =>
      accepted.flatMap(({ key, patch, metadataPatch }) => {
        const either = patch ?? metadataPatch;
        if (!either) return [];
        const id = idOf(either);
        const { all } = this.patches.get(idKey(id)) ?? { all: new Map<string, KubeObject>() };
        const target = this.hub.store.current(either);
        if (!target || sameJson(all.get(key), either) || sameJson(patched(target, either), target)) return [];
        this.patches.set(idKey(id), { id, all: all.set(key, either) });
        return id;
      }),
    );
  }

  private show(id: ObjectId): void {
    const [key, layer] = [idKey(id), this.layerOf(id)];
    const kind = layer?.kindOf(groupKind(id));
    if (!layer || !kind) return;
    const [wish, applied] = [this.wishes.get(key), this.applied.get(key)];
    const patches = isSecret(id) ? [] : [...(this.patches.get(key)?.all.values() ?? [])];
    if (!wish && !applied && patches.length === 0) return layer.lift(id);
    const under = applied?.object ?? layer.beneath(id);
    const object = wish ? wish.manifest && this.afterApplying(asStored(wish.manifest, kind), under, id) : under;
    layer.lay(id, object && { object: patches.reduce(patched, object), place: applied?.place });
  }

  private afterApplying(manifest: KubeObject, live: KubeObject | undefined, id = idOf(manifest)): KubeObject {
    const sent = asManifest(manifest);
    const kindId = groupKind(sent);
    // A dump does not say who set what. Other controllers fill in the spec of a Service, but hardly that of a source.
    const last = live && (this.isCluster || this.sourceKindIds.has(kindId) ? lastManifestOf(live, sent) : sent);
    const merged = live && last ? mergedInto(live, withoutTracking(last, sent), sent) : sent;
    // An owner reference to a made-up uid would get its object deleted, so what may be written gets none.
    if (!this.isCluster) return asJson(merged);

    const schema = this.schemaOf(this.layerOf(id), sent);
    // The store has no data of a Secret to merge with.
    const object = isSecret(sent) ? { ...sent, metadata: merged.metadata } : merged;
    return asAdmitted(object, live, {
      id,
      schema: typeof schema === 'object' ? schema : undefined,
      now: this.now,
      keepsGeneration: this.keepsHealth,
    });
  }

  /** The project's own CRDs are installed along with its generators, so what those emit is judged by them. */
  private schemaOf(
    layer: LayeredInput | undefined,
    type: Pick<KubeObject, 'apiVersion' | 'kind'>,
  ): Schema | 'not-served' | undefined {
    const served = layer?.schema(type.apiVersion, type.kind);
    const own =
      served && layer === this.hub ? schemaIn(layer.kindOf(groupKind(type))?.crd, type.apiVersion) : undefined;
    return own ?? served;
  }

  private hasHome({ metadata: { namespace: name } }: KubeObject): boolean {
    return name === undefined || this.isLive({ ...Namespace, name });
  }

  private layerOf({ cluster }: ObjectId): LayeredInput | undefined {
    return cluster === undefined ? this.hub : this.targets.get(cluster);
  }

  private manifestAt(path: string, text: string | null | undefined): GeneratedFile | undefined {
    if (!text || !isManifest(path) || path.startsWith(PATCHES_PREFIX)) return undefined;
    const known = this.parsed.get(path);
    if (known?.text === text) return known;
    const file = readOutputFile(path, text);
    this.parsed.set(path, file.type === 'generated' ? file : undefined);
    return this.parsed.get(path);
  }
}

/** A source's patch only adds to two lists, and a metadata patch has neither. */
function patched(target: KubeObject, patch: KubeObject): KubeObject {
  const { finalizers, ownerReferences, ...metadata } = patch.metadata;
  const merged = mergePatched(target, { ...patch, apiVersion: undefined, metadata }) as KubeObject;
  return { ...merged, metadata: { ...merged.metadata, ...additionsTo(target, patch) } };
}

/** Plans a round. A cluster gets the output from its applier, and files get it from here. */
export function plannerFor(props: RehearsalProps): Pick<Rehearsal, 'input' | 'engine' | 'round'> {
  const { options, input, encryption } = props;
  if (input.origin === FROM_FILES) return new Rehearsal(props);
  const engine = engineFor(options, input, encryption);
  return { input, engine, round: (files, circumstances) => engine.round(files, circumstances) };
}

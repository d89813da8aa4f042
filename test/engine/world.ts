// The engine between a store that stands for a cluster and a map that stands for git. Nothing happens by itself: a
// test says when a round runs and when the applier does.
import { DEFAULT_SETTINGS, Engine } from '../../src/engine';
import { ConfigMap, defineGenerator, defineKind, Manifest } from '../../src/index';
import { groupKind, idKey, idOf, isSecret, refKey } from '../../src/kube/objects';
import { ObjectStore } from '../../src/kube/store';
import { decryptFile } from '../../src/output/encryption';
import { generatedFiles } from '../../src/output/generated-files';
import { describeSource } from '../../src/output/provenance';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';

export const Widget = defineKind({ apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' });

export function widget(name, spec = {}, metadata = {}) {
  return {
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name, namespace: 'shop', uid: `uid-${name}`, ...metadata },
    spec,
  };
}

export const namespace = (name, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, ...metadata },
});

export function emit(scope, kind, name, fields = {}, metadata = {}) {
  const object = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name, ...metadata }, ...fields };
  return new Manifest(scope, `${kind.id}-${metadata.namespace}-${name}`, object);
}

/** By default, a ConfigMap for each Widget, named by `spec.target` and holding `spec.value`. */
export function widgets(props = {}) {
  return defineGenerator({
    name: 'widgets',
    for: Widget,
    creates: [ConfigMap],
    synth(scope, { metadata, spec }) {
      if (spec.broken) throw new Error('broken on purpose');
      if (!spec.empty) emit(scope, ConfigMap, spec.target ?? metadata.name, { data: { value: spec.value ?? 'v' } });
    },
    ...props,
  });
}

export async function newEncryption() {
  return loadEncryption({ env: { SOPS_AGE_KEY: (await generateAgeKey()).identity } });
}

/** The settings of target clusters that are not read. */
export function targets(clusters = {}) {
  const entries = ['eu', 'us', 'asia'].map((name) => [name, { unchecked: true, ...clusters[name] }] as const);
  return { targetClusters: new Map(entries) };
}

export class World {
  files = new Map();
  now = new Date('2030-01-01T00:00:00Z');
  /** With Secrets' data, and whether or not they can be read. */
  objects = new Map();
  unreadable = new Set();
  store = new ObjectStore();
  private version = 0;
  engine;

  constructor(
    public generators,
    public options = {},
  ) {
    this.put(namespace('shop'));
  }

  put(...objects) {
    for (const given of objects) {
      const object = JSON.parse(JSON.stringify(given));
      object.metadata.resourceVersion = String(++this.version);
      this.objects.set(idKey(idOf(object)), object);
      if (!this.unreadable.has(groupKind(object))) this.store.put(groupKind(object), stored(object));
    }
    return this;
  }

  delete(...objects) {
    for (const object of objects) {
      this.objects.delete(idKey(idOf(object)));
      if (!this.unreadable.has(groupKind(object))) this.store.delete(groupKind(object), object.metadata);
    }
    return this;
  }

  /** While a kind is unreadable, the store misses its changes, as it would with a broken watch. */
  failReads(kindId, failing = true) {
    if (failing) {
      this.unreadable.add(kindId);
      this.store.setState(kindId, { state: 'unreadable', reason: `${kindId} is forbidden` });
    } else {
      this.unreadable.delete(kindId);
      this.store.replace(kindId, [...this.objects.values()].filter((o) => groupKind(o) === kindId).map(stored));
    }
    return this;
  }

  restart(generators = this.generators, options = {}) {
    this.generators = generators;
    this.options = { ...this.options, ...options };
    this.engine = undefined;
    return this;
  }

  newEngine(store = this.store) {
    const { encryption, settings, input } = this.options;
    const secret = async (ref) => {
      if (this.unreadable.has('Secret')) throw new Error('Secret is forbidden');
      return this.objects.get(`Secret/${refKey(ref)}`);
    };
    return new Engine({
      generators: [this.generators].flat(),
      settings: { ...DEFAULT_SETTINGS, ...targets(), ...settings },
      input: { origin: 'cluster-1', store, secret, ...input },
      encryption,
    });
  }

  /** A store as a new process would list it, in the opposite order. */
  freshStore() {
    const store = new ObjectStore();
    for (const object of [...this.objects.values()].reverse()) {
      if (!this.unreadable.has(groupKind(object))) store.put(groupKind(object), stored(structuredCopy(object)));
    }
    for (const kindId of this.unreadable) store.setState(kindId, this.store.stateOf(kindId));
    return store;
  }

  plan(options = {}) {
    return (this.engine ??= this.newEngine()).round(this.files, { now: this.now, ...options });
  }

  write({ changes }) {
    for (const { path, text } of changes) {
      if (text === undefined) this.files.delete(path);
      else this.files.set(path, text);
    }
  }

  /** Plans and writes. */
  async round(options = {}) {
    const plan = await this.plan(options);
    this.write(plan);
    return { ...plan, ...digest(plan), plan };
  }

  states(plan) {
    return this.engine.states(plan);
  }

  /** The output's objects, decrypted. */
  async output() {
    const files = generatedFiles(this.files).filter(({ path }) => path.endsWith('.yaml'));
    return Promise.all(files.map(async (file) => (await decryptFile(file, this.options.encryption)).secret));
  }

  async apply() {
    return this.put(...(await this.output()));
  }
}

function digest({ changes, decisions, ran }) {
  return {
    changes: changes.filter(({ action }) => action !== 'recorded').map(({ action, object }) => `${action} ${object}`),
    outcomes: Object.fromEntries(
      [...decisions.values()].map(({ task, outcome, warnings }) => [
        describeSource(task.provenance),
        { ...outcome, warnings },
      ]),
    ),
    ran: ran.map(({ provenance }) => describeSource(provenance)).sort(),
  };
}

function stored(object) {
  return isSecret(object) ? { apiVersion: 'v1', kind: 'Secret', metadata: object.metadata } : object;
}

function structuredCopy(object) {
  return JSON.parse(JSON.stringify(object));
}

/** Rounds and applies until nothing is left to write. */
export async function settle(world: World) {
  for (let i = 0; i < 20; i++) {
    const round = await world.round();
    await world.apply();
    if (round.plan.changes.length === 0) return round;
  }
  throw new Error('it does not settle');
}

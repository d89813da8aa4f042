// fixtures/format-2/platform is a project as the second release left it, in the middle of its work. That release ran as
// a sidecar beside a real API server, Argo CD and a target cluster, and kubeseal did the unsealing. `cluster.yaml` and
// `applications.yaml` are the cluster's objects at that moment, without their managedFields, when Argo CD had applied
// all of the output. Every later release must carry on from there, so nothing in it is ever regenerated.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { OPTION_SPECS } from '../src/config/options';
import { resolveOptions } from '../src/config/resolve';
import { DirectoryDestination } from '../src/files/directory';
import { displayName, groupKind, idKey, idOf } from '../src/kube/objects';
import { ObjectStore } from '../src/kube/store';
import { decryptFile } from '../src/output/encryption';
import { appliedObject, generatedFiles } from '../src/output/generated-files';
import { clusterOfPath, outputPathOf, SIDE_FOLDERS, UNITS_PREFIX } from '../src/output/layout';
import { openEncryption } from '../src/run/input';
import { World } from './engine/world';
import { publicIdentity } from './support/public-identity';
import { tempDir } from './support/temp';
import { readObjects } from './support/upstream';
import { heardIn } from './support/verdicts';

const FIXTURE = join(__dirname, 'fixtures/format-2/platform');
const RECORDED_AT = new Date('2027-01-02T09:19:03Z');
const SOAK_MS = 5 * 60_000;

/** The recorded cluster, in which every update is applied at once and is healthy. Nothing is created or pruned. */
class RecordedWorld extends World {
  /** Every change of every round, as in `removed Service/south/yard`. */
  readonly history = [];
  private readonly applications = new ObjectStore();
  private appliedFiles;

  static async open() {
    const flags = {
      config: join(FIXTURE, 'cdk8s-derive.config.ts'),
      ageKeyFile: join(tempDir({ key: await publicIdentity() }), 'key'),
    };
    const options = await resolveOptions(
      OPTION_SPECS.map(([name]) => name),
      flags,
      {},
    );
    const objects = readObjects(join(FIXTURE, 'cluster.yaml'));
    const world = new RecordedWorld(options.generators, {
      settings: options.settings,
      encryption: await openEncryption(options),
      input: { origin: objects.find(({ metadata }) => metadata.name === 'kube-system').metadata.uid },
    });
    for (const object of objects) {
      // Unlike `put`, this keeps the resourceVersion.
      const { data: _data, type: _type, ...withoutData } = object;
      world.objects.set(idKey(idOf(object)), object);
      world.store.put(groupKind(object), object.kind === 'Secret' ? withoutData : object);
    }
    for (const each of readObjects(join(FIXTURE, 'applications.yaml'))) world.applications.put(groupKind(each), each);
    const directory = new DirectoryDestination(join(FIXTURE, 'dist'));
    await directory.refresh();
    [world.files, world.appliedFiles, world.now] = [new Map(directory.files), directory.files, RECORDED_AT];
    return world;
  }

  plan() {
    const [{ spec }] = this.applications.objects('Application.argoproj.io').values();
    const place = {
      ...{ repository: spec.source.repoURL, branch: 'main', path: 'dist' },
      ...{ sidePaths: SIDE_FOLDERS.map(({ suffix }) => `dist${suffix}`), clustersPath: 'dist-clusters' },
    };
    const { roots, verdicts: heard } = heardIn(this.applications, 'argo-cd', place);
    const verdicts = heard.map((verdict) => ({
      ...verdict,
      cluster: clusterOfPath(outputPathOf('dist', verdict.path) ?? ''),
      appliedFiles: this.appliedFiles,
    }));
    return super.plan({ feedback: { root: 'dist', verdicts, roots, problems: [] } });
  }

  /** Runs rounds until one writes nothing, and returns that one. */
  async rest(afterEach = async () => {}) {
    for (let turns = 0; turns < 10; turns++) {
      const round = await this.round();
      this.history.push(...round.changes);
      expect({ held: round.held, problems: round.problems }).toEqual({ held: [], problems: [] });
      await afterEach();
      if (round.plan.changes.length === 0) return round;
      await this.applyUpdates();
    }
    throw new Error('it does not come to rest');
  }

  live(name) {
    return [...this.objects.values()].find((object) => displayName(object) === name);
  }

  /** The file of each derived object, by its path, with the decrypted object as `content`. */
  async derived() {
    const files = generatedFiles(this.files).filter(({ path }) => path.endsWith('.yaml'));
    const open = async (file) => ({ ...file, content: (await decryptFile(file, this.options.encryption)).secret });
    return Object.fromEntries(await Promise.all(files.map(async (file) => [file.path, await open(file)])));
  }

  private async applyUpdates() {
    for (const file of Object.values(await this.derived())) {
      if (clusterOfPath(file.path) || file.text === this.appliedFiles.get(file.path)) continue;
      const object = this.update(appliedObject(file));
      if (!file.sealed) continue;
      const { metadata, spec } = object;
      const { ownerReferences } = this.live(`Secret/${metadata.namespace}/${metadata.name}`).metadata;
      this.update({ ...file.content, metadata: { ...spec.template.metadata, ownerReferences } });
    }
    this.appliedFiles = new Map(this.files);
  }

  private update(object) {
    const live = this.live(displayName(object));
    if (!live) throw new Error(`${displayName(object)} is new`);
    const { labels, annotations, ownerReferences } = object.metadata;
    const metadata = { ...live.metadata, labels, annotations, ownerReferences };
    this.put({ ...live, ...object, metadata, ...(live.spec && { spec: { ...live.spec, ...object.spec } }) });
    return object;
  }
}

/** All of each object but its metadata, which a release may add to. A Secret is in clear, so its values count. */
async function contentsOf(world) {
  const entries = Object.values(await world.derived()).map(({ path, content: { metadata, ...content }, sealed }) => [
    path,
    {
      name: metadata.name,
      namespace: metadata.namespace,
      content,
      sealedKeys: Object.keys(sealed?.encryptedData ?? {}),
    },
  ]);
  return Object.fromEntries(entries);
}

const isUpdate = (change) => change.startsWith('changed ');

test('nobody has regenerated the fixture', () => {
  const hash = createHash('sha256');
  for (const path of readdirSync(FIXTURE, { recursive: true }).sort()) {
    if (statSync(join(FIXTURE, path)).isFile()) hash.update(path).update(readFileSync(join(FIXTURE, path)));
  }
  expect(hash.digest('hex')).toBe('9d42cfa0155e3ffa72d501b1b4e26f766d27aa7118b69c88b56d8f16127e9fdf');
});

test('no object or unit is added, retired or removed, and each keeps all but its metadata', async () => {
  const world = await RecordedWorld.open();
  const units = () => [...world.files.keys()].filter((path) => path.startsWith(UNITS_PREFIX)).sort();
  const [before, unitsBefore] = [await contentsOf(world), units()];
  expect([Object.keys(before).length, unitsBefore.length]).toEqual([15, 4]);

  // Not even for one commit, since that would restart the pods.
  await world.rest(async () => expect(await contentsOf(world)).toEqual(before));
  expect(units()).toEqual(unitsBefore);
  expect(world.history.filter((change) => !isUpdate(change))).toEqual([]);
});

test('every source is still applied and healthy, but for the one that was refused', async () => {
  const world = await RecordedWorld.open();
  const states = await world.states((await world.rest()).plan);
  expect(Object.fromEntries(states.map(({ source, result }) => [source.name, result]))).toMatchObject({
    'Shop/north/books': { healthy: true },
    'Shop/south/shoes': { healthy: true },
    'Door/south/back': { healthy: true },
    'Door/north/front': { reason: 'Refused', message: expect.stringContaining('telnet is not allowed') },
  });
});

test('the spent budget still counts, so one more removal is held', async () => {
  const world = await RecordedWorld.open();
  await world.rest();
  world.put({ ...world.live('Door/south/back'), spec: { ports: { back: 80 } } });
  const { held, changes } = await world.round();
  expect(held.flatMap((set) => set.changes.map(({ object }) => object))).toEqual(['Service/south/yard']);
  expect(changes).toEqual([]);
});

test('the roll-out goes on from its first wave to its end, and changes only what its new version does', async () => {
  const world = await RecordedWorld.open();
  const before = await contentsOf(world);
  const afterSoak = () => {
    world.now = new Date(world.now.getTime() + SOAK_MS);
    return world.rest();
  };
  expect((await world.rest()).rollouts).toMatchObject([{ generator: 'shops', state: 'soaking', wave: 1 }]);
  expect((await afterSoak()).rollouts).toMatchObject([{ state: 'soaking', wave: 2 }]);
  expect((await afterSoak()).rollouts).toMatchObject([{ state: 'complete' }]);

  const [upToTheme, fromTheme] = JSON.stringify(before).split('"plain"');
  expect(await contentsOf(world)).toEqual(JSON.parse(`${upToTheme}"dark"${fromTheme}`));
  expect(world.history.filter((change) => !isUpdate(change))).toEqual([]);
});

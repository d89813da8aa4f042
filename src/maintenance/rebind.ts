// Ties an output to another origin, in which the same objects have other uids.
import { namesOf, sourceKinds } from '../api/define';
import type { Generator } from '../api/generator';
import type { Options } from '../config/resolve';
import type { Change } from '../engine';
import { DeriveError } from '../errors';
import { combine, readNamedText, readPath } from '../files/manifests';
import { readStream } from '../files/text';
import { compareText, sameJson } from '../json';
import { displayName, idKey, idOf, type KubeObject, type ObjectId } from '../kube/objects';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import type { Encryption } from '../output/encryption';
import type { GeneratedFile } from '../output/generated-files';
import { directoriesOf } from '../output/layout';
import { FROM_FILES, markerChange, recordedOrigin } from '../output/records/marker';
import { inParallel } from '../parallel';
import { readCluster, withClient } from '../run/input';
import { amended } from '../secrets/rewrite';
import { liveMetadata, type Find } from './live-metadata';
import { readRecorded, recordedPatch, withPatch } from './recorded';
import { sourceRefOf } from '../output/provenance';

/** A cluster, or files, that an output can be tied to. */
export interface Origin {
  readonly id: string;
  readonly find: Find;
}

/** An object in the output whose owner or source the new origin lacks. */
export interface Missing {
  readonly object: string;
  readonly needs: string;
}

export interface Rebinding {
  /** Undefined when the output had no marker. */
  readonly from: string | undefined;
  readonly changes: readonly Change[];
  readonly missing: readonly Missing[];
  readonly warnings: readonly string[];
}

export interface RebindProps {
  readonly origin: Origin;
  readonly generators: readonly Generator[];
  readonly encryption: Encryption | undefined;
}

/** Opens the files of `--from`, or else the cluster, for as long as `use` runs. */
export async function withOrigin<T>(options: Options, log: Log, use: (origin: Origin) => Promise<T>): Promise<T> {
  if (options.from) return use({ id: FROM_FILES, find: await findInFiles(options.from, options.out) });
  return withClient(options, async (client) => {
    const { origin } = await readCluster(client, options, log, []);
    return use({ id: origin, find: liveMetadata(client) });
  });
}

async function findInFiles(paths: readonly string[], out: string): Promise<Find> {
  const stdin = paths.includes('-') ? await readStream(process.stdin, 'standard input') : '';
  const read = (path: string): ReturnType<typeof readPath> =>
    path === '-' ? readNamedText(stdin, 'standard input') : readPath(path, directoriesOf(out));
  const objects = new Map(combine(paths.map(read)).manifests.map(({ object }) => [idKey(idOf(object)), object]));
  // Files do not say which kinds are cluster-scoped, so an object without a namespace may be one.
  return (id) => Promise.resolve(objects.get(idKey(id)) ?? objects.get(idKey({ ...id, namespace: undefined })));
}

/** The changes that give every file the uids of the new origin. It removes nothing; a missing owner keeps its old uid. */
export async function planRebind(files: OutputFiles, props: RebindProps): Promise<Rebinding> {
  const from = recordedOrigin(files);
  const { generated, warnings } = readRecorded(files);
  if (from === undefined && generated.length === 0) {
    throw new DeriveError('there is no output to rebind; check --out, or --repo, --branch and --path');
  }
  const rebinder = new Rebinder(props);
  const changes: Change[] = [];
  await inParallel(generated, async (file) => {
    const { path, object, provenance } = file;
    const text = await rebinder.textOf(file);
    if (text !== undefined) changes.push({ path, text, action: 'changed', object: displayName(object), provenance });
  });
  const marker = markerChange(files, changes, props.origin.id);
  if (marker) changes.push({ ...marker, action: 'recorded', object: marker.path });
  return {
    from,
    changes: changes.sort((a, b) => compareText(a.path, b.path)),
    missing: [...rebinder.missing].sort(([a], [b]) => compareText(a, b)).map(([, each]) => each),
    warnings,
  };
}

class Rebinder {
  readonly missing = new Map<string, Missing>();
  private readonly found = new Map<string, ReturnType<Find>>();

  constructor(private readonly props: RebindProps) {}

  /** Undefined when the file has the right uids already. */
  async textOf(file: GeneratedFile): Promise<string | undefined> {
    const source = this.sourceOf(file);
    if (source) await this.uidOf(source, file);

    const patch = recordedPatch(file);
    if (patch) {
      const uid = (await this.uidOf(idOf(patch), file)) ?? patch.metadata.uid;
      const metadata = { ...patch.metadata, uid, ownerReferences: await this.ownersOf(patch, file) };
      return sameJson(metadata, patch.metadata) ? undefined : withPatch(file, { ...patch, metadata });
    }
    const ownerReferences = await this.ownersOf(file.object, file);
    if (sameJson(ownerReferences, file.object.metadata.ownerReferences)) return undefined;
    return amended(file, this.props.encryption, (each) => ({
      ...each,
      metadata: { ...each.metadata, ownerReferences },
    }));
  }

  private async ownersOf(object: KubeObject, file: GeneratedFile): Promise<KubeObject['metadata']['ownerReferences']> {
    const { namespace, ownerReferences } = object.metadata;
    const rebound = ownerReferences?.map(async (owner) => ({
      ...owner,
      uid: (await this.uidOf({ ...owner, namespace }, file)) ?? owner.uid,
    }));
    return rebound && Promise.all(rebound);
  }

  /** A file records no group for its source, so only a generator that is loaded can tell which object that is. */
  private sourceOf({ provenance }: GeneratedFile): ObjectId | undefined {
    const generator = this.props.generators.find((each) => namesOf(each).includes(provenance.generator));
    const { kind: kindName, name, namespace } = sourceRefOf(provenance.source);
    const kind = generator && sourceKinds(generator).find((each) => each.kind === kindName);
    return kind && name ? { apiVersion: kind.apiVersion, kind: kind.kind, name, namespace } : undefined;
  }

  private async uidOf(id: ObjectId, { path, object }: GeneratedFile): Promise<string | undefined> {
    const key = idKey(id);
    if (!this.found.has(key)) this.found.set(key, this.props.origin.find(id));
    const found = await this.found.get(key);
    if (!found) this.missing.set(`${path}\n${key}`, { object: displayName(object), needs: displayName(id) });
    return found?.metadata.uid;
  }
}

// Lets a round that is never written go on where Secrets may not be read. Our own are taken to be live as git has them.
// Of any other nothing is known, not even that it exists, so a lookup gets a guess and a list fails.
import { randomBytes } from 'node:crypto';
import { SealedSecret } from '../appliers/sealed-secrets';
import { hasStatus } from '../cluster/errors';
import type { Task, TargetInput, WatchSpec } from '../engine';
import { LayeredInput } from '../files/layered-input';
import { Namespace, Secret } from '../kube/core';
import {
  clusterOf,
  displayName,
  idOf,
  inCluster,
  isSecret,
  refKey,
  type KubeObject,
  type ObjectId,
  type ObjectRef,
} from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { decryptFile, type Encryption } from '../output/encryption';
import { pathsOf, readOutputFile, type GeneratedFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import type { LayerFor } from '../run/rehearsal';

/** Is in the message of whatever fails for it. */
export const NOT_LISTED = 'this account may not list Secrets';

/** The files of an output that are Secrets or name one. Each is parsed once, however many previews there are. */
const mentions = new WeakMap<OutputFiles, GeneratedFile[]>();

export class UnreadSecrets {
  /** By display name. */
  private readonly guesses = new Map<string, { readonly id: ObjectId; readonly secret: KubeObject | undefined }>();

  /** With `areThere`, every Secret that is looked up exists, and has any key that is asked for. Without it, none does. */
  constructor(
    private readonly output: OutputFiles,
    readonly encryption: Encryption,
    private readonly areThere: boolean,
  ) {}

  readonly layerFor: LayerFor = (below, watchSpecs, cluster) => new SecretlessInput(this, below, watchSpecs, cluster);

  /** The Secrets that a task has looked up and got a guess for. `keepSecret` looks too, for one that it is about to make. */
  guessedFor({ run: { reads } }: Pick<Task, 'run'>): string[] {
    if (this.guesses.size === 0) return [];
    const paths = new Set(reads.flatMap((read) => (read.type === 'file' ? read.path : [])));
    const names = new Set(reads.flatMap((read) => (read.type === 'object' ? `${read.kindId}/${read.key}` : [])));
    return [...names].filter((name) => {
      const guess = this.guesses.get(name);
      return guess && !pathsOf(guess.id).some((path) => paths.has(path));
    });
  }

  guess(id: ObjectId): KubeObject | undefined {
    const name = displayName(id);
    if (!this.guesses.has(name)) this.guesses.set(name, { id, secret: this.areThere ? madeUpSecret(id) : undefined });
    return this.guesses.get(name)?.secret;
  }

  /** The files of our own Secrets in one cluster, by `refKey`. */
  filesIn(cluster: string | undefined): Map<string, GeneratedFile> {
    const own = this.mentionsIn(cluster).filter(({ object }) => isSecret(object));
    return new Map(own.map((file) => [refKey(file.object.metadata), file]));
  }

  /** The Secrets that own some of the output. They are taken to be there, or that output would seem to go with them. */
  ownersIn(cluster: string | undefined): KubeObject[] {
    return this.mentionsIn(cluster).flatMap(({ object: { metadata } }) =>
      (metadata.ownerReferences ?? []).filter(isSecret).map(({ apiVersion, kind, name, uid }) => ({
        apiVersion,
        kind,
        metadata: { name, namespace: metadata.namespace, uid },
      })),
    );
  }

  private mentionsIn(cluster: string | undefined): GeneratedFile[] {
    const files =
      mentions.get(this.output) ??
      [...this.output]
        .filter(([path, text]) => isManifest(path) && /kind: (Sealed)?Secret$/m.test(text ?? ''))
        .map(([path, text]) => readOutputFile(path, text))
        .filter((file) => file.type === 'generated');
    mentions.set(this.output, files);
    return files.filter(({ object }) => clusterOf(object) === cluster);
  }
}

class SecretlessInput extends LayeredInput {
  /** Unset where Secrets can be listed. */
  private readonly files?: ReadonlyMap<string, GeneratedFile>;

  constructor(
    private readonly unread: UnreadSecrets,
    below: TargetInput,
    watchSpecs: readonly WatchSpec[],
    private readonly cluster: Parameters<LayerFor>[2],
  ) {
    super(below, watchSpecs, cluster?.store);
    const { store } = this;
    if (store.stateOf(Secret.id).state !== 'unreadable' && store.gapsOf(Secret.id).size === 0) return;
    // The whole cluster is out of reach, and its sources say so.
    if (store.stateOf(Namespace.id).state !== 'known') return;
    this.files = unread.filesIn(cluster?.name);
    store.replace(Secret.id, [...Array.from(this.files.values(), asLive), ...unread.ownersIn(cluster?.name)]);
    const { omits, gapsOf } = store;
    store.omits = (kindId, where) => kindId !== Secret.id && omits(kindId, where);
    store.gapsOf = (kindId) => (kindId === Secret.id ? new Map() : gapsOf(kindId));
    // Hooks and sources read from the view, and the plan from the store. So a guess clashes with no object of the output.
    const view = store.addView(Secret);
    view.setState(Secret.id, { state: 'unreadable', reason: inCluster(cluster?.name, NOT_LISTED) });
    view.get = (kindId, ref) => store.get(kindId, ref) ?? this.guess(ref);
  }

  override beneath(id: ObjectId): KubeObject | undefined {
    if (!this.files || !isSecret(id)) return super.beneath(id);
    const file = this.files.get(refKey(id));
    return file && asLive(file);
  }

  override async widen(kindId: string, where: Partial<ObjectRef>): Promise<void> {
    if (!this.files || kindId !== Secret.id) await super.widen(kindId, where);
  }

  protected override async secretBelow(ref: ObjectRef): Promise<KubeObject | undefined> {
    try {
      if (!this.files) return await super.secretBelow(ref);
    } catch (error) {
      if (!hasStatus((error as Error).cause, 403)) throw error;
    }
    const file = (this.files ?? this.unread.filesIn(this.cluster?.name)).get(refKey(ref));
    if (!file) return this.guess(ref);
    return { ...(await decryptFile(file, this.unread.encryption)).secret, metadata: asLive(file).metadata };
  }

  private guess({ name, namespace }: ObjectRef): KubeObject | undefined {
    return this.unread.guess({ apiVersion: 'v1', kind: 'Secret', name, namespace, cluster: this.cluster?.name });
  }
}

function asLive({ object, sealed }: GeneratedFile): KubeObject {
  const { apiVersion, kind, metadata } = object;
  const { name, namespace } = idOf(object);
  const uid = `of-${namespace}-${name}`;
  if (!sealed || sealed.lettingGo) return { apiVersion, kind, metadata: { ...metadata, uid } };
  const ownerReferences = [{ apiVersion: SealedSecret.apiVersion, kind: SealedSecret.kind, name, uid }];
  return { apiVersion, kind, metadata: { ...sealed.manifest.metadata, uid, ownerReferences } };
}

/** All of it is random, the names of its keys too, so that two guesses agree on nothing that is copied from them. */
function madeUpSecret({ name, namespace }: ObjectRef): Secret {
  const random = (): string => `x${randomBytes(16).toString('hex')}`;
  const values = new Map<string, string>();
  const valueOf = (key: string): string => values.get(key) ?? (values.set(key, btoa(random())).get(key) as string);
  const data = new Proxy<Record<string, string>>(
    { [random()]: btoa(random()) },
    {
      get: (target, key) =>
        typeof key === 'symbol' || key in target || key === 'toJSON' || key === 'then'
          ? (Reflect.get(target, key) as unknown)
          : valueOf(key),
      has: () => true,
    },
  );
  const [labels, annotations] = [{ [random()]: random() }, { [random()]: random() }];
  const metadata = { name, namespace, uid: random(), resourceVersion: random(), labels, annotations };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type: random(), data };
}

// Opens what the options name as the input. Each adapter is loaded only when it is used.
import { setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import { mayTarget } from '../api/define';
import { ClusterClient } from '../cluster/client';
import { ClusterInput } from '../cluster/cluster-input';
import type { TargetReader } from '../cluster/target-reader';
import type { Options } from '../config/resolve';
import { containment, tell } from '../containment/worker';
import { Engine, targetWatchSpecsOf, watchSpecsOf, type Background, type Input, type WatchSpec } from '../engine';
import { withoutOurVariables } from '../environment';
import { DeriveError } from '../errors';
import { readFileInput } from '../files/file-input';
import { clusterOf } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import type { Log } from '../log';
import type { Encryption } from '../output/encryption';
import type { SealerFor } from '../output/sealed-file';
import { loadEncryption } from '../secrets/encryption';
import { CertificateSealer } from '../secrets/sealer';

/** How long a command waits for the lists of a target cluster that keeps answering. */
const TARGET_WAIT_MS = 120_000;

export async function connect(
  { kubeconfig, context, env }: Pick<Options, 'kubeconfig' | 'env'> & { readonly context?: string },
  timeoutMs?: number,
): Promise<ClusterClient> {
  const { ClusterClient } = await import('../cluster/client.js');
  return ClusterClient.connect({ kubeconfig, context, env: withoutOurVariables(env), timeoutMs });
}

/** A connection to the cluster, for as long as `use` runs. */
export async function withClient<T>(options: Options, use: (client: ClusterClient) => Promise<T>): Promise<T> {
  const client = await connect(options);
  try {
    return await use(client);
  } finally {
    client.close();
  }
}

export async function readCluster(
  client: ClusterClient,
  options: Options,
  log: Log,
  watchSpecs: readonly WatchSpec[] = watchSpecsOf(options.generators, options.settings),
): Promise<ClusterInput> {
  const { ClusterInput } = await import('../cluster/cluster-input.js');
  return ClusterInput.read(client, watchSpecs, { serverDryRun: options.serverDryRun, log });
}

/** Reads the target clusters that have a kubeconfig into the hub's store. They stay connected until `signal` aborts. */
export async function readTargets(
  { store, targets }: { readonly store: ObjectStore; readonly targets: Map<string, TargetReader> },
  { generators, targetClusters, env }: Options,
  log: Log,
  signal: AbortSignal,
  waitMs = TARGET_WAIT_MS,
): Promise<void> {
  setMaxListeners(0, signal);
  for (const [name, { kubeconfig }] of targetClusters) {
    if (kubeconfig === undefined || !generators.some((generator) => mayTarget(generator, name))) continue;
    const { TargetReader } = await import('../cluster/target-reader.js');
    const props = { name, kubeconfig, log, signal, watchSpecs: targetWatchSpecsOf(generators, name) };
    targets.set(name, new TargetReader({ ...props, env: withoutOurVariables(env), store: store.addCluster(name) }));
  }
  await Promise.all(Array.from(targets.values(), (target) => target.read(waitMs)));
}

/** Reads the hub and its target clusters, for as long as `use` runs. */
export function withClusters<T>(
  options: Options,
  log: Log,
  use: (input: ClusterInput, client: ClusterClient) => Promise<T>,
  watchSpecs?: readonly WatchSpec[],
): Promise<T> {
  return withClient(options, async (client) => {
    const input = await readCluster(client, options, log, watchSpecs);
    await readTargets(input, options, log, client.closed);
    return use(input, client);
  });
}

/** Reads the files of `--from`, or else the clusters, for as long as `use` runs. `client` is undefined for files. */
export async function withInput<T>(
  options: Options,
  log: Log,
  use: (input: Input & Partial<Pick<ClusterInput, 'targets'>>, client: ClusterClient | undefined) => Promise<T>,
  watchSpecs: readonly WatchSpec[] = watchSpecsOf(options.generators, options.settings),
): Promise<T> {
  if (options.from) {
    if (options.serverDryRun) throw new DeriveError('--server-dry-run needs a cluster; leave it or --from out');
    if (options.from.includes('-')) tell({ type: 'spent' });
    const files = await readFileInput(options.from, watchSpecs, { exclude: [options.out] });
    return use(files as Omit<Input, 'targets'>, undefined);
  }
  return withClusters(options, log, use, watchSpecs);
}

export async function openEncryption(options: Options, log?: Log): Promise<Encryption | undefined> {
  const { ageKeyFile, ageRecipient: ageRecipients, sopsConfig, env } = options;
  return loadEncryption({
    env,
    log,
    ageKeyFile,
    ageRecipients,
    sopsConfig,
    root: rootForRules(options),
    clusterRecipients: new Map(Array.from(options.targetClusters, ([name, each]) => [name, each.ageRecipient ?? []])),
    sealerFor: openSealers(options),
  });
}

/** That of a target cluster, or of the sidecar's own. */
export function openSealer(options: Options, cluster?: string): CertificateSealer | undefined {
  const { sealedSecretsCert } = (cluster === undefined ? options : options.targetClusters.get(cluster)) ?? {};
  return sealedSecretsCert === undefined ? undefined : new CertificateSealer(sealedSecretsCert);
}

export function openSealers(options: Options): SealerFor {
  const sealers = new Map(
    [undefined, ...options.targetClusters.keys()].map((name) => [name, openSealer(options, name)]),
  );
  return (secret) => sealers.get(clusterOf(secret));
}

/** The output as a `path_regex` sees it: from the top of the repository, but on disk from the .sops.yaml if that is above it. */
function rootForRules({ repo, path, out, sopsConfig = '' }: Options): string {
  const below = relative(dirname(sopsConfig), out);
  const root = repo !== undefined ? path : below.startsWith('..') ? pathInCheckout(out) : below;
  return posix.normalize(root.replaceAll(sep, '/')).replace(/\/$/, '');
}

/** CI compares with a second checkout, in which the rules must match as they do in the first. */
function pathInCheckout(out: string): string {
  for (let dir = resolve(out); dir !== dirname(dir); dir = dirname(dir)) {
    if (existsSync(join(dir, '.git'))) return relative(dir, out);
  }
  return out;
}

export function engineFor(
  { generators, settings }: Options,
  input: Input,
  encryption: Encryption | undefined,
  background?: Background,
): Engine {
  return new Engine({ generators, settings, input, encryption, background, containment: containment() });
}

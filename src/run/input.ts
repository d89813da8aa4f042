// Opens what the options name as the input. Each adapter is loaded only when it is used.
import { existsSync } from 'node:fs';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import { ClusterClient } from '../cluster/client';
import { ClusterInput } from '../cluster/cluster-input';
import type { Options } from '../config/resolve';
import { containment, tell } from '../containment/worker';
import { Engine, watchSpecsOf, type Background, type Input, type WatchSpec } from '../engine';
import { withoutOurVariables } from '../environment';
import { DeriveError } from '../errors';
import { readFileInput } from '../files/file-input';
import { clusterOf } from '../kube/objects';
import type { Log } from '../log';
import type { Encryption } from '../output/encryption';
import type { SealerFor } from '../output/sealed-file';
import { loadEncryption } from '../secrets/encryption';
import { CertificateSealer } from '../secrets/sealer';

export async function connect({ kubeconfig, context, env }: Options): Promise<ClusterClient> {
  const { ClusterClient } = await import('../cluster/client.js');
  return ClusterClient.connect({ kubeconfig, context, env: withoutOurVariables(env) });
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

/** Reads the files of `--from`, or else the cluster, for as long as `use` runs. `client` is undefined for files. */
export async function withInput<T>(
  options: Options,
  log: Log,
  use: (input: Input, client: ClusterClient | undefined) => Promise<T>,
): Promise<T> {
  if (options.from) {
    if (options.serverDryRun) throw new DeriveError('--server-dry-run needs a cluster; leave it or --from out');
    if (options.from.includes('-')) tell({ type: 'spent' });
    const watchSpecs = watchSpecsOf(options.generators, options.settings);
    return use(await readFileInput(options.from, watchSpecs, { exclude: [options.out] }), undefined);
  }
  return withClient(options, async (client) => use(await readCluster(client, options, log), client));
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

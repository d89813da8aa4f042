// Flags override variables, which override the config file, which overrides the defaults.
import { dirname, isAbsolute, join } from 'node:path';
import type { Generator } from '../api/generator';
import type { Settings } from '../engine';
import { wholeEnvironment } from '../environment';
import { DeriveError } from '../errors';
import { parseSelector } from '../kube/selectors';
import { parseShard } from '../output/shards';
import type { TargetClusterConfig } from './config';
import { findConfig, loadConfig, type ConfigFile } from './load';
import {
  checkSecretOptions,
  encryptsSecrets,
  flagOf,
  OPTION_SPECS,
  readOption,
  variableOf,
  type OptionName,
  type OptionSpec,
  type OptionValues,
} from './options';
import { revisionOf } from './revision';
import { checkShardOptions } from './shard-option';
import { readTargetClusters } from './target-clusters';

export interface Options extends OptionValues {
  /** The variables that the command was run with, credentials included. */
  readonly env: NodeJS.ProcessEnv;
  readonly configFile: string | undefined;
  readonly generators: readonly Generator[];
  readonly targetClusters: ReadonlyMap<string, TargetClusterConfig>;
  readonly settings: Settings;
  /** `revision`, or its default. Unset without a repository. */
  readonly codeRevision?: string;
}

interface Layer {
  /** How an error names a value of this layer. */
  readonly label: (name: OptionName) => string;
  readonly value: (name: OptionName, spec: OptionSpec<unknown>) => unknown;
}

/** `flags` holds only those that were given. Options that the command does not have are not in `names`. */
export async function resolveOptions(
  names: readonly OptionName[],
  flags: Readonly<Record<string, unknown>>,
  env: NodeJS.ProcessEnv,
): Promise<Options> {
  const configFile = findConfig((flags.config as string | undefined) ?? (env.CDK8S_DERIVE_CONFIG || undefined));
  const file = configFile === undefined ? undefined : await loadConfig(configFile);
  const layers: Layer[] = [
    { label: flagOf, value: (name) => flags[name] },
    { label: variableOf, value: (name, spec) => fromVariable(env[variableOf(name)], spec) },
    ...(file ? [configLayer(file)] : []),
  ];

  const values: Record<string, unknown> = {};
  const ranks = new Map<OptionName, number>();
  for (const [name, spec] of OPTION_SPECS) {
    const rank = names.includes(name) ? layers.findIndex((layer) => layer.value(name, spec) !== undefined) : -1;
    const layer = layers[rank];
    if (layer) ranks.set(name, rank);
    values[name] = readOption(spec, layer?.value(name, spec), layer?.label(name) ?? name);
  }
  // A config may name both a repository and a directory. The one that is named more directly is meant.
  const [out, repo] = [ranks.get('out') ?? Infinity, ranks.get('repo') ?? Infinity];
  if (out === 0 && repo === 0)
    throw new DeriveError('--out and --repo are two places for the output; pass one of them');
  if (out < repo) values.repo = undefined;
  if (ranks.get('applier') === 0 && values.applier !== 'none' && values.repo === undefined) {
    throw new DeriveError('--applier needs the repository that it applies; pass --repo');
  }

  const options = values as OptionValues;
  checkSecretOptions(options);
  const generators = file?.config.generators ?? (await import('../generators/index.js')).builtInGenerators();
  checkShardOptions(options, generators);
  const targetClusters = readTargetClusters(file?.config.targetClusters, options, (path) =>
    besideConfig(String(configFile), path),
  );
  const units = {
    split: options.split === 'namespace',
    buckets: options.buckets,
    encrypts: encryptsSecrets(generators, options),
    patch: file?.config.unitPatch,
  };
  const settings = { ...settingsOf(options, file, targetClusters), ...(names.includes('split') && { units }) };
  const codeRevision = options.revision ?? (options.repo === undefined ? undefined : revisionOf(configFile));
  return { ...options, env: wholeEnvironment(env), codeRevision, configFile, generators, targetClusters, settings };
}

function fromVariable(text: string | undefined, spec: OptionSpec<unknown>): unknown {
  if (!text) return undefined;
  return spec.repeatable ? text.split(',').map((each) => each.trim()) : text;
}

function configLayer({ path, config }: ConfigFile): Layer {
  const beside = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(beside);
    return typeof value === 'string' && value !== '-' ? besideConfig(path, value) : value;
  };
  return {
    label: (name) => `${path}: ${name}`,
    value: (name, spec) => (spec.isPath ? beside(config[name]) : config[name]),
  };
}

function besideConfig(configFile: string, path: string): string {
  return isAbsolute(path) ? path : join(dirname(configFile), path);
}

function settingsOf(
  options: OptionValues,
  file: ConfigFile | undefined,
  clusters: Options['targetClusters'],
): Settings {
  return {
    ownerReferences: options.ownerReferences,
    patchDelivery: options.patchDelivery,
    carrierNamespace: options.carrierNamespace,
    plaintextSecrets: options.plaintextSecrets,
    sealedSecrets: options.sealedSecretsCert !== undefined,
    namespaces: options.namespace ?? [],
    selector: options.selector === undefined ? undefined : parseSelector(options.selector),
    shard: options.shard === undefined ? undefined : parseShard(options.shard),
    guards: file?.config.guards ?? {},
    targetClusters: new Map(
      Array.from(clusters, ([name, { pull = false, unchecked, ageRecipient = [], sealedSecretsCert }]) => [
        name,
        { pull, unchecked, sealed: sealedSecretsCert !== undefined, hasRecipients: ageRecipient.length > 0 },
      ]),
    ),
    kubernetesVersion: options.kubernetesVersion,
    generatorTimeoutMs: options.generatorTimeout,
  };
}

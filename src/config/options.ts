// The one table from which flags, variables and config keys are read, checked and explained.
import type { Generator } from '../api/generator';
import { DeriveError, messageOf } from '../errors';
import { Secret } from '../kube/core';
import { dnsLabelProblem } from '../kube/names';
import { parseShard } from '../output/shards';
import { millisecondsOf } from '../time';
import type { Config } from './config';

export type OptionName = Exclude<keyof Config, 'generators' | 'guards' | 'targetClusters' | 'unitPatch'>;

export interface OptionSpec<T> {
  readonly help: string;
  /** What the flag takes, as help shows it. A switch takes nothing. */
  readonly takes?: string;
  readonly repeatable?: boolean;
  /** In a config file, it is relative to that file. */
  readonly isPath?: boolean;
  readonly fallback?: string | boolean;
  /** Takes the text of a flag or a variable, or any value from a config file. Throws what it should have been. */
  readonly read: (value: unknown) => T;
}

function wrong(expected: string): never {
  throw new DeriveError(expected);
}

const text = (value: unknown): string => (typeof value === 'string' && value !== '' ? value : wrong('some text'));

function flag(value: unknown): boolean {
  if (value === true || value === 'true' || value === '1') return true;
  return value === false || value === 'false' || value === '0' ? false : wrong('true or false');
}

const DAY_MS = 86_400_000;

export function duration(value: unknown): number {
  const ms = millisecondsOf(value);
  return ms <= DAY_MS ? ms : wrong('a duration of at most 24h, such as 500ms, 5s or 2m');
}

const period = (value: unknown): number => duration(value) || wrong('a duration above 0, such as 30s');
const positive = (value: unknown): number => (Number(value) > 0 ? Number(value) : wrong('a number above 0'));
const count = (value: unknown): number =>
  /^[1-9]\d{0,3}$/.test(String(value)) ? Number(value) : wrong('a whole number from 1 to 9999');
const namespace = (value: unknown): string =>
  dnsLabelProblem(text(value)) ? wrong("a namespace's name") : text(value);

function oneOf<const T extends string>(...choices: T[]): (value: unknown) => T {
  return (value) => choices.find((choice) => choice === value) ?? wrong(`one of ${choices.join(', ')}`);
}

function listOf<T>(read: (value: unknown) => T): (value: unknown) => T[] {
  return (value) => (Array.isArray(value) ? value : [value]).map(read);
}

const file = { takes: 'file', isPath: true, read: text };
const toggle = { fallback: false, read: flag };

export const OPTIONS = {
  from: {
    help: 'read a file, a folder or - in place of the cluster',
    takes: 'path',
    repeatable: true,
    isPath: true,
    read: listOf(text),
  },
  kubeconfig: { ...file, help: 'as in kubectl' },
  context: { help: 'as in kubectl', takes: 'name', read: text },
  targetKubeconfigs: {
    ...file,
    takes: 'dir',
    help: "has the target clusters' kubeconfigs, by name",
  },
  namespace: {
    help: 'only sources in this namespace; _cluster for cluster-scoped ones',
    takes: 'name',
    repeatable: true,
    read: listOf((value) => (value === '_cluster' ? value : namespace(value))),
  },
  selector: { help: 'only sources with these labels, as in kubectl', takes: 'labels', read: text },
  shard: {
    help: 'only this share of the namespaces, beside sidecars that have the others and write the same directory',
    takes: 'i/n',
    read: (value) => (parseShard(text(value)) ? text(value) : wrong('a share such as 2/4, of at most 99')),
  },

  out: { help: 'the output directory on disk', takes: 'dir', isPath: true, fallback: 'dist', read: text },
  repo: { help: 'the git repository for the output', takes: 'url', read: text },
  branch: { help: 'its branch', takes: 'name', fallback: 'main', read: text },
  path: { help: 'the output directory in the repository', takes: 'dir', fallback: 'dist', read: text },

  applier: {
    help: 'what applies the output: argo-cd, flux, or none to read no verdicts (default: whichever is found)',
    takes: 'name',
    read: oneOf('argo-cd', 'flux', 'none'),
  },
  applierNamespace: {
    help: 'where its objects are (default: any namespace that may be read)',
    takes: 'name',
    read: namespace,
  },
  split: {
    help: 'namespace, to write an Application or Kustomization for each namespace, or none',
    takes: 'by',
    read: oneOf('namespace', 'none'),
  },
  buckets: { help: 'with --split, spread the namespaces over this many of them', takes: 'count', read: count },

  ownerReferences: { help: 'leave out owner references, for output that is portable', fallback: true, read: flag },
  patchDelivery: {
    help: 'how finalizer and owner patches travel: carrier or manifest',
    takes: 'way',
    fallback: 'carrier',
    read: oneOf('carrier', 'manifest'),
  },
  carrierNamespace: { help: 'where carriers go', takes: 'name', fallback: 'cdk8s-derive', read: namespace },
  serverDryRun: { ...toggle, help: 'have the API server try each change first; takes write rights' },
  kubernetesVersion: {
    help: "the version whose rules output must meet (default: the cluster's; for files, the oldest supported)",
    takes: 'version',
    read: (value) => (/^1\.\d+(\.\d+)?$/.test(text(value)) ? text(value) : wrong('a version such as 1.36')),
  },
  generatorTimeout: { help: 'how long one source may take', takes: 'time', fallback: '30s', read: period },

  ageKeyFile: { ...file, help: 'age identities; all decrypt, and the first is a recipient' },
  ageRecipient: { help: 'who else can decrypt Secrets', takes: 'key', repeatable: true, read: listOf(text) },
  sopsConfig: { ...file, help: 'a .sops.yaml with more keys: KMS, Vault, PGP or age plugins; needs sops' },
  sealedSecretsCert: { ...file, help: 'write Secrets as SealedSecrets, for the controller with this certificate' },
  plaintextSecrets: { ...toggle, help: 'write Secrets in clear' },

  gitAuthor: { help: 'the author of commits, as "Name <email>"', takes: 'author', read: text },
  revision: { help: "names the generators' code in commits (default: a digest of it)", takes: 'text', read: text },
  gitTokenFile: { ...file, help: 'the token for HTTPS, in place of CDK8S_DERIVE_GIT_TOKEN' },
  gitUsername: { help: 'the user name that goes with the token', takes: 'name', read: text },
  gitSshKeyFile: { ...file, help: 'the private key for SSH' },
  gitKnownHostsFile: { ...file, help: 'the host keys for SSH' },
  gitSigningKey: { help: 'sign commits with this SSH or OpenPGP key file, or GnuPG key id', takes: 'key', read: text },
  gitTimeout: { help: 'how long one git command or API call may take', takes: 'time', fallback: '2m', read: period },
  notifyUrl: { help: "Argo CD's or Flux's webhook, called after each push", takes: 'url', read: text },
  notifySecretFile: { ...file, help: "the webhook's secret" },
  notifyCaFile: { ...file, help: "the webhook's certificate, if it is self-signed or has a private authority" },

  pullRequest: { ...toggle, help: 'propose changes in pull requests, in place of pushing to the branch' },
  autoMergeOrphans: { ...toggle, help: 'merge the request that removes objects whose owner is gone' },
  autoMergeReverts: { ...toggle, help: 'merge the request that takes back what the API server refuses' },
  gitHost: {
    help: 'github, gitlab or gitea (also for Forgejo), where the address does not tell',
    takes: 'kind',
    read: oneOf('github', 'gitlab', 'gitea'),
  },
  gitApiUrl: { help: "the host's API, where it is not in the usual place", takes: 'url', read: text },
  githubAppId: {
    help: 'act as this GitHub App, in place of a token',
    takes: 'id',
    read: (value) => text(typeof value === 'number' ? String(value) : value),
  },
  githubAppKeyFile: { ...file, help: "the App's private key" },

  readOnly: { ...toggle, help: 'write no status, patch or Event to the cluster' },
  writeRate: { help: 'writes to the cluster per second', takes: 'count', fallback: '100', read: positive },

  debounce: {
    help: 'commit after this much quiet (default: 50ms, and 500ms in a burst)',
    takes: 'time',
    read: duration,
  },
  maxWait: { help: 'commit after this long, quiet or not', takes: 'time', fallback: '5s', read: duration },
  minPushInterval: { help: 'push at most this often (default: 10s on GitHub, else 0s)', takes: 'time', read: duration },
  pollInterval: { help: "look for other people's commits this often", takes: 'time', fallback: '30s', read: period },
  lease: { help: 'elect a leader on this Lease', takes: '[namespace/]name', read: text },
  listen: { help: 'serve /healthz, /readyz and /metrics', takes: '[host]:port', read: text },
  logLevel: {
    help: 'debug, info, warn or error',
    takes: 'level',
    fallback: 'info',
    read: oneOf('debug', 'info', 'warn', 'error'),
  },
} as const satisfies Record<OptionName, OptionSpec<unknown>>;

export const OPTION_SPECS = Object.entries(OPTIONS) as [OptionName, OptionSpec<unknown>][];

type ValueOf<Spec extends OptionSpec<unknown>> =
  ReturnType<Spec['read']> | (Spec extends { fallback: unknown } ? never : undefined);

/** Every option as it is used. Durations are in milliseconds. */
export type OptionValues = { readonly [Name in OptionName]: ValueOf<(typeof OPTIONS)[Name]> };

/** Sets of options that commands take together, under the headings that help shows. */
export const OPTION_GROUPS = {
  cluster: { heading: 'Cluster', names: ['kubeconfig', 'context', 'targetKubeconfigs'] },
  files: { heading: 'Input files', names: ['from'] },
  directory: { heading: 'Directory', names: ['out'] },
  repository: {
    heading: 'Git',
    names: [
      ...['repo', 'branch', 'path', 'gitAuthor', 'revision', 'gitTokenFile', 'gitUsername', 'gitSshKeyFile'],
      ...['gitKnownHostsFile', 'gitSigningKey', 'gitTimeout', 'notifyUrl', 'notifySecretFile', 'notifyCaFile'],
      ...['pullRequest', 'autoMergeOrphans', 'autoMergeReverts'],
      ...['gitHost', 'gitApiUrl', 'githubAppId', 'githubAppKeyFile'],
    ] as OptionName[],
  },
  applier: { heading: 'Applier', names: ['applier', 'applierNamespace'] },
  units: { heading: 'Units', names: ['split', 'buckets'] },
  shard: { heading: 'Shards', names: ['shard'] },
  output: {
    heading: 'Output',
    names: [
      'namespace',
      'selector',
      'ownerReferences',
      'patchDelivery',
      'carrierNamespace',
      'serverDryRun',
      'kubernetesVersion',
      'generatorTimeout',
    ],
  },
  secrets: {
    heading: 'Secrets',
    names: ['ageKeyFile', 'ageRecipient', 'sopsConfig', 'sealedSecretsCert', 'plaintextSecrets'],
  },
  writes: { heading: 'Cluster writes', names: ['readOnly', 'writeRate'] },
  sidecar: {
    heading: 'Sidecar',
    names: ['debounce', 'maxWait', 'minPushInterval', 'pollInterval', 'lease', 'listen', 'logLevel'],
  },
} as const satisfies Record<string, { heading: string; names: readonly OptionName[] }>;

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** The flag that turns a switch on or off. */
export function switchOf(name: string, on: boolean): string {
  return on ? flagOf(name) : flagOf(name).replace('--', '--no-');
}

/** As help shows it. A switch has only the flag that changes its default. */
export function usageOf(name: OptionName): string {
  const { takes, fallback }: OptionSpec<unknown> = OPTIONS[name];
  return takes === undefined ? switchOf(name, !fallback) : `${flagOf(name)} <${takes}>`;
}

/** The value as it is used, or the default when none is given. `label` names it in an error. */
export function readOption(spec: OptionSpec<unknown>, given: unknown, label: string): unknown {
  const value = given === undefined ? spec.fallback : given;
  try {
    return value === undefined ? undefined : spec.read(value);
  } catch (cause) {
    throw new DeriveError(`${label} is not valid; give ${messageOf(cause)}`, { cause });
  }
}

export function checkSecretOptions({ sealedSecretsCert, plaintextSecrets }: OptionValues): void {
  if (sealedSecretsCert !== undefined && plaintextSecrets) {
    throw new DeriveError(
      '--sealed-secrets-cert and --plaintext-secrets are two ways to write Secrets; pass one of them',
    );
  }
}

export function encryptsSecrets(generators: readonly Generator[], { plaintextSecrets }: OptionValues): boolean {
  return !plaintextSecrets && generators.some(({ creates }) => creates?.some(({ id }) => id === Secret.id));
}

export function checkUnitOptions({ split, buckets, applier = 'none', repo }: OptionValues): void {
  if (buckets !== undefined && split === undefined)
    throw new DeriveError('--buckets needs --split namespace; pass both');
  if (split === 'namespace' && (applier === 'none' || repo === undefined)) {
    throw new DeriveError('--split needs the verdicts of the applier; pass --repo, and --applier argo-cd or flux');
  }
}

export function variableOf(name: string): string {
  return `CDK8S_DERIVE_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

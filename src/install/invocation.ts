// Turns a config into the arguments of `watch` in a pod. Whatever may be a credential becomes a key of a Secret.
import type { Generator } from '../api/generator';
import type { Config } from '../config/config';
import {
  checkSecretOptions,
  checkUnitOptions,
  encryptsSecrets,
  flagOf,
  OPTION_GROUPS,
  OPTION_SPECS,
  readOption,
  switchOf,
  variableOf,
  type OptionName,
  type OptionValues,
} from '../config/options';
import { checkShardOptions } from '../config/shard-option';
import { DeriveError } from '../errors';
import { builtInGenerators } from '../generators';
import { parseAddress } from '../git/address';
import { branchRef, outputRoot, parseAuthor } from '../git/options';
import { parseSelector } from '../kube/selectors';
import { checkLease } from '../sidecar/lease-option';

/** The Secrets that the user creates, by the end of their names. */
export type Keyring = 'git' | 'age' | 'targets';

export interface Credential {
  readonly keyring: Keyring;
  readonly key: string;
  /** The file on the user's machine that was named for it. It is never read. */
  readonly localFile?: string;
  /** Set when it is passed as this variable, and not as a file. */
  readonly variable?: string;
}

export interface Invocation {
  readonly options: OptionValues &
    Pick<Config, 'targetClusters' | 'unitPatch'> & { readonly repo: string; readonly generators: readonly Generator[] };
  /** What follows `watch`. */
  readonly flags: readonly string[];
  /** For a switch that overrides the config file back to its default, which no flag can say. */
  readonly variables: Readonly<Record<string, string>>;
  readonly credentials: readonly Credential[];
  /** Whether the applier has to decrypt. */
  readonly encrypts: boolean;
}

/** A pod reads its own cluster and writes to git. */
export const LOCAL_OPTIONS: readonly OptionName[] = ['from', 'out', 'kubeconfig', 'context'];

export function mountPath(keyring: Keyring): string {
  return `/etc/cdk8s-derive/${keyring}`;
}

export function invocationOf(config: Config, configFile: string | undefined): Invocation {
  const options = readOptions(config);
  const { ageKeyFile, sopsConfig, plaintextSecrets, targetClusters = {} } = options;
  const hasRecipients = [options, ...Object.values(targetClusters)].some((each) => each?.ageRecipient?.length);
  // Git may hold encrypted files that no generator makes any more, and a pod with recipients and no key does not start.
  const hasKeys = hasRecipients || ageKeyFile !== undefined || sopsConfig !== undefined;
  const encrypts = encryptsSecrets(options.generators, options) || (hasKeys && !plaintextSecrets);
  const needsAgeKey = (encrypts || hasRecipients) && sopsConfig === undefined;
  const implied: OptionName[] = [...gitCredentials(options), ...(needsAgeKey ? (['ageKeyFile'] as const) : [])];

  const flags = configFile === undefined ? [] : [`--config=${configFile}`];
  const variables: Record<string, string> = {};
  const credentials: Credential[] = [];
  for (const [name, spec] of OPTION_SPECS) {
    const value = config[name];
    if (
      LOCAL_OPTIONS.includes(name) ||
      name === 'targetKubeconfigs' ||
      (value === undefined && !implied.includes(name))
    )
      continue;
    const key = flagOf(name).replace(/^--|-file$/g, '');
    // A pod has no keyring, so a signing key can only be a file.
    if (spec.isPath || name === 'gitSigningKey') {
      const keyring = (OPTION_GROUPS.secrets.names as readonly string[]).includes(name) ? 'age' : 'git';
      credentials.push({ keyring, key, localFile: isFileName(value) ? value : undefined });
      flags.push(`${flagOf(name)}=${mountPath(keyring)}/${key}`);
    } else if (name === 'notifyUrl' && !/^[^@?#]+\/api\/webhook$/.test(String(value))) {
      // Argo CD's address is public, but the path of a Flux Receiver is its password.
      credentials.push({ keyring: 'git', key, variable: variableOf(name) });
    } else if (spec.takes !== undefined) {
      flags.push(...[value].flat().map((each) => `${flagOf(name)}=${each}`));
    } else if (options[name] !== spec.fallback) {
      flags.push(switchOf(name, !spec.fallback));
    } else if (configFile !== undefined) {
      variables[variableOf(name)] = String(options[name]);
    }
  }
  const targets = Object.entries(config.targetClusters ?? {}).filter(([, cluster]) => cluster?.kubeconfig);
  for (const [key, { kubeconfig }] of targets)
    credentials.push({ keyring: 'targets', key, localFile: isFileName(kubeconfig) ? kubeconfig : undefined });
  if (targets.length > 0) flags.push(`${flagOf('targetKubeconfigs')}=${mountPath('targets')}`);
  return { options, flags, variables, credentials, encrypts: encrypts && options.sealedSecretsCert === undefined };
}

/** Refuses now what would make the pod crash later. */
function readOptions(config: Config): Invocation['options'] {
  const options = Object.fromEntries(
    OPTION_SPECS.map(([name, spec]) => [name, readOption(spec, config[name] ?? undefined, `config.${name}`)]),
  ) as OptionValues;
  const { repo, branch, path, gitAuthor, selector, ageRecipient } = options;
  if (repo === undefined) throw new DeriveError('the sidecar needs a repository; pass --repo URL, or set "repo"');
  if (ageRecipient?.some((each) => /AGE-SECRET-KEY/i.test(each))) {
    throw new DeriveError('an age recipient is a private key; give its public key, which "age-keygen -y" prints');
  }
  if (options.gitApiUrl?.includes('@')) throw new DeriveError('--git-api-url holds a credential; take it out');
  branchRef(branch);
  if (gitAuthor !== undefined) parseAuthor(gitAuthor);
  if (selector !== undefined) parseSelector(selector);
  checkLease(options);
  checkSecretOptions(options);
  checkUnitOptions(options);
  const generators = config.generators ?? builtInGenerators();
  checkShardOptions({ ...options, from: undefined }, generators);
  const { targetClusters, unitPatch } = config;
  return { ...options, repo, path: outputRoot(path), generators, targetClusters, unitPatch };
}

/** The files without which a pod cannot reach the repository. */
function gitCredentials({ repo, pullRequest, githubAppId }: Invocation['options']): OptionName[] {
  const { host, origin, username, password } = parseAddress(repo);
  if (!host)
    throw new DeriveError('a pod cannot reach a repository on this disk; give --repo its HTTPS or SSH address');
  if (username ?? password) {
    throw new DeriveError(
      'the repository address holds a user name or token, which would end up in the manifests; ' +
        'take it out, and pass a user name with --git-username',
    );
  }
  const http: OptionName[] = githubAppId ? ['githubAppKeyFile'] : origin || pullRequest ? ['gitTokenFile'] : [];
  return origin || repo.startsWith('git://') ? http : [...http, 'gitSshKeyFile', 'gitKnownHostsFile'];
}

/** A key that was given in place of its file must not be printed. */
function isFileName(value: unknown): value is string {
  return typeof value === 'string' && /[./]/.test(value) && !/\n|PRIVATE KEY|AGE-SECRET-KEY/i.test(value);
}

import type { Generator, Guard } from '../api/generator';
import type { UnitInfo } from '../engine';
import type { Duration } from '../time';

export type { Duration };

/** What sets one target cluster apart. */
export interface TargetClusterConfig {
  /** The path of a kubeconfig with which the cluster is read, by its current context. It is never written to. */
  readonly kubeconfig?: string;
  /** Without `kubeconfig`, let it get new objects, although each may overwrite one that is there. @default false */
  readonly unchecked?: boolean;
  /** Its own Argo CD or Flux reads its folder, so no Application or Kustomization is written for it. @default false */
  readonly pull?: boolean;
  /** Who can decrypt its Secrets and no others, besides those who can decrypt them all. */
  readonly ageRecipient?: readonly string[];
  /** Write its Secrets as SealedSecrets, for the controller with this certificate. */
  readonly sealedSecretsCert?: string;
}

/**
 * What `cdk8s-derive.config.ts` exports. Every key but the first four is also a flag and a variable, which override it:
 * `ageKeyFile` is `--age-key-file` and `CDK8S_DERIVE_AGE_KEY_FILE`. Paths are relative to the config file.
 */
export interface Config {
  /** @default the five built-in generators */
  readonly generators?: readonly Generator[];
  /** The limits of the deletion guard by generator name, in place of the generators' own. */
  readonly guards?: Readonly<Record<string, Guard>>;
  /** By the name of a `TargetCluster`. A cluster needs `kubeconfig` or `unchecked` before it gets a new object. */
  readonly targetClusters?: Readonly<Record<string, TargetClusterConfig>>;
  /**
   * Shapes a unit's Application or Kustomization. The result is a JSON merge patch, as in
   * `({ namespace }) => ({ spec: { project: namespace ?? 'platform' } })`.
   */
  readonly unitPatch?: (unit: UnitInfo) => { readonly metadata?: object; readonly spec?: object } | undefined;

  /** Files and folders to read in place of the cluster. */
  readonly from?: readonly string[];
  readonly kubeconfig?: string;
  readonly context?: string;
  /** A folder with a file such as `eu` for each target cluster that has a `kubeconfig`, to use in place of that. */
  readonly targetKubeconfigs?: string;
  /** Only sources in these namespaces. `_cluster` stands for cluster-scoped ones. @default all */
  readonly namespace?: readonly string[];
  /** Only sources with these labels, written as for kubectl. */
  readonly selector?: string;
  /** Only one share of the namespaces, such as `2/4`. Sidecars with the other shares write the same directory. */
  readonly shard?: string;

  /** @default 'dist' */
  readonly out?: string;
  readonly repo?: string;
  /** @default 'main' */
  readonly branch?: string;
  /** The output directory within the repository. @default 'dist' */
  readonly path?: string;

  /**
   * Whose verdicts to read, so as to take back what the API server refuses. Naming one makes its absence a problem.
   * @default whichever is found to apply the output
   */
  readonly applier?: 'argo-cd' | 'flux' | 'none';
  /** Where its Applications or Kustomizations are. @default all namespaces if allowed, else 'argocd' or 'flux-system' */
  readonly applierNamespace?: string;
  /** Write an Application or Kustomization for each namespace. It needs `applier`. @default 'none' */
  readonly split?: 'namespace' | 'none';
  /** With `split`, spread the namespaces over this many units. @default one for each namespace */
  readonly buckets?: number;

  /** False makes the output portable between clusters. @default true */
  readonly ownerReferences?: boolean;
  /** @default 'carrier' */
  readonly patchDelivery?: 'carrier' | 'manifest';
  /** @default 'cdk8s-derive' */
  readonly carrierNamespace?: string;
  /** Has the API server try each change first, which takes write rights. @default false */
  readonly serverDryRun?: boolean;
  /** Whose rules output must meet, such as '1.36'. @default the cluster's; for files, the oldest supported */
  readonly kubernetesVersion?: string;
  /** @default '30s' */
  readonly generatorTimeout?: Duration;

  readonly ageKeyFile?: string;
  /** Who else can decrypt. */
  readonly ageRecipient?: readonly string[];
  /** A `.sops.yaml` whose creation rules name more keys: KMS, Vault, PGP or age plugins. Those need `sops` on PATH. */
  readonly sopsConfig?: string;
  /** Write Secrets as SealedSecrets, for the controller with this certificate. A key for our own copy is still needed. */
  readonly sealedSecretsCert?: string;
  /** @default false */
  readonly plaintextSecrets?: boolean;

  /** `Name <email>`. */
  readonly gitAuthor?: string;
  /**
   * Names the generators' code in each commit, as a commit id or an image tag does.
   * @default a digest of the config file and of the files that it imports
   */
  readonly revision?: string;
  readonly gitTokenFile?: string;
  readonly gitUsername?: string;
  readonly gitSshKeyFile?: string;
  readonly gitKnownHostsFile?: string;
  /** A file with an SSH or OpenPGP key, or a GnuPG key id. */
  readonly gitSigningKey?: string;
  /** @default '2m' */
  readonly gitTimeout?: Duration;
  /** The applier's webhook, called after each push. */
  readonly notifyUrl?: string;
  readonly notifySecretFile?: string;
  /** The webhook's certificate, or that of its authority. */
  readonly notifyCaFile?: string;

  /** Propose changes in pull requests, in place of pushing to the branch. @default false */
  readonly pullRequest?: boolean;
  /** Merge the request that removes objects whose owner is gone, as soon as the host allows. @default false */
  readonly autoMergeOrphans?: boolean;
  /** Merge the request that takes back what the API server refuses, as soon as the host allows. @default false */
  readonly autoMergeReverts?: boolean;
  /** `gitea` covers Forgejo. @default told from the repository's address */
  readonly gitHost?: 'github' | 'gitlab' | 'gitea';
  /** @default the usual place on the repository's host */
  readonly gitApiUrl?: string;
  /** Act as this GitHub App, for git and for pull requests. */
  readonly githubAppId?: string | number;
  readonly githubAppKeyFile?: string;

  /** Write nothing to the cluster. @default false */
  readonly readOnly?: boolean;
  /** Writes to the cluster per second. @default 100 */
  readonly writeRate?: number;

  /** @default '50ms' after a lone change, and '500ms' in a burst */
  readonly debounce?: Duration;
  /** @default '5s' */
  readonly maxWait?: Duration;
  /** @default '10s' on GitHub, and otherwise 0 */
  readonly minPushInterval?: Duration;
  /** How often to look for other people's commits. @default '30s' */
  readonly pollInterval?: Duration;
  /** Elect a leader on this Lease: `name` or `namespace/name`. */
  readonly lease?: string;
  /** Serve health and metrics on `host:port` or `:port`. */
  readonly listen?: string;
  /** @default 'info' */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error';
}

/** Gives a config file its type. */
export function defineConfig(config: Config): Config {
  return config;
}

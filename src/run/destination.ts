// Opens what the options name as the place for the output.
import { flagOf } from '../config/options';
import type { Options } from '../config/resolve';
import { DeriveError } from '../errors';
import { DirectoryDestination } from '../files/directory';
import { GitDestination, type GitOptions } from '../git/git-destination';
import type { Host } from '../git/pull-requests/host';
import { PullRequests } from '../git/pull-requests/pull-requests';
import type { Log } from '../log';
import type { Destination } from '../output/destination';
import { MARKER_FILE } from '../output/layout';
import { isOfOtherShard } from '../output/shards';

export interface OpenDestination {
  readonly destination: Destination;
  /** The branch that the applier reads. Without `requests`, it is the destination itself. */
  readonly git?: GitDestination;
  /** The destination itself, under `--pull-request`. */
  readonly requests?: PullRequests;
  /** Of the generators' code, for the commits of rounds. */
  readonly revision?: string;
  /** Tells the applier of a push, if that is configured. It never throws. */
  readonly announce: (before: string | undefined) => Promise<void>;
}

/** A command that edits the output would otherwise report success for a mistyped path. */
export function noOutputError({ destination }: OpenDestination): DeriveError {
  const remedy = 'check --out, or --repo, --branch and --path. If the output is lost, run synth first';
  return new DeriveError(`${destination.location} holds no output, as it has no ${MARKER_FILE}; ${remedy}`);
}

function gitOptions(options: Options, repo: string, log: Log, signal?: AbortSignal): GitOptions {
  const { shard } = options.settings;
  return {
    repo,
    branch: options.branch,
    path: options.path,
    hides: shard && ((path, text) => isOfOtherShard(path, text, shard)),
    author: options.gitAuthor,
    env: options.env,
    tokenFile: options.gitTokenFile,
    username: options.gitUsername,
    sshKeyFile: options.gitSshKeyFile,
    knownHostsFile: options.gitKnownHostsFile,
    signingKey: options.gitSigningKey,
    timeoutMs: options.gitTimeout,
    log,
    signal,
  };
}

/**
 * The repository, or else the directory, for as long as `use` runs. It has not been read yet. Aborting `signal` stops
 * a push at once.
 */
export async function withDestination<T>(
  options: Options,
  { log, signal }: { readonly log: Log; readonly signal?: AbortSignal },
  use: (open: OpenDestination) => Promise<T>,
): Promise<T> {
  const {
    repo,
    branch,
    codeRevision: revision,
    notifyUrl,
    notifySecretFile: secretFile,
    notifyCaFile: caFile,
  } = options;
  if (repo === undefined) return use({ destination: new DirectoryDestination(options.out), announce: async () => {} });

  const { GitDestination } = await import('../git/git-destination.js');
  const { notifier } = await import('../git/notify.js');
  const notify = notifyUrl && notifier({ url: notifyUrl, secretFile, caFile, repo, branch, log });
  const plain = gitOptions(options, repo, log, signal);
  const { host, token } = await hostOf(options, plain);
  const git = await GitDestination.open({ ...plain, token });
  const announce = async (before: string | undefined): Promise<void> => {
    const after = git.commit;
    if (!notify || !after || after === before) return;
    const paths = before === undefined ? undefined : await git.changedPaths(before, after).catch(() => undefined);
    await notify({ before, after, paths });
  };
  try {
    if (!host || !options.pullRequest) return await use({ destination: git, git, announce, revision });
    const { PullRequests } = await import('../git/pull-requests/pull-requests.js');
    const { autoMergeOrphans, autoMergeReverts } = options;
    const requests = new PullRequests({ base: git, host, autoMergeOrphans, autoMergeReverts, revision, log, signal });
    return await use({ destination: requests, git, requests, announce });
  } finally {
    await git.close();
  }
}

/** The git host's API, if anything needs it. */
async function hostOf(options: Options, git: GitOptions): Promise<{ host?: Host; token?: GitOptions['token'] }> {
  const { pullRequest, gitHost: kind, gitApiUrl: apiUrl, githubAppId: appId, githubAppKeyFile: appKeyFile } = options;
  const merging = (['autoMergeOrphans', 'autoMergeReverts'] as const).find((name) => options[name]);
  if (merging && !pullRequest) throw new DeriveError(`${flagOf(merging)} needs --pull-request; pass both`);
  if (!pullRequest && !appId && !appKeyFile) return {};
  const { connectHost } = await import('../git/pull-requests/connect.js');
  return connectHost(git, { kind, apiUrl, appId, appKeyFile });
}

// Reads an Application's status.
import { displayName, refKey, type KubeObject } from '../kube/objects';
import { listed } from '../listing';
import { isCascadeFinalizer } from './argo-cd';
import { maxBytesOf } from './limits';
import { isOutage, rightsWarnings } from './outages';
import { isForTarget, sourceOfApplication, type OutputPlace } from './place';
import { excusingFirstCommit, unitMarks, type Mention, type Verdict, type Wait } from './verdict';

/** An Application with one source has `revision`, and one with several has `revisions`. */
interface Revisions {
  readonly revision?: string;
  readonly revisions?: readonly string[];
}

interface ResourceResult extends Mention {
  readonly status?: string;
  readonly message?: string;
}

interface Health {
  readonly health?: { readonly status?: string };
}

interface ApplicationObject extends KubeObject {
  /** Set from the moment that a sync is asked for. */
  readonly operation?: unknown;
  readonly spec?: {
    readonly project?: string;
    readonly source?: { readonly plugin?: unknown };
    readonly sources?: readonly { readonly plugin?: unknown }[];
    readonly syncPolicy?: {
      readonly automated?: { readonly enabled?: boolean } | null;
      readonly retry?: { readonly refresh?: boolean };
    };
  };
  readonly status?: Health & {
    readonly resources?: readonly (ResourceResult & Health)[];
    readonly sync?: Revisions & { readonly status?: string };
    readonly reconciledAt?: string;
    readonly history?: readonly Revisions[];
    readonly conditions?: readonly { readonly type?: string; readonly message?: string }[];
    readonly operationState?: {
      readonly phase?: string;
      readonly message?: string;
      readonly startedAt?: string;
      readonly retryCount?: number;
      /** Also set while a failed sync waits for its retry, when the phase is still `Running`. */
      readonly finishedAt?: string;
      readonly syncResult?: Revisions & { readonly resources?: readonly ResourceResult[] };
    };
  };
}

/** What kubectl and Argo CD put before the server's words. The first form holds the whole patch. */
const PREAMBLE =
  /^(?:error when applying patch:\n.*?\nfor: "[^"]*": )?(?:error (?:when \w+ "[^"]*"|running [\w ]+): )*/s;

/** How Argo CD says that the destination is unknown or does not answer. */
const NO_CLUSTER =
  /^Failed to load live state|failed to get cluster (version|info)|there are no clusters with this name/i;

/** How it says that git or its own servers are the trouble. It quotes no value of a file in that step. */
const NO_FILES =
  /^Failed to load target state.*(?:code = (?:Unavailable|DeadlineExceeded|Canceled)|failed to (?:list refs|get git client|initialize repository|checkout)|`git fetch|unable to resolve|app path does not exist|authentication required|repository not found|cmp-server|does not decrypt for)/is;

/** It has the name of the branch in place of one when it cannot render the manifests. */
const COMMIT = /^[\da-f]{40,}$/;

export const CANNOT_COMPARE = 'cannot compare the output with the cluster';

/** Undefined for an Application that does not apply the output. */
export function applicationVerdict(application: KubeObject, output: OutputPlace): Verdict | undefined {
  const { spec, status = {} } = application as ApplicationObject;
  const source = sourceOfApplication(application, output);
  if (!source) return undefined;
  const { index, path } = source;
  const hasFinalizer = application.metadata.finalizers?.some(isCascadeFinalizer) ?? false;
  const { folders, root, cascades } = unitMarks(application, hasFinalizer);
  // A bucket has a source for each folder, and for a moment they can be at different commits.
  const revisionOf = (each: Revisions | undefined): string | undefined =>
    folders && new Set(each?.revisions).size > 1 ? undefined : (each?.revisions?.[index] ?? each?.revision);
  const messagesOf = (...types: string[]): string[] =>
    (status.conditions ?? []).flatMap(({ type = '', message = '' }) => (types.includes(type) ? message : []));

  const { phase, message, finishedAt, syncResult } = status.operationState ?? {};
  const [compared, isSynced] = [revisionOf(status.sync), status.sync?.status === 'Synced'];
  const [invalid] = messagesOf('InvalidSpecError');
  const unread = invalid
    ? { ...comparisonFailure(invalid), isUnexplained: false }
    : comparisonFailure(messagesOf('ComparisonError')[0]);
  // The result of a sync that has given up stays in the status, even when a later commit needed no sync.
  const isCurrent =
    (phase === 'Running' && !unread?.isUnexplained) || (!isSynced && revisionOf(syncResult) === compared);
  const results = isCurrent ? (syncResult?.resources ?? []) : [];
  const failures = results
    .filter((result) => result.status === 'SyncFailed')
    .map(({ kind, group = '', namespace, name, message = '' }) => ({
      kind,
      group,
      namespace,
      name,
      reason: message.replace(PREAMBLE, ''),
    }));
  const refusals = failures.filter(({ reason }) => !isOutage(reason, isForTarget(output, path)));
  const other = failures.find((each) => !refusals.includes(each));
  const failedWhole = isCurrent && finishedAt && phase !== 'Succeeded' && failures.length === 0;
  const failure: Failure | undefined =
    unread ??
    (other && { outage: `cannot apply ${other.kind}/${refKey(other)}: ${other.reason}` }) ??
    (failedWhole ? syncFailure(message) : undefined);
  const busy = phase === 'Running' && !finishedAt;
  const automated = spec?.syncPolicy?.automated;
  const { plugin } = spec?.sources?.[index] ?? spec?.source ?? {};

  return excusingFirstCommit({
    applier: 'argo-cd',
    name: displayName(application),
    path,
    folders,
    root,
    cascades,
    maxBytes: plugin ? undefined : maxBytesOf(application),
    suspended: !automated || automated.enabled === false,
    busy,
    awaited:
      busy && message?.startsWith('waiting for deletion')
        ? results.flatMap(({ status, kind, namespace, name }) => (status === 'Pruned' ? { kind, namespace, name } : []))
        : undefined,
    wait: waitOf(application, compared !== revisionOf(syncResult)),
    applied: isSynced && !unread ? compared : revisionOf(status.history?.at(-1)),
    remembered: revisionOf(status.history?.at(-1)),
    tried: isCurrent ? revisionOf(syncResult) : unread?.isUnexplained ? COMMIT.exec(compared ?? '')?.[0] : undefined,
    refusals,
    outage: failure?.outage,
    isUnexplained: failure?.isUnexplained,
    isUntouched:
      failure?.isUnexplained && phase === 'Succeeded' && revisionOf(syncResult) === revisionOf(status.history?.at(-1)),
    // Otherwise the health may be that of the objects as they were before the sync.
    unhealthy: isSynced ? unhealthyIn(status) : undefined,
    warnings: [...messagesOf('ExcludedResourceWarning'), ...rightsWarnings(refusals)],
  });
}

type Failure = Pick<Verdict, 'outage' | 'isUnexplained'>;

function comparisonFailure(message: string | undefined): Failure | undefined {
  if (message === undefined) return undefined;
  if (message.startsWith('Failed to compare')) return { outage: `${CANNOT_COMPARE}: ${message}`, isUnexplained: true };
  if (NO_CLUSTER.test(message)) return { outage: `cannot reach the cluster: ${message}` };
  return { outage: `cannot fetch or read the repository: ${message}`, isUnexplained: !NO_FILES.test(message) };
}

function syncFailure(message = ''): Failure {
  const [, cause] = /^ComparisonError: (.*)/s.exec(message) ?? [];
  const isUnexplained = cause ? comparisonFailure(cause)?.isUnexplained : !message.startsWith('Operation terminated');
  return { outage: `cannot sync: ${message}`, isUnexplained };
}

/** A sync that waits, or that retries without `refresh`, takes no later commit. So no revert can end it. */
function waitOf({ metadata, operation, spec, status = {} }: ApplicationObject, hasNews: boolean): Wait | undefined {
  const { phase, message = '', startedAt: since = '', finishedAt, retryCount } = status.operationState ?? {};
  if (phase !== 'Running') {
    const why = `has seen the commit and starts no sync; ask an operator about the sync windows of its project ${spec?.project}`;
    return hasNews && !operation && status.sync?.status === 'OutOfSync'
      ? { why, since: status.reconciledAt ?? '', isMeant: true }
      : undefined;
  }
  const terminate = `an operator to run "argocd app terminate-op ${metadata.name}"`;
  if (hasNews && retryCount && !spec?.syncPolicy?.retry?.refresh)
    return { why: `keeps retrying an earlier commit; ask ${terminate}, and to set retry.refresh`, since };
  const [, what, kind, name] =
    /^waiting for (deletion|healthy state|completion) of (?:hook )?\S*\/(\w+)\/(\S+)/.exec(message) ?? [];
  if (finishedAt || !what) return undefined;
  const objects = (status.operationState?.syncResult?.resources ?? [])
    .filter((each) => each.kind === kind && each.name === name)
    .map((each) => `${kind}/${refKey(each)}`);
  const [end, cure] = what === 'deletion' ? ['be deleted', 'release its finalizers'] : ['be ready', 'mend it'];
  return {
    why: `applies nothing while it waits for ${listed(objects) || `${kind}/${name}`} to ${end}; ask its owner to ${cure}, or ${terminate}`,
    since,
  };
}

/** Since version 3, Argo CD gives the health of each resource only with `controller.resource.health.persist`. */
function unhealthyIn(status: NonNullable<ApplicationObject['status']>): Verdict['unhealthy'] {
  const isFine = ({ health }: Health): boolean => health?.status === 'Healthy' || health?.status === 'Suspended';
  if (isFine(status)) return [];
  const named = (status.resources ?? []).filter((each) => each.health && !isFine(each));
  return named.length > 0 ? named.map(({ kind, namespace, name }) => ({ kind, namespace, name })) : undefined;
}

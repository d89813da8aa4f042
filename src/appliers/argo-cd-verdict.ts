// Reads an Application's status.
import { displayName, refKey, type KubeObject } from '../kube/objects';
import { isForTarget, sourceOfApplication, type OutputPlace } from './place';
import { excusingFirstCommit, isRefusal, unitMarks, type Mention, type Verdict } from './verdict';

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
  readonly spec?: {
    readonly syncPolicy?: { readonly automated?: { readonly enabled?: boolean } | null };
  };
  readonly status?: Health & {
    readonly resources?: readonly (ResourceResult & Health)[];
    readonly sync?: Revisions & { readonly status?: string };
    readonly history?: readonly Revisions[];
    readonly conditions?: readonly { readonly type?: string; readonly message?: string }[];
    readonly operationState?: {
      readonly phase?: string;
      readonly message?: string;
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

/** It may end in `/background` or `/foreground`. */
const CASCADE_FINALIZER = 'resources-finalizer.argocd.argoproj.io';

/** Undefined for an Application that does not apply the output. */
export function applicationVerdict(application: KubeObject, output: OutputPlace): Verdict | undefined {
  const { spec, status = {} } = application as ApplicationObject;
  const source = sourceOfApplication(application, output);
  if (!source) return undefined;
  const { index, path } = source;
  const hasFinalizer = application.metadata.finalizers?.some((name) => name.startsWith(CASCADE_FINALIZER)) ?? false;
  const { folders, root, cascades } = unitMarks(application, hasFinalizer);
  // A bucket has a source for each folder, and for a moment they can be at different commits.
  const revisionOf = (each: Revisions | undefined): string | undefined =>
    folders && new Set(each?.revisions).size > 1 ? undefined : (each?.revisions?.[index] ?? each?.revision);
  const messagesOf = (...types: string[]): string[] =>
    (status.conditions ?? []).flatMap(({ type = '', message = '' }) => (types.includes(type) ? message : []));

  const { phase, message, finishedAt, syncResult } = status.operationState ?? {};
  const [compared, isSynced] = [revisionOf(status.sync), status.sync?.status === 'Synced'];
  // The result of a sync that has given up stays in the status, even when a later commit needed no sync.
  const isCurrent = phase === 'Running' || (!isSynced && revisionOf(syncResult) === compared);
  const failures = (isCurrent ? (syncResult?.resources ?? []) : [])
    .filter((result) => result.status === 'SyncFailed')
    .map(({ kind, group = '', namespace, name, message = '' }) => ({
      kind,
      group,
      namespace,
      name,
      reason: message.replace(PREAMBLE, ''),
    }));
  const refusals = failures.filter(({ reason }) => isRefusal(reason, isForTarget(output, path)));
  const other = failures.find((each) => !refusals.includes(each));
  const [unreadable] = messagesOf('ComparisonError', 'InvalidSpecError');
  const failedWhole = isCurrent && finishedAt && phase !== 'Succeeded' && failures.length === 0;
  const busy = phase === 'Running' && !finishedAt;
  const pruned = (syncResult?.resources ?? []).filter((result) => result.status === 'Pruned');
  const automated = spec?.syncPolicy?.automated;

  return excusingFirstCommit({
    applier: 'argo-cd',
    name: displayName(application),
    path,
    folders,
    root,
    cascades,
    suspended: !automated || automated.enabled === false,
    busy,
    awaited:
      busy && message?.startsWith('waiting for deletion')
        ? pruned.map(({ kind, namespace, name }) => ({ kind, namespace, name }))
        : undefined,
    applied: isSynced ? compared : revisionOf(status.history?.at(-1)),
    remembered: revisionOf(status.history?.at(-1)),
    tried: isCurrent ? revisionOf(syncResult) : undefined,
    refusals,
    outage: unreadable
      ? `cannot ${NO_CLUSTER.test(unreadable) ? 'reach the cluster' : 'fetch or read the repository'}: ${unreadable}`
      : other
        ? `cannot apply ${other.kind}/${refKey(other)}: ${other.reason}`
        : failedWhole
          ? `cannot sync: ${message}`
          : undefined,
    // Otherwise the health may be that of the objects as they were before the sync.
    unhealthy: isSynced ? unhealthyIn(status) : undefined,
    warnings: messagesOf('ExcludedResourceWarning'),
  });
}

/** Since version 3, Argo CD gives the health of each resource only with `controller.resource.health.persist`. */
function unhealthyIn(status: NonNullable<ApplicationObject['status']>): Verdict['unhealthy'] {
  const isFine = ({ health }: Health): boolean => health?.status === 'Healthy' || health?.status === 'Suspended';
  if (isFine(status)) return [];
  const named = (status.resources ?? []).filter((each) => each.health && !isFine(each));
  return named.length > 0 ? named.map(({ kind, namespace, name }) => ({ kind, namespace, name })) : undefined;
}

// Reads the status of a Kustomization and of its GitRepository.
import { displayName, refKey, type KubeObject } from '../kube/objects';
import { listed } from '../listing';
import { isOutage, rightsWarnings } from './outages';
import { isForTarget, sourceOfKustomization, type OutputPlace } from './place';
import { excusingFirstCommit, unitMarks, type Mention, type Refusal, type Verdict } from './verdict';

interface FluxObject extends KubeObject {
  readonly spec?: {
    readonly suspend?: boolean;
    readonly wait?: boolean;
    readonly deletionPolicy?: string;
  };
  readonly status?: {
    readonly conditions?: readonly Partial<Condition>[];
    readonly lastAppliedRevision?: string;
    readonly lastAttemptedRevision?: string;
    readonly history?: readonly { readonly lastReconciledStatus?: string; readonly metadata?: { revision?: string } }[];
    readonly inventory?: { readonly entries?: readonly { readonly id?: string }[] };
  };
}

type Condition = Record<'type' | 'status' | 'reason' | 'message' | 'lastTransitionTime', string>;

/** Flux stops at the first object that fails, as in `Service/shop/web dry-run failed (Invalid): ...`. */
const FAILED_OBJECT =
  /^(\w+)\/(?:([^/ ]+)\/)?([^/]+?) (?:dry-run|apply|delete|query|normalization|immutable|metadata|failed|not found)[^:]*: (.*)$/s;

/** It tries all deletions, and joins their failures. */
const DELETIONS = 'delete failed, errors: ';
const BETWEEN_DELETIONS = /;(?=\w+\/\S+ (?:delete|query) failed: |$)/;

/** It fails for these reasons only once it has the files. */
const FAILS_ON_FILES = ['BuildFailed', 'ReconciliationFailed', 'PruneFailed'];

/** As in `timeout waiting for: [Deployment/shop/web status: 'InProgress']`. */
const UNHEALTHY_OBJECT = /(\w+)\/(?:([^/ ]+)\/)?([^/ ]+) (?:status: '|\(unknown status\))/g;

const ENDS_APPLIED = ['ReconciliationSucceeded', 'HealthCheckFailed'];

/** Undefined for a Kustomization that does not apply the output. `repositories` are by `refKey`. */
export function kustomizationVerdict(
  kustomization: KubeObject,
  repositories: ReadonlyMap<string, KubeObject>,
  output: OutputPlace,
): Verdict | undefined {
  const { spec = {}, status = {} } = kustomization as FluxObject;
  const source = sourceOfKustomization(kustomization, repositories, output);
  if (!source) return undefined;
  const { path } = source;
  const repository: FluxObject = source.repository;

  const ready = conditionOf(kustomization, 'Ready');
  // A health check comes after everything has been applied.
  const isUnhealthy = ready.reason === 'HealthCheckFailed';
  const isChecking =
    ready.status === 'Unknown' &&
    conditionOf(kustomization, 'Reconciling').message?.startsWith('Running health checks');
  const isDependent = ready.reason === 'DependencyNotReady';
  const failure = ready.status === 'False' && !isUnhealthy && !isDependent ? (ready.message ?? '') : undefined;
  const failures = failedObjectsIn(failure ?? '');
  const refusals = failures.filter(({ reason }) => !isOutage(reason, isForTarget(output, path)));
  const [[named], [refusal]] = [failures, refusals];
  // Before all else it waits for its Namespaces, CRDs and classes, even for those that it is told to pass over.
  const unready = failure && !named ? listed(unreadyIn(failure).map((each) => `${each.kind}/${refKey(each)}`)) : '';
  const problem = unready
    ? `applies nothing until ${unready} is ready; ask its owner or an operator to mend or delete it`
    : named && !refusal
      ? `cannot apply ${named.kind}/${refKey(named)}`
      : 'cannot apply';
  // `lastAppliedRevision` moves only when all is healthy. The history has the latest attempt first.
  const sent = status.history?.find(({ lastReconciledStatus = '' }) => ENDS_APPLIED.includes(lastReconciledStatus));
  const remembered = commitOf(sent?.metadata?.revision ?? status.lastAppliedRevision);
  const fetchFailed = conditionOf(repository, 'FetchFailed');
  const isDown = fetchFailed.status === 'True';
  const isUnexplained =
    !isDown && !named && !unready && FAILS_ON_FILES.includes(ready.reason ?? '') && !isOutage(failure ?? '');
  return excusingFirstCommit({
    applier: 'flux',
    name: displayName(kustomization),
    path,
    ...unitMarks(kustomization, spec.deletionPolicy !== 'Orphan'),
    suspended: Boolean(spec.suspend) || Boolean(repository.spec?.suspend),
    busy: ready.status === 'Unknown' && !isChecking,
    applied:
      isUnhealthy || isChecking || ready.status === 'True'
        ? commitOf(status.lastAttemptedRevision ?? status.lastAppliedRevision)
        : remembered,
    remembered,
    tried: commitOf(status.lastAttemptedRevision),
    refusals,
    wait: isDependent
      ? { why: 'waits for a Kustomization that it depends on', since: ready.lastTransitionTime ?? '', isMeant: true }
      : undefined,
    outage: isDown
      ? `cannot fetch the repository: ${fetchFailed.message}`
      : failure && !refusal
        ? `${problem}: ${named?.reason ?? failure}`
        : undefined,
    isUnexplained,
    tracked:
      refusal || isUnexplained ? (status.inventory?.entries ?? []).map(({ id = '' }) => inventoryEntry(id)) : undefined,
    unhealthy: spec.wait ? unhealthyIn(ready) : undefined,
    warnings: rightsWarnings(refusals),
  });
}

function failedObjectsIn(message: string): Refusal[] {
  const parts = message.startsWith(DELETIONS) ? message.slice(DELETIONS.length).split(BETWEEN_DELETIONS) : [message];
  return parts.flatMap((part) => {
    const [, kind, namespace, name, reason = ''] = FAILED_OBJECT.exec(part) ?? [];
    return kind && name ? { kind, namespace, name, reason } : [];
  });
}

function unreadyIn(message: string): Mention[] {
  if (
    !/^(?:health check failed after \S+: )?(?:timeout waiting for|failed early due to stalled resources): \[/.test(
      message,
    )
  )
    return [];
  return Array.from(message.matchAll(UNHEALTHY_OBJECT), ([, kind = '', namespace, name = '']) => ({
    kind,
    namespace,
    name,
  }));
}

/** A check that ends early, on an object that has stalled, has not judged the others. */
function unhealthyIn({ status, reason, message = '' }: Partial<Condition>): Verdict['unhealthy'] {
  if (status === 'True') return [];
  if (reason !== 'HealthCheckFailed' || !message.includes('timeout waiting for: [')) return undefined;
  const named = unreadyIn(message);
  return named.length > 0 ? named : undefined;
}

/** From `namespace_name_group_kind`, where two underscores in the name stand for a colon. */
function inventoryEntry(id: string): Mention {
  const [namespace, ...rest] = id.split('_');
  return { kind: rest.at(-1) ?? '', namespace, name: rest.slice(0, -2).join('_').replaceAll('__', ':') };
}

function conditionOf({ status }: FluxObject, type: string): Partial<Condition> {
  return status?.conditions?.find((condition) => condition.type === type) ?? {};
}

/** From such as `main@sha1:5394cb7f`. */
function commitOf(revision: string | undefined): string | undefined {
  return revision?.slice(revision.lastIndexOf(':') + 1);
}

// Reads the status of a Kustomization and of its GitRepository.
import { displayName, type KubeObject } from '../kube/objects';
import { isForTarget, sourceOfKustomization, type OutputPlace } from './place';
import { excusingFirstCommit, isRefusal, unitMarks, type Mention, type Refusal, type Verdict } from './verdict';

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

type Condition = Record<'type' | 'status' | 'reason' | 'message', string>;

/** Flux stops at the first object that fails, as in `Service/shop/web dry-run failed (Invalid): ...`. */
const FAILED_OBJECT = /^(\w+)\/(?:([^/ ]+)\/)?([^/]+?) (?:(?:dry-run|apply) failed(?: \(\w+\))?|not found): (.*)$/s;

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
  const failure = ready.status === 'False' && !isUnhealthy ? ready.message : undefined;
  const refusal = refusalIn(failure ?? '', isForTarget(output, path));
  // `lastAppliedRevision` moves only when all is healthy. The history has the latest attempt first.
  const sent = status.history?.find(({ lastReconciledStatus = '' }) => ENDS_APPLIED.includes(lastReconciledStatus));
  const remembered = commitOf(sent?.metadata?.revision ?? status.lastAppliedRevision);
  const fetchFailed = conditionOf(repository, 'FetchFailed');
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
    refusals: refusal ? [refusal] : [],
    outage:
      fetchFailed.status === 'True'
        ? `cannot fetch the repository: ${fetchFailed.message}`
        : failure && !refusal
          ? `cannot apply: ${failure}`
          : undefined,
    tracked: refusal && (status.inventory?.entries ?? []).map(({ id = '' }) => inventoryEntry(id)),
    unhealthy: spec.wait ? unhealthyIn(ready) : undefined,
    warnings: [],
  });
}

function refusalIn(message: string, inTarget: boolean): Refusal | undefined {
  const [, kind, namespace, name, reason = ''] = FAILED_OBJECT.exec(message) ?? [];
  return kind && name && isRefusal(reason, inTarget) ? { kind, namespace, name, reason } : undefined;
}

/** A check that ends early, on an object that has stalled, has not judged the others. */
function unhealthyIn({ status, reason, message = '' }: Partial<Condition>): Verdict['unhealthy'] {
  if (status === 'True') return [];
  if (reason !== 'HealthCheckFailed' || !message.includes('timeout waiting for: [')) return undefined;
  const named = Array.from(message.matchAll(UNHEALTHY_OBJECT), ([, kind = '', namespace, name = '']) => ({
    kind,
    namespace,
    name,
  }));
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

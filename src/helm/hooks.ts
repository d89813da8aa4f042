// Helm's hooks, as annotations describe them: https://helm.sh/docs/topics/charts_hooks/
import { HELM_HOOK, isHookKey } from '../appliers/hooks';
import { own } from '../json';
import { runsToEnd } from '../kube/live/health';
import { withAnnotations, withoutKeys, type KubeObject } from '../kube/objects';

/** On an object that is in the output only for one run of a release's hooks. */
const PASSING_ANNOTATION = 'cdk8s-derive/hook';
const RUN_ANNOTATION = 'cdk8s-derive/hook-run';
const RUN_VARIABLE = 'CDK8S_DERIVE_HOOK_RUN';

export interface Hook {
  /** Such as `pre-install`. */
  readonly events: readonly string[];
  readonly weight: number;
  /** It is deleted once the hooks have succeeded. */
  readonly isSpent: boolean;
}

interface Container {
  readonly env?: unknown[];
  readonly readinessProbe?: object;
}

/** A Job or a Pod. */
interface Workload extends KubeObject {
  readonly spec?: {
    readonly template?: Workload;
    readonly containers?: readonly Container[];
    readonly initContainers?: readonly Container[];
  };
  readonly status?: {
    readonly phase?: string;
    readonly ready?: number;
    readonly active?: number;
    readonly initContainerStatuses?: readonly { readonly state?: { readonly running?: object } }[];
  };
}

/** Helm 2's `crd-install` marks an ordinary CRD. */
export function hookOf({ metadata: { annotations } }: KubeObject): Hook | undefined {
  const words = (key: string): string[] =>
    String(own(annotations, key) ?? '')
      .split(',')
      .map((word) => word.trim().toLowerCase());
  const events = words(HELM_HOOK);
  if (events[0] === '' || events[0] === 'crd-install') return undefined;
  const [weight = ''] = words(`${HELM_HOOK}-weight`);
  return {
    events,
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : 0,
    isSpent: words(`${HELM_HOOK}-delete-policy`).includes('hook-succeeded'),
  };
}

/** Tests and rollbacks are commands of Helm's, which nobody gives here. */
export function isEverRun(hook: Hook | undefined): boolean {
  return hook?.events.some((event) => /^(pre|post)-(install|upgrade|delete)$/.test(event)) ?? false;
}

/** It has one turn in the life of a release, where an install that is begun again repeats the hooks before it. */
export function runsOnce(hook: Hook | undefined): boolean {
  return hook?.events.filter((event) => /install|upgrade/.test(event)).join() === 'post-install';
}

/** Argo CD would run a hook itself, and hold up every other source meanwhile. */
export function asOrdinary(object: KubeObject): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: withoutKeys(object.metadata.annotations, isHookKey) },
  };
}

/** `run` goes into a field that cannot be updated, so the applier makes a Job or a Pod anew for each. */
export function forRun(object: Workload, { events }: Hook, run: string): KubeObject {
  const marked = withAnnotations(object, { [PASSING_ANNOTATION]: events.join() });
  const { template, containers: [first, ...others] = [] } = object.spec ?? {};
  if (!runsToEnd(object)) return marked;
  const changed = template
    ? { template: withAnnotations({ ...template, metadata: { ...template.metadata } }, { [RUN_ANNOTATION]: run }) }
    : { containers: [{ ...first, env: [...(first?.env ?? []), { name: RUN_VARIABLE, value: run }] }, ...others] };
  return { ...marked, spec: { ...object.spec, ...changed } } as KubeObject;
}

export function isPassing({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[PASSING_ANNOTATION] !== undefined;
}

/**
 * A Pod that is ready counts as healthy, and has not ended. A Job whose pods cannot start is not running. But it does not
 * tell those from pods that are in an init container or fail a probe, so where that may be, any pod counts.
 */
export function isRunning(live: Workload | undefined): boolean {
  const { phase, ready = 0, active = 0, initContainerStatuses = [] } = live?.status ?? {};
  const { initContainers = [], containers = [] } = live?.spec?.template?.spec ?? {};
  const mayWorkUnready = initContainers.length > 0 || containers.some(({ readinessProbe }) => readinessProbe);
  return (
    phase === 'Running' ||
    initContainerStatuses.some(({ state }) => state?.running) ||
    (mayWorkUnready ? active : ready) > 0
  );
}

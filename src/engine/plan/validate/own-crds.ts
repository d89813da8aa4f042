// A source may emit a CRD along with instances of it. Until the cluster has that CRD, it cannot judge them.
import { sameJson } from '../../../json';
import { groupOf, type KubeObject } from '../../../kube/objects';
import type { Emitted } from '../../emitted';
import type { Live } from '../../observe/live';
import type { Task } from '../../task';

const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

interface Crd extends KubeObject {
  readonly spec?: {
    readonly group?: string;
    readonly names?: { readonly kind?: string };
    readonly versions?: readonly { readonly name?: string; readonly served?: boolean; readonly schema?: unknown }[];
  };
}

/** The CRD that a task emits for an object, if the cluster does not yet serve the object's version as it defines it. */
export function pendingCrdOf({ object, kindId }: Emitted, task: Task, live: Live): Emitted | undefined {
  const versionIn = ({ spec }: Crd): { readonly schema?: unknown } | undefined =>
    spec?.group === groupOf(object.apiVersion) && spec.names?.kind === object.kind && spec.versions instanceof Array
      ? spec.versions.find((each) => each?.served && `${spec.group}/${each.name}` === object.apiVersion)
      : undefined;
  const crd = task.run.emitted.find((each) => each.kindId === CRD && !each.cluster && versionIn(each.object));
  if (!crd) return undefined;
  const existing = live.object(CRD, crd.ref);
  const applied = typeof existing === 'string' ? undefined : versionIn(existing);
  const isServed =
    live.input.store.stateOf(kindId).state !== 'not-installed' &&
    live.input.schema?.(object.apiVersion, object.kind) !== 'not-served';
  return isServed && applied && sameJson(applied.schema, versionIn(crd.object)?.schema) ? undefined : crd;
}

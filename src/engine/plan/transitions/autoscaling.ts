// A source that hands a workload's replicas to an autoscaler waits, whole, until they would outlast the change.
import { heirsOfReplicas, isAutoscaled, replicasOf, shareCommand } from '../../../appliers/replicas';
import { FIELD_MANAGER } from '../../../kube/live/managed-fields';
import { displayName } from '../../../kube/objects';
import { blocked, type Standing } from '../../blocks';
import type { Emitted } from '../../emitted';
import type { Observer } from '../../observe/observer';

/** Why the source must wait. Where the workload cannot be seen, all that can be given is a warning. */
export function beforeAutoscaling(
  workload: Emitted,
  all: readonly Emitted[],
  observer: Observer,
): Standing | string | undefined {
  const { object, cluster, path } = workload;
  if (!isAutoscaled(object, all)) return undefined;
  const name = displayName(object);
  const live = observer.liveOf(object);
  if (typeof live === 'string') {
    const old = observer.fileInGit(path)?.object;
    if (!old || replicasOf(old) === undefined || (observer.followsApplier && live === 'absent')) return undefined;
    return `${name} loses spec.replicas, and may shrink to one pod until its autoscaler acts; before this is applied, run: ${shareCommand(old)}`;
  }
  if (heirsOfReplicas(object, live)?.includes(FIELD_MANAGER) !== false || replicasOf(live) === 1) return undefined;
  const who = cluster ? `in the cluster ${cluster}` : 'if the sidecar may not scale it';
  const message = `${name} goes to its autoscaler once its ${replicasOf(live)} replicas are sure to stay; ${who}, run: ${shareCommand(live)}`;
  return { ...blocked('Switching', message), toShare: cluster ? undefined : live };
}

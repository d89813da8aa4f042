// Decides which of a constructed object's labels, annotations, finalizers and owners are the generator's own.
import { METADATA_FIELDS } from '../../kube/as-stored';
import { HELM_HOOK, hookKeys } from '../../appliers/hooks';
import { INSTANCE_LABEL, isApplierKey } from '../../appliers/keys';
import { hasKeepMark, withoutKeepMark, withoutKeepMarks } from '../../appliers/retention';
import { extended, own, sameJson } from '../../json';
import { displayName, groupKind, withoutKeys, type KubeObject, type ObjectMeta } from '../../kube/objects';
import { InvalidOutput } from '../hooks/hook-error';
import { withoutCopiedMetadata } from './copies';
import type { Emitter } from './emit';

/** `namespace` is the one that the object goes to. */
export function ownMetadata(constructed: KubeObject, namespace: string | undefined, emitter: Emitter): ObjectMeta {
  const { generator, source, context } = emitter;
  const placed = { ...constructed, metadata: extended(constructed.metadata, { namespace }) };
  checkHooks(placed, emitter);
  for (const [key, value] of Object.entries(constructed.metadata)) {
    if (METADATA_FIELDS.has(key) || value == null) continue;
    throw new InvalidOutput(`${displayName(placed)}: Kubernetes has no field metadata.${key}; correct or remove it`);
  }

  const metadata = withoutCopiedMetadata(placed, emitter);
  const withoutSteering = (map: ObjectMeta['labels']): ObjectMeta['labels'] =>
    withoutKeys(map, (key) => {
      if (!isApplierKey(key) || key === INSTANCE_LABEL || generator.applierKeys?.includes(key)) return false;
      const copied = [source?.metadata.labels, source?.metadata.annotations].some((of) => own(of, key) === map?.[key]);
      if (!copied && withoutKeepMark(key, map?.[key]) !== undefined)
        context.warn(`${key} is left out, since it steers the applier; see "applierKeys"`);
      return true;
    });
  const maps = { labels: withoutSteering(metadata.labels), annotations: withoutSteering(metadata.annotations) };
  // A retained object gets the marks of all appliers, whichever it came with.
  const { labels, annotations } = hasKeepMark(metadata) ? withoutKeepMarks(maps) : maps;
  return extended(metadata, { labels, annotations });
}

/** Without its annotation a hook would run at once, and with it, a sync waits for it on behalf of every source. */
function checkHooks(object: KubeObject, { generator, source, context }: Emitter): void {
  for (const key of hookKeys(object)) {
    const value = object.metadata.annotations?.[key];
    const hook = `${displayName(object)} is a hook (${key}: ${value})`;
    const isKept = generator.applierKeys?.includes(key);
    // An input may have been installed as a hook. What is made from it is no hook for that.
    const isFrom = (input: KubeObject): boolean =>
      sameJson(input.metadata.annotations?.[key], value) &&
      (input.metadata === source?.metadata || groupKind(input) === groupKind(object));
    if (!isKept && context.inputs.some(isFrom)) continue;
    if (isKept && key !== HELM_HOOK) {
      context.warn(`${hook}, and while it runs Argo CD applies nothing for other sources; prefer an ordinary Job`);
      continue;
    }
    throw new InvalidOutput(
      `${hook}, which would run at the wrong time or hold up other sources; ` +
        'remove the annotation to make it an ordinary object, or if it is from a chart, construct that with Helm or Include',
    );
  }
}

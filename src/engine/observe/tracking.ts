// Finds a live object that shows how the applier tracks ours.
import { traceOf } from '../../appliers/evidence';
import { isTrackedByLabel } from '../../appliers/keys';
import { isPassedOver } from '../../appliers/steering';
import { appliedObject } from '../../output/generated-files';
import { isManifest, sideFolderOf } from '../../output/layout';
import { provenanceOf } from '../../output/provenance';
import type { Observer } from './observer';

export type Tracking = 'label' | 'other' | 'unknown';

/** A label outlasts a change of Argo CD's settings, so where there is one, the object that it applied last decides. */
export function trackingOf({ live, previous }: Observer): Tracking {
  let newest: { tracking: Tracking; time: string } | undefined;
  for (const path of live.isCluster ? previous.files.keys() : []) {
    const file = isManifest(path) && !sideFolderOf(path) ? previous.at(path) : undefined;
    const object = file?.type === 'generated' ? appliedObject(file) : undefined;
    const existing =
      object && !isPassedOver(object) && object.kind !== 'CustomResourceDefinition' ? live.of(object) : 'absent';
    if (!object || typeof existing === 'string' || !provenanceOf(existing)) continue;
    const tracking = isTrackedByLabel(existing, object) ? 'label' : 'other';
    if (!newest && tracking === 'other') return tracking;
    const { time = '' } = traceOf(existing);
    if (!newest || time > newest.time) newest = { tracking, time };
  }
  return newest?.tracking ?? 'unknown';
}

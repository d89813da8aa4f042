// What can be known of an object in a target cluster. The sidecar never connects to one, so it all comes from the applier.
import { isMentioned } from '../../appliers/verdict';
import { isHealthyAtOnce } from '../../kube/health';
import { groupKind } from '../../kube/objects';
import { appliedObject, type GeneratedFile } from '../../output/generated-files';
import { verdictOn, type Feedback } from './feedback';
import type { Settings } from '../settings';

/** Whether no verdict on a target cluster is to be expected: it pulls, or the applier is not being read. */
export function isSilent(cluster: string, feedback: Feedback | undefined, settings: Settings): boolean {
  if (!feedback) return true;
  const pulls = settings.targetClusters.get(cluster)?.pull ?? false;
  return pulls && !feedback.verdicts.some((verdict) => verdict.cluster === cluster);
}

/** Whether the applier finds the object of a file healthy. Ask only once it has applied the file. */
export function isReportedHealthy(file: GeneratedFile, feedback: Feedback | undefined): boolean {
  const verdict = verdictOn(feedback, file.path);
  const object = appliedObject(file);
  if (!verdict || verdict.outage) return false;
  return verdict.unhealthy ? !isMentioned(object, verdict.unhealthy) : isHealthyAtOnce(groupKind(object));
}

// Some changes take two commits, and the second would delete an object unless the first has been applied. This says
// when the second may follow where the live object cannot be seen: in a target cluster, or with files as the input.
import { isOffered } from '../../appliers/sealed-secrets';
import type { GeneratedFile } from '../../output/generated-files';
import { clusterOfPath } from '../../output/layout';
import { isHandedOver, isRetiring } from '../../output/leaving';
import { hasApplied } from '../observe/feedback';
import { isSilent } from '../observe/target-clusters';
import type { PlanInputs } from './builder';

/** Files say nothing of what is applied, so there each run takes one step, or with pull requests each merge. */
export function mayTakeSecondStep({ path, text }: GeneratedFile, inputs: PlanInputs): boolean {
  const { live, merged, feedback, settings } = inputs;
  if (merged && merged.get(path) !== text) return false;
  const cluster = live.isCluster ? clusterOfPath(path) : undefined;
  return !cluster || isSilent(cluster, feedback, settings) || hasApplied(feedback, path, text);
}

/** Why the guard must hold a change to a file: it is a second step, and only a person can vouch for the first. */
export function unconfirmedStep(path: string, { live, previous, feedback, settings }: PlanInputs): string | undefined {
  const cluster = live.isCluster ? clusterOfPath(path) : undefined;
  const file = cluster && isSilent(cluster, feedback, settings) ? previous.at(path) : undefined;
  if (file?.type !== 'generated') return undefined;
  const { object, sealed } = file;
  if (!sealed?.lettingGo && ![isOffered, isHandedOver, isRetiring].some((test) => test(object))) return undefined;
  return `the cluster ${cluster} must first have applied the last commit, and nothing reports whether it has`;
}

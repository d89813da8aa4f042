// The API server's rules that depend on its version.
import { serviceNameProblem } from '../names';
import { groupKind, type KubeObject } from '../objects';

/** The first with admission policies, which confine `--server-dry-run`. */
export const OLDEST_KUBERNETES = '1.30';

/** Compares by number, so that 1.9 comes before 1.10. */
export function isAtLeast(version: string, minimum: string): boolean {
  return version.localeCompare(minimum, 'en', { numeric: true }) >= 0;
}

/** What this version of Kubernetes holds against an object beyond `objectProblems`, and a later one does not. */
export function versionProblems(object: KubeObject, version = OLDEST_KUBERNETES): string[] {
  const problem = groupKind(object) === 'Service' ? serviceNameProblem(object.metadata.name) : undefined;
  return problem && !isAtLeast(version, '1.36') ? [`metadata.name ${problem}`] : [];
}

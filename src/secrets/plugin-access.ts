// Any Application can name the plugin, and its author chooses its name, source and variables. Only the project is
// granted by someone else. Argo CD sets the variables read here, and prefixes those of an Application with ARGOCD_ENV_.
import { DeriveError } from '../errors';

export const PROJECTS_VARIABLE = 'CDK8S_DERIVE_PROJECTS';
/** That of an install with the default name. */
const DEFAULT_PROJECT = 'cdk8s-derive-applier';

/** Throws if Argo CD is calling for an Application outside the projects that the plugin serves. */
export function checkPluginAccess(env: NodeJS.ProcessEnv): void {
  const { ARGOCD_APP_NAME: application, ARGOCD_APP_PROJECT_NAME: project = '' } = env;
  if (application === undefined) return;
  const served = (env[PROJECTS_VARIABLE] || DEFAULT_PROJECT).split(',').map((each) => each.trim());
  const matches = (each: string): boolean =>
    each.endsWith('*') ? project.startsWith(each.slice(0, -1)) : project === each;
  if (project !== '' && served.some(matches)) return;
  throw new DeriveError(
    `the plugin does not decrypt for the Application ${application}, which is in the project "${project}"; ` +
      `apply what "cdk8s-derive manifests" prints, or have the project listed in ${PROJECTS_VARIABLE} of the plugin's container`,
  );
}

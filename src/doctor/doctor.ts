import type { Options } from '../config/resolve';
import { checkApplier } from './applier';
import { checkCluster } from './cluster';
import { Findings, type Finding } from './finding';
import { checkDestination, checkKeys, checkMarker, checkSealing } from './output';
import { checkTargets } from './targets';
import { checkProgramVersions } from './versions';

/** Checks all that `watch` would need with these options. It changes nothing. */
export async function examine(options: Options): Promise<readonly Finding[]> {
  const findings = new Findings();
  await findings.attempt('version', () => checkProgramVersions(findings, options));
  const origin = await checkCluster(findings, options);
  await checkTargets(findings, options);
  const files = await checkDestination(findings, options);
  await findings.attempt('origin', () => checkMarker(findings, files, origin));
  await findings.attempt('keys', () => checkKeys(findings, options, files));
  await findings.attempt('keys', () => checkSealing(findings, options, files));
  if (origin !== undefined && files) await findings.attempt('applier', () => checkApplier(findings, options));
  return findings.all;
}

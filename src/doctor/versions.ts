// The checks of the minimum versions, which docs/install.md lists.
import { hasField, OLDEST_APPLIERS } from '../appliers/versions';
import type { ClusterClient } from '../cluster/client';
import { SchemaCache } from '../cluster/schemas';
import { serverVersion } from '../cluster/version';
import type { Options } from '../config/resolve';
import { run } from '../git/process';
import { isAtLeast, OLDEST_KUBERNETES } from '../kube/checks/versions';
import { silentLog } from '../log';
import { packageJson } from '../package';
import type { Findings } from './finding';

/** The first to take settings from GIT_CONFIG_COUNT, which is how it gets a token. */
const OLDEST_GIT = '2.31';
/** The first with gpg.format=ssh. */
const OLDEST_GIT_TO_SIGN_WITH_SSH = '2.34';

export async function checkProgramVersions(
  findings: Findings,
  { repo, gitSigningKey }: Pick<Options, 'repo' | 'gitSigningKey'>,
): Promise<void> {
  compare(findings, 'Node', process.versions.node, packageJson().engines.node.replace('>=', ''), 'failed');
  if (repo === undefined) return;
  const version = /\d+(\.\d+)+/.exec((await run('git', ['--version'])).stdout)?.[0];
  if (!version)
    return findings.add('version', 'warning', `git does not say its version; see that it is ${OLDEST_GIT} or later`);
  compare(findings, 'git', version, OLDEST_GIT, 'failed');
  if (gitSigningKey !== undefined && !isAtLeast(version, OLDEST_GIT_TO_SIGN_WITH_SSH)) {
    const remedy = `if --git-signing-key is one, upgrade to ${OLDEST_GIT_TO_SIGN_WITH_SSH} or later`;
    findings.add('version', 'warning', `git ${version} cannot sign with an SSH key; ${remedy}`);
  }
}

export async function checkKubernetesVersion(findings: Findings, client: ClusterClient): Promise<void> {
  // Most of the program works with older ones, so this must not stop anyone.
  compare(findings, 'Kubernetes', await serverVersion(client), OLDEST_KUBERNETES, 'warning');
}

export async function checkApplierVersion(
  findings: Findings,
  client: ClusterClient,
  { applier = 'none' }: Pick<Options, 'applier'>,
): Promise<void> {
  if (applier === 'none') return;
  const { release, kind, field, otherwise } = OLDEST_APPLIERS[applier];
  const schemas = new SchemaCache(client.discovery, silentLog);
  // The check of the applier reports one that is not installed.
  if (!(await client.isInstalled(kind))) return findings.add('version', 'skipped', `needs ${kind.id}`);
  await schemas.prefetch(kind);
  const schema = schemas.get(kind.apiVersion, kind.kind);
  const isNewEnough = schema === 'not-served' ? false : schema && hasField(schema, field);
  if (isNewEnough) {
    findings.add('version', 'ok', `${release} or later`);
  } else if (isNewEnough === false) {
    const problem = `${kind.kind} has no ${field}, so ${otherwise}`;
    findings.add('version', 'failed', `${problem}; upgrade to ${release} or later, with its CRDs`);
  } else {
    findings.add('version', 'skipped', `needs the schema of ${kind.id}`);
  }
}

function compare(
  findings: Findings,
  name: string,
  version: string,
  oldest: string,
  ifOlder: 'warning' | 'failed',
): void {
  if (isAtLeast(version, oldest)) findings.add('version', 'ok', `${name} ${version}`);
  else findings.add('version', ifOlder, `${name} ${version} is not supported; upgrade to ${oldest} or later`);
}

// Checks each target cluster. As on the hub, it only reads and asks for access reviews.
import { mayTarget } from '../api/define';
import type { ClusterClient } from '../cluster/client';
import { TARGET_TIMEOUT_MS } from '../cluster/target-reader';
import type { Options } from '../config/resolve';
import { DeriveError } from '../errors';
import { describeTarget, targetPermissionsFor, type Permission } from '../install/permissions';
import { connect } from '../run/input';
import { allowedOf, whoAmI } from './cluster';
import { Findings } from './finding';

const WRITES = ['create', 'update', 'patch', 'delete'];

export async function checkTargets(findings: Findings, options: Options): Promise<void> {
  const declared = options.generators.flatMap(({ targetClusters = [] }) => targetClusters);
  const names = [...new Set([...options.targetClusters.keys(), ...declared])].sort();
  // Side by side, since each may keep us waiting.
  const checks = names.map(async (name) => {
    const own = new Findings();
    await own.attempt('target', () => checkTarget(own, name, options));
    return own.all.map((finding) => ({ ...finding, message: `${name}: ${finding.message}` }));
  });
  findings.all.push(...(await Promise.all(checks)).flat());
}

async function checkTarget(findings: Findings, name: string, options: Options): Promise<void> {
  const { kubeconfig, unchecked } = options.targetClusters.get(name) ?? {};
  if (!options.generators.some((generator) => mayTarget(generator, name)))
    return findings.add('target', 'warning', 'no generator may write for it; correct or drop its entry in the config');
  if (kubeconfig === undefined) {
    if (unchecked) return findings.add('target', 'ok', 'is not read, and gets its objects unchecked');
    throw new DeriveError(
      `is not read, so it gets no new object; set kubeconfig or "unchecked: true" in targetClusters.${name}`,
    );
  }
  const client = await connect({ kubeconfig, env: options.env }, TARGET_TIMEOUT_MS);
  try {
    findings.add('target', 'ok', `${client.server} accepts ${await whoAmI(client)}`);
    await checkRights(findings, client, name, targetPermissionsFor(options.generators, name));
  } finally {
    client.close();
  }
}

async function checkRights(
  findings: Findings,
  client: ClusterClient,
  name: string,
  needed: readonly Permission[],
): Promise<void> {
  const writes = needed.flatMap((each) => (each.verb === 'list' ? WRITES.map((verb) => ({ ...each, verb })) : []));
  const allowed = await allowedOf(client, [...needed, ...writes]);
  const describe = (some: Permission[]): string => [...new Set(some.map(describeTarget))].join(', ');
  const denied = describe(needed.filter((each) => !allowed.has(each)));
  const writable = describe(writes.filter((each) => allowed.has(each)));
  const printed = `what "cdk8s-derive manifests --target ${name}" prints`;
  if (denied) findings.add('target', 'failed', `cannot get, list and watch ${denied}; apply there ${printed}`);
  else findings.add('target', 'ok', `can read ${describe([...needed])}`);
  if (writable) findings.add('target', 'warning', `these credentials can write ${writable}; use those of ${printed}`);
}

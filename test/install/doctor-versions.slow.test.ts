import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { ClusterClient } from '../../src/cluster/client';
import { Findings } from '../../src/doctor/finding';
import { checkApplierVersion, checkKubernetesVersion, checkProgramVersions } from '../../src/doctor/versions';
import { json, startFaultServer } from '../cluster/fault-server';
import { tempDir } from '../support/temp';

async function found(check: (findings: Findings) => Promise<void>) {
  const findings = new Findings();
  await check(findings);
  return findings.all.map(({ result, message }) => `${result}: ${message}`);
}

async function foundIn(routes, check) {
  const server = await startFaultServer();
  Object.assign(server.routes, routes);
  const client = await ClusterClient.connect(server);
  return found((findings) => check(findings, client)).finally(() => (client.close(), server.stop()));
}

afterEach(() => jest.restoreAllMocks());

function foundForGit(version, options = {}) {
  const PATH = tempDir({ git: `#!/bin/sh\necho 'git version ${version}'` });
  chmodSync(join(PATH, 'git'), 0o755);
  jest.replaceProperty(process, 'env', { PATH });
  return found((each) => checkProgramVersions(each, { repo: 'any', ...options }));
}

test.each([
  ['2.31.0', 'ok: git 2.31.0'],
  ['2.100.1.windows.1', 'ok: git 2.100.1'],
  ['2.9.5 (Apple Git-1)', 'failed: git 2.9.5 is not supported; upgrade to 2.31 or later'],
])('judges git %s', async (version, finding) => {
  expect(await foundForGit(version)).toEqual([`ok: Node ${process.versions.node}`, finding]);
});

test.each([
  ['2.33.8', /^warning: git 2.33.8 cannot sign with an SSH key; .*2.34/],
  ['2.34.0', /^ok: git/],
])('judges git %s for signing', async (version, finding) => {
  expect((await foundForGit(version, { gitSigningKey: 'key' })).at(-1)).toMatch(finding);
});

test.each([
  ['30', 'ok: Kubernetes 1.30'],
  ['29+', 'warning: Kubernetes 1.29 is not supported; upgrade to 1.30 or later'],
])('judges Kubernetes 1.%s', async (minor, finding) => {
  expect(await foundIn({ '/version': json({ major: '1', minor }) }, checkKubernetesVersion)).toEqual([finding]);
});

test.each([
  [{ properties: { limit: {}, refresh: {} } }, /^ok: Argo CD 3.2 or later/],
  [
    { properties: { limit: {} } },
    /^failed: Application has no spec.syncPolicy.retry.refresh, .*upgrade to Argo CD 3.2/,
  ],
  [{}, /^skipped: needs the schema/],
  [{ properties: { limit: {} }, 'x-kubernetes-preserve-unknown-fields': true }, /^skipped: needs the schema/],
])('tells the release of Argo CD by the fields of a retry: %j', async (retry, finding) => {
  const [group, version, kind] = ['argoproj.io', 'v1alpha1', 'Application'];
  const path = `apis/${group}/${version}`;
  const schema = ['retry', 'syncPolicy', 'spec'].reduce((inner, name) => ({ properties: { [name]: inner } }), retry);
  const schemas = { [kind]: { ...schema, 'x-kubernetes-group-version-kind': [{ group, version, kind }] } };
  const routes = {
    '/apis': json({ groups: [{ name: group, versions: [{ groupVersion: `${group}/${version}` }] }] }),
    [`/${path}`]: json({ resources: [{ name: 'applications', kind, namespaced: true }] }),
    '/openapi/v3': json({ paths: { [path]: { serverRelativeURL: 'any' } } }),
    [`/openapi/v3/${path}`]: json({ components: { schemas } }),
  };
  const check = (findings, client) => checkApplierVersion(findings, client, { applier: 'argo-cd' });
  expect(await foundIn(routes, check)).toEqual([expect.stringMatching(finding)]);
});

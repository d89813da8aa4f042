import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { isKubeObject, type KubeObject } from '../../src/kube/objects';
import { keptForRun } from './temp';

/** The root of this repository. */
export const ROOT = resolve(__dirname, '../..');

const UPSTREAM = resolve(ROOT, '../shared/upstream');

/** Whether other projects' real CRDs and examples lie beside the checkout. CDK8S_DERIVE_NO_SHARED=1 ignores them. */
export const hasUpstream = !process.env.CDK8S_DERIVE_NO_SHARED && existsSync(UPSTREAM);

/** A path among the upstream files, such as `upstreamPath('examples', 'istio')`. Check `hasUpstream` first. */
export function upstreamPath(...parts: string[]): string {
  return join(UPSTREAM, ...parts);
}

/** The objects in a YAML file, or in all those under a folder. */
export function readObjects(path: string): KubeObject[] {
  const isYaml = (name: string) => /\.ya?ml$/.test(name);
  const names = isYaml(path) ? [''] : readdirSync(path, { recursive: true, encoding: 'utf8' }).filter(isYaml).sort();
  return names.flatMap((name) => parseObjects(readFileSync(join(path, name), 'utf8')));
}

export function parseObjects(yaml: string): KubeObject[] {
  return loadAll(yaml, null, { schema: CORE_SCHEMA }).filter(isKubeObject);
}

/** The CRDs that the built-in generators read and create: the real ones where they are at hand, or else ours. */
export function generatorCrds(): KubeObject[] {
  if (!hasUpstream) return readObjects(join(ROOT, 'crds'));
  // Argo CD's are large, and are installed with it.
  const projects = readdirSync(upstreamPath('crds')).filter((project) => project !== 'argo-cd');
  return projects.flatMap(upstreamCrds);
}

/** A project's real CRDs, to install. Descriptions are most of what they cost an API server, so those are left out. */
export function upstreamCrds(project: string): KubeObject[] {
  const lean = (key: string, value: unknown) =>
    key === 'description' && typeof value === 'string' ? undefined : value;
  return keptForRun(`crds of ${project}`, () =>
    JSON.parse(JSON.stringify(readObjects(upstreamPath('crds', project)), lean)),
  );
}

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as builtIns from '../src/generators';
import { sameJson } from '../src/json';
import { hasUpstream, readObjects, ROOT, upstreamPath } from './support/upstream';

const ours = readObjects(join(ROOT, 'crds')).map((crd) => [crd.spec.names.kind, crd]);

test.each(ours)('the kind %s has the names and scope of its CRD', (kind, { spec }) => {
  expect(builtIns[kind]).toMatchObject({
    kind,
    apiVersion: `${spec.group}/${spec.versions[0].name}`,
    plural: spec.names.plural,
    scope: spec.scope,
  });
});

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
const ALWAYS_KEPT = ['apiVersion', 'kind', 'metadata'];

/** Where our schema says something that the real one does not, or would prune what the real one keeps. */
function disagreements(our, real, path) {
  if (!real) return [`${path} does not exist`];
  const { properties = {}, required = [], items, additionalProperties, [PRESERVE]: keepsUnknown, ...rules } = our;
  const found = Object.keys(rules)
    .filter((rule) => !sameJson(rules[rule], real[rule]))
    .map((rule) => `${path} has another ${rule}`);
  for (const field of new Set([...Object.keys(properties), ...required])) {
    if (required.includes(field) !== (real.required ?? []).includes(field)) found.push(`${path}.${field}: required`);
    found.push(...disagreements(properties[field], real.properties?.[field], `${path}.${field}`));
  }
  for (const field of Object.keys(real.properties ?? {})) {
    if (!keepsUnknown && !properties[field] && !ALWAYS_KEPT.includes(field)) found.push(`${path}.${field} is pruned`);
  }
  if (items) found.push(...disagreements(items, real.items, `${path}[]`));
  if (additionalProperties) found.push(...disagreements(additionalProperties, real.additionalProperties, `${path}.*`));
  return found;
}

(hasUpstream ? describe : describe.skip)('against the real CRDs', () => {
  let realCrds;
  beforeAll(() => {
    const projects = readdirSync(upstreamPath('crds')).filter((project) => project !== 'argo-cd');
    realCrds = projects.flatMap((project) => readObjects(upstreamPath('crds', project)));
  });

  test.each(ours)('%s agrees in names, scope, versions and fields', (kind, { metadata, spec }) => {
    const real = realCrds.find((crd) => crd.metadata.name === metadata.name).spec;
    expect(real).toMatchObject({ group: spec.group, names: spec.names, scope: spec.scope });
    for (const { name, served, storage, subresources, schema } of spec.versions) {
      const version = real.versions.find((candidate) => candidate.name === name);
      expect(version).toMatchObject({ served, storage });
      expect(subresources?.status).toEqual(version.subresources?.status);
      expect(disagreements(schema.openAPIV3Schema, version.schema.openAPIV3Schema, kind)).toEqual([]);
    }
  });
});

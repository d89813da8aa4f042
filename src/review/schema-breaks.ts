// What installing the project's CRDs would do to the objects that the cluster has.
import { declaredKinds, sourceKinds } from '../api/define';
import type { Generator } from '../api/generator';
import type { ClusterClient } from '../cluster/client';
import { hasStatus } from '../cluster/errors';
import type { Input } from '../engine';
import { compareText, fieldPath, isRecord, sameJson } from '../json';
import { decoded, defineKind, type Kind, type Schema } from '../kube/kinds';
import { lastManifestOf } from '../kube/live/applying';
import { displayName, withoutStatus, type KubeObject } from '../kube/objects';
import { schemaIn, type Crd } from '../kube/schema/crds';
import { fieldRules, rulesOf, withDefaults, type Rules } from '../kube/schema/rules';
import { schemaProblems } from '../kube/schema/schema';
import type { SchemaBreak, Uncompared } from '../report/differences';

export const CustomResourceDefinition = defineKind<Crd>({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  scope: 'Cluster',
});

/** The kinds that the project defines itself, each once. Where it has two definitions, that for its sources counts. */
export function ownKinds(generators: readonly Generator[]): (Kind & { readonly crd: Crd })[] {
  const kinds = [...generators.flatMap(declaredKinds), ...generators.flatMap(sourceKinds)].flatMap(
    ({ crd, ...kind }) => (crd ? { ...kind, crd } : []),
  );
  return [...new Map(kinds.map((kind) => [kind.id, kind])).values()];
}

export async function schemaBreaks(
  generators: readonly Generator[],
  { store }: Input,
  client: Pick<ClusterClient, 'get'>,
): Promise<{ breaks: SchemaBreak[]; uncompared: Uncompared[] }> {
  const [breaks, uncompared]: [SchemaBreak[], Uncompared[]] = [[], []];
  for (const kind of ownKinds(generators)) {
    const { state } = store.stateOf(kind.id);
    if (state === 'not-installed') continue;
    const live = await client.get(CustomResourceDefinition, kind.crd.metadata).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      const why = 'it may not be read; grant get on customresourcedefinitions.apiextensions.k8s.io';
      uncompared.push({ object: displayName(kind.crd), what: 'its stored versions', why, lacksRight: true });
      return undefined;
    });
    if (live) breaks.push(...refusalsOf(kind.crd, live));
    // A source that does not fit the schema of today is an ordinary failure.
    if (state !== 'known' || sameJson(schemasOf(live), schemasOf(kind.crd))) continue;
    const objects = [...store.objects(kind.id).values()].sort((a, b) => compareText(displayName(a), displayName(b)));
    breaks.push(...objects.flatMap((object) => breaksOf(object, kind, schemaIn(live, object.apiVersion))));
  }
  return { breaks, uncompared };
}

function schemasOf(crd: Crd | undefined): unknown {
  return crd?.spec?.versions?.map(({ name, served, schema }) => [name, served, schema]);
}

function refusalsOf(crd: Crd, live: Crd): SchemaBreak[] {
  const about = { object: displayName(crd), effect: 'refused' } as const;
  const lost = (live.status?.storedVersions ?? []).filter((name) => !schemaIn(crd, `${crd.spec?.group}/${name}`));
  const versions = lost.map((name) => ({
    ...about,
    field: 'spec.versions',
    message:
      `${name} is no longer served, and objects may still be stored in it; ` +
      'keep serving it until each has been written again and it has left status.storedVersions',
  }));
  if (crd.spec?.scope === live.spec?.scope) return versions;
  const message = `its scope cannot change from ${live.spec?.scope} to ${crd.spec?.scope}; give the new kind another name`;
  return [...versions, { ...about, field: 'spec.scope', message }];
}

function breaksOf(stored: KubeObject, kind: Kind, old: Schema | undefined): SchemaBreak[] {
  const schema = schemaIn(kind.crd, stored.apiVersion) ?? schemaIn(kind.crd, kind.apiVersion);
  if (!schema) return [];
  const [object, name] = [withoutStatus(stored), displayName(stored)];
  const { apiVersion, kind: _kind, metadata, ...body } = object;
  // A default that the API server has filled in is nobody's choice.
  const { spec } = lastManifestOf(stored, stored) as { spec?: unknown };
  const isDefault = (path: Path): boolean =>
    old !== undefined &&
    at({ spec }, path) === undefined &&
    sameJson(at(body, path), at(withDefaults(without(body, path), rulesOf(old)), path));
  const pruned = [...unknownFields(body, rulesOf(schema), [])].filter((path) => !isDefault(path));
  const found = schemaProblems(object, schema);
  const problems = found.length > 0 ? found : decoded(kind, stored).problems;
  return [
    ...problems.map((problem): SchemaBreak => ({
      object: name,
      effect: 'invalid',
      field: problem.split(/:? /)[0] ?? '',
      message: `the new schema rejects it: ${problem}`,
    })),
    ...pruned.map((path): SchemaBreak => {
      const field = path.reduce<string>(fieldPath, '');
      const message = `the new schema drops ${field}, which it sets, and the API server would prune that; keep the field until no source sets it`;
      return { object: name, effect: 'pruned', field, message };
    }),
  ];
}

type Path = readonly (string | number)[];

function* unknownFields(value: unknown, rules: Rules, path: Path): Iterable<Path> {
  if (Array.isArray(value) && rules.items) {
    for (const [i, item] of value.entries()) yield* unknownFields(item, rulesOf(rules.items), [...path, i]);
  }
  for (const [key, child] of isRecord(value) ? Object.entries(value) : []) {
    const known = fieldRules(rules, key);
    if (known) yield* unknownFields(child, known, [...path, key]);
    else if (!rules.keepsUnknown && rules.types.includes('object')) yield [...path, key];
  }
}

function at(value: unknown, path: Path): unknown {
  return path.reduce((inner, key) => (Object(inner) as Record<string | number, unknown>)[key], value);
}

function without(value: object, path: Path): object {
  const copy = structuredClone(value);
  delete (at(copy, path.slice(0, -1)) as Record<string | number, unknown>)[path.at(-1) ?? ''];
  return copy;
}

// The former versions of a kind from `defineCrd`, and the names that its fields had in them.
import { DeriveError } from '../errors';
import { isRecord, sameJson } from '../json';
import type { Schema } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import {
  editedAt,
  isWithin,
  parsePath,
  pathText,
  schemaAt,
  valueAt,
  withValueAt,
  type Path,
} from '../kube/schema/paths';
import { homeOf, withFormerNames, withKnownNames, type Names } from '../kube/schema/renames';

/** By version, the newest name of each field that had another one there: `{ v1alpha1: { 'spec.size': 'spec.replicas' } }`. */
export type FormerVersions = Readonly<Record<string, Readonly<Record<string, string>>>>;

/**
 * The API server fills this in on every object. An image from before a rename, as after a rollback, would otherwise take
 * the field for absent, and derive its default.
 */
const FORMER_NAMES = ['status', 'formerNames'];

/** The renamed fields. `schema` is that of a whole object in `version`. */
export function renamedFields(formerVersions: FormerVersions, version: string, schema: Schema): Names[] {
  const fields = new Map<string, [Path, ...Path[]]>();
  for (const [former, renames] of Object.entries(formerVersions).sort(([a], [b]) => ageOf(b) - ageOf(a))) {
    const refuse = (problem: string): never => {
      throw new DeriveError(`formerVersions.${former} ${problem}`);
    };
    if (!(ageOf(former) < ageOf(version)))
      refuse(`is no version before ${version}; name them as in v1alpha1, v1beta1, v1`);
    if (!isRecord(renames)) refuse("is no map; write { 'spec.old': 'spec.new' }, or {} if no field was renamed");
    for (const [from, to] of Object.entries(renames)) {
      const [old, name] = [from, to].map((text) => {
        const path = parsePath(text);
        return path?.[0] === 'spec' && path.length > 1 ? path : refuse(`names ${text}; name a field as in spec.image`);
      }) as [Path, Path];
      const names = fields.get(to) ?? [name];
      if (!names.slice(1).some((each) => sameJson(each, old))) {
        const problem = renameProblem(old, name, [...fields.values()].flat(), schema, fields.has(to));
        if (problem) refuse(`renames ${from} to ${to}, but ${problem}`);
        fields.set(to, [...names, old]);
      }
    }
  }
  return [...fields.values()];
}

function renameProblem(old: Path, name: Path, taken: Path[], schema: Schema, isKnown: boolean): string | undefined {
  if (!schemaAt(schema, name)) return `the schema has no ${pathText(name)}; give the name that the field has now`;
  if (schemaAt(schema, old)) return `the schema still has ${pathText(old)}; a name can have only one meaning`;
  if (!sameJson(homeOf(old), homeOf(name))) return 'a field cannot move into or out of a list; add a new field';
  const parents = old.map((_, i) => schemaAt(schema, old.slice(0, i))).slice(homeOf(old).length);
  if (parents.some((each) => each && (each.additionalProperties || (each.type ?? 'object') !== 'object')))
    return 'the schema has another type on the way to the former name; a name can have only one meaning';
  const overlaps = (path: Path): Path | undefined => taken.find((each) => isWithin(each, path) || isWithin(path, each));
  const other = overlaps(old) ?? (isKnown ? undefined : overlaps(name));
  return other && `${pathText(other)} is in another rename; rename each field on its own, and not the object around it`;
}

/** Grows with each later version: v1alpha1, v1alpha2, v1beta1, v1, v2alpha1. NaN for any other name. */
function ageOf(version: string): number {
  const [, major, stage = 'stable', minor = 0] = /^v(\d{1,3})(?:(alpha|beta)(\d{1,3}))?$/.exec(version) ?? [];
  return (Number(major) * 3 + ['alpha', 'beta', 'stable'].indexOf(stage)) * 1000 + Number(minor);
}

/** The schema that all versions share. */
export function schemaOfAllVersions(schema: Schema, fields: readonly Names[]): Schema {
  if (fields.length === 0) return schema;
  // A default for each field, so that a later rename is added to what an object has stored.
  const properties = fields.map(([name, ...former]): [string, Schema] => [
    pathText(name),
    { type: 'array', items: { type: 'string' }, default: former.map(pathText) },
  ]);
  return editedAt(withFormerNames(schema, fields), FORMER_NAMES, () => ({
    description: 'The names that fields had in former versions.',
    ...{ type: 'object', default: {}, properties: Object.fromEntries(properties) },
  }));
}

/** An object with the names of `schema`, whichever it was written with. */
export function withNamesOf(schema: Schema, fields: readonly Names[], object: KubeObject): KubeObject {
  const told = schemaAt(schema, FORMER_NAMES) ? undefined : valueAt(object, FORMER_NAMES);
  const later = Object.entries(isRecord(told) ? told : {}).flatMap(([name, former]) => {
    const names = [name, former].flat().map(parsePath);
    // Only for a name that is new to the code. A rename that it has dropped must show in `diff`, before the next CRD
    // prunes the values.
    const known = names.findIndex((each) => each && schemaAt(schema, each));
    return known > 0 && names.every((each) => each?.[0] === 'spec') ? [names as unknown as Names] : [];
  });
  const others = fields.filter(([name]) => !later.flat().some((each) => sameJson(each, name)));
  const bare = told === undefined ? object : withValueAt(object, FORMER_NAMES, undefined);
  return withKnownNames(bare, [...later, ...others], schema) as KubeObject;
}

/** A column shows the first name that is set. */
export function columnPath(path: Path, fields: readonly Names[]): string {
  const names = fields.find(([name]) => isWithin(path, name));
  if (!names) return `.${pathText(path)}`;
  const choices = names.map((name) => `'${pathText([...name.slice(1), ...path.slice(names[0].length)])}'`);
  return `.spec[${choices.join(',')}]`;
}

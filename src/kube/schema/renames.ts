// A field that has had several names. With no conversion webhook, the API server changes only the apiVersion, and prunes
// what a version does not know. So every version has every name, a value stays under the name that it was written with,
// and the reader takes the newest name that is set. A manifest and its live object then never differ.
import { DeriveError } from '../../errors';
import { isRecord, sameJson } from '../../json';
import type { Schema } from '../kinds';
import { editedAt, isWithin, ITEM, pathText, schemaAt, valueAt, withValueAt, type Path } from './paths';
import { withRulesForAllNames } from './renamed-rules';

/** The names of one field, the newest first. They lie in the same list, if in any. */
export type Names = readonly [Path, ...Path[]];

/** The innermost item of a list that holds a field, or else the spec. A field moves only within that. */
export function homeOf(path: Path): Path {
  return path.slice(0, Math.max(1, path.lastIndexOf(ITEM) + 1));
}

/** The schema of a whole object, with the former names of its fields added. */
export function withFormerNames(schema: Schema, fields: readonly Names[]): Schema {
  const homes = new Map(fields.map(([name]) => [pathText(homeOf(name)), homeOf(name)]));
  return [...homes.values()].reduce((whole, home) => {
    const here = fields.filter(([name]) => sameJson(homeOf(name), home));
    const relative = here.map((names) => names.map((name) => name.slice(home.length)) as unknown as Names);
    const widened = editedAt(withRulesForAllNames(whole, home, relative), home, (node) => widen(node, relative, home));
    return here.reduce((each, [name]) => withoutDefault(each, name), widened);
  }, schema);
}

function widen(schema: Schema, fields: readonly Names[], home: Path): Schema {
  let result = schema;
  for (const [name, ...former] of fields) {
    const { default: _default, ...field } = schemaAt(schema, name) ?? {};
    const description = `A former name of ${pathText([...home, ...name])}, which counts while that is not set.`;
    for (const each of former) result = editedAt(result, each, () => ({ ...field, description }));
  }
  const onTheWay = new Map(fields.flatMap(([name]) => prefixesOf(name)).map((path) => [pathText(path), path]));
  const isRequired = (path: Path): boolean => requiredOf(schemaAt(schema, path.slice(0, -1))).includes(path.at(-1));
  const choices = [...onTheWay.values()].filter(isRequired).map((path) => {
    const parent = path.slice(0, -1);
    result = editedAt(result, parent, ({ required, ...node }) => {
      const left = requiredOf({ required }).filter((key) => key !== path.at(-1));
      return left.length > 0 ? { ...node, required: left } : node;
    });
    const former = fields.flatMap(([name, ...others]) => (isWithin(name, path) ? others : []));
    const withoutParent = prefixesOf(parent).every(isRequired) ? [] : [{ not: having(parent) }];
    return { anyOf: [...[path, ...former].map(having), ...withoutParent] };
  });
  return choices.length > 0 ? { ...result, allOf: choices } : result;
}

function prefixesOf(path: Path): Path[] {
  return path.map((_, i) => path.slice(0, i + 1));
}

function requiredOf(schema: Schema | undefined): readonly unknown[] {
  return (schema?.required ?? []) as unknown[];
}

function having([step, ...rest]: Path): Schema {
  return { required: [step], ...(rest.length > 0 && { properties: { [String(step)]: having(rest) } }) };
}

/** A default under the newest name would hide the value under a former one, so the reader fills it in. */
function withoutDefault(schema: Schema, name: Path): Schema {
  return prefixesOf(name).reduce((whole, path) => {
    const node = schemaAt(whole, path);
    if (path.at(-1) === ITEM) return whole;
    const rest = name.slice(path.length);
    if (rest[0] === ITEM && (node?.['x-kubernetes-list-map-keys'] as unknown[] | undefined)?.includes(rest[1])) {
      throw new DeriveError(
        `${pathText(name)} is the key of its list, and needs one name; add a new list in its place`,
      );
    }
    // A list comes whole from the default or from the manifest.
    if (rest.includes(ITEM) || valueAt(node?.default, rest) === undefined) return whole;
    return editedAt(whole, path, ({ default: _default, ...others }) => others);
  }, schema);
}

/**
 * An object with a field's value under the one name that `schema` has for it. That is a former name when the cluster has
 * a later CRD than the reader.
 */
export function withKnownName(object: unknown, names: Names, schema: Schema): unknown {
  const [known, ...others] = names.filter((name) => schemaAt(schema, name));
  if (!known || others.length > 0) return object;
  const home = homeOf(known);
  return mappedAt(object, home, (value) => {
    const relative = names.map((name) => name.slice(home.length));
    const found = relative.map((name) => valueAt(value, name)).find((each) => each !== undefined);
    const bare = relative.reduce((rest, name) => without(rest, name, schemaAt(schema, home)), value);
    return withValueAt(bare, known.slice(home.length), found);
  });
}

/** An object that only a former name needs goes with its last field. */
function without(value: unknown, name: Path, schema: Schema | undefined): unknown {
  const [rest, parent] = [withValueAt(value, name, undefined), name.slice(0, -1)];
  return !schemaAt(schema, parent) && sameJson(valueAt(rest, parent), {}) ? without(rest, parent, schema) : rest;
}

function mappedAt(value: unknown, [step, ...rest]: Path, map: (value: unknown) => unknown): unknown {
  if (step === undefined) return map(value);
  if (step === ITEM) return Array.isArray(value) ? value.map((item) => mappedAt(item, rest, map)) : value;
  return isRecord(value) ? withValueAt(value, [step], mappedAt(valueAt(value, [step]), rest, map)) : value;
}

/** The place of a problem, under the name that the object was written with. */
export function asWritten(
  place: readonly (string | number)[],
  fields: readonly Names[],
  object: unknown,
): readonly (string | number)[] {
  const general = place.map((step) => (typeof step === 'number' ? ITEM : step));
  const names = fields.find(([name]) => isWithin(general, name));
  if (!names) return place;
  const home = place.slice(0, homeOf(names[0]).length);
  const value = home.reduce((at, step) => (Object(at) as Record<string, unknown>)[step], object);
  const written = names.map((name) => name.slice(home.length)).find((name) => valueAt(value, name) !== undefined);
  return written ? [...home, ...written, ...place.slice(names[0].length)] : place;
}

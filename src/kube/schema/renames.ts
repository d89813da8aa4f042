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
  const widened = byHome(fields).reduce(
    (whole, [home, here]) => editedAt(withRulesForAllNames(whole, home, here), home, (node) => widen(node, here, home)),
    schema,
  );
  return fields.reduce((whole, [name]) => withoutDefault(whole, name), widened);
}

/** Each home, with the names of its fields from there on. */
function byHome(fields: readonly Names[]): [Path, Names[]][] {
  const homes = new Map<string, [Path, Names[]]>();
  for (const [name, ...former] of fields) {
    const home = homeOf(name);
    const names: Names = [name.slice(home.length), ...former.map((each) => each.slice(home.length))];
    homes.set(pathText(home), [home, [...(homes.get(pathText(home))?.[1] ?? []), names]]);
  }
  return [...homes.values()];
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
 * An object with each field's value under the name that `schema` has for it. That is a former name when the cluster has
 * a later CRD than the reader.
 */
export function withKnownNames(object: unknown, fields: readonly Names[], schema: Schema): unknown {
  return byHome(fields).reduce((whole, [home, here]) => {
    const node = schemaAt(schema, home);
    return mappedAt(whole, home, (value) => {
      const bare = here.flat().reduce((rest, name) => without(rest, name, node), value);
      return here.reduce((result, names) => {
        const known = names.find((name) => schemaAt(node, name));
        const found = names.map((name) => valueAt(value, name)).find((each) => each !== undefined);
        return known && found !== undefined ? withValueAt(withParents(result, known, node), known, found) : result;
      }, bare);
    });
  }, object);
}

/** An object that is added for a moved field starts from its default, which may have the fields beside that one. */
function withParents(value: unknown, name: Path, schema: Schema | undefined): unknown {
  return prefixesOf(name.slice(0, -1)).reduce(
    (result, path) => withValueAt(result, path, valueAt(result, path) ?? schemaAt(schema, path)?.default),
    value,
  );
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

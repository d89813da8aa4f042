// Turns the JSON Schema of a validation library into a structural schema, the only form that a CRD may have.
// The rules are at https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#specifying-a-structural-schema
import { DeriveError } from '../../errors';
import { fieldPath, isRecord, sameJson } from '../../json';
import type { Schema } from '../kinds';
import { goPattern } from './rules';

/** The keywords that mean the same in a CRD. */
const KEPT =
  /^(type|description|default|enum|nullable|required|multipleOf|m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|x-kubernetes-.*)$/;
/** The formats that the API server reads as the libraries do. */
const FORMATS: readonly unknown[] = ['date', 'date-time', 'ipv4', 'ipv6', 'uuid'];
const ANYTHING = { 'x-kubernetes-preserve-unknown-fields': true };
const OF_VALUE = /^(pattern|format|multipleOf|m(in|ax)(imum|Length|Items)|exclusiveM(in|ax)imum)$/;

/** Marks a node whose `type`, or only whose `value`, the library judges after it has changed the input. */
export const UNCHECKED = 'x-unchecked';

/**
 * What a CRD cannot say is left out, such as a pattern with a look-ahead or the branches of a union. The API server
 * then accepts more than the library, which has the last word on each source. `above` has the text of the
 * `x-kubernetes-*` keywords around the field.
 */
export function structural(schema: Schema, field: string, above = ''): Schema {
  const { enum: values, ...rest } = converted(schema, field, above + extensionsOf(schema));
  // The API server lets no null through an enum, even where the field is nullable.
  const exact = values && !rest.nullable ? { ...rest, enum: values } : rest;
  if (!schema[UNCHECKED] || needsType(schema, field, above)) return exact;
  if (schema[UNCHECKED] === 'type') return { ...untyped(exact), ...only(exact, (key) => key === 'default') };
  return only(exact, (key) => !OF_VALUE.test(key));
}

function converted(schema: Schema, field: string, above: string): Schema {
  if ('$ref' in schema) {
    throw new DeriveError(
      `${field} is recursive or has an id, and a CRD has no references; write it out, or leave it unknown`,
    );
  }
  const kept = only(schema, (key, value) => KEPT.test(key) && !isNoBound(key, value) && !isDropped(key, value));
  const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (Array.isArray(branches)) return { ...ofBranches(branches as Schema[], field, above), ...kept };
  if (schema.type === undefined || schema.type === 'null') {
    const hasNull = !Array.isArray(schema.enum) || schema.enum.includes(null);
    return { ...ANYTHING, ...only(kept, (key) => key !== 'type'), ...(hasNull && { nullable: true }) };
  }
  if (schema.type === 'object') return { ...kept, ...fieldsOf(schema, field, above) };
  if (schema.type === 'array') {
    return { ...kept, items: structural(isRecord(schema.items) ? schema.items : {}, `${field}[]`, above) };
  }
  const { format, pattern } = schema;
  if (FORMATS.includes(format)) return { ...kept, format };
  return typeof pattern === 'string' && goPattern(pattern) ? { ...kept, pattern } : kept;
}

function only(schema: Schema, keeps: (key: string, value: unknown) => boolean): Schema {
  return Object.fromEntries(Object.entries(schema).filter(([key, value]) => keeps(key, value)));
}

function extensionsOf(schema: Schema): string {
  return JSON.stringify(Object.values(only(schema, (key) => key.startsWith('x-kubernetes-'))));
}

/** The API server refuses a CRD in which a CEL rule or the key of a list has to do with a field that has no type. */
function needsType(schema: Schema, field: string, above: string): boolean {
  const words: readonly string[] = above.replaceAll('__dash__', '-').match(/[\w-]+/g) ?? [];
  return words.includes(String(field.match(/[\w-]+/g)?.at(-1))) || JSON.stringify(schema).includes('"x-kubernetes-');
}

/** The names of fields stay, for `kubectl explain` and for columns. */
function untyped(schema: Schema): Schema {
  const named = Object.entries((schema.properties ?? {}) as Record<string, Schema>);
  return {
    ...ANYTHING,
    ...only(schema, (key) => key === 'description' || key === 'nullable'),
    ...(named.length > 0 && { properties: Object.fromEntries(named.map(([name, each]) => [name, untyped(each)])) }),
  };
}

/** zod gives every integer JavaScript's own bounds. */
function isNoBound(key: string, value: unknown): boolean {
  return /^m(in|ax)imum$/.test(key) && Math.abs(Number(value)) >= Number.MAX_SAFE_INTEGER;
}

/** The API server does not store an empty keyword, and Argo CD then finds the CRD out of sync for good. */
function isDropped(key: string, value: unknown): boolean {
  if (key === 'default') return value === null;
  return value === false || value === '' || (Array.isArray(value) && value.length === 0);
}

function fieldsOf(schema: Schema, field: string, above: string): Schema {
  const { properties = {}, additionalProperties: others, patternProperties } = schema;
  const named = Object.entries(properties as Record<string, Schema>).map(
    ([name, each]) => [name, structural(each, fieldPath(field, name), above)] as const,
  );
  if (named.length === 0 && isRecord(others)) return { additionalProperties: structural(others, `${field}.*`, above) };
  return {
    ...(named.length > 0 && { properties: Object.fromEntries(named) }),
    // A CRD cannot give a type both to named fields and to the others.
    ...(Boolean(others ?? patternProperties) && ANYTHING),
  };
}

function ofBranches(all: readonly Schema[], field: string, above: string): Schema {
  const branches = all.filter((each) => !sameJson(each.enum, [null]));
  const hasNull = branches.length < all.length;
  const [first, ...rest] = branches;
  if (first && rest.length === 0) return { ...structural(first, field, above), ...(hasNull && { nullable: true }) };
  const isLoose = branches.some((each) => each[UNCHECKED] === 'type') && !needsType({}, field, above);
  return { ...(isLoose ? ANYTHING : ofTypes(branches)), ...((hasNull || all.some(allowsNull)) && { nullable: true }) };
}

function allowsNull(schema: Schema): boolean {
  const branches = (schema.anyOf ?? schema.oneOf) as Schema[] | undefined;
  if (schema.nullable || branches) return Boolean(schema.nullable ?? branches?.some(allowsNull));
  return Array.isArray(schema.enum) ? schema.enum.includes(null) : !schema.type && !schema.allOf && !schema.$ref;
}

function ofTypes(branches: readonly Schema[]): Schema {
  const types = [...new Set(branches.map(({ type }) => type))].sort();
  if (types.join() === 'integer,string') return { 'x-kubernetes-int-or-string': true };
  const [type] = types;
  if (types.length > 1 || type === undefined || type === 'array') return ANYTHING;
  if (type === 'object') return { type, ...ANYTHING };
  return branches.every((each) => each.enum) ? { type, enum: branches.flatMap((each) => each.enum) } : { type };
}

// Turns the JSON Schema of a validation library into a structural schema, the only form that a CRD may have.
// The rules are at https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#specifying-a-structural-schema
import { DeriveError } from '../../errors';
import { fieldPath, isRecord } from '../../json';
import type { Schema } from '../kinds';
import { goPattern } from './rules';

/** The keywords that mean the same in a CRD. */
const KEPT =
  /^(type|description|default|enum|nullable|required|multipleOf|m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|x-kubernetes-.*)$/;
/** The formats that the API server reads as the libraries do. */
const FORMATS: readonly unknown[] = ['date', 'date-time', 'ipv4', 'ipv6', 'uuid'];
const ANYTHING = { 'x-kubernetes-preserve-unknown-fields': true };

/**
 * What a CRD cannot say is left out, such as a pattern with a look-ahead or the branches of a union. The API server
 * then accepts more than the library, which has the last word on each source.
 */
export function structural(schema: Schema, field: string): Schema {
  const { enum: values, ...rest } = converted(schema, field);
  // The API server lets no null through an enum, even where the field is nullable.
  return values && !rest.nullable ? { ...rest, enum: values } : rest;
}

function converted(schema: Schema, field: string): Schema {
  if ('$ref' in schema) {
    throw new DeriveError(
      `${field} is recursive or has an id, and a CRD has no references; write it out, or leave it unknown`,
    );
  }
  const kept = Object.fromEntries(
    Object.entries(schema).filter(([key, value]) => KEPT.test(key) && !isNoBound(key, value) && !isDropped(key, value)),
  );
  const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (Array.isArray(branches)) return { ...ofBranches(branches as Schema[], field), ...kept };
  if (schema.type === undefined) return { ...ANYTHING, ...kept };
  if (schema.type === 'object') return { ...kept, ...fieldsOf(schema, field) };
  if (schema.type === 'array') {
    return { ...kept, items: isRecord(schema.items) ? structural(schema.items, `${field}[]`) : ANYTHING };
  }
  const { format, pattern } = schema;
  if (FORMATS.includes(format)) return { ...kept, format };
  return typeof pattern === 'string' && goPattern(pattern) ? { ...kept, pattern } : kept;
}

/** zod gives every integer JavaScript's own bounds. */
function isNoBound(key: string, value: unknown): boolean {
  return /^m(in|ax)imum$/.test(key) && Math.abs(Number(value)) >= Number.MAX_SAFE_INTEGER;
}

/** The API server does not store an empty keyword, and Argo CD then finds the CRD out of sync for good. */
function isDropped(key: string, value: unknown): boolean {
  return key !== 'default' && (value === false || value === '' || (Array.isArray(value) && value.length === 0));
}

function fieldsOf({ properties = {}, additionalProperties: others }: Schema, field: string): Schema {
  const named = Object.entries(properties as Record<string, Schema>);
  if (named.length === 0 && isRecord(others)) return { additionalProperties: structural(others, `${field}.*`) };
  return {
    ...(named.length > 0 && {
      properties: Object.fromEntries(named.map(([name, each]) => [name, structural(each, fieldPath(field, name))])),
    }),
    // A CRD cannot give a type both to named fields and to the others.
    ...(Boolean(others) && ANYTHING),
  };
}

function ofBranches(branches: readonly Schema[], field: string): Schema {
  const [first, ...rest] = branches;
  if (first && rest.length === 0) return structural(first, field);
  const types = [...new Set(branches.map(({ type }) => type))].sort();
  if (types.join() === 'integer,string') return { 'x-kubernetes-int-or-string': true };
  const [type] = types;
  if (types.length > 1 || type === undefined || type === 'array') return ANYTHING;
  if (type === 'object') return { type, ...ANYTHING };
  return branches.every((each) => each.enum) ? { type, enum: branches.flatMap((each) => each.enum) } : { type };
}

import { RE2JS } from 're2js';
import { isRecord } from '../../json';
import type { Schema } from '../kinds';

/** What validation needs from one node of a schema. Children are left as schemas, since the graph may have cycles. */
export interface Rules {
  /** Empty when any type will do. */
  readonly types: readonly string[];
  readonly format?: string;
  readonly nullable: boolean;
  readonly default: unknown;
  readonly enum?: readonly unknown[];
  readonly minimum: number;
  readonly maximum: number;
  readonly exclusiveMinimum: boolean;
  readonly exclusiveMaximum: boolean;
  readonly multipleOf?: number;
  /** Bounds on the characters of a string, the items of a list or the fields of an object. */
  readonly minSize: number;
  readonly maxSize: number;
  readonly pattern?: { readonly text: string; readonly regExp: RE2JS };
  readonly items?: Schema;
  /** The fields that identify an item of a list. Empty when the whole item does, and undefined when items may repeat. */
  readonly uniqueBy?: readonly string[];
  /** The field by which client-side apply matches the items of a built-in list. */
  readonly mergeKey?: string;
  readonly properties: ReadonlyMap<string, Schema>;
  readonly otherProperties?: Schema;
  readonly required: readonly string[];
  readonly keepsUnknown: boolean;
  readonly embedsResource: boolean;
  readonly combined?: Combination;
}

export interface Combination {
  readonly allOf: readonly Schema[];
  readonly anyOf: readonly Schema[];
  readonly oneOf: readonly Schema[];
  readonly not?: Schema;
}

const compiled = new WeakMap<Schema, Rules>();

export function rulesOf(schema: Schema): Rules {
  let rules = compiled.get(schema);
  if (!rules) compiled.set(schema, (rules = compile(unwrap(schema))));
  return rules;
}

/** OpenAPI allows nothing beside a `$ref`, so the server wraps it in `allOf` to give it a default or a description. */
function unwrap(schema: Schema): Schema {
  const { allOf, ...rest } = schema;
  const [target, ...others] = listOf<Schema>(allOf);
  const isWrapper = target && others.length === 0 && !rest.properties && !rest.items;
  return isWrapper && Object.keys(target).every((key) => !(key in rest) || ['type', 'description'].includes(key))
    ? { ...target, ...rest }
    : schema;
}

function compile(schema: Schema): Rules {
  const oneOf = listOf<Schema>(schema.oneOf);
  // Built-in schemas spell IntOrString and Quantity as a choice between bare types.
  const choice = oneOf.every((each) => each.type && Object.keys(each).length === 1)
    ? oneOf.map((each) => each.type)
    : [];
  const intOrString = schema['x-kubernetes-int-or-string'] === true || schema.format === 'int-or-string';
  const types = intOrString ? ['integer', 'string'] : listOf<string>(schema.type ? [schema.type] : choice);
  const combined = {
    allOf: listOf<Schema>(schema.allOf),
    anyOf: listOf<Schema>(schema.anyOf),
    oneOf: choice.length > 0 ? [] : oneOf,
    not: schemaOf(schema.not),
  };
  const listType = schema['x-kubernetes-list-type'];
  return {
    types,
    format: choice.join() === 'string,number' ? 'quantity' : (schema.format as string | undefined),
    nullable: schema.nullable === true,
    default: schema.default,
    enum: Array.isArray(schema.enum) && schema.enum.length > 0 ? schema.enum : undefined,
    minimum: numberOf(schema.minimum) ?? -Infinity,
    maximum: numberOf(schema.maximum) ?? Infinity,
    exclusiveMinimum: schema.exclusiveMinimum === true,
    exclusiveMaximum: schema.exclusiveMaximum === true,
    multipleOf: numberOf(schema.multipleOf),
    minSize: numberOf(schema.minLength ?? schema.minItems ?? schema.minProperties) ?? 0,
    maxSize: numberOf(schema.maxLength ?? schema.maxItems ?? schema.maxProperties) ?? Infinity,
    pattern: typeof schema.pattern === 'string' ? goPattern(schema.pattern) : undefined,
    items: schemaOf(schema.items),
    uniqueBy: listType === 'set' || listType === 'map' ? listOf(schema['x-kubernetes-list-map-keys']) : undefined,
    mergeKey: schema['x-kubernetes-patch-merge-key'] as string | undefined,
    properties: new Map(Object.entries(schemaOf(schema.properties) ?? {}) as [string, Schema][]),
    otherProperties: schemaOf(schema.additionalProperties),
    required: listOf(schema.required),
    keepsUnknown: schema['x-kubernetes-preserve-unknown-fields'] === true || schema.additionalProperties === true,
    embedsResource: schema['x-kubernetes-embedded-resource'] === true,
    combined: Object.values(combined).flat().some(Boolean) ? combined : undefined,
  };
}

/** Go's syntax and Go's linear time. With JavaScript's engine, a short value can take minutes to refuse. */
export function goPattern(text: string): Rules['pattern'] {
  try {
    return { text, regExp: RE2JS.compile(text) };
  } catch {
    return undefined;
  }
}

function listOf<T>(value: unknown): readonly T[] {
  return Array.isArray(value) ? (value as T[]) : [];
}

function numberOf(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

function schemaOf(value: unknown): Schema | undefined {
  return isRecord(value) ? value : undefined;
}

/** The rules for one field of an object, if the schema knows the field. */
export function fieldRules(rules: Rules, key: string): Rules | undefined {
  const schema = rules.properties.get(key) ?? rules.otherProperties;
  return schema && rulesOf(schema);
}

/** A value as the API server validates it: a null is dropped unless it is allowed, and defaults are filled in. */
export function withDefaults(value: unknown, rules: Rules | undefined): unknown {
  if (!rules) return value;
  if (value === undefined || (value === null && !rules.nullable))
    return rules.default == null ? rules.default : withDefaults(rules.default, rules);
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, rules.items && rulesOf(rules.items)) ?? null);
  if (!isRecord(value)) return value;
  // No prototype, since `__proto__` and `constructor` are legal keys.
  const filled = Object.create(null) as Record<string, unknown>;
  for (const key in value) {
    const field = withDefaults(value[key], fieldRules(rules, key));
    if (field !== undefined) filled[key] = field;
  }
  for (const [key, property] of rules.properties) {
    const fallback = key in filled ? undefined : withDefaults(undefined, rulesOf(property));
    if (fallback !== undefined) filled[key] = fallback;
  }
  return filled;
}

// What `defineCrd` asks of a validation library.
import { DeriveError } from '../errors';
import type { Schema } from '../kube/kinds';
import { structural } from '../kube/schema/structural';
import { addHints } from './zod-hints';

/** What a library says of a value that does not fit. */
export interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
}

/** A schema from a library that implements https://standardschema.dev with JSON Schema, such as zod 4.2 or later. */
export interface TypedSchema<T, Input = unknown> {
  readonly '~standard': {
    readonly types?: { readonly input?: Input; readonly output: T };
    validate(value: unknown): { readonly value?: T; readonly issues?: readonly SchemaIssue[] } | Promise<unknown>;
    readonly jsonSchema: {
      input(options: {
        readonly target: 'openapi-3.0';
        readonly libraryOptions?: Record<string, unknown>;
      }): Record<string, unknown>;
    };
  };
}

type Place = readonly (string | number)[];

interface Parsed {
  readonly value: unknown;
  readonly issues: readonly { readonly path: Place; readonly message: string }[];
}

/** The structural schema of `spec` or `status`. */
export function schemaOf(typed: TypedSchema<unknown> | undefined, field: 'spec' | 'status'): Schema {
  // Only the spec is parsed.
  const libraryOptions = field === 'spec' ? { override: addHints } : {};
  const json = typed?.['~standard']?.jsonSchema?.input({ target: 'openapi-3.0', libraryOptions });
  const schema = json && structural(json, field);
  if (schema && (schema.type ?? json.type) === 'object') return { ...schema, type: 'object' };
  throw new DeriveError(`${field} is no schema of an object; pass z.object({ ... }), from zod 4.2 or later`);
}

/**
 * A library does not check its own defaults, so `z.url().default('')` is common. Filled in by the API server, such a
 * value would be checked like any other, and fail. So it is left for the library to fill in.
 */
export function withFittingDefaults(schema: Schema, spec: TypedSchema<unknown>, at: Place = []): Schema {
  const below = (each: unknown, key: Place[number]): Schema => withFittingDefaults(each as Schema, spec, [...at, key]);
  const { properties, items, additionalProperties: others } = schema;
  const result: Record<string, unknown> = { ...schema };
  if (items) result.items = below(items, 0);
  if (others) result.additionalProperties = below(others, 'any');
  if (properties) {
    result.properties = Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, below(each, key)]));
  }
  if (!('default' in schema)) return result;
  const alone = at.reduceRight((inner, key) => (key === 0 ? [inner] : { [key]: inner }), schema.default);
  if (parsed(spec, alone).issues.some(({ path }) => at.every((key, i) => path[i] === key))) delete result.default;
  return result;
}

export function parsed(schema: TypedSchema<unknown>, spec: unknown): Parsed {
  // A copy, since a library may fill in the value that it is given.
  const result = schema['~standard'].validate(structuredClone(spec));
  if ('then' in result) {
    // zod answers so too when a `preprocess` or `transform` throws, and an unhandled rejection would end the process.
    result.catch(() => undefined);
    throw new DeriveError('the schema of the spec is async, or its code has thrown; check such things in synth');
  }
  const issues = (result.issues ?? []).map(({ path = [], message }) => {
    const keys = path.map((step) => (typeof step === 'object' ? step.key : step));
    return { path: keys.map((key) => (typeof key === 'number' ? key : String(key))), message };
  });
  return { value: result.value, issues };
}

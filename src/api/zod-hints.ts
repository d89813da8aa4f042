// zod's JSON Schema describes a value as it is after `coerce`, `catch`, `preprocess` or `trim`, and gives a pattern
// without its flags. The API server sees the value before them. See https://zod.dev/json-schema#override
import { own } from '../json';
import { UNCHECKED } from '../kube/schema/structural';

interface Definition {
  readonly type?: string;
  readonly coerce?: boolean;
  readonly in?: ZodType;
  readonly check?: string;
  readonly pattern?: RegExp;
  readonly checks?: readonly ZodType[];
}

interface ZodType {
  readonly _zod: { readonly def: Definition };
  safeParse(value: unknown): { readonly error?: { readonly issues: readonly { readonly path: readonly unknown[] }[] } };
}

type Json = Record<string, unknown>;

/** zod calls it for each part of a schema, the inner ones first. Other libraries ignore it. */
export function addHints({ zodSchema, jsonSchema }: { zodSchema: ZodType; jsonSchema: Json }): void {
  const { def } = zodSchema._zod;
  const checks = (def.checks ?? []).map(({ _zod }) => _zod.def);
  const isPreprocessed = def.in?._zod.def.type === 'transform';
  if (def.coerce || def.type === 'catch' || isPreprocessed) jsonSchema[UNCHECKED] = 'type';
  else if (checks.some(({ check }, i) => check !== 'overwrite' && checks[i - 1]?.check === 'overwrite'))
    jsonSchema[UNCHECKED] ??= 'value';
  // Not for `coerce`, which would make 0 or "null" of a key that was left blank.
  if (isPreprocessed && refusedFields(zodSchema, null)?.length === 0) jsonSchema.nullable = true;
  addFlags(
    jsonSchema,
    [def, ...checks].flatMap(({ pattern }) => pattern ?? []),
  );

  const { required = [], properties } = jsonSchema as { required?: string[]; properties?: Record<string, Json> };
  const isUnchecked = (key: string): boolean => own(properties, key)?.[UNCHECKED] === 'type';
  const missed = def.type === 'object' && required.some(isUnchecked) && refusedFields(zodSchema, {});
  if (missed) jsonSchema.required = required.filter((key) => !isUnchecked(key) || missed.includes(key));
}

/** Go has `i` and `s` too. Its `m` knows fewer ends of lines, and it lacks `v`. */
function addFlags(json: Json, patterns: readonly RegExp[]): void {
  const [first, ...others] = patterns;
  if (!patterns.some(({ flags }) => /[imsv]/.test(flags))) return;
  if (!first || others.length > 0 || /[mv]/.test(first.flags)) delete json.pattern;
  else json.pattern = `(?${first.flags.replace(/[^is]/g, '')})${first.source}`;
}

/** Undefined if the schema's own code throws. */
function refusedFields(schema: ZodType, value: unknown): unknown[] | undefined {
  try {
    return (schema.safeParse(value).error?.issues ?? []).map(({ path }) => path[0]);
  } catch {
    return undefined;
  }
}

// One schema gives a custom resource its type, its validation, its defaults and its CustomResourceDefinition.
import { withProtection } from '../appliers/protection';
import { DeriveError, messageOf } from '../errors';
import { fieldPath, own } from '../json';
import { defineKind, pluralOf, type Decoded, type Kind, type Schema } from '../kube/kinds';
import { dnsSubdomainProblem, serviceNameProblem } from '../kube/names';
import { groupOf, type KubeObject } from '../kube/objects';
import { structural } from '../kube/schema/structural';
import { STATUS_COLUMNS, statusSchema } from './crd-status';
import type { Condition } from './status';

/** What a library says of a value that does not fit. */
export interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
}

/** A schema from a library that implements https://standardschema.dev with JSON Schema, such as zod 4.2 or later. */
export interface TypedSchema<T> {
  readonly '~standard': {
    readonly types?: { readonly output: T };
    validate(value: unknown): { readonly value?: T; readonly issues?: readonly SchemaIssue[] } | Promise<unknown>;
    readonly jsonSchema: { input(options: { readonly target: 'openapi-3.0' }): Record<string, unknown> };
  };
}

/** What `defineCrd` takes. */
export interface CrdProps<Spec, Status> {
  /** The group and the version, as in `example.com/v1`. */
  readonly apiVersion: string;
  readonly kind: string;
  /** @default the English plural of the kind, in lower case */
  readonly plural?: string;
  /** @default 'Namespaced' */
  readonly scope?: 'Namespaced' | 'Cluster';
  /** Hooks get the spec as this schema parses it, with its defaults. A source that does not fit fails. */
  readonly spec: TypedSchema<Spec>;
  /**
   * The fields of the status, all of which become optional. `conditions` and `observedGeneration` are always there.
   * @default only those two
   */
  readonly status?: TypedSchema<Status>;
  /**
   * The columns of `kubectl get`, by heading: `{ Image: 'spec.image' }`. Ready, Reason and Age follow them.
   * @default none
   */
  readonly columns?: Readonly<Record<string, string>>;
}

/** An object of a kind that `defineCrd` made. */
export interface CustomResource<Spec, Status> extends KubeObject {
  readonly spec: Spec;
  readonly status?: Partial<Status> & {
    readonly observedGeneration?: number;
    readonly conditions?: readonly Condition[];
  };
}

type Path = readonly (string | number)[];

interface Parsed {
  readonly value: unknown;
  readonly issues: readonly { readonly path: Path; readonly message: string }[];
}

const LAST_COLUMNS = [...STATUS_COLUMNS, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }];

/** Declares a kind of your own. Its `crd` is the CustomResourceDefinition, which `cdk8s-derive manifests` includes. */
export function defineCrd<Spec, Status = object>(
  props: CrdProps<Spec, Status>,
): Kind<CustomResource<Spec, Status>> & { readonly crd: KubeObject } {
  const { apiVersion, kind, plural = pluralOf(String(kind)), scope, spec } = props;
  const defined = defineKind<CustomResource<Spec, Status>>({ apiVersion, kind, plural, scope });
  try {
    return { ...defined, crd: crdOf(defined, props), decode: (object) => decode(spec, object) };
  } catch (cause) {
    throw new DeriveError(`defineCrd of ${kind}: ${messageOf(cause)}`, { cause });
  }
}

function crdOf({ apiVersion, kind, plural, scope }: Kind, props: CrdProps<unknown, unknown>): KubeObject {
  const [group, version] = [groupOf(apiVersion), apiVersion.split('/').at(-1)];
  if (!group.includes('.') || dnsSubdomainProblem(group))
    throw new DeriveError('apiVersion needs a group with a dot in it; write one such as example.com/v1');
  const badName = [plural, kind.toLowerCase(), String(version)].map(serviceNameProblem).find(Boolean);
  if (badName) throw new DeriveError(`the name ${badName}`);

  const spec = withFittingDefaults(schemaOf(props.spec, 'spec'), props.spec);
  const status = statusSchema(props.status && schemaOf(props.status, 'status'));
  // The API server fills in defaults only below fields that are there.
  const isOptional = spec.required === undefined && parsed(props.spec, {}).issues.length === 0;
  const openAPIV3Schema = {
    type: 'object',
    required: isOptional ? undefined : ['spec'],
    properties: {
      spec: isOptional ? { default: {}, ...spec } : spec,
      status,
    },
  };
  const columns = Object.entries(props.columns ?? {}).map(([name, path]) => columnOf(openAPIV3Schema, name, path));
  const served = {
    ...{ name: version, served: true, storage: true, subresources: { status: {} } },
    additionalPrinterColumns: [...columns, ...LAST_COLUMNS.filter(({ name }) => !own(props.columns, name))],
    schema: { openAPIV3Schema },
  };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural }, scope, versions: [served] },
  };
  return withProtection(crd);
}

function schemaOf(typed: TypedSchema<unknown> | undefined, field: string): Schema {
  const json = typed?.['~standard']?.jsonSchema?.input({ target: 'openapi-3.0' });
  const schema = json && structural(json, field);
  if (schema?.type === 'object') return schema;
  throw new DeriveError(`${field} is no schema of an object; pass z.object({ ... }), from zod 4.2 or later`);
}

/**
 * A library does not check its own defaults, so `z.url().default('')` is common. Filled in by the API server, such a
 * value would be checked like any other, and fail. So it is left for the library to fill in.
 */
function withFittingDefaults(schema: Schema, spec: TypedSchema<unknown>, at: Path = []): Schema {
  const below = (each: unknown, key: Path[number]): Schema => withFittingDefaults(each as Schema, spec, [...at, key]);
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

function columnOf(root: Schema, name: string, path: string): object {
  const step = (schema: Schema | undefined, key: string): Schema | undefined =>
    own(schema?.properties as Record<string, Schema> | undefined, key);
  const field = path.split('.').reduce(step, root);
  if (!field)
    throw new DeriveError(`the column ${name} shows ${path}; name a field of spec or status, as in spec.image`);
  // The API server prints any value in a column of strings.
  const type = ['integer', 'number', 'boolean'].includes(String(field.type)) ? field.type : 'string';
  return { name, type: field.format === 'date-time' ? 'date' : type, jsonPath: `.${path}` };
}

function decode(schema: TypedSchema<unknown>, object: KubeObject & { spec?: unknown }): Decoded {
  const { value, issues } = parsed(schema, object.spec ?? {});
  const problems = issues.map(({ path, message }) => `${path.reduce<string>(fieldPath, 'spec')}: ${message}`);
  const decoded = { ...object, spec: value };
  return { object: problems.length > 0 ? object : decoded, problems };
}

function parsed(schema: TypedSchema<unknown>, spec: unknown): Parsed {
  // A copy, since a library may fill in the value that it is given.
  const result = schema['~standard'].validate(structuredClone(spec));
  if ('then' in result) throw new DeriveError('the schema of the spec is async; check such things in synth');
  const issues = (result.issues ?? []).map(({ path = [], message }) => {
    const keys = path.map((step) => (typeof step === 'object' ? step.key : step));
    return { path: keys.map((key) => (typeof key === 'number' ? key : String(key))), message };
  });
  return { value: result.value, issues };
}

// One schema gives a custom resource its type, its validation, its defaults and its CustomResourceDefinition.
import { withProtection } from '../appliers/protection';
import { DeriveError, messageOf } from '../errors';
import { fieldPath, own } from '../json';
import { defineKind, pluralOf, type Decoded, type HealthAnswer, type Kind, type Schema } from '../kube/kinds';
import { dnsSubdomainProblem, serviceNameProblem } from '../kube/names';
import { groupOf, type KubeObject } from '../kube/objects';
import { schemaAt } from '../kube/schema/paths';
import { asWritten, type Names } from '../kube/schema/renames';
import { fieldRules, rulesOf, withDefaults } from '../kube/schema/rules';
import { STATUS_COLUMNS, statusSchema } from './crd-status';
import { columnPath, renamedFields, schemaOfAllVersions, withNamesOf, type FormerVersions } from './crd-versions';
import type { Condition } from './status';
import { parsed, schemaOf, withFittingDefaults, type TypedSchema } from './typed-schema';

/** What `defineCrd` takes. */
export interface CrdProps<Spec, Status, Input = unknown> {
  /** The group and the newest version, as in `example.com/v1`. */
  readonly apiVersion: string;
  /**
   * Earlier versions that are still served, each with the fields that have had another name since:
   * `{ v1alpha1: { 'spec.size': 'spec.replicas' } }`. Hooks get every object in the newest shape.
   *
   * Each entry leads to today's name, and a field in a list is written `spec.ports[].name`. Every later rename takes
   * another version. If both names are set, the newer counts. Write bounds and CEL rules for today's name. A renamed
   * field's default is not stored, so a change to it reaches existing objects. A rename keeps the type, and cannot
   * reuse a name, cross the border of a list, or lie in an object that is renamed too.
   * @default none
   */
  readonly formerVersions?: FormerVersions;
  readonly kind: string;
  /** @default the English plural of the kind, in lower case */
  readonly plural?: string;
  /** @default 'Namespaced' */
  readonly scope?: 'Namespaced' | 'Cluster';
  /** Hooks get the spec as this schema parses it, with its defaults. A source that does not fit fails. */
  readonly spec: TypedSchema<Spec, Input>;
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
  /**
   * As in `defineKind`, for when a generator emits this kind and something else writes its status, or nothing does.
   * @default its `Ready` condition is true
   */
  healthy?(this: void, object: CustomResource<Spec, Status, Input>): boolean | HealthAnswer;
}

/** An object of a kind that `defineCrd` made. */
export interface CustomResource<Spec, Status, Input = unknown> extends KubeObject {
  readonly spec: Spec;
  /** Never set. It is the type of the spec in a manifest, which may leave out what has a default. */
  readonly writtenSpec?: Input;
  readonly status?: Partial<Status> & {
    readonly observedGeneration?: number;
    readonly conditions?: readonly Condition[];
  };
}

const LAST_COLUMNS = [...STATUS_COLUMNS, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }];

/**
 * Declares a kind of your own. Its `crd` is the CustomResourceDefinition, which `cdk8s-derive manifests` includes.
 *
 * The API server checks types, required fields, bounds, enums and patterns, and fills in defaults. For more, add a CEL
 * rule, as in `z.string().meta({ 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] })`. Not all of zod fits:
 * - `refine`, a look-ahead, a nullable enum, the branches of a union of objects, and the checks that follow `coerce`,
 *   `catch`, `preprocess`, `trim` or `toLowerCase`, are left to zod. They fail the source after it has been stored.
 * - A recursive schema such as `z.json()`, or a type that JSON lacks, is an error. Use `z.unknown()` for a free form.
 * - A default that its own field would refuse is left out of the CRD. Hooks still get it.
 *
 * A null stays where the schema allows it, though client-side `kubectl apply` takes one for a removal. `where`,
 * `status`, `canRelease` and lookups get an object that does not fit as it is, so that they can say what is wrong.
 */
export function defineCrd<Spec, Status = object, Input = unknown>(
  props: CrdProps<Spec, Status, Input>,
): Kind<CustomResource<Spec, Status, Input>> & { readonly crd: KubeObject } {
  const { apiVersion, kind, plural = pluralOf(String(kind)), scope, healthy, formerVersions = {} } = props;
  const defined = defineKind<CustomResource<Spec, Status, Input>>({ apiVersion, kind, plural, scope, healthy });
  try {
    checkNames(defined);
    const schema = newestSchema(props);
    const renamed = renamedFields(formerVersions, versionOf(apiVersion), schema);
    const otherVersions = Object.keys(formerVersions).map((version) => `${groupOf(apiVersion)}/${version}`);
    const shape = { props, schema, renamed };
    return { ...defined, otherVersions, crd: crdOf(defined, shape), decode: (object) => decode(shape, object) };
  } catch (cause) {
    throw new DeriveError(`defineCrd of ${kind}: ${messageOf(cause)}`, { cause });
  }
}

interface Shape {
  readonly props: CrdProps<unknown, unknown>;
  /** Of a whole object, with only the newest names. */
  readonly schema: Schema;
  readonly renamed: readonly Names[];
}

function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.lastIndexOf('/') + 1);
}

function checkNames({ apiVersion, kind, plural }: Kind): void {
  const group = groupOf(apiVersion);
  if (!group.includes('.') || dnsSubdomainProblem(group))
    throw new DeriveError('apiVersion needs a group with a dot in it; write one such as example.com/v1');
  const badName = [plural, kind.toLowerCase(), versionOf(apiVersion)].map(serviceNameProblem).find(Boolean);
  if (badName) throw new DeriveError(`the name ${badName}`);
}

function newestSchema(props: Shape['props']): Schema {
  const spec = withFittingDefaults(schemaOf(props.spec, 'spec'), props.spec);
  const status = statusSchema(props.status && schemaOf(props.status, 'status'));
  // The API server fills in defaults only below fields that are there.
  const isOptional = spec.required === undefined && parsed(props.spec, {}).issues.length === 0;
  return {
    type: 'object',
    required: isOptional ? undefined : ['spec'],
    properties: { spec: isOptional ? { default: {}, ...spec } : spec, status },
  };
}

function crdOf({ apiVersion, kind, plural, scope }: Kind, shape: Shape): KubeObject {
  const { columns = {}, formerVersions = {} } = shape.props;
  const group = groupOf(apiVersion);
  const served = {
    ...{ served: true, subresources: { status: {} } },
    additionalPrinterColumns: [
      ...Object.entries(columns).map(([name, path]) => columnOf(shape, name, path)),
      ...LAST_COLUMNS.filter(({ name }) => !own(columns, name)),
    ],
    schema: { openAPIV3Schema: schemaOfAllVersions(shape.schema, shape.renamed) },
  };
  // Since the newest version is stored, the API server refuses an earlier CRD, which would prune the new names.
  const versions = [
    { name: versionOf(apiVersion), storage: true, ...served },
    ...Object.keys(formerVersions).map((name) => ({ name, storage: false, deprecated: true, ...served })),
  ];
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural }, scope, versions },
  };
  return withProtection(crd);
}

function columnOf({ schema, renamed }: Shape, name: string, path: string): object {
  const field = schemaAt(schema, path.split('.'));
  if (!field)
    throw new DeriveError(`the column ${name} shows ${path}; name a field of spec or status, as in spec.image`);
  // The API server prints any value in a column of strings.
  const type = ['integer', 'number', 'boolean'].includes(String(field.type)) ? field.type : 'string';
  return { name, type: field.format === 'date-time' ? 'date' : type, jsonPath: columnPath(path.split('.'), renamed) };
}

function decode({ props, schema, renamed }: Shape, stored: KubeObject): Decoded {
  const object: KubeObject & { spec?: unknown } = {
    ...withNamesOf(schema, renamed, stored),
    apiVersion: props.apiVersion,
  };
  // As the API server does. A library would leave `.default({})` without the defaults of its fields.
  const { value, issues } = parsed(props.spec, withDefaults(object.spec, fieldRules(rulesOf(schema), 'spec')) ?? {});
  const problems = issues.map(
    ({ path, message }) => `${asWritten(['spec', ...path], renamed, stored).reduce<string>(fieldPath, '')}: ${message}`,
  );
  const decoded = { ...object, spec: value };
  return { object: problems.length > 0 ? object : decoded, problems };
}

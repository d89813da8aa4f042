import { DeriveError } from '../errors';
import { displayName, groupKind, type KubeObject } from './objects';

/** A schema in OpenAPI v3 form, as in a CRD's `openAPIV3Schema`, with no `$ref` left in it. */
export type Schema = Readonly<Record<string, unknown>>;

/** What `defineKind` takes. Copy the values from the CRD. */
export interface KindProps<T extends KubeObject = KubeObject> {
  /** The version that generators get. While a cluster does not serve it, they do not run, and their output is kept. */
  readonly apiVersion: string;
  /**
   * Versions that will do when the cluster does not serve `apiVersion`, since the fields that you use are the same in
   * them: `['example.com/v1beta1']`, or `'any'`.
   * @default none
   */
  readonly otherVersions?: readonly string[] | 'any';
  readonly kind: string;
  /** The resource name, as in RBAC rules: `networkegresses`. */
  readonly plural: string;
  /** @default 'Namespaced' */
  readonly scope?: 'Namespaced' | 'Cluster';
  /**
   * Sources of this kind are checked against it before a generator sees them. Fields that it lacks pass through.
   * @default no check
   */
  readonly schema?: Schema;
  /**
   * Whether a live object is healthy, as in `({ status }) => status?.phase === 'Running'`. It is not asked about one that
   * is being deleted, or whose `observedGeneration` is behind.
   * @default the rules of kstatus, and not without a status where the kind has one
   */
  healthy?(this: void, object: T): boolean | HealthAnswer;
}

/** `failed` is for what waiting will not mend. The message is shown to tenants. */
export interface HealthAnswer {
  readonly state: 'healthy' | 'progressing' | 'failed';
  readonly message?: string;
}

/** A kind of Kubernetes object, which carries the TypeScript type of its objects. */
export interface Kind<T extends KubeObject = KubeObject> extends KindProps<T> {
  readonly scope: 'Namespaced' | 'Cluster';
  /** The kind and its group, without the version: `NetworkEgress.netbird.io`. */
  readonly id: string;
  /** Never set. It ties the type to the kind. */
  readonly objectType?: T;
  /** Its CustomResourceDefinition, if `defineCrd` made it. */
  readonly crd?: KubeObject;
  /** Set when it was taken from a class, which does not record its scope. */
  readonly assumesScope?: boolean;
  /** Makes an object of type `T` from one as it is stored, where those differ. */
  readonly decode?: (object: KubeObject) => Decoded;
}

/** An object as hooks get it. One that has problems may not fit its type, and fails if it is a source. */
export interface Decoded {
  readonly object: KubeObject;
  readonly problems: readonly string[];
}

/**
 * Declares a kind for `for`, `reads`, `creates` and lookups. `T` is the type of its objects, and is not checked unless
 * `schema` is given. Throws if a field is missing.
 */
export function defineKind<T extends KubeObject = KubeObject>(props: KindProps<T>): Kind<T> {
  for (const field of ['apiVersion', 'kind', 'plural'] as const) {
    if (!props[field]) throw new DeriveError(`defineKind: ${field} is missing; copy it from the kind's CRD`);
  }
  return { ...props, scope: props.scope ?? 'Namespaced', id: groupKind(props) };
}

/** Whether an object is in a version that its kind declares. */
export function isDeclaredVersion({ apiVersion, otherVersions = [] }: Kind, object: KubeObject): boolean {
  return object.apiVersion === apiVersion || otherVersions === 'any' || otherVersions.includes(object.apiVersion);
}

/** Why a generator cannot have the objects of a kind, when the cluster serves them in the version of this one. */
export function versionNotServed(kind: Kind, object: KubeObject): string {
  return (
    `the cluster serves ${kind.kind} as ${object.apiVersion}, and not as the declared ${kind.apiVersion}; ` +
    'move the generator to that version, or list it in "otherVersions" of defineKind if the fields are the same'
  );
}

/** Why a generator cannot have an object from a file, which no API server converts. */
export function undeclaredVersion(kind: Kind, object: KubeObject): string {
  return (
    `${displayName(object)} is ${object.apiVersion}, and the generator declares ${kind.apiVersion}; ` +
    'convert the file, or list its version in "otherVersions" of defineKind if the fields are the same'
  );
}

/** The plural that kubebuilder and Kubernetes' own kinds use. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (/[^aeiou]y$/.test(name)) return `${name.slice(0, -1)}ies`;
  if (/(ss|us|x|ch|sh)$/.test(name)) return `${name}es`;
  return name.endsWith('s') ? name : `${name}s`;
}

const decodings = new WeakMap<object, WeakMap<KubeObject, Decoded>>();

/** Each version of an object is decoded once, however many sources look it up. */
export function decoded({ decode }: Pick<Kind, 'decode'>, object: KubeObject): Decoded {
  if (!decode) return { object, problems: [] };
  const known = decodings.get(decode) ?? new WeakMap<KubeObject, Decoded>();
  const result = known.get(object) ?? decode(object);
  decodings.set(decode, known.set(object, result));
  return result;
}

/** The remedy for a class whose kind may have no namespace. */
export function scopeHint({ kind }: Kind): string {
  return `use kindOf(${kind}, { scope: 'Cluster' }) in place of its class`;
}

// Lets a construct class stand for its kind: one that `cdk8s import` made, or one of cdk8s-plus in any version.
import { DeriveError } from '../../errors';
import { own } from '../../json';
import * as core from '../core';
import { defineKind, pluralOf, type Kind, type KindProps } from '../kinds';
import { groupKind, type KubeObject } from '../objects';
import { withPropNames } from './prop-names';

/** A class from `cdk8s import`, such as `KubeService`, or one of cdk8s-plus, such as `kplus.Deployment`. */
export type KindClass = new (scope: never, id: string, props: never) => { readonly kind: string };

/** A kind, or a class that stands for one. */
export type KindLike = Kind | KindClass;

/** The JSON that the props of an imported class stand for: times are strings, and a quantity is its value. */
export type FromProps<T> = 0 extends 1 & T
  ? T
  : T extends Date
    ? string
    : T extends readonly (infer Item)[]
      ? FromProps<Item>[]
      : T extends { readonly value: infer Value }
        ? [keyof T, string | number] extends ['value', Value]
          ? Value
          : { readonly [K in keyof T]: FromProps<T[K]> }
        : { readonly [K in keyof T]: FromProps<T[K]> };

/** An object that is read by an imported class, whose props say nothing of the status. */
export type Imported<Props> = KubeObject &
  FromProps<Omit<Props, 'metadata'>> & { readonly status?: Readonly<Record<string, unknown>> };

/** The type of the objects that a cdk8s-plus class stands for, by its `resourceType`. */
export interface PlusObjects {
  clusterrolebindings: core.ClusterRoleBinding;
  clusterroles: core.ClusterRole;
  configmaps: core.ConfigMap;
  cronjob: core.CronJob;
  daemonsets: core.DaemonSet;
  deployments: core.Deployment;
  horizontalpodautoscaler: core.HorizontalPodAutoscaler;
  ingresses: core.Ingress;
  jobs: core.Job;
  persistentvolumeclaims: core.PersistentVolumeClaim;
  pods: core.Pod;
  rolebindings: core.RoleBinding;
  roles: core.Role;
  secrets: core.Secret;
  serviceaccounts: core.ServiceAccount;
  services: core.Service;
  statefulsets: core.StatefulSet;
}

/** The type of the objects of a kind, or of a class that stands for one. */
export type ObjectOf<K> =
  K extends Kind<infer T>
    ? T
    : K extends { readonly GVK: object } & (new (scope: never, id: string, props: infer Props) => object)
      ? Imported<NonNullable<Props>>
      : K extends new (...args: never) => { readonly resourceType: infer Type }
        ? Type extends keyof PlusObjects
          ? PlusObjects[Type]
          : KubeObject
        : K extends KindClass
          ? KubeObject
          : never;

interface ImportedClass {
  readonly GVK: { readonly apiVersion: string; readonly kind: string };
  manifest(props: unknown): unknown;
}

/** Kubernetes' own kinds that have no namespace, by group. A class does not record its scope. */
const CLUSTER_SCOPED = new Set(
  Object.entries({
    '': 'ComponentStatus Namespace Node PersistentVolume',
    'admissionregistration.k8s.io':
      'MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ' +
      'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
    'apiextensions.k8s.io': 'CustomResourceDefinition',
    'apiregistration.k8s.io': 'APIService',
    'certificates.k8s.io': 'CertificateSigningRequest ClusterTrustBundle',
    'flowcontrol.apiserver.k8s.io': 'FlowSchema PriorityLevelConfiguration',
    'networking.k8s.io': 'IngressClass IPAddress ServiceCIDR',
    'node.k8s.io': 'RuntimeClass',
    'rbac.authorization.k8s.io': 'ClusterRole ClusterRoleBinding',
    'resource.k8s.io': 'DeviceClass DeviceTaintRule ResourceSlice',
    'scheduling.k8s.io': 'PriorityClass',
    'storage.k8s.io': 'CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass',
  }).flatMap(([group, kinds]) => kinds.split(' ').map((kind) => (group ? `${kind}.${group}` : kind))),
);

const PLUS_KINDS: Readonly<Record<string, Kind>> = {
  ...core,
  PersistentVolume: defineKind({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    plural: 'persistentvolumes',
    scope: 'Cluster',
  }),
};
/** jsii puts the package and the name of each class there. */
const JSII_TYPE = Symbol.for('jsii.rtti');

const known = new WeakMap<KindClass, Kind>();

/**
 * The kind that a class stands for. Wherever a kind is taken the class itself will do, so this is needed only to say
 * what a class does not record: that a custom resource is cluster-scoped, has an unusual plural, or when it is healthy.
 *
 * An object that is read by an imported class has the type of that class's props, with an untyped `status`. Where
 * `cdk8s import` renames a field, as `clusterIP` to `clusterIp`, both names can be read, but only the real one survives
 * a spread.
 */
export function kindOf<C extends KindClass>(
  constructClass: C,
  props: Partial<Omit<KindProps<ObjectOf<C>>, 'apiVersion' | 'kind'>> = {},
): Kind<ObjectOf<C>> {
  const kind = isImported(constructClass) ? importedKind(constructClass) : plusKind(constructClass);
  if (kind) return { ...kind, ...props, ...(props.scope && { assumesScope: false }) } as Kind<ObjectOf<C>>;
  throw new DeriveError(
    `${constructClass?.name ?? String(constructClass)} stands for no kind; ` +
      'use a class from "cdk8s import" or cdk8s-plus, a kind from cdk8s-derive, or defineKind',
  );
}

/** Throws for a class that stands for no kind. */
export function asKind<T extends KubeObject>(kind: Kind<T> | KindClass): Kind<T> {
  if (typeof kind !== 'function') return kind;
  if (!known.has(kind)) known.set(kind, kindOf(kind));
  return known.get(kind) as Kind<T>;
}

function isImported(value: object): value is ImportedClass {
  const { GVK, manifest } = Object(value) as Partial<ImportedClass>;
  return GVK !== undefined && manifest !== undefined;
}

function importedKind(imported: ImportedClass): Kind {
  const { apiVersion, kind } = imported.GVK;
  const scope = CLUSTER_SCOPED.has(groupKind(imported.GVK)) ? 'Cluster' : 'Namespaced';
  return {
    ...defineKind({ apiVersion, kind, plural: pluralOf(kind), scope }),
    assumesScope: true,
    decode: (object) => withPropNames(object, (props) => imported.manifest(props)),
  };
}

/** A subclass, such as `TlsSecret` or a user's own, has the kind of its parent. */
function plusKind(value: unknown): Kind | undefined {
  if (typeof value !== 'function') return undefined;
  const { fqn = '' } = (Reflect.get(value, JSII_TYPE) ?? {}) as { fqn?: string };
  return own(PLUS_KINDS, fqn.replace(/^cdk8s-plus-\d+\./, '')) ?? plusKind(Object.getPrototypeOf(value));
}

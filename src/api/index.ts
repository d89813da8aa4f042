// All that a generator is written with. The built-in generators import nothing else from this package.
export { Manifest, type Written } from '../constructs/manifest';
export { MetadataPatch, type MetadataPatchProps } from '../constructs/metadata-patch';
export { ownedBy, type OwnedByOptions } from '../constructs/owners';
export {
  FinalizerPatch,
  OwnerReferencePatch,
  type FinalizerPatchProps,
  type OwnerReferencePatchProps,
  type PatchProps,
} from '../constructs/patches';
export { retain } from '../constructs/retain';
export { TargetCluster, type TargetClusterProps } from '../constructs/target-cluster';
export { defineCrd, type CrdProps, type CustomResource } from './crd';
export type { FormerVersions } from './crd-versions';
export type { SchemaIssue, TypedSchema } from './typed-schema';
export { defineAggregate, defineChart, defineGenerator } from './define';
export type { Awaitable, Context, ListQuery, Lookups, SecretKeyRef } from './context';
export type {
  Aggregate,
  AggregateProps,
  ChartProps,
  CommonProps,
  DeclaredKinds,
  Generator,
  GeneratorProps,
  Guard,
  Limit,
  Part,
  Share,
  SourceGenerator,
  Wave,
} from './generator';
export type {
  Condition,
  EmittedRef,
  Health,
  PartResult,
  Result,
  SourceResult,
  StatusFields,
  StatusUpdate,
} from './status';
export { failed, removeOutput, waiting, type Outcome } from './outcomes';
export { Reason } from './reasons';
export { rollout, type RolloutProps } from './rollout';
export { DeriveError } from '../errors';
export * from '../kube/core';
export {
  kindOf,
  type FromProps,
  type Imported,
  type KindClass,
  type KindLike,
  type ObjectOf,
  type PlusObjects,
} from '../kube/classes/kind-classes';
export { defineKind, type Decoded, type HealthAnswer, type Kind, type KindProps, type Schema } from '../kube/kinds';
export type { KubeObject, ManagedFields, ObjectMeta, ObjectRef, OutputRef, OwnerReference } from '../kube/objects';
export type { PatchDelivery } from '../kube/patches/patches';
export { labelMatcher, type LabelMatcher, type LabelRequirement, type LabelSelector } from '../kube/selectors';
export { fromYaml } from '../yaml/parse';
export { toYaml } from '../yaml/stringify';

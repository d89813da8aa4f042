// What the engine reads. The folders `cluster`, `files` and `testing` implement it.
import { DeriveError } from '../errors';
import type { CapabilitySource } from '../helm/capabilities';
import type { Kind, Schema } from '../kube/kinds';
import type { KubeObject, ObjectId, ObjectRef } from '../kube/objects';
import type { LabelMatcher } from '../kube/selectors';
import type { ObjectStore } from '../kube/store';

/** A kind that the input must hold. */
export interface WatchSpec {
  readonly kind: Kind;
  /** The same kind in the other versions that generators declare. A cluster is read in each, for `ObjectStore.viewOf`. */
  readonly views?: readonly Kind[];
  /** Set when one namespace is enough. */
  readonly namespace?: string;
  /** Objects of this kind are emitted or patched, so the cluster's schema is wanted. */
  readonly schema?: boolean;
  /** Keep `metadata.managedFields`, which is otherwise dropped on receipt. */
  readonly managedFields?: boolean;
  /** Objects of this kind are targets of `MetadataPatch`, so `ownershipOf` must answer for each. */
  readonly patched?: boolean;
  /** Set when a part of the kind is enough to begin with. An input that has `widen` may leave out the rest. */
  readonly narrowing?: Narrowing;
}

/** The part of a kind that a scope needs. */
export interface Narrowing {
  /** Only the objects in these namespaces. An empty list stands for no object at all. */
  readonly namespaces?: readonly string[];
  /** No generator can ask for more than `namespaces`, so rights there are enough. */
  readonly isConfined?: boolean;
  /** Only the objects in the namespaces that pass, where those cannot be named. */
  readonly holds?: (namespace: string) => boolean;
  /** Only the objects with these labels, and those that were derived from some source. */
  readonly selects?: LabelMatcher;
  /** Not the objects that were derived from a source that `selects` has left out. */
  readonly followsSources?: boolean;
}

/** A target cluster that is read, and never written to. Its store is from `addCluster` of the hub's. */
export type TargetInput = Pick<
  Input,
  'store' | 'kubernetesVersion' | 'capabilities' | 'secret' | 'isCurrent' | 'schema'
>;

/** The objects that output is derived from: a cluster, or files that stand for one. */
export interface Input {
  readonly origin: string;
  /** Such as `1.34`, if it is known. */
  readonly kubernetesVersion?: string;
  /** What a Helm chart sees of a cluster. */
  readonly capabilities?: CapabilitySource;
  /** Holds every needed kind. A cluster's Secrets are there without their data. */
  readonly store: ObjectStore;
  /** By name. Each holds `targetWatchSpecsOf`, and a kind is unreadable there until it has been listed. */
  readonly targets?: ReadonlyMap<string, TargetInput>;
  /** Reasons to think that objects are missing, such as an empty file. While there is one, removals are held. */
  readonly incomplete?: readonly string[];
  /** Why a source that the store lacks may be in the input all the same, under a misspelt kind or group. */
  lookalike?(source: string): string | undefined;
  /** Set when the origin is files, and yet the output is applied to the store, as in a test. */
  readonly simulatesCluster?: boolean;
  /** Makes the store at least as new as the cluster is at this call. Throws when the cluster cannot be reached. */
  catchUp?(): Promise<void>;
  /** Makes the store hold, from now on, what it `omits` there. Throws when that cannot be read. */
  widen?(kindId: string, where: Partial<ObjectRef>): Promise<void>;
  /** Whether the store has an object just as the cluster has it now, or lacks it as the cluster does. */
  isCurrent?(id: ObjectId): Promise<boolean>;
  /** Fetches a Secret with its data. Throws when that fails for any reason but absence. */
  secret(ref: ObjectRef): Promise<KubeObject | undefined>;
  /** The cluster's schema for a version of a kind, `not-served` if it lacks that version, or undefined if unknown. */
  schema?(apiVersion: string, kind: string): Schema | 'not-served' | undefined;
  /** Where an object was read, such as `egress.yaml:12`. */
  locate?(object: KubeObject): string | undefined;
  /** The API server's objection to an object, if it has one. Throws when the server could not be asked. */
  dryRun?(object: KubeObject): Promise<string | undefined>;
  /** What an earlier round has accepted, where rounds are repeated before anything is written. `previous` answers with it. */
  draft?(id: ObjectId): KubeObject | undefined;
  /** Whether a hook is to be told that an object of its output is healthy although it is still on its way. Only a preview says yes. */
  presumesHealthy?(object: KubeObject): boolean;
}

/** The input that has the objects of a target cluster, or of the hub. Throws if that cluster is not read. */
export function inputOf(input: TargetInput & Pick<Input, 'targets'>, cluster: string | undefined): TargetInput {
  const found = cluster === undefined ? input : input.targets?.get(cluster);
  if (found) return found;
  throw new DeriveError(`the cluster ${cluster} is not read; set targetClusters.${cluster}.kubeconfig in the config`);
}

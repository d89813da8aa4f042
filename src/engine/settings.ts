import type { Guard } from '../api/generator';
import { DEFAULT_CARRIER_NAMESPACE, type PatchDelivery } from '../kube/patches/patches';
import type { LabelSelector } from '../kube/selectors';
import type { Shard } from '../output/shards';

export interface TargetSettings {
  /** Its own applier reads its folder, so it has no unit and no verdict here. */
  readonly pull: boolean;
  /** It has a Sealed Secrets certificate, which the encryption holds. */
  readonly sealed: boolean;
  /** It has age recipients, which the encryption holds. */
  readonly hasRecipients: boolean;
  /** It may get new objects although it is not read. */
  readonly unchecked?: boolean;
}

/** The choices that shape the output. The config documents each. */
export interface Settings {
  readonly ownerReferences: boolean;
  readonly patchDelivery: PatchDelivery;
  readonly carrierNamespace: string;
  readonly plaintextSecrets: boolean;
  /** The encryption has the certificate. */
  readonly sealedSecrets: boolean;
  /** The scope: the namespaces of the sources, with `_cluster` for cluster-scoped ones. Empty means all. */
  readonly namespaces: readonly string[];
  /** The scope: the labels of the sources. */
  readonly selector?: LabelSelector;
  /** The scope: a share of the namespaces. The previous output must then have null for the other shards' files. */
  readonly shard?: Shard;
  /** By generator name. These replace the generators' own. */
  readonly guards: Readonly<Record<string, Guard>>;
  /** By name. */
  readonly targetClusters: ReadonlyMap<string, TargetSettings>;
  /** Takes the place of the input's own. */
  readonly kubernetesVersion?: string;
  readonly generatorTimeoutMs: number;
  /** Only the commands that keep the units have these. All others leave them as they are. */
  readonly units?: UnitSettings;
}

export interface UnitSettings {
  /** Whether the hub's folders are in units. Those of target clusters always are. */
  readonly split: boolean;
  readonly buckets?: number;
  /** Whether a generator may make a Secret, which is then encrypted or sealed. */
  readonly encrypts: boolean;
  readonly patch?: (unit: UnitInfo) => unknown;
}

/** A unit, as `unitPatch` is told of it. The unit of cluster-scoped objects has only a name. */
export interface UnitInfo {
  /** Of its Application or Kustomization. */
  readonly name: string;
  /** Set when it applies the folder of one namespace. */
  readonly namespace?: string;
  /** Set when it is a bucket. They count from 1. */
  readonly bucket?: number;
  /** Set when it applies the folder of a target cluster. */
  readonly cluster?: string;
}

export const DEFAULT_SETTINGS: Settings = {
  ownerReferences: true,
  patchDelivery: 'carrier',
  carrierNamespace: DEFAULT_CARRIER_NAMESPACE,
  plaintextSecrets: false,
  sealedSecrets: false,
  namespaces: [],
  guards: {},
  targetClusters: new Map(),
  generatorTimeoutMs: 30_000,
};

/** Whether the Secrets of a target cluster, or those of the sidecar's own, are written as SealedSecrets. */
export function sealsFor({ sealedSecrets, targetClusters }: Settings, cluster: string | undefined): boolean {
  return cluster === undefined ? sealedSecrets : (targetClusters.get(cluster)?.sealed ?? false);
}

import type { Construct } from 'constructs';
import { DeriveError } from '../errors';
import {
  ANNOTATIONS,
  entryAt,
  LABELS,
  metadataCarrierOf,
  metadataPatchOf,
  podAnnotationsOf,
  type Entry,
} from '../kube/patches/metadata-patch';
import { displayName, isKubeObject, type KubeObject } from '../kube/objects';
import { DEFAULT_CARRIER_NAMESPACE } from '../kube/patches/patches';
import { Manifest } from './manifest';
import { markAsPatch } from './patches';

/** The keys to keep on `target`. A key whose value is undefined is left out. */
export interface MetadataPatchProps {
  /** A live object as the generator got it, such as its source. Its kind belongs in the generator's `patches`. */
  readonly target: KubeObject;
  readonly labels?: Readonly<Record<string, string | undefined>>;
  readonly annotations?: Readonly<Record<string, string | undefined>>;
  /** For the pod template of a workload. Adding, changing or removing one restarts its pods. */
  readonly podAnnotations?: Readonly<Record<string, string | undefined>>;
}

/**
 * Keeps labels and annotations on an object that someone else manages, and takes them off when they are no longer
 * constructed. It never overwrites a key that somebody else holds. Only the sidecar and `sync` carry it out.
 *
 * Its keys belong to the field manager `cdk8s-derive/GENERATOR`. One that somebody changes becomes theirs, and the
 * source fails with `Clash` until they remove it. One that they remove is put back, but a pod annotation only once,
 * since pods restart. `release` the generator before you drop a kind from `patches`, or the keys stay.
 */
export class MetadataPatch extends Manifest {
  constructor(scope: Construct, id: string, props: MetadataPatchProps) {
    const patch = patchFor(props);
    super(scope, id, metadataCarrierOf(patch, `${scope.node.path}/${id}`, DEFAULT_CARRIER_NAMESPACE));
    markAsPatch(this, { metadataPatch: patch });
  }
}

function patchFor({ target, labels, annotations, podAnnotations }: MetadataPatchProps): KubeObject {
  if (!isKubeObject(target) || 'toJson' in target) {
    throw new DeriveError('the target of a MetadataPatch is no live object; pass the source, or one from cluster.get');
  }
  const entriesIn = (map: readonly string[] | undefined, values: MetadataPatchProps['labels']): Entry[] =>
    Object.entries(values ?? {}).flatMap(([key, value]) => {
      if (value == null) return [];
      if (map) return entryAt(map, key, value);
      throw new DeriveError(`${displayName(target)} has no pod template that can be changed; leave podAnnotations out`);
    });
  return metadataPatchOf(target, [
    ...entriesIn(LABELS, labels),
    ...entriesIn(ANNOTATIONS, annotations),
    ...entriesIn(podAnnotationsOf(target), podAnnotations),
  ]);
}

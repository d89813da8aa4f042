import type { Membership } from '../helm/release';
import { groupKind, idKey, idOf, isSecret, refKey, type KubeObject, type OwnerReference } from '../kube/objects';
import type { SourcePatch } from '../kube/patches/patches';
import { fileText } from '../output/generated-files';
import { hashedPath, plainPath } from '../output/layout';

/** One file that a source wants. */
export interface Emitted {
  /** An ordinary object, a patch in one of its two forms, the witness of a source, or a file that no applier reads. */
  readonly role: 'object' | 'carrier' | 'partial' | 'witness' | 'record';
  /** Unique to the object among all that are emitted. */
  readonly key: string;
  readonly kindId: string;
  /** Its `refKey`. */
  readonly ref: string;
  /** Its target cluster. */
  readonly cluster?: string;
  /** Where it goes, unless that place is taken. */
  readonly path: string;
  /** A Secret is in clear here. */
  readonly object: KubeObject;
  /** The file. A Secret has none until the plan has encrypted it. */
  readonly text?: string;
  /** Set by the plan for a Secret that is a SealedSecret in git, is about to become one, or is about to stop. */
  readonly sealing?: 'sealed' | 'offered' | 'letting-go';
  /** The keys of a Secret whose values come from `keepSecret`. */
  readonly keptKeys?: readonly string[];
  readonly holdsData?: boolean;
  /** Set for an object of a Helm chart, until its release has been staged. */
  readonly release?: Membership;
  /** What it goes with, even where it has no owner references. */
  readonly owners: readonly OwnerReference[];
  /** The finalizers and owners for the source that it holds. */
  readonly patch?: SourcePatch;
  /** The labels and annotations for another object that it carries. */
  readonly metadataPatch?: KubeObject;
  /** The label that cdk8s made up to select its pods or roles, and the construct that the label is made from. */
  readonly address?: { readonly label: string; readonly construct: string };
}

export function emitted(role: Emitted['role'], object: KubeObject, rest: Partial<Emitted> = {}): Emitted {
  const id = idOf(object);
  return {
    role,
    key: idKey(id),
    kindId: groupKind(id),
    ref: refKey(id),
    cluster: id.cluster,
    path: plainPath(id) ?? hashedPath(id),
    object,
    text: isSecret(object) ? undefined : fileText(object),
    owners: [],
    ...rest,
  };
}

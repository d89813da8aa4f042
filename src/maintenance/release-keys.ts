// Finds the labels and annotations that some generators hold on other objects, and takes them off.
import type { Generator } from '../api/generator';
import type { ClusterClient } from '../cluster/client';
import { writeKeys } from '../cluster/write-keys';
import { patchesAmong } from '../engine';
import { compareText } from '../json';
import { heldKeys } from '../kube/patches/key-holders';
import { defineKind, pluralOf, type Kind } from '../kube/kinds';
import { managerOf } from '../kube/patches/metadata-patch';
import { idKey, idOf, type KubeObject } from '../kube/objects';
import { recordOwnershipOf } from '../kube/live/ownership';
import type { GeneratedFile } from '../output/generated-files';
import { inParallel } from '../parallel';

/** A live object, and those of its keys that are ours. */
export interface PatchedTarget {
  readonly target: KubeObject;
  readonly fields: readonly string[];
}

export interface KeysProps {
  readonly client: ClusterClient;
  /** The names of the generators that are being released. */
  readonly generators: readonly string[];
  /** Their files, and those of them that are loaded. */
  readonly files: readonly GeneratedFile[];
  readonly loaded: readonly Generator[];
  /** The namespaces of `--namespace`, if any. */
  readonly namespaces: readonly string[];
}

/** The client goes by discovery, so the plural and the scope do not matter. */
const kindFor = ({ apiVersion, kind }: KubeObject): Kind => defineKind({ apiVersion, kind, plural: pluralOf(kind) });

/** A carrier only says where to look. The API server says which keys are ours, so a forged carrier takes nothing off. */
export async function findPatchedTargets(props: KeysProps): Promise<PatchedTarget[]> {
  const { client, generators, files, loaded, namespaces } = props;
  const candidates = new Map<string, KubeObject>();
  const note = (object: KubeObject | undefined): unknown => object && candidates.set(idKey(idOf(object)), object);
  await inParallel(patchesAmong(files.map(({ object }) => object)), async ({ patch }) => {
    note(await client.get(kindFor(patch), patch.metadata));
  });
  // A carrier may have left git while no sidecar ran.
  for (const kind of loaded.flatMap(({ patches = [] }) => patches)) {
    const inScope = ({ metadata }: KubeObject): boolean =>
      namespaces.length === 0 || namespaces.includes(String(metadata.namespace));
    (await client.list(kind)).filter(inScope).forEach(note);
  }
  const managers = generators.map(managerOf);
  return [...candidates]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, target]) => ({ target, fields: heldKeys(recordOwnershipOf(target), managers).map(({ field }) => field) }))
    .filter(({ fields }) => fields.length > 0);
}

export async function takeKeysOff(
  client: ClusterClient,
  { target }: PatchedTarget,
  generators: readonly string[],
): Promise<void> {
  const managers = generators.map(managerOf);
  await writeKeys(client, { kind: kindFor(target), target, managers, patches: [], kept: new Set() });
}

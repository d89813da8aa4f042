// The carriers of metadata patches that are in git or in the cluster, whether or not a source still wants them.
import { metadataPatchIn } from '../../kube/patches/metadata-patch';
import { idKey, idOf, type KubeObject } from '../../kube/objects';
import type { PreviousOutput } from '../../output/previous-output';
import { provenanceOf, type Provenance } from '../../output/provenance';
import type { GeneratedFile } from '../../output/generated-files';

export interface RecordedPatch {
  readonly provenance: Provenance;
  readonly patch: KubeObject;
  /** The `idKey` of its target. */
  readonly target: string;
}

export function patchesAmong(objects: Iterable<KubeObject>): RecordedPatch[] {
  const found: RecordedPatch[] = [];
  for (const object of objects) {
    const [patch, provenance] = [metadataPatchIn(object), provenanceOf(object)];
    if (patch && provenance) found.push({ provenance, patch, target: idKey(idOf(patch)) });
  }
  return found;
}

export function carriersInGit(previous: PreviousOutput, carrierNamespace: string): GeneratedFile[] {
  const paths = [...previous.files.keys()].filter((path) => path.startsWith(`${carrierNamespace}/configmap.`));
  return paths
    .sort()
    .map((path) => previous.at(path))
    .filter((file) => file?.type === 'generated');
}

// The printed applier may write only what the generators create, and one object of another kind stops it for all.
import { namesOf } from '../api/define';
import type { Generator } from '../api/generator';
import { displayName, groupKind } from '../kube/objects';
import { isCarrier } from '../kube/patches/patches';
import { listed } from '../listing';
import { append } from '../maps';
import type { OutputFiles } from '../output/destination';
import { generatedFiles } from '../output/generated-files';
import { isManifest, PATCHES_PREFIX } from '../output/layout';
import { isWitness } from '../output/witness';

/** A problem for each kind that these generators have files of, and that none of them creates any more. */
export function droppedKinds(generators: readonly Generator[], files: OutputFiles): string[] {
  const loaded = new Set(generators.flatMap(namesOf));
  const created = new Set(generators.flatMap(({ creates = [] }) => creates.map(({ id }) => id)));
  const dropped = new Map<string, string[]>();
  for (const { path, object, provenance } of generatedFiles(files)) {
    if (!loaded.has(provenance.generator) || created.has(groupKind(object))) continue;
    if (isManifest(path) && !path.startsWith(PATCHES_PREFIX) && !isWitness(object) && !isCarrier(object))
      append(dropped, groupKind(object), displayName(object));
  }
  return Array.from(
    dropped,
    ([kind, names]) =>
      `no generator creates ${kind}, so the applier would lose the right to ${listed(names.sort())}, and stop for all ` +
      `sources; keep the kind in "creates" until its objects are gone, or pass --allow-kinds ${kind} to manifests`,
  );
}

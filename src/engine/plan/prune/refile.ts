// Gives a stray its file back, so that the next round can remove it by the same rules as any other object.
import { displayName, idOf, isTerminating } from '../../../kube/objects';
import { fileText, pathsOf } from '../../../output/generated-files';
import { MARKER_FILE } from '../../../output/layout';
import { provenanceOf } from '../../../output/provenance';
import { manifestOf } from '../../observe/strays';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

export function refileStrays(builder: PlanBuilder): Change[] {
  const { strays, observer, live, previous } = builder.inputs;
  return strays.find().flatMap((stray): Change | [] => {
    const [provenance, paths] = [provenanceOf(stray), pathsOf(idOf(stray))];
    const presence = provenance && builder.presence(provenance);
    const source = presence?.is === 'present' && !presence.keeps ? presence.task.source : undefined;
    if (!source || (source.object && isTerminating(source.object)) || !previous.files.has(MARKER_FILE)) return [];
    if (paths.some((path) => builder.claimed.has(path)) || builder.objectPause(stray)) return [];
    if (live.hasLostOwners(stray) || live.homeOf(stray) !== 'active') return [];
    const manifest = observer.leftoversOf(source, new Set(), []).includes(stray) && manifestOf(stray);
    if (!manifest || live.hasLostOwners(manifest)) return [];
    return {
      path: String(paths[0]),
      text: fileText(manifest),
      action: 'retiring',
      object: displayName(stray),
      provenance,
    };
  });
}

// Finds the objects that an applier has failed to delete, each with a file that would keep it from trying.
import { lastSent } from '../../../appliers/evidence';
import { SealedSecret } from '../../../appliers/sealed-secrets';
import { groupKind, idOf, isSecret, isTerminating, type KubeObject } from '../../../kube/objects';
import { fileText, pathsOf, readOutputFile } from '../../../output/generated-files';
import { provenanceOf } from '../../../output/provenance';
import { strangersOf, type RefusedFile } from '../../observe/feedback';
import type { PlanBuilder } from '../builder';
import { isOfOtherShard } from './way-back';

/** Those that were not in its last good commit, so that only the live object shows what they are. */
export async function undeletedObjects(builder: PlanBuilder): Promise<RefusedFile[]> {
  const { feedback, live, observer, settings } = builder.inputs;
  const found: RefusedFile[] = [];
  for (const verdict of feedback?.verdicts ?? []) {
    for (const refusal of strangersOf(verdict)) {
      const object = live.named(refusal, verdict.cluster).find((each) => provenanceOf(each) && !isTerminating(each));
      if (!object || groupKind(object) === SealedSecret.id || isOfOtherShard(object, settings)) continue;
      const paths = pathsOf(idOf(object));
      if (paths.some((path) => observer.inGit.has(path) || verdict.triedFiles?.has(path))) continue;
      const file = readOutputFile(String(paths[0]), await textOf(object, String(paths[0]), builder).catch(() => null));
      if (file.type === 'generated') found.push({ file, reason: refusal.reason, verdict, is: 'removal' });
    }
  }
  return found;
}

async function textOf(object: KubeObject, path: string, { inputs }: PlanBuilder): Promise<string | null> {
  const whole = isSecret(object) ? await inputs.live.inputOf(object).secret(object.metadata) : object;
  const sent = whole && lastSent(whole, { ...whole, metadata: { name: '' } });
  if (!sent) return null;
  return isSecret(sent) ? inputs.secretFiles.encrypt(sent, undefined, path) : fileText(sent);
}

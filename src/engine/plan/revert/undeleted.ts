// Finds the objects that an applier has failed to delete, each with a file that would keep it from trying.
import { lastSent, withoutTracking } from '../../../appliers/evidence';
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

/** A Secret that was replaced whole does not show what was sent, but all of it was. */
async function textOf(object: KubeObject, path: string, { inputs }: PlanBuilder): Promise<string | null> {
  const bare = { ...object, metadata: { name: '' } };
  if (!isSecret(object)) {
    const sent = lastSent(object, bare);
    return sent ? fileText(sent) : null;
  }
  const whole = await inputs.live.inputOf(object).secret(object.metadata);
  const { name, namespace, labels, annotations } = object.metadata;
  const secret = whole && withoutTracking({ ...whole, metadata: { name, namespace, labels, annotations } }, bare);
  return secret ? inputs.secretFiles.encrypt(secret, undefined, path) : null;
}

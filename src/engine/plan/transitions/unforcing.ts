// An object that Argo CD may recreate takes two commits to switch to server-side apply.
import { lastSent } from '../../../appliers/evidence';
import { appliedAgain, asksForServerSide, isRecreated, unforced } from '../../../appliers/steering';
import { idOf } from '../../../kube/objects';
import { fileText } from '../../../output/generated-files';
import { provenanceOf } from '../../../output/provenance';
import type { Emitted } from '../../emitted';
import type { Observer } from '../../observe/observer';
import { nextStep, TRANSITIONS } from './transitions';

/** What stands in for an emitted object until the first commit is applied. */
export function forUnforcing(emitted: Emitted, observer: Observer): Emitted | undefined {
  const isSwitch = isRecreated(emitted.object) && asksForServerSide(emitted.object);
  const [file] = isSwitch ? observer.outgoingFilesOf(idOf(emitted.object)) : [];
  if (!file || file.provenance.source !== provenanceOf(emitted.object)?.source) return undefined;
  const record = observer.recordOf(file);
  const step = nextStep(TRANSITIONS.unforce, record);
  const isServerSide = asksForServerSide(file.object);
  const sent = typeof record.live === 'string' ? undefined : lastSent(record.live, file.object);
  if (step === 'finish' || step === 'ask' || (isServerSide && !sent)) return undefined;
  // A file that has switched too early is one that Argo CD is stuck on.
  const object = unforced(appliedAgain(isServerSide && sent ? sent : file.object));
  return { ...emitted, object, text: fileText(object) };
}

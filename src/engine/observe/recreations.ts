// An applier that recreates an object waits until it has gone. A finalizer can keep it waiting, and it does not say for what.
import { isRecreated } from '../../appliers/steering';
import type { Wait } from '../../appliers/verdict';
import { sameJson } from '../../json';
import { displayName, idKey, idOf, isTerminating, type KubeObject } from '../../kube/objects';
import type { StoreChange } from '../../kube/store';
import type { OutputFiles } from '../../output/destination';
import { pathsOf } from '../../output/generated-files';
import { hasApplied, verdictOn, type Feedback, type VerdictOnFiles } from './feedback';
import type { Live } from './live';

export class Recreations {
  /** The live objects that may be recreated and are terminating. Found when they are first needed. */
  private going?: Map<string, KubeObject>;
  private last?: { readonly heard: Feedback; readonly waits: unknown; readonly told: Feedback };

  constructor(private readonly live: Live) {}

  noteChange({ before, after }: StoreChange): void {
    if (!before && !after) this.going = undefined;
    if (before && this.going?.size) this.going.delete(idKey(idOf(before)));
    if (after && isTerminating(after) && isRecreated(after)) this.going?.set(idKey(idOf(after)), after);
  }

  /** The feedback with those waits. It is the same object for as long as nothing in it changes. */
  withWaits(heard: Feedback, inGit: OutputFiles): Feedback {
    const isGoing = (object: KubeObject): boolean => isTerminating(object) && isRecreated(object);
    this.going ??= new Map([...this.live.everything()].filter(isGoing).map((each) => [idKey(idOf(each)), each]));
    const waits = new Map<VerdictOnFiles | undefined, Wait>();
    for (const object of this.going.values()) {
      const path = pathsOf(idOf(object)).find((each) => inGit.has(each));
      if (!path || hasApplied(heard, path, inGit.get(path))) continue;
      const since = String(object.metadata.deletionTimestamp);
      waits.set(verdictOn(heard, path), {
        why: `waits for ${displayName(object)} to be deleted, so as to make it again; ask its owner to release its finalizers`,
        since,
      });
    }
    if (waits.size === 0) return heard;
    if (this.last?.heard !== heard || !sameJson(this.last.waits, [...waits.values()])) {
      const verdicts = heard.verdicts.map((each) => ({ ...each, wait: waits.get(each) ?? each.wait }));
      this.last = { heard, waits: [...waits.values()], told: { ...heard, verdicts } };
    }
    return this.last.told;
  }
}

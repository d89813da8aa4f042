// Each of these changes takes two commits, and the second would do harm unless the first has been applied. All of them
// mean the same: write a prepared version, wait until it is observed, and then finish. Rounds and `release` share them.
import { isTrackedByFlux } from '../../../appliers/keys';
import { isRetained } from '../../../appliers/retention';
import { isOffered, isUnsealed, wasLetGo } from '../../../appliers/sealed-secrets';
import { isForced, isPassedOver } from '../../../appliers/steering';
import type { KubeObject } from '../../../kube/objects';
import type { GeneratedFile } from '../../../output/generated-files';
import { hasSameHandOver, isHandedOver, isRetiring } from '../../../output/leaving';
import { isFromFile } from '../../../output/sealed-file';
import type { ObjectRecord } from '../../observe/observation';

export interface Transition {
  /** The live object that shows how far it has got. */
  readonly shownBy: 'live' | 'secret';
  /** Whether the file is the prepared version. */
  isPrepared(file: GeneratedFile): boolean;
  hasArrived(live: KubeObject, file: GeneratedFile): boolean;
  /** Whether it can finish although there is no live object. */
  endsIfAbsent(record: ObjectRecord): boolean;
}

export const TRANSITIONS = {
  /** The object loses its owners, since Argo CD never prunes one that has any. Then the file goes. */
  retire: {
    shownBy: 'live',
    isPrepared: ({ object }) => isRetiring(object),
    // A Secret that the Sealed Secrets controller has let go of has the mark from its SealedSecret.
    hasArrived: (live, { object }) => isRetiring(object) && isRetiring(live) && !wasLetGo(live),
    endsIfAbsent: () => true,
  },
  /** The applier reads from the live object that it must not prune it. Then the file goes. */
  handOver: {
    shownBy: 'live',
    isPrepared: ({ object }) => isHandedOver(object),
    hasArrived: (live, { object }) => isHandedOver(object) && hasSameHandOver(live, object),
    // Argo CD does not create an object that it passes over.
    endsIfAbsent: ({ file }) => isPassedOver(file.object),
  },
  /** As a hand-over, but the generator has prepared it. */
  retain: {
    shownBy: 'live',
    isPrepared: () => true,
    hasArrived: (live, { object }) => isRetained(live) || isPassedOver(object),
    endsIfAbsent: () => true,
  },
  /** The object as it was applied loses `Force`. Then its next version can be applied server-side. */
  unforce: {
    shownBy: 'live',
    isPrepared: ({ object }) => !isForced(object),
    hasArrived: (live) => !isForced(live) || isTrackedByFlux(live),
    endsIfAbsent: () => true,
  },
  /** The Secret is offered to the controller. Then a SealedSecret takes its place. */
  seal: {
    shownBy: 'secret',
    isPrepared: ({ object }) => isOffered(object) && !isPassedOver(object),
    hasArrived: (secret, { object }) => isUnsealed(secret) || (isOffered(object) && isOffered(secret)),
    // The applier may be about to make the Secret from an earlier commit.
    endsIfAbsent: ({ isOnlyProposed }) => isOnlyProposed,
  },
  /** The controller lets go of the Secret. Then that takes the place of the SealedSecret. */
  unseal: {
    shownBy: 'secret',
    isPrepared: ({ object, sealed }) => sealed?.lettingGo === true && !isPassedOver(object),
    hasArrived: (secret) => !isUnsealed(secret),
    // The controller may be about to make the Secret from an earlier commit, and would own it.
    endsIfAbsent: ({ file: { object, sealed, text }, live, isOnlyProposed }) =>
      isOnlyProposed ||
      isPassedOver(object) ||
      (typeof live === 'string' ? live === 'unknown' : sealed?.lettingGo === true && isFromFile(live, text)),
  },
} as const satisfies Record<string, Transition>;

/** With `ask`, it can finish once a person has vouched for the first commit, since nothing reports on that. */
export type Step = 'prepare' | 'wait' | 'ask' | 'finish';

export function nextStep(transition: Transition, record: ObjectRecord): Step {
  const { file, report, [transition.shownBy]: live } = record;
  const unfinished = transition.isPrepared(file) ? 'wait' : 'prepare';
  if (report)
    return unfinished === 'prepare' || report === 'pending' ? unfinished : report === 'applied' ? 'finish' : 'ask';
  if (live === 'unknown') return unfinished;
  return (live === 'absent' ? transition.endsIfAbsent(record) : transition.hasArrived(live, file))
    ? 'finish'
    : unfinished;
}

/** Whether any change to a file would be a second step that only a person can vouch for. */
export function needsVouching(record: ObjectRecord): boolean {
  const { retain, unforce, ...begun } = TRANSITIONS;
  return Object.values(begun).some((transition) => nextStep(transition, record) === 'ask');
}

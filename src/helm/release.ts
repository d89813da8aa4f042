// Takes a release through its hooks in Helm's order: those before, then its ordinary objects, then those after.
import { compareText } from '../json';
import { runsToEnd } from '../kube/live/health';
import { isSecret, type KubeObject } from '../kube/objects';
import type { Progress } from '../output/records/releases';
import { type Hook } from './hooks';

/** What is known of an object from the `Helm` or `Include` that it is in. */
export interface Membership {
  /** The path of that construct, and Helm's name for the release. */
  readonly name: string;
  readonly hook?: Hook;
  readonly isFromCrds: boolean;
  /** With its hook annotations, and none of ours. */
  readonly constructed: KubeObject;
}

/** One object of a release. */
export interface Member {
  readonly object: KubeObject;
  readonly hook?: Hook;
  /** It waits for no hook, and outlasts them all: a CRD from `crds/`, or a Secret with a kept value. */
  readonly isFirst: boolean;
  /** It holds data, or is retained. */
  readonly stays: boolean;
  /** It is a `post-install` hook that has completed, while others are still owed. */
  readonly hasRun?: boolean;
}

/** An object to be written. `run` is set if it is there for one run of the hooks. */
export interface Placement<M> {
  readonly member: M;
  readonly run?: string;
}

export type Goal = 'applied' | 'complete' | 'gone';

export interface Stage<M, Wait> {
  readonly progress: Progress;
  /** Of two with one name, the later counts. */
  readonly placements: readonly Placement<M>[];
  /** What leaves the output although the source waits. */
  readonly discarded?: readonly M[];
  readonly wait?: Wait;
  /** The hook that is waited for. */
  readonly awaited?: M;
}

/** Where a release stands that now renders as `digest`. Every other rendering than the last is an upgrade. */
export function progressFor(digest: string, last: Progress | undefined, isThere: boolean): Progress {
  if (last?.digest === digest && last.event !== 'delete') return last;
  const isInstalling = last ? last.event === 'install' && last.phase === 'pre' : !isThere;
  const owesInstall = last && last.phase !== 'done' && (last.event === 'install' || last.owesInstall);
  return isInstalling
    ? { digest, event: 'install', phase: 'pre' }
    : { digest, event: 'upgrade', phase: 'pre', ...(owesInstall && { owesInstall }) };
}

/** Goes on from `progress` for as long as `obstacle` has nothing to wait for. */
export async function advance<M extends Member, Wait>(
  members: readonly M[],
  progress: Progress,
  obstacle: (placements: readonly Placement<M>[], goal: Goal) => Promise<Wait | undefined>,
): Promise<Stage<M, Wait>> {
  const { event, phase, owesInstall } = progress;
  const placed = (some: readonly M[]): Placement<M>[] => some.map((member) => ({ member }));
  const hooksOf = (when: string, ...more: string[]): Placement<M>[] =>
    inOrder(members, [`${when}-${event}`, ...more]).map((member) => ({
      member,
      run: runsToEnd(member.object) || isSpent(member) ? `${when}-${event}-${progress.digest}` : undefined,
    }));
  const [pre, post] = [hooksOf('pre'), hooksOf('post', ...(owesInstall ? ['post-install'] : []))];
  const ordinary = members.filter(({ hook }) => !hook);
  const isDeletion = event === 'delete';
  // Nothing uses a Secret before the install, and a generator may read it back with `previous`.
  const isEarly = ({ isFirst, hook, object }: M): boolean =>
    isFirst || (event === 'install' && !hook && isSecret(object));
  const first = placed(isDeletion ? [] : members.filter(isEarly));
  const lasting = inOrder(members, ['pre-install', 'post-install']).filter(
    (each) => !isSpent(each) && !runsToEnd(each.object),
  );
  const main = placed(isDeletion ? [] : [...(event === 'upgrade' ? lasting : []), ...ordinary]);

  /** Each Job comes with the hooks before it, and lets those after it wait. */
  const through = async (
    hooks: readonly Placement<M>[],
  ): Promise<{ reached: Placement<M>[]; wait: Wait } | undefined> => {
    for (const [i, hook] of hooks.entries()) {
      const wait = runsToEnd(hook.member.object) ? await obstacle([hook], 'complete') : undefined;
      if (wait !== undefined) return { reached: hooks.slice(0, i + 1), wait };
    }
    return undefined;
  };
  const waitOf = ({
    reached,
    wait,
  }: {
    reached: Placement<M>[];
    wait: Wait;
  }): Pick<Stage<M, Wait>, 'wait' | 'awaited'> => ({ wait, awaited: reached.at(-1)?.member });
  const before = phase === 'pre' ? await through(pre) : undefined;
  if (before) return { progress, placements: [...first, ...before.reached], ...waitOf(before) };

  const discarded = isDeletion && post.length > 0 ? ordinary.filter(({ stays, isFirst }) => !stays && !isFirst) : [];
  if (phase !== 'done' && post.length > 0) {
    // A Job that runs at both times must not go back to its first run.
    const ran = pre.filter(({ member }) => !runsToEnd(member.object) || !post.some((each) => each.member === member));
    const wait = await (isDeletion ? obstacle(placed(discarded), 'gone') : obstacle(placed(ordinary), 'applied'));
    const after = wait === undefined ? await through(post) : { reached: [], wait };
    const placements = [...first, ...ran, ...(after?.reached ?? []), ...main];
    if (after) return { progress: { ...progress, phase: 'post' }, placements, discarded, ...waitOf(after) };
  }
  const left = [...pre, ...post].filter(({ member }) => !isSpent(member));
  return { progress: { ...progress, phase: 'done' }, placements: [...first, ...left, ...main], discarded };
}

/** Whatever its policy, a Job that stayed in git would be made and run again as soon as somebody deleted it. */
function isSpent({ hook, object, stays, isFirst }: Member): boolean {
  return (Boolean(hook?.isSpent) || runsToEnd(object)) && !stays && !isFirst;
}

/** By weight and then by name. Helm prints them by kind, which settles the rest. */
function inOrder<M extends Member>(members: readonly M[], events: readonly string[]): M[] {
  return members
    .filter(({ hook, hasRun }) => !hasRun && hook?.events.some((event) => events.includes(event)))
    .sort(
      (a, b) =>
        Number(a.hook?.weight) - Number(b.hook?.weight) || compareText(a.object.metadata.name, b.object.metadata.name),
    );
}

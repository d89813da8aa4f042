// Narrows a run's output to what the hooks of its Helm releases allow so far, and records how far they have got.
import { hash } from 'node:crypto';
import { hookFinalizersOf, namesOf } from '../../api/define';
import type { Generator } from '../../api/generator';
import { failed, waiting, type Outcome } from '../../api/outcomes';
import { isRetained } from '../../appliers/retention';
import { steered } from '../../appliers/steering';
import { plainChecksumsIn, withChecksums, withoutChecksums } from '../../helm/checksums';
import { forRun, isRunning, runsOnce } from '../../helm/hooks';
import { advance, progressFor, type Goal, type Member, type Placement } from '../../helm/release';
import { sortedJson } from '../../json';
import type { Secret } from '../../kube/core';
import { healthOf, runsToEnd } from '../../kube/live/health';
import { displayName, idOf, isSecret, isTerminating, refKey, storedKindOf, type KubeObject } from '../../kube/objects';
import { masked } from '../../kube/secrets/mask';
import { listed } from '../../listing';
import { groupBy } from '../../maps';
import type { GeneratedFile } from '../../output/generated-files';
import { releasesPath } from '../../output/layout';
import { FINALIZING_ANNOTATION, provenanceOf } from '../../output/provenance';
import { releasesIn, releasesRecord, type Progress, type Releases } from '../../output/records/releases';
import { blocked, heldBy } from '../blocks';
import { existenceOf } from '../dependencies';
import { emitted, type Emitted } from '../emitted';
import { InvalidOutput } from '../hooks/hook-error';
import type { Observer } from '../observe/observer';
import type { Product } from '../task';
import type { Emitter } from './emit';

type Part = Member & { readonly emitted: Emitted };

interface Staged {
  readonly emitted: readonly Emitted[];
  readonly progress?: Progress;
  readonly wait?: Outcome;
  readonly discards?: readonly string[];
}

/** `product` has every object of every release, and has passed its checks. `hasObjects` is about the source's files. */
export async function staged(
  product: Product,
  emitter: Emitter,
  observer: Observer,
  hasObjects: () => boolean,
): Promise<Product> {
  const { emitted: all = [], outcome } = product;
  const { provenance, source } = emitter;
  const last = recordOf(emitter, observer);
  // A run that waits may not have got as far as each of its releases.
  const releases: Record<string, Progress> = { ...(outcome.outcome === 'waiting' && last?.releases) };
  const stages: Staged[] = [];
  for (const [name, objects] of groupBy(all, ({ release }) => release?.name)) {
    const stage =
      name === undefined
        ? { emitted: objects }
        : await new Release(emitter, observer, hasObjects).at(objects, name, last);
    if (name !== undefined && stage.progress) releases[name] = stage.progress;
    stages.push(stage);
  }
  const path = releasesPath(provenance);
  const record = releasesRecord(provenance, { uid: source?.metadata.uid, releases });
  const records = stages.some(({ progress }) => progress) ? [emitted('record', record, { key: path, path })] : [];
  const waits = stages.flatMap(({ wait }) => wait ?? []);
  return {
    ...product,
    // The generator's own `waiting` is mostly for what a hook holds back.
    outcome: waits.find((each) => each.outcome === 'failed') ?? waits[0] ?? outcome,
    emitted: [...stages.flatMap((stage) => stage.emitted), ...records],
    discards: stages.flatMap(({ discards = [] }) => discards),
  };
}

/** What a pull request only proposes has run no hook. */
function recordOf({ generator, provenance, context }: Emitter, observer: Observer): Releases | undefined {
  const paths = namesOf(generator).map((name) => releasesPath({ ...provenance, generator: name }));
  for (const path of paths) context.reads.push({ type: 'file', path });
  return paths.map((path) => releasesIn(observer.fileInGit(path))).find(Boolean);
}

class Release {
  constructor(
    private readonly emitter: Emitter,
    private readonly observer: Observer,
    private readonly hasObjects: () => boolean,
  ) {}

  async at(objects: readonly Emitted[], name: string, record: Releases | undefined): Promise<Staged> {
    const { generator, source } = this.emitter;
    const members = await this.membersOf(objects);
    const isDeletion = source !== undefined && isTerminating(source) && !this.isOfFinalize(members);
    if (!members.some(({ hook }) => hook)) return { emitted: isDeletion ? [] : members.map(({ emitted }) => emitted) };
    this.checkDeleteHooks(members);
    // Until then no Secret is written, and so a new kept value is not kept.
    if (source && finalizes(generator) && this.observer.awaitsFinalizer(source, hookFinalizersOf(generator)))
      return { emitted: [], wait: blocked('NoFinalizer', 'its chart follows once the source has its finalizer') };

    const last = record?.releases[name];
    const digest = await this.digestOf(objects, last);
    const isGoingOn = isDeletion ? last?.event === 'delete' : last?.digest === digest && last.phase !== 'done';
    const running = last?.awaits !== undefined && !isGoingOn ? this.liveHookAt(last.awaits) : undefined;
    if (running && isRunning(running)) {
      const message = `the hook ${displayName(running)} of the last change is left to end; delete it to go on now`;
      return { emitted: [], progress: last, wait: waiting('RunningHooks', message) };
    }
    // The plan would find the conflict only after the first hooks had run on the other's release.
    const rival = isDeletion || last?.digest !== digest || last.phase === 'pre' ? this.rivalAmong(members) : undefined;
    const hasFiles = members.some((each) => isTelling(each) && this.inGit(each));
    const isInstalled = hasFiles || (last !== undefined && (last.event !== 'install' || last.phase !== 'pre'));
    if (isDeletion && (rival || !isInstalled)) return { emitted: [] };
    if (rival) {
      const wait = heldBy(rival.provenance, this.emitter.provenance, displayName(rival.object));
      return { emitted: [], progress: last, wait };
    }
    const live = last && record.uid === source?.metadata.uid ? undefined : this.liveAmong(members);
    // A record of another uid holds only if its objects are there, as after a restore.
    const known = live?.size === 0 ? undefined : last;
    const isThere = Boolean(live?.size) || (!last && hasFiles);
    const from: Progress = !isDeletion
      ? progressFor(digest, known, isThere)
      : last?.event === 'delete'
        ? last
        : { digest, event: 'delete', phase: 'pre' };
    const marked = from.phase === 'done' ? members : members.map((each) => this.marked(each, from));
    const { progress, placements, discarded, wait, awaited } = await advance(marked, from, (some, goal) =>
      this.obstacle(some, goal),
    );
    // The plan finds the clash before a hook has touched somebody else's release.
    const clashes = generator.adopt ? [] : [...(live ?? [])].filter(([, each]) => isForeign(each));
    const written = [...clashes.map(([member]) => ({ member })), ...placements].map(placed);
    return {
      emitted: [...new Map(written.map((each) => [each.key, each])).values()],
      progress: { ...progress, awaits: awaited?.emitted.path },
      wait,
      discards: discarded?.map(({ emitted }) => emitted.key),
    };
  }

  private async membersOf(objects: readonly Emitted[]): Promise<Part[]> {
    const keptIn = ({ object: { metadata }, cluster }: Emitted): string[] =>
      this.emitter.context.keptIn({ ...metadata, cluster }).map(({ key }) => key);
    const mayBeGuessed = objects.some(
      (each) => isSecret(each.object) && Object.keys((each.object as Secret).data ?? {}).length > keptIn(each).length,
    );
    const members: Part[] = [];
    for (const { release, ...plain } of objects) {
      const emitted = mayBeGuessed ? await this.withKeyedChecksums(plain) : plain;
      const { object, holdsData = false } = emitted;
      const isFirst = Boolean(release?.isFromCrds) || (isSecret(object) && keptIn(emitted).length > 0);
      members.push({ emitted, object, hook: release?.hook, isFirst, stays: holdsData || isRetained(object) });
    }
    return members;
  }

  /** One that git has already is no secret any more, and another would restart the pods. */
  private async withKeyedChecksums(each: Emitted): Promise<Emitted> {
    const sums = plainChecksumsIn(each.object);
    const published = sums.length > 0 ? plainChecksumsIn(this.inGit({ emitted: each })) : [];
    const keyed = new Map<string, string>();
    for (const sum of sums) if (!published.includes(sum)) keyed.set(sum, await this.emitter.context.checksum(sum));
    return keyed.size > 0 ? edited(each, withChecksums(each.object, keyed)) : each;
  }

  /**
   * Of the objects as they were constructed, which no setting or release of ours changes. Its first part leaves out what
   * is secret, so a preview that has no key can go by that.
   */
  private async digestOf(objects: readonly Emitted[], last: Progress | undefined): Promise<string> {
    const counted = objects.flatMap(({ key, release }) =>
      release && (release.hook?.events.some((event) => /install|upgrade/.test(event)) ?? true)
        ? [[key, release.constructed] as const]
        : [],
    );
    const digestOf = (view: (object: KubeObject) => KubeObject): string => {
      const content = counted.map(([key, object]) => sortedJson([key, view(object)], 'a chart has'));
      return hash('sha256', content.sort().join());
    };
    const whole = digestOf((object) => object);
    if (!objects.some(({ object }) => isSecret(object))) return whole.slice(0, 16);
    const { context } = this.emitter;
    const open = digestOf((object) => withoutChecksums(masked(object))).slice(0, 16);
    const keyed = await context.checksum(whole);
    return last?.digest.startsWith(open) && context.lacksChecksumKey ? last.digest : open + keyed.slice(0, 16);
  }

  private checkDeleteHooks(members: readonly Part[]): void {
    const { generator, context } = this.emitter;
    const hooks = members.filter((each) => runsAtDeletion(each) && runsToEnd(each.object));
    if (hooks.length === 0 || finalizes(generator)) return;
    const problem = `the chart runs ${listed(hooks.map(({ object }) => displayName(object)))} when it is deleted`;
    if (generator.type === 'aggregate')
      return context.warn(`${problem}, which only a generator with "finalize" can do`);
    throw new InvalidOutput(
      `${problem}; give generator ${generator.name} a "finalize" that constructs the same Helm, or an empty one to go without`,
    );
  }

  /** A chart that only `finalize` constructs, as for a backup, is installed. A source with no objects has none to save. */
  private isOfFinalize(members: readonly Part[]): boolean {
    const files = members.flatMap((member) => this.inGit(member) ?? []);
    if (members.some(runsAtDeletion) || files.some(({ metadata }) => !metadata.annotations?.[FINALIZING_ANNOTATION]))
      return false;
    return files.length > 0 || this.hasObjects();
  }

  private inGit({ emitted }: Pick<Part, 'emitted'>): KubeObject | undefined {
    return this.observer.fileInGit(emitted.path)?.object;
  }

  /** Another source's file of one of the objects. Data may pass from one source to another, so the plan decides on that. */
  private rivalAmong(members: readonly Part[]): GeneratedFile | undefined {
    const { provenance, context } = this.emitter;
    const paths = members.flatMap((each) => (each.hook || isTelling(each) ? each.emitted.path : []));
    for (const path of paths) context.reads.push({ type: 'file', path: existenceOf(path) });
    return paths
      .flatMap((path) => this.observer.previous.at(path) ?? [])
      .filter((file) => file.type === 'generated')
      .find((file) => file.provenance.source !== provenance.source);
  }

  /** A preview keeps the Jobs that would come and go. One that has run keeps its file, since the source waits. */
  private marked(member: Part, { event, owesInstall }: Progress): Part {
    const isDue = member.hook?.events.some((each) => each.endsWith(event) || (owesInstall && each === 'post-install'));
    if (!isDue || !runsToEnd(member.object)) return member;
    if (this.observer.live.input.presumesHealthy?.(member.object)) return { ...member, stays: true };
    if (!owesInstall || !runsOnce(member.hook)) return member;
    const live = this.liveHookAt(member.emitted.path);
    const hasRun = live && !isRunning(live) && healthOf(live).state === 'healthy';
    return hasRun ? { ...member, hasRun } : member;
  }

  private liveHookAt(path: string): KubeObject | undefined {
    const object = this.observer.fileInGit(path)?.object;
    if (!object) return undefined;
    this.emitter.context.reads.push({ type: 'object', kindId: storedKindOf(object), key: refKey(object.metadata) });
    const live = this.observer.live.of(object);
    return typeof live === 'string' || isTerminating(live) ? undefined : live;
  }

  private liveAmong(members: readonly Part[]): Map<Part, KubeObject> {
    const found = members.filter(isTelling).flatMap((member) => {
      const { object, ref } = member.emitted;
      this.emitter.context.reads.push({ type: 'object', kindId: storedKindOf(object), key: ref });
      const live = this.observer.live.of(object);
      // A preview lays its own output over the cluster.
      const isDraft = this.observer.live.input.draft?.(idOf(object)) !== undefined && !this.inGit(member);
      return typeof live === 'string' || isDraft ? [] : [[member, live] as const];
    });
    return new Map(found);
  }

  private async obstacle(placements: readonly Placement<Part>[], goal: Goal): Promise<Outcome | undefined> {
    for (const each of placements.map(placed)) {
      const [seen, name] = [await this.emitter.context.observe(each), displayName(each.object)];
      const health = goal === 'complete' && seen.is === 'applied' && !isRunning(seen.live) ? seen.health : undefined;
      if (health?.state === 'failed')
        return failed(
          'HookFailed',
          `a hook has failed: ${health.message}; see its logs, and delete it to have it run again`,
        );
      const isGone = seen.is === 'absent' || (seen.is === 'proposed' && seen.isNew);
      if ({ applied: seen.is === 'applied', complete: health?.state === 'healthy', gone: isGone }[goal]) continue;
      if (goal !== 'gone' && this.observer.live.input.presumesHealthy?.(each.object)) continue;
      const what =
        goal === 'complete' ? `the hook ${name} to complete` : `${name} to be ${goal}, before the last hooks`;
      const hint = this.observer.seesCluster ? '' : '; to go on with files as input, add the live object to them';
      return waiting('RunningHooks', `its chart waits for ${what}${hint}`);
    }
    return undefined;
  }
}

/** Whether its being there shows that the release is installed. Data may be left from an earlier one. */
function isTelling({ hook, isFirst, stays }: Part): boolean {
  return !hook && !isFirst && !stays;
}

function finalizes(generator: Generator): boolean {
  return generator.type === 'generator' && generator.finalize !== undefined;
}

function isForeign(live: KubeObject): boolean {
  return !provenanceOf(live) && !live.metadata.ownerReferences?.length;
}

function runsAtDeletion({ hook }: Part): boolean {
  return hook?.events.some((event) => event.endsWith('-delete')) ?? false;
}

function placed({ member: { emitted: each, object, hook }, run }: Placement<Part>): Emitted {
  return hook && run ? edited(each, steered(forRun(object, hook, run), each.text, runsToEnd(object))) : each;
}

function edited(each: Emitted, object: KubeObject): Emitted {
  return { ...each, object, text: emitted('object', object).text };
}

// Retires generators: frees their sources, and takes their files out of git.
import { namesOf } from '../api/define';
import type { ClusterClient } from '../cluster/client';
import type { Options } from '../config/resolve';
import {
  hasApplied,
  isSilent,
  obstaclesIn,
  refusedFiles,
  removalOf,
  unansweredRefusal,
  type Change,
  type Feedback,
} from '../engine';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import { clusterOf, displayName, idOf, type KubeObject } from '../kube/objects';
import { metadataPatchIn } from '../kube/patches/metadata-patch';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { appliedObject, type GeneratedFile } from '../output/generated-files';
import { MARKER_FILE, ROLLOUT_FILE } from '../output/layout';
import { isRetiring } from '../output/leaving';
import { checkOrigin, FROM_FILES, markerOfRelease, recordedOrigin } from '../output/records/marker';
import { readRollouts, rolloutsText } from '../output/records/rollouts';
import { inParallel } from '../parallel';
import { commitMessage, inert } from '../report/commit-message';
import { ApplierReader } from '../run/applier';
import { deliver, type Delivery } from '../run/deliver';
import { noOutputError, type OpenDestination } from '../run/destination';
import { connect, openEncryption, readCluster, readTargets } from '../run/input';
import { Backoff, sleep } from '../time';
import type { Clusters } from './can-release';
import { releaseFields } from './field-ownership';
import { liveMetadata } from './live-metadata';
import { readRecorded, recordedPatch } from './recorded';
import { findHolds, takeOff, type Holds } from './release-finalizers';
import { findPatchedTargets, takeKeysOff, type PatchedTarget } from './release-keys';
import { holdsObject, nextStep, staysLive, type Disposal, type StepProps } from './release-steps';

export interface ReleaseProps {
  readonly options: Options;
  readonly open: OpenDestination;
  readonly log: Log;
  /** The generators' names. None means all. */
  readonly named: readonly string[];
  readonly disposal: Disposal | undefined;
  /** The finalizers that stay on their sources, for the controller that takes over. */
  readonly kept: readonly string[];
  readonly timeoutMs: number;
  readonly dryRun: boolean;
  /** Takes it on trust that target clusters of which nothing reports have applied what an earlier run wrote. */
  readonly assumeApplied?: boolean;
  /** Called before anything is written. */
  readonly onPlan: (plan: ReleasePlan) => void;
  /** Called once, with the number of objects, if the applier has to be waited for. */
  readonly onWait: (count: number) => void;
}

export interface ReleasePlan {
  readonly generators: readonly string[];
  readonly finalizers: readonly { readonly source: string; readonly finalizer: string }[];
  /** The labels and annotations that come off other objects. */
  readonly keys: readonly { readonly target: string; readonly field: string }[];
  /** The objects that stay live. */
  readonly handOver: readonly string[];
  /** The objects that the applier is to prune. */
  readonly remove: readonly string[];
  /** The paths of carriers, partial manifests and records of shares. */
  readonly drop: readonly string[];
  readonly warnings: readonly string[];
}

export interface ReleaseResult extends ReleasePlan {
  /** Whether the output was changed. */
  readonly written: boolean;
  /** The objects that are still in git, because the applier has not caught up. */
  readonly waiting: readonly string[];
  readonly problems: readonly string[];
}

interface Pass extends Delivery {
  readonly waiting: readonly string[];
  readonly problems: readonly string[];
}

export async function release(props: ReleaseProps): Promise<ReleaseResult> {
  const { options, open, log, named, disposal, kept } = props;
  await open.destination.refresh();
  const files = (await open.requests?.filesForCommand()) ?? open.destination.files;
  const origin = recordedOrigin(files);
  if (origin === undefined) throw noOutputError(open);
  const { generated, warnings } = readRecorded(files);
  const recorded = generated.map(({ provenance }) => provenance.generator);
  const known = [...new Set([...options.generators.flatMap(namesOf), ...recorded])].sort();
  const unknown = named.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new DeriveError(`generator ${unknown} is not loaded and has no files; use one of ${known.join(', ')}`);
  }
  const isChosen = (name: string): boolean => named.length === 0 || named.includes(name);
  const loaded = options.generators.filter((generator) => namesOf(generator).some(isChosen));
  const generators = [...new Set([...known.filter(isChosen), ...loaded.flatMap(namesOf)])].sort();
  const ours = generated.filter(({ provenance }) => generators.includes(provenance.generator));
  const ourFinalizers = new Set([
    ...loaded.flatMap((generator) => (generator.type === 'generator' && generator.finalizers) || []),
    ...ours.flatMap((file) => recordedPatch(file)?.metadata.finalizers ?? []),
  ]);
  // A misspelt name would let the real one come off.
  const stray = kept.find((name) => !ourFinalizers.has(name));
  if (stray !== undefined) {
    const remedy = ourFinalizers.size > 0 ? `use one of ${[...ourFinalizers].join(', ')}` : 'leave the flag out';
    throw new DeriveError(`--keep-finalizer ${stray} is no finalizer of these generators; ${remedy}`);
  }
  const objects = ours.filter(holdsObject);
  if (objects.length > 0 && !disposal) {
    throw new DeriveError(
      'say what becomes of the derived objects: --hand-over leaves them live, and --remove has the applier delete them',
    );
  }

  // No sidecar works on output from files, so it has added no finalizers, and removal is one step.
  const fromFiles = origin === FROM_FILES;
  const encryption = await openEncryption(options);
  const client = fromFiles && disposal !== 'hand-over' ? undefined : await connect(options);
  const handsOver = disposal === 'hand-over';
  let targets: Clusters['targets'];
  const holdsIn = (client: ClusterClient): Promise<Holds> =>
    findHolds({ client, targets, files: ours, loaded, named, kept, handsOver, settings: options.settings });
  try {
    let found: Holds = { holds: [], inUse: [], warnings: [] };
    let patched: PatchedTarget[] = [];
    if (client && !fromFiles) {
      const hub = await readCluster(client, options, log, []);
      checkOrigin(origin, hub.origin);
      if (handsOver) await readTargets(hub, options, log, client.closed);
      targets = hub.targets;
      found = await holdsIn(client);
      patched = await findPatchedTargets({
        client,
        generators,
        files: ours,
        loaded,
        namespaces: options.settings.namespaces,
      });
    }
    const isKept = (file: GeneratedFile): boolean => staysLive(file, disposal);
    const isRecord = (file: GeneratedFile): boolean => !holdsObject(file) && !isRetiring(file.object);
    const plan: ReleasePlan = {
      generators,
      finalizers: found.holds.flatMap(({ source, finalizers }) =>
        finalizers.map((finalizer) => ({ source: displayName(source), finalizer })),
      ),
      keys: patched.flatMap(({ target, fields }) => fields.map((field) => ({ target: displayName(target), field }))),
      handOver: ours.filter(isKept).map(({ object }) => displayName(object)),
      remove: ours.filter((file) => !isKept(file) && !isRecord(file)).map(({ object }) => displayName(object)),
      drop: ours.filter(isRecord).map(({ path }) => path),
      warnings: [...warnings, ...found.warnings],
    };
    props.onPlan(plan);

    const steps = { disposal: disposal ?? 'remove', find: client && liveMetadata(client), fromFiles, encryption, kept };
    const run = new Run(props, generators, steps, props.dryRun ? undefined : client);
    const inUse = found.inUse.map(({ source, why }) => run.leave(source, 'finalizer', why));
    if (props.dryRun) {
      return { ...plan, written: false, waiting: [], problems: [...inUse, ...(await run.pass(files)).problems] };
    }
    const unfreed = client ? await run.free(client, found.holds, patched) : [];
    const { waiting, problems } = await run.finish();
    // A running sidecar hears of the release only with its first commit.
    const { holds } = client && found.holds.length > 0 && unfreed.length === 0 ? await holdsIn(client) : { holds: [] };
    const restored = holds.map(({ source, finalizers }) =>
      run.leave(
        source,
        `finalizer ${finalizers.join(', ')}`,
        'a running sidecar has put it back; stop that, and run this again with the generator loaded',
      ),
    );
    return {
      ...plan,
      written: run.written.size > 0,
      waiting,
      problems: [...inUse, ...unfreed, ...restored, ...problems],
    };
  } finally {
    client?.close();
  }
}

class Run {
  /** The objects that still have our finalizer or keys. Their patches stay in git, as the record for the next run. */
  private readonly stuck = new Set<string>();
  /** The files as this run has left them, to notice a sidecar that puts them back. */
  readonly written = new Map<string, string | undefined>();
  private freed = false;

  constructor(
    private readonly props: ReleaseProps,
    private readonly generators: readonly string[],
    private readonly steps: Omit<StepProps, 'hasArrived'>,
    /** Undefined when nothing may be written to the cluster. */
    private readonly client: ClusterClient | undefined,
  ) {}

  /** Returns the problem to report. */
  leave(object: KubeObject, what: string, why: string): string {
    this.stuck.add(displayName(object));
    return `${displayName(object)} keeps its ${what}: ${why}`;
  }

  async free(client: ClusterClient, holds: Holds['holds'], patched: readonly PatchedTarget[]): Promise<string[]> {
    const problems: string[] = [];
    const attempt = async (object: KubeObject, what: string, work: Promise<void>): Promise<void> => {
      try {
        await work;
        this.freed = true;
      } catch (error) {
        problems.push(this.leave(object, what, remedyIn(error)));
      }
    };
    await inParallel(holds, (hold) => attempt(hold.source, 'finalizer', takeOff(client, hold)));
    await inParallel(patched, (each) => attempt(each.target, 'patch', takeKeysOff(client, each, this.generators)));
    return problems.sort();
  }

  /** Writes steps until no file is left, or the time is up. */
  async finish(): Promise<Omit<Pass, 'changes'>> {
    const { open, timeoutMs, onWait } = this.props;
    // Nothing is applied until someone has merged the request.
    const deadline = open.requests ? 0 : performance.now() + timeoutMs;
    const backoff = new Backoff({ minMs: 250, maxMs: 5000 });
    try {
      for (let first = true; ; first = false) {
        const pass = await deliver(open, (files) => this.pass(files));
        for (const { path, text } of pass.changes) this.written.set(path, text);
        if (pass.waiting.length === 0) return pass;
        if (performance.now() >= deadline) return { ...pass, problems: [...pass.problems, ...(await this.jams())] };
        if (first) onWait(pass.waiting.length);
        await sleep(Math.min(backoff.next(), deadline - performance.now()));
        await open.destination.refresh();
      }
    } catch (error) {
      if (!this.freed && this.written.size === 0) throw error;
      return { waiting: [], problems: [remedyIn(error)] };
    }
  }

  async pass(files: OutputFiles): Promise<Pass> {
    for (const [path, text] of this.written) {
      if (path !== MARKER_FILE && files.has(path) && files.get(path) !== text) {
        throw new DeriveError(`${path} has been put back; stop the sidecar, or take the generator out of its config`);
      }
    }
    const ours = readRecorded(files).generated.filter(({ provenance }) =>
      this.generators.includes(provenance.generator),
    );
    const changes: Change[] = [];
    const [waiting, problems]: [string[], string[]] = [[], []];
    const steps = { ...this.steps, hasArrived: this.arrivals() };
    await inParallel(ours, async (file) => {
      const patch = recordedPatch(file) ?? metadataPatchIn(file.object);
      if (patch && this.stuck.has(displayName(patch))) return;
      try {
        const step = await nextStep(file, steps);
        // Before the file goes, so that a run which fails here can be repeated.
        const isLeft = step.does === 'drop' && staysLive(file, this.steps.disposal);
        if (isLeft && this.client && !clusterOf(file.object))
          await releaseFields(this.client, idOf(appliedObject(file)));
        if (step.does === 'drop') changes.push(removalOf(file));
        else waiting.push(displayName(file.object));
        if (step.does === 'prepare') changes.push({ ...removalOf(file), action: 'retiring', text: step.text });
      } catch (error) {
        problems.push(`${displayName(file.object)} stays in git: ${remedyIn(error)}`);
      }
    });
    const rollouts = Object.entries(readRollouts(files.get(ROLLOUT_FILE)));
    const kept = rollouts.filter(([name]) => !this.generators.includes(name));
    if (kept.length < rollouts.length) {
      const text = rolloutsText(Object.fromEntries(kept));
      changes.push({ path: ROLLOUT_FILE, text, action: 'recorded', object: ROLLOUT_FILE });
    }
    const marker =
      changes.length > 0 && this.written.size === 0 && !this.steps.fromFiles && markerOfRelease(files, this.generators);
    if (marker) changes.push({ ...marker, action: 'recorded', object: marker.path });
    changes.sort((a, b) => compareText(a.path, b.path));
    return { changes, message: this.messageFor(changes), waiting: waiting.sort(), problems: problems.sort() };
  }

  private async feedback(): Promise<Feedback | undefined> {
    const { options, open, log } = this.props;
    return (await ApplierReader.open(options, open, this.client, log))?.feedback();
  }

  /** Why the applier will not get there by itself. */
  private async jams(): Promise<string[]> {
    const { merged, files } = this.props.open.destination;
    const feedback = await this.feedback();
    const refused = refusedFiles(feedback, merged ?? files).map(unansweredRefusal);
    return [...refused, ...(feedback ? obstaclesIn(feedback, new Date()) : [])];
  }

  /** For one pass. The applier is asked at most once, and only if a target cluster is waited for. */
  private arrivals(): StepProps['hasArrived'] {
    const { options, assumeApplied, dryRun } = this.props;
    let asked: Promise<Feedback | undefined> | undefined;
    return async ({ path, text }, cluster) => {
      if (dryRun) return false;
      const feedback = await (asked ??= this.feedback());
      if (!isSilent(cluster, feedback, options.settings)) return hasApplied(feedback, path, text);
      if (assumeApplied && !this.written.has(path)) return true;
      throw new DeriveError(
        `nothing reports whether the cluster ${cluster} has applied its last change; ` +
          `${feedback ? '' : "see that the applier's objects can be read, or "}once it has, pass --assume-applied`,
      );
    };
  }

  private messageFor(changes: readonly Change[]): string {
    const what = inert(this.props.named.join(', ')) || 'all generators';
    const handsOver = this.steps.disposal === 'hand-over';
    const note = handsOver ? 'The objects are handed over, and stay live.\n' : '';
    return `Release ${what}\n\n${note}${commitMessage(changes)}`;
  }
}

/** Anything but a DeriveError is a bug, and is not to be listed among the problems. */
function remedyIn(error: unknown): string {
  if (error instanceof DeriveError) return error.message;
  throw error;
}

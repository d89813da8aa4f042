// What cannot travel through git: patches, releases, shares of replicas, status and Events, for one source.
import { scaleOf } from '../appliers/replicas';
import { retryOnConflict } from '../cluster/conflicts';
import { hasStatus } from '../cluster/errors';
import { carriedAdditions, statusPatch, stillLive, type Decision, type HookRunner, type SourceState } from '../engine';
import { DeriveError } from '../errors';
import { changedFields, own, sameJson } from '../json';
import type { Kind } from '../kube/kinds';
import { isTerminating, type KubeObject } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import type { Log } from '../log';
import { agreesToRelease, type Clusters } from '../maintenance/can-release';
import { Event, failureEvent, repeated, REPEAT_MS } from './events';

export interface WriterContext extends Clusters {
  readonly store: ObjectStore;
  readonly log: Log;
  readonly hooks: HookRunner;
  /** Aborts when writing must stop, as when the Lease is lost. */
  readonly signal?: AbortSignal;
}

/** What one round wants for a source. */
export interface DesiredWrites {
  readonly state: SourceState;
  /** The source as it was synthesized. */
  readonly object: KubeObject;
  readonly kind: Kind;
  /** The decisions that have carriers. */
  readonly carrying: readonly Decision[];
  readonly releases: readonly string[];
}

export type Write =
  | { readonly type: 'release' | 'patch'; readonly metadata: object }
  /** `status` is a merge patch, and `before` the live status. */
  | { readonly type: 'status'; readonly status: object; readonly before?: unknown }
  | { readonly type: 'share'; readonly workload: KubeObject }
  | { readonly type: 'event'; readonly event: KubeObject };

export class SourceWriter {
  /** The API server's last answer, for as long as the store still holds the version that came before it. */
  private ahead?: { readonly stored: KubeObject; readonly object: KubeObject | undefined };
  /** The name of the last failure's first Event, and when to repeat it, by `performance.now()`. */
  private reported?: { readonly name: string; readonly repeatAtMs: number };
  /** A status that the API server took and did not keep, as when the CRD lacks one of its fields. */
  private pruned?: SourceState['status'];
  /** The version of a workload in whose replicas a share was last taken. */
  private shared?: KubeObject;
  /** Says which fields the last status has lost in that way. */
  warning?: string;

  constructor(private readonly context: WriterContext) {}

  /** Whether time alone calls for a write. */
  get isRepeatDue(): boolean {
    return performance.now() >= (this.reported?.repeatAtMs ?? Infinity);
  }

  /** The most urgent write that is still to be made. */
  next({ state, object, carrying, releases }: DesiredWrites): Write | undefined {
    const live = this.live(object);
    if (!live) return undefined;
    const { finalizers = [], generation } = live.metadata;
    if (isTerminating(live) && finalizers.some((name) => releases.includes(name))) {
      return { type: 'release', metadata: { finalizers: finalizers.filter((name) => !releases.includes(name)) } };
    }
    // The spec has changed since, so another round is on its way.
    if (generation !== object.metadata.generation) return undefined;
    for (const decision of carrying) {
      const metadata = carriedAdditions(this.context.store, decision, live);
      if (metadata) return { type: 'patch', metadata };
    }
    const wanted = sameJson(state.status, this.pruned) ? undefined : state.status;
    const status = wanted && statusPatch(live, wanted, state.generation, new Date());
    if (status) return { type: 'status', status, before: (live as { status?: unknown }).status };
    // After the status, which gives the remedy if this is denied.
    if (state.toShare && state.toShare !== this.shared) return { type: 'share', workload: state.toShare };
    const event = failureEvent(state, new Date());
    const isNews = event?.metadata.name !== this.reported?.name;
    return event && (isNews || this.isRepeatDue) ? { type: 'event', event } : undefined;
  }

  /**
   * Makes every write that is due, calling `turn` before each. A round may bring other desired writes meanwhile, so they are asked
   * for each time. Returns false if a release has to wait.
   */
  write(latest: () => DesiredWrites, turn: () => Promise<void>): Promise<boolean> {
    const { client, signal } = this.context;
    return retryOnConflict(async (isRetry) => {
      const { kind, object } = latest();
      if (isRetry) await this.follow(object, client.get(kind, object.metadata, signal));
      while (this.next(latest())) {
        await turn();
        const desired = latest();
        const [write, live] = [this.next(desired), this.live(desired.object)];
        if (!write || !live) break;
        if (!(await this.send(write, desired, live))) return false;
      }
      return true;
    });
  }

  private async send(write: Write, desired: DesiredWrites, live: KubeObject): Promise<boolean> {
    const { client, log, signal, hooks } = this.context;
    const { kind, object, state } = desired;
    const { generator, name: source } = state.source;
    if (write.type === 'event') {
      const { name } = write.event.metadata;
      const event = name === this.reported?.name ? repeated(write.event, new Date()) : write.event;
      await client.create(Event, event, signal).catch((error: unknown) => {
        // It was reported before a restart, or its namespace is going away.
        const terminating =
          hasStatus(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
        if (!terminating && !hasStatus(error, 404, 409)) throw error;
      });
      this.reported = { name, repeatAtMs: performance.now() + REPEAT_MS };
      return true;
    }

    if (write.type === 'share') {
      await client.applyScale(write.workload, scaleOf(write.workload), signal).catch((error: unknown) => {
        // It has been scaled or deleted since, which starts another round.
        if (!hasStatus(error, 404, 409)) throw error;
      });
      this.shared = write.workload;
      return true;
    }

    // With these two, the write fails if the object has changed, or has been deleted and made again.
    const { uid, resourceVersion } = live.metadata;
    if (write.type === 'status') {
      const patch = { metadata: { uid, resourceVersion }, status: write.status };
      const result = await this.follow(
        object,
        client.patch(kind, live.metadata, patch, { subresource: 'status', signal }),
      );
      const lost = state.status && statusPatch(result, state.status, state.generation, new Date());
      this.warning = undefined;
      if (lost) {
        this.pruned = state.status;
        const fields = fieldsChangedBy(lost, result).join(', ');
        const remedy = kind.crd
          ? `apply the CRD of ${kind.kind} that "manifests" prints, or correct what "status" returns`
          : `correct the schema of the CRD of ${kind.kind}, or what "status" returns`;
        this.warning = `The API server does not keep all of this status: ${fields}; ${remedy}`;
        log.warn(this.warning, { source, generator: generator.name });
      }
      return true;
    }
    if (write.type === 'release' && generator.type === 'generator') {
      if (!(await agreesToRelease(this.context, hooks, generator, live))) return false;
    }
    const patch = { metadata: { uid, resourceVersion, ...write.metadata } };
    const result = await this.follow(object, client.patch(kind, live.metadata, patch, { signal }));
    // The answer to a patch that lets an object go is the object as it was.
    if (write.type === 'release' && this.ahead) this.ahead = { ...this.ahead, object: undefined };
    if (write.type === 'patch' && result.metadata.resourceVersion === resourceVersion) {
      throw new DeriveError('the API server took the patch and did not keep it; look for a webhook that undoes it');
    }
    log.info(write.type === 'release' ? 'Released the finalizer' : 'Carried out a patch', { source });
    return true;
  }

  private live(evaluated: KubeObject): KubeObject | undefined {
    const stored = stillLive(this.context.store, evaluated);
    if (this.ahead?.stored !== stored) this.ahead = undefined;
    return this.ahead ? this.ahead.object : stored;
  }

  private async follow<T extends KubeObject | undefined>(evaluated: KubeObject, answer: Promise<T>): Promise<T> {
    const stored = stillLive(this.context.store, evaluated);
    const object = await answer;
    this.ahead = stored && { stored, object: object?.metadata.uid === evaluated.metadata.uid ? object : undefined };
    return object;
  }
}

/** The fields of a status that a merge patch would change. A null in the patch asks for a field to be absent. */
function fieldsChangedBy(patch: Record<string, unknown>, object: KubeObject): string[] {
  const { status } = object as { status?: Record<string, unknown> };
  const present = Object.fromEntries(Object.keys(patch).map((key) => [key, own(status, key)]));
  return changedFields(present, patch, 'status').flatMap(({ field, before, after }) =>
    (before ?? after ?? null) === null ? [] : field,
  );
}

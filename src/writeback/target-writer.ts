// Carries out metadata patches, one at a time and in the background.
import { writeKeys } from '../cluster/write-keys';
import type { TargetPatch } from '../engine';
import { messageOf } from '../errors';
import { sameJson } from '../json';
import { keyChanges } from '../kube/patches/key-holders';
import { valueAt } from '../kube/patches/metadata-patch';
import { displayName, idKey, idOf, type KubeObject } from '../kube/objects';
import { redact } from '../kube/secrets/redact';
import { doubled, earliest } from '../time';
import type { WriterContext } from './source-writer';

const LONGEST_WAIT_MS = 3_600_000;

/** The last try at one target. */
interface Attempt {
  /** The changes, without the version that they were for. */
  readonly changes: string;
  /** The stored object that it went by. While the store still has that, it has not heard of the write. */
  readonly stored: KubeObject;
  readonly atMs: number;
  /** How often the same changes have been written. */
  writes: number;
  /** How often in a row they have been refused. */
  failures: number;
  error?: string;
}

export class TargetWriter {
  /** Why patches are not being carried out, by the `idKey` of their targets. */
  readonly problems = new Map<string, string>();
  private readonly attempts = new Map<string, Attempt>();
  private readonly due = new Map<string, TargetPatch>();
  private waits: number[] = [];
  private worker?: Promise<void>;

  constructor(
    private readonly context: WriterContext,
    /** Resolves when the next write may be made. */
    private readonly turn: () => Promise<void>,
    private readonly onFailure: () => void,
  ) {}

  get retryAtMs(): number | undefined {
    return earliest(this.waits);
  }

  /** Takes what a round wants, in place of what earlier ones did. */
  offer(patches: readonly TargetPatch[]): void {
    const now = performance.now();
    const wanted = new Set(patches.map(keyOf));
    for (const [key, { atMs }] of this.attempts)
      if (!wanted.has(key) && now > atMs + 2 * LONGEST_WAIT_MS) this.attempts.delete(key);
    this.problems.clear();
    this.due.clear();
    this.waits = [];
    for (const patch of patches) {
      const last = this.repeated(patch);
      if (last && !last.error && last.stored === patch.target) continue;
      if (last && isLostFight(last, patch)) {
        this.report(patch, GIVEN_UP);
        continue;
      }
      const atMs = last ? last.atMs + waitAfter(last) : now;
      if (last && (last.error ?? atMs > now)) this.report(patch, last.error ?? UNDONE);
      if (atMs > now) this.waits.push(atMs);
      else this.due.set(keyOf(patch), patch);
    }
    if (this.due.size > 0) this.worker ??= this.work().finally(() => (this.worker = undefined));
  }

  async idle(): Promise<void> {
    await this.worker;
  }

  private async work(): Promise<void> {
    // The loop also sees what is offered meanwhile.
    for (const [key, patch] of this.due) {
      if (this.context.signal?.aborted) return;
      this.due.delete(key);
      await this.attempt(patch);
    }
  }

  private async attempt(patch: TargetPatch): Promise<void> {
    const { client, signal, log } = this.context;
    const { writes = 0, failures = 0, error: lastError } = this.repeated(patch) ?? {};
    const attempt: Attempt = {
      changes: changesOf(patch),
      stored: patch.target,
      writes,
      failures,
      atMs: performance.now(),
    };
    this.attempts.set(keyOf(patch), attempt);
    try {
      await this.turn();
      if (await writeKeys(client, patch, signal)) {
        attempt.writes++;
        log.info('Carried out a patch', { object: displayName(patch.target) });
      }
      attempt.failures = 0;
    } catch (cause) {
      if (signal?.aborted) return;
      attempt.failures++;
      attempt.error = redact(messageOf(cause));
      this.report(patch, attempt.error);
      if (attempt.error !== lastError) log.error(`${displayName(patch.target)} cannot be patched: ${attempt.error}`);
      this.onFailure();
    }
  }

  private repeated(patch: TargetPatch): Attempt | undefined {
    const last = this.attempts.get(keyOf(patch));
    return last?.changes === changesOf(patch) ? last : undefined;
  }

  private report({ target }: TargetPatch, problem: string): void {
    this.problems.set(idKey(idOf(target)), `${displayName(target)} cannot be patched: ${problem}`);
  }
}

const UNDONE = 'something keeps undoing the patch, so it is repeated ever more slowly; see what replaces that object';

const GIVEN_UP =
  'something keeps undoing the patch, and each time the pods restart, so it is not repeated until it or the workload ' +
  'changes; see what replaces that object';

/** Whether a patch to a pod template has been undone twice, and nothing else has happened to the workload. */
function isLostFight({ writes, error, stored }: Attempt, patch: TargetPatch): boolean {
  if (error || writes < 2 || specOf(keyChanges(patch.target, patch)) === undefined) return false;
  return sameJson(specOf(stored), specOf(patch.target));
}

function specOf(object: KubeObject | undefined): unknown {
  return valueAt(object, ['spec']);
}

/** A patch that is undone once is put back at once. After that the wait doubles. */
function waitAfter({ writes, failures, error }: Attempt): number {
  if (error) return doubled(500, failures, 60_000);
  return writes < 2 ? 0 : doubled(60_000, writes - 2, LONGEST_WAIT_MS);
}

function keyOf({ target, managers }: TargetPatch): string {
  return `${idKey(idOf(target))} ${managers[0]}`;
}

function changesOf(patch: TargetPatch): string {
  const changes = keyChanges(patch.target, patch);
  return JSON.stringify({ ...changes, metadata: { ...changes?.metadata, resourceVersion: undefined } });
}

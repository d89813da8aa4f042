import type { Generator } from '../api/generator';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf, type Change } from '../engine';
import { changedFields } from '../json';
import type { KubeObject } from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { readOutputFile } from '../output/generated-files';
import { describeSource } from '../output/provenance';
import { MemoryCluster } from './memory-cluster';
import { MemoryInput } from './memory-input';
import { DEFAULT_NOW, objectsOf, type Fixture, type ScenarioOptions } from './scenario';

/** Moves every field of a date, and its day of the week. */
const CLOCK_SHIFT_MS = ((400 * 24 + 1) * 60 + 1) * 60_000 + 1001;

/**
 * Rejects, naming the object and the field, if a restarted sidecar would make a commit for the same input. The second
 * run has the objects in reverse order, other resourceVersions and another system time.
 */
export async function checkDeterministic(
  generators: Generator | readonly Generator[],
  fixtures: Fixture | readonly Fixture[],
  { now = DEFAULT_NOW, ownerReferences = true, kubernetesVersion }: Omit<ScenarioOptions, 'applier'> = {},
): Promise<void> {
  const all = [generators].flat();
  const settings = { ...DEFAULT_SETTINGS, ownerReferences, kubernetesVersion, plaintextSecrets: true };
  const synthesize = async (
    objects: readonly KubeObject[],
    files: OutputFiles,
    firstVersion: number,
  ): Promise<readonly Change[]> => {
    const empty = (): MemoryCluster => new MemoryCluster(watchSpecsOf(all, settings), { now: () => now, firstVersion });
    const cluster = empty();
    const input = new MemoryInput(cluster, undefined, empty);
    for (const object of objects) cluster.apply(object);
    const plan = await new Engine({ generators: all, settings, input }).round(files, { now, allowDeletes: true });
    if (files.size === 0 && plan.changes.every(({ action }) => action === 'recorded')) {
      const why = [...plan.decisions.values()].map((v) => `${describeSource(v.task.provenance)}: ${v.outcome.message}`);
      throw new Error(`these fixtures give no output, so there is nothing to check. ${why.join('; ')}`);
    }
    return plan.changes;
  };

  const objects = objectsOf([fixtures].flat());
  const files = new Map((await synthesize(objects, new Map(), 0)).map(({ path, text }) => [path, text ?? null]));
  const changes = await atAnotherTime(() => synthesize(objects.toReversed(), files, 1_000_000));
  if (changes.length === 0) return;
  throw new Error(
    `the same input gave other output: ${changes.map((change) => describe(change, files)).join('; ')}. ` +
      'Take the time from cluster.now, and keep random values with cluster.keepSecret or cluster.previous',
  );
}

function describe({ path, text, action, object }: Change, files: OutputFiles): string {
  const [before, after] = [files.get(path), text].map((each) => readOutputFile(path, each ?? null));
  if (before?.type !== 'generated' || after?.type !== 'generated') return `${object} was ${action}`;
  return `${changedFields(before.object, after.object)
    .map(({ field }) => field)
    .join(', ')} of ${object} changed`;
}

async function atAnotherTime<T>(work: () => Promise<T>): Promise<T> {
  const RealDate = Date;
  const now = (): number => RealDate.now() + CLOCK_SHIFT_MS;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [now()]) as Date,
    get: (target, key) => (key === 'now' ? now : (Reflect.get(target, key) as unknown)),
  });
  try {
    return await work();
  } finally {
    globalThis.Date = RealDate;
  }
}

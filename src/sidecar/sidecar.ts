// Puts the worker's part of the sidecar together: watches, writer and loop. The keeper has the other part.
import type { ClusterClient } from '../cluster/client';
import type { ClusterInput } from '../cluster/cluster-input';
import { TARGET_TIMEOUT_MS } from '../cluster/target-reader';
import { unlessAborted } from '../cluster/transport';
import type { Options } from '../config/resolve';
import { DeriveError } from '../errors';
import { politePushIntervalMs } from '../git/pull-requests/connect';
import type { Log } from '../log';
import type { Encryption } from '../output/encryption';
import { checkShardCount, OtherShardCount } from '../output/shards';
import { ApplierReader } from '../run/applier';
import { withDestination } from '../run/destination';
import { connect, engineFor, openEncryption, readCluster, readTargets } from '../run/input';
import { Backoff, sleep } from '../time';
import { ClusterWriter } from '../writeback/cluster-writer';
import { checkLease } from './lease-option';
import { Loop } from './loop';
import { Metrics } from './metrics';
import { Schedule } from './schedule';
import { Health } from './server';
import { serveTerms } from './terms';

export interface SidecarProps {
  readonly options: Options;
  readonly allowDeletes: boolean;
  /** Whether the log is JSON. */
  readonly json: boolean;
  readonly log: Log;
  /** Asks it to finish its push, give up the Lease and return. */
  readonly stop: AbortSignal;
}

interface Parts extends SidecarProps {
  readonly client: ClusterClient;
  readonly encryption: Encryption | undefined;
  readonly health: Health;
  readonly metrics: Metrics;
}

/** How long a round waits for generators that are still making progress, before it commits what is ready. */
const ROUND_WAIT_MS = 5000;

export async function runSidecar(props: SidecarProps): Promise<void> {
  const { options, json, stop } = props;
  checkLease(options);
  const encryption = await openEncryption(options, props.log);
  const client = await connect(options);
  const health = new Health();
  const metrics = new Metrics(options.generators.map(({ name }) => name));
  metrics.standBy();
  const parts = { ...props, client, encryption, health, metrics };
  const { lease, listen, kubeconfig, context, logLevel } = options;
  const forKeeper = { lease, listen, kubeconfig, context, logLevel, json };
  try {
    await serveTerms({ options: forKeeper, client, health, metrics, stop }, (lost, first) =>
      // --allow-deletes approves what is held at the start, so it does not apply to a later term.
      leadAsRecorded({ ...parts, allowDeletes: props.allowDeletes && first }, lost),
    );
  } finally {
    client.close();
  }
}

/** A shard goes by the number of shards in git, whatever its own flag says, and starts anew when that changes. */
async function leadAsRecorded(given: Parts, lost: AbortSignal): Promise<void> {
  const { options, log, stop } = given;
  for (let parts = given; !stop.aborted && !lost.aborted;) {
    const { shard } = parts.options.settings;
    try {
      return await (shard && shard.index > shard.count ? standAside(parts, lost) : lead(parts, lost));
    } catch (error) {
      if (!shard || !(error instanceof OtherShardCount)) throw error;
      log.info('Going by the number of shards that the first has recorded', { shards: error.count });
      const settings = { ...options.settings, shard: { ...shard, count: error.count } };
      parts = { ...given, options: { ...options, settings }, allowDeletes: false };
    }
  }
}

/** A shard beyond the recorded number has no namespaces. It only waits for that number to change. */
async function standAside({ options, health, metrics, log, stop }: Parts, lost: AbortSignal): Promise<void> {
  const { shard } = options.settings;
  const signal = AbortSignal.any([lost, stop]);
  const remedy = 'unless the first shard is about to get a larger number, delete this Deployment';
  log.warn(`Shard ${shard?.index} has nothing to do, since the output has only ${shard?.count}; ${remedy}`);
  metrics.standBy();
  health.ready = true;
  await withDestination(options, { log, signal }, async ({ destination }) => {
    while ((await untilAnswered(() => destination.refresh(), log, signal)) !== undefined) {
      checkShardCount(destination.files, shard);
      await sleep(options.pollInterval, signal);
    }
  });
}

/** Everything is read anew for each term, since a cache from before it may be behind what the last leader pushed. */
async function lead(parts: Parts, lost: AbortSignal): Promise<void> {
  const { options, client, encryption, health, metrics, log, stop, allowDeletes } = parts;
  const over = new AbortController();
  const signal = AbortSignal.any([lost, over.signal]);
  await withDestination(options, { log, signal }, async (open) => {
    // The clone runs beside the lists. If it fails, the loop tries again and reports why.
    const cloned = open.destination.refresh().catch(() => false);
    const read = async (): Promise<[ClusterInput, ApplierReader | undefined]> =>
      Promise.all([readCluster(client, options, log), ApplierReader.open(options, open, client, log)]);
    const [input, applier] = (await untilAnswered(read, log, AbortSignal.any([lost, stop]))) ?? [];
    await cloned;
    if (!input) return;
    // A target cluster that takes longer joins in when it is ready.
    await readTargets(input, options, log, signal, TARGET_TIMEOUT_MS);

    const { store, targets } = input;
    const { generators } = options;
    const schedule = new Schedule({ debounceMs: options.debounce, maxWaitMs: options.maxWait });
    const background = { maxWaitMs: ROUND_WAIT_MS, onReady: () => schedule.changed(), signal };
    const engine = engineFor(options, input, encryption, background);
    const writer = options.readOnly
      ? undefined
      : new ClusterWriter({ client, store, targets, log, signal, hooks: engine.hooks }, options.writeRate);
    const loop = new Loop({
      ...{ generators, engine, store, open, applier, writer, allowDeletes, health, metrics, log },
      schedule,
      // A host's limit is for the repository, so the shards divide it.
      minPushIntervalMs:
        options.minPushInterval ?? politePushIntervalMs(options.repo) * (options.settings.shard?.count ?? 1),
      pollIntervalMs: options.pollInterval,
    });
    metrics.staleness = () => input.staleness();
    metrics.failingWrites = () => writer?.problems.length ?? 0;
    log.info('Watching', { cluster: client.server, output: open.destination.location });
    const watching = Promise.all([input.watch(signal), applier?.watch(signal, () => schedule.at(performance.now()))]);
    try {
      await loop.run(stop, lost);
    } finally {
      over.abort();
      await Promise.all([watching, writer?.idle()]);
    }
  });
  metrics.standBy();
}

async function untilAnswered<T>(read: () => Promise<T>, log: Log, signal: AbortSignal): Promise<T | undefined> {
  const backoff = new Backoff({ minMs: 500, maxMs: 10_000 });
  let last: string | undefined;
  while (!signal.aborted) {
    try {
      // A slow list must hold up neither a stop nor the return to standing by.
      return await unlessAborted(read(), signal);
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof DeriveError)) throw error;
      if (error.message !== last) log.error(`${error.message} (will retry)`);
      last = error.message;
      await sleep(backoff.next(), signal);
    }
  }
  return undefined;
}

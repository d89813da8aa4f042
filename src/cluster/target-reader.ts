// Reads a target cluster. Whatever goes wrong there makes its kinds unreadable, and holds up nothing else for long.
import { inCluster, type KubeObject, type ObjectId, type ObjectRef } from '../kube/objects';
import type { ObjectReader, TargetInput, WatchSpec } from '../engine';
import { DeriveError, messageOf } from '../errors';
import { readText } from '../files/text';
import type { CapabilitySource } from '../helm/capabilities';
import { UnreachableError } from '../http/client';
import type { Schema } from '../kube/kinds';
import type { ObjectStore } from '../kube/store';
import { withFields, type Log } from '../log';
import { sleep } from '../time';
import { ClusterClient } from './client';
import { ClusterInput, DEFAULT_TIMINGS, type Timings } from './cluster-input';
import { unlessAborted } from './transport';

export interface TargetReaderProps {
  readonly name: string;
  readonly kubeconfig: string;
  readonly env: NodeJS.ProcessEnv;
  readonly watchSpecs: readonly WatchSpec[];
  /** From `addCluster` of the hub's. */
  readonly store: ObjectStore;
  readonly log: Log;
  /** Ends the connection for good. */
  readonly signal: AbortSignal;
  /** @default TARGET_TIMEOUT_MS */
  readonly timeoutMs?: number;
  readonly timings?: Partial<Timings>;
}

interface Connection {
  readonly client: ClusterClient;
  readonly input: ClusterInput;
}

/** How long a target cluster may stay silent, and so the longest that it keeps a round waiting. */
export const TARGET_TIMEOUT_MS = 10_000;

export class TargetReader implements TargetInput {
  readonly store: ObjectStore;
  private readonly log: Log;
  private readonly timeoutMs: number;
  private connection?: Connection;
  private connecting?: Promise<void>;
  /** That of the first connection. Every later one must be to the same cluster. */
  private origin?: string;
  /** The kubeconfig as it was when it was last used. */
  private kubeconfigText?: string;
  /** Why there is no connection, and since when by `performance.now()`. */
  private outage = { reason: '', sinceMs: performance.now() };

  constructor(private readonly props: TargetReaderProps) {
    this.store = props.store;
    this.log = withFields(props.log, { cluster: props.name });
    this.timeoutMs = props.timeoutMs ?? TARGET_TIMEOUT_MS;
    this.markUnreadable('it has not answered yet; check that it is running, and the network');
  }

  get kubernetesVersion(): string | undefined {
    return this.connection?.input.kubernetesVersion;
  }

  get capabilities(): CapabilitySource {
    const read = (): Promise<void> => this.ask(({ input }) => input.capabilities.read());
    return { current: this.connection?.input.capabilities.current, read };
  }

  /** Connects and lists. What has not been listed after `waitMs` stays unreadable until it is. */
  async read(waitMs: number): Promise<void> {
    const done = new AbortController();
    this.connecting = this.connect().finally(() => done.abort());
    await sleep(waitMs, done.signal);
  }

  /** Keeps the store current until the signal aborts, and connects again as often as it takes. */
  async watch(): Promise<void> {
    const { signal, timings } = this.props;
    const { pollMs } = { ...DEFAULT_TIMINGS, ...timings };
    await this.connecting;
    while (!signal.aborted) {
      if (this.connection) await this.follow(this.connection, pollMs);
      else await sleep(pollMs, signal);
      if (!signal.aborted) await this.connect();
    }
  }

  /** Never throws. A cluster that cannot be listed in time is unknown instead, which is never out of date. */
  async catchUp(): Promise<void> {
    const { connection, timeoutMs } = this;
    if (!connection || this.unreadableKinds === this.props.watchSpecs.length) return;
    const late = AbortSignal.timeout(timeoutMs);
    await unlessAborted(connection.input.catchUp(), late).catch((error: unknown) => {
      const slow = `it was not listed within ${timeoutMs / 1000} s; check its API server, and the network`;
      this.disconnect(connection, late.aborted ? slow : messageOf(error));
    });
  }

  secret(ref: ObjectRef): Promise<KubeObject | undefined> {
    return this.ask(({ input }) => input.secret(ref));
  }

  /** No answer counts as no. */
  isCurrent(id: ObjectId): Promise<boolean> {
    return this.ask(({ input }) => input.isCurrent(id)).catch(() => false);
  }

  schema(apiVersion: string, kind: string): Schema | 'not-served' | undefined {
    return this.connection?.input.schema(apiVersion, kind);
  }

  /** Answers with what the API server says now, through the reader that `readerOf` makes of a client. */
  uncached(readerOf: (client: ClusterClient) => ObjectReader): ObjectReader {
    const read = <T>(call: (reader: ObjectReader) => Promise<T>): Promise<T> =>
      this.ask(async ({ client, input }) => {
        await input.expectOrigin();
        return call(readerOf(client));
      });
    return {
      get: (...args) => read((reader) => reader.get(...args)),
      list: (...args) => read((reader) => reader.list(...args)),
    };
  }

  /** As that of `ClusterInput`, by ids such as `eu:Service`. */
  staleness(): [string, number][] {
    const { name, watchSpecs } = this.props;
    const known = this.connection?.input.staleness();
    const outage = (performance.now() - this.outage.sinceMs) / 1000;
    return watchSpecs.map(({ kind }) => [inCluster(name, kind.id), known?.get(kind.id) ?? outage]);
  }

  private get unreadableKinds(): number {
    return this.props.watchSpecs.filter(({ kind }) => this.store.stateOf(kind.id).state === 'unreadable').length;
  }

  private async connect(): Promise<void> {
    const { store, log, origin, timeoutMs } = this;
    const { name, kubeconfig, env, watchSpecs, signal, timings } = this.props;
    let client: ClusterClient | undefined;
    try {
      this.kubeconfigText = this.readKubeconfig();
      const opened = (client = await ClusterClient.connect({ kubeconfig, env, timeoutMs }));
      signal.addEventListener('abort', () => opened.close(), { signal: opened.closed });
      signal.throwIfAborted();
      const input = await ClusterInput.open(client, watchSpecs, { target: { name, store, origin }, log, timings });
      this.origin = input.origin;
      // Each kind is in use as soon as it is listed, and needs its schema and Secrets then.
      this.connection = { client, input };
      await input.load();
    } catch (error) {
      const hint = client ? '' : ` (the kubeconfig of targetClusters.${name})`;
      client?.close();
      this.fail(messageOf(error) + hint);
    }
  }

  /** Returns when the connection has ended. New credentials are taken up once the old ones no longer do. */
  private async follow(connection: Connection, pollMs: number): Promise<void> {
    const { closed } = connection.client;
    const watching = connection.input.watch(closed);
    while (!closed.aborted) {
      await sleep(pollMs, closed);
      if (this.unreadableKinds > 0 && this.readKubeconfig() !== this.kubeconfigText)
        this.disconnect(connection, 'its kubeconfig has changed; wait for the new connection');
    }
    await watching;
  }

  /** A round can have thousands of questions. After the first that meets silence, the others fail at once. */
  private async ask<T>(question: (connection: Connection) => Promise<T>): Promise<T> {
    const { connection } = this;
    if (!connection) throw new DeriveError(this.outage.reason);
    try {
      return await question(connection);
    } catch (cause) {
      if (cause instanceof UnreachableError && cause.timedOut) this.disconnect(connection, cause.message);
      const reason = connection === this.connection ? this.reasonFor(messageOf(cause)) : this.outage.reason;
      throw new DeriveError(reason, { cause });
    }
  }

  private disconnect(connection: Connection, why: string): void {
    if (connection !== this.connection) return;
    this.connection = undefined;
    this.outage = { reason: '', sinceMs: performance.now() };
    connection.client.close();
    this.fail(why);
  }

  private fail(why: string): void {
    if (this.props.signal.aborted) return;
    const before = this.outage.reason;
    this.markUnreadable(why);
    if (this.outage.reason !== before) this.log.warn(this.outage.reason);
  }

  private markUnreadable(why: string): void {
    const reason = (this.outage.reason = this.reasonFor(why));
    for (const { kind } of this.props.watchSpecs) this.store.setState(kind.id, { state: 'unreadable', reason });
  }

  private reasonFor(why: string): string {
    return `the cluster ${this.props.name} cannot be read: ${why}`;
  }

  private readKubeconfig(): string | undefined {
    try {
      return readText(this.props.kubeconfig);
    } catch {
      return undefined;
    }
  }
}

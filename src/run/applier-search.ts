// Looks for Argo CD and Flux in the cluster, and follows the objects of those that it may read.
import { APPLIER_NAMESPACES, type ApplierName } from '../appliers/applier';
import { verdictKinds, type Place, type Reading } from '../appliers/verdicts';
import type { ClusterClient } from '../cluster/client';
import type { ClusterInput } from '../cluster/cluster-input';
import { unlessAborted } from '../cluster/transport';
import { DeriveError } from '../errors';
import { silentLog, type Log } from '../log';
import { sleep } from '../time';
import { reachOf, Readings, trimmed, type Reach } from './applier-objects';

export interface SearchProps {
  readonly client: ClusterClient;
  readonly place: Place;
  /** The one that the user has named. It is followed even if it cannot be read, which is then a problem. */
  readonly applier?: ApplierName;
  readonly namespace?: string;
  readonly log: Log;
}

interface Followed extends Reach {
  readonly input: ClusterInput;
  readonly readings: Readings;
  readonly stop: AbortController;
}

/** How often to look for new CRDs and rights, while nothing is found. */
const LOOK_MS = 5000;

export class ApplierSearch {
  private readonly followed = new Map<ApplierName, Followed>();
  private hasSaidForbidden = false;

  private constructor(private readonly props: SearchProps) {}

  static async start(props: SearchProps): Promise<ApplierSearch> {
    const search = new ApplierSearch(props);
    await search.look();
    return search;
  }

  get readings(): Reading[] {
    return [...this.followed.values()].flatMap(({ readings }) => readings.all);
  }

  /** Why the objects of an applier cannot be read. */
  problemOf(applier: ApplierName): string | undefined {
    return this.followed.get(applier)?.readings.problem;
  }

  /** Undefined if that is the whole cluster. */
  namespaceOf(applier: ApplierName): string | undefined {
    return this.followed.get(applier)?.namespace;
  }

  /** Calls `onNews` whenever a reading changes, and looks again unless `isFound`, until `signal` aborts. */
  async watch(signal: AbortSignal, isFound: () => boolean, onNews: () => void): Promise<void> {
    const watches = new Map<Followed, Promise<void>>();
    while (!signal.aborted) {
      for (const each of this.followed.values()) {
        if (watches.has(each)) continue;
        each.input.store.onChange = () => {
          if (each.readings.update()) onNews();
        };
        watches.set(each, each.input.watch(AbortSignal.any([signal, each.stop.signal])));
      }
      await sleep(LOOK_MS, signal);
      if (signal.aborted || isFound()) continue;
      const hasChanged = await unlessAborted(this.look(), signal).catch((error: unknown) => {
        if (!signal.aborted && !(error instanceof DeriveError)) throw error;
      });
      if (hasChanged) onNews();
    }
    await Promise.all(watches.values());
  }

  /** Says whether anything is followed that was not, or the other way round. */
  private async look(): Promise<boolean> {
    const { applier } = this.props;
    const names = applier ? [applier] : (Object.keys(APPLIER_NAMESPACES) as ApplierName[]);
    return (await Promise.all(names.map((name) => this.lookFor(name)))).includes(true);
  }

  private async lookFor(name: ApplierName): Promise<boolean> {
    const before = this.followed.get(name);
    const reach = await this.reach(name, before);
    if (!reach === !before && reach?.namespace === before?.namespace) return false;
    const now = reach && (await this.follow(name, reach));
    before?.stop.abort();
    if (now) this.followed.set(name, now);
    else this.followed.delete(name);
    return true;
  }

  private async reach(name: ApplierName, before: Reach | undefined): Promise<Reach | undefined> {
    const { client, applier, namespace, log } = this.props;
    const reach = await reachOf(client, name, namespace).catch((error: unknown) => {
      if (!(error instanceof DeriveError)) throw error;
      return before;
    });
    if (typeof reach === 'object') return reach;
    if (applier) return { namespace: namespace ?? APPLIER_NAMESPACES[name] };
    if (reach === 'forbidden' && !this.hasSaidForbidden) {
      this.hasSaidForbidden = true;
      const kinds = verdictKinds(name).map(({ id }) => id);
      log.info(
        `If ${name} applies the output, grant list and watch on ${kinds.join(' and ')}, so that refusals are taken back`,
      );
    }
    return undefined;
  }

  private async follow(name: ApplierName, { namespace }: Reach): Promise<Followed> {
    const { client, place, applier, log } = this.props;
    const { ClusterInput } = await import('../cluster/cluster-input.js');
    // They have a store of their own, since they change all the time and mostly say nothing new.
    const input = await ClusterInput.read(
      client,
      verdictKinds(name).map((kind) => ({ kind, namespace })),
      { log: applier ? log : silentLog, trim: (object) => trimmed(object, place) },
    );
    return { namespace, input, readings: new Readings(name, input.store, place), stop: new AbortController() };
  }
}

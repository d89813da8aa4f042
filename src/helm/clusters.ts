// Which capabilities the charts of each cluster get, and when those have changed.
import { sameJson } from '../json';
import type { Kind } from '../kube/kinds';
import { apisOf, type Capabilities, type CapabilitySource } from './capabilities';

/** Stands for a cluster's capabilities among the files that a run has read. */
export function capabilitiesPath(cluster = ''): string {
  return `/capabilities/${cluster}`;
}

/** The clusters go by their names, and the sidecar's own by none. */
export class ChartClusters {
  /** What was first handed out since the last change. */
  private readonly given = new Map<string | undefined, Capabilities>();

  constructor(
    /** Undefined for a cluster that is not read, and for files. */
    private readonly sourceOf: (cluster: string | undefined) => CapabilitySource | undefined,
    /** A version that the user has chosen. */
    private readonly version: string | undefined,
  ) {}

  /** A promise if they have yet to be read. `declared` stand in for the APIs of a cluster that cannot be asked. */
  capabilitiesOf(cluster: string | undefined, declared: readonly Kind[]): Capabilities | Promise<void> {
    const source = this.sourceOf(cluster);
    if (source && !source.current) return source.read();
    if (source?.current && !this.given.has(cluster)) this.given.set(cluster, source.current);
    const found = source?.current ?? { apis: apisOf(declared) };
    // Charts ask for `>=1.30.0`.
    return this.version === undefined ? found : { ...found, version: this.version.replace(/^v?\d+\.\d+$/, '$&.0') };
  }

  /** The clusters whose charts are to be rendered again. */
  takeChanged(): (string | undefined)[] {
    const changed = [...this.given].flatMap(([cluster, given]) => {
      const source = this.sourceOf(cluster);
      // A new connection knows nothing yet, and says when it does.
      if (!source?.current) source?.read().catch(() => undefined);
      return source?.current && !sameJson(source.current, given) ? [cluster] : [];
    });
    for (const cluster of changed) this.given.delete(cluster);
    return changed;
  }
}

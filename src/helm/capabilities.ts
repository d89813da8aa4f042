// What a chart sees of its cluster, as `.Capabilities`.

export interface Capabilities {
  /** Such as `v1.34.3`. Without it, Helm takes the version that it was built with. */
  readonly version?: string;
  /** Sorted, and in both forms: `apps/v1` and `apps/v1/Deployment`. */
  readonly apis: readonly string[];
  /** They are all that a cluster serves. */
  readonly isComplete?: boolean;
}

/** Those of a cluster. They are read when a chart first asks, and kept current from then on. */
export interface CapabilitySource {
  readonly current?: Capabilities;
  /** Sets `current`, or throws. */
  read(): Promise<void>;
}

/** Where no cluster can be asked, these kinds are taken to be served. */
export function apisOf(kinds: readonly { readonly apiVersion: string; readonly kind: string }[]): string[] {
  return [...new Set(kinds.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]))].sort();
}

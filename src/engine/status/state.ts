import type { SourceResult, StatusUpdate } from '../../api/status';
import type { KubeObject } from '../../kube/objects';
import type { Read } from '../dependencies';
import type { Source } from '../task';

/** How a source stands in the cluster after a round, and the status that it should have. */
export interface SourceState {
  readonly source: Source;
  readonly result: SourceResult;
  /** What the generator's `status` returned, and for a `defineCrd` source how ready it is. */
  readonly status?: StatusUpdate<KubeObject>;
  /** The generation that `status` speaks of. */
  readonly generation?: number;
  /** Why `status` gave no answer. */
  readonly statusError?: string;
  /** What `status` looked up. */
  readonly statusReads?: readonly Read[];
  /** Its output has been in git for `OVERDUE_MS`, and is still not applied. */
  readonly overdue?: boolean;
  /** Its output was applied, and somebody has since changed or deleted one of the objects. */
  readonly drifted?: boolean;
  /** Its output goes no further until somebody merges a pull request or resumes the applier. */
  readonly awaitsPerson?: boolean;
  /** A live workload in whose replicas the sidecar is to take a share. */
  readonly toShare?: KubeObject;
  /** It is being deleted, and these finalizers may come off now. */
  readonly releases?: readonly string[];
}

// What the steps of a pin share.
import type { Generator } from '../../api/generator';
import type { Settings } from '../../engine';
import type { Encryption } from '../../output/encryption';
import type { FindLive } from './live';
import type { Output } from './output';

export interface PinRequest {
  /** An object, a source or `generator/NAME`, as it was typed. */
  readonly target: string;
  readonly reason?: string;
  readonly withoutOwner?: boolean;
  /** Leaves the Secrets of a source or a generator as they are, which takes no key. */
  readonly keepSecrets?: boolean;
}

/** How the sidecar is set up, and a way to ask its cluster. */
export interface PinSetting {
  readonly generators: readonly Generator[];
  readonly settings: Settings;
  readonly encryption: Encryption | undefined;
  readonly plaintextSecrets: boolean;
  readonly find: FindLive;
}

export interface PinContext extends PinSetting, Omit<PinRequest, 'target'> {
  /** The output at the commit. */
  readonly past: Output;
  readonly present: Output;
  /** Of the commit, in ISO 8601. */
  readonly date: string;
  /** Whether the output is from a cluster. */
  readonly isFromCluster: boolean;
  /** Whether the pin is of a generator. */
  readonly inBulk: boolean;
}

// Settings with which short-lived programs use less CPU.
import { join } from 'node:path';

/** Go programs start with much less CPU when they collect garbage less often. */
export const THRIFTY_GO = { GOGC: '400', GOMEMLIMIT: '4GiB' };

/** For NODE_OPTIONS. */
export const THRIFTY_NODE = `--require ${JSON.stringify(join(__dirname, 'thrifty-node.cjs'))}`;

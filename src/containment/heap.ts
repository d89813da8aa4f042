// The arguments of Node that size a worker's heap. A size that the user has chosen stands.
import { totalmem } from 'node:os';
import { setFlagsFromString } from 'node:v8';

const MIB = 2 ** 20;
/** For the supervisor, git, and the worker's own code and stacks. */
const OTHERS_MIB = 256;
/** The rest is for the young generation and for buffers. */
const HEAP_SHARE = 0.8;

function isChosen(flag: RegExp): boolean {
  return flag.test([...process.execArgv, process.env.NODE_OPTIONS].join());
}

/** Node alone limits its heap to about half of a container's memory, and to a few gigabytes however much that is. */
export function heapArguments(): string[] {
  const limit = process.constrainedMemory();
  // Without a limit, Node reports either 0 or a huge number.
  if (isChosen(/--max[-_](old[-_]space|heap)[-_]size/) || !limit || limit >= totalmem()) return [];
  const heapMib = Math.floor(HEAP_SHARE * (limit / MIB - OTHERS_MIB));
  return heapMib > limit / MIB / 2 ? [`--max-old-space-size=${heapMib}`] : [];
}

/** What a start makes is kept, so V8 would put all later garbage from the same code among it, and fragment the heap. */
const NO_PRETENURING = '--no-allocation-site-pretenuring';
/** By then the modules are loaded. With any other flags than its own, Node compiles its built-in ones anew. */
const STARTED_MS = 500;

/** For a worker that ends. V8 alone lets garbage pile up to several times what is in use before it collects. */
export function becomeFrugal(): void {
  if (isChosen(/--heap[-_]growing[-_]percent/)) return;
  setTimeout(() => setFlagsFromString(`--heap-growing-percent=50 ${NO_PRETENURING}`), STARTED_MS).unref();
}

/** For a worker that stays, and so can afford a slower start. */
export function frugalArguments(): string[] {
  return [
    '--heap-growing-percent=20',
    NO_PRETENURING,
    ...(isChosen(/--max[-_]semi[-_]space[-_]size/) ? [] : ['--max-semi-space-size=4']),
  ];
}

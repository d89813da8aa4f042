#!/usr/bin/env node
import { guardEnvironment } from '../environment';
import { runToExit } from './lifetime';

/** The commands that call a generator's hooks. */
const CONTAINED = ['synth', 'sync', 'watch', 'diff', 'status', 'explain', 'approve', 'capture', 'adopt', 'release'];

runToExit(async () => {
  const args = process.argv.slice(2);
  const [command = ''] = args;
  // A debugger is attached to this process, and a breakpoint would look like an endless loop.
  const debugged = command !== 'watch' && /--inspect/.test(`${process.execArgv.join()} ${process.env.NODE_OPTIONS}`);
  if (CONTAINED.includes(command) && !args.includes('--help') && !debugged) {
    await (await import('./supervise.js')).supervise(args);
  } else {
    guardEnvironment();
    await (await import('./program.js')).runProgram(args);
  }
});

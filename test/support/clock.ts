import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './temp';
import { THRIFTY_NODE } from './thrift';

const PRELOAD = `
  const { readFileSync } = require('node:fs');
  const realNow = Date.now;
  const now = () => realNow() + Number(readFileSync(__dirname + '/ahead', 'utf8'));
  Date.now = now;
  Date = new Proxy(Date, { construct: (real, args, target) => Reflect.construct(real, args.length ? args : [now()], target) });`;

/** The wall clock of the Node processes that are started with `env`. A test can move it on while they run. */
export class Clock {
  private readonly dir = tempDir({ 'clock.cjs': PRELOAD, ahead: '0' });
  private aheadMs = 0;
  readonly env = { NODE_OPTIONS: `${THRIFTY_NODE} --require ${JSON.stringify(join(this.dir, 'clock.cjs'))}` };

  advance(ms: number): void {
    writeFileSync(join(this.dir, 'next'), `${(this.aheadMs += ms)}`);
    renameSync(join(this.dir, 'next'), join(this.dir, 'ahead'));
  }
}

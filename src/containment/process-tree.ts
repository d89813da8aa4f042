import { readdirSync, readFileSync } from 'node:fs';
import { append } from '../maps';

/**
 * Kills a worker, and ends the programs that it has started, which nothing else would time out. Those get SIGTERM, on
 * which git removes its lock files. They are found only where there is a `/proc`.
 */
export function killWorker(pid: number): void {
  const children = childrenByParent();
  const family = [pid];
  for (const each of family) family.push(...(children.get(each) ?? []));
  // A worker that is killing itself must come last. Any other must not live to see its programs fail.
  for (const each of pid === process.pid ? family.reverse() : family) {
    try {
      process.kill(each, each === pid ? 'SIGKILL' : 'SIGTERM');
    } catch {
      // It has just ended.
    }
  }
}

function childrenByParent(): Map<number, number[]> {
  const children = new Map<number, number[]>();
  for (const name of unlessGone(() => readdirSync('/proc')) ?? []) {
    const stat = /^\d+$/.test(name) ? unlessGone(() => readFileSync(`/proc/${name}/stat`, 'utf8')) : undefined;
    // As in `12 (the name) S 1`, where the name may hold anything.
    const parent = Number(stat?.slice(stat.lastIndexOf(')')).split(' ')[2]);
    if (parent > 0) append(children, parent, Number(name));
  }
  return children;
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

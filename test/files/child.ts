import { spawnSync } from 'node:child_process';
import { ROOT } from '../support/upstream';

/** Runs a script in a process of its own, in which `load('files/text')` gives a built module. */
export function runScript(script, { nodeFlags = [], input = '' } = {}) {
  const prelude = `const load = (name) => require(${JSON.stringify(`${ROOT}/lib/src/`)} + name);`;
  const args = [...nodeFlags, '-e', `${prelude}\n(async () => {${script}})()`];
  return spawnSync(process.execPath, args, { cwd: ROOT, input, encoding: 'utf8' });
}

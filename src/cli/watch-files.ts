// `watch --from`: runs `synth` again after each edit.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { DEFAULT_CONFIG_FILES } from '../config/load';
import { flagOf, OPTION_GROUPS, switchOf } from '../config/options';
import { wholeEnvironment } from '../environment';
import { DeriveError } from '../errors';
import { edits } from '../files/edits';

export interface WatchFilesProps {
  readonly from: readonly string[];
  /** The flags that were given, by option name. */
  readonly flags: Readonly<Record<string, unknown>>;
  readonly stop: AbortSignal;
}

const { files, directory, output, secrets } = OPTION_GROUPS;
const SYNTH_FLAGS = ['config', 'json', ...[files, directory, output, secrets].flatMap(({ names }) => [...names])];
const SIDECAR_FLAGS = ['repo', 'lease', 'listen'];

/** Each run is a process of its own, so it has fresh code, and no error in that code ends the watch. */
export async function watchFiles({ from, flags, stop }: WatchFilesProps): Promise<void> {
  if (from.includes('-')) throw new DeriveError('standard input cannot be watched; use "synth --from -"');
  const misplaced = SIDECAR_FLAGS.find((name) => name in flags);
  if (misplaced) throw new DeriveError(`${flagOf(misplaced)} is for watching a cluster; leave it or --from out`);

  const config = (flags.config as string | undefined) ?? process.env.CDK8S_DERIVE_CONFIG;
  const args = SYNTH_FLAGS.flatMap((name) => argumentsFor(name, flags[name]));
  const thisOnce = argumentsFor('allowDeletes', flags.allowDeletes);
  const changes = edits({ manifests: from, code: config ? [config] : DEFAULT_CONFIG_FILES }, stop);
  while (!(await changes.next()).done) {
    const main = join(__dirname, 'main.js');
    const child = spawn(process.execPath, [main, 'synth', ...args, ...thisOnce.splice(0)], {
      stdio: 'inherit',
      env: wholeEnvironment(),
    });
    const end = (): boolean => child.kill();
    stop.addEventListener('abort', end);
    await once(child, 'close');
    stop.removeEventListener('abort', end);
    if (!stop.aborted) process.stderr.write('Watching for edits.\n\n');
  }
}

function argumentsFor(name: string, value: unknown): string[] {
  if (typeof value === 'boolean') return [switchOf(name, value)];
  return [value ?? []].flat().map((each) => `${flagOf(name)}=${each as string}`);
}

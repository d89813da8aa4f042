import type { Command } from 'commander';
import { addExamples, addOptions, ALLOW_DELETES_FLAG, givenFlags } from '../options';
import { createLog } from '../terminal';
import { watchFiles } from '../watch-files';

interface Flags {
  readonly from?: readonly string[];
  readonly allowDeletes?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command.description(
    'Runs a round on every change in the cluster, until it is stopped. With --from, it follows edits to files and code.',
  );
  const readOptions = addOptions(command, [
    'repository',
    'sidecar',
    'cluster',
    'applier',
    'units',
    'shard',
    'writes',
    'files',
    'directory',
    'output',
    'secrets',
  ]);
  command.option('--json', 'log JSON lines to standard output').option(...ALLOW_DELETES_FLAG);
  addExamples(command, [
    'watch --repo git@example.com:platform/derived.git --lease cdk8s-derive --listen :8080',
    'watch --out dist --read-only',
    'watch --from fixtures/ --out dist',
  ]);

  command.action(async ({ from, allowDeletes = false, json }: Flags) => {
    const flags = givenFlags(command);
    // The config is not loaded here, so that a mistake in it can be mended while this runs.
    if (from) return watchFiles({ from, flags, stop: stopSignal() });
    const options = await readOptions();
    if (options.from && !options.repo) return watchFiles({ from: options.from, flags, stop: stopSignal() });

    const log = createLog(options.logLevel, json ? 'json' : 'text');
    const stop = stopSignal((signal) => log.info('Stopping', { signal }));
    const { runSidecar } = await import('../../sidecar/sidecar.js');
    await runSidecar({ options, allowDeletes, json: Boolean(json), log, stop });
  });
}

/** A terminal's signal comes twice, since the supervisor passes it on. It is the supervisor that a second one ends. */
function stopSignal(onSignal?: (signal: string) => void): AbortSignal {
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      if (!stopping.signal.aborted) onSignal?.(signal);
      stopping.abort();
    });
  }
  return stopping.signal;
}

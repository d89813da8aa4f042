// `npm run bench [-- NAME...]` measures each figure beside its baseline, and prints a table. Nothing else should run.
import { cpus, totalmem } from 'node:os';
import { installPrograms } from '../test/support/programs';
import { apps } from './apps';
import { argo } from './argo';
import { cold, help, others, scale, warm } from './files';
import { helm } from './helm';
import { idle } from './idle';
import { fanOut, issue } from './kubeconfigs';
import { lookups } from './lookups';
import { heading } from './measure';
import { scope } from './scope';
import { changes, takeover } from './sidecar';
import { size } from './size';
import { busy, unruly } from './unruly';

const BENCHMARKS: Record<string, () => unknown> = {
  apps,
  cold,
  others,
  warm,
  lookups,
  scale,
  changes,
  size,
  idle,
  takeover,
  argo,
  scope,
  unruly,
  busy,
  fanOut,
  issue,
  helm,
  help,
};

async function main(names: string[]): Promise<void> {
  const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
  if (unknown) throw new Error(`there is no benchmark "${unknown}"; choose from ${Object.keys(BENCHMARKS).join(', ')}`);
  installPrograms();
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${(totalmem() / 2 ** 30).toFixed(0)} GiB, Node ${process.version}\n`,
  );
  heading();
  for (const [name, benchmark] of Object.entries(BENCHMARKS))
    if (names.length === 0 || names.includes(name)) await benchmark();
}

// Exiting ends the sidecars that are still running.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});

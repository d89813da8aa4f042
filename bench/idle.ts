// A sidecar that has nothing to do, against the release: its memory, and its CPU while other objects are written.
import { setTimeout as sleep } from 'node:timers/promises';
import { Secret } from '../src/kube/core';
import { CLI } from '../test/support/cli';
import { eventually } from '../test/support/eventually';
import { BareRepo } from '../test/support/git';
import { App } from './app.config';
import { appConfig } from './apps';
import { countCpu } from './cpu';
import { compare, privateMb, residentMb } from './measure';
import { app, egress, router, times, type Source } from './objects';
import { releasedProgram } from './released';
import { PATIENCE, Site, untilReady } from './site';

const WRITES = 200;
/** Far enough apart that no debounce joins them. */
const PAUSE_MS = 100;
const REST_MS = 5000;
const UNREAD = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'unread', namespace: 'default' } };

interface Figures {
  readonly residentMb: number;
  readonly privateMb: number;
  readonly cpuMs: number;
}

async function measure(site: Site, program: string, flags: readonly string[]): Promise<Figures> {
  const repo = new BareRepo();
  const sidecar = await untilReady(site.sidecar(['--read-only', ...flags], repo, { program }));
  await eventually(() => repo.head(), PATIENCE);
  await sleep(REST_MS);
  const memory = { residentMb: residentMb(sidecar.pid), privateMb: privateMb(sidecar.pid) };
  const cpu = countCpu(sidecar.pid);
  for (let n = 0; n < WRITES; n++) {
    await site.cluster.patch(Secret, 'default/unread', { stringData: { count: `${n}` } });
    await sleep(PAUSE_MS);
  }
  const { ownMs, programsMs } = cpu();
  await sidecar.stop();
  return { ...memory, cpuMs: ownMs + programsMs };
}

function against(title: string, sources: readonly Source[], flags: readonly string[]): Promise<void> {
  return Site.use(
    async (site) => {
      await site.create([UNREAD, ...sources]);
      const [ours, released] = [await measure(site, CLI, flags), await measure(site, releasedProgram(), flags)];
      const row = (work: string, field: keyof Figures, unit: string): void =>
        compare(work, { ours: [ours[field]], baseline: [released[field]], unit });
      row(`A sidecar with ${title}, against the release: resident memory`, 'residentMb', 'MB');
      row('The same: private memory', 'privateMb', 'MB');
      row(`The same: CPU for ${WRITES} writes that nothing reads`, 'cpuMs', 'ms');
    },
    [App.crd],
  );
}

export async function idle(): Promise<void> {
  await against('1,000 Apps', times(1000, app), ['--config', appConfig()]);
  await against('10,000 NetworkEgresses', [router, ...times(10_000, egress)], []);
}

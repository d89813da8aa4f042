// The sidecar on a real API server, with all five generators loaded and every Service applied.
import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SealedSecret } from '../src/appliers/sealed-secrets';
import { DEFAULT_SETTINGS, watchSpecsOf } from '../src/engine';
import { builtInGenerators } from '../src/generators';
import { groupOf } from '../src/kube/objects';
import { inParallel } from '../src/parallel';
import type { Sidecar } from '../test/support/cli';
import { eventually } from '../test/support/eventually';
import { BareRepo, git } from '../test/support/git';
import { program } from '../test/support/programs';
import { tempDir } from '../test/support/temp';
import { compare, median, residentMb, row, timed } from './measure';
import { egress, namespaceOf, router, times } from './objects';
import { nextCommit, PATIENCE, Site, untilReady } from './site';

const SAMPLES = 200;
/** Lets the round's status write and its echo pass, as between real changes. */
const PAUSE_MS = 100;
/** With the default timings, changes any closer are a burst. */
const LONE_PAUSE_MS = 700;
const LONE_SAMPLES = 25;

let lastPort = 0;

function change({ cluster }: Site, i: number): Promise<unknown> {
  const spec = { ports: [{ name: 'sql', port: 10_000 + (lastPort++ % 50_000) }] };
  return cluster.patch(egress(i), `${namespaceOf(i)}/egress-${i}`, { spec });
}

async function latency(site: Site, i: number, pauseMs = PAUSE_MS): Promise<number> {
  await sleep(pauseMs);
  const landed = nextCommit(site.repo);
  await change(site, i);
  const replied = performance.now();
  return (await landed) - replied;
}

/** `git add`, `commit` and `push` in a clone of a copy of the repository, up to the same moment. */
function bareGit(repo: BareRepo): (i: number) => Promise<number> {
  const [remote, clone] = [new BareRepo(), tempDir()];
  git(repo.path, 'push', '--quiet', remote.path, 'main');
  git(clone, 'clone', '--quiet', remote.path, '.');
  const script =
    'git add "$0" && git -c user.name=bench -c user.email=bench@example.com commit -qm change && git push -q';
  return async (i) => {
    const path = `dist/${namespaceOf(i)}/service.egress-${i}.yaml`;
    appendFileSync(join(clone, path), '# changed\n');
    await sleep(PAUSE_MS);
    const [landed, started] = [nextCommit(remote), performance.now()];
    await promisify(execFile)('sh', ['-c', script, path], { cwd: clone });
    return (await landed) - started;
  };
}

/** The median time of a change that comes alone, and the memory afterwards, with the timings that users get. */
export async function loneChanges(site: Site, sources: number): Promise<{ ms: number; mb: number }> {
  const sidecar = await untilReady(site.defaultSidecar(['--plaintext-secrets']));
  const samples: number[] = [];
  for (let n = 0; n < LONE_SAMPLES; n++) {
    samples.push(await latency(site, Math.floor((n * sources) / LONE_SAMPLES), LONE_PAUSE_MS));
  }
  const mb = residentMb(sidecar.pid);
  await sidecar.stop();
  return { ms: median(samples), mb };
}

export async function settled(site: Site, count: number): Promise<void> {
  await site.create([router, ...times(count, egress)]);
  await site.settle();
}

export async function changes(): Promise<void> {
  const among100: number[] = [];
  await Site.use(async (site) => {
    await settled(site, 100);
    await untilReady(site.sidecar());
    for (let n = 0; n < SAMPLES; n++) among100.push(await latency(site, n % 100));
  });
  await Site.use(async (site) => {
    await settled(site, 10_000);
    await start(site);
    const sidecar = await untilReady(site.sidecar());
    const plain = bareGit(site.repo);
    const [ours, baseline]: [number[], number[]] = [[], []];
    const before = Number(await sidecar.metric('evaluations_total'));
    for (let n = 0; n < SAMPLES; n++) {
      ours.push(await latency(site, n * 50));
      baseline.push(await plain(n * 50));
    }
    const runs = (Number(await sidecar.metric('evaluations_total')) - before) / SAMPLES;
    compare('One change among 10,000, against bare git: median', { ours, baseline });
    compare('The same: p99', { ours, baseline, q: 0.99 });
    compare('The same among 10,000, against among 100', { ours, baseline: among100 });
    row('Sources synthesized for each change', `${runs}`);
    await sidecar.stop();
    await duringStatusWrites(site, ours);
    await memory(site);
  });
}

/** From `kill -9` of the leader to the standby's push of a change that was made just then. */
export async function takeover(): Promise<void> {
  await Site.use(async (site) => {
    await settled(site, 100);
    const replica = (): Promise<Sidecar> => untilReady(site.sidecar(['--lease', 'default/bench']));
    const samples: number[] = [];
    let leader = await replica();
    await leader.untilLogged('Watching');
    for (let n = 0; n < 3; n++) {
      const standby = await replica();
      await leader.stop('SIGKILL');
      samples.push(await timed(() => latency(site, n)));
      leader = standby;
    }
    const slowest = Math.max(...samples) / 1000;
    row('Takeover after `kill -9`, to the first push: slowest of 3', `${slowest.toFixed(1)} s`);
  });
}

async function start(site: Site): Promise<void> {
  const kinds = watchSpecsOf(builtInGenerators(), DEFAULT_SETTINGS)
    // Its CRD is not installed here, and kubectl would fail on that.
    .filter(({ kind }) => kind.id !== SealedSecret.id)
    .map(({ kind }) => `${kind.plural}.${groupOf(kind.apiVersion)}`);
  const kubectl = [
    '--kubeconfig',
    site.cluster.kubeconfig,
    '--cache-dir',
    tempDir(),
    'get',
    kinds.join(),
    '-A',
    '-o',
    'json',
  ];
  const [ours, baseline]: [number[], number[]] = [[], []];
  for (let n = 0; n < 3; n++) {
    let sidecar: Sidecar | undefined;
    ours.push(await timed(() => untilReady((sidecar = site.sidecar()))));
    await sidecar?.stop();
    const readAndClone = (): void => {
      execFileSync(program('kubectl'), kubectl, { stdio: 'ignore' });
      git(tempDir(), 'clone', '--quiet', `file://${site.repo.path}`, '.');
    };
    baseline.push(await timed(readAndClone));
  }
  compare('Start with 10,000 sources, against `kubectl get` and `git clone`', { ours, baseline });
}

/** A sidecar that finds 10,000 sources without status spends minutes on them, at its default rate. */
async function duringStatusWrites(site: Site, idle: readonly number[]): Promise<void> {
  const clear = (i: number): Promise<void> =>
    site.cluster.patch(egress(i), `${namespaceOf(i)}/egress-${i}`, { status: { conditions: null } }, 'status');
  await inParallel(times(10_000, Number), clear);
  const sidecar = await untilReady(site.sidecar(['--write-rate', '50']));
  const ours: number[] = [];
  for (let n = 0; n < SAMPLES; n++) ours.push(await latency(site, n * 50));
  compare('One change while 10,000 status writes are queued, against none', { ours, baseline: idle });
  await sidecar.stop();
}

async function memory(site: Site): Promise<void> {
  const secret = (i: number): object => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: `unrelated-${i}`, namespace: namespaceOf(i) },
    data: { value: randomBytes(10_000).toString('base64') },
  });
  await site.create(times(10_000, secret));
  const sidecar = await untilReady(site.sidecar(['--debounce', '500ms', '--max-wait', '5s', '--write-rate', '50']));
  const samples = [residentMb(sidecar.pid)];
  for (let done = 0; done < 20_000; done += 500) {
    const batch = times(500, (n) => (done + n) % 10_000);
    await inParallel(batch, async (i) => void (await change(site, i)));
    samples.push(residentMb(sidecar.pid));
  }
  await eventually(async () => Number(await sidecar.metric('evaluations_total')) >= 30_000, PATIENCE);
  row('Resident memory beside 10,000 Secrets of 10 kB: highest', `${Math.max(...samples).toFixed(0)} MB`);
  const [baseline, ours] = [[median(samples.slice(10, 20))], [median(samples.slice(30))]];
  compare('The same over 20,000 changes: last quarter against second', { ours, baseline, unit: 'MB' });
}

// From a source to its Service, through git and a real Argo CD whose webhook is told of each push.
import { setTimeout as sleep } from 'node:timers/promises';
import { Application } from '../src/appliers/argo-cd';
import { Service } from '../src/kube/core';
import type { Json } from '../test/support/api-client';
import { Argo } from '../test/support/argo';
import { CLI, cli, type Sidecar } from '../test/support/cli';
import { eventually } from '../test/support/eventually';
import { GitServer } from '../test/support/git-server';
import { parseObjects } from '../test/support/upstream';
import { countCpu } from './cpu';
import { compare, median, row, timed } from './measure';
import { egress, namespaceOf, router, times } from './objects';
import { releasedProgram } from './released';
import { nextCommit, PATIENCE, Site, untilReady } from './site';

const FEW = 10;
const SAMPLES = 5;
/** Argo CD's default. */
const RESYNC_SECONDS = 120;
/** Lets the comparisons that follow a sync pass, as between real changes. */
const PAUSE_MS = 1500;
/** Spreads the samples over the Service's arrival, the write of the status, and Argo CD's verdict. */
const ECHO_STEP_MS = 40;

export interface Setup {
  readonly program: string;
  /** For both `manifests` and the sidecar. */
  readonly flags: readonly string[];
  /** How many single changes to time, among few sources and among many. */
  readonly samples: number;
}

/** From the API server's reply to the change of a source. */
interface Change {
  readonly pushedMs: number;
  readonly appliedMs: number;
}

export interface Figures {
  readonly amongFew: Change[];
  /** Among few too, while the sidecar hears of the change before, and writes its status. */
  readonly duringEchoes: Change[];
  readonly amongMany: Change[];
  /** The rest is about the new sources, from the first request until the last is Ready. */
  readonly readyMs: number;
  readonly sidecarMs: number;
  readonly gitMs: number;
  readonly argoMs: number;
}

export async function argo(count = 1000): Promise<void> {
  const flags = ['--applier', 'argo-cd'];
  const released = await measure({ program: releasedProgram(), flags: [], samples: 0 }, count);
  const whole = await measure({ program: CLI, flags, samples: SAMPLES }, count);
  const split = await measure({ program: CLI, flags: [...flags, '--split', 'namespace'], samples: SAMPLES }, count);

  const many = count.toLocaleString('en');
  const pushed = (changes: Change[]): string => {
    const all = changes.map(({ pushedMs }) => pushedMs);
    return `${median(all).toFixed(0)} ms (slowest ${Math.max(...all).toFixed(0)} ms)`;
  };
  row(`A lone change among ${many} until it is pushed over HTTP, with default settings`, pushed(whole.amongMany));
  row(`The same among ${FEW}`, pushed(whole.amongFew));
  row('The same just after Argo CD has applied another', pushed(whole.duringEchoes));
  const applied = (changes: Change[]): number[] => changes.map(({ appliedMs }) => appliedMs);
  compare(`One change among ${many} until Argo CD has applied it, against among ${FEW}`, {
    ours: applied(whole.amongMany),
    baseline: applied(whole.amongFew),
  });
  compare('The same with `--split namespace`', { ours: applied(split.amongMany), baseline: applied(split.amongFew) });
  const againstRelease = (work: string, ours: Figures, figure: (of: Figures) => number): void =>
    compare(work, { ours: [figure(ours)], baseline: [figure(released)] });
  againstRelease(`${many} new sources until Ready, against the release`, whole, (of) => of.readyMs);
  againstRelease("The same: CPU of the sidecar's processes", whole, (of) => of.sidecarMs);
  againstRelease('The same: CPU of the git that it runs', whole, (of) => of.gitMs);
  againstRelease("The same: Argo CD's CPU", whole, (of) => of.argoMs);
  againstRelease('Until Ready with `--split namespace`, against the release', split, (of) => of.readyMs);
}

export function measure(setup: Setup, count: number): Promise<Figures> {
  return Site.use(async (site) => {
    const argoCd = await Argo.start(site.cluster, { resyncSeconds: RESYNC_SECONDS });
    try {
      const sidecar = await install(site, argoCd, setup);
      const [amongFew, duringEchoes, amongMany]: [Change[], Change[], Change[]] = [[], [], []];

      // The few come after the many in numbering, so that they have a namespace of their own.
      await addSources(site, count, FEW);
      for (let n = 0; n < setup.samples; n++) {
        await untilIdle(site);
        amongFew.push(await oneChange(site, count + 2 * n));
        await sleep(n * ECHO_STEP_MS);
        duringEchoes.push(await oneChange(site, count + 2 * n + 1));
      }
      await untilIdle(site);
      const [sidecarCpu, argoCpu] = [countCpu(sidecar.pid), countCpu(...argoCd.pids)];
      const readyMs = await timed(() => addSources(site, 0, count));
      const [{ ownMs: sidecarMs, programsMs: gitMs }, { ownMs, programsMs }] = [sidecarCpu(), argoCpu()];
      for (let n = 0; n < setup.samples; n++) {
        await untilIdle(site);
        amongMany.push(await oneChange(site, Math.floor((n * count) / setup.samples)));
      }
      return { amongFew, duringEchoes, amongMany, readyMs, sidecarMs, gitMs, argoMs: ownMs + programsMs };
    } finally {
      await argoCd.stop();
    }
  });
}

/** Starts a sidecar with its default timings, and makes the Application that its own `manifests` prints. */
async function install(site: Site, argoCd: Argo, { program, flags }: Setup): Promise<Sidecar> {
  // The webhook knows a repository by an address in HTTP or SSH.
  const host = await GitServer.start(site.repo);
  // Otherwise the Application would name the plugin that decrypts, which these sources do not need.
  const shared = ['--repo', host.url, '--plaintext-secrets', ...flags];
  const { status, stdout, stderr } = await cli(['manifests', '--image', 'unused', ...shared], { program });
  if (status !== 0) throw new Error(stderr);

  await site.create([router]);
  const args = [...shared, '--notify-url', await argoCd.startWebhook()];
  const sidecar = await untilReady(site.defaultSidecar(args, { program, env: { CDK8S_DERIVE_GIT_TOKEN: host.token } }));
  await site.cluster.apply(parseObjects(stdout).filter(({ apiVersion }) => apiVersion === Application.apiVersion));
  return sidecar;
}

/** Resolves when all of them are Ready. */
export async function addSources(site: Site, first: number, count: number): Promise<void> {
  const sources = times(count, (n) => egress(first + n));
  const unready = new Set(sources.map(({ metadata }) => metadata.name));
  const { seen } = await site.watch(egress(0), ({ metadata, status }) => {
    if (status?.conditions?.some((each: Json) => each.type === 'Ready' && each.status === 'True'))
      unready.delete(metadata.name);
    return unready.size === 0;
  });
  await site.create(sources);
  await seen;
}

async function oneChange(site: Site, i: number): Promise<Change> {
  const [name, port] = [`egress-${i}`, 10_000];
  const { seen } = await site.watch(
    Service,
    ({ metadata, spec }) => metadata.name === name && spec.ports[0].port === port,
  );
  const landed = nextCommit(site.repo);
  await site.cluster.patch(egress(i), `${namespaceOf(i)}/${name}`, { spec: { ports: [{ name: 'sql', port }] } });
  const replied = performance.now();
  await seen;
  const appliedMs = performance.now() - replied;
  return { pushedMs: (await landed) - replied, appliedMs };
}

async function untilIdle({ cluster }: Site): Promise<void> {
  const isIdle = ({ operation, status }: Json): boolean => !operation && status?.sync?.status === 'Synced';
  await eventually(async () => (await cluster.list(Application)).every(isIdle), { ...PATIENCE, intervalMs: 500 });
  await sleep(PAUSE_MS);
}

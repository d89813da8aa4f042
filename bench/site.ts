// A real API server, a bare repository on the local disk, and a sidecar between them.
import { once } from 'node:events';
import { watch } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { readManifests } from '../src/files/manifests';
import { inParallel } from '../src/parallel';
import { generateAgeKey } from '../src/secrets/encryption';
import type { Json, KindRef } from '../test/support/api-client';
import { cli, Sidecar, type CliOptions } from '../test/support/cli';
import { ControlPlane } from '../test/support/control-plane';
import { eventually } from '../test/support/eventually';
import { BareRepo, git } from '../test/support/git';
import { tempDir } from '../test/support/temp';

export const PATIENCE = { timeoutMs: 900_000 };

export class Site {
  readonly repo = new BareRepo();
  private readonly sidecars: Sidecar[] = [];

  private constructor(
    readonly cluster: ControlPlane,
    private readonly keyFile: string,
  ) {}

  static async use<T>(work: (site: Site) => Promise<T>, extraCrds: readonly object[] = []): Promise<T> {
    const keyFile = join(tempDir({ key: (await generateAgeKey()).identity }), 'key');
    const site = new Site(await ControlPlane.start({ controllers: false, extraCrds }), keyFile);
    try {
      return await work(site);
    } finally {
      await Promise.all(site.sidecars.map((sidecar) => sidecar.stop('SIGKILL')));
      await site.cluster.stop();
    }
  }

  async create(objects: readonly Json[]): Promise<void> {
    await this.cluster.createNamespaces(...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? [])));
    await inParallel(objects, async (object) => void (await this.cluster.create(object)));
  }

  /** With debouncing off. It is not ready yet. */
  sidecar(args: readonly string[] = [], repo = this.repo, options?: CliOptions): Sidecar {
    const flags = ['--repo', repo.url, '--kubeconfig', this.cluster.kubeconfig, '--age-key-file', this.keyFile];
    const sidecar = new Sidecar([...flags, '--debounce', '0', '--poll-interval', '30s', ...args], options);
    this.sidecars.push(sidecar);
    return sidecar;
  }

  /** With the timings that users get. It is not ready yet. */
  defaultSidecar(args: readonly string[] = [], options?: CliOptions): Sidecar {
    const sidecar = new Sidecar(
      ['--repo', this.repo.url, '--kubeconfig', this.cluster.kubeconfig, ...args],
      options,
      [],
    );
    this.sidecars.push(sidecar);
    return sidecar;
  }

  /** Opens a watch of a kind from now on. `seen` resolves at the first object for which `isLast` holds. */
  async watch(kind: KindRef, isLast: (object: Json) => boolean): Promise<{ seen: Promise<void> }> {
    const { cluster } = this;
    const path = await cluster.pathOf(kind);
    const { resourceVersion } = (await cluster.request('GET', `${path}?limit=1`)).body.metadata;
    const query = `watch=1&resourceVersion=${resourceVersion}&timeoutSeconds=${PATIENCE.timeoutMs / 1000}`;
    const headers = { authorization: `Bearer ${cluster.token}` };
    const request = get(`${cluster.server}${path}?${query}`, { ca: cluster.ca, headers });
    const [events] = (await once(request, 'response')) as [IncomingMessage];
    const follow = async (): Promise<void> => {
      for await (const line of createInterface(events)) if (isLast(JSON.parse(line).object)) return;
      throw new Error(`the watch of ${kind.kind} ended too soon`);
    };
    return { seen: follow().finally(() => events.destroy()) };
  }

  /** Derives the output, stands in for the applier once, and has `sync` give every source its status. */
  async settle(): Promise<void> {
    await (await untilReady(this.sidecar(['--read-only']))).stop();
    const clone = tempDir();
    git(clone, 'clone', '--quiet', this.repo.path, '.');
    await this.create(readManifests([join(clone, 'dist')]).objects);
    const flags = ['--repo', this.repo.url, '--kubeconfig', this.cluster.kubeconfig, '--write-rate', '5000'];
    const { status, stdout, stderr } = await cli(['sync', ...flags]);
    if (status !== 0) throw new Error(stdout + stderr);
  }
}

/** Resolves to the time at which the branch next moves. */
export function nextCommit(repo: BareRepo): Promise<number> {
  return new Promise((resolve) => {
    const watcher = watch(join(repo.path, 'refs/heads'), (_event, name) => {
      if (name !== 'main') return;
      resolve(performance.now());
      watcher.close();
    });
  });
}

export async function untilReady(sidecar: Sidecar): Promise<Sidecar> {
  // This fails at once, with the output, if the program ends.
  await sidecar.untilLogged('"port":');
  await eventually(async () => (await sidecar.fetch('/readyz')).ok, { ...PATIENCE, intervalMs: 25 });
  return sidecar;
}

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Daemon } from './daemon';
import { BareRepo } from './git';
import { tempDir } from './temp';

/** What `Argo` and `Flux` have in common: servers in the background, and repositories for them to pull from. */
export abstract class RealApplier {
  protected readonly daemons: Daemon[] = [];
  protected readonly repos = tempDir();

  /** The URL at which the folder `repos` is served. */
  protected abstract get gitUrl(): string;

  /** An empty repository, which anyone can fetch from and push to at its `url`. */
  createRepo(name: string = randomUUID()): BareRepo {
    return new BareRepo(join(this.repos, `${name}.git`), `${this.gitUrl}/${name}.git`);
  }

  get pids(): (number | undefined)[] {
    return this.daemons.map(({ pid }) => pid);
  }

  /** The logs of all its programs, for finding out why a test failed. */
  logs(): string {
    return this.daemons.map((daemon) => daemon.log()).join('\n');
  }

  async stop(): Promise<void> {
    await Promise.all(this.daemons.map((daemon) => daemon.stop()));
  }
}

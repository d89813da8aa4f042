// One scenario's share of a control plane: a namespace, a repository, an Application and a sidecar, all of one name.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json, KindRef } from './api-client';
import type { ApplicationProps, Argo } from './argo';
import { call } from './call';
import { cli, Sidecar, type CliOptions, type CliResult } from './cli';
import type { ControlPlane, Write } from './control-plane';
import { eventually } from './eventually';
import { BareRepo } from './git';

const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };
/** Timestamps, Argo CD's self-heal and the sidecar's poll all tick once a second. */
const TICK_MS = 1000;
const EVENT = { apiVersion: 'v1', kind: 'Event' };

/** Its sources bear the label `scene`, and the names of its cluster-scoped objects begin with its own. */
export class Scene {
  readonly repo: BareRepo;
  sidecar?: Sidecar;
  /** The Application that `still` waits for. */
  private applying = false;

  constructor(
    readonly name: string,
    private readonly cluster: ControlPlane,
    private readonly argo?: Argo,
  ) {
    this.repo = argo?.createRepo(name) ?? new BareRepo();
  }

  /** An object of this scene, with `metadata` added to. */
  object(kind: KindRef, name: string, fields: Json = {}, scope: 'Namespaced' | 'Cluster' = 'Namespaced'): Json {
    const namespace = scope === 'Namespaced' ? this.name : undefined;
    const metadata = { name, namespace, labels: { scene: this.name }, ...fields.metadata };
    return { apiVersion: kind.apiVersion, kind: kind.kind, ...fields, metadata };
  }

  /** Runs a command on the scene's repository. Later flags override earlier ones. */
  run(command: string, args: readonly string[] = [], options?: CliOptions): Promise<CliResult> {
    return cli(this.commandLine(command, args), options);
  }

  /** As `run`, through `call`. */
  call(command: string, args: readonly string[] = [], options?: CliOptions): Promise<CliResult> {
    return call(this.commandLine(command, args), options);
  }

  async startSidecar(args: readonly string[] = [], options?: CliOptions): Promise<Sidecar> {
    return (this.sidecar = await Sidecar.start(
      [...this.flags(), '--selector', `scene=${this.name}`, ...args],
      options,
    ));
  }

  async killSidecar(): Promise<void> {
    await this.sidecar?.stop('SIGKILL');
    this.sidecar = undefined;
  }

  async startApplier(props: Partial<ApplicationProps> = {}): Promise<void> {
    await this.argo?.createApplication({ name: this.name, repoUrl: this.repo.url, ...props });
    this.applying = true;
  }

  async suspendApplier(): Promise<void> {
    await this.argo?.suspend(this.name);
    this.applying = false;
  }

  async resumeApplier(): Promise<void> {
    await this.argo?.resume(this.name);
    this.applying = true;
  }

  async untilApplied(): Promise<void> {
    await this.argo?.untilSynced(this.name, this.repo);
  }

  /** The manifests in git, without the directory's name. */
  manifests(directory = 'dist'): string[] {
    const inside = this.repo.paths().filter((path) => path.startsWith(`${directory}/`) && path.endsWith('.yaml'));
    return inside.map((path) => path.slice(directory.length + 1));
  }

  writesBy(user: string): Write[] {
    const named = new RegExp(`^(gatewayclass-|kubevipcpiconfig-)?${this.name}\\b`);
    return this.cluster
      .writesBy(user)
      .filter(({ namespace, name = '' }) => namespace === this.name || named.test(name));
  }

  /** Waits for an Event on one of its sources. */
  untilEvent(source: string, reason: string): Promise<Json> {
    return eventually(async () => {
      const events = await this.cluster.list(EVENT);
      const isFor = ({ name, namespace = this.name }: Json) => name === source && namespace === this.name;
      return events.find((event) => isFor(event.involvedObject) && event.reason === reason) ?? false;
    });
  }

  /**
   * Lets what is under way finish, and then expects that more rounds of the sidecar and comparisons by Argo CD bring no
   * commit and no write: neither from the sidecar, nor from Argo CD or the garbage collector.
   */
  async expectStill(): Promise<void> {
    const inKeeping = ({ resource, dryRun }: Write) =>
      !dryRun && !/^(applications|kustomizations|gitrepositories|events|namespaces)/.test(resource);
    const activity = () => ({
      head: this.repo.head(),
      sidecar: this.writesBy('sidecar'),
      others: this.writesBy('admin').filter(inKeeping),
    });
    if (this.applying) await this.untilApplied();
    await this.provoke(2);
    if (this.applying) await this.untilApplied();
    const before = activity();
    // After a tick, the sidecar polls before its second round, and has pushed that one when it plans the third.
    await sleep(TICK_MS);
    await this.provoke(3);
    if (this.applying) await this.untilApplied();
    expect(activity()).toEqual(before);
  }

  /** Has the sidecar plan rounds. All but the first begin after this call, and all but the last have been pushed. */
  async untilRounds(count: number): Promise<void> {
    const rounds = async () => Number(await this.sidecar.metric('synthesis_duration_seconds_count'));
    const before = await rounds();
    // A write to an object that looks derived starts a round, although nothing has read it.
    const annotations = { 'cdk8s-derive/generator': 'nobody', 'cdk8s-derive/source': 'Nothing/none' };
    await eventually(
      async () => {
        await this.cluster.patch(NAMESPACE, 'default', {
          metadata: { annotations, labels: { poke: `${Date.now()}` } },
        });
        return (await rounds()) >= before + count;
      },
      { intervalMs: 200 },
    );
  }

  async end(): Promise<void> {
    await this.killSidecar();
    await this.argo?.deleteApplication(this.name);
  }

  /** Has Argo CD compare and the sidecar plan, each begun after this call. */
  private async provoke(rounds: number): Promise<void> {
    if (this.applying) await this.argo?.refresh(this.name);
    if (this.sidecar) await this.untilRounds(rounds);
  }

  private commandLine(command: string, args: readonly string[]): string[] {
    const scope = command === 'rebind' ? [] : ['--selector', `scene=${this.name}`];
    return [command, ...this.flags(), ...scope, ...args];
  }

  private flags(): string[] {
    return ['--repo', this.repo.url, '--kubeconfig', this.cluster.kubeconfigFor('sidecar')];
  }
}

/** Defines tests, concurrent unless `define` says otherwise, each with a scene of its own. A failure comes with the end of the sidecar's log. */
export function sceneTest(world: () => Promise<{ cluster: ControlPlane; argo?: Argo }>, define = test.concurrent) {
  return (title: string, name: string, body: (scene: Scene) => Promise<void>): void =>
    define(title, async () => {
      const { cluster, argo } = await world();
      await cluster.createNamespaces(name, 'cdk8s-derive');
      const scene = new Scene(name, cluster, argo);
      try {
        await body(scene);
      } catch (cause) {
        const state = JSON.stringify(await argo?.state(name).catch(() => 'none'));
        const log = scene.sidecar?.output.slice(-2500) ?? '';
        throw new Error(`${(cause as Error).stack}\nApplication: ${state}\n${log}`, { cause });
      } finally {
        await scene.end();
      }
    });
}

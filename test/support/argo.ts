import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, watch } from 'node:fs';
import { join } from 'node:path';
import { Mutex } from 'async-mutex';
import { applicationSpec } from '../../src/appliers/argo-cd';
import type { Json } from './api-client';
import { RealApplier } from './applier';
import { CONTROL_PLANE, type ControlPlane } from './control-plane';
import { Daemon, freePort, isListening } from './daemon';
import { eventually } from './eventually';
import type { BareRepo } from './git';
import { program, type ProgramName } from './programs';
import { tempDir } from './temp';
import { THRIFTY_GO } from './thrift';
import { hasUpstream, upstreamCrds } from './upstream';

/** What `Argo` and its control plane need, for `describeWith`. */
export const ARGO: readonly ProgramName[] = [...CONTROL_PLANE, 'argocd', 'redis-server', 'git'];

const APPLICATION = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };
const PRINTED: Json = applicationSpec({} as never);
const AUTOMATED = { prune: true, selfHeal: true, allowEmpty: true };

export interface ApplicationProps {
  readonly name: string;
  readonly repoUrl: string;
  /** @default 'dist' */
  readonly path?: string;
  /** @default 'main' */
  readonly revision?: string;
  /** The name of a plugin from `startPlugin`. @default the directory is read recursively */
  readonly plugin?: string;
  /** Beside those that `manifests` prints. */
  readonly syncOptions?: readonly string[];
  /** @default as `manifests` prints it */
  readonly ignoreDifferences?: readonly object[];
  /** How often a failed sync is tried again, a second apart, before its phase is `Failed`. @default 30 */
  readonly retries?: number;
}

export interface ArgoOptions {
  /**
   * How often each Application is compared with git, which costs CPU whether or not anything has changed.
   * @default after each push, as with a webhook, and every 10 s
   */
  readonly resyncSeconds?: number;
  /** Whether self-heals back off as they do by default, up to five minutes. Otherwise they are a second apart. @default false */
  readonly backOff?: boolean;
}

export interface SyncState {
  /** `Synced`, `OutOfSync` or `Unknown`, as compared with `revision`. */
  readonly sync?: string;
  readonly revision?: string;
  /** Of the last sync: `Running`, `Succeeded`, `Failed` or `Error`. */
  readonly phase?: string;
  /** The message of the last sync, and those of the Application's conditions. */
  readonly messages: string[];
}

/** A real Argo CD (repo server, controller and Redis) on a control plane, and a git daemon for it to pull from. */
export class Argo extends RealApplier {
  /** The flags that tell a component where Redis and the repo server are. */
  private peers: string[] = [];
  /** Where the repo server looks for the sockets of plugins. */
  readonly sockets = tempDir();
  private readonly refreshes: Record<string, Mutex> = {};
  private readonly stopping = new AbortController();

  private constructor(
    private readonly cluster: ControlPlane,
    private readonly gitPort: number,
    private readonly isToldOfPushes: boolean,
  ) {
    super();
  }

  static async start(cluster: ControlPlane, options: ArgoOptions = {}): Promise<Argo> {
    const argo = new Argo(cluster, await freePort(), options.resyncSeconds === undefined);
    try {
      await argo.startServers(options);
      return argo;
    } catch (error) {
      await argo.stop();
      throw error;
    }
  }

  override createRepo(name?: string): BareRepo {
    const repo = super.createRepo(name);
    if (this.isToldOfPushes) void this.followPushes(repo);
    return repo;
  }

  /** An Application that syncs, prunes and heals by itself. */
  async createApplication(props: ApplicationProps): Promise<void> {
    const { name, repoUrl, path = 'dist', revision = 'main', plugin, retries = 30 } = props;
    const syncOptions = [...new Set([...PRINTED.syncPolicy.syncOptions, ...(props.syncOptions ?? [])])];
    const reader = plugin ? { plugin: { name: plugin } } : { directory: { recurse: true } };
    const retry = { limit: retries, refresh: true, backoff: { duration: '1s', factor: 1, maxDuration: '1s' } };
    await this.cluster.apply({
      ...APPLICATION,
      metadata: { namespace: 'argocd', name },
      spec: {
        project: 'default',
        source: { repoURL: repoUrl, path, targetRevision: revision, ...reader },
        destination: { server: 'https://kubernetes.default.svc', namespace: 'default' },
        ignoreDifferences: props.ignoreDifferences ?? PRINTED.ignoreDifferences,
        syncPolicy: { automated: AUTOMATED, syncOptions, retry },
      },
    });
  }

  /** Leaves its objects in the cluster. */
  async deleteApplication(name: string): Promise<void> {
    await this.cluster.delete(APPLICATION, `argocd/${name}`);
  }

  /** Turns automated sync off, and waits for a sync that is under way. */
  async suspend(name: string): Promise<void> {
    await this.patch(name, { spec: { syncPolicy: { automated: null } } });
    // A comparison that began before the patch could still start a sync.
    await this.refresh(name);
    await eventually(async () => !(await this.application(name)).operation);
  }

  async resume(name: string): Promise<void> {
    await this.patch(name, { spec: { syncPolicy: { automated: AUTOMATED } } });
  }

  /** Returns once Argo CD has compared the cluster with the repository. A hard refresh also renders anew. */
  async refresh(name: string, type: 'normal' | 'hard' = 'normal'): Promise<void> {
    const key = 'argocd.argoproj.io/refresh';
    const isDone = async () => !(await this.application(name))?.metadata.annotations?.[key];
    // A request that joined one under way would be answered by a comparison that began before it.
    await (this.refreshes[name] ??= new Mutex()).runExclusive(async () => {
      await this.patch(name, { metadata: { annotations: { [key]: type } } });
      await eventually(() => this.stopping.signal.aborted || isDone());
    });
  }

  application(name: string): Promise<Json> {
    return this.cluster.get(APPLICATION, `argocd/${name}`);
  }

  async state(name: string): Promise<SyncState> {
    const { sync, operationState, conditions = [] } = (await this.application(name)).status ?? {};
    const messages = [operationState, ...conditions].flatMap((each) => each?.message ?? []);
    return { sync: sync?.status, revision: sync?.revision, phase: operationState?.phase, messages };
  }

  /** Waits until the cluster matches the tip of the repository's `main`, wherever that has moved meanwhile. */
  async untilSynced(name: string, repo: BareRepo): Promise<void> {
    await eventually(async () => {
      const state = await this.state(name);
      if (state.sync === 'Synced' && state.phase !== 'Running' && state.revision === repo.head()) return;
      throw new Error(`Application ${name} has not synced ${repo.head()}: ${JSON.stringify(state)}`);
    });
  }

  /** Starts a config management plugin. Its commands see `env`, so pass a PATH. Ours serves the project `default`. */
  async startPlugin(pluginYaml: string, env: NodeJS.ProcessEnv = {}): Promise<Daemon> {
    const before = readdirSync(this.sockets).length;
    const args = [`--config-dir-path=${tempDir({ 'plugin.yaml': pluginYaml })}`];
    const plugin = this.component('cmp-server', args, { CDK8S_DERIVE_PROJECTS: 'default', ...env });
    await plugin.until(() => readdirSync(this.sockets).length > before);
    return plugin;
  }

  /** Starts Argo CD's API server, and returns the URL of its webhook, which asks for no secret. */
  async startWebhook(): Promise<string> {
    const port = await freePort();
    const server = this.component('server', [
      '--insecure',
      '--namespace=argocd',
      '--address=127.0.0.1',
      `--port=${port}`,
      '--metrics-address=127.0.0.1',
      `--metrics-port=${await freePort()}`,
      `--dex-server=127.0.0.1:${await freePort()}`,
      ...this.peers,
    ]);
    await server.until(() => isListening(port));
    return `http://127.0.0.1:${port}/api/webhook`;
  }

  override stop(): Promise<void> {
    this.stopping.abort();
    return super.stop();
  }

  protected get gitUrl(): string {
    return `git://127.0.0.1:${this.gitPort}`;
  }

  /** Refreshes the Applications of a repository when a branch moves. If that fails, the next comparison makes it good. */
  private async followPushes(repo: BareRepo): Promise<void> {
    const { signal } = this.stopping;
    let hasMoved = false;
    const branches = watch(join(repo.path, 'refs/heads'), { signal, persistent: false }, (_, file) => {
      hasMoved ||= !file?.endsWith('.lock');
    });
    while (!signal.aborted) {
      try {
        while (!hasMoved) await once(branches, 'change', { signal });
        hasMoved = false;
        const readers = (await this.cluster.list(APPLICATION)).filter(({ spec }) => spec.source?.repoURL === repo.url);
        await Promise.all(readers.map(({ metadata }) => this.refresh(metadata.name)));
      } catch {
        // A test may have deleted the Application, or stopped the API server.
      }
    }
  }

  private async startServers({ resyncSeconds = 10, backOff = false }: ArgoOptions): Promise<void> {
    const [redisPort, repoPort] = [await freePort(), await freePort()];
    const gitDaemon = this.run('git', [
      'daemon',
      '--listen=127.0.0.1',
      `--port=${this.gitPort}`,
      // Unlike the other servers, it would refuse a port that an earlier test has left in TIME_WAIT.
      '--reuseaddr',
      `--base-path=${this.repos}`,
      '--export-all',
      '--enable=receive-pack',
    ]);
    const redis = this.run('redis-server', ['--bind', '127.0.0.1', '--port', `${redisPort}`, '--save', '']);
    const repoServer = this.component('repo-server', [
      '--address=127.0.0.1',
      `--port=${repoPort}`,
      '--metrics-address=127.0.0.1',
      `--metrics-port=${await freePort()}`,
      `--redis=127.0.0.1:${redisPort}`,
      '--disable-tls',
      // Its Redis library turns anything shorter into an hour.
      '--revision-cache-expiration=1s',
    ]);
    await this.cluster.apply(argoCrds());
    await this.cluster.createNamespaces('argocd');
    await this.cluster.apply(settings());
    await gitDaemon.until(() => isListening(this.gitPort));
    await redis.until(() => isListening(redisPort));
    await repoServer.until(() => isListening(repoPort));

    this.peers = [`--repo-server=127.0.0.1:${repoPort}`, '--repo-server-plaintext', `--redis=127.0.0.1:${redisPort}`];

    // There is no flag for the address of this port, so it is open on every interface.
    const metricsPort = await freePort();
    const controller = this.component('application-controller', [
      '--namespace=argocd',
      ...this.peers,
      `--metrics-port=${metricsPort}`,
      `--app-resync=${resyncSeconds}`,
      '--app-resync-jitter=0',
      '--repo-error-grace-period-seconds=0',
      ...(backOff ? [] : ['--self-heal-timeout-seconds=1', '--self-heal-backoff-timeout-seconds=0']),
    ]);
    await controller.until(() => isListening(metricsPort));
  }

  /** The one `argocd` program acts as each component. */
  private component(name: string, args: string[], env: NodeJS.ProcessEnv = {}): Daemon {
    const scratch = tempDir();
    for (const folder of ['ssh', 'tls']) mkdirSync(join(scratch, folder));
    return this.run('argocd', args, {
      ...THRIFTY_GO,
      TMPDIR: scratch,
      KUBECONFIG: this.cluster.kubeconfig,
      ARGOCD_BINARY_NAME: `argocd-${name}`,
      // Makes https://kubernetes.default.svc mean the cluster of KUBECONFIG.
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_SSH_DATA_PATH: join(scratch, 'ssh'),
      ARGOCD_TLS_DATA_PATH: join(scratch, 'tls'),
      ARGOCD_PLUGINSOCKFILEPATH: this.sockets,
      ARGOCD_SYNC_WAVE_DELAY: '0',
      ARGOCD_K8S_CLIENT_QPS: '1000',
      ARGOCD_K8S_CLIENT_BURST: '2000',
      ...env,
    });
  }

  private run(name: ProgramName, args: string[], env?: NodeJS.ProcessEnv): Daemon {
    const daemon = new Daemon(program(name), args, env);
    this.daemons.push(daemon);
    return daemon;
  }

  private async patch(name: string, patch: object): Promise<void> {
    await this.cluster.patch(APPLICATION, `argocd/${name}`, patch);
  }
}

function argoCrds(): object[] {
  if (hasUpstream) return upstreamCrds('argo-cd');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return ['Application', 'AppProject'].map((kind) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.toLowerCase()}s.argoproj.io` },
    spec: {
      group: 'argoproj.io',
      scope: 'Namespaced',
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  }));
}

function settings(): object[] {
  const named = (name: string) => ({ namespace: 'argocd', name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('argocd-cm') },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: named('argocd-secret'),
      stringData: { 'server.secretkey': randomUUID() },
    },
    {
      apiVersion: APPLICATION.apiVersion,
      kind: 'AppProject',
      metadata: named('default'),
      spec: {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: '*' }],
        clusterResourceWhitelist: [{ group: '*', kind: '*' }],
      },
    },
  ];
}

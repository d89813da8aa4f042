import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { APPLIER_NAMESPACES } from '../../src/appliers/applier';
import {
  fluxSecrets,
  GitRepository,
  gitRepositorySpec,
  Kustomization,
  kustomizationSpec,
} from '../../src/appliers/flux';
import type { Json, KindRef } from './api-client';
import { RealApplier } from './applier';
import type { SyncState } from './argo';
import { CONTROL_PLANE, type ControlPlane } from './control-plane';
import { Daemon, freePort, isListening } from './daemon';
import { eventually } from './eventually';
import type { BareRepo } from './git';
import { serveGit } from './git-server';
import type { ProgramName } from './programs';
import { tempDir } from './temp';
import { THRIFTY_GO } from './thrift';
import { readObjects } from './upstream';

/** What `Flux` and its control plane need besides the controllers, for `describeWith`. */
export const FLUX: readonly ProgramName[] = [...CONTROL_PLANE, 'git'];

/** Neither Debian nor conda-forge has Flux's controllers, so whoever runs the tests names a folder with them. */
const FOLDER = process.env.CDK8S_DERIVE_FLUX;
export const hasFlux = Boolean(FOLDER);

const CONTROLLERS = ['source-controller', 'kustomize-controller'] as const;
const NAMESPACE = APPLIER_NAMESPACES.flux;
const SECRET = { apiVersion: 'v1', kind: 'Secret' };

export interface KustomizationProps {
  readonly name: string;
  readonly repoUrl: string;
  /** @default 'dist' */
  readonly path?: string;
  /** @default 'main' */
  readonly revision?: string;
  /** The age identity with which it decrypts. @default it decrypts nothing */
  readonly ageKey?: string;
  /** Fields to set in the Kustomization's spec, such as `timeout`. */
  readonly spec?: object;
}

/**
 * A real Flux (source and kustomize controllers) on a control plane, and a git server for it to pull from. Its methods
 * are those of `Argo`, with a Kustomization and its GitRepository as the "application".
 */
export class Flux extends RealApplier {
  /** Flux does not speak git's own protocol. This runs in the test's process, so only an async client can reach it. */
  private readonly gitServer = createServer((request, response) =>
    serveGit(request, response, join(this.repos, request.url.split('?')[0])),
  );

  private constructor(
    private readonly cluster: ControlPlane,
    private readonly interval: string,
  ) {
    super();
  }

  /** `resyncSeconds` is how often each repository is fetched, and each Kustomization is applied or tried again. */
  static async start(cluster: ControlPlane, { resyncSeconds = 1 } = {}): Promise<Flux> {
    const missing = CONTROLLERS.filter((name) => !FOLDER || !existsSync(join(FOLDER, name)));
    if (missing.length > 0)
      throw new Error(`found no ${missing.join(' or ')}; set CDK8S_DERIVE_FLUX to a folder with both, and their CRDs`);
    const flux = new Flux(cluster, `${resyncSeconds}s`);
    try {
      await flux.startServers();
      return flux;
    } catch (error) {
      await flux.stop();
      throw error;
    }
  }

  /** A GitRepository and a Kustomization as `manifests` prints them, but for their intervals, and their Secrets. */
  async createApplication(props: KustomizationProps): Promise<void> {
    const { name, repoUrl: repo, path = 'dist', revision: branch = 'main', ageKey } = props;
    const { interval } = this;
    const object = ({ apiVersion, kind }: KindRef, name: string, fields: object) => ({
      ...{ apiVersion, kind, metadata: { namespace: NAMESPACE, name } },
      ...fields,
    });
    const spec = kustomizationSpec(name, { path, prune: true, decrypt: ageKey !== undefined, isRead: true });
    await this.cluster.apply([
      object(SECRET, fluxSecrets(name).git, { stringData: { username: 'flux', password: 'any' } }),
      ...(ageKey ? [object(SECRET, fluxSecrets(name).sops, { stringData: { 'identity.agekey': ageKey } })] : []),
      object(GitRepository, name, { spec: { ...gitRepositorySpec(name, { repo, branch }), interval } }),
      object(Kustomization, name, { spec: { ...spec, interval, retryInterval: interval, ...props.spec } }),
    ]);
  }

  /** Leaves its objects in the cluster. */
  async deleteApplication(name: string): Promise<void> {
    for (const kind of [Kustomization, GitRepository]) await this.cluster.delete(kind, `${NAMESPACE}/${name}`);
  }

  /** Suspends the Kustomization, and waits for an attempt that is under way. */
  async suspend(name: string): Promise<void> {
    await this.cluster.patch(Kustomization, `${NAMESPACE}/${name}`, { spec: { suspend: true } });
    // Flux never works on one object twice at once, so once it has seen the suspension no earlier attempt is left.
    const seen = () => this.logs().match(new RegExp(`Reconciliation is suspended.*"name":"${name}"`, 'g'))?.length ?? 0;
    const before = seen();
    await eventually(async () => (await this.request(Kustomization, name)) && seen() > before);
  }

  async resume(name: string): Promise<void> {
    await this.cluster.patch(Kustomization, `${NAMESPACE}/${name}`, { spec: { suspend: null } });
  }

  /** Returns once Flux has fetched the repository, and then made an attempt to apply it. */
  async refresh(name: string): Promise<void> {
    for (const kind of [GitRepository, Kustomization]) {
      const token = await this.request(kind, name);
      const handled = async () => (await this.cluster.get(kind, `${NAMESPACE}/${name}`)).status?.lastHandledReconcileAt;
      await eventually(async () => (await handled()) === token);
    }
  }

  application(name: string): Promise<Json> {
    return this.cluster.get(Kustomization, `${NAMESPACE}/${name}`);
  }

  gitRepository(name: string): Promise<Json> {
    return this.cluster.get(GitRepository, `${NAMESPACE}/${name}`);
  }

  /** The Kustomization's `Ready` condition, in Argo CD's words. Flux knows of no drift between its attempts. */
  async state(name: string): Promise<SyncState> {
    const { lastAttemptedRevision, conditions = [] } = (await this.application(name)).status ?? {};
    const ready = conditions.find(({ type }) => type === 'Ready')?.status;
    const [sync, phase] = { True: ['Synced', 'Succeeded'], False: ['OutOfSync', 'Failed'] }[ready] ?? [
      'Unknown',
      'Running',
    ];
    const messages = conditions.map(({ message }) => message);
    return { sync, revision: lastAttemptedRevision?.split(':').at(-1), phase, messages };
  }

  /** Waits until Flux has applied the tip of the repository's `main`, wherever that has moved meanwhile. */
  async untilSynced(name: string, repo: BareRepo): Promise<void> {
    await eventually(async () => {
      const state = await this.state(name);
      if (state.sync === 'Synced' && state.revision === repo.head()) return;
      throw new Error(`Kustomization ${name} has not applied ${repo.head()}: ${JSON.stringify(state)}`);
    });
  }

  override async stop(): Promise<void> {
    await super.stop();
    this.gitServer.close().closeAllConnections();
  }

  protected get gitUrl(): string {
    return `http://127.0.0.1:${(this.gitServer.address() as AddressInfo).port}`;
  }

  private async startServers(): Promise<void> {
    await once(this.gitServer.listen(0, '127.0.0.1').unref(), 'listening');
    await this.cluster.apply(readObjects(FOLDER).filter(({ kind }) => kind === 'CustomResourceDefinition'));
    await this.cluster.createNamespaces(NAMESPACE);
    const storagePort = await freePort();
    const storage = `127.0.0.1:${storagePort}`;
    const [source] = await Promise.all([
      this.run('source-controller', [
        `--storage-path=${tempDir()}`,
        `--storage-addr=${storage}`,
        `--storage-adv-addr=${storage}`,
      ]),
      this.run('kustomize-controller', ['--requeue-dependency=1s']),
    ]);
    await source.until(() => isListening(storagePort));
  }

  private async run(name: (typeof CONTROLLERS)[number], args: string[]): Promise<Daemon> {
    const port = await freePort();
    const common = [
      `--health-addr=127.0.0.1:${port}`,
      '--metrics-addr=0',
      '--concurrent=8',
      '--max-retry-delay=1s',
      '--kube-api-qps=1000',
      '--kube-api-burst=2000',
    ];
    const env = { ...THRIFTY_GO, TMPDIR: tempDir(), KUBECONFIG: this.cluster.kubeconfig, RUNTIME_NAMESPACE: NAMESPACE };
    const daemon = new Daemon(resolve(FOLDER, name), [...common, ...args], env);
    this.daemons.push(daemon);
    await daemon.until(() => isListening(port));
    return daemon;
  }

  /** Asks a controller to look at an object now, and returns the token that its status then shows. */
  private async request(kind: KindRef, name: string): Promise<string> {
    const token = randomUUID();
    const annotations = { 'reconcile.fluxcd.io/requestedAt': token };
    await this.cluster.patch(kind, `${NAMESPACE}/${name}`, { metadata: { annotations } });
    return token;
  }
}
